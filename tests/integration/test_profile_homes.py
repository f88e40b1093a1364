"""The lasting home of a shipped profile belongs to one project."""

from pathlib import Path

from harness import Sbx

LOOK = "cat ~/marker 2>/dev/null || true"


def test_a_shipped_profiles_home_is_one_projects(sbx: Sbx, project: Path, tmp_path: Path):
    namesake = tmp_path / "elsewhere" / project.name
    odd = tmp_path / ("é x" * 40)
    namesake.mkdir(parents=True)
    odd.mkdir()
    sbx.config({"profiles": {"mine": {"profile": "node"}}})
    sbx.run("echo planted > ~/marker", "--profile", "node")
    assert sbx.run(LOOK, "--profile", "node", cwd=project / "src").out == "planted"
    assert sbx.run(LOOK, "--profile", "mine").out == "planted"
    assert sbx.create("--profile", "node").fork().sh(LOOK).out == "planted"
    for options in [("--base", namesake), ("--base", odd), ("--empty",)]:
        assert sbx.run(LOOK, "--profile", "mine", *options).out == ""


def test_a_named_home_is_shared(sbx: Sbx, tmp_path: Path):
    sbx.config({"profiles": {"mine": {"profile": "node", "home": "node"}}})
    sbx.run("echo planted > ~/marker", "--profile", "node", "--home", "node")
    assert sbx.run(LOOK, "--profile", "mine", "--base", tmp_path).out == "planted"
    assert sbx.run(LOOK, "--profile", "node").out == ""
