"""Reaching allowed hosts by name with no proxy variable, and trusting them as the caller does."""

import json
import socket
import struct
import threading
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, eventually, run, write_files
from harness.namespaces import as_restricted_user
from harness.servers import Servers, certificate, copy, read_head

API = "api.example.test"
CURL = "curl -sS -m 20 --noproxy '*'"


def logged(box: Sandbox) -> set[tuple[str, str]]:
    entries = map(json.loads, box.sbx("log", box, "--json").out.splitlines())
    return {(entry["target"], entry["rule"]) for entry in entries}


def test_only_an_allowed_name_at_its_port_is_reached(sbx: Sbx, servers: Servers, www: Path) -> None:
    (port, seen), (other, unseen), (third, _) = (servers.web(www) for _ in range(3))
    box = sbx.create(f"--allow-host=*.example.test:{port}", f"--allow-host=other.test:{other}")

    box.refused(f"{CURL} http://example.test:{port}/hi", "allow-host")
    box.refused(f"{CURL} http://{API}:{other}/hi", "allow-host")
    box.refused(f"{CURL} http://inner.example.test:{port}/hi", "private-address")
    assert not seen and not unseen
    # No listener has this port, so the kernel's refusal and the entry in the log are apart.
    job = box.sbx.start("exec", box, "--", "sh", "-c", f"{CURL} {API}:{third}; sleep 600")
    eventually(lambda: (f"{API}:{third}", "allow-host") in logged(box))
    job.kill()

    both = f"{CURL} http://API.Example.test.:{port}/hi http://other.test:{other}/hi"
    assert box.sh(both).out == "hihi"
    inward = box.fork("--allow-host", f"127.0.0.1:{port}")
    assert inward.sh(f"{CURL} http://inner.example.test:{port}/hi").out == "hi"


@pytest.mark.root
def test_each_provider_resolves_names_and_passes_no_query_on(
    sbx: Sbx, provider: str, servers: Servers, www: Path
) -> None:
    port, _ = servers.web(www)
    asked = servers.dns("192.0.2.10")
    box = sbx.create("--allow-host", f"far.test:{port}")

    box.refused(f"busybox wget -Y off -qO- http://leak.test:{port}/hi", "allow-host")
    assert box.sh(f"busybox wget -Y off -qO- http://far.test:{port}/hi").out == "hi"
    assert asked == ["far.test"]


def test_java_and_ssh_reach_their_host(
    sbx: Sbx, servers: Servers, www: Path, project: Path
) -> None:
    port, _ = servers.web(www)
    greetings: list[bytes] = []

    def greet(peer: socket.socket) -> None:
        peer.sendall(b"SSH-2.0-mock\r\n")
        greetings.append(peer.makefile("rb").readline())

    ssh_port = servers.raw(greet)
    (project / "Get.java").write_text(
        "class Get { public static void main(String[] url) throws Exception {"
        " new java.net.URI(url[0]).toURL().openStream().transferTo(System.out); } }"
    )
    box = sbx.create(f"--allow-host={API}:{port}", f"--allow-host={API}:{ssh_port}")

    assert box.sh(f"java Get.java http://{API}:{port}/hi").out == "hi"
    ssh = box.sh(f"ssh -v -F none -p {ssh_port} {API} 2>&1", status=255).out
    assert "remote software version mock" in ssh
    assert greetings[0].startswith(b"SSH-2.0-OpenSSH")


def test_server_inside_keeps_the_port_of_an_allowed_host(
    sbx: Sbx, servers: Servers, www: Path
) -> None:
    port, _ = servers.web(www)
    box = sbx.create("--allow-host", f"{API}:{port}", "--allow-host", "other.test")
    script = f"""
import socket, subprocess
with socket.create_server(("0.0.0.0", {port})) as own:
    subprocess.run("{CURL} http://{API}:{port}/hi", shell=True, check=True)
    socket.create_connection((socket.gethostname(), {port}))
    own.accept()
socket.create_connection(("other.test", 443))
"""
    assert sbx("exec", box, "--timeout", "30", "--", "python3", "-c", script).out == "hi"


