"""The help, the manual pages and the completions; and that no verb or option ever disappears."""

import re
import shlex
from pathlib import Path

import pytest
from harness import SOURCE, Sbx, run
from harness.install import Installed
from harness.terminal import Terminal

RELEASED = Path(__file__).with_name("released_cli.txt")


def offered(sbx: Sbx) -> dict[str, set[str]]:
    """The options of each verb, as the help lists them."""
    verbs = re.findall(r"^  ([a-z]+)  ", sbx("help").out, re.MULTILINE)
    option = re.compile(r"^  (?:(-\w), |    )(--[\w-]+)", re.MULTILINE)
    return {
        verb: {form for line in option.findall(sbx("help", verb).out) for form in line if form}
        for verb in verbs
    }


def released() -> dict[str, set[str]]:
    rows = [line.split() for line in RELEASED.read_text().splitlines() if not line.startswith("#")]
    return {verb: {row[1] for row in rows if row[0] == verb} for verb in {row[0] for row in rows}}


def test_no_verb_or_option_disappears_or_goes_unrecorded(sbx: Sbx) -> None:
    assert offered(sbx) == released()


def test_help_fits_a_terminal(sbx: Sbx) -> None:
    assert re.fullmatch(r"sbxctl \d+\.\d+\.\d+", sbx("--version").out)
    assert sbx("--help").out == sbx("help").out
    for verb in released():
        text = sbx(verb, "--help").out
        assert text == sbx("help", verb).out
        assert max(map(len, text.splitlines())) <= 80


def test_manual_names_every_verb_and_option(installed: Installed) -> None:
    how = {"MANPATH": installed.prefix / "share/man", "MANWIDTH": "1000"}
    page = run("man", "--warnings", "sbxctl", env=how)
    assert page.err == ""
    guide = (SOURCE / "docs/cli.md").read_text()
    for verb, options in released().items():
        assert f"sbxctl {verb}" in page.out and f"`{verb}" in guide.replace("`sbxctl ", "`")
        assert options <= set(re.findall(r"-[-a-zA-Z]+", page.out))
    assert "allow_host" in run("man", "5", "sbx-config", env=how).out


def interactive(sbx: Sbx, installed: Installed, shell: str) -> Terminal:
    """A shell at its prompt, with the installed completion loaded."""
    share = installed.prefix / "share"
    env: dict[str, object] = {"PATH": f"{installed.prefix}/bin:/usr/bin:/bin"}
    if shell == "bash":
        terminal = Terminal(sbx, "bash", "--norc", env=env)
        load = f"source {share}/bash-completion/completions/sbxctl"
    else:
        terminal = Terminal(sbx, "zsh", "--no-rcs", env=env)
        load = f"fpath+=({share}/zsh/*); autoload compinit; compinit -u -D; bindkey -e"
    terminal.type(f"{load}; echo load''ed\n")
    terminal.expect("loaded")
    return terminal


def completions(job: str) -> dict[str, str]:
    """What is typed, and what its last word must become."""
    return {
        "rest": "restore",
        "help doc": "doctor",
        "run --allow-h": "--allow-host",
        "run --git pr": "private",
        "list --state orph": "orphaned",
        "run --patch READ": "README",
        "diff --stat chec": "checkpoint",
        "destroy one chec": "checkpoint",
        "mcp --sandbox chec": "checkpoint",
        "read checkpoint READ": "README",
        "exec checkpoint --deta": "--detach",
        "run --empty -- sha256s": "sha256sum",
        "wait job": job,
        "run --profile pyt": "python",
        "agent g": "gemini",
    }


@pytest.fixture
def job(sbx: Sbx) -> str:
    return sbx("exec", sbx.create("--name", "checkpoint"), "--detach", "--", "true").out


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion_at_a_prompt(sbx: Sbx, installed: Installed, job: str, shell: str) -> None:
    terminal = interactive(sbx, installed, shell)
    for typed, word in {**completions(job), "run --git=pr": "--git=private"}.items():
        # Ctrl-A goes to the start of the completed line, which is then printed and not run.
        terminal.type(f"sbxctl {typed}\t\1printf '<%s>' \n")
        terminal.expect(f"<{word}")


PATH_COMPLETIONS = {
    "apply work fre": "fresh",
    "diff work numb": "numbers.txt",
    "restore work ../to": "../top",
    "read work READ": "README",
    "read work src/fre": "src/fresh",
    "recover tras": "trashed",
}


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completed_paths_count_as_the_verb_reads_them(
    sbx: Sbx, installed: Installed, shell: str
) -> None:
    sbx.run("mkdir build; touch build/o", "--name", "trashed")
    sbx.run("touch top src/fresh", "--name", "work")
    if shell == "fish":
        script = installed.prefix / "share/fish/vendor_completions.d/sbxctl.fish"
        env = {"PATH": f"{installed.prefix}/bin:/usr/bin:/bin"}
        for typed, word in PATH_COMPLETIONS.items():
            ask = f"cd src; source {script}; complete -C {shlex.quote('sbxctl ' + typed)}"
            assert run("fish", "--no-config", "-c", ask, env=env).out.split()[:1] == [word], typed
        return
    terminal = interactive(sbx, installed, shell)
    terminal.type("cd src\n")
    for typed, word in PATH_COMPLETIONS.items():
        terminal.type(f"sbxctl {typed}\t\1printf '<%s>' \n")
        terminal.expect(f"<{word}>")


def test_completion_in_fish(sbx: Sbx, installed: Installed, job: str) -> None:
    script = installed.prefix / "share/fish/vendor_completions.d/sbxctl.fish"
    env = {"PATH": f"{installed.prefix}/bin:/usr/bin:/bin"}
    for typed, word in completions(job).items():
        ask = f"source {script}; complete -C {shlex.quote('sbxctl ' + typed)}"
        result = run("fish", "--no-config", "-c", ask, env=env)
        assert (result.out.split()[:1], result.err) == ([word], ""), typed
