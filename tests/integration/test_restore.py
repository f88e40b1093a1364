"""restore, and what a clean fork leaves behind."""

from pathlib import Path

import pytest
from harness import Sandbox, Sbx, commit, git, write_files


def everything(box: Sandbox, directory: str) -> list[str]:
    return sorted(box.sh(f"cd {directory}; find . -mindepth 1 -printf '%P\\n'").out.splitlines())


@pytest.fixture
def box(sbx: Sbx, project: Path) -> Sandbox:
    write_files(project, {"tests/gate.py": "print('real')\n", "tests/deep/conftest.py": ""})
    commit()
    return sbx.create()


def test_a_glob_reaches_every_depth(sbx: Sbx, box: Sandbox) -> None:
    box.sh("echo x | tee conftest.py tests/deep/conftest.py tests/gate.py")
    restored = sbx("restore", box, ":(glob)**/conftest.py").out
    assert restored.splitlines() == ["conftest.py", "tests/deep/conftest.py"]
    assert box.changes() == ["M tests/gate.py"]


def test_an_excluded_path_stays_as_the_sandbox_left_it(sbx: Sbx, box: Sandbox) -> None:
    box.sh("rm -r tests")
    sbx("restore", box, "tests", ":!tests/gate.py")
    assert box.changes() == ["D tests/gate.py"]


@pytest.mark.parametrize(
    "trick",
    [
        "python3 -m compileall -q --invalidation-mode unchecked-hash gate.py",
        "python3 -m compileall -q --invalidation-mode unchecked-hash gate.py; mv __pycache__ ../c; "
        "ln -s ../c __pycache__",
        "cd ..; mv tests fake; ln -s fake tests",
    ],
)
def test_no_trick_survives_the_restore_of_one_file(sbx: Sbx, box: Sandbox, trick: str) -> None:
    box.sh(f"cd tests; echo \"print('fake')\" > gate.py; {trick}")
    sbx("restore", box, "tests/gate.py")
    assert box.sh("cd tests; python3 -c 'import gate'").out == "real"


def test_only_the_rules_of_the_base_spare_a_file(sbx: Sbx, box: Sandbox) -> None:
    box.sh(
        """echo '*.py' >> .gitignore; cd tests; echo '*' > .gitignore; mkdir build empty
        touch new.py build/o build/m.pyc; mkfifo fifo; chmod 600 gate.py; chmod 700 deep"""
    )
    sbx("restore", box, "tests")
    assert everything(box, "tests") == ["build", "build/o", "deep", "deep/conftest.py", "gate.py"]
    assert box.sh("stat -c %a tests/gate.py tests/deep").out.split() == ["644", "755"]
    sbx("restore", box, "--ignored", "tests")
    assert everything(box, "tests") == ["deep", "deep/conftest.py", "gate.py"]


def test_an_ignored_directory_cannot_stand_in_for_a_file(sbx: Sbx, project: Path) -> None:
    write_files(project, {"src/build": "a script\n"})
    commit()
    box = sbx.create()
    box.sh("rm src/build; mkdir src/build; touch src/build/o")
    sbx("restore", box, "src")
    assert box.sh("cat src/build").out == "a script"


def test_a_revision_gives_its_files_and_no_others(sbx: Sbx, project: Path, box: Sandbox) -> None:
    git("mv", "tests/deep", "tests/moved")
    write_files(project, {"tests/gate.py": "later\n", "tests/build/o": "", "README": "later\n"})
    commit()
    box.sh("touch tests/new")
    sbx("restore", box, "--rev", "HEAD~1", "tests")
    assert box.changes("--ignored") == [
        "A tests/deep/conftest.py",
        "M tests/gate.py",
        "D tests/moved/conftest.py",
    ]
    assert "nowhere" in sbx("restore", box, "--rev", "nowhere", "tests", status=1).err


def test_a_revision_cannot_get_round_the_policy(sbx: Sbx, project: Path) -> None:
    write_files(project, {"README": "later\n", "src/numbers.txt": "later\n"})
    commit()
    box = sbx.create("--protect", "README", "--hide", "numbers.txt")
    assert "protects" in sbx("restore", box, "--rev", "HEAD~1", ".", status=1).err
    assert sbx("restore", box, "--rev", "HEAD~1", ":!README").out == ""
    assert everything(box, "src") == []


def test_a_nested_repository_goes_too(sbx: Sbx) -> None:
    box = sbx.create("--git", "private")
    box.sh("git init -q src; git init -q src/sub")
    assert everything(box.fork("--clean"), "src") == ["numbers.txt"]
    sbx("restore", box, "src")
    assert everything(box, "src") == ["numbers.txt"]


def test_a_clean_fork_has_the_base_and_the_diff(sbx: Sbx, project: Path, box: Sandbox) -> None:
    write_files(project, {"build/host": "host\n"})
    box.sh("echo x > build/host; touch build/o src/m.pyc src/new; mkdir src/empty; rm -r tests")
    clean = box.fork("--clean")
    assert clean.changes("--ignored") == box.changes()
    assert everything(clean, "src") == ["new", "numbers.txt"]
    assert clean.sh("test ! -e tests; cat build/*").out == "host"


def test_a_clean_fork_has_nothing_that_status_cannot_show(box: Sandbox) -> None:
    box.sh(
        """rm README tests/gate.py; mkfifo README; mkdir tests/gate.py; chmod 700 tests
        rm -r tests/deep src; mkdir -m 700 src; touch src/new; mkfifo tests/deep"""
    )
    clean = box.fork("--clean")
    assert clean.changes("--ignored") == box.changes()
    assert clean.sh("find * -printf '%y %m %p\\n'").out.splitlines() == [
        "d 755 src",
        "f 644 src/new",
        "d 755 tests",
    ]
