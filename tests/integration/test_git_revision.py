"""--rev: a commit as the base."""

import hashlib
from errno import EROFS
from pathlib import Path

import pytest
from harness import Sbx, commit, fingerprint, git, run, write_files


def test_revision_is_that_commit_and_leaves_the_repository_alone(sbx: Sbx, project: Path) -> None:
    first = git("rev-parse", "HEAD")
    write_files(project, {"README": "second\n"})
    commit()
    write_files(project, {"README": "dirty\n", "untracked": ""})
    before = fingerprint(project)

    box = sbx.create("--rev", "HEAD~1")
    script = "cat README; ls; git status --porcelain; git rev-parse HEAD"
    assert box.sh(script).out.split() == ["hello", "README", "src", first]
    assert box.sh("echo HELLO > README; git status --porcelain").out == " M README"
    assert box.changes() == ["M README"]
    box.refused("git commit -am mine", EROFS)
    assert fingerprint(project) == before


@pytest.mark.parametrize("options", [[], ["--nested"]])
def test_first_status_reads_no_file(sbx: Sbx, project: Path, options: list[str]) -> None:
    write_files(project, {".gitattributes": "*.bat eol=crlf\n", "a.bat": "x\n"})
    (project / "link").symlink_to("README")
    git("add", "--all")
    git("update-index", "--add", "--cacheinfo", f"160000,{git('rev-parse', 'HEAD')},sub")
    run("git", "commit", "-qm", "more", env={"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"})

    # diff-files compares stamps alone, and lists whatever git would have to read.
    script = "git diff-files --name-only; git status --porcelain; ls -A sub; wc -c < a.bat"
    assert sbx.run(script, "--rev", "HEAD", *options).out == "3"


def test_git_notices_a_change_that_keeps_size_and_time(sbx: Sbx, project: Path) -> None:
    write_files(project, {name: name for name in "abcd"})
    git("add", "--all")
    run("git", "commit", "-qm", "more", env={"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"})

    script = "mv a b; cp -p c d; git status --porcelain"
    assert sbx.run(script, "--rev", "HEAD", "--discard").out == " D a\n M b\n M d"


@pytest.mark.parametrize("kind", ["bare", "shallow", "linked", "sparse"])
@pytest.mark.once
def test_kinds_of_repository(sbx: Sbx, project: Path, tmp_path: Path, kind: str) -> None:
    write_files(project, {"README": "second\n"})
    commit("second")
    base = tmp_path / kind
    if kind == "linked":
        git("worktree", "add", "-q", base)
    else:
        flag = {"bare": "--bare", "shallow": "--depth=1", "sparse": "--sparse"}[kind]
        git("clone", "-q", flag, f"file://{project}", base)

    script = "git status --porcelain; cat README; ls src; git log --format=%s"
    history = ["second"] if kind == "shallow" else ["second", "first"]
    result = sbx.run(script, "--base", base, "--rev", "HEAD")
    assert result.out.split() == ["second", "numbers.txt", *history]


def test_base_below_the_root_serves_that_directory(sbx: Sbx, project: Path) -> None:
    box = sbx.create("--base", project / "src", "--rev", "HEAD")
    assert box.sh("ls -A; git status --porcelain").out == "numbers.txt"

    (project / "new").mkdir()
    assert "no directory 'new'" in sbx("create", "--base", "new", "--rev", "HEAD", status=1).err


def test_hidden_files_do_not_show_as_deleted(sbx: Sbx) -> None:
    assert sbx.run("git status --porcelain; ls", "--rev", "HEAD", "--hide", "src").out == "README"


def test_without_git_there_are_only_the_files(sbx: Sbx) -> None:
    result = sbx.run("ls -A; ls /run/sbx/git", "--rev", "HEAD", "--git", "none")
    assert result.out.split() == [".gitignore", "README", "src", "config"]


