"""
The suite's own promises: no test can reach the machine's network, home or mounts, and no mistake
in a script passes as a refusal.
"""

import os
import socket
from errno import EACCES, ENOENT, EROFS

import pytest
from harness import Sbx, git, on_host, run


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


@pytest.mark.parametrize("cause", [EROFS, "README"])
@pytest.mark.parametrize(
    "script",
    [
        "cat RAEDME",
        "no-such-program",
        "if then",
        "false",
        "echo x > README || true",
        "echo x > README || kill -9 $$",
    ],
)
def test_a_mistake_or_a_success_is_no_refusal(sbx: Sbx, script: str, cause: int | str):
    with pytest.raises(AssertionError, match="not refused"):
        sbx.create("--protect", "README").refused(script, cause)


def test_a_refusal_needs_its_own_errno_or_rule(sbx: Sbx, provider: str):
    box = sbx.create("--protect", "README")
    box.refused("touch /x", EROFS)
    for _ in range(2):  # the log counts a repeat in the entry that it has
        box.refused("rm -f README", "README")
    for script, cause in [("false", "README"), ("rm -f README", ".git"), ("touch /x", EACCES)]:
        with pytest.raises(AssertionError, match="not refused"):
            box.refused(script, cause)


def test_a_missing_path_is_a_refusal_only_if_it_exists_elsewhere(sbx: Sbx, provider: str):
    box = sbx.create("--hide", "src")
    for script in ["cat src/numbers.txt", "cat < src/numbers.txt", "true >> src/numbers.txt"]:
        box.refused(script, ENOENT, on_host)
    with pytest.raises(TypeError, match="needs `allowed`"):
        box.refused("cat src/numbers.txt", ENOENT)
    with pytest.raises(AssertionError, match="where it is allowed"):
        box.refused("cat src/typo", ENOENT, lambda script: on_host(script, status=None))


@pytest.mark.container
def test_the_image_runs(engine, project):
    argv = [engine.program, "run", "--rm", "--network=none", engine.image, "echo", "hi"]
    assert run(*argv).out == "hi"
