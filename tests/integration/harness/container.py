"""A podman with storage of its own, and an image made without a registry."""

import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

from .driver import run
from .files import write_files

IMAGE = "localhost/sbx-test:latest"

# What works on a machine without systemd or cgroup controllers.
CONTAINERS_CONF = """\
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
"""

WRAPPER = """\
#!/bin/sh
export CONTAINERS_CONF={root}/containers.conf HOME={root} XDG_RUNTIME_DIR={root}/xdg
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
exec podman --root {root}/storage --runroot {root}/run --tmpdir {root}/tmp \\
    --network-config-dir {root}/networks --storage-driver vfs "$@"
"""


@dataclass(frozen=True)
class Engine:
    program: Path
    image: str = IMAGE

    def containers(self) -> list[str]:
        return run(self.program, "ps", "--all", "--format", "{{.Names}}").out.split()


def _pack_busybox(root: Path) -> Path:
    tree = root / "rootfs"
    for directory in ["bin", "etc", "tmp"]:
        (tree / directory).mkdir(parents=True)
    shutil.copy("/bin/busybox", tree / "bin")
    for applet in set(run("/bin/busybox", "--list").out.split()) - {"busybox"}:
        (tree / "bin" / applet).symlink_to("busybox")

    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        return member

    with tarfile.open(root / "rootfs.tar", "w") as archive:
        archive.add(tree, ".", filter=owned_by_root)
    return root / "rootfs.tar"


def start_engine(root: Path) -> Engine:
    write_files(root, {"containers.conf": CONTAINERS_CONF, "podman": WRAPPER.format(root=root)})
    (root / "xdg").mkdir(mode=0o700)
    (root / "podman").chmod(0o755)
    run(root / "podman", "import", "--quiet", _pack_busybox(root), IMAGE, cwd=root)
    return Engine(root / "podman")


def stop_engine(engine: Engine) -> None:
    root = engine.program.parent
    run(engine.program, "rm", "--all", "--force", "--time", "0", cwd=root)
    run(engine.program, "rmi", "--all", "--force", cwd=root)
    # Ends the process that holds a rootless podman's namespaces.
    run(engine.program, "system", "migrate", cwd=root)
