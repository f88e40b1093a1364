"""No credential of the host shows inside: not in a masked place, a toolchain or a profile's home."""

import os
import re
from pathlib import Path

import pytest
from harness import SOURCE, Sbx, on_host, write_files

TOKEN = "made-up-token"
SEARCH = f"grep -rlsF {TOKEN} ~ || true"
PREFIXES = {"CONFIG": ".config", "DATA": ".local/share", "CACHE": ".cache"}


def masked_places() -> list[str]:
    """Every path that the tables name, from the home."""
    table = (SOURCE / "launcher/host/mask_table.c").read_text()
    table = re.sub(r"#ifdef __APPLE__.*?#endif", "", table, flags=re.S)
    table = re.sub(r'"\s+"', "", table)
    table = re.sub(r'(CONFIG|DATA|CACHE)\("(.*?)"\)', lambda m: f'"{PREFIXES[m[1]]}{m[2]}", NULL', table)
    rows = re.findall(r'\t\{ "([^"]*)", (?:NULL|"[^"]*"),\s+"([^"]*)"', table)
    assert len(rows) == table.count("\t{ \"")
    places = [os.path.join(directory, name) for directory, names in rows for name in names.split()]
    settings = re.findall(r'"(.*?)"', re.findall(r"installation_settings\[\] = \{(.*?)\}", table, flags=re.S)[0])
    below = [name for name in settings if ".." not in name]
    places = [place + name for place in places for name in (below if place.endswith("/") else [""])]
    return [place.replace("[0-9]", "0").replace("*", "-1") for place in places]


@pytest.mark.parametrize("profile", [None, "node", "python", "rust", "go", "java", "agent"])
def test_a_token_in_every_masked_place_is_found_in_none(sbx: Sbx, home: Path, profile: str | None):
    places = masked_places()
    write_files(home, dict.fromkeys(places, f"# token={TOKEN}"))
    # A profile refuses settings that it cannot parse.
    write_files(home, {".m2/settings.xml": f"<password>{TOKEN}</password>"})
    assert len(on_host(SEARCH).out.splitlines()) == len(set(places)) > 150
    write_files(home, {"notes": TOKEN})
    options = ["--profile", profile] if profile else []
    assert sbx.run(SEARCH, *options).out == ""
    assert sbx.run(SEARCH, *options, "--read", "/").out == f"{home}/notes"
    if not profile:
        assert sbx.run(SEARCH, "--base", home).out == f"{home}/notes"


@pytest.mark.parametrize("name, harmless, secret", [
    (".cargo/config.toml", '[registry]\nglobal-credential-providers = ["cargo:token"]\n', f'token = "{TOKEN}"'),
    (".config/uv/uv.toml", 'index-url = "https://a.test/simple"\n', f'publish-url = "https://me:{TOKEN}@a.test"'),
    (".gitconfig", '[url "ssh://git@a.test/"]\ninsteadOf = https://a.test/\n', f'[url "https://{TOKEN}@a.test/"]'),
    (".claude/settings.json", '{"apiKeyHelper": "~/key", "env": {"MAX_TOKENS": "9"', f', "A_AUTH_TOKEN": "{TOKEN}"'),
    (".bashrc", 'export A_TOKEN="$(pass a)" B_TOKEN=$A_TOKEN\nread -p "Password: " x\n', f"export C_API_KEY={TOKEN}"),
])
def test_settings_show_until_they_hold_a_credential(sbx: Sbx, home: Path, name: str, harmless: str, secret: str):
    for text, shown in [(harmless, harmless), (harmless + secret, "")]:
        write_files(home, {name: text})
        assert sbx.run(f"cat ~/{name} || true", "--read", home).stdout.decode() == shown


def test_the_homes_env_is_masked_unless_it_is_a_directory(sbx: Sbx, home: Path):
    write_files(home, {".env/pyvenv.cfg": TOKEN, ".env.local": TOKEN})
    assert sbx.run(SEARCH, "--read", home).out == f"{home}/.env/pyvenv.cfg"


def test_what_a_symlink_in_a_masked_directory_leads_to_is_masked(sbx: Sbx, home: Path):
    write_files(home, dict.fromkeys(["dots/id", "dots/deep", "dots/aws/key", "dots/last", "dots/notes"], TOKEN))
    links = {".ssh/id": "dots/id", ".ssh/keys/work/id": "dots/deep", ".aws": "dots/aws", "dots/aws/more": "dots/last",
             ".ssh/home": "", ".ssh/loop": ".ssh", ".ssh/tool": "/usr/bin/grep", ".ssh/gone": "nothing"}
    for link, target in links.items():
        (home / link).parent.mkdir(parents=True, exist_ok=True)
        (home / link).symlink_to(home / target)
    for option in ["--read", "--base"]:
        assert sbx.run(SEARCH, option, home).out == f"{home}/dots/notes"


@pytest.mark.parametrize("base", [".aws", ".aws/sso", "link"])
def test_a_base_at_or_below_a_mask_is_refused(sbx: Sbx, home: Path, base: str):
    write_files(home, {".aws/sso/key": TOKEN})
    (home / "link").symlink_to(".aws/sso")
    assert "masked" in sbx.run("true", cwd=home / base, status=125).err
    assert "masked" in sbx.run("true", "--provider", "none", cwd=home / base, status=125).err
    assert sbx.nothing_left()
    assert "masked" in sbx("create", "--base", home / base, status=1).err


