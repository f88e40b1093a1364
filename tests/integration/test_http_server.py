"""The server itself: its socket, who may speak to it, bad HTTP, and its end."""

import re
import resource
import signal
import socket
import stat
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from harness import eventually
from harness.server import read_events

GOOD = {"Authorization": "Bearer a-long-enough-token"}


@pytest.fixture
def token(scratch):
    (scratch / "token").write_bytes(b"a-long-enough-token \r\n")
    return scratch / "token"


def exchange(server, data):
    """Sends raw bytes, stops sending, and returns all that comes back."""
    with closing(server.connect()) as connection:
        connection.sock.sendall(data)
        connection.sock.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: connection.sock.recv(65536), b""))


def test_the_socket_is_private_whatever_the_umask(serve):
    path = Path(serve(umask=0).address.removeprefix("unix:"))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_only_a_stale_socket_is_replaced(sbx, serve, scratch):
    path = scratch / "api"
    first = serve(listen=f"unix:{path}")
    assert "in use" in sbx("serve", "--listen", f"unix:{path}", status=1).err
    first.get("shell/list")
    first.process.kill()
    first.process.wait()
    serve(listen=f"unix:{path}").stop()

    path.write_text("precious")
    assert "no socket" in sbx("serve", "--listen", f"unix:{path}", status=1).err
    assert path.read_text() == "precious"


def test_a_server_removes_no_socket_but_its_own(serve, scratch):
    first = serve(listen=f"unix:{scratch}/api")
    (scratch / "api").rename(scratch / "moved")
    second = serve(listen=f"unix:{scratch}/api")
    first.stop()
    second.get("shell/list")


def test_bad_usage_starts_nothing(sbx, scratch):
    assert "--listen" in sbx("serve", status=2).err
    for address in ["8080", ":8080", "unix:", "localhost:99999", "unix:/" + "x" * 200]:
        assert "--listen" in sbx("serve", "--listen", address, status=2).err
    assert "--token-file" in sbx("serve", "--listen", "127.0.0.1:0", status=2).err
    (scratch / "blank").write_text(" \n")
    for name in ["blank", "missing"]:
        tcp = ["--listen", "127.0.0.1:0", "--token-file", scratch / name]
        assert name in sbx("serve", *tcp, status=1).err
    assert sbx.nothing_left()


@pytest.mark.parametrize("listen", ["127.0.0.1:0", None])
def test_the_token_is_needed_whole(serve, token, listen):
    server = serve("--token-file", token, listen=listen)
    server("GET", "shell/list", headers=GOOD)
    right = GOOD["Authorization"]
    for wrong in ["", "Bearer", "Bearer ", right[:-1], right + "a", "Basic a-long-enough-token"]:
        reply = server("GET", "shell/list", status=401, headers={"Authorization": wrong})
        assert reply.message and reply.headers["WWW-Authenticate"] == "Bearer"
    server("GET", "no/such/route", status=401)


def test_a_token_and_a_body_may_have_a_byte_order_mark(serve, token):
    token.write_text("a-long-enough-token\r\n", encoding="utf-8-sig")
    server = serve("--token-file", token)
    body = '{"command": "echo hello"}\r\n'.encode("utf-8-sig")
    assert server("POST", "shell/exec", body, 200, GOOD).json()["stdout"] == "hello\n"
    server("POST", "shell/exec", body, 401)


def test_no_body_is_read_without_the_token(serve, token):
    server = serve("--token-file", token, listen="127.0.0.1:0")
    for unsent in [{"Content-Length": "99"}, {"Transfer-Encoding": "chunked"}]:
        assert server("POST", "shell/exec", None, 401, unsent).message
    assert server("POST", "shell/exec", b"x" * (4 << 20), 401).message

    body = b'{"command": "true"}'
    head = f"POST /api/shell/exec HTTP/1.1\nauthorization: {GOOD['Authorization']} \r\n"
    with closing(server.connect()) as connection:
        for byte in f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body:
            connection.sock.send(bytes([byte]))
        assert connection.sock.recv(99).startswith(b"HTTP/1.1 200")


def test_each_request_of_a_connection_needs_the_token(serve, token):
    line = "GET /api/shell/list HTTP/1.1\r\n"
    good, bad = f"{line}Authorization: {GOOD['Authorization']}\r\n\r\n", f"{line}\r\n"
    replies = exchange(serve("--token-file", token), (good + good + bad + good).encode())
    assert re.findall(rb"HTTP/1.1 (\d+)", replies) == [b"200", b"200", b"401"]


