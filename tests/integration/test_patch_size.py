"""Patches and merges of very many lines, and patches for a SHA-256 repository."""

import random
from pathlib import Path

import pytest
from harness import Sbx, commit, fingerprint, git, run, write_files

MANY = 3_000_000
PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def numbered(count: int) -> list[str]:
    return [f"{number}\n" for number in range(count)]


@pytest.mark.parametrize(
    "script",
    [
        "cp lines more",
        "rm lines",
        "echo end >> lines",
        "sed -i 1500000d lines",
        "sed -i '1500000s/^/middle/' lines",
        "sed -i '9s/^/top/; $s/^/bottom/' lines",
    ],
)
def test_patch_of_many_lines_takes_little_memory(
    sbx: Sbx, project: Path, tmp_path: Path, script: str
) -> None:
    write_files(project, {"lines": "\n" * MANY})
    box = sbx.create()
    box.sh(script)
    for flags in [["--stat"], []]:
        result = run("python3", "-c", PEAK_KIB, sbx.program, "diff", box, *flags)
        assert int(result.err) < 100 << 10
    (tmp_path / "patch").write_bytes(result.stdout)
    git("apply", "--whitespace=nowarn", tmp_path / "patch")
    sums = "find . -maxdepth 1 -type f -exec cksum {} + | sort"
    assert run("sh", "-c", sums).out == box.sh(sums).out


def test_hunks_are_those_of_git(sbx: Sbx, project: Path) -> None:
    chance = random.Random(1)
    edited = {}
    for number in range(30):
        count = chance.choice([9, 4000])
        lines = [chance.choice(["f", " ", "\t"]) + line for line in numbered(count)]
        write_files(project, {f"f{number}": "".join(lines)})
        middle = len(lines) // 2
        for _ in range(4):
            at = max(0, middle + chance.randrange(-15, 15))
            lines[at : at + chance.randrange(3)] = [f"new {at}\n"] * chance.randrange(3)
        edited[f"f{number}"] = "".join(lines)[: chance.choice([None, -1])]
    commit()
    write_files(project, edited)
    expected = git("diff")
    commit()
    git("checkout", "-q", "-b", "old", "HEAD~")
    box = sbx.create()
    sbx("restore", box, "--rev", "@{-1}", ".")
    assert sbx("diff", box).out.strip() == expected.strip()


@pytest.mark.parametrize(
    ("inside", "outside", "merges"),
    [([700_000], [700_010], True), ([5], [1_400_000], True), ([5, 1_400_000], [700_000], False)],
)
def test_merge_of_many_lines(
    sbx: Sbx, project: Path, inside: list[int], outside: list[int], merges: bool
) -> None:
    def without(numbers: list[int]) -> str:
        return "".join(line for at, line in enumerate(numbered(MANY // 2), 1) if at not in numbers)

    write_files(project, {"lines": without([])})
    box = sbx.create()
    box.sh("sed -i '" + ";".join(f"{number}d" for number in inside) + "' lines")
    write_files(project, {"lines": without(outside)})
    said = sbx("apply", box, status=0 if merges else 1).err
    assert ("too large to merge" in said) != merges
    is_right = (project / "lines").read_text() == without(outside + inside if merges else outside)
    assert is_right


def test_patch_fits_a_sha256_repository(sbx: Sbx, tmp_path: Path) -> None:
    base = tmp_path / "base"
    git("init", "-q", "--object-format=sha256", base)
    write_files(base, {"blob": b"\0" * 9000, "gone": b"\0", "text": "one\n"})
    commit(cwd=base)
    box = sbx.create("--base", base)
    box.sh(r"printf '\0\1' | tee new >> blob; rm gone; echo two >> text")
    (tmp_path / "patch").write_bytes(sbx("diff", box).stdout)
    git("apply", "--3way", tmp_path / "patch", cwd=base)
    assert sorted(fingerprint(base, with_git=False)) == ["blob", "new", "text"]
    assert run("cksum", "blob", "new", "text", cwd=base).out == box.sh("cksum blob new text").out
