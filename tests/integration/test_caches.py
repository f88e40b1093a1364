"""A closed sandbox has the host's package caches, copy-on-write. No other has."""

import json
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import Sbx, eventually, write_files
from harness.driver import on_host
from harness.registries import PROJECTS, WORD, Registries
from harness.server import Server

CACHES = [
    *[".cargo/registry", ".cargo/git", "go/pkg/mod", ".cache/go-build", ".m2/repository", ".gradle/caches"],
    *[".npm/_cacache", ".local/share/pnpm/store", ".cache/yarn", ".yarn/berry", ".cache/pip", ".cache/uv"],
    *[".ccache", ".cache/ccache"],
]
FIND = "cd; find . -name dep | cut -c3- | sort"
OPEN = ("--allow-host", "api.example.test")


@pytest.fixture
def caches(home: Path) -> list[str]:
    files = sorted(f"{cache}/dep" for cache in CACHES)
    write_files(home, dict.fromkeys([*files, ".cache/other/dep", ".npm/_logs/dep"], "dep\n"))
    return files


def test_only_a_closed_sandbox_with_a_base_has_them(sbx: Sbx, home: Path, tmp_path: Path, caches: list[str]):
    assert sbx.run(f"{FIND} | tee /tmp/list; xargs rm < /tmp/list").out.split() == caches
    assert all((home / file).exists() for file in caches)
    write_files(tmp_path, {"manifest": json.dumps({})})
    for options in [OPEN, ("--net", "host"), ("--forward", "9"), ("--empty",), ("--manifest", tmp_path / "manifest")]:
        assert sbx.run(FIND, *options).out == ""
        assert sbx.create(*options).fork().sh(FIND).out == ""
    assert sbx.run(FIND, *OPEN, "--overlay", home / ".cache/pip").out == ".cache/pip/dep"


def test_what_a_run_wrote_to_them_is_deleted_after_it(sbx: Sbx, caches: list[str]):
    removed = sbx.state / "removed"
    sbx.run("echo new > ~/.cache/pip/new")
    assert sbx.nothing_left()
    eventually(lambda: not list(removed.iterdir()))
    write_files(removed, {"default_aaaaaaaa/home/left-by-a-crash": ""})
    sbx("sweep")
    assert not list(removed.iterdir())


def test_a_served_sandbox_has_none(serve: Callable[..., Server], caches: list[str]):
    assert serve().sh(FIND)["stdout"] == ""


def test_a_fork_that_is_open_loses_what_was_written(sbx: Sbx, caches: list[str]):
    box = sbx.create()
    box.sh("echo hunter2 >> ~/.cache/pip/dep")
    assert box.fork().sh("cat ~/.cache/pip/dep").out == "dep\nhunter2"
    opened = box.fork(*OPEN)
    assert opened.sh(FIND).out == ""
    assert not list((sbx.state / "sandboxes" / opened.id).rglob("dep"))


def test_variables_move_them(sbx: Sbx, home: Path, tmp_path: Path, caches: list[str]):
    write_files(tmp_path, {"cargo/registry/dep": "1", "cargo/credentials.toml": "", "go/pkg/mod/dep": "2"})
    write_files(home, {"moved/uv/dep": "3"})
    env = {"CARGO_HOME": tmp_path / "cargo", "GOPATH": f"{tmp_path}/go:/other", "XDG_CACHE_HOME": home / "moved"}
    script = """
        cat $CARGO_HOME/registry/dep $GOPATH/pkg/mod/dep $XDG_CACHE_HOME/uv/dep; ls $CARGO_HOME
        touch $CARGO_HOME/lock $XDG_CACHE_HOME/new; test ! -e ~/.cargo/registry
    """
    assert sbx.run(script, env=env).out == "123registry"
    assert not (tmp_path / "cargo/lock").exists()


def test_a_variable_shows_no_more_than_a_cache(sbx: Sbx, home: Path, project: Path):
    write_files(home, {".ssh/dep": "", "dep": ""})
    write_files(project, {"cache/hidden": ""})
    env = {"CCACHE_DIR": home, "PIP_CACHE_DIR": home / ".ssh", "GOCACHE": project / "cache", "UV_CACHE_DIR": "/etc"}
    assert sbx.run(f"ls cache; {FIND}; ! touch /etc/new", "--hide", "hidden", env=env).out == ""


@pytest.mark.parametrize("read_home", [False, True])
def test_a_cache_behind_a_symlink(sbx: Sbx, home: Path, tmp_path: Path, read_home: bool):
    write_files(tmp_path, {"pip/dep": "dep\n"})
    (home / ".cache").symlink_to(tmp_path)
    options = ["--read", home] if read_home else []
    assert sbx.run("echo new >> ~/.cache/pip/dep; cat ~/.cache/pip/dep", *options).out == "dep\nnew"
    assert (tmp_path / "pip/dep").read_text() == "dep\n"


def test_options_and_a_lasting_home_come_first(sbx: Sbx, home: Path, caches: list[str]):
    sbx.run("touch ~/.cache/pip/new; ! touch ~/.ccache/new", "--write", home / ".cache", "--read", home / ".ccache")
    assert (home / ".cache/pip/new").exists()
    sbx.run("mkdir -p ~/.cache/uv; touch ~/.cache/uv/own", "--home", "kept", *OPEN)
    assert sbx.run("ls ~/.cache/uv; ls ~/.ccache", "--home", "kept").out == "own\ndep"
    assert sbx.run(FIND, "--home", "kept", *OPEN).out == ""


# For each tool: what a fresh checkout lacks.
OUTPUT = {
    "npm": "node_modules",
    "pnpm": "node_modules",
    "yarn": ".pnp.* .yarn",
    "pip": "site",
    "uv": ".venv",
    "cargo": "target",
    "go": "",
    "maven": "target",
}


@pytest.mark.parametrize("tool", OUTPUT)
def test_a_real_project_builds_offline(sbx: Sbx, project: Path, registries: Registries, tool: str):
    registries.write_project(tool, project)
    assert on_host(f"{PROJECTS[tool].script}; rm -rf {OUTPUT[tool]}").out == WORD
    if tool == "pip":  # It asks its index each time, whatever it has cached. A final URL needs none.
        wheel = [request for request in registries.requests if request.path.endswith(".whl")][-1]
        write_files(project, {"requirements.txt": f"dep @ https://{wheel.host}{wheel.path}\n"})
    assert sbx.run(PROJECTS[tool].script, "--discard", "--timeout", "25s").out == WORD


def test_nothing_is_compiled_again(sbx: Sbx, project: Path, registries: Registries):
    for tool in ["cargo", "go"]:
        registries.write_project(tool, project)
        on_host(PROJECTS[tool].install)
    said = sbx.run("cargo build -v; go build -x", "--discard").err
    assert "Fresh dep" in said and "Compiling" not in said and "/compile " not in said


def test_ccache_finds_what_the_host_compiled(sbx: Sbx, project: Path):
    write_files(project, {"a.c": "int a;\n"})
    script = "ccache -z >/dev/null; ccache cc -c a.c -o a.o; ccache --print-stats | grep -E '^cache_miss\\s'"
    assert on_host(script).out.split()[1] == "1"
    assert sbx.run(script, "--discard").out.split()[1] == "0"