def test_a_body_is_never_taken_for_something_else(serve):
    server, inner = serve(), "0\r\n\r\nGET /api HTTP/1.1\r\n\r\n"
    path = f"sandboxes/{server.create()}/files/README"
    length = f"Content-Length: {len(inner)}"
    for method, headers, status in [
        ("PUT", "Transfer-Encoding: gzip, chunked", b"400"),
        ("PUT", "Transfer-Encoding : chunked", b"400"),
        ("PUT", f"Content-Length: 0\r\n{length}", b"400"),
        ("PUT", f"Content-Encoding: gzip\r\n{length}", b"400"),
        ("PUT", f"Content-Range: bytes 5-30/99\r\n{length}", b"400"),
        ("PUT", length.replace(" ", "\r\n "), b"400"),
        ("PUT", "Transfer-Encoding:\r\n chunked", b"400"),
        ("PUT", f"Content-Encoding:\r\n gzip\r\n{length}", b"400"),
        ("HEAD", length, b"405"),
    ]:
        request = f"{method} /api/{path} HTTP/1.1\r\n{headers}\r\n\r\n{inner}"
        assert re.findall(rb"HTTP/1.1 (\d+)", exchange(server, request.encode())) == [status]
    assert server("GET", path).body == b"hello\n"

    chunks = "Transfer-Encoding: Chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n"
    assert b'"bytes":2' in exchange(server, f"PUT /api/{path} HTTP/1.1\r\n{chunks}".encode())


@pytest.mark.once
def test_a_chunk_size_without_end_is_cut_off(serve):
    server, head = serve(), b"POST /api/shell/exec HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    with closing(server.connect()) as connection, pytest.raises(ConnectionError):
        connection.sock.sendall(head + b"0" * (12 << 20))
    assert server.exec("true")["exit_code"] == 0


def test_what_a_web_page_could_send_is_refused(serve, token):
    server = serve("--token-file", token, listen="127.0.0.1:0")
    rebound = f"other.test:{server.address.partition(':')[2]}"
    for headers in [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": rebound},
        {"Host": rebound, "Origin": f"http://{rebound}"},
    ]:
        assert server("GET", "shell/list", status=403, headers=GOOD | headers).message
    server("GET", "shell/list", headers=GOOD | {"Origin": f"http://{server.address}"})
    server("GET", "shell/list", headers=GOOD | {"Host": "localhost"})


@pytest.mark.parametrize("header", ["Origin", "Host"])
def test_folding_a_header_does_not_hide_it(serve, token, header):
    server = serve("--token-file", token, listen="127.0.0.1:0")
    head = f"GET /api/shell/list HTTP/1.0\r\nAuthorization: {GOOD['Authorization']}\r\n{header}"
    assert re.match(rb"\S+ 40[03] ", exchange(server, f"{head}:\r\n other.test\r\n\r\n".encode()))
    assert b'"count":0' in exchange(server, f"{head}-Other:\r\n\r\n".encode())


def test_a_target_may_be_a_whole_url(serve):
    server = serve()
    for scheme in [b"http", b"HTTPS"]:
        request = b"GET %s://localhost/api/shell/list HTTP/1.1\r\n\r\n" % scheme
        assert b'"count":0' in exchange(server, request)


def test_unknown_routes_and_methods_are_errors_like_any_other(serve):
    server = serve()
    assert server("GET", "shell", status=404).message
    for method in ["GET", "PATCH", "BREW"]:
        reply = server(method, "shell/exec", status=405)
        assert reply.message and reply.headers["Allow"] == "POST"
    assert exchange(server, b"HEAD /api HTTP/1.1\r\n\r\n").endswith(b"\r\n\r\n")


def test_a_refusal_ends_while_its_body_is_still_taken(serve):
    with closing(serve().connect()) as connection:
        connection.sock.sendall(b"POST /api/nowhere HTTP/1.1\r\nContent-Length: 4\r\n\r\n")
        assert b'"not_found"' in b"".join(iter(lambda: connection.sock.recv(65536), b""))
        connection.sock.sendall(b"late")


def test_an_oversized_body_is_refused_at_once(serve):
    server, limit = serve(), 8 << 20
    assert server.exec("wc -c", stdin="x" * (limit - 99))["stdout"] == f"{limit - 99}\n"
    assert "MiB" in server.refuses(413, command="wc -c", stdin="x" * limit)
    head_alone = {"Content-Length": str(1 << 40), "Expect": "100-continue"}
    assert server("POST", "shell/exec", None, 413, head_alone).message
    with closing(server.connect()) as connection:
        connection.request("POST", "/api/shell/exec", [b" " * (1 << 20)] * 9)  # in chunks
        assert b'"too_large"' in connection.getresponse().read()


def test_an_oversized_head_is_refused(serve):
    server = serve()
    server("GET", "shell/list", headers={"Padding": "x" * 60_000})
    server("GET", f"sandboxes/{server.create()}/status?" + "pathspec=a&" * 5000)
    assert "KiB" in server("GET", "shell/list", None, 400, {"Padding": "x" * 70_000}).message


