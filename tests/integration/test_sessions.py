"""Sessions through tmux: surviving the terminal, attaching, and what waits for whoever does."""

import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from harness import Nap, Sbx, eventually, run, write_files
from harness.processes import processes_of
from harness.terminal import Terminal
from harness.tmux import Window, open_window

QUESTION = "apply, keep, discard, view?"
DETACH = "C-\\"
Open = Callable[..., Window]


@pytest.fixture
def terminal(sbx: Sbx, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Open]:
    """Opens a new terminal, and types a line at its shell."""
    monkeypatch.setenv("PATH", f"{sbx.program.parent}:{os.environ['PATH']}")
    with ExitStack() as windows:

        def start(line: str, columns: int = 80, rows: int = 24) -> Window:
            directory = tmp_path / str(len(list(tmp_path.iterdir())))
            directory.mkdir()
            window = windows.enter_context(open_window(directory, columns, rows))
            window.press(f'{line}; echo "status=$?."', "Enter")
            return window

        yield start


def states(sbx: Sbx) -> list[str]:
    return [session["state"] for box in sbx.json("list") for session in box["sessions"]]


def close(sbx: Sbx, window: Window) -> None:
    window.tmux("kill-server")
    eventually(lambda: "attached" not in states(sbx))


def script(project: Path, text: str) -> str:
    """The command that runs `text`, in which `await NAME` waits for that file."""
    helper = 'await() { until [ -e "$1" ]; do sleep 0.05; done; }\n'
    write_files(project, {"script": helper + text})
    return "bash script"


def holder_of(sbx: Sbx) -> int:
    [pid] = processes_of(sbx.state, "sbx-session")
    return pid


