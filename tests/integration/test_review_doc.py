"""The commands in docs/review.md print what the page says that they do."""

import os
import re
from pathlib import Path

from harness import SOURCE, Sbx, run


def test_the_walk_throughs_work(sbx: Sbx, tmp_path: Path) -> None:
    page = (SOURCE / "docs/review.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    shown = "".join(re.findall(r"```text\n(.*?)```", page, re.S))
    path = f"{sbx.program.parent}:{os.environ['PATH']}"

    assert "sbxctl apply" in script
    assert run("sh", "-ec", script, cwd=tmp_path, env={"PATH": path}).out == shown.rstrip("\n")
    assert sbx.ids() == []
