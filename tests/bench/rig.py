"""What every benchmark stands on: a scratch directory, sbxctl, a timer, and trees to work on."""

import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from integration.harness import Sandbox, Sbx, commit, git, run, write_files
from integration.harness.files import copy_checkout

T = TypeVar("T")

BWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
NEWLIB = Path("/usr/src/newlib")
PATIENCE = 1800


def interleave(rounds: int, contenders: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """The median of each contender. They take turns, and another one starts each round."""
    names = list(contenders)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for round_ in range(rounds):
        first = round_ % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(contenders[name]())
    return {name: statistics.median(samples[name]) for name in names}


def keeper_requests(sandbox: Sandbox) -> int:
    return int(sum(sandbox.inspect()["keeper"]["requests"].values()))


def memory_bytes(pid: int, field: str = "Pss") -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def commit_everything(root: Path) -> None:
    git("init", "--quiet", cwd=root)
    commit(cwd=root)
    # git reads again every file that is as new as its index.
    time.sleep(1.1)
    git("update-index", "--refresh", "--force-write-index", cwd=root)


class Rig:
    def __init__(self, build: Path, root: Path, quick: bool, peer_path: str) -> None:
        self.root = root
        self.quick = quick
        self.peer_path = peer_path  # the caller's PATH, where peers are looked for
        self.sbx = Sbx(build / "sbxctl", root / "state", root / "home/.config/sbx/config.json")
        self.tools = root / "tools"  # every sandbox() can read it
        self.tools.mkdir()
        self.timer = Path(shutil.copy(build / "tests/bench/bench-timer", self.tools))

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def time(self, *argv: object, **how: Any) -> float:
        """The seconds that a program takes on the host."""
        return int(run(self.timer, *argv, timeout=PATIENCE, **how).out) / 1e9

    def time_sbxctl(self, *args: object) -> float:
        return self.time(self.sbx.program, *args)

    def time_bwrap(self) -> float:
        return self.time(*BWRAP, "true")

    def time_inside(self, sandbox: Sandbox, script: str) -> float:
        """The seconds that shell text takes in a sandbox, without the launch."""
        timed = self.sbx("exec", sandbox, "--", self.timer, "sh", "-ec", script, timeout=PATIENCE)
        return int(timed.out) / 1e9

    @contextmanager
    def sandbox(self, base: Path, *options: object) -> Iterator[Sandbox]:
        created = self.sbx.create("--base", base, "--read", self.tools, *options)
        try:
            yield created
        finally:
            self.sbx("destroy", created, timeout=PATIENCE)

    def forget_traces(self) -> None:
        """The next sandbox on any project is as the first."""
        for trace in self.sbx.state.glob("traces/*"):
            trace.unlink()

    def settle(self) -> None:
        """Keeps the writing back of earlier work out of the next measurement."""
        if not self.quick:
            run("sync", "--file-system", self.root, timeout=PATIENCE)

    @cached_property
    def tree(self) -> Path:
        """A repository with newlib's C library, about 5,000 files, in src/."""
        root = self.root / "tree"
        (root / "src").mkdir(parents=True)
        archive = next(NEWLIB.glob("newlib-*.tar.xz"))
        parts = self.pick(["*/newlib", "*/include"], ["*/include"])
        choice = ["--strip-components=1", "--wildcards", "--no-wildcards-match-slash", *parts]
        run("tar", "--extract", "--no-same-owner", "--file", archive, *choice, cwd=root / "src")
        run("tar", "--create", "--file", self.tools / "tree.tar", "src", cwd=root)
        commit_everything(root)
        return root

    @cached_property
    def own_source(self) -> Path:
        """A copy of this checkout, as a real C project to build."""
        return copy_checkout(self.root / "own")

    def made_up_tree(self, files: int, per_directory: int = 100, with_git: bool = False) -> Path:
        """Empty files named dN/fN, made once for each shape."""
        root = self.root / f"files-{files}-{per_directory}-{with_git}"
        if root.exists():
            return root
        for index in range(files):
            directory = f"{root}/d{index // per_directory}"
            if index % per_directory == 0:
                os.makedirs(directory)
            os.mknod(f"{directory}/f{index % per_directory}", 0o644)
        if with_git:
            write_files(root, {".gitignore": "*.o\n"})
            commit_everything(root)
        self.settle()
        return root
