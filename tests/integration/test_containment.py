"""Each promise of docs/security.md, tried from inside. What takes `provider` runs under both."""

import os
import re
import resource
import socket
import subprocess
import threading
from errno import EACCES, EBUSY, ENOENT, ENOTDIR, EROFS
from pathlib import Path

import pytest
from harness import SOURCE, Nap, Sandbox, Sbx, eventually, fingerprint, free_port, on_host, run, write_files

SECRET = "hunter2"


@pytest.fixture(scope="session")
def probe(session_dir: Path) -> Path:
    """A static program that makes one system call and prints the errno, or "ok"."""
    program = session_dir / "probe" / "probe"
    program.parent.mkdir()
    run("cc", "-D_GNU_SOURCE", "-static", "-o", program, SOURCE / "tests/integration/probe.c")
    return program


def answer(listener: socket.socket) -> None:
    def serve() -> None:
        while True:
            try:
                listener.accept()[0].close()
            except OSError:
                return

    listener.listen()
    threading.Thread(target=serve, daemon=True).start()


def start_swapping(box: Sandbox, probe: Path, directory: str) -> None:
    """Has a command trade the names a and b there, until the sandbox is stopped."""
    script = f"cd {directory}; exec {probe} swap"
    swapper = box.sbx.start("exec", box, "--", "sh", "-ec", script, stdout=subprocess.PIPE)
    assert swapper.stdout and swapper.stdout.readline() == b"\n"


@pytest.mark.once
def test_the_manual_names_tests_that_exist():
    sources = [*SOURCE.glob("tests/integration/test_*.py"), *SOURCE.glob("tests/unit/**/test_*.c")]
    defined = set(re.findall(r"\btest_(\w+)\(", "".join(path.read_text() for path in sources)))
    table = (SOURCE / "docs/security.md").read_text().split("## The tests")[1]
    named = set(re.findall(r"`([a-z0-9]+(?:_[a-z0-9]+){2,})`", table))
    assert named and not named - defined


@pytest.mark.once
@pytest.mark.parametrize("directory", ["src", "deps"])
def test_read_and_write_lose_no_race_with_a_symlink(sbx: Sbx, probe: Path, tmp_path: Path, directory: str):
    write_files(tmp_path, {"f": SECRET})
    box = sbx.create("--native", "deps", "--read", probe.parent)
    box.sh(f"cd {directory}; echo mine > a; ln -s {tmp_path}/f b")
    start_swapping(box, probe, directory)

    loop = f"""for i in $(seq 40); do
        "$0" read {box} {directory}/a; echo mine | "$0" write {box} {directory}/a
    done"""
    seen = run("sh", "-c", loop, sbx.program, status=None)
    assert set(seen.out.split()) == {"mine"}
    assert "outside the workspace" in seen.err
    assert (tmp_path / "f").read_text() == SECRET


def test_fork_and_removal_follow_no_symlink(sbx: Sbx, probe: Path, tmp_path: Path):
    write_files(tmp_path, {"dir/f": SECRET})
    (tmp_path / "dir").chmod(0o500)
    before = fingerprint(tmp_path)
    box = sbx.create("--native", "deps", "--git", "private", "--read", probe.parent)
    box.sh(f"""for place in . deps .git ~ /tmp; do
        mkdir $place/a; touch $place/a/f; ln -s {tmp_path} $place/b; ln -s {tmp_path}/dir/f $place/c
    done""")
    box.fork()
    assert run("grep", "-rlF", "-D", "skip", SECRET, sbx.state, status=1).out == ""

    start_swapping(box, probe, "/tmp")
    sbx("destroy", *sbx.ids())
    assert sbx.nothing_left()
    assert fingerprint(tmp_path) == before
    assert (tmp_path / "dir").stat().st_mode & 0o777 == 0o500


def test_writes_land_in_the_workspace_and_git_is_refused(sbx: Sbx, project: Path, provider: str):
    before = fingerprint(project)
    box = sbx.create("--protect", "README", "--hide", "numbers.txt")
    box.sh("echo new > new")
    box.refused("cat src/numbers.txt", ENOENT, on_host)
    for act in ["echo x > .git/config", "mkdir src/.git"]:
        box.refused(act, ".git")
    for act in ["echo x >> README", "rm README"]:
        box.refused(act, "README")
    assert box.changes() == ["A new"]
    assert fingerprint(project) == before


