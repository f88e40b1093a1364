"""File system workloads in the workspace, beside the plain disk and the two overlay file systems."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from ..places import DISK, FUSE_OVERLAYFS, Place, open_place, peers
from ..rig import Rig, interleave
from ..rows import SBX, Row, Target, benchmark


@dataclass(frozen=True)
class Workload:
    work: str
    script: str  # {tar} is an archive of the tree; {mib} and {target} shrink in a quick run
    target: Target
    prepare: str = ""  # runs first, and is not timed
    live: bool = False  # every round runs in one view, after a first pass that is not timed
    writes: bool = True
    options: tuple[str, ...] = ()
    own_source: bool = False
    rounds: int = 7


STATUS = "git --no-optional-locks status --porcelain"
GREP = "grep -r no-line-holds-this src || [ $? = 1 ]"
UNTAR = "tar --extract --no-same-owner --file {tar} --directory new"
MKDIR = "mkdir -p new"
NATIVE = ("--native", "new")

HALF_OF_PEER = Target(0.5, FUSE_OVERLAYFS)
NO_MORE_THAN_PEER = Target(1, FUSE_OVERLAYFS)
AS_DISK = Target(1.1, DISK)

WORKLOADS = {
    "status-again": Workload(
        "`git status`, again", STATUS, AS_DISK, live=True, writes=False, rounds=21
    ),
    "grep-again": Workload("`grep -r`, again", GREP, AS_DISK, live=True, writes=False, rounds=21),
    "status-fresh": Workload("`git status`, fresh", STATUS, HALF_OF_PEER, writes=False),
    "grep-fresh": Workload("`grep -r`, fresh", GREP, HALF_OF_PEER, writes=False),
    "untar": Workload("untar", UNTAR, HALF_OF_PEER, prepare=MKDIR),
    "remove": Workload("`rm -rf`", "rm -rf src", HALF_OF_PEER),
    "small-writes": Workload(
        "4 KiB writes",
        "dd if=/dev/zero of=file bs=4k count=$(({mib} * 32)) status=none",
        NO_MORE_THAN_PEER,
    ),
    "large-file": Workload(
        "write and read {mib} MiB",
        "dd if=/dev/zero of=file bs=1M count={mib} status=none; "
        "dd if=file of=/dev/null bs=1M status=none",
        NO_MORE_THAN_PEER,
        rounds=5,
    ),
    "build": Workload(
        "parallel C build",
        "ninja -C out {target} >/dev/null",
        AS_DISK,
        # Without CC, meson would take ccache, whose cache only the disk keeps between rounds.
        prepare="CC=cc meson setup out -Dtests=false >/dev/null",
        own_source=True,
        rounds=3,
    ),
    "native-untar": Workload("untar, `--native`", UNTAR, AS_DISK, prepare=MKDIR, options=NATIVE),
    "native-remove": Workload(
        "`rm -rf`, `--native`",
        "rm -rf new/src",
        AS_DISK,
        prepare=f"{MKDIR}; {UNTAR}",
        options=NATIVE,
    ),
}


def placeholders(rig: Rig) -> dict[str, object]:
    """What the names in braces stand for, in a workload."""
    return {
        "tar": rig.tools / "tree.tar",
        "mib": rig.pick(512, 16),
        "target": rig.pick("libsbx-core.a", "tools/libsbx-cli.a"),
    }


def measure(workload: Workload, rig: Rig) -> Iterator[Row]:
    base = rig.own_source if workload.own_source else rig.tree
    values = placeholders(rig)
    script, prepare = workload.script.format(**values), workload.prepare.format(**values)
    names = [SBX, DISK] + ([] if workload.options else peers(rig))
    view = partial(open_place, rig, base=base, writes=workload.writes, options=workload.options)
    requests: list[int] = []

    def once(name: str, place: Place) -> float:
        if prepare:
            place.time(prepare)
        rig.settle()
        before = place.requests()
        seconds = place.time(script)
        if name == SBX:
            requests.append(place.requests() - before)
        return seconds

    def fresh(name: str) -> float:
        with view(name) as place:
            return once(name, place)

    with ExitStack() as stack:
        contenders = {name: partial(fresh, name) for name in names}
        for name in names if workload.live else []:
            place = stack.enter_context(view(name))
            place.time(script)
            contenders[name] = partial(once, name, place)
        figures = interleave(rig.pick(workload.rounds, 3 if workload.live else 1), contenders)
    work = workload.work.format(**values)
    yield Row(work, figures, workload.target, requests=statistics.median_low(requests))


for _name, _workload in WORKLOADS.items():
    benchmark(f"files.{_name}")(partial(measure, _workload))
