"""Starting a command, its streams and its end. What takes `provider` runs under both."""

import glob
import json
import os
import signal
import subprocess
import threading
from errno import EACCES, ENOENT, EROFS
from pathlib import Path

import pytest
from harness import Nap, Sbx, eventually, on_host, run, write_files


def test_exit_statuses(sbx: Sbx, provider: str):
    box = sbx.create()
    assert box.sh("true").stderr == b""
    box.sh("exit 7", status=7)
    assert "no-such" in sbx("exec", box, "--", "no-such", status=127).err
    sbx("exec", box, "--", "./README", status=126)
    by_exit = box.sh("exit 143", "--json", status=143).json()
    by_signal = box.sh("kill -TERM $$", "--json", status=143).json()
    assert (by_exit["exit_code"], by_exit["signal"]) == (143, None)
    assert (by_signal["exit_code"], by_signal["signal"]) == (None, 15)


def test_streams_and_arguments_are_exact(sbx: Sbx, provider: str):
    data = os.urandom(2 << 20)
    result = sbx.run("cat; echo note >&2", input=data)
    assert (result.stdout, result.stderr) == (data, b"note\n")
    words = [b"a b", b"", b"$HOME", b"--json", b"\xff\n"]
    printed = sbx("run", *sbx.policy, "--", "printf", "<%s>", *words).stdout
    assert printed == b"".join(b"<%s>" % word for word in words)


def test_two_streams_into_one_file_keep_their_order(sbx: Sbx):
    script = "for i in $(seq 300); do echo $i; echo $i >&2; done"
    merged = run("sh", "-c", '"$@" 2>&1', "-", sbx.program, "run", "--", "sh", "-c", script)
    assert merged.out.split() == [str(i) for i in range(1, 301) for _ in "oe"]


@pytest.mark.parametrize("feed", ["cat lines | ({})", "({}) < lines"])
def test_input_that_the_command_does_not_read_is_left(sbx: Sbx, project: Path, feed: str):
    write_files(project, {"lines": "1\n2\n3\n"})
    exec_ = f"{sbx.program} exec {sbx.create()} --"
    script = feed.format(f"{exec_} true; {exec_} sh -c 'read a; echo got $a'; cat")
    assert run("sh", "-c", script).out == "got 1\n2\n3"


def test_a_closed_pipe_ends_the_command(sbx: Sbx, provider: str):
    command = sbx.start("run", *sbx.policy, "--", "yes", stdout=subprocess.PIPE)
    assert command.stdout.read(2) == b"y\n"
    command.stdout.close()
    assert command.wait() == 128 + signal.SIGPIPE


def test_output_that_cannot_be_written_is_an_error(sbx: Sbx):
    result = run("sh", "-c", f"{sbx.program} run -- echo lost > /dev/full", status=125)
    assert "No space" in result.err


def test_a_reader_that_stalls_does_not_hold_up_the_timeout(sbx: Sbx, nap: Nap):
    command = sbx.start("run", "--timeout", "2s", "--", "sh", "-c", f"yes & {nap}", stdout=subprocess.PIPE)
    eventually(nap.running)
    eventually(nap.gone)
    command.stdout.read()
    assert command.wait() == 124


def test_captured_output_keeps_whole_characters_at_head_and_tail(sbx: Sbx):
    script = "printf first; for i in $(seq 2000); do printf é€; done; printf last"
    for limit in [100, 101, 102, 103]:
        result = sbx.run(script, "--json", "--max-output", limit).json()
        text = result["stdout"]
        assert text.startswith("first") and text.endswith("last") and "\ufffd" not in text
        assert limit - 6 <= len(text.encode()) <= limit
        assert result["stdout_truncated"] and not result["stderr_truncated"]


def test_every_process_ends_with_the_command(sbx: Sbx, nap: Nap, provider: str):
    sbx.run(f"setsid {nap} & ({nap} &)")
    assert nap.gone()
    result = sbx.run(f"trap '' TERM; setsid {nap} & {nap}", "--json", "--timeout", "300ms", status=124).json()
    assert (result["timed_out"], result["limit"], result["exit_code"]) == (True, "time", None)
    assert nap.gone() and sbx.nothing_left()


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP"])
def test_signals_are_passed_on(sbx: Sbx, nap: Nap, name: str):
    script = f"trap 'exit 3' {name}; {nap} & wait"
    command = sbx.start("run", "--", "sh", "-c", script, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL))
    eventually(nap.running)
    command.send_signal(signal.Signals[f"SIG{name}"])
    assert command.wait() == 3