def children_of(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_a_shell_survives_its_terminal_and_the_question_follows(
    sbx: Sbx, terminal: Open, project: Path
) -> None:
    first = terminal("sbxctl run --session --name s -- env PS1=inside: bash --norc")
    first.shows("Ctrl-\\ leaves this running", "\ninside:")
    first.press("kept=$((6 * 7)); echo before-$kept", "Enter")
    first.shows("before-42")
    assert states(sbx) == ["attached"]
    close(sbx, first)

    assert "running,detached" in sbx("list").out
    assert sbx.json("sweep", "--force", "--older-than", "0")["removed"] == []
    second = terminal("sbxctl attach")
    second.shows("before-42")
    second.press("echo $kept > answer; exit 3", "Enter")
    second.shows("answer", QUESTION)
    second.press("a", "Enter")
    second.shows("status=3.")
    assert (project / "answer").read_text() == "42\n"
    assert sbx.nothing_left()
    eventually(lambda: not processes_of(sbx.state))


def test_vim_is_redrawn_resized_and_leaves_the_terminal_as_it_was(
    sbx: Sbx, terminal: Open, project: Path
) -> None:
    write_files(project, {"a.c": '/* 日本語 café */\nint main(void) { return "x"; }\n'})
    box = sbx.create()
    facts = "alternate_on}#{mouse_any_flag}#{keypad_cursor_flag}#{keypad_flag"
    vim = "vim --clean -n -c 'set mouse=a ttymouse=sgr' a.c"
    first = terminal(f"stty -g >../before; sbxctl exec {box} --session -- {vim}")
    first.shows("日本語")
    first.press("jwiX")
    first.shows("INSERT", "Xmain", "2,6")
    before = first.styled(), first.value("cursor_x}:#{cursor_y"), first.value(facts)
    assert before[2] == "1111"

    first.press(DETACH)
    first.shows(f"sbxctl attach {box} 1", "status=75.", without="INSERT")
    assert first.value(facts) == "0000"
    first.press("stty -g | cmp - ../before; echo same=$?", "Enter")
    first.shows("same=0")

    second = terminal(f"sbxctl attach {box} 1")
    second.shows("INSERT")
    assert (second.value("cursor_x}:#{cursor_y"), second.value(facts)) == before[1:]
    assert second.styled().splitlines()[1].rstrip() == before[0].splitlines()[1].rstrip()
    second.resize(100, 30)
    eventually(lambda: "INSERT" in second.text().split("\n")[-1] and second.text().count("\n") > 25)
    second.press("Escape", ":echo &columns .. 'x' .. &lines", "Enter")
    second.shows("100x30")
    second.press(":wq", "Enter")
    second.shows("status=0.")
    assert "Xmain" in box.sh("cat a.c").out
    eventually(lambda: states(sbx) == [])


def test_a_picture_has_the_colours_and_characters_of_the_original(
    sbx: Sbx, terminal: Open, project: Path, nap: Nap
) -> None:
    pens = "1;31 2 3;92 4 4:3 7;44 8 9 38;5;200 48;2;1;2;3 38:2::9:8:7 1;2;22;105".split()
    text = "".join(f"printf '\\033[{pen}m{pen} 漢字 e\\314\\201 🙂\\033[m|\\n'\n" for pen in pens)
    command = script(project, f"clear\n{text}printf 'x\\033[9b\\033[3;40Hend'; {nap}")
    first = terminal(f"sbxctl run --session -- {command}")
    first.shows("end")
    before = first.tmux("capture-pane", "-p", "-e").out

    second = terminal("sbxctl attach")
    first.shows("another terminal has attached", "status=75.")
    second.shows("end")
    assert second.tmux("capture-pane", "-p", "-e").out == before
    assert second.value("cursor_x}:#{cursor_y") == "42:2"


def test_less_gives_back_the_screen_that_it_covered(sbx: Sbx, terminal: Open) -> None:
    first = terminal("sbxctl run --session -- sh -c 'seq 500 503; less src/numbers.txt'")
    first.shows("(END)")
    close(sbx, first)
    second = terminal("sbxctl attach @", columns=60, rows=10)
    second.shows("8\n9\n:", without="503")
    second.press("q")
    second.shows("502\n503\nstatus=0.")


def test_output_flows_while_detached_and_the_end_waits(
    sbx: Sbx, terminal: Open, project: Path
) -> None:
    command = script(
        project,
        "echo started; await go; seq 100000\n"
        "printf '\\033[6n'; read -rsd R reply; echo \"row ${reply:2}\"; rm go; echo x >made; exit 7",
    )
    first = terminal(f"sbxctl run --session --name s -- {command}")
    first.shows("\nstarted")
    close(sbx, first)
    sbx("write", "s", "go")
    eventually(lambda: states(sbx) == ["ended"])
    assert sbx.json("sweep")["removed"] == []

    second = terminal("tmux set -g history-limit 50000; tmux neww 'sbxctl attach; echo $?.; cat'")
    second.shows("100000\nrow 24;1", "made", QUESTION)
    lines = second.tmux("capture-pane", "-p", "-S", "-").out.split()
    assert "90100" in lines and "89000" not in lines
    second.press(DETACH)
    second.shows("75.")
    third = terminal("sbxctl attach s")
    third.shows(QUESTION)
    third.press("k", "Enter")
    third.shows("status=7.")
    assert sbx("read", "s", "made").out == "x"


def test_view_at_the_question_survives_too(sbx: Sbx, terminal: Open) -> None:
    first = terminal("sbxctl run --session -- sh -c 'echo $((6 * 7))-lines >made'")
    first.shows(QUESTION)
    first.press("v", "Enter")
    first.shows("42-lines", without=QUESTION)
    close(sbx, first)
    second = terminal("sbxctl attach", columns=100, rows=30)
    second.shows("42-lines", without=QUESTION)
    second.press("q")
    second.shows(QUESTION, without="42-lines")


def test_apply_does_not_wait_for_a_terminal(sbx: Sbx, terminal: Open, project: Path) -> None:
    command = script(project, "echo started; await go; echo x >made")
    first = terminal(f"sbxctl run --session --apply --name s -- {command}")
    first.shows("\nstarted")
    close(sbx, first)
    sbx("write", "s", "go")
    eventually((project / "made").exists)
    terminal("sbxctl attach s").shows("started", "applied 2 changes", "status=0.")
    assert sbx.nothing_left()


def test_several_sessions_in_one_sandbox(sbx: Sbx, terminal: Open) -> None:
    box = sbx.create("--name", "s")
    start = "sbxctl exec s --session -- sh -c 'echo {}-$0; read x; exit $x' up"
    one = terminal(start.format("one"))
    one.shows("one-up")
    close(sbx, one)
    two = terminal(start.format("two"))
    two.shows("two-up")
    assert [(it["number"], it["state"]) for it in box.inspect()["sessions"]] == [
        (1, "detached"),
        (2, "attached"),
    ]

    other = terminal("sbxctl attach")
    other.shows("one-up")
    other.press("4", "Enter")
    other.shows("status=4.")
    terminal("sbxctl attach s 1").shows("s has no session 1", "status=125.")
    terminal("sbxctl attach s 2").shows("two-up")
    two.shows("another terminal has attached")


def test_stop_keeps_the_last_screen_and_the_work(sbx: Sbx, terminal: Open, project: Path) -> None:
    command = script(
        project, "echo x >made; printf '\\033[?1049h\\033[?1003h\\033[?25lfull-screen'; sleep 300"
    )
    first = terminal(f"sbxctl run --session --name s -- {command}")
    first.shows("full-screen")
    close(sbx, first)
    sbx("stop", "s")
    second = terminal("sbxctl attach")
    second.shows("full-screen", "made", QUESTION)
    assert second.value("alternate_on}#{mouse_any_flag}#{cursor_flag") == "001"
    second.press("a", "Enter")
    second.shows("status=")
    assert (project / "made").exists()


@pytest.mark.parametrize("verb", ["run --name s", "exec s"])
def test_destroy_ends_a_detached_session(sbx: Sbx, terminal: Open, nap: Nap, verb: str) -> None:
    if verb == "exec s":
        sbx.create("--name", "s")
    first = terminal(f"sbxctl {verb} --session -- {nap}")
    eventually(nap.running)
    close(sbx, first)
    assert holder_of(sbx)
    sbx("destroy", "s")
    assert nap.gone()
    eventually(lambda: not processes_of(sbx.state))
    assert sbx.nothing_left()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_loses_the_session_but_no_work(
    sbx: Sbx, terminal: Open, nap: Nap, how: int
) -> None:
    first = terminal(f"sbxctl run --session --name s -- sh -c 'echo x >made; exec {nap}'")
    eventually(nap.running)
    close(sbx, first)
    for pid in processes_of(sbx.state):
        with suppress(ProcessLookupError):
            os.kill(pid, how)
    eventually(lambda: not processes_of(sbx.state))
    sbx("sweep")
    assert states(sbx) == ["lost"]
    terminal("sbxctl attach", columns=200).shows("was lost", "sbxctl review s", "status=125.")
    assert states(sbx) == []
    assert sbx("read", "s", "made").out == "x"


MODES = "\033[>1u\033[?1049h\033[>7u\033[?1004h\033[?2004h\033[>4;2m"


def start_with_modes(sbx: Sbx, **env: str) -> Terminal:
    """The command echoes the bytes of each line that it reads."""
    text = f"stty -isig -echo; printf '{MODES}up'; while read -r x; do echo \"$x\" | cat -v; done"
    started = Terminal(sbx, sbx.program, "run", "--session", "--", "sh", "-c", text, env={**env})
    started.expect("up")
    return started


def test_the_detach_key_works_under_every_keyboard_protocol(sbx: Sbx) -> None:
    shown = start_with_modes(sbx)
    # A release, another modifier, another key, and pasted text are all the command's.
    for keys in ["\033[92;5:3u", "\033[92;7u", "\033[93;5u", "\033[200~\x1c\033[201~", "\033]"]:
        shown.type(f"{keys}\n")
        shown.expect(keys.replace("\033", "^[").replace("\x1c", "^\\"))
    for key in ["\x1c", "\033[92;5u", "\033[92:124;133:1u", "\033[1105::92;5u", "\033[27;5;92~"]:
        shown.type(key)
        shown.expect("\033[<1u\033[?1049l\033[<1u\033[?1004l\033[?2004l\033[>4;0m")
        shown.finish(status=75)
        shown = Terminal(sbx, sbx.program, "attach")
        shown.expect("\033[>1u\033[?1049h\033[>7u")
        shown.expect("\033[?1004h\033[?2004h\033[>4;2m")
    shown.type("nothing leaked\n")
    shown.expect("mnothing leaked")


def test_another_detach_key(sbx: Sbx) -> None:
    shown = start_with_modes(sbx, SBX_DETACH_KEY="ctrl-]")
    shown.type("\x1c\n")
    shown.expect("^\\")
    shown.type("\x1d")
    assert b"Ctrl-] leaves" in shown.finish(status=75)
    refused = Terminal(sbx, sbx.program, "attach", env={"SBX_DETACH_KEY": "ctrl-m"})
    assert b"SBX_DETACH_KEY" in refused.finish(status=125)


@pytest.mark.parametrize("victim", ["client", "holder"])
def test_the_terminal_is_restored_after_a_kill(sbx: Sbx, victim: str) -> None:
    shown = start_with_modes(sbx)
    if victim == "client":
        shown.process.terminate()
    else:
        os.kill(holder_of(sbx), signal.SIGKILL)
    shown.expect("\033[?1049l")
    shown.finish(status=128 + signal.SIGTERM if victim == "client" else 125)
    eventually(lambda: states(sbx) == ["detached"] if victim == "client" else sbx.nothing_left())


def test_a_command_survives_kill_9_of_its_client(sbx: Sbx, provider: str) -> None:
    argv = ["run", *sbx.policy, "--session", "--name", "s", "--", "sh", "-c"]
    shown = Terminal(sbx, sbx.program, *argv, "echo up$?; read x; echo $x >made")
    shown.expect("up0")
    shown.process.kill()
    eventually(lambda: states(sbx) == ["detached"])
    shown = Terminal(sbx, sbx.program, "attach")
    shown.expect("up0")
    shown.type("typed\n")
    shown.expect(QUESTION)
    shown.type("discard\n")
    shown.finish()

    eventually(lambda: not processes_of(sbx.state))
    sbx("recover", "s")
    assert sbx("read", "s", "made").out == "typed"
    assert states(sbx) == []


def test_only_the_emulator_loads_libvterm(build: Path) -> None:
    assert "libvterm" in run("ldd", build / "sbx-screen").out
    assert "libvterm" not in run("ldd", *[build / name for name in ["sbxctl", "sbx-session"]]).out


@pytest.mark.once
def test_a_terminal_that_hangs_does_not_hold_the_command_up(sbx: Sbx, nap: Nap) -> None:
    text = f"echo up; read x; seq 200000; {nap}"
    shown = Terminal(sbx, sbx.program, "run", "--session", "--", "sh", "-c", text)
    shown.expect("up\r")
    shown.type("\n")
    eventually(nap.running, seconds=90)
    shown.expect("199999\r\n200000")


def test_hostile_output_or_a_dead_emulator_costs_only_the_screen(
    sbx: Sbx, terminal: Open, project: Path
) -> None:
    command = script(
        project,
        "echo x >made; echo started; await go; rm go; stty -echo\n"
        "printf '\\033c\\033%%[3b\\033[99999b\\302\\205\\033[%sm' $(seq -s';' 60)\n"
        "head -c 300000 /dev/urandom; printf '\\033]0;'; head -c 3000000 /dev/zero\n"
        "printf '\\033c\\033[?1003h'; echo survived; touch sent; await last; echo again; await end",
    )
    first = terminal(f"sbxctl run --session --name s -- {command}")
    first.shows("\nstarted")
    close(sbx, first)
    sbx("write", "s", "go")
    eventually(lambda: "sent" in sbx("status", "s").out)
    second = terminal("sbxctl attach")
    second.shows("survived")

    [emulator] = children_of(holder_of(sbx))
    assert "Seccomp:\t2" in Path(f"/proc/{emulator}/status").read_text()
    os.kill(emulator, signal.SIGKILL)
    eventually(lambda: emulator not in children_of(holder_of(sbx)))
    sbx("write", "s", "last")
    third = terminal("sbxctl attach")
    third.shows("again")
    assert third.value("mouse_all_flag") == "1"
    sbx("write", "s", "end")
    third.shows("made", QUESTION)


def test_the_socket_and_the_terminal_are_out_of_the_commands_reach(
    sbx: Sbx, terminal: Open, nap: Nap
) -> None:
    box = sbx.create()
    window = terminal(f"sbxctl exec {box} --session -- {nap}")
    eventually(nap.running)
    sessions = Path(box.inspect()["directory"]) / "sessions"
    assert sessions.stat().st_mode & 0o077 == 0
    box.sh(f"test ! -e {sessions}/1.sock")

    real = os.stat(window.value("pane_tty"))
    for pid in [*nap.pids(), *processes_of(sbx.state, "sbx-s")]:
        held = [path.stat() for path in Path(f"/proc/{pid}/fd").iterdir()]
        assert not any(os.path.samestat(real, status) for status in held)
    with socket.socket(socket.AF_UNIX) as owner:
        owner.connect(str(sessions / "1.sock"))
    window.shows("another terminal has attached")


def test_off_a_terminal_there_is_no_session(sbx: Sbx) -> None:
    assert sbx.run("cat; exit 3", "--session", input="piped", status=3).out == "piped"
    assert sbx.nothing_left()
    assert "this project has no session" in sbx("attach", status=125).err
    start_with_modes(sbx)
    assert "needs a terminal" in sbx("attach", status=125).err
    assert "this project has no session" in sbx("attach", status=125, cwd=Path("/")).err
