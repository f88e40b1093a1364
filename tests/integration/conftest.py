"""
The fixtures of the integration tests.

Each test process has network and mount namespaces of its own. Each test has a scratch home and
state directory in its environment, and starts in a fresh git project.
"""

import os
import pwd
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from harness import SOURCE, Nap, Sbx, commit, findings, git, namespaces, write_files
from harness.container import Engine, start_engine, stop_engine
from harness.e2b import KEY, E2b
from harness.files import BUILD, GIT_CONFIG, remove_tree
from harness.install import Installed, install
from harness.registries import Authority, Registries
from harness.server import Server, start_server
from harness.servers import Servers

sys.dont_write_bytecode = True

STARTED_AS_ROOT = os.getuid() == 0
KEPT_VARIABLES = ("ASAN_", "UBSAN_", "LSAN_", "TSAN_", "GCOV_", "PYTEST_", "SBX_TEST_")
TOOLS = Path(os.environ["SBX_TEST_TOOLS"]) if os.environ.get("SBX_TEST_TOOLS") else None
INSTALLED = pytest.StashKey[Installed]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--as-user", action="store_true", help="as root: test as an ordinary user")


def pytest_configure(config: pytest.Config) -> None:
    if STARTED_AS_ROOT or hasattr(config, "workerinput"):
        return
    try:
        namespaces.enter_user_namespace()
    except OSError as error:
        raise pytest.UsageError(f"the tests need user namespaces, or root: {error}") from error


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not STARTED_AS_ROOT:
        for item in items:
            if any(map(item.get_closest_marker, ["root", "host_mount", "container"])):
                item.add_marker(pytest.mark.skip(reason="needs the suite to be started as root"))
    elif config.getoption("as_user"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("root")])
        items[:] = [item for item in items if not item.get_closest_marker("root")]


@pytest.fixture(scope="session", autouse=True)
def session_dir(request: pytest.FixtureRequest) -> Iterator[Path]:
    """Isolates this process, and gives it a directory that lasts for all of its tests."""
    os.umask(0o022)
    # A shell's `&` and nohup leave these ignored, and every command would inherit that.
    for ignored in [signal.SIGINT, signal.SIGQUIT, signal.SIGHUP]:
        if signal.getsignal(ignored) == signal.SIG_IGN:
            signal.signal(ignored, lambda *_: None)
    for name in [name for name in os.environ if not name.startswith(KEPT_VARIABLES)]:
        del os.environ[name]
    os.environ.update(PATH="/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", LANG="C.UTF-8")
    os.environ.update(GIT_CONFIG_NOSYSTEM="1", PYTHONDONTWRITEBYTECODE="1")
    binds = findings.own_directory()
    namespaces.isolate(binds)

    # Not under /tmp, which a sandbox has its own of.
    root = Path(tempfile.mkdtemp(prefix="sbx-", dir="/var/tmp"))
    if STARTED_AS_ROOT and request.config.getoption("as_user"):
        # Installing writes a log into the build directory, which that user cannot do.
        request.config.stash[INSTALLED] = install(BUILD, root / "installed")
        for path in [root, *root.rglob("*")]:
            os.lchown(path, namespaces.TEST_UID, namespaces.TEST_UID)
        node = os.environ.get("SBX_TEST_NODE")
        programs = filter(None, [TOOLS, node and Path(node).parents[1]])
        namespaces.become_ordinary_user([SOURCE, BUILD, *binds, *map(Path, programs)])
    user = pwd.getpwuid(os.getuid()).pw_name
    os.environ.update(USER=user, LOGNAME=user, HOME=str(root))
    yield root
    os.chdir("/")
    remove_tree(root)


@pytest.fixture(autouse=True)
def no_sanitizer_report(session_dir: Path) -> Iterator[None]:
    """A helper that ends late fails the next test instead, or else `tools/dev sanitize` itself."""
    before = findings.reports()
    yield
    if new := findings.reports() - before:
        pytest.fail("\n".join(path.read_text(errors="replace") for path in new), pytrace=False)


@pytest.fixture(scope="session")
def build() -> Path:
    """The build directory: $SBX_BUILD, else build/."""
    return BUILD


@pytest.fixture(scope="session")
def installed(request: pytest.FixtureRequest, session_dir: Path) -> Installed:
    return request.config.stash.get(INSTALLED, None) or install(BUILD, session_dir / "installed")


@pytest.fixture
def scratch(session_dir: Path) -> Iterator[Path]:
    """The test's own directory, which holds home/, project/ and state/."""
    root = Path(tempfile.mkdtemp(prefix="t", dir=session_dir))
    yield root
    remove_tree(root)


