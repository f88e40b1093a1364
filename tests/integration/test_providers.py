"""Plans for each provider and platform, and what is particular to each provider."""

import json
import os
import re
import signal
from errno import ENETUNREACH, EROFS
from pathlib import Path
from typing import Any

import pytest
from harness import SOURCE, Nap, Sbx, eventually, free_port, git, write_files
from harness.container import Engine

CONTAINER = ["--provider", "container", "--image", "some/image"]
EGRESS = ["--allow-host", "api.example.test"]


def plan(sbx: Sbx, *options: object, **how: Any) -> Any:
    return sbx("plan", "--json", *options, "--", "echo", "hi", **how).json()


@pytest.mark.parametrize("options, provider, hard", [
    ([], "process", True),
    (EGRESS, "process", True),
    (["--net", "host"], "process", False),
    (["--os", "macos"], "process", True),
    (["--os", "macos", *EGRESS], "process", True),
    (["--os", "macos", "--net", "host"], "process", False),
    (CONTAINER, "container", True),
    ([*CONTAINER, "--net", "host"], "container", False),
    (["--provider", "none"], "none", False),
    (["--os", "windows"], "none", False),
])
def test_the_boundary_table(sbx: Sbx, options: list[str], provider: str, hard: bool):
    found = plan(sbx, *options, "--pass-env", "KEY", env={"KEY": "hunter2"})
    assert (found["provider"], found["hard_net_boundary"]) == (provider, hard)
    assert "KEY" in found["env"] and "hunter2" not in str(found)
    assert sbx.nothing_left()


def test_a_container_is_refused_where_it_cannot_keep_its_word(sbx: Sbx):
    for system in ["macos", "windows"]:
        assert "process" in sbx("plan", "--os", system, *CONTAINER, "--", "true", status=1).err
    sbx.config({"container_engine": ["docker"]})
    assert "--network=none" in plan(sbx, *CONTAINER)["argv"]
    assert "proxy" in sbx("plan", *CONTAINER, *EGRESS, "--", "true", status=1).err


def test_a_missing_engine_starts_nothing(sbx: Sbx):
    sbx.config({"container_engine": ["/no/such/engine"]})
    result = sbx.run("echo ran", *CONTAINER, status=125)
    assert "/no/such/engine" in result.err and result.out == "" and sbx.nothing_left()


def test_the_plan_is_what_runs(sbx: Sbx, project: Path):
    planned = plan(sbx, "--env", "A=b")
    seen = sbx("run", "--env", "A=b", "--", "env").out
    assert sorted(line.split("=")[0] for line in seen.splitlines()) == planned["env"]
    mounted = {line.split()[4] for line in sbx.run("cat /proc/self/mountinfo").out.splitlines()}
    real = {m["dest"] for m in planned["mounts"] if m["kind"] in ("read", "write", "public", "workspace")}
    assert str(project) in real and real <= mounted


HOSTILE = ['x") (allow default) ("', "line\nend;", "back\\slash", "star*", "-D"]


def filled_in(found: Any, scratch: Path) -> str:
    """The profile with each parameter's value in its place, one path a line."""
    argv = found["argv"]
    values = dict(argv[i + 1].split("=", 1) for i, word in enumerate(argv[:-4]) if word == "-D")
    values = {name: value.replace(str(scratch), "$T") for name, value in values.items()}
    text = re.sub(r'\(literal \(param "(P\d+)"\)\) \(subpath \(param "\1"\)\)',
                  lambda match: f"<tree {values[match[1]]!r}>", found["profile"])
    return re.sub(r'\(prefix \(param "(P\d+)"\)\)', lambda match: f"<prefix {values[match[1]]!r}>", text)


@pytest.mark.parametrize("name, options", [("closed", []), ("proxied", EGRESS), ("host", ["--net", "host"])])
def test_the_seatbelt_profile_is_the_golden_one(sbx: Sbx, scratch: Path, tmp_path: Path, name: str, options: list[str]):
    for odd in HOSTILE:
        (tmp_path / odd).mkdir()
    reads = [word for odd in HOSTILE[1:] for word in ("--read", tmp_path / odd)]
    write_files(tmp_path, {"passwd": f"me:x:{os.getuid()}:{os.getgid()}::/:/bin/sh\n"})
    homeless = f"mount --bind {tmp_path}/passwd /etc/passwd"  # or its home would be masked too
    found = plan(sbx, "--os", "macos", *options, *reads, "--write", tmp_path / HOSTILE[0],
                 env={"PATH": "/usr/bin"}, mounts=homeless)
    assert found["argv"][0] == "/usr/bin/sandbox-exec" and found["profile"] in found["argv"]
    assert not any(text in found["profile"] for text in [str(scratch), *HOSTILE])

    golden = SOURCE / f"tests/integration/golden/seatbelt-{name}.txt"
    if os.environ.get("SBX_TEST_REWRITE_GOLDEN"):
        golden.write_text(filled_in(found, scratch))
    assert filled_in(found, scratch) == golden.read_text()


