"""What is shown inside a lasting home leaves nothing there."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Nap, Sbx, eventually, write_files
from harness.processes import processes_of


@pytest.fixture
def shown(home: Path) -> list[str]:
    write_files(home, {".tool/deep/settings": "mine\n"})
    return ["--home", "h", "--read", f"{home}/.tool/deep/settings"]


def test_only_what_the_command_wrote_stays(sbx: Sbx, shown: list[str]):
    assert sbx.run("cat ~/.tool/deep/settings", *shown).out == "mine"
    sbx.run("test ! -e ~/.tool", "--home", "h")
    sbx.run("touch ~/.tool/own", *shown)
    assert sbx.run("ls -A ~/.tool", "--home", "h").out == "own"


def test_the_homes_own_empty_file_stays(sbx: Sbx, shown: list[str]):
    sbx.run("mkdir -p ~/.tool/deep; touch ~/.tool/deep/settings", "--home", "h")
    sbx.run("true", *shown)
    sbx.run("test -f ~/.tool/deep/settings", "--home", "h")


def test_a_mount_outlasts_the_end_of_another_command(sbx: Sbx, shown: list[str]):
    script = "echo; read go; cat ~/.tool/deep/settings"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    commands = [sbx.start("run", *shown, "--", "sh", "-c", script, **pipes) for _ in range(2)]
    for command in commands:
        assert command.stdout and command.stdout.readline()
    assert [command.communicate(b"\n")[0] for command in commands] == [b"mine\n"] * 2
    sbx.run("test ! -e ~/.tool", "--home", "h")


def test_the_next_command_cleans_up_after_a_crash(sbx: Sbx, shown: list[str], nap: Nap):
    command = sbx.start("run", *shown, "--", *nap.argv)
    eventually(nap.running)
    os.kill(*processes_of(sbx.state, "sbx-supervisor"), signal.SIGKILL)
    assert command.wait(30) == 125
    sbx.run("test ! -e ~/.tool", "--home", "h")
