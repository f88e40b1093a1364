"""E2B's API by hand: tokens, bad input, and what only the Python client asks for."""

import base64
import gzip
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import IncompleteRead
from pathlib import Path
from urllib.parse import quote

import pytest
from harness import eventually
from harness.e2b import KEY, E2b, Inside, envelope, messages
from harness.processes import processes_of

PLAIN = "application/octet-stream"
FORM = "multipart/form-data; boundary=BB"


def part(name: str, content: str) -> bytes:
    head = f'Content-Disposition: form-data; name="file"; filename="{name}"'
    return f"--BB\r\n{head}\r\n\r\n{content}\r\n".encode()


def shell(script: str, **fields) -> bytes:
    return envelope({"process": {"cmd": "sh", "args": ["-c", script]}, **fields})


def test_each_token_opens_only_its_own(sbx, e2b):
    api = e2b()
    one, two = api.create(), api.create()
    assert one.http("GET", "/files?path=README").body == b"hello\n"
    for token in [two.token, KEY, "", one.token[:-1]]:
        stranger = Inside(api, one.id, token)
        assert stranger.http("GET", "/files?path=README").json()["code"] == 401
        assert stranger.files("Remove", path="README")["code"] == "unauthenticated"
        assert stranger.start(shell("true"))[0]["error"]["code"] == "unauthenticated"
    assert api.http("GET", "/v2/sandboxes", None, {"X-API-Key": one.token}).status == 401
    assert api.http("GET", "/api", None, {"Authorization": f"Bearer {one.token}"}).status == 401
    assert one.http("GET", "/health", Origin="http://example.test").status == 403

    assert api.rest("GET", f"/sandboxes/{one.id}").status == 200
    for other in [one.id[:-1], "@", sbx.create()]:
        assert api.rest("DELETE", f"/sandboxes/{other}").status == 404
    sbx("destroy", one.id)
    assert (one.http("GET", "/health").status, two.http("GET", "/health").status) == (502, 204)


@pytest.mark.parametrize("name", ["project/a [key]*", "shown/key"])
def test_no_sandbox_reads_the_servers_token(sbx, serve, project, tmp_path, name):
    places = {"project": project, "shown": tmp_path / "shown"}
    places["shown"].mkdir()
    token = places[name.split("/")[0]] / name.split("/")[1]
    for path in [token, token.with_name("copy")]:
        path.write_text(KEY)
    server = serve("--token-file", token, "--read", places["shown"], listen="127.0.0.1:0")
    box = E2b(server, Path("unused")).create()

    # The workspace is mounted by a process that does not know of the token.
    sbx("exec", box.id, "--", "sh", "-c", "sleep 600 >/dev/null 2>&1 &")
    assert box.http("GET", f"/files?path={token.with_name('copy')}").body == KEY.encode()
    assert KEY.encode() not in box.http("GET", f"/files?path={quote(str(token))}").body
    assert box.start(shell(f"grep -q e2b_ '{token}'"))[-2]["event"]["end"]["exitCode"] != 0


def test_requests_that_race_a_pause_or_a_kill_are_no_fault_of_the_server(sbx, e2b):
    api = e2b()
    for method, path in [("POST", "/pause"), ("DELETE", "")] * 5:
        box = api.create()
        with ThreadPoolExecutor() as pool:
            start = ("POST", "/process.Process/Start", shell("sleep 600"))
            commands = [pool.submit(box.http, *start) for _ in range(3)]
            box.http("GET", "/health")
            assert api.rest(method, f"/sandboxes/{box.id}{path}", {"memory": False}).status == 204
            for command in commands:
                with suppress(IncompleteRead):
                    assert b'"internal"' not in command.result().body


