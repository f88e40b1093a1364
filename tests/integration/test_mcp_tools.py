"""The MCP tools with which a model codes."""

import json

import pytest
from harness import write_files
from test_mcp import call, replies, request, start, texts


def results(sbx, *calls, options=()):
    return [reply["result"] for reply in replies(sbx, calls, *options)]


def tools(sbx):
    (listed,) = results(sbx, request(1, "tools/list"))
    return {tool["name"]: tool for tool in listed["tools"]}


def ask(process, tool, **arguments):
    process.stdin.write(call(1, tool, **arguments))
    return json.loads(process.stdout.readline())["result"]


def test_the_shell_tool_runs_a_command_line(sbx):
    line = "[[ $X == y ]] && echo {a,b} | tr a-z A-Z >made"
    ran, read = results(sbx, call(1, "shell", command=line, env={"X": "y"}), call(2, "read", path="made"))
    assert not ran["isError"] and texts(read) == ["A B\n"]


@pytest.mark.once
def test_run_refuses_a_bare_operator_and_names_the_shell_tool(sbx):
    bare = ["echo a > b", "echo a >b", "true && true", "true&&true", "ls | wc", "ls 2>&1", "ls; ls"]
    for result in results(sbx, *(call(1, "run", command=line) for line in bare)):
        assert result["isError"] and "shell tool" in texts(result)[0]

    calls = [
        call(1, "run", command="echo '>' \"&&\" \\| 'a; b' a>=1 x?a&b"),
        call(2, "run", command="echo", args=[">"]),
    ]
    printed = [result["structuredContent"]["stdout"] for result in results(sbx, *calls)]
    assert printed == ["> && | a; b a>=1 x?a&b\n", ">\n"]


def test_run_says_that_an_operator_among_its_args_was_text(sbx):
    noted, plain = results(
        sbx,
        call(1, "run", command="echo", args=["a", ">", "b"]),
        call(2, "run", command="echo", args=["a > b"]),
    )
    assert "shell tool" in texts(noted)[1] and len(texts(plain)) == 1


def test_the_lists_govern_the_shell_tool(sbx):
    sbx.config({"shell": {"allowlist": ["ls"]}})
    assert "shell" not in tools(sbx)
    lines = [call(1, name, command="ls >made") for name in ("shell", "job_start")]
    assert all(each["isError"] and "allowlist" in texts(each)[0] for each in results(sbx, *lines))

    sbx.config({"shell": {"allowlist": ["sh"], "denylist_patterns": ["^rm "]}})
    allowed, denied = results(sbx, lines[0], call(2, "shell", command="rm README"))
    assert not allowed["isError"] and "denylist" in texts(denied)[0]


def test_limits_suit_a_model_and_are_in_the_schema_and_the_result(sbx):
    shell = tools(sbx)["shell"]
    assert shell["inputSchema"]["properties"]["timeout_ms"]["default"] == 300_000
    assert "24576 bytes" in shell["description"]
    long, slow = results(
        sbx, call(1, "shell", command="seq 999999"), call(2, "shell", command="sleep 60", timeout_ms=100)
    )
    output = long["structuredContent"]["stdout"]
    assert len(output) < 25_000 and output.startswith("1\n") and output.endswith("999999\n")
    assert "24576" in texts(long)[-1]
    assert "100 ms" in texts(slow)[-1] and "1800000" in texts(slow)[-1]

    sbx.config({"shell": {"max_timeout_ms": 30_000}})
    assert tools(sbx)["run"]["inputSchema"]["properties"]["timeout_ms"]["default"] == 30_000


def test_edit_replaces_exactly_one_piece(sbx, project):
    write_files(project, {"tool": "a = 1\nb = 1\n"})
    (project / "tool").chmod(0o755)

    def edit(old, new, **more):
        return call(1, "edit", path="tool", old_string=old, new_string=new, **more)

    twice, absent, empty, one, every, read, status = results(
        sbx,
        edit("= 1", "= 2"),
        edit("c", "d"),
        edit("", "d"),
        edit("b = 1", "b = 1 + 1"),
        edit("1", "11", replace_all=True),
        call(2, "read", path="tool"),
        call(3, "shell", command="test -x tool"),
    )
    assert twice["isError"] and "2 times" in texts(twice)[0]
    assert absent["isError"] and empty["isError"] and not one["isError"]
    assert "3 replacements" in texts(every)[0]
    assert texts(read) == ["a = 11\nb = 11 + 11\n"] and not status["isError"]


