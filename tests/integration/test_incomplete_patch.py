"""A patch that lacks a change is a failure, and the change stays in its sandbox."""

from pathlib import Path

from harness import Sbx

SCRIPT = "truncate -s 513M big; echo small > small"


def test_diff_writes_the_rest_and_fails(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh(SCRIPT)
    result = sbx("diff", box, status=1)
    assert "+small" in result.out and "'big' is left out" in result.err
    assert "lacks 1 change" in sbx("diff", box, "-q", status=1).err
    assert sbx.json("diff", box)["left_out"] == 1
    assert "+small" in sbx("diff", box, ":!big").out


def test_run_fails_and_keeps_the_sandbox(sbx: Sbx, tmp_path: Path) -> None:
    patch = tmp_path / "patch"
    result = sbx("run", "--name", "job", "--patch", patch, "--", "sh", "-c", SCRIPT, status=125)
    assert "'big' is left out" in result.err and "+small" in patch.read_text()
    assert "big" in sbx("status", "job").out
