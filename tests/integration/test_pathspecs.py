"""Pathspecs that are typed below the base's root. The oracle is git."""

from pathlib import Path

import pytest
from harness import Sandbox, Sbx, git, write_files

FILES = ["top", "top.c", "both", "a1/x.c", "lib/only.h", "A[1]/x.c"]
BELOW = ["x.c", "both", "UP.C", "sub/y.c", "sub/z", "[id]/page", "i/page", ":odd"]


@pytest.fixture
def box(sbx: Sbx, project: Path) -> Sandbox:
    """A sandbox that changed every file, as the host then did too."""
    paths = FILES + [f"{top}/{name}" for top in ["src", "a[1]"] for name in BELOW]
    write_files(project, dict.fromkeys(paths, ""))
    git("add", "-A")
    made = sbx.create()
    made.sh("for f in " + " ".join(f"'{path}'" for path in paths) + '; do echo x > "$f"; done')
    write_files(project, dict.fromkeys(paths, "x\n"))
    return made


def selected(sbx: Sbx, box: Sandbox, cwd: Path, *pathspecs: str) -> list[str]:
    return [line[2:] for line in sbx("status", box, *pathspecs, cwd=cwd).out.splitlines()]


@pytest.mark.parametrize("directory", ["src", "a[1]"])
def test_pathspecs_select_what_they_do_in_git(
    sbx: Sbx, box: Sandbox, project: Path, tmp_path: Path, directory: str
) -> None:
    (tmp_path / "link").symlink_to(project)
    cwd = project / directory
    for line in [
        *". .. ./ sub sub/ x.c ./both ../both :/both :/ :(top)lib ../lib/* sub/../x.c".split(),
        *"*.c :(glob)*.c :(glob)**/*.c :(icase)up.c :(icase)*.c ../*.c [id] ./:odd".split(),
        *":!x.c :!*.c :^sub :!/top :(exclude,top)lib :(literal)[id] :(top,glob)*.c".split(),
        ". :!sub",
        ".. :!.",
        f"{project}/src/sub",
        f"{tmp_path}/link/top",
    ]:
        expected = git("diff", "--name-only", "--", *line.split(), cwd=cwd).splitlines()
        assert selected(sbx, box, cwd, *line.split()) == expected, line


def test_bare_pathspec_may_count_from_the_root(sbx: Sbx, box: Sandbox, project: Path) -> None:
    cwd = project / "src"
    found = selected(sbx, box, cwd, "top", "src/sub/*.c", "*.h")
    assert found == ["lib/only.h", "src/sub/y.c", "top"]
    assert "top" not in selected(sbx, box, cwd, ":!top")
    for pathspec in ["both", ":!both"]:
        said = sbx("restore", box, pathspec, cwd=cwd, status=1).err
        assert "./both" in said
        assert ":/both" in said


def test_outside_the_base_they_count_from_the_root(sbx: Sbx, box: Sandbox, tmp_path: Path) -> None:
    assert selected(sbx, box, tmp_path, "both") == ["both"]


def test_only_a_literal_that_names_nothing_gets_a_warning(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh("rm src/numbers.txt; mkdir empty")
    for cwd in [project, project / "src"]:
        assert "misspelt" in sbx("status", box, "misspelt", cwd=cwd).err
        assert sbx("status", box, "README", "src/numbers.txt", "empty/", "*.no", cwd=cwd).err == ""
