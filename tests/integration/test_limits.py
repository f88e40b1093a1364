"""Limits, tried with loads that end by themselves. What takes `provider` runs under both."""

import os
import subprocess
from errno import ENOSPC
from pathlib import Path

import pytest
from harness import Nap, Sbx, eventually, run, write_files


def hold(mebibytes: int, then: str = "time.sleep(20)") -> str:
    return f"python3 -c 'import os, time; held = b\"x\" * ({mebibytes} << 20); {then}'"


def limit_of(sbx: Sbx, script: str, *options: str) -> str | None:
    return sbx.run(script, "--json", "--discard", *options, status=None).json()["limit"]


def test_memory_in_use_counts_and_address_space_does_not(sbx: Sbx):
    reserve = "python3 -c 'import mmap, time; m = mmap.mmap(-1, 8 << 30); time.sleep(.2)'"
    assert limit_of(sbx, reserve, "--memory", "64M") is None
    assert limit_of(sbx, hold(100), "--memory", "64M") == "memory"


@pytest.mark.parametrize("script", [
    f"for i in 1 2 3 4; do {hold(25)} & done; wait",
    f"head -c 50M /dev/zero > /dev/shm/f; {hold(25)}",
    hold(1, 'fd = os.memfd_create("m"); [os.write(fd, held) for _ in range(100)]; time.sleep(20)'),
])
def test_memory_counts_wherever_it_is_put(sbx: Sbx, script: str):
    assert limit_of(sbx, script, "--memory", "64M") == "memory"


def test_memory_that_forks_share_counts_once(sbx: Sbx):
    assert limit_of(sbx, hold(40, "os.fork(); os.fork(); time.sleep(.5)"), "--memory", "96M") is None


def test_memory_that_a_starting_child_borrows_counts_once(sbx: Sbx):
    # The child waits, before its exec, for the FIFO's other end.
    spawn = 'os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, "/tmp/p", 0, 0)])'
    script = "mkfifo /tmp/p; " + hold(60, f'open("/tmp/ready", "w"); {spawn}') + " & "
    script += "until test -e /tmp/ready; do sleep .05; done; sleep .5; : > /tmp/p; wait $!"
    assert limit_of(sbx, script, "--memory", "100M") is None


def test_a_mapped_memory_file_counts_once(sbx: Sbx):
    fill = ('import mmap; fd = os.memfd_create("m"); os.ftruncate(fd, 60 << 20); m = mmap.mmap(fd, 0);'
            "[m.write(held) for _ in range(60)]; time.sleep(.5)")
    assert limit_of(sbx, hold(1, fill), "--memory", "100M") is None


def test_memory_is_the_sum_of_a_sandboxs_commands(sbx: Sbx):
    box = sbx.create("--memory", "100M")
    smaller = sbx.start("exec", box, "--", "sh", "-c", hold(35, "print(flush=True); time.sleep(60)"),
                        stdout=subprocess.PIPE)
    smaller.stdout.readline()
    assert box.sh(hold(75), "--json", status=137).json()["limit"] == "memory"
    assert smaller.poll() is None


def test_each_limit_holds_under_each_provider(sbx: Sbx, provider: str):
    assert limit_of(sbx, "x=$(head -c 60000000 /dev/zero | tr '\\0' x); sleep 20", "--memory", "32M") == "memory"
    assert limit_of(sbx, "for i in $(seq 30); do sleep 1 & done", "--pids", "8") == "pids"
    assert limit_of(sbx, "while :; do :; done", "--cpu-time", "200ms", "--timeout", "60s") == "cpu"
    assert limit_of(sbx, "head -c 9000000 /dev/zero > big", "--disk", "2M") == "disk"


FORK_UNTIL_REFUSED = """python3 -c '
import os, time
for count in range(1, 100):
    try:
        os.fork() or (time.sleep(30), os._exit(0))
    except BlockingIOError:
        break
print(count)'"""


def test_the_process_limit_is_exact_and_survivable(sbx: Sbx):
    result = sbx.run(f"exec {FORK_UNTIL_REFUSED}", "--json", "--pids", "10").json()
    assert (result["stdout"], result["limit"], result["exit_code"]) == ("10\n", "pids", 0)


def test_processes_are_the_sum_of_a_sandboxs_commands(sbx: Sbx, nap: Nap):
    box = sbx.create("--pids", "10")
    sbx.start("exec", box, "--", "sh", "-c", f"{nap} & {nap} & {nap} & wait")
    eventually(lambda: len(nap.pids()) == 3)
    assert box.sh(f"exec {FORK_UNTIL_REFUSED}").out == "6"


