"""A machine that lacks something: `doctor` names the cure, and `run` refuses in one line."""

import shutil
from dataclasses import dataclass

import pytest
from harness import eventually, run
from harness.namespaces import as_restricted_user

# This limit belongs to the test's own user namespace.
NO_USER_NAMESPACES = "echo 0 >/proc/sys/user/max_user_namespaces"
FOR_NO_VISIBLE_REASON = f"{NO_USER_NAMESPACES}; mount -t tmpfs tmpfs /proc/sys"
IN_A_CONTAINER = "mount -t tmpfs tmpfs /run; touch /run/.containerenv"
NO_FUSE_DEVICE = """
    mkdir ~/dev
    for node in null zero full random urandom tty; do
        touch ~/dev/$node; mount --bind /dev/$node ~/dev/$node
    done
    mount --rbind ~/dev /dev
"""
OLD_BWRAP = """
    printf '#!/bin/sh\\n[ $1 = --version ] || ! echo "bwrap: Unknown option $1" >&2 || exit 1
        echo bubblewrap 0.1\\n' >~/bwrap
    chmod +x ~/bwrap; mount --bind ~/bwrap "$(command -v bwrap)"
"""


@dataclass(frozen=True)
class Fault:
    setup: str
    check: str
    cause: str
    cure: str
    run_knows_cure: bool = True


FAULTS = {
    "no-bwrap": Fault(
        'mount --bind /dev/null "$(command -v bwrap)"', "bwrap", "bwrap", "install bubblewrap"
    ),
    "no-fuse-device": Fault(NO_FUSE_DEVICE, "fuse", "/dev/fuse", "fuse"),
    "no-fuse-device-in-docker": Fault(
        f"{NO_FUSE_DEVICE}{IN_A_CONTAINER}", "fuse", "/dev/fuse", "--device /dev/fuse"
    ),
    "fuse-device-closed": Fault(
        "mount --bind /dev/fuse /dev/fuse; mount -o remount,bind,nodev /dev/fuse",
        "fuse",
        "Permission denied",
        "chmod 666 /dev/fuse",
    ),
    "user-namespaces-off": Fault(
        NO_USER_NAMESPACES, "namespaces", "namespace", "sysctl user.max_user_namespaces"
    ),
    "unprivileged-clone-off": Fault(
        f"{FOR_NO_VISIBLE_REASON}; mkdir /proc/sys/kernel;"
        "echo 0 >/proc/sys/kernel/unprivileged_userns_clone",
        "namespaces",
        "namespace",
        "kernel.unprivileged_userns_clone=1",
    ),
    "apparmor": Fault(
        f"{FOR_NO_VISIBLE_REASON}; mkdir /proc/sys/kernel;"
        "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
        "namespaces",
        "namespace",
        "apparmor_parser",
    ),
    "docker-seccomp": Fault(
        f"{FOR_NO_VISIBLE_REASON}; {IN_A_CONTAINER}",
        "namespaces",
        "namespace",
        "seccomp=unconfined",
    ),
    "docker-masked-proc": Fault(
        f"mount -t tmpfs tmpfs /proc/bus; {IN_A_CONTAINER}",
        "bwrap",
        "proc",
        "systempaths=unconfined",
        run_knows_cure=False,
    ),
}
each_fault = pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)

WITHOUT_SYSCALL = """
#include <errno.h>
#include <seccomp.h>
#include <unistd.h>
int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), seccomp_syscall_resolve_name(argv[1]), 0);
	return argc < 3 || seccomp_load(filter) || execv(argv[2], argv + 2);
}
"""


@pytest.fixture(autouse=True)
def stand_in_engine(sbx):
    """Keeps the doctor away from the machine's own podman or docker."""
    sbx.base_config["container_engine"] = ["true"]
    sbx.config({})


def examine(*argv, status=0, **how):
    report = run(*argv, "doctor", "--json", status=status, **how).json()
    assert status is None or report["ok"] == (status == 0)
    return {check["name"]: check for check in report["checks"]}


def test_a_healthy_machine_passes_and_nothing_is_left(sbx):
    checks = examine(sbx.program)
    for name in ["helpers", "state-directory", "database", "config", "git", "libgit2", "formats"]:
        assert checks[name]["status"] == "ok", checks[name]
    for name in ["namespaces", "fuse", "bwrap", "seccomp", "container-engine", "nesting", "run"]:
        assert checks[name]["status"] == "ok", checks[name]
    assert all((check["status"] == "ok") == (not check["cure"]) for check in checks.values())
    eventually(sbx.nothing_left)


def test_the_faults_are_forced_in_a_place_where_sbx_otherwise_works(sbx):
    assert run(*as_restricted_user(":"), sbx.program, "run", "--", "echo", "ran").out == "ran"


@each_fault
def test_doctor_names_cause_and_cure(sbx, fault):
    checks = examine(*as_restricted_user(fault.setup), sbx.program, status=1)
    assert checks[fault.check]["status"] == checks["run"]["status"] == "failed"
    assert fault.cause in checks[fault.check]["detail"]
    assert fault.cure in checks[fault.check]["cure"]


@each_fault
def test_run_refuses_in_one_line_and_starts_nothing(sbx, fault, tmp_path):
    argv = [sbx.program, "run", "--write", tmp_path, "--", "touch", tmp_path / "ran"]
    result = run(*as_restricted_user(fault.setup), *argv, status=125)
    assert result.out == ""
    assert result.err.startswith("sbxctl: ") and "\n" not in result.err
    assert fault.cause in result.err
    assert (fault.cure if fault.run_knows_cure else "sbxctl doctor") in result.err
    assert not (tmp_path / "ran").exists()
    eventually(sbx.nothing_left)


