"""Which removals go to the trash, how long things stay there, and `recover`."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import pytest
from harness import Nap, Sandbox, Sbx, commit, eventually, git, run, write_files
from harness.processes import processes_of

OUTPUT = "mkdir build; echo 42 > build/o"
MEGABYTE = "mkdir build; head -c 1M /dev/urandom > build/o"


def sweep_after(sbx: Sbx, days: int, *options: str) -> Any:
    env = {"NO_FAKE_STAT": 1}
    return run("faketime", f"+{days} days", sbx.program, "sweep", "--json", *options, env=env).json()


def names(entries: Any) -> list[str]:
    return [entry["name"] for entry in entries]


def trashed_by(report: Any) -> list[str]:
    return [entry["name"] for entry in report["removed"] if entry["trash"]]


def trash(sbx: Sbx) -> Any:
    return sbx.json("list", "--trash")


def recover(sbx: Sbx, ref: str, *options: object) -> Sandbox:
    sbx("recover", ref, *options)
    return Sandbox(sbx, ref)


def test_ignored_output_is_named_and_stays_a_week(sbx: Sbx):
    said = sbx.run(OUTPUT, "--name", "job").err
    (entry,) = trash(sbx)
    assert "build/" in said and f"recover {entry['id']}" in said
    assert (entry["ignored"], entry["work"], sbx.ids()) == (["build/"], False, [])
    for ref in ["job", entry["id"], entry["id"][:-2]]:
        refusal = sbx("status", ref, status=1).err
        assert "build/" in refusal and f"recover {entry['id']}" in refusal
    assert sweep_after(sbx, 6)["removed"] == []
    assert names(sweep_after(sbx, 8)["removed"]) == ["job"]
    assert not any(sbx.state.glob("trash/*"))


@pytest.mark.parametrize(
    ("script", "options"),
    [
        (OUTPUT, ["--discard"]),
        ("echo x > new", ["--empty"]),
        ("mkdir __pycache__; echo x > __pycache__/a.pyc", []),
        ("echo x > ~/file; echo x > /tmp/file", ["--native", "deps"]),
    ],
)
def test_what_holds_nothing_goes_for_good(sbx: Sbx, script: str, options: list[str]):
    sbx.run(script, *options)
    assert sbx.nothing_left() and trash(sbx) == []


def test_work_that_was_given_up_stays_a_week(sbx: Sbx, tmp_path: Path):
    sbx.config({"trash": {"size": "1K"}})
    for name in ["old", "new"]:
        sbx.run(f"echo work > new; {OUTPUT}", "--name", name, "--patch", tmp_path / name)
    sweep_after(sbx, 6)
    assert [entry["ignored"] for entry in trash(sbx)] == [[], ["build/"]]
    assert all(entry["expires_at_ms"] for entry in trash(sbx))
    sweep_after(sbx, 8)
    assert trash(sbx) == []


def test_a_native_directory_holds_ignored_output(sbx: Sbx):
    assert "deps/" in sbx.run("echo x > deps/f", "--native", "deps", "--name", "n").err
    assert recover(sbx, "n").sh("cat deps/f").out == "x"


def test_work_stays_and_the_rest_goes_after_a_week(sbx: Sbx):
    script = f"echo work > new; {MEGABYTE}; touch ~/h /tmp/t deps/d"
    sbx.run(script, "--name", "n", "--native", "deps")
    assert trashed_by(sweep_after(sbx, 2, "--dry-run")) == ["n"] and sbx.ids()
    assert trashed_by(sweep_after(sbx, 2)) == ["n"]
    assert names(sweep_after(sbx, 400)["trimmed"]) == ["n"]
    (entry,) = trash(sbx)
    assert entry["bytes"] < 500_000 and entry["expires_at_ms"] is None
    assert (entry["changes"], entry["ignored"]) == (["new"], [])

    box = recover(sbx, "n")
    assert box.changes("--ignored") == ["A new"]
    assert box.sh("cat new; find ~ /tmp deps -name h -o -name t -o -name d").out == "work"
    sweep_after(sbx, 800)
    assert len(sbx.ids()) == 1


@pytest.mark.parametrize("other", ["true", "echo x > other"])
def test_work_that_the_host_comes_to_ignore_is_still_work(sbx: Sbx, project: Path, other: str):
    sbx.run(f"echo work > new; {other}; {OUTPUT}", "--name", "n")
    sweep_after(sbx, 2)
    write_files(project, {".gitignore": "build/\nnew\n"})
    sweep_after(sbx, 400)
    assert recover(sbx, "n").sh("cat new").out == "work"


@pytest.mark.parametrize("released", [False, True])
def test_only_the_owners_ttl_deletes_work(sbx: Sbx, released: bool):
    sbx.run("echo x > new", "--name", "grace")
    for name in ["1d", "2h"]:
        sbx.create("--name", name, "--ttl", name).sh("echo x > new")
    for path in sbx.state.glob("sandboxes/*/sandbox.json") if released else []:
        fields = json.loads(path.read_text())
        del fields["ttl_is_grace"]
        path.write_text(json.dumps(fields))
    sweep_after(sbx, 2)
    assert sbx.ids() == []
    assert sorted(names(trash(sbx))) == ["1d"] * released + ["grace"]


def test_older_than_spares_work_and_trashes_output(sbx: Sbx):
    sbx.create("--name", "work").sh("echo x > new")
    sbx.create("--name", "output").sh(OUTPUT)
    report = sbx.json("sweep", "--older-than", "0")
    assert (names(report["kept"]), trashed_by(report)) == (["work"], ["output"])
    sbx("sweep", "--force", "--older-than", "1d")
    assert names(trash(sbx)) == ["output"]
    sbx("sweep", "--force")
    assert trash(sbx) == [] and len(sbx.ids()) == 1


def test_a_full_trash_drops_the_oldest_output(sbx: Sbx):
    sbx.config({"trash": {"size": "2500K"}})
    sbx.run(f"echo work > new; {MEGABYTE}", "--name", "work")
    (description,) = sbx.state.glob("sandboxes/*/sandbox.json")
    os.utime(description, (0, 0))
    sbx("sweep")
    for name in ["a", "b", "c"]:
        sbx.run(MEGABYTE, "--name", name)
    eventually(lambda: names(trash(sbx)) == ["work", "b", "c"], "the run's own sweep bounds it")

    sbx.config({"trash": {"size": "1K"}})
    sbx("sweep")
    assert names(trash(sbx)) == ["work", "c"]
    assert recover(sbx, "work").changes("--ignored") == ["A new"]


def test_the_config_sets_how_long_output_stays(sbx: Sbx):
    sbx.config({"trash": {"keep": "30d"}})
    sbx.run(OUTPUT)
    assert sweep_after(sbx, 29)["removed"] == [] and sweep_after(sbx, 31)["removed"]
    sbx.config({"trash": {"keep": "soon"}})
    assert "keep" in sbx("create", status=1).err


def test_a_damaged_note_counts_as_work(sbx: Sbx):
    sbx.run(OUTPUT, "--name", "n")
    eventually(lambda: not processes_of(sbx.state))
    (note,) = sbx.state.glob("trash/*/trash.json")
    note.write_text("")
    sweep_after(sbx, 400)
    assert recover(sbx, "n").sh("cat build/o").out == "42"


def test_a_name_means_the_newest_and_a_taken_one_is_given_up(sbx: Sbx):
    for text in ["first", "second", "third"]:
        sbx.run(f"mkdir build; echo {text} > build/o", "--name", "n")
    first = trash(sbx)[0]["id"]
    sbx("destroy", "n")
    assert recover(sbx, "n").sh("cat build/o").out == "second"
    assert first in sbx("recover", "n").err
    assert sbx("read", first, "build/o").out == "first"
    assert sbx("read", "n", "build/o").out == "second"
    assert "not in the trash" in sbx("recover", "n", status=1).err


def test_a_trashed_name_is_not_the_start_of_another_id(sbx: Sbx):
    other = sbx.create()
    sbx.run(OUTPUT, "--name", other.id[:3])
    sbx("destroy", other.id[:3])
    assert sbx.ids() == [other.id] and trash(sbx) == []


def test_plugins_have_their_own_part_of_the_trash(sbx: Sbx):
    for plugin in ["one", "two"]:
        sbx.run(OUTPUT, "--plugin", plugin)
    assert [entry["plugin"] for entry in sbx.json("list", "--trash", "--plugin", "two")] == ["two"]


def test_an_orphans_work_ends_in_the_trash(sbx: Sbx, nap: Nap):
    owner = sbx.start("run", "--name", "n", "--", "sh", "-c", f"echo work > new; exec {nap}")
    eventually(nap.running)
    owner.kill()
    owner.wait()
    eventually(lambda: not processes_of(sbx.state, "sbx-supervisor"))
    sbx("sweep")
    assert trashed_by(sweep_after(sbx, 2)) == ["n"]
    eventually(lambda: not processes_of(sbx.state), "its keeper ends")
    assert recover(sbx, "n").inspect()["state"] == "stopped"


@pytest.mark.parametrize("options", [[], ["--git", "private"], ["--rev", "HEAD"]])
@pytest.mark.parametrize("trashed", [False, True])
def test_a_sandbox_follows_its_base(sbx: Sbx, project: Path, options: list[str], trashed: bool):
    shown = project.parent / "shown"
    shown.write_text("shown\n")
    sbx.run("echo more >> README", "--name", "n", "--read", f"{shown}:extra", *options)
    if trashed:
        sweep_after(sbx, 2)
    moved = project.rename(project.parent / "moved")
    assert "recover" in sbx("apply", "n", status=1).err

    box = recover(sbx, "n", "--base", ".")
    said = box.sh("pwd; cat extra; git log --format=%s").out
    assert said.split() == [str(moved), "shown", "first"]
    sbx("apply", box)
    assert (moved / "README").read_text() == "hello\nmore\n"


def test_a_new_base_is_checked(sbx: Sbx, project: Path, tmp_path: Path):
    cache = tmp_path / "other/cache"
    cache.mkdir(parents=True)
    box = sbx.create("--write", cache)
    for base in ["/", sbx.state, project / "README", tmp_path / "none", cache.parent]:
        sbx("recover", box, "--base", base, status=1)
    assert box.inspect()["base"] == str(project)

    private = sbx.create("--git", "private")
    assert "repository" in sbx("recover", private, "--base", cache, status=1).err
    git("init", "--quiet", cwd=cache)
    assert "lacks commit" in sbx("recover", private, "--base", cache, status=1).err
    assert "no base" in sbx("recover", sbx.create("--empty"), "--base", ".", status=1).err
    recover(sbx, private.id, "--base", shutil.copytree(project, tmp_path / "copy"))


STAGE = "echo precious > new; git add new; rm new"
STASH = "echo precious > README; git stash -q"


@pytest.mark.parametrize(
    "script",
    [
        STAGE,
        f"{STAGE}; git update-index --index-version 4",
        f"{STAGE}; git update-index --split-index",
        f"git worktree add -q /tmp/w; cd /tmp/w; {STAGE}",
        f"{STASH}; git update-ref -m known refs/stash HEAD",
        f"{STAGE}; git reset -q; mkdir .git/reftable",
        f"{STAGE}; echo damaged > .git/index",
        f"{STAGE}; rm .git/index; mkfifo .git/index",
    ],
)
def test_what_only_a_private_git_holds_is_work(sbx: Sbx, script: str):
    sbx.run(script, "--git", "private")
    sweep_after(sbx, 2)
    assert [entry["work"] for entry in trash(sbx)] == [True]


@pytest.mark.parametrize(
    "script",
    [
        f"{STAGE}; git reset -q",
        f"{STAGE}; git reset -q; git update-index --index-version 4",
        f"{STASH}; git stash drop -q",
        "touch new; git add -N new; rm new",
    ],
)
def test_what_a_private_git_let_go_is_no_work(sbx: Sbx, script: str):
    sbx.run(script, "--git", "private")
    assert sbx.nothing_left() and trash(sbx) == []


@pytest.mark.parametrize("then", ["true", "git update-index --index-version 4"])
@pytest.mark.parametrize("base", [".", "src"])
def test_staged_content_that_was_applied_is_no_work(sbx: Sbx, base: str, then: str):
    script = f"echo 1 > new-1; echo 2 > new-2; ln -s new-1 link; git add .; {then}"
    sbx.run(script, "--git", "private", "--base", base, "--apply")
    assert sbx.nothing_left() and trash(sbx) == []


@pytest.mark.parametrize(
    "script", ["echo 1 > new; git add new; echo 2 > new", f"{OUTPUT}; git add -f build/o"]
)
def test_staged_content_that_was_not_applied_is_work(sbx: Sbx, script: str):
    sbx.run(script, "--git", "private", "--apply", "--no-ignored")
    assert len(sbx.ids()) == 1


def test_staged_content_is_told_in_a_sha256_repository(sbx: Sbx, tmp_path: Path):
    base = tmp_path / "sha256"
    write_files(base, {"README": "hello\n"})
    git("init", "--quiet", "--object-format=sha256", cwd=base)
    commit("first", cwd=base)
    sbx.run(f"{STAGE}; git reset -q", "--git", "private", cwd=base)
    assert sbx.nothing_left()
    sbx.run(STAGE, "--git", "private", cwd=base)
    assert len(sbx.ids()) == 1


def test_a_part_of_a_repository_moves_with_it(sbx: Sbx, project: Path):
    box = sbx.create("--base", "src", "--git", "private", "--read", "README:shown")
    box.sh("git commit -q --allow-empty -m mine")
    moved = project.rename(project.parent / "moved")
    sbx("recover", box, "--base", moved, status=1)
    assert recover(sbx, box.id, "--base", moved / "src").sh("cat shown").out == "hello"
    sbx("fetch", box, "--branch", "got")
    assert run("git", "log", "-1", "--format=%s", "got").out == "mine"


def test_a_jobs_output_comes_back_with_its_sandbox(sbx: Sbx):
    box = sbx.create()
    job = box.sh(f"{OUTPUT}; echo done", "--detach").out
    sbx("wait", job)
    sbx("sweep", "--older-than", "0")
    assert sbx.json("jobs") == []
    recover(sbx, box.id)
    assert sbx("output", job).out == "done"


def test_a_name_is_not_reused_at_an_old_commit(sbx: Sbx, project: Path):
    options = ["--name", "ci", "--rev", "HEAD"]
    assert sbx.create(*options) == sbx.create(*options)
    write_files(project, {"README": "newer\n"})
    commit("second")
    assert "is now" in sbx("create", *options, status=1).err
