"""What packaging/kubernetes describes, without a cluster: its manifests, nodes and front."""

from __future__ import annotations

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
import yaml

from .driver import Sbx, run
from .e2b import KEY
from .files import SOURCE, write_files
from .namespaces import with_private_mounts
from .server import Server, start_server
from .waiting import eventually

MANIFESTS = SOURCE / "packaging/kubernetes"
PORT = 8080


def cluster_tool(name: str) -> Path:
    """nginx, promtool, etcd, kube-apiserver or kubectl."""
    if not os.environ.get("SBX_TEST_CLUSTER"):
        pytest.skip("SBX_TEST_CLUSTER names no programs; use tools/dev test")
    return Path(os.environ["SBX_TEST_CLUSTER"]) / "bin" / name


def stateful_set() -> Any:
    return next(yaml.safe_load_all((MANIFESTS / "nodes.yaml").read_text()))


def listens(address: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


class Node:
    """A server with a state directory and a network of its own, which a veth pair joins to ours."""

    def __init__(self, sbx: Sbx, index: int) -> None:
        self.name = f"sbx-{index}"
        self.address = f"198.51.100.{4 * index + 2}"
        self.root = sbx.state.parent / self.name
        holder = sbx.start_program("unshare", "--net", "sleep", "infinity")
        network = f"/proc/{holder.pid}/ns/net"
        eventually(lambda: not os.path.samefile(network, "/proc/self/ns/net"), "a new network")

        run("ip", "link", "add", self.name, "type", "veth", "peer", "eth0", "netns", holder.pid)
        run("ip", "address", "add", f"198.51.100.{4 * index + 1}/30", "dev", self.name)
        run("ip", "link", "set", self.name, "up")
        self.ip = ["nsenter", f"--net={network}", "ip"]
        run(*self.ip, "address", "add", f"{self.address}/30", "dev", "eth0")
        self.set_link("up")

        enter = f"SBX_STATE_DIR={self.root}/state exec nsenter --net={network} {sbx.program}"
        write_files(self.root, {"token": KEY, "sbxctl": f'#!/bin/sh\n{enter} "$@"\n'})
        (self.root / "sbxctl").chmod(0o755)
        self.sbx = Sbx(self.root / "sbxctl", self.root / "state", sbx.config_file)

    def set_link(self, state: str) -> None:
        run(*self.ip, "link", "set", "eth0", state)

    def start(self) -> None:
        options = ["--node", self.name, "--token-file", self.root / "token"]
        self.server = start_server(self.sbx, *options, listen=f"{self.address}:{PORT}")

    def close(self) -> None:
        self.sbx.close()
        run("ip", "link", "delete", self.name)


@contextmanager
def run_front(root: Path, nodes: list[Node]) -> Iterator[Server]:
    """nginx on the loopback, with the shipped configuration as it is."""
    write_files(root, {"hosts": "".join(f"{node.address} {node.name}\n" for node in nodes)})
    nginx = [cluster_tool("nginx"), "-p", root, "-e", "stderr", "-c", MANIFESTS / "nginx.conf"]
    mounts = with_private_mounts(f"mount --bind {root}/hosts /etc/hosts")
    with (root / "log").open("ab") as log:
        process = subprocess.Popen([*mounts, *nginx, "-g", "user root;"], stdout=log, stderr=log)

    def has_started() -> bool:
        assert process.poll() is None, (root / "log").read_text()
        return listens("127.0.0.1", PORT)

    try:
        eventually(has_started, "nginx's start")
        yield Server(process, f"127.0.0.1:{PORT}", root / "log")
    finally:
        process.terminate()
        process.wait()
