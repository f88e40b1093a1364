"""Real programs, each by a whole `sbxctl run` with no options, beside the plain disk."""

import os
import shutil
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from integration.harness import SOURCE, run, write_files
from integration.harness.files import remove_tree

from ..places import DISK
from ..rig import PATIENCE, Rig, commit_everything, interleave
from ..rows import SBX, Row, Target, benchmark

FIRST_RUN = "sbx, first run on the project"
NODE_PACKAGES = SOURCE / "tests/bench/node"
DEBIAN_MODULES = Path("/usr/lib/python3/dist-packages")
DEBIAN_CRATES = Path("/usr/share/cargo/registry")
# tools/dev installs these. They are read now, before the rig clears the environment.
TOOLCHAINS = os.environ.get("SBX_BENCH_TOOLCHAINS", "/usr")
NPM_CACHE = os.environ.get("SBX_BENCH_NPM_CACHE", "")
NPM_REGISTRY = os.environ.get("SBX_BENCH_NPM_REGISTRY", "")

LOAD_JS = """
const { ESLint } = require("eslint");
require("webpack")({ mode: "production" });
new ESLint({ overrideConfigFile: true }).lintText("let unused = 1;");
"""


def _node_project(root: Path) -> None:
    shutil.copytree(NODE_PACKAGES, root, symlinks=True)
    files = {
        ".gitignore": "node_modules/\n",
        "load.js": LOAD_JS,
        "sum.js": "module.exports = (a, b) => a + b;\n",
        "sum.test.js": 'test("adds", () => expect(require("./sum")(1, 2)).toBe(3));\n',
    }
    write_files(root, files)


def _uninstalled_node_project(root: Path) -> None:
    shutil.copytree(NODE_PACKAGES, root, ignore=shutil.ignore_patterns("node_modules"))
    write_files(root, {".gitignore": "node_modules/\n"})
    shutil.copytree(Path(NPM_CACHE, "_cacache"), Path.home() / ".npm/_cacache", dirs_exist_ok=True)
    with (root / ".npmrc").open("a") as settings:
        print(f"registry={NPM_REGISTRY}", file=settings)


def _python_project(root: Path) -> None:
    files = {
        ".gitignore": ".venv/\n__pycache__/\n.pytest_cache/\n",
        "test_sum.py": "def test_adds():\n    assert 1 + 2 == 3\n",
    }
    write_files(root, files)
    run("/usr/bin/python3", "-m", "venv", root / ".venv")
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": root / ".venv"}))
    for name in ["pytest", "_pytest", "attr", "iniconfig", "packaging", "pluggy", "py", "pygments"]:
        shutil.copytree(DEBIAN_MODULES / name, packages / name)
    run(root / ".venv/bin/python", "-m", "compileall", "-q", packages)


def _rust_project(root: Path) -> None:
    shutil.copytree(next(DEBIAN_CRATES.glob("regex-syntax-*")), root)
    write_files(root, {".gitignore": "target/\n"})


@dataclass(frozen=True)
class Program:
    work: str
    make_project: Callable[[Path], None]
    script: str
    undo: str = ""  # after a round on the disk, and not timed
    rounds: int = 11


PROGRAMS = {
    "node": Program("Node loads webpack and eslint", _node_project, "node load.js"),
    "jest": Program("one jest test", _node_project, "node_modules/.bin/jest --silent"),
    "pytest": Program("pytest in a venv", _python_project, ".venv/bin/python -m pytest", rounds=21),
    "npm-ci": Program(
        "`npm ci` from the cache",
        _uninstalled_node_project,
        "npm ci --offline --ignore-scripts --no-audit --no-fund",
        undo="rm -rf node_modules",
        rounds=3,
    ),
    "cargo": Program(
        "`cargo build` after an edit",
        _rust_project,
        "echo // >>src/lib.rs; cargo build --offline --quiet",
    ),
}


@cache
def _project(rig: Rig, make: Callable[[Path], None]) -> Path:
    root = rig.root / make.__name__.strip("_")
    make(root)
    commit_everything(root)
    return root


def measure(program: Program, rig: Rig) -> Iterator[Row]:
    root = _project(rig, program.make_project)
    env = {"PATH": f"{TOOLCHAINS}/bin:{os.environ['PATH']}"}
    argv = ["sh", "-ec", f"exec >/dev/null; {program.script}"]

    def on_disk() -> float:
        """With an empty directory for temporary files, as in a sandbox: jest has a cache there."""
        temporary = Path(tempfile.mkdtemp(dir=rig.root))
        rig.settle()
        seconds = rig.time(*argv, cwd=root, env=env | {"TMPDIR": temporary})
        run("sh", "-ec", program.undo, cwd=root, timeout=PATIENCE)
        remove_tree(temporary)
        return seconds

    def inside(first: bool) -> float:
        if first:
            rig.forget_traces()
        rig.settle()
        return rig.time(rig.sbx.program, "run", "--", *argv, cwd=root, env=env)

    on_disk()
    inside(first=True)
    contenders = {
        SBX: partial(inside, first=False),
        DISK: on_disk,
        FIRST_RUN: partial(inside, first=True),
    }
    yield Row(program.work, interleave(rig.pick(program.rounds, 1), contenders), Target(1.25, DISK))


for _name, _program in PROGRAMS.items():
    benchmark(f"programs.{_name}")(partial(measure, _program))
