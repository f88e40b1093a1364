"""These tests run here, and send shell scripts to the machine that `tools/dev vm` has booted."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pytest

PRELUDE = """\
set -e -o pipefail
eventually() { for _ in $(seq 120); do "$@" && return; sleep 1; done; echo "never: $*" >&2; return 1; }
"""


@dataclass(frozen=True)
class Login:
    """One user's login over ssh. Calling it runs a bash script, and gives its standard output."""

    user: str
    setup: str = ""

    def __call__(self, script: str) -> str:
        __tracebackhide__ = True
        command = "bash -c " + shlex.quote(f"{PRELUDE}{self.setup}\n{script}")
        ssh = ["ssh", "-F", os.environ["SBX_TEST_SSH_CONFIG"], "-n", self.user, command]
        done = subprocess.run(ssh, capture_output=True, text=True, errors="replace", check=False)
        assert done.returncode == 0, f"status {done.returncode} from {script}\n{done.stdout}\n{done.stderr}"
        return done.stdout.rstrip("\n")

    def json(self, script: str) -> Any:
        """For a script that prints JSON, whatever its status."""
        return json.loads(self(f"{script} || true"))

    def fails(self, script: str) -> str:
        """All that the script prints."""
        return self(f"if {{ {script}\n}} 2>&1; then exit 1; fi")

    def after(self, setup: str) -> "Login":
        return Login(self.user, f"{self.setup}\n{setup}")


@pytest.fixture(scope="session")
def root() -> Login:
    return Login("root")


@pytest.fixture(scope="session")
def login() -> Login:
    return Login("user")


@pytest.fixture
def user(login: Login) -> Iterator[Login]:
    """In a new project below the home, with a new state directory and config. All are in $T."""
    scratch = login('T=$(mktemp -dp ~); mkdir -p $T/{src/project,config/sbx}; echo hello >$T/src/project/README; echo $T')
    inside = login.after(f"export T={scratch} SBX_STATE_DIR={scratch}/state XDG_CONFIG_HOME={scratch}/config\n"
                         "cd $T/src/project")
    yield inside
    inside('for id in $(ls $T/state/sandboxes); do sbxctl destroy $id; done; chmod -R u+rwX $T; rm -r $T')
