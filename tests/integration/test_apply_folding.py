"""apply and undo on a disk that ignores the letter case of names."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Sbx, eventually, fingerprint, run, write_files

pytestmark = pytest.mark.root


@pytest.fixture
def disk(build: Path, tmp_path: Path) -> Iterator[Path]:
    stored, mounted = tmp_path / "stored", tmp_path / "mounted"
    write_files(stored, {"README": "hello\n", "src/a": "a\n", "tests/gate": "real\n"})
    mounted.mkdir()
    with subprocess.Popen([build / "tests/faults/folding-disk", mounted], cwd=stored) as server:
        try:
            eventually((mounted / "readme").exists)
            yield mounted
        finally:
            server.kill()
            run("umount", "--lazy", mounted, status=None)


def test_a_rename_of_letter_case_alone_keeps_the_file(sbx: Sbx, disk: Path) -> None:
    before = fingerprint(disk)
    box = sbx.create("--base", disk)
    box.sh("mv README readme; mv src Src")
    sbx("apply", box)
    assert fingerprint(disk) == {
        "readme": before["README"],
        "Src/a": before["src/a"],
        "tests/gate": before["tests/gate"],
    }
    assert box.changes() == []
    sbx("undo", box)
    assert fingerprint(disk) == before


@pytest.mark.parametrize("path", ["TESTS/gate", "TESTS/new", "Readme", "one ONE", "d/one d/ONE", "d/a D/b"])
def test_another_spelling_never_reaches_a_file(sbx: Sbx, disk: Path, path: str) -> None:
    before = fingerprint(disk, directories=True)
    box = sbx.create("--base", disk, "--protect", "/tests")
    box.sh(f"mkdir TESTS d D; echo fake | tee new {path}")
    assert "letter case" in sbx("apply", box, "--markers", status=1).err
    assert fingerprint(disk, directories=True) == before
    sbx("apply", box, "new")
