"""Waiting for things that happen in other processes."""

import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def eventually(condition: Callable[[], T], what: str = "", seconds: float = 30) -> T:
    """Polls until `condition` returns something true, and returns that. An OSError is a no."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    pause = 0.005
    while True:
        error = None
        try:
            if value := condition():
                return value
        except OSError as caught:
            error = caught
        if time.monotonic() > deadline:
            raise AssertionError(f"never happened: {what or condition}") from error
        time.sleep(pause)
        pause = min(pause * 2, 0.1)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Nap:
    """A long `sleep` that the host can tell from every other. Formats as its command line."""

    def __init__(self) -> None:
        self.argv = ["sleep", f"300.{secrets.randbelow(10**9):09}"]

    def __str__(self) -> str:
        return " ".join(self.argv)

    def pids(self) -> list[int]:
        wanted = "\0".join([*self.argv, ""]).encode()
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cmdline").read_bytes() == wanted:
                    found.append(int(process.name))
        return found

    def running(self) -> bool:
        return bool(self.pids())

    def gone(self) -> bool:
        return not self.pids()
