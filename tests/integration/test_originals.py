"""What the sandbox renamed, removed or read outlasts whatever the host then does."""

import shutil
from pathlib import Path

import pytest
from harness import Sbx, git, write_files

pytestmark = pytest.mark.once

LINES = "".join(f"{n}\n" for n in range(1, 21))
MANY = {f"many/{n % 7}/{n}": f"{n}\n" for n in range(400)}


@pytest.mark.parametrize("limit", [[], ["--disk", "1M"]], ids=["unlimited", "disk"])
def test_what_was_renamed_or_linked_is_the_sandboxs_own(sbx: Sbx, project: Path, limit: list[str]):
    write_files(project, {**MANY, "many/big": "x" * 3_000_000, "big": "y" * 3_000_000})
    box = sbx.create(*limit)
    box.sh("mv many moved; ln big link")
    shutil.rmtree(project / "many")
    (project / "big").write_text("host\n")

    assert box.sh("cat moved/?/* | wc -l; wc -c < moved/big; wc -c < link").out.split() == [
        "400",
        "3000000",
        "3000000",
    ]
    sbx("apply", box)
    assert (project / "moved/1/8").read_text() == "8\n"


def test_the_loss_of_a_file_too_large_to_copy_is_a_conflict(sbx: Sbx, project: Path):
    write_files(project, {"data/small": "small\n"})
    with (project / "data/huge").open("w") as huge:
        huge.truncate(2 << 30)
    box = sbx.create()
    box.sh("mv data kept")
    shutil.rmtree(project / "data")

    assert "conflict in 'kept/huge'" in sbx("apply", box, status=1).err
    assert box.sh("cat kept/small").out == "small"
    sbx("restore", box, "kept/huge")
    sbx("apply", box)
    assert (project / "kept/small").exists()


def test_the_same_bytes_are_no_conflict_with_a_removal(sbx: Sbx, project: Path):
    write_files(project, MANY)
    git("add", ".")
    box = sbx.create()
    box.sh("rm -r many README")
    git("stash", "--quiet")
    git("stash", "pop", "--quiet")
    (project / "README").touch()

    assert "\n-399\n" in sbx("diff", box).out
    sbx("apply", box)
    assert not (project / "many").exists() and not (project / "README").exists()


def test_the_same_bytes_are_no_host_edit(sbx: Sbx, project: Path):
    write_files(project, {"a": LINES, "b": LINES})
    box = sbx.create()
    box.sh("cat a b")
    write_files(project, {"a": LINES, "b": LINES})
    box.sh("rm a; echo other > b")
    sbx("apply", box)
    assert not (project / "a").exists() and (project / "b").read_text() == "other\n"


HOST_EDITS = {
    "changed": LINES.replace("20\n", "mine\n"),
    "added": LINES.replace("\n9\n", "\n9\nmine\n"),
    "removed": LINES.replace("20\n", ""),
    "reordered": LINES.replace("\n8\n9\n", "\n9\n8\n"),
}


@pytest.mark.parametrize(
    "rewrite",
    [
        "sed 's/^1$/theirs/' /tmp/read > $f",
        "(cat /tmp/read; echo theirs) > /tmp/new; cp /tmp/new new; mv new $f",
        "mv $f $f.moved; cat /tmp/read > $f.moved",
        "rm $f",
    ],
    ids=["truncated", "replaced", "renamed", "removed"],
)
def test_a_host_edit_survives_a_stale_rewrite(sbx: Sbx, project: Path, rewrite: str):
    write_files(project, dict.fromkeys(HOST_EDITS, LINES))
    box = sbx.create()
    box.sh(f"cat {' '.join(HOST_EDITS)}; cp changed /tmp/read")
    sbx("stop", box)
    write_files(project, HOST_EDITS)
    box.sh(f"grep -r mine .; for f in {' '.join(HOST_EDITS)}; do {rewrite}; done")

    refused = sbx("apply", box.fork(), status=1).err
    assert [name for name in HOST_EDITS if f"conflict in '{name}'" not in refused] == []


