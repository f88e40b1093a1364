"""
kill -9 of each of sbx's processes, at seeded random moments.

SBX_TEST_CRASHES sets the number of kills in all, and SBX_TEST_SEED the seed.
"""

import json
import os
import random
import re
import signal
import socket
import sqlite3
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, eventually, fingerprint
from harness.processes import processes_of

KILLS = int(os.environ.get("SBX_TEST_CRASHES", "24"))
SEED = os.environ.get("SBX_TEST_SEED", "1")
NAME = "victim"

# It reports each file once that is closed. The bound only matters if nothing is killed.
WRITER = """
for i in $(seq 2000); do
    seq $i $((i + 3000)) > part; mv part file$i; echo $i >> README; echo closed $i
done
"""
COMMAND = ["--", "sh", "-ec", WRITER]


def pause(chance: random.Random) -> None:
    """From 1 ms to 150 ms, with as many kills during the start as after it."""
    time.sleep(0.001 * 150 ** chance.random())


def kill_helper(sbx: Sbx, name: str, launcher: subprocess.Popen[bytes] | None) -> None:
    def find() -> list[int] | bool:
        return processes_of(sbx.state, name) or (launcher and launcher.poll() is not None)

    found = eventually(find, f"{name} starts")
    assert isinstance(found, list), "the command ended before it was killed"
    for pid in found:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def start(sbx: Sbx, verb: str) -> subprocess.Popen[bytes]:
    where = ["--name", NAME] if verb == "run" else [sbx.create("--name", NAME)]
    return sbx.start(verb, *where, *COMMAND, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def crash_launcher(sbx: Sbx, chance: random.Random) -> bytes:
    launcher = start(sbx, chance.choice(["run", "exec"]))
    pause(chance)
    launcher.kill()
    return launcher.communicate(timeout=60)[0]


def crash_helper(name: str) -> Callable[[Sbx, random.Random], bytes]:
    def crash(sbx: Sbx, chance: random.Random) -> bytes:
        launcher = start(sbx, chance.choice(["run", "exec"]))
        pause(chance)
        # A helper that dies while it starts may be started again.
        while launcher.poll() is None:
            kill_helper(sbx, name, launcher)
            with suppress(subprocess.TimeoutExpired):
                launcher.wait(5)
        assert launcher.returncode != 0
        return launcher.communicate(timeout=60)[0]

    return crash


def crash_job(sbx: Sbx, chance: random.Random) -> bytes:
    job = sbx("exec", sbx.create("--name", NAME), "--detach", *COMMAND).out
    pause(chance)
    kill_helper(sbx, chance.choice(["sbx-keeper", "sbx-supervisor"]), None)
    assert sbx("wait", job, status=None).status != 0
    assert sbx.json("jobs")[0]["status"] != "running"
    return sbx("output", job).stdout


def crash_server(sbx: Sbx, chance: random.Random) -> bytes:
    path = sbx.state.parent / "api.sock"
    server = sbx.start("serve", "--listen", f"unix:{path}", stderr=subprocess.DEVNULL)
    body = json.dumps({"command": "sh", "args": COMMAND[2:]})
    head = "POST /api/shell/exec_stream HTTP/1.0\r\nHost: localhost\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"

    received = b""
    with socket.socket(socket.AF_UNIX) as client:
        eventually(lambda: client.connect_ex(str(path)) == 0, "the server listens")
        client.sendall((head + body).encode())
        pause(chance)
        server.kill()
        server.wait()
        with suppress(ConnectionResetError):
            while piece := client.recv(65536):
                received += piece
    return received.replace(b"\\n", b"\n")


def crash_removal(sbx: Sbx, chance: random.Random) -> bytes:
    box = sbx.create("--name", NAME)
    said = box.sh(WRITER.replace("2000", "10")).stdout
    verb = chance.choice([["destroy", box], ["sweep", "--older-than", "0", "--force"]])
    remover = sbx.start(*verb, stdout=subprocess.DEVNULL)
    time.sleep(chance.random() * 0.008)
    remover.kill()
    remover.wait()
    return said if sbx.ids() else b""


def crash_trash(sbx: Sbx, chance: random.Random) -> bytes:
    """Kills the sweep that moves work to the trash or trims it there, and then its recovery."""
    script = WRITER.replace("2000", "10") + "mkdir build; seq 9 > build/o"
    said = sbx.run(script, "--name", NAME).stdout
    (description,) = sbx.state.glob("sandboxes/*/sandbox.json")
    os.utime(description, (0, 0))
    sbx.config({"trash": {"keep": "1ms"}})
    for verb in [["sweep"], ["sweep"], ["recover", NAME]]:
        process = sbx.start(*verb, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(chance.random() * 0.015)
        process.kill()
        process.wait()
    sbx("sweep")
    if not sbx.ids():
        sbx("recover", NAME)
    assert len(sbx.ids()) == 1 and not any(sbx.state.glob("trash/*"))
    return said


def crash_history(sbx: Sbx, chance: random.Random) -> bytes:
    """Kills a verb that moves through the history, and the keeper if that does the work."""
    box = sbx.create("--name", NAME)
    said = box.sh(WRITER.replace("2000", "10")).stdout
    number = sbx("checkpoint", box).out
    for verb, *rest in [["rollback", "0"], ["checkpoint"], ["restore", ".", "--checkpoint", number]]:
        if chance.random() < 0.5:
            box.sh("true")
        keepers = processes_of(sbx.state, "sbx-keeper")
        process = sbx.start(verb, box, *rest, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(chance.random() * 0.015)
        for pid in keepers:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.kill()
        process.wait()
    sbx("rollback", box, number)
    return said


CRASHES = {
    "keeper": crash_helper("sbx-keeper"),
    "supervisor": crash_helper("sbx-supervisor"),
    "launcher": crash_launcher,
    "job": crash_job,
    "server": crash_server,
    "removal": crash_removal,
    "trash": crash_trash,
    "history": crash_history,
}


def check_closed_files(sbx: Sbx, said: bytes) -> None:
    closed = max(map(int, re.findall(rb"closed (\d+)\n", said)), default=0)
    sbx("sweep")
    ids = sbx.ids()
    assert ids or not closed, "work was lost"
    for box in [Sandbox(sbx, id) for id in ids]:
        script = f"""
            for i in $(seq {closed}); do seq $i $((i + 3000)) | cmp - file$i; done
            head -n {closed + 1} README
        """
        assert box.sh(script).out.split() == ["hello", *map(str, range(1, closed + 1))]
        assert len(box.changes()) >= closed


def check_nothing_is_left(sbx: Sbx) -> None:
    sbx("sweep", "--older-than", "0", "--force")
    assert sbx.nothing_left() and not any(sbx.state.glob("trash/*"))
    eventually(lambda: not processes_of(sbx.state), "every process ends")
    assert str(sbx.state) not in Path("/proc/self/mounts").read_text()
    with closing(sqlite3.connect(sbx.state / "sbx.db")) as database:
        assert not database.execute("SELECT id FROM sandboxes UNION SELECT id FROM jobs").fetchall()


@pytest.mark.timeout(180 + KILLS)
@pytest.mark.parametrize("victim", CRASHES)
def test_a_crash_loses_no_closed_file_and_leaves_nothing(sbx: Sbx, project: Path, victim: str):
    before = fingerprint(project, directories=True)
    for number in range(-(-KILLS // len(CRASHES))):
        print("kill", number)
        said = CRASHES[victim](sbx, random.Random(f"{SEED} {victim} {number}"))
        eventually(lambda: not processes_of(sbx.state, "sbx-supervisor"), "the command ends")
        check_closed_files(sbx, said)
        check_nothing_is_left(sbx)
    assert fingerprint(project, directories=True) == before