def test_a_bwrap_without_our_options_is_too_old(sbx):
    checks = examine(sbx.program, mounts=OLD_BWRAP, status=1)
    assert "Unknown option" in checks["bwrap"]["detail"]
    assert "0.6 or newer" in checks["bwrap"]["cure"]


@pytest.mark.parametrize(
    "syscall, name, cure",
    [("seccomp", "seccomp", "CONFIG_SECCOMP"), ("landlock_create_ruleset", "landlock", "lsm=")],
)
def test_a_kernel_without_a_feature_is_noticed(sbx, tmp_path, syscall, name, cure):
    run("cc", "-xc", "-", "-lseccomp", "-o", tmp_path / "without", input=WITHOUT_SYSCALL)
    check = examine(tmp_path / "without", syscall, sbx.program, status=None)[name]
    assert check["status"] != "ok" and cure in check["cure"]


@pytest.mark.parametrize("name, program", [("git", "git"), ("fusermount", "fusermount3")])
def test_a_missing_optional_program_is_a_warning(sbx, name, program):
    checks = examine(sbx.program, mounts=f'mount --bind /dev/null "$(command -v {program})"')
    assert checks[name]["status"] == "warning"
    assert program in checks[name]["detail"] and "install" in checks[name]["cure"]


@pytest.mark.parametrize("controllers, status", [("cpu memory pids", "ok"), ("cpu", "warning")])
def test_a_cgroup_counts_only_with_its_controllers(sbx, controllers, status):
    stand_in = f"""mount -t tmpfs tmpfs /sys/fs/cgroup
        own=/sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup); mkdir -p "$own"
        echo {controllers} | tee /sys/fs/cgroup/cgroup.controllers >"$own/cgroup.controllers" """
    assert examine(*as_restricted_user(stand_in), sbx.program)["cgroups"]["status"] == status


def test_a_machine_that_runs_sbx_but_cannot_nest_is_a_warning(sbx):
    """No AppArmor is loaded here. A bwrap that fails inside stands in for Ubuntu's profile."""
    ubuntu = """
        mount -t tmpfs tmpfs /etc/apparmor.d; touch /etc/apparmor.d/bwrap-userns-restrict
        cp "$(command -v bwrap)" ~/real
        printf '#!/bin/sh\\n[ -z "$SBX_ID" ] || ! echo No permissions >&2 || exit 1
            exec %s "$@"\\n' ~/real >~/bwrap
        chmod +x ~/bwrap; mount --bind ~/bwrap "$(command -v bwrap)"
    """
    check = examine(sbx.program, mounts=ubuntu)["nesting"]
    assert check["status"] == "warning" and "No permissions" in check["detail"]
    assert "over /etc/apparmor.d/bwrap-userns-restrict" in check["cure"]


def test_a_broken_engine_is_a_warning_and_cannot_drive_the_terminal(sbx):
    sbx.config({"container_engine": ["sh", "-c", r"printf 'no \033[2Jdaemon\n' >&2; exit 1"]})
    check = examine(sbx.program)["container-engine"]
    assert check["status"] == "warning"
    assert "daemon" in check["detail"] and "\033" not in check["detail"]


def test_a_broken_config_is_named(sbx):
    sbx.config_file.write_text("{")
    check = examine(sbx.program, status=1)["config"]
    assert check["status"] == "failed" and str(sbx.config_file) in check["detail"]


def test_a_state_directory_that_is_a_file_is_named(sbx, tmp_path):
    (tmp_path / "file").touch()
    checks = examine(sbx.program, env={"SBX_STATE_DIR": tmp_path / "file"}, status=1)
    assert str(tmp_path / "file") in checks["state-directory"]["detail"]
    assert checks["fuse"]["status"] == "ok"


def test_a_nearly_full_disk_is_a_warning(sbx):
    small = f"mount --mkdir -t tmpfs -o size=8m,mode=700 tmpfs {sbx.state}"
    check = examine(sbx.program, mounts=small)["state-directory"]
    assert check["status"] == "warning" and "space" in check["cure"]


def test_a_missing_helper_is_named(sbx, installed, tmp_path):
    copy = shutil.copytree(installed.prefix, tmp_path / "copy", symlinks=True)
    (copy / "libexec/sbx/sbx-keeper").unlink()
    hide_other_installs = "mount -t tmpfs tmpfs /usr/local"
    checks = examine(copy / "bin/sbxctl", mounts=hide_other_installs, status=1)
    assert "sbx-keeper" in checks["helpers"]["detail"]

    count = len(list((installed.prefix / "libexec/sbx").iterdir()))
    whole = examine(installed.prefix / "bin/sbxctl")
    assert whole["helpers"]["detail"] == f"all {count} are there"


def test_a_reader_of_settings_that_does_not_load_is_a_warning(sbx, installed, tmp_path):
    copy = shutil.copytree(installed.prefix, tmp_path / "copy", symlinks=True)
    (copy / "libexec/sbx/sbx-formats.so").write_bytes(b"")
    check = examine(copy / "bin/sbxctl")["formats"]
    assert check["status"] == "warning" and "sbx-formats.so" in check["detail"]


def test_the_cure_is_printed_for_a_person(sbx):
    result = sbx("doctor", mounts=FAULTS["no-bwrap"].setup, status=1)
    assert "install bubblewrap" in result.out
