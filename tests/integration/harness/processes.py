"""Finding the processes that work for one state directory, and so were started by one test."""

import os
from contextlib import suppress
from pathlib import Path


def _uses(process: Path, prefix: str) -> bool:
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            if f"{os.readlink(descriptor)}/".startswith(prefix):
                return True
    return False


def processes_of(state: Path, name: str = "") -> list[int]:
    """Those whose name starts with `name` and that have a file under `state` open."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "comm").read_text().startswith(name) and _uses(process, f"{state}/"):
                found.append(int(process.name))
    return found