def test_a_command_belongs_to_its_sandbox_and_can_be_named_by_a_tag(e2b):
    api = e2b()
    one, two = api.create(), api.create()
    term = {"process": {"tag": "mine"}, "signal": "SIGNAL_SIGTERM"}
    script = shell("trap 'echo bye; exit 7' TERM; touch ready; sleep 600 & wait", tag="mine")
    with closing(api.server.connect()) as stream:
        stream.request("POST", "/process.Process/Start", script, one.headers)
        response = stream.getresponse()
        eventually(lambda: "entry" in one.files("Stat", path="ready"))
        assert two.http("POST", "/process.Process/List", {}).json() == {"processes": []}
        assert two.http("POST", "/process.Process/SendSignal", term).status == 404
        assert one.http("POST", "/process.Process/SendSignal", term).status == 200
        _, data, end, last = messages(response.read())
    assert base64.b64decode(data["event"]["data"]["stdout"]) == b"bye\n"
    assert (end["event"]["end"]["exitCode"], last) == (7, {})


def test_a_client_that_does_not_read_cannot_hold_up_a_kill(e2b, nap):
    api = e2b()
    box, kill = api.create(), {"process": {"tag": "t"}, "signal": 9}
    with closing(api.server.connect()) as stream:
        script = shell(f"timeout 1 yes; touch full; {nap}", tag="t")
        stream.request("POST", "/process.Process/Start", script, box.headers)
        response = stream.getresponse()
        eventually(lambda: "entry" in box.files("Stat", path="full"))
        assert box.http("POST", "/process.Process/SendSignal", kill).status == 200
        assert nap.gone()
        assert messages(response.read())[-2]["event"]["end"]["exitCode"] == -1


def test_a_suspended_terminal_does_not_stop_the_server(e2b):
    box = e2b().create()
    script = shell("kill -TSTP $$; echo on", pty={"size": {"cols": 80, "rows": 24}})
    assert box.start(script)[-2]["event"]["end"]["exitCode"] == 0


def test_bad_requests_get_the_protocols_own_errors(e2b):
    api = e2b()
    base = {"templateID": "base"}
    for status, method, path, body in [
        (400, "POST", "/sandboxes", b"{"),
        (400, "POST", "/sandboxes", []),
        (400, "POST", "/sandboxes", base | {"timeout": -1}),
        (400, "POST", "/sandboxes", base | {"timeout": 1e300}),
        (400, "POST", "/sandboxes", base | {"network": 1}),
        (400, "POST", "/sandboxes", base | {"envVars": {"A": {"type": "process_env"}}}),
        (413, "POST", "/sandboxes", base | {"metadata": {"k": "x" * 70_000}}),
        (413, "POST", "/sandboxes", b" " * (9 << 20)),
        (400, "GET", "/v2/sandboxes?state=asleep", None),
        (400, "GET", "/v2/sandboxes?startedAfter=today", None),
        (403, "DELETE", "/templates/base", None),
        (501, "POST", "/v3/templates", {}),
        (501, "PUT", "/sandboxes", {}),
    ]:
        reply = api.rest(method, path, body)
        assert (reply.status, reply.json()["code"]) == (status, status), reply.body
    assert api.rest("GET", "/v2/sandboxes").json() == []

    box, good = api.create(), shell("true")
    assert box.start(good)[-1] == {}
    for bad in [b"", good[:-1], good + good, b"\1" + good[1:], envelope([]), envelope({})]:
        assert box.start(bad)[0]["error"]["code"] == "invalid_argument"
    assert box.files("Stat", path="a\0b")["code"] == "invalid_argument"
    assert box.files("Unknown")["code"] == "unimplemented"
    for method, path in [("GET", "/envs"), ("PUT", "/files"), ("POST", "/files/compose")]:
        assert box.http(method, path).json()["code"] == 501


def test_a_broken_upload_leaves_the_old_file(sbx, e2b):
    api = e2b()
    box, packed = api.create(), gzip.compress(b"new" * 100_000)
    for body, headers in [
        (part("README", "new"), {"Content_Type": FORM}),
        (b"no form at all", {"Content_Type": FORM}),
        (part("README", "new") + b"--BB--\r\n", {"Content_Type": "multipart/form-data"}),
        (packed[:-4], {"Content_Type": PLAIN, "Content_Encoding": "gzip"}),
        (packed, {"Content_Type": PLAIN, "Content_Encoding": "br"}),
        (b"new", {"Content_Type": PLAIN, "X_Metadata_k": "v" * 5000}),
        (b"new", {"Content_Type": PLAIN, "X_Metadata_" + "k" * 247: "v"}),
    ]:
        assert box.http("POST", "/files?path=README", body, **headers).json()["code"] == 400

    with closing(api.server.connect()) as connection:
        headers = box.headers | {"Content-Type": PLAIN, "Content-Length": str(20 << 20)}
        connection.request("POST", "/files?path=README", bytes(10 << 20), headers)
    eventually(lambda: not processes_of(sbx.state, "sbx-supervisor"))
    assert box.http("GET", "/files?path=README").body == b"hello\n"

    whole = part("README", "new") + b"--BB--\r\n"
    assert box.http("POST", "/files", whole, Content_Type=FORM).status == 200
    assert box.http("GET", "/files?path=README").body == b"new"


