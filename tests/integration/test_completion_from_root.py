"""Completion of a pathspec that counts from the base's root."""

from pathlib import Path

from harness import Sbx, run

# bash splits ":/ne" at the colon, and replaces only what follows it.
SCRIPT = """
PATH=${0%/*}:$PATH; source "$1"
COMP_WORDS=(sbxctl apply "$2" : /ne) COMP_CWORD=4; _sbxctl; echo "${COMPREPLY[@]}"
"""


def test_bash_completes_a_change_from_the_root(sbx: Sbx, project: Path):
    box = sbx.create()
    box.sh("echo x > new")
    script = Path(sbx.program).parent / "tools/manual/sbxctl"
    assert run("bash", "-c", SCRIPT, sbx.program, script, box.id, cwd=project / "src").out == "/new"
