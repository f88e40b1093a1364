"""`sbxctl review`, driven through tmux at 80x24."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, commit, eventually, run, write_files
from harness.servers import Servers
from harness.tmux import PROMPT, Window, open_window

NUMBERS = "src/numbers.txt"
TWO_HUNKS = f"sed -i 's/^2$/two/; s/^19$/nineteen/' {NUMBERS}"
QUESTION = "view? [a/k/d/v]"
COLOUR = re.compile(r"\033\[(?:\d+;)*(?:3[0-8]|4[0-8]|9[0-7])[;m]")
REVERSED = re.compile(r"\033\[(?:\d+;)*7m(?:\033\[[\d;]*m)*(\w*)")


@pytest.fixture
def window(sbx: Sbx, tmp_path: Path) -> Iterator[Window]:
    with open_window(tmp_path) as opened:
        yield opened


def review(sbx: Sbx, window: Window, script: str, *variables: str) -> Sandbox:
    box = sbx.create("--name", "try")
    box.sh(script)
    window.enter("env", *variables, sbx.program, "review")
    window.shows("1 Changes", "q quit")
    return box


def answer(window: Window, key: str, question: str, result: str) -> None:
    window.press(key)
    window.shows(question, "n cancel")
    window.press("y")
    window.shows(result)


def words_in(path: Path) -> list[str]:
    return [word for word in path.read_text().split() if not word.isdigit()]


def words_inside(box: Sandbox) -> list[str]:
    return [word for word in box.sbx("read", box, NUMBERS).out.split() if not word.isdigit()]


def test_off_a_terminal_it_points_to_diff(sbx: Sbx) -> None:
    sbx.create("--name", "try")
    assert "sbxctl diff try" in sbx("review", status=1).err


def test_a_hunk_is_applied_and_undone(sbx: Sbx, window: Window, project: Path) -> None:
    box = review(sbx, window, f"{TWO_HUNKS}; echo x > z")
    window.shows("M src/numbers.txt", "A z", "+two", "space choose", "a apply")
    window.press("]", "]", "Space")
    window.shows("[~] M", "1 chosen")
    answer(window, "a", "Apply 1 file", "Applied 1 file")
    assert words_in(project / NUMBERS) == ["nineteen"]
    assert box.changes() == [f"M {NUMBERS}", "A z"]
    window.shows("+two", without="nineteen")

    answer(window, "u", "Take back your apply", "Took back")
    assert words_in(project / NUMBERS) == []
    window.shows("+two", "+nineteen")

    window.press("A")
    answer(window, "a", "you have not looked at 1", "No changes")
    window.press("q")
    window.shows("sbxctl undo try")
    assert words_in(project / NUMBERS) == ["two", "nineteen"] and box.changes() == []


def test_one_line_is_applied(sbx: Sbx, window: Window, project: Path) -> None:
    review(sbx, window, "printf 'keep\\ndebug\\n' >> README")
    window.press("Tab", "j", "j", "x")
    answer(window, "a", "1 of 2 lines", "Applied")
    assert (project / "README").read_text() == "hello\nkeep\n"


def test_a_drop_is_undone_but_not_over_later_work(sbx: Sbx, window: Window, project: Path) -> None:
    box = review(sbx, window, TWO_HUNKS)
    window.press("]")
    answer(window, "d", "Drop the changes", "Dropped")
    assert words_inside(box) == ["nineteen"] and words_in(project / NUMBERS) == []
    answer(window, "u", "Take back your drop", "Took back")
    assert words_inside(box) == ["two", "nineteen"]

    window.press("h")
    answer(window, "d", "Drop the changes", "No changes")
    box.sh(f"echo later >> {NUMBERS}")
    answer(window, "u", "Take back your drop", "has changed since")
    assert words_inside(box) == ["later"]


def test_keys_typed_ahead_answer_no_question(sbx: Sbx, window: Window, project: Path) -> None:
    review(sbx, window, "echo x > new")
    window.press("ay")
    window.shows("Apply 1 file")
    window.press("n")
    window.shows("[ ] A new", without="Apply 1 file")
    assert not (project / "new").exists()


def test_a_conflict_is_applied_only_with_markers(sbx: Sbx, window: Window, project: Path) -> None:
    review(sbx, window, "echo theirs > README")
    (project / "README").write_text("mine\n")
    window.press("a")
    window.shows("conflicts with your own edit: README")
    window.press("y", "m")
    window.shows("with conflict markers to resolve")
    assert re.search("<<<<<<<.*mine.*theirs", (project / "README").read_text(), re.S)


def test_a_moved_directory_folds(sbx: Sbx, window: Window, project: Path) -> None:
    files = {f"old/d{n % 3}/f{n}": "".join(f"{n} {m}\n" for m in range(9)) for n in range(60)}
    write_files(project, files)
    commit()
    box = review(sbx, window, "mv old new; echo the one line >> new/d1/f31")
    screen = window.shows("59 old/ → new/", "R new/d1/f31", "+the one line")
    assert "f30" not in screen
    window.press("k", "Enter")
    window.shows("R d0/f0")
    window.press("Enter", "Space")
    answer(window, "a", "59 files: old/ → new/", "Applied 59")
    assert box.changes() == ["A new/d1/f31", "D old/d1/f31"]


def test_renames_among_many_files_are_found_before_any_key(
    sbx: Sbx, window: Window, project: Path
) -> None:
    write_files(project, {f"old/{n}": f"{n}\n" for n in range(501)})
    box = review(sbx, window, "cp -r old new; rm -r old")
    window.shows("501 old/ → new/", without="Looking for renames")
    answer(window, "d", "501 files: old/ → new/", "Dropped from 501")
    assert box.sh("test ! -e new; ls old | wc -l").out == "501"
    answer(window, "u", "Take back your drop", "Took back")
    assert len(box.changes()) == 1002


def test_changed_words_are_marked_with_and_without_colour(
    sbx: Sbx, window: Window, project: Path
) -> None:
    (project / "README").write_text("total = add(price, tax) * count\n")
    review(sbx, window, "sed -i 's/price/cost/; s/count/n/' README")
    assert COLOUR.search(window.styled())
    assert {"price", "count", "cost", "n"} <= set(REVERSED.findall(window.styled()))

    window.press("q")
    window.shows(PROMPT)
    window.enter("env", "NO_COLOR=1", sbx.program, "review")
    window.shows("q quit")
    assert not COLOUR.search(window.styled())
    assert {"price", "count", "cost", "n"} <= set(REVERSED.findall(window.styled()))


def test_search_crosses_files(sbx: Sbx, window: Window) -> None:
    review(sbx, window, "seq 200 > a; (seq 200; echo Needle b) > b; echo needle c > c")
    window.press("/needle", "Enter")
    window.shows("+Needle b")
    window.press("n")
    window.shows("+needle c")
    window.press("n")
    window.shows("+Needle b", "Went round")
    window.press("/NEEDLE", "Enter")
    window.shows("Not found: NEEDLE")


def test_a_long_line_can_be_read_whole_at_any_size(sbx: Sbx, window: Window) -> None:
    review(sbx, window, "(printf 'start%5000s' ''; echo end) > wide", "LINES=24")
    window.shows("+start", without="end\n")
    window.press("Tab", "G")
    window.shows("end\n", without="+start")
    window.resize(30, 5)
    window.shows("Needs 40x10")
    window.resize(200, 50)
    assert len(window.shows("+start", "end\n", "q quit").splitlines()) == 50


@pytest.mark.parametrize(("locale", "accent"), [("C.UTF-8", "é"), ("C", "<U+00E9>")])
def test_nothing_hides_or_drives_the_terminal(
    sbx: Sbx, window: Window, locale: str, accent: str
) -> None:
    box = sbx.create()
    text = "bad\rok\n\033]2;owned\a\n\u009b2J\na\u202eb\u200bc\U000e0041\ncafé e\u0301\n" + "plain" * 12 + "\n"
    sbx("write", box, "n\033[8m\n\u202e", input=text.encode() + b"\x9b\xff\0\n")
    window.enter("env", f"LC_ALL={locale}", sbx.program, "review")
    window.shows(
        r"n\033[8m\n<U+202E>",
        r"+bad\rok",
        r"+\033]2;owned\a",
        "+<U+009B>2J",
        "+a<U+202E>b<U+200B>c<U+E0041>",
        f"+caf{accent} e<U+0301>",
        r"+\233\377\000",
    )
    assert window.value("pane_title") != "owned"
    assert locale != "C" or window.text().isascii()


def test_line_ends_are_shown_where_they_differ(sbx: Sbx, window: Window, project: Path) -> None:
    (project / "b").write_bytes(b"same\r\n")
    review(sbx, window, r"printf 'one\r\ntwo\r\n' > a; echo same > b")
    window.shows("CRLF", "+two", without="\\r")
    window.press("j")
    window.shows("-same\\r", "+same\n", without="CRLF")


def test_it_follows_and_applies_only_what_it_showed(
    sbx: Sbx, window: Window, project: Path
) -> None:
    box = review(sbx, window, TWO_HUNKS)
    window.press("Space", "]", "]")
    window.shows("[x] M", "hunk 2/2")

    box.sh(f"sed -i 's/^two$/swapped/' {NUMBERS}; echo x > a")
    window.shows("A a", "[~]*M", "+swapped", "what is new is not chosen")
    window.press("j")
    window.shows("hunk 2/2")

    window.press("a")
    window.shows(f"changed since you read it: {NUMBERS}")
    box.sh(f"sed -i 's/nineteen/evil/' {NUMBERS}")
    window.press("y")
    window.shows("Applied 1 file")
    assert words_in(project / NUMBERS) == ["nineteen"]
    assert words_inside(box) == ["swapped", "evil"]


def test_a_chosen_file_that_becomes_a_symlink_is_no_longer_chosen(sbx: Sbx, window: Window) -> None:
    box = review(sbx, window, "printf README > new")
    window.press("Space")
    window.shows("[x] A new")
    box.sh("ln -s README link; mv link new")
    window.shows("[ ]*A new", "a symlink")


def test_a_file_that_a_running_command_holds_open_is_followed(
    sbx: Sbx, window: Window, project: Path
) -> None:
    box = sbx.create()
    script = 'exec 3> log; while read -r line; do echo "$line" >&3; done'
    agent = sbx.start("exec", box, "--", "sh", "-c", script, stdin=subprocess.PIPE, bufsize=0)
    window.enter(sbx.program, "review")
    for line in ["first", "second"]:
        agent.stdin.write(f"{line}\n".encode())
        window.shows(f"+{line}")

    window.press("a")
    window.shows("Apply 1 file")
    agent.stdin.write(b"unseen\n")
    eventually(lambda: "unseen" in sbx("read", box, "log").out)
    window.press("y")
    window.shows("Applied 1 file", "+unseen")
    assert (project / "log").read_text() == "first\nsecond\n"


def test_the_place_in_a_growing_file_is_kept(sbx: Sbx, window: Window) -> None:
    box = review(sbx, window, "seq -f 'line %g.' 300 > log")
    window.press("/line 150.", "Enter")
    before = re.findall(r"line \d+\.", window.shows("150 +line 150."))
    box.sh("sed -i '1i one\\ntwo' log")
    assert re.findall(r"line \d+\.", window.shows("152 +line 150.")) == before


def test_history_is_walked_and_rolled_back(sbx: Sbx, window: Window) -> None:
    box = review(sbx, window, f"sed -i 's/^2$/two/' {NUMBERS}")
    box.sh("echo second | tee other")
    window.press("2")
    window.shows("by tee", "by sed", "the start", "+second", without="+two")
    window.press("<")
    window.shows("+two", without="+second")
    answer(window, "r", "A other", "Rolled back")
    assert box.changes() == [f"M {NUMBERS}"]
    answer(window, "u", "Take back your rollback", "Took back")
    assert box.changes() == ["A other", f"M {NUMBERS}"]


def test_ignored_output_and_what_runs_unasked_are_in_sight(
    sbx: Sbx, window: Window, project: Path
) -> None:
    review(sbx, window, "mkdir build z; touch build/a build/b; echo x > z/.envrc; echo x > a")
    window.shows("may run unasked (1): z/.envrc", "ignored output (2): build/")
    window.press("!")
    window.shows("may run this unasked")
    window.press("i", "k")
    window.shows("2 files of ignored output")
    answer(window, "a", "2 files: build/", "Applied 2")
    assert sorted(os.listdir(project / "build")) == ["a", "b"]


def test_a_refused_host_is_allowed(sbx: Sbx, window: Window, tmp_path: Path) -> None:
    write_files(tmp_path / "www", {"hi": "hi"})
    with Servers() as servers:
        host = f"api.example.test:{servers.web(tmp_path / 'www')[0]}"
        box = sbx.create("--allow-host", "other.test")
        fetch = f"curl -sf http://{host}/hi"
        box.refused(fetch, "allow-host")
        window.enter(sbx.program, "review")
        window.shows(f"refused hosts (1): {host}")
        window.press("3")
        answer(window, "a", f"reach {host}?", "allowed now")
        assert box.sh(fetch).out == "hi"
    window.press("1")
    window.shows("No changes", without="refused hosts")


def screen_pid(window: Window) -> int:
    return int(run("pgrep", "--session", window.value("pane_pid"), "sbx-review").out)


def modes(window: Window) -> tuple[str, ...]:
    flags = map(window.value, ["alternate_on", "cursor_flag", "keypad_cursor_flag"])
    return (*flags, run("stty", "-g", "-F", window.value("pane_tty")).out)


@pytest.mark.parametrize("ending", ["q", "C-c", "C-z", signal.SIGTERM, signal.SIGABRT])
def test_the_terminal_is_restored(sbx: Sbx, window: Window, ending: str | signal.Signals) -> None:
    sbx.create().sh("echo x > new")
    before = modes(window)
    # bash would repair the modes by itself.
    window.press("ulimit -c 0; PS1=dash: exec dash -i", "Enter")
    window.shows("\ndash:")
    window.enter(sbx.program, "review")
    window.shows("A new")
    during = modes(window)
    assert all(a != b for a, b in zip(before, during))

    if isinstance(ending, str):
        window.press(ending)
    else:
        os.kill(screen_pid(window), ending)
    eventually(lambda: modes(window) == before)
    if ending == "C-z":
        window.shows("Stopped")
        window.enter("fg")
        window.shows("A new")
        assert modes(window) == during


def test_it_ends_with_its_terminal(sbx: Sbx, window: Window) -> None:
    sbx.create()
    window.enter("sh", "-c", f"trap '' HUP; exec {sbx.program} review")
    window.shows("No changes")
    status = Path(f"/proc/{screen_pid(window)}/status")
    window.tmux("kill-server")
    eventually(lambda: not status.exists() or "zombie" in status.read_text())


def test_an_unknown_terminal_is_an_error(sbx: Sbx, window: Window) -> None:
    sbx.create()
    window.enter("env", "TERM=no-such", sbx.program, "review")
    window.shows("cannot draw on a terminal of type 'no-such'")


def test_a_sandbox_that_goes_is_reported(sbx: Sbx, window: Window) -> None:
    sbx("destroy", review(sbx, window, "echo x > new"))
    window.shows("try has been removed")
    window.press("q")
    window.shows(PROMPT)


def test_view_at_the_question_opens_it(sbx: Sbx, window: Window, project: Path) -> None:
    window.enter(sbx.program, "run", "--", "sh", "-c", "echo 1 > one; echo 2 > two")
    window.shows("changed 2 paths", QUESTION)
    window.enter("v")
    window.shows("[ ] A one")
    answer(window, "a", "Apply 1 file", "Applied")
    window.press("q")
    eventually(lambda: window.text().count(QUESTION) == 2)
    assert "one" not in window.text().partition("changed 1 path:")[2]

    window.enter("v")
    window.shows("[ ] A two")
    answer(window, "a", "Apply 1 file", "No changes")
    window.press("q")
    eventually(lambda: window.text().endswith(PROMPT))
    assert (project / "one").exists() and (project / "two").exists()
    assert sbx.nothing_left()


def test_the_question_outlives_a_suspended_and_an_interrupted_view(
    sbx: Sbx, window: Window, project: Path
) -> None:
    window.enter(sbx.program, "run", "--", "touch", "new")
    window.shows(QUESTION)
    window.enter("v")
    window.shows("[ ] A new")
    window.press("C-z")
    window.shows("Stopped")
    window.enter("fg")
    window.shows("[ ] A new")
    window.press("C-c")
    eventually(lambda: window.text().count(QUESTION) == 2)
    window.enter("a")
    eventually((project / "new").exists)
