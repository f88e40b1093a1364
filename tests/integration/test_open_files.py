"""Open files and inode numbers while the host replaces, removes and mounts things."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, git, run, write_files

OLD = "".join(f"{n}\n" for n in range(300_000))
REPLACEMENTS = {
    "save": "echo new > t; mv t d/f",
    "checkout": "rm d/f; echo new > d/f",
    "backup": "mv d/f d/f~; echo new > d/f",
    "directory removed": "rm -r d; mkdir d; echo new > d/f",
    "directory moved": "mv d e; mkdir d; echo new > d/f",
}


def across(box: Sandbox, before: str, host: str | Callable[[], object], after: str) -> str:
    """What `after` prints, in a command that ran `before` and has heard of what `host` did."""
    script = f"{before}\necho ready; read -r _\n{after}"
    command = box.sbx.start(
        "exec", box, "--", "sh", "-ec", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    assert command.stdout and command.stdout.readline() == "ready\n"
    if callable(host):
        host()
    else:
        run("sh", "-ec", host)
    box.sh("true")
    out, _ = command.communicate("\n", timeout=120)
    assert command.returncode == 0
    return str(out)


@pytest.mark.parametrize("host", REPLACEMENTS.values(), ids=list(REPLACEMENTS))
@pytest.mark.parametrize("first", ["true", "chmod +x d/f", "ls -l d >/dev/null"])
def test_an_open_file_keeps_its_bytes(sbx: Sbx, host: str, first: str) -> None:
    write_files(Path(), {"d/f": OLD})
    after = "cat d/f; stat -Lc %s /dev/fd/3; test ! d/f -ef /dev/fd/3; cat <&3"
    assert across(sbx.create(), f"{first}; exec 3<d/f", host, after) == f"new\n{len(OLD)}\n{OLD}"


def test_a_file_that_both_sides_removed_keeps_its_bytes(sbx: Sbx) -> None:
    write_files(Path(), {"f": OLD})
    assert across(sbx.create(), "exec 3<f; read -r _ <&3; rm f", "rm f", "cat <&3") == OLD[2:]


def test_a_running_program_outlasts_its_file(sbx: Sbx) -> None:
    shutil.copy("/bin/bash", "shell")
    wait = "exec ./shell -c 'echo ready; read -r _; printf \"%q\\n\" \"a b\"; cat shell'"
    assert across(sbx.create(), wait, "rm shell; echo new > shell", "") == "a\\ b\nnew\n"


def test_an_open_file_shows_what_the_host_writes_under_its_new_name(sbx: Sbx) -> None:
    write_files(Path(), {"log": "one\n"})
    box = sbx.create()

    def rotate() -> None:
        os.rename("log", "log.1")
        box.sh("test ! -e log")
        Path("log.1").write_text("ONE\ntwo\n")

    assert across(box, "exec 3<log; cat log >/dev/null", rotate, "cat <&3") == "ONE\ntwo\n"


def test_a_replaced_git_config_stays_without_its_credentials(sbx: Sbx) -> None:
    git("remote", "add", "origin", "https://me:hunter2@example.test/r")
    shown = across(sbx.create(), "exec 3<.git/config", "git config a.b c", "cat <&3")
    assert "example.test/r" in shown and "hunter2" not in shown and "[a]" not in shown


@pytest.mark.parametrize("base", [[], ["--rev", "HEAD"]], ids=["directory", "revision"])
def test_git_reads_on_while_the_host_repacks(sbx: Sbx, base: list[str]) -> None:
    write_files(Path(), {"long": OLD, "sub/unread": "unread\n"})
    run("sh", "-ec", "git add .; git commit -qm long; git gc -q")
    before = "mkfifo /tmp/ask; git cat-file --batch </tmp/ask >/tmp/got & exec 3>/tmp/ask; echo HEAD >&3"
    before += "; until test -s /tmp/got; do sleep .01; done"
    host = "git commit -qm more --allow-empty; git gc -q --prune=now"
    after = "echo HEAD:long >&3; exec 3>&-; wait $!; tail -n 2 /tmp/got; cat sub/unread"
    assert across(sbx.create(*base), before, host, after) == "299999\n\nunread\n"


def test_a_file_being_read_outlasts_more_files_than_there_are_descriptors(sbx: Sbx) -> None:
    write_files(Path(), {"f": OLD} | {f"many/{n}": "x" for n in range(600)})
    box = sbx.create()
    sbx.start_program("prlimit", "--nofile=256", sbx.program, "exec", box, "--", "sh", "-c", "echo; sleep 600",
                      stdout=subprocess.PIPE).stdout.readline()  # type: ignore[union-attr]  # fmt: skip
    before = "exec 3<f; read -r _ <&3; test $(cat many/* | wc -c) = 600"
    assert across(box, before, "echo new > t; mv t f", "cat <&3") == OLD[2:]


def test_the_keeper_lets_go_of_a_removed_file(sbx: Sbx) -> None:
    write_files(Path(), {"f": OLD})
    box = sbx.create()
    box.sh("head -n 1 f")
    descriptors = Path(f"/proc/{box.inspect()['keeper']['pid']}/fd")
    os.unlink("f")
    box.sh("test ! -e f")
    box.sh("test ! -e f")
    assert not [fd for fd in descriptors.iterdir() if str(fd.resolve()).endswith("/f (deleted)")]


def test_files_of_two_file_systems_are_two_files(sbx: Sbx, tmp_path: Path) -> None:
    mounts = "; ".join(
        f"mkdir {tmp_path}/{n}; mount -t tmpfs -o mode=777 tmpfs {tmp_path}/{n}; echo {n} > {tmp_path}/{n}/f"
        for n in "ab"
    )
    assert len(set(sbx.run("stat -c %i . a b a/f b/f", "--base", tmp_path, mounts=mounts).out.split())) == 5


@pytest.mark.parametrize("change", ["echo more >> a/f", "chmod +x a/f"])
def test_a_file_that_is_mounted_twice_is_two_once_changed(sbx: Sbx, tmp_path: Path, change: str) -> None:
    write_files(tmp_path, {"a/f": "x", "b/covered": ""})
    script = f"test a/f -ef b/f; {change}; test ! a/f -ef b/f; test ! a -ef b"
    sbx.run(script, "--base", tmp_path, "--discard", mounts=f"mount --bind {tmp_path}/a {tmp_path}/b")


@pytest.mark.parametrize("change", ["echo more >> README", "chmod +x README"])
def test_hard_links_are_two_files_once_one_has_changed(sbx: Sbx, change: str) -> None:
    os.link("README", "other")
    box = sbx.create()
    box.sh(f"test README -ef other; {change}; test ! README -ef other")
    sbx("stop", box)
    assert box.sh("test ! README -ef other; stat -c %i other").out == str(os.stat("other").st_ino)


def test_a_copy_does_not_share_its_number_with_the_file_that_the_host_moved(sbx: Sbx) -> None:
    after = "test -f backup; test ! README -ef backup"
    across(sbx.create(), "echo more >> README", "mv README backup", after)


def test_a_tree_of_two_thousand_levels(sbx: Sbx) -> None:
    descend = "import os\nfor _ in range(2000): os.mkdir('level'); os.chdir('level')\nopen('f', 'w').write('deep')"
    try:
        run("python3", "-c", descend)
        assert sbx.create().sh("rm README; find level -name f -execdir cat {} +").out == "deep"
    finally:
        run("rm", "-rf", "level")
