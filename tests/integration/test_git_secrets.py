"""Git gives away neither a credential in a reflog nor a hidden file."""

from pathlib import Path

import pytest
from harness import Sbx, commit, git, write_files

LOOK = "git status --porcelain; git diff; git diff HEAD"


def base_of(layout: str, project: Path, tmp_path: Path) -> Path:
    if layout == "linked":
        git("worktree", "add", "-q", tmp_path / "linked")
    return {"root": project, "below": project / "src", "linked": tmp_path / "linked"}[layout]


@pytest.mark.parametrize("layout", ["root", "below", "linked"])
def test_a_reflog_comes_without_credentials(sbx: Sbx, project: Path, tmp_path: Path, layout: str):
    base = base_of(layout, project, tmp_path)
    git("commit", "-q", "--allow-empty", "-m", "second", cwd=base)
    git("update-ref", "-m", "pull https://me:hunter2@example.test/r.git main: done", "HEAD", "HEAD^", cwd=base)
    box = sbx.create("--base", base)
    box.sh(f"grep -r hunter2 {project}/.git", status=1)
    assert box.sh("git reflog -2 --format=%gs").out == "pull https://example.test/r.git main: done\ncommit: second"


@pytest.mark.parametrize("layout", ["root", "below", "linked"])
@pytest.mark.parametrize("mode", ["readonly", "private"])
def test_a_hidden_file_is_no_change(sbx: Sbx, project: Path, tmp_path: Path, layout: str, mode: str):
    write_files(project, {"src/secret.yml": "hunter2\n"})
    commit()
    box = sbx.create("--base", base_of(layout, project, tmp_path), "--hide", "secret.yml", "--git", mode)
    assert box.sh(LOOK).out == ""
    assert box.sh('cd "$(git rev-parse --show-toplevel)"; rm src/numbers.txt; git status -s').out == " D src/numbers.txt"


@pytest.mark.parametrize("form", ["--index-version=2", "--index-version=4", "--split-index"])
@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_every_form_of_index_is_marked_and_stays_live(sbx: Sbx, tmp_path: Path, hash_name: str, form: str):
    write_files(tmp_path, {"a" * 200: "x", "conf/key": "hunter2\n", "conf/rest": "x", "new": "x"})
    git("init", "-q", f"--object-format={hash_name}", cwd=tmp_path)
    commit(cwd=tmp_path)
    git("update-index", form, cwd=tmp_path)
    box = sbx.create("--base", tmp_path, "--hide", "key")
    assert box.sh(LOOK).out == ""
    box.sh("git fsck")
    write_files(tmp_path, {"later": "x"})
    git("add", "-N", "later", cwd=tmp_path)
    assert box.sh("git status --porcelain").out == " A later"
    assert git("ls-files", "-v", "conf/key", cwd=tmp_path) == "H conf/key"
