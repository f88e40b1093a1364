"""
Mock package registries, and for each package manager a project that depends on one package of them.

Each registry answers on port 443 under its usual names, and below https://mirror.test/PROFILE/.
Under a usual name, a request for an archive is redirected to another host, as REDIRECTS says.
"""

from __future__ import annotations

import base64
import hashlib
import http.server
import io
import json
import ssl
import tarfile
import urllib.parse
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .driver import run
from .files import write_files
from .servers import Servers, _Server

MIRROR = "mirror.test"
WORD = "delivered"  # what each package holds, and each project prints
DEBIAN_MAVEN = Path("/usr/share/maven-repo")

# Each host's profile, and the path below which it serves.
HOSTS = {
    "registry.npmjs.org": ("node", ""),
    "registry.yarnpkg.com": ("node", ""),
    "pypi.org": ("python", ""),
    "files.pythonhosted.org": ("python", ""),
    "index.crates.io": ("rust", ""),
    "crates.io": ("rust", ""),
    "static.crates.io": ("rust", ""),
    "proxy.golang.org": ("go", ""),
    "storage.googleapis.com": ("go", ""),
    "repo.maven.apache.org": ("java", "/maven2"),
    "repo1.maven.org": ("java", "/maven2"),
}
REDIRECTS = {
    "registry.npmjs.org": "registry.yarnpkg.com",
    "pypi.org": "files.pythonhosted.org",
    "crates.io": "static.crates.io",
    "proxy.golang.org": "storage.googleapis.com",
    "repo.maven.apache.org": "repo1.maven.org",
}
ARCHIVES = (".tgz", ".whl", "/download", ".zip", "dep-1.0.jar")


def _tar(files: Mapping[str, str]) -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def _zip(files: Mapping[str, str]) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


NPM_PACKAGES = {
    name: _tar(
        {
            "package/package.json": json.dumps({"name": name, "version": "1.0.0"}),
            "package/index.js": f"module.exports = '{WORD}'",
        }
    )
    for name in ["dep", "@corp/dep"]
}
WHEEL_NAME = "dep-1.0-py3-none-any.whl"
WHEEL = _zip(
    {
        "dep.py": f"WORD = '{WORD}'\n",
        "dep-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
        "dep-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "dep-1.0.dist-info/RECORD": "",
    }
)
CRATE = _tar(
    {
        "dep-1.0.0/Cargo.toml": '[package]\nname = "dep"\nversion = "1.0.0"\nedition = "2021"\n',
        "dep-1.0.0/src/lib.rs": f'pub const WORD: &str = "{WORD}";\n',
    }
)
GO_MOD = "module example.test/dep\n"
GO_FILES = {
    "example.test/dep@v1.0.0/dep.go": f'package dep\n\nconst Word = "{WORD}"\n',
    "example.test/dep@v1.0.0/go.mod": GO_MOD,
}
COORDINATES = "<groupId>test.example</groupId><artifactId>dep</artifactId><version>1.0</version>"


def _node(base: str) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {}
    for name, archive in NPM_PACKAGES.items():
        path = f"/{name}/-/dep-1.0.0.tgz"
        digest = base64.b64encode(hashlib.sha512(archive).digest()).decode()
        dist = {"tarball": base + path, "integrity": f"sha512-{digest}"}
        files[path] = archive
        files[f"/{name}"] = json.dumps(
            {
                "name": name,
                "dist-tags": {"latest": "1.0.0"},
                "versions": {"1.0.0": {"name": name, "version": "1.0.0", "dist": dist}},
                "time": dict.fromkeys(["modified", "1.0.0"], "2020-01-01T00:00:00.000Z"),
            }
        )
    return files


def _python(base: str) -> dict[str, str | bytes]:
    link = f'<a href="{base}/packages/{WHEEL_NAME}#sha256={_sha256(WHEEL)}">{WHEEL_NAME}</a>'
    return {"/simple/dep/": f"<!DOCTYPE html>{link}", f"/packages/{WHEEL_NAME}": WHEEL}


