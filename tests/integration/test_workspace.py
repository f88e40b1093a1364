"""The workspace on a real mount: rules, host edits, owners and crashes."""

import mmap
import os
import signal
import subprocess
from errno import EBUSY, ENOENT, ENOSPC
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, eventually, git, run, write_files

LOOK = (
    "find . -name .git -prune -o -type d -print -o -printf '%p %y %s %m %l\\n' | sort; "
    "find . -name .git -prune -o -type f -print | sort | xargs cat"
)
HOST_EDITS = {
    "write": "echo HELLO > README; echo more >> src/numbers.txt; chmod +x .gitignore",
    "save": "echo saved > t; mv t README; ln -sfn src link",
    "create": "echo new > missing; mkdir -p deep/er; echo x > deep/er/f; echo x > src/missing",
    "swap": "mv src t; mv deep src; mv t deep",
    "retype": "rm README; mkdir README; echo x > README/f; rm -r src; echo file > src",
    "remake": "rm -r deep; mkdir deep; echo again > deep/numbers.txt",
    "go on": "echo later >> deep/numbers.txt; echo y > deep/missing; rm missing",
}


def requests(box: Sandbox) -> dict[str, int]:
    return dict(box.inspect()["keeper"]["requests"])


def assert_host_edits_show(box: Sandbox) -> None:
    for name, edit in HOST_EDITS.items():
        box.sh(f"{LOOK}; ls missing src/missing deep deep/missing || true")
        run("sh", "-ec", edit)
        assert box.sh(LOOK).out == run("sh", "-ec", LOOK).out, name
        assert box.sh("ls missing deep/missing", "-q", status=None).out == run(
            "ls", "missing", "deep/missing", status=None
        ).out
    assert box.changes() == []


def test_host_edits_show_through_warm_caches(sbx: Sbx) -> None:
    os.symlink("README", "link")
    assert_host_edits_show(sbx.create())


