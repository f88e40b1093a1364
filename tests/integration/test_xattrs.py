"""The workspace has user.* extended attributes."""

import os
from pathlib import Path

import pytest
from harness import Sbx, write_files

pytestmark = pytest.mark.once

PRELUDE = """
import errno, os
def show(*paths):
    for path in paths:
        print(sorted((n, os.getxattr(path, n)) for n in os.listxattr(path) if n.startswith("user.")))
def attempt(call, *arguments):
    try:
        call(*arguments)
        print("done")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""
EDITS = """
show("d", "d/f", "d/g")
open("new", "w").close()
os.setxattr("new", "user.bytes", b"\\0\\xff")
os.setxattr("new", "user.empty", b"")
attempt(os.setxattr, "new", "user.empty", b"x", os.XATTR_CREATE)
attempt(os.setxattr, "new", "user.absent", b"x", os.XATTR_REPLACE)
attempt(os.getxattr, "new", "user.absent")
attempt(os.removexattr, "new", "user.absent")
os.removexattr("d/g", "user.base")
open("d/f", "a").write("more")
os.rename("d", "e")
os.mkdir("d")
fd = os.open(".", os.O_TMPFILE | os.O_RDWR)
os.setxattr(fd, "user.early", b"1")
os.link(f"/proc/self/fd/{fd}", "linked", src_dir_fd=fd)
"""
SHOW = 'show("new", "d", "e", "e/f", "e/g", "linked")'


def python(script: str) -> str:
    return f"python3 - <<'END'\n{PRELUDE}{script}\nEND"


def test_attributes_survive_a_rename_a_restart_and_a_fork(sbx: Sbx, project: Path):
    write_files(project, {"d/f": "f", "d/g": "g"})
    for name in ("d", "d/f", "d/g"):
        os.setxattr(project / name, "user.base", b"1")
    box = sbx.create()
    base = "[('user.base', b'1')]"
    assert box.sh(python(EDITS)).out.splitlines() == [base] * 3 + ["EEXIST"] + ["ENODATA"] * 3

    sbx("stop", box)
    new = "[('user.bytes', b'\\x00\\xff'), ('user.empty', b'')]"
    for each in (box, box.fork()):
        assert each.sh(python(SHOW)).out.splitlines() == [new, "[]", base, base, "[]", "[('user.early', b'1')]"]
    assert os.getxattr(project / "d/g", "user.base") == b"1"


def test_attributes_obey_rules_and_limits(sbx: Sbx, project: Path):
    write_files(project, {"kept": "", "free": ""})
    box = sbx.create("--protect", "kept")
    script = """
for path, name, size in ("kept", "user.a", 1), ("free", "user.a", 5000), ("free", "other.a", 1), ("free", "user.a", 1):
    attempt(os.setxattr, path, name, bytes(size))
"""
    assert box.sh(python(script)).out.split() == ["EACCES", "ENOSPC", "ENOTSUP", "done"]
    assert sbx("status", box).out == ""


def test_writes_do_not_each_ask_for_capabilities(sbx: Sbx):
    box = sbx.create()
    box.sh("dd if=/dev/zero of=f bs=1 count=200")
    assert box.inspect()["keeper"]["requests"].get("getxattr", 0) < 10


@pytest.mark.parametrize("change", ["echo more >> f", "truncate -s 1 f", "chown $(id -u) f"])
def test_a_change_clears_the_setuid_bit(sbx: Sbx, change: str):
    script = f"echo text > f; chmod 6755 f; touch f; stat -c %a f; {change}; stat -c %a f"
    assert sbx.create().sh(script).out.split() == ["6755", "755"]
