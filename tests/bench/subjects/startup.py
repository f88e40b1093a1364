"""How long it takes to run `true`, beside bare bwrap and other sandboxes."""

import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial

from integration.harness import run

from ..places import FUSE_OVERLAYFS, MOUNT_COMMANDS, UNSHARE, peers
from ..rig import BWRAP, Rig, interleave, keeper_requests
from ..rows import SBX, Row, Target, benchmark

# The ways to ask each peer, which differ between its versions.
PEER_COMMANDS = {
    "codex sandbox": [
        ["codex", "sandbox", "--", "true"],
        ["codex", "sandbox", "linux", "--", "true"],
    ],
    "srt": [["srt", "true"]],
}


def peer_sandboxes(rig: Rig) -> dict[str, Callable[[], float]]:
    found: dict[str, Callable[[], float]] = {}
    env = {"PATH": rig.peer_path}
    for name, ways in PEER_COMMANDS.items():
        reason = "it is not on PATH"
        for argv in ways if shutil.which(ways[0][0], path=rig.peer_path) else []:
            tried = run(*argv, env=env, cwd=rig.tree, status=None)
            if tried.status == 0:
                found[name] = partial(rig.time, *argv, env=env, cwd=rig.tree)
                break
            reason = tried.err
        else:
            print(f"leaving out {name}: {reason}", file=sys.stderr)
    return found


def overlay_and_bwrap(rig: Rig) -> float:
    """The least that gives a copy-on-write sandbox from existing parts, teardown included."""
    steps = [
        "mkdir upper work merged",
        MOUNT_COMMANDS[FUSE_OVERLAYFS].format(base=rig.tree),
        shlex.join([*BWRAP, "--bind", "merged", str(rig.tree), "true"]),
        "umount merged",
        "rm -rf upper work merged",
    ]
    return rig.time(*UNSHARE, "sh", "-ec", "; ".join(steps), cwd=rig.root)


@benchmark("startup.run")
def run_true(rig: Rig) -> Iterator[Row]:
    contenders: dict[str, Callable[[], float]] = {
        SBX: partial(rig.time_sbxctl, "run", "--base", rig.tree, "--", "true"),
        "bwrap": rig.time_bwrap,
    }
    if FUSE_OVERLAYFS in peers(rig):
        contenders[f"{FUSE_OVERLAYFS} + bwrap"] = partial(overlay_and_bwrap, rig)
    figures = interleave(rig.pick(51, 5), contenders | peer_sandboxes(rig))
    with rig.sandbox(rig.tree) as sandbox:
        rig.sbx("exec", sandbox, "--", "true")
        requests = keeper_requests(sandbox)
    yield Row("`run -- true`", figures, Target(2, "bwrap"), requests=requests)


@benchmark("startup.large-base")
def run_true_on_a_large_base(rig: Rig) -> Iterator[Row]:
    files = rig.pick(100_000, 2_000)
    base = rig.made_up_tree(files, with_git=True)
    ours = partial(rig.time_sbxctl, "run", "--base", base, "--", "true")
    figures = interleave(rig.pick(101, 5), {SBX: ours, "bwrap": rig.time_bwrap})
    yield Row(f"`run -- true`, {files:,} files", figures, Target(2, "bwrap"))


@benchmark("startup.exec")
def exec_true(rig: Rig) -> Iterator[Row]:
    sandbox = rig.sbx.create("--base", rig.tree)
    ours = partial(rig.time_sbxctl, "exec", sandbox, "--", "true")
    ours()
    before, rounds = keeper_requests(sandbox), rig.pick(101, 5)
    figures = interleave(rounds, {SBX: ours, "bwrap": rig.time_bwrap})
    requests = round((keeper_requests(sandbox) - before) / rounds)
    rig.sbx("destroy", sandbox)
    yield Row("`exec -- true`", figures, Target(1.2, "bwrap"), requests=requests)
