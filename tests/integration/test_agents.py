"""`agent`, with a shell standing in for each agent's program. test_agents_real.py has real ones."""

import json
import os
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from harness import Nap, Result, Sbx, eventually, fingerprint, git, write_files
from harness.terminal import Terminal

KEY = "made-up-key-7f3a9c1e5b2d4086"
WITH_KEYS = dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"], KEY)
NAMES = ["claude", "codex", "gemini", "opencode"]
LOGIN = "~/.codex/auth.json"

Agent = Callable[..., Result]


@pytest.fixture
def agent(sbx: Sbx, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Agent:
    """agent(NAME, SCRIPT, OPTION...). Unless `env` is given, it has a key."""
    for name in NAMES:
        write_files(tmp_path, {f"bin/{name}": '#!/bin/sh -e\neval "$1"\n'})
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    def start(name: str, script: str, *options: object, **how: Any) -> Result:
        __tracebackhide__ = True
        return sbx("agent", name, *options, "--", script, **{"env": WITH_KEYS, **how})

    return start


def log_in(sbx: Sbx, script: str, *options: object) -> None:
    """The word of the login's command lets it start without a login."""
    sbx("agent", "codex", *options, "--", script, "login")


@pytest.mark.parametrize("name", NAMES)
def test_an_agent_gets_a_placeholder_private_git_and_namespaces(agent: Agent, name: str) -> None:
    script = "env; git commit -q --allow-empty -m inside; unshare --user true"
    out = agent(name, script, "--discard").out
    assert "_API_KEY=sbx-placeholder-" in out and KEY not in out
    assert "inside" not in git("log", "--format=%s")


def test_what_an_agent_lacks_is_one_line_with_the_cure(sbx: Sbx, agent: Agent) -> None:
    write_files(Path(), {".env": "SECRET=1"})
    missing = agent("codex", "true", env={"PATH": "/usr/bin:/bin"}, status=125).err
    assert missing.endswith("`npm install -g @openai/codex`") and "\n" not in missing
    keyless = agent("codex", "true", env={"OPENAI_API_KEY": ""}, status=125).err
    assert "CODEX_API_KEY" in keyless and "-- login --device-auth`" in keyless
    assert "\n" not in keyless and sbx.nothing_left()

    assert "did you mean 'claude'" in agent("claud", "true", status=125).err
    assert "claude, codex, gemini, opencode" in agent("node", "true", status=125).err
    assert "one agent" in agent("claude", "true", "--profile", "codex", status=125).err
    assert "after --" in sbx("agent", "claude", "-p", "hello", status=125).err
    assert "needs its AGENT" in sbx("agent", status=125).err


def test_on_a_terminal_an_agent_starts_without_a_login(sbx: Sbx, agent: Agent) -> None:
    screen = Terminal(sbx, sbx.program, "agent", "gemini", "--", "echo start''ed").finish()
    assert b"GEMINI_API_KEY" in screen and b"started" in screen


def test_on_a_terminal_a_missing_agent_is_one_line(sbx: Sbx) -> None:
    terminal = Terminal(sbx, sbx.program, "agent", "codex", env={"PATH": "/usr/bin:/bin"})
    screen = terminal.finish(125)
    assert b"npm install" in screen and screen.count(b"sbxctl: ") == 1


def test_rollback_needs_no_operand(sbx: Sbx, agent: Agent) -> None:
    agent("claude", "echo >first", "--name", "a")
    agent("claude", "echo >second", "--name", "a")
    assert sbx("rollback").out == "D\tsecond"


def test_an_option_decides_how_a_key_enters(sbx: Sbx, agent: Agent) -> None:
    assert "--pass-env" in agent("codex", "true", "--net", "host", status=125).err
    passed = ["--net", "host", "--pass-env", "OPENAI_API_KEY"]
    assert agent("codex", "echo $OPENAI_API_KEY", *passed).out == KEY

    agent("codex", "true", "--secret", "OPENAI_API_KEY@other.test", "--keep", "--name", "a")
    assert sbx.json("inspect", "a")["policy"]["secret"] == ["OPENAI_API_KEY@other.test:443"]


def test_the_users_settings_show_and_their_login_and_history_do_not(
    agent: Agent, home: Path
) -> None:
    shown = ["CLAUDE.md", "skills/own/SKILL.md", "hooks/check"]
    private = [".credentials.json", "history.jsonl", "projects/p/c.jsonl", "skills/own/.env"]
    write_files(home / ".claude", {name: "text" for name in [*shown, *private]})
    write_files(home, {"dotfiles/linked/SKILL.md": "text", "diary": "private", ".ssh/id": "private"})
    (home / ".claude/hooks/check").chmod(0o755)
    (home / ".claude/skills/linked").symlink_to("../../dotfiles/linked")
    (home / ".claude/skills/masked").symlink_to(home / ".ssh")
    (home / ".claude/skills/own/deep").symlink_to(home / "diary")
    (home / ".claude/skills/loop").symlink_to("loop")
    before = fingerprint(home)

    script = "cd ~/.claude; find -L . -type f; test -x hooks/check; echo >CLAUDE.md; rm -r skills"
    found = agent("claude", script).out.replace("./", "").split()
    assert set(found) - {"settings.json"} == {*shown, "skills/linked/SKILL.md", ".claude.json"}
    assert fingerprint(home) == before


def test_a_project_cannot_lead_the_settings_to_another_file(agent: Agent, home: Path) -> None:
    write_files(home, {"diary": "private", ".claude/rules/r.md": ""})
    Path("skill").symlink_to(home / "diary")
    (home / ".claude/CLAUDE.md").symlink_to(Path("skill").absolute())
    (home / ".claude/RULES.md").symlink_to(Path("README").absolute())
    assert agent("claude", "cat ~/.claude/*.md", status=1).out == "hello"


def test_settings_follow_the_users_until_the_sandbox_changes_them(
    sbx: Sbx, agent: Agent, home: Path
) -> None:
    names = ["alone.md", "changed.md", "gone.md", "removed.md"]
    write_files(home / ".codex", dict.fromkeys(names, "old\n"))
    agent("codex", "cd ~/.codex; echo own >changed.md; rm removed.md", "--keep", "--name", "a")
    write_files(home / ".codex", dict.fromkeys([*names, "added.md"], "new\n"))
    (home / ".codex/gone.md").unlink()

    sbx("fork", "a", "--name", "b", env=WITH_KEYS)
    for name in "ab":
        out = agent("codex", "cd ~/.codex; grep . *.md", "--name", name).out
        assert out.split() == ["added.md:new", "alone.md:new", "changed.md:own"]


def test_a_sandbox_cannot_lead_the_copying_out_of_its_home(
    agent: Agent, home: Path, tmp_path: Path
) -> None:
    (tmp_path / "outside").mkdir()
    agent("codex", f"ln -s {tmp_path}/outside ~/.codex/skills", "--keep", "--name", "a")
    write_files(home / ".codex", {"skills/s.md": "text", "rules/r": "text"})
    agent("codex", "test -f ~/.codex/rules/r", "--name", "a")
    assert not any((tmp_path / "outside").iterdir())


def test_mcp_entries_show_without_their_credentials(agent: Agent, home: Path) -> None:
    server = {
        "command": "serve",
        "args": ["--api-key", "hunter2a", "--token=hunter2b", "pg://me:hunter2c@db/x", "--port=1"],
        "env": {"ODD_NAME": "hunter2d", "PIN": "1234", "TOKEN": "${TOKEN}", "RETRIES": "3"},
        "url": "https://example.test/mcp?api_key=hunter2e&x=1",
        "headers": {"X": "hunter2f", "Authorization": "Bearer ${TOKEN}"},
    }
    state = {
        "primaryApiKey": "hunter2g",
        "mcpServers": {"s": server},
        "projects": {os.getcwd(): {"mcpServers": {"here": server}}, "/other": {"mcpServers": {}}},
    }
    deny = ["Bash(gh auth token:*)", "Bash(* --token *)", "Read(./secret=values/**)"]
    allow = ['Bash(curl -H "Authorization: Bearer hunter2h")', f"Bash(x ghp_hunter2{'i' * 20})"]
    env = {"ANTHROPIC_AUTH_TOKEN": "hunter2j", "ANTHROPIC_MODEL": "opus", "DISABLE_TELEMETRY": "1"}
    settings = {"permissions": {"deny": deny, "allow": allow}, "env": env}
    cut = json.dumps(state)[:-1] + ', "history": "\\ud83d"}'
    write_files(home, {".claude.json": cut, ".claude/settings.json": json.dumps(settings)})

    result = agent("claude", "jq -s . ~/.claude/.claude.json ~/.claude/settings.json")
    assert "hunter2" not in result.out + result.err and "mcpServers/s/env/ODD_NAME" in result.err
    state, settings = result.json()
    assert list(state["projects"]) == [os.getcwd()]
    assert state["projects"][os.getcwd()]["mcpServers"]["here"] == state["mcpServers"]["s"]
    assert state["mcpServers"]["s"] == {
        "command": "serve",
        "args": ["--api-key", "REMOVED", "--token=REMOVED", "pg://me:REMOVED@db/x", "--port=1"],
        "env": {"TOKEN": "${TOKEN}", "RETRIES": "3"},
        "url": "https://example.test/mcp?api_key=REMOVED&x=1",
        "headers": {"Authorization": "Bearer ${TOKEN}"},
    }
    assert settings["permissions"]["deny"] == deny
    assert settings["env"] == {"ANTHROPIC_MODEL": "opus", "DISABLE_TELEMETRY": "1"}


def test_a_token_in_the_path_of_a_url_stays_out(agent: Agent, home: Path) -> None:
    def settings(token: str) -> dict[str, object]:
        servers = {
            "hosted": {"url": f"https://mcp.test/api/s/{token}/mcp?x=1"},
            "bridged": {"args": ["-c", f"bridge 'http://a.test/{token}' https://b.test/{token}"]},
            "plain": {"url": "https://mcp.test/v1/CompanyInternalTools/mcp"},
            "local": {"command": "/opt/x7Kq2mZ9pL4vB8nR/httpd"},
        }
        return {"mcpServers": servers}

    write_files(home, {".claude.json": json.dumps(settings("a1B2c3D4e5F6g7H8"))})
    result = agent("claude", "jq '{mcpServers}' ~/.claude/.claude.json")
    assert result.json() == settings("token-withheld-by-sbx")
    assert "mcpServers/hosted/url" in result.err and "plain" not in result.err


def test_settings_keep_their_meaning_in_each_format(agent: Agent, home: Path) -> None:
    toml = (
        'model = "caf\\u00e9 \\U0001F600"\r\nlimit = 1_000 # a comment\r\nmask = 0o17\r\n'
        "lines = '''one\r\ntwo'''\r\n"
        "ratio = -1.5e3\r\ncheck_for_update_on_startup = true\r\n"
        '[mcp_servers."a.b"]\r\nargs = ["x", +2]\r\n[[skills.config]]\r\nenabled = false\r\n'
    )
    jsonc = '// a comment\r\n{"url": "https://x/*y*/", /* another */ "list": [1, ",]",],\r\n}'
    files = {"elsewhere/config.toml": toml, ".config/opencode/opencode.jsonc": jsonc}
    write_files(home, {name: b"\xef\xbb\xbf" + text.encode() for name, text in files.items()})

    moved = {**WITH_KEYS, "CODEX_HOME": home / "elsewhere"}
    inside = tomllib.loads(agent("codex", "cat ~/.codex/config.toml", env=moved).out)
    assert inside == {**inside, **tomllib.loads(toml)}
    inside = agent("opencode", "cat ~/.config/opencode/opencode.jsonc").json()
    assert inside == {"url": "https://x/*y*/", "list": [1, ",]"]}


def test_settings_that_cannot_be_read_stop_the_agent(sbx: Sbx, agent: Agent, home: Path) -> None:
    write_files(home, {".claude/settings.json": '{\n"env": {"KEY": hunter2}}'})
    error = agent("claude", "true", status=125).err
    assert "settings.json: line 2" in error and "hunter2" not in error and sbx.nothing_left()

    write_files(home, {".claude/settings.json": "", ".claude/plugins/big": ""})
    os.truncate(home / ".claude/plugins/big", 2 << 30)
    assert "1 GiB" in agent("claude", "true", status=125).err
    (home / ".claude/plugins/big").unlink()
    agent("claude", "true")


@pytest.mark.parametrize("write", [f">{LOGIN}", f">~/new; mv ~/new {LOGIN}"])
def test_a_login_is_shared_by_one_agents_sandboxes_that_have_no_key(
    sbx: Sbx, agent: Agent, home: Path, write: str
) -> None:
    write_files(home, {".codex/auth.json": "the host's"})
    log_in(sbx, f"! cat {LOGIN}; echo first {write}", "--keep", "--name", "a")
    assert agent("codex", f"cat {LOGIN}; echo second {write}", "--empty", env={}).out == "first"
    assert agent("codex", f"cat {LOGIN}", "--name", "a", env={}).out == "second"

    assert "second" not in agent("codex", f"cat {LOGIN}; test ! -e /run/sbx/login").out
    agent("codex", "true", "--plugin", "other", env={}, status=125)
    agent("opencode", "true", env={}, status=125)


def test_logging_out_or_removing_the_home_ends_a_login(sbx: Sbx, agent: Agent) -> None:
    log_in(sbx, f"echo token >{LOGIN}")
    agent("codex", f"rm {LOGIN}", env={})
    agent("codex", "true", env={}, status=125)

    log_in(sbx, f"echo token >{LOGIN}", "--keep", "--name", "a")
    sbx("homes", "--remove", "codex-login")
    agent("codex", "true", env={}, status=125)
    sbx("exec", "a", "--", "sh", "-c", f"! cat {LOGIN}")


def test_a_login_outlasts_a_sandbox_that_is_destroyed_while_it_runs(
    sbx: Sbx, agent: Agent, nap: Nap
) -> None:
    log_in(sbx, f"echo token >{LOGIN}")
    running = sbx.start("agent", "codex", "--name", "a", "--", nap)
    eventually(nap.running)
    sbx("destroy", "a")
    running.wait()
    assert agent("codex", f"cat {LOGIN}", env={}).out == "token"


def test_only_a_plain_file_of_the_home_becomes_the_login(
    sbx: Sbx, agent: Agent, tmp_path: Path
) -> None:
    write_files(tmp_path, {"outside/auth.json": "the host's"})
    log_in(sbx, f"rm -r ~/.codex; ln -s {tmp_path}/outside ~/.codex", "--keep", "--name", "a")
    log_in(sbx, "true", "--name", "a")
    log_in(sbx, f"ln -sf {tmp_path}/outside/auth.json {LOGIN}")
    log_in(sbx, f"rm {LOGIN}; mkfifo {LOGIN}")
    agent("codex", "true", env={}, status=125)
    assert (tmp_path / "outside/auth.json").read_text() == "the host's"


def test_the_disk_limit_counts_conversations_beside_a_lasting_home(agent: Agent) -> None:
    script = "for n in 1 2 3; do head -c 1M /dev/zero >~/.claude/$n; done; sleep 100"
    result = agent("claude", script, "--home", "h", "--disk", "2M", "--json", status=None)
    assert result.json()["limit"] == "disk"


@pytest.mark.parametrize("options", [[], ["--profile", "node"], ["--home", "h"], ["--read", "/"]])
def test_conversations_belong_to_the_sandbox_whatever_its_home(
    sbx: Sbx, agent: Agent, home: Path, options: list[str]
) -> None:
    write_files(home, {".claude/host's": ""})
    say = "echo $SBX_ID >>~/.claude/said; test ! -e ~/.claude/host?s; wc -l <~/.claude/said"
    assert agent("claude", say, *options, "--keep", "--name", "a").out == "1"
    assert agent("claude", say, *options, "--name", "a").out == "2"
    assert agent("claude", say, *options).out == "1"

    sbx("fork", "a", "--name", "b")
    sbx("fork", "a", "--clean", "--name", "c")
    assert [agent("claude", say, "--name", name).out for name in "bca"] == ["3", "1", "3"]


def test_going_on_in_a_sandbox_drops_no_option_and_no_work(sbx: Sbx, agent: Agent) -> None:
    agent("claude", "echo >first", "--name", "a")
    assert "protect" in agent("claude", "true", "--name", "a", "--protect", "x", status=125).err
    assert "sbxctl fork a --profile codex" in agent("codex", "true", "--name", "a", status=125).err
    agent("claude", "true", "--name", "a", "--discard", status=125)

    sbx("fork", "a", "--profile", "codex", "--name", "b", env=WITH_KEYS)
    agent("codex", f"test -f first; grep placeholder {LOGIN}", "--name", "b")
    agent("claude", "echo >second", "--name", "a", "--apply")
    assert Path("first").exists() and Path("second").exists() and len(sbx.ids()) == 2


OWN_AGENT = {
    "program": "sh",
    "keys": ["OWN_KEY@api.example.test"],
    "env": {"OWN_DIR": "${HOME}/.own"},
    "conversations": [".own"],
    "settings": [{"to": ".own/key.json", "format": "json", "with_key": {"key": "${KEY}"}}],
}


def test_the_config_adds_an_agent_or_builds_on_one(sbx: Sbx, agent: Agent) -> None:
    more = {"profile": "claude", "env": {"MORE": "more"}}
    sbx.config({"profiles": {"own": {"agent": OWN_AGENT}, "more": more}})

    script = 'test "$(jq -r .key $OWN_DIR/key.json)" = $OWN_KEY; echo $OWN_KEY'
    out = sbx("agent", "own", "--", "-ec", script, env={"OWN_KEY": KEY}).out
    assert out.startswith("sbx-placeholder-")
    for _ in range(2):
        assert agent("more", "echo $MORE", "--keep", "--name", "a").out == "more"

    listed = {row["name"]: (row["agent"], row["source"]) for row in sbx.json("profiles")}
    assert listed["own"] == ("sh", "config") and listed["more"] == ("claude", "config")
    assert listed["agent"] == (None, "shipped") and listed["codex"] == ("codex", "shipped")


@pytest.mark.parametrize(
    "change, complaint",
    [
        ({"program": None}, "program: expected a string"),
        ({"keys": ["OWN_KEY"]}, "NAME@HOST"),
        ({"conversations": ["../out"]}, "path from the home"),
        ({"conversations": []}, "none of the agent's directories"),
        ({"settings": [{"from": ["relative"], "to": ".own", "copy": ["*"]}]}, "does not start"),
        ({"setings": []}, "settings"),
    ],
)
def test_a_bad_agent_is_refused(sbx: Sbx, change: dict[str, Any], complaint: str) -> None:
    sbx.config({"profiles": {"own": {"agent": {**OWN_AGENT, **change}}}})
    assert complaint in sbx("agent", "own", status=125).err


def test_a_manifest_cannot_bring_an_agent(sbx: Sbx, tmp_path: Path) -> None:
    for manifest in [{"agent": OWN_AGENT}, {"profile": "claude"}]:
        (tmp_path / "m.json").write_text(json.dumps(manifest))
        assert "manifest" in sbx.run("true", "--manifest", tmp_path / "m.json", status=125).err
    sbx.run("true", "--profile", "claude")


def test_settings_that_are_masked_for_a_token_enter_without_it(agent: Agent, home: Path) -> None:
    settings = '{"model": "mine", "env": {"ANTHROPIC_AUTH_TOKEN": "hunter2"}}'
    write_files(home, {".claude/settings.json": settings})
    inside = agent("claude", "cat ~/.claude/settings.json").out
    assert "mine" in inside and "hunter2" not in inside


def test_each_of_codexs_profiles_enters_without_its_credentials(agent: Agent, home: Path) -> None:
    text = 'model = "mine"\n[mcp_servers.s]\nenv = { TOKEN = "hunter2" }\n'
    names = ["fast.config.toml", "work.config.toml"]
    write_files(home / ".codex", {**dict.fromkeys(names, text), "other.toml": text})
    assert agent("codex", "cd ~/.codex; grep -l mine *.toml").out.split() == names
    agent("codex", "grep -r hunter2 ~", status=1)


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_scripts_and_documents_beside_the_settings_show(agent: Agent, home: Path, name: str) -> None:
    names = ["docs/style.md", "guard.js", "guard.mjs", "guard.py", "guard.sh", "scripts/guard"]
    write_files(home / f".{name}", dict.fromkeys(names, "text"))
    agent(name, f"cd ~/.{name}; cat {' '.join(names)}")


@pytest.mark.parametrize("make", ["ln -s $PWD/README", "mkdir", "mkfifo"])
def test_only_a_plain_file_reaches_other_sandboxes_as_the_login(
    sbx: Sbx, agent: Agent, make: str
) -> None:
    log_in(sbx, f"{make} /run/sbx/login/auth.json")
    agent("codex", "true", env={}, status=125)
    log_in(sbx, f"echo token >{LOGIN}")
    assert agent("codex", f"cat {LOGIN} README", env={}).out == "token\nhello"


@pytest.mark.parametrize("kind", ["wellknown", "wellkn\\u006fwn"])
def test_a_login_that_would_bring_opencode_settings_is_refused(
    sbx: Sbx, agent: Agent, kind: str
) -> None:
    def store(kind: str) -> None:
        entry = f'{{"https://example.test": {{"type": "{kind}"}}}}'
        script = f"printf %s '{entry}' >~/.local/share/opencode/auth.json"
        sbx("agent", "opencode", "--", script, "auth")

    store("api")
    agent("opencode", "true", "--empty", env={})
    store(kind)
    assert "--remove opencode-login" in agent("opencode", "true", "--empty", env={}, status=125).err
    sbx("homes", "--remove", "opencode-login")
    store("api")


def test_the_question_names_what_changed_after_a_diff_and_then_applies(
    sbx: Sbx, agent: Agent
) -> None:
    script = "echo one >tool; echo wait''ing; read line; echo two >tool"
    command = ["agent", "claude", "--name", "a", "--", script]
    terminal = Terminal(sbx, sbx.program, *command, env={"ANTHROPIC_API_KEY": KEY})
    terminal.expect("waiting")
    assert "+one" in sbx("diff", "a").out
    terminal.type("\n")
    terminal.expect("changed since the last diff: tool")
    terminal.expect("apply, keep")
    terminal.type("a\n")
    assert terminal.finish().count(b"since the last diff") == 1
    assert Path("tool").read_text() == "two\n"


def test_a_refused_host_that_the_agent_only_probes_is_named_so(sbx: Sbx) -> None:
    own = {**OWN_AGENT, "probes": ["other.test:80"]}
    sbx.config({"profiles": {"own": {"agent": own}}})
    script = "curl -s http://other.test/; curl -s http://notexample.test/; true"
    lines = sbx("agent", "own", "--", "-c", script, env={"OWN_KEY": KEY}).err.splitlines()
    assert ["which own works without" in line for line in lines] == [True, False]


def test_going_on_drops_no_option_that_names_a_default(agent: Agent) -> None:
    agent("claude", "true", "--keep", "--name", "a")
    agent("claude", "true", "--name", "a", "--git", "private")
    assert "whose git is not" in agent("claude", "true", "--name", "a", "--git", "readonly", status=125).err
