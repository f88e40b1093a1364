# shellcheck shell=bash disable=SC2154
# What each subcommand of tools/dev needs, by Debian's names.

declare -A packages=(
	[build]="gcc libc6-dev meson ninja-build pkgconf scdoc bubblewrap fuse3 git libevent-dev
		libfuse3-dev libgit2-dev libjansson-dev libmicrohttpd-dev libpcre2-dev libseccomp-dev
		libsqlite3-dev libssl-dev libexpat1-dev zlib1g-dev libvterm-dev libyaml-dev libncurses-dev"
	[test]="libcmocka-dev python3-pytest python3-pytest-timeout python3-pytest-xdist
		python3-jsonschema python3-pip python3-venv busybox-static podman runc uidmap curl
		ca-certificates dpkg-dev g++ iproute2 jq make nodejs npm openssl procps strace
		faketime fish less man-db zsh maven default-jdk-headless libmaven-compiler-plugin-java
		gh junit5 fakeroot openssh-client ncurses-bin vim socat tmux ccache mmdebstrap python3-yaml"
	[lint]="clang clang-format clang-tidy libcmocka-dev mypy shellcheck"
	[fuzz]="clang libclang-rt-dev"
	[bench]="curl fuse-overlayfs iproute2 librust-regex-syntax-dev newlib-source npm python3-pytest
		python3-venv xz-utils"
	[coverage]="gcovr"
	[picture]="tmux"
	[deb]="dpkg-dev"
	[vm]="e2fsprogs fakeroot mmdebstrap openssh-client python3-pytest python3-pytest-timeout
		qemu-system-x86 socat uidmap"
	[macos]="binutils"
)

is_installed() {
	case $1 in
	node* | npm) command -v "${1%js}" >/dev/null ;; # often not Debian's
	*) [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]] ;;
	esac
}

# need GROUP...: installs what those groups lack.
need() {
	local group package missing=() as_root=()
	command -v apt-get >/dev/null || return 0
	for group; do
		[[ -v packages[$group] ]] || die "no group '$group'; there are: ${!packages[*]}"
		for package in ${packages[$group]}; do
			is_installed "$package" || missing+=("$package")
		done
	done
	((${#missing[@]} > 0)) || return 0

	if ((EUID != 0)); then
		command -v sudo >/dev/null || die "run this as root first: apt-get install ${missing[*]}"
		as_root=(sudo)
	fi
	say "installing ${missing[*]}"
	local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
	quietly "${apt[@]}" update || say "going on with the package lists as they are"
	quietly "${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
}

# conda_install PREFIX PACKAGE...
conda_install() {
	command -v micromamba >/dev/null || { say "install ${*:2}, or micromamba" && return 1; }
	say "installing ${*:2} in $1"
	quietly micromamba create --yes --prefix "$1" --channel conda-forge "${@:2}"
}

# conda_program NAME PACKAGE...: prints the path of a program that Debian lacks, once installed.
conda_program() {
	local prefix=$cache/$1
	[[ -x $prefix/bin/$1 ]] || conda_install "$prefix" "${@:2}" || return
	echo "$prefix/bin/$1"
}

# A Node whose fetch honours the proxy variables.
find_current_node() {
	node -e 'process.exit(parseInt(process.versions.node) < 24 ? 1 : 0)' 2>/dev/null &&
		node -p process.execPath && return
	conda_program node 'nodejs>=24'
}

# Prints the prefix of the package managers that Debian lacks, or has only in old versions.
install_package_managers() {
	local cargo prefix
	cargo=$(conda_program cargo rust go-nocgo uv 'nodejs>=24') || return
	prefix=${cargo%/bin/cargo}
	if [[ ! -x $prefix/bin/pnpm || ! -x $prefix/bin/yarn ]]; then
		say "installing pnpm and Yarn in $prefix"
		quietly npm install --global --prefix "$prefix" --no-audit --no-fund --allow-scripts=pnpm \
			pnpm@12.31.0 @yarnpkg/cli-dist@4.19.0 || return
	fi
	echo "$prefix"
}

# Installs what the lock file in the directory $1 lists. Further arguments name the only packages
# whose postinstall script runs.
install_node_modules() {
	local dir=$1 package
	[[ $dir/node_modules/.package-lock.json -nt $dir/package-lock.json ]] && return
	say "installing the packages of $dir"
	quietly npm ci --prefix "$dir" --ignore-scripts --no-audit --no-fund
	for package in "${@:2}"; do
		quietly npm run --prefix "$dir/node_modules/$package" postinstall
	done
}
