"""--git private, and fetch."""

from errno import EROFS
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, commit, fingerprint, git, write_files

PRIVATE = ("--git", "private")

# Commits a file at $1 without touching the work tree, where the rules would refuse it.
CRAFT = """craft() {
    git update-index --add --cacheinfo "100644,$(echo evil | git hash-object -w --stdin),$1"
    git commit -qm crafted
}
"""


def assert_fetch_refused(sbx: Sbx, box: Sandbox, project: Path, cause: str) -> None:
    before = fingerprint(project, directories=True)
    assert cause in sbx("fetch", box, "--branch", "refused", status=1).err
    assert fingerprint(project, directories=True) == before
    assert not list(sbx.state.glob("sandboxes/*/git/staging-*"))


@pytest.mark.parametrize("base", [[], ["--rev", "HEAD"]])
def test_everyday_git_works_and_only_fetch_delivers(
    sbx: Sbx, project: Path, base: list[str]
) -> None:
    before = fingerprint(project)
    box = sbx.create(*PRIVATE, *base)
    box.sh("""
        test -z "$(git status --porcelain)"
        git switch -qc one; echo 1 > one; git add one; git commit -qm one
        git switch -qc two HEAD~1; echo x >> README; git stash -q; git stash pop -q
        git commit -qam two; git rebase -q one; git gc -q; git fsck --no-progress
        git clone -q . copy; git -C copy commit -q --allow-empty -m nested""")
    assert fingerprint(project) == before

    report = sbx.json("fetch", box, "--branch", "got")
    assert report == {"branch": "got", "commit": git("rev-parse", "got"), "commits": 2}
    assert git("log", "--format=%s %an", "got").splitlines()[:2] == ["two Test", "one Test"]
    assert git("status", "--porcelain", "--branch") == "## main"
    git("fsck", "--strict", "--no-progress")


def test_identity_may_come_from_the_callers_variables(sbx: Sbx, home: Path) -> None:
    (home / ".gitconfig").unlink()
    env = {
        f"GIT_{who}_{what}": f"{who} #{what}"
        for who in ["AUTHOR", "COMMITTER"]
        for what in ["NAME", "EMAIL"]
    }
    script = "git commit -q --allow-empty -m mine; git log -1 --format=%an%n%ae%n%cn%n%ce"
    assert sbx.run(script, *PRIVATE, "--discard", env=env).out.splitlines() == list(env.values())


@pytest.mark.parametrize("head", ["branch", "detached", "unborn"])
@pytest.mark.once
def test_everyday_git_works_from_a_linked_work_tree(
    sbx: Sbx, project: Path, tmp_path: Path, head: str
) -> None:
    linked = tmp_path / "linked"
    git("worktree", "add", "-q", *(["-b", "side"] if head == "branch" else ["--detach"]), linked)
    if head == "unborn":
        git("switch", "-q", "--orphan", "fresh", cwd=linked)
    before = fingerprint(project), fingerprint(linked)

    box = sbx.create(*PRIVATE, "--base", linked)
    box.sh("""
        test -z "$(git status --porcelain)"
        echo 0 > zero; git add zero; git commit -qm zero
        git switch -qc one; echo 1 > one; git add one; git commit -qm one
        git switch -q main; git switch -qc two one~1
        echo x >> zero; echo 2 > two; git stash -qu; git clean -qfdx; git stash pop -q
        git add -A; git commit -qm two; git rebase -q one; git fsck --no-progress
        git init -q new; git -C new commit -q --allow-empty -m nested; git clone -q . copy""")
    assert (fingerprint(project), fingerprint(linked)) == before

    assert sbx.json("fetch", box, "--branch", "got")["commits"] == 3
    assert git("show", "got:zero", "got:one", "got:two").split() == ["0", "x", "1", "2"]


def test_real_objects_cannot_be_written(sbx: Sbx) -> None:
    box = sbx.create(*PRIVATE)
    box.refused('touch "$(cat .git/objects/info/alternates)/new"', EROFS)
    box.sh("touch .git/objects/new")


