"""Real clients, which trust the sandbox's authority and log in with a placeholder."""

import base64
import http.server
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Sbx, git, write_files
from harness.registries import HOSTS, PROJECTS, WORD, Registries
from harness.servers import Servers, certificate

pytestmark = pytest.mark.once

API = "api.example.test"
VALUE = "made-up-key-5309"
LOGIN = base64.b64encode(f"me:{VALUE}".encode()).decode()
ACCEPTED = [f"Bearer {VALUE}", f"token {VALUE}", f"Basic {LOGIN}"]


class Forge(http.server.BaseHTTPRequestHandler):
    """Serves those who have the key: the repositories in `root`, and one answer for all else."""

    protocol_version = "HTTP/1.1"
    root: Path
    served: list[tuple[str, bytes]]

    def read_body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def run_git(self, body: bytes) -> tuple[bytes, bytes]:
        path, _, query = self.path.partition("?")
        env = {
            **os.environ,
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "me",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        output = subprocess.check_output(["git", "http-backend"], input=body, env=env)
        fields, _, reply = output.partition(b"\r\n\r\n")
        return fields, reply

    def do_GET(self) -> None:
        body = self.read_body()
        status, fields, reply = 200, b"Content-Type: application/json", b'{"login": "me"}'
        if self.headers["Authorization"] not in ACCEPTED:
            status, fields, reply = 401, b'WWW-Authenticate: Basic realm="forge"', b"{}"
        elif ".git/" in self.path:
            fields, reply = self.run_git(body)
        if status == 200:
            self.served.append((f"{self.command} {self.path}", body))
        head = b"HTTP/1.1 %d -\r\n%s\r\nContent-Length: %d" % (status, fields, len(reply))
        self.wfile.write(head + b"\r\n\r\n" + reply)

    do_POST = do_PUT = do_GET


@pytest.fixture
def served(
    sbx: Sbx, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[list[tuple[str, bytes]]]:
    """Starts the forge at $FORGE, for which $TOKEN is a secret. Gains each accepted request."""
    tls = certificate(tmp_path, API)
    requests: list[tuple[str, bytes]] = []
    handler = type("Handler", (Forge,), {"root": tmp_path, "served": requests})
    with Servers() as servers:
        host = f"{API}:{servers.raw(lambda peer: handler(peer, ('', 0), None), tls)}"
        monkeypatch.setenv("TOKEN", VALUE)
        monkeypatch.setenv("SSL_CERT_FILE", str(tls[0]))
        sbx.policy += ["--secret", f"TOKEN@{host}", "--env", f"FORGE={host}"]
        yield requests


def test_git_pushes_and_clones(sbx: Sbx, served: list[tuple[str, bytes]], tmp_path: Path) -> None:
    git("init", "--bare", "--initial-branch=work", tmp_path / "remote.git")
    script = """
        head -c 3000000 /dev/urandom >large
        git add large; git -c user.name=me -c user.email=me@example.test commit -qm pushed
        git push -q "https://me:$TOKEN@$FORGE/remote.git" HEAD:refs/heads/work
        git clone -q "https://me:$TOKEN@$FORGE/remote.git" /tmp/clone
        cmp large /tmp/clone/large
    """
    sbx.run(script, "--git", "private", "--discard")
    assert git("-C", tmp_path / "remote.git", "log", "-1", "--format=%s", "work") == "pushed"


def test_npm_publishes(sbx: Sbx, served: list[tuple[str, bytes]], project: Path) -> None:
    write_files(project, {"package.json": json.dumps({"name": "demo", "version": "1.0.0"})})
    script = """
        echo "//$FORGE/:_authToken=$TOKEN" >~/.npmrc
        npm publish --no-update-notifier --registry "https://$FORGE/"
    """
    sbx.run(script)
    assert "1.0.0" in json.loads(dict(served)["PUT /demo"])["versions"]


def test_gh_asks_its_api(sbx: Sbx, served: list[tuple[str, bytes]]) -> None:
    script = 'GH_ENTERPRISE_TOKEN=$TOKEN gh api "https://$FORGE/user" --jq .login'
    assert sbx.run(script).out == "me"


def test_programs_that_read_no_variable_trust_the_authority(
    sbx: Sbx, served: list[tuple[str, bytes]], project: Path
) -> None:
    source = """class Get { public static void main(String[] words) throws Exception {
        var request = new java.net.URL(words[0]).openConnection();
        request.setRequestProperty("Authorization", words[1]);
        request.getInputStream().close();
    } }"""
    write_files(project, {"Get.java": source})
    script = """
        env -i curl -sSf -H "Authorization: Bearer $TOKEN" "https://$FORGE/curl"
        java -XX:TieredStopAtLevel=1 Get.java "https://$FORGE/java" "Bearer $TOKEN"
        keytool -list -keystore /run/sbx/trust/cacerts -storepass changeit
    """
    sbx.run(script)
    assert [request for request, _ in served] == ["GET /curl", "GET /java"]


@pytest.mark.parametrize("tool", ["pip", "uv", "cargo", "go"])
def test_package_manager_trusts_the_authority_beside_the_companys(
    sbx: Sbx, registries: Registries, project: Path, tool: str
) -> None:
    """Each asks one host that has a secret, and is sent on to one that has none."""
    profile = PROJECTS[tool].profile
    first = next(host for host, (owner, _) in HOSTS.items() if owner == profile)
    registries.write_project(tool, project)

    options = ["--profile", profile, "--secret", f"TOKEN@{first}", "--discard"]
    assert sbx.run(PROJECTS[tool].script, *options, env={"TOKEN": VALUE}).out == WORD
    assert first in registries.hosts() and len(registries.hosts()) > 1
