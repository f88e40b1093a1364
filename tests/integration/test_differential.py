"""
The workspace against a plain directory, under random system calls.

SBX_TEST_SEED picks the first seed, and SBX_TEST_DIFFERENTIAL_CALLS how many calls to make in all.
"""

import os
import random
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, commit, run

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


@contextmanager
def players(sbx: Sbx, box: Sandbox) -> Iterator[Callable[[str], None]]:
    """A running command for each lane. Yields a function that has them all follow an order."""
    pipe = subprocess.PIPE
    python = [str(sbx.program), "exec", str(box), "--", "python3", "-c", PLAYER, "--steps"]
    with ExitStack() as stack:
        lanes = [
            stack.enter_context(
                subprocess.Popen(
                    [*python, f"/tmp/plain/lane{lane}", f"lane{lane}"],
                    stdin=pipe,
                    stdout=pipe,
                    text=True,
                )
            )
            for lane in range(LANES)
        ]

        def order(text: str) -> None:
            for number, lane in enumerate(lanes):
                print(text.format(lane=number), file=lane.stdin, flush=True)
            for lane in lanes:
                assert lane.stdout and lane.stdout.readline() == "done\n", text

        yield order


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
@pytest.mark.parametrize("base", BASES)
def test_random_rollbacks_give_what_copies_of_a_plain_directory_give(
    sbx: Sbx, project: Path, base: str, seed: int
) -> None:
    dice = random.Random(seed)
    for lane in range(LANES):
        grow(project / f"lane{lane}", dice, 3)
    commit("lanes")
    box = sbx.create(*BASES[base])
    box.sh("mkdir /tmp/plain; cp -a lane* /tmp/plain")
    checkpoints = ["0"]

    for number in range(2):
        with players(sbx, box) as order:
            if number == 0:
                order("save 0")
            for step in range(5):
                order(f"play {seed}.{number}.{step}.{{lane}} {dice.randrange(120)}")
                if dice.random() < 0.7:
                    checkpoints.append(sbx("checkpoint", box).out.strip())
                    order(f"save {checkpoints[-1]}")
                if dice.random() < 0.5:
                    target = dice.choice(checkpoints)
                    sbx("rollback", box, target)
                    order(f"load {target}")
        os.kill(box.inspect()["keeper"]["pid"], signal.SIGKILL)

    target = dice.choice(checkpoints)
    copies = f"mkdir /tmp/then; cd /tmp/plain; for l in lane?; do cp -a $l.{target} ../then/$l; done"
    expected = box.sh(f"{copies}; {listing('/tmp/then')}").out
    assert box.fork("--checkpoint", target).sh(listing(".")).out == expected

    sbx("apply", box)
    sbx("rollback", box, target)
    assert box.sh(listing(".")).out == expected
    sbx("apply", box)
    assert run("sh", "-ec", listing(".")).out == expected


@pytest.mark.once
def test_a_moved_directory_that_comes_back_below_an_unknown_one(sbx: Sbx, project: Path) -> None:
    test_random_rollbacks_give_what_copies_of_a_plain_directory_give(sbx, project, "revision", 319)
