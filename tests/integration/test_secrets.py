"""`--secret NAME@HOST`: where the value goes, and where it does not."""

import base64
import json
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Result, Sandbox, Sbx, eventually, run, write_files
from harness.servers import Servers, Web, certificate, read_head

API, OTHER = "api.example.test", "other.test"
VALUE = "made-up-key-5309"
STARS = "*" * len(VALUE)
BEARER = '-H "Authorization: Bearer $TOKEN"'
BOTH_WAYS = pytest.mark.parametrize("curl", ["curl", "curl --noproxy '*'"])

# What a Python script inside starts with. It reads no proxy variable.
CLIENT = f"""
import http.client, os, socket, ssl, urllib.parse
token, port = os.environ["TOKEN"], int(os.environ["PORT"])
client = http.client.HTTPSConnection("{API}", port)
def secured(name="{API}"):
    peer = socket.create_connection(("{API}", port))
    context = ssl.create_default_context()
    context.check_hostname = name == "{API}"
    return context.wrap_socket(peer, server_hostname=name)
"""


def python(box: Sandbox, port: int, script: str) -> Result:
    options = ["--timeout", "30", "--env", f"PORT={port}"]
    return box.sbx("exec", box, *options, "--", "python3", "-c", CLIENT + script)


def basic(credentials: str) -> str:
    return "Basic " + base64.b64encode(credentials.encode()).decode()


