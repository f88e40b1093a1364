"""libsbx inside a host. The checks themselves are in library_host.c."""

import signal
from pathlib import Path

import pytest
from harness import eventually, run


@pytest.fixture(scope="module")
def host(installed, session_dir):
    source = Path(__file__).with_name("library_host.c")
    return installed.compile(source, session_dir / "library_host", "-pthread")


@pytest.mark.parametrize(
    "check",
    [
        "threads_share_handles",
        "child_outlives_its_thread",
        "pipe_ends_before_what_lingers",
        "kill_removes_the_scratch_tree",
        "free_removes_the_scratch_tree",
        "host_ignores_sigchld",
        "descriptors_go_nowhere",
        "errors_are_returned",
        "visitor_ends_a_walk",
        "foreign_flags_are_refused",
        "spawner_is_replaced",
    ],
)
def test_the_library_works_and_leaves_no_trace_in_its_host(sbx, host, nap, check):
    done = run(host, check, nap)
    assert done.stdout == done.stderr == b""
    assert nap.gone() and sbx.nothing_left()


def test_a_host_that_dies_takes_its_plugin_along_and_the_sweep_takes_the_tree(sbx, host, nap):
    run(host, "host_dies", nap, status=-signal.SIGKILL)
    eventually(nap.gone)
    eventually(lambda: sbx("sweep") and sbx.nothing_left())
