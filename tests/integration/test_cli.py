"""The command line: its arguments, exit statuses, reports and failures to write."""

import json
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Sbx, eventually, git, run


def shell(sbx: Sbx, script: str, status: int = 0) -> str:
    """Runs bash with sbxctl as $0, for redirections. Returns its stderr."""
    return run("bash", "-o", "pipefail", "-c", script, sbx.program, status=status).err


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("", 2, "sbxctl help"),
        ("stauts x", 2, "did you mean 'status'"),
        ("help nonsense", 2, "nonsense"),
        ("--json list", 2, "a verb must come before"),
        ("destroy", 2, "needs its ID"),
        ("status x --ignore", 2, "did you mean '--ignored'"),
        ("status x -z --json", 2, "exclude each other"),
        ("restore x", 2, "PATHSPEC"),
        ("stop a b", 2, "'b'"),
        ("list --state asleep", 2, "running|stopped|orphaned"),
        ("list --json=yes", 2, "takes no value"),
        ("create --name", 2, "needs a value"),
        ("create --name --empty", 2, "needs a value"),
        ("create --ttl soon", 2, "soon"),
        ("create --ttl 0", 2, "--ttl"),
        ("create --memory lots", 2, "lots"),
        ("create --timeout 1s", 2, "--timeout"),
        ("sweep --older-than -1", 2, "-1"),
        ("plan", 2, "needs a command"),
        ("create --base /no/such/place", 1, "/no/such/place"),
        ("diff nobody", 1, "nobody"),
        ("kill job-none", 1, "job-none"),
        ("run", 125, "needs a command"),
        ("run --alow-host a -- true", 125, "did you mean '--allow-host'"),
        ("run --keep --discard -- true", 125, "exclude each other"),
        ("run --ttl 1h -- true", 125, "--keep"),
        ("run pytest -q", 125, "'--'"),
        ("run --keep --cwd missing -- true", 125, "missing"),
        ("exec -- true", 125, "needs its ID"),
        ("exec x --net host -- true", 125, "give it to create"),
        ("exec nobody -- true", 125, "nobody"),
        ("wait", 125, "needs its JOB"),
    ],
)
def test_bad_input_gets_one_line(sbx: Sbx, words: str, status: int, said: str) -> None:
    result = sbx(*words.split(), status=status)
    assert result.out == ""
    assert result.err.startswith("sbxctl: ") and "\n" not in result.err
    assert said in result.err
    assert sbx.nothing_left()


def test_options_stand_anywhere_in_either_form(sbx: Sbx) -> None:
    box = sbx.create("--name=box", "--env=A=b=c")
    assert sbx("exec", "--env", "B=d", "box", "--", "printenv", "A", "B").out == "b=c\nd"
    assert sbx("exec", "box", "echo", "undivided").out == "undivided"
    box.sh("touch ./-z other")
    assert sbx("status", "box", "--", "-z").out == "A\t-z"
    assert sbx("status", "-z", "box").stdout == b"A\t-z\0A\tother\0"


