"""The commands of one sandbox share a process table, and still end one by one."""

import os
import signal
import subprocess
from errno import EACCES
from pathlib import Path

import pytest
from harness import Nap, Sandbox, Sbx, eventually, run
from harness.processes import processes_of
from test_doctor import WITHOUT_SYSCALL

both_ways = pytest.mark.parametrize("options", [[], ["--nested"]], ids=["plain", "nested"])


def start_job(box: Sandbox, nap: Nap, *options: str) -> str:
    """Its pid is in /tmp/pid, and that of its init in /tmp/init."""
    script = f"echo $$ > /tmp/pid; echo $PPID > /tmp/init; exec {nap}"
    job = box.sbx("exec", box, "--detach", *options, "--", "sh", "-c", script).out
    eventually(nap.running)
    return job


@both_ways
def test_a_command_sees_and_signals_another(sbx: Sbx, nap: Nap, options: list[str]):
    box = sbx.create(*options)
    job = start_job(box, nap)
    assert box.sh("cat /proc/$(cat /tmp/pid)/comm").out == "sleep"
    box.sh("kill $(cat /tmp/pid)")
    sbx("wait", job, status=128 + signal.SIGTERM)


ATTACH = """python3 -c '
import ctypes, os, sys
libc = ctypes.CDLL(None, use_errno=True)
pid = int(sys.argv[1])
PTRACE_SEIZE, SYS_pidfd_getfd = 0x4206, 438
for result in libc.ptrace(PTRACE_SEIZE, pid, 0, 0), libc.syscall(SYS_pidfd_getfd, os.pidfd_open(pid), 1, 0):
    print(result >= 0)
'"""


@both_ways
def test_a_command_cannot_look_into_another(sbx: Sbx, nap: Nap, options: list[str]):
    box = sbx.create(*options)
    start_job(box, nap, "--env", "KEY=hush")
    for act in ["cat /proc/$p/environ", "true < /proc/$p/mem", "ls /proc/$p/root/", "true > /proc/$p/fd/1"]:
        box.sh(f"sleep 9 & p=$!; {act}; kill $p")
        for other in ["pid", "init"]:
            box.refused(f"p=$(cat /tmp/{other}); {act}", EACCES)
    assert box.sh(f"{ATTACH} $(cat /tmp/pid)").out.split() == ["False", "False"]
    # Yama lets a process trace only its descendants.
    assert box.sh(f"sleep 9 & exec {ATTACH} $!").out.split() == ["True", "True"]
    if options:
        box.refused("unshare -Ur cat /proc/$(cat /tmp/pid)/environ", EACCES)


def test_pid_1_shows_nothing_of_the_host(sbx: Sbx):
    box = sbx.create()
    assert box.sh("cat /proc/self/mountinfo").out and not box.sh("cat /proc/1/mountinfo").out
    assert box.sh("cat /proc/1/cmdline").out == "sbx-init\0--table\0"


# Each child leaves its session and forks the next at once.
HOP = """python3 -c '
import os, time
end = time.time() + 20
while time.time() < end:
    os.fork() and os._exit(0)
    os.setsid()
    os.write(3, b".")
' 3>>/tmp/hops"""


@pytest.mark.parametrize("act, status", [
    ("setsid {nap} & ({nap} &)", 124),
    ("setsid {nap} & kill -STOP $PPID", 124),
    ("setsid {nap} & while :; do kill -STOP $PPID; done", 124),
    ("setsid {nap} & kill -TERM $PPID; kill -HUP $PPID; kill -9 1", 124),
    ("setsid {nap} & prlimit --pid $PPID --nofile=0", 124),
    ("(setsid {nap} &); kill -9 $PPID", 137),
])
def test_a_timeout_ends_one_tree_whatever_it_does(sbx: Sbx, nap: Nap, act: str, status: int):
    box, other = sbx.create(), Nap()
    start_job(box, other)
    done = box.sh(f"{act.format(nap=nap)}; {nap}", "--timeout", "1s", status=status)
    assert nap.gone() and other.running()
    assert ("its parent" in done.err) == (status == 137)


