"""Tools that restore owners succeed inside, though a command cannot give a file away."""

import os

import pytest
from harness import Sbx, run

OTHER = 4242
UNPACK = {
    "tar": "tar -C out -xf release.tar",
    "fakeroot": "fakeroot tar -C out -xf release.tar",
    "cp": "cp -a src /usr/bin/env out",
}


@pytest.mark.parametrize("tool", UNPACK)
def test_files_of_another_owner_unpack(sbx: Sbx, tool: str):
    run("tar", f"--owner={OTHER}", f"--group={OTHER}", "-cf", "release.tar", "src")
    done = sbx.run(f"mkdir out; {UNPACK[tool]}; stat -c %u:%g out/src/numbers.txt", "--discard")
    assert done.out == f"{os.getuid()}:{os.getgid()}"


@pytest.mark.parametrize("call", ["chown('/tmp/f', ", "lchown('/tmp/f', ", "fchown(0, "])
def test_another_owner_is_answered_as_outside(sbx: Sbx, call: str):
    script = f"""touch /tmp/f; python3 -c "import os; os.{call}%s)" </tmp/f; stat -c %%u:%%g /tmp/f"""
    own = f"{os.getuid()}:{os.getgid()}"
    assert sbx.run(script % f"-1, {OTHER}").out == own
    given = sbx.run(script % f"{OTHER}, -1", status=None)
    assert given.out == own if os.getuid() == 0 else "PermissionError" in given.err


def test_a_chown_to_ones_own_ids_is_real(sbx: Sbx):
    chown = 'python3 -c "import os; os.chown(\'%s\', os.getuid(), os.getgid())"'
    assert sbx.run(f"touch /tmp/f; chmod 4755 /tmp/f; {chown % '/tmp/f'}; stat -c %a /tmp/f").out == "755"
    assert "FileNotFoundError" in sbx.run(chown % "missing", status=1).err
    assert "Read-only" in sbx.run(chown % "/usr/bin/env", status=1).err


@pytest.mark.root
def test_root_moves_a_file_to_another_of_its_groups(sbx: Sbx):
    script = f"touch /tmp/f; chgrp {OTHER} /tmp/f; stat -c %g /tmp/f"
    done = run("setpriv", "--groups", OTHER, sbx.program, "run", "--", "sh", "-ec", script)
    assert done.out == str(OTHER)
