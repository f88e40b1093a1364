#!/usr/bin/env python3
"""
An agent harness over HTTP: let an agent work until a test (the gate) passes, then print its patch.

    sbxctl serve --listen unix:/tmp/sbx.sock &
    ./agent_loop.py /tmp/sbx.sock --gate 'sh tests/run' --restore tests -- ./my-model

The model is any program, and runs outside the sandbox. It reads its earlier actions and their
outcomes as a JSON list on stdin, and prints its next action as JSON:

    {"run": "SHELL TEXT"}    {"read": "PATH"}    {"write": "PATH", "text": "..."}    {"done": true}
"""

import argparse
import http.client
import json
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote


class RefusedError(Exception):
    """An error reply. Its message names the cause and the way out, so a model can use it."""


class Client:
    def __init__(self, socket_path: str) -> None:
        self.socket_path = socket_path

    def send(self, method: str, path: str, body: bytes | None = None) -> bytes:
        with closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(self.socket_path)
            connection.request(method, f"/api/{path}", body)
            reply = connection.getresponse()
            data = reply.read()
        if reply.status >= 400:
            raise RefusedError(json.loads(data)["error"]["message"])
        return data

    def post(self, path: str, **fields: Any) -> Any:
        return json.loads(self.send("POST", path, json.dumps(fields).encode()))

    def shell(self, sandbox: str, script: str) -> Any:
        # The server starts no shell by itself. A command that fails is a result, not an error.
        return self.post(f"{sandbox}/exec", command="sh", args=["-c", script], timeout_ms=30_000)

    @contextmanager
    def sandbox(self, maker: str, **fields: Any) -> Iterator[str]:
        # The ttl cleans up after us if we are killed before the `finally`.
        path = f"sandboxes/{self.post(maker, ttl_ms=3_600_000, **fields)['id']}"
        try:
            yield path
        finally:
            self.send("DELETE", path)


def perform(client: Client, sandbox: str, action: dict[str, Any]) -> Any:
    # No path needs checking here: the server refuses any that leaves the workspace.
    if "run" in action:
        return client.shell(sandbox, action["run"])
    if "read" in action:
        data = client.send("GET", f"{sandbox}/files/{quote(action['read'])}")
        return {"text": data.decode(errors="replace")}
    if "write" in action:
        path = f"{sandbox}/files/{quote(action['write'])}"
        return json.loads(client.send("PUT", path, action["text"].encode()))
    return {"error": "an action is run, read, write or done"}


def run_gate(client: Client, sandbox: str, options: argparse.Namespace) -> Any:
    # The agent may have edited the tests, so put them back.
    if options.restore:
        client.post(f"{sandbox}/restore", pathspec=options.restore)
    # A clean fork holds the base and the patch and nothing else: no build output, and no home.
    with client.sandbox(f"{sandbox}/fork", clean=True) as fork:
        return client.shell(fork, options.gate)


def work(client: Client, sandbox: str, options: argparse.Namespace) -> bool:
    steps: list[Any] = []
    for _ in range(options.steps):
        asked = subprocess.run(
            options.model, input=json.dumps(steps).encode(), stdout=subprocess.PIPE, check=True
        )
        action = json.loads(asked.stdout)
        try:
            if action.get("done"):
                outcome = run_gate(client, sandbox, options)
                if outcome["exit_code"] == 0:
                    return True
            else:
                outcome = perform(client, sandbox, action)
        except RefusedError as refusal:
            outcome = {"error": str(refusal)}
        steps.append({"action": action, "outcome": outcome})
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description="Let an agent work until a gate passes.")
    parser.add_argument("socket", help="where `sbxctl serve` listens")
    parser.add_argument("--gate", required=True, help="shell text that must succeed")
    parser.add_argument("--restore", action="append", help="a pathspec to put back before the gate")
    parser.add_argument("--steps", type=int, default=20, help="how many actions the model gets")
    parser.add_argument("model", nargs="+", help="the program that picks each action")
    options = parser.parse_args()

    client = Client(options.socket)
    with client.sandbox("sandboxes") as sandbox:
        if not work(client, sandbox, options):
            print(f"the gate did not pass in {options.steps} steps", file=sys.stderr)
            return 1
        # The project is untouched. Whether to `git apply` this is up to its owner.
        sys.stdout.buffer.write(client.send("GET", f"{sandbox}/diff"))
    return 0


if __name__ == "__main__":
    sys.exit(main())
