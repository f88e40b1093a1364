"""Builds packaging/Containerfile, and runs it under podman as the StatefulSet would."""

import os
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

import pytest

from .cluster import stateful_set
from .container import Engine
from .driver import run
from .e2b import KEY
from .files import SOURCE, write_files

IMAGE = "localhost/sbx:test"
POD = "sbx-0"


def build_image(engine: Engine, package: Path, context: Path) -> None:
    """The shipped image, and on top of it one whose project is a README."""
    if not os.environ.get("SBX_TEST_BASE_IMAGE"):
        pytest.skip("SBX_TEST_BASE_IMAGE names no archive; use tools/dev test")
    base = "localhost/sbx-base:test"
    run(engine.program, "import", os.environ["SBX_TEST_BASE_IMAGE"], base, timeout=600)
    shutil.copy(package, context)
    build = [engine.program, "build", "--layers=false", "--network=host", f"--tag={IMAGE}"]
    file = SOURCE / "packaging/Containerfile"
    run(*build, f"--build-arg=BASE={base}", "--file", file, context, timeout=600)

    own = f"FROM {IMAGE}\nCOPY --chown=1000:1000 README /workspace/\n"
    write_files(context, {"Containerfile": own, "README": "hello\n"})
    run(*build, context, timeout=600)


def privileges(root: Path) -> dict[str, list[str]]:
    """What the manifest asks for beyond a container's defaults, in podman's words."""
    container = stateful_set()["spec"]["template"]["spec"]["containers"][0]
    context = container["securityContext"]
    assert context["seccompProfile"]["type"] == "Unconfined" and context["procMount"] == "Unmasked"
    assert "squat.ai/fuse" in container["resources"]["limits"]

    # With the mode that udev gives it, which this machine's may lack.
    os.mknod(root / "fuse", stat.S_IFCHR, os.stat("/dev/fuse").st_rdev)
    os.chmod(root / "fuse", 0o666)
    return {
        "fuse": [f"--device={root}/fuse:/dev/fuse"],
        "proc": ["--security-opt=unmask=ALL"],
        "seccomp": ["--security-opt=seccomp=unconfined"],
    }


def pod_options(root: Path, granted: Mapping[str, list[str]]) -> list[str]:
    """The rest of the pod, with its volumes under `root`, and then the image."""
    pod = stateful_set()["spec"]["template"]["spec"]
    container, user = pod["containers"][0], pod["securityContext"]
    context = container["securityContext"]
    assert context["capabilities"] == {"drop": ["ALL"]} and context["readOnlyRootFilesystem"]
    assert not context["allowPrivilegeEscalation"]
    options = ["--cap-drop=ALL", "--read-only", "--read-only-tmpfs=false", "--network=host"]
    options += ["--security-opt=no-new-privileges", "--security-opt=apparmor=unconfined"]
    options += [f"--user={user['runAsUser']}:{user['runAsGroup']}", *sum(granted.values(), [])]

    write_files(root, {"token/token": KEY})
    for mount in container["volumeMounts"]:
        volume = root / mount["name"]
        volume.mkdir(exist_ok=True)
        os.chown(volume, 0, user["fsGroup"])
        volume.chmod(0o2775)
        mode = "ro" if mount.get("readOnly") else "rw"
        options += [f"--volume={volume}:{mount['mountPath']}:{mode}"]
    return [*options, IMAGE]


def server_arguments() -> list[str]:
    container = stateful_set()["spec"]["template"]["spec"]["containers"][0]
    return [argument.replace("$(POD_NAME)", POD) for argument in container["args"]]
