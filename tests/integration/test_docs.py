"""The manual's examples work, its links lead somewhere, and it is in step with the program."""

import os
import re
from pathlib import Path

import pytest
from harness import SOURCE, Sbx, run
from harness.install import Installed

PAGES = sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md")])
GUIDE = sorted(SOURCE.glob("docs/guide/*.md"))
FIRST_RUN = SOURCE / "docs/guide/first-run.md"


def blocks(page: Path, language: str) -> list[str]:
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def prose(page: Path) -> str:
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def shell(sbx: Sbx, script: str, directory: Path) -> str:
    path = f"{sbx.program.parent}:{os.environ['PATH']}"
    return run("sh", "-ec", script, cwd=directory, env={"PATH": path}).out


@pytest.mark.parametrize("page", GUIDE, ids=lambda page: page.stem)
def test_a_guide_prints_what_it_shows(sbx: Sbx, tmp_path: Path, page: Path) -> None:
    make_project = "" if page == FIRST_RUN else blocks(FIRST_RUN, "sh")[0]
    script = make_project + "".join(blocks(page, "sh"))
    shown = "".join(blocks(page, "text")).rstrip("\n")

    assert shown and shell(sbx, script, tmp_path) == shown
    assert sbx.ids() == []


def test_the_readmes_example_works(sbx: Sbx, project: Path) -> None:
    assert "+hi" in shell(sbx, blocks(SOURCE / "README.md", "sh")[1], project)
    assert (project / "new.txt").read_text() == "hi\n"
    assert sbx.ids() == []


def test_the_librarys_example_works(sbx: Sbx, installed: Installed, tmp_path: Path) -> None:
    [body] = blocks(SOURCE / "docs/library.md", "c")
    source = tmp_path / "host.c"
    source.write_text(f"#include <stdio.h>\n#include <sbx.h>\nint main(void) {{\n{body}}}\n")

    assert run(installed.compile(source, tmp_path / "host")).out == "hello"
    assert sbx.ids() == []


@pytest.mark.once
def test_the_policy_page_lists_exactly_the_policy_options(sbx: Sbx) -> None:
    helped = sbx("help", "run").out.split("\nPOLICY:\n")[1].split("\n\n")[0]
    section = (SOURCE / "docs/policy.md").read_text().split("## Options")[1].split("\n## ")[0]
    first_column = "".join(re.findall(r"^\| (.*?) \|", section, re.M))

    options = set(re.findall(r"^ +(--[-a-z]+)", helped, re.M))
    assert options and set(re.findall(r"--[-a-z]+", first_column)) == options


@pytest.mark.once
def test_every_link_leads_somewhere() -> None:
    broken, linked = [], set()
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page
            linked.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(SOURCE)}: {link}")

    assert broken == []
    assert set(SOURCE.glob("docs/**/*.md")) <= linked