@pytest.mark.host_mount
def test_none_warns_sanitizes_and_cleans_up(sbx: Sbx, project: Path, nap: Nap):
    script = f"echo x > README; cat README; echo $LEAK; setsid sh -c '{nap} &'; touch ~/f $TMPDIR/f"
    result = sbx.run(script, "--provider", "none", "--discard", env={"LEAK": "leak"})
    assert result.out == "x" and "isolates nothing" in result.err
    assert nap.gone() and sbx.nothing_left()
    assert (project / "README").read_text() == "hello\n"
    sbx.run(f"{nap}", "--provider", "none", "--timeout", "200ms", status=124)
    assert "--memory" in sbx.run("true", "--provider", "none", "--memory", "1G", status=125).err


@pytest.mark.host_mount
@pytest.mark.once
def test_none_times_out_a_command_that_stopped_its_init(sbx: Sbx, nap: Nap):
    sbx.run(f"kill -STOP $PPID; {nap}", "--provider", "none", "--timeout", "200ms", status=124)
    assert nap.gone() and sbx.nothing_left()


@pytest.mark.container
def test_a_bad_image_is_sbxs_failure(sbx: Sbx, container: Engine):
    result = sbx("run", "--provider", "container", "--image", "localhost/Not/A/Name", "--", "true", status=125)
    assert "must be lowercase" in result.err
    assert sbx.nothing_left()


@pytest.mark.container
def test_sweep_removes_the_container_of_a_dead_owner(sbx: Sbx, container: Engine, nap: Nap):
    command = sbx.start("run", *sbx.policy, "--", *nap.argv)
    eventually(nap.running)
    assert len(container.containers()) == 1

    # With init stopped, the container cannot notice by itself that its supervisor has died.
    init = int(Path(f"/proc/{nap.pids()[0]}/stat").read_text().split()[3])
    os.kill(init, signal.SIGSTOP)
    for child in Path(f"/proc/{command.pid}/task/{command.pid}/children").read_text().split():
        command.send_signal(signal.SIGSTOP)
        os.kill(int(child), signal.SIGKILL)
    command.kill()
    eventually(lambda: sbx("sweep").status == 0 and sbx.nothing_left())
    assert container.containers() == [] and nap.gone()


@pytest.mark.root
@pytest.mark.container
def test_a_container_gets_out_by_the_proxy_alone(sbx: Sbx, container: Engine, tmp_path: Path):
    port = free_port()
    write_files(tmp_path, {"f": "fetched"})
    sbx.start_program("python3", "-m", "http.server", "-d", tmp_path, "-b", "192.0.2.10", port)
    box = sbx.create("--allow-host", f"api.example.test:{port}")
    eventually(lambda: box.sh(f"wget -qO- http://api.example.test:{port}/f", status=None).out == "fetched")
    assert "403" in box.refused(f"wget -qO- http://other.test:{port}/f", "allow-host")
    box.refused(f"wget -Y off -qO- http://192.0.2.10:{port}/f", ENETUNREACH)


@pytest.mark.container
def test_a_container_sees_the_git_directory_of_a_linked_work_tree(sbx: Sbx, container: Engine, project: Path, tmp_path: Path):
    git("config", "remote.origin.url", "https://user:hunter2@example.test/r")
    git("worktree", "add", "-q", tmp_path / "linked")
    box = sbx.create("--base", tmp_path / "linked")
    seen = box.sh(f"cat {project}/.git/config {project}/.git/worktrees/linked/HEAD").out
    assert "example.test" in seen and "refs/heads/linked" in seen and "hunter2" not in seen
    box.refused(f"touch {project}/.git/x", EROFS)


FAILING_DOCKER = """#!/bin/sh
test "$1" = info && echo answered && echo name=rootless && exit
test "$1" = run && env > {record}/env && cat {state}/sandboxes/*/launch-*/clean-up* > {record}/stored
printf '%s\\n' 'docker: no such image.' "See 'docker run --help'." >&2
exit 125
"""


@pytest.mark.host_mount
def test_the_engine_gets_what_a_pull_needs_and_its_reason_is_shown(sbx: Sbx, tmp_path: Path):
    write_files(tmp_path, {"docker": FAILING_DOCKER.format(record=tmp_path, state=sbx.state)})
    (tmp_path / "docker").chmod(0o755)
    sbx.config({"container_engine": [str(tmp_path / "docker")]})
    needed = {"HTTPS_PROXY": "http://me:hunter2@proxy.test", "no_proxy": "a.test", "SSL_CERT_DIR": "/etc/ssl/certs"}

    assert sbx.run("true", *CONTAINER, env={**needed, "LEAK": "x"}, status=125).err.endswith("docker: no such image")
    given = dict(line.split("=", 1) for line in (tmp_path / "env").read_text().splitlines())
    assert needed.items() <= given.items() and "LEAK" not in given
    stored = (tmp_path / "stored").read_text()
    assert "PATH=" in stored and "hunter2" not in stored
