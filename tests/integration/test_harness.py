"""The suite's own promise: no test can reach the machine's network, home or mounts."""

import os
import socket

import pytest
from harness import git, run


def test_the_only_network_is_a_loopback():
    assert run("ip", "route", "show", "default").out == ""
    with socket.create_server(("192.0.2.10", 0)) as server:
        socket.create_connection(("api.example.test", server.getsockname()[1])).close()


def test_a_test_starts_in_a_clean_project_with_a_scratch_home(project, scratch):
    assert os.getcwd() == str(project)
    assert os.environ["HOME"] == str(scratch / "home")
    assert git("status", "--porcelain") == ""


def test_mounts_of_one_call_are_gone_after_it(tmp_path):
    mount = f"mount -t tmpfs tmpfs {tmp_path}; touch {tmp_path}/file"
    assert run("ls", tmp_path, mounts=mount).out == "file"
    assert run("ls", tmp_path).out == ""


@pytest.mark.container
def test_the_image_runs(engine, project):
    argv = [engine.program, "run", "--rm", "--network=none", engine.image, "echo", "hi"]
    assert run(*argv).out == "hi"
