"""What apply carries besides the changes: ignored output, modes, directories and times."""

import os
import stat
from pathlib import Path

import pytest
from harness import Sbx, commit, eventually, git, run, write_files

pytestmark = pytest.mark.once


def look(root: Path) -> dict[str, tuple[int, bytes]]:
    return {
        str(path.relative_to(root)): (
            path.lstat().st_mode,
            path.read_bytes() if stat.S_ISREG(path.lstat().st_mode) else b"",
        )
        for path in root.rglob("*")
        if ".git" not in path.parts
    }


def by_age(project: Path, *names: str) -> list[str]:
    times = {name: (project / name).stat().st_mtime_ns for name in names}
    assert len(set(times.values())) == len(names)
    return sorted(names, key=times.__getitem__)


def test_run_apply_leaves_what_a_plain_run_would(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    write_files(project, {"build/old": "x", "key": "k", "both": "b", "closed/f": "", "was": ""})
    (project / "empty").mkdir()
    script = """rm build/old; echo o > build/new; chmod 600 key; echo c >> both; chmod 640 both
        chmod 700 closed; rmdir empty; mkdir -p logs/deep build/tmp; mkdir -m 770 shared
        echo r > readonly; chmod 444 readonly; rm was; mkdir was"""
    before = look(project)
    run("cp", "-a", project, tmp_path / "plain")
    run("sh", "-ec", f"cd {tmp_path / 'plain'}; {script}")

    said = sbx.run(script, "--apply", "--name", "job").err
    assert look(project) == look(tmp_path / "plain")
    assert "build/" in said and "leaves out" not in said

    sbx("undo", "job")
    assert look(project) == before
    sbx("recover", "job")
    assert sbx("exec", "job", "--", "stat", "-c%a", "key", "closed", "shared").out.split() == [
        "600",
        "700",
        "770",
    ]


@pytest.mark.parametrize("script", ["mkdir made", "chmod 600 README", "chmod 700 src"])
def test_run_apply_needs_no_listed_change(sbx: Sbx, project: Path, script: str) -> None:
    before = look(project)
    sbx.run(script, "--apply")
    assert look(project) != before


def test_what_is_not_carried_is_named(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh("mkdir empty; mkfifo pipe; chmod 600 README; echo x | tee one suid plain; ln one two")
    box.sh("chmod u+s suid; mkdir -p full/d; touch full/d/f")
    said = sbx("apply", box).err
    assert all(name in said for name in ["empty", "pipe", "README", "one", "two", "suid"]), said
    assert "plain" not in said and "full" not in said


def test_ignored_files_that_tools_run_stay_behind(sbx: Sbx, project: Path) -> None:
    write_files(project, {".gitignore": ".envrc\nnode_modules\n.vscode\n", "src/.envrc": "mine"})
    shipped = ["node_modules/a/.travis.yml", "node_modules/a/.vscode/tasks.json"]
    paths = " ".join([*shipped, ".envrc", ".vscode/tasks.json", "__pycache__/a.pyc"])
    script = f"mv src lib; for f in {paths}; do mkdir -p $(dirname $f); touch $f; done"
    said = sbx.run(script, "--apply").err
    assert all((project / path).exists() and path not in said for path in shipped)
    for path in [".envrc", ".vscode", "lib/.envrc"]:
        assert path in said and not (project / path).exists()
    assert (project / "src/.envrc").read_text() == "mine"
    assert "pycache" not in said


def test_ci_settings_count_only_at_the_root_of_a_repository(sbx: Sbx, project: Path) -> None:
    git("init", "-q", "inner")
    box = sbx.create()
    box.sh("touch src/.travis.yml inner/.travis.yml src/.envrc")
    said = sbx("apply", box, "--dry-run").err
    assert "inner/.travis.yml" in said and "src/.envrc" in said and "src/.travis.yml" not in said


WRITE_IN_ORDER = "for f in z m a; do echo new > $f; sleep .02; done"


def test_changes_get_fresh_times_in_their_order(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh(f"{WRITE_IN_ORDER}; mkdir build; touch -d @1000 build/o")
    for _ in range(2):
        (project / "built").touch()
        sbx("apply", box, "--ignored")
        (project / "after").touch()
        assert by_age(project, "a", "m", "z", "built", "after") == ["built", *"zma", "after"]
        assert (project / "build/o").stat().st_mtime == 1000
        sbx("undo", box)


def test_a_later_apply_keeps_the_order(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh(WRITE_IN_ORDER)
    for name in "amz":
        sbx("apply", box, name)
    assert by_age(project, *"amz") == [*"zma"]


def test_output_of_a_reverted_edit_is_older_than_its_source(sbx: Sbx, project: Path) -> None:
    script = "cp README /tmp/r; echo x > README; mkdir build; cp README build/o; sleep .02"
    sbx.run(f"{script}; cp /tmp/r README", "--apply")
    assert by_age(project, "README", "build/o") == ["build/o", "README"]


def test_undo_leaves_no_build_stale(sbx: Sbx, project: Path) -> None:
    for time, name in enumerate(["z", "a", "build/o"], 1000):
        write_files(project, {name: "old"})
        os.utime(project / name, (time, time))
    commit()
    sbx.run("echo new | tee a z build/o", "--apply", "--name", "job")
    (project / "built").touch()
    sbx("undo", "job")
    assert by_age(project, "a", "z", "built", "build/o") == ["build/o", "built", "z", "a"]


@pytest.mark.parametrize("mode", ["readonly", "private", "none"])
def test_a_repository_stays_with_its_files(sbx: Sbx, project: Path, mode: str) -> None:
    git("init", "-q", "vendor/lib")
    write_files(project, {"vendor/lib/f": "x"})
    box = sbx.create("--git", mode)
    box.sh("mv vendor third || true")
    sbx("apply", box, status=None)
    assert (project / "vendor/lib/f").exists() and (project / "vendor/lib/.git").exists()


def test_the_copies_of_many_applied_files_are_deleted_after_the_run(sbx: Sbx, project: Path) -> None:
    sbx.run("mkdir many; for n in $(seq 300); do echo $n > many/$n; done", "--apply", "--name", "n")
    assert len(list((project / "many").iterdir())) == 300
    eventually(lambda: not list((sbx.state / "removed").iterdir()))
    assert not list((sbx.state / "sandboxes").iterdir())
    sbx("undo", "n")
    assert not (project / "many").exists()
