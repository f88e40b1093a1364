"""What integration tests import. The fixtures are in conftest.py."""

from .driver import Result, Sandbox, Sbx, on_host, run
from .files import SOURCE, commit, fingerprint, git, write_files
from .waiting import Nap, eventually, free_port

__all__ = [
    "SOURCE",
    "Nap",
    "Result",
    "Sandbox",
    "Sbx",
    "commit",
    "eventually",
    "fingerprint",
    "free_port",
    "git",
    "on_host",
    "run",
    "write_files",
]