def test_quiet_drops_notices_but_not_errors(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh("mkdir build; touch build/o")
    assert "1 ignored file" in sbx("status", box).err
    assert sbx("status", box, "-q").err == sbx("-q", "status", box).err == ""
    assert "nobody" in sbx("status", "nobody", "-q", status=1).err


def test_reports_as_json(sbx: Sbx) -> None:
    box = sbx.json("create", "--home", "cache")["id"]
    script = "echo new > f; echo out; touch .git/x; exit 3"
    job = sbx.json("exec", box, "--detach", "--", "sh", "-c", script)["job_id"]
    assert sbx.json("wait", job, status=3)["exit_code"] == 3
    assert sbx.json("output", job)["stdout"] == "out\n"
    assert [entry["id"] for entry in sbx.json("jobs")] == [job]
    assert sbx.json("kill", job)["killed"] is False
    assert json.loads(sbx("log", box, "--json").out.splitlines()[0])["target"] == ".git/x"
    assert sbx.json("diff", box) == {
        "patch": sbx("diff", box).stdout.decode(),
        "exact": True,
        "left_out": 0,
        "ignored_paths": [],
    }
    added = [{"status": "A", "path": "f"}]
    assert sbx.json("status", box) == sbx.json("apply", box, "--dry-run") == added
    copy = sbx.json("fork", box)["id"]
    assert [entry["path"] for entry in sbx.json("restore", copy, "f")] == ["f"]
    assert sbx.json("inspect", copy)["id"] == copy
    assert sbx.json("sweep", "--dry-run")["removed"] == []
    removed = [entry["removed"] for entry in sbx.json("destroy", box, "nobody", copy)]
    assert removed == [True, False, True]
    assert [home["name"] for home in sbx.json("homes")] == ["cache"]
    assert sbx.json("homes", "--remove", "cache") == []


def test_reports_for_a_person_quote_what_the_sandbox_chose(sbx: Sbx, project: Path) -> None:
    box = sbx.create("--name", "box")
    evil = "a\033[2Jb"
    job = sbx("exec", box, "--detach", "--", "touch", evil, f".git/{evil}").out
    assert "\033" not in sbx("wait", job, status=1).err
    for verb in ["status", "log", "jobs", "apply", "undo"]:
        assert 'a\\033[2Jb"' in sbx(verb, box).out
    heading, row = sbx("list").out.splitlines()
    assert row.split()[:2] == [box.id, "box"]
    assert row[heading.index("BASE") :].split()[0] == str(project)
    assert 'a\\033[2Jb"' in row
    assert f"base: {project}" in sbx("inspect", box).out.splitlines()
    assert "hard_net_boundary: yes" in sbx("plan", "--", "true").out.splitlines()


def test_log_follows_until_the_sandbox_is_gone(sbx: Sbx) -> None:
    box = sbx.create()
    follower = sbx.start("log", box, "--follow", stdout=subprocess.PIPE, text=True)
    assert follower.stdout
    for name in ["first", "second"]:
        box.refused(f"touch .git/{name}", ".git")
        assert any(f".git/{name}" in line for line in follower.stdout)
    sbx("destroy", box)
    assert follower.wait(30) == 0


def test_output_that_cannot_be_written_is_a_failure(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh("seq 100000 > big")
    for verb in [f"diff {box}", f"read {box} big", "list", "help", "create"]:
        assert "No space left" in shell(sbx, f"$0 {verb} >/dev/full", status=1)
    assert sbx.ids() == [box.id]
    assert "standard output" in shell(sbx, "$0 list >&-", status=1)
    assert shell(sbx, f"$0 diff {box} | head -c 1", status=128 + signal.SIGPIPE) == ""

    sbx("destroy", box)
    assert "No space left" in shell(sbx, "$0 run --json -- true >/dev/full", status=125)
    assert sbx.nothing_left()


def test_closed_descriptors_are_not_reused(sbx: Sbx) -> None:
    shell(sbx, "$0 run --name box -- sh -c 'cat; echo note >&2; echo work > f' <&- >&- 2>&-")
    assert sbx("read", "box", "f").out == "work"


def test_write_empties_a_file_only_once_it_has_input(sbx: Sbx) -> None:
    box = sbx.create()
    shell(sbx, f"$0 write {box} README <src", status=1)
    shell(sbx, f"$0 read {box} README | tr a-z A-Z | $0 write {box} README")
    assert sbx("read", box, "README").out == "HELLO"


def test_run_starts_where_it_was_called_if_the_workspace_has_it(sbx: Sbx, project: Path) -> None:
    (project / "untracked").mkdir()
    assert sbx.run("pwd", cwd=project / "untracked").out == str(project / "untracked")
    assert sbx.run("pwd", "--rev", "HEAD", cwd=project / "untracked").out == str(project)
    assert sbx.run("pwd", "--hide", "src", cwd=project / "src").out == str(project)
    assert sbx.run("pwd", "--cwd", ".", cwd=project / "src").out == str(project)
    assert sbx.json("plan", "--", "true", cwd=project / "src")["cwd"] == str(project / "src")


def test_max_output_keeps_head_and_tail_without_json(sbx: Sbx) -> None:
    result = sbx.run("seq 100000", "--max-output", "1K")
    assert result.out.startswith("1\n2\n") and result.out.endswith("100000")
    assert len(result.out) < 1200 and "--max-output" in result.err


def test_timeout_is_explained(sbx: Sbx) -> None:
    assert "--timeout" in sbx.run("sleep 60", "--timeout", "100ms", status=124).err


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "QUIT"])
def test_signal_is_passed_on_and_leaves_nothing(sbx: Sbx, name: str) -> None:
    script = f"trap 'exit 9' {name}; echo ready; sleep 600 & wait"
    argv = ["env", "--default-signal", sbx.program, "run", "--", "sh", "-c", script]
    process = sbx.start_program(*argv, stdout=subprocess.PIPE)
    assert process.stdout and process.stdout.readline() == b"ready\n"
    process.send_signal(signal.Signals[f"SIG{name}"])
    assert process.wait(30) == 9
    assert sbx.nothing_left()


def test_ignored_signal_stays_ignored(sbx: Sbx) -> None:
    script = "trap 'exit 8' HUP; trap 'exit 9' TERM; echo ready; sleep 600 & wait"
    argv = ["env", "--ignore-signal=HUP", sbx.program, "run", "--", "sh", "-c", script]
    process = sbx.start_program(*argv, stdout=subprocess.PIPE)
    assert process.stdout and process.stdout.readline() == b"ready\n"
    process.send_signal(signal.SIGHUP)
    process.terminate()
    assert process.wait(30) == 9