@pytest.mark.parametrize("first", ["cat", "true"], ids=["read before", "never read"])
@pytest.mark.parametrize("edit", ["echo theirs >>", "sed -i 's/^3$/theirs/'"])
def test_building_on_a_host_edit_is_no_conflict(sbx: Sbx, project: Path, first: str, edit: str):
    write_files(project, dict.fromkeys(HOST_EDITS, LINES))
    box = sbx.create()
    box.sh(f"{first} {' '.join(HOST_EDITS)}")
    write_files(project, HOST_EDITS)
    box.sh(f"for f in {' '.join(HOST_EDITS)}; do {edit} $f; done")

    sbx("apply", box)
    for name, text in HOST_EDITS.items():
        wanted = text + "theirs\n" if ">>" in edit else text.replace("\n3\n", "\ntheirs\n")
        assert (project / name).read_text() == wanted


def test_a_host_edit_survives_a_rewrite_from_what_was_applied(sbx: Sbx, project: Path):
    box = sbx.create()
    box.sh("seq 20 | tee /tmp/read > new")
    sbx("apply", box)
    write_files(project, {"new": HOST_EDITS["changed"]})
    box.sh("cat new; sed 's/^1$/theirs/' /tmp/read > new")
    assert "conflict in 'new'" in sbx("apply", box, status=1).err


FUNCTION = LINES.replace("\n9\n", "\n9\ndef mine():\n    first()\n    second()\n")
LONGER = LINES.replace("20\n", "limit = 60\n")


def test_reworking_the_lines_of_a_host_edit_is_no_conflict(sbx: Sbx, project: Path):
    write_files(project, {"most": LINES, "extended": LINES})
    box = sbx.create()
    box.sh("cat most extended")
    write_files(project, {"most": FUNCTION, "extended": LONGER})
    box.sh("sed -i 's/second/other/; s/= 60/& * 2/' most extended")

    sbx("apply", box)
    assert (project / "most").read_text() == FUNCTION.replace("second", "other")
    assert (project / "extended").read_text() == LONGER.replace("60", "60 * 2")


def test_a_stale_rewrite_of_the_same_lines_is_a_conflict(sbx: Sbx, project: Path):
    edits = {"same": LONGER, "shortened": LONGER, "few": FUNCTION}
    write_files(project, {"same": LINES, "shortened": LONGER.replace("60", "60 * 2"), "few": LINES})
    box = sbx.create()
    box.sh("cp same shortened few /tmp")
    write_files(project, edits)
    box.sh(
        "cat same shortened few; sed 's/^20/limit = 600/' /tmp/same > same;"
        "sed 's/[*] 2/* 3/' /tmp/shortened > shortened; sed '9a def mine():' /tmp/few > few"
    )

    refused = sbx("apply", box, status=1).err
    assert [name for name in edits if f"conflict in '{name}'" not in refused] == []


def test_a_secret_that_the_host_makes_later_does_not_hide_the_sandboxs_file(sbx: Sbx, project: Path):
    write_files(project, {"app/main": "main\n"})
    box = sbx.create("--allow-host", "api.example.test")
    box.sh("echo own | tee .env > app/.env")
    write_files(project, {".env": "TOKEN=host\n", "app/.env": "TOKEN=host\n"})

    assert box.sh("sed -i s/own/made/ .env; mv app moved; cat .env moved/.env").out.split() == ["made", "own"]
    assert ".env" in sbx("status", box).out.split()
    assert "TOKEN" not in sbx("diff", box).out
    assert "conflict in '.env'" in sbx("apply", box, ".env", status=1).err
    assert (project / ".env").read_text() == "TOKEN=host\n"

    sbx("restore", box, ".env")
    assert box.sh("cat .env 2>/dev/null || echo hidden").out == "hidden"
