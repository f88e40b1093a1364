"""`allow`, `log --allowed`, and how refused hosts are reported."""

import socket
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, eventually, git, write_files
from harness.processes import processes_of
from harness.server import Server
from harness.servers import Servers, copy
from harness.terminal import Terminal

API = "api.example.test"


@pytest.fixture
def host(servers: Servers, tmp_path: Path) -> str:
    """HOST:PORT of a server that has /hi."""
    write_files(tmp_path / "www", {"hi": "hi\n", "large": "x" * 300_000})
    return f"{API}:{servers.web(tmp_path / 'www')[0]}"


class Shell:
    """One command that goes on running, and does what it is asked."""

    def __init__(self, box: Sandbox, *wrapper: str) -> None:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = ["exec", box, "--timeout", "60", "--", *wrapper, "bash"]
        self.process = box.sbx.start(*words, text=True, **pipes)
        self("true")

    def __call__(self, script: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(f"{{ {script}; }} 2>/dev/null; echo; echo END", file=self.process.stdin, flush=True)
        lines = iter(self.process.stdout.readline, "")
        return "".join(iter(lambda: next(lines), "END\n")).strip()

    def complaint(self) -> str:
        assert self.process.stderr
        return str(self.process.stderr.readline())


@pytest.mark.parametrize("options", [[], ["--allow-host", "other.test"]], ids=["closed", "open"])
def test_it_holds_at_once_for_a_running_command_and_lasts(sbx: Sbx, host: str, options: list[str]):
    box = sbx.create(*options)
    shell = Shell(box)
    fetch = f"curl -sf http://{host}/hi; curl -sf --noproxy '*' http://{host}/hi"
    assert shell(fetch) == ""
    sbx("allow", box, host)
    assert shell(fetch) == "hi\nhi"
    sbx("allow", box, "--remove", host)
    assert shell(fetch) == ""
    box.refused(fetch, "allow-host")

    sbx("allow", box, host.upper())
    sbx("stop", box)
    assert box.sh(fetch).out == box.fork().sh(fetch).out == "hi\nhi"


@pytest.mark.parametrize("options", [[], ["--allow-host", "other.test"]], ids=["closed", "open"])
def test_it_holds_for_a_process_that_lingers(sbx: Sbx, home: Path, host: str, options: list[str]):
    write_files(home, {".cache/pip/dep": "hunter2"})
    box = sbx.create("--linger", *options)
    retry = f"until curl -sf http://{host}/hi >/tmp/got; do sleep 0.1; done; cat /tmp/got ~/.cache/pip/* >/tmp/out"
    box.sh(f"({retry}) >/dev/null 2>&1 &")
    assert ("running command" in sbx("allow", box, host).err) == (not options)
    eventually(lambda: box.sh("cat /tmp/out || true").out == "hi")


def test_removal_cuts_the_connections_of_that_host_alone(sbx: Sbx, servers: Servers):
    port = servers.raw(lambda peer: copy(peer, peer))
    box = sbx.create()
    rules = [f"{API}:{port}", f"other.test:{port}", f"notexample.test:{port}"]
    sbx("allow", box, *rules)
    shell = Shell(box)
    shell(f"exec 3<>/dev/tcp/{API}/{port} 4<>/dev/tcp/other.test/{port} 5<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}")
    shell(rf"printf 'CONNECT {rules[2]} HTTP/1.1\r\n\r\n' >&5; read <&5; read <&5")
    echoes = "for fd in 3 4 5; do (echo $fd >&$fd; head -n1 <&$fd); done | xargs"
    assert shell(echoes) == "3 4 5"
    sbx("allow", box, "--remove", rules[0], rules[2])
    assert shell(echoes) == "4"


def test_removing_a_name_takes_its_usual_ports_and_tells_of_the_rest(sbx: Sbx):
    box = sbx.create()
    sbx("allow", box, API, f"{API}:443", f"{API}:22", "other.test:443", "*.other.test", "a.other.test")
    assert f"{API}:22 is still allowed" in sbx("allow", box, "--remove", API).err
    assert sbx("allow", box, "--remove", "other.test").err == ""
    assert "a.other.test is still allowed" in sbx("allow", box, "--remove", "*.other.test").err
    assert box.inspect()["policy"]["allow_host"] == [f"{API}:22", "a.other.test"]


def test_removing_a_private_address_cuts_the_name_that_leads_there(sbx: Sbx, servers: Servers):
    port = servers.raw(lambda peer: copy(peer, peer))
    box = sbx.create("--allow-host", f"inner.example.test:{port}", "--allow-host", f"127.0.0.1:{port}")
    shell = Shell(box)
    echo = "(echo up >&3; head -n1 <&3)"
    assert shell(f"exec 3<>/dev/tcp/inner.example.test/{port}; {echo}") == "up"
    sbx("allow", box, "--remove", f"127.0.0.1:{port}")
    assert shell(echo) == ""


def test_opening_takes_secrets_and_caches_from_a_running_command(sbx: Sbx, project: Path, home: Path):
    write_files(project, {".env": "hunter2", "sub/.envrc": "hunter2", ".env.kept": "tracked"})
    write_files(project, {".npmrc": "a=b\n//r.test/:_authToken=hunter2\n"})
    write_files(home, {".cache/pip/dep": "hunter2", ".cargo/registry/my dep/file": "hunter2"})
    git("add", ".env.kept")
    box = sbx.create()
    box.sh("echo edited >> sub/.envrc")
    shell = Shell(box)
    search = "grep -rl hunter2 . ~ | wc -l"
    assert shell(f"exec 3<.env; {search}") == "5"

    said = sbx("allow", box, API).err
    assert all(word in said for word in [".env", "caches", "running command"])
    assert shell(search) == "0"
    assert shell("cat .env sub/.envrc - <&3; ls -A sub") == ""
    assert shell("cat .npmrc .env.kept") == "a=b\ntracked"
    assert shell("echo new > ~/.cache/pip/new; cat ~/.cache/pip/*") == "new"
    assert not (home / ".cache/pip/new").exists()

    assert sbx("allow", box, "--remove", API).err == ""
    assert box.sh(search).out == "0"
    sbx("stop", box)
    assert box.sh(search).out == "0"
    assert box.fork("--reveal", ".envrc").sh("cat sub/.envrc").out == "hunter2edited"


@pytest.mark.parametrize("option", ["--nested", "--rev=HEAD", "--git=private"])
def test_opening_takes_them_under_other_options(sbx: Sbx, project: Path, home: Path, host: str, option: str):
    write_files(project, {".npmrc": "//r.test/:_authToken=hunter2\n"})
    if option == "--rev=HEAD":
        git("add", ".npmrc")
        git("commit", "-m", "Add a token")
        (project / ".npmrc").write_text("")
    write_files(home, {".cache/pip/dep": "hunter2"})
    box = sbx.create(option)
    shell = Shell(box, *["unshare", "--user", "--mount"] * (option == "--nested"))
    search = "cat .npmrc ~/.cache/pip/dep | grep -c hunter2"
    assert shell(search) == "2"
    sbx("allow", box, host)
    assert shell(f"{search}; curl -sf http://{host}/hi") == "0\nhi"


def test_a_token_in_a_tracked_npmrc_waits_for_running_commands(sbx: Sbx, project: Path):
    write_files(project, {".npmrc": "//r.test/:_authToken=hunter2\n"})
    git("add", ".npmrc")
    box = sbx.create()
    shell = Shell(box)
    assert f"sbxctl stop {box}" in sbx("allow", box, API, status=1).err
    assert not box.inspect()["policy"]["allow_host"]
    shell.process.communicate()
    sbx("allow", box, API)
    assert "hunter2" not in box.sh("cat .npmrc; git diff").out


def test_a_server_that_was_started_earlier_follows(sbx: Sbx, host: str, serve: Callable[..., Server]):
    server = serve()
    [box] = sbx.ids()
    fetch = f"curl -sf http://{host}/hi || true"
    assert server.sh(fetch)["stdout"] == ""
    sbx("allow", box, host)
    assert server.sh(fetch)["stdout"] == "hi\n"
    sbx("allow", box, "--remove", host)
    assert server.sh(fetch)["stdout"] == ""


def test_a_named_sandbox_is_gone_on_in_afterwards(sbx: Sbx, host: str):
    box = sbx.create("--name", "box")
    sbx("allow", box, host)
    sbx("mcp", "--name", "box")
    assert sbx.ids() == [box.id] and box.sh(f"curl -sf http://{host}/hi").out == "hi"


def test_the_owner_needs_no_grant(sbx: Sbx, host: str, tmp_path: Path):
    write_files(tmp_path, {"manifest": "{}"})
    box = sbx.create("--plugin", "lint", "--manifest", tmp_path / "manifest")
    sbx("allow", box, host)
    assert box.sh(f"curl -sf http://{host}/hi").out == "hi"


def test_what_makes_no_sense_changes_nothing(sbx: Sbx, project: Path):
    write_files(project, {".env": "hunter2"})
    box = sbx.create()
    assert "a b" in sbx("allow", box, API, "a b", status=1).err
    assert "not among" in sbx("allow", box, "--remove", API, status=1).err
    assert box.sh("cat .env").out == "hunter2"
    assert "--net host" in sbx("allow", sbx.create("--net", "host"), API, status=1).err
    sbx("allow", box, API, "*.example.test")
    assert "still allowed" in sbx("allow", box, "--remove", API).err


@pytest.mark.root  # only root can see which files a proxy has open
def test_a_sandbox_has_one_proxy_and_a_closed_one_has_none(sbx: Sbx):
    box = sbx.create()
    Shell(box)
    assert not processes_of(sbx.state, "sbx-proxy")
    sbx("allow", box, API)
    Shell(box), Shell(box)
    assert len(processes_of(sbx.state, "sbx-proxy")) == 1
    sbx("stop", box)
    eventually(lambda: not processes_of(sbx.state, "sbx-proxy"))


def test_log_counts_what_was_reached(sbx: Sbx, host: str):
    box = sbx.create("--allow-host", host)
    assert sbx.json("log", box, "--allowed") == []
    box.sh(f"curl -s other.test; curl -s http://{host}/large; curl -s --noproxy '*' http://{host}/large")
    eventually(lambda: sbx.json("log", box, "--allowed")[0]["received_bytes"] > 600_000)
    [entry] = sbx.json("log", box, "--allowed")
    assert (entry["target"], entry["count"]) == (host, 2)
    assert 100 < entry["sent_bytes"] < 1000 and entry["received_bytes"] < 601_000
    assert sbx("log", box, "--allowed").out.splitlines()[1].split()[:2] == [host, "2"]


def test_log_counts_a_connection_that_is_still_open(sbx: Sbx, servers: Servers):
    port = servers.raw(lambda peer: copy(peer, peer))
    box = sbx.create("--allow-host", f"{API}:{port}")
    Shell(box)(f"exec 3<>/dev/tcp/{API}/{port}; echo 1234 >&3")
    eventually(lambda: [entry["received_bytes"] for entry in sbx.json("log", box, "--allowed")] == [5])


def test_log_is_bounded_and_forgets_no_early_host(sbx: Sbx, servers: Servers):
    def open_tunnel(peer: socket.socket) -> None:
        peer.recv(1000)
        peer.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")

    box = sbx.create("--allow-host", "*.many.test")
    upstream = {"http_proxy": f"http://127.0.0.1:{servers.raw(open_tunnel)}"}
    box.sh("curl -sf 'http://h[1-520].many.test/'", env=upstream)
    entries = sbx.json("log", box, "--allowed")
    assert len(entries) == 512 and entries[0]["target"] == "h1.many.test:80"
    assert (entries[-1]["target"], entries[-1]["count"]) == ("*", 9)


def test_a_refused_host_is_named_when_it_happens_and_once(sbx: Sbx):
    box = sbx.create("--name", "box")
    shell = Shell(box)
    shell("curl -s other.test")
    assert "`sbxctl allow box other.test`" in shell.complaint()
    shell("curl -s other.test; curl -s notexample.test; true")
    rest = shell.process.communicate()[1]
    assert "notexample.test" in rest and "other.test" not in rest


def test_a_refusal_stays_out_of_captured_and_quiet_output(sbx: Sbx):
    script = "curl -s other.test || true"
    assert "other.test" in sbx.run(script).err
    assert sbx.run(script, "-q").err == sbx.run(script, "--json").json()["stderr"] == ""


def test_a_refusal_waits_while_the_command_holds_the_screen(sbx: Sbx):
    script = "stty raw; curl -s other.test; sleep 1; echo drawn; stty -raw; read _"
    terminal = Terminal(sbx, sbx.program, "run", "--", "sh", "-c", script)
    terminal.expect("drawn")
    assert b"other.test" not in terminal.screen.split(b"drawn")[0]
    terminal.expect("other.test")
    terminal.type("\n")
    terminal.finish()
