"""examples/openai-agents: the real framework, with a scripted model."""

import json

import pytest
from harness import SOURCE, fingerprint, on_host, run, write_files
from harness.e2b import KEY
from harness.servers import Servers, read_head

pytestmark = pytest.mark.once

DIFF = "@@\n-echo $(($1 - $2))\n+echo $(($1 + $2))\n"


def shell(line):
    return {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": line})}


STEPS = [
    shell("echo sum=$(sh add.sh 5 3)"),
    {
        "type": "apply_patch_call",
        "status": "completed",
        "operation": {"type": "update_file", "path": "add.sh", "diff": DIFF},
    },
    shell("echo sum=$(sh add.sh 5 3)"),
    shell("echo x >.git/config"),
    {
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": "Fixed.", "annotations": []}],
    },
]


def test_the_agent_fixes_a_bug_in_a_sandbox_and_the_patch_applies(e2b, project, sbx):
    write_files(project, {"add.sh": "echo $(($1 - $2))\n"})
    before, api, requests = fingerprint(project), e2b(), []

    def model(peer):
        """Answers as the Responses API does."""
        length = read_head(peer).lower().partition("content-length:")[2].split()[0]
        requests.append(json.loads(peer.makefile("rb").read(int(length))))
        name = f"step{len(requests)}"
        item = STEPS[len(requests) - 1] | {"id": name, "call_id": name}
        head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
        peer.sendall((head + json.dumps({"id": name, "output": [item]})).encode())

    with Servers() as servers:
        url = f"http://{api.server.address}"
        env = {"E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_API_KEY": KEY}
        env |= {"OPENAI_BASE_URL": f"http://127.0.0.1:{servers.raw(model)}/v1"}
        env |= {"OPENAI_API_KEY": "made-up", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
        example = SOURCE / "examples/openai-agents/agent.js"
        done = run(api.node, example, project, "Fix add.sh", env=env | {"E2B_DOMAIN": "invalid"})

    outputs = [request["input"][-1].get("output") for request in requests[1:]]
    assert "sum=2" in outputs[0] and "sum=8" in outputs[2]
    assert ".git/config: Permission denied" in outputs[3]
    assert "Fixed." in done.err
    assert fingerprint(project) == before and api.rest("GET", "/v2/sandboxes").json() == []
    run("git", "apply", input=done.stdout)
    assert on_host("sh add.sh 5 3").out == "8"
