"""--provider container with Debian's docker, its rootless docker and its rootless podman."""

import json
from collections.abc import Iterator

import pytest
from conftest import Login

IMAGE = "localhost/busybox"
CONTAINER = f"--provider container --image {IMAGE}"
IMPORT = f"""import() {{
    "$1" image inspect {IMAGE} >/dev/null 2>&1 && return
    tree=$(mktemp -d); chmod 755 $tree; mkdir $tree/bin; cp /bin/busybox $tree/bin
    for applet in $(busybox --list); do echo $tree/bin/$applet; done | grep -v busybox |
        perl -lne 'symlink "busybox", $_'
    tar -C $tree --owner 0 --group 0 -c . | "$1" import - {IMAGE}
}}; import"""
ROOTLESS = "export DOCKER_HOST=unix://$XDG_RUNTIME_DIR/docker.sock"


def using(user: Login, program: str) -> Login:
    user(f"""echo '{json.dumps({"container_engine": [program]})}' >$T/config/sbx/config.json; {IMPORT} {program}""")
    return user.after(f"engine={program}")


def allow_other(root: Login, allowed: bool) -> None:
    root(f"sed -i 's/^#*user_allow_other$/{'' if allowed else '#'}user_allow_other/' /etc/fuse.conf")


@pytest.fixture(params=["docker", "rootless docker", "rootless podman"])
def engine(request: pytest.FixtureRequest, user: Login, root: Login) -> Iterator[Login]:
    if request.param == "rootless docker":
        user = user.after(ROOTLESS)
        user("""systemctl --user -q is-active docker || systemd-run --user --collect --unit docker \\
                -p Delegate=yes -E PATH=$PATH:/usr/sbin /usr/share/docker.io/contrib/dockerd-rootless.sh
            eventually docker version""")
    allow_other(root, request.param == "docker")
    yield using(user, request.param.split()[-1])
    allow_other(root, False)


def test_a_command_runs_as_the_caller_and_its_work_is_applied(engine: Login):
    script = "id -u; cat README; echo new >file; mkdir ../beside; ls /sys/class/net; grep Seccomp: /proc/self/status"
    assert engine(f"sbxctl run {CONTAINER} --apply -- sh -ec '{script}'").split() == [
        "1000", "hello", "lo", "Seccomp:", "2"]
    assert engine("stat -c %U file; cat file") == "user\nnew"
    assert engine("ls $T/state/sandboxes; $engine ps -aq") == ""


def test_rules_limits_and_timeouts_hold(engine: Login):
    engine(f"git init -q; sbxctl create --name box {CONTAINER} --protect README --memory 32M --git private")
    assert "README" in engine.fails("sbxctl exec box -- sh -c 'echo x >README'")
    hog = "x=$(head -c 60000000 /dev/zero | tr \\\\0 x); sleep 200"
    assert engine.json(f"sbxctl exec box --json -- sh -c '{hog}'")["limit"] == "memory"
    assert engine.json("sbxctl exec box --json --timeout 1s -- sleep 900")["timed_out"]
    assert engine("$engine ps -aq; find $T/state ! -user user") == ""


def test_what_dockers_daemon_needs_is_said_first(user: Login, root: Login):
    user = using(user, "docker")
    user(f"sbxctl create --name box {CONTAINER}")
    assert "user_allow_other" in user.fails("sbxctl exec box -- true")
    assert "user_allow_other" in user("sbxctl doctor")
    allow_other(root, True)
    try:
        assert user("sbxctl exec box -- cat README") == "hello"
        assert "user_allow_other" not in user("sbxctl doctor")
        assert "must be lowercase" in user.fails("sbxctl run --provider container --image a/B -- true")
        assert "/no/socket" in user.fails("DOCKER_HOST=unix:///no/socket sbxctl exec box -- true")
    finally:
        allow_other(root, False)


def test_podman_pulls_through_the_callers_proxy(user: Login):
    user = using(user, "podman").after("export HTTPS_PROXY=http://127.0.0.1:9")
    assert "127.0.0.1:9" in user.fails("sbxctl run --provider container --image registry.test/x -- true")
    assert "127.0.0.1:9" not in user(f"sbxctl run {CONTAINER} -- env")


def test_sbx_runs_inside_docker_with_the_manuals_options(user: Login):
    system = " ".join(f"-v {path}:{path}:ro" for path in ["/usr", "/lib", "/lib64", "/bin", "/etc/passwd"])
    start = f"docker run --rm --tmpfs /tmp --user 1000:1000 {system} -v $T:$T -w $PWD -e HOME=$T"
    options = ("--device /dev/fuse --security-opt seccomp=unconfined "
               "--security-opt apparmor=unconfined --security-opt systempaths=unconfined")
    user = using(user, "docker")
    assert "seccomp=unconfined" in user.fails(f"{start} {IMAGE} sbxctl run -- true")
    assert user(f"{start} {options} {IMAGE} sbxctl run --apply -- cp README copy; cat copy") == "hello"