def _rust(base: str) -> dict[str, str | bytes]:
    entry = {"name": "dep", "vers": "1.0.0", "deps": [], "features": {}, "cksum": _sha256(CRATE)}
    return {
        "/config.json": json.dumps({"dl": base.replace("index.", "") + "/crates"}),
        "/3/d/dep": json.dumps(entry),
        "/crates/dep/1.0.0/download": CRATE,
    }


def _go(base: str) -> dict[str, str | bytes]:
    path = "/example.test/dep/@v/v1.0.0"
    info = json.dumps({"Version": "v1.0.0"})
    return {f"{path}.info": info, f"{path}.mod": GO_MOD, f"{path}.zip": _zip(GO_FILES)}


def _java(base: str) -> dict[str, str | bytes]:
    path = "/test/example/dep/1.0/dep-1.0"
    pom = f"<project><modelVersion>4.0.0</modelVersion>{COORDINATES}</project>"
    return {f"{path}.pom": pom, f"{path}.jar": _zip({"word": WORD})}


CONTENTS = {"node": _node, "python": _python, "rust": _rust, "go": _go, "java": _java}


def _content(profile: str, base: str, path: str) -> bytes | None:
    found = CONTENTS[profile](base).get(path)
    if found is None and profile == "java":
        if path.endswith(".sha1") and (whole := _content(profile, base, path[:-5])):
            return hashlib.sha1(whole).hexdigest().encode()
        if (file := DEBIAN_MAVEN / path[1:]).is_file():
            return file.read_bytes()
    return found.encode() if isinstance(found, str) else found


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    registries: Registries

    def do_GET(self) -> None:
        host, path = self.headers["Host"], urllib.parse.unquote(self.path)
        self.registries.requests.append(Request(host, path, str(self.headers)))
        first = path.split("/")[1]
        profile, prefix = HOSTS.get(host, (first, f"/{first}"))
        base = f"{'http' if ':' in host else 'https'}://{host}{prefix}"
        body = _content(profile, base, path.removeprefix(prefix)) if profile in CONTENTS else None

        if body and host in REDIRECTS and path.endswith(ARCHIVES):
            self.send_response(302)
            self.send_header("Location", f"https://{REDIRECTS[host]}{self.path}")
            body = b""
        else:
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Type", "text/html" if path.endswith("/") else "text/plain")
            self.send_header("Cache-Control", "max-age=31536000")
        self.send_header("Date", self.date_time_string())
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body or b"")

    do_HEAD = do_GET

    def send_response(self, code: int, message: str | None = None) -> None:
        self.send_response_only(code, message)


@dataclass(frozen=True)
class Request:
    host: str
    path: str
    headers: str


@dataclass(frozen=True)
class Authority:
    """A certificate authority, and a certificate of it for all of the registries' names."""

    certificate: Path
    server: tuple[Path, Path]
    java_store: Path

    @classmethod
    def make(cls, directory: Path) -> Authority:
        directory.mkdir()
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split()
        names = ",".join(f"DNS:{name}" for name in [MIRROR, *HOSTS])
        leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}"]
        signed = "-subj /CN=registry -CA ca.pem -CAkey ca.key -keyout key -out cert".split()
        store = "-importcert -noprompt -file ca.pem -keystore ca.jks -storetype JKS".split()
        run(*new, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem", cwd=directory)
        run(*new, *signed, *leaf, cwd=directory)
        run("keytool", *store, "-storepass", "changeit", cwd=directory)
        server = directory / "cert", directory / "key"
        return cls(directory / "ca.pem", server, directory / "ca.jks")

    def variables(self) -> dict[str, str]:
        """What a company's machines have in their environment."""
        names = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "CARGO_HTTP_CAINFO"]
        return dict.fromkeys(names, str(self.certificate))


@dataclass
class Registries:
    authority: Authority
    requests: list[Request] = field(default_factory=list)
    plain_port: int = 0  # serves http://localhost:PORT/PROFILE/

    def start(self, servers: Servers) -> None:
        handler = type("Handler", (_Handler,), {"registries": self})
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.authority.server)

        def secured(connection: Any, *rest: Any) -> Any:
            with context.wrap_socket(connection, server_side=True) as peer:
                return handler(peer, *rest)

        servers._start(_Server(("0.0.0.0", 443), secured))
        self.plain_port = servers._start(_Server(("127.0.0.1", 0), handler))

    def hosts(self) -> set[str]:
        return {request.host for request in self.requests}

    def write_project(self, tool: str, root: Path) -> None:
        write_files(root, PROJECTS[tool].files)
        if tool == "maven":
            write_files(root, {".mvn/ca.jks": self.authority.java_store.read_bytes()})


