#!/usr/bin/env bash
# shellcheck disable=SC2016
# record.sh SBXCTL: as root, records a state directory as VERSION.tar.gz beside this script.
#
# Run it once for each release that changes a format. test_recorded.py opens every recording, so one
# that has been released is never made again, and this script only ever gains steps.
set -euo pipefail

if [[ ${1-} != --inside ]]; then
	exec unshare --mount --net "$0" --inside "$(realpath "${1:?usage: record.sh SBXCTL}")"
fi
sbxctl=$2
version=$("$sbxctl" --version | grep -Eo '[0-9]+(\.[0-9]+)+')
archive=$(dirname "$(realpath "$0")")/$version.tar.gz

# A sandbox holds the absolute path of its base, so the test mounts its copy at the same place.
top=/var/opt
mount -t tmpfs recorded "$top"
mkdir -p "$top/home/.config/sbx" "$top/project/src"
cd "$top/project"
umask 022

clean() {
	env -i PATH=/usr/bin:/bin HOME="$top/home" SBX_STATE_DIR="$top/state" \
		GIT_CONFIG_NOSYSTEM=1 "$@"
}
sbx() { clean "$sbxctl" "$@"; }
inside() { sbx exec "$1" -- sh -ec "$2"; }

printf '[user]\nname = Test\nemail = test@example.test\n' >"$top/home/.gitconfig"
echo '{"shell": {"job_retention_secs": 2000000000}}' >"$top/home/.config/sbx/config.json"
echo hello >README
seq 20 >src/numbers.txt
echo old >doomed
echo build/ >.gitignore
clean git init --quiet --template= --initial-branch main
clean git add --all
clean git commit --quiet --message first

sbx create --name work --native deps --protect '*.lock' --env MODE=fast
inside work '
	echo more >> README; mkdir a build; echo new > a/new; chmod +x a/new; ln a/new twin
	ln -s README link; printf "\0\1" > "$(printf "odd\377")"; echo object > build/o
	echo dep > deps/lib; echo note > ~/note; echo scratch > /tmp/t
	for i in 1 2; do (: > .git/x) 2>/dev/null || true; done'
sbx fork work --name fork
inside fork 'echo fork >> README'
sbx fork work --name clean --clean

sbx create --name revision --rev main --git private
inside revision 'rm doomed; git commit -qam mine; mv src lib'

sbx create --name scratch --empty --plugin other --home login
inside scratch 'echo token > ~/token; echo x > file'

sbx wait "$(sbx exec work --detach -- sh -c 'echo out; echo err >&2; exit 3')" || [[ $? == 3 ]]
sbx kill "$(sbx exec work --detach -- sleep 600)"

# Since 0.2.0: checkpoints, an overlay, an allowed host, two applies, and work in the trash.
mkdir "$top/home/cache"
echo host >"$top/home/cache/dep"
sbx create --name steps --overlay "$top/home/cache"
inside steps 'echo one > step; cat README; echo own >> '"$top/home/cache/dep"
inside steps 'python3 -c "import os; os.setxattr(\"step\", \"user.kind\", b\"note\")"'
sbx checkpoint steps --label first
inside steps 'echo two > step; mv src moved'
sbx allow steps api.example.test

sbx create --name applied
for line in first second; do
	inside applied "echo $line >> log"
	sbx apply applied
done

sbx create --name lapsed
inside lapsed 'echo precious > draft'
sbx apply lapsed
lapsed=$(sbx inspect lapsed --json | jq -r .id)
sbx destroy lapsed
sbx undo "$lapsed"

for name in work fork clean revision scratch steps applied; do
	sbx stop "$name"
done
tar --create --gzip --sparse --format=posix --file "$archive" --directory "$top" home project state
echo "recorded $archive"
