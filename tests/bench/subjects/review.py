"""The review workflow: its costs must follow the changes, not the tree."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from integration.harness import Sandbox, commit, git, run, write_files

from ..rig import Rig, interleave
from ..rows import SBX, Row, Target, benchmark

TEN_CHANGES = "for n in 0 1 2 3 4 5 6 7 8 9; do echo changed >>d$n/f$n; done"
COPY = "`cp -a` and `sync`"
MOVE = "`cp -a`, `rm -r` and `sync`"


@benchmark("review.revision")
def sandbox_at_a_revision(rig: Rig) -> Iterator[Row]:
    def ours() -> float:
        create = ["create", "--base", rig.tree, "--rev", "HEAD", "--name", "revision"]
        return rig.time_sbxctl(*create) + rig.time_sbxctl("destroy", "revision")

    def worktree() -> float:
        verb = partial(rig.time, "git", "-C", rig.tree, "worktree")
        path = rig.root / "worktree"
        return verb("add", "--detach", path, "HEAD") + verb("remove", path)

    figures = interleave(rig.pick(11, 1), {SBX: ours, "git worktree": worktree})
    yield Row("`create --rev` and `destroy`", figures, Target(1 / 20, "git worktree"))


@benchmark("review.changes")
def ten_changes(rig: Rig) -> Iterator[Row]:
    many, few = rig.pick((100_000, 5_000), (2_000, 1_000))
    smaller = f"on {few:,} files"
    with (
        rig.sandbox(rig.made_up_tree(many, with_git=True)) as large,
        rig.sandbox(rig.made_up_tree(few, with_git=True)) as small,
    ):
        sandboxes = {SBX: large, smaller: small}
        for sandbox in sandboxes.values():
            sandbox.sh(TEN_CHANGES)
            assert len(sandbox.changes()) == 10
        for verb in ["status", "diff"]:
            contenders = {name: partial(rig.time_sbxctl, verb, s) for name, s in sandboxes.items()}
            figures = interleave(rig.pick(31, 3), contenders)
            yield Row(f"`{verb}` of 10 changes, {many:,} files", figures, Target(1.25, smaller))


class Packages:
    """Small files, ten in each directory, as an install leaves them; and projects to put them in."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.count = rig.pick(10_000, 200)
        self.rounds = rig.pick(5, 1)
        self.source = rig.tools / "packages"
        files = {
            f"p{n // 50}/d{n // 10 % 5}/f{n % 10}.js": f"exports.n = {n:6};\n" * (5 + n * 37 % 300)
            for n in range(self.count)
        }
        write_files(self.source, files)

    def project(self) -> Path:
        root = Path(mkdtemp(prefix="project-", dir=self.rig.root))
        write_files(root, {".gitignore": "node_modules\n"})
        git("init", "--quiet", cwd=root)
        commit(cwd=root)
        return root

    def installed(self, stack: ExitStack, name: str) -> Sandbox:
        sandbox = stack.enter_context(self.rig.sandbox(self.project()))
        sandbox.sh(f"cp -r {self.source} {name}")
        return sandbox

    def time(self, *argv: object) -> float:
        self.rig.settle()
        return self.rig.time(*argv)

    def time_sbxctl(self, *args: object) -> float:
        return self.time(self.rig.sbx.program, *args)

    def time_copy(self) -> float:
        script = 'cp -a "$1" "$2" && sync -f "$2"'
        return self.time("sh", "-c", script, "sh", self.source, self.project() / "copy")

    def time_move(self) -> float:
        root = self.project()
        run("cp", "-a", self.source, root / "from")
        script = 'cp -a "$1/from" "$1/to" && rm -r "$1/from" && sync -f "$1"'
        return self.time("sh", "-c", script, "sh", root)


def apply_and_undo(rig: Rig, name: str, *options: str) -> Iterator[Row]:
    """Nothing is removed before the last apply: some disks are slow to make files after that."""
    packages = Packages(rig)
    verb = " ".join(["apply", *options])
    applied: list[Sandbox] = []

    with ExitStack() as stack:

        def apply() -> float:
            applied.append(packages.installed(stack, name))
            return packages.time_sbxctl("apply", applied[-1], *options)

        def undo() -> float:
            return packages.time_sbxctl("undo", applied.pop())

        figures = interleave(packages.rounds, {SBX: apply, COPY: packages.time_copy})
        yield Row(f"`{verb}` of {packages.count:,} new files", figures, Target(3, COPY))
        figures = interleave(packages.rounds, {SBX: undo, MOVE: packages.time_move})
        yield Row(f"`undo` of that `{verb}`", figures, Target(3, MOVE))


@benchmark("review.ignored")
def ignored_files(rig: Rig) -> Iterator[Row]:
    return apply_and_undo(rig, "node_modules", "--ignored")


@benchmark("review.new")
def new_files(rig: Rig) -> Iterator[Row]:
    return apply_and_undo(rig, "vendor")


@benchmark("review.run")
def run_and_apply(rig: Rig) -> Iterator[Row]:
    packages = Packages(rig)

    def ours() -> float:
        root = packages.project()
        script = f"{rig.timer} cp -r {packages.source} node_modules >took"
        options = ["--apply", "--base", root, "--read", rig.tools]
        whole = packages.time_sbxctl("run", *options, "--", "sh", "-c", script)
        return whole - int((root / "took").read_text()) / 1e9

    figures = interleave(packages.rounds, {SBX: ours, COPY: packages.time_copy})
    yield Row(f"`run --apply` of {packages.count:,} files, less its command", figures, Target(3, COPY))