def test_host_edits_show_in_directories_that_the_sandbox_has_used(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh("touch README src/numbers.txt src/gone; rm src/gone")
    assert_host_edits_show(box)


@pytest.mark.root
@pytest.mark.parametrize("limit", ["max_inotify_instances", "max_inotify_watches"])
def test_host_edits_show_with_no_watches_left(sbx: Sbx, limit: str) -> None:
    box = sbx.create("--native", "cache")
    os.mkdir("cache")
    # These limits are a user namespace's own, so the keeper is started in one.
    start = f'echo 0 > /proc/sys/user/{limit}; "$@" -- sh -c "$0"; sh -c "$EDIT"; "$@" -- sh -c "$0"'
    edit = "; ".join(HOST_EDITS.values())
    look = f"ls missing deep/missing; echo ==; {LOOK}; ls deep/missing; echo =="
    shown = run("unshare", "-Ur", "sh", "-c", start, look, sbx.program, "exec", box, env={"EDIT": edit})
    assert shown.out.split("==")[3].strip() == run("sh", "-c", f"{LOOK}; ls deep/missing").out


def test_host_edits_show_after_reports_were_lost(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh(f"{LOOK}; test ! -e missing")
    pid = box.inspect()["keeper"]["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 2 + 9):
            os.utime("src")
            os.utime(".gitignore")
        write_files(Path(), {"README": "HELLO\n", "missing": "found\n"})
    finally:
        os.kill(pid, signal.SIGCONT)
    assert box.sh("cat README missing").out == "HELLO\nfound"


def test_base_that_the_host_replaces_whole_shows(sbx: Sbx, tmp_path: Path) -> None:
    base = tmp_path / "base"
    write_files(base, {"f": "old\n"})
    box = sbx.create("--base", base)
    box.sh("cat f; echo mine > own")
    base.rename(tmp_path / "first")
    write_files(base, {"f": "new\n"})
    assert box.sh("cat f own").out == "new\nmine"

    sbx("exec", box, "--detach", "--", "sleep", "600")
    base.rename(tmp_path / "second")
    write_files(base, {"f": "newer\n"})
    assert "sbxctl stop" in box.sh("cat f", status=125).err
    sbx("stop", box)
    assert box.sh("cat f own").out == "newer\nmine"


def test_edit_through_a_link_outside_the_base_shows(sbx: Sbx, tmp_path: Path) -> None:
    os.link("README", tmp_path / "other")
    box = sbx.create()
    box.sh("cat README")
    (tmp_path / "other").write_text("edited elsewhere\n")
    assert box.sh("cat README").out == "edited elsewhere"


def test_edit_through_a_link_made_later_shows(sbx: Sbx) -> None:
    write_files(Path(), {f"many/{n}": "" for n in range(600)})
    box = sbx.create()
    box.sh("ls -l many src; cat README")
    os.link("README", "src/other")
    for text in ["first", "again"]:
        Path("src/other").write_text(text)
        assert box.sh("cat README").out == text


def test_edits_that_nothing_reports_show_among_few_files(sbx: Sbx, tmp_path: Path) -> None:
    box = sbx.create()
    box.sh("cat README .gitignore")
    os.link(".gitignore", tmp_path / "other")
    (tmp_path / "other").write_text("linked\n")
    with open("README", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:5] = b"HELLO"
        assert box.sh("cat README .gitignore").out == "HELLO\nlinked"


@pytest.mark.parametrize("restart", [False, True])
def test_file_rewritten_as_it_was_goes_on_following_the_host(sbx: Sbx, restart: bool) -> None:
    box = sbx.create()
    box.sh("sed -i s/absent/x/ README; echo mine > .gitignore; cat README .gitignore")
    if restart:
        sbx("stop", box)
    write_files(Path(), {"README": "host\n", ".gitignore": "host\n"})
    assert box.sh("cat README .gitignore").out == "host\nmine"


@pytest.mark.parametrize("script", ["touch -h link", "ln -sf README link"])
def test_symlink_left_as_it_was_goes_on_following_the_host(sbx: Sbx, script: str) -> None:
    os.symlink("README", "link")
    box = sbx.create()
    box.sh(f"{script}; readlink link")
    os.unlink("link")
    os.symlink("src", "link")
    assert box.sh("readlink link").out == "src"


def test_host_file_shows_once_the_sandboxs_own_is_removed(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh("echo mine > both; mkdir made; ls made")
    write_files(Path(), {"both": "host\n", "made/f": "host\n"})
    box.sh("grep mine both; rm both")
    assert box.sh("cat both made/*").out == "host\nhost"
    assert box.changes() == []


def test_what_the_host_puts_back_shows_while_a_job_holds_the_old(sbx: Sbx) -> None:
    box = sbx.create()
    script = "touch README src/numbers.txt; exec 3<README; cd src; echo ready; sleep 600"
    job = sbx.start("exec", box, "--", "sh", "-ec", script, stdout=subprocess.PIPE)
    assert job.stdout and job.stdout.readline()
    run("rm", "-r", "README", "src")
    box.sh("test ! -e README; test ! -e src")
    write_files(Path(), {"README": "back\n", "src/f": "too\n"})
    assert box.sh("cat README src/f").out == "back\ntoo"


def test_mounts_stay_while_the_host_replaces_what_is_under_them(sbx: Sbx) -> None:
    write_files(Path(), {"web/deps/f": "host\n"})
    box = sbx.create("--native", "web/deps")
    script = "echo kept > web/deps/f; echo ready; until test -e go; do sleep .02; done; cat web/deps/f"
    pipe = subprocess.PIPE
    command = sbx.start("exec", box, "--", "sh", "-ec", script, stdout=pipe, text=True)
    assert command.stdout and command.stdout.readline() == "ready\n"
    run("sh", "-ec", "rm -r web; mkdir -p web/deps; rm -r web; echo x > web; touch go")
    assert command.communicate(timeout=60)[0] == "kept\n"
    box.refused("mv web elsewhere", EBUSY)


def test_warm_tree_is_read_without_requests(sbx: Sbx) -> None:
    write_files(Path(), {f"many/{n % 10}/{n}": "text\n" for n in range(300)})
    box = sbx.create()
    box.sh("grep -r text many; grep -r text many")
    before = requests(box)
    assert before["lookup"] < 50 and before.get("open", 0) <= 1
    box.sh("grep -r text many")
    assert sum(requests(box).values()) - sum(before.values()) < 10


def test_directory_rename_cannot_carry_files_into_a_rule(sbx: Sbx) -> None:
    box = sbx.create("--protect", "tests/*.py", "--hide", "conf/key")
    box.sh("mkdir t c; touch t/a.py c/key")
    box.refused("mv -T t tests", "tests/*.py")
    box.refused("mv -T c conf", "conf/key")
    box.sh("rm t/a.py c/key; touch t/a.txt c/other; mv -T t tests; mv -T c conf")


@pytest.mark.parametrize("globs", [["**/conf/key"], ["key", "!/open/key"]])
def test_directory_rename_cannot_hide_a_file(sbx: Sbx, globs: list[str]) -> None:
    write_files(Path(), {"open/key": "work\n"})
    box = sbx.create(*[word for glob in globs for word in ["--hide", glob]])
    box.refused("mv open conf", globs[0])
    box.sh("rm open/key; mv open conf")


def test_directory_that_holds_a_protected_file_stays_put(sbx: Sbx) -> None:
    write_files(Path(), {"a/b/c.lock": "", "free/b/c": ""})
    box = sbx.create("--protect", "*.lock")
    box.refused("mv a z", "*.lock")
    box.refused("chmod 600 a/b/c.lock", "*.lock")
    box.sh("mv free z; touch a/b/new")


def test_symlink_cannot_supply_a_protected_path(sbx: Sbx) -> None:
    globs = ["ci/jobs/*.yml", "**/tests/conftest.py", "vendor/", "src/**/*.snap"]
    box = sbx.create(*(f"--protect={glob}" for glob in globs))
    box.sh("mkdir -p x/jobs d; touch x/jobs/a.yml x/conftest.py; ln -s x l; ln -s ../x/jobs d/jobs")
    for act in ["ln -s x ci", "mv l ci", "ln -P l ci", "mv d ci"]:
        box.refused(act, "ci/jobs/*.yml")
    box.refused("ln -s ../x src/tests", "**/tests/conftest.py")
    box.refused("mv l src/vendor", "vendor/")
    assert "ci/jobs/*.yml" in sbx("log", box).out
    box.sh("mkdir ci; mv l ci/other; ln -s x src/ci; ln -s numbers.txt src/alias; touch tests")


def test_hidden_file_stays_hidden_wherever_its_directory_goes(sbx: Sbx) -> None:
    write_files(Path(), {"a/conf/key": "secret\n", "a/conf/rest": "open\n"})
    box = sbx.create("--hide", "a/conf/key")
    box.sh("mv a b; mv b/conf c; rmdir b")
    assert box.sh("ls c").out == "rest"
    box.refused("cat c/key", ENOENT, lambda script: sbx.run(f"mv a/conf c; {script}", "--discard"))
    sbx("apply", box)
    assert run("sh", "-c", "ls a/conf c").out.split() == ["a/conf:", "key", "c:", "rest"]


def test_rules_of_a_fork_hold_for_what_its_origin_made(sbx: Sbx) -> None:
    origin = sbx.create()
    origin.sh("mkdir d; echo secret > d/key; echo one > f; ln f alias; mv README moved")
    fork = origin.fork("--hide", "d/key", "--hide", "/README", "--protect", "/f")
    fork.refused("echo two >> alias", "/f")
    fork.sh("mv d e")
    assert origin.sh("echo two >> alias; mv d e; cat f e/key").out == "one\ntwo\nsecret"
    for hidden in ["e/key", "moved"]:
        fork.refused(f"cat {hidden}", ENOENT, origin.sh)


def test_git_directory_under_another_name_cannot_change(sbx: Sbx) -> None:
    os.mkdir("meta")
    git("init", "--quiet", "--separate-git-dir", "meta/repo")
    box = sbx.create()
    box.refused("touch meta/repo/hooks/pre-commit", ".git")
    box.sh("git status; touch meta/beside; mv meta other")
    box.refused("touch other/repo/hooks/pre-commit", ".git")
    assert box.changes() == ["A other/beside"]


def test_git_configs_come_without_credentials(sbx: Sbx) -> None:
    git("init", "--quiet", "vendor")
    for where in [".", "vendor"]:
        git("-C", where, "remote", "add", "origin", "https://me:hunter2@example.test/r.git")
    shown = sbx.run("cat .git/config vendor/.git/config; git remote get-url origin").out
    assert "hunter2" not in shown
    assert shown.endswith("https://example.test/r.git")


def test_state_directory_inside_the_base_is_not_there(sbx: Sbx, scratch: Path) -> None:
    box = sbx.create("--base", scratch)
    assert box.sh("ls").out.split() == ["home", "project"]
    box.refused("mkdir state", "mask")


def test_unchanged_files_keep_number_owner_and_times(sbx: Sbx) -> None:
    show = "stat -c '%i %u %g %y %z' src src/numbers.txt"
    box = sbx.create()
    box.sh("echo x >> README; mv .gitignore other")
    sbx("stop", box)
    assert box.sh(show).out == run("sh", "-c", show).out


@pytest.mark.parametrize("base", [[], ["--rev", "HEAD"]], ids=["directory", "revision"])
def test_a_moved_file_keeps_its_number_until_the_original_is_back(sbx: Sbx, base: list[str]) -> None:
    box = sbx.create(*base)
    numbers = box.sh("stat -c %i README src").out
    box.sh("mv README moved; echo more >> moved; mv src lib")
    sbx("stop", box)
    assert box.sh("stat -c %i moved lib").out == numbers

    sbx("restore", box, "README", "src")
    assert len(set(box.sh("stat -c %i README src moved lib").out.split())) == 4


def test_a_directory_moved_up_a_level_is_no_loop_once_applied(sbx: Sbx, project: Path) -> None:
    write_files(project, {"a/b/b/file": "x", "a/b/kept.pyc": "x"})
    box = sbx.create()
    box.sh("mv a old; mv old/b a; rm -r old")
    sbx("apply", box)
    assert box.sh("find a -name file").out == "a/b/file"


def test_a_number_that_the_host_gives_to_another_file_is_not_shared(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh("echo more >> README")
    (project / "README").rename(project / "backup")
    sbx("stop", box)
    box.sh("test -f backup -a ! README -ef backup")


def test_file_systems_in_the_base_do_not_look_like_a_loop(sbx: Sbx, tmp_path: Path) -> None:
    mount = "mount -t tmpfs -o mode=777 tmpfs"
    mounts = f"{mount} {tmp_path}; mkdir {tmp_path}/inner; {mount} {tmp_path}/inner; touch {tmp_path}/inner/f"
    assert sbx.run("find . -type f", "--base", tmp_path, mounts=mounts).out == "./inner/f"


@pytest.mark.root
def test_root_can_work_in_another_users_project(sbx: Sbx) -> None:
    run("chown", "-R", "4242:4242", ".")
    box = sbx.create()
    box.sh("echo x >> README; touch src/new; chmod +x README; rm .gitignore; git status")
    assert box.sh("stat -c %u README src/numbers.txt src/new").out.split() == ["4242", "4242", "0"]
    box.refused("echo x >> .git/config", ".git")


def test_closed_files_outlive_a_killed_keeper(sbx: Sbx) -> None:
    box = sbx.create()
    script = "n=0; while [ $n -lt 50000 ]; do n=$((n+1)); seq 2000 > t; mv t f$n; echo $n; done"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    command = sbx.start("exec", box, "--", "sh", "-ec", script, **pipes)
    assert command.stdout
    for _ in range(20):
        command.stdout.readline()
    os.kill(box.inspect()["keeper"]["pid"], signal.SIGKILL)
    done = 20 + len(command.stdout.read().split())
    assert command.wait(timeout=60) != 0
    assert box.sh(f"for n in $(seq {done}); do cat f$n; done | wc -l").out == str(done * 2000)


def test_full_disk_fails_writes_and_loses_nothing(sbx: Sbx, tmp_path: Path) -> None:
    script = """
        id=$("$0" create); trap '"$0" destroy $id' EXIT
        "$0" exec $id -- sh -ec '
            echo kept > small
            head -c 8M /dev/zero > big || echo full
            rm big; sleep .1; echo again >> small'
        "$0" stop $id; "$0" read $id small
    """
    mounts = f"mount -t tmpfs -o size=4m,mode=777 tmpfs {tmp_path}"
    env = {"SBX_STATE_DIR": tmp_path / "state"}
    result = run("sh", "-ec", script, sbx.program, mounts=mounts, env=env)
    assert result.out == "full\nkept\nagain" and result.reports(ENOSPC)


@pytest.mark.parametrize(
    ("how", "kept", "size"),
    [
        ("", 300_000, 500_001),
        ("--keep-size", 300_000, 300_000),
        ("--punch-hole", 100_001, 300_000),
        ("--zero-range", 100_001, 500_001),
        ("--zero-range --keep-size", 100_001, 300_000),
    ],
)
def test_fallocate_changes_only_its_range(sbx: Sbx, how: str, kept: int, size: int) -> None:
    write_files(Path(), {"f": b"x" * 300_000})
    expected = (b"x" * kept).ljust(size, b"\0")
    box = sbx.create()
    assert box.sh(f"cat f >/dev/null; fallocate {how} -o 100001 -l 400000 f; cat f").stdout == expected
    sbx("stop", box)
    assert box.sh("cat f").stdout == expected
    assert Path("f").read_bytes() == b"x" * 300_000


def test_new_directory_counts_its_subdirectories(sbx: Sbx) -> None:
    script = "mkdir -p a/x a/y a/z b; touch a/f; mv a/x src b; rmdir a/y; stat -c %h a b a/z"
    assert sbx.run(script, "--discard").out.split() == ["3", "4", "2"]


def test_holes_take_no_blocks(sbx: Sbx) -> None:
    script = "truncate -s 64M a; fallocate -l 4M b; cp b c; fallocate -p -l 4M c; du -k a b c | cut -f1"
    hole, reserved, punched = map(int, sbx.run(script, "--discard").out.split())
    assert hole < 64 and punched < 64 and reserved >= 4096


def test_paths_longer_than_the_system_allows_work(sbx: Sbx) -> None:
    descend = "import os\nfor _ in range(40): os.makedirs('d' * 200, exist_ok=True); os.chdir('d' * 200)\n"
    run("python3", "-c", descend + "open('f', 'w').write('base')")
    box = sbx.create()
    change = descend + "open('f', 'a').write(' more'); print(open('f').read())"
    assert sbx("exec", box, "--", "python3", "-c", change).out == "base more"
    assert len(box.changes()) == 1


@pytest.mark.host_mount
def test_mount_on_the_host_follows_edits_as_they_happen(sbx: Sbx, tmp_path: Path) -> None:
    box = sbx.create()
    sbx("mount", box, tmp_path)
    assert (tmp_path / "README").read_text() == "hello\n"
    Path("README").write_text("edited\n")
    eventually(lambda: (tmp_path / "README").read_text() == "edited\n")
    with pytest.raises(PermissionError):
        os.open(tmp_path / ".git/HEAD", os.O_RDWR)


def test_new_directory_in_a_renamed_one_is_free_of_its_old_rules(sbx: Sbx) -> None:
    write_files(Path(), {"conf/keys/id": "secret\n", "conf/rest": "too large to copy" * 20000})
    box = sbx.create("--hide", "/conf/keys", "--hide", "/conf/cache")
    box.sh("mv conf c; mkdir c/cache; touch c/cache/f")
    box.refused("mkdir c/keys", "/conf/keys")
    assert box.changes() == ["A c/cache/f", "A c/rest", "D conf/rest"]


def test_files_looked_up_by_name_bring_their_neighbours(sbx: Sbx) -> None:
    write_files(Path(), {f"many/{n}": "" for n in range(200)})
    box = sbx.create()
    box.sh("stat many/0 many/1")
    eventually(lambda: requests(box).get("readdirplus", 0) >= 2)
    before = requests(box)["lookup"]
    box.sh("cd many; stat $(seq 0 199)")
    assert requests(box)["lookup"] - before < 190
