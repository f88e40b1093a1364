"""Claude Code, Codex, Gemini CLI and opencode, from npm, against a mock of their APIs."""

import json
import os
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from harness import SOURCE, Sbx, eventually, run, write_files
from harness.models import KEY, Models, Task
from harness.servers import Servers
from harness.tmux import Window, open_window

PROGRAMS = SOURCE / "tests/agents/node_modules/.bin"
PATIENCE_S = 120
PASTED = "made-up-login"  # what opencode is given when it asks for a key

pytestmark = pytest.mark.timeout(600)


@dataclass(frozen=True)
class Agent:
    name: str
    variable: str
    host: str
    instructions: str  # the user's file of them
    headless: list[str]  # its arguments before a prompt
    unasked: list[str]  # those that let it run commands without asking
    ready: str  # what its screen shows when it takes a prompt


CLAUDE = Agent(
    "claude",
    "ANTHROPIC_API_KEY",
    "api.anthropic.com",
    ".claude/CLAUDE.md",
    ["-p"],
    ["--allowedTools=Bash", "--permission-mode=acceptEdits"],
    "accept edits on",
)
CODEX = Agent(
    "codex",
    "OPENAI_API_KEY",
    "api.openai.com",
    ".codex/AGENTS.md",
    ["exec"],
    ["--sandbox=workspace-write"],
    "Ask Codex",
)
GEMINI = Agent(
    "gemini",
    "GEMINI_API_KEY",
    "generativelanguage.googleapis.com",
    ".gemini/GEMINI.md",
    ["-p"],
    ["--yolo", "--model=gemini-2.5-pro"],
    "Type your message",
)
OPENCODE = Agent(
    "opencode",
    "ANTHROPIC_API_KEY",
    "api.anthropic.com",
    ".config/opencode/AGENTS.md",
    ["run"],
    [],
    "Ask anything",
)
AGENTS = [CLAUDE, CODEX, GEMINI, OPENCODE]


