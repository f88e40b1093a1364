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


def test_a_served_sandbox_loses_the_caches(sbx: Sbx, home: Path):
    write_files(home, {".cache/pip/dep": "dep"})
    read = "cat ~/.cache/pip/dep ~/.cache/pip/new 2>/dev/null || true"
    for option, name in [("--sandbox", "given"), ("--name", "resumed")]:
        box = sbx.create("--name", name)
        assert box.sh(f"echo new > ~/.cache/pip/new; {read}").out == "depnew"
        assert "package caches" in sbx("mcp", option, name).err
        assert box.sh(read).out == ""


def test_no_job_of_a_closed_sandbox_is_shown(sbx: Sbx, project: Path, serve: Callable[..., Server]):
    write_files(project, {".env": "hunter2"})
    box, listed, server = sbx.create(), sbx.create(), serve()
    job = sbx("exec", "--detach", box, "--", "sh", "-c", f"{READ}; sleep 60").out
    assert "hunter2" not in server.refuses(409, "shell/status", job_id=job)
    sbx("stop", box)
    server.post("shell/status", job_id=job)
    server.get(f"sandboxes/{listed.id}/jobs")
    assert [box.sh(READ).out, listed.sh(READ).out] == ["", ""]