def test_masks_follow_the_host_from_one_command_to_the_next(sbx: Sbx, home: Path):
    write_files(home, {".bashrc": "alias l=ls\n", "notes": TOKEN})
    box = sbx.create("--read", home)
    assert box.sh("cat ~/.bashrc").out == "alias l=ls"
    write_files(home, {".npmrc": TOKEN, "new": f"export GITHUB_TOKEN={TOKEN}\n"})
    (home / "new").rename(home / ".bashrc")
    assert box.sh(SEARCH).out == f"{home}/notes"


def test_each_keeper_of_a_base_gets_the_masks_of_its_moment(sbx: Sbx, home: Path):
    write_files(home, dict.fromkeys([".npmrc", "dots/id"], TOKEN))
    box = sbx.create("--base", home)
    assert box.sh(SEARCH).out == f"{home}/dots/id"
    (home / ".ssh").symlink_to(home / "dots")
    sbx("stop", box)
    assert box.sh(SEARCH).out == ""


def test_a_path_entry_that_leads_through_or_into_a_mask_shows_nothing(sbx: Sbx, home: Path):
    write_files(home, dict.fromkeys([".aws/tools/a", "open/c"], TOKEN))
    (home / "link").symlink_to(home / ".aws/tools")
    entries = [home / ".aws/tools", home / "link", home / ".aws/tools/../tools", home / "open"]
    env = {"PATH": ":".join([*map(str, entries), os.environ["PATH"]])}
    assert sbx.run(SEARCH, env=env).out == f"{home}/open/c"


def test_a_toolchain_runs_without_its_settings(sbx: Sbx, home: Path):
    prefixes = [".tool", ".local/share/other", "sdk/node", "linked"]
    for index, prefix in enumerate(prefixes):
        write_files(home / prefix, {f"bin/tool{index}": f"#!/bin/sh\ncat {home}/{prefix}/lib/data\n",
                                    "lib/data": str(index), "etc/npmrc": TOKEN, "pip.conf": TOKEN})
        (home / prefix / f"bin/tool{index}").chmod(0o755)
    write_files(home, dict.fromkeys([".tool/login.toml", ".tool/auth/key", ".local/share/other/login"], TOKEN))
    (home / ".tool/bin/tool3").symlink_to(home / "linked/bin/tool3")
    path = ":".join([*(f"{home}/{prefix}/bin" for prefix in prefixes[:3]), os.environ["PATH"]])
    assert sbx.run(f"tool0; tool1; tool2; tool3; {SEARCH}", env={"PATH": path}).out == "0123"


def test_no_version_or_environment_shows_its_settings(sbx: Sbx, home: Path):
    mavens = ["opt/maven", ".sdkman/candidates/maven/3", ".asdf/installs/maven/3",
              ".local/share/mise/installs/maven/3/apache-maven-3"]
    secrets = [*(f"{maven}/conf/settings.xml" for maven in mavens), ".sdkman/candidates/gradle/8/gradle.properties",
               ".rbenv/versions/3/etc/gemrc", ".pyenv/versions/3/envs/a/pip.conf", ".local/share/uv/python/3/pip.conf",
               "conda/condarc", "conda/envs/a/.condarc", "conda/envs/a/etc/npmrc", "conda/envs/a/conda-meta/state"]
    others = [*(f"{maven}/boot/jar" for maven in mavens), ".sdkman/candidates/gradle/8/init.d/readme",
              *(f"{prefix}/{part}/file" for prefix in ["opt/maven", "conda"] for part in ["bin", "lib"])]
    write_files(home, dict.fromkeys(secrets + others, TOKEN))
    found = sbx.run(SEARCH, env={"PATH": f"{home}/opt/maven/bin:{home}/conda/bin:{os.environ['PATH']}"}).out
    assert set(found.split()) == {f"{home}/{path}" for path in others}


def test_a_program_shows_without_the_secrets_beside_it(sbx: Sbx, home: Path, project: Path):
    programs = ["bin/a", ".local/bin/b", "src/flat/c", "src/deep/bin/d", "src/flat/.env/bin/python"]
    secrets = ["bin/.env", ".local/bin/.env", "src/flat/.npmrc", "src/flat/.git/config", "src/deep/.env",
               "src/flat/server/api/.env.staging", "src/flat/web/.yarnrc.yml", "src/flat/module/.git/config"]
    write_files(home, dict.fromkeys(programs + secrets, TOKEN))
    for program in programs[2:4]:
        (home / program).chmod(0o755)
        (home / "bin" / Path(program).name).symlink_to(home / program)
    write_files(project, dict.fromkeys(["bin/.env", "gradle.properties"], "own "))
    env = {"PATH": f"{home}/bin:{project}/bin:{os.environ['PATH']}"}
    assert set(sbx.run(SEARCH, env=env).out.split()) == {f"{home}/{path}" for path in programs}
    assert sbx.run("cat bin/.env gradle.properties", env=env).out.split() == ["own", "own"]
    assert sbx.run("cat ~/bin/.env", "--read", home / "bin", env=env).out == TOKEN
