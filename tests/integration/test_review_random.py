"""
Random operations on random trees, with a plain directory as the oracle.

SBX_TEST_SEEDS=FIRST:END tries other seeds than the few here.
"""

import os
import random
import shutil
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, commit, fingerprint, run

SEEDS = range(*map(int, os.environ.get("SBX_TEST_SEEDS", "0:4").split(":")))
# "a.b" sorts between "a" and what lies in "a".
NAMES = ["a", "a.b", "c", "é f"]

BUILDING = [
    "mkdir -p {p}",
    "mkdir -p {p}; seq {n} > {p}/{name}",
    "seq {n} > {p}",
    "printf '\\0{n}' > {p}",
    "true > {p}",
    "chmod +x {p}",
    # No link can form a loop, at which `git apply` gives up.
    "ln -sT {n} {p}",
    "ln -sT . {p}",
]
OPERATIONS = [
    *BUILDING,
    "echo {n} >> {p}",
    "printf 'x\\r\\n{n}' >> {p}",
    "sed -i 1d {p}",
    "truncate -s {n} {p}",
    "test -f {p} && chmod -x {p}",
    "rm {p}",
    "rm -r {p}",
    "rm -r {p}; echo {n} > {p}",
    "rm -r {p}; mkdir {p}",
    "mv -T {p} {q}",
    "mv -T {p} {q}",
    "mv -T {p} swap && mv -T {q} {p}; mv -T swap {q}",
    "ln -T {p} {q}",
]


def random_path(rng: random.Random) -> str:
    return "/".join(rng.choices(NAMES, k=rng.choice([1, 2, 2, 3])))


def random_script(rng: random.Random, operations: list[str], count: int) -> str:
    """Many of its lines fail, in the same way everywhere."""
    lines = ["set +e", "exec 2> /dev/null"]
    for operation in rng.choices(operations, k=count):
        words = {"p": random_path(rng), "q": random_path(rng), "name": rng.choice(NAMES)}
        quoted = {key: f"'{word}'" for key, word in words.items()}
        lines.append(operation.format(n=rng.randrange(40), **quoted))
    return "\n".join([*lines, "true"])


def files(root: Path) -> dict[str, str]:
    return fingerprint(root, with_git=False)


def exact(root: Path) -> dict[str, tuple[str, int]]:
    found = fingerprint(root, with_git=False, directories=True)
    return {path: (kind, (root / path).lstat().st_mode) for path, kind in found.items()}


def fresh(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir()
    return path


def copy_out(box: Sandbox, destination: Path) -> Path:
    archive = box.sh("tar --create --exclude=./.git .").stdout
    run("tar", "--extract", input=archive, cwd=fresh(destination))
    return destination


def differing(before: dict[str, str], after: dict[str, str]) -> list[str]:
    paths = [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]
    return sorted(paths, key=os.fsencode)


def listed(box: Sandbox) -> list[str]:
    return [entry["path"] for entry in box.sbx.json("status", box)]


@pytest.fixture(params=SEEDS)
def rng(request: pytest.FixtureRequest, sbx: Sbx) -> random.Random:
    """Fills the project with a random tree, and makes odd seeds start from a revision."""
    seeded = random.Random(request.param)
    run("sh", "-c", random_script(seeded, BUILDING, 50))
    Path("README").write_text(f"{request.param}\n")
    commit()
    sbx.policy += ["--rev", "HEAD"] if request.param % 2 else []
    return seeded


def test_diff_apply_and_undo_agree_with_a_plain_directory(
    sbx: Sbx, project: Path, tmp_path: Path, rng: random.Random
) -> None:
    box = sbx.create()
    for _ in range(2):
        script = random_script(rng, OPERATIONS, 40)
        plain = copy_out(box, tmp_path / "plain")
        run("sh", "-c", script, cwd=plain)
        box.sh(script)
        before, wanted = exact(project), files(plain)
        assert listed(box) == differing(files(project), wanted)

        patch = sbx("diff", box).stdout
        patched = fresh(tmp_path / "patched")
        shutil.copytree(project, patched, symlinks=True, dirs_exist_ok=True)
        run("find", ".", "-type", "d", "-empty", "!", "-path", "./.git/*", "-delete", cwd=patched)
        run("git", "apply", "--allow-empty", "--whitespace=nowarn", input=patch, cwd=patched)
        assert files(patched) == wanted

        sbx("apply", box)
        assert (files(project), listed(box)) == (wanted, [])
        if patch:
            sbx("undo", box)
        assert (exact(project), sbx("diff", box).stdout) == (before, patch)

        sbx("apply", box, rng.choice(NAMES))
        sbx("apply", box)
        assert (files(project), listed(box)) == (wanted, [])
        assert files(copy_out(box, tmp_path / "seen")) == wanted


def test_forks_are_independent_and_restore_is_exact(
    sbx: Sbx, project: Path, tmp_path: Path, rng: random.Random
) -> None:
    box = sbx.create()
    box.sh(random_script(rng, OPERATIONS, 40))
    forked = files(copy_out(box, tmp_path / "seen"))
    fork, clean = box.fork(), box.fork("--clean")
    box.sh(random_script(rng, OPERATIONS, 40))
    origin = files(copy_out(box, tmp_path / "seen"))
    assert files(copy_out(fork, tmp_path / "seen")) == forked
    assert files(copy_out(clean, tmp_path / "seen")) == forked
    fork.sh(random_script(rng, OPERATIONS, 40))
    assert files(copy_out(box, tmp_path / "seen")) == origin

    base, name = files(project), rng.choice(NAMES)
    chosen = [path for path in differing(base, origin) if path.split("/")[0] == name]
    assert [entry["path"] for entry in sbx.json("restore", box, name)] == chosen
    assert differing(origin, files(copy_out(box, tmp_path / "seen"))) == chosen
    sbx("restore", box, ".")
    assert (files(copy_out(box, tmp_path / "seen")), listed(box)) == (base, [])