@pytest.mark.parametrize(
    "act",
    [HOP, f"{HOP}; kill -9 $PPID", f"{HOP}; prlimit --pid 1 --nofile=0; kill -9 $PPID"],
    ids=["by_init", "by_pid_1", "by_the_kernel"],
)
def test_a_process_that_keeps_changing_its_pid_is_ended(sbx: Sbx, act: str):
    box = sbx.create()
    box.sh(f"echo >/tmp/hops; {act}; sleep 20", "--timeout", "1s", status=None)
    box.sh("before=$(wc -c </tmp/hops); sleep .3; test $before = $(wc -c </tmp/hops)")


def test_killing_everything_inside_leaves_a_working_sandbox(sbx: Sbx, nap: Nap):
    box = sbx.create()
    job = start_job(box, nap)
    box.sh(f"test $(cat /proc/1/comm) = sbx-table; kill -9 -1; {nap}", status=137)
    sbx("wait", job, status=137)
    assert nap.gone() and box.sh("echo alive").out == "alive"


def test_a_command_that_suspends_its_init_is_still_heard_of(sbx: Sbx):
    sbx.create().sh("kill -STOP $PPID; exit 3", status=3)


@pytest.mark.parametrize("victim", ["sbx-supervisor", "sbx-keeper", "sbx-table"])
def test_a_command_with_a_suspended_init_ends_whichever_helper_dies(sbx: Sbx, nap: Nap, victim: str):
    box = sbx.create()
    script = f"setsid {nap} & while :; do kill -STOP $PPID; done"
    command = sbx.start("exec", box, "--", "sh", "-c", script, stderr=subprocess.DEVNULL)
    eventually(nap.running)
    keeper = box.inspect()["keeper"]["pid"]
    table = Path(f"/proc/{keeper}/task/{keeper}/children").read_text().split()
    (pid,) = table if victim == "sbx-table" else processes_of(sbx.state, victim)
    os.kill(int(pid), signal.SIGKILL)
    assert command.wait() != 0
    eventually(nap.gone)
    sbx("stop", box)
    eventually(lambda: "Z" in state_of(table[0]))
    assert box.sh("echo alive").out == "alive"


def state_of(pid: str) -> str:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def test_a_limit_of_one_command_counts_only_its_tree(sbx: Sbx):
    box = sbx.create("--cpu-time", "300ms")
    idle = sbx.start("exec", box, "--", "sh", "-c", "until test -e /tmp/done; do sleep .2; done")
    report = box.sh("(setsid sh -c 'while :; do :; done' &); sleep 20", "--json", status=137).json()
    assert report["limit"] == "cpu"
    box.sh("touch /tmp/done")
    assert idle.wait() == 0


@pytest.mark.once
def test_without_landlock_each_command_has_a_table_of_its_own(sbx: Sbx, nap: Nap, tmp_path: Path):
    run("cc", "-xc", "-", "-lseccomp", "-o", tmp_path / "without", input=WITHOUT_SYSCALL)
    box = sbx.create("--linger")
    execute = [tmp_path / "without", "landlock_create_ruleset", sbx.program, "exec", box, "--"]
    run(*execute, "sh", "-c", f"{nap} &")
    eventually(nap.running)
    assert run(*execute, "sh", "-c", "cat /proc/[0-9]*/comm").out.split()[:2] == ["init", "sh"]
    assert "sleep" not in run(*execute, "sh", "-c", "cat /proc/[0-9]*/comm").out
    sbx("stop", box)
    assert nap.gone()


def test_the_shell_is_passed_in_unless_an_image_has_its_own(sbx: Sbx, provider: str):
    seen = sbx.run("env", env={"SHELL": "/bin/dash"}).out.splitlines()
    assert ("SHELL=/bin/dash" in seen) == (provider == "process")
