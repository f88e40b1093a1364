"""The review workflow: its costs must follow the changes, not the tree."""

from collections.abc import Iterator
from functools import partial

from ..rig import Rig, interleave
from ..rows import SBX, Row, Target, benchmark

TEN_CHANGES = "for n in 0 1 2 3 4 5 6 7 8 9; do echo changed >>d$n/f$n; done"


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
