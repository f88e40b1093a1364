"""Checks that includes point one way. Reads the source's paths on stdin, each ended by a NUL."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath

# A folder may include itself and those before it, within the limits of ONLY.
ORDER = """
    include common common/darwin store profiles
    fs/layer fs/git fs/tree fs/change fs/fuse
    launcher/host launcher/host/confine launcher/host/git
    launcher/policy launcher/state launcher/plan launcher/plan/git launcher/plan/provider
    launcher/ipc
    launcher/api/options launcher/api/workspace launcher/api/review launcher/api/command
    launcher/api/fetch launcher/api/sandbox launcher/api/session launcher/api/doctor
    launcher/helpers/keeper launcher/helpers/supervisor launcher/helpers/init
    launcher/helpers/proxy launcher/helpers/sweeper launcher/helpers/probe launcher/helpers/mounter
    launcher/helpers/session
    tools/cli tools/sbxctl tools/sbxctl/verbs tools/manual tools/review
    tools/service tools/operations tools/http tools/files tools/e2b tools/serve tools/mcp
""".split()

# Below each key, the only other places that may be included.
ONLY = {
    "fs": ["common", "fs"],
    "launcher/helpers": ["common", "fs", "launcher/host", "launcher/policy", "launcher/state",
                         "launcher/plan", "launcher/ipc"],
    "tools": ["common", "tools"],
}

INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+/[^"]+)"', re.MULTILINE)
PUBLIC_FUNCTION = re.compile(r"^(?!static|typedef)\w[^(;\n]*\b(sbx_\w+)\([^;{]*\{", re.MULTILINE)
# Every layer reports errors, and the git module has an entry point of its own.
DEFINED_ELSEWHERE = re.compile("sbx_error_|sbx_git_module$")


def is_below(folder: str, places: list[str]) -> bool:
    return any(PurePath(folder).is_relative_to(place) for place in places)


def may_include(folder: str, other: str) -> bool:
    if other == folder:
        return True
    if other not in ORDER[: ORDER.index(folder)]:
        return False
    return all(is_below(other, only) for top, only in ONLY.items() if is_below(folder, [top]))


def faults(path: Path) -> Iterator[str]:
    folder, text = str(path.parent), path.read_text()
    if folder not in ORDER:
        yield f"{folder} has no place in the order; give it one in tools/devlib/layers.py"
        return
    for header in INCLUDE.findall(text):
        if not may_include(folder, str(PurePath(header).parent)):
            yield f"{folder} may not include {header}"
    for name in PUBLIC_FUNCTION.findall(text):
        if not is_below(folder, ["launcher/api"]) and not DEFINED_ELSEWHERE.match(name):
            yield f"{name}() is public, so it belongs in launcher/api"


def main() -> int:
    paths = [Path(name) for name in sys.stdin.read().split("\0") if name]
    found = [f"{path}: {fault}" for path in paths for fault in faults(path)]
    for line in found:
        print(line)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