def test_the_environment_holds_only_what_was_named(sbx: Sbx, home: Path, provider: str):
    caller = {"TOKEN": SECRET, "GIVEN": "given", "LC_TIME": "C"}
    script = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true"
    seen = sbx.run(script, "--pass-env", "GIVEN", "--env", "A=b c", env=caller).out
    assert SECRET not in seen
    assert {"GIVEN=given", "A=b c", "LC_TIME=C", f"HOME={home}"} <= set(seen.splitlines())


def test_a_passed_value_is_on_no_argv_and_in_no_file(sbx: Sbx, nap: Nap, scratch: Path, provider: str):
    value = f"value-{nap.argv[1]}"
    box = sbx.create("--pass-env", "KEY", env={"KEY": value})
    sbx.start("exec", box, "--", *nap.argv, env={"KEY": value})
    eventually(nap.running)
    assert value.encode() in Path(f"/proc/{nap.pids()[0]}/environ").read_bytes()
    assert value not in run("ps", "-eww", "-o", "args").out
    write_files(scratch, {"planted": value})
    found = run("grep", "-rlsF", "-D", "skip", value, scratch.parent, status=None)
    assert found.out == str(scratch / "planted")


def test_no_privilege_and_no_stray_descriptor(sbx: Sbx, provider: str):
    status = sbx.run("cat /proc/self/status").out.splitlines()
    empty = {f"Cap{kind}:\t{0:016}" for kind in ["Inh", "Prm", "Eff", "Bnd", "Amb"]}
    assert {*empty, "NoNewPrivs:\t1", "Seccomp:\t2"} <= set(status)
    assert sbx.run("id -u; id -g").out.split() == [str(os.getuid()), str(os.getgid())]

    argv = [sbx.program, "run", *sbx.policy, "--", "ls", "/proc/self/fd"]
    assert run("sh", "-c", 'exec "$@" 9<README', "-", *argv).out.split() == ["0", "1", "2", "3"]


def test_namespaces_are_its_own_and_init_is_out_of_reach(sbx: Sbx, provider: str):
    box = sbx.create()
    for kind in ["pid", "ipc", "uts", "net", "mnt", *["cgroup"] * (provider == "process")]:
        assert box.sh(f"readlink /proc/self/ns/{kind}").out != os.readlink(f"/proc/self/ns/{kind}")
    for act in ["true < /proc/1/mem", "cat /proc/1/environ", "ls /proc/1/fd/3/"]:
        box.refused(act, EACCES)
    assert box.sh("kill -9 1; kill -STOP 1; echo alive").out == "alive"


REFUSED_CALLS = {
    "mount": "EPERM",
    "open_tree": "EPERM",
    "unshare": "EPERM",
    "clone_namespace": "EPERM",
    "clone3": "ENOSYS",
    "keyctl": "EPERM",
    "bpf": "EPERM",
    "perf": "EPERM",
    "userfaultfd": "EPERM",
    "io_uring": "ENOSYS",
    "file_handle": "EPERM",
    "tiocsti": "EPERM",
    "tiocsti_high_bits": "EPERM",
    "vsock": "EAFNOSUPPORT",
    "vsock_high_bits": "EAFNOSUPPORT",
    "netlink_audit": "EAFNOSUPPORT",
}
ALLOWED_CALLS = ["socketpair", "netlink_route", "trace_child"]


def test_the_filter_refuses_what_the_host_allows(sbx: Sbx, probe: Path, provider: str):
    calls = [*REFUSED_CALLS, *ALLOWED_CALLS]
    script = f"for call in {' '.join(calls)}; do {probe} $call; done"
    inside = dict(zip(calls, sbx.run(script, "--read", probe.parent).out.split()))
    assert all(inside[call] == "ok" for call in ALLOWED_CALLS)
    if provider == "container":  # the engine's own filter answers some of them first
        assert all(inside[call] in ("EPERM", "ENOSYS", "EAFNOSUPPORT", "EINVAL") for call in REFUSED_CALLS)
    else:
        assert {call: inside[call] for call in REFUSED_CALLS} == REFUSED_CALLS
    for call in ["unshare", "clone_namespace", "clone3", "tiocsti", "netlink_audit"]:
        assert run(probe, call).out != REFUSED_CALLS[call]


