"""
Makes the same random system calls in two directories, and fails at the first difference.

    differential.py PLAIN WORKSPACE SEED COUNT [PROCESSES]

It runs inside a sandbox. The two must start out alike. With several processes each has a directory
of its own, lane0, lane1 and so on, so that their calls interleave and the outcome stays known.

    differential.py --steps PLAIN WORKSPACE

This form takes orders on its input, and answers each with a line: `play SEED COUNT`, `save N` at a
checkpoint, and `load N` after a rollback. Its files stay open from one order to the next.
"""

import collections
import ctypes
import errno
import mmap
import os
import random
import stat
import subprocess
import sys
from collections.abc import Callable
from typing import Any

NAMES = ["a", "b", "c", "d", "e"]
SIZES = [0, 1, 7, 100, 4095, 4096, 4097, 20000, 70000, 300000]
SLOTS = 6
LIBC = ctypes.CDLL(None, use_errno=True)


def describe(status: os.stat_result) -> tuple[object, ...]:
    """What must agree. A directory's size and link count are each file system's own."""
    if stat.S_ISDIR(status.st_mode):
        return (oct(status.st_mode),)
    return oct(status.st_mode), status.st_size, status.st_nlink


class Side:
    """One directory, and the files that are open in it."""

    def __init__(self, path: str) -> None:
        self.root = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self.files: dict[int, int] = {}

    def open(self, slot: int, path: str, flags: int, mode: int) -> None:
        self.close(slot)
        fd = os.open(path, flags | os.O_NONBLOCK, mode, dir_fd=self.root)
        if stat.S_ISFIFO(os.fstat(fd).st_mode):
            os.close(fd)
        else:
            self.files[slot] = fd

    def close(self, slot: int) -> None:
        if slot in self.files:
            os.close(self.files.pop(slot))

    def fd(self, slot: int) -> int:
        if slot not in self.files:
            raise OSError(errno.EBADF, "not open")
        return self.files[slot]

    def write_file(self, path: str, flags: int, data: bytes) -> None:
        self.open(SLOTS, path, os.O_WRONLY | os.O_CREAT | flags, 0o644)
        os.write(self.fd(SLOTS), data)
        self.close(SLOTS)

    def read_file(self, path: str) -> bytes:
        self.open(SLOTS, path, os.O_RDONLY, 0)
        return os.read(self.fd(SLOTS), 1 << 22)

    def write(self, slot: int, data: bytes, offset: int) -> int:
        return os.pwrite(self.fd(slot), data, offset)

    def read(self, slot: int, size: int, offset: int) -> bytes:
        return os.pread(self.fd(slot), size, offset)

    def truncate(self, slot: int, size: int) -> None:
        os.ftruncate(self.fd(slot), size)

    def allocate(self, slot: int, size: int) -> None:
        os.posix_fallocate(self.fd(slot), 0, size + 1)

    def sync(self, slot: int) -> None:
        os.fsync(self.fd(slot))

    def map(self, slot: int, data: bytes, offset: int) -> bytes:
        status = os.fstat(self.fd(slot))
        if not stat.S_ISREG(status.st_mode) or status.st_size == 0:
            return b""
        with mmap.mmap(self.fd(slot), 0) as memory:
            start = offset % len(memory)
            part = data[: len(memory) - start]
            memory[start : start + len(part)] = part
            return memory[:]

    def fstat(self, slot: int) -> object:
        status = os.fstat(self.fd(slot))
        return describe(status), stat.S_ISDIR(status.st_mode) and sorted(os.listdir(self.fd(slot)))

    def fchmod(self, slot: int, mode: int) -> None:
        os.fchmod(self.fd(slot), mode | 0o700 * stat.S_ISDIR(os.fstat(self.fd(slot)).st_mode))

    def mkdir_in(self, slot: int, name: str) -> None:
        os.mkdir(name, dir_fd=self.fd(slot))

    def stat(self, path: str) -> object:
        return describe(os.lstat(path, dir_fd=self.root))

    def list(self, path: str) -> object:
        self.open(SLOTS, path, os.O_RDONLY | os.O_DIRECTORY, 0)
        return sorted(os.listdir(self.fd(SLOTS)))

    def chmod(self, path: str, mode: int) -> None:
        is_directory = stat.S_ISDIR(os.stat(path, dir_fd=self.root).st_mode)
        os.chmod(path, mode | 0o500 * is_directory, dir_fd=self.root)

    def utime(self, path: str, time: int) -> int:
        os.utime(path, ns=(time, time), dir_fd=self.root, follow_symlinks=False)
        return os.lstat(path, dir_fd=self.root).st_mtime_ns

    def mkdir(self, path: str) -> None:
        os.mkdir(path, dir_fd=self.root)

    def mkfifo(self, path: str) -> None:
        os.mkfifo(path, dir_fd=self.root)

    def symlink(self, target: str, path: str) -> None:
        os.symlink(target, path, dir_fd=self.root)

    def link(self, path: str, to: str) -> None:
        os.link(path, to, src_dir_fd=self.root, dst_dir_fd=self.root, follow_symlinks=False)

    def unlink(self, path: str) -> None:
        os.unlink(path, dir_fd=self.root)

    def rmdir(self, path: str) -> None:
        os.rmdir(path, dir_fd=self.root)

    def rename(self, path: str, to: str, flags: int) -> None:
        if LIBC.renameat2(self.root, path.encode(), self.root, to.encode(), flags) < 0:
            raise OSError(ctypes.get_errno(), "renameat2")

    def snapshot(self) -> dict[str, object]:
        """Every path, with what it holds and the first name of the same file."""
        found: dict[str, object] = {}
        first_names: dict[int, str] = {}
        pending = ["."]
        while pending:
            path = pending.pop()
            status = os.lstat(path, dir_fd=self.root)
            held: Any = None
            if stat.S_ISDIR(status.st_mode):
                held = self.list(path)
                pending += [f"{path}/{name}" for name in held if name != ".git"]
                held = None
            elif stat.S_ISLNK(status.st_mode):
                held = os.readlink(path, dir_fd=self.root)
            elif stat.S_ISREG(status.st_mode):
                held = hash(self.read_file(path))
            found[path] = describe(status), held, first_names.setdefault(status.st_ino, path)
        return found


