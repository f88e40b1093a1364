"""
Any choice of hunks, and then the rest, equals one whole apply; the same for dropping them.

SBX_TEST_SEEDS=FIRST:END tries other seeds than the few here.
"""

import os
import random
import shutil
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, commit, fingerprint, run

SEEDS = range(*map(int, os.environ.get("SBX_TEST_SEEDS", "0:4").split(":")))
NAMES = [f"{directory}{name}" for directory in ["", "x/", "x/é y/"] for name in "abcde"]


def some_lines(rng: random.Random, count: int, end: bytes) -> list[bytes]:
    return [b"%d%s" % (rng.randrange(rng.choice([3, 9999])), end) for _ in range(count)]


def write_new(rng: random.Random, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if rng.random() < 0.1:
        path.symlink_to(str(rng.random()))
        return
    end = rng.choice([b"\n", b"\n", b"\n", b"\r\n", b"\0\n"])
    text = b"".join(some_lines(rng, rng.choice([0, 2, 40, 40, 40]), end))
    path.write_bytes(text[:-1] if rng.random() < 0.3 else text)


def edit(rng: random.Random, path: Path) -> None:
    lines = path.read_bytes().splitlines(keepends=True)
    for _ in range(rng.randrange(6)):
        at = rng.choice([0, len(lines), *rng.choices(range(len(lines) + 1), k=4)])
        lines[at : at + rng.randrange(3)] = some_lines(rng, rng.randrange(3), b"\n")
    text = b"".join(lines)
    path.write_bytes(text[:-1] if rng.random() < 0.2 else text)
    if rng.random() < 0.2:
        path.chmod(0o755)


def change(rng: random.Random, root: Path) -> None:
    for path in [root / name for name in NAMES]:
        if path.is_symlink() or rng.random() < 0.2:
            path.unlink()
            if rng.random() < 0.5:
                write_new(rng, path)
            continue
        edit(rng, path)
        if rng.random() < 0.3:
            path.rename(path.with_suffix(".moved"))
    write_new(rng, root / "new/file")


def files(root: Path) -> dict[str, str]:
    return fingerprint(root, with_git=False)


def copy_of(project: Path, destination: Path) -> Path:
    shutil.rmtree(destination, ignore_errors=True)
    return shutil.copytree(project, destination, symlinks=True)


@pytest.fixture(params=SEEDS)
def rng(request: pytest.FixtureRequest, sbx: Sbx, project: Path) -> random.Random:
    """Fills the project with random files, and makes odd seeds start from a revision."""
    seeded = random.Random(request.param)
    for name in NAMES:
        write_new(seeded, project / name)
    commit()
    sbx.policy += ["--rev", "HEAD"] if request.param % 2 else []
    return seeded


@pytest.fixture
def wanted(rng: random.Random, project: Path, tmp_path: Path) -> Path:
    change(rng, copy_of(project, tmp_path / "wanted"))
    return tmp_path / "wanted"


@pytest.fixture
def box(sbx: Sbx, wanted: Path) -> Sandbox:
    made = sbx.create()
    archive = run("tar", "--create", "--exclude=./.git", ".", cwd=wanted).stdout
    made.sh("rm -r ./*; tar --extract", input=archive)
    return made


def patched(box: Sandbox, project: Path, scratch: Path) -> dict[str, str]:
    """The project after `git apply` of what is left in the sandbox."""
    patch, copy = box.sbx("diff", box, "-M").stdout, copy_of(project, scratch / "patched")
    run("git", "apply", "--allow-empty", "--whitespace=nowarn", input=patch, cwd=copy)
    return files(copy)


def test_some_hunks_and_then_the_rest_equal_one_apply(sbx, project, tmp_path, rng, wanted, box):
    states, patch = [files(project)], sbx("diff", box).stdout
    for _ in range(3):
        assert patched(box, project, tmp_path) == files(wanted)
        sbx("apply", box, "-p", input="\n".join(rng.choices("ynnnssj", k=500)))
        if files(project) != states[-1]:
            states.append(files(project))
    assert len(states) > 2 and states[1] != files(wanted)

    rest = box.changes()
    sbx("apply", box)
    assert (files(project), box.changes()) == (files(wanted), [])
    for state in reversed(states if rest else states[:-1]):
        sbx("undo", box)
        assert files(project) == state
    assert sbx("diff", box).stdout == patch


def test_dropping_some_hunks_equals_applying_the_others(sbx, serve, project, tmp_path, rng, box):
    server, fork, before = serve("--allow-apply"), box.fork(), files(project)
    listed = server.get(f"sandboxes/{box}/hunks")["files"]
    ids = [hunk["id"] for file in listed for hunk in file["hunks"]]
    # The hunks of a symlink are chosen together.
    parts = [file for file in listed if not any("symlink" in h["text"] for h in file["hunks"])]
    dropped = [hunk["id"] for file in parts for hunk in file["hunks"] if rng.random() < 0.5]

    server.post(f"sandboxes/{box}/restore", pathspec=["."], hunks=dropped)
    after_drop = patched(box, project, tmp_path)
    server.post(f"sandboxes/{fork}/apply", hunks=[each for each in ids if each not in dropped])
    assert files(project) == after_drop != before

    sbx("undo", fork)
    rest = [file["id"] for file in server.get(f"sandboxes/{box}/hunks")["files"]]
    server.post(f"sandboxes/{box}/restore", pathspec=["."], hunks=rest)
    assert box.changes() == []
