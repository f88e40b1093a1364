"""Speaks E2B's protocol to a server: through the stock client, or by hand."""

from __future__ import annotations

import json
import struct
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .driver import run
from .files import SOURCE
from .server import Reply, Server

KEY = "e2b_0123456789abcdef"
PRELUDE = """
import assert from "node:assert/strict";
import * as e2b from "e2b";
const { Sandbox } = e2b;
const given = JSON.parse(process.env.GIVEN);
const sh = async (box, line, options) => (await box.commands.run(line, options)).stdout;
const until = async (condition) => {
  while (!(await condition())) await new Promise((done) => setTimeout(done, 20));
};
const script = async () => {
"""
EPILOGUE = """
};
process.stdout.write(JSON.stringify((await script()) ?? null), () => process.exit());
"""


def envelope(message: Any) -> bytes:
    data = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(data)) + data


def messages(body: bytes) -> list[Any]:
    """Those of a stream. The last is the one that ends it."""
    found = []
    while body:
        flags, size = struct.unpack(">BI", body[:5])
        found.append(json.loads(body[5 : 5 + size]))
        body = body[5 + size :]
        assert flags == (0 if body else 2)
    return found


@dataclass(frozen=True)
class E2b:
    server: Server
    node: Path

    def js(self, script: str, **given: Any) -> Any:
        """Runs the body of an async function, and gives what that returns."""
        url = f"http://{self.server.address}"
        variables = {"E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_API_KEY": KEY}
        variables |= {"E2B_DOMAIN": "invalid", "GIVEN": json.dumps(given, default=str)}
        argv = [self.node, "--input-type=module", "--eval", PRELUDE + script + EPILOGUE]
        return run(*argv, cwd=SOURCE / "tests/e2b-client", env=variables).json()

    def http(self, method: str, path: str, body: Any, headers: Mapping[str, str]) -> Reply:
        """A body that is not bytes goes as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with closing(self.server.connect()) as connection:
            connection.request(method, path, data, dict(headers))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def rest(self, method: str, path: str, body: Any = None) -> Reply:
        return self.http(method, path, body, {"X-API-Key": KEY})

    def create(self, **fields: Any) -> Inside:
        reply = self.rest("POST", "/sandboxes", {"templateID": "base", **fields})
        assert reply.status == 201, reply.body
        return Inside(self, reply.json()["sandboxID"], reply.json()["envdAccessToken"])


@dataclass(frozen=True)
class Inside:
    """A sandbox's own API."""

    e2b: E2b
    id: str
    token: str

    @property
    def headers(self) -> dict[str, str]:
        return {"E2b-Sandbox-Id": self.id, "X-Access-Token": self.token}

    def http(self, method: str, path: str, body: Any = None, **headers: str) -> Reply:
        """The names of headers have _ for -."""
        more = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.e2b.http(method, path, body, self.headers | more)

    def files(self, method: str, **fields: Any) -> Any:
        return self.http("POST", f"/filesystem.Filesystem/{method}", fields).json()

    def start(self, body: bytes) -> list[Any]:
        reply = self.http("POST", "/process.Process/Start", body)
        assert (reply.status, reply.headers["Content-Type"]) == (200, "application/connect+json")
        return messages(reply.body)