def test_killing_the_run_ends_everything(sbx: Sbx, nap: Nap, provider: str):
    command = sbx.start("run", *sbx.policy, "--", *nap.argv)
    eventually(nap.running)
    command.kill()
    eventually(nap.gone)
    eventually(lambda: sbx("sweep").status == 0 and sbx.nothing_left())
    assert str(sbx.state) not in Path("/proc/self/mounts").read_text()


def test_a_command_fails_at_once_when_its_keeper_dies(sbx: Sbx, nap: Nap):
    box = sbx.create()
    command = sbx.start("exec", box, "--", "sh", "-c", f"echo kept > f; {nap}", stderr=subprocess.PIPE)
    eventually(nap.running)
    os.kill(box.inspect()["keeper"]["pid"], signal.SIGKILL)
    assert b"keeper" in command.communicate()[1] and command.returncode == 125
    assert nap.gone() and box.sh("cat f").out == "kept"


def test_a_keeper_that_dies_while_the_host_edits_leaves_nobody_waiting(sbx: Sbx, project: Path):
    """About one kill in ten meets the keeper in the kernel, behind a lock of the reader's."""
    (project / "large").write_bytes(bytes(8 << 20))
    box, done = sbx.create(), threading.Event()
    reader = "echo; while :; do cat large >/dev/null; done"

    def edit() -> None:
        while not done.wait(0.001):
            (project / "large").touch()

    threading.Thread(target=edit, daemon=True).start()
    try:
        for _ in range(30):
            command = sbx.start("exec", box, "--", "sh", "-c", reader, stdout=subprocess.PIPE)
            command.stdout.readline()
            keeper = box.inspect()["keeper"]["pid"]
            os.kill(keeper, signal.SIGKILL)
            assert command.wait(60) == 125
            eventually(lambda: len(glob.glob(f"/proc/{keeper}/task/*")) <= 1, "its threads end")
    finally:
        done.set()


@pytest.mark.once
def test_a_stuck_keeper_does_not_hold_up_the_end_of_a_command(sbx: Sbx, nap: Nap):
    box = sbx.create("--disk", "4M")
    command = sbx.start("exec", box, "--", *nap.argv)
    eventually(nap.running)
    keeper = box.inspect()["keeper"]["pid"]
    os.kill(keeper, signal.SIGSTOP)
    try:
        command.terminate()
        assert command.wait(30) == 143 and nap.gone()
    finally:
        os.kill(keeper, signal.SIGCONT)
    assert box.sh("head -c 5M /dev/zero > f", "--json", status=None).json()["limit"] == "disk"


def test_inspect_lists_the_processes(sbx: Sbx, nap: Nap, provider: str):
    box, other = sbx.create(), sbx.create()
    sbx.start("exec", box, "--", *nap.argv)
    eventually(nap.running)
    assert box.inspect()["processes"] == [{"pid": nap.pids()[0], "argv": nap.argv}]
    assert other.inspect()["processes"] == []


def test_working_directory(sbx: Sbx, project: Path, tmp_path: Path):
    box = sbx.create()
    box.sh(f"ln -s {tmp_path} out; ln -s /usr system")
    assert box.sh("pwd; echo $PWD", "--cwd", project / "src").out.split() == [f"{project}/src"] * 2
    for outside in ["..", "/usr", "out", "system", "missing"]:
        assert outside in box.sh("true", "--cwd", outside, status=125).err


def test_commands_share_home_and_tmp(sbx: Sbx, provider: str):
    box = sbx.create()
    box.sh("echo a > ~/f; echo b > /tmp/f")
    sbx("stop", box)
    assert box.sh("cat ~/f /tmp/f").out == "a\nb"


def test_odd_paths(sbx: Sbx, tmp_path: Path, provider: str):
    odd = tmp_path / 'a b,c=d"é'
    write_files(odd, {"f": "found"})
    assert sbx.run("pwd; cat f", "--base", odd).out == f"{odd}\nfound"


