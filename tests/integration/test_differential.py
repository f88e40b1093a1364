"""
The workspace against a plain directory, under random system calls.

SBX_TEST_SEED picks the first seed, and SBX_TEST_DIFFERENTIAL_CALLS how many calls to make in all.
"""

import os
import random
import signal
from pathlib import Path

import pytest
from harness import Sbx, commit, run

PLAYER = (Path(__file__).parent / "differential.py").read_text()
BASES = {"directory": [], "revision": ["--rev", "HEAD"], "open requests": ["--protect", "other"]}
FIRST_SEED = int(os.environ.get("SBX_TEST_SEED", "1"))
CALLS = int(os.environ.get("SBX_TEST_DIFFERENTIAL_CALLS", "12000"))
LANES, ROUNDS, CALLS_PER_ROUND = 4, 4, 250
SEEDS = max(1, CALLS // (len(BASES) * LANES * ROUNDS * CALLS_PER_ROUND))


def grow(directory: Path, dice: random.Random, depth: int) -> None:
    directory.mkdir()
    (directory / "e").write_bytes(dice.randbytes(50))
    for name in "abcd":
        roll = dice.random()
        if depth > 0 and roll < 0.55:
            grow(directory / name, dice, depth - 1)
        elif roll < 0.8:
            (directory / name).write_bytes(dice.randbytes(dice.choice([0, 9, 5000, 300000])))
            (directory / name).chmod(dice.choice([0o644, 0o755]))
        elif roll < 0.87:
            (directory / name).symlink_to(dice.choice("abcde"))


def listing(root: str) -> str:
    """Shell text that prints what a diff carries."""
    return (
        f"cd {root}; find lane* -type l -printf '%p %l\\n' -o -type f -perm -u+x -print | sort; "
        "find lane* -type f | sort | xargs -r md5sum"
    )


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
@pytest.mark.parametrize("base", BASES)
def test_random_calls_give_what_a_plain_directory_gives(
    sbx: Sbx, project: Path, base: str, seed: int
) -> None:
    dice = random.Random(seed)
    for lane in range(LANES):
        grow(project / f"lane{lane}", dice, 3)
    commit("lanes")
    before = run("sh", "-ec", listing(".")).out
    box = sbx.create(*BASES[base])
    box.sh("mkdir /tmp/plain; cp -a lane* /tmp/plain")

    for number in range(ROUNDS):
        arguments = ["/tmp/plain", ".", f"{seed}.{number}", CALLS_PER_ROUND, LANES]
        sbx("exec", box, "--", "python3", "-", *arguments, input=PLAYER)
        if number % 2:
            sbx("stop", box)
        else:
            os.kill(box.inspect()["keeper"]["pid"], signal.SIGKILL)
    assert run("sh", "-ec", listing(".")).out == before

    expected = box.sh(listing("/tmp/plain")).out
    fork = box.fork()
    sbx("apply", box)
    assert run("sh", "-ec", listing(".")).out == expected
    assert box.changes() == []
    assert box.sh(listing(".")).out == expected
    assert fork.sh(listing(".")).out == expected