def test_pipelines_never_fail_under_the_gate(sbx: Sbx):
    script = "for i in $(seq 300); do echo a | cat | cat; done | wc -l"
    result = sbx.run(script, "--json", "--pids", "16").json()
    assert (result["stdout"], result["stderr"], result["limit"]) == ("300\n", "", None)


def test_cpu_time_adds_up_over_short_children_and_sleep_is_free(sbx: Sbx):
    script = "for i in $(seq 2000); do seq 300000 > /dev/null; done"
    assert limit_of(sbx, script, "--cpu-time", "300ms") == "cpu"
    assert limit_of(sbx, "sleep .6", "--cpu-time", "300ms") is None


@pytest.mark.parametrize("place", [".", "~", "/tmp", "native"])
def test_disk_counts_every_place(sbx: Sbx, place: str):
    script = f"cd {place}; for i in $(seq 40); do head -c 1M /dev/zero > $i; sleep .05; done"
    result = sbx.run(script, "--json", "--discard", "--disk", "4M", "--native", "native", status=None).json()
    assert result["limit"] == "disk" and result["exit_code"] != 0


def test_disk_counts_files_without_a_name(sbx: Sbx):
    script = "for i in 3 4 5 6; do eval \"exec $i> /tmp/f\"; rm /tmp/f; head -c 3M /dev/zero >&$i; done; sleep 20"
    assert limit_of(sbx, script, "--disk", "4M") == "disk"


def test_a_full_sandbox_can_be_emptied(sbx: Sbx):
    box = sbx.create("--disk", "4M")
    box.sh("for i in 1 2 3; do head -c 3M /dev/zero > /tmp/$i; done", status=None)
    box.refused("head -c 1M /dev/zero > f", ENOSPC)
    assert box.sh("sleep .1; rm /tmp/*", "--json").json()["exit_code"] == 0
    assert box.sh("head -c 1M /dev/zero > f", "--json").json()["limit"] is None


def test_disk_only_lowers_the_callers_file_size_limit(sbx: Sbx):
    def limits_inside(disk: str) -> list[int]:
        script = "ulimit -Sf; ulimit -Hf"
        seen = run("prlimit", f"--fsize={8 << 20}:", sbx.program, "run", "--disk", disk, "--", "sh", "-c", script)
        return [int(blocks) * 512 >> 20 for blocks in seen.out.split()]

    assert limits_inside("16M") == [8, 16]
    assert limits_inside("4M") == [4, 4]


def test_inspect_names_each_mechanism(sbx: Sbx):
    limits = sbx.create("--memory", "1G", "--disk", "1M").inspect()["limits"]
    assert {name: limit["value"] for name, limit in limits.items()} == {"memory": 1 << 30, "disk": 1 << 20}
    assert all(limit["mechanism"] and limit["exactness"] for limit in limits.values())


def test_a_delegated_cgroup_is_used(sbx: Sbx, tmp_path: Path):
    """With plain files standing in for the kernel's. tests/vm has the real thing."""
    box = sbx.create("--memory", "64M", "--pids", "9", "--write", tmp_path)
    membership = Path("/proc/self/cgroup").read_text().split("0::/")[1].strip()
    callers, own = tmp_path / membership, tmp_path / membership / f"sbx-{box}"
    write_files(tmp_path, {"cgroup.controllers": "cpu memory pids\n"})
    write_files(callers, {"cgroup.controllers": "memory pids\n", "cgroup.subtree_control": "",
                          "cgroup.procs": "4242\n", "sbx-callers/cgroup.procs": ""})
    write_files(own, {"memory.max": "", "pids.max": "", "cgroup.procs": "", "memory.events": "oom_kill 2\n"})
    os.setxattr(callers, "user.delegate", b"1")
    mounts = f"mount --bind {tmp_path} /sys/fs/cgroup"

    assert sbx.json("inspect", box, mounts=mounts)["limits"]["pids"]["mechanism"] == "cgroup"
    assert box.sh("true", "--json", mounts=mounts).json()["limit"] is None
    sbx("stop", box)  # for an ordinary user, each `mounts` is in a user namespace of its own
    killed = box.sh(f"echo oom_kill 3 > {own}/memory.events", "--json", mounts=mounts).json()
    assert killed["limit"] == "memory"
    assert [(own / name).read_text() for name in ["memory.max", "pids.max"]] == [str(64 << 20), "10"]
    assert int((own / "cgroup.procs").read_text()) > 1
    assert (callers / "sbx-callers/cgroup.procs").read_text() == "4242"
    assert (callers / "cgroup.subtree_control").read_text() == "+memory +pids"
