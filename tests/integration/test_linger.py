"""What a command leaves running: ended and explained, or under --linger kept until `stop`."""

import os
import signal
from pathlib import Path

import pytest
from harness import Nap, Sandbox, Sbx, eventually, write_files
from harness.processes import processes_of
from harness.servers import Servers
from harness.terminal import Terminal


def await_file(box: Sandbox, path: str) -> str:
    return box.sh(f"until test -s {path}; do sleep .05; done; cat {path}", "--timeout", "30s").out


def after_go(script: str) -> str:
    """Leaves a process that runs the script once a later command has made /tmp/go."""
    return f"(until test -e /tmp/go; do sleep .05; done; {script}) &"


def test_exec_says_what_it_ended(sbx: Sbx, nap: Nap, provider: str):
    box = sbx.create()
    said = box.sh(f"{nap} & until grep -q sleep /proc/$!/comm; do :; done").err
    assert all(word in said for word in ["1 process", "(sleep)", "--linger", "--detach"])
    assert nap.gone() and box.sh(f"{nap} & kill $!; wait").err == ""


def test_what_lingers_goes_on_until_stop(sbx: Sbx, nap: Nap, provider: str):
    box = sbx.create("--linger")
    done = box.sh(f"setsid {nap} & echo said; exit 3", status=3)
    assert (done.out, done.err) == ("said", "")
    eventually(nap.running)
    assert [process["argv"] for process in box.inspect()["processes"]] == [nap.argv]
    sbx("stop", box)
    assert nap.gone() and not processes_of(sbx.state, "sbx-supervisor")


def test_it_lingers_without_isolation_too(sbx: Sbx, nap: Nap):
    box = sbx.create("--linger", "--provider", "none")
    box.sh(f"{nap} &")
    eventually(nap.running)
    sbx("stop", box)
    assert nap.gone()


def test_a_later_command_ends_it_and_its_supervisor_goes(sbx: Sbx, nap: Nap):
    box = sbx.create("--linger")
    box.sh(f"{nap} & echo $! > server.pid")
    assert processes_of(sbx.state, "sbx-supervisor") and box.changes() == ["A server.pid"]
    box.sh("kill $(cat server.pid)")
    eventually(lambda: nap.gone() and not processes_of(sbx.state, "sbx-supervisor"))


@pytest.mark.parametrize("caller", ["pipes", "capture", "job", "terminal"])
def test_it_may_go_on_writing_to_its_old_streams(sbx: Sbx, caller: str):
    box = sbx.create("--linger")
    script = after_go("seq 200000 && seq 200000 >&2 && echo yes > /tmp/wrote") + " echo said"
    if caller == "terminal":
        said = Terminal(sbx, sbx.program, "exec", box, "--", "sh", "-c", script).finish().decode()
    elif caller == "job":
        job = box.sh(script, "--detach").out
        sbx("wait", job)
        said = sbx("output", job).out
    else:
        said = box.sh(script).out if caller == "pipes" else box.sh(script, "--json").json()["stdout"]
    assert said.strip() == "said"
    box.sh("touch /tmp/go")
    assert await_file(box, "/tmp/wrote") == "yes"


def test_later_commands_are_still_noted(sbx: Sbx, nap: Nap):
    box = sbx.create("--linger")
    box.sh(f"{nap} &")
    box.sh("exit 4", status=4)
    assert sbx.json("list")[0]["exit_code"] == 4


def test_one_that_never_stops_writing_does_not_hold_up_exec(sbx: Sbx):
    assert "said" in sbx.create("--linger").sh("timeout 30 yes & echo said").out


def test_a_timeout_ends_the_whole_tree_but_only_while_the_command_runs(sbx: Sbx, nap: Nap):
    box, kept = sbx.create("--linger"), Nap()
    box.sh(f"{kept} &", "--timeout", "1s")
    box.sh(f"setsid {nap} & {nap}", "--timeout", "1500ms", status=124)
    assert nap.gone() and kept.running()


def test_it_keeps_its_limits(sbx: Sbx, nap: Nap):
    box = sbx.create("--linger", "--memory", "64M", "--pids", "12")
    forks = "sh -c 'for i in $(seq 30); do sleep .3 & done; wait' 2>/tmp/forks || true"
    grow = "python3 -c 'import time; held = b\"x\" * (100 << 20); time.sleep(60)'"
    box.sh(f"{nap} & " + after_go(f"sleep .5; {forks}; sleep 1; {grow}"))
    eventually(nap.running)
    box.sh("touch /tmp/go")
    eventually(nap.gone)
    assert "fork" in box.sh("cat /tmp/forks").out


def test_it_keeps_its_network(sbx: Sbx, tmp_path: Path):
    write_files(tmp_path, {"hi": "hi"})
    with Servers() as servers:
        address = f"api.example.test:{servers.web(tmp_path)[0]}"
        box = sbx.create("--linger", "--allow-host", address)
        box.sh(after_go(f"curl -sS http://{address}/hi > /tmp/got 2>&1"))
        box.sh("touch /tmp/go")
        assert await_file(box, "/tmp/got") == "hi"


@pytest.mark.parametrize("victim", ["sbx-supervisor", "sbx-keeper"])
def test_it_ends_with_a_helper(sbx: Sbx, nap: Nap, victim: str):
    sbx.create("--linger").sh(f"{nap} &")
    eventually(nap.running)
    (pid,) = processes_of(sbx.state, victim)
    os.kill(pid, signal.SIGKILL)
    eventually(nap.gone)


def test_it_ends_with_an_owner_that_dies_but_not_with_one_that_keeps_the_sandbox(sbx: Sbx, nap: Nap):
    kept, running = Nap(), Nap()
    sbx.run(f"{kept} &", "--linger", "--keep")
    (kept_id,) = sbx.ids()
    owner = sbx.start("run", "--linger", "--", *running.argv)
    eventually(running.running)
    (owned,) = set(sbx.ids()) - {kept_id}
    Sandbox(sbx, owned).sh(f"{nap} &")
    eventually(nap.running)
    owner.kill()
    eventually(nap.gone)
    assert kept.running()


def test_kill_ends_what_one_job_left(sbx: Sbx, nap: Nap, provider: str):
    box, other = sbx.create("--linger"), Nap()
    job, _ = (box.sh(f"setsid {each} &", "--detach").out for each in (nap, other))
    sbx("wait", job)
    eventually(lambda: nap.running() and other.running())
    assert sbx.json("kill", job)["killed"]
    assert not nap.running() and other.running()
    assert not sbx.json("kill", job)["killed"]


def test_run_says_that_it_ends_with_the_sandbox(sbx: Sbx, nap: Nap):
    assert "--keep" in sbx.run(f"{nap} &", "--linger").err
    assert nap.gone() and not sbx.ids()
    assert sbx.run("true", "--linger").err == ""
    assert "--keep" not in sbx.run(f"{nap} &", "--linger", "--keep").err
    eventually(nap.running)
