"""sbxctl on a terminal: the question at the end of a run, the pager, colour and escaping."""

import json
from pathlib import Path

import pytest
from harness import Sbx, git
from harness.terminal import Terminal

QUESTION = "apply, keep, discard, view? [a/k/d/v] "


def run_until_asked(sbx: Sbx, script: str = "echo work > f", *options: str) -> Terminal:
    terminal = Terminal(sbx, sbx.program, "run", *options, "--", "sh", "-c", script)
    terminal.expect(QUESTION)
    return terminal


def test_view_gives_the_diff_where_no_screen_can_be_drawn(sbx: Sbx, project: Path) -> None:
    argv = ["run", "--", "sh", "-c", "echo work > f"]
    terminal = Terminal(sbx, sbx.program, *argv, env={"TERM": "dumb"})
    terminal.expect(QUESTION)
    terminal.type("v\n")
    terminal.expect("+work")
    terminal.expect(QUESTION)
    assert not (project / "f").exists()
    terminal.type("apply\n")
    assert b"sbxctl undo" in terminal.finish()
    assert (project / "f").read_text() == "work\n"
    assert sbx.nothing_left()


def test_discard_keeps_the_status_of_the_command(sbx: Sbx, project: Path) -> None:
    terminal = run_until_asked(sbx, "echo work > f; exit 3", "--apply")
    terminal.type("d\n")
    terminal.finish(status=3)
    assert not (project / "f").exists()
    assert sbx.nothing_left()


@pytest.mark.parametrize(("keys", "expires"), [("k\n", False), ("\3", True), ("\4", True)])
def test_keep_or_no_answer_loses_nothing(sbx: Sbx, keys: str, expires: bool) -> None:
    terminal = run_until_asked(sbx)
    terminal.type(keys)
    terminal.finish()
    (kept,) = sbx.json("list")
    assert (kept["expires_at_ms"] is not None) == expires
    assert sbx("read", kept["id"], "f").out == "work"


def test_only_an_exact_answer_counts(sbx: Sbx, project: Path) -> None:
    terminal = run_until_asked(sbx)
    for keys in ["\n", "and now\n", "\033[?1;2a\n", "f\n"]:
        terminal.type(keys)
        terminal.expect(QUESTION)
    assert not (project / "f").exists()


def test_keys_typed_ahead_are_no_answer(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    gate = tmp_path / "gate"
    pager = f"echo paging; until test -e {gate}; do sleep .05; done"
    argv = ["run", "--", "touch", "f"]
    terminal = Terminal(sbx, sbx.program, *argv, env={"SBX_PAGER": pager, "TERM": "dumb"})
    terminal.expect(QUESTION)
    terminal.type("v\n")
    terminal.expect("paging")
    terminal.type("apply\n")
    terminal.expect("apply")
    gate.touch()
    terminal.expect(QUESTION)
    terminal.type("d\n")
    terminal.finish()
    assert not (project / "f").exists()


def test_commits_can_be_fetched(sbx: Sbx) -> None:
    argv = ["run", "--git", "private", "--", "git", "commit", "--allow-empty", "-qm", "mine"]
    terminal = Terminal(sbx, sbx.program, *argv)
    terminal.expect("fetch, keep, discard? [f/k/d] ")
    terminal.type("f\n")
    terminal.finish()
    assert "mine" in str(git("log", "--branches", "--format=%s"))
    assert sbx.nothing_left()


def test_diff_is_coloured_and_paged(sbx: Sbx, tmp_path: Path) -> None:
    box = sbx.create()
    pager = {"SBX_PAGER": None, "PAGER": f"cat > {tmp_path}/paged"}
    assert Terminal(sbx, sbx.program, "diff", box, env=pager).finish() == b""
    assert not (tmp_path / "paged").exists()

    box.sh("echo bye > README")
    assert Terminal(sbx, sbx.program, "diff", box, env=pager).finish() == b""
    assert "\033[31m-hello\033[m\n\033[32m+bye\033[m\n" in (tmp_path / "paged").read_text()
    Terminal(sbx, sbx.program, "diff", box, env={**pager, "NO_COLOR": "1"}).finish()
    assert (tmp_path / "paged").read_bytes() == sbx("diff", box).stdout


def test_pager_may_quit_early_but_must_start(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh("seq 100000 > big")
    assert Terminal(sbx, sbx.program, "diff", box, env={"SBX_PAGER": "true"}).finish() == b""
    missing = Terminal(sbx, sbx.program, "diff", box, env={"SBX_PAGER": "no-such-pager"})
    assert b"SBX_PAGER" in missing.finish(status=1)


def test_contents_cannot_drive_the_terminal(sbx: Sbx) -> None:
    box = sbx.create()
    text = "evil\r\033[2K\u009b\u202egood é\n"
    sbx("write", box, "f", input=text)
    job = sbx("exec", box, "--detach", "--", "cat", "f").out
    sbx("wait", job)

    for argv in [("diff", box), ("read", box, "f"), ("output", job)]:
        screen = Terminal(sbx, sbx.program, *argv).finish().decode()
        escaped = "<U+009B><U+202E>" if argv[0] == "diff" else "\\302\\233\\342\\200\\256"
        assert f"evil\\r\\033[2K{escaped}good é" in screen
        assert text.encode() in sbx(*argv).stdout

    screen = Terminal(sbx, sbx.program, "output", job, "--json").finish().decode("ascii")
    assert json.loads(screen)["stdout"] == text