@dataclass(frozen=True)
class Project:
    profile: str
    files: Mapping[str, str]
    install: str  # shell text that fetches the dependency, and builds
    check: str  # shell text that then prints WORD

    @property
    def script(self) -> str:
        return f"{{ {self.install}; }} >&2; {self.check}"


def _go_sum(files: Mapping[str, str]) -> str:
    listing = "".join(f"{_sha256(text.encode())}  {name}\n" for name, text in sorted(files.items()))
    return "h1:" + base64.b64encode(hashlib.sha256(listing.encode()).digest()).decode()


_PACKAGE = {"package.json": json.dumps({"name": "app", "dependencies": {"dep": "1.0.0"}})}
_REQUIRE = "node -p \"require('dep')\""
_IMPORT = "PYTHONPATH=site python3 -c 'import dep; print(dep.WORD)'"
_POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>test.example</groupId><artifactId>app</artifactId><version>1.0</version>
<properties><maven.compiler.source>8</maven.compiler.source>
<maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency>{COORDINATES}</dependency></dependencies></project>"""

PROJECTS = {
    "npm": Project("node", _PACKAGE, "npm install --no-audit --no-update-notifier", _REQUIRE),
    "pnpm": Project("node", _PACKAGE, "pnpm install", _REQUIRE),
    "yarn": Project(
        "node",
        {**_PACKAGE, "yarn.lock": "", ".yarnrc.yml": "enableTelemetry: false\n"},
        "yarn install",
        "node -r ./.pnp.cjs -p \"require('dep')\"",
    ),
    "pip": Project(
        "python",
        {"requirements.txt": "dep==1.0\n"},
        "python3 -m pip install --disable-pip-version-check --target site -r requirements.txt",
        _IMPORT,
    ),
    "uv": Project(
        "python",
        {"pyproject.toml": '[project]\nname = "app"\nversion = "1"\ndependencies = ["dep"]\n'},
        "uv sync",
        ".venv/bin/python -c 'import dep; print(dep.WORD)'",
    ),
    "cargo": Project(
        "rust",
        {
            "Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n[dependencies]\ndep = "1"\n',
            "src/main.rs": 'fn main() { println!("{}", dep::WORD); }\n',
        },
        "cargo build",
        "target/debug/app",
    ),
    "go": Project(
        "go",
        {
            "go.mod": "module app\n\ngo 1.21\n\nrequire example.test/dep v1.0.0\n",
            # With these, go has nothing to ask the checksum database, whose key is Google's.
            "go.sum": f"example.test/dep v1.0.0 {_go_sum(GO_FILES)}\n"
            f"example.test/dep v1.0.0/go.mod {_go_sum({'go.mod': GO_MOD})}\n",
            # A library: a program would need the runtime compiled, in each fresh home.
            "app.go": 'package app\n\nimport "example.test/dep"\n\nconst Word = dep.Word\n',
        },
        "go build",
        "cut -s -d'\"' -f2 \"$(go list -f '{{.Dir}}' example.test/dep)/dep.go\"",
    ),
    "maven": Project(
        "java",
        {
            "pom.xml": _POM,
            "src/main/java/App.java": "class App {}\n",
            ".mvn/jvm.config": "-XX:TieredStopAtLevel=1 -Djavax.net.ssl.trustStore=.mvn/ca.jks\n",
        },
        # Java takes the home from the passwd entry, which knows nothing of the test's.
        'MAVEN_OPTS="-Duser.home=$HOME" mvn --batch-mode --quiet '
        "org.apache.maven.plugins:maven-compiler-plugin:3.10.1:compile",
        "test -f target/classes/App.class; "
        "busybox unzip -p ~/.m2/repository/test/example/dep/1.0/dep-1.0.jar word",
    ),
}
