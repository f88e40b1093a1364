"""Runs sbxctl as a user would."""

from __future__ import annotations

import errno
import json
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .namespaces import with_private_mounts

Argument = object  # bytes as they are, anything else through str()

# What dash and busybox's shell say in place of strerror(ENOENT), when a redirection fails.
SHELL_ENOENT = ["no such file", "directory nonexistent", "nonexistent directory"]


def _argv(args: Sequence[Argument]) -> list[str]:
    return [os.fsdecode(arg) if isinstance(arg, bytes) else str(arg) for arg in args]


def _environment(changes: Mapping[str, Argument] | None) -> dict[str, str]:
    merged: dict[str, Argument] = dict(os.environ)
    merged.update(changes or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


@dataclass(frozen=True)
class Result:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def out(self) -> str:
        """stdout as text without its last newlines, as $(...) gives it."""
        return os.fsdecode(self.stdout).rstrip("\n")

    @property
    def err(self) -> str:
        return os.fsdecode(self.stderr).rstrip("\n")

    def json(self) -> Any:
        return json.loads(self.stdout)

    def reports(self, error: int) -> bool:
        """Whether stderr holds the text of that errno."""
        texts = SHELL_ENOENT if error == errno.ENOENT else [os.strerror(error).lower()]
        return any(text in self.err.lower() for text in texts)


def run(
    *args: Argument,
    status: int | None = 0,
    input: str | bytes = b"",
    env: Mapping[str, Argument] | None = None,
    cwd: Path | None = None,
    mounts: str | None = None,
    timeout: float = 120,
) -> Result:
    """
    Runs a program and checks its status, unless that is None. `env` adds to the environment, where
    None unsets. `mounts` is shell text that runs first, in a mount namespace for this call alone.
    """
    __tracebackhide__ = True
    argv = _argv(args)
    done = subprocess.run(
        (with_private_mounts(mounts) if mounts else []) + argv,
        input=os.fsencode(input),
        env=_environment(env),
        cwd=cwd,
        capture_output=True,
        timeout=timeout,
        check=False,
    )
    result = Result(done.returncode, done.stdout, done.stderr)
    if status is not None and result.status != status:
        raise AssertionError(
            f"status {result.status}, not {status}, from {argv}\n"
            f"stdout: {result.stdout[-2000:].decode(errors='replace')}\n"
            f"stderr: {result.stderr[-4000:].decode(errors='replace')}"
        )
    return result


def on_host(script: str, **how: Any) -> Result:
    """`sh -ec SCRIPT`, in no sandbox."""
    __tracebackhide__ = True
    return run("sh", "-ec", script, **how)


class Sbx:
    """One test's sbxctl. Keyword arguments are those of run()."""

    def __init__(self, program: Path, state: Path, config_file: Path) -> None:
        self.program = program
        self.state = state
        self.config_file = config_file
        self.policy: list[str] = []  # added by create() and run()
        self.base_config: dict[str, Any] = {}  # added by config()
        self._started: list[subprocess.Popen[Any]] = []

    def __call__(self, *args: Argument, **how: Any) -> Result:
        __tracebackhide__ = True
        return run(self.program, *args, **how)

    def json(self, verb: str, *args: Argument, **how: Any) -> Any:
        __tracebackhide__ = True
        return self(verb, "--json", *args, **how).json()

    def run(self, script: str, *options: Argument, **how: Any) -> Result:
        """`sbxctl run OPTIONS -- sh -ec SCRIPT`"""
        __tracebackhide__ = True
        return self("run", *self.policy, *options, "--", "sh", "-ec", script, **how)

    def create(self, *options: Argument, **how: Any) -> Sandbox:
        __tracebackhide__ = True
        return Sandbox(self, self("create", *self.policy, *options, **how).out)

    def start(self, *args: Argument, **popen: Any) -> subprocess.Popen[Any]:
        """Starts sbxctl in the background. It is killed when the test ends."""
        return self.start_program(self.program, *args, **popen)

    def start_program(self, *args: Argument, **popen: Any) -> subprocess.Popen[Any]:
        """The same for any program, such as a mock server."""
        popen.setdefault("stdin", subprocess.DEVNULL)
        popen["env"] = _environment(popen.get("env"))
        self._started.append(subprocess.Popen(_argv(args), **popen))
        return self._started[-1]

    def config(self, config: Mapping[str, Any]) -> None:
        """Writes the default config file."""
        self.config_file.parent.mkdir(parents=True, exist_ok=True)
        self.config_file.write_text(json.dumps({**self.base_config, **config}))

    def ids(self) -> list[str]:
        return [sandbox["id"] for sandbox in self.json("list")]

    def nothing_left(self) -> bool:
        return not any(self.state.glob("sandboxes/*")) and not self.ids()

    def close(self) -> None:
        for process in self._started:
            process.kill()
            process.wait()
        if ids := [path.name for path in self.state.glob("sandboxes/*")]:
            env = {"SBX_STATE_DIR": self.state, "XDG_CONFIG_HOME": self.config_file.parents[1]}
            self("destroy", *ids, status=None, cwd=Path("/"), env=env)


@dataclass(frozen=True)
class Sandbox:
    """Formats as its id, so it can be passed as an argument."""

    sbx: Sbx
    id: str

    def __str__(self) -> str:
        return self.id

    def sh(self, script: str, *options: Argument, **how: Any) -> Result:
        """`sbxctl exec ID OPTIONS -- sh -ec SCRIPT`"""
        __tracebackhide__ = True
        return self.sbx("exec", self, *options, "--", "sh", "-ec", script, **how)

    def refused(
        self,
        script: str,
        cause: int | str,
        allowed: Callable[[str], Result] | None = None,
        **how: Any,
    ) -> str:
        """
        Checks that the script starts and then fails for that cause. Returns its stderr.

        `cause` is an errno whose text must be in stderr, or the rule of a denial that this command
        must add to the log. `allowed`, such as `on_host` or another sandbox's `sh`, then runs the
        same script, which must succeed. ENOENT needs it, since a mistyped path gives ENOENT too.
        """
        __tracebackhide__ = True
        if cause == errno.ENOENT and not allowed:
            raise TypeError("a refusal by ENOENT needs `allowed`, to show that the path exists")
        report = self.sh(script, "--json", status=None, **how).json()
        assert "exit_code" in report, f"did not start: {script}\n{report}"
        # A command that a signal ended has no exit code.
        result = Result(report["exit_code"] or 0, b"", report["stderr"].encode())
        rules = [denial["rule"] for denial in report["denials"]]

        failed = 0 < result.status < 124 or result.status == 128  # 128 is how git fails
        shown = result.reports(cause) if isinstance(cause, int) else cause in rules
        if not (failed and shown):
            name = errno.errorcode[cause] if isinstance(cause, int) else f"the rule {cause!r}"
            raise AssertionError(
                f"not refused by {name}: {script}\n"
                f"exit code: {report['exit_code']}\ndenials: {rules}\nstderr: {result.err}"
            )
        if allowed and (control := allowed(script)).status != 0:
            raise AssertionError(f"fails where it is allowed too: {script}\n{control.err}")
        return result.err

    def changes(self, *args: Argument) -> list[str]:
        """The status, as ["M README", "A new"]."""
        lines = self.sbx("status", self, *args).out.splitlines()
        return [line.replace("\t", " ", 1) for line in lines]

    def inspect(self) -> Any:
        return self.sbx.json("inspect", self)

    def fork(self, *options: Argument) -> Sandbox:
        return Sandbox(self.sbx, self.sbx("fork", self, *options).out)