def test_the_caller_has_a_name_even_if_the_host_has_none(sbx: Sbx, tmp_path: Path):
    write_files(tmp_path, {"passwd": "other:x:77:77::/:/bin/sh\n", "hosts": ""})
    mounts = f"mount --bind {tmp_path}/passwd /etc/passwd; mount --bind {tmp_path}/hosts /etc/hosts"
    seen = sbx.run("id -un; getent -s files hosts 127.0.0.1", mounts=mounts, env={"USER": "someone"}).out
    assert seen.split() == ["someone", "127.0.0.1", "localhost"]


def executable(path: Path, text: str) -> None:
    write_files(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)


def test_tools_come_with_their_packages_and_nothing_else(sbx: Sbx, home: Path):
    venv, modules = home / ".local/share/tools/t", home / "npm/lib/node_modules"
    executable(home / "pythons/3/bin/python", f"cat {home}/pythons/3/lib/data")
    executable(venv / "bin/tool", f"{venv}/bin/python")
    (venv / "bin/python").symlink_to(home / "pythons/3/bin/python")
    executable(modules / "cli/cli.js", f"cat {modules}/dependency/data")
    executable(home / "Documents/script", "printf c")
    executable(home / "sdk/bin/compiler", f"cat {home}/sdk/lib/data")
    write_files(home, {"pythons/3/lib/data": "a", "npm/lib/node_modules/dependency/data": "b", "sdk/lib/data": "d",
                       "Documents/diary": "", ".local/share/other/f": "", "bin/keep": ""})
    for name, target in [("tool", venv / "bin/tool"), ("cli", "../npm/lib/node_modules/cli/cli.js"),
                         ("script", home / "Documents/script")]:
        (home / "bin" / name).symlink_to(target)

    path = {"PATH": f"{home}/bin:{home}/sdk/bin:{home}:/usr/bin"}
    script = "tool; cli; script; compiler"
    box = sbx.create()
    assert box.sh(script + "; mkdir ~/.local/share/new", env=path).out == "abcd"
    box.refused("touch ~/bin/x", EROFS, env=path)
    for unseen in ["~/Documents/diary", "~/.local/share/other"]:
        box.refused(f"ls {unseen}", ENOENT, on_host, env=path)


@pytest.mark.once
def test_a_missing_interpreter_is_named_as_the_cause(sbx: Sbx, project: Path):
    write_files(project, {"script": "#!/no/such/shell\n"})
    (project / "script").chmod(0o755)
    assert "its interpreter" in sbx("run", "--", "./script", status=127).err


@pytest.mark.once
@pytest.mark.parametrize("option", ["--read", "--write"])
def test_a_host_path_that_became_a_symlink_is_refused(sbx: Sbx, tmp_path: Path, option: str):
    write_files(tmp_path, {"shown/file": "shown", "other/file": "other"})
    box = sbx.create(option, tmp_path / "shown")
    assert box.sh(f"cat {tmp_path}/shown/file").out == "shown"
    (tmp_path / "shown").rename(tmp_path / "away")
    (tmp_path / "shown").symlink_to("other")
    assert "has become a symlink" in box.sh("true", status=125).err


def test_a_home_behind_a_symlink_keeps_its_path(sbx: Sbx, home: Path, tmp_path: Path):
    (tmp_path / "link").symlink_to(home)
    executable(home / ".local/bin/tool", "echo ran")
    env = {"HOME": tmp_path / "link", "PATH": f"{tmp_path}/link/.local/bin:/usr/bin"}
    assert sbx.run("tool; touch ~/f; echo $HOME", env=env).out == f"ran\n{tmp_path}/link"


def test_a_base_in_the_home_or_in_tmp(sbx: Sbx, home: Path):
    write_files(home, {"src/p/f": "found", "src/other/f": ""})
    box = sbx.create("--base", home / "src/p")
    assert box.sh("cat f; touch ~/f").out == "found"
    box.refused(f"ls {home}/src/other", ENOENT, on_host)
    mounts = "mount -t tmpfs none /tmp; mkdir /tmp/p /tmp/other; printf found > /tmp/p/f"
    on_host("ls /tmp/other", mounts=mounts)
    result = sbx.run("cat f; touch /tmp/f; ls /tmp/other", "--base", "/tmp/p", mounts=mounts, status=2)
    assert result.out == "found" and result.reports(ENOENT)