def test_repack_is_survived_and_pruning_is_named(sbx: Sbx, project: Path) -> None:
    git("switch", "-qc", "doomed")
    write_files(project, {"one": "1\n", "two": "2\n"})
    commit()
    git("switch", "-q", "main")
    box = sbx.create("--rev", "doomed")
    assert box.sh("cat one").out == "1"
    git("gc", "-q", "--prune=now")
    assert box.sh("cat two").out == "2"

    git("branch", "-qD", "doomed")
    git("reflog", "expire", "--expire=now", "--all")
    git("gc", "-q", "--prune=now")
    assert "pruned" in box.sh("cat two", status=125).err
    sbx("stop", box)
    assert "pruned" in box.sh("cat two", status=125).err
    sbx("destroy", box)
    assert sbx.nothing_left()


@pytest.mark.once
def test_work_outlasts_its_pruned_commit(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    git("switch", "-qc", "doomed")
    write_files(project, {"edited": "1\n", "removed": "2\n", "moved": "3\n", "dir/a": "4\n"})
    commit()
    git("switch", "-q", "main")
    box = sbx.create("--rev", "doomed")
    box.sh("echo x >> edited; rm removed; mv moved there; mv dir d; echo y > d/b; echo z > src/c")
    git("branch", "-qD", "doomed")
    git("reflog", "expire", "--expire=now", "--all")
    git("gc", "-q", "--prune=now")

    for verb in ["status", "apply"]:
        assert "pruned" in sbx(verb, box, status=1).err
    sbx("sweep", "--older-than", "0")
    saved = sbx("diff", box, status=1)
    assert "pruned" in saved.err and "'removed' is left out" in saved.err
    run("git", "apply", input=saved.stdout, cwd=tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.name: path.read_text() for path in files} == {
        "edited": "1\nx\n",
        "b": "y\n",
        "c": "z\n",
    }


@pytest.mark.once
def test_quoted_attribute_patterns_are_read_as_git_reads_them(sbx: Sbx, project: Path) -> None:
    names = ["a b", "t\tb", "\u00e9", 'q"', "plain"]
    patterns = ['"a b"', r'"t\tb"', r'"\303\251"', r'"q\""', r'"pl\ain"', "#plain"]
    write_files(project, dict.fromkeys(names, "x\n"))
    write_files(project, {".gitattributes": "".join(f"{p} eol=crlf\n" for p in patterns)})
    commit()
    for name in names:
        (project / name).unlink()
    git("checkout", "--quiet", ".")
    expected = run("cat", *names).stdout
    assert expected == b"x\r\n" * 4 + b"x\n"
    assert sbx("run", "--rev", "HEAD", "--", "cat", *names).stdout == expected


def test_partial_clone_fails_with_its_cause_and_fetches_nothing(
    sbx: Sbx, project: Path, tmp_path: Path
) -> None:
    git("config", "uploadpack.allowFilter", "true")
    git("clone", "-q", "--no-checkout", "--filter=blob:none", f"file://{project}", tmp_path / "c")
    before = fingerprint(tmp_path)
    failed = sbx.run("cat README", "--base", tmp_path / "c", "--rev", "HEAD", status=125)
    assert "partial clone" in failed.err
    assert fingerprint(tmp_path) == before

    git("checkout", "-q", "main", cwd=tmp_path / "c")
    assert sbx.run("cat README", "--base", tmp_path / "c", "--rev", "HEAD").out == "hello"


def test_lfs_content_is_served_by_the_confined_keeper(sbx: Sbx, project: Path) -> None:
    digest = hashlib.sha256(b"weights").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 7\n"
    write_files(project, {".gitattributes": "*.bin filter=lfs\n", "model.bin": pointer})
    commit()
    write_files(project, {f".git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}": "weights"})
    assert sbx.run("cat model.bin", "--rev", "HEAD").out == "weights"


def test_callers_git_variables_choose_nothing(sbx: Sbx, tmp_path: Path) -> None:
    git("init", "-q", tmp_path)
    env = {"GIT_DIR": tmp_path / ".git", "GIT_INDEX_FILE": tmp_path / "index"}
    assert sbx.run("git show HEAD:README", "--rev", "HEAD", env=env).out == "hello"
