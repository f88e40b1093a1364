"""What the verbs ask of the kernel for one chain of directories grows no faster than its depth."""

import os
from pathlib import Path

import pytest
from harness import Sbx, run

DESCEND = "import os\nfor _ in range({}): os.mkdir('d'); os.chdir('d')\nopen('f', 'w').write('x')"


def names_walked(sbx: Sbx, project: Path, trace: Path, depth: int) -> dict[str, int]:
    """For each verb, the calls that open a path, and the names in the paths that they found."""
    counts = {}
    box = sbx.create()
    bottom = project / ("d/" * depth) / "f"

    def count(label: str, verb: str, *arguments: str) -> None:
        options = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
        strace = ["strace", "-fo", trace, "--seccomp-bpf", "-e", "trace=openat,openat2"]
        run(*strace, sbx.program, verb, box, *arguments, env={"ASAN_OPTIONS": options})
        calls = trace.read_text().splitlines()
        counts[label] = len(calls) + sum(call.count("d/") for call in calls if "= -1" not in call)

    sbx("exec", box, "--", "python3", "-c", DESCEND.format(depth))
    sbx("stop", box)
    count("status of new", "status")
    count("apply of new", "apply")
    assert bottom.read_text() == "x"

    box.sh("rm -r d")
    sbx("stop", box)
    count("diff of removed", "diff")
    count("apply of removed", "apply")
    assert not (project / "d").exists()
    count("undo of removed", "undo")
    assert box.changes() == [f"D {'d/' * depth}f"]
    count("restore of removed", "restore", ".")
    assert box.changes() == []
    assert bottom.read_text() == "x"
    run("rm", "-r", project / "d")
    return counts


@pytest.mark.once
def test_three_times_the_depth_is_three_times_the_work(
    sbx: Sbx, project: Path, tmp_path: Path
) -> None:
    shallow, deep = (names_walked(sbx, project, tmp_path / "trace", depth) for depth in (200, 600))
    growth = {verb: deep[verb] / shallow[verb] for verb in deep}
    assert all(1.5 < factor < 4.5 for factor in growth.values()), growth
