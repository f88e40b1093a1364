"""What a command line names on the host: a descriptor is relayed, and a path gets its cure."""

import os
from pathlib import Path

import pytest
from harness import Result, Sbx, run, write_files


def bash(sbx: Sbx, script: str, status: int | None = 0) -> Result:
    """Runs a script in which `inside` is `sbxctl run --`."""
    inside = f'inside() {{ {sbx.program} run {" ".join(sbx.policy)} -- "$@"; }}'
    return run("bash", "-ec", f"{inside}\n{script}", status=status)


def test_process_substitutions_are_read(sbx: Sbx, provider: str):
    assert bash(sbx, "inside cat <(echo a) <(echo b) - <<<c").out == "a\nb\nc"
    assert bash(sbx, "inside dd if=<(seq 100000) 2>/dev/null | tail -1").out == "100000"


def test_a_process_substitution_is_written(sbx: Sbx):
    assert bash(sbx, "seq 100000 | inside cp /dev/stdin >(wc -l)").out == "100000"


def test_low_numbers_and_the_most_that_fit(sbx: Sbx):
    def cat(count: int) -> str:
        numbers = range(3, 3 + count)
        names = [f"/proc/self/fd/{number}" for number in reversed(numbers)]
        return " ".join(["inside cat", *names, *(f"{n}< <(echo {n})" for n in numbers)])

    assert bash(sbx, cat(8)).out.split() == [str(number) for number in range(10, 2, -1)]
    assert "more than 8" in bash(sbx, cat(9), status=125).err


def test_a_command_need_not_read_what_it_names(sbx: Sbx):
    bash(sbx, "inside true <(yes) >(cat)")


def test_a_named_file_cannot_be_opened_anew(sbx: Sbx, home: Path):
    write_files(home, {"notes": "mine\n"})
    script = """inside sh -c 'cat "$0"; echo theirs > "$0"' /dev/fd/9 9< ~/notes"""
    assert bash(sbx, script).out == "mine"
    assert (home / "notes").read_text() == "mine\n"


@pytest.mark.parametrize(
    "script",
    [
        "inside ls /dev/fd/9 9< ~",
        "inside sh -c 'cat /dev/fd/9' 9< ~/.gitconfig",
        "inside sh -c 'cat /dev/fd/8' /dev/fd/9 8< ~/.gitconfig 9< README",
        "inside cat /dev/fd/{3..12}",
    ],
)
def test_no_other_descriptor_gets_in(sbx: Sbx, script: str):
    done = bash(sbx, script, status=None)
    assert done.out == "" and "No such file" in done.err


@pytest.fixture
def outside(tmp_path: Path, project: Path) -> Path:
    """An installation and a file that no sandbox sees, and a project that depends on them."""
    shell = "#!/bin/sh\nexec cat \"${0%/bin/*}/lib/data\"\n"
    write_files(tmp_path, {"sdk/bin/tool": shell, "sdk/lib/data": "x", "two words": "x", "in": "x"})
    write_files(project, {"script": f"#!{tmp_path}/sdk/bin/tool\n"})
    for program in [tmp_path / "sdk/bin/tool", project / "script"]:
        program.chmod(0o755)
    (project / "link").symlink_to(tmp_path / "in")
    (tmp_path / "alias").symlink_to("in")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        (["{}/sdk/bin/tool"], "sdk"),
        (["./script"], "sdk"),
        (["cat", "{}/two words"], "two words"),
        (["dd", "if={}/in"], "in"),
        (["sh", "-c", "cat <../tmp/in"], "in"),
        (["cat", "link"], "in"),
        (["cat", "{}/alias"], "alias"),
    ],
)
def test_a_missing_path_names_the_read_that_cures_it(
    sbx: Sbx, outside: Path, command: list[str], cure: str
):
    argv = [word.format(outside) for word in command]
    failed = sbx("run", "--", *argv, status=None)
    assert failed.status != 0
    assert failed.err.replace("'", "").endswith(f"use --read {outside / cure}")
    assert sbx("run", "--read", outside / cure, "--", *argv).out == "x"


def test_no_read_is_advised_where_it_would_not_help(sbx: Sbx, home: Path, outside: Path):
    write_files(home, {".aws/key": "x", "own": "x"})
    os.symlink(home / ".aws/key", "masked")
    box = sbx.create()
    box.sh(f"touch ~/own; ln -s {outside}/in planted")
    paths = [home / ".aws/key", "masked", home / "own", "planted", outside / "none", "/", "/etc"]
    assert "--read" not in sbx("exec", box, "--", "cat", *paths, status=1).err
    assert sbx("exec", box, "--", "echo", outside / "in").err == ""


def test_an_assignment_in_place_of_the_program_names_env(sbx: Sbx):
    assert "--env CI=1" in sbx("run", "--", "CI=1", "true", status=127).err
    assert "--env" not in sbx("run", "--", "./CI=1", status=127).err
