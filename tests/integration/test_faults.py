"""
Failing allocations and I/O, a full disk, a lost database and a lost base.

A verb is run once to count its calls, and then again with call N failing. By default N is a seeded
sample; SBX_TEST_FAULTS=all takes every N, and a number sets the size of the sample.
"""

import mmap
import os
import random
import shutil
import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import closing
from errno import ENOSPC
from itertools import count, takewhile
from pathlib import Path

import pytest
from harness import Result, Sandbox, Sbx, eventually, findings, fingerprint, git, run, write_files
from harness.processes import processes_of

SAMPLE = os.environ.get("SBX_TEST_FAULTS", "12")
SEED = os.environ.get("SBX_TEST_SEED", "1")
KINDS = {"allocation": 1, "io": 2}
CHANGES = "echo more >> README; rm src/numbers.txt; mkdir d; echo new > d/new; ln -s README link"


class Faults:
    """The test's side of tests/faults/shim.c."""

    def __init__(self, sbx: Sbx, kind: str, shim: Path, file: Path) -> None:
        self.sbx, self.kind, self.shim, self.file = sbx, KINDS[kind], shim, file
        file.write_bytes(bytes(16))
        with file.open("r+b") as opened:
            self.control = mmap.mmap(opened.fileno(), 0)
        self.number = 0

    def env(self, program: str) -> dict[str, object]:
        return {
            "LD_PRELOAD": self.shim,
            "SBX_TEST_FAULT_FILE": self.file,
            "SBX_TEST_FAULT_PROGRAM": program,
        }

    def during(self, action: Callable[[], Result]) -> Result:
        self.control[:] = struct.pack("4i", self.kind, self.number, 0, 0)
        try:
            return action()
        finally:
            self.control[:4] = bytes(4)

    def verb(self, *args: object) -> Result:
        """Runs sbxctl with the present fault. It succeeds, or fails as it should."""
        reports = findings.reports()
        result = self.during(lambda: self.sbx(*args, env=self.env("sbxctl"), status=None))
        if result.status < 0 and struct.unpack("4i", self.control)[3]:
            # A library died of it, which must be no worse than being killed.
            for report in findings.reports() - reports:
                report.unlink()
            self.sbx("sweep")
            return result
        assert result.status in (0, 1), f"fault {self.number}: {result}"
        assert result.status == 0 or result.err.startswith("sbxctl: "), f"fault {self.number}"
        return result

    def calls(self) -> int:
        return struct.unpack("4i", self.control)[2]

    def __iter__(self) -> Iterator[int]:
        """The first round has no fault, and counts the calls."""
        yield 0
        calls = self.calls()
        assert calls, "the shim saw no call"
        if SAMPLE == "all":
            numbers = takewhile(lambda _: self.calls() >= self.number, count(1))
        else:
            # Most calls load libraries and settings. The verb's own work is in the last ones.
            chance, every = random.Random(SEED), range(1, calls + 1)
            half = min(int(SAMPLE) // 2, calls, 250)
            numbers = chance.sample(every, half) + chance.sample(every[-250:], half)
        for self.number in numbers:
            print("fault", self.number, "of about", calls)
            yield self.number


@pytest.fixture(params=KINDS)
def faults(request: pytest.FixtureRequest, sbx: Sbx, build: Path, tmp_path: Path) -> Faults:
    sbx("list")
    shim = build / "tests/faults/fault-shim.so"
    return Faults(sbx, request.param, shim, tmp_path / "control")


def each_fault(test: Callable[..., None]) -> Callable[..., None]:
    return pytest.mark.once(pytest.mark.timeout(0 if SAMPLE == "all" else 600)(test))


def rows(sbx: Sbx) -> list[str]:
    with closing(sqlite3.connect(sbx.state / "sbx.db")) as database:
        return [row[0] for row in database.execute("SELECT id FROM sandboxes")]


def was_made(result: Result) -> bool:
    """The fault may have hit only the printing of the new id."""
    return result.status == 0 or "standard output" in result.err


def changed(sbx: Sbx, *options: str) -> Sandbox:
    box = sbx.create(*options)
    box.sh(CHANGES)
    sbx("stop", box)
    return box


@each_fault
def test_create_is_whole_or_leaves_nothing(sbx: Sbx, faults: Faults):
    policy = ["--name", "n", "--native", "deps", "--protect", "README", "--env", "A=b"]
    expected = None
    for _ in faults:
        result = faults.verb("create", *policy)
        if was_made(result):
            report = sbx.json("inspect", "n")
            expected = expected or report["policy"]
            assert report["policy"] == expected and result.out in (report["id"], "")
            sbx("destroy", "n")
        assert not any(sbx.state.glob("sandboxes/*")) and rows(sbx) == []


@each_fault
def test_fork_is_whole_or_leaves_nothing(sbx: Sbx, faults: Faults):
    origin = changed(sbx)
    patch = sbx("diff", origin).out
    for _ in faults:
        if was_made(faults.verb("fork", origin, "--name", "n")):
            assert sbx("diff", "n").out == patch
            sbx("destroy", "n")
        assert os.listdir(sbx.state / "sandboxes") == rows(sbx) == [origin.id]
    assert sbx("diff", origin).out == patch


@each_fault
def test_copy_up_is_whole_or_leaves_the_file(sbx: Sbx, faults: Faults, project: Path):
    old = os.urandom(200_000)
    write_files(project, {"big": old})
    for _ in faults:
        box = sbx.create()
        sbx("read", box, "README", env=faults.env("sbx-keeper"))
        result = faults.during(lambda box=box: box.sh("printf more >> big", status=None))
        allowed = [old + b"more"] + [old] * (result.status != 0)
        assert sbx("read", box, "big").stdout in allowed
        sbx("stop", box)
        content = sbx("read", box, "big").stdout
        assert content in allowed
        assert box.changes() == ["M big"] * (content != old)
        sbx("destroy", box)
    assert (project / "big").read_bytes() == old


@each_fault
def test_diff_is_exact_or_fails(sbx: Sbx, faults: Faults):
    box = changed(sbx)
    patch = sbx("diff", box).out
    for _ in faults:
        result = faults.verb("diff", box)
        assert result.status != 0 or result.out == patch
    assert sbx("diff", box).out == patch


@each_fault
def test_apply_is_all_or_nothing(sbx: Sbx, faults: Faults, project: Path):
    old, new = fingerprint(project, with_git=False), None
    for _ in faults:
        box = changed(sbx)
        result = faults.verb("apply", box)
        left = box.changes()
        now = fingerprint(project, with_git=False)
        new = new or now
        assert now == new or (now == old and left and result.status != 0)
        assert now == old or not left or "status may still list" in result.err
        sbx("destroy", box)
        git("reset", "--hard", "--quiet")
        git("clean", "-fdq")
        shutil.rmtree(sbx.state / "undo", ignore_errors=True)


@each_fault
def test_a_checkpoint_is_whole_or_absent(sbx: Sbx, faults: Faults):
    box = changed(sbx)
    patch = sbx("diff", box).out
    for fault in faults:
        made = was_made(faults.verb("checkpoint", box, "--label", fault))
        found = [each for each in sbx.json("history", box) if each["label"] == str(fault)]
        assert found or not made
        assert all(sbx("diff", box, "--until", each["number"]).out == patch for each in found)
    assert sbx("diff", box).out == patch


@each_fault
def test_history_is_exact_or_fails(sbx: Sbx, faults: Faults):
    box = changed(sbx)
    history = sbx("history", box, "--json").out
    for _ in faults:
        result = faults.verb("history", box, "--json")
        assert result.status != 0 or result.out == history


@each_fault
@pytest.mark.parametrize("victim", ["sbxctl", "sbx-keeper"])
def test_a_rollback_can_always_be_taken_back(sbx: Sbx, faults: Faults, victim: str):
    box = changed(sbx)
    number, patch = sbx("checkpoint", box).out, sbx("diff", box).out
    for _ in faults:
        if victim == "sbxctl":
            result = faults.verb("rollback", box, "0")
        else:
            sbx("read", box, "README", env=faults.env(victim))
            result = faults.during(lambda: sbx("rollback", box, "0", status=None))
        sbx("stop", box)
        assert result.status != 0 or box.changes() == []
        sbx("rollback", box, number)
        assert sbx("diff", box).out == patch


def kept_for_a_day(sbx: Sbx) -> str:
    """Leaves "n" with work and ignored output, and with its day over. Returns its patch."""
    sbx.run(f"{CHANGES}; mkdir build; echo o > build/o", "--name", "n")
    patch = sbx("diff", "n").out
    (description,) = sbx.state.glob("sandboxes/*/sandbox.json")
    os.utime(description, (0, 0))
    return patch


def check_recovered(sbx: Sbx, patch: str) -> None:
    if not sbx.ids():
        sbx("recover", "n")
    assert sbx("diff", "n").out == patch
    assert sbx("destroy", "n") and not any(sbx.state.glob("*/default_*"))


@each_fault
def test_moving_to_the_trash_and_trimming_lose_no_work(sbx: Sbx, faults: Faults):
    sbx.config({"trash": {"keep": "0"}})
    for _ in faults:
        patch = kept_for_a_day(sbx)
        faults.verb("sweep")
        check_recovered(sbx, patch)


@each_fault
def test_recover_can_always_be_finished(sbx: Sbx, faults: Faults):
    for _ in faults:
        patch = kept_for_a_day(sbx)
        sbx("sweep")
        faults.verb("recover", "n", "--base", ".")
        check_recovered(sbx, patch)


@each_fault
def test_destroy_can_always_be_finished(sbx: Sbx, faults: Faults):
    origin = changed(sbx)
    patch = sbx("diff", origin).out
    for _ in faults:
        box = origin.fork()
        if faults.verb("destroy", box).status != 0:
            sbx("sweep")
            if box.id in sbx.ids():
                assert sbx("diff", box).out == patch
                sbx("destroy", box)
        assert os.listdir(sbx.state / "sandboxes") == rows(sbx) == [origin.id]


@each_fault
def test_sweep_never_takes_work(sbx: Sbx, faults: Faults):
    box = changed(sbx)
    for _ in faults:
        faults.verb("sweep", "--older-than", "0")
        assert len(box.changes()) == 4


@pytest.fixture
def small_disk(sbx: Sbx) -> Iterator[Path]:
    """Puts the state directory on a tmpfs, in this process's own mount namespace."""
    sbx.state.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1m,mode=700", "small", sbx.state)
    yield sbx.state
    sbx.close()
    run("umount", "--lazy", sbx.state)


def fill(disk: Path, spare_pages: int = 0) -> None:
    (disk / "filler").unlink(missing_ok=True)
    free = shutil.disk_usage(disk).free
    (disk / "filler").write_bytes(bytes(max(0, free - spare_pages * mmap.PAGESIZE)))


@pytest.mark.root
def test_create_on_a_full_disk_names_the_cause_and_leaves_nothing(sbx: Sbx, small_disk: Path):
    failures = 0
    for spare_pages in range(40):
        fill(small_disk, spare_pages)
        result = sbx("create", "--git", "private", status=None)
        if result.status == 0:
            break
        failures += 1
        assert "No space left" in result.err and "\n" not in result.err
        assert sbx.nothing_left()
    assert failures > 0 and sbx.ids() == [result.out]


@pytest.mark.root
def test_a_full_disk_loses_no_work_and_can_be_freed(sbx: Sbx, small_disk: Path):
    box, spare = changed(sbx, "--name", "n"), changed(sbx)
    patch = sbx("diff", box).out
    spare.refused("head -c 2000000 /dev/zero > big", ENOSPC)
    fill(small_disk)
    for database in small_disk.glob("sbx.db*"):
        database.unlink()
    fill(small_disk)

    assert sorted(sbx.ids()) == sorted([box.id, spare.id])
    assert sbx("diff", "n").out == patch
    sbx("destroy", spare)
    box.sh("echo again > README")


def overwrite(path: Path, offset: int) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(random.Random(SEED).randbytes(path.stat().st_size - offset))


DAMAGES: dict[str, Callable[[Path], object]] = {
    "deleted": Path.unlink,
    "emptied": lambda path: os.truncate(path, 0),
    "cut short": lambda path: os.truncate(path, 5000),
    "overwritten": lambda path: overwrite(path, 0),
    "overwritten past its schema": lambda path: overwrite(path, 4096),
}


def test_a_lost_database_loses_no_sandbox_name_or_job(sbx: Sbx):
    box = changed(sbx, "--name", "n", "--ttl", "1h")
    job = box.sh("echo out", "--detach").out
    sbx("wait", job)
    before = box.inspect()
    for name, damage in DAMAGES.items():
        damage(sbx.state / "sbx.db")
        assert sbx.json("sweep", "--force")["removed"] == [], name
        assert sbx("output", job).out == "out", name
        assert sbx.json("inspect", "n")["expires_at_ms"] == before["expires_at_ms"], name
        assert rows(sbx) == [box.id], name
    assert len(box.changes()) == 4


def test_work_outlasts_a_base_that_is_away(sbx: Sbx, project: Path, tmp_path: Path):
    box, root = changed(sbx), Path("/")
    patch = sbx("diff", box).out
    project.rename(tmp_path / "away")

    assert str(project) in box.sh("true", status=125, cwd=root).err
    assert str(project) in sbx("apply", box, status=1, cwd=root).err
    assert not project.exists()
    assert sbx.json("sweep", "--older-than", "0", cwd=root)["removed"] == []
    assert sbx.json("inspect", box, cwd=root)["base"] == str(project)

    (tmp_path / "away").rename(project)
    assert sbx("diff", box).out == patch


@pytest.mark.once
def test_a_log_that_is_no_log_is_refused_and_its_work_is_not_swept(sbx: Sbx):
    box = changed(sbx)
    log = sbx.state / "sandboxes" / box.id / "upper/log"
    whole = log.read_bytes()
    log.write_bytes(b"junk" + whole[4:])
    assert "not the log" in sbx("status", box, status=1).err
    assert "not the log" in box.sh("true", status=125).err
    sbx("sweep", "--older-than", "0", status=None)
    assert log.read_bytes() == b"junk" + whole[4:]
    log.write_bytes(whole)
    assert len(box.changes()) == 4


def test_a_sandbox_whose_base_was_removed_under_it_can_be_destroyed(sbx: Sbx, project: Path):
    box = sbx.create()
    box.sh("echo work > new")
    os.chdir("/")
    shutil.rmtree(project)
    box.sh("cat README", status=None)
    assert sbx.json("sweep", "--older-than", "0")["removed"] == []
    sbx("destroy", box)
    assert sbx.nothing_left()
    eventually(lambda: not processes_of(sbx.state))