def test_edit_keeps_line_ends_marks_and_stray_bytes(sbx, project):
    (project / "saved").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n\xff\r\n")
    edit = call(1, "edit", path="saved", old_string="one\ntwo", new_string="1\n2\n3")
    results(sbx, edit, options=["--name", "m"])
    assert sbx("read", "m", "saved").stdout == b"\xef\xbb\xbf1\r\n2\r\n3\r\n\xff\r\n"


def test_edit_obeys_the_rules(sbx):
    edit = call(1, "edit", path="README", old_string="hello", new_string="bye")
    assert "rule" in texts(results(sbx, edit, options=["--protect", "README"])[0])[0]
    assert not results(sbx, edit)[0]["isError"]


def test_read_gives_a_range_of_lines(sbx, project):
    (project / "long").write_text("".join(f"{n}\n" for n in range(1, 200_000)))
    few, many = results(
        sbx, call(1, "read", path="long", line=150_000, lines=2), call(2, "read", path="long", line=11)
    )
    assert texts(few) == ["150000\n150001\n"]
    assert f"offset {21 + 24576}" in texts(many)[1]


def test_read_says_why_a_line_gives_nothing(sbx):
    past, both = results(
        sbx, call(1, "read", path="README", line=9), call(2, "read", path="README", line=2, offset=1)
    )
    assert "ends before line 9" in texts(past)[-1] and "not both" in texts(both)[0]


def test_edit_refuses_text_whose_places_overlap(sbx, project):
    (project / "f").write_text("}\n}\n}\n")
    edits = [call(1, "edit", path="f", old_string="}\n" * n, new_string="x") for n in (2, 3)]
    unsure, sure = results(sbx, *edits)
    assert "2 times" in texts(unsure)[0] and not sure["isError"]


def test_a_glob_means_what_a_model_takes_it_for(sbx, project):
    write_files(project, dict.fromkeys(["a/b/x.c", "a/b/x.h", "a/y.py", "a/{id}.md"], "needle\n"))
    wanted = [
        ({"glob": "*.{c,h}"}, "a/b/x.c a/b/x.h"),
        ({"glob": "{*.py,x.{c,o}}"}, "a/b/x.c a/y.py"),
        ({"glob": "{id}.md"}, "a/{id}.md"),
        ({"glob": "!b"}, "a/y.py a/{id}.md"),
        ({"glob": "./a/*.py"}, "a/y.py"),
        ({"glob": "b/*.c", "path": "a"}, "a/b/x.c"),
        ({"glob": "a/b/*.c", "path": "a"}, "a/b/x.c"),
    ]
    calls = [call(1, "search", pattern="needle", **where) for where, _ in wanted]
    *found, endless = results(sbx, *calls, call(2, "list", glob="{a,b}" * 40))
    for result, (_, paths) in zip(found, wanted, strict=True):
        assert texts(result)[0].replace(":1:needle", "").split() == paths.split()
    assert "too many" in texts(endless)[0]


@pytest.fixture
def files(project, tmp_path):
    (tmp_path / "outside").write_text("needle\n")
    write_files(
        project,
        {
            ".gitignore": "deps/\n",
            "deps/lib.py": "needle\n",
            "app/.gitignore": "*.log\n",
            "app/out.log": "needle\n",
            "app/main.py": "\ufeffNeedle\r\nx = needle(1)\r\n",
            "app/wide.js": "x" * 9999 + "needle" + "y" * 9999,
            "app/binary": "needle\0",
            "private.py": "needle\n",
        },
    )
    (project / "link").symlink_to(tmp_path)