def test_each_command_goes_through_its_own_callers_proxy(
    sbx: Sbx, servers: Servers, www: Path
) -> None:
    port, _ = servers.web(www)
    heads: list[str] = []

    def upstream(peer: socket.socket) -> None:
        heads.append(read_head(peer))
        with socket.create_connection(("192.0.2.10", port)) as server:
            peer.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=[peer, server], daemon=True).start()
            copy(server, peer)

    env = {"https_proxy": f"http://localhost:{servers.raw(upstream)}"}
    box = sbx.create("--allow-host", f"*.example.test:{port}")
    fetch = f"{CURL} http://{API}:{port}/hi"
    waiting = f"touch /tmp/up; until test -e /tmp/go; do sleep 0.05; done; {fetch}"
    first = sbx.start("exec", box, "--timeout", "60", "--", "sh", "-c", waiting)
    box.sh("until test -e /tmp/up; do sleep 0.05; done")

    assert box.sh(f"{CURL} http://far.example.test:{port}/hi", env=env).out == "hi"
    assert box.sh(fetch, env={"all_proxy": "socks5://a.test"}, status=None).status != 0
    box.sh("touch /tmp/go")
    assert first.wait() == 0
    assert [head.split()[1] for head in heads] == [f"far.example.test:{port}"]


@pytest.mark.parametrize("options", [[], ["--allow-host", API]], ids=["closed", "open"])
def test_malformed_query_gets_no_reply_and_stops_nothing(sbx: Sbx, options: list[str]) -> None:
    def query(number: int, name: bytes, flags: int = 0x100, count: int = 1) -> bytes:
        return struct.pack("!6H", number, flags, count, 0, 0, 0) + name + b"\0\0\1\0\1"

    good = b"\4good\4test"
    dropped = [b"", query(1, good)[:-1], query(2, b"\xc0\x0c"), query(3, b"\1a" * 128)]
    dropped += [query(4, good, flags=0x8000), query(5, good, count=2), query(6, b"\x3fshort")]
    unknown = [query(7, b"\x0bapi.example\4test"), query(8, b"\2\x1b[\4test"), query(9, good)]
    script = f"""
import socket
peer = socket.socket(type=socket.SOCK_DGRAM)
peer.connect((open("/etc/resolv.conf").read().split()[1], 53))
for query in {dropped + unknown!r}: peer.send(query)
for _ in range(3): print(*peer.recv(512)[1:4:2])
"""
    box = sbx.create(*options)

    replies = sbx("exec", box, "--timeout", "30", "--", "python3", "-c", script).out
    assert replies.splitlines() == [f"{number} {0x83}" for number in (7, 8, 9)]
    assert logged(box) == {("good.test", "allow-host")}


def test_hint_names_every_refused_host_and_its_profile(sbx: Sbx) -> None:
    names = [f"host{number}.test" for number in range(5)]
    script = f"getent hosts registry.npmjs.org {' '.join(names)}"
    box = sbx.create()

    lines = box.sh(script, status=2).err.splitlines()
    packages, others = [line for line in lines if "while this runs" not in line]
    assert "--allow-host registry.npmjs.org, or --profile node" in packages
    assert "use " + " ".join(f"--allow-host {name}" for name in names) + ";" in others
    assert f"`sbxctl allow {box} {' '.join(names)}`" in others
    assert "for this sandbox" not in sbx.run(script, status=2).err + box.sh(f"{script} || true").err


def test_own_names_resolve_and_are_not_refused(sbx: Sbx) -> None:
    box = sbx.create("--allow-host", "localhost:8080")
    names = ["localhost", "app.localhost", "inner.example.test", socket.gethostname()]

    for name in names:
        assert box.sh(f"getent ahostsv4 {name}").out.startswith("127.")
    assert not logged(box)


@pytest.mark.root
@pytest.mark.parametrize(
    "setup",
    [
        "mkdir /run/r; echo nameserver 192.0.2.1 >/run/r/stub; ln -s ../run/r/stub resolv.conf",
        "ln -s /run/gone/resolv.conf resolv.conf",
        "rm hosts nsswitch.conf",
        "echo 'hosts: files mdns4_minimal [UNAVAIL=return] resolve' >nsswitch.conf",
    ],
    ids=["stub", "dangling", "missing", "no-dns"],
)
def test_names_resolve_whatever_the_hosts_files_say(sbx: Sbx, setup: str) -> None:
    machine = (
        "mount -t tmpfs tmpfs /run; mkdir /run/upper /run/work\n"
        "mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work overlay /etc\n"
        f"(cd /etc; rm -f resolv.conf; {setup})"
    )
    script = f"getent hosts {API} localhost $(uname -n) && ! getent hosts other.test"
    box = sbx.create("--allow-host", API)

    box.sh(script, mounts=machine)
    assert logged(box) == {("other.test", "allow-host")}


