"""From a git hook, a command sees the index that is being committed."""

import shlex
from pathlib import Path

import pytest
from harness import Sbx, commit, git, write_files

STAGED = ["git", "diff", "--cached", "--name-only"]


def hook(project: Path, *argv: object) -> Path:
    """Installs a pre-commit hook that runs argv, and returns the file that gets its output."""
    output, path = project.parent / "staged", project / ".git/hooks/pre-commit"
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{shlex.join(map(str, argv))} >{output}\n")
    path.chmod(0o755)
    return output


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize(
    "options", ["", "--base src", "--git private", "--base src --git private", "--provider none"]
)
def test_a_hook_sees_what_is_being_committed(
    sbx: Sbx, project: Path, tmp_path: Path, linked: bool, options: str
) -> None:
    write_files(project, {"src/a": "0", "src/b": "0", "src/c": "0"})
    commit()
    tree = tmp_path / "linked" if linked else project
    if linked:
        git("worktree", "add", "-q", tree)
    output = hook(project, sbx.program, "run", "--discard", *options.split(), "--", *STAGED)

    write_files(tree, {"src/a": "1", "src/b": "1", "src/c": "1"})
    git("add", "src/b", cwd=tree)
    for arguments, staged in [(["src/a"], "src/a"), ([], "src/b"), (["-a"], "src/c")]:
        git("commit", "-qm", "next", *arguments, cwd=tree)
        assert output.read_text().split() == [staged]


def test_only_the_hooks_command_sees_its_index(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    assert box.sh(shlex.join(STAGED)).out == ""
    output = hook(project, sbx.program, "exec", box.id, "--", *STAGED)
    write_files(project, {"README": "more\n"})
    git("commit", "-qam", "next")
    assert output.read_text() == "README\n"
    write_files(project, {"new": "x"})
    git("add", "new")
    assert box.sh(shlex.join(STAGED)).out == "new"


def test_the_variables_of_another_repositorys_hook_are_ignored(sbx: Sbx, tmp_path: Path) -> None:
    other = tmp_path / "other"
    write_files(other, {"theirs": "x"})
    git("init", "-q", cwd=other)
    git("add", ".", cwd=other)
    env = {"GIT_DIR": other / ".git", "GIT_WORK_TREE": other, "GIT_INDEX_FILE": other / ".git/index"}
    for options in [(), ("--git", "private"), ("--rev", "HEAD")]:
        assert sbx.run("git status --porcelain; cat README", *options, env=env).out == "hello"
