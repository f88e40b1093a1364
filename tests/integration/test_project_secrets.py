"""An open sandbox does not get the project's own secrets."""

import json
from collections.abc import Callable
from errno import EACCES
from pathlib import Path

import pytest
from harness import Sbx, commit, git, write_files
from harness.server import Server

OPEN = ("--allow-host", "api.example.test")
SECRETS = [".env", ".env.local", ".envrc", ".netrc", ".pypirc", "src/.env"]
SEARCH = "grep -rl --exclude-dir=.git hunter2 . | cut -c3- | sort"
PLAIN = "registry=https://example.test/\r\n//a.test/:_authToken=${NPM_TOKEN}\n"
NPMRC = PLAIN + '//b.test/:_authToken = "hunter2"\n; _auth=hunter2\n@x:registry=https://me:hunter2@c.test/\n_password=hunter2'


@pytest.mark.parametrize("options", [OPEN, ("--net", "host"), ("--forward", "9")])
def test_only_an_open_sandbox_hides_them(sbx: Sbx, project: Path, options: tuple[str, str]):
    write_files(project, dict.fromkeys(SECRETS, "hunter2"))
    closed, opened = sbx.run(SEARCH), sbx.run(SEARCH, *options)
    assert (closed.out.split(), closed.err) == (SECRETS, "")
    assert opened.out == "" and opened.err.count("--reveal") == 1


def test_what_is_no_secret_shows(sbx: Sbx, project: Path, tmp_path: Path):
    write_files(tmp_path, {"module/.envrc": "hunter2"})
    git("init", "-q", cwd=tmp_path / "module")
    commit(cwd=tmp_path / "module")
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "module")
    write_files(project, {"src/.env.test": "hunter2"})
    commit()
    untracked = [".env.example", ".env.local.template", ".env/pyvenv.cfg", "node_modules/x/.env"]
    write_files(project, dict.fromkeys(untracked, "hunter2"))
    result = sbx.run(SEARCH, *OPEN)
    assert set(result.out.split()) == {*untracked, "module/.envrc", "src/.env.test"} and result.err == ""
    assert sbx.run(SEARCH, *OPEN, "--base", "src").out == ".env.test"


def test_only_a_trusted_source_reveals_one(sbx: Sbx, project: Path, tmp_path: Path):
    write_files(project, dict.fromkeys([*SECRETS, ".npmrc"], "_auth=hunter2"))
    assert sbx.run(SEARCH, *OPEN, "--reveal", "/.env", "--reveal", ".npmrc").out == ".env\n.npmrc"
    assert sbx.run(SEARCH, *OPEN, "--reveal", ".env", "--hide", ".env").out == ""
    write_files(tmp_path, {"manifest": json.dumps({"reveal": [".env"]})})
    assert "reveal" in sbx.run("true", "--manifest", tmp_path / "manifest", status=125).err


def test_a_secret_stays_hidden_and_unharmed(sbx: Sbx, project: Path):
    box = sbx.create(*OPEN)
    box.sh("echo mine > .env.local; ls -A src")
    write_files(project, {"src/.env": "hunter2"})
    box.refused("echo x > src/.env", EACCES)
    assert box.sh(f"mv src moved; {SEARCH}").out == ""
    assert box.sh(SEARCH).out == ""
    sbx("apply", box)
    assert (project / "src/.env").read_text() == "hunter2"
    assert (project / ".env.local").read_text() == "mine\n"


@pytest.mark.parametrize("base", [(), ("--rev", "HEAD")])
@pytest.mark.parametrize("mode", ["readonly", "private"])
def test_npmrc_comes_without_tokens_and_is_never_applied(sbx: Sbx, project: Path, mode: str, base: tuple[str, ...]):
    write_files(project, {"src/.npmrc": NPMRC, ".npmrc": PLAIN})
    commit()
    box = sbx.create(*OPEN, "--git", mode, *base)
    assert box.sh("cat src/.npmrc").stdout == (PLAIN + "@x:registry=https://c.test/\n").encode()
    assert box.sh("git status --porcelain; git diff").out == ""
    for act in ["echo x >> src/.npmrc", "rm src/.npmrc", "mv src moved", "cp src/.npmrc x; mv x src/.npmrc"]:
        box.refused(act, EACCES)
    box.sh("echo fund=false >> .npmrc")
    sbx("apply", box)
    assert (project / "src/.npmrc").read_bytes() == NPMRC.encode()
    assert (project / ".npmrc").read_bytes() == f"{PLAIN}fund=false\n".encode()


@pytest.mark.parametrize("line", [
    "https-proxy=me:hunter2@proxy.test:3128\n",
    "//c.test/:_authToken=${TOKEN:-hunter2}\n",
    "//c.test/a=b/:_authToken=hunter2\n",
    "//c.test/:_authToken=hunter2\r",
])
def test_npmrc_loses_a_token_however_it_is_spelled(sbx: Sbx, project: Path, line: str):
    (project / ".npmrc").write_bytes(f"audit=false\r{line}fund=false\n".encode())
    assert b"hunter2" in sbx.run("cat .npmrc").stdout
    assert sbx.run("cat .npmrc", *OPEN).stdout == b"audit=false\rfund=false\n"


def test_a_revision_loses_a_token_that_the_work_tree_no_longer_has(sbx: Sbx, project: Path):
    write_files(project, {".npmrc": NPMRC, "src/.npmrc": NPMRC, ".env": "hunter2"})
    commit()
    write_files(project, {".npmrc": PLAIN})
    (project / "src/.npmrc").unlink()
    commit()
    assert sbx.run(SEARCH, "--rev", "HEAD~").out.split() == [".env", ".npmrc", "src/.npmrc"]
    assert sbx.run(SEARCH, "--rev", "HEAD~", *OPEN).out == ".env"


def test_a_token_that_the_host_adds_later_is_not_overwritten(sbx: Sbx, project: Path):
    write_files(project, {".npmrc": PLAIN})
    box = sbx.create(*OPEN)
    box.sh("echo fund=false >> .npmrc")
    write_files(project, {".npmrc": NPMRC})
    assert ".npmrc" in sbx("apply", box, status=1).err
    assert (project / ".npmrc").read_bytes() == NPMRC.encode()


def test_a_server_is_a_way_out(project: Path, serve: Callable[..., Server]):
    write_files(project, dict.fromkeys(SECRETS, "hunter2"))
    server = serve("--reveal", ".netrc")
    assert server.sh(SEARCH)["stdout"] == ".netrc\n"
    assert server.sh(SEARCH, sandbox=server.create())["stdout"] == ".netrc\n"
    assert "reveal" in server.refuses(403, "sandboxes", reveal=[".env"])


def test_a_later_secret_of_the_hosts_leaves_the_sandboxs_file_alone(sbx: Sbx, project: Path):
    box = sbx.create(*OPEN)
    box.sh("echo mine > .env")
    write_files(project, {".env": "hunter2"})
    assert box.sh(SEARCH).out == ""
    assert box.sh("cat .env").out == box.fork().sh("cat .env").out == "mine"


@pytest.mark.parametrize("edit", ["echo more >> .env", "sed -i '$a more' .env"])
def test_an_open_fork_does_not_get_a_secret_that_its_origin_edited(sbx: Sbx, project: Path, edit: str):
    write_files(project, {".env": "hunter2\n"})
    box = sbx.create()
    assert box.sh(f"{edit}; {SEARCH}").out == ".env"
    assert box.fork(*OPEN).sh(SEARCH).out == ""