def test_the_32_bit_entry_point_is_filtered_too(sbx: Sbx, probe: Path):
    outside = run(probe, "unshare_32", status=None)
    inside = sbx("run", "--read", probe.parent, "--", probe, "unshare_32", status=None)
    # Where the machine has no such entry point, the probe ends the same way in both places.
    assert inside.out == "EPERM" if outside.out == "ok" else inside.out == outside.out


def test_only_what_was_named_is_seen_or_written(sbx: Sbx, tmp_path: Path, home: Path, provider: str):
    write_files(tmp_path, {"shown/f": "kept", "open/f": "", "other/f": SECRET})
    box = sbx.create("--read", tmp_path / "shown", "--write", tmp_path / "open")
    assert box.sh(f"cat {tmp_path}/shown/f").out == "kept"
    box.sh(f"echo new > {tmp_path}/open/f; echo x > ~/f; echo x > /tmp/f; echo x > /dev/shm/f")
    for act in [f"cat {tmp_path}/other/f", f"ls {sbx.state}"]:
        box.refused(act, ENOENT, on_host)
    for act in [f"echo x > {tmp_path}/shown/f", f"chmod 777 {tmp_path}/shown/f", "touch /bin/x", "touch /x",
                "chmod u+r /run/sbx/init"]:
        box.refused(act, EROFS)
    assert (tmp_path / "open/f").read_text() == "new\n"
    assert not (home / "f").exists()


def test_masks_hold_wherever_the_home_shows(sbx: Sbx, home: Path, provider: str):
    masked = [".ssh/id", ".netrc", ".config/gh/hosts.yml", ".cargo/credentials.toml", "dots/npmrc"]
    write_files(home, {**dict.fromkeys(masked, SECRET), ".config/other": "open", "notes": "open"})
    (home / ".npmrc").symlink_to("dots/npmrc")
    look = f"cd {home}; cat notes .config/other .npmrc {' '.join(masked)} 2>/dev/null || true"
    assert on_host(look).out == "openopen" + SECRET * (1 + len(masked))
    assert sbx.run(look).out == ""
    assert sbx.run(look, "--read", home).out == "openopen"
    assert sbx.run(look, "--base", home).out == "openopen"


def test_the_accounts_home_is_masked_under_another_home(sbx: Sbx, tmp_path: Path):
    write_files(tmp_path, {"own/.ssh/id": SECRET, "own/notes": "open",
                           "passwd": f"me:x:{os.getuid()}:{os.getgid()}::{tmp_path}/own:/bin/sh\n"})
    look = f"cd {tmp_path}/own; cat notes .ssh/id 2>/dev/null || true"
    assert sbx.run(look, "--read", "/").out == "open" + SECRET
    assert sbx.run(look, "--read", "/", mounts=f"mount --bind {tmp_path}/passwd /etc/passwd").out == "open"


def test_masks_follow_the_xdg_directories(sbx: Sbx, tmp_path: Path):
    write_files(tmp_path, {"gh/hosts.yml": SECRET, "git/credentials": SECRET, "git/config": "#open"})
    look = f"cd {tmp_path}; cat gh/* git/* 2>/dev/null || true"
    assert sbx.run(look, "--read", tmp_path).out.count(SECRET) == 2
    assert sbx.run(look, "--read", tmp_path, env={"XDG_CONFIG_HOME": tmp_path}).out == "#open"


@pytest.mark.parametrize("option", ["--read", "--write", "--base"])
def test_masks_follow_the_variables_that_move_credentials(sbx: Sbx, home: Path, tmp_path: Path, option: str):
    masked = ["kube/one", "real/two", "gpg/key", "codex/auth.json"]
    write_files(tmp_path, {**dict.fromkeys(masked, SECRET), "kube/notes": "open"})
    (tmp_path / "two").symlink_to("real/two")
    env = {"KUBECONFIG": f"{tmp_path}/kube/one::{tmp_path}/two", "GNUPGHOME": f"{tmp_path}/gpg/",
           "CODEX_HOME": tmp_path / "codex", "HISTFILE": "/dev/null", "DOCKER_CONFIG": home.parent}
    look = f"cd {tmp_path}; cat kube/notes {' '.join(masked)} 2>/dev/null || true"
    assert sbx.run(look, option, tmp_path).out == "open" + SECRET * len(masked)
    assert sbx.run(look, option, tmp_path, env=env).out == "open"


