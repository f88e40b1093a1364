"""`sbxctl mcp`, through the protocol's official client and on the bare pipes."""

import json
import subprocess

import pytest
from harness import SOURCE, eventually, fingerprint, run

KEY = "io.modelcontextprotocol/"
REVISIONS = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]


def meta(**fields):
    return {KEY + name: value for name, value in fields.items()}


STATELESS = meta(protocolVersion="2026-07-28", clientCapabilities={})


def request(id_, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id_, "method": method, "params": params}) + "\n"


def call(id_, tool, **arguments):
    return request(id_, "tools/call", name=tool, arguments=arguments)


def cancel(id_):
    notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id_}}
    return json.dumps(notice) + "\n"


def replies(sbx, lines, *options):
    stdout = sbx("mcp", *options, input="".join(lines)).stdout
    return [json.loads(line) for line in stdout.splitlines()]


def texts(result):
    return [part["text"] for part in result["content"]]


def start(sbx, *lines):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    process = sbx.start("mcp", **pipes)
    process.stdin.writelines(lines)
    return process


@pytest.mark.parametrize(
    ("revision", "timed_out"),
    [("initialize", -32001), pytest.param("2026-07-28", "REQUEST_TIMEOUT", marks=pytest.mark.once)],
)
def test_the_official_client_does_a_piece_of_work(sbx, project, nap, revision, timed_out):
    before = fingerprint(project)
    calls = [
        {"name": "write", "arguments": {"path": "new/é.txt", "content": "text\n"}},
        {"name": "run", "arguments": {"command": "sh -c 'cat new/* >>README; exit 3'"}},
        {"name": "read", "arguments": {"path": "README"}},
        {"name": "status"},
        {"name": "diff", "arguments": {"pathspec": ["README"]}},
        {"name": "run", "arguments": {"command": str(nap)}, "timeout": 300},
        {"name": "apply"},
    ]
    driver = SOURCE / "tests/mcp-client/drive.js"
    server = [sbx.program, "mcp", "--name", "work"]
    done = run("node", driver, revision, *server, input=json.dumps(calls))
    seen = done.json()
    assert seen["errors"] == [] and seen["server"]["name"] == "sbx"
    tools = """run shell job_start job_output job_kill job_list read write edit list search status
        diff checkpoint history rollback"""
    assert [tool["name"] for tool in seen["tools"]] == tools.split()

    wrote, ran, read, status, diff, cancelled, applied = seen["results"]
    assert not wrote["isError"]
    assert ran["isError"] and ran["structuredContent"]["exit_code"] == 3
    assert json.loads(texts(ran)[0]) == ran["structuredContent"]
    assert texts(read) == ["hello\ntext\n"]
    assert texts(status)[0].startswith("M\tREADME\nA\t")
    assert texts(diff) == [sbx("diff", "work", "README").stdout.decode()]
    assert (cancelled, applied) == ({"code": timed_out}, {"code": -32602})
    assert nap.gone() and fingerprint(project) == before
    assert "kept work" in done.err


def test_a_known_revision_is_agreed_and_another_gets_our_newest(sbx):
    asked = ["2024-11-05", "2025-06-18", "1999-01-01", "2026-07-28"]
    got = replies(sbx, [request(1, "initialize", protocolVersion=each) for each in asked])
    agreed = [each["result"]["protocolVersion"] for each in got]
    assert agreed == [*asked[:2], "2025-11-25", "2025-11-25"]
    assert sbx.nothing_left()


def test_the_input_may_start_with_a_byte_order_mark(sbx):
    line = f"\ufeff{request(1, 'ping').strip()}\r\n"
    assert replies(sbx, [line]) == [{"jsonrpc": "2.0", "id": 1, "result": {}}]


def test_bad_lines_get_errors_and_the_session_goes_on(sbx):
    lines = ["not json\n", "\udcff\n", "[]\n", '{"id": 1}\n', "x" * (9 << 20) + "\n"]
    silent = ["\r\n", '{"jsonrpc": "2.0", "method": "x"}\n', '{"id": 1, "result": {}}\n', cancel(9)]
    *errors, last = replies(sbx, [*lines, *silent, request(2, "x"), request("3", "ping").strip()])
    codes = [-32700, -32700, -32600, -32600, -32600, -32601]
    assert [each["error"]["code"] for each in errors] == codes
    assert last == {"jsonrpc": "2.0", "id": "3", "result": {}}


