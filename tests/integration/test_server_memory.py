"""A request to `serve` or `mcp` takes memory in proportion to its size, or is refused."""

import json
import re
import resource
import socket
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from harness import eventually
from harness.server import read_events

pytestmark = pytest.mark.once

SIZE = (8 << 20) - 1000
TINY_VALUES = b"[" + b"{}," * (SIZE // 3) + b"{}]"


def peak(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


def assert_grew_at_most(process, before, size):
    # A sanitizer keeps what was freed.
    sanitized = re.search("lib[at]san|clang_rt", Path(f"/proc/{process.pid}/maps").read_text())
    assert sanitized or peak(process) - before < size


def encode(**fields):
    return json.dumps(fields, ensure_ascii=False).encode()


LARGE_REQUESTS = {
    "values": lambda: ("shell/exec", TINY_VALUES, 413, "100000"),
    "nesting": lambda: ("shell/exec", b"[" * SIZE, 413, "100000"),
    "stdin": lambda: ("shell/exec", encode(command="wc -c", stdin="," * SIZE), 200, str(SIZE)),
    "words": lambda: ("shell/exec", encode(command="true", args=["x" * 125] * 65000), 413, "KiB"),
    "name": lambda: ("shell/exec", encode(command="true", env={"\x7f" * SIZE: ""}), 413, "64 KiB"),
    "path": lambda: ("sandboxes/own/restore", encode(pathspec=["\x7f" * SIZE]), 413, "64 KiB"),
}


@pytest.mark.parametrize("kind", LARGE_REQUESTS)
def test_a_large_request_takes_a_few_times_its_size(serve, kind):
    path, body, status, text = LARGE_REQUESTS[kind]()
    server = serve()
    path = path.replace("own", server.exec("true")["sandbox"])
    before = peak(server.process)
    assert text.encode() in server("POST", path, body, status).body
    assert_grew_at_most(server.process, before, 6 * SIZE)


def test_requests_under_way_are_bounded_together(serve):
    server = serve()
    head = f"PUT /api/sandboxes/none/files/f HTTP/1.1\r\nContent-Length: {SIZE + 1}\r\n\r\n"
    probe = encode(command="true", stdin="x" * (1 << 20))
    with ExitStack() as stack:
        for _ in range(32):
            stack.enter_context(closing(server.connect())).sock.sendall(head.encode() + bytes(SIZE))
        assert "256 MiB" in server("POST", "shell/exec", probe, 429).message
        server.get("shell/list")
    eventually(lambda: server("POST", "shell/exec", probe, None).status == 200)


def test_mcp_bounds_a_line_and_the_replies_to_a_batch(sbx, project):
    (project / "zeros").write_bytes(bytes(1 << 20))
    sbx.config({"shell": {"max_output_bytes": 1 << 20}})
    process = sbx.start("mcp", stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(line):
        process.stdin.write(line + b"\n")
        process.stdin.flush()
        return json.loads(process.stdout.readline())

    params = {"name": "read", "arguments": {"path": "zeros"}}
    read = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    assert "result" in ask(encode(**read))
    before = peak(process)
    assert "100000" in ask(TINY_VALUES)["error"]["message"]
    replies = ask(json.dumps([read] * 100).encode())
    assert ["result" in reply for reply in replies] == [True] * 3 + [False] * 97
    assert "16 MiB" in replies[-1]["error"]["message"]
    assert_grew_at_most(process, before, 8 * SIZE)
    assert "result" in ask(json.dumps([read]).encode())[0]


def test_a_raw_nul_names_no_file(serve):
    server = serve()
    files = f"sandboxes/{server.create()}/files"
    with closing(server.connect()) as connection:
        request = f"PUT /api/{files}/README\0x HTTP/1.1\r\nContent-Length: 1\r\n\r\nx"
        connection.sock.sendall(request.encode())
        connection.sock.shutdown(socket.SHUT_WR)
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 400")
    assert server("GET", f"{files}/README").body == b"hello\n"
    assert "did you mean" not in server("GET", f"{files}/README?pth=x", status=400).message
    assert "'offset'" in server("GET", f"{files}/README?ofset=1", status=400).message


def test_the_stated_number_of_streams_fits_the_usual_descriptor_limit(serve, nap):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    server = serve(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard)))
    box = server.create()
    command = {"command": f"sh -c 'echo up; exec {nap}'", "sandbox": box, "timeout_ms": 600_000}
    with ExitStack() as stack:
        for _ in range(128):
            stream = stack.enter_context(closing(server.begin("POST", "shell/exec_stream", command)))
            response = stack.enter_context(stream.getresponse())
            assert next(read_events(response)) == ("stdout", {"text": "up\n"})
        assert server.get(f"sandboxes/{box}/status")["changes"] == []
