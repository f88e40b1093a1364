# shellcheck shell=bash disable=SC2154
# `tools/dev macos`: compiles and links the macOS build against zig's copy of Apple's libc. The other
# libraries lend their Linux headers, and stubs that list their symbols. The result cannot run.

# pkg-config's name for each library, then its headers.
declare -A macos_libraries=(
	[jansson]="jansson.h jansson_config.h"
	[sqlite3]="sqlite3.h"
	[expat]="expat.h expat_external.h expat_config.h"
	[vterm]="vterm.h vterm_keycodes.h"
	[yaml-0.1]="yaml.h"
	[fuse3]="fuse3/*"
	[libgit2]="git2.h git2"
	[libevent]="event2"
	[libmicrohttpd]="microhttpd.h"
	[ncursesw]="curses.h ncurses_dll.h term.h unctrl.h"
	[openssl]="openssl"
	[libpcre2-8]="pcre2.h"
	[zlib]="zlib.h zconf.h"
)

# write_tbd SYSROOT LIBRARY SYMBOL...
write_tbd() {
	cat >"$1/lib/lib$2.tbd" <<END
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: '/usr/local/lib/$2.dylib'
exports:
  - targets: [ arm64-macos ]
    symbols: [ $(printf '_%s, ' "${@:3}" | sed 's/, $//') ]
...
END
}

# write_stub SYSROOT NAME
write_stub() {
	local sysroot=$1 name=$2 flag symbols=()
	# NAME.so may be a linker script, so the files with a version are read too.
	for flag in $(pkg-config --libs-only-l "$name"); do
		mapfile -t -O "${#symbols[@]}" symbols < <(nm --dynamic --defined-only --just-symbols \
			--without-symbol-versions "$(cc "-print-file-name=lib${flag#-l}.so")"* 2>/dev/null |
			grep -x '\w\+' | sort -u)
	done
	write_tbd "$sysroot" "stub-$name" "${symbols[@]}"
	cat >"$sysroot/lib/$name.pc" <<END
Name: $name
Description: A stub
Version: $(pkg-config --modversion "$name")
Libs: -L$sysroot/lib -lstub-$name
END
}

# What we use of the headers that Apple has and zig does not ship.
write_missing_headers() {
	cat >"$1/sys/ptrace.h" <<END
#include <sys/types.h>
#define PT_DENY_ATTACH 31
int ptrace(int request, pid_t pid, caddr_t address, int data);
END
	cat >"$1/sys/xattr.h" <<END
#include <stdint.h>
#include <sys/types.h>
enum { XATTR_NOFOLLOW = 1, XATTR_CREATE = 2, XATTR_REPLACE = 4 };
ssize_t listxattr(const char *, char *, size_t, int);
ssize_t getxattr(const char *, const char *, void *, size_t, uint32_t, int);
int setxattr(const char *, const char *, const void *, size_t, uint32_t, int);
int removexattr(const char *, const char *, int);
END
}

write_sysroot() {
	local sysroot=$1 name header dir
	mkdir -p "$sysroot"/{include/sys,lib}
	write_missing_headers "$sysroot/include"
	# Part of macOS, of which zig has only the header.
	write_tbd "$sysroot" iconv iconv iconv_open iconv_close
	for name in "${!macos_libraries[@]}"; do
		write_stub "$sysroot" "$name"
		for dir in /usr/include "/usr/include/$(cc -print-multiarch)"; do
			for header in $(cd "$dir" && eval "echo ${macos_libraries[$name]}"); do
				[[ ! -e $dir/$header ]] || cp -RLp "$dir/$header" "$sysroot/include"
			done
		done
	done
	# On Linux the C library has these names. On macOS, macFUSE gives them to Apple's flags.
	printf '#define RENAME_%s RENAME_%s\n' NOREPLACE EXCL EXCHANGE SWAP \
		>>"$sysroot/include/fuse_common.h"
	touch -r /usr/include/fuse3/fuse_common.h "$sysroot/include/fuse_common.h"
}

# Meson does not know zig's linker, so this wrapper introduces it as Apple's, which it imitates.
write_compiler() {
	cat >"$1" <<END
#!/bin/sh
case " \$* " in
*" -Wl,--version "*) echo "ld: unknown option: --version" >&2 && exit 1 ;;
*" -Wl,-v "*) echo "PROJECT:ld64-1" >&2 && exit ;;
esac
exec "$2" cc -target aarch64-macos.13.0 "\$@"
END
	chmod +x "$1"
}

dev_macos() {
	local dir=$root/build-macos zig
	need build macos
	zig=$(command -v zig || conda_program zig zig=0.13)
	write_sysroot "$dir/sysroot"
	write_compiler "$dir/cc" "$zig"
	cat >"$dir/cross.ini" <<END
[binaries]
c = '$dir/cc'
ar = ['$zig', 'ar']
pkgconfig = 'pkg-config'
[built-in options]
# libgit2's initializer macros leave fields out.
c_args = ['-isystem', '$dir/sysroot/include', '-Wno-missing-field-initializers']
c_link_args = ['-L$dir/sysroot/lib']
[properties]
pkg_config_libdir = '$dir/sysroot/lib'
[host_machine]
system = 'darwin'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
	export ZIG_GLOBAL_CACHE_DIR=$cache/zig-cache ZIG_LOCAL_CACHE_DIR=$dir/zig-cache
	cd "$dir" || return # while meson probes it, zig leaves a file in the current directory
	configure "$dir" "$root" --cross-file "$dir/cross.ini" -Dwerror=true -Dbuildtype=plain \
		-Dtests=false
	compile "$dir" -k0 product
	say "the macOS build compiles and links"
}
