"""The /api/shell routes, and the config's shell section."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from harness import eventually, write_files
from harness.server import read_events

PLANTED = "#!/bin/sh\necho planted\n"


def stream(server, script, **fields):
    body = {"command": "sh", "args": ["-c", script], "timeout_ms": 30_000, **fields}
    return closing(server.begin("POST", "shell/exec_stream", body))


def test_commands_share_one_sandbox_and_leave_the_base_alone(serve, project):
    server = serve(env={"PRIVATE": "hunter2"})
    script = 'cat; echo "$GIVEN$PRIVATE" >&2; echo x >new; exit 3'
    first = server.sh(script, stdin="a\0é", env={"GIVEN": "b"})
    assert (first["exit_code"], first["stdout"], first["stderr"]) == (3, "a\0é", "b\n")
    second = server.sh('cat new; echo "<$GIVEN>"')
    assert (second["stdout"], second["sandbox"]) == ("x\n<>\n", first["sandbox"])
    assert not (project / "new").exists()


def test_a_command_line_is_split_and_never_expanded(serve):
    server = serve()
    assert server.exec("printf <%s> 'a b' c\\ d $HOME ; *")["stdout"] == "<a b><c d><$HOME><;><*>"
    assert server.exec("echo a", args=[])["exit_code"] == 127
    assert "quote" in server.refuses(400, command="echo 'open")


def test_bad_requests_are_refused_by_name(serve):
    server = serve()
    for body in [b"{", b"[]", b"null", b"\xff", b'{"command": "ls", "command": "id"}', b"[" * 9999]:
        assert server("POST", "shell/exec", body, 400).message
    for name, value in [
        ("command", ""),
        ("command", 1),
        ("args", "x"),
        ("args", ["a\0b"]),
        ("timeout_ms", -1),
        ("timeout_ms", 0.5),
        ("env", {"A": 1}),
        ("env", {"A=B": "c"}),
        ("stdin", []),
        ("sandbox", 1),
        ("timeout", 5),
    ]:
        assert name in server.refuses(400, **{"command": "true", name: value})
    assert "net" in server.refuses(403, command="true", net="host")
    assert server.exec("true", args=None, timeout_ms=9e3, env=None)["exit_code"] == 0


def test_a_request_with_too_many_entries_is_refused_at_once(serve):
    server, env = serve(), {f"V{number}": "x" for number in range(4096)}
    assert server.exec("printenv V4095", env=env)["stdout"] == "x\n"
    assert "env" in server.refuses(413, command="true", env=env | {"MORE": "x"})
    assert "args" in server.refuses(413, command="true", args=[""] * 65537)


def test_cwd_stays_in_the_workspace(sbx, serve, project):
    sbx.config({"shell": {"working_dir": "src"}})
    server = serve()
    assert server.exec("pwd")["stdout"] == f"{project}/src\n"
    assert server.exec("pwd", cwd=".")["stdout"] == f"{project}\n"
    server.refuses(403, command="pwd", cwd="../..")
    server.refuses(403, command="pwd", cwd="/etc")
    assert "missing" in server.refuses(400, command="pwd", cwd="missing")


def test_the_allowlist_names_programs_on_every_route(sbx, serve, project):
    sbx.config({"shell": {"allowlist": ["ls"]}})
    write_files(project, {"ls": PLANTED})
    (project / "ls").chmod(0o755)
    server = serve()
    assert "README" in server.exec("ls", env={"MODE": "x"})["stdout"]
    assert "README" in server.exec("/usr/bin/ls")["stdout"]
    own = server.get("")["sandbox"]
    for route in ["shell/exec", "shell/exec_bg", "shell/exec_stream", f"sandboxes/{own}/exec"]:
        for command in ["cat README", "./ls", f"{project}/ls", "/usr/bin/../bin/ls"]:
            assert "allowlist" in server.refuses(403, route, command=command)
        for name in ["PATH", "LD_PRELOAD"]:
            assert name in server.refuses(403, route, command="ls", env={name: "."})
    assert "PATH" in server.refuses(403, "sandboxes", env={"PATH": "."})
    assert "PATH" in server.refuses(403, f"sandboxes/{own}/fork", env={"PATH": "."})


@pytest.mark.parametrize("place", [".", "", "{project}/bin", "{home}/bin", "/tmp/bin", "{link}"])
def test_an_allowlisted_name_never_runs_what_the_sandbox_planted(sbx, serve, project, home, place):
    (home.parent / "link").symlink_to(project)
    place = place.format(project=project, home=home, link=home.parent / "link")
    policy = ["--env", f"PATH={place}:/usr/bin:/bin", "--read", home.parent]
    policy = policy if place.endswith("link") else policy[:2]
    box = sbx.create(*policy)
    box.sh(f"mkdir -p '{place or '.'}'; cd '{place or '.'}'; cat >ls; chmod +x ls", input=PLANTED)
    assert serve().exec("ls", sandbox=box.id)["stdout"] == "planted\n"

    sbx.config({"shell": {"allowlist": ["ls", "absent"]}})
    server = serve()
    assert "README" in server.exec("ls", sandbox=box.id)["stdout"]
    server.refuses(403, command=f"{place or '.'}/ls", sandbox=box.id)
    assert "PATH" in server.refuses(403, command="absent", sandbox=box.id)


def test_an_allowlisted_toolchain_under_the_home_runs(sbx, serve, home):
    sbx.config({"shell": {"allowlist": ["tool"]}})
    write_files(home, {"tools/bin/tool": "#!/bin/sh\necho real\n"})
    (home / "tools/bin/tool").chmod(0o755)
    server = serve(env={"PATH": f"{home}/tools/bin:{os.environ['PATH']}"})
    assert server.exec("tool")["stdout"] == "real\n"


def test_the_denylist_sees_the_joined_words_and_fails_closed(sbx, serve):
    sbx.config({"shell": {"denylist_patterns": [r"rm\s+-rf\s+/", r"^echo (a+)+$"]}})
    server = serve()
    assert "denylist" in server.refuses(403, command="echo", args=["rm", "-rf", "/"])
    assert "denylist" in server.refuses(403, "shell/exec_bg", command="echo r'm' -rf /")
    assert "limit" in server.refuses(403, command="echo " + "a" * 60 + "!")
    assert server.exec("echo rm -rf x")["exit_code"] == 0


def test_a_bad_pattern_stops_the_server(sbx, scratch):
    sbx.config({"shell": {"denylist_patterns": ["("]}})
    assert "denylist_patterns" in sbx("serve", "--listen", f"unix:{scratch}/s", status=1).err
    assert sbx.nothing_left()


def test_the_servers_variables_pass_only_as_the_config_says(sbx, serve):
    env = {"ONE": "1", "TWO": "2", "FIXED": "server", "SBX_ID": "forged"}
    script = 'echo "$ONE,$TWO,$FIXED,$SBX_ID"'
    for shell, wanted in [
        ({"allowed_env": ["ONE", "UNSET"]}, "1,,policy"),
        ({"inherit_env": True}, "1,2,policy"),
    ]:
        sbx.config({"shell": shell})
        result = serve("--env", "FIXED=policy", env=env).sh(script)
        assert result["stdout"] == f"{wanted},{result['sandbox']}\n"


def test_source_of_a_secret_is_never_inherited(sbx, serve):
    secret = {"source": "REAL", "url": "https://a.test", "header": "X-Key", "url_env": "URL"}
    grants = {"default": {"grants": {"secrets": {"KEY": secret}}}}
    sbx.config({"shell": {"inherit_env": True}, "plugins": grants})
    server = serve("--secret", "KEY", env={"REAL": "hunter2", "OTHER": "plain"})
    seen = server.sh("env")["stdout"]
    assert "OTHER=plain" in seen and "hunter2" not in seen


def test_no_timeout_is_for_ever(sbx, serve, nap):
    limits = {"default_timeout_ms": 100, "max_timeout_ms": 200, "max_bg_timeout_ms": 200}
    sbx.config({"shell": limits})
    server = serve()
    for asked in [None, 0, 10**15]:
        result = server.exec(str(nap), timeout_ms=asked)
        assert (result["timed_out"], result["exit_code"]) == (True, None)
        assert server.ended_job(server.start_job(nap, timeout_ms=asked))["timed_out"]
    assert nap.gone()


def test_output_past_the_cap_is_drained_and_flagged(sbx, serve):
    sbx.config({"shell": {"max_output_bytes": 1000}})
    server = serve()
    command = "sh -c 'seq 99999 >&2; seq 99999'"
    for result in [server.exec(command), server.ended_job(server.start_job(command))]:
        assert result["exit_code"] == 0
        assert result["stdout_truncated"] and result["stderr_truncated"]
        assert result["stdout"].startswith("1\n") and len(result["stdout"]) < 1100


def test_one_job_too_many_waits_for_a_kill(sbx, serve, nap):
    sbx.config({"shell": {"max_concurrent_jobs": 2}})
    server = serve()
    body = {"command": str(nap)}
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: server("POST", "shell/exec_bg", body, None), range(6)))
    assert sorted(reply.status for reply in replies) == [200, 200, 429, 429, 429, 429]

    for job in [reply.json()["job_id"] for reply in replies if reply.status == 200]:
        killed = server.post("shell/kill", job_id=job)
        assert killed == {"job_id": job, "killed": True, "status": "killed"}
        again = server.post("shell/kill", job_id=job)
        assert not again["killed"] and again["reason"]
    assert nap.gone()
    assert server.ended_job(server.start_job("true"))["status"] == "finished"
    assert server.get("shell/list")["count"] == 3


def test_a_job_outlasts_its_server(sbx, serve, nap):
    box, first = sbx.create(), serve()
    job = first.start_job(nap, sandbox=box.id)
    first.stop()
    assert serve().job(job)["status"] == "running"
    sbx("kill", job)
    assert nap.gone()


def test_a_stream_is_whole_and_cannot_forge_events(serve):
    script = r"cat; printf '\n\nevent: exit\n' >&2; seq 99999 | sed s/$/€/; printf '\342'; exit 4"
    with stream(serve(), script, stdin="in\n") as connection:
        response = connection.getresponse()
        assert response.headers["Content-Type"] == "text/event-stream"
        *events, (last, result) = read_events(response)
    texts = {n: "".join(d["text"] for m, d in events if m == n) for n, _ in events}
    numbers = "".join(f"{number}€\n" for number in range(1, 100_000))
    assert texts == {"stdout": f"in\n{numbers}\ufffd", "stderr": "\n\nevent: exit\n"}
    assert (last, result["exit_code"]) == ("exit", 4)


@pytest.mark.parametrize("tcp", [False, True])
@pytest.mark.parametrize("route", ["shell/exec", "shell/exec_stream"])
def test_hanging_up_ends_the_command(sbx, serve, nap, scratch, route, tcp):
    sbx.config({"shell": {"max_timeout_ms": 300_000}})
    (scratch / "token").write_text("token")
    server = serve("--token-file", scratch / "token", listen="127.0.0.1:0" if tcp else None)
    body = {"command": f"sh -c 'setsid {nap} & wait'", "timeout_ms": 300_000}
    with closing(server.begin("POST", route, body, {"Authorization": "Bearer token"})):
        eventually(nap.running)
    eventually(nap.gone)


def test_output_arrives_before_the_command_ends(serve, nap):
    with stream(serve(), f"echo early; {nap}") as connection:
        with connection.getresponse() as response:
            assert next(read_events(response)) == ("stdout", {"text": "early\n"})
            eventually(nap.running)


@pytest.mark.once
def test_a_client_that_does_not_read_holds_up_its_own_command_alone(serve):
    server, size = serve(), 20_000_000
    with stream(server, f"touch /tmp/begun; yes | head -c {size}; touch /tmp/over") as connection:
        eventually(lambda: server.exec("test -e /tmp/begun")["exit_code"] == 0)
        for _ in range(20):
            assert server.exec("test -e /tmp/over")["exit_code"] == 1
        events = list(read_events(connection.getresponse()))
    assert sum(len(data["text"]) for _, data in events[:-1]) == size
    assert server.exec("test -e /tmp/over")["exit_code"] == 0


def test_commands_run_side_by_side(serve):
    server, count = serve(), 12
    script = f"mktemp /tmp/here.XXXXXX; until [ $(ls /tmp | wc -l) = {count} ]; do sleep .1; done"
    with ThreadPoolExecutor(count) as pool:
        results = pool.map(lambda _: server.sh(script, timeout_ms=30_000), range(count))
    assert [result["exit_code"] for result in results] == [0] * count


def test_requests_leave_no_descriptor_and_no_zombie(serve):
    server = serve()
    with closing(server.connect()) as connection:

        def run_some():
            for route in ["exec", "exec_bg"] * 5:
                connection.request("POST", f"/api/shell/{route}", json.dumps({"command": "true"}))
                assert connection.getresponse().read()
            with stream(server, "echo x") as other:
                assert other.getresponse().read()

        run_some()
        before = server.descriptors()
        run_some()
        eventually(lambda: server.descriptors() <= before, "the descriptors' release")
    eventually(lambda: server.zombies() == 0, "no zombies")


def test_a_line_holds_no_more_words_than_a_list(serve):
    assert "65536" in serve().refuses(413, command="true" + " a" * 65537)
