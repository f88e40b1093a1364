"""Commands end, and verbs return, when a helper or the base does not answer."""

import os
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pytest
from harness import Nap, Sandbox, Sbx, eventually, free_port, write_files
from harness.processes import processes_of
from harness.terminal import Terminal

Suspend = Callable[[int], None]
# Once it gets a line, it looks up a name that nothing has cached, and no signal can end it.
BLOCKING = "echo kept > written; trap : INT TERM; echo ready; read go; test -e uncached; read more"


def has_stopped(pid: int) -> bool:
    """A thread goes on answering requests until the signal has reached it."""
    with suppress(FileNotFoundError, ProcessLookupError):  # a thread has ended
        lines = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat")]
        return all(line.rpartition(") ")[2][0] not in "RS" for line in lines)
    return False


@pytest.fixture
def suspend(sbx: Sbx) -> Iterator[Suspend]:
    """Suspends a process, and resumes it before the test's sandboxes are removed."""
    pidfds: list[int] = []

    def act(pid: int) -> None:
        pidfds.append(os.pidfd_open(pid))
        signal.pidfd_send_signal(pidfds[-1], signal.SIGSTOP)
        eventually(lambda: has_stopped(pid))

    yield act
    for pidfd in pidfds:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(pidfd, signal.SIGCONT)
        os.close(pidfd)


def keeper_of(box: Sandbox) -> int:
    return int(box.inspect()["keeper"]["pid"])


def start_blocking(sbx: Sbx, box: Sandbox, *options: str) -> subprocess.Popen[bytes]:
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = sbx.start("exec", box, *options, "--", "sh", "-c", BLOCKING, **pipes)
    assert command.stdout and command.stdout.readline().strip() == b"ready"
    return command


def go_on(command: subprocess.Popen[bytes]) -> None:
    assert command.stdin
    command.stdin.write(b"\n")
    command.stdin.flush()


def waits_for_fuse(pid: int) -> bool:
    names = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/wchan")]
    return any("request" in name for name in names)


def mounted(sbx: Sbx, base: Path, at: Path) -> Sandbox:
    box = sbx.create("--base", base)
    at.mkdir()
    sbx("mount", box, at)
    return box


@pytest.fixture
def silent_base(sbx: Sbx, tmp_path: Path) -> Iterator[tuple[Path, int]]:
    """A base, and a pid to suspend. The base then reads requests but does not answer them."""
    write_files(tmp_path / "plain", {"file": "text\n"})
    lower = mounted(sbx, tmp_path / "plain", tmp_path / "lower")
    upper = mounted(sbx, tmp_path / "lower", tmp_path / "upper")
    server = keeper_of(lower)
    yield tmp_path / "upper", server
    os.kill(server, signal.SIGCONT)
    sbx("stop", upper)
    sbx("stop", lower)


def end(sbx: Sbx, box: Sandbox, command: subprocess.Popen[bytes], how: str) -> int:
    if how == "signal":
        command.terminate()
    elif how != "timeout":
        sbx(how, box)
    return command.wait(60)


ENDINGS = [("timeout", 124), ("stop", 137), ("destroy", 137)]


@pytest.mark.parametrize(("how", "status"), ENDINGS)
@pytest.mark.parametrize("helper", ["keeper", "supervisor"])
def test_a_command_ends_past_a_suspended_helper(
    sbx: Sbx, suspend: Suspend, helper: str, how: str, status: int
):
    box = sbx.create()
    command = start_blocking(sbx, box, *(["--timeout", "3s"] if how == "timeout" else []))
    suspend(*processes_of(sbx.state, f"sbx-{helper}"))
    go_on(command)
    assert end(sbx, box, command, how) == status
    if how != "destroy":
        sbx("stop", box)
        assert box.sh("cat written").out == "kept"


