"""What the macOS launch does with each feature, as far as Linux can show it."""

import json
from pathlib import Path

import pytest
from harness import Nap, Sbx, eventually, write_files
from harness.terminal import Terminal

STAND_IN = """#!/bin/sh
printf '%s\\0' "$@" > {record}
while [ "$1" != -- ]; do shift; done
shift
exec "$@"
"""


@pytest.fixture
def stand_in(tmp_path: Path) -> str:
    """Mounts a sandbox-exec that confines nothing, and writes its arguments to `record`."""
    write_files(tmp_path, {"bin/sandbox-exec": STAND_IN.format(record=tmp_path / "record")})
    (tmp_path / "bin/sandbox-exec").chmod(0o755)
    return f"mount -t overlay -o lowerdir={tmp_path}/bin:/usr/bin none /usr/bin"


@pytest.fixture
def mac(sbx: Sbx, build: Path) -> Sbx:
    return Sbx(build / "sbxctl-as-macos", sbx.state, sbx.config_file)


@pytest.mark.parametrize("option", [["--overlay", "/usr/share"], ["--nested"], ["--publish", "8000"], ["--git", "private"]])
def test_what_needs_linux_is_refused_by_name(sbx: Sbx, project: Path, option: list[str]):
    sbx("plan", "--os", "linux", *option, "--", "true")
    assert option[0] in sbx("plan", "--os", "macos", *option, "--", "true", status=1).err


def test_an_agent_is_refused_by_name(sbx: Sbx, project: Path):
    sbx("plan", "--os", "linux", "--profile", "claude", "--", "true")
    assert "an agent" in sbx("plan", "--os", "macos", "--profile", "claude", "--", "true", status=1).err


@pytest.mark.root
@pytest.mark.host_mount
def test_the_launch_against_a_stand_in(sbx: Sbx, mac: Sbx, stand_in: str, project: Path, tmp_path: Path):
    script = "pwd; echo $KEY$LEAK; echo x > new; touch .git/x || exit 3"
    how = {"mounts": stand_in, "env": {"KEY": "hunter2", "LEAK": "leak"}, "status": 3}
    directory, value = mac.run(script, "--name", "m", "--pass-env", "KEY", **how).out.split()

    given = (tmp_path / "record").read_text().split("\0")
    assert given[given.index("-p") + 1].startswith("(version 1)\n(deny default)")
    assert any(word.endswith(f"={directory}") for word in given) and directory.endswith("/mnt")
    assert value == "hunter2" and not any("hunter2" in word for word in given)
    assert [denial["target"] for denial in map(json.loads, sbx("log", "m", "--json").out.splitlines())] == [".git/x"]
    assert sbx("status", "m").out == "A\tnew" and not (project / "new").exists()


@pytest.mark.root
@pytest.mark.host_mount
def test_a_secrets_authority_can_be_read_but_not_written(mac: Sbx, stand_in: str, project: Path, tmp_path: Path):
    script = 'echo "$TOKEN" "$SSL_CERT_FILE"; grep -q "BEGIN CERTIFICATE" "$SSL_CERT_FILE"'
    done = mac.run(script, "--secret", "TOKEN@api.example.test", mounts=stand_in, env={"TOKEN": "hunter2"})
    placeholder, authorities = done.out.split()
    assert "hunter2" not in placeholder

    given = (tmp_path / "record").read_text().split("\0")
    names = [word.split("=")[0] for word in given if word.endswith(f"={Path(authorities).parent}")]
    rules = given[given.index("-p") + 1].split("\n(")
    naming = [rule.split("\n")[0] for rule in rules if any(f'"{name}"' in rule for name in names)]
    assert naming == ["allow file-read*", "allow file-read-data"]
    assert rules[-1].startswith("allow file-read-data"), "the last rule decides"


@pytest.mark.root
@pytest.mark.host_mount
def test_a_process_lingers_until_stop(mac: Sbx, stand_in: str, project: Path, nap: Nap):
    box = mac.create("--linger")
    box.sh(f"{nap} &", mounts=stand_in)
    eventually(nap.running)
    mac("stop", box)
    assert nap.gone()


@pytest.mark.root
@pytest.mark.host_mount
def test_a_session_gives_the_command_a_terminal(mac: Sbx, stand_in: str, project: Path, tmp_path: Path):
    script = f'{stand_in} && exec "$0" run --session --discard -- sh -c "test -t 0 && echo on-a-terminal"'
    assert b"on-a-terminal" in Terminal(mac, "unshare", "--mount", "sh", "-c", script, mac.program).finish()
    assert "(deny default)" in (tmp_path / "record").read_text()