@pytest.mark.parametrize("layout", ["--split-index", "--no-split-index"])
def test_staged_changes_come_along_and_hidden_files_stay_committed(
    sbx: Sbx, project: Path, layout: str
) -> None:
    write_files(project, {"staged": "x\n"})
    git("add", "staged")
    git("update-index", layout)
    box = sbx.create(*PRIVATE, "--hide", "numbers.txt")
    assert box.sh("git status --porcelain; git commit -qam mine").out == "A  staged"
    sbx("fetch", box, "--branch", "got")
    assert git("diff", "--name-status", "main", "got") == "A\tstaged"


def test_head_is_the_one_at_creation(sbx: Sbx, project: Path) -> None:
    box = sbx.create(*PRIVATE)
    write_files(project, {"README": "later\n"})
    commit("later")
    assert box.sh("git log --format=%s; git status -sb").out == "first\n## main\n M README"


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_first_commit_of_a_new_repository(sbx: Sbx, tmp_path: Path, hash_name: str) -> None:
    git("init", "-q", f"--object-format={hash_name}", tmp_path)
    box = sbx.create(*PRIVATE, "--base", tmp_path)
    box.sh("echo x > f; git add f; git commit -qm root")
    sbx("fetch", box, "--branch", "got")
    assert git("show", "got:f", cwd=tmp_path) == "x"


@pytest.mark.parametrize("kind", ["linked", "shallow", "bare"])
def test_fetch_into_each_kind_of_repository(
    sbx: Sbx, project: Path, tmp_path: Path, kind: str
) -> None:
    git("commit", "-q", "--allow-empty", "-m", "second")
    base = tmp_path / (kind if kind == "linked" else f'{kind}: "odd\nname')
    if kind == "linked":
        git("worktree", "add", "-q", base)
    else:
        git("clone", "-q", "--bare" if kind == "bare" else "--depth=1", f"file://{project}", base)

    box = sbx.create(*PRIVATE, "--base", base, *(["--rev", "HEAD"] if kind == "bare" else []))
    box.sh("echo x >> README; git commit -qam mine")
    branch = sbx.json("fetch", box)["branch"]
    assert git("show", f"{branch}:README", cwd=base) == "hello\nx"


def test_submodules_can_be_read(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    git("clone", "-q", project, tmp_path / "lib")
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "lib")
    commit()
    box = sbx.create(*PRIVATE)
    assert box.sh("git status --porcelain; git -C lib log --format=%s").out == "first"
    box.refused("git -C lib commit --allow-empty -m mine", EROFS)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("craft src/numbers.txt", "protected"),
        ("craft secret", "hidden"),
        ("craft secret; git rm -q --cached secret; git commit -qm back", "hidden"),
        ("git rm -q --cached -r src; git commit -qm gone", "protected"),
        (
            """tree=$(printf '100644 blob %s\\tconfig\\n' $(git rev-parse HEAD:README) | git mktree)
            tree=$( (git ls-tree HEAD; printf '040000 tree %s\\t.GIT\\n' $tree) | git mktree)
            git update-ref HEAD $(git commit-tree -p HEAD -m crafted $tree)""",
            ".git",
        ),
        (
            """git update-ref HEAD $(git cat-file commit HEAD | sed 's/^author .*/author x/' |
                git hash-object -w -t commit --literally --stdin)""",
            "git's checks",
        ),
    ],
    ids=["protected", "hidden", "undone", "removed", "dot-git", "malformed"],
)
@pytest.mark.once
def test_refused_commits_leave_nothing(sbx: Sbx, project: Path, script: str, cause: str) -> None:
    box = sbx.create(*PRIVATE, "--protect", "src/*.txt", "--hide", "secret")
    box.sh(CRAFT + script)
    assert_fetch_refused(sbx, box, project, cause)

    box.sh(CRAFT + f"git reset -q {git('rev-parse', 'HEAD')}; craft src/allowed")
    sbx("fetch", box)


