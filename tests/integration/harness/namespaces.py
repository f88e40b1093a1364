"""Gives a test process a network and mounts of its own, so that no test can reach the machine's."""

import ctypes
import os
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

CLONE_NEWNS = 0x00020000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
PR_SET_DUMPABLE = 4
PR_CAP_AMBIENT = 47
PR_CAP_AMBIENT_RAISE = 2
CAP_NET_ADMIN = 12
CAP_SYS_ADMIN = 21
CAPABILITY_VERSION_3 = 0x20080522

TEST_UID = 4711
TEST_USER = "sbx-test"

MODEL_HOSTS = (
    "api.anthropic.com platform.claude.com claude.ai api.openai.com auth.openai.com chatgpt.com "
    "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com "
    "opencode.ai models.opencode.ai"
)

# The addresses are from the documentation range, and all are the namespace's own loopback.
HOSTS = {
    "127.0.0.1": "localhost inner.example.test",
    "192.0.2.10": "api.example.test example.test",
    "192.0.2.11": "other.test notexample.test",
    "192.0.2.12": "registry.test proxy.test",
    "192.0.2.13": "registry.npmjs.org registry.yarnpkg.com pypi.org files.pythonhosted.org",
    "192.0.2.14": "index.crates.io static.crates.io crates.io proxy.golang.org mirror.test",
    "192.0.2.15": "storage.googleapis.com repo.maven.apache.org repo1.maven.org",
    "192.0.2.16": MODEL_HOSTS,
}

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *args: object) -> None:
    if getattr(_libc, name)(*args) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")


def _tool(*argv: str | Path) -> None:
    subprocess.run(argv, check=True, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})


def _set_capabilities(capabilities: Sequence[int]) -> None:
    """Keeps only these, and lets the programs that we start have them too."""
    mask = sum(1 << capability for capability in capabilities)
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    _call("capset", header, (ctypes.c_uint32 * 6)(mask, mask, mask, 0, 0, 0))
    for capability in capabilities:
        _call("prctl", PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0)


def enter_user_namespace() -> None:
    """Lets an ordinary user and the workers call isolate(). Only a process of one thread can."""
    uid, gid = os.getuid(), os.getgid()
    _call("unshare", CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
    Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    _set_capabilities([CAP_NET_ADMIN, CAP_SYS_ADMIN])


@contextmanager
def _staging() -> Iterator[Path]:
    """A tmpfs for things that are then bound elsewhere."""
    with tempfile.TemporaryDirectory() as name:
        _tool("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", name)
        try:
            yield Path(name)
        finally:
            _tool("umount", "--lazy", name)


def _replace_file(staging: Path, path: str, text: str) -> None:
    copy = staging / Path(path).name
    copy.write_text(text)
    copy.chmod(0o644)
    _tool("mount", "--bind", copy, path)


def isolate(binds: Mapping[Path, Path]) -> None:
    """`binds` maps a directory to the one that is to show there."""
    _call("unshare", CLONE_NEWNS | CLONE_NEWNET)
    # Shared among themselves, as under systemd, and cut off from the machine's.
    _tool("mount", "--make-rprivate", "/")
    _tool("mount", "--make-rshared", "/")
    for target, source in binds.items():
        _tool("mount", "--bind", source, target)
    _tool("ip", "link", "set", "lo", "up")
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    for address in list(HOSTS)[1:]:
        _tool("ip", "address", "add", f"{address}/32", "dev", "lo")
    with _staging() as staging:
        lines = [f"{address} {names}\n" for address, names in HOSTS.items()]
        _replace_file(staging, "/etc/hosts", "".join(lines))
        if os.path.exists("/etc/resolv.conf"):
            _replace_file(staging, "/etc/resolv.conf", "nameserver 127.0.0.1\n")
    if os.getuid() != 0:
        _set_capabilities([])


def _open_way_to(directories: Sequence[Path], staging: Path) -> None:
    """Covers each closed ancestor, such as /root, with one that holds only these directories."""
    closed = {p for d in directories for p in d.parents if not p.stat().st_mode & stat.S_IXOTH}
    if not closed:
        return
    _tool("mount", "--make-private", staging)
    for index, directory in enumerate(directories):
        _tool("mount", "--mkdir", "--bind", directory, staging / str(index))
    for ancestor in closed:
        if not closed.intersection(ancestor.parents):
            _tool("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", ancestor)
    for index, directory in enumerate(directories):
        directory.mkdir(parents=True, exist_ok=True)
        _tool("mount", "--bind", staging / str(index), directory)


def become_ordinary_user(needed: Sequence[Path]) -> None:
    """After isolate(), turns root into a user who has what a desktop gives, and reads `needed`."""
    additions = {
        "/etc/passwd": f"{TEST_USER}:x:{TEST_UID}:{TEST_UID}::/nonexistent:/bin/sh\n",
        "/etc/group": f"{TEST_USER}:x:{TEST_UID}:\n",
        "/etc/subuid": f"{TEST_USER}:1000000:65536\n",
        "/etc/subgid": f"{TEST_USER}:1000000:65536\n",
    }
    with _staging() as staging:
        os.mknod(staging / "fuse", stat.S_IFCHR, os.stat("/dev/fuse").st_rdev)
        os.chmod(staging / "fuse", 0o666)
        _tool("mount", "--bind", staging / "fuse", "/dev/fuse")
        for path, line in additions.items():
            if os.path.exists(path):
                _replace_file(staging, path, Path(path).read_text() + line)
        _open_way_to(needed, staging)
    os.setgroups([])
    os.setgid(TEST_UID)
    os.setuid(TEST_UID)
    _call("prctl", PR_SET_DUMPABLE, 1, 0, 0, 0)


def with_private_mounts(setup: str) -> list[str]:
    """An argv prefix that runs the shell text `setup`, which may mount, and then the command."""
    if os.getuid() == 0:
        return ["unshare", "--mount", "sh", "-ec", f'{setup}\nexec "$@"', "-"]
    return as_restricted_user(setup, os.getuid(), os.getgid())


def as_restricted_user(setup: str, uid: int = 1, gid: int = 1) -> list[str]:
    """The same in a user namespace, where `setup` has every capability and the command has none."""
    drop = 'exec /usr/bin/setpriv --ambient-caps=-all --inh-caps=-all "$@"'
    unshare = ["unshare", f"--map-user={uid}", f"--map-group={gid}", "--keep-caps", "--mount"]
    return [*unshare, "sh", "-ec", f"{setup}\n{drop}", "-"]
