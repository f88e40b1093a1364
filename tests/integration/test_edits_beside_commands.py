"""Open files, mappings and working directories while a verb edits the workspace."""

import subprocess
from collections.abc import Callable
from errno import EACCES
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, eventually, on_host, write_files
from test_watchers import heard, watch

BASES = pytest.mark.parametrize("base", [[], ["--rev", "HEAD"]], ids=["directory", "revision"])


def across(box: Sandbox, before: str, verb: Callable[[], object], after: str) -> str:
    """What `after` prints, in a command that ran `before` and waited for `verb`."""
    script = f"{before}\necho ready; read -r _\n{after}"
    command = box.sbx.start(
        "exec", box, "--", "sh", "-ec", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    assert command.stdout and command.stdout.readline() == "ready\n"
    verb()
    out, _ = command.communicate("\n", timeout=60)
    assert command.returncode == 0
    return str(out)


@BASES
def test_a_writer_in_a_new_directory_goes_on_across_an_apply(sbx: Sbx, base: list[str]) -> None:
    box = sbx.create(*base)
    before = "mkdir -p a/b; cd a/b; exec 3>log; echo one >&3"
    after = "echo two >&3; echo x > more; cat log; ls; basename $(/bin/pwd)"
    assert across(box, before, lambda: sbx("apply", box), after) == "one\ntwo\nlog\nmore\nb\n"
    assert Path("a/b/log").read_text() == "one\n"
    assert box.changes() == ["M a/b/log", "A a/b/more"]


def test_host_edits_show_in_what_was_applied(sbx: Sbx) -> None:
    box = sbx.create()

    def apply_and_edit() -> None:
        sbx("apply", box)
        on_host("echo host >> a/f; echo new > a/g")
        box.sh("true")

    assert across(box, "mkdir a; cd a; echo one > f", apply_and_edit, "cat f g") == "one\nhost\nnew\n"


@BASES
def test_a_restore_shows_at_once(sbx: Sbx, base: list[str]) -> None:
    box = sbx.create(*base)
    before = "echo changed it > README; exec 3<README; rm -r src; mkdir n; echo x > n/f; test ! -e src"
    after = "cat - README <&3; wc -l < src/numbers.txt; ls"
    restore = ["restore", box, "README", "src", "n"]
    assert across(box, before, lambda: sbx(*restore), after) == "hello\nhello\n20\nREADME\nsrc\n"
    assert box.changes() == []


def test_what_a_mapping_holds_is_applied(sbx: Sbx) -> None:
    box = sbx.create()
    script = """
import mmap, os
file = os.open("f", os.O_RDWR | os.O_CREAT)
os.ftruncate(file, 1 << 24)
mapping = mmap.mmap(file, 0)
mapping[::4096] = b"a" * 4096
print("ready", flush=True)
input()
mapping[0:1] = b"b"
mapping.flush()
"""
    command = sbx.start("exec", box, "--", "python3", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert command.stdout and command.stdout.readline() == b"ready\n"
    sbx("apply", box)
    assert Path("f").read_bytes()[::4096] == b"a" * 4096
    command.communicate(b"\n", timeout=60)
    assert box.sh("head -c 1 f").out == "b" and box.changes() == ["M f"]


def test_the_rules_hold_again_after_an_edit(sbx: Sbx) -> None:
    box = sbx.create("--protect", "src")
    across(box, "echo x > f", lambda: sbx("restore", box, "f"), "")
    box.refused("touch src/new", EACCES, on_host)


@BASES
@pytest.mark.parametrize("verb", [["restore", "src"], ["rollback", "0"]], ids=lambda verb: verb[0])
def test_a_watcher_hears_of_it(sbx: Sbx, base: list[str], verb: list[str]) -> None:
    write_files(Path(), {"src/gone": "old\n"})
    on_host("git add src; git commit -qm more")
    box = sbx.create(*base)
    box.sh("echo x | tee src/numbers.txt src/new; rm src/gone")
    watcher = watch(box, "src")
    sbx(verb[0], box, verb[1])
    assert watcher.stdout
    wanted = {"src modify numbers.txt\n", "src delete new\n", "src create gone\n"}
    while wanted:
        line = watcher.stdout.readline()
        assert line
        wanted.discard(line)
    box.sh("mkdir src/end")
    heard(watcher)
    assert box.changes() == []


def test_a_pause_ends_a_step_that_names_its_programs(sbx: Sbx) -> None:
    box = sbx.create()
    threaded = "import threading; threading.Thread(target=open, args=('b', 'w')).start()"
    script = f'touch a; python3 -c "{threaded}"; printf "\\033[2Jx" > /proc/$$/comm; : > c; read -r _'
    sbx.start("exec", box, "--", "sh", "-ec", script, stdin=subprocess.PIPE)

    def programs() -> set[str]:
        return {name for step in sbx.json("history", box) for name in step["programs"]}

    eventually(lambda: programs() >= {"touch", "python3", "?[2Jx"})
