"""apply and undo, with each of their writes in turn killed or failed by strace."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import Result, Sandbox, Sbx, fingerprint, run, write_files

pytestmark = pytest.mark.once

# A file that is created is written next, so opening needs no place here.
WRITES = """write pwrite64 writev pwritev copy_file_range ftruncate fsync fdatasync syncfs fchmod
    fchown mkdir mkdirat rename renameat renameat2 linkat symlinkat unlink unlinkat""".split()

CHANGES = """echo more >> README; rm -r src; echo file > src; rm was-file; mkdir -p was-file/d
    ln -s x was-file/d/link"""


def calls_in(trace: Path) -> set[tuple[str, int]]:
    counts = Counter(re.findall(r"^(\w+)\(", trace.read_text(), re.MULTILINE))
    return {(call, number + 1) for call, count in counts.items() for number in range(count)}


@dataclass
class Trial:
    """A sandbox with changes, and how it and the base look on either side of an apply."""

    sbx: Sbx
    box: Sandbox
    project: Path
    old: dict[str, str]
    new: dict[str, str]
    patch: str
    answers: str = ""  # for `apply -p`
    rest: str = ""  # the patch that those leave

    def is_applied(self) -> bool:
        """Lets the next sbxctl recover, and checks that all is wholly old or wholly new."""
        patch = self.sbx("diff", self.box).out
        base = fingerprint(self.project, with_git=False, directories=True)
        assert (base, patch) in [(self.old, self.patch), (self.new, self.rest)]
        assert not (self.sbx.state / "undo/.pending").exists()
        return base == self.new

    def traced(self, verb: str, trace: Path, *options: str) -> Result:
        calls = ",".join(f"?{call}" for call in WRITES)
        command = ["strace", "-o", trace, "-e", f"trace={calls}", *options, self.sbx.program]
        env = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
        pick = ["-p"] if self.answers and verb == "apply" else []
        return run(*command, verb, self.box, *pick, input=self.answers, env=env, status=None)

    def with_each_write(self, verb: str, fault: str, trace: Path) -> Iterator[Result]:
        """A clean run comes first. Each trace may show more calls than those before it."""
        result = self.traced(verb, trace)
        assert result.status == 0, result.err
        writes, done = calls_in(trace), set()
        yield result
        while writes != done:
            call, number = write = min(writes - done)
            result = self.traced(verb, trace, "-e", f"inject={call}:{fault}:when={number}")
            done.add(write)
            if result.status == 0:
                writes |= calls_in(trace)
            yield result


@pytest.fixture
def scratch(scratch: Path) -> Iterator[Path]:
    """In memory, where a flush is free. No kill can tell that from a disk."""
    if os.getuid() != 0:
        yield scratch
        return
    run("mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "tmpfs", scratch)
    yield scratch
    run("umount", "--lazy", scratch)


@pytest.fixture
def trial(sbx: Sbx, project: Path) -> Trial:
    write_files(project, {"was-file": "x\n"})
    box = sbx.create()
    box.sh(CHANGES)
    old = fingerprint(project, with_git=False, directories=True)
    patch = sbx("diff", box).out
    sbx("apply", box)
    new = fingerprint(project, with_git=False, directories=True)
    sbx("undo", box)
    return Trial(sbx, box, project, old, new, patch)


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize("verb", ["apply", "undo"])
def test_the_base_is_wholly_old_or_wholly_new(
    trial: Trial, tmp_path: Path, verb: str, fault: str
) -> None:
    starts_applied = verb == "undo"
    outcomes = set()
    if starts_applied:
        trial.sbx("apply", trial.box)

    for result in trial.with_each_write(verb, fault, tmp_path / "trace"):
        base = fingerprint(trial.project, with_git=False, directories=True)
        applied = trial.is_applied()
        outcomes.add("torn" if base not in [trial.old, trial.new] else "whole")
        if result.status == 0:
            assert applied != starts_applied
        elif "nothing was" in result.err:
            assert applied == starts_applied
        if applied != starts_applied:
            trial.sbx("undo" if applied else "apply", trial.box)

    # Only a kill leaves work for the next sbxctl, and some of them must have.
    assert outcomes == ({"whole", "torn"} if fault == "signal=KILL" else {"whole"})


@pytest.mark.parametrize("verb", ["apply", "undo"])
def test_a_hunk_merged_with_a_host_edit_is_wholly_there_or_not(
    sbx: Sbx, project: Path, tmp_path: Path, verb: str
) -> None:
    box, answers = sbx.create(), "n\ny\n"
    box.sh("sed -i '1s/.*/first/; 20s/.*/last/' src/numbers.txt")
    sbx("stop", box)
    run("sed", "-i", "10s/.*/mine/", "src/numbers.txt")
    old, patch = fingerprint(project, with_git=False, directories=True), sbx("diff", box).out
    sbx("apply", box, "-p", input=answers)
    new, rest = fingerprint(project, with_git=False, directories=True), sbx("diff", box).out
    trial = Trial(sbx, box, project, old, new, patch, answers, rest)
    assert old != new and "+first" in rest

    if verb == "apply":
        sbx("undo", box)
    for _ in trial.with_each_write(verb, "signal=KILL", tmp_path / "trace"):
        applied = trial.is_applied()
        if applied and verb == "apply":
            sbx("undo", box)
        elif not applied and verb == "undo":
            sbx("apply", box, "-p", input=answers)
