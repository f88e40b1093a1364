"""The egress proxy, secrets and ports, against mock servers."""

import hashlib
import io
import json
import os
import socket
import tarfile
import threading
import zipfile
from errno import ECONNREFUSED, ENETUNREACH
from pathlib import Path
from typing import Any

import pytest
from harness import Result, Sandbox, Sbx, eventually, free_port, git, on_host, run, write_files
from harness.servers import Servers, certificate, copy, read_all, read_head

API = "api.example.test"

# What a Python script inside starts with.
CLIENT = """
import http.client, os, socket, sys, urllib.parse
def address(variable):
    url = urllib.parse.urlsplit(os.environ[variable])
    return url.hostname, url.port
def ask(request):
    peer = socket.create_connection(address("http_proxy"))
    peer.sendall(request)
    return peer
def tunnel(target):
    peer = ask(b"CONNECT %s HTTP/1.1\\r\\n\\r\\n" % target.encode())
    head = b""
    while not head.endswith(b"\\r\\n\\r\\n"):
        head += peer.recv(1)
    assert head.startswith(b"HTTP/1.1 200"), head
    return peer
def read_all(peer):
    return b"".join(iter(lambda: peer.recv(1 << 20), b""))
"""


def python(box: Sandbox, script: str, **how: Any) -> Result:
    return box.sbx("exec", box, "--timeout", "30", "--", "python3", "-c", CLIENT + script, **how)


def status_of(box: Sandbox, arguments: str, **how: Any) -> str:
    return box.sh(f"curl -s -o /dev/null -w '%{{http_code}}' {arguments}", **how).out


def test_only_an_allowed_host_and_port_is_reached(sbx: Sbx, servers: Servers, www: Path) -> None:
    port, seen = servers.web(www)
    other_port, _ = servers.web(www)
    box = sbx.create("--allow-host", f"*.example.test:{port}")

    for target in [f"other.test:{port}", f"example.test:{port}", f"{API}:{other_port}"]:
        reply = box.sh(f"curl -si http://{target}/hi").out
        assert " 403 " in reply and f"--allow-host {target}" in reply
        assert "403" in box.refused(f"curl -sSp http://{target}/hi", "allow-host")
    box.refused(f"curl -sv --noproxy '*' http://192.0.2.10:{port}/hi", ENETUNREACH)
    assert not seen
    assert box.sh(f"curl -s http://{API}:{port}/hi; curl -sp http://{API}:{port}/hi").out == "hihi"

    log = [json.loads(line) for line in sbx("log", box, "--json").out.splitlines()]
    assert (f"other.test:{port}", "allow-host", 2) in [
        (entry["target"], entry["rule"], entry["count"]) for entry in log
    ]


@pytest.mark.root
def test_proxy_is_the_only_way_out_of_each_provider(
    sbx: Sbx, provider: str, servers: Servers, www: Path
) -> None:
    port, _ = servers.web(www)
    box = sbx.create("--allow-host", f"192.0.2.10:{port}")

    assert box.sh(f"busybox wget -qO- http://192.0.2.10:{port}/hi").out == "hi"
    assert "403" in box.refused(f"busybox wget -qO- http://192.0.2.11:{port}/hi", "allow-host")
    box.refused(f"busybox wget -Y off -qO- http://192.0.2.10:{port}/hi", ENETUNREACH, on_host)


def test_name_that_leads_inward_needs_its_address_allowed(
    sbx: Sbx, servers: Servers, www: Path
) -> None:
    port, _ = servers.web(www)
    box = sbx.create("--allow-host", f"inner.example.test:{port}")
    fetch = f"curl -s http://inner.example.test:{port}/hi"

    result = box.sh(fetch, "--json").json()
    assert f"--allow-host 127.0.0.1:{port}" in result["stdout"]
    assert [denial["rule"] for denial in result["denials"]] == ["private-address"]
    assert box.fork("--allow-host", f"127.0.0.1:{port}").sh(fetch).out == "hi"


@pytest.mark.root
def test_only_an_allowed_name_is_looked_up_and_only_once(
    sbx: Sbx, servers: Servers, www: Path
) -> None:
    port, _ = servers.web(www)
    asked = servers.dns("192.0.2.10")
    box = sbx.create("--allow-host", f"far.test:{port}")

    box.sh("getent hosts direct.test", status=2)  # not found
    assert status_of(box, f"http://refused.test:{port}/hi") == "403"
    assert status_of(box, f"http://far.test:{port}/hi") == "200"
    assert asked == ["far.test"]
    on_host("getent hosts direct.test")