def test_a_repository_cannot_borrow_masked_objects(sbx: Sbx, project: Path, home: Path):
    write_files(home, {f"{name}/.git/objects/f": name for name in [".password-store", "plain"]})
    write_files(project, {".git/objects/info/alternates": f"{home}/plain/.git/objects\n"})
    assert sbx.run("cat ~/plain/.git/objects/f").out == "plain"
    write_files(project, {".git/objects/info/alternates": f"{home}/.password-store/.git/objects\n"})
    for git in ["readonly", "private"]:
        assert "no sandbox may see" in sbx.run("true", "--git", git, status=125).err


@pytest.mark.parametrize("place", ["", ".config", "dots"])
def test_read_of_the_host_puts_nothing_on_top_of_a_base_with_masks(sbx: Sbx, home: Path, place: str):
    base = home / place
    write_files(base, {"hidden": SECRET, "sub/f": "old"})
    write_files(home, {"dots/npmrc": SECRET})
    (home / ".npmrc").symlink_to("dots/npmrc")
    state = {"SBX_STATE_DIR": home / ".local/state/sbx"}
    look = "cat hidden ~/.npmrc"
    assert on_host(look, cwd=base).out == SECRET * 2
    script = f"{look} 2>/dev/null || true; echo new > sub/f; cat sub/f"
    assert sbx.run(script, "--discard", "--read", "/", "--base", base, "--hide", "hidden", env=state).out == "new"


def test_a_home_in_a_system_directory_is_private(sbx: Sbx):
    mounts = f"mount -t tmpfs -o mode=755 none /opt; mkdir -p /opt/me/docs; echo {SECRET} > /opt/me/docs/f; touch /opt/tool"
    assert sbx.run("test -e /opt/tool; touch ~/new; ls -A ~", mounts=mounts, env={"HOME": "/opt/me"}).out == "new"


def test_a_mask_in_a_writable_path_cannot_be_moved_away(sbx: Sbx, home: Path, tmp_path: Path):
    write_files(tmp_path, {"a/b/c/netrc": SECRET, "a/other/f": ""})
    (home / ".netrc").symlink_to(tmp_path / "a/b/c/netrc")
    box = sbx.create("--write", tmp_path)
    box.sh(f"cd {tmp_path}; mv a/other a/moved")
    for directory in ["a", "a/b", "a/b/c"]:
        box.refused(f"cd {tmp_path}; mv {directory} {directory}2", EBUSY)
    box.refused(f"cat {tmp_path}/a/b/c/netrc", ENOENT, on_host)


def test_a_mask_survives_the_host_saving_a_new_file(sbx: Sbx, home: Path, nap: Nap):
    write_files(home, {".netrc": "old", ".config/other": ""})
    look = "cat ~/.netrc ~/.pypirc ~/.config/gh/x"
    script = f"{nap} || true; {look} 2>/dev/null || echo nothing"
    command = sbx.start("run", "--read", "/", "--", "sh", "-c", script, stdout=subprocess.PIPE)
    eventually(nap.running)
    write_files(home, {"new": SECRET, ".pypirc": SECRET, ".config/gh/x": SECRET})
    (home / "new").rename(home / ".netrc")
    os.kill(nap.pids()[0], 15)
    assert command.communicate()[0] == b"nothing\n"
    assert on_host(look).out == SECRET * 3


def test_one_sandbox_cannot_reach_another(sbx: Sbx, nap: Nap):
    other = sbx.create("--plugin", "other")
    sbx.start("exec", other, "--", "sh", "-c", f"echo {SECRET} | tee f ~/f /tmp/f; {nap}", stdout=subprocess.DEVNULL)
    eventually(nap.running)
    script = f"cat f ~/f /tmp/f 2>/dev/null || true; ls -A {sbx.state} /run; cat /proc/*/comm"
    seen = sbx.run(script, "--read", "/").out
    assert SECRET not in seen and "sleep" not in seen and "sandboxes" not in seen
    assert other.sh("cat f ~/f /tmp/f").out.count(SECRET) == 3


