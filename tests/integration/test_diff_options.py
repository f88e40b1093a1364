"""diff's renames, -w, -U, --color and --against, with git as the oracle."""

import subprocess
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, commit, eventually, git, on_host, run, write_files
from harness.terminal import Terminal

NUMBERS = "src/numbers.txt"


def changed(sbx: Sbx, script: str, *options: str) -> Sandbox:
    box = sbx.create(*options)
    box.sh(script)
    return box


def edits(patch: str) -> list[str]:
    return [line for line in patch.splitlines() if line[0] in "+-" and line[1:3] != line[0] * 2]


def keep_running(sbx: Sbx, box: Sandbox) -> None:
    sbx.start("exec", box, "--", "cat", stdin=subprocess.PIPE)
    eventually(lambda: box.inspect()["state"] == "running")


@pytest.mark.parametrize("move", ["mv many moved", "cp -r many moved; rm -r many"])
def test_one_new_line_stands_out_in_a_moved_directory(sbx, move):
    count = 600
    texts = {
        f"many/{n}/index.js": "".join(f"{n} {k}\n" for k in range(20)) for n in range(count // 2)
    }
    write_files(Path(), texts | {f"many/{n}/same": "alike\n" for n in range(count // 2)})
    commit()
    box = changed(sbx, f"{move}; echo needle >> moved/7/index.js")
    patch = sbx("diff", box, "-M").out
    assert (edits(patch), patch.count("\nrename from ")) == (["+needle"], count)
    assert "rename from many/250/same\nrename to moved/250/same\n" in patch

    box.sh("sed -i 1d moved/*/index.js")
    patch = sbx("diff", box, "-M").out
    assert len(edits(patch)) == count // 2 + 1
    run("git", "apply", input=patch + "\n")
    assert Path("moved/7/index.js").read_text() == box.sh("cat moved/7/index.js").out + "\n"


def test_a_terminal_shows_renames_unasked(sbx):
    box = changed(sbx, "mv README 'read mé'; chmod +x read*")
    assert b"rename from README" in Terminal(sbx, sbx.program, "diff", box).finish()
    assert b"rename" not in Terminal(sbx, sbx.program, "diff", box, "--no-renames").finish()
    assert "rename" not in sbx("diff", box).out
    assert 'README => "read m\\303\\251" | 0' in sbx("diff", box, "-M", "--stat").out

    patch = sbx("diff", box, "-M").out
    on_host("mv README 'read mé'; chmod +x read*; git add -A")
    assert patch == git("diff", "--cached", "-M")


def test_a_file_that_becomes_one_that_runs_unasked_is_shown_whole(sbx):
    box = changed(sbx, "mv README .envrc")
    assert edits(sbx("diff", box, "-M").out) == ["+hello", "-hello"]
    box.sh("mv .envrc harmless")
    assert edits(sbx("diff", box, "-M").out) == []


def test_a_renamed_file_counts_as_shown_only_if_its_source_was(sbx):
    box = sbx.create()
    keep_running(sbx, box)
    sbx("diff", box)
    box.sh("echo evil > unseen")
    step = sbx("checkpoint", box).out
    box.sh("mv unseen script")
    assert "evil" not in sbx("diff", box, "-M", "--since", step).out
    assert "script" in sbx("apply", box, status=1).err

    box.sh("mv README moved")
    sbx("diff", box, "-M")
    sbx("apply", box)


def test_what_w_leaves_out_is_named_and_does_not_count_as_shown(sbx):
    box = changed(sbx, f"echo ' hello' > README; sed -i '1s/^/\\t/; 20s/$/x/' {NUMBERS}; echo>z")
    keep_running(sbx, box)
    shown = sbx("diff", box, "-w")
    assert edits(shown.out) == ["-20", "+20x", "+"] and "README" not in shown.out
    assert shown.err.endswith(f"README, {NUMBERS}")
    run("git", "apply", "--check", input=shown.stdout)
    assert f"README, {NUMBERS};" in sbx("apply", box, status=1).err
    sbx("diff", box)
    sbx("apply", box)


@pytest.mark.parametrize("option", ["-U0", "-U1", "--unified=6", "-U999999999"])
def test_context_is_as_in_git(sbx, option):
    script = f"sed -i '2d; 5s/$/x/; 18anew' {NUMBERS}"
    patch = sbx("diff", changed(sbx, script), option).out
    on_host(script)
    assert patch == git("diff", option)


def test_a_bad_context_is_refused(sbx):
    assert "number of lines" in sbx("diff", sbx.create(), "-U", "-1", status=2).err


def test_colour_off_a_terminal_escapes_too(sbx):
    box = changed(sbx, r"printf 'a\033[8m\342\200\215\n' > README")
    assert "\033[32m+a\\033[8m<U+200D>\033[m" in sbx("diff", box, "--color").out


def test_colour_is_chosen_in_gits_words(sbx):
    box = changed(sbx, r"printf 'a\033[8m\n' > README")
    exact, coloured = sbx("diff", box).out, sbx("diff", box, "--color").out
    assert sbx("diff", box, "--color=always").out == coloured != exact
    assert sbx("diff", box, "--color=auto").out == exact
    assert sbx("diff", box, "--color", "--color=never").out == exact
    assert "always|auto|never" in sbx("diff", box, "--color=yes", status=2).err

    assert b"\033[32m+a" in Terminal(sbx, sbx.program, "diff", box, "--color=auto").finish()
    plain = Terminal(sbx, sbx.program, "diff", box, "--color=never").finish()
    assert b"\n+a\\033[8m" in plain and b"\033[32m" not in plain


def test_short_options_share_a_word(sbx):
    box = changed(sbx, f"mv README moved; sed -i '2s/$/ /; 9s/$/x/' {NUMBERS}")
    apart = sbx("diff", box, "-w", "-M", "-U", "0").out
    assert apart != sbx("diff", box, "-wM").out == sbx("diff", box, "-w", "-M").out
    for words in [["-wMU0"], ["-MwU", "0"], ["-wMU=0"]]:
        assert sbx("diff", box, *words).out == apart

    assert "no option '-wx'" in sbx("diff", box, "-wx", status=2).err
    assert "did you mean '--help'" in sbx("diff", box, "-help", status=2).err
    assert "-M takes no value" in sbx("diff", box, "-wM=1", status=2).err
    assert "-U needs a value" in sbx("diff", box, "-wU", status=2).err


@pytest.mark.parametrize("base", [[], ["--rev", "HEAD"]], ids=["directory", "revision"])
def test_the_patch_between_two_attempts_turns_one_into_the_other(sbx, serve, base):
    venv = "mkdir .venv; echo '*' > .venv/.gitignore; touch .venv/x"
    one = changed(sbx, f"echo same > both; echo 1 > f; echo x > only; rm README; {venv}", *base)
    two = changed(sbx, "echo same > both; echo 2 > f; mv src lib", *base)
    patch = sbx("diff", two, "--against", one, "-M").out
    assert edits(patch) == ["+hello", "-1", "+2", "-x"]
    assert sbx("diff", two, "--against", two).out == ""
    query = f"against={one}&find_renames=true&unified=3&ignore_all_space=true"
    assert serve()("GET", f"sandboxes/{two}/diff?{query}").body.decode() == patch + "\n"

    sbx("apply", one)
    run("git", "apply", input=patch + "\n")
    listing = "find . -path ./.git -prune -o -type f -exec cksum {} + | sort"
    assert on_host(listing).out == two.sh(listing).out


def test_attempts_on_different_bases_are_not_compared(sbx):
    box, other = sbx.create(), sbx.create("--rev", "HEAD")
    assert "different bases" in sbx("diff", box, "--against", other, status=1).err


def test_a_second_sandbox_is_not_taken_for_a_path(sbx):
    box = changed(sbx, "echo x > new", "--name", "one")
    for name in ["two", "src", "new"]:
        sbx.create("--name", name)
    assert "diff two --against one" in sbx("diff", "one", "two", status=1).err
    assert (sbx("diff", box, "src").out, edits(sbx("diff", box, "new").out)) == ("", ["+x"])
