"""Mock servers for the network tests. Each runs on threads, in the test's own network."""

from __future__ import annotations

import contextlib
import http.server
import re
import socket
import socketserver
import ssl
import struct
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .driver import run


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 512

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Tests make clients hang up and handshakes fail."""


class Web(http.server.SimpleHTTPRequestHandler):
    """Serves a directory, and sends a POST's body back as it arrives."""

    protocol_version = "HTTP/1.1"
    seen: list[Web]

    def parse_request(self) -> bool:
        self.seen.append(self)
        return super().parse_request()

    def do_POST(self) -> None:
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if length := int(self.headers.get("Content-Length", 0)):
            self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (length, self.rfile.read(length)))
            return
        while size := int(self.rfile.readline(), 16):
            self.wfile.write(b"%x\r\n%s" % (size, self.rfile.read(size + 2)))
        self.wfile.write(b"0\r\n" + self.rfile.readline())

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Servers(contextlib.ExitStack):
    def raw(
        self, handle: Callable[[socket.socket], object], tls: tuple[Path, Path] | None = None
    ) -> int:
        """Calls `handle` with each connection. Returns the port."""

        def serve(connection: socket.socket, *_: Any) -> Any:
            if not tls:
                return handle(connection)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            with context.wrap_socket(connection, server_side=True) as secured:
                return handle(secured)

        return self._start(_Server(("0.0.0.0", 0), serve))

    def web(self, root: Path, tls: tuple[Path, Path] | None = None) -> tuple[int, list[Web]]:
        """Returns the port, and a list that gains a handler with each request."""
        seen: list[Web] = []
        handler = type("Handler", (Web,), {"seen": seen})
        port = self.raw(lambda peer: handler(peer, ("", 0), None, directory=root), tls=tls)
        return port, seen

    def dns(self, address: str) -> list[str]:
        """Gives every name that IPv4 address. Returns a list that gains each name asked for."""
        asked: list[str] = []

        def answer(request: tuple[bytes, socket.socket], client: Any, _: Any) -> Any:
            query, peer = request
            name, rest = query[12:].split(b"\0", 1)
            records = []
            if rest[:2] == b"\0\1":
                asked.append(re.sub(r"[\x01-\x1f]", ".", name[1:].decode()))
                record = bytes.fromhex("c00c 0001 0001 00000000 0004")
                records.append(record + socket.inet_aton(address))
            head = query[:2] + struct.pack("!5H", 0x8180, 1, len(records), 0, 0)
            peer.sendto(b"".join([head, name, b"\0", rest[:4], *records]), client)

        self._start(socketserver.UDPServer(("127.0.0.1", 53), answer))
        return asked

    def _start(self, server: socketserver.TCPServer) -> int:
        self.enter_context(server)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self.callback(server.shutdown)
        return server.server_address[1]


def certificate(directory: Path, name: str, kind: str = "DNS") -> tuple[Path, Path]:
    """A self-signed certificate, and its key."""
    cert, key = directory / f"{name}.crt", directory / f"{name}.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split()
    subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName={kind}:{name}"]
    run("openssl", *request, *subject, "-keyout", key, "-out", cert)
    return cert, key


def read_head(peer: socket.socket) -> str:
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := peer.recv(1)):
        head += byte
    return head.decode()


def read_all(peer: socket.socket) -> bytes:
    return b"".join(iter(lambda: peer.recv(1 << 20), b""))


def copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
