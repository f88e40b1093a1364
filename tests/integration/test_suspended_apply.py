"""`stop` and `destroy` wait for an apply that is working, but not for one that is suspended."""

import fcntl
import os
import signal
from pathlib import Path

import pytest
from harness import Sbx


@pytest.mark.parametrize("verb", ["stop", "destroy"])
def test_suspended_apply_is_named_and_can_go_on(sbx: Sbx, project: Path, verb: str) -> None:
    box = sbx.create()
    box.sh("for i in $(seq 100); do mkdir d$i; touch d$i/.envrc; done")

    # Its warnings fill the pipe, which holds it where it has the sandbox to itself.
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    apply = sbx.start("apply", box, stderr=writer)
    os.close(writer)
    with open(reader, "rb", buffering=0) as warnings:
        assert warnings.read(1)
        apply.send_signal(signal.SIGSTOP)
        try:
            assert f"kill -CONT {apply.pid}" in sbx(verb, box, status=1).err
        finally:
            apply.send_signal(signal.SIGCONT)
        warnings.read()
    sbx(verb, box)
    assert apply.wait() == 0
    assert (project / "d100/.envrc").exists()
