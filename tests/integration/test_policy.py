"""Configs, manifests and profiles, from the command line to a running sandbox."""

import json
import re
from errno import ENOENT
from pathlib import Path
from typing import Any

import jsonschema
import pytest
from harness import SOURCE, Sbx, on_host, run
from harness.files import BUILD

GRANTS = {"plugins": {"pdf": {"grants": {"env": {"KEY": "PDF_KEY"}}}}}
REFERENCE = {"env": {"KEY": {"type": "process_env", "name": "PDF_KEY"}}}


def write_json(path: Path, value: Any) -> Path:
    path.write_text(json.dumps(value))
    return path


def fits_schema(kind: str, value: Any) -> bool:
    schema = json.loads((BUILD / f"launcher/policy/{kind}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return bool(jsonschema.Draft202012Validator(schema).is_valid(value))


def test_reference_is_read_at_each_launch_and_kept_nowhere(sbx: Sbx, tmp_path: Path) -> None:
    sbx.config(GRANTS)
    options = ["--plugin", "pdf", "--manifest", write_json(tmp_path / "m.json", REFERENCE)]
    env = {"PDF_KEY": "hunter2"}

    assert "PDF_KEY" in sbx("create", *options, status=1).err
    assert sbx.nothing_left()
    box = sbx.create(*options, env={"PDF_KEY": "hunter1"})
    assert box.sh("echo $KEY $PDF_KEY", env=env).out == "hunter2"
    assert "hunter" not in sbx("inspect", box, "--json", env=env).out
    assert "hunter" not in sbx("plan", "--json", *options, "--", "true", env=env).out
    run("grep", "-rqs", "hunter", sbx.state, status=1)

    sbx.config({})
    assert "not granted" in box.sh("echo $KEY", env=env, status=125).err


def test_config_from_a_pipe_is_read_once(sbx: Sbx, tmp_path: Path) -> None:
    manifest = write_json(tmp_path / "m.json", REFERENCE)
    options = ["--plugin", "pdf", "--config", "/dev/stdin", "--manifest", manifest]
    env = {"PDF_KEY": "value"}
    box = sbx.create(*options, input=json.dumps(GRANTS), env=env)

    assert box.fork().sh("echo $KEY", env=env).out == "value"
    redirected = f"{sbx.program} exec {box} -- cat < README"
    assert run("sh", "-c", redirected, env=env).out == "hello"
    assert "not granted" in sbx("fork", box, "--plugin", "other", status=1).err


def test_manifest_cannot_be_a_symlink_to_the_callers_input(sbx: Sbx, tmp_path: Path) -> None:
    (tmp_path / "trap").symlink_to("/dev/stdin")
    assert "symlink" in sbx.run("true", "--manifest", tmp_path / "trap", input="{}", status=125).err

    (tmp_path / "link").symlink_to(write_json(tmp_path / "m.json", {}))
    for manifest in [tmp_path / "link", "/dev/stdin"]:
        sbx.run("true", "--manifest", manifest, input="{}")


def test_manifests_variables_show_nothing_more(sbx: Sbx, home: Path, tmp_path: Path) -> None:
    (home / "private").mkdir()
    (home / "private/note").write_text("mine")
    path = f"{home}/private:/usr/bin:/bin"
    manifest = write_json(tmp_path / "m.json", {"env": {"PATH": path, "HOME": f"{home}/private"}})

    sbx.create("--manifest", manifest).refused(f"cat {home}/private/note", ENOENT, on_host)
    assert sbx.run(f"cat {home}/private/note", env={"PATH": path}).out == "mine"


def test_manifest_cannot_cancel_the_owners_rule(sbx: Sbx, tmp_path: Path) -> None:
    manifest = write_json(tmp_path / "m.json", {"protect": ["src/", "!README", "!src/"]})
    box = sbx.create("--protect", "README", "--manifest", manifest)

    box.refused("echo x > README", "README")
    box.sh("echo x > src/numbers.txt")


def test_sandbox_cannot_plant_a_config_through_its_base(sbx: Sbx, home: Path) -> None:
    (home / ".config").mkdir()
    box = sbx.create("--base", home)
    box.sh("mkdir -p mine/sbx .config/other; echo {} > mine/sbx/config.json")

    box.refused("mkdir -p .config/sbx && cp mine/sbx/config.json .config/sbx", "/.config/sbx/config.json")
    box.sh("rm -rf .config/sbx")
    box.refused("mv mine/sbx .config/", "/.config/sbx/config.json")
    box.refused("ln -s ../mine/sbx .config/sbx", "/.config/sbx")
    box.refused("rm -r .config && ln -s mine .config", "/.config")
    sbx("apply", box)
    assert (home / "mine/sbx/config.json").exists() and not sbx.config_file.exists()


def test_config_in_the_project_cannot_be_changed(sbx: Sbx, project: Path) -> None:
    box = sbx.create("--config", write_json(project / "sbx.json", {}))

    box.refused("echo '{}' > sbx.json", "/sbx.json")
    box.refused("rm sbx.json", "/sbx.json")
    sbx.create().sh("rm sbx.json")


def test_write_stays_out_of_the_configs_directory(sbx: Sbx, home: Path) -> None:
    for name in ["sbx/inner", "other"]:
        (home / ".config" / name).mkdir(parents=True)
    assert "config" in sbx.run("true", "--write", "~/.config/sbx/inner", status=125).err
    sbx.run("touch ~/.config/other/file", "--write", "~/.config/other")


def test_broken_config_stops_a_sandbox_that_exists(sbx: Sbx) -> None:
    box = sbx.create()
    sbx.config({"defaults": {"protekt": []}})

    error = box.sh("true", status=125).err
    assert str(sbx.config_file) in error and "did you mean 'protect'" in error


@pytest.mark.parametrize("text", ['{"env": {"K": "hunter2\\q"}}', '{"K" "hunter2"}', "hunter2\n"])
def test_syntax_error_quotes_no_value(sbx: Sbx, tmp_path: Path, text: str) -> None:
    (tmp_path / "m.json").write_text(text)
    error = sbx("create", "--manifest", tmp_path / "m.json", status=1).err
    assert "line 1, column" in error and "hunter" not in error


def test_read_shows_a_path_where_it_was_typed(sbx: Sbx, tmp_path: Path) -> None:
    (tmp_path / "real").mkdir()
    (tmp_path / "real/file").write_text("text")
    (tmp_path / "link").symlink_to("real")
    reads = [tmp_path / "link", f"{tmp_path}/real:vendor/lib", "/bin/sh"]

    script = f"cat {tmp_path}/link/file vendor/lib/file"
    assert sbx.run(script, *(f"--read={path}" for path in reads)).out == "texttext"


def test_write_reaches_a_path_as_it_was_typed(sbx: Sbx, home: Path, tmp_path: Path) -> None:
    (tmp_path / "disk").mkdir()
    (tmp_path / "link").symlink_to("disk")
    (home / ".cache").symlink_to(tmp_path / "link")

    box = sbx.create("--write", "~/.cache")
    box.sh("mkdir -p ~/.cache; touch ~/.cache/one")
    box.fork().sh("touch ~/.cache/two")
    assert sorted(path.name for path in (tmp_path / "disk").iterdir()) == ["one", "two"]


def test_read_of_a_part_of_the_base_uncovers_nothing(sbx: Sbx, project: Path) -> None:
    (project / "src/key").write_text("hunter2")
    box = sbx.create("--read", "src", "--hide", "key")

    assert box.sh("ls src").out == "numbers.txt"
    box.refused("echo x > src/numbers.txt", "/src")


def test_profile_keeps_its_cache_between_sandboxes(sbx: Sbx) -> None:
    sbx.run("echo cached > ~/cache", "--profile", "node")

    assert sbx.run("cat ~/cache", "--profile", "node").out == "cached"
    sbx.run("test ! -e ~/cache", "--profile", "python")


@pytest.mark.parametrize(
    ("kind", "value", "valid"),
    [
        ("manifest", {"$schema": "x", "memory": 1 << 30, "cpu_time": "500MS", "env": ["A="]}, True),
        ("manifest", {"read": ["/"]}, False),
        ("manifest", {"env": {"A": 1}}, False),
        ("manifest", {"memory": "lots"}, False),
        ("manifest", {"protect": "README"}, False),
        ("config", {"defaults": {"profile": "go", "forward": [5432, "1:2"]}}, True),
        ("config", {"plugins": {"a_b": {}}}, False),
        ("config", {"defaults": {"plugin": "a_b"}}, False),
        ("config", {"profiles": {"a_b": {"home": "c_d"}}}, True),
        ("config", {"plugins": {"a": {"grants": {"allow_host": ["*"]}}}}, False),
        ("config", {"shell": {"max_concurrent_jobs": 0}}, False),
    ],
)
def test_schema_and_sbx_agree(sbx: Sbx, tmp_path: Path, kind: str, value: Any, valid: bool) -> None:
    assert fits_schema(kind, value) == valid
    file = write_json(tmp_path / "file.json", value)
    sbx("plan", f"--{kind}", file, "--", "true", status=0 if valid else 1)


def test_full_config_and_manifest_fit_the_schemas(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    manifest = {
        **{"git": "none", "protect": ["a"], "hide": ["b"], "net": "none", "secret": ["TOKEN"]},
        **{"allow_host": ["a.test:8080"], "memory": "1G", "pids": 64, "cpu_time": 60, "disk": "1G"},
        **REFERENCE,
    }
    file = write_json(tmp_path / "m.json", manifest)
    (tmp_path / "out").mkdir()
    defaults = {
        **{"base": str(project), "plugin": "pdf", "manifest": str(file), "profile": ["mine"]},
        **{"read": ["/bin/sh"], "write": [f"{tmp_path}/out"], "native": ["cache"], "home": "h"},
        **{"publish": ["8080:80"], "forward": [5432], "enforce": "fs+net", "nested": True},
        **{"pass_env": ["A=PDF_KEY"], "provider": "process", "image": "debian:12"},
    }
    secret = {"source": "PDF_KEY", "url": "https://a.test", "header": "X-Key", "url_env": "URL"}
    grants = {"env": {"KEY": "PDF_KEY"}, "allow_host": ["a.test:8080"], "secrets": {"TOKEN": secret}}
    config = {
        "defaults": defaults,
        "profiles": {"mine": {"rev": "HEAD"}, "other": {"empty": True, **manifest}},
        "plugins": {"pdf": {"grants": grants}},
        "shell": {"allowlist": ["ls"], "inherit_env": True, "working_dir": None},
        "container_engine": ["podman"],
    }
    assert fits_schema("config", config) and fits_schema("manifest", manifest)
    assert not any(fits_schema("manifest", {key: value}) for key, value in defaults.items())

    sbx.config(config)
    plan = json.loads(sbx("plan", "--json", "--", "true", env={"PDF_KEY": "x"}).out)
    assert (plan["policy"]["cpu_time_ms"], plan["policy"]["rev"]) == (60000, "HEAD")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_utf16_loads_a_converter(sbx: Sbx, tmp_path: Path, encoding: str) -> None:
    (tmp_path / "m.json").write_text('{"env": {"A": "é"}}', encoding=encoding)
    result = sbx.run("echo $A", "--manifest", tmp_path / "m.json", env={"LD_DEBUG": "files"})

    assert result.out == "é"
    assert ("gconv" in result.err) == (encoding == "utf-16")


def test_the_manuals_example_works(sbx: Sbx, tmp_path: Path) -> None:
    page = (SOURCE / "docs/policy.md").read_text()
    defaults, grants, manifest = map(json.loads, re.findall(r"```json\n(.*?)```", page, re.S))
    config = defaults | grants
    assert fits_schema("config", config) and fits_schema("manifest", manifest)
    sbx.config(config)

    options = ["--plugin", "pdf", "--manifest", write_json(tmp_path / "m.json", manifest)]
    env = {"PDF_LICENSE": "abc", "OCR_KEY": "hunter2"}
    output = sbx.run("echo $MODE $LICENSE $API_KEY", *options, env=env).out
    assert output.startswith("fast abc sbx-placeholder-")
