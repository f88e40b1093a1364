"""Runs the benchmarks in namespaces and a scratch home of their own, and prints a Markdown table."""

import argparse
import importlib
import os
import platform
import re
import sys
import tempfile
import traceback
from collections.abc import Sequence
from pathlib import Path

from integration.harness import SOURCE, namespaces, run, write_files
from integration.harness.files import GIT_CONFIG, remove_tree

from . import chart, table
from .rig import Rig
from .rows import BENCHMARKS, Row

PAGE = SOURCE / "docs/performance.md"
BEGIN, END = "<!-- tools/dev bench --write-docs -->", "<!-- end -->"
FIRST_SUBJECTS = ["startup", "programs", "files"]
# As in a developer's home, where each of these costs a sandbox a mask or an overlay.
CREDENTIALS = [
    *[".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".docker/config.json"],
    *[".gnupg/trustdb.gpg", ".kube/config", ".cargo/credentials.toml", ".git-credentials"],
    *[".npmrc", ".pypirc", ".bash_history"],
]
CACHES = [".npm/_cacache", ".cargo/registry", ".cache/pip", ".cache/go-build", "go/pkg/mod"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="run only the benchmarks whose name holds this")
    add("--list", action="store_true", help="print the names")
    add("--quick", action="store_true", help="small sizes and few rounds, to see that it runs")
    add("--chart", type=Path, metavar="FILE", help="draw an SVG chart")
    add("--write-docs", action="store_true", help="put the table and the chart into docs/")
    add("--dir", default="/var/tmp", help="work in this directory, on the disk to measure")
    arguments = parser.parse_args()
    if arguments.write_docs and (arguments.quick or arguments.names):
        parser.error("--write-docs needs the whole benchmark at its full size")

    found = sorted(path.stem for path in Path(__file__).parent.glob("subjects/[a-z]*.py"))
    for subject in FIRST_SUBJECTS + found:
        importlib.import_module(f".subjects.{subject}", __package__)
    for part in arguments.names:
        if not any(part in name for name in BENCHMARKS):
            parser.error(f"no benchmark's name holds '{part}'; see --list")
    return arguments


def describe_machine(rig: Rig) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    disk = run("findmnt", "--noheadings", "--output", "FSTYPE", "--target", rig.root).out
    facts = [
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}",
        f"Linux {platform.release().split('-')[0]}",
        disk,
        run("bwrap", "--version").out,
        "as root" if os.getuid() == 0 else "as an ordinary user",
    ]
    return ", ".join(facts) + ("; a quick run, whose figures mean little." if rig.quick else ".")


def make_rig(parent: str, quick: bool) -> Rig:
    if os.getuid() != 0:
        namespaces.enter_user_namespace()
    namespaces.isolate({})
    root = Path(tempfile.mkdtemp(prefix="sbx-bench-", dir=parent)).resolve()
    build = Path(os.environ.get("SBX_BUILD", SOURCE / "build")).resolve()
    rig = Rig(build, root, quick, os.environ["PATH"])
    furniture = [*CREDENTIALS, *(f"{cache}/entry" for cache in CACHES)]
    write_files(root / "home", {".gitconfig": GIT_CONFIG} | dict.fromkeys(furniture, ""))
    os.environ.clear()
    os.environ.update(HOME=str(root / "home"), SBX_STATE_DIR=str(rig.sbx.state), LANG="C.UTF-8")
    os.environ.update(PATH="/usr/local/bin:/usr/bin:/bin", GIT_CONFIG_NOSYSTEM="1")
    return rig


def measure(rig: Rig, names: Sequence[str], rows: list[Row]) -> bool:
    """One benchmark that breaks does not cost the figures of the others."""
    whole = True
    for name in names:
        try:
            for row in BENCHMARKS[name](rig):
                print(table.line(table.cells(row)), flush=True)
                rows.append(row)
        except Exception:
            print(f"{name} failed:\n{traceback.format_exc()}", file=sys.stderr)
            whole = False
        rig.sbx.close()
    return whole


def write_docs(machine: str, rows: Sequence[Row]) -> None:
    lines = [BEGIN, machine, "", table.head(), *(table.line(table.cells(row)) for row in rows), END]
    before, _, rest = PAGE.read_text().partition(BEGIN)
    PAGE.write_text(before + "\n".join(lines) + rest.partition(END)[2])
    PAGE.with_suffix(".svg").write_text(chart.draw(rows))


def main() -> int:
    arguments = parse_arguments()
    names = [name for name in BENCHMARKS if any(part in name for part in arguments.names or [""])]
    if arguments.list:
        print("\n".join(names))
        return 0

    rows: list[Row] = []
    rig = make_rig(arguments.dir, arguments.quick)
    try:
        machine = describe_machine(rig)
        print(f"{machine}\n\n{table.head()}", flush=True)
        whole = measure(rig, names, rows)
    finally:
        rig.sbx.close()
        remove_tree(rig.root)
    if arguments.chart:
        arguments.chart.write_text(chart.draw(rows))
    if arguments.write_docs and whole:
        write_docs(machine, rows)
    return 0 if whole else 1


if __name__ == "__main__":
    sys.exit(main())