@pytest.mark.parametrize(("how", "status"), [*ENDINGS, ("signal", 137)])
@pytest.mark.host_mount
def test_a_command_ends_though_its_request_gets_no_answer(
    sbx: Sbx, silent_base: tuple[Path, int], suspend: Suspend, how: str, status: int
):
    base, server = silent_base
    box = sbx.create("--base", base)
    command = start_blocking(sbx, box, *(["--timeout", "5s"] if how == "timeout" else []))
    report = box.inspect()
    shell = Path(f"/proc/{report['processes'][0]['pid']}")
    suspend(server)
    go_on(command)
    eventually(lambda: waits_for_fuse(report["keeper"]["pid"]))

    assert end(sbx, box, command, how) == status
    assert not shell.exists()
    os.kill(server, signal.SIGCONT)
    if how != "destroy":
        sbx("stop", box)
        assert box.sh("cat written").out == "kept"


@pytest.mark.host_mount
def test_stop_frees_a_verb_that_holds_the_queue(
    sbx: Sbx, silent_base: tuple[Path, int], suspend: Suspend
):
    base, server = silent_base
    box = sbx.create("--base", base)
    box.sh("true")
    keeper = keeper_of(box)

    suspend(server)
    writer = sbx.start("write", box, "second")
    eventually(lambda: waits_for_fuse(keeper))
    sbx("stop", box)
    assert writer.wait(60) != 0


def test_ctrl_c_gets_past_a_suspended_keeper(sbx: Sbx, suspend: Suspend):
    box = sbx.create()
    script = "trap 'test -e uncached; exit 7' INT; echo ready; while :; do read line; done"
    terminal = Terminal(sbx, sbx.program, "exec", box, "--", "sh", "-c", script)
    terminal.expect("ready")
    suspend(keeper_of(box))
    terminal.type("\x03")
    terminal.finish(7)


def test_a_job_is_killed_past_its_suspended_supervisor(sbx: Sbx, suspend: Suspend, nap: Nap):
    job = sbx("exec", sbx.create(), "--detach", "--", *nap.argv).out
    eventually(nap.running)
    suspend(*processes_of(sbx.state, "sbx-supervisor"))
    assert sbx.json("kill", job)["killed"] and nap.gone()


def test_verbs_name_a_suspended_keeper_and_leave_it_be(sbx: Sbx, suspend: Suspend):
    box = sbx.create()
    box.sh("touch new")
    keeper = keeper_of(box)
    suspend(keeper)
    cure = f"kill -CONT {keeper}"
    assert cure in box.sh("true", status=125).err
    assert cure in sbx("inspect", box).err
    refused = sbx("apply", box, status=None)
    assert refused.status != 0 and cure in refused.err
    assert sbx.ids() == [box.id]

    os.kill(keeper, signal.SIGCONT)
    box.sh("test -e new")
    assert keeper_of(box) == keeper


@pytest.mark.host_mount
def test_stop_lets_the_keeper_copy_what_was_renamed(sbx: Sbx, tmp_path: Path):
    write_files(tmp_path / "base", {"old/file": "text\n"})
    box = mounted(sbx, tmp_path / "base", tmp_path / "mount")
    (tmp_path / "mount/old").rename(tmp_path / "mount/new")
    sbx("stop", box)
    (tmp_path / "base/old/file").unlink()
    assert box.sh("cat new/file").out == "text"


@pytest.mark.root  # only root can see which files a proxy has open
def test_a_dead_proxy_is_reported(sbx: Sbx):
    box = sbx.create("--allow-host", "localhost")
    command = start_blocking(sbx, box)
    os.kill(*processes_of(sbx.state, "sbx-proxy"), signal.SIGKILL)
    eventually(lambda: not processes_of(sbx.state, "sbx-proxy"))
    assert b"proxy died" in command.communicate(b"\n")[1]
    assert "started again" in box.sh("true").err
    assert "proxy" not in box.sh("false", status=1).err


@pytest.mark.root  # only root can see which files a proxy has open
def test_a_dead_proxy_for_ports_is_started_again(sbx: Sbx):
    port = free_port()
    box = sbx.create("--publish", f"{port}:8000")
    command = start_blocking(sbx, box)
    assert "proxy" not in box.sh("true").err
    os.kill(*processes_of(sbx.state, "sbx-proxy"), signal.SIGKILL)
    eventually(lambda: not processes_of(sbx.state, "sbx-proxy"))
    assert b"proxy died" in command.communicate(b"\n")[1]

    assert "started again" in box.sh("true").err
    socket.create_connection(("127.0.0.1", port)).close()
    assert "proxy" not in box.sh("true").err
