"""What commands find after a rollback, with no listing first to refresh the kernel's names."""

from pathlib import Path
from subprocess import PIPE

import pytest
from harness import Sbx, commit, write_files

pytestmark = pytest.mark.once

BASES = {"directory": [], "revision": ["--rev", "HEAD"]}
FIND = "for p in a/one a/two a/sub/one a/sub/two a/both a/both/x; do ls -dp $p || true; done"


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize(
    "before, after",
    [
        ("true", "mv a aside; mkdir a"),
        ("true", "mv a aside; mv b a"),
        ("mv a aside; mv b a", "mv a b; mv aside a"),
        ("mv a aside; cp -r aside a", "mv a copy; mkdir a"),
        ("mv a aside; cp -r aside a", "mv a copy; cp -r b a"),
        ("mv a a0; mv b b0; cp -r a0 a; cp -r b0 b; mv b B", "mv a aside; mv B a; mkdir B"),
    ],
)
def test_a_directory_that_comes_back_has_its_own_names(
    sbx: Sbx, project: Path, base: str, before: str, after: str
):
    files = ["a/one", "a/sub/one", "a/both", "b/two", "b/sub/two", "b/both/x"]
    write_files(project, dict.fromkeys(files, "text\n"))
    commit("two directories")
    box = sbx.create(*BASES[base])
    states = []
    for script in [before, after]:
        found = box.sh(f"{script}; {FIND}").out
        states.append((sbx("checkpoint", box).out.strip(), found))
    assert states[0][1] != states[1][1]
    for number, found in states * 2:
        sbx("rollback", box, number)
        assert box.sh(FIND).out == found


def test_a_directory_that_moves_into_a_revived_one_has_its_own_names(sbx: Sbx):
    box = sbx.create()
    box.sh("mkdir -p a/sub; touch a/sub/one")
    number = sbx("checkpoint", box).out.strip()
    box.sh("mv a/sub .; rmdir a; mv sub/one sub/two; test ! -e sub/one")
    sbx("rollback", box, number)
    assert box.sh(FIND).out.split() == ["a/sub/one"]


def test_a_file_that_moves_into_a_revived_directory_has_its_own_bytes(sbx: Sbx):
    box = sbx.create()
    box.sh("mkdir a; echo one > a/f")
    number = sbx("checkpoint", box).out.strip()
    assert box.sh("mv a/f .; rmdir a; echo two > f; cat f").out == "two"
    sbx("rollback", box, number)
    assert box.sh("cat a/f").out == "one"


@pytest.mark.parametrize("before", ["true", "touch d/tool", "mv d/tool aside; mv aside d/tool"])
@pytest.mark.parametrize(
    "change",
    [
        "chmod 644 d/tool",
        "chmod 644 d/tool; mv d/tool aside; mv aside d/tool",
        "mv d/tool aside; chmod 644 aside; mv aside d/tool",
        "mv d aside; chmod 644 aside/tool; mv aside d",
    ],
)
def test_a_rollback_takes_back_an_applied_mode(sbx: Sbx, project: Path, before: str, change: str):
    tool = project / "d/tool"
    tool.parent.mkdir()
    tool.write_bytes(bytes(20 << 20))  # too large to be copied by a rename
    tool.chmod(0o755)
    box = sbx.create()
    box.sh(before)
    number = sbx("checkpoint", box).out.strip()
    box.sh(change)
    sbx("apply", box)
    assert tool.stat().st_mode & 0o777 == 0o644
    sbx("rollback", box, number)
    assert box.sh("stat -c %a d/tool").out == "755"
    sbx("apply", box)
    assert tool.stat().st_mode & 0o777 == 0o755


def test_a_working_directory_outlives_a_rollback_across_an_apply(sbx: Sbx, project: Path):
    write_files(project, {"a/sub/deep/old": ""})
    box = sbx.create()
    box.sh("touch a/sub/deep/early")
    number = sbx("checkpoint", box).out.strip()
    script = "cd a/sub/deep; echo ready; read -r go; touch late; ls"
    shell = ["sh", "-ec", script]
    with sbx.start("exec", box, "--", *shell, stdin=PIPE, stdout=PIPE, text=True) as command:
        assert command.stdout and command.stdout.readline() == "ready\n"
        box.sh("touch a/other")
        sbx("apply", box)
        sbx("rollback", box, number)
        assert command.communicate("\n")[0].split() == ["early", "late", "old"]


@pytest.mark.parametrize("later", [["undo"], ["undo", "apply"], ["edit", "apply"]])
def test_a_rollback_takes_back_an_applied_mode_and_what_followed(
    sbx: Sbx, project: Path, later: list[str]
):
    write_files(project, {"tool": "first\n"})
    (project / "tool").chmod(0o755)
    box = sbx.create()
    box.sh("chmod 644 tool")
    for verb in ["apply", *later]:
        if verb == "edit":
            box.sh("echo second > tool")
        else:
            sbx(verb, box)
    assert "lacks" not in sbx("rollback", box, "0").err
    assert box.sh("stat -c %a tool; cat tool").out.split() == ["755", "first"]
    sbx("apply", box)
    assert (project / "tool").read_text() == "first\n"
    assert (project / "tool").stat().st_mode & 0o777 == 0o755
