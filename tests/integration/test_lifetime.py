"""The state directory, names, and how long a sandbox stays."""

import json
import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from harness import Nap, Sandbox, Sbx, eventually, fingerprint
from harness.processes import processes_of

DAY = 24 * 3600


def description(box: Sandbox) -> Path:
    return box.sbx.state / "sandboxes" / box.id / "sandbox.json"


def age(box: Sandbox, seconds: int) -> None:
    """Moves its last use, and the moment when it was found orphaned, into the past."""
    fields = json.loads(description(box).read_text())
    if fields["orphaned_at_ms"]:
        fields["orphaned_at_ms"] -= seconds * 1000
        description(box).write_text(json.dumps(fields))
    then = time.time() - seconds
    os.utime(description(box), (then, then))


def swept(sbx: Sbx, *options: str) -> dict[str, str]:
    return {entry["id"]: entry["reason"] for entry in sbx.json("sweep", *options)["removed"]}


def only(sbx: Sbx) -> Any:
    (listed,) = sbx.json("list")
    return listed


def orphan(sbx: Sbx, nap: Nap, script: str, *options: str) -> Sandbox:
    """Kills a run once it has done `script`."""
    run = sbx.start("run", *options, "--", "sh", "-c", f"{script}; exec {nap}")
    eventually(nap.running)
    listed = only(sbx)
    assert listed["state"] == "running"
    run.kill()
    run.wait()
    eventually(lambda: not processes_of(sbx.state, "sbx-supervisor"))
    return Sandbox(sbx, listed["id"])


def test_the_state_directory_follows_xdg_and_is_private(sbx: Sbx, home: Path, tmp_path: Path):
    sbx("list", env={"SBX_STATE_DIR": None, "XDG_STATE_HOME": tmp_path})
    sbx("list", env={"SBX_STATE_DIR": "", "XDG_STATE_HOME": "relative"})
    sbx.state.mkdir(0o755)
    sbx("list")
    for state in [tmp_path / "sbx", home / ".local/state/sbx", sbx.state]:
        assert state.stat().st_mode & 0o777 == 0o700
        assert (state / "sbx.db").exists()


def test_an_unfit_state_directory_is_refused_and_left_alone(sbx: Sbx, tmp_path: Path):
    (tmp_path / "file").touch()
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o1777)
    for state in [tmp_path / "file", tmp_path / "shared", tmp_path.joinpath(*["d" * 200] * 3)]:
        message = sbx("list", env={"SBX_STATE_DIR": state}, status=1).err
        assert str(state) in message and "SBX_STATE_DIR" in message
    assert (tmp_path / "shared").stat().st_mode & 0o7777 == 0o1777


def test_a_newer_state_directory_is_refused_untouched(sbx: Sbx):
    box = sbx.create()
    with closing(sqlite3.connect(sbx.state / "sbx.db")) as database:
        database.execute("PRAGMA user_version = 2")
        before = fingerprint(sbx.state, directories=True)
        for verb in [["list"], ["sweep", "--force"], ["create"], ["destroy", box]]:
            assert "newer" in sbx(*verb, status=1).err
        assert "newer" in box.sh("true", status=125).err
        assert fingerprint(sbx.state, directories=True) == before
        database.execute("PRAGMA user_version = 1")
    box.sh("true")


def test_a_moved_state_directory_works(sbx: Sbx, tmp_path: Path):
    box = sbx.create("--home", "login")
    box.sh("echo work > new; echo token > ~/token")
    sbx("stop", box)
    moved = {"SBX_STATE_DIR": sbx.state.rename(tmp_path / "moved")}
    assert box.sh("cat new ~/token", env=moved).out == "work\ntoken"
    sbx("destroy", box, env=moved)


def test_many_at_once_on_a_fresh_state_directory(sbx: Sbx):
    def make_and_remove(number: int) -> str:
        shared = sbx.create("--empty", "--name", "shared").id
        sbx("destroy", sbx.create("--empty", "--name", f"own-{number}"))
        assert sbx.json("sweep")["removed"] == []
        return shared

    with ThreadPoolExecutor(40) as pool:
        ids = set(pool.map(make_and_remove, range(40)))
    assert [*ids] == sbx.ids()


def test_state_follows_the_keeper_and_stop_ends_commands(sbx: Sbx, nap: Nap):
    box = sbx.create()
    assert only(sbx)["state"] == "stopped"
    command = sbx.start("exec", box, "--", "sh", "-c", f"echo work > new; {nap}")
    eventually(nap.running)
    assert [entry["id"] for entry in sbx.json("list", "--state", "running")] == [box.id]
    assert sbx.json("list", "--plugin", "other") == []
    assert "running" in sbx("list", "--state", "busy", status=2).err

    report = box.inspect()
    assert report["keeper"]["pid"] in processes_of(sbx.state)
    assert (report["changes"]["added"], report["policy"]["git"]) == (1, "readonly")
    assert report["bytes"] > 0

    sbx("stop", box)
    assert nap.gone() and command.wait() != 0
    assert (only(sbx)["state"], box.inspect()["keeper"]) == ("stopped", None)
    assert box.sh("cat new").out == "work"


@pytest.mark.parametrize("options", [["--discard"], ["--empty"]])
def test_changes_that_are_no_work_go_with_the_run(sbx: Sbx, options: list[str]):
    sbx.run("echo x > new", *options)
    assert sbx.nothing_left()


