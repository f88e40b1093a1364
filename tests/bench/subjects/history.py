"""Checkpoints: their costs must follow the step, not the sandbox."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from integration.harness import Sandbox

from ..rig import PATIENCE, Rig, interleave
from ..rows import SBX, Row, Target, benchmark
from .files import WORKLOADS, Workload, placeholders

TEN_CHANGES = "for n in 0 1 2 3 4 5 6 7 8 9; do echo changed >>d0/f$n; done"
WITHOUT = "without them"


def turn_off_automatic_checkpoints(rig: Rig, sandbox: Sandbox) -> None:
    (rig.sbx.state / "sandboxes" / sandbox.id / "no-automatic-checkpoints").touch()


@benchmark("history.step")
def ten_changes(rig: Rig) -> Iterator[Row]:
    many, few = rig.pick(100_000, 2_000), 100
    smaller = f"with {few} changed"

    def checkpoint(sandbox: Sandbox) -> float:
        sandbox.sh(TEN_CHANGES)
        return rig.time_sbxctl("checkpoint", sandbox)

    def rollback(sandbox: Sandbox) -> float:
        number = rig.sbx("checkpoint", sandbox).out.strip()
        sandbox.sh(TEN_CHANGES)
        return rig.time_sbxctl("rollback", sandbox, number)

    with ExitStack() as stack:
        sandboxes = {}
        for name, files in {SBX: many, smaller: few}.items():
            sandbox = sandboxes[name] = stack.enter_context(rig.sandbox(rig.made_up_tree(1)))
            # Otherwise the end of each command would do the checkpoint's work.
            turn_off_automatic_checkpoints(rig, sandbox)
            fill = f"for d in $(seq 0 {files // 100 - 1}); do mkdir -p d$d; "
            fill += "for f in $(seq 0 99); do echo new >d$d/f$f; done; done"
            rig.sbx("exec", sandbox, "--", "sh", "-ec", fill, timeout=PATIENCE)
            rig.sbx("checkpoint", sandbox)
            rig.sbx("exec", sandbox, "--detach", "--", "sleep", PATIENCE)
        rig.settle()
        for verb in [checkpoint, rollback]:
            contenders = {name: partial(verb, sandbox) for name, sandbox in sandboxes.items()}
            figures = interleave(rig.pick(31, 3), contenders)
            work = f"`{verb.__name__}` of 10 changes, {many:,} changed files"
            yield Row(work, figures, Target(1.25, smaller))


def automatic(workload: Workload, rig: Rig) -> Iterator[Row]:
    base = rig.own_source if workload.own_source else rig.tree
    script = workload.script.format(**placeholders(rig))

    def once(is_on: bool) -> float:
        with rig.sandbox(base) as sandbox:
            if not is_on:
                turn_off_automatic_checkpoints(rig, sandbox)
            rig.time_inside(sandbox, workload.prepare)
            rig.settle()
            # Timed from outside, to include the checkpoint at the command's end.
            return rig.time_sbxctl("exec", sandbox, "--", "sh", "-ec", script)

    contenders = {SBX: partial(once, True), WITHOUT: partial(once, False)}
    figures = interleave(rig.pick(2 * workload.rounds + 1, 1), contenders)
    yield Row(f"{workload.work}, automatic checkpoints", figures, Target(1.03, WITHOUT))


for _name in ["untar", "build"]:
    benchmark(f"history.{_name}")(partial(automatic, WORKLOADS[_name]))
