"""Open files and inode numbers while the host replaces, removes and mounts things."""

import mmap
import os
import shutil
import subprocess
from collections.abc import Callable
from errno import EACCES
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, eventually, git, run, write_files

KERNEL = tuple(int(part) for part in os.uname().release.split(".")[:2])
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


def test_a_copy_of_an_unreported_edit_has_no_old_pages(sbx: Sbx, tmp_path: Path) -> None:
    write_files(Path(), {"f": "a" * 20_000} | {f"many/{n}": "" for n in range(600)})
    box = sbx.create()
    script = "ls -l many >/dev/null; cat f >/dev/null; echo; read -r _; echo >> f"
    command = sbx.start("exec", box, "--", "sh", "-ec", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert command.stdout and command.stdout.readline()
    os.link("f", tmp_path / "outside")
    (tmp_path / "outside").write_text("b" * 20_000)
    command.communicate(b"\n", timeout=120)
    assert set(box.sh("cat f").out) == {"b"}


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
    run("prlimit", "--nofile=256", sbx.program, "exec", box, "--detach", "--", "sleep", "600")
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


def test_edits_that_nothing_reports_show_in_a_large_tree(sbx: Sbx, tmp_path: Path) -> None:
    write_files(Path(), {"mapped": "000", "linked": "old"} | {f"many/{n}": "x" for n in range(600)})
    box = sbx.create()
    box.sh("ls -l many; cat mapped linked")
    os.link("linked", tmp_path / "outside")
    (tmp_path / "outside").write_text("longer")
    with open("mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        for text in ("111", "222"):
            memory[:] = text.encode()
            assert box.sh("cat mapped linked").out == f"{text}longer"


@pytest.mark.skipif(KERNEL < (6, 1), reason="FUSE has no O_TMPFILE")
@pytest.mark.parametrize("options", [[], ["--protect", "other"]], ids=["no opens", "opens"])
def test_a_nameless_file_can_get_a_name(sbx: Sbx, options: list[str]) -> None:
    script = """if True:
        import os
        dropped, kept = (os.open("src", os.O_TMPFILE | os.O_RDWR, 0o600) for _ in range(2))
        os.write(dropped, b"dropped")
        os.write(kept, b"kept")
        assert os.pread(dropped, 9, 0) == b"dropped" and os.fstat(kept).st_nlink == 0
        os.link(str(kept), "named", src_dir_fd=os.open("/proc/self/fd", os.O_RDONLY))
        os.write(kept, b" on")
    """
    box = sbx.create(*options)
    sbx("exec", box, "--", "python3", "-c", script)
    sbx("stop", box)
    assert box.sh("cat named; ls src").out == "kept onnumbers.txt"
    box.refused("""python3 -c 'import os; os.open(".git", os.O_TMPFILE | os.O_RDWR)'""", EACCES)


def test_no_read_mixes_two_versions_while_the_host_saves(sbx: Sbx) -> None:
    reader = """if True:
        print(flush=True)
        while (data := open("f", "rb").read()) != b"end":
            assert data == data[:1] * (200_000 + 1000 * data[0]), (len(data), set(data))
    """

    def save(data: bytes) -> None:
        Path("t").write_bytes(data)
        os.rename("t", "f")

    save(bytes(200_000))
    command = sbx.start("exec", sbx.create(), "--", "python3", "-c", reader, stdout=subprocess.PIPE)
    assert command.stdout and command.stdout.readline()
    for n in range(2000):
        save(bytes([n % 200]) * (200_000 + 1000 * (n % 200)))
    save(b"end")
    assert command.wait(120) == 0


@pytest.mark.root
def test_a_directory_that_ignores_case_does_not_show_a_hidden_file(sbx: Sbx, build: Path, tmp_path: Path) -> None:
    write_files(tmp_path, {"secret": "x", "plain": "plain"})
    os.mkdir("disk")
    mounted = Path("disk").absolute()
    sbx.start_program(build / "tests/faults/folding-disk", mounted, cwd=tmp_path)
    try:
        eventually((mounted / "SECRET").exists)
        assert sbx.run("test ! -e disk/SECRET; cat disk/plain", "--hide", "secret").out == "plain"
    finally:
        run("umount", "--lazy", mounted, status=None)