def test_broken_http_ends_its_connection_and_no_other(serve):
    server, good = serve(), b"GET /api/shell/list HTTP/1.1\r\n\r\n"
    for bad in [b"GET /api HTTP/1.1\r\nx\r\n", b"POST /api HTTP/1.1\r\nContent-Length: -1\r\n"]:
        replies = exchange(server, good + bad + b"\r\n" + good)
        assert replies.startswith(b"HTTP/1.1 200") and b"HTTP/1.1 400" in replies
        assert replies.count(b'"count":0') == 1
    assert exchange(server, good + b"nonsense\r\n\r\n" + good).count(b'"count":0') == 1
    server.get("shell/list")


def test_a_client_that_has_stopped_sending_gets_its_answer(serve):
    server, body = serve(), b'{"command": "echo answer"}'
    for route in [b"exec", b"exec_stream"]:
        head = b"POST /api/shell/%s HTTP/1.0\r\nContent-Length: %d\r\n\r\n" % (route, len(body))
        assert b'"exit_code":0' in exchange(server, head + body)


def test_over_tcp_only_a_command_is_given_up_when_its_client_stops_sending(serve, token):
    server = serve("--token-file", token, listen="127.0.0.1:0")
    request = f"GET /api/shell/list HTTP/1.0\r\nAuthorization: {GOOD['Authorization']}\r\n\r\n"
    assert b'"count":0' in exchange(server, request.encode())


def test_a_config_that_breaks_meanwhile_is_the_servers_fault(sbx, serve):
    server = serve()
    sbx.config({"bogus": 1})
    assert "bogus" in server.refuses(500, "sandboxes")
    sbx.config({})
    assert server.create()


@pytest.mark.once
def test_connections_past_the_bound_are_closed_until_one_ends(serve):
    server = serve()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))

    def is_answered(connection):
        try:
            connection.request("GET", "/api/shell/list")
            return b'"count":0' in connection.getresponse().read()
        except ConnectionError:
            return False

    def a_new_one_is_answered():
        with closing(server.connect()) as connection:
            return is_answered(connection)

    with ExitStack() as stack:
        held = [stack.enter_context(closing(server.connect())) for _ in range(2048)]
        assert all(map(is_answered, held))
        assert not a_new_one_is_answered()
        assert is_answered(held[0])
        held[0].close()
        eventually(a_new_one_is_answered)


def test_a_stalled_request_delays_nobody(serve):
    server = serve()
    with closing(server.connect()) as stalled:
        stalled.sock.sendall(b"POST /api/shell/exec HTTP/1.1\r\nContent-Length: 99\r\n\r\n{")
        assert server.exec("true")["exit_code"] == 0
        server.stop()


def test_sigterm_ends_commands_and_leaves_nothing(sbx, serve, nap):
    server, body = serve(), {"command": str(nap), "timeout_ms": 30_000}
    server.start_job(nap)
    with (
        closing(server.begin("POST", "shell/exec", body)) as plain,
        closing(server.begin("POST", "shell/exec_stream", body)) as streamed,
    ):
        events = read_events(streamed.getresponse())
        eventually(lambda: len(nap.pids()) == 3)
        server.stop()
        assert plain.getresponse().status == 503
        assert [name for name, _ in events] == ["error"]
    assert nap.gone() and sbx.nothing_left()
    assert not Path(server.address.removeprefix("unix:")).exists()


@pytest.mark.parametrize("size", [260_000, 9_000_000])  # one fills the socket, one every buffer
def test_sigterm_does_not_wait_for_a_client_that_does_not_read(sbx, serve, nap, size):
    sbx.config({"shell": {"max_timeout_ms": 300_000}})
    script = f"yes $(seq 99) | head -c {size} & sleep 1; {nap}"
    server, body = serve(), {"command": "sh", "args": ["-c", script], "timeout_ms": 300_000}
    with closing(server.begin("POST", "shell/exec_stream", body)):
        eventually(nap.running)
        server.process.terminate()
        assert server.process.wait(30) == 0
    assert nap.gone()


def test_a_signal_that_was_ignored_at_the_start_stays_ignored(serve):
    server = serve(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    server.process.send_signal(signal.SIGINT)
    assert server.exec("true")["exit_code"] == 0
    server.stop()


def test_work_outlasts_the_server_with_notice(sbx, serve):
    server = serve()
    sandbox = server.exec("touch new")["sandbox"]
    assert f"kept {sandbox}" in server.stop()
    assert sbx("status", sandbox).out == "A\tnew"


def test_a_killed_servers_sandbox_is_swept(sbx, serve, nap):
    server = serve()
    with closing(server.begin("POST", "shell/exec", {"command": str(nap), "timeout_ms": 30_000})):
        eventually(nap.running)
        server.process.kill()
        server.process.wait()
    eventually(nap.gone)
    eventually(lambda: sbx("sweep") and sbx.nothing_left())


def test_the_served_sandbox_comes_back_after_destroy(sbx, serve):
    server = serve()
    first = server.exec("touch new")["sandbox"]
    sbx("destroy", first)
    again = server.exec("test -e new")
    assert again["exit_code"] == 1 and again["sandbox"] != first
