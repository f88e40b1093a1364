"""The shipped profiles, and what they take from the settings of the user's package managers."""

import json
import tomllib
from pathlib import Path
from typing import Any

import pytest
from harness import SOURCE, Sbx, write_files
from harness.install import Installed

SHIPPED = {path.stem: json.loads(path.read_text()) for path in SOURCE.glob("profiles/*.json")}


def policy_of(sbx: Sbx, profile: str, *options: str, **env: object) -> Any:
    return sbx.json("plan", "--profile", profile, *options, "--", "true", env=env)["policy"]


def added_hosts(policy: Any, profile: str) -> list[str]:
    return sorted(set(policy["allow_host"]) - set(SHIPPED[profile]["allow_host"]))


def test_each_file_is_a_profile(sbx: Sbx, installed: Installed):
    help_text = " ".join(sbx("run", "--help").out.split())
    listed = help_text.split("a named policy: ")[1].split(", or ")[0].split(", ")
    assert sorted(listed) == sorted(name for name in SHIPPED if "agent" not in SHIPPED[name])
    for name, profile in SHIPPED.items():
        for_login = profile.get("agent", {}).get("login", {}).get("allow_host", [])
        assert policy_of(sbx, name)["allow_host"] == sorted(profile.get("allow_host", []) + for_login)
        copy = installed.prefix / f"share/sbx/profiles/{name}.json"
        assert json.loads(copy.read_text()) == profile


