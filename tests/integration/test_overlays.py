"""--overlay: a host path that the sandbox can write, and the host never sees changed."""

import json
import os
import subprocess
from errno import ENOENT
from pathlib import Path

import pytest
from harness import Sbx, write_files
from harness.driver import on_host

FILES = {"kept": "kept\n", "edited": "old\n", "removed": "x\n", "sub/dir/old": "x\n"}
EDIT = "echo new >> edited; rm removed; rm -r sub/dir; mkdir sub/dir new; echo made > sub/dir/made"
LIST = "find . | sort; grep -r '' . | sort"
# A file system that cannot be an overlay's upper layer is another overlay.
STATE_ON_OVERLAY = """
    mkdir -p $SBX_STATE_DIR ../layers; mount -t tmpfs tmpfs ../layers; cd ../layers; mkdir l u w
    mount -t overlay -o userxattr,lowerdir=l,upperdir=u,workdir=w overlay $SBX_STATE_DIR; cd $OLDPWD
"""


# ~/.cargo could hold a masked file, so it is shown in another way.
@pytest.fixture(params=["data, with:odd\\name", ".cargo"])
def data(request: pytest.FixtureRequest, home: Path) -> Path:
    write_files(home / request.param, FILES)
    os.environ["DATA"] = str(home / request.param)
    return home / request.param


def overlay(data: Path) -> list[object]:
    return ["--overlay", data, "--env", f"DATA={data}"]


def test_writes_stay_with_the_sandbox_and_its_forks(sbx: Sbx, data: Path, tmp_path: Path):
    look = f'cd "$DATA"; {LIST}'
    before = on_host(look).out
    after = on_host(f'cp -a "$DATA/." .; {EDIT}; {LIST}', cwd=tmp_path).out
    box = sbx.create(*overlay(data))
    box.sh(f'cd "$DATA"; {EDIT}')
    sbx("stop", box)
    assert box.sh(look).out == after and box.changes() == []
    fork, clean = box.fork(), box.fork("--clean")
    assert (fork.sh(look).out, clean.sh(look).out) == (after, before)
    fork.sh('echo more >> "$DATA/edited"; chmod 0 "$DATA/new"')
    sbx("apply", box)
    assert (box.sh(look).out, on_host(look).out) == (after, before)
    sbx("destroy", box, fork, clean)
    assert sbx.nothing_left()


def test_times_and_modes_are_the_hosts(sbx: Sbx, data: Path):
    look = 'cd "$DATA"; stat -c "%n %a %y" kept sub/dir sub/dir/old; stat -c %a .; readlink link'
    on_host('cd "$DATA"; chmod 750 . kept; touch -d 2001-01-01 kept sub/dir/old; ln -s kept link')
    assert sbx.run(look, *overlay(data)).out == on_host(look).out


