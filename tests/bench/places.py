"""Where a workload can run: the plain disk, a sandbox, or a peer's view of the same base."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from integration.harness.files import remove_tree

from .rig import Rig, keeper_requests
from .rows import SBX

DISK = "disk"
FUSE_OVERLAYFS = "fuse-overlayfs"
OVERLAYFS = "overlayfs"

# A mount namespace in which the caller may mount.
UNSHARE = ["unshare", "--mount"] + ([] if os.getuid() == 0 else ["--map-root-user"])
LAYERS = "lowerdir={base},upperdir=upper,workdir=work"
MOUNT_COMMANDS = {
    FUSE_OVERLAYFS: f"fuse-overlayfs -o {LAYERS} merged 2>/dev/null",
    OVERLAYFS: f"mount -t overlay -o {LAYERS}{',userxattr' if os.getuid() else ''} overlay merged",
}


@dataclass(frozen=True)
class Place:
    time: Callable[[str], float]  # runs shell text at the root, and returns its seconds
    requests: Callable[[], int] = lambda: 0


@contextmanager
def _disk(rig: Rig, base: Path, writes: bool) -> Iterator[Place]:
    root = rig.root / "copy" if writes else base
    if writes:
        shutil.copytree(base, root, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    try:
        yield Place(lambda script: rig.time("sh", "-ec", script, cwd=root))
    finally:
        if writes:
            remove_tree(root)


@contextmanager
def _sandbox(rig: Rig, base: Path, options: tuple[str, ...]) -> Iterator[Place]:
    with rig.sandbox(base, *options) as sandbox:
        sandbox.sh("true")
        yield Place(partial(rig.time_inside, sandbox), partial(keeper_requests, sandbox))


@contextmanager
def _overlay(rig: Rig, base: Path, peer: str) -> Iterator[Place]:
    """A shell holds the mount, and runs each line that it is sent."""
    root = Path(tempfile.mkdtemp(dir=rig.root))
    pipe = subprocess.PIPE
    with subprocess.Popen([*UNSHARE, "sh"], cwd=root, stdin=pipe, stdout=pipe, text=True) as shell:

        def ask(line: str) -> str:
            assert shell.stdin and shell.stdout
            print(f"{{ {line}; }} </dev/null || echo failed", file=shell.stdin, flush=True)
            answer = shell.stdout.readline().strip()
            if answer in ("", "failed"):
                raise OSError(f"failed on {peer}: {line}")
            return answer

        def time(script: str) -> float:
            timed = shlex.join([str(rig.timer), "sh", "-ec", script])
            return int(ask(f"(cd merged && {timed})")) / 1e9

        ask(f"mkdir upper work merged && {MOUNT_COMMANDS[peer].format(base=base)} && echo ok")
        try:
            yield Place(time)
        finally:
            ask("umount merged && echo ok")
    remove_tree(root)


@cache
def peers(rig: Rig) -> list[str]:
    """Those that work on this machine."""
    working = []
    for peer in MOUNT_COMMANDS:
        try:
            with _overlay(rig, rig.tools, peer):
                working.append(peer)
        except OSError as error:
            print(f"leaving out {peer}: {error}", file=sys.stderr)
    return working


def open_place(
    rig: Rig, name: str, base: Path, writes: bool, options: tuple[str, ...]
) -> AbstractContextManager[Place]:
    """A fresh view of `base`. `options` are for a sandbox."""
    if name == DISK:
        return _disk(rig, base, writes)
    return _sandbox(rig, base, options) if name == SBX else _overlay(rig, base, name)