# The profile, the file, its text, and its copy. Each names a.test and b.test:8443.
FILES = {
    "npmrc": (
        "node",
        ".npmrc",
        '; registry=https://old.test\nregistry = "https://me:hunter2@a.test/npm/" ; ours\n'
        "//a.test/:_authToken=hunter2\n@corp:registry=https://b.test:8443/?key=hunter2\n",
        "registry=https://a.test/npm/\n@corp:registry=https://b.test:8443/\n",
    ),
    "yarnrc": (
        "node",
        ".yarnrc.yml",
        "npmRegistryServer: 'https://a.test' # ours\nnpmScopes:\n"
        '  corp: {npmAuthToken: hunter2, npmRegistryServer: "https://hunter2@b.test:8443"}\n',
        '{"npmRegistryServer":"https://a.test",'
        '"npmScopes":{"corp":{"npmRegistryServer":"https://b.test:8443"}}}\n',
    ),
    "pip": (
        "python",
        ".pip/pip.conf",
        "[global]\nproxy = http://me:hunter2@proxy.test\n[install]\nextra_index_url:\n"
        "    https://me@corp:hunter2@a.test/simple\n    # spare\n    https://b.test:8443\n",
        "[install]\nextra_index_url= https://a.test/simple https://b.test:8443\n",
    ),
    "cargo": (
        "rust",
        ".cargo/config.toml",
        'source.crates-io.replace-with = "a" # ours\n[source."a"]\n'
        "registry = 'sparse+https://me:hunter2@a.test/'\n[registries]\n"
        'b = { index = "https://b.test:8443/git", token = "hunter2" }\n',
        '"source" = { "crates-io" = { "replace-with" = "a" }, '
        '"a" = { "registry" = "sparse+https://a.test/" } }\n'
        '"registries" = { "b" = { "index" = "https://b.test:8443/git" } }\n',
    ),
    "go": (
        "go",
        ".config/go/env",
        "GOPROXY=a.test|https://me:hunter2@b.test:8443,direct\nGOPRIVATE=c.test\nGOAUTH=hunter2\n",
        "GOPROXY=a.test|https://b.test:8443,direct\nGOPRIVATE=c.test\n",
    ),
    "maven": (
        "java",
        ".m2/settings.xml",
        '<?xml version="1.0"?>\n<settings xmlns="urn:x"><mirrors>\n'
        "<!-- <mirror><url>https://old.test</url></mirror> -->\n"
        "<mirror><id>R&amp;D</id><url><![CDATA[https://me:hunter2@a.test]]></url></mirror>\n"
        "<mirror><url>https://b.test:8443</url></mirror><mirror><url>http://0.0.0.0/</url></mirror>"
        "</mirrors><servers><server><password>hunter2</password></server></servers></settings>\n",
        "<settings><mirrors><mirror><id>R&#38;D</id>\n<url>https://a.test</url>\n</mirror>\n"
        "<mirror><url>https://b.test:8443</url>\n</mirror>\n"
        "<mirror><url>http://0.0.0.0/</url>\n</mirror>\n</mirrors>\n</settings>\n",
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_only_the_registries_enter(sbx: Sbx, home: Path, kind: str):
    profile, name, text, copy = FILES[kind]
    write_files(home, {name: text})
    box = sbx.create("--profile", profile)
    policy = policy_of(sbx, profile)

    assert added_hosts(policy, profile) == ["a.test:443", "b.test:8443"]
    assert box.sh(f"cat ~/{name}").stdout.decode() == copy
    assert not [f for f in sbx.state.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()]

    for line_end in ["\r\n", "\r"]:
        write_files(home, {name: "\ufeff" + text.replace("\n", line_end)})
        assert policy_of(sbx, profile) == policy


def test_the_copy_stands_in_for_the_masked_file(sbx: Sbx, home: Path):
    profile, name, text, copy = FILES["npmrc"]
    write_files(home, {name: text})
    assert sbx.run("cat ~/.npmrc", "--profile", profile, "--read", "/").stdout.decode() == copy


def test_the_copy_does_not_stay_in_the_lasting_home(sbx: Sbx, home: Path, provider: str):
    write_files(home, {".npmrc": "registry=https://a.test\n"})
    sbx.run("grep a.test ~/.npmrc", "--profile", "node", "--net", "host")
    (home / ".npmrc").unlink()
    sbx.run("test ! -e ~/.npmrc", "--profile", "node", "--net", "host")


def test_toml_is_read_as_python_reads_it(sbx: Sbx, home: Path):
    text = (
        "when = 1979-05-27 07:32:00Z\nsizes = [ 1_000, -inf, [0x1f], # ]\n {a.b = nan}, ]\n"
        "note = '''\n[[index]]\nurl = 'https://old.test''''\n"
        '[[index]]\nname = "\\u0061\\\\"\nurl = """\nhttps://a.\\\n   test"""\ndefault = true\n'
        "[[ 'index' ]]\nurl = 'https://b.test'\n"
    )
    write_files(home, {".config/uv/uv.toml": text})
    (copy,) = policy_of(sbx, "python")["home_files"]
    assert tomllib.loads(copy.split("=", 1)[1]) == {"index": tomllib.loads(text)["index"]}


@pytest.mark.parametrize(
    "written, inside, hosts",
    [
        ("${WHOLE}/npm", "https://a.test/npm", ["a.test:443"]),
        ("${UNSET:-https://a.test}/npm", "https://a.test/npm", ["a.test:443"]),
        ("https://a.test/x7Kq2mZ9pL4vB8nR/me/", "https://a.test/token-withheld-by-sbx/me/", ["a.test:443"]),
        ("https://a.test/t/looks-like-any-name/", "https://a.test/t/token-withheld-by-sbx/", ["a.test:443"]),
        ("https://a.test/my-project-123456/NpmProxyGroupOfOurs", "https://a.test/my-project-123456/NpmProxyGroupOfOurs", ["a.test:443"]),
        ("https://${TOKEN}@${NAME}/${TOKEN}/", "https://a.test/${TOKEN}/", ["a.test:443"]),
        ("${UNSET}", "${UNSET}", []),
        ("https://a.test:${UNSET}/@corp/", "https://a.test:${UNSET}/@corp/", []),
    ],
)
def test_a_variable_is_expanded_only_where_it_is_no_secret(
    sbx: Sbx, home: Path, written: str, inside: str, hosts: list[str]
):
    write_files(home, {".npmrc": f"registry={written}\n"})
    policy = policy_of(sbx, "node", WHOLE="https://me:hunter2@a.test", TOKEN="a/b", NAME="a.test")
    assert policy["home_files"] == [f".npmrc=registry={inside}\n"]
    assert added_hosts(policy, "node") == hosts


@pytest.mark.parametrize("password", ["hunter2/x", "hunter2$/x", "hunter2$#x", "hunter2$?x"])
def test_a_password_that_is_not_escaped_stays_outside(sbx: Sbx, password: str):
    url = f"https://me:{password}@a.test/go"
    policy = policy_of(sbx, "go", GOPROXY=url, GOSUMDB=f"sum.test {url}")
    assert policy["env"]["GOPROXY"] == "https://a.test/go"
    assert policy["env"]["GOSUMDB"] == "sum.test https://a.test/go"
    assert added_hosts(policy, "go") == ["a.test:443"]


def test_variables_enter_without_credentials_unless_an_option_sets_them(sbx: Sbx):
    env = {"UV_INDEX": "corp=https://me:hunter2@a.test", "UV_INDEX_CORP_PASSWORD": "hunter2"}
    policy = policy_of(sbx, "python", **env)
    assert added_hosts(policy, "python") == ["a.test:443"]
    assert "hunter2" not in json.dumps(policy)
    show = ["env | grep ^UV_", "--profile", "python"]
    assert sbx.run(*show, env=env).out == "UV_INDEX=corp=https://a.test"
    assert sbx.run(*show, "--env", "UV_INDEX=", env=env).out == "UV_INDEX="
    assert policy_of(sbx, "python", "--net", "host", **env)["allow_host"] == []


def test_the_projects_settings_allow_nothing(sbx: Sbx, home: Path, project: Path):
    for directory in [project, home / "elsewhere"]:
        write_files(directory, {".npmrc": "registry=https://a.test\n"})
    (home / ".npmrc").symlink_to(project / ".npmrc")

    for path in [None, ".npmrc", project / ".npmrc"]:
        assert added_hosts(policy_of(sbx, "node", NPM_CONFIG_USERCONFIG=path), "node") == []
    policy = policy_of(sbx, "node", NPM_CONFIG_USERCONFIG=home / "elsewhere/.npmrc")
    assert added_hosts(policy, "node") == ["a.test:443"]


@pytest.mark.parametrize(
    "profile, name, text, cause",
    [
        ("node", ".npmrc", "registry=https://me:hunter2/x", "no valid host"),
        ("node", ".npmrc", "registry=hunter2".encode("utf-16"), "save it as UTF-8"),
        ("node", ".yarnrc.yml", "a: b\nc: hunter2: d\n", "line 2"),
        ("node", ".yarnrc.yml", "a: &a [*a]\n", "too deep"),
        ("rust", ".cargo/config", "[a]\ntoken = hunter2\n", "line 2"),
        ("rust", ".cargo/config", "a = " + "[" * 5000, "line 1"),
        ("java", ".m2/settings.xml", "<settings>\n<a>hunter2</b>", "line 2"),
        ("java", ".m2/settings.xml", "<a>" * 99 + "</a>" * 99, "deep"),
    ],
    ids=range(8),
)
def test_broken_settings_are_refused(
    sbx: Sbx, home: Path, profile: str, name: str, text: str | bytes, cause: str
):
    write_files(home, {name: text})
    error = sbx.run("true", "--profile", profile, status=125).err
    assert str(home / name) in error and cause in error and "hunter2" not in error
    sbx.run("true")