def test_commands_that_run_at_once_share_it(sbx: Sbx, data: Path):
    box = sbx.create(*overlay(data))
    script = 'cd "$DATA"; cat edited; test ! -e sub/new; read go; cat edited sub/new'
    first = sbx.start("exec", box, "--", "sh", "-ec", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert first.stdout and first.stdout.readline() == b"old\n"
    box.sh('cd "$DATA"; echo new > edited; echo made > sub/new')
    assert first.communicate(b"\n")[0] == b"new\nmade\n"


def test_the_next_command_sees_what_the_host_changed(sbx: Sbx, data: Path):
    box = sbx.create(*overlay(data))
    box.sh('cd "$DATA"; cat edited removed; test ! -e new; test ! -e sub/dir/made')
    on_host(f'cd "$DATA"; {EDIT}')
    assert box.sh(f'cd "$DATA"; cat sub/dir/made; {LIST}').out == on_host(f'cd "$DATA"; cat sub/dir/made; {LIST}').out


@pytest.mark.parametrize("state_in_home", [False, True])
def test_masks_hold_for_files_made_later(sbx: Sbx, home: Path, state_in_home: bool):
    env = {"SBX_STATE_DIR": home / "code/state"} if state_in_home else {}
    write_files(home, {".ssh/id": "hunter2", ".cargo/config.toml": "", "code/plain": "hunter2"})
    script = "mkdir ~/made; echo; read go; ls ~/code/state ~/.ssh || true; grep -rl hunter2 ~"
    command = sbx.start(
        *["run", "--overlay", home, "--", "sh", "-ec", script], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert command.stdout and command.stdout.readline() == b"\n"
    later = [".cargo/credentials.toml", ".netrc", ".claude.json.1", ".config/gh/hosts.yml", ".m2/settings.xml"]
    write_files(home, dict.fromkeys(later, "hunter2"))
    assert command.communicate(b"\n")[0].decode() == f"{home}/code/plain\n"
    assert not (home / "made").exists()


@pytest.mark.parametrize("name", ["home/file", "tmp/file"])
def test_a_file(sbx: Sbx, scratch: Path, name: str):
    write_files(scratch, {name: "old\n", f"{name}2": "beside\n"})
    box = sbx.create("--overlay", scratch / name)
    box.sh(f"echo new >> {scratch / name}")
    box.refused(f"cat {scratch / name}2", ENOENT, on_host)
    assert box.fork().sh(f"cat {scratch / name}").out == "old\nnew"
    assert (scratch / name).read_text() == "old\n"


def test_mounts_below_it_show(sbx: Sbx, tmp_path: Path):
    write_files(tmp_path, {"a/disk/covered": "x", "a/file": "file\n", "b/file": "other\n"})
    mounts = f"mount -t tmpfs tmpfs {tmp_path}/a/disk; echo mounted > {tmp_path}/a/disk/file"
    script = f"cd {tmp_path}; ls a/disk; for f in a/disk/file a/file b/file; do echo + >> $f; cat $f; done"
    assert sbx.run(script, "--overlay", tmp_path, mounts=mounts).out.split() == "file mounted + file + other +".split()
    assert (tmp_path / "a/file").read_text() == "file\n"


def test_other_options_hold_inside_it(sbx: Sbx, scratch: Path, project: Path, home: Path):
    write_files(scratch, {"project/secret": "hunter2", "home/out/old": "", "home/fixed/file": "", "link": ""})
    (scratch / "link").unlink()
    (scratch / "link").symlink_to("home")
    options = ["--overlay", scratch, "--hide", "secret", "--write", home / "out", "--read", home / "fixed"]
    box = sbx.create(*options)
    box.sh(f"test ! -e secret; echo x > new; echo x > ~/out/new; ! touch ~/fixed/file; touch {scratch}/link/made")
    assert box.changes() == ["A new"] and (home / "out/new").exists() and not (home / "made").exists()


@pytest.mark.parametrize("script", ["for i in 1 2 3 4; do $FILL > $i; done", "exec 3>a 4>b; rm a b; $FILL >&3; $FILL >&4"])
def test_disk_counts_what_is_written(sbx: Sbx, tmp_path: Path, script: str):
    (tmp_path / "large").write_bytes(b"x" * (4 << 20))
    box = sbx.create("--overlay", tmp_path, "--disk", "2M", "--env", "FILL=head -c 1500k /dev/zero")
    box.sh(f"cat {tmp_path}/large > /dev/null")
    assert box.sh(f"cd {tmp_path}; {script}; sleep 20", "--json", status=None).json()["limit"] == "disk"


def test_bad_paths_are_refused(sbx: Sbx, home: Path, project: Path, tmp_path: Path):
    write_files(home, {".ssh/id": ""})
    os.mkfifo(tmp_path / "fifo")
    sbx.run("true")
    for path, cause in {
        home / ".ssh": "masked",
        home / "missing": "exists",
        sbx.state: "state directory",
        project / "src": "--native",
        tmp_path / "fifo": "--write",
        "/proc/self": "processes",
        "/": "its own",
    }.items():
        assert cause in sbx("create", "--overlay", path, status=1).err
    assert "drop one" in sbx("create", "--overlay", tmp_path, "--write", tmp_path, status=1).err
    write_files(tmp_path, {"manifest": json.dumps({"overlay": [str(tmp_path)]})})
    assert "overlay" in sbx("create", "--manifest", tmp_path / "manifest", status=1).err
    for provider in [["none"], ["container", "--image", "any"]]:
        assert "--overlay" in sbx("plan", "--overlay", tmp_path, "--provider", *provider, "--", "true", status=1).err
    assert sbx.nothing_left()


def test_a_state_directory_that_cannot_hold_one(sbx: Sbx, home: Path, tmp_path: Path):
    write_files(home, {".cache/pip/dep": ""})
    assert "SBX_STATE_DIR" in sbx.run("true", "--overlay", tmp_path, mounts=STATE_ON_OVERLAY, status=125).err
    assert sbx.run("true", mounts=STATE_ON_OVERLAY).err == ""
    failed = sbx.run("cat ~/.cache/pip/dep", mounts=STATE_ON_OVERLAY, status=1)
    assert "went without" in failed.err and "SBX_STATE_DIR" in failed.err