def test_merge_cannot_bring_an_old_protected_file_back(sbx: Sbx, project: Path) -> None:
    write_files(project, {"README": "fixed\n"})
    commit()
    box = sbx.create(*PRIVATE, "--protect", "README")
    box.sh("git update-ref HEAD $(git commit-tree -p HEAD~1 -p HEAD -m merge HEAD~1^{tree})")
    assert_fetch_refused(sbx, box, project, "README")


@pytest.mark.once
def test_merge_may_keep_what_one_side_did_to_a_protected_file(sbx: Sbx, project: Path) -> None:
    git("switch", "-qc", "side")
    write_files(project, {"feature": "x\n"})
    commit()
    git("switch", "-q", "main")
    write_files(project, {"README": "fixed\n"})
    commit()
    box = sbx.create(*PRIVATE, "--protect", "README")

    for parents in ["-p main -p side", "-p side -p main"]:
        for tree in ["$(git rev-parse side^{tree})", "$(git mktree < /dev/null)"]:
            box.sh(f"git update-ref --no-deref HEAD $(git commit-tree {parents} -m merge {tree})")
            assert_fetch_refused(sbx, box, project, "README")

    box.sh("git symbolic-ref HEAD refs/heads/main; git merge -q --no-edit side")
    sbx("fetch", box, "--branch", "got")
    assert git("diff", "--name-status", "main", "got") == "A\tfeature"


def test_files_of_a_native_directory_may_be_committed(sbx: Sbx) -> None:
    box = sbx.create(*PRIVATE, "--native", "src")
    box.sh("echo x > src/new; git add -A; git commit -qm mine")
    sbx("fetch", box, "--branch", "got")
    assert git("diff", "--name-status", "main", "got") == "A\tsrc/new"


def test_commits_stay_within_a_partial_base(sbx: Sbx, project: Path) -> None:
    box = sbx.create(*PRIVATE, "--base", project / "src")
    box.sh("echo x >> numbers.txt; git commit -qam mine")
    sbx("fetch", box, "--branch", "got")
    assert git("diff", "--name-only", "main", "got") == "src/numbers.txt"

    box.sh(CRAFT + "cd ..; craft README")
    assert_fetch_refused(sbx, box, project, "outside the base")


def test_nothing_that_either_config_names_runs_on_the_host(
    sbx: Sbx, project: Path, tmp_path: Path
) -> None:
    hook = f"#!/bin/sh\ntouch {tmp_path}/ran\n"
    write_files(project, {".git/hooks/reference-transaction": hook})
    (project / ".git/hooks/reference-transaction").chmod(0o755)
    box = sbx.create(*PRIVATE)
    box.sh(f"git commit -q --allow-empty -m mine; git config core.fsmonitor 'touch {tmp_path}/ran'")
    sbx("fetch", box)
    assert not (tmp_path / "ran").exists()

    git("branch", "by-hand")
    assert (tmp_path / "ran").exists()


def test_fetch_needs_no_variable_or_grant_of_the_commands(sbx: Sbx) -> None:
    secret = {"source": "REAL", "url": "https://a.test", "header": "X-Key", "url_env": "URL"}
    sbx.config({"plugins": {"default": {"grants": {"secrets": {"KEY": secret}}}}})
    env = {"REAL": "a", "TOKEN": "b"}
    box = sbx.create(*PRIVATE, "--secret", "KEY", "--pass-env", "TOKEN", env=env)
    box.sh("touch HEAD; git add -A; git commit -qm mine", env=env)

    sbx.config({})
    assert "KEY" in box.sh("true", env=env, status=125).err
    assert sbx.json("fetch", box)["commits"] == 1


def test_fetch_says_when_its_first_commit_was_pruned(sbx: Sbx) -> None:
    git("switch", "-qc", "doomed")
    git("commit", "-q", "--allow-empty", "-m", "doomed")
    box = sbx.create(*PRIVATE)
    box.sh("echo x >> README; git commit -qam mine")
    git("switch", "-q", "main")
    git("branch", "-qD", "doomed")
    git("reflog", "expire", "--expire=now", "--all")
    git("gc", "-q", "--prune=now")

    assert "pruned" in sbx("fetch", box, status=1).err
    assert box.changes() == ["M README"]