def test_read_with_a_destination(sbx: Sbx, project: Path, tmp_path: Path, provider: str):
    write_files(tmp_path, {"deps/f": "a", "file": "b"})
    reads = [f"{tmp_path}/deps:{project}/.venv", f"{tmp_path}/file:/data/file"]
    box = sbx.create("--read", reads[0], "--read", reads[1])
    assert box.sh("cat .venv/f /data/file").out == "ab"
    box.refused("touch .venv/g", EROFS)
    assert box.changes("--ignored") == []


def test_a_destination_may_be_new_in_a_directory_of_the_hosts(sbx: Sbx, tmp_path: Path):
    write_files(tmp_path, {"f": "found "})
    places = ["/usr/local/new/f", "/etc/new.conf"]
    reads = [word for place in places for word in ["--read", f"{tmp_path}/f:{place}"]]
    script = f"cat {' '.join(places)}; test -d /usr/local/bin; id -un > /dev/null"
    for more in [[], ["--read", "/"]]:
        box = sbx.create(*reads, *more)
        assert box.sh(script).out == "found found "
        box.refused("cat /etc/shadow", EACCES)


def test_a_destination_may_lie_behind_a_symlink_of_the_systems(sbx: Sbx, home: Path, tmp_path: Path):
    write_files(tmp_path, {"f": "found "})
    (tmp_path / "link").symlink_to(home)
    reads = ["--read", f"{tmp_path}/f:/lib/new", "--read", f"{tmp_path}/f:~/new"]
    assert sbx.run("cat /lib/new ~/new", *reads, env={"HOME": tmp_path / "link"}).out == "found found "


def test_a_toolchains_directory_can_be_written_unless_it_holds_credentials(sbx: Sbx, home: Path):
    executable(home / ".cargo/bin/cargo", "mkdir ~/.cargo/$1")
    env = {"PATH": f"{home}/.cargo/bin:/usr/bin"}
    box = sbx.create("--write", home / ".cargo")
    box.sh("cargo registry", env=env)
    write_files(home, {".cargo/credentials.toml": ""})
    box.sh("cargo registry/cache", env=env)
    box.refused("cat ~/.cargo/credentials.toml", ENOENT, on_host, env=env)
    box.refused("cargo git", EROFS, env=env)
    assert (home / ".cargo/registry/cache").is_dir()


def test_read_of_the_host_leaves_a_home_wherever_that_is(sbx: Sbx):
    mounts = "mount -t tmpfs none /tmp; mkdir -p /tmp/me/.ssh; echo found > /tmp/me/f"
    assert sbx.run("ls -A ~", "--read", "/", mounts=mounts, env={"HOME": "/tmp/me"}).out == "f"
    assert sbx.run("touch ~/new; ls -A ~", "--read", "/", env={"HOME": "/var/missing/me"}).out == "new"


def test_denials_are_the_commands_own(sbx: Sbx, provider: str):
    box = sbx.create()
    first = json.loads(box.sh("touch .git/x", "--json", status=1).stdout)["denials"]
    assert [(denial["kind"], denial["target"], denial["rule"]) for denial in first] == [("fs", ".git/x", ".git")]
    assert box.sh("true", "--json").json()["denials"] == []


@pytest.mark.host_mount
def test_mount_shows_the_workspace_until_stop(sbx: Sbx, project: Path, tmp_path: Path):
    box = sbx.create()
    sbx("mount", box, tmp_path)
    sbx("mount", box, tmp_path)
    (tmp_path / "README").write_text("edited")
    with pytest.raises(PermissionError):
        (tmp_path / ".git/config").write_text("")
    assert box.sh("cat README; echo back > new").out == "edited"
    assert (tmp_path / "new").read_text() == "back\n"
    sbx("stop", box)
    assert list(tmp_path.iterdir()) == [] and box.changes() == ["M README", "A new"]
    assert (project / "README").read_text() == "hello\n"


@pytest.mark.host_mount
def test_mount_refusals(sbx: Sbx, project: Path, tmp_path: Path):
    box = sbx.create()
    assert "private" in sbx("mount", sbx.create("--git", "private"), tmp_path, status=1).err
    assert "base" in sbx("mount", box, project / "src", status=1).err
    write_files(tmp_path, {"f": ""})
    assert "not empty" in sbx("mount", box, tmp_path, status=1).err