def test_all_that_was_read_is_answered_in_order(sbx):
    calls = [call(n, "run", command=f"sh -c 'echo {n} >>/tmp/log; cat /tmp/log'") for n in range(9)]
    got = replies(sbx, calls)
    assert [each["id"] for each in got] == list(range(9))
    assert got[-1]["result"]["structuredContent"]["stdout"].split() == list("012345678")


def test_a_batch_gets_one_array_with_a_reply_to_each_request(sbx, nap):
    def batch(*entries):
        return f"[{','.join(entry.strip() for entry in entries)}]\n"

    write = call(3, "write", path="f", content="x")
    slow = call(7, "run", command=str(nap), timeout_ms=30_000)
    lines = [
        batch(request(1, "ping"), "[]"),
        batch(*[request(2, "ping")] * 101),
        batch(cancel(99)),
        batch(write, request(4, "ping"), call(5, "read", path="f")),
        batch(request(6, "ping"), slow, call(8, "status")),
        batch(call(9, "status"), cancel(9), cancel(8), cancel(7)),
    ]
    plain, too_long, calls, cancelled = replies(sbx, lines)
    assert [each["id"] for each in plain] == [1, None] and plain[1]["error"]["code"] == -32600
    assert "100" in too_long["error"]["message"]
    assert [each["id"] for each in calls] == [4, 3, 5] and texts(calls[2]["result"]) == ["x"]
    assert [each["id"] for each in cancelled] == [6]


def test_each_request_is_answered_in_the_form_of_its_own_revision(sbx):
    lines = [
        request(1, "server/discover", _meta=STATELESS),
        request(2, "initialize", _meta=STATELESS),
        request(3, "tools/list", _meta=STATELESS),
        request(4, "tools/list", _meta={"progressToken": 1}),
        request(5, "tools/list", _meta=meta(protocolVersion="2025-11-25")),
        request(6, "tools/call", name="status", _meta=STATELESS),
        call(7, "status"),
    ]
    found, opened, new_list, old_list, named_list, new_call, old_call = (
        each["result"] for each in replies(sbx, lines)
    )
    assert list(opened) == ["protocolVersion", "capabilities", "serverInfo", "instructions"]
    assert list(old_list) == ["tools"] and named_list == old_list
    assert list(old_call) == ["content", "isError"]

    complete = {"resultType": "complete", "_meta": meta(serverInfo=opened["serverInfo"])}
    cacheable = {**complete, "ttlMs": 0, "cacheScope": "public"}
    about = {name: opened[name] for name in ["capabilities", "instructions"]}
    assert found == {"supportedVersions": REVISIONS, **about, **cacheable}
    assert new_list == old_list | cacheable and new_call == old_call | complete


def test_a_bad_stateless_request_is_refused_and_does_nothing(sbx):
    def write(fields):
        arguments = {"path": "f", "content": ""}
        return request(1, "tools/call", name="write", arguments=arguments, _meta=fields)

    unknown = ["2099-01-01", "2026-07-28\0", ""]
    cases = [
        *[(write(meta(protocolVersion=each)), -32022) for each in unknown],
        (write(meta(protocolVersion="2026-07-28")), -32602),
        (write(meta(clientCapabilities={})), -32602),
        (write(STATELESS | meta(protocolVersion=20260728)), -32602),
        (write(STATELESS | meta(protocolVersion=None)), -32602),
        (write(STATELESS | meta(clientCapabilities=[])), -32602),
        (request(1, "server/discover"), -32602),
        (request(1, "server/discover", _meta=[STATELESS]), -32602),
        (request(1, "subscriptions/listen", _meta=STATELESS), -32602),
        (request(1, "tools/call", name="apply", _meta=STATELESS), -32602),
        (request(1, "ping", _meta=STATELESS), -32601),
        (request(1, "prompts/list", _meta=STATELESS), -32601),
    ]
    batch = f"[{write(STATELESS).strip()}]\n"
    lines = [*(line for line, _ in cases), batch, call(2, "status"), write(STATELESS)]
    *refused, (batched,), status, allowed = replies(sbx, lines)
    assert [each["error"]["code"] for each in refused] == [code for _, code in cases]
    for asked, reply in zip(unknown, refused, strict=False):
        assert reply["error"]["data"] == {"supported": REVISIONS, "requested": asked}
    assert batched["error"]["code"] == -32600
    assert texts(status["result"]) == ["No changes."] and not allowed["result"]["isError"]


