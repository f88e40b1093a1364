"""A command on a terminal, started from an interactive shell as a person would."""

import fcntl
import os
import pty
import select
import signal
import struct
import termios
from collections.abc import Iterator

import pytest
from harness import Nap, Sbx, eventually


class Shell:
    def __init__(self, sbx: Sbx) -> None:
        self.pid, self.fd = pty.fork()
        if not self.pid:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.environ.update(PS1="outer> ", TERM="dumb", S=str(sbx.program))
            os.execlp("bash", "bash", "--norc", "--noediting", "-i")
        self.unread = b""
        self.expect("outer> ")

    def type(self, keys: str) -> None:
        os.write(self.fd, keys.encode())

    def expect(self, text: str) -> str:
        """Returns what came before the text."""
        while text.encode() not in self.unread:
            assert select.select([self.fd], [], [], 30)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.fd, 4096)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def is_raw(self) -> bool:
        return not termios.tcgetattr(self.fd)[3] & termios.ICANON


@pytest.fixture
def shell(sbx: Sbx) -> Iterator[Shell]:
    started = Shell(sbx)
    yield started
    os.close(started.fd)
    os.waitpid(started.pid, 0)


def test_the_command_has_a_terminal_of_its_own(shell: Shell):
    shell.type("stat -Lc real=%d:%i /dev/stdin\n")
    shell.expect("\r\nreal=")
    real = shell.expect("\r\n")
    shell.type("$S run -- sh -c 'test -t 2 && tty > /dev/tty && stat -Lc own=%d:%i /dev/stdin'\n")
    shell.expect("/dev/pts/0\r\nown=")
    assert shell.expect("\r\n") != real
    shell.expect("outer> ")
    assert not shell.is_raw()


def test_resize_and_interrupt(shell: Shell, nap: Nap):
    shell.type(f"$S run -- sh -c 'trap \"stty size\" WINCH; {nap} & wait; {nap}'; echo status=$?\n")
    eventually(nap.running)
    fcntl.ioctl(shell.fd, termios.TIOCSWINSZ, struct.pack("4H", 33, 111, 0, 0))
    shell.expect("33 111")
    eventually(lambda: len(nap.pids()) == 2)
    shell.type("\x03")
    shell.expect("outer> ")
    assert nap.gone()


def test_suspend_and_resume(shell: Shell):
    shell.type("$S run -- sh -c 'echo read$((1+1)); read line; echo got=$line'\n")
    shell.expect("read2")
    shell.type("\x1a")
    shell.expect("Stopped")
    assert not shell.is_raw()
    shell.type("fg\n")
    eventually(shell.is_raw)
    shell.type("word\r")
    shell.expect("got=word")


def test_job_control_inside(shell: Shell, nap: Nap):
    shell.type("$S run --env 'PS1=inner$((1))> ' -- bash --norc --noediting -i\n")
    shell.expect("inner1> ")
    shell.type(f"{nap}\r")
    eventually(nap.running)
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.expect("inner1> ")
    assert shell.is_raw()


def test_in_a_pipeline_the_terminal_is_left_alone(shell: Shell):
    shell.type("$S run -- sh -c 'echo read$((1+1)) >&2; cat' | tr a-z A-Z\n")
    shell.expect("read2\r\n")
    assert not shell.is_raw()
    shell.type("word\n\x04")
    assert shell.expect("WORD\r\n") == "word\r\n"


def test_a_background_run_takes_no_keys(shell: Shell, nap: Nap):
    shell.type(f"$S run -- {nap} &\n")
    eventually(nap.running)
    shell.type("echo mine$((1+1)); kill %1\n")
    shell.expect("mine2")
    eventually(nap.gone)


@pytest.mark.parametrize("isolation", ["process", pytest.param("none", marks=pytest.mark.host_mount)])
def test_a_command_that_ignores_a_hang_up_loses_its_terminal_too(sbx: Sbx, nap: Nap, isolation: str):
    ours, theirs = os.openpty()
    script = f"trap '' HUP; {nap} & cat; exit 7"
    command = sbx.start("run", "-q", "--provider", isolation, "--", "sh", "-c", script,
                        stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    eventually(nap.running)
    os.close(ours)
    assert command.wait(30) == 7
    assert nap.gone()
