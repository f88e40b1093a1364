"""Many sandboxes, many files and large ones."""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from integration.harness import Sandbox, run

from ..rig import Rig, interleave, keeper_requests, memory_bytes
from ..rows import SBX, Row, Target, benchmark

# Looks up new names, which no cache can answer, for as long as a one-byte change takes.
LOOK_UP_DURING_A_CHANGE = """
import os, subprocess, time
start = last = time.monotonic()
writer = subprocess.Popen("printf x | dd of=large/file conv=notrunc status=none", shell=True)
worst = 0
while writer.poll() is None:
    os.path.exists(f"other/{last}")
    worst = max(worst, time.monotonic() - last)
    time.sleep(0.001)
    last = time.monotonic()
assert writer.returncode == 0
print(worst, time.monotonic() - start)
"""
DESCEND = "import os\nfor _ in range({}): os.mkdir('d'); os.chdir('d')\nopen('f', 'w')"


def keeper_pid(sandbox: Sandbox) -> int:
    return int(sandbox.inspect()["keeper"]["pid"])


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


@benchmark("scale.idle")
def idle(rig: Rig) -> Iterator[Row]:
    seconds = rig.pick(10, 1)
    with rig.sandbox(rig.tree) as sandbox:
        sandbox.sh("true")
        pid = keeper_pid(sandbox)
        time.sleep(0.5)
        before = cpu_seconds(pid)
        time.sleep(seconds)
        used = cpu_seconds(pid) - before
        yield Row("an idle sandbox: memory (PSS)", {SBX: memory_bytes(pid)}, Target(3 << 20), "B")
        yield Row(f"an idle sandbox: CPU in {seconds} s", {SBX: used}, Target(0.001))


@benchmark("scale.sandboxes")
def many_sandboxes(rig: Rig) -> Iterator[Row]:
    """The two cases cannot take turns, so each takes turns with bwrap, and is scaled by it."""
    count = rig.pick(200, 10)

    def exec_beside_bwrap(sandbox: Sandbox) -> tuple[float, float]:
        ours = partial(rig.time_sbxctl, "exec", sandbox, "--", "true")
        figures = interleave(rig.pick(51, 5), {SBX: ours, "bwrap": rig.time_bwrap})
        return figures[SBX], figures["bwrap"]

    sandboxes = [rig.sbx.create("--base", rig.tree)]
    alone, bwrap_then = exec_beside_bwrap(sandboxes[0])
    sandboxes += [rig.sbx.create("--base", rig.tree) for _ in range(count - 1)]
    for sandbox in sandboxes:
        assert sandbox.sh("echo $SBX_ID >id; cat id").out == sandbox.id
    crowded, bwrap_now = exec_beside_bwrap(sandboxes[0])
    assert len(rig.sbx.json("list", "--state", "running")) == count
    rig.sbx("destroy", *sandboxes)
    figures = {SBX: crowded, "one alone": alone * bwrap_now / bwrap_then}
    yield Row(f"`exec` among {count} live sandboxes", figures, Target(2, "one alone"))


@benchmark("scale.walk")
def walk(rig: Rig) -> Iterator[Row]:
    many, few = rig.pick((1_000_000, 100_000), (10_000, 1_000))
    growth: dict[int, float] = {}

    def seconds_a_file(files: int) -> float:
        with rig.sandbox(rig.made_up_tree(files)) as sandbox:
            # The keeper inherits the limit from the command that starts it.
            run("prlimit", "--nofile=1024", rig.sbx.program, "exec", sandbox, "--", "true")
            before = memory_bytes(keeper_pid(sandbox), "Anonymous")
            seconds = rig.time_inside(sandbox, f"[ $(find . -type f -size 0 | wc -l) = {files} ]")
            growth[files] = (memory_bytes(keeper_pid(sandbox), "Anonymous") - before) / files
            return seconds / files

    smaller = f"of {few:,}"
    contenders = {SBX: partial(seconds_a_file, many), smaller: partial(seconds_a_file, few)}
    figures = interleave(rig.pick(3, 1), contenders)
    yield Row(f"a walk of {many:,} files: time a file", figures, Target(1.5, smaller))
    yield Row(f"a walk of {many:,} files: memory a file", {SBX: growth[many]}, Target(300), "B")


@benchmark("scale.directory")
def large_directory(rig: Rig) -> Iterator[Row]:
    many, few = rig.pick((200_000, 20_000), (5_000, 500))
    requests: dict[int, int] = {}

    def seconds_an_entry(entries: int) -> float:
        with rig.sandbox(rig.made_up_tree(entries, per_directory=entries)) as sandbox:
            seconds = rig.time_inside(sandbox, f"[ $(ls -U d0 | wc -l) = {entries} ]")
            requests[entries] = keeper_requests(sandbox)
            return seconds / entries

    smaller = f"of {few:,}"
    contenders = {SBX: partial(seconds_an_entry, many), smaller: partial(seconds_an_entry, few)}
    figures = interleave(rig.pick(5, 1), contenders)
    work = f"a listing of {many:,} entries: time an entry"
    yield Row(work, figures, Target(1.5, smaller), requests=requests[many])


@benchmark("scale.copy-up")
def copy_up(rig: Rig) -> Iterator[Row]:
    mib = rig.pick(2048, 64)
    base = rig.root / "copy-up"
    for directory in ["large", "other"]:
        (base / directory).mkdir(parents=True)
    run("dd", "if=/dev/urandom", f"of={base}/large/file", "bs=1M", f"count={mib}", timeout=600)
    rig.settle()
    with rig.sandbox(base) as sandbox:
        script = ["/usr/bin/python3", "-c", LOOK_UP_DURING_A_CHANGE]
        worst, whole = map(float, rig.sbx("exec", sandbox, "--", *script).out.split())
    shutil.rmtree(base)
    work = f"slowest lookup during a one-byte change to {mib} MiB"
    yield Row(work, {SBX: worst, "the change": whole}, Target(0.1, "the change"))


@benchmark("scale.depth")
def depth(rig: Rig) -> Iterator[Row]:
    """A level's path is as long as it is deep, so its time may grow by the copying of that."""
    deep, shallow = rig.pick((4000, 1000), (200, 50))
    base = rig.root / "depth"
    base.mkdir()

    def seconds_a_level(levels: int) -> float:
        descend = DESCEND.format(levels)
        with rig.sandbox(base) as sandbox:
            seconds = rig.time_sbxctl("exec", sandbox, "--", "/usr/bin/python3", "-c", descend)
            seconds += sum(rig.time_sbxctl(verb, sandbox) for verb in ["status", "apply"])
            seconds += rig.time_inside(sandbox, "rm -r d")
            seconds += sum(rig.time_sbxctl(verb, sandbox) for verb in ["apply", "undo"])
        run("rm", "-r", base / "d")
        return seconds / levels

    smaller = f"of {shallow:,}"
    contenders = {SBX: partial(seconds_a_level, deep), smaller: partial(seconds_a_level, shallow)}
    figures = interleave(rig.pick(3, 1), contenders)
    work = f"making, applying and removing a chain of {deep:,} directories: time a level"
    yield Row(work, figures, Target(3, smaller))