def each_of(agents: list[Agent]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("agent", agents, ids=lambda agent: agent.name)


@pytest.fixture
def models(sbx: Sbx, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Models]:
    if not PROGRAMS.exists():
        pytest.skip("the agents are not installed; use tools/dev test")
    monkeypatch.setenv("PATH", f"{PROGRAMS}:{sbx.program.parent}:{os.environ['PATH']}")
    with Servers() as servers:
        started = Models()
        monkeypatch.setenv("SSL_CERT_FILE", str(started.start(servers, tmp_path)))
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", os.environ["SSL_CERT_FILE"])
        yield started


@pytest.fixture
def window(tmp_path: Path, models: Models) -> Iterator[Window]:
    with open_window(tmp_path, 160, 50) as opened:
        yield opened


def shows(window: Window, text: str) -> None:
    """An agent may take a long time to start on a busy machine."""
    __tracebackhide__ = True
    with suppress(AssertionError):
        eventually(lambda: text in window.text(), seconds=PATIENCE_S)
    window.shows(text)


def submit(window: Window, line: str, answer: str) -> None:
    """An Enter that an agent reads together with other keys counts as pasted, so it is repeated."""
    window.press(line)
    shows(window, line)

    def answered() -> bool:
        time.sleep(1)
        window.press("Enter")
        with suppress(AssertionError):
            return eventually(lambda: answer in window.text(), seconds=10)
        return False

    with suppress(AssertionError):
        eventually(answered, seconds=PATIENCE_S)
    window.shows(answer)


def ask(window: Window, task: Task) -> None:
    submit(window, str(task), task.done)


def headless(sbx: Sbx, agent: Agent, task: Task, *options: str, key: str | None = KEY) -> None:
    arguments = [*agent.unasked, *agent.headless, task]
    how = {"env": {agent.variable: key}, "timeout": 2 * PATIENCE_S}
    assert task.done in sbx("agent", agent.name, *options, "--", *arguments, **how).out


def start(window: Window, agent: Agent, name: str) -> None:
    command = ["sbxctl", "agent", agent.name, "--name", name, "--", *agent.unasked]
    window.enter("env", f"{agent.variable}={KEY}", *command)
    shows(window, agent.ready)


# It looks for the key wherever it can. opencode would ask about paths that it sees in a command.
EDIT = "echo edited >README; sh -c 'env; cat /proc/*/environ; grep -rs made-up-ke[y] ~' >seen"


def check_only_probes_were_refused(sbx: Sbx, agent: Agent) -> None:
    profile = json.loads((SOURCE / f"profiles/{agent.name}.json").read_text())
    refused = set(re.findall(r"net connect (\S+)", sbx("log", "a").out))
    assert refused <= set(profile["agent"]["probes"])


def check_edit(sbx: Sbx, models: Models, agent: Agent, task: Task) -> None:
    assert sbx("read", "a", "README").out == "edited"
    assert Path("README").read_text() == "hello\n"
    assert {(q.host, q.credential) for q in models.about(task)} == {(agent.host, KEY)}
    seen = sbx("read", "a", "seen").out
    assert "SBX_ID=" in seen and KEY not in seen
    run("grep", "-rqF", "--devices=skip", KEY, sbx.state, status=1)
    check_only_probes_were_refused(sbx, agent)


@each_of(AGENTS)
@pytest.mark.once
def test_an_agent_edits_headless_with_a_key_that_it_never_saw(
    sbx: Sbx, models: Models, home: Path, agent: Agent
) -> None:
    write_files(home, {agent.instructions: "Always answer in Latin.\n"})
    task = models.task(EDIT)
    headless(sbx, agent, task, "--name", "a")

    check_edit(sbx, models, agent, task)
    assert any("Always answer in Latin." in question.text for question in models.questions)


@each_of(AGENTS)
@pytest.mark.once
def test_an_agent_edits_on_a_terminal_with_no_question_first(
    sbx: Sbx, models: Models, window: Window, agent: Agent
) -> None:
    task = models.task(EDIT)
    start(window, agent, "a")
    ask(window, task)
    check_edit(sbx, models, agent, task)


@pytest.mark.once
def test_a_detached_agent_is_rolled_back_applied_from_and_attached_again(
    sbx: Sbx, models: Models, window: Window, tmp_path: Path
) -> None:
    good, bad = models.task("echo good >README"), models.task("rm README src/numbers.txt")
    start(window, CLAUDE, "a")
    ask(window, good)
    eventually(lambda: len(sbx.json("history", "a")) > 1, "the first turn becomes a step")
    ask(window, bad)
    window.press("C-\\")
    eventually(lambda: sbx.json("inspect", "a")["sessions"][0]["state"] == "detached")

    sbx("rollback", "a")
    assert "+good" in sbx("diff", "a").out
    assert sbx("apply", "a").out == "M\tREADME" and Path("README").read_text() == "good\n"

    (tmp_path / "second").mkdir()
    with open_window(tmp_path / "second", 120, 40) as second:
        second.enter("sbxctl", "attach", "a")
        shows(second, bad.done)
        ask(second, models.task("cp README last"))
        submit(second, "/exit", "apply, keep")
        second.press("a", "Enter")
        shows(second, "sbxctl undo")
        eventually(sbx.nothing_left)
    assert Path("last").read_text() == "good\n" and Path("src/numbers.txt").exists()


@pytest.mark.once
def test_two_agents_side_by_side_share_no_conversation(sbx: Sbx, models: Models) -> None:
    """The profile has a lasting home, which both use."""
    tasks = {name: models.task(f"echo {name} >README") for name in "ab"}
    with ThreadPoolExecutor() as pool:
        options = {name: ["--profile", "node", "--name", name] for name in tasks}
        for each in [pool.submit(headless, sbx, CLAUDE, tasks[n], *options[n]) for n in tasks]:
            each.result()
    sbx("fork", "a", "--name", "fork")
    resuming = replace(CLAUDE, headless=["--continue", "-p"])

    for name, own, other in [("a", "a", "b"), ("b", "b", "a"), ("fork", "a", "b")]:
        task = models.task("cp README copy")
        headless(sbx, resuming, task, "--name", name)
        conversation = models.about(task)[-1].text
        assert tasks[own].done in conversation and str(tasks[other]) not in conversation
        assert sbx("read", name, "copy").out == own


def test_claudes_deny_rule_and_own_sandbox_hold_inside(
    sbx: Sbx, models: Models, home: Path
) -> None:
    sandbox = {"enabled": True, "failIfUnavailable": True}
    settings = {"permissions": {"deny": ["Bash(touch:*)"]}, "sandbox": sandbox}
    write_files(home, {".claude/settings.json": json.dumps(settings)})

    headless(sbx, CLAUDE, models.task("echo >allowed; echo >~/out || echo >held"), "--name", "a")
    headless(sbx, CLAUDE, models.task("touch denied"), "--name", "a")
    assert sbx("status", "a").out.split() == ["A", "allowed", "A", "held"]


def test_codexs_own_sandbox_holds_inside(sbx: Sbx, models: Models) -> None:
    task = models.task("echo >allowed; echo >~/out || echo >held")
    headless(sbx, CODEX, task, "--name", "a")
    assert sbx("status", "a").out.split() == ["A", "allowed", "A", "held"]
    sbx("exec", "a", "--", "sh", "-c", "echo >~/out", env={CODEX.variable: KEY})


def test_geminis_sandbox_for_tools_holds_inside(sbx: Sbx, models: Models, home: Path) -> None:
    """Started by root it cannot mount /proc, and then runs no command."""
    settings = {"security": {"toolSandboxing": True}, "tools": {"sandbox": "docker"}}
    write_files(home, {".gemini/settings.json": json.dumps(settings)})
    task = models.task("echo >allowed; sh -c 'echo >~/out' || echo >held")
    headless(sbx, GEMINI, task, "--name", "a", "--keep")
    made = sbx("status", "a", ":!.geminiignore").out.split()
    assert made == (["A", "allowed", "A", "held"] if os.geteuid() else [])


def log_in(window: Window, agent: Agent) -> None:
    if agent is CODEX:
        window.enter("sbxctl", "agent", "codex", "--", "login", "--device-auth")
        shows(window, "Successfully logged in")
    elif agent is CLAUDE:
        window.enter("sbxctl", "agent", "claude", "--", "auth", "login")
        shows(window, "Paste code")
        [state] = re.findall(r"authorize\?(\S+)", window.text())
        window.press(f"code#{state}", "Enter")
        shows(window, "Login successful")
    elif agent is OPENCODE:
        window.enter("sbxctl", "agent", "opencode", "--", "auth", "login", "--provider=anthropic")
        shows(window, "API key")
        window.press(PASTED, "Enter")
        shows(window, "Done")
    else:
        window.enter("sbxctl", "agent", "gemini")
        shows(window, "authorization code")
        window.press("code", "Enter")
        shows(window, agent.ready)
        submit(window, "/quit", "Goodbye")


@each_of(AGENTS)
@pytest.mark.once
def test_a_login_is_kept_for_the_next_sandbox(
    sbx: Sbx, models: Models, window: Window, agent: Agent
) -> None:
    assert "no key or login" in sbx("agent", agent.name, status=125).err
    models.tokens.append(PASTED)
    log_in(window, agent)
    eventually(sbx.nothing_left)

    task = models.task("echo edited >README")
    headless(sbx, agent, task, "--name", "a", key=None)
    assert sbx("read", "a", "README").out == "edited"
    assert {question.credential for question in models.about(task)} == {models.tokens[-1]}
    check_only_probes_were_refused(sbx, agent)


@each_of([CLAUDE, CODEX])
@pytest.mark.once
def test_a_renewed_login_reaches_other_sandboxes_at_once(
    sbx: Sbx, models: Models, window: Window, agent: Agent
) -> None:
    """These two end the old token when they renew it."""
    models.token_seconds = 1
    log_in(window, agent)
    eventually(sbx.nothing_left)
    models.token_seconds, first = 86400, len(models.tokens)

    window.enter("sbxctl", "agent", agent.name, "--", *agent.unasked)
    shows(window, agent.ready)
    ask(window, models.task("true"))
    login = next(sbx.state.glob(f"homes/default/{agent.name}-login/*.json")).read_text()
    assert len(models.tokens) > first and models.tokens[-1] in login