class Dice:
    def __init__(self, seed: str, plain: Side) -> None:
        self.random = random.Random(seed)
        self.plain = plain

    def path(self) -> str:
        """Mostly one that exists, or is a name away from one."""
        path = self.random.choice(NAMES)
        while self.random.random() < 0.7 and len(path) < 9:
            try:
                is_directory = stat.S_ISDIR(os.stat(path, dir_fd=self.plain.root).st_mode)
            except OSError:
                is_directory = False
            if not is_directory and self.random.random() < 0.95:
                break
            path += "/" + self.random.choice(NAMES)
        return path

    def call(self) -> tuple[str, list[object]]:
        pick = self.random.choice
        path, slot, size = self.path, pick(range(SLOTS)), pick(SIZES)
        mode = pick([0o644, 0o644, 0o755, 0o755, 0o600, 0o444])

        def data() -> bytes:
            return self.random.randbytes(pick(SIZES))

        def flags() -> int:
            extras = [os.O_CREAT, os.O_TRUNC, os.O_APPEND, os.O_CREAT | os.O_EXCL, 0, 0, 0]
            return pick([os.O_RDONLY, os.O_RDWR | pick(extras), os.O_RDWR | pick(extras)])

        calls: list[tuple[int, str, Callable[[], list[object]]]] = [
            (8, "open", lambda: [slot, path(), flags(), mode]),
            (1, "close", lambda: [slot]),
            (4, "write_file", lambda: [path(), pick([os.O_TRUNC, os.O_APPEND, 0]), data()]),
            (5, "read_file", lambda: [path()]),
            (4, "write", lambda: [slot, data(), size]),
            (4, "read", lambda: [slot, pick(SIZES), size]),
            (2, "truncate", lambda: [slot, size]),
            (1, "allocate", lambda: [slot, size]),
            (2, "map", lambda: [slot, data(), size]),
            (3, "fstat", lambda: [slot]),
            (1, "fchmod", lambda: [slot, mode]),
            (1, "mkdir_in", lambda: [slot, pick(NAMES)]),
            (4, "stat", lambda: [path()]),
            (4, "list", lambda: [path()]),
            (2, "chmod", lambda: [path(), mode]),
            (2, "utime", lambda: [path(), self.random.randrange(-(10**18), 4 * 10**18)]),
            (8, "mkdir", lambda: [path()]),
            (1, "symlink", lambda: [path(), path()]),
            (3, "link", lambda: [path(), path()]),
            (9, "unlink", lambda: [path()]),
            (5, "rmdir", lambda: [path()]),
            (14, "rename", lambda: [path(), path(), pick([0, 0, 0, 1, 2])]),
        ]
        if self.random.random() < 0.004:
            return pick([("mkfifo", [path()]), ("sync", [slot])])
        _, name, arguments = self.random.choices(calls, [call[0] for call in calls])[0]
        return name, arguments()


