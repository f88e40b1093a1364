"""The sandbox verbs as resources."""

import os

import pytest
from harness import fingerprint, git, run


def test_a_request_narrows_the_policy_and_never_widens_it(sbx, serve, scratch):
    sbx.config({"plugins": {"default": {"grants": {"allow_host": ["api.example.test"]}}}})
    server = serve("--memory", "1G", "--protect", "src")
    own = server.get("")["sandbox"]
    for name, value in [
        ("base", str(scratch)),
        ("rev", "HEAD"),
        ("plugin", "other"),
        ("read", ["/"]),
        ("write", [str(scratch)]),
        ("net", "host"),
        ("git", "private"),
        ("memory", "2G"),
        ("provider", "none"),
        ("pass_env", ["HOME"]),
        ("allow_host", ["other.test"]),
    ]:
        for route in ["sandboxes", f"sandboxes/{own}/fork"]:
            assert name in server.refuses(403, route, **{name: value}).replace("-", "_")
    assert sbx.ids() == [own]

    narrow = {"hide": ["README"], "protect": ["!src"], "allow_host": ["api.example.test"]}
    box = server.create(memory="512M", env={"MODE": "x"}, **narrow)
    assert server.sh("ls; echo $MODE", sandbox=box)["stdout"] == "src\nx\n"
    assert server.exec("touch src/new", sandbox=box)["exit_code"] == 1


@pytest.mark.parametrize("plugin, status", [("other", 404), ("mine", 200)])
def test_another_plugins_sandboxes_and_jobs_do_not_exist(sbx, serve, plugin, status):
    box = sbx.create("--plugin", plugin, "--name", "box")
    job = sbx("exec", box, "--detach", "--", "true").out
    sbx("wait", job)
    server = serve("--plugin", "mine", "--allow-apply")
    assert (box.id in [each["id"] for each in server.get("sandboxes")]) == (status == 200)
    assert server.get("shell/list")["count"] == (status == 200)
    for route in ["shell/status", "shell/kill"]:
        server("POST", route, {"job_id": job}, status)
    server("POST", "shell/exec", {"command": "touch new", "sandbox": "box"}, status)
    for rest in ["", "/status", "/diff", "/log", "/jobs", "/history", "/files/README"]:
        server("GET", f"sandboxes/{box}{rest}", status=status)
    server("POST", f"sandboxes/{box}/checkpoint", status=201 if status == 200 else status)
    for rest in ["/stop", "/apply", "/undo", "/rollback"]:
        server("POST", f"sandboxes/{box}{rest}", status=status)
    server("DELETE", f"sandboxes/{box}", status=status)
    assert (box.id in sbx.ids()) == (status == 404)


def test_a_sweep_by_request_spares_other_plugins(sbx, serve):
    mine, other = sbx.create("--plugin", "mine"), sbx.create("--plugin", "other")
    serve("--plugin", "mine").post("sweep", older_than_ms=0)
    assert other.id in sbx.ids() and mine.id not in sbx.ids()


def test_files_go_in_and_out_byte_for_byte(serve):
    server = serve()
    files = f"sandboxes/{server.create()}/files"
    for data in [b"", os.urandom(700_000), b"<HTML><TITLE>413 </BODY></HTML>\n"]:
        server("PUT", f"{files}/new%20dir/a+b%FF", data)
        assert server("GET", f"{files}/new%20dir%2Fa+b%FF").body == data
    server("GET", f"{files}/missing", status=404)
    assert "'path'" in server("GET", f"{files}/missing?path=README", status=400).message
    assert "'content'" in server("PUT", f"{files}/new?content=x", b"y", status=400).message
    server("GET", f"{files}/src", status=400)
    server("GET", f"{files}/README%00x", status=400)


