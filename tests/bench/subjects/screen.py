"""How soon `review` has drawn its first screen."""

import time
from collections.abc import Iterator
from functools import partial

from integration.harness import Sandbox
from integration.harness.terminal import Terminal

from ..rig import Rig, interleave
from ..rows import SBX, Row, Target, benchmark

WORK = {
    "edited": 'for f in d*/*; do echo "$f" >>"$f"; done',
    "moved": "mkdir new && mv d* new",
    "copied and removed": "mkdir new && cp -r d* new && rm -r d*",
}


def time_on_terminal(rig: Rig, verb: str, sandbox: Sandbox) -> float:
    """Both verbs get a terminal, so that both pay for setting one up."""
    start = time.perf_counter()
    if verb == "review":
        terminal = Terminal(rig.sbx, rig.sbx.program, verb, sandbox)
        terminal.expect("quit")
    else:
        script = '"$@" >/dev/null && echo listed'
        terminal = Terminal(rig.sbx, "sh", "-c", script, "sh", rig.sbx.program, verb, sandbox)
        terminal.expect("listed")
    seconds = time.perf_counter() - start
    terminal.type("q")
    terminal.finish()
    return seconds


@benchmark("screen.first")
def first_screen(rig: Rig) -> Iterator[Row]:
    files = rig.pick(10_000, 1_000)
    for name, script in WORK.items():
        with rig.sandbox(rig.made_up_tree(files, with_git=True)) as sandbox:
            sandbox.sh(script)
            timed = partial(time_on_terminal, rig, sandbox=sandbox)
            contenders = {SBX: partial(timed, "review"), "`status`": partial(timed, "status")}
            figures = interleave(rig.pick(11, 1), contenders)
        yield Row(f"first screen of `review`, {files:,} files {name}", figures, Target(2, "`status`"))
