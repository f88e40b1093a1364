"""--memory and --pids under systemd."""

import shlex

import pytest
from conftest import Login

# Prints how many processes there are once a fork has failed, and ends with them.
COUNT = "perl -e '$n = 1; while ($n < 99 and defined($p = fork)) { $p or sleep(900), exit; $n++ } print $n'"
CGROUP_GOES = 'gone() { test -z "$(find /sys/fs/cgroup -name "sbx-$(ls $T/state/sandboxes)*")"; }; eventually gone'


def hold(mebibytes: int, then: str = "print 1") -> str:
    return f"perl -e '$| = 1; $x = 1; $x x= {mebibytes} << 20; {then}'"


def in_unit(*properties: str) -> str:
    options = " ".join(f"-p {each}" for each in properties)
    return f"systemd-run --user --scope --quiet --collect {options}"


def mechanism(user: Login, start: str) -> str:
    return user.json(f"{start} sbxctl inspect --json box")["limits"]["pids"]["mechanism"]


@pytest.mark.parametrize("start", ["", in_unit(), in_unit("Delegate=yes")], ids=["login", "terminal", "delegated"])
def test_the_kernel_holds_the_limits(user: Login, start: str):
    user("sbxctl create --name box --memory 64M --pids 9")
    assert mechanism(user, start) == "cgroup"

    counted = user.json(f"{start} sbxctl exec box --json -- {COUNT}")
    assert (counted["stdout"], counted["limit"]) == ("9", "pids")
    # Sampling would end the whole command, and the kernel ends one process.
    script = shlex.quote(f"{hold(30)}; {hold(90)}; echo ' survived'")
    held = user.json(f"{start} sbxctl exec box --json -- sh -c {script}")
    assert (held["stdout"], held["limit"]) == ("1 survived\n", "memory")
    user(CGROUP_GOES)


@pytest.mark.parametrize("delegate, expected", [("no", "seccomp"), ("yes", "cgroup")])
def test_pids_does_not_lift_the_callers_memory_limit(user: Login, delegate: str, expected: str):
    start = in_unit("MemoryMax=100M", "OOMPolicy=continue", f"Delegate={delegate}")
    user("sbxctl create --name box --pids 50")
    assert mechanism(user, start) == expected
    assert user.json(f"{start} sbxctl exec box --json -- {hold(150)}")["signal"] == 9
    assert user(f"sbxctl stop box; sbxctl exec box -- {hold(150)}") == "1"


@pytest.mark.parametrize("limit", ["TasksMax=40", "CPUQuota=90%", "MemoryHigh=1G"])
def test_no_other_limit_is_left_either(user: Login, limit: str):
    user("sbxctl create --name box --pids 50")
    assert mechanism(user, in_unit(limit)) == "seccomp"


def test_a_limit_on_the_login_is_not_left(user: Login, root: Login):
    scope = user("basename $(cat /proc/self/cgroup)")
    user("sbxctl create --name box --pids 50")
    root(f"systemctl set-property --runtime {scope} MemoryMax=1G")
    try:
        assert mechanism(user, "") == "seccomp"
        assert "has limits" in user("sbxctl doctor | grep cgroups")
    finally:
        root(f"systemctl set-property --runtime {scope} MemoryMax=infinity")
    assert "scope" in user("sbxctl doctor | grep cgroups")


@pytest.mark.parametrize("who", ["user", "root"])
@pytest.mark.parametrize("delegate", ["yes", "no"])
def test_a_service_of_the_system_gets_a_cgroup_by_delegate_alone(root: Login, who: str, delegate: str):
    # The command's cgroup namespace starts where its caller is.
    seen = root(f"""systemd-run --quiet --pipe --wait --collect -p User={who} -p Delegate={delegate} \\
        -p RuntimeDirectory=limited -E SBX_STATE_DIR=/run/limited/state -E XDG_RUNTIME_DIR=/run/user/1000 \\
        sbxctl run --empty --pids 9 -- cat /proc/self/cgroup""")
    assert seen.startswith("0::/../sbx-") if delegate == "yes" else seen == "0::/"


OTHER_PLACES = ["", in_unit("Delegate=yes"), in_unit("MemoryMax=1G")]


@pytest.mark.parametrize("start", OTHER_PLACES, ids=["same cgroup", "another cgroup", "none"])
def test_the_limits_are_the_sum_of_all_commands(user: Login, start: str):
    first = hold(40, 'system "sleep 900 & sleep 900 & touch ready"; sleep 900')
    user(f"""sbxctl create --name box --memory 100M --pids 10
        sbxctl exec box -- {first} >/dev/null 2>&1 &
        eventually sbxctl read box ready""")
    assert user(f"{start} sbxctl exec box -- {COUNT}") == "7"
    assert user.json(f"{start} sbxctl exec box --json -- {hold(75, 'sleep 60')}")["limit"] == "memory"


def test_what_lingers_counts_and_a_timeout_ends_only_its_own_command(user: Login):
    user("sbxctl create --name box --pids 10 --linger; sbxctl exec box -- sh -c 'sleep 900 & sleep 900 &'")
    assert user.json("sbxctl exec box --json --timeout 1s -- sleep 900")["timed_out"]
    assert user(f"sbxctl exec box -- {COUNT}") == "8"
    user(f"sbxctl stop box; {CGROUP_GOES}")


def test_commands_that_start_at_once_share_one_scope(user: Login):
    user("sbxctl create --name box --pids 50")
    seen = user("for i in 1 2 3 4 5 6; do sbxctl exec box -- cat /proc/self/cgroup & done; wait").split()
    assert len(seen) == 6 and len(set(seen)) == 1 and ".scope/sbx-" in seen[0]