def test_signal_while_the_sandbox_is_made_leaves_nothing(sbx: Sbx) -> None:
    for _ in range(10):
        process = sbx.start("run", "--", "sleep", "600")
        while process.poll() is None and not any(sbx.state.glob("sandboxes/*")):
            continue
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
        assert sbx.nothing_left()


@pytest.mark.once
def test_ctrl_c_ends_a_start_that_is_stuck(sbx: Sbx, scratch: Path) -> None:
    stuck = []
    for verb, *rest in [["run", "true"], ["mcp"]]:
        os.mkfifo(scratch / verb)
        silent = os.open(scratch / verb, os.O_RDWR)
        argv = ["env", "--default-signal", sbx.program, verb, "--config", scratch / verb, *rest]
        stuck.append((sbx.start_program(*argv), silent))
        os.write(silent, b"{")
        eventually(lambda fd=silent: not select.select([fd], [], [], 0)[0], "the first read")
        stuck[-1][0].send_signal(signal.SIGINT)
    for process, silent in stuck:
        assert process.wait(30) == -signal.SIGINT
        os.close(silent)
    assert sbx.nothing_left()


def test_work_is_kept_with_a_deadline_and_the_next_commands(sbx: Sbx) -> None:
    said = sbx.run("echo work > f", env={"TZ": "UTC"}).err
    (kept,) = sbx.json("list")
    deadline = run("date", "-u", "-d", f"@{kept['expires_at_ms'] // 1000}", "+%F %T UTC").out
    assert deadline in said
    for verb in ["diff", "apply", "destroy"]:
        assert f"sbxctl {verb} {kept['id']}" in said


def test_keep_outlasts_a_killed_run(sbx: Sbx) -> None:
    process = sbx.start("run", "--keep", "sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout
    os.write(process.stdin.fileno(), b"echo ready\n")
    assert process.stdout.readline() == b"ready\n"
    process.kill()
    process.wait()
    sbx("stop", *sbx.ids())
    sbx("sweep")
    assert len(sbx.ids()) == 1


def test_patch_delivers_changes_but_not_commits(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    patch = tmp_path / "p"
    patch.write_text("a longer, older text\n" * 100)
    sbx.run("echo new > f; exit 3", "--patch", patch, status=3)
    assert sbx.nothing_left()
    assert sbx.run("echo new > f", "--patch", "-").stdout == patch.read_bytes()
    git("apply", patch)
    assert (project / "f").read_text() == "new\n"

    script = "echo x >> README; git commit -qam mine"
    assert "sbxctl fetch" in sbx.run(script, "--git", "private", "--patch", patch).err
    assert len(sbx.ids()) == 1


def test_unwritable_patch_loses_nothing(sbx: Sbx, tmp_path: Path) -> None:
    for path in [tmp_path / "missing/p", tmp_path, "/proc/p"]:
        assert sbx.run("echo ran", "--patch", path, status=125).out == ""
    sbx.run("true", "--patch", tmp_path / "p", "--base", "/no/such/place", status=125)
    assert sbx.nothing_left() and not any(tmp_path.iterdir())

    sbx.run("echo work > f", "--name", "box", "--patch", "/dev/full", status=125)
    assert sbx("read", "box", "f").out == "work"


@pytest.mark.parametrize("exists", [False, True])
def test_patch_follows_no_planted_link(sbx: Sbx, tmp_path: Path, home: Path, exists: bool) -> None:
    victim, patch = home / "victim", tmp_path / "p"
    victim.write_text("mine")
    if exists:
        patch.touch()
    sbx.run(f"echo x > f; ln -sf {victim} {patch}", "--write", tmp_path, "--patch", patch)
    assert victim.read_text() == "mine"
    assert not patch.is_symlink() and "+++ b/f" in patch.read_text()


def test_patch_in_a_swapped_directory_is_not_delivered(sbx: Sbx, tmp_path: Path) -> None:
    (tmp_path / "out").mkdir()
    script = f"echo x > f; cd {tmp_path}; mv out old; mkdir out; echo forged > out/p"
    sbx.run(script, "--write", tmp_path, "--patch", tmp_path / "out/p", status=125)
    assert len(sbx.ids()) == 1


def test_apply_that_conflicts_fails_and_keeps_the_work(sbx: Sbx, project: Path) -> None:
    script = "echo theirs > README; echo ready; read go"
    argv = ["run", "--apply", "--name", "box", "--", "sh", "-c", script]
    process = sbx.start(*argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout and process.stdout.readline() == b"ready\n"
    (project / "README").write_text("mine\n")
    process.communicate(b"\n", timeout=30)
    assert process.returncode == 125
    assert (project / "README").read_text() == "mine\n"
    assert sbx("apply", "box", "--markers", status=1).out == "U\tREADME"