@pytest.mark.once
def test_fetch_says_which_commits_it_cannot_choose_or_left(sbx: Sbx, project: Path) -> None:
    box = sbx.create(*PRIVATE)
    box.sh("echo x >> README; git stash -q")
    assert_fetch_refused(sbx, box, project, "only in 'refs/stash'")
    box.sh("""
        git stash drop -q
        for b in one two; do git switch -qc $b main; git commit -q --allow-empty -m $b; done
        git switch -q main""")
    assert_fetch_refused(sbx, box, project, "on 'one' and on 'two'")
    box.sh("git switch -q one")
    assert "'refs/heads/two'" in sbx("fetch", box, "--branch", "got").err
    assert git("log", "-1", "--format=%s", "got") == "one"


def test_fetch_moves_only_its_own_branch(sbx: Sbx, project: Path) -> None:
    box = sbx.create(*PRIVATE)
    assert "no commits" in sbx("fetch", box, status=1).err
    box.sh("git commit -q --allow-empty -m mine")
    before = fingerprint(project)
    for name in ["main", "main/below", "a..b", "-f", "HEAD"]:
        assert f"'{name.removesuffix('/below')}'" in sbx("fetch", box, f"--branch={name}", status=1).err
    assert fingerprint(project) == before

    first = sbx.json("fetch", box)
    box.sh("git commit -q --allow-empty -m more")
    second = sbx.json("fetch", box)
    assert second["commits"] == 1
    assert git("rev-parse", f"{second['branch']}~1") == first["commit"]

    assert "--git private" in sbx("fetch", sbx.create(), status=1).err


@pytest.mark.parametrize(
    ("script", "is_work"),
    [
        ("git status", False),
        ("git branch other; git tag v1; echo x | git hash-object -w --stdin", False),
        ("git commit --allow-empty -m x; git gc", True),
        ("git switch -c other; git commit --allow-empty -m x; git switch main", True),
        ("echo x >> README; git stash", True),
    ],
)
@pytest.mark.once
def test_unfetched_commits_are_work(sbx: Sbx, script: str, is_work: bool) -> None:
    sbx.run(script, *PRIVATE)
    assert bool(sbx.ids()) == is_work


def test_fetch_finds_the_branch_with_the_commits_and_ends_the_work(sbx: Sbx) -> None:
    script = "git switch -c other; git commit --allow-empty -m mine; git switch main"
    sbx.run(script, *PRIVATE, "--name", "agent")
    sbx("sweep", "--older-than", "0")
    sbx("fetch", "agent", "--branch", "got")
    assert git("log", "-1", "--format=%s", "got") == "mine"
    sbx("sweep", "--older-than", "0")
    assert sbx.nothing_left()


def test_first_commands_may_start_together(sbx: Sbx) -> None:
    box = sbx.create(*PRIVATE, "--rev", "HEAD")
    commands = [sbx.start("exec", box, "--", "git", "tag", f"v{n}") for n in range(4)]
    assert [command.wait() for command in commands] == [0] * 4
    assert box.sh("git tag; git status --porcelain").out.split() == ["v0", "v1", "v2", "v3"]


def test_traps_among_the_refs_hold_nothing_up(sbx: Sbx) -> None:
    box = sbx.create(*PRIVATE)
    box.sh("""git commit -q --allow-empty -m mine; cd .git
        mkfifo refs/heads/fifo; ln -s / refs/root; rm packed-refs; ln -s /dev/zero packed-refs""")
    sbx("sweep", "--older-than", "0", timeout=30)
    assert sbx.ids() == [box.id]


def test_fork_copies_the_commits_and_a_clean_one_does_not(sbx: Sbx) -> None:
    box = sbx.create(*PRIVATE)
    box.sh("echo x >> README; git commit -qam mine")
    copy, clean = box.fork(), box.fork("--clean")
    box.sh("git commit -q --allow-empty -m more")
    assert copy.sh("git log -1 --format=%s; git status --porcelain").out == "mine"
    assert clean.sh("git log -1 --format=%s; git status --porcelain").out == "first\n M README"
