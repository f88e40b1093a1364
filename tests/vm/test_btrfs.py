"""Each subvolume of btrfs numbers its inodes from the same start."""

from collections.abc import Iterator

import pytest
from conftest import Login


@pytest.fixture
def on_btrfs(user: Login, root: Login) -> Iterator[Login]:
    root("truncate -s 300M /tmp/btrfs; mkfs.btrfs -qf /tmp/btrfs; mount /tmp/btrfs /mnt; chown user /mnt")
    yield user.after("cd /mnt")
    user("sbxctl stop box")
    root("umount -l /mnt; rm /tmp/btrfs")


def test_files_of_two_subvolumes_stay_apart(on_btrfs: Login):
    numbers = "stat -c %i a b a/f b/f | sort -u | wc -l"
    assert on_btrfs(f"for v in a b; do btrfs -q subvolume create $v; echo $v >$v/f; done; {numbers}") == "2"

    on_btrfs("sbxctl create --name box")
    assert on_btrfs(f"sbxctl exec box -- sh -c '{numbers}'") == "4"
    change = "cat a/f b/f; echo more >>a/f; cp b/f a/copy; mv b/f a/moved; echo new >b/g; cat a/f"
    assert on_btrfs(f"sbxctl exec box -- sh -ec '{change}'").split() == ["a", "b", "a", "more"]

    contents = "grep -r . a b | sort"
    assert on_btrfs(f"sbxctl apply box >/dev/null; {contents}").split() == [
        "a/copy:b", "a/f:a", "a/f:more", "a/moved:b", "b/g:new"]
    assert on_btrfs(f"sbxctl undo box >/dev/null; {contents}").split() == ["a/f:a", "b/f:b"]
