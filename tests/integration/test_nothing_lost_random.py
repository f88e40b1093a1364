"""
The host, several sandboxes and the clock act at random, and one rule must hold: whatever a command
or the host wrote last is in the base, in a sandbox or in the trash, or its owner removed it.

Every write adds a line that is found nowhere else, and its writer claims that line. So does a
sandbox that renames the file. A claim ends only when someone removes the line on purpose.

SBX_TEST_SEEDS=FIRST:END tries other seeds than the few here.
"""

import itertools
import os
import random
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Result, Sbx, commit, on_host, run, write_files

SEEDS = range(*map(int, os.environ.get("SBX_TEST_SEEDS", "0:4").split(":")))
STEPS = 60
HOST = "the host"
READ_ALL = "grep -rho --exclude-dir=.git '^line-[a-z]*[0-9]*$' . || [ $? = 1 ]"
LIST_ALL = "find . -mindepth 1 '(' -name .git -o -name .gitignore -o -name build ')' -prune -o"


class World:
    def __init__(self, sbx: Sbx, seed: int) -> None:
        self.sbx = sbx
        self.rng = random.Random(seed)
        self.numbers = itertools.count()
        self.claims: set[tuple[str, str]] = set()  # who, and which line
        self.applied: list[str] = []
        self.story: list[str] = []

    def line(self, writer: str, kind: str = "") -> str:
        line = f"line-{kind}{next(self.numbers)}"
        self.claims.add((writer, line))
        return line

    def new_path(self, who: str) -> str:
        return f"{self.rng.choice(['.', *self.paths(who, 'd')])}/n{next(self.numbers)}"

    def look(self, who: str, script: str) -> list[str]:
        result = on_host(script) if who == HOST else self.sbx("exec", who, "--", "sh", "-c", script)
        return sorted(result.out.split())

    def paths(self, who: str, kind: str) -> list[str]:
        return self.look(who, f"{LIST_ALL} -type {kind} -print")

    def lines(self, who: str) -> set[str]:
        return set(self.look(who, READ_ALL))

    def do(self, who: str, script: str) -> None:
        self.story.append(f"{who}: {script}")
        self.look(who, f"set -e; {script}")

    def verb(self, *args: str, days: int = 0) -> Result:
        self.story.append(f"sbxctl {' '.join(args)} (+{days} days)")
        clock = ["faketime", "-f", f"+{days}d"] if days else []
        result = run(*clock, self.sbx.program, *args, env={"NO_FAKE_STAT": 1}, status=None)
        self.story.append(f"  -> {result.status} {result.err}")
        return result

    def end_claims(self, who: str, lines: set[str]) -> None:
        """What a sandbox renamed stays its own, whoever else removes the line."""
        self.claims -= set(itertools.product([who, HOST], lines))

    def remove(self, who: str, script: str) -> None:
        before = self.lines(who)
        self.do(who, script)
        self.end_claims(who, before - self.lines(who))

    def delivered(self, name: str) -> None:
        self.applied.append(name)
        self.claims = {(HOST if who == name else who, line) for who, line in self.claims}

    def names(self) -> list[str]:
        return sorted(sandbox["name"] for sandbox in self.sbx.json("list"))

    def check(self) -> None:
        missing = {line for _, line in self.claims} - self.lines(HOST)
        for name in self.names():
            missing -= self.lines(name)
        for sandbox in self.sbx.json("list", "--trash") if missing else []:
            if sandbox["name"] not in self.names():
                self.verb("recover", sandbox["id"])
                missing -= self.lines(sandbox["name"])
        assert not missing, "\n".join(self.story)


def edit(world: World, who: str) -> None:
    path = world.rng.choice([*world.paths(who, "f"), world.new_path(who)])
    line = world.line(who)
    append = f"echo {line} >> {path}"
    save = f"touch {path}; (echo {line}; cat {path}) > saving; mv saving {path}"
    world.do(who, world.rng.choice([append, save]))


def rename(world: World, who: str) -> None:
    if paths := world.paths(who, world.rng.choice("fd")):
        target = f"n{next(world.numbers)}"
        world.do(who, f"mv {world.rng.choice(paths)} {target}")
        if who != HOST:
            moved = world.look(who, READ_ALL.replace(" . ", f" {target} "))
            world.claims |= {(who, line) for line in moved}


