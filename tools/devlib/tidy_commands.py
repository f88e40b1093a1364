"""Prints a build's compile commands with one for each file, so that clang-tidy reads it once."""

import json
import sys
from pathlib import Path


def main(build: Path) -> None:
    commands = json.loads((build / "compile_commands.json").read_text())
    json.dump(list({command["file"]: command for command in commands}.values()), sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
