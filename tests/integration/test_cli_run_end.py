"""What a `run` or a server leaves behind is named, and can be had."""

import json
import os
import signal
import subprocess

import pytest
from harness import run, write_files
from harness.terminal import Terminal

OUTPUT = "mkdir build; echo 42 >build/model"
BOTH = f"{OUTPUT}; echo x >new"


def trash(sbx):
    """The names in the trash. Nothing here leaves work there, so each entry must expire."""
    entries = sbx.json("list", "--trash")
    assert all(entry["expires_at_ms"] for entry in entries)
    return [entry["name"] for entry in entries]


def ask(sbx, script):
    return Terminal(sbx, sbx.program, "run", "--name", "job", "--", "sh", "-ec", script)


def test_quiet_hides_no_loss(sbx, project):
    said = sbx.run(OUTPUT, "-q", "--name", "job").err
    assert said.count("build/") == 1 and "recover" in said
    assert "build/" in sbx("list", "--trash").out
    sbx("recover", "job")
    assert "(build/)" in sbx("status", "job").err
    assert sbx.json("diff", "job")["ignored_paths"] == ["build/"]
    sbx("apply", "job", "--ignored")
    assert (project / "build/model").read_text() == "42\n"


@pytest.mark.parametrize(
    ("options", "delivered", "trashed"),
    [
        (["--apply"], ["build", "new"], False),
        (["--apply", "--no-ignored"], ["new"], True),
        (["--patch", "../patch"], ["new"], True),
        (["--patch", "../patch", "--ignored"], ["build", "new"], False),
        (["--discard"], [], False),
    ],
)
def test_what_is_not_delivered_goes_to_the_trash(sbx, project, options, delivered, trashed):
    said = sbx.run(BOTH, "--name", "job", *options).err
    if "--patch" in options:
        run("git", "apply", "../patch")
    assert [name for name in ["build", "new"] if (project / name).exists()] == delivered
    assert trash(sbx) == ["job"] * trashed and sbx.ids() == []
    assert said.count("build/") == (trashed or options == ["--apply"])


def test_a_whole_patch_and_a_failed_command(sbx):
    sbx.run("echo x >new", "--patch", "../patch")
    assert trash(sbx) == []
    sbx.run(f"{OUTPUT}; exit 3", "--apply", "--name", "job", status=3)
    assert trash(sbx) == ["job"]
    assert "build/" in sbx.run(BOTH).err and len(sbx.ids()) == 1


def test_flags_that_need_another_are_refused(sbx):
    assert "--apply" in sbx.run("true", "--no-ignored", status=125).err
    assert "--patch" in sbx.run("true", "--apply", "--ignored", status=125).err
    assert "exclude" in sbx("list", "--trash", "--state", "running", status=2).err


@pytest.mark.parametrize(
    ("answer", "delivered", "trashed"),
    [("a", ["build", "new"], []), ("c", ["new"], ["job"]), ("d", [], ["job"])],
)
def test_the_question_covers_ignored_output(sbx, project, answer, delivered, trashed):
    terminal = ask(sbx, f"{BOTH}; mkdir .vscode; echo x >.vscode/tasks.json")
    for text in ["build/", "warning", "[a/c/k/d/v] "]:
        terminal.expect(text)
    terminal.type(f"{answer}\n")
    assert terminal.finish().count(b"warning") == 1
    assert [name for name in ["build", "new"] if (project / name).exists()] == delivered
    assert trash(sbx) == trashed


def test_ignored_output_alone_is_asked_about_and_outlasts_no_answer(sbx):
    terminal = ask(sbx, OUTPUT)
    terminal.expect("[a/k/d/v] ")
    terminal.type("v\n")
    terminal.expect("42")
    terminal.expect("quit")
    terminal.type("q")
    terminal.expect("[a/k/d/v] ")
    terminal.type("\3")
    terminal.finish()
    assert trash(sbx) == ["job"]


def test_a_signal_leaves_run_apply_whole_or_undone(sbx, project):
    write_files(project, {f"many/{n:04}": "old\n" for n in range(1000)})
    script = "for f in many/*; do echo new >$f; done"
    process = sbx.start("run", "--apply", "--", "sh", "-c", script, stderr=subprocess.PIPE)
    while process.poll() is None and (project / "many/0000").read_text() == "old\n":
        os.sched_yield()
    process.terminate()
    said = process.communicate()[1].decode()
    contents = {path.read_text() for path in (project / "many").iterdir()}
    if process.returncode == 0:
        assert contents == {"new\n"}
    else:
        assert (process.returncode, contents) == (128 + signal.SIGTERM, {"old\n"})
        assert f"kept {sbx.ids()[0]}" in said


def test_pathspecs_count_from_the_current_directory(sbx, project):
    box = sbx.create()
    box.sh("touch top src/a src/b")
    how = {"cwd": project / "src"}
    assert sbx("status", box, "--relative", **how).out == "A\ta\nA\tb\nA\t../top"
    assert sbx("apply", box, ".", ":!b", **how).out == "A\tsrc/a"
    assert "top" not in sbx("diff", box, ".", **how).out
    assert sbx("restore", box, ".", **how).out == "src/b"
    assert box.changes() == ["A top"]


def test_a_server_names_ignored_output_and_trashes_it(sbx, serve):
    server = serve()
    own = server.sh(f"{OUTPUT}; echo '*.o' >>.gitignore; touch 'a,b.o'")["sandbox"]
    assert server.get(f"sandboxes/{own}/status")["ignored_paths"] == ["a,b.o", "build/"]
    assert server("GET", f"sandboxes/{own}/diff").headers["Sbx-Ignored"] == "a%2Cb.o,build/"
    server.sh("rm a,b.o; sed -i '$d' .gitignore")
    assert "recover" in server.stop()

    sbx.run(OUTPUT, "--plugin", "other", "--name", "theirs")
    server = serve()
    assert [entry["id"] for entry in server.get("trash")] == [own]
    server.refuses(404, "sandboxes/theirs/recover")
    server("DELETE", "sandboxes/theirs", status=404)
    server.refuses(403, f"sandboxes/{own}/recover", base="/")
    assert "recover" in server("GET", f"sandboxes/{own}", status=404).message
    assert server.post(f"sandboxes/{own}/recover") == {"id": own}
    assert server("GET", f"sandboxes/{own}/files/build/model").body == b"42\n"
    assert trash(sbx) == ["theirs"]


def test_mcp_names_ignored_output(sbx):
    calls = [("write", {"path": "build/o", "content": ""}), ("status", {}), ("diff", {})]
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    lines = [json.dumps({**request, "params": {"name": n, "arguments": a}}) for n, a in calls]
    done = sbx("mcp", "--name", "job", input="\n".join(lines))
    assert ["build/" in reply for reply in done.out.splitlines()[1:]] == [True, True]
    assert trash(sbx) == ["job"]