def outcome(side: Side, name: str, arguments: list[object]) -> object:
    try:
        return getattr(side, name)(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno or 0]


def brief(value: object) -> str:
    return f"<{len(value)} bytes>" if isinstance(value, bytes) else repr(value)


def compare_trees(plain: Side, workspace: Side, when: str) -> None:
    expected = plain.snapshot()
    # By name first: a listing would put right what the kernel has cached.
    for path in (f"{parent}/{name}" for parent in expected for name in NAMES):
        wanted, found = outcome(plain, "stat", [path]), outcome(workspace, "stat", [path])
        if found != wanted:
            sys.exit(f"{when}: a lookup of {path} gives {found}, not {wanted}")
    got = workspace.snapshot()
    for path in sorted(expected.keys() | got.keys()):
        if expected.get(path) != got.get(path):
            sys.exit(f"{when}: {path} is {got.get(path)}, not {expected.get(path)}")


def play(plain: Side, workspace: Side, seed: str, count: int) -> None:
    dice = Dice(seed, plain)
    history: collections.deque[str] = collections.deque(maxlen=25)
    compare_trees(plain, workspace, f"before seed {seed}")
    for step in range(count):
        name, arguments = dice.call()
        expected, got = outcome(plain, name, arguments), outcome(workspace, name, arguments)
        history.append(f"{name}({', '.join(map(brief, arguments))}) = {brief(expected)}")
        if got != expected:
            sys.exit("\n".join([*history, f"seed {seed}, step {step}: got {brief(got)}"]))
    compare_trees(plain, workspace, f"after seed {seed}")


def follow_orders(plain_path: str, workspace_path: str) -> None:
    plain, workspace = Side(plain_path), Side(workspace_path)
    for line in sys.stdin:
        order, word, *count = line.split()
        copy = f"{plain_path}.{word}"
        if order == "play":
            play(plain, workspace, word, int(count[0]))
        elif order == "save":
            subprocess.run(["cp", "-a", plain_path, copy], check=True)
        else:
            # A copy cannot stand for a file that is open, but the root's descriptor goes on.
            for slot in range(SLOTS + 1):
                plain.close(slot)
                workspace.close(slot)
            script = 'chmod -R u+rwX "$0"; find "$0" -mindepth 1 -delete; cp -a "$1/." "$0"'
            subprocess.run(["sh", "-ec", script, plain_path, copy], check=True)
            compare_trees(plain, workspace, f"after the rollback to {word}")
        print("done", flush=True)


def main(plain: str, workspace: str, seed: str, count: str, processes: str = "1") -> None:
    lanes = [f"lane{number}" for number in range(int(processes))]
    for lane in lanes:
        if os.fork() == 0:
            play(Side(f"{plain}/{lane}"), Side(f"{workspace}/{lane}"), seed + lane, int(count))
            return
    sys.exit(any([os.wait()[1] for _ in lanes]))


if __name__ == "__main__":
    if sys.argv[1] == "--steps":
        follow_orders(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