def test_callers_authority_is_trusted_and_its_key_stays_outside(
    sbx: Sbx, servers: Servers, www: Path, home: Path
) -> None:
    (home / "certs").mkdir()
    cert, key = certificate(home / "certs", API)
    port, _ = servers.web(www, tls=(cert, key))
    run("openssl", "rehash", home / "certs")
    both = home / "both.pem"
    both.write_text(f"hunter2\n{key.read_text()}{cert.read_text()}")
    box = sbx.create("--allow-host", f"{API}:{port}")
    url = f"https://{API}:{port}/hi"
    python = f"python3 -c 'import urllib.request as u; print(u.urlopen(\"{url}\").read().decode())'"
    node = f"node -e 'fetch(\"{url}\").then(r => r.text()).then(console.log)'"

    for variable, value, script in [
        ("CURL_CA_BUNDLE", both, f"{CURL} {url}"),
        ("NODE_EXTRA_CA_CERTS", both, node),
        ("SSL_CERT_FILE", both, python),
        ("SSL_CERT_DIR", f"/nowhere:{home}/certs", python),
    ]:
        assert box.sh(script, env={variable: str(value)}).out.strip() == "hi"
    box.sh(f"{CURL} {url}", status=60)

    env = {"PIP_CERT": str(both), "SSL_CERT_DIR": str(home / "certs"), "DENO_CERT": str(key)}
    assert box.sh('cat "$PIP_CERT"', env=env).out == cert.read_text().strip()
    box.sh('test -z "$DENO_CERT"', env=env)
    box.sh("grep -r -e PRIVATE -e hunter2 /run/sbx/certificates ~", env=env, status=1)


def test_an_authority_that_only_a_tools_settings_name_is_trusted(
    sbx: Sbx, servers: Servers, www: Path, home: Path
) -> None:
    cert, key = certificate(home, API)
    port, _ = servers.web(www, tls=(cert, key))
    write_files(www, {"repo/info/refs": "", "repo/HEAD": "ref: refs/heads/main\n", "-/ping": "{}"})
    box = sbx.create("--allow-host", f"{API}:{port}")
    url = f"https://{API}:{port}"
    scripts = [f"git ls-remote {url}/repo", f"npm ping --fetch-retries 0 --registry {url}"]
    for script in scripts:
        assert "certificate" in box.sh(script, status=None).err

    run("git", "config", "--global", "http.sslCAInfo", f"~/{cert.name}")
    write_files(home, {".npmrc": f"cafile={cert}\n", ".config/pip/pip.conf": f"[global]\ncert = {cert}\n",
                       ".cargo/config.toml": f'[http]\ncainfo = "{cert}"\n'})
    for script in [*scripts, f'{CURL} --cacert "$PIP_CERT" {url}/hi', f'{CURL} --cacert "$CARGO_HTTP_CAINFO" {url}/hi']:
        box.sh(script)


def test_no_address_is_given_to_two_names(sbx: Sbx) -> None:
    script = """
import socket
found = [socket.gethostbyname(f"n{number}.example.test") for number in range(4095)]
assert len(set(found)) == len(found) and socket.gethostbyname("n0.example.test") == found[0]
socket.gethostbyname("one-more.example.test")
"""
    box = sbx.create("--allow-host", "*.example.test")

    assert "Temporary failure" in sbx("exec", box, "--", "python3", "-c", script, status=1).err


def test_proxy_variables_work_where_no_gateway_can_be_made(
    sbx: Sbx, servers: Servers, www: Path
) -> None:
    port, _ = servers.web(www)
    one_network = as_restricted_user("echo 1 >/proc/sys/user/max_net_namespaces")
    url = f"http://{API}:{port}/hi"
    command = [f"--allow-host={API}:{port}", "--", "sh", "-c", f"curl -s {url}; {CURL} {url}"]

    done = run(*one_network, sbx.program, "run", *command, status=6)
    assert done.out == "hi"
    assert "only programs that read the proxy variables" in done.err
    assert "--allow-host" not in done.err


def test_commands_that_start_together_each_reach_the_host(
    sbx: Sbx, servers: Servers, www: Path
) -> None:
    port, seen = servers.web(www)
    box = sbx.create("--allow-host", f"{API}:{port}")
    fetch = ["exec", box, "--", "sh", "-c", f"{CURL} -o /dev/null http://{API}:{port}/hi"]

    commands = [sbx.start(*fetch) for _ in range(12)]
    assert [command.wait() for command in commands] == [0] * 12
    assert len(seen) == 12
