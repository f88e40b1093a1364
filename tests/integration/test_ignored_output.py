"""Which changes are ignored output, and how the verbs name what they leave out."""

from pathlib import Path

import pytest
from harness import Sbx, commit, git, write_files


@pytest.mark.parametrize("verb", [["status"], ["diff"], ["apply"], ["restore", "."]], ids=" ".join)
def test_what_is_left_out_is_named_by_its_topmost_paths(
    sbx: Sbx, project: Path, verb: list[str]
) -> None:
    write_files(project, {".git/info/exclude": "*.gz\n"})
    box = sbx.create()
    box.sh("mkdir -p build/deep __pycache__; touch build/deep/o __pycache__/m")
    box.sh("gzip src/numbers.txt")
    said = sbx(verb[0], box, *verb[1:]).err
    assert "build/" in said
    assert "src/numbers.txt.gz" in said
    assert "deep" not in said
    assert "pycache" not in said


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("mv notes/a build/", ["A build/a", "D notes/a"]),
        ("mv notes/a build/other", ["A build/other", "D notes/a"]),
        ("cp notes/a build/; rm notes/a", ["A build/a", "D notes/a"]),
        ("mv notes build/", ["A build/notes/a", "A build/notes/nil", "D notes/a", "D notes/nil"]),
        ("mv notes/a build/; echo more >> build/a", ["A build/a", "D notes/a"]),
        ("mv notes/a build/; echo new > notes/a", ["A build/a", "M notes/a"]),
        ("cp notes/a b; mv notes/a build/", ["A b", "A build/a", "D notes/a"]),
        ("sed -i s/p/PP/ notes/a; mv notes/a build/b", ["A build/b", "D notes/a"]),
        (
            "sed -i s/p/PP/ notes/a; mv notes build/",
            ["A build/notes/a", "A build/notes/nil", "D notes/a", "D notes/nil"],
        ),
        ("sed -i s/p/PP/ notes/a; sed -i.pyc s/P/Q/ notes/a; rm notes/a.pyc", ["M notes/a"]),
        ("cp notes/a build/", []),
        ("cp notes/a build/; mv notes/a b", ["A b", "D notes/a"]),
        ("rm notes/nil; touch build/nil", ["D notes/nil"]),
        ("rm notes/a; echo PRECIOUS > build/a", ["D notes/a"]),
    ],
)
def test_move_to_an_ignored_path_is_listed_at_both_ends(
    sbx: Sbx, project: Path, script: str, expected: list[str]
) -> None:
    write_files(project, {"notes/a": "precious\n", "notes/nil": ""})
    box = sbx.create()
    box.sh(f"mkdir build; echo x > build/o; {script}")
    assert box.changes() == expected
    assert box.changes("build") == [change for change in expected if "build" in change]


def test_new_directory_that_ignores_itself_is_ignored_whole(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh("mkdir -p .venv/lib; echo '*' > .venv/.gitignore; touch .venv/cfg .venv/lib/m")
    assert box.changes() == []
    assert "3 ignored files (.venv/)" in sbx("diff", box).err


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo '*' > src/.gitignore; touch src/new", ["A src/.gitignore"]),
        (
            "mkdir d; printf '.gitignore\\nhid\\n' > d/.gitignore; touch d/hid d/seen",
            ["A d/.gitignore", "A d/seen"],
        ),
        (
            "rm -r src; mkdir src; echo '*' > src/.gitignore; touch src/numbers.txt src/new",
            ["A src/.gitignore", "M src/numbers.txt"],
        ),
    ],
)
def test_any_other_rule_is_listed(sbx: Sbx, script: str, expected: list[str]) -> None:
    box = sbx.create()
    box.sh(script)
    assert box.changes() == expected


def test_rules_ignore_case_if_git_does(sbx: Sbx, project: Path) -> None:
    write_files(project, {".git/info/exclude": "*.tmp\n", "KEPT.TMP": ""})
    commit()
    box = sbx.create()
    box.sh("touch A.TMP; echo x > KEPT.TMP")
    assert box.changes() == ["A A.TMP", "M KEPT.TMP"]
    git("config", "core.ignoreCase", "true")
    assert box.changes() == ["M KEPT.TMP"]


def test_rules_count_at_any_depth(sbx: Sbx, project: Path) -> None:
    deep = "d/" * 300
    write_files(project, {f"{deep}.gitignore": "*.o\n", f"{deep}old": ""})
    box = sbx.create()
    box.sh(f"cd {deep}; mkdir -p {deep}; touch {deep}a {deep}a.o ../b.o; rm old")
    assert box.changes() == [f"A {deep[2:]}b.o", f"A {deep}{deep}a", f"D {deep}old"]
    sbx("restore", box, ".")
    assert box.changes("--ignored") == [f"A {deep}{deep}a.o"]