class Hosts(Servers):
    """Servers with TLS, which sbx's caller trusts."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.www = directory / "www"
        self.tls = {name: certificate(directory, name) for name in [API, OTHER]}
        write_files(self.www, {"hi": "hi"})

    def site(self, name: str = API) -> tuple[int, list[Web]]:
        return self.web(self.www, self.tls[name])


@pytest.fixture
def hosts(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Hosts]:
    with Hosts(tmp_path) as started:
        monkeypatch.setenv("TOKEN", VALUE)
        monkeypatch.setenv("SSL_CERT_FILE", str(started.tls[API][0]))
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(started.tls[OTHER][0]))
        yield started


@BOTH_WAYS
def test_value_reaches_its_host_and_never_the_sandbox(sbx: Sbx, hosts: Hosts, curl: str) -> None:
    port, seen = hosts.site()
    box = sbx.create("--secret", f"TOKEN@{API}:{port}")
    url = f"https://{API}:{port}/hi"

    script = f"""
        {curl} -sSf --http2 {BEARER} -H "X-Keys: $TOKEN,$TOKEN" {url} "{url}?$TOKEN"
        {curl} -sSf -u "me:$TOKEN" {url}
        {curl} -sSf -u me:own {url}
        env; cat /proc/[0-9]*/environ /run/sbx/trust/*.pem 2>/dev/null || true
    """
    output = box.sh(script).out
    assert output.startswith("hihihihi") and VALUE not in output and "PRIVATE KEY" not in output
    assert [request.headers["Authorization"] for request in seen] == [
        f"Bearer {VALUE}",
        f"Bearer {VALUE}",
        basic(f"me:{VALUE}"),
        basic("me:own"),
    ]
    assert seen[0].headers["X-Keys"] == f"{VALUE},{VALUE}"
    assert "sbx-placeholder-" in seen[1].path
    run("grep", "-rqs", "-e", VALUE, "-e", "PRIVATE KEY", sbx.state, status=1)


@BOTH_WAYS
def test_redirect_takes_only_the_placeholder_along(sbx: Sbx, hosts: Hosts, curl: str) -> None:
    other_port, seen = hosts.site(OTHER)
    heads = []

    def redirect(peer: socket.socket) -> None:
        heads.append(read_head(peer))
        location = f"Location: https://{OTHER}:{other_port}/hi"
        peer.sendall(f"HTTP/1.1 302 Found\r\n{location}\r\nContent-Length: 0\r\n\r\n".encode())

    port = hosts.raw(redirect, hosts.tls[API])
    box = sbx.create("--secret", f"TOKEN@{API}:{port}", "--allow-host", f"{OTHER}:{other_port}")

    result = box.sh(f"{curl} -sSfv --location-trusted {BEARER} https://{API}:{port}/")
    assert result.out == "hi" and VALUE in heads[0]
    assert seen[0].headers["Authorization"] == "Bearer " + box.sh("echo $TOKEN").out
    assert f"issuer: CN={OTHER}" in result.err, "the other host's TLS is its own"


def test_each_host_gets_its_own_secrets(sbx: Sbx, hosts: Hosts) -> None:
    (port, seen), (other_port, other_seen) = hosts.site(), hosts.site(OTHER)
    second_port, second_seen = hosts.site()
    api, other, second = f"{API}:{port}", f"{OTHER}:{other_port}", f"{API}:{second_port}"
    secrets = [f"--secret={text}" for text in [f"TOKEN@{api}", f"TOKEN@{other}", f"MORE@{api}"]]

    urls = " ".join(f"https://{host}/hi" for host in [api, other, second])
    script = f'curl -sSf -H "X: $TOKEN $MORE" {urls}'
    sbx.run(script, *secrets, "--allow-host", second, env={"MORE": "more"})
    assert seen[0].headers["X"] == f"{VALUE} more"
    assert other_seen[0].headers["X"].startswith(f"{VALUE} sbx-placeholder-")
    assert second_seen[0].headers["X"].count("sbx-placeholder-") == 2


def test_request_never_gets_the_value_of_another_command(sbx: Sbx, hosts: Hosts) -> None:
    port, seen = hosts.site()
    box = sbx.create("--secret", f"TOKEN@{API}:{port}")
    url, direct = f"https://{API}:{port}/hi", "curl -sS --noproxy '*'"
    script = f"""
        until test -e /tmp/go; do sleep .05; done
        curl -sS {BEARER} {url}; {direct} {url}; {direct} {BEARER} {url}
        until test -e /tmp/again; do sleep .05; done
        {direct} {BEARER} {url}
    """
    job = box.sh(script, "--detach").out
    newer = box.sh("touch /tmp/go; sleep 60", "--detach", env={"TOKEN": "another-value"}).out
    eventually(lambda: "different values" in sbx("output", job).out)
    sbx("kill", newer)
    box.sh("touch /tmp/again")
    sbx("wait", job)
    sent = [request.headers["Authorization"] for request in seen]
    assert sent == [f"Bearer {VALUE}", None, f"Bearer {VALUE}"]


def test_request_for_another_host_is_not_sent(sbx: Sbx, hosts: Hosts) -> None:
    port, seen = hosts.site()
    box = sbx.create("--secret", f"TOKEN@{API}:{port}", "--allow-host", f"{OTHER}:{port}")
    curl = f"curl -sSf {BEARER} https://{API}:{port}/hi"

    for option in [
        f"-H 'Host: {OTHER}:{port}'",
        f"--request-target https://{OTHER}:{port}/hi",
        f"--request-target http://{API}:{port}/hi",
        "-X TRACE",
        "-X CONNECT",
    ]:
        box.refused(f"{curl} {option}", "secret")
    assert not seen
    assert box.sh(f"{curl} --request-target https://{API}:{port}/hi").out == "hi"

    script = f"""
peer = secured("{OTHER}")
assert peer.getpeercert()["subjectAltName"] == (("DNS", "{API}"),)
peer.sendall(b"GET /hi HTTP/1.0\\r\\n\\r\\n")
assert peer.makefile().read().endswith("hi")
"""
    python(box, port, script)
    assert seen[1].headers["Host"] == f"{API}:{port}"


def test_value_never_travels_without_verified_tls(sbx: Sbx, hosts: Hosts) -> None:
    plain_port, plain_seen = hosts.web(hosts.www)
    wrong_port, wrong_seen = hosts.site(OTHER)
    port, seen = hosts.site()
    box = sbx.create(*[f"--secret=TOKEN@{API}:{each}" for each in [plain_port, wrong_port, port]])

    assert box.sh(f"curl -sS {BEARER} http://{API}:{plain_port}/hi").out == "hi"
    assert "sbx-placeholder-" in plain_seen[0].headers["Authorization"]
    assert "mismatch" in box.sh(f"curl -sS {BEARER} https://{API}:{wrong_port}/hi").out
    fetch = f"curl -sS {BEARER} https://{API}:{port}/hi"
    assert "not trusted" in box.sh(fetch, env={"SSL_CERT_FILE": ""}).out
    assert not wrong_seen and not seen
    assert box.sh(fetch).out == "hi"


@pytest.mark.parametrize("framing", ["length", "chunks", "close"])
def test_echo_of_the_value_is_starred_out(sbx: Sbx, hosts: Hosts, framing: str) -> None:
    def echo(peer: socket.socket) -> None:
        fields = dict(line.split(": ") for line in read_head(peer).splitlines()[1:-1])
        body = " ".join(fields[name] for name in ["Accept-Encoding", "Authorization", "X"]).encode()
        peer.sendall(f"HTTP/1.1 400 {fields['X']}\r\nEcho: {fields['X']}\r\n".encode())
        if framing == "chunks":
            chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body)
            peer.sendall(b"Transfer-Encoding: chunked\r\n\r\n%s0\r\nT: %s\r\n\r\n" % (chunks, body))
        else:
            length = b"Content-Length: %d\r\n" % len(body) if framing == "length" else b""
            peer.sendall(length + b"\r\n" + body)

    port = hosts.raw(echo, hosts.tls[API])
    script = f'curl -sSi --compressed -u "me:$TOKEN" -H "X: $TOKEN" https://{API}:{port}/'
    output = sbx.run(script, "--secret", f"TOKEN@{API}:{port}").out
    encoded = "*" * len(base64.b64encode(f"me:{VALUE}".encode()))
    assert VALUE not in output and f"400 {STARS}" in output and f"Echo: {STARS}" in output
    assert output.endswith(f"identity Basic {encoded} {STARS}")


def test_bodies_stream_both_ways_on_a_kept_connection(sbx: Sbx, hosts: Hosts) -> None:
    port, seen = hosts.site()
    script = """
client.putrequest("POST", "/")
client.putheader("Transfer-Encoding", "chunked")
client.endheaders()
peer, response = client.sock, client.getresponse()
for piece in b"first", os.urandom(100000) + b".", b"last":
    peer.sendall(b"%x\\r\\n%s\\r\\n" % (len(piece), piece))
    assert response.read(len(piece)) == piece
peer.sendall(b"0\\r\\n\\r\\n")
assert response.read() == b""

client.request("GET", "/hi", headers={"X": token})
assert client.getresponse().read() == b"hi"
peer, body = client.sock, os.urandom(5000000)
client.request("POST", "/", body)
assert client.sock is peer and client.getresponse().read() == body

peer = secured()
peer.sendall(b"POST / HTTP/1.1\\r\\nExpect: 100-continue\\r\\nContent-Length: 1\\r\\n\\r\\n")
assert peer.recv(100).startswith(b"HTTP/1.1 100 ")
"""
    python(sbx.create("--secret", f"TOKEN@{API}:{port}"), port, script)
    assert seen[1].headers["X"] == VALUE


def test_websocket_passes(sbx: Sbx, hosts: Hosts) -> None:
    heads = []

    def upgrade(peer: socket.socket) -> None:
        heads.append(read_head(peer))
        peer.sendall(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n\x81\0")
        while data := peer.recv(1 << 16):
            peer.sendall(data)

    port = hosts.raw(upgrade, hosts.tls[API])
    script = """
peer = secured()
fields = f"Upgrade: websocket\\r\\nConnection: Upgrade\\r\\nAuthorization: Bearer {token}"
peer.sendall(f"GET / HTTP/1.1\\r\\n{fields}\\r\\n\\r\\n".encode())
reader = peer.makefile("rb")
assert b" 101 " in b"".join(iter(reader.readline, b"\\r\\n")) and reader.read(2) == b"\\x81\\0"
for frame in b"\\x89\\x80mask", os.urandom(70000):
    peer.sendall(frame)
    assert reader.read(len(frame)) == frame
"""
    python(sbx.create("--secret", f"TOKEN@{API}:{port}"), port, script)
    assert f"Bearer {VALUE}" in heads[0] and "Upgrade: websocket" in heads[0]


def test_handshake_may_follow_connect_at_once(sbx: Sbx, hosts: Hosts) -> None:
    port, _ = hosts.site()
    script = f"""
proxy = urllib.parse.urlsplit(os.environ["https_proxy"])
peer = socket.create_connection((proxy.hostname, proxy.port))
incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
tls = ssl.create_default_context().wrap_bio(incoming, outgoing, server_hostname="{API}")
early, reader = b"CONNECT {API}:%d HTTP/1.1\\r\\n\\r\\n" % port, peer.makefile("rb")
while True:
    try:
        tls.do_handshake()
        break
    except ssl.SSLWantReadError:
        peer.sendall(early + outgoing.read())
        if early:
            early = b""
            assert b" 200 " in reader.readline() + reader.readline()
        assert incoming.write(reader.read1())
"""
    python(sbx.create("--secret", f"TOKEN@{API}:{port}"), port, script)


def test_authority_is_the_sandboxes_own_and_only_for_its_hosts(sbx: Sbx, hosts: Hosts) -> None:
    show = 'openssl x509 -in "$NODE_EXTRA_CA_CERTS" -pubkey -noout -ext nameConstraints'
    first, second = (sbx.run(show, "--secret", f"TOKEN@{API}").out for _ in range(2))
    assert first != second and f"DNS:{API}" in first


def test_commands_share_an_authority_and_old_ones_leave_nothing(sbx: Sbx, hosts: Hosts) -> None:
    box, show = sbx.create("--secret", f"TOKEN@{API}"), 'cat "$NODE_EXTRA_CA_CERTS"'
    first = box.sh(show).out
    assert box.sh(show).out == first

    sbx("stop", box)
    assert box.sh(show).out != first
    assert len(list(sbx.state.glob("sandboxes/*/trust/*"))) == 1


def test_host_may_be_an_address(sbx: Sbx, hosts: Hosts, tmp_path: Path) -> None:
    tls = certificate(tmp_path, "192.0.2.10", kind="IP")
    port, seen = hosts.web(hosts.www, tls)
    script = f"curl -sSf {BEARER} https://192.0.2.10:{port}/hi"
    sbx.run(script, "--secret", f"TOKEN@192.0.2.10:{port}", env={"SSL_CERT_FILE": tls[0]})
    assert seen[0].headers["Authorization"] == f"Bearer {VALUE}"


def test_placeholder_stays_with_its_home(sbx: Sbx, hosts: Hosts) -> None:
    sbx.policy += ["--secret", f"TOKEN@{API}"]
    box, show = sbx.create(), "echo $TOKEN"

    assert box.sh(show).out == box.fork().sh(show, env={"TOKEN": "another"}).out
    homes = [sbx.run(show, "--home", name).out for name in ["a", "b", "a"]]
    assert homes[0] == homes[2] != homes[1]


@pytest.mark.root
def test_each_provider_trusts_the_authority(
    sbx: Sbx, provider: str, hosts: Hosts, project: Path
) -> None:
    port, seen = hosts.site()
    # The image has no client that verifies, so it borrows the host's.
    for path in ["/usr/bin/curl", *run("ldd", "/usr/bin/curl").out.split()]:
        if path.startswith("/"):
            shutil.copy(path, project)

    script = f"./ld-linux* --library-path . ./curl -sSf {BEARER} https://{API}:{port}/hi"
    assert sbx.run(script, "--secret", f"TOKEN@{API}:{port}").out == "hi"
    assert seen[0].headers["Authorization"] == f"Bearer {VALUE}"


def test_plan_shows_what_a_secret_adds(sbx: Sbx, hosts: Hosts) -> None:
    plan = sbx("plan", "--json", "--secret", f"TOKEN@{API}", "--", "true")
    assert {"TOKEN", "GIT_SSL_CAINFO"} <= set(plan.json()["env"])
    assert "/run/sbx/trust" in plan.out and VALUE not in plan.out


@pytest.mark.host_mount
def test_secret_works_without_mounts(sbx: Sbx, hosts: Hosts) -> None:
    port, seen = hosts.site()
    script = f"curl -sSf {BEARER} https://{API}:{port}/hi"
    sbx.run(script, "--secret", f"TOKEN@{API}:{port}", "--provider", "none")
    assert seen[0].headers["Authorization"] == f"Bearer {VALUE}"


def test_only_the_owner_names_a_host(sbx: Sbx, hosts: Hosts, tmp_path: Path) -> None:
    asked = {"secret": [f"TOKEN@{API}"]}
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps(asked))
    sbx.config({"profiles": {"api": asked}})

    assert "only the command line" in sbx.run("true", "--manifest", manifest, status=125).err
    assert sbx.run("echo $TOKEN", "--profile", "api").out.startswith("sbx-placeholder-")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--secret TOKEN@", "one host"),
        ("--secret @api.test", "one host"),
        ("--secret TOKEN@*.api.test", "one host"),
        ("--secret TOKEN@https://api.test", "one host"),
        ("--secret TOKEN@api.test:0", "port"),
        (f"--secret TOKEN={VALUE}@api.test", "not a value"),
        ("--secret UNSET@api.test", "UNSET is not set"),
        ("--secret EMPTY@api.test", "EMPTY is empty"),
        ("--secret BROKEN@api.test", "line break"),
        ("--secret MARKED@api.test", "MARKED starts with a byte order mark"),
        ("--secret TOKEN@api.test --net host", "--pass-env"),
    ],
)
def test_bad_secret_is_refused(sbx: Sbx, options: str, cause: str) -> None:
    env = {"TOKEN": VALUE, "EMPTY": "", "BROKEN": f"{VALUE}\r\nX: y", "MARKED": f"\ufeff{VALUE}"}
    error = sbx.run("true", *options.split(), env=env, status=125).err
    assert cause in error and VALUE not in error
