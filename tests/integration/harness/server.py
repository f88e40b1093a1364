"""Starts `sbxctl serve`, and speaks to it."""

from __future__ import annotations

import http.client
import json
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .driver import Sbx
from .waiting import eventually

PATIENCE = 60


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def message(self) -> str:
        """Checks that the reply has the shape of an error."""
        assert self.headers["Content-Type"] == "application/json"
        assert set(self.json()["error"]) == {"code", "message"}
        return str(self.json()["error"]["message"])


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    address: str  # as the server printed it
    log: Path

    def connect(self) -> http.client.HTTPConnection:
        if not self.address.startswith("unix:"):
            connection = http.client.HTTPConnection(self.address, timeout=PATIENCE)
            connection.connect()
            return connection
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(self.address.removeprefix("unix:"))
        connection.sock.settimeout(PATIENCE)
        return connection

    def begin(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> http.client.HTTPConnection:
        """Sends a request, and reads nothing. A body that is not bytes goes as JSON."""
        connection = self.connect()
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        target = f"/api/{path}".replace("/?", "?").rstrip("/")
        connection.request(method, target, data, dict(headers or {}))
        return connection

    def __call__(
        self,
        method: str,
        path: str,
        body: Any = None,
        status: int | None = 200,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Makes a request under /api/ and checks its status, unless that is None."""
        __tracebackhide__ = True
        with closing(self.begin(method, path, body, headers)) as connection:
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        if status is not None and reply.status != status:
            raise AssertionError(f"{reply.status}, not {status}, from {path}: {reply.body[:999]!r}")
        return reply

    def get(self, path: str) -> Any:
        return self("GET", path).json()

    def post(self, path: str, **fields: Any) -> Any:
        return self("POST", path, fields).json()

    def exec(self, command: str, **fields: Any) -> Any:
        return self.post("shell/exec", command=command, **fields)

    def sh(self, script: str, **fields: Any) -> Any:
        return self.exec("sh", args=["-ec", script], **fields)

    def refuses(self, status: int, path: str = "shell/exec", **fields: Any) -> str:
        return self("POST", path, fields, status).message

    def create(self, **fields: Any) -> str:
        return str(self("POST", "sandboxes", fields, 201).json()["id"])

    def start_job(self, command: object, **fields: Any) -> str:
        return str(self.post("shell/exec_bg", command=str(command), **fields)["job_id"])

    def job(self, job_id: str) -> Any:
        return self.post("shell/status", job_id=job_id)["job"]

    def ended_job(self, job_id: str) -> Any:
        eventually(lambda: self.job(job_id)["status"] != "running", "the job's end")
        return self.job(job_id)

    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def zombies(self) -> int:
        count = 0
        for path in Path("/proc").glob("[0-9]*/stat"):
            try:
                state, parent = path.read_text().rpartition(")")[2].split()[:2]
            except OSError:
                continue
            count += state == "Z" and int(parent) == self.process.pid
        return count

    def stop(self) -> str:
        """Checks that SIGTERM ends it well, and returns what it said."""
        self.process.terminate()
        status = self.process.wait(PATIENCE)
        assert status == 0, self.log.read_text()
        return self.log.read_text()


def start_server(sbx: Sbx, *options: object, listen: str | None = None, **popen: Any) -> Server:
    """By default it listens on a new socket beside the state directory."""
    log = sbx.state.parent / f"serve-{len(list(sbx.state.parent.glob('serve-*.log')))}.log"
    listen = listen or f"unix:{log.with_suffix('.sock')}"
    with log.open("wb") as stderr:
        process = sbx.start("serve", "--listen", listen, *options, stderr=stderr, **popen)

    def announced() -> str:
        assert process.poll() is None, log.read_text()
        return log.read_text().partition("listening on ")[2].partition("\n")[0]

    return Server(process, eventually(announced, "the server's start"), log)


def read_events(response: http.client.HTTPResponse) -> Iterator[tuple[str, Any]]:
    """The name and the data of each server-sent event, as it comes."""
    while name := response.readline().decode():
        data, end = response.readline().decode(), response.readline()
        assert name.startswith("event: ") and data.startswith("data: ") and end == b"\n"
        yield name.removeprefix("event: ").strip(), json.loads(data.removeprefix("data: "))
