# shellcheck shell=bash disable=SC2154
# `tools/dev sanitize` and `tools/dev coverage`. The builds' side is in tests/instruments/.

# The tests that put threads to work: in the keeper, the supervisor, the proxy, servers and hosts.
threaded_tests=(tests/integration/test_{differential,examples,jobs,launch,library,mcp,network}.py
	tests/integration/test_{http_sandboxes,http_server,http_shell,workspace}.py)

# await_helpers DIR: a helper may outlive its test, and it reports as it ends.
await_helpers() {
	local deadline=$((SECONDS + 70)) # an idle keeper stays for a minute
	while [[ -n $(find /proc/[0-9]*/exe -lname "$root/$1/*" 2>/dev/null) ]]; do
		((SECONDS < deadline)) || { say "programs of $1/ still run" && return 1; }
		sleep 0.2
	done
}

# check_findings DIR: prints the sanitizers' reports, and fails if there is one.
check_findings() {
	local found
	# That complaint comes of killing a process during its leak check.
	mapfile -t found < <(grep -r -l -a -v 'Unable to get registers' "$1/findings")
	((${#found[@]} == 0)) || head -v -n 80 "${found[@]:0:5}"
	echo "${#found[@]} sanitizer reports in $1/findings"
	((${#found[@]} == 0))
}

dev_sanitize() {
	local dir=build-sanitize kinds=address,undefined status=0
	if [[ ${1-} == thread ]]; then
		dir=build-tsan kinds=thread
		shift
		(($# > 0)) || set -- "${threaded_tests[@]}"
	fi
	need build test
	configure "$dir" -Dinstruments=true "-Db_sanitize=$kinds" -Doptimization=1 \
		'-Dc_args=-fno-sanitize-recover=all -fno-omit-frame-pointer'
	find "$dir/findings" -mindepth 1 -delete
	run_tests "$dir" "$@" || status=1
	await_helpers "$dir" || status=1
	check_findings "$dir" || status=1
	return "$status"
}

# reset_counts DIR: the files are made here, so that every user of the tests can add to them.
reset_counts() {
	local notes
	find "$1" -name '*.gcda' -delete
	quietly ninja -C "$1" -t cleandead
	while IFS= read -r -d '' notes; do
		if [[ -e ${notes%.gcno}.o ]]; then
			(umask 0 && : >"${notes%.gcno}.gcda")
		else
			rm "$notes" # of a source that is gone
		fi
	done < <(find "$1" -name '*.gcno' -print0)
}

# report_coverage DIR: prints the lines that ran, by directory, less the programs that only the
# build runs.
report_coverage() {
	find "$1" -name '*.gcda' -empty -delete
	mkdir -p "$1/html"
	gcovr -j "$(nproc)" --root . --exclude tests/ --exclude "$1/" \
		--exclude tools/manual/ --exclude launcher/host/confine/filter_rules.c \
		--csv "$1/coverage.csv" --html-details "$1/html/index.html" "$1"
	awk -F, 'NR > 1 {
		depth = split($1, names, "/")
		for (i = 1; i < depth; i++) {
			path = (i > 1 ? path : "") names[i] "/"
			lines[path] += $2
			run[path] += $3
		}
	}
	END {
		for (path in lines)
			if (lines[path])
				printf "%-22s %5d of %5d  %5.1f%%\n", path, run[path], lines[path],
					100 * run[path] / lines[path]
	}' "$1/coverage.csv" | LC_ALL=C sort
	say "line by line: $1/html/index.html"
}

dev_coverage() {
	local dir=build-coverage status=0
	need build test coverage
	configure "$dir" -Dinstruments=true -Db_coverage=true -Doptimization=0 \
		-Dc_args=-fprofile-update=atomic
	compile "$dir"
	reset_counts "$dir"
	run_tests "$dir" "$@" || status=1
	await_helpers "$dir" || status=1
	report_coverage "$dir"
	return "$status"
}
