"""apply, undo, restore and fork beside running commands, and what apply refuses then."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, fingerprint

BASES = pytest.mark.parametrize("base", [[], ["--rev", "HEAD"]], ids=["directory", "revision"])


def start_shell(sbx: Sbx, box: Sandbox) -> Callable[[str], str]:
    """A command that goes on running. The result gives it a script, and returns its output."""
    pipe = subprocess.PIPE
    shell = sbx.start("exec", box, "--", "sh", "-e", stdin=pipe, stdout=pipe, text=True)

    def tell(script: str) -> str:
        assert shell.stdin and shell.stdout
        shell.stdin.write(f"{script}\necho done.\n")
        shell.stdin.flush()
        lines = []
        while (line := shell.stdout.readline()) != "done.\n":
            assert line, f"the shell ended in: {script}"
            lines.append(line)
        return "".join(lines).strip()

    tell(":")
    return tell


@BASES
def test_a_command_keeps_its_file_and_directory_across_apply_and_undo(
    sbx: Sbx, project: Path, base: list[str]
) -> None:
    before, box = fingerprint(project), sbx.create(*base)
    tell = start_shell(sbx, box)
    tell("rm -r src; mkdir d; cd d; exec 3>log; echo one >&3")
    sbx("apply", box)
    assert box.changes() == []
    assert tell("echo two >&3; cat log") == "one\ntwo"
    assert (project / "d/log").read_text() == "one\n"
    assert sbx("diff", box).out.splitlines()[-2:] == [" one", "+two"]

    sbx("undo", box)
    assert fingerprint(project) == before
    assert box.changes() == ["A d/log", "D src/numbers.txt"]
    assert tell("echo three >&3; cat log; test ! -e ../src") == "one\ntwo\nthree"


def test_a_command_sees_a_restore_and_is_forked(sbx: Sbx) -> None:
    box = sbx.create()
    tell = start_shell(sbx, box)
    tell("echo changed > README; mv src moved; echo x > new; mkdir build; touch build/o")
    whole, clean = box.fork(), box.fork("--clean")
    sbx("restore", box, "new", "src", "moved")
    sbx("restore", box, "--rev", "HEAD", "README")
    assert tell("cat README; ls src; test ! -e new; test ! -e moved") == "hello\nnumbers.txt"
    changes = ["M README", "A moved/numbers.txt", "A new", "D src/numbers.txt"]
    assert whole.changes() == clean.changes("--ignored") == changes
    assert whole.sh("ls build").out == "o"


@BASES
def test_what_changed_after_the_applied_state_stays_a_change(
    sbx: Sbx, project: Path, base: list[str]
) -> None:
    box = sbx.create(*base)
    tell = start_shell(sbx, box)
    tell("echo one | tee edited removed same README; rm src/numbers.txt")
    number = sbx("checkpoint", box).out
    tell("echo two > edited; rm removed")
    sbx("restore", box, "README", "src")
    sbx("apply", box, "--checkpoint", number)
    assert {(project / name).read_text() for name in ["edited", "removed", "README"]} == {"one\n"}
    assert box.changes() == ["M README", "M edited", "D removed", "A src/numbers.txt"]
    assert tell("cat README edited same; test ! -e removed") == "hello\ntwo\none"


@pytest.mark.parametrize(
    ("swap", "path"),
    [
        ("cp -p tool /tmp/t; echo evil > tool; touch -r /tmp/t tool", "tool"),
        ("chmod +x tool", "tool"),
        ("echo evil > added", "added"),
        ("rm README", "README"),
    ],
)
def test_apply_refuses_what_diff_did_not_show(
    sbx: Sbx, project: Path, swap: str, path: str
) -> None:
    before, box = fingerprint(project), sbx.create()
    tell = start_shell(sbx, box)
    tell("echo good > tool")
    sbx("diff", box)
    tell(swap)
    sbx("diff", box, "--stat")
    sbx("diff", box, "src")
    assert f"diff: {path};" in sbx("apply", box, status=1).err
    sbx("stop", box)
    assert f"diff: {path};" in sbx("apply", box, status=1).err
    assert fingerprint(project) == before
    sbx("diff", box, path)
    sbx("apply", box)


def test_a_diff_of_one_step_does_not_vouch_for_the_one_before(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    tell = start_shell(sbx, box)
    tell("seq 30 > tool")
    read_at = sbx("checkpoint", box).out
    sbx("diff", box)
    tell("sed -i 1s/.*/evil/ tool")
    unread_at = sbx("checkpoint", box).out
    tell("echo harmless >> tool")
    assert "+evil" not in sbx("diff", box, "--since", unread_at).out
    assert "diff: tool;" in sbx("apply", box, status=1).err
    assert "+evil" in sbx("diff", box, "--since", read_at).out
    sbx("apply", box)


def test_apply_takes_what_is_as_it_was_shown(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    tell = start_shell(sbx, box)
    tell("echo good | tee tool other")
    sbx("diff", box)
    tell("echo good > tool; echo evil > other")
    sbx("apply", box, "tool")
    assert (project / "tool").read_text() == "good\n"


def test_nothing_is_refused_if_no_command_ran_at_diff_or_apply(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh("echo one > f")
    sbx("diff", box)
    box.sh("echo two > f")
    sbx("apply", box)
    assert (project / "f").read_text() == "two\n"


def test_restore_takes_files_and_directories_from_a_checkpoint(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh("sed -i 1s/.*/first/ src/numbers.txt; mkdir empty; rm README")
    number = sbx("checkpoint", box).out
    tell = start_shell(sbx, box)
    tell("echo x | tee src/numbers.txt README later; rmdir empty")
    numbers = project / "src/numbers.txt"
    numbers.write_text(numbers.read_text() + "host\n")
    sbx("restore", box, "--checkpoint", number, ".")
    assert tell("ls; head -1 src/numbers.txt").split() == ["empty", "src", "first"]
    sbx("apply", box)
    assert numbers.read_text().split()[::20] == ["first", "host"]


def test_no_line_is_lost_while_verbs_race_with_a_writer(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    tell = start_shell(sbx, box)
    tell(
        """: > log; i=0
        { while [ ! -e /tmp/end ]; do i=$((i+1)); echo $i >> log; sleep .001; done
        echo $i > /tmp/count; } &"""
    )
    for _ in range(4):
        sbx("apply", box)
        sbx("apply", box)
        sbx("undo", box)
    count = int(tell("touch /tmp/end; wait; cat /tmp/count"))
    sbx("apply", box)
    assert (project / "log").read_text().split() == [str(n + 1) for n in range(count)]
