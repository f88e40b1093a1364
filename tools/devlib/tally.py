"""Sums a directory of test reports into one line, and exits 1 unless tests ran and none failed."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

CMOCKA_OUTCOMES = {"OK": "passed", "FAILED": "failed", "ERROR": "failed", "SKIPPED": "skipped"}


def junit_outcomes(report: Path) -> Iterator[str]:
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            yield "failed"
        else:
            yield "skipped" if "skipped" in tags else "passed"


def meson_outcomes(report: Path) -> Iterator[str]:
    """Meson knows only programs, so the tests in each are read from what cmocka printed."""
    for line in report.read_text().splitlines():
        program = json.loads(line)
        pattern = rf"\[ RUN +\] (.+)\n(?:(?!\[ RUN ).*\n)*?\[ +({'|'.join(CMOCKA_OUTCOMES)}) +\] \1"
        found = [CMOCKA_OUTCOMES[word] for _, word in re.findall(pattern, program["stdout"])]
        yield from found
        if program["result"] == "OK":
            yield from [] if found else ["passed"]
        elif "failed" not in found:
            yield "skipped" if program["result"] == "SKIP" else "failed"


def main(reports: Path) -> int:
    count: Counter[str] = Counter()
    for report in reports.iterdir():
        count.update(junit_outcomes(report) if report.suffix == ".xml" else meson_outcomes(report))
    print(f"{count['passed']} passed, {count['failed']} failed, {count['skipped']} skipped")
    return 0 if count["passed"] and not count["failed"] else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
