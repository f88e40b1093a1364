"""
A mock of the models' APIs and logins, on port 443 under their usual names.

The model knows one move. Asked for a task by its word, it has the agent's shell tool run that
task's script, and when it sees the call in the conversation it says that the task is done.
"""

from __future__ import annotations

import base64
import gzip
import hashlib
import http.server
import json
import re
import ssl
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .driver import run
from .namespaces import MODEL_HOSTS
from .servers import Servers, _Server

KEY = "made-up-key-7f3a9c1e5b2d4086"
KEY_HEADERS = ["x-api-key", "x-goog-api-key", "authorization"]
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

Event = dict[str, Any]


@dataclass(frozen=True)
class Task:
    number: int
    script: str

    def __str__(self) -> str:
        return f"Chore{self.number}"

    @property
    def call(self) -> str:
        return f"call_Chore{self.number}_"

    @property
    def command(self) -> str:
        return f"{self.script} # {self.call}"

    @property
    def done(self) -> str:
        return f"Finished{self.number}"


@dataclass(frozen=True)
class Question:
    """One request to a model."""

    host: str
    credential: str
    text: str


@dataclass
class Models:
    tasks: list[Task] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)  # that logins and their renewals got
    token_seconds: int = 86400

    def start(self, servers: Servers, directory: Path) -> Path:
        """Returns the certificate of the authority that clients must trust."""
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split()
        names = ",".join(f"DNS:{name}" for name in MODEL_HOSTS.split())
        leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}"]
        signed = "-subj /CN=models -CA ca.pem -CAkey ca.key -keyout key -out cert".split()
        run(*new, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem", cwd=directory)
        run(*new, *signed, *leaf, cwd=directory)

        handler = type("Handler", (_Handler,), {"models": self})
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(directory / "cert", directory / "key")

        def secured(connection: Any, *rest: Any) -> Any:
            with context.wrap_socket(connection, server_side=True) as peer:
                return handler(peer, *rest)

        servers._start(_Server(("0.0.0.0", 443), secured))
        return directory / "ca.pem"

    def task(self, script: str) -> Task:
        self.tasks.append(Task(len(self.tasks), script))
        return self.tasks[-1]

    def about(self, task: Task) -> list[Question]:
        return [q for q in self.questions if str(task) in q.text]

    def decide(self, text: str, tool: str) -> Task | str:
        """The latest task, or what to say. A request that lacks `tool` is for a title or the like."""
        numbers = [int(number) for number in re.findall(r"Chore(\d+)", text)]
        if not numbers or (tool and f'"{tool}"' not in text):
            return "Hello"
        task = self.tasks[max(numbers)]
        return task.done if task.call in text else task


def _anthropic(move: Task | str, tool: str, model: str) -> Iterator[Event]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{time.time_ns()}", "type": "message", "role": "assistant"}
    if isinstance(move, Task):
        block = {"type": "tool_use", "id": move.call, "name": tool, "input": {}}
        arguments = json.dumps({"command": move.command, "description": "Do the task"})
        delta = {"type": "input_json_delta", "partial_json": arguments}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": move}
    reason = "tool_use" if isinstance(move, Task) else "end_turn"

    start = {**message, "model": model, "content": [], "usage": usage}
    yield {"type": "message_start", "message": start}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _openai(move: Task | str | None) -> Iterator[Event]:
    response = {"id": f"resp_{time.time_ns()}"}
    yield {"type": "response.created", "response": response}
    if isinstance(move, Task):
        code = f"text(await tools.exec_command({json.dumps({'cmd': move.command})}))"
        item = {"type": "custom_tool_call", "name": "exec", "call_id": move.call, "input": code}
        yield {"type": "response.output_item.done", "item": item}
    elif move:
        content = [{"type": "output_text", "text": move}]
        item = {"type": "message", "role": "assistant", "content": content}
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


def _google(move: Task | str) -> Event:
    if isinstance(move, Task):
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": move.command}}}
    else:
        part = {"text": move}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return {"candidates": [candidate], "usageMetadata": {"totalTokenCount": 2}}


def _jwt(claims: Event) -> str:
    parts = [json.dumps({"alg": "none"}), json.dumps(claims), "unsigned"]
    return ".".join(base64.urlsafe_b64encode(p.encode()).decode().rstrip("=") for p in parts)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    models: Models

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def send(self, status: int, text: str, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def stream(self, events: Iterator[Event] | list[Event]) -> None:
        named = [(f"event: {e['type']}\n" if "type" in e else "", json.dumps(e)) for e in events]
        text = "".join(f"{name}data: {data}\n\n" for name, data in named)
        self.send(200, text, "text/event-stream")

    def body(self) -> str:
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                data += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        zipped = self.headers.get("Content-Encoding") == "gzip"
        return (gzip.decompress(data) if zipped else data).decode(errors="replace")

    def credential(self) -> str:
        given = next((self.headers[name] for name in KEY_HEADERS if self.headers[name]), "")
        return given.removeprefix("Bearer ")

    def ask(self, text: str, tool: str) -> Task | str:
        self.models.questions.append(Question(self.headers["Host"], self.credential(), text))
        return self.models.decide(text, tool)

    def do_GET(self) -> None:
        self.do_POST()

    def do_POST(self) -> None:
        path, text = self.path.split("?")[0], self.body()
        if answer := self.login(path):
            self.send(200, json.dumps(answer))
        elif self.credential() not in [KEY, *self.models.tokens]:
            self.send(401, json.dumps({"error": {"message": "not a key of this mock"}}))
        elif path == "/v1/messages":
            tool = "Bash" if '"Bash"' in text else "bash"
            self.stream(_anthropic(self.ask(text, tool), tool, json.loads(text)["model"]))
        elif path.endswith("/responses") and self.headers["Upgrade"]:
            self.talk_websocket()
        elif path.endswith(":streamGenerateContent"):
            answer = _google(self.ask(text, "run_shell_command"))
            self.stream([{"response": answer} if "v1internal" in path else answer])
        else:
            self.send(404, json.dumps({"error": {"message": "the mock lacks this"}}))

    def login(self, path: str) -> Event | None:
        """Anyone may log in."""
        if path.endswith("/deviceauth/usercode"):
            return {"device_auth_id": "device", "user_code": "CODE", "interval": "1"}
        if path.endswith("/deviceauth/token"):
            return dict.fromkeys(["authorization_code", "code_challenge", "code_verifier"], "x")
        if path.endswith("/api/oauth/profile"):
            account = {"uuid": "a", "email": "me@example.test"}
            return {"account": account, "organization": {"uuid": "o"}}
        if path.endswith("/accounts/check"):
            routing = ["workspace_backend_origin", "account_routing_override"]
            return {"accounts": [{"id": "account", **dict.fromkeys(routing, "NO_CONSTRAINT")}]}
        if path.endswith(":loadCodeAssist"):
            return {"currentTier": {"id": "free-tier"}, "cloudaicompanionProject": "project"}
        if path == "/tokeninfo":
            return {"expires_in": 3600, "scope": "all"}
        if not path.endswith("/token"):
            return None

        account = {"chatgpt_account_id": "account", "chatgpt_plan_type": "plus"}
        expiry = int(time.time()) + self.models.token_seconds
        claims = {"jti": time.time_ns(), "exp": expiry, "https://api.openai.com/auth": account}
        token = _jwt({**claims, "email": "me@example.test"})
        self.models.tokens.append(token)
        return {
            **dict.fromkeys(["access_token", "id_token", "refresh_token"], token),
            "token_type": "Bearer",
            "expires_in": self.models.token_seconds,
            "scope": "user:inference user:profile",
        }

    def talk_websocket(self) -> None:
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest.digest()).decode())
        self.end_headers()
        self.close_connection = True

        while (text := self.read_frame()) is not None:
            move = self.ask(text, "")
            for event in _openai(move if json.loads(text).get("generate", True) else None):
                data = json.dumps(event).ljust(126).encode()
                self.wfile.write(struct.pack("!BBH", 0x81, 126, len(data)) + data)

    def read_frame(self) -> str | None:
        """None at anything but a whole text."""
        head = self.rfile.read(2)
        if head[:1] != b"\x81":
            return None
        size = head[1] & 127
        if size >= 126:
            size = int.from_bytes(self.rfile.read(2 if size == 126 else 8), "big")
        mask = self.rfile.read(4)
        return bytes(byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(size))).decode()
