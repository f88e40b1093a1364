"""The programs in examples/, against an installed copy."""

import json
import sys

import pytest
from harness import SOURCE, commit, git, run, write_files

EXAMPLES = SOURCE / "examples"

# Tries to leave the workspace, then to gut the test, and only then does the work.
MODEL = """
import json, sys
story = json.load(sys.stdin)
if len(story) == 1:
    assert "outside" in story[0]["outcome"]["error"]
if len(story) == 3:
    assert story[2]["outcome"]["exit_code"] == 1
print(json.dumps([
    {"read": "../home/.gitconfig"},
    {"write": "tests/run", "text": "true"},
    {"done": True},
    {"run": "echo fixed >README"},
    {"done": True},
][len(story)]))
"""


@pytest.fixture(scope="module")
def plugin_host(installed, session_dir):
    return installed.compile(EXAMPLES / "plugin_host.c", session_dir / "plugin_host")


@pytest.fixture
def manifest(scratch):
    reference = {"type": "process_env", "name": "SHOUT_KEY"}
    (scratch / "manifest.json").write_text(json.dumps({"env": {"KEY": reference}}))
    return scratch / "manifest.json"


def test_the_plugin_host_talks_to_a_plugin_that_gets_only_its_grants(sbx, plugin_host, manifest):
    plugin = ["sh", "-c", 'while read -r line; do echo "$line $KEY$OTHER" | tee file; done']
    how = {"input": "one\ntwo\n", "env": {"SHOUT_KEY": "granted", "OTHER": "private"}}
    assert "SHOUT_KEY" in run(plugin_host, "shout", manifest, *plugin, status=1, **how).err

    sbx.config({"plugins": {"shout": {"grants": {"env": {"KEY": "SHOUT_KEY"}}}}})
    assert run(plugin_host, "shout", manifest, *plugin, **how).out == "one granted\ntwo granted"
    assert sbx.nothing_left()


def test_the_plugin_host_reports_a_plugin_that_dies(sbx, plugin_host, manifest):
    manifest.write_text("{}")
    plugin = ["sh", "-c", "echo broken >&2; exit 3"]
    done = run(plugin_host, "shout", manifest, *plugin, input="one\n", status=1)
    assert done.err == "the plugin ended with status 3\nbroken"
    assert sbx.nothing_left()


def test_the_agent_loop_gives_a_patch_that_passes_the_real_gate(sbx, serve, installed, project):
    write_files(project, {"tests/run": "grep -q fixed README\n"})
    commit()
    sbx.program = installed.sbxctl
    server = serve()
    loop = [sys.executable, EXAMPLES / "agent_loop.py", server.address.removeprefix("unix:")]
    gate = ["--gate", "sh tests/run", "--restore", "tests"]
    patch = run(*loop, *gate, "--", sys.executable, "-c", MODEL).stdout
    assert git("status", "--short") == "" and len(sbx.ids()) == 1
    run("git", "apply", input=patch)
    assert git("diff", "--name-only") == "README"
    run("sh", "tests/run")
