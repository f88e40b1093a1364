"""A shell in a tmux of its own, to type at and to read the screen of."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .driver import Argument, Result, run
from .waiting import eventually

PROMPT = "ready$"


class Window:
    def __init__(self, socket: Path) -> None:
        self.socket = socket

    def tmux(self, *args: Argument, status: int | None = 0) -> Result:
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *args, status=status)

    def text(self) -> str:
        return self.tmux("capture-pane", "-p").out

    def styled(self) -> str:
        """The screen with its colours and attributes, as escape sequences."""
        return self.tmux("capture-pane", "-p", "-e", "-N").out

    def value(self, name: str) -> str:
        """One of tmux's facts about the terminal, such as alternate_on."""
        return self.tmux("display-message", "-p", f"#{{{name}}}").out

    def press(self, *keys: str) -> None:
        """Each is tmux's name for a key, or else text."""
        self.tmux("send-keys", *keys)

    def enter(self, *argv: Argument) -> None:
        self.press(shlex.join(map(str, argv)), "Enter")

    def resize(self, columns: int, rows: int) -> None:
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def shows(self, *texts: str, without: str | None = None) -> str:
        """Waits for a screen with all of `texts` and not `without`, and returns it."""
        __tracebackhide__ = True

        def matching() -> str:
            screen = self.text()
            wanted = all(text in screen for text in texts)
            return screen if wanted and not (without and without in screen) else ""

        try:
            return eventually(matching)
        except AssertionError:
            raise AssertionError(f"no {texts} without {without!r} in:\n{self.text()}") from None


@contextmanager
def open_window(directory: Path, columns: int = 80, rows: int = 24) -> Iterator[Window]:
    """The shell starts in the current directory. `directory` holds the socket."""
    window = Window(directory / "tmux")
    shell = ["env", f"PS1={PROMPT} ", "TERM=tmux-256color", "bash", "--norc", "--noediting"]
    window.tmux("new-session", "-d", "-x", columns, "-y", rows, *shell)
    try:
        window.shows(PROMPT)
        yield window
    finally:
        window.tmux("kill-server", status=None)
