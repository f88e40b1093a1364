"""Real package managers install with only their profile, from the registry that the user names."""

from pathlib import Path

import pytest
from harness import Sbx, write_files
from harness.registries import MIRROR, PROJECTS, REDIRECTS, WORD, Registries

pytestmark = pytest.mark.once

TOKEN = "hunter2"
AT = f"https://me:{TOKEN}@{MIRROR}"
NPMRC = {".npmrc": f"registry={AT}/node/\n//{MIRROR}/node/:_authToken={TOKEN}\n"}
MIRRORS = {
    "npm": NPMRC,
    "pnpm": NPMRC,
    "yarn": {".yarnrc.yml": f'npmRegistryServer: "{AT}/node"\nnpmAuthToken: {TOKEN}\n'},
    "pip": {".config/pip/pip.conf": f"[global]\nindex-url = {AT}/python/simple\n"},
    "uv": {".config/uv/uv.toml": f'[[index]]\nurl = "{AT}/python/simple"\ndefault = true\n'},
    "cargo": {
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "corp"\n'
        f'[registries.corp]\nindex = "sparse+{AT}/rust/"\ntoken = "{TOKEN}"\n'
    },
    "go": {".config/go/env": f"GOPROXY={AT}/go,direct\n"},
    "maven": {
        ".m2/settings.xml": f"""<settings>
        <servers><server><id>corp</id><password>{TOKEN}</password></server></servers>
        <mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>{AT}/java</url></mirror></mirrors>
        </settings>"""
    },
}


def install(sbx: Sbx, tool: str, **env: str) -> None:
    project = PROJECTS[tool]
    assert sbx.run(project.script, "--profile", project.profile, env=env).out == WORD


def only_the_mirror_was_asked(registries: Registries) -> bool:
    anonymous = not any("authorization" in asked.headers.lower() for asked in registries.requests)
    return anonymous and registries.hosts() == {MIRROR}


@pytest.mark.parametrize("tool", PROJECTS)
def test_install_from_the_usual_hosts(sbx: Sbx, project: Path, registries: Registries, tool: str):
    registries.write_project(tool, project)
    install(sbx, tool)
    assert registries.hosts() & set(REDIRECTS.values())


@pytest.mark.parametrize("tool", PROJECTS)
def test_install_from_the_users_mirror(
    sbx: Sbx, home: Path, project: Path, registries: Registries, tool: str
):
    registries.write_project(tool, project)
    write_files(home, MIRRORS[tool])
    install(sbx, tool)
    assert only_the_mirror_was_asked(registries)


@pytest.mark.parametrize(
    "tool, variable, path",
    [("npm", "npm_config_registry", "node/"), ("uv", "UV_DEFAULT_INDEX", "python/simple")],
)
def test_install_from_the_mirror_of_a_variable(
    sbx: Sbx, project: Path, registries: Registries, tool: str, variable: str, path: str
):
    registries.write_project(tool, project)
    install(sbx, tool, **{variable: f"{AT}/{path}"})
    assert only_the_mirror_was_asked(registries)


@pytest.mark.parametrize(
    "file, text",
    [
        (".npmrc", f"@corp:registry={AT}/node/\n"),
        (".config/pnpm/config.yaml", f"registries:\n  {AT}/node/:\n    scopes: ['@corp']\n"),
    ],
    ids=["npmrc", "yaml"],
)
def test_a_scope_has_its_own_registry(
    sbx: Sbx, home: Path, project: Path, registries: Registries, file: str, text: str
):
    write_files(project, {"package.json": '{"dependencies": {"dep": "1", "@corp/dep": "1"}}'})
    write_files(home, {file: text})
    install(sbx, "pnpm")
    mirrored = {asked.path for asked in registries.requests if asked.host == MIRROR}
    assert mirrored == {"/node/@corp/dep", "/node/@corp/dep/-/dep-1.0.0.tgz"}


def test_a_registry_on_localhost_is_forwarded(sbx: Sbx, project: Path, registries: Registries):
    local = f"localhost:{registries.plain_port}"
    registries.write_project("uv", project)
    install(sbx, "uv", UV_DEFAULT_INDEX=f"http://{local}/python/simple")
    assert registries.hosts() == {local}
