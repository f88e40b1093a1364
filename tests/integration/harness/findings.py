"""The reports that a build with sanitizers leaves in its findings/ directory."""

import os
import tempfile
from pathlib import Path

from .files import BUILD

# Each test process covers this with a subdirectory of its own, and so sees only its own reports.
FINDINGS = BUILD / "findings"


def own_directory() -> dict[Path, Path]:
    """The bind mount to make for that, if the build has sanitizers."""
    if not FINDINGS.is_dir():
        return {}
    own = tempfile.mkdtemp(prefix="tests-", dir=FINDINGS)
    os.chmod(own, 0o777)
    return {FINDINGS: Path(own)}


def _says_something(path: Path) -> bool:
    """A process that is killed during its leak check leaves nothing, or only this complaint."""
    return any(b"Unable to get registers" not in line for line in path.read_bytes().splitlines())


def reports() -> set[Path]:
    return set(filter(_says_something, FINDINGS.glob("*.*")))
