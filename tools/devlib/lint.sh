# shellcheck shell=bash disable=SC2154
# `tools/dev lint`. Style is checked in all code; types and the analyzer leave the tests out.

lint_checks=(format layers shell python gcc tidy)

# sources PATHSPEC...: the checkout's files, committed or not, each ended by a NUL.
sources() {
	comm -z -23 <(git ls-files -z --cached --others --exclude-standard -- "$@" | sort -zu) \
		<(git ls-files -z --deleted | sort -z)
}

lint_format() {
	sources '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror
}

lint_layers() {
	sources '*.c' '*.h' ':!tests' ':!examples' | "$python" tools/devlib/layers.py
}

lint_shell() {
	git grep -z -l --untracked -E '^(#!/.*[/ ](ba)?sh|# shellcheck shell=.*)$' -- ':!*.py' ':!*.md' |
		xargs -0 shellcheck --external-sources
}

lint_python() {
	sources '*.py' ':!tests' | xargs -0 "$python" -m mypy --strict --cache-dir build/mypy
}

lint_gcc() {
	compile build -k0 product
}

# Runs clang's warnings and its analyzer too: see .clang-tidy. Only the macOS build can compile
# the files that are for macOS.
lint_tidy() {
	# A finding in a header comes once for each file that includes it.
	sources '*.c' ':!*_darwin.c' |
		xargs -0 -n1 -P"$(nproc)" clang-tidy -p build/tidy --quiet 2>&1 |
		awk '/: error: / { again = seen[$0]++ } !again && !/^[0-9]+ warnings? generated/'
}

dev_lint() {
	local check failed=()
	(($# > 0)) || set -- "${lint_checks[@]}"
	need build lint
	configure build -Dwerror=true
	mkdir -p build/tidy
	"$python" tools/devlib/tidy_commands.py build >build/tidy/compile_commands.json
	for check; do
		declare -F "lint_$check" >/dev/null || die "no check '$check'; there are: ${lint_checks[*]}"
		say "lint: $check"
		"lint_$check" || failed+=("$check")
	done
	((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
}
