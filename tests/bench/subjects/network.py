"""A download through the egress proxy, beside the same one straight over loopback."""

import os
import threading
from collections.abc import Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

from ..rig import Rig, interleave
from ..rows import SBX, Row, Target, benchmark

HOST = "api.example.test"
CHUNK = 16 << 20


class Download(BaseHTTPRequestHandler):
    """/N is N MiB."""

    def do_GET(self) -> None:
        size = int(self.path[1:]) << 20
        self.send_response(200)
        self.send_header("Content-Length", str(size))
        self.end_headers()
        with open(os.memfd_create("chunk"), "r+b", buffering=0) as chunk:
            chunk.write(b"x" * CHUNK)
            for _ in range(size // CHUNK):
                chunk.seek(0)
                self.connection.sendfile(chunk)

    def log_message(self, format: str, *args: object) -> None:
        pass


@benchmark("network.proxy")
def proxy_throughput(rig: Rig) -> Iterator[Row]:
    mib = rig.pick(1024, 32)
    with HTTPServer((HOST, 0), Download) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"{HOST}:{server.server_port}"
        curl = f"curl --silent --show-error --fail --output /dev/null http://{address}/{mib}"
        with rig.sandbox(rig.made_up_tree(1), "--allow-host", address) as sandbox:
            for kind, option in {"CONNECT": "--proxytunnel", "plain HTTP": ""}.items():
                contenders = {
                    SBX: partial(rig.time_inside, sandbox, f"{curl} {option}"),
                    "loopback": partial(rig.time, "sh", "-ec", curl),
                }
                figures = interleave(rig.pick(7, 1), contenders)
                yield Row(f"{mib} MiB through the proxy, {kind}", figures, Target(2, "loopback"))
        server.shutdown()
