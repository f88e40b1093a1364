"""Making, comparing and removing trees of files."""

import hashlib
import os
import stat
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .driver import Argument, run
from .waiting import eventually

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("SBX_BUILD", SOURCE / "build")).resolve()
GIT_CONFIG = "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n"
GIT_CONFIG += "[gc]\nauto = 0\n"  # or a large commit leaves a git at work in the background


def write_files(root: Path, files: Mapping[str, str | bytes]) -> None:
    """Writes each file, and creates its parents."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def git(*args: Argument, cwd: Path | None = None) -> str:
    """Runs the host's git, by default in the current directory, and returns what it printed."""
    return run("git", *args, cwd=cwd).out


def commit(message: str = "change", cwd: Path | None = None) -> str:
    """Commits everything and returns the commit's id."""
    git("add", "--all", cwd=cwd)
    git("commit", "--quiet", "--message", message, cwd=cwd)
    return git("rev-parse", "HEAD", cwd=cwd)


def copy_checkout(root: Path) -> Path:
    """A clone of this project that has the uncommitted changes too."""
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = git("-c", "safe.directory=*", *listing, cwd=SOURCE).split("\0")
    root.mkdir()
    present = [name for name in names if (SOURCE / name).is_file()]
    run("cp", "--parents", "--target-directory", root, "--", *present, cwd=SOURCE)
    git("init", "--quiet", cwd=root)
    commit(cwd=root)
    return root


def _describe(path: Path) -> str:
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return f"link to {os.readlink(path)}"
    if stat.S_ISREG(mode):
        kind = "executable" if mode & stat.S_IXUSR else "file"
        return f"{kind} {hashlib.sha256(path.read_bytes()).hexdigest()[:16]}"
    return stat.filemode(mode)[0]


def fingerprint(root: Path, *, with_git: bool = True, directories: bool = False) -> dict[str, str]:
    """Maps each path to its type, executable bit and content, so that == shows what differs."""
    entries = {}
    for parent, subdirectories, names in os.walk(root):
        if not with_git:
            subdirectories[:] = [name for name in subdirectories if name != ".git"]
            names = [name for name in names if name != ".git"]
        for name in subdirectories + names:
            path = Path(parent, name)
            description = _describe(path)
            if directories or description != "d":
                entries[str(path.relative_to(root))] = description
    return entries


def remove_tree(root: Path) -> None:
    """Tries again, since a background sweep may still be at work in it."""

    def removed() -> bool:
        script = 'rm -rf --one-file-system "$1" || chmod -R u+rwx "$1"'
        subprocess.run(["/bin/sh", "-c", script, "-", root], capture_output=True, check=False)
        return not root.exists()

    eventually(removed, f"removing {root}")