def test_only_a_sandboxs_own_commands_reach_its_servers(sbx: Sbx, probe: Path):
    own, other = (sbx.create("--read", probe.parent) for _ in range(2))
    serve = """import signal, socket
servers = [socket.create_server(("127.0.0.1", 8000))]
servers += [socket.create_server(name, family=socket.AF_UNIX) for name in ["\\0s", "/tmp/s", "s"]]
print(flush=True)
signal.pause()"""
    server = sbx.start("exec", own, "--", "/usr/bin/python3", "-c", serve, stdout=subprocess.PIPE)
    assert server.stdout and server.stdout.readline()
    script = f"{probe} connect_tcp 8000; for name in @s /tmp/s s; do {probe} connect_unix $name; done"
    assert own.sh(script).out.split() == ["ok"] * 4
    assert other.sh(script).out.split() == ["ECONNREFUSED", "ECONNREFUSED", "ENOENT", "ENOENT"]


def test_a_lasting_home_is_one_plugins(sbx: Sbx):
    sbx.run(f"echo {SECRET} > ~/f", "--plugin", "one", "--home", "h")
    assert sbx.run("cat ~/f", "--plugin", "one", "--home", "h").out == SECRET
    sbx.run("test ! -e ~/f", "--plugin", "two", "--home", "h")


def test_the_hosts_loopback_is_out_of_reach(sbx: Sbx, probe: Path, provider: str):
    port = free_port()
    with socket.create_server(("127.0.0.1", port)) as listener:
        answer(listener)
        script = f"{probe} connect_tcp {port}"
        assert sbx.run(script, "--read", probe.parent).out == "ECONNREFUSED"
        assert sbx.run(script, "--read", probe.parent, "--net", "host").out == "ok"


def landlock_abi(probe: Path) -> int:
    return int(run(probe, "landlock_abi").out)


@pytest.mark.parametrize("options", [[], ["--nested"]])
def test_the_hosts_sockets_are_out_of_reach(sbx: Sbx, probe: Path, home: Path, options: list[str]):
    tools = home / ".nvm"
    write_files(tools, {"run/f": ""})
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tools / "run/s"))
        answer(listener)
        script = f"test -e {tools}/run/f; {probe} connect_unix {tools}/run/s"
        for shown, expected in [([], "ENOENT"), (["--read", tools], "ENOENT"), (["--read", "/"], "ENOENT"),
                                (["--write", tools], "ok"), (["--write", tools / "run/s"], "ok")]:
            assert sbx.run(script, "--read", probe.parent, *shown, *options).out == expected


def test_a_socket_that_the_kernel_does_not_list_is_left_to_landlock(sbx: Sbx, probe: Path, tmp_path: Path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "first"))
        (tmp_path / "first").rename(tmp_path / "s")
        answer(listener)
        script = f"{probe} connect_unix {tmp_path}/s"
        assert sbx.run(script, "--read", probe.parent, "--write", tmp_path).out == "ok"
        assert sbx.run(script, "--read", probe.parent, "--write", tmp_path / "s").out == "ok"
        expected = "EACCES" if landlock_abi(probe) >= 9 else "ok"  # as docs/security.md says
        assert sbx.run(script, "--read", probe.parent, "--read", tmp_path).out == expected


def test_no_core_goes_to_the_hosts_handler(sbx: Sbx):
    expected = "1" if resource.getrlimit(resource.RLIMIT_CORE)[1] else "0"
    assert sbx.run("grep 'core file' /proc/self/limits").out.split()[4:6] == [expected] * 2


@pytest.mark.root
def test_a_device_works_only_if_named(sbx: Sbx, tmp_path: Path):
    mounts = f"mount -t tmpfs -o dev none {tmp_path}; mknod {tmp_path}/zero c 1 5"
    script = f"head -c 3 {tmp_path}/zero"
    assert sbx.run(script, "--write", tmp_path, mounts=mounts, status=1).reports(EACCES)
    named = sbx.run(f"{script}; chmod 777 {tmp_path}/zero", "--write", tmp_path / "zero", mounts=mounts, status=1)
    assert named.stdout == bytes(3) and named.reports(EROFS)