def test_search_finds_lines_in_what_a_command_could_read(sbx, files):
    plain, exact, literal, deps, bad, outside = results(
        sbx,
        call(1, "search", pattern="needle"),
        call(2, "search", pattern="^needle$", ignore_case=True, path="app"),
        call(3, "search", pattern="needle(", literal=True),
        call(4, "search", pattern="^needle", glob="*.py", ignored=True),
        call(5, "search", pattern="("),
        call(6, "search", pattern="needle", path="link"),
        options=["--hide", "private.py"],
    )
    first, wide = texts(plain)[0].splitlines()
    assert first == "app/main.py:2:x = needle(1)"
    assert wide.startswith("app/wide.js:1:[...]") and "needle" in wide and len(wide) < 400
    assert texts(exact) == ["app/main.py:1:Needle\n"]
    assert texts(literal) == [first + "\n"]
    assert texts(deps) == ["deps/lib.py:1:needle\n"]
    assert "literal" in texts(bad)[0] and "outside" in texts(outside)[0]


def test_search_and_list_stop_at_the_limits(sbx, project):
    sbx.config({"shell": {"max_output_bytes": 200}})
    write_files(project, {f"many/{n:03}": "a" * 60 + "b\n" for n in range(99)})
    found, listed, endless = results(
        sbx,
        call(1, "search", pattern="aaa"),
        call(2, "list", path="many"),
        call(3, "search", pattern="^(a|aa)+$"),
    )
    for result in found, listed:
        assert 0 < len(texts(result)[0]) <= 200 and "There is more" in texts(result)[1]
    assert "takes too long" in texts(endless)[1]


def test_list_shows_a_directory_or_finds_names(sbx, files):
    _, top, named, native = results(
        sbx,
        call(0, "write", path="cache/kept", content=""),
        call(1, "list"),
        call(2, "list", glob="*.py"),
        call(3, "list", glob="kept"),
        options=["--native", "cache"],
    )
    lines = texts(top)[0].splitlines()
    assert {"app/", "deps/ (ignored)", "link", "README"} <= set(lines)
    assert not any(line.startswith((".git/", "app/main")) for line in lines)
    assert texts(named) == ["app/main.py\nprivate.py\n"]
    assert texts(native) == ["cache/kept\n"]


def test_what_is_in_an_ignored_directory_is_listed_as_ignored(sbx, files):
    (listed,) = results(sbx, call(1, "list", glob="*.py", ignored=True))
    assert texts(listed) == ["app/main.py\ndeps/lib.py (ignored)\nprivate.py\n"]


def test_a_job_runs_between_calls(sbx):
    other = sbx("exec", sbx.create(), "--detach", "--", "sleep", "600").out
    process = start(sbx)
    line = "until test -e go; do sleep .05; done; echo went"
    job = ask(process, "job_start", command=line)["structuredContent"]["job_id"]
    assert ask(process, "job_output", job_id=job)["structuredContent"]["status"] == "running"
    ask(process, "write", path="go", content="")
    ended = ask(process, "job_output", job_id=job, wait_ms=60_000)["structuredContent"]
    assert (ended["exit_code"], ended["stdout"]) == (0, "went\n")

    second = ask(process, "job_start", command="sleep", args=["600"])["structuredContent"]["job_id"]
    assert ask(process, "job_list")["structuredContent"]["count"] == 2
    assert ask(process, "job_kill", job_id=second)["structuredContent"]["killed"]
    assert ask(process, "job_kill", job_id=other)["isError"]
    assert ask(process, "job_output", job_id=other)["isError"]


def test_a_name_that_exists_is_gone_on_in(sbx, tmp_path):
    named = ["--name", "m", "--hide", "secret"]
    results(sbx, call(1, "write", path="new", content="from before"), options=named)
    for options in named, named[:2]:
        assert texts(results(sbx, call(1, "read", path="new"), options=options)[0]) == ["from before"]

    assert "protect" in sbx("mcp", *named, "--protect", "README", status=1).err
    assert "base" in sbx("mcp", *named, cwd=tmp_path, status=1).err
    assert len(sbx.ids()) == 1
