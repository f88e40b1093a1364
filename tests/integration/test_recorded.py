"""A state directory from each released version opens whole. recorded/record.sh makes them."""

import json
import os
import socket
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, git, run

RECORDINGS = sorted((Path(__file__).parent / "recorded").glob("*.tar.gz"))
SINCE_0_2 = pytest.mark.parametrize("old", RECORDINGS[1:], ids=lambda path: path.name, indirect=True)
TOP = Path("/var/opt")
WORK = ["M README", "A a/new", "A link", 'A "odd\\377"', "A twin"]

pytestmark = pytest.mark.root


@pytest.fixture(params=RECORDINGS, ids=lambda path: path.name)
def old(
    request: pytest.FixtureRequest, sbx: Sbx, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Sbx]:
    """Puts the recording where it was made, in this process's own mount namespace."""
    run("tar", "--extract", "--file", request.param, "--directory", tmp_path)
    for undo_record in tmp_path.glob("state/undo/*"):
        os.utime(undo_record)  # it lasts a day
    run("mount", "--bind", tmp_path, TOP)
    monkeypatch.setenv("HOME", str(TOP / "home"))
    monkeypatch.setenv("SBX_STATE_DIR", str(TOP / "state"))
    monkeypatch.chdir(TOP / "project")
    driver = Sbx(sbx.program, TOP / "state", TOP / "home/.config/sbx/config.json")
    yield driver
    driver.close()
    run("umount", "--lazy", TOP)


def test_each_release_has_a_recording():
    assert [path.name for path in RECORDINGS[:2]] == ["0.1.0.tar.gz", "0.2.0.tar.gz"]


@pytest.mark.parametrize("with_database", [True, False])
def test_sandboxes_homes_jobs_and_denials_are_all_there(old: Sbx, with_database: bool):
    if not with_database:
        (old.state / "sbx.db").unlink()
    assert old.json("sweep")["removed"] == []
    names = [entry["name"] for entry in old.json("list")]
    assert names[:5] == ["work", "fork", "clean", "revision", "scratch"]
    assert [(home["plugin"], home["name"]) for home in old.json("homes")] == [("other", "login")]
    assert Sandbox(old, "scratch").sh("cat ~/token file").out == "token\nx"

    finished, killed = old.json("jobs", "work")
    assert (finished["status"], killed["status"]) == ("finished", "killed")
    result = old.json("wait", finished["id"], status=3)
    assert (result["stdout"], result["stderr"]) == ("out\n", "err\n")

    denial = json.loads(old("log", "--json", "work").out)
    assert (denial["target"], denial["rule"], denial["count"]) == (".git/x", ".git", 2)


def test_changes_and_forks_are_whole_and_can_go_on(old: Sbx):
    work, fork, clean = (Sandbox(old, name) for name in ["work", "fork", "clean"])
    assert work.changes() == fork.changes() == clean.changes() == WORK
    look = "cat build/o deps/lib ~/note /tmp/t; stat -c %h twin; echo $MODE"
    assert work.sh(look).out.split() == ["object", "dep", "note", "scratch", "2", "fast"]
    work.refused("touch a.lock", "*.lock")

    clean.sh("test ! -e build; echo clean >> a/new")
    assert fork.sh("cat link a/new").out.split() == ["hello", "more", "fork", "new"]

    old("apply", work)
    assert Path("README").read_text() == "hello\nmore\n"
    assert Path("odd\udcff").read_bytes() == b"\0\1"
    assert Path("a/new").stat().st_mode & 0o100


def test_a_sandbox_that_was_made_open_hides_the_projects_secrets(old: Sbx):
    Path(".env").write_text("hunter2")
    assert Sandbox(old, "fork").sh("cat .env").out == "hunter2"

    # The recording has no open sandbox. This is all that `create --allow-host` wrote differently.
    for path in old.state.glob("sandboxes/*/sandbox.json"):
        description = json.loads(path.read_text())
        if description["name"] == "work":
            description["policy"]["allow_host"] = ["api.example.test"]
            path.write_text(json.dumps(description))
    Sandbox(old, "work").sh("test -e README; test ! -e .env")


def test_a_revision_keeps_its_changes_and_commits(old: Sbx):
    revision = Sandbox(old, "revision")
    assert revision.changes() == ["D doomed", "A lib/numbers.txt", "D src/numbers.txt"]
    assert revision.sh("git log --format=%s; wc -l < lib/numbers.txt").out == "mine\nfirst\n20"
    old("fetch", revision, "--branch", "got")
    assert git("log", "-1", "--format=%s", "got") == "mine"


@SINCE_0_2
def test_history_overlays_and_allowed_hosts_are_whole(old: Sbx):
    steps = Sandbox(old, "steps")
    assert steps.inspect()["policy"]["allow_host"] == ["api.example.test"]
    assert steps.sh(f"cat step {TOP}/home/cache/dep; ls moved").out.split() == [
        *["two", "host", "own", "numbers.txt"]
    ]
    (first,) = [step["number"] for step in old.json("history", steps) if step["label"] == "first"]
    old("rollback", steps, first)
    assert steps.changes() == ["A step"]
    kind = """python3 -c 'import os; print(os.getxattr("step", "user.kind").decode())'"""
    assert steps.sh(f"cat step; {kind}").out == "one\nnote"


@SINCE_0_2
def test_applies_can_be_undone_and_the_trash_recovered(old: Sbx):
    old("undo", "applied")
    assert Path("log").read_text() == "first\n"
    old("undo", "applied")
    assert not Path("log").exists()
    assert Sandbox(old, "applied").sh("cat log").out == "first\nsecond"

    (lapsed,) = old.json("list", "--trash")
    old("recover", lapsed["id"])
    assert Sandbox(old, lapsed["id"]).sh("cat draft").out == "precious"


def test_a_keeper_of_another_version_runs_no_command(sbx: Sbx) -> None:
    box = sbx.create()
    answer = b'{"pid": 1, "mount_point": "/", "host_visible": false, "namespaces": 0}'
    address = sbx.state / "sandboxes" / box.id / "keeper.sock"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        listener.settimeout(60)
        command = sbx.start("exec", box, "--", "true", stderr=subprocess.PIPE)
        with listener.accept()[0] as connection:
            connection.sendall(struct.pack("=I", len(answer)) + answer)
            assert b"another version of sbx; run `sbxctl stop`" in command.communicate()[1]
    assert command.returncode == 125
    sbx("stop", box)
    box.sh("true")