def test_no_path_leaves_the_workspace_or_writes_git(serve, project, scratch):
    (scratch / "secret").write_text("secret")
    (project / "out").symlink_to(scratch)
    (project / "in").symlink_to("src")
    server = serve()
    files = f"sandboxes/{server.create()}/files"
    for path in ["../secret", "%2e%2e%2fsecret", f"{scratch}/secret", "out/secret"]:
        server("GET", f"{files}/{path}", status=403)
        server("PUT", f"{files}/{path}", b"x", 403)
    server("PUT", f"{files}/.git/config", b"x", 403)
    assert server("GET", f"{files}/in/numbers.txt").body.startswith(b"1\n")
    assert (scratch / "secret").read_text() == "secret"


def test_changes_are_listed_shown_and_restored(serve, project):
    server = serve()
    box = f"sandboxes/{server.create(name='box')}"
    server.sh("echo more >>README; echo x >'a b'; mkdir build; touch build/o", sandbox="box")

    def paths(query=""):
        return [change["path"] for change in server.get(f"{box}/status{query}")["changes"]]

    assert paths() == ["README", "a b"]
    assert paths("?ignored&pathspec=a+b&pathspec=build") == ["a b", "build/o"]
    server("GET", f"{box}/status?ignored=perhaps", status=400)
    server("GET", f"{box}/status?pathspecs=x", status=400)
    assert b"2 files changed" in server("GET", f"{box}/diff?stat=true").body

    server.refuses(403, f"{box}/restore", pathspec=["README"], rev="HEAD")
    server.refuses(400, f"{box}/restore", pathspec=[])
    server.post(f"{box}/restore", pathspec=["README"])
    run("git", "apply", input=server("GET", f"{box}/diff").body)
    assert git("status", "--short") == '?? "a b"'


def test_writing_to_the_base_needs_the_owners_leave(sbx, serve, project):
    box = sbx.create("--git", "private")
    box.sh("echo x >.envrc; git add .envrc; git commit -qm new")
    before, strict = fingerprint(project), serve()
    for verb in ["apply", "undo", "fetch"]:
        assert "--allow-apply" in strict.refuses(403, f"sandboxes/{box}/{verb}")
    assert fingerprint(project) == before

    server = serve("--allow-apply")
    server.post(f"sandboxes/{box}/apply", dry_run=True)
    assert not (project / ".envrc").exists()
    assert ".envrc" in " ".join(server.post(f"sandboxes/{box}/apply")["notices"])
    assert (project / ".envrc").exists()
    server.post(f"sandboxes/{box}/undo")
    assert not (project / ".envrc").exists()
    server.post(f"sandboxes/{box}/fetch", branch="work")
    assert git("log", "-1", "--format=%s", "work") == "new"


def test_conflicts_are_409_and_running_commands_are_none(serve, project, nap):
    server = serve("--allow-apply")
    box = server.create(name="box")
    assert server.create(name="box") == box
    server.refuses(409, "sandboxes", name="box", hide=["x"])

    server.sh("echo ours >README", sandbox=box)
    (project / "README").write_text("theirs\n")
    assert "README" in server.refuses(409, f"sandboxes/{box}/apply")

    server.start_job(nap, sandbox=box)
    fork = server("POST", f"sandboxes/{box}/fork", {"clean": True}, 201).json()["id"]
    server.post(f"sandboxes/{box}/stop")
    assert server.exec("cat README", sandbox=fork)["stdout"] == "ours\n"
    assert nap.gone()


def test_the_log_goes_on_from_its_cursor(serve):
    server = serve()
    box = server.exec("touch .git/first")["sandbox"]
    log = server.get(f"sandboxes/{box}/log")
    assert [entry["target"] for entry in log["entries"]] == [".git/first"]
    server.exec("touch .git/second")
    later = server.get(f"sandboxes/{box}/log?cursor={log['cursor']}")
    assert [entry["target"] for entry in later["entries"]] == [".git/second"]


def test_a_policy_field_takes_null_and_a_whole_real_as_other_fields_do(sbx, serve):
    sbx.config({"shell": {"max_timeout_ms": 3e4}})
    server = serve()
    policy = server.get(f"sandboxes/{server.create(memory=None, pids=100.0)}")["policy"]
    assert (policy["memory"], policy["pids"]) == (None, 100)
    assert "whole number" in server.refuses(400, "sandboxes", pids=1.5)
