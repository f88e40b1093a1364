"""Applying and dropping some hunks: with `apply -p`, over HTTP and through the library."""

import os
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, commit, fingerprint, on_host, run, write_files
from harness.terminal import Terminal

BASES = pytest.mark.parametrize("base", [[], ["--rev", "HEAD"]], ids=["directory", "revision"])
NUMBERS = Path("src/numbers.txt")
TWO_HUNKS = f"sed -i '1s/.*/first/; 20s/.*/last/' {NUMBERS}"


def pick(box: Sandbox, answers: str, *options: str, **how: object) -> str:
    keys = "".join(f"{answer}\n" for answer in answers.split())
    return box.sbx("apply", box, "-p", *options, input=keys, **how).out


def words(text: str) -> list[str]:
    """The lines of the numbers that are no numbers."""
    return [line for line in text.splitlines() if not line.isdigit()]


def left(box: Sandbox) -> list[str]:
    lines = box.sbx("diff", box).out.splitlines()
    return [line for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")]


def changed(sbx: Sbx, script: str, *options: str) -> Sandbox:
    box = sbx.create(*options)
    box.sh(script)
    return box


@BASES
@pytest.mark.parametrize("stopped", [False, True], ids=["keeper", "stopped"])
def test_a_host_edit_survives_two_partial_applies_and_their_undo(sbx, base, stopped):
    box = changed(sbx, TWO_HUNKS, *base)
    if stopped:
        sbx("stop", box)
    on_host(f"sed -i '10s/.*/mine/' {NUMBERS}")
    pick(box, "n y")
    assert (words(NUMBERS.read_text()), left(box)) == (["mine", "last"], ["-1", "+first"])
    sbx("undo", box)
    assert (words(NUMBERS.read_text()), left(box)) == (["mine"], ["-1", "+first", "-20", "+last"])

    pick(box, "y n")
    pick(box, "y")
    assert (words(NUMBERS.read_text()), left(box)) == (["first", "mine", "last"], [])
    sbx("undo", box)
    sbx("undo", box)
    assert words(NUMBERS.read_text()) == ["mine"]
    sbx("apply", box)
    assert words(NUMBERS.read_text()) == ["first", "mine", "last"]


def test_only_a_chosen_hunk_can_conflict(sbx):
    box = changed(sbx, TWO_HUNKS)
    on_host(f"sed -i '1s/.*/mine/' {NUMBERS}")
    pick(box, "y y", status=1)
    pick(box, "n y", "--dry-run")
    assert words(NUMBERS.read_text()) == ["mine"]
    pick(box, "n y")
    assert words(NUMBERS.read_text()) == ["mine", "last"]
    pick(box, "y", "--markers", status=1)
    assert "<<<<<<< host\nmine\n=======\nfirst\n" in NUMBERS.read_text()


@pytest.mark.parametrize(
    ("answers", "applied"),
    [
        ("", ""),
        ("y", "a b"),
        ("y q y", "a b"),
        ("a n", "a b c d"),
        ("n a y", "c d new"),
        ("d y", "new"),
        ("s n y y n n", "b c"),
        ("j y n n n", "c"),
        ("y y K n n n", "a b"),
        ("J J k y n n n", "c"),
        ("g3 y d", "d"),
        ("g 2 y q", "c"),
        ("g9 /^d$ y q", "d"),
        ("/( /none dunno ? k p y q", "a b"),
    ],
)
def test_the_keys_of_git_add(sbx, answers, applied):
    box = changed(sbx, f"sed -i '1s/.*/a/;3s/.*/b/;11s/.*/c/;20s/.*/d/' {NUMBERS}; echo new > z")
    pick(box, answers)
    new = Path("z").read_text() if Path("z").exists() else ""
    assert words(NUMBERS.read_text() + new) == applied.split()


def test_a_hunk_is_edited_before_it_is_applied(sbx):
    box = changed(sbx, TWO_HUNKS)
    for editor in ["false", "sed -i s/^+/?/", "sed -i /^[-+]/d"]:
        pick(box, "e q", env={"EDITOR": editor})
        assert words(NUMBERS.read_text()) == []
    pick(box, "e y", env={"EDITOR": "sed -i 's/^+first/+better/; s/^-1/ 1/'"})
    assert NUMBERS.read_text().split() == ["1", "better", *map(str, range(2, 20)), "last"]
    assert words(box.sh(f"cat {NUMBERS}").out) == ["first", "last"]


@pytest.mark.parametrize(
    ("answers", "path", "executable", "added"),
    [("y n n", "moved", False, []), ("n y n", NUMBERS, True, []), ("n n y", NUMBERS, False, ["x"])],
)
def test_a_rename_a_mode_and_lines_are_chosen_apart(sbx, project, answers, path, executable, added):
    before = fingerprint(project)
    box = changed(sbx, f"mv {NUMBERS} moved; chmod +x moved; echo x >> moved")
    assert f"* renamed from {NUMBERS}" in pick(box, answers)
    assert [name for name in [NUMBERS, "moved"] if Path(name).exists()] == [path]
    assert (os.access(path, os.X_OK), words(Path(path).read_text())) == (executable, added)
    sbx("undo", box)
    assert fingerprint(project) == before
    assert box.changes() == ["A moved", f"D {NUMBERS}"]


def test_line_ends_that_a_checkout_converted_stay(sbx):
    write_files(Path(), {".gitattributes": "*.txt text eol=crlf\n"})
    commit()
    on_host(f"rm {NUMBERS}; git checkout -q {NUMBERS}")
    original = NUMBERS.read_bytes()
    box = changed(sbx, f"sed -i '1s/1/first/; 20s/20/last/' {NUMBERS}", "--rev", "HEAD")
    assert "+last\\r\n" in pick(box, "n y")
    assert NUMBERS.read_bytes() == original.replace(b"20\r\n", b"last\r\n") != original


def test_nothing_in_a_question_drives_the_terminal_or_is_invisible(sbx):
    script = r"printf 'a\033[2K\342\200\256b\342\200\213\n' | tee .envrc > $(printf 'x\033c')"
    box = changed(sbx, script)
    terminal = Terminal(sbx, sbx.program, "apply", box, "-p", env={"NO_COLOR": "1"})
    terminal.expect("a shell may run this unasked")
    terminal.expect("+a\\033[2K<U+202E>b<U+200B>")
    terminal.type("n\ny\n")
    assert b"\033" not in terminal.finish()
    assert box.changes() == ["A .envrc"]


@pytest.fixture(scope="module")
def host(installed, session_dir):
    return installed.compile(Path(__file__).with_name("review_host.c"), session_dir / "review_host")


@BASES
@pytest.mark.parametrize("later", [f"echo evil > {NUMBERS}", f"seq 20 > {NUMBERS}", "rm -r src"])
def test_what_was_shown_is_applied_whatever_was_written_since(sbx, host, base, later):
    box = changed(sbx, TWO_HUNKS, *base)
    run(host, box, "apply", 1, later)
    assert words(NUMBERS.read_text()) == ["last"]
    assert len(box.changes()) == 1


@pytest.mark.parametrize("verb", ["apply", "drop"])
def test_an_unread_file_is_refused_once_it_is_written(sbx, host, verb):
    box = changed(sbx, "echo one > README; echo x > z")
    assert "README" in run(host, box, verb, -1, "echo evil > README", status=1).err
    assert (Path("README").read_text(), box.sh("cat README").out) == ("hello\n", "evil")
    run(host, box, verb, -1, "echo y > z")
    assert box.changes() == ["A z"]
    assert Path("README").read_text() == ("evil\n" if verb == "apply" else "hello\n")


@BASES
def test_a_drop_keeps_what_was_written_since(sbx, host, base):
    box = changed(sbx, TWO_HUNKS, *base)
    assert "written since" in run(host, box, "drop", 1, f"echo more >> {NUMBERS}", status=1).err
    assert words(box.sh(f"cat {NUMBERS}").out) == ["first", "last", "more"]
    run(host, box, "drop", 1, f"sed -i '10s/.*/later/' {NUMBERS}")
    assert left(box) == ["-1", "+first", "-10", "+later"]


def test_a_drop_takes_nothing_along_that_was_not_chosen(sbx, host):
    box = changed(sbx, "rm README; mkdir README; echo x > README/work")
    assert "'README/work' is in the way" in run(host, box, "drop", 0, "true", status=1).err
    assert box.changes() == ["D README", "A README/work"]
    run(host, box, "drop", 0, "rm README/work")
    assert (box.changes(), box.sh("cat README").out) == ([], "hello")


@BASES
def test_a_drop_takes_bytecode_and_new_empty_directories_along(sbx, host, base):
    write_files(Path(), {"a.py": "print('old')\n"})
    commit()
    cache = "python3 -m compileall -q --invalidation-mode unchecked-hash"
    script = "echo \"print('new')\" > a.py; mkdir -p b/c d; touch b/c/m.py d/m.py d/n.py"
    box = changed(sbx, f"{script}; {cache} a.py b d", *base)
    assert box.sh("python3 -c 'import a'").out == "new"
    for _ in range(3):
        run(host, box, "drop", 0, "true")
    assert box.sh("python3 -Bc 'import a'").out == "old"
    assert box.sh("test ! -e b; ls d/__pycache__ | cut -d. -f1").out == "n"
    assert box.changes() == ["A d/n.py"]


def test_a_nul_hides_no_lines(sbx):
    padding = "head -c 999 /dev/zero"
    box = changed(
        sbx,
        f"(echo one; {padding}) >> README; (printf '#!/bin/sh\\ntwo\\n'; {padding}) > a; "
        f"printf '/* \\0 */\\nthree\\n' > b.js; (echo data; {padding}) > c.bin",
    )
    for shown in [pick(box, "n n n n"), sbx("diff", box, "--color").out]:
        assert all(text in shown for text in ["+one", "+two", "+three", "/* \\000 */"])
        assert "0 -> 1004 bytes" in shown and "data" not in shown and "GIT binary" not in shown
    assert sbx("diff", box).out.count("GIT binary patch") == 4

    pick(box, "y Y A Yes")
    assert Path("b.js").read_bytes() == b"/* \0 */\nthree\n" and box.changes() == []


@BASES
def test_a_client_names_the_hunks_that_it_saw(sbx, serve, base):
    server, box = serve("--allow-apply"), changed(sbx, TWO_HUNKS, *base)

    def ids() -> list[str]:
        [file] = server.get(f"sandboxes/{box}/hunks")["files"]
        assert file["hunks"][0]["text"] == "-1\n+first\n 2\n 3\n 4\n"
        return [hunk["id"] for hunk in file["hunks"]]

    seen = ids()
    box.sh(f"sed -i s/last/evil/ {NUMBERS}")
    for verb in ["apply", "restore"]:
        refusal = server.refuses(409, f"sandboxes/{box}/{verb}", hunks=seen[1:], pathspec=["."])
        assert seen[1] in refusal
    assert server.post(f"sandboxes/{box}/apply", hunks=[])["changes"] == []
    assert words(NUMBERS.read_text()) == []

    box.sh(f"sed -i s/evil/last/ {NUMBERS}")
    server.post(f"sandboxes/{box}/apply", hunks=seen[1:])
    server.post(f"sandboxes/{box}/restore", hunks=ids(), pathspec=["."])
    assert words(NUMBERS.read_text()) == words(box.sh(f"cat {NUMBERS}").out) == ["last"]
    assert box.changes() == []
