"""An open sandbox does not get the project's own secrets."""

import json
import subprocess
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


PATH_TOKEN = "x7Kq2mZ9pL4vB8nR"


@pytest.mark.parametrize("name, text, inside", [
    (".yarnrc.yml", "npmAuthToken: hunter2 # mine\r\na: 1\r\n", 'npmAuthToken: "" # mine\r\na: 1\r\n'),
    (".yarnrc.yml", "a: {npmAuthIdent: me:hunter2, b: 1}\n", 'a: {npmAuthIdent: "", b: 1}\n'),
    (".yarnrc.yml", "a:\n  npmAuthToken: >-\n    hunter2\n  b: 1\n", "a:\n  npmAuthToken: >-\n  b: 1\n"),
    (".yarnrc.yml", '\ufeffnpmAuthToken: "${TOKEN:-hunter2}"', '\ufeffnpmAuthToken: ""'),
    ("bunfig.toml", 'auth = { token = "hunter2" }', 'auth = { token = "" }'),
    (".yarnrc", '"//a.test/:_authToken" "hunter2"\n', '"//a.test/:_authToken" ""\n'),
    ("bunfig.toml", 'a = { token = "hun\\"ter2", url = "https://me:hunter2@a.test" }', 'a = { token = "", url = "https://a.test" }'),
    ("src/.cargo/config.toml", "token = '''\nhunter2'''\na = 1\n", 'token = ""\na = 1\n'),
    ("uv.toml", 'index-url = "https://a.test/?a=1&sig=hunter2"\n', 'index-url = "https://a.test/"\n'),
    (".npmrc", f"registry=https://a.test/{PATH_TOKEN}/me/\n", "registry=https://a.test/token-withheld-by-sbx/me/\n"),
])
def test_other_settings_come_without_tokens_too(sbx: Sbx, project: Path, name: str, text: str, inside: str):
    write_files(project, {name: text.encode()})
    commit()
    result = sbx.run(f"cat {name}; git diff; ! echo >> {name}", *OPEN)
    assert result.stdout.decode() == inside and f"secrets in {name};" in result.err
    assert sbx.run(f"cat {name}", *OPEN, "--reveal", name).stdout.decode() == text


def test_settings_without_a_token_stay_whole_and_writable(sbx: Sbx, project: Path):
    files = {
        ".npmrc": f"# See https://a.test/{PATH_TOKEN}?tab=readme\na_mirror=https://a.test/?raw=true\nalways-auth=true\n"
        "@a:registry=https://a.test/_packaging/3f2a9c1e-7b4d-4e8a-9c2f-1a6b5d3e7f90/npm/\n"
        "@b:registry=https://me:${TOKEN}@a.test/my-project-123456/CompanyInternalPackages/?token=${TOKEN}\n",
        ".yarnrc.yml": '# The token: ask for one\nnpmAuthToken: "${TOKEN:-}"\nnpmAlwaysAuth: true\n'
        'npmAuthIdent: ${USER}:${TOKEN}\na: {npmAuthToken: ${TOKEN}}\nb:\n  npmAuthToken:\n    "${TOKEN}"\n',
        "bunfig.toml": 'a = { token = "$npm_token", url = "https://a.test" }\n',
    }
    write_files(project, files)
    result = sbx.run(f"cat {' '.join(files)}; echo | tee -a {' '.join(files)} >/dev/null", "--discard", *OPEN)
    assert result.stdout.decode() == "".join(files.values()) and "--reveal" not in result.err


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


@pytest.mark.parametrize("ignored", ["", ".env"])
@pytest.mark.parametrize("cause", ["allow", "untracking", "allow, with a patch"])
def test_an_edit_to_a_file_that_becomes_hidden_is_kept(sbx: Sbx, project: Path, cause: str, ignored: str):
    write_files(project, {"src/.env": "hunter2\n", ".gitignore": ignored})
    if cause == "untracking":
        git("add", "--force", "src/.env")
    options = OPEN if cause == "untracking" else ()
    options += ("--patch", project.parent / "patch") if "patch" in cause else ()
    script = "echo mine >> src/.env; echo edited; read line"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    running = sbx.start("run", "--name", "box", *options, "--", "sh", "-c", script, text=True, **pipes)
    assert running.stdout.readline() == "edited\n"
    if "allow" in cause:
        assert "sbxctl fork box --reveal" in sbx("allow", "box", OPEN[1]).err
    else:
        git("rm", "-q", "--cached", "src/.env")
    assert "sbxctl fork box --reveal" in running.communicate("\n")[1]

    sbx("stop", "box")
    assert sbx("exec", "box", "--", "sh", "-c", SEARCH).out == sbx("diff", "box", "--ignored").out == ""
    sbx("apply", "--ignored", sbx("fork", "box", "--reveal", ".env").out)
    assert (project / "src/.env").read_text() == "hunter2\nmine\n"
