# shellcheck shell=bash disable=SC2154
# `tools/dev libraries`: builds against the oldest and the newest libfuse and libgit2 that
# conda-forge has, and runs the tests that lean on those two.

declare -A library_sets=(
	[oldest]="libfuse=3.10 libgit2=1.1.0"
	[newest]="libfuse3 libgit2"
)

# Only these two libraries are lent, so that the set's other headers stay out of the build.
lend_libraries() {
	local prefix=$1 lent=$2 name
	mkdir -p "$lent/include"
	ln -sfn "$prefix/include/git2" "$prefix/include/git2.h" "$lent/include"
	for name in fuse3 libgit2; do
		cat >"$lent/$name.pc" <<END
Name: $name
Description: From $prefix
Version: $(sed -n 's/^Version: //p' "$prefix/lib/pkgconfig/$name.pc")
Cflags: -isystem $lent/include -isystem $prefix/include/fuse3
Libs: $prefix/lib/lib${name#lib}.so -Wl,--allow-shlib-undefined
END
	done
}

dev_libraries() {
	local set dir prefix specs status=0
	need build test
	for set in "${!library_sets[@]}"; do
		dir=build-$set prefix=$cache/libraries-$set
		read -ra specs <<<"${library_sets[$set]}"
		[[ -e $prefix/lib/libgit2.so ]] || conda_install "$prefix" "${specs[@]}"
		lend_libraries "$prefix" "$root/$dir/lent"
		PKG_CONFIG_PATH=$root/$dir/lent configure "$dir" -Dwerror=true -Dbuildtype=plain \
			-Dtests=false
		compile "$dir" product
		say "libraries: $(PKG_CONFIG_PATH=$dir/lent pkg-config --modversion fuse3 libgit2 | xargs)"
		SBX_BUILD=$root/$dir "$python" -m pytest -q -c tests/integration/pytest.ini \
			--rootdir tests/integration tests/integration/test_libraries.py || status=1
	done
	return "$status"
}
