"""Checkpoints as the command line, HTTP, MCP and the trash offer them."""

import json
import os

import pytest
from harness import Sbx

pytestmark = pytest.mark.once


def test_a_label_and_a_programs_name_cannot_drive_a_terminal(sbx: Sbx):
    box = sbx.create()
    box.sh("""name=/tmp/$(printf 'x\\033[2J'); cp /bin/touch "$name"; "$name" new""")
    number = sbx.json("checkpoint", box, "--label", "a\033]0;b\nc")["number"]
    table = sbx("history", box).out
    assert "\033" not in table and r'"a\033]0;b\nc"' in table and "x?[2J" in table
    assert table.splitlines()[-1].split()[0] == str(number)
    assert sbx.json("history", box)[-1]["label"] == "a\033]0;b\nc"


def test_a_bad_checkpoint_is_a_clear_error(sbx: Sbx):
    box = sbx.create()
    box.sh("touch new")
    for words in [
        ["rollback"],
        ["status", "--since"],
        ["diff", "--until"],
        ["apply", "--checkpoint"],
        ["fork", "--checkpoint"],
        ["restore", ".", "--checkpoint"],
    ]:
        assert "checkpoint 99" in sbx(words[0], box, *words[1:], "99", status=1).err
        assert "not the number" in sbx(words[0], box, *words[1:], "last", status=2).err
    assert "exclude" in sbx("restore", box, ".", "--rev=HEAD", "--checkpoint=0", status=2).err
    assert box.changes() == ["A new"] and sbx.ids() == [box.id]


def test_http_takes_checkpoints_everywhere(sbx: Sbx, serve, project):
    server = serve("--allow-apply")
    box = server.create()
    at = f"sandboxes/{box}"
    server.sh("echo one | tee a b", sandbox=box)
    first = server("POST", f"{at}/checkpoint", {"label": "good"}, 201).json()["number"]
    server.sh("echo two | tee a b", sandbox=box)
    assert "good" in [each["label"] for each in server.get(f"{at}/history")["checkpoints"]]
    assert [each["status"] for each in server.get(f"{at}/status?since={first}")["changes"]] == ["M", "M"]
    assert b"+one" in server("GET", f"{at}/diff?until={first}").body

    fork = server("POST", f"{at}/fork", {"checkpoint": first}, 201).json()["id"]
    assert sbx("read", fork, "a").out == "one"
    server.post(f"{at}/restore", pathspec=["a"], checkpoint=first)
    assert server.sh("cat a b", sandbox=box)["stdout"] == "one\ntwo\n"
    server("POST", f"{at}/rollback", {"checkpoint": 99}, 404)
    server("POST", f"{at}/rollback", {"checkpoint": -1}, 400)
    server.post(f"{at}/apply", pathspec=["b"], checkpoint=first)
    assert (project / "b").read_text() == "one\n"


def test_an_mcp_caller_takes_its_own_step_back(sbx: Sbx):
    calls = [
        ("write", {"path": "f", "content": "one"}),
        ("checkpoint", {"label": "good"}),
        ("run", {"command": "rm f"}),
        ("history", {}),
        ("rollback", {}),
        ("read", {"path": "f"}),
        ("rollback", {"checkpoint": 99}),
    ]
    head = {"jsonrpc": "2.0", "method": "tools/call"}
    lines = [{**head, "id": n, "params": {"name": a, "arguments": b}} for n, (a, b) in enumerate(calls)]
    replies = sbx("mcp", input="".join(json.dumps(line) + "\n" for line in lines)).stdout
    results = [json.loads(line)["result"] for line in replies.splitlines()]
    texts = [result["content"][0]["text"] for result in results]
    assert [result["isError"] for result in results] == [False] * 6 + [True]
    newest, good = map(json.loads, texts[3].splitlines()[:2])
    assert newest["programs"] == ["rm"] and good["number"] == results[1]["structuredContent"]["number"]
    assert texts[4:6] == ["A\tf\n", "one"]


@pytest.mark.parametrize("keep", ["7d", "0"])
def test_the_trash_keeps_checkpoints_until_it_is_trimmed(sbx: Sbx, keep: str):
    sbx.config({"trash": {"keep": keep}})
    sbx.run("head -c 3000000 /dev/urandom > big", "--name", "n")
    number = sbx("checkpoint", "n").out
    sbx("exec", "n", "--", "sh", "-c", "rm big; echo work > f")
    (description,) = sbx.state.glob("sandboxes/*/sandbox.json")
    os.utime(description, (0, 0))
    sbx("sweep")
    sbx("sweep")
    size = sum(path.stat().st_size for path in sbx.state.glob("trash/*/upper/**/*"))

    sbx("recover", "n")
    assert sbx("read", "n", "f").out == "work"
    rolled_back = sbx("rollback", "n", number, status=None).status == 0
    assert rolled_back == (size > 3000000) == (keep == "7d")


@pytest.mark.parametrize("verbs", [["apply"], ["apply", "undo"]])
def test_a_write_after_an_apply_is_a_step_of_its_own(sbx: Sbx, verbs: list[str]):
    box = sbx.create()
    box.sh("echo one | tee f other")
    for verb in verbs:
        sbx(verb, box)
        assert sbx.json("history", box)[-1]["label"] == verb
    box.sh("echo two > f")
    assert sbx.json("history", box)[-1]["files"] == 1
    sbx("rollback", box)
    assert box.sh("cat f other").out.split() == ["one", "one"]


def test_no_verb_takes_a_file_that_was_left_out_for_removed(sbx: Sbx, project):
    os.truncate(project / "README", 34 << 20)
    box = sbx.create()
    box.sh("echo a >> README")
    box.sh("echo b >> README")
    assert sbx.json("history", box)[1]["left_out"] == ["README"]
    for verb, *paths in [["fork"], ["apply"], ["restore", "README"]]:
        assert "large files" in sbx(verb, box, *paths, "--checkpoint", "1", status=1).err
    assert sbx.ids() == [box.id] and (project / "README").stat().st_size == 34 << 20
    assert box.fork("--checkpoint", sbx("checkpoint", box).out).changes() == ["M README"]
