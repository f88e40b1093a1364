"""undo to any depth, signals, the lock of a base, and a base that moves."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import Sbx, eventually, fingerprint, run, write_files

pytestmark = pytest.mark.once

NO_LEAK_CHECK = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}


@pytest.mark.parametrize("base", [[], ["--rev", "HEAD"]], ids=["directory", "revision"])
@pytest.mark.parametrize("gone", [False, True], ids=["kept", "gone"])
def test_undo_goes_back_to_any_depth(sbx: Sbx, project: Path, base: list[str], gone: bool) -> None:
    box = sbx.create(*base)
    states = []
    for number in range(3):
        states.append(fingerprint(project))
        box.sh(f"echo {number} >> README; echo x > new{number}")
        sbx("apply", box)
    if gone:
        sbx("destroy", box)
    while states:
        assert ("recover" in sbx("undo", box).err) == gone
        assert fingerprint(project) == states.pop()
    assert "no apply" in sbx("undo", box, status=1).err

    if gone:
        sbx("recover", box)
    assert box.changes() == ["M README", "A new0", "A new1", "A new2"]
    sbx("apply", box)
    assert (project / "README").read_text().split() == ["hello", "0", "1", "2"]


def with_signal(sbx: Sbx, name: str, trace: Path) -> list[object]:
    """The start of a command line that gets the signal as it replaces the project's README."""
    inject = f"inject=renameat,renameat2:signal={name}:when=1"
    return ["strace", "-o", trace, "-P", Path.cwd(), "-e", inject, sbx.program]


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
@pytest.mark.parametrize("verb", ["apply", "undo"])
def test_a_signal_rolls_back(sbx: Sbx, project: Path, tmp_path: Path, verb: str, name: str) -> None:
    box = sbx.create()
    box.sh("echo x | tee README a b c")
    if verb == "undo":
        sbx("apply", box)
    before = fingerprint(project, directories=True)
    ended = run(*with_signal(sbx, name, tmp_path / "t"), verb, box, env=NO_LEAK_CHECK, status=None)
    assert ended.status != 0
    assert fingerprint(project, directories=True) == before
    assert not (sbx.state / "undo/.pending").exists()
    sbx(verb, box)


def test_an_apply_holds_up_only_its_own_base(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    (tmp_path / "other").mkdir()
    first, inner = sbx.create(), sbx.create("--base", project / "src")
    other = sbx.create("--base", tmp_path / "other")
    for box in [first, inner, other]:
        box.sh("touch new")

    pid_file, said = tmp_path / "pid", tmp_path / "said"
    *tracer, program = with_signal(sbx, "STOP", tmp_path / "trace")
    command = " ".join(map(str, tracer))
    stopped = f"{command} sh -c 'echo $$ > {pid_file}; exec {program} apply {first}'"
    run("sh", "-c", f"{stopped} >/dev/null 2>&1 &", env=NO_LEAK_CHECK)
    eventually((project / "new").exists)
    try:
        sbx("apply", other)
        run("sh", "-c", f"{program} apply {inner} >{said} 2>&1 &")
        eventually(lambda: said.exists() and "waiting" in said.read_text())
        assert not (project / "src/new").exists()
    finally:
        os.kill(int(pid_file.read_text()), signal.SIGCONT)
    eventually((project / "src/new").exists)


def test_undo_follows_a_base_that_moved(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    box = sbx.create()
    box.sh("touch new; rm README")
    sbx("apply", box)
    moved = project.rename(tmp_path / "moved")
    os.chdir(tmp_path)
    assert "recover" in sbx("undo", box, status=1).err
    project.mkdir()
    assert "recover" in sbx("undo", box, status=1).err
    assert os.listdir(project) == []
    sbx("recover", box, "--base", moved)
    sbx("undo", box)
    assert (moved / "README").exists() and not (moved / "new").exists()


def test_another_project_at_the_path_is_not_written(
    sbx: Sbx, project: Path, tmp_path: Path
) -> None:
    adds, edits = sbx.create(), sbx.create()
    adds.sh("touch new")
    edits.sh("echo more >> README")
    os.chdir(tmp_path)
    backup = shutil.copytree(project, tmp_path / "backup")
    shutil.rmtree(project)
    write_files(project, {"unrelated": "x"})
    assert "recover" in sbx("apply", adds, status=1).err
    assert os.listdir(project) == ["unrelated"]

    shutil.copytree(backup, project, dirs_exist_ok=True)
    sbx("apply", edits)
    sbx("recover", adds, "--base", project)
    sbx("apply", adds)
