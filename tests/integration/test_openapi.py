"""The OpenAPI file and the server say the same."""

import json

import jsonschema
import pytest

pytestmark = pytest.mark.once

BOX = "/api/sandboxes/{id}"

# A good request to each route, in an order that works. Each line is a promise to users: add to
# them, and never take one away.
RELEASED = [
    ("GET /api", None),
    ("GET /api/openapi.json", None),
    ("POST /api/sandboxes", {"name": "box", "ttl_ms": 600_000}),
    ("GET /api/sandboxes", None),
    ("POST /api/shell/exec", {"command": "touch .git/x", "sandbox": "box"}),
    ("POST /api/shell/exec_stream", {"command": "true"}),
    ("POST /api/shell/exec_bg", {"command": "sleep 100", "sandbox": "box"}),
    ("POST /api/shell/status", {"job_id": "JOB"}),
    ("GET /api/shell/list", None),
    ("POST /api/shell/kill", {"job_id": "JOB"}),
    (f"GET {BOX}/jobs", None),
    (f"PUT {BOX}/files/{{path}}", b"changed\n"),
    (f"GET {BOX}/files/{{path}}", None),
    (f"POST {BOX}/exec", {"command": "git commit -qam change"}),
    (f"POST {BOX}/shell", {"command": "ls | wc"}),
    (f"POST {BOX}/edit", {"path": "README", "old_string": "changed", "new_string": "edited"}),
    (f"POST {BOX}/list", {"depth": 2}),
    (f"POST {BOX}/search", {"pattern": "edit"}),
    (f"GET {BOX}", None),
    (f"GET {BOX}/log", None),
    (f"GET {BOX}/log/allowed", None),
    (f"GET {BOX}/status", None),
    (f"GET {BOX}/diff", None),
    (f"GET {BOX}/hunks", None),
    (f"POST {BOX}/fork", {"clean": True}),
    (f"POST {BOX}/fetch", {"branch": "work"}),
    (f"POST {BOX}/apply", {"pathspec": ["README"]}),
    (f"POST {BOX}/undo", None),
    (f"POST {BOX}/restore", {"pathspec": ["."]}),
    (f"POST {BOX}/checkpoint", {"label": "good"}),
    (f"GET {BOX}/history", None),
    (f"POST {BOX}/rollback", {"checkpoint": 0}),
    (f"POST {BOX}/stop", None),
    ("GET /api/trash", None),
    (f"POST {BOX}/recover", None),
    ("POST /api/sweep", {"dry_run": True, "older_than_ms": 0}),
    (f"DELETE {BOX}", None),
]


class Spec:
    """The OpenAPI file of a running server."""

    def __init__(self, server):
        self.server = server
        document = server.get("openapi.json")
        self.components = document["components"]
        self.operations = {
            f"{method.upper()} {path}": operation
            for path, methods in document["paths"].items()
            for method, operation in methods.items()
        }

    def resolved(self, node):
        while "$ref" in node:
            _, _, kind, name = node["$ref"].split("/")
            node = self.components[kind][name]
        return node

    def validate(self, value, schema):
        jsonschema.Draft202012Validator.check_schema(schema)
        jsonschema.Draft202012Validator({**schema, "components": self.components}).validate(value)

    def body_schema(self, route):
        content = self.operations[route].get("requestBody", {}).get("content", {})
        return self.resolved(content.get("application/json", {}).get("schema", {}))

    def call(self, route, body=None, query=""):
        """Makes the request, and holds its reply to the file."""
        method, pattern = route.split()
        box = "trashed" if pattern.endswith("recover") else "box"
        path = pattern.format(id=box, path="README").removeprefix("/api").lstrip("/")
        reply = self.server(method, path + query, body, None)
        responses = self.operations[route]["responses"]
        key = "default" if reply.status >= 400 else str(reply.status)
        media = self.resolved(responses[key])["content"][reply.headers["Content-Type"]]
        if reply.headers["Content-Type"] == "application/json":
            self.validate(reply.json(), media["schema"])
        return reply


def test_the_file_the_server_and_the_released_routes_are_the_same_set(serve):
    server = serve()
    assert set(server.get("")["routes"]) == set(Spec(server).operations) == set(dict(RELEASED))


def test_the_file_is_served_and_installed(serve, installed):
    served = serve()("GET", "openapi.json").body
    assert (installed.prefix / "share/sbx/openapi.json").read_bytes() == served


def test_a_new_sandbox_takes_what_a_manifest_may_say(serve, installed):
    (manifest,) = (installed.prefix / "share/sbx").glob("**/*manifest*.json")
    options = set(json.loads(manifest.read_text())["properties"]) - {"$schema"}
    described = set(Spec(serve()).body_schema("POST /api/sandboxes")["properties"])
    assert described - {"name", "ttl_ms"} == options


def test_every_route_answers_as_the_file_says(sbx, serve):
    sbx.run("mkdir build; touch build/o", "--name", "trashed")
    spec, job = Spec(serve("--allow-apply", "--git", "private")), None
    for route, example in RELEASED:
        body = {"job_id": job} if example == {"job_id": "JOB"} else example
        if isinstance(body, dict):
            spec.validate(body, spec.body_schema(route))
        reply = spec.call(route, body)
        assert reply.status < 300, (route, reply.body)
        if route.endswith("exec_bg"):
            job = reply.json()["job_id"]


def test_the_server_knows_each_field_of_the_file_and_no_other(serve):
    server = serve("--allow-apply")
    server.create(name="box")
    spec, examples = Spec(server), dict(RELEASED)
    schemas = [spec.body_schema(route) for route in spec.operations]
    fields = {name for schema in schemas for name in schema.get("properties", {})}
    for route, operation in spec.operations.items():
        if not route.startswith("POST"):
            parameters = [spec.resolved(each) for each in operation.get("parameters", [])]
            known = [each["name"] for each in parameters if each["in"] == "query"]
            for name in "state cursor pathspec ignored stat offset path content since nonsense".split():
                reply = spec.call(route, query=f"?{name}=1")
                assert (b"unknown field" in reply.body[:99]) != (name in known), (route, name)
            continue
        known = spec.body_schema(route).get("properties", {})
        for name in fields:
            # No field takes this value, so each request is refused, and the question is why.
            reply = spec.call(route, {**(examples[route] or {}), name: [[]]})
            assert reply.status in (400, 403) and name in reply.message, (route, name)
            stranger = "unknown" in reply.message or "may not set" in reply.message
            assert stranger != (name in known), (route, reply.message)