def remove(world: World, who: str) -> None:
    if paths := world.paths(who, world.rng.choice("fffd")):
        world.remove(who, f"rm -r {world.rng.choice(paths)}")


def use_git(world: World, _: str) -> None:
    script = world.rng.choice([
        "git add -A; git commit -q --allow-empty -m more",
        "git add -A; git commit -q --allow-empty -m more; git checkout -q HEAD~",
        "echo x > dirty; git stash -qu; git stash pop -q; rm dirty",
        "git checkout -q -- .",
        "git gc -q --prune=now",
    ])
    world.remove(HOST, script)


def rewrite_from_an_old_read(world: World, name: str) -> None:
    if paths := sorted(set(world.paths(name, "f")) & set(world.paths(HOST, "f"))):
        path = world.rng.choice(paths)
        world.do(name, f"cp {path} /tmp/read")
        world.do(HOST, f"echo {world.line(HOST)} >> {path}")
        world.do(name, f"git status >/dev/null; ({READ_ALL}) >/dev/null")
        world.do(name, f"(echo {world.line(name)}; cat /tmp/read) > {path}")


def run_a_command(world: World, _: str) -> None:
    name = f"run{next(world.numbers)}"
    script = world.rng.choice([
        lambda: f"echo {world.line(name)} > {name}",
        lambda: f"mkdir -p build; echo {world.line(name, 'ignored')} > build/{name}",
    ])()
    options = world.rng.choice([[], ["--apply"], ["--apply", "--no-ignored"]])
    assert world.verb("run", "--name", name, *options, "--", "sh", "-c", script).status == 0
    if options:
        world.delivered(name)


def apply(world: World, name: str) -> None:
    result = world.verb("apply", name, *world.rng.choice([[], ["--markers"]]))
    if result.status == 0 or "left conflict markers" in result.err:
        world.delivered(name)
    else:
        assert "conflict" in result.err, "\n".join(world.story)


def undo(world: World, _: str) -> None:
    if world.applied:
        world.verb("undo", world.applied.pop())


def give_up(world: World, name: str) -> None:
    held = world.lines(name)
    assert world.verb(*world.rng.choice([["destroy", name], ["restore", name, "."]])).status == 0
    world.end_claims(name, held - world.lines(HOST))
    world.claims = {(who, line) for who, line in world.claims if who != name}


def let_time_pass(world: World, _: str) -> None:
    days = world.rng.choice([2, 5, 400])
    for name in world.names():
        world.sbx("stop", name)
    assert world.verb("sweep", days=days).status == 0
    if days > 7:
        world.claims = {(who, line) for who, line in world.claims if "ignored" not in line}


Step = Callable[[World, str], None]
BY_ANYONE: list[Step] = [edit, edit, edit, rename, rename, remove]
BY_THE_HOST: list[Step] = [use_git, use_git, run_a_command, undo, let_time_pass]
ON_A_SANDBOX: list[Step] = [rewrite_from_an_old_read, apply, apply, apply, give_up]


@pytest.mark.parametrize("seed", SEEDS)
def test_what_was_written_last_is_somewhere(sbx: Sbx, project: Path, seed: int) -> None:
    world = World(sbx, seed)
    padding = "".join(f"{number}\n" for number in range(12))
    files = {f"{folder}/f{n}": padding for folder in ["a", "a/b", "c"] for n in range(3)}
    files |= {f"many/f{n}": "" for n in range(300 * (seed % 2))}
    files["c/large"] = padding * 20000
    write_files(project, {path: f"{text}{world.line(HOST)}\n" for path, text in files.items()})
    commit()

    for _ in range(STEPS):
        while len(names := world.names()) < 2:
            world.verb("create", "--name", f"box{next(world.numbers)}")
        who = world.rng.choice([HOST, world.rng.choice(names)])
        world.rng.choice(BY_ANYONE + (BY_THE_HOST if who == HOST else ON_A_SANDBOX))(world, who)
        if world.rng.random() < 0.3:
            world.check()
    world.check()
