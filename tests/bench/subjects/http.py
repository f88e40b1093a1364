"""`sbxctl serve`: a command by request, an answer under load, and a long life."""

import http.client
import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial

from integration.harness.server import start_server

from ..rig import Rig, interleave, memory_bytes
from ..rows import SBX, Row, Target, benchmark

JOBS = 16


def time_request(connection: http.client.HTTPConnection, route: str, **fields: str) -> float:
    """The seconds from sending a request to having its reply, on an open connection."""
    body = json.dumps(fields).encode()
    start = time.perf_counter()
    connection.request("POST", f"/api/shell/{route}", body)
    response = connection.getresponse()
    reply = response.read()
    seconds = time.perf_counter() - start
    assert response.status == 200 and json.loads(reply).get("exit_code", 0) == 0, reply
    return seconds


@benchmark("http.exec")
def exec_true(rig: Rig) -> Iterator[Row]:
    server = start_server(rig.sbx, "--base", rig.tree)
    with closing(server.connect()) as connection:
        ours = partial(time_request, connection, "exec", command="true")
        ours()
        figures = interleave(rig.pick(101, 5), {SBX: ours, "bwrap": rig.time_bwrap})
    server.stop()
    yield Row("`true` over HTTP", figures, Target(2, "bwrap"))


@benchmark("http.status")
def status_among_jobs(rig: Rig) -> Iterator[Row]:
    """Two servers take turns, each with a state directory of its own."""
    contenders = {}
    with ExitStack() as stack:
        for name, jobs in [(SBX, JOBS), ("idle", 0)]:
            env = {"SBX_STATE_DIR": rig.root / f"state-{name}"}
            server = start_server(rig.sbx, "--empty", env=env)
            stack.callback(server.stop)
            job = server.ended_job(server.start_job("true"))["id"]
            for _ in range(jobs):
                server.start_job("sh -c 'while echo working; do sleep 1; done'")
            connection = stack.enter_context(closing(server.connect()))
            contenders[name] = partial(time_request, connection, "status", job_id=job)
        figures = interleave(rig.pick(1001, 11), contenders)
    yield Row(f"a job's status over HTTP, {JOBS} running", figures, Target(1.2, "idle"))


@benchmark("http.endurance")
def many_commands(rig: Rig) -> Iterator[Row]:
    count = rig.pick(10_000, 100)
    server = start_server(rig.sbx, "--empty")
    with closing(server.connect()) as connection:

        def after(commands: int) -> tuple[int, int]:
            for _ in range(commands):
                time_request(connection, "exec", command="true")
            return memory_bytes(server.process.pid, "Anonymous"), server.descriptors()

        early, late = after(count // 10), after(count - count // 10)
        zombies = server.zombies()
    server.stop()

    work, then = f"after {count:,} commands over HTTP", f"after {count // 10:,}"
    yield Row(f"memory {work}", {SBX: late[0], then: early[0]}, Target(1.05, then), unit="B")
    yield Row(f"descriptors {work}", {SBX: late[1], then: early[1]}, Target(1, then), unit="")
    yield Row(f"zombies {work}", {SBX: zombies}, Target(0), unit="")
