"""The shipped manifests, before a real API server. No pod runs."""

import re

import pytest
from harness import eventually, run, write_files
from harness.cluster import MANIFESTS, cluster_tool, stateful_set

pytestmark = pytest.mark.once


@pytest.fixture
def kubectl(sbx, tmp_path):
    etcd, url = "http://127.0.0.1:2379", "https://127.0.0.1:6443"
    write_files(tmp_path, {"tokens": "made-up,admin,1,system:masters\n"})
    run("openssl", "genrsa", "-out", tmp_path / "key")
    with (tmp_path / "log").open("wb") as log:
        how = {"cwd": tmp_path, "stdout": log, "stderr": log}
        urls = [f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"]
        sbx.start_program(cluster_tool("etcd"), *urls, **how)
        flags = f"""
            --etcd-servers={etcd} --cert-dir=. --token-auth-file=tokens --bind-address=127.0.0.1
            --advertise-address=192.0.2.10 --service-cluster-ip-range=203.0.113.0/24
            --service-account-issuer={url} --service-account-key-file=key
            --service-account-signing-key-file=key
        """
        server = sbx.start_program(cluster_tool("kube-apiserver"), *flags.split(), **how)

    def call(*args, **how):
        login = ["--server", url, "--token=made-up", "--insecure-skip-tls-verify"]
        return run(cluster_tool("kubectl"), *login, "--namespace=sbx", *args, **how)

    def is_ready():
        assert server.poll() is None, (tmp_path / "log").read_text()[-4000:]
        return call("get", "--raw=/readyz", status=None).status == 0

    eventually(is_ready, "the API server's start", seconds=150)
    return call


def test_an_api_server_accepts_the_manifests_and_refuses_broken_ones(kubectl):
    apply = ["apply", "--validate=strict", "--warnings-as-errors"]
    kubectl("create", "namespace", "sbx")
    kubectl(*apply, "--kustomize", MANIFESTS)

    nodes = (MANIFESTS / "nodes.yaml").read_text()
    for good, bad, complaint in [
        ("procMount:", "procMounts:", "unknown field"),
        ("hostUsers: false", "hostUsers: true", "`hostUsers` must be false"),
    ]:
        broken = nodes.replace(good, bad)
        assert complaint in kubectl(*apply, "--filename=-", input=broken, status=1).err

    # Pod Security names what a pod needs beyond its strictest level.
    kubectl("label", "namespace", "sbx", "pod-security.kubernetes.io/warn=restricted")
    assert kubectl("rollout", "restart", "deployment/sbx-front").err == ""
    beyond = kubectl("rollout", "restart", "statefulset/sbx").err.partition('latest": ')[2]
    names = re.sub(r" \(.*?\)", "", beyond).split(", ")
    assert set(names) == {"forbidden AppArmor profile", "procMount", "seccompProfile"}


def test_each_replica_has_a_service_and_its_lines_in_the_front():
    names = [f"sbx-{index}" for index in range(stateful_set()["spec"]["replicas"])]
    front = (MANIFESTS / "nginx.conf").read_text()
    assert re.findall(r"pod-name: (\S+)\}", (MANIFESTS / "nodes.yaml").read_text()) == names
    assert re.findall(r"server (\S+):8080", front) == names * 2
    assert re.findall(r"^ +(sbx-\d+) (\S+);", front, re.M) == list(zip(names, names[1:] + ["none"]))