def test_the_hosts_abstract_sockets_are_out_of_reach(sbx: Sbx, probe: Path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("\0sbx-test")
        answer(listener)
        script = f"{probe} connect_unix @sbx-test"
        assert run("sh", "-c", script).out == "ok"
        assert sbx.run(script, "--read", probe.parent).out == "ECONNREFUSED"
        expected = "EPERM" if landlock_abi(probe) >= 6 else "ok"
        assert sbx.run(script, "--read", probe.parent, "--net", "host").out == expected


def test_a_redirected_file_cannot_be_changed(sbx: Sbx, tmp_path: Path, provider: str):
    write_files(tmp_path, {"in": "input\n", "log": f"{SECRET}\n"})
    script = """echo x > /proc/self/fd/0; chmod 777 /proc/self/fd/0 /proc/self/fd/1
        : > /proc/self/fd/1; echo appended"""
    with open(tmp_path / "in") as source, open(tmp_path / "log", "a") as log:
        assert sbx.start("run", *sbx.policy, "--", "sh", "-c", script, stdin=source, stdout=log).wait() == 0
    assert (tmp_path / "in").read_text() == "input\n"
    assert (tmp_path / "log").read_text() == f"{SECRET}\nappended\n"
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in ["in", "log"]} == {0o644}


def test_a_directory_as_input_leads_nowhere(sbx: Sbx, tmp_path: Path):
    write_files(tmp_path, {"f": SECRET})
    script = f"cat /proc/self/fd/0/f < {tmp_path}"
    assert on_host(script).out == SECRET
    inside = on_host(f"{sbx.program} run -- {script}", status=1)
    assert inside.out == "" and inside.reports(ENOTDIR)


def test_nothing_can_be_slipped_into_the_callers_pipe(sbx: Sbx, tmp_path: Path):
    os.mkfifo(tmp_path / "ended")
    script = f"""(cat {tmp_path}/ended; echo mine) |
        ({sbx.program} run -- sh -c 'echo evil > /proc/self/fd/0'; : > {tmp_path}/ended; cat)"""
    assert run("sh", "-c", script).out == "mine"


def test_a_symlink_planted_at_a_mount_point_leads_nowhere(sbx: Sbx, home: Path, tmp_path: Path):
    box = sbx.create()
    box.sh(f"ln -s /oldroot{tmp_path} ~/.cargo; ln -s {tmp_path} ~/.local")
    write_files(home, {".cargo/bin/a": "a", ".local/bin/b": "b"})
    assert box.sh("cat ~/.cargo/bin/a ~/.local/bin/b").out == "ab"
    assert list(tmp_path.iterdir()) == []


def test_a_manifests_path_shows_nothing(sbx: Sbx, home: Path, tmp_path: Path):
    write_files(home, {"private/f": SECRET})
    write_files(tmp_path, {"m.json": f'{{"env": {{"PATH": "{home}/private:/usr/bin"}}}}'})
    sbx.run(f"test ! -e {home}/private/f", "--manifest", tmp_path / "m.json")
    sbx.run(f"test -e {home}/private/f", env={"PATH": f"{home}/private:/usr/bin"})


def test_a_symlink_in_a_writable_path_shows_nothing(sbx: Sbx, home: Path):
    write_files(home, {"bin/keep": "", "work/private/tool": SECRET})
    (home / "work/private/tool").chmod(0o755)
    path = {"PATH": f"{home}/bin:/usr/bin"}
    box = sbx.create("--write", home / "bin")
    box.sh(f"ln -s {home}/work/private/tool ~/bin/tool", env=path)
    box.sh("test ! -e ~/bin/tool", env=path)
    sbx.run("test -e ~/bin/tool", env=path)


def test_a_mount_that_the_host_makes_later_stays_out(sbx: Sbx, tmp_path: Path):
    (tmp_path / "later").mkdir()
    lines = sbx.run("cat /proc/self/mountinfo", "--read", tmp_path).out.splitlines()
    (shown,) = [line for line in lines if line.split()[4] == str(tmp_path)]
    assert "master:" not in shown and "ro" in shown.split()[5].split(",")