def test_each_request_of_one_connection_is_checked(sbx: Sbx, servers: Servers, www: Path) -> None:
    port, seen = servers.web(www)
    box = sbx.create("--allow-host", f"{API}:{port}")
    requests = (
        f"POST http://{API}:{port}/ HTTP/1.1\r\nHost: other.test\r\nContent-Length: 4\r\n\r\nbody"
        f"HEAD http://{API}:{port}/hi HTTP/1.1\r\n\r\n"
        f"GET http://other.test:{port}/hi HTTP/1.1\r\n\r\n"
    )

    reply = python(box, f"print(read_all(ask({requests.encode()!r})).decode())").out
    statuses = [line.split()[1] for line in reply.splitlines() if line.startswith("HTTP/1.1")]
    assert statuses == ["200", "200", "403"]
    assert [request.headers.get_all("Host") for request in seen] == [[f"{API}:{port}"]] * 2


def test_bad_requests_and_dead_servers_get_their_status(sbx: Sbx, servers: Servers) -> None:
    def reply_with(text: bytes) -> int:
        return servers.raw(lambda peer: (read_head(peer), peer.sendall(text)))

    silent, garbled = reply_with(b""), reply_with(b"SSH-2.0\r\n\r\n")
    short = reply_with(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
    dead = ["nowhere.test", *(f"{API}:{port}" for port in (silent, garbled, free_port()))]
    box = sbx.create(*(f"--allow-host={target}" for target in [*dead, f"{API}:{short}"]))

    for target in dead:
        assert status_of(box, f"http://{target}/") == "502"
    box.sh(f"curl -s http://{API}:{short}/", status=18)
    script = "for text in b'hello\\r\\n\\r\\n', b'A' * 70000: print(read_all(ask(text))[9:12])"
    assert python(box, script).out.split() == ["b'400'", "b'431'"]


@pytest.mark.once
def test_large_bodies_arrive_whole(sbx: Sbx, servers: Servers, www: Path) -> None:
    data = os.urandom(24 << 20)
    (www / "big").write_bytes(data)
    port, _ = servers.web(www)
    url = f"http://{API}:{port}/big"

    script = f"""
        curl -s {url} | tee /tmp/big | sha256sum
        curl -sp {url} | {{ sleep 0.3; sha256sum; }}
        curl -s --data-binary @/tmp/big {url} | sha256sum
        curl -s -X POST -T - {url} < /tmp/big | sha256sum
    """
    sums = sbx.run(script, "--allow-host", f"{API}:{port}").out.split()[::2]
    assert sums == [hashlib.sha256(data).hexdigest()] * 4


def test_tunnel_carries_a_half_close_each_way(sbx: Sbx, servers: Servers) -> None:
    late: list[int] = []

    def speak_first(peer: socket.socket) -> None:
        peer.sendall(b"first")
        peer.shutdown(socket.SHUT_WR)
        late.append(len(read_all(peer)))

    counting = servers.raw(lambda peer: peer.sendall(b"%d" % len(read_all(peer))))
    speaking = servers.raw(speak_first)
    box = sbx.create(f"--allow-host={API}:{counting}", f"--allow-host={API}:{speaking}")

    script = f"""
peer = tunnel("{API}:{counting}")
peer.sendall(bytes(5000000))
peer.shutdown(socket.SHUT_WR)
assert read_all(peer) == b"5000000"
peer = tunnel("{API}:{speaking}")
assert read_all(peer) == b"first"
peer.sendall(bytes(5000000))
os._exit(0)
"""
    python(box, script)
    eventually(lambda: late == [5000000])


def test_upgraded_connection_becomes_a_tunnel(sbx: Sbx, servers: Servers) -> None:
    def upgrade(peer: socket.socket) -> None:
        assert "Upgrade: echo" in read_head(peer)
        peer.sendall(b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n")
        copy(peer, peer)

    port = servers.raw(upgrade)
    head = f"GET http://{API}:{port}/ HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nping"
    script = f"peer = ask({head.encode()!r}); peer.shutdown(1); print(read_all(peer).decode())"
    reply = python(sbx.create("--allow-host", f"{API}:{port}"), script).out
    assert reply.startswith("HTTP/1.1 101") and reply.endswith("\r\n\r\nping")


def test_stalled_connections_delay_no_other(sbx: Sbx, servers: Servers, www: Path) -> None:
    port, _ = servers.web(www)
    script = f"""
stalled = [ask(b"GET http://") for _ in range(300)]
print(read_all(ask(b"GET http://{API}:{port}/hi HTTP/1.0\\r\\n\\r\\n")).decode())
"""
    assert python(sbx.create("--allow-host", f"{API}:{port}"), script).out.endswith("hi")


@pytest.mark.once
def test_a_full_proxy_accepts_again_when_connections_end(
    sbx: Sbx, servers: Servers, www: Path
) -> None:
    port, _ = servers.web(www)
    script = f"""
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
stalled = [ask(b"GET http://") for _ in range(1100)]
waiting = ask(b"GET http://{API}:{port}/hi HTTP/1.0\\r\\n\\r\\n")
for peer in stalled[:200]:
    peer.close()
print(read_all(waiting).decode())
"""
    assert python(sbx.create("--allow-host", f"{API}:{port}"), script).out.endswith("hi")


def test_the_hosts_own_proxy_is_used(sbx: Sbx, servers: Servers, www: Path) -> None:
    port, _ = servers.web(www)
    heads: list[str] = []

    def upstream(peer: socket.socket) -> None:
        heads.append(read_head(peer))
        if not heads[-1].startswith("CONNECT"):
            peer.sendall(b"HTTP/1.1 200 OK\r\n\r\nfrom upstream")
            return
        with socket.create_connection(("192.0.2.10", port)) as server:
            peer.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=[peer, server], daemon=True).start()
            copy(server, peer)

    proxy = f"http://me:hunter2@localhost:{servers.raw(upstream)}"
    env = {"http_proxy": proxy, "HTTPS_PROXY": proxy, "no_proxy": API}
    box = sbx.create("--allow-host", f"*.example.test:{port}")
    far = f"http://far.example.test:{port}/hi"

    assert box.sh(f"curl -s {far}; curl -sp {far}", env=env).out == "from upstreamhi"
    assert box.sh(f"curl -s http://{API}:{port}/hi", env=env).out == "hi"
    assert status_of(box, f"http://other.test:{port}/", env=env) == "403"
    assert status_of(box, f"http://inner.example.test:{port}/", env=env) == "403"
    assert status_of(box, f"http://{API}:{port}/", env={"all_proxy": "socks5://a.test"}) == "502"
    assert "hunter2" not in box.sh("env", env=env).out
    assert ["Proxy-Authorization: Basic bWU6aHVudGVyMg==" in head for head in heads] == [True] * 2


def needs_the_rule(sbx: Sbx, port: int, script: str) -> str:
    refused = sbx.run(script, "--discard", "--json", "--allow-host", "other.test", status=None)
    assert refused.status != 0
    assert f"registry.test:{port}" in [denial["target"] for denial in refused.json()["denials"]]
    return sbx.run(script, "--discard", "--allow-host", f"registry.test:{port}").out


@pytest.mark.once
def test_git_clones_over_tls(sbx: Sbx, servers: Servers, www: Path, project: Path) -> None:
    git("clone", "--quiet", "--bare", project, www / "repo.git")
    git("update-server-info", cwd=www / "repo.git")
    port, _ = servers.web(www, certificate(project, "registry.test"))

    script = f"""
        export GIT_SSL_CAINFO=$PWD/registry.test.crt
        git clone -q https://registry.test:{port}/repo.git /tmp/clone && cat /tmp/clone/README
    """
    assert needs_the_rule(sbx, port, script) == "hello"


@pytest.mark.once
def test_pip_installs(sbx: Sbx, servers: Servers, www: Path, project: Path) -> None:
    (www / "simple/demo").mkdir(parents=True)
    with zipfile.ZipFile(www / "simple/demo/demo-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("demo.py", "print('installed')")
        metadata = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0"
        wheel.writestr("demo-1.0.dist-info/METADATA", metadata)
        wheel.writestr("demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("demo-1.0.dist-info/RECORD", "")
    port, _ = servers.web(www, certificate(project, "registry.test"))

    script = f"""
        export PIP_CONFIG_FILE=/dev/null PIP_CERT=registry.test.crt PIP_DISABLE_PIP_VERSION_CHECK=1
        python3 -m pip install -q --retries 0 -t lib -i https://registry.test:{port}/simple demo
        python3 lib/demo.py
    """
    assert needs_the_rule(sbx, port, script) == "installed"


@pytest.mark.once
def test_npm_installs(sbx: Sbx, servers: Servers, www: Path) -> None:
    port, _ = servers.web(www)
    registry = f"http://registry.test:{port}"
    package = {"name": "demo", "version": "1.0.0"}
    with tarfile.open(www / "demo.tgz", "w:gz") as archive:
        files = {"package.json": json.dumps(package), "index.js": "console.log('installed')"}
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    versions = {"1.0.0": {**package, "dist": {"tarball": f"{registry}/demo.tgz"}}}
    (www / "demo").write_text(json.dumps({"name": "demo", "versions": versions}))

    script = f"""
        npm install --silent --no-audit --no-update-notifier --registry {registry} demo@1.0.0
        node node_modules/demo
    """
    assert needs_the_rule(sbx, port, script) == "installed"


@pytest.mark.once
@pytest.mark.skipif("SBX_TEST_NODE" not in os.environ, reason="SBX_TEST_NODE names no Node 24")
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_node_fetches(sbx: Sbx, servers: Servers, www: Path, project: Path, scheme: str) -> None:
    node = Path(os.environ["SBX_TEST_NODE"])
    tls = certificate(project, "registry.test")
    port, _ = servers.web(www, tls) if scheme == "https" else servers.web(www)
    sbx.policy += ["--read", str(node.parents[1]), "--env", f"NODE_EXTRA_CA_CERTS={tls[0]}"]

    program = f"""
        const reply = await fetch('{scheme}://registry.test:{port}/hi')
        console.log(await reply.text())
        process.exitCode = reply.ok ? 0 : 1
    """
    assert needs_the_rule(sbx, port, f'{node} --input-type=module -e "{program}"') == "hi"


def sandbox_with_secret(sbx: Sbx, url: str, *options: str) -> Sandbox:
    secret = dict(source="REAL", url=url, header="Authorization", prefix="Bearer ", url_env="URL")
    sbx.config({"plugins": {"pdf": {"grants": {"secrets": {"KEY": secret}}}}})
    return sbx.create("--plugin", "pdf", "--secret", "KEY", *options, env={"REAL": "at-creation"})


@pytest.mark.parametrize("net", ["none", "host"])
def test_secret_is_added_outside(
    sbx: Sbx, servers: Servers, www: Path, tmp_path: Path, net: str
) -> None:
    tls = certificate(tmp_path, API)
    port, seen = servers.web(www, tls)
    box = sandbox_with_secret(sbx, f"https://{API}:{port}", "--net", net)
    env = {"REAL": "hunter2", "SSL_CERT_FILE": tls[0]}

    script = """
        curl -s -H "Authorization: Bearer $KEY" -H 'Host: other.test' "$URL/hi"
        env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true
    """
    output = box.sh(script, env=env).out
    assert output.startswith("hi") and "hunter2" not in output
    assert seen[0].headers.get_all("Authorization") == ["Bearer hunter2"]
    assert seen[0].headers.get_all("Host") == [f"{API}:{port}"]

    assert status_of(box, '"$URL/dir"', env=env) == "301"
    assert status_of(box, '-X TRACE "$URL/hi"', env=env) == "403"
    assert status_of(box, '"${URL%/*}/hi"', env=env) == "400"
    assert len(seen) == 2
    run("grep", "-rqs", "-e", "hunter2", "-e", "at-creation", sbx.state, status=1)
    assert "REAL" in box.sh("true", status=125).err
    assert "hunter2" not in box.sh("true", env={"REAL": "hunter2\r\nX: y"}, status=125).err


@pytest.mark.once
@pytest.mark.parametrize(
    ("target", "answer", "cause"),
    [
        (f"GET http://{API}/", "HTTP/1.1 407 Who", "answered 407"),
        (f"GET http://{API}/", "HTTP/1.1 101 Switching\r\nUpgrade: other", "unasked"),
        (f"CONNECT {API}:80", "HTTP/1.1 403 No", "answered 403"),
        (f"CONNECT {API}:80", "nonsense", "no valid answer"),
    ],
)
def test_a_bad_answer_of_the_hosts_proxy_is_a_502_with_its_cause(
    sbx: Sbx, servers: Servers, target: str, answer: str, cause: str
) -> None:
    port = servers.raw(lambda peer: read_head(peer) and peer.sendall(f"{answer}\r\n\r\n".encode()))
    env = dict.fromkeys(["http_proxy", "https_proxy"], f"http://localhost:{port}")
    script = f"print(read_all(ask(b'{target} HTTP/1.1\\r\\n\\r\\n')).decode())"
    reply = python(sbx.create("--allow-host", API), script, env=env).out
    assert reply.startswith("HTTP/1.1 502 ") and cause in reply


def test_secret_goes_to_no_server_that_fails_verification(
    sbx: Sbx, servers: Servers, www: Path, tmp_path: Path
) -> None:
    tls = certificate(tmp_path, "other.test")
    port, seen = servers.web(www, tls)
    trusting = {"REAL": "hunter2", "SSL_CERT_FILE": tls[0]}

    wrong_name = sandbox_with_secret(sbx, f"https://{API}:{port}")
    assert status_of(wrong_name, '"$URL/hi"', env=trusting) == "502"
    box = sandbox_with_secret(sbx, f"https://other.test:{port}")
    assert "SSL_CERT_FILE" in box.sh('curl -s "$URL/hi"', env={"REAL": "hunter2"}).out
    assert not seen
    assert status_of(box, '"$URL/hi"', env=trusting) == "200"


def test_request_with_a_secret_streams_both_ways(
    sbx: Sbx, servers: Servers, www: Path, tmp_path: Path
) -> None:
    tls = certificate(tmp_path, API)
    port, _ = servers.web(www, tls)
    script = """
client = http.client.HTTPConnection(*address("URL"))
client.putrequest("POST", urllib.parse.urlsplit(os.environ["URL"]).path)
client.putheader("Transfer-Encoding", "chunked")
client.endheaders()
peer = client.sock.dup()
response = client.getresponse()
for piece in b"first", os.urandom(3000000), b"last":
    peer.sendall(b"%x\\r\\n%s\\r\\n" % (len(piece), piece))
    assert response.read(len(piece)) == piece
peer.sendall(b"0\\r\\n\\r\\n")
assert response.read() == b""
"""
    box = sandbox_with_secret(sbx, f"https://{API}:{port}")
    python(box, script, env={"REAL": "hunter2", "SSL_CERT_FILE": tls[0]})


def test_forward_reaches_one_port_of_the_host(sbx: Sbx, servers: Servers, www: Path) -> None:
    port, _ = servers.web(www)
    box = sbx.create("--forward", f"80:{port}")

    box.refused(f"curl -sv http://127.0.0.1:{port}/hi", ECONNREFUSED, on_host)
    for _ in range(2):
        assert box.sh("curl -s http://127.0.0.1/hi").out == "hi"
        sbx("stop", box)


def test_each_of_many_forwards_reaches_its_own_port(sbx: Sbx, servers: Servers) -> None:
    numbers = range(20)  # more descriptors than one message can carry
    ports = [servers.raw(lambda peer, n=n: peer.sendall(b"%d" % n)) for n in numbers]
    box = sbx.create(*(f"--forward={8000 + n}:{ports[n]}" for n in numbers))

    script = f"""
for n in {numbers}:
    print(read_all(socket.create_connection(("127.0.0.1", 8000 + n))).decode())
"""
    assert python(box, script).out.split() == [str(n) for n in numbers]


@pytest.mark.parametrize("inner", ["127.0.0.1", "::1"])
def test_publish_listens_on_the_hosts_loopback_alone(sbx: Sbx, inner: str) -> None:
    port = free_port()
    box = sbx.create("--publish", f"{port}:3000")
    sbx("exec", box, "--detach", "--", "python3", "-m", "http.server", "-b", inner, "3000")

    eventually(lambda: run("curl", "-s", f"127.0.0.1:{port}/README", status=None).out == "hello")
    run("curl", "-s", f"192.0.2.10:{port}/README", status=7)
    sbx("stop", box)
    eventually(lambda: run("curl", "-s", f"127.0.0.1:{port}/", status=None).status == 7)


def test_taken_port_fails_the_launch(sbx: Sbx) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        box = sbx.create("--publish", f"{port}:3000")
        error = box.sh("echo ran", status=125).err
        assert str(port) in error and "--publish" in error
    assert box.sh("echo ran").out == "ran"


def proxies_in_our_network() -> list[Path]:
    """A proxy's /proc entries are closed to an ordinary user, but for a few such as these."""
    ours = os.stat("/proc/self/net/dev").st_ino
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if "(sbx-proxy) S" in (process / "stat").read_text():
                found += [process] if (process / "net/dev").stat().st_ino == ours else []
        except OSError:
            continue
    return found


def test_proxy_is_confined_and_ends_with_its_launcher(sbx: Sbx) -> None:
    eventually(lambda: not proxies_in_our_network())
    launcher = sbx.start("run", "--allow-host", API, "--", "sleep", "600")

    def is_confined(process: Path) -> bool:
        status = (process / "status").read_text()
        return "Seccomp:\t2" in status and "CapEff:\t0000000000000000" in status

    eventually(lambda: any(map(is_confined, proxies_in_our_network())))
    launcher.kill()
    eventually(lambda: not proxies_in_our_network())