@pytest.fixture
def tmp_path(scratch: Path) -> Path:
    """An empty directory. Replaces pytest's, which does not follow a change of user."""
    (scratch / "tmp").mkdir()
    return scratch / "tmp"


@pytest.fixture
def home(scratch: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    write_files(scratch / "home", {".gitconfig": GIT_CONFIG})
    monkeypatch.setenv("HOME", str(scratch / "home"))
    return scratch / "home"


@pytest.fixture
def project(session_dir: Path, scratch: Path, home: Path) -> Iterator[Path]:
    """The current directory: a repository with one commit, on main."""
    template = session_dir / "project"
    if not template.exists():
        numbers = "".join(f"{number}\n" for number in range(1, 21))
        files = {"README": "hello\n", "src/numbers.txt": numbers, ".gitignore": "build/\n"}
        write_files(template, files)
        git("init", "--quiet", "--template=", cwd=template)
        for directory in ["hooks", "info"]:
            (template / ".git" / directory).mkdir()
        commit("first", cwd=template)
    shutil.copytree(template, scratch / "project")
    os.chdir(scratch / "project")
    git("update-index", "-q", "--refresh")
    yield scratch / "project"
    os.chdir("/")


@pytest.fixture
def sbx(scratch: Path, home: Path, project: Path) -> Iterator[Sbx]:
    os.environ["SBX_STATE_DIR"] = str(scratch / "state")
    driver = Sbx(BUILD / "sbxctl", scratch / "state", home / ".config/sbx/config.json")
    yield driver
    # The test may have left a broken config.
    shutil.rmtree(driver.config_file.parent, ignore_errors=True)
    driver.config({})
    driver.close()
    del os.environ["SBX_STATE_DIR"]


@pytest.fixture
def serve(sbx: Sbx) -> Iterator[Callable[..., Server]]:
    """Starts servers as start_server() does. Those that still run at the end must stop well."""
    started: list[Server] = []

    def start(*options: object, **how: Any) -> Server:
        started.append(start_server(sbx, *options, **how))
        return started[-1]

    yield start
    for server in started:
        if server.process.returncode is None:
            server.stop()


@pytest.fixture
def package_managers(monkeypatch: pytest.MonkeyPatch) -> Path:
    """Puts npm, pnpm, yarn, uv, cargo and go on PATH, beside Debian's pip and mvn."""
    if not TOOLS:
        pytest.skip("SBX_TEST_TOOLS names no package managers; use tools/dev test")
    monkeypatch.setenv("PATH", f"{TOOLS / 'bin'}:{os.environ['PATH']}")
    return TOOLS / "bin"


@pytest.fixture
def e2b(serve: Callable[..., Server], scratch: Path, package_managers: Path) -> Callable[..., E2b]:
    """Starts servers on the loopback, for E2B's client."""
    (scratch / "e2b-key").write_text(KEY)

    def start(*options: object) -> E2b:
        server = serve("--token-file", scratch / "e2b-key", *options, listen="127.0.0.1:0")
        return E2b(server, package_managers / "node")

    return start


@pytest.fixture(scope="session")
def authority(session_dir: Path) -> Authority:
    return Authority.make(session_dir / "authority")


@pytest.fixture
def registries(
    authority: Authority, package_managers: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Registries]:
    """The mock registries, with the package managers on PATH and the authority trusted."""
    for name, value in authority.variables().items():
        monkeypatch.setenv(name, value)
    with Servers() as servers:
        started = Registries(authority)
        started.start(servers)
        yield started


@pytest.fixture
def servers() -> Iterator[Servers]:
    with Servers() as started:
        yield started


@pytest.fixture
def www(tmp_path: Path) -> Path:
    """What a mock web server serves."""
    write_files(tmp_path / "www", {"hi": "hi", "dir/index.html": "index"})
    return tmp_path / "www"


@pytest.fixture
def nap() -> Nap:
    return Nap()


@pytest.fixture(scope="session")
def engine(session_dir: Path) -> Iterator[Engine]:
    started = start_engine(session_dir / "podman")
    yield started
    stop_engine(started)


@pytest.fixture
def container(sbx: Sbx, engine: Engine) -> Engine:
    """Makes sbx.create() and sbx.run() use the container provider. Mark the test `container`."""
    sbx.base_config["container_engine"] = [str(engine.program)]
    sbx.config({})
    sbx.policy += ["--provider", "container", "--image", engine.image]
    return engine


@pytest.fixture(params=["process", pytest.param("container", marks=pytest.mark.container)])
def provider(request: pytest.FixtureRequest) -> str:
    """Runs the test under each provider that isolates. The image holds busybox alone."""
    if request.param == "container":
        request.getfixturevalue("container")
    return str(request.param)