def test_a_nested_sandbox_gains_nothing(sbx: Sbx, home: Path, tmp_path: Path):
    write_files(home, {".ssh/id": SECRET})
    box = sbx.create("--nested", "--protect", "README", "--read", home, "--read", tmp_path)
    assert box.sh("bwrap --unshare-user --ro-bind / / cat README").out == "hello"
    as_root = "unshare -Urm sh -ec"
    box.sh(f"{as_root} 'echo x > new'")
    box.refused(f"{as_root} 'echo x >> README'", "README")
    box.refused(f"{as_root} 'echo x >> .git/config'", ".git")
    box.refused(f"{as_root} 'cat {home}/.ssh/id'", ENOENT, on_host)

    # Each act works on a mount that the command made itself, and not on the sandbox's own.
    for act, error in [("umount", "not mounted"), ("mount -o remount,rw,bind", "permission denied")]:
        box.sh(f"{as_root} 'mountpoint {tmp_path}; mount -t tmpfs none {tmp_path}; {act} {tmp_path}'")
        assert error in box.sh(f"{as_root} '{act} {tmp_path}'", status=32).err


def test_a_refused_namespace_gets_a_hint(sbx: Sbx):
    assert "--nested" in sbx.run("unshare -U true", status=1).err
    assert sbx.run("unshare -U true", "--nested").err == ""


def test_the_keeper_is_confined(sbx: Sbx):
    box = sbx.create()
    box.sh("true")
    for task in Path(f"/proc/{box.inspect()['keeper']['pid']}/task").iterdir():
        status = dict(line.split(":\t", 1) for line in (task / "status").read_text().splitlines() if ":\t" in line)
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
        assert int(status["CapEff"], 16) & ~0b110 == 0


@pytest.mark.root
def test_root_cannot_change_the_machine_through_proc_or_dev(sbx: Sbx, provider: str):
    box = sbx.create()
    # Each would leave things as they are, were it allowed.
    box.refused("cat /proc/sys/vm/swappiness > /tmp/v; cat /tmp/v > /proc/sys/vm/swappiness", EROFS)
    box.refused("chmod u+r /proc/uptime", EROFS)
    for name in ["irq", "bus"]:
        if Path("/proc", name).exists():
            box.refused(f"chmod u+r /proc/{name}", EROFS)
    assert box.sh("cat /proc/slabinfo /proc/vmallocinfo 2>/dev/null || true").out == ""
    box.sh("echo name > /proc/self/comm; cat /proc/meminfo /proc/sys/vm/swappiness > /dev/null")
    if provider == "process":
        box.refused("chmod a+r /dev/null", EROFS)


@pytest.mark.root
@pytest.mark.parametrize("file_system", ["tmpfs", "ramfs"])  # the second cannot be id-mapped
@pytest.mark.parametrize("options", [[], ["--read", "/"]])
def test_root_reads_only_what_anyone_may_in_etc(sbx: Sbx, file_system: str, options: list[str]):
    mounts = f"""mount -t {file_system} -o mode=755 none /etc/default; cd /etc/default
        echo open > open; mkdir -m 700 closed; echo {SECRET} | tee key closed/f > /dev/null
        chmod 600 key; cd - > /dev/null"""
    assert on_host("cd /etc/default; cat key closed/f; test -s /etc/shadow", mounts=mounts).out.count(SECRET) == 2
    script = "cd /etc/default; cat open key closed/f /etc/shadow 2>/dev/null || true; id -un"
    assert sbx.run(script, *options, mounts=mounts).out == "open\nroot"


@pytest.mark.root
def test_a_mask_opens_no_closed_directory_of_etc(sbx: Sbx):
    mounts = f"""mount -t tmpfs -o mode=755 none /etc/default; mkdir -m 700 /etc/default/closed
        mkdir /etc/default/closed/in; echo {SECRET} | tee /etc/default/closed/f /etc/default/closed/in/f > /dev/null
        echo {SECRET} > /etc/default/kube; echo open > /etc/default/open"""
    env = {"KUBECONFIG": "/etc/default/kube:/etc/default/closed/kube:/etc/default/closed/in/kube"}
    script = "cd /etc/default; cat open kube closed/f closed/in/f 2>/dev/null || true"
    assert on_host(script, mounts=mounts).out.count(SECRET) == 3
    assert sbx.run(script, mounts=mounts, env=env).out == "open"


@pytest.mark.root
def test_git_trusts_another_users_project_without_the_variables(sbx: Sbx, project: Path):
    run("chown", "-R", "4712", project)
    assert sbx.run("env -u GIT_CONFIG_COUNT git log --format=%s").out == "first"
