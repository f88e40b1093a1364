"""A smoke test of what leans on libfuse and libgit2. `tools/dev libraries` runs it on other versions."""

import pytest
from harness import commit, on_host, run

STATX = "stat -c '%s %W' README"
NODE = """node -p 'fs.statSync("README").size'"""


def test_requests_that_are_newer_than_the_library_get_an_answer(sbx):
    script = f"""{STATX}; {NODE}; cp README copy; sync -f copy
        python3 -c 'import os; os.open(".", os.O_TMPFILE | os.O_RDWR)'
        mkdir -p a/b; mv copy a/b; ln -s a/b/copy link; cat link"""
    assert sbx.run(script, "--discard", "--timeout", "30s").out == "6 0\n6\nhello"


@pytest.mark.host_mount
def test_a_mount_on_the_host_answers_them_too(sbx, tmp_path):
    box = sbx.create()
    sbx("mount", box, tmp_path)
    assert on_host(f"{STATX}; {NODE}; cp README copy", cwd=tmp_path, timeout=30).out == "6 0\n6"
    assert box.changes() == ["A copy"]
    sbx("stop", box)


def test_a_revision_is_read_compared_and_merged(sbx, project):
    (project / "list").write_text("".join(f"{n}\n" for n in range(20)))
    commit()
    box = sbx.create("--rev", "HEAD")
    box.sh("sed -i 1s/.*/first/ list; mv README READ.ME; printf '\\0\\1' >binary")
    patch = sbx("diff", box).stdout
    run("git", "apply", "--check", input=patch)
    assert b"+first\n" in patch and b"GIT binary patch" in patch

    on_host("sed -i '$s/.*/last/' list")
    sbx("apply", box)
    assert (project / "list").read_text().split()[::19] == ["first", "last"]
