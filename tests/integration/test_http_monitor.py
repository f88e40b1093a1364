"""/healthz and /metrics."""

import pytest
from harness import eventually, run
from harness.cluster import cluster_tool
from harness.e2b import KEY

pytestmark = pytest.mark.once

BEARER = {"Authorization": f"Bearer {KEY}"}


def test_health_needs_no_token_and_metrics_do(e2b):
    api = e2b()
    health = api.http("GET", "/healthz", None, {})
    assert (health.status, health.body) == (200, b"ok\n")
    assert api.http("HEAD", "/healthz", None, {}).status == 200
    assert api.http("GET", "/healthz", None, BEARER | {"Host": "example.test"}).status == 403
    assert api.http("GET", "/metrics", None, {}).status == 401
    assert api.http("GET", "/metrics", None, BEARER).status == 200


def test_metrics_follow_what_the_server_does(e2b):
    api = e2b()

    def metrics():
        lines = api.http("GET", "/metrics", None, BEARER).body.decode().splitlines()
        return {line.split()[0]: int(line.split()[1]) for line in lines if line[0] != "#"}

    assert metrics()["sbx_e2b_processes"] == 0
    api.js("""
        await Sandbox.create();
        await (await Sandbox.create()).pause();
        await (await Sandbox.create()).commands.run("sleep 600", { background: true });
    """)
    api.http("GET", "/api", None, {})
    wanted = {
        'sbx_http_requests_total{code="201"}': 3,
        'sbx_http_requests_total{code="401"}': 1,
        'sbx_e2b_sandboxes{state="running"}': 2,
        'sbx_e2b_sandboxes{state="paused"}': 1,
        "sbx_http_open_requests": 1,
        "sbx_http_workers": 1,
        "sbx_e2b_processes": 1,
    }
    eventually(lambda: wanted.items() <= metrics().items(), "the counts")

    text = api.http("GET", "/metrics", None, BEARER).body
    check = [cluster_tool("promtool"), "check", "metrics"]
    run(*check, input=text)
    assert run(*check, input=text.replace(b"_total", b""), status=None).status != 0
