"""What git can read inside under --git readonly, and what stays out."""

import os
from errno import ENOENT, EROFS
from pathlib import Path

import pytest
from harness import Sbx, commit, git, on_host, write_files

SECRET_URL = "https://me:hunter2@example.test/repo.git"


def add_submodule(parent: Path, source: Path, name: str) -> None:
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", source, name, cwd=parent)
    commit(f"add {name}", cwd=parent)


def test_linked_work_tree_reads_but_sees_no_more_than_it_needs(
    sbx: Sbx, project: Path, tmp_path: Path
) -> None:
    git("worktree", "add", "-q", tmp_path / "linked", "-b", "side")
    git("worktree", "add", "-q", tmp_path / "other")
    git("remote", "add", "origin", SECRET_URL)
    write_files(project, {".git/hooks/deploy": "hunter2"})
    box = sbx.create("--base", tmp_path / "linked")

    reads = "echo x >> README; git status -sb; git log --format=%s; git remote get-url origin"
    assert box.sh(reads).out == "## side\n M README\nfirst\nhttps://example.test/repo.git"
    assert box.sh(f"ls -A {project} {project}/.git/worktrees | xargs").out == (
        f"{project}: .git {project}/.git/worktrees: linked"
    )
    box.refused(f"cat {project}/.git/hooks/deploy", ENOENT, on_host)
    box.sh(f"grep -r hunter2 {project}", status=1)  # all was read, and nothing matched
    box.refused("git commit -am mine", EROFS)
    box.refused(f"touch {project}/.git/refs/heads/new", EROFS)


def test_submodule_as_the_base_with_one_of_its_own(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    for name in ["middle", "inner"]:
        git("clone", "-q", project, tmp_path / name)
    add_submodule(project, tmp_path / "middle", "lib/middle")
    add_submodule(project / "lib/middle", tmp_path / "inner", "inner")
    git("remote", "set-url", "origin", SECRET_URL, cwd=project / "lib/middle/inner")

    box = sbx.create("--base", project / "lib/middle")
    assert box.sh("echo x >> inner/README; git status --porcelain").out == " M inner"
    assert box.sh("git -C inner remote get-url origin").out == "https://example.test/repo.git"
    for outside in ["README", ".git/HEAD"]:
        box.refused(f"cat {project}/{outside}", ENOENT, on_host)


def test_base_below_the_root_has_a_clean_status(sbx: Sbx, project: Path) -> None:
    box = sbx.create("--base", project / "src")
    assert box.sh("mkdir build; touch build/o; git status --porcelain").out == ""
    box.refused("cat ../README", ENOENT, lambda script: on_host(script, cwd=project / "src"))

    write_files(project, {"src/later": "x\n", "outside": "x\n"})
    commit("later")
    script = "echo x >> later; git status --porcelain; git log -1 --format=%s"
    assert box.sh(script).out == " M src/later\nlater"


def test_repository_of_the_home_stays_out(sbx: Sbx, home: Path) -> None:
    write_files(home, {".netrc": "hunter2\n", "notes/today": "x\n"})
    git("init", "-q", cwd=home)
    commit(cwd=home)
    box = sbx.create("--base", home / "notes")
    box.refused(f"ls {home}/.git/objects", ENOENT, on_host)
    assert "not a git repository" in box.sh("git show HEAD:.netrc", status=128).err
    assert git("show", "HEAD:.netrc", cwd=home / "notes") == "hunter2"


@pytest.mark.parametrize("options", [[], ["--rev", "HEAD"], ["--git", "private"]])
def test_borrowed_objects_are_found(
    sbx: Sbx, project: Path, tmp_path: Path, options: list[str]
) -> None:
    (tmp_path / "link").symlink_to(project)
    git("clone", "-q", "--shared", project, tmp_path / "one")
    write_files(tmp_path, {"one/.git/objects/info/alternates": f"{tmp_path}/link/.git/objects\n"})
    git("clone", "-q", "--shared", tmp_path / "one", tmp_path / "two")
    result = sbx.run("git show HEAD:README", "--base", tmp_path / "two", *options)
    assert (result.out, result.err) == ("hello", "")


def test_git_file_cannot_claim_another_repository(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    write_files(tmp_path, {".git": f"gitdir: {project}/.git\n"})
    assert git("show", "HEAD:README", cwd=tmp_path) == "hello"
    box = sbx.create("--base", tmp_path)
    box.refused(f"ls {project}/.git/objects", ENOENT, on_host)
    assert "not a git repository" in box.sh("git show HEAD:README", status=128).err
    assert "point back" in sbx("create", "--base", tmp_path, "--rev", "HEAD", status=1).err


def test_alternates_cannot_lead_into_the_state_directory(sbx: Sbx, project: Path) -> None:
    other = sbx.create("--git", "private")
    other.sh("git commit -q --allow-empty -m mine")
    objects = sbx.state / "sandboxes" / other.id / "git/own/objects"
    write_files(project, {".git/objects/info/alternates": f"{objects}\n"})
    assert "no sandbox may see" in sbx.run("true", status=125).err
    sbx.run("true", "--git", "none")


def test_copies_of_the_config_and_credential_stores_give_nothing_away(
    sbx: Sbx, project: Path
) -> None:
    url = "https://me:hunter2@example.test/"
    write_files(project / ".git", {"config.bak": f"[a]\nb = {url}\n", "credentials": url})
    result = sbx.run("cat .git/config.bak .git/credentials")
    assert result.out == "[a]\n\tb = https://example.test/"


def test_preferences_come_along_and_credentials_do_not(sbx: Sbx, home: Path) -> None:
    git("config", "--global", "credential.helper", "!echo hunter2")
    git("config", "--global", "http.extraHeader", "Authorization: hunter2")
    git("remote", "add", "origin", SECRET_URL)
    write_files(home, {".config/git/ignore": "*.swp\n"})
    box = sbx.create()

    assert box.sh("touch a.swp; git status --porcelain; git config user.name").out == "Test"
    assert "hunter2" not in box.sh("git config --list; cat .git/config").out
    assert box.sh("git config --global user.name Other; git config user.name").out == "Other"


@pytest.mark.root
def test_another_users_repository_is_read_but_not_written(sbx: Sbx, project: Path) -> None:
    for path in [project, *project.rglob("*")]:
        os.lchown(path, 54321, 54321)
    assert sbx.run("git status --porcelain; git log --format=%s").out == "first"

    box = sbx.create("--rev", "HEAD", "--git", "private")
    box.sh("git commit -q --allow-empty -m mine")
    assert "safe.directory" in sbx("fetch", box, status=1).err
    git("config", "--global", "safe.directory", project)
    sbx("fetch", box)