def test_a_run_keeps_its_work_for_a_day(sbx: Sbx):
    sbx.run("echo work > new")
    listed = only(sbx)
    box = Sandbox(sbx, listed["id"])
    assert listed["owner_pid"] is None
    assert listed["expires_at_ms"] == listed["last_used_at_ms"] + DAY * 1000

    age(box, DAY - 600)
    assert swept(sbx, "--older-than", "0") == {}
    age(box, DAY + 1)
    assert swept(sbx, "--dry-run") == swept(sbx) == {box.id: "expired"}
    assert sbx.nothing_left()


def test_using_a_sandbox_renews_its_ttl_and_looking_does_not(sbx: Sbx):
    box = sbx.create("--ttl", "1h")
    for use in [["exec", box, "--", "true"], ["read", box, "README"], ["diff", box]]:
        age(box, 7200)
        sbx(*use)
        assert swept(sbx) == {}

    age(box, 7200)
    for verb in ["inspect", "log"]:
        sbx(verb, box)
    assert swept(sbx) == {box.id: "expired"}
    eventually(lambda: not processes_of(sbx.state))


def test_an_orphan_with_work_stays_a_day_from_when_it_is_found(sbx: Sbx, nap: Nap):
    box = orphan(sbx, nap, "echo work > new")
    assert only(sbx)["state"] == "orphaned"
    age(box, 3 * DAY)
    assert swept(sbx) == {}
    assert only(sbx)["expires_at_ms"] > (time.time() + DAY - 600) * 1000
    assert swept(sbx, "--force", "--dry-run") == {box.id: "orphaned"}
    age(box, DAY + 1)
    assert swept(sbx) == {box.id: "orphaned"}


def test_unfetched_commits_spare_an_orphan(sbx: Sbx, nap: Nap):
    box = orphan(sbx, nap, "git commit -q --allow-empty -m mine", "--git", "private")
    assert swept(sbx) == {}
    sbx("fetch", box, "--branch", "got")
    assert swept(sbx) == {box.id: "orphaned"}


def test_a_killed_run_with_keep_is_no_orphan(sbx: Sbx, nap: Nap):
    box = orphan(sbx, nap, "true", "--keep")
    assert swept(sbx, "--force") == {}
    assert sbx.ids() == [box.id]


def test_starting_a_sandbox_sweeps_in_the_background(sbx: Sbx, nap: Nap):
    orphan(sbx, nap, "true")
    sbx.run("true")
    eventually(sbx.nothing_left)
    eventually(lambda: not processes_of(sbx.state))


def test_nothing_sweeps_a_running_command(sbx: Sbx, nap: Nap):
    box = sbx.create("--ttl", "1h")
    job = sbx("exec", box, "--detach", "--", *nap.argv).out
    eventually(nap.running)
    age(box, DAY)
    assert swept(sbx, "--older-than", "0", "--force") == {}
    sbx("kill", job)
    assert [*swept(sbx, "--older-than", "0")] == [box.id]


def test_rows_without_a_directory_and_half_made_directories_are_swept(sbx: Sbx):
    gone, half, whole = (sbx.create() for _ in range(3))
    half.sh("mkdir -p ~/a/b; chmod 0 ~/a/b ~/a")
    shutil.rmtree(description(gone).parent)
    description(half).unlink()
    assert sbx.ids() == [whole.id]
    assert swept(sbx) == {gone.id: "incomplete", half.id: "incomplete"}
    assert os.listdir(sbx.state / "sandboxes") == [whole.id]
    eventually(lambda: not processes_of(sbx.state))


def test_a_lasting_home_goes_only_when_asked_and_not_under_a_command(sbx: Sbx, nap: Nap):
    for plugin in "ab":
        sbx.run("echo $SBX_ID > ~/mine", "--plugin", plugin, "--home", "login")
    sbx("sweep", "--older-than", "0", "--force")
    homes = sbx.json("homes")
    assert [(entry["plugin"], entry["name"]) for entry in homes] == [("a", "login"), ("b", "login")]
    assert "--plugin" in sbx("homes", "--remove", "login", status=1).err
    assert "no home" in sbx("homes", "--remove", "..", status=1).err

    box = sbx.create("--plugin", "a", "--home", "login")
    assert box.sh("cat ~/mine").out.startswith("a_")
    job = sbx("exec", box, "--detach", "--", *nap.argv).out
    assert box.id in sbx("homes", "--plugin", "a", "--remove", "login", status=1).err
    sbx("kill", job)
    sbx("homes", "--plugin", "a", "--remove", "login")
    box.sh("test ! -e ~/mine")

    sbx("homes", "--plugin", "b", "--remove", "login")
    assert [entry["plugin"] for entry in sbx.json("homes")] == ["a"]


@pytest.mark.host_mount
def test_work_in_a_mounted_sandbox_outlasts_its_ttl(sbx: Sbx, tmp_path: Path):
    box = sbx.create("--ttl", "1h")
    sbx("mount", box, tmp_path)
    (tmp_path / "work").write_text("x")
    age(box, DAY)
    assert swept(sbx) == {}
    sbx("stop", box)
    assert swept(sbx) == {}
    age(box, DAY)
    assert swept(sbx) == {box.id: "expired"}
