"""Whoever has to wait for an apply that is suspended names it, and `stop` and `destroy` give up."""

import fcntl
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import Sandbox, Sbx


@contextmanager
def suspended_apply(sbx: Sbx, box: Sandbox) -> Iterator[subprocess.Popen[bytes]]:
    """The apply is resumed afterwards."""
    box.sh("for i in $(seq 100); do mkdir d$i; touch d$i/.envrc; done")

    # Its warnings fill the pipe, which holds it where it has the sandbox and the base to itself.
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    apply = sbx.start("apply", box, stderr=writer)
    os.close(writer)
    with open(reader, "rb", buffering=0) as warnings:
        assert warnings.read(1)
        apply.send_signal(signal.SIGSTOP)
        try:
            yield apply
        finally:
            apply.send_signal(signal.SIGCONT)
        warnings.read()


@pytest.mark.parametrize("verb", ["stop", "destroy"])
def test_suspended_apply_is_named_and_can_go_on(sbx: Sbx, project: Path, verb: str) -> None:
    box = sbx.create()
    with suspended_apply(sbx, box) as apply:
        assert f"kill -CONT {apply.pid}" in sbx(verb, box, status=1).err
    sbx(verb, box)
    assert apply.wait() == 0
    assert (project / "d100/.envrc").exists()


@pytest.mark.parametrize("same", [True, False])
def test_second_apply_names_the_first_and_waits(sbx: Sbx, project: Path, same: bool) -> None:
    box = sbx.create()
    second = box if same else sbx.create()
    second.sh("touch second")
    with suspended_apply(sbx, box) as apply:
        ended = sbx.start("apply", second, stderr=subprocess.PIPE, text=True)
        assert any(f"kill -CONT {apply.pid}" in line for line in ended.stderr or [])
        ended.send_signal(signal.SIGTERM)
        assert ended.wait() != 0

        patient = sbx.start("apply", second, stderr=subprocess.PIPE, text=True)
        assert any(f"kill -CONT {apply.pid}" in line for line in patient.stderr or [])
        assert not (project / "second").exists()
    assert [apply.wait(), patient.wait()] == [0, 0]
    assert (project / "second").exists()
