"""A program on a terminal of its own, as a person would have it."""

import fcntl
import os
import select
import struct
import termios
import time

from .driver import Argument, Sbx

PATIENCE_S = 30


class Terminal:
    def __init__(self, sbx: Sbx, *argv: Argument, env: dict[str, Argument] | None = None) -> None:
        self._fd, device = os.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        self.process = sbx.start_program(
            *["setsid", "--ctty", *argv],
            stdin=device,
            stdout=device,
            stderr=device,
            env={"TERM": "xterm", "SBX_PAGER": "", **(env or {})},
        )
        os.close(device)
        self.screen = b""  # all that the program has written
        self._matched = 0

    def __del__(self) -> None:
        os.close(self._fd)

    def _read(self, deadline: float) -> bool:
        """False once the program has closed the terminal."""
        if not select.select([self._fd], [], [], max(0, deadline - time.monotonic()))[0]:
            raise AssertionError(f"the terminal went silent after {self.screen[-2000:]!r}")
        try:
            piece = os.read(self._fd, 65536)
        except OSError:
            return False
        self.screen += piece
        return bool(piece)

    def expect(self, text: str) -> None:
        """Waits for `text`, after what the last call found."""
        deadline = time.monotonic() + PATIENCE_S
        while (found := self.screen.find(text.encode(), self._matched)) < 0:
            if not self._read(deadline):
                raise AssertionError(f"no {text!r} in {self.screen[-2000:]!r}")
        self._matched = found + len(text.encode())

    def type(self, keys: str) -> None:
        os.write(self._fd, keys.encode())

    def finish(self, status: int = 0) -> bytes:
        """Waits for the program to end with `status`, and returns all that it wrote."""
        deadline = time.monotonic() + PATIENCE_S
        while self._read(deadline):
            continue
        if self.process.wait(PATIENCE_S) != status:
            raise AssertionError(f"status {self.process.returncode}: {self.screen[-2000:]!r}")
        return self.screen
