"""`mount` beside running commands, writable and read-only."""

import errno
import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from harness import Sbx, eventually, run, write_files

pytestmark = pytest.mark.host_mount


def mount_options(path: Path) -> set[str]:
    lines = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    return {option for line in lines if line[1] == str(path) for option in line[3].split(",")}


def mounter_of(path: Path) -> int:
    """The confined process, found by the mounts that it sees: only root may see its files."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_mounter = (process / "comm").read_text() == "sbx-mounter\n"
            is_confined = "NoNewPrivs:\t1" in (process / "status").read_text()
            if is_mounter and is_confined and f" {path} " in (process / "mounts").read_text():
                return int(process.name)
    raise AssertionError(f"no mounter serves {path}")


def test_a_command_goes_on_across_a_mount(sbx: Sbx, tmp_path: Path):
    box = sbx.create()
    job = box.sh("touch ready; until [ -s go ]; do sleep .05; done; cat go", "--detach").out
    eventually(lambda: box.changes() == ["A ready"])
    sbx("mount", box, tmp_path)
    assert {"rw", "nosuid", "nodev"} <= mount_options(tmp_path)
    assert box.inspect()["keeper"]["mount_point"] == str(tmp_path)
    (tmp_path / "go").write_text("on")
    sbx("wait", job)
    assert sbx("output", job).out == "on"


def test_a_mount_takes_what_a_plain_directory_does(sbx: Sbx, tmp_path: Path):
    script = """
        mkdir -p d/e d/gone; rmdir d/gone; cd d; echo one > f; echo two >> f; ln f hard
        ln -s f soft; mv f e/g; chmod 751 hard; truncate -s 5 hard; mkfifo pipe
        echo x > open; exec 3< open; rm open; read -r line <&3; echo $line
        touch -d @1000 hard; touch -h -d @2000 soft; stat -c %Y hard soft
        find . ! -type d -printf '%p %y %m %s %n %l\n' | sort; cat e/g
    """
    box, plain, view = sbx.create(), tmp_path / "plain", tmp_path / "view"
    plain.mkdir()
    view.mkdir()
    sbx("mount", box, view)
    assert run("sh", "-ec", script, cwd=view).out == run("sh", "-ec", script, cwd=plain).out
    os.setxattr(view / "d/hard", "user.a", b"b")
    assert os.listxattr(view / "d/e/g") == ["user.a"]
    assert os.getxattr(view / "d/e/g", "user.a") == b"b"


def test_read_only_shows_no_git_and_follows_edits(sbx: Sbx, tmp_path: Path):
    box = sbx.create("--git", "private")
    box.sh("echo one > f; git init -q sub; mkdir -p a/.GIT a/git~1 a/.github; ln -s sub/.git link")
    sbx("mount", box, tmp_path, "--read-only")
    assert {"ro", "nosuid", "nodev"} <= mount_options(tmp_path)
    assert os.listdir(tmp_path / "a") == [".github"] and os.listdir(tmp_path / "sub") == []
    assert ".git" not in os.listdir(tmp_path)
    for name in [".git", "sub/.git", "a/.GIT", "a/git~1", "link/HEAD"]:
        assert not (tmp_path / name).exists(), name
    with pytest.raises(OSError) as refusal:
        (tmp_path / "f").write_text("")
    assert refusal.value.errno == errno.EROFS

    assert (tmp_path / "f").read_text() == "one\n"
    box.sh("echo longer > f; rm README")
    assert (tmp_path / "f").read_text() == "longer\n" and not (tmp_path / "README").exists()


def test_a_directory_that_became_a_symlink_leads_nowhere(sbx: Sbx, tmp_path: Path):
    write_files(tmp_path, {"outside/f": "host"})
    box, view = sbx.create(), tmp_path / "view"
    view.mkdir()
    box.sh("mkdir d; echo inside > d/f")
    sbx("mount", box, view)
    held = os.open(view / "d", os.O_RDONLY)
    try:
        assert os.stat("f", dir_fd=held).st_size == 7
        box.sh(f"rm -r d; ln -s {tmp_path}/outside d")
        with pytest.raises(OSError):
            os.stat("f", dir_fd=held)
    finally:
        os.close(held)


def test_one_mount_at_a_time(sbx: Sbx, tmp_path: Path):
    box = sbx.create()
    sbx("mount", box, tmp_path, "--read-only")
    sbx("mount", box, tmp_path, "--read-only")
    assert "mounted read-only" in sbx("mount", box, tmp_path, status=1).err
    run("fusermount3", "-u", tmp_path)
    eventually(lambda: sbx("mount", box, tmp_path, status=None).status == 0)
    (tmp_path / "new").write_text("")


@pytest.mark.parametrize("helper", ["keeper", "mounter"])
def test_a_killed_helper_leaves_no_mount_and_loses_nothing(sbx: Sbx, tmp_path: Path, helper: str):
    box = sbx.create()
    sbx("mount", box, tmp_path)
    (tmp_path / "new").write_text("work")
    pids = {"keeper": box.inspect()["keeper"]["pid"], "mounter": mounter_of(tmp_path)}
    os.kill(pids[helper], signal.SIGKILL)
    eventually(lambda: not mount_options(tmp_path))
    sbx("mount", box, tmp_path)
    assert (tmp_path / "new").read_text() == "work"


def test_stop_unmounts_past_a_suspended_mounter(sbx: Sbx, tmp_path: Path):
    box = sbx.create()
    sbx("mount", box, tmp_path)
    mounter = mounter_of(tmp_path)
    os.kill(mounter, signal.SIGSTOP)
    try:
        sbx("stop", box)
        assert not mount_options(tmp_path)
    finally:
        os.kill(mounter, signal.SIGCONT)
