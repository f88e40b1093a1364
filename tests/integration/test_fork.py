"""What a fork takes from its origin, and what it does not."""

from concurrent.futures import ThreadPoolExecutor
from errno import ENOENT
from pathlib import Path

import pytest
from harness import Nap, Sbx, commit, git, write_files

FILL = "mkdir build; for f in new build/o ~/note deps/lib /tmp/t; do echo one > $f; done"
LOOK = "for f in new build/o ~/note deps/lib /tmp/t; do cat $f 2>/dev/null || echo -; done | xargs"


def test_a_fork_copies_all_but_tmp_and_outlives_its_origin(sbx: Sbx):
    origin = sbx.create("--native", "deps")
    origin.sh(FILL)
    fork, clean = origin.fork("--native", "cache"), origin.fork("--clean")
    origin.sh("for f in new build/o ~/note deps/lib; do echo two >> $f; done")
    sbx("destroy", origin)
    assert fork.sh(LOOK).out == "one one one one -"
    assert clean.sh(LOOK).out == "one - - - -"


def test_a_fork_may_have_another_policy_but_not_another_base(sbx: Sbx, tmp_path: Path):
    origin = sbx.create("--env", "A=kept")
    fork = origin.fork("--protect", "README", "--plugin", "gate")
    assert fork.id.startswith("gate_")
    assert fork.sh("echo $A").out == "kept"
    fork.refused("echo x > README", "README")
    origin.sh("echo x > README")
    assert "base" in sbx("fork", origin, "--base", tmp_path, status=1).err
    assert len(sbx.ids()) == 2


def test_a_fork_of_a_revision_stays_on_its_commit(sbx: Sbx, project: Path):
    first = git("rev-parse", "HEAD")
    origin = sbx.create("--rev", "main")
    write_files(project, {"README": "moved\n"})
    commit()
    assert origin.fork().sh("cat README; git rev-parse HEAD").out == f"hello\n{first}"


def test_a_lasting_home_is_shared_and_never_copied_to_another_plugin(sbx: Sbx):
    origin = sbx.create("--home", "login")
    same, foreign = origin.fork(), origin.fork("--plugin", "other")
    origin.sh("echo token > ~/token")
    assert same.sh("cat ~/token").out == "token"
    foreign.refused("cat ~/token", ENOENT, same.sh)


def test_forks_queue_behind_each_other_but_not_behind_a_command(sbx: Sbx, nap: Nap):
    origin = sbx.create()
    origin.sh("echo one > new")
    sbx("exec", origin, "--detach", "--", *nap.argv)

    with ThreadPoolExecutor(12) as pool:
        forks = list(pool.map(lambda _: origin.fork(), range(12)))
    assert len(sbx.ids()) == 13
    assert all(fork.changes() == ["A new"] for fork in forks)


@pytest.mark.host_mount
def test_a_mount_outlasts_fork_restore_and_apply(sbx: Sbx, tmp_path: Path):
    box = sbx.create()
    sbx("mount", box, tmp_path)
    write_files(tmp_path, {"new": "edited", "README": "edited"})
    assert box.fork().changes() == ["M README", "A new"]
    sbx("restore", box, "README")
    assert (tmp_path / "README").read_text() == "hello\n"
    sbx("apply", box)
    assert (tmp_path / "new").read_text() == "edited"
    sbx("stop", box)
    assert not any(tmp_path.iterdir())
