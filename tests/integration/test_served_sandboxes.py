"""A sandbox that a server is given is open from then on."""

from collections.abc import Callable
from pathlib import Path

from harness import Sbx, write_files
from harness.server import Server

READ = "cat .env 2>/dev/null || true"


def test_a_server_makes_its_sandbox_open(sbx: Sbx, project: Path, serve: Callable[..., Server]):
    write_files(project, {".env": "hunter2"})
    given, named, other = sbx.create(), sbx.create(), sbx.create()
    assert [box.sh(READ).out for box in (given, named)] == ["hunter2"] * 2
    server = serve()
    sbx("mcp", "--sandbox", given)
    assert server.sh(READ, sandbox=named.id)["stdout"] == ""
    sbx("stop", given)
    assert [box.sh(READ).out for box in (given, named, other)] == ["", "", "hunter2"]


def test_a_closed_sandbox_is_not_served_while_a_command_runs(sbx: Sbx, project: Path):
    write_files(project, {".env": "hunter2"})
    box = sbx.create()
    sbx("exec", "--detach", box, "--", "sleep", "60")
    assert f"sbxctl stop {box.id}" in sbx("mcp", "--sandbox", box, status=1).err
    assert box.sh(READ).out == "hunter2"
    sbx("stop", box)
    assert ".env" in sbx("mcp", "--sandbox", box).err