def test_a_subscription_is_acknowledged_and_stays_silent(sbx):
    wanted = {"toolsListChanged": True}
    listen = request("s", "subscriptions/listen", notifications=wanted, _meta=STATELESS)
    (notice,) = replies(sbx, [listen, cancel("s")])
    assert notice == {
        "jsonrpc": "2.0",
        "method": "notifications/subscriptions/acknowledged",
        "params": {"_meta": meta(subscriptionId="s"), "notifications": {}},
    }


def test_refusals_are_results_that_the_model_can_read(sbx):
    sbx.config({"shell": {"allowlist": ["ls"]}})
    cases = {
        "allowlist": call(1, "run", command="cat README"),
        "PATH": call(1, "run", command="ls", env={"PATH": "."}),
        "sandbox": call(1, "run", command="ls", sandbox="other"),
        "outside": call(1, "read", path="../home/.gitconfig"),
        ".git": call(1, "write", path=".git/config", content=""),
        "content": call(1, "write", path="new"),
    }
    *refused, allowed = replies(sbx, [*cases.values(), call(2, "run", command="ls")])
    for word, reply in zip(cases, refused, strict=True):
        assert reply["result"]["isError"] and word in texts(reply["result"])[0]
    assert not allowed["result"]["isError"]


def test_long_answers_are_cut_and_say_so(sbx):
    sbx.config({"shell": {"max_output_bytes": 100}})
    calls = [
        call(1, "write", path="long", content="€" * 50),
        call(2, "read", path="long"),
        call(3, "read", path="long", offset=99),
        call(4, "diff"),
    ]
    _, head, tail, diff = (texts(each["result"]) for each in replies(sbx, calls))
    assert head[0] == "€" * 33 and "offset 99" in head[1]
    assert tail == ["€" * 17]
    assert diff[0].startswith("diff --git") and "pathspec" in diff[-1]


def test_ping_and_cancellation_work_while_a_command_runs(sbx, nap):
    slow = call(1, "run", command=str(nap), timeout_ms=30_000)
    process = start(sbx, slow, call(2, "write", path="never", content=""), call(3, "status"))
    eventually(nap.running)
    process.stdin.write(request(4, "ping"))
    assert json.loads(process.stdout.readline())["id"] == 4

    rest, _ = process.communicate(cancel(2) + cancel(1), timeout=20)
    assert json.loads(rest)["id"] == 3 and texts(json.loads(rest)["result"]) == ["No changes."]
    assert process.returncode == 0 and nap.gone()


def test_sigterm_ends_a_session_whose_client_does_not_read(sbx, nap):
    process = start(sbx, call(1, "run", command="seq 99999"), call(2, "run", command=str(nap)))
    eventually(nap.running)
    process.terminate()
    assert process.wait(20) == 0 and nap.gone() and sbx.nothing_left()


def test_a_client_that_leaves_ends_its_command(sbx, nap):
    process = start(sbx, call(1, "run", command=str(nap), timeout_ms=30_000))
    eventually(nap.running)
    process.stdout.close()
    assert process.wait(20) == 0 and nap.gone() and sbx.nothing_left()


def test_a_given_sandbox_is_used_and_stays(sbx):
    box = sbx.create("--plugin", "other")
    (reply,) = replies(sbx, [call(1, "run", command="true")], "--sandbox", box)
    assert reply["result"]["structuredContent"]["sandbox"] == box.id
    assert sbx.ids() == [box.id]
    assert "--hide" in sbx("mcp", "--sandbox", box, "--hide", "x", status=2).err
    assert "nowhere" in sbx("mcp", "--sandbox", "nowhere", status=1).err


def test_a_piped_config_is_refused_with_the_reason(sbx):
    assert "give them a file" in sbx("mcp", "--config", "/dev/stdin", input="{}", status=1).err
