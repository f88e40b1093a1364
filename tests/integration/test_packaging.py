"""What is installed, and that the main job runs from each kind of install."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import SOURCE, eventually, fingerprint, image, run
from harness.cluster import stateful_set
from harness.e2b import KEY, E2b
from harness.files import GIT_CONFIG, copy_checkout, write_files
from harness.server import Server

pytestmark = [pytest.mark.once, pytest.mark.timeout(1200)]
one_build = pytest.mark.xdist_group("packaging")

MAIN_JOB = ["--", "sh", "-c", "echo hi > new.txt; echo x > .git/config"]


def exported_symbols(library):
    lines = run("nm", "--dynamic", "--defined-only", library).out.splitlines()
    return {line.split()[2] for line in lines if line.split()[1] != "A"}


def test_no_released_symbol_disappears(installed):
    nodes = re.findall(r"(SBX_\S+) \{(.*?)\}", (SOURCE / "packaging/libsbx.map").read_text(), re.S)
    released = {f"{name}@@{node}" for node, body in nodes for name in re.findall(r"(\w+);", body)}
    assert "sbx_open@@SBX_0.1" in released
    exported = exported_symbols(installed.libdir / "libsbx.so")
    assert released - exported == set(), "programs that are linked already need these"


def test_the_library_exports_exactly_what_the_header_declares(installed):
    header = run("cc", "-E", "-P", installed.prefix / "include/sbx.h").out
    declared = {name for name in re.findall(r"\b(sbx_\w+)\(", header) if not name.endswith("_fn")}
    exported = exported_symbols(installed.libdir / "libsbx.so")
    assert {symbol.partition("@@SBX_")[0] for symbol in exported} == declared


@pytest.mark.parametrize("compiler", [["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
def test_the_header_stands_alone(installed, compiler):
    strict = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only"]
    run(*compiler, *strict, "-I", installed.prefix / "include", "-", input="#include <sbx.h>\n")


def test_a_plain_run_loads_no_heavy_library(installed):
    helpers = [installed.prefix / "libexec/sbx" / name for name in ["sbx-keeper", "sbx-supervisor"]]
    needed = run("ldd", installed.sbxctl, installed.libdir / "libsbx.so", *helpers).out
    assert "libsqlite3" in needed
    assert not re.search("libgit2|libssl|libcrypto|libevent|libmicrohttpd|libncurses", needed)


@dataclass(frozen=True)
class Built:
    prefix: Path
    package: Path
    dev_run: str  # what `tools/dev run` printed
    touched: dict[str, str]  # and what it changed in the checkout


@pytest.fixture(scope="module")
def built(session_dir):
    """One unoptimized build gives both installs. Its checkout is gone before any test runs."""
    write_files(session_dir, {".gitconfig": GIT_CONFIG})
    checkout, prefix = copy_checkout(session_dir / "checkout"), session_dir / "prefix"
    how = {"cwd": checkout, "timeout": 900, "env": {"SBX_STATE_DIR": session_dir / "state"}}
    before = fingerprint(checkout)
    run("meson", "setup", "build", "--prefix=/usr", "--buildtype=plain", "-Dtests=false", **how)
    printed = run("tools/dev", "run", "--discard", *MAIN_JOB, status=2, **how).err
    after = {path: kind for path, kind in fingerprint(checkout).items() if path[:6] != "build/"}

    run("ninja", "-C", "build", **how)
    package = run("packaging/debian/build-deb", "build", session_dir, **how).out
    run("meson", "configure", "build", "--prefix", prefix, **how)
    run("meson", "install", "-C", "build", **how)
    shutil.rmtree(checkout)
    return Built(prefix, Path(package), printed, dict(before.items() ^ after.items()))


def check_main_job(sbx, project, **how):
    before = fingerprint(project)
    assert ".git/config" in sbx("run", "--name", "job", *MAIN_JOB, status=2, **how).err
    assert "+hi" in sbx("diff", "job", **how).out
    assert fingerprint(project) == before
    sbx("apply", "job", **how)
    assert (project / "new.txt").read_text() == "hi\n"


@one_build
def test_tools_dev_run_leaves_the_checkout_untouched(built):
    assert "cannot create .git/config" in built.dev_run
    assert built.touched == {}


@one_build
def test_the_main_job_runs_from_a_prefix_without_the_checkout(built, sbx, project):
    sbx.program = built.prefix / "bin/sbxctl"
    check_main_job(sbx, project)


@one_build
def test_the_main_job_runs_from_the_package(built, sbx, project, tmp_path):
    run("dpkg-deb", "--extract", built.package, tmp_path)
    sbx.program = tmp_path / "usr/bin/sbxctl"
    check_main_job(sbx, project)


@one_build
def test_the_package_is_whole(built, tmp_path):
    depends = run("dpkg-deb", "--field", built.package, "Depends").out
    libraries = "libfuse3 libgit2 libmicrohttpd libncursesw libsqlite3 libvterm zlib1g".split()
    for name in ["bubblewrap", *libraries]:
        assert name in depends

    run("dpkg-deb", "--extract", built.package, tmp_path)
    for pattern in [
        "include/sbx.h",
        "lib/*/libsbx.so.0",
        "lib/*/pkgconfig/sbx.pc",
        "lib/systemd/user/sbx-sweep.timer",
        "share/sbx/openapi.json",
        "share/man/man1/sbxctl.1.gz",
        "share/bash-completion/completions/sbxctl",
        "share/zsh/*/_sbxctl",
        "share/fish/*/sbxctl.fish",
    ]:
        assert any(tmp_path.glob(f"usr/{pattern}")), pattern

    profile = (tmp_path / "usr/share/sbx/apparmor/sbx").read_text()
    stem, names = re.search(r'profile sbx "/(.*)\{(.*)\}"', profile).groups()
    assert all((tmp_path / f"{stem}{name}").exists() for name in names.split(","))


def unit_command(prefix, name, runtime_dir):
    """ExecStart, as systemd would expand it."""
    unit = (prefix / "share/systemd/user" / name).read_text()
    command = re.search("^ExecStart=(.*)", unit, re.M)[1].replace("%t", str(runtime_dir))
    for variable, value in re.findall("^Environment=(.*?)=(.*)", unit, re.M):
        command = command.replace(f"${variable}", value)
    return command.split()


@one_build
def test_the_commands_of_the_systemd_units_work(built, sbx, tmp_path):
    server = sbx.start_program(*unit_command(built.prefix, "sbx-serve.service", tmp_path))
    curl = ["curl", "--fail", "--silent", "--unix-socket", tmp_path / "sbx.sock"]
    eventually(lambda: run(*curl, "http://localhost/api/shell/list", status=None).status == 0)
    server.kill()
    server.wait()
    run(*unit_command(built.prefix, "sbx-sweep.service", tmp_path))
    eventually(sbx.nothing_left)


@pytest.fixture(scope="module")
def image_engine(built, engine, session_dir):
    (session_dir / "context").mkdir()
    image.build_image(engine, built.package, session_dir / "context")
    return engine.program


@one_build
@pytest.mark.root
def test_the_image_serves_as_a_pod_and_a_new_pod_has_its_work(
    image_engine, sbx, tmp_path, package_managers
):
    options = image.pod_options(tmp_path, image.privileges(tmp_path))

    def start_pod():
        with (tmp_path / "log").open("wb") as log:
            argv = [image_engine, "run", "--rm", "--name=pod", *options, *image.server_arguments()]
            server = Server(sbx.start_program(*argv, stderr=log), "127.0.0.1:8080", Path(log.name))

        def has_started():
            assert server.process.poll() is None, server.log.read_text()
            return "listening on" in server.log.read_text()

        eventually(has_started, "the pod's start", seconds=120)
        return E2b(server, package_managers / "node")

    api = start_pod()
    probe = stateful_set()["spec"]["template"]["spec"]["containers"][0]["startupProbe"]
    run(image_engine, "exec", "pod", *probe["exec"]["command"])
    assert run(image_engine, "exec", "pod", "cat", "/run/secrets/sbx/token").out == KEY
    id = api.js("""
        const box = await Sandbox.create();
        assert.equal(await sh(box, "pwd; echo kept >>README"), "/workspace\\n");
        assert.equal(await box.files.exists("/run/secrets/sbx/token"), false);
        await box.commands.run("sleep 600", { background: true });
        return box.sandboxId;
    """)
    assert id.endswith(f"-{image.POD}")
    api.server.stop()

    script = """
        const box = await Sandbox.connect(given.id);
        await box.commands.run("sleep 600", { background: true });
        return await sh(box, "cat README; echo more >>README");
    """
    api = start_pod()
    assert api.js(script, id=id) == "hello\nkept\n"
    run(image_engine, "kill", "pod")
    api.server.process.wait()

    api = start_pod()
    assert api.js(script, id=id) == "hello\nkept\nmore\n"
    assert "\n hello\n+kept" in run(image_engine, "exec", "pod", "sbxctl", "diff", id).out
    api.server.stop()


@one_build
@pytest.mark.root
def test_the_image_needs_each_privilege_that_the_manifest_asks_for(image_engine, tmp_path):
    """The test above runs the same command with all of them."""
    granted = image.privileges(tmp_path)
    for name, check in [("fuse", "fuse"), ("proc", "run"), ("seccomp", "run")]:
        options = image.pod_options(tmp_path, granted | {name: []})
        report = run(image_engine, "run", "--rm", *options, "doctor", status=1).out
        assert re.search(f"^failed +{check}:", report, re.M), report