def test_names_in_a_form_as_python_escapes_them(e2b):
    box = e2b().create()
    form = part(r"a\\b%22", "1") + part(r"c\d\\", "2") + b"--BB--\r\n"
    written = box.http("POST", "/files", form, Content_Type=FORM).json()
    assert [file["name"] for file in written] == ['a\\b"', "c\\d\\"]
    form = part(r"a\"b", "1") + b"--BB--\r\n"
    assert box.http("POST", "/files", form, Content_Type=FORM).status == 400


def test_the_watchers_of_a_destroyed_sandbox_are_dropped(sbx, e2b):
    api = e2b()
    box, other = api.create(), api.create()
    watchers = [each.files("CreateWatcher", path="src") for each in [box, other]]
    sbx("destroy", box.id)
    api.create(timeout=0)
    bearer = {"Authorization": f"Bearer {KEY}"}
    eventually(lambda: b"\nsbx_e2b_processes 1\n" in api.http("GET", "/metrics", None, bearer).body)
    assert other.files("GetWatcherEvents", **watchers[1]) == {"events": []}


def test_a_watcher_that_is_asked_for_its_events(sbx, e2b):
    api = e2b()
    box, other = api.create(), api.create()
    watcher = box.files("CreateWatcher", path="src", includeEntry=True)
    assert box.files("GetWatcherEvents", **watcher) == {"events": []}
    box.files("MakeDir", path="src/new")
    (event,) = eventually(lambda: box.files("GetWatcherEvents", **watcher)["events"])
    assert (event["type"], event["name"]) == ("EVENT_TYPE_CREATE", "new")
    assert event["entry"]["type"] == "FILE_TYPE_DIRECTORY"

    assert other.files("GetWatcherEvents", **watcher)["code"] == "not_found"
    assert box.files("RemoveWatcher", **watcher) == {}
    assert box.files("GetWatcherEvents", **watcher)["code"] == "not_found"
    eventually(lambda: not processes_of(sbx.state, "sbx-supervisor"))


@pytest.mark.once
def test_followers_keep_no_request_out_and_leave_nothing(e2b):
    api = e2b()
    box = api.create()
    assert box.start(shell("true"))[-1] == {}
    idle = api.server.descriptors()
    with ExitStack() as stack:
        for number in range(300):
            connection = stack.enter_context(closing(api.server.connect()))
            method, body = ("Connect", envelope({"process": {"tag": "t"}}))
            if number == 0:
                method, body = "Start", shell("sleep 600", tag="t")
            connection.request("POST", f"/process.Process/{method}", body, box.headers)
            response = stack.enter_context(connection.getresponse())
            assert b'"start"' in response.read1()
        assert api.rest("DELETE", f"/sandboxes/{box.id}").status == 204
    eventually(lambda: api.server.descriptors() <= idle)


@pytest.mark.container
def test_files_need_nothing_of_an_image(sbx, e2b, container):
    box = e2b(*sbx.policy).create()
    assert box.http("POST", "/files?path=/tmp/f", b"seen", Content_Type=PLAIN).status == 200
    data = box.start(shell("cat /tmp/f"))[1]["event"]["data"]
    assert base64.b64decode(data["stdout"]) == b"seen"


def test_a_bad_template_or_node_stops_the_server_from_starting(sbx):
    for option, value in [("--template", "missing"), ("--template", "base"), ("--node", "a_b")]:
        refusal = sbx("serve", "--listen", "unix:../s", option, value, status=1)
        assert value in refusal.err
