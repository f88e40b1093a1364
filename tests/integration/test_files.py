"""`read` and `write`."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import Sbx, eventually, fingerprint, write_files


def test_bytes_go_in_and_out_unchanged_and_the_base_stays(sbx: Sbx, project: Path):
    before, data = fingerprint(project), os.urandom(300_000)
    box = sbx.create()
    box.sh("cat README")
    sbx("write", box, "a/b/blob", input=data)
    sbx("write", box, project / "README", input="x")
    assert sbx("read", box, "src/../a/b/blob").stdout == data
    assert box.sh("cat README").out == "x"
    assert box.changes() == ["M README", "A a/b/blob"]
    assert fingerprint(project) == before


def test_no_path_leads_out_but_inner_links_are_followed(sbx: Sbx, project: Path, tmp_path: Path):
    write_files(tmp_path, {"secret": "kept"})
    box = sbx.create("--native", "deps")
    box.sh(f"ln -s {tmp_path} out; ln -s {tmp_path} deps/out; ln -s ../../tmp deps/up")
    box.sh(f"ln -s {project}/src in; ln -s loop loop")

    for path in ["../tmp", tmp_path, "out", "deps/out", "deps/up", "deps/../../tmp"]:
        for verb in ["read", "write"]:
            assert "outside the workspace" in sbx(verb, box, f"{path}/secret", status=1).err
    assert "loop" in sbx("read", box, "loop", status=1).err
    assert (tmp_path / "secret").read_text() == "kept"
    assert sbx("read", box, "in/numbers.txt").out.startswith("1\n2\n")


def test_native_directories_are_seen_as_a_command_sees_them(sbx: Sbx):
    box = sbx.create("--native", "web/deps")
    box.sh("mkdir web/deps/a; echo dep > web/deps/a/f; ln -s web/deps/a in")
    box.sh("ln -s ../../src web/deps/back")
    assert sbx("read", box, "web/deps/a/f").out == sbx("read", box, "in/f").out == "dep"

    sbx("write", box, "web/deps/b/new", input="native")
    sbx("write", box, "web/deps/back/new", input="workspace")
    assert box.sh("cat web/deps/b/new src/new").out == "nativeworkspace"
    assert box.changes() == ["A in", "A src/new"]
    assert ".git" in sbx("write", box, "web/deps/.git/config", status=1).err
    box.sh("test ! -e web/deps/.git")


def test_only_regular_files_open(sbx: Sbx):
    box = sbx.create("--native", "deps")
    box.sh("mkfifo fifo deps/fifo")
    for verb in ["read", "write"]:
        for path in ["fifo", "deps/fifo"]:
            assert "not a regular file" in sbx(verb, box, path, status=1).err
        for path in ["src", ".", "deps", "new/"]:
            assert "directory" in sbx(verb, box, path, status=1).err


def test_a_refusal_names_its_rule(sbx: Sbx, project: Path):
    write_files(project, {"key.pem": "secret"})
    box = sbx.create("--protect", "src/**", "--hide", "*.pem")
    box.sh("ln -s .git g")
    rules = {
        ".git/config": "--git private",
        "g/config": "--git private",
        "sub/.GIT/x": "--git private",
        "src/numbers.txt": "src/**",
        "src/new/file": "src/**",
        "key.pem": "*.pem",
    }
    for path, rule in rules.items():
        assert rule in sbx("write", box, path, input="x", status=1).err
    assert sbx("read", box, "key.pem", status=1).out == ""
    assert box.changes() == ["A g"]

    free = sbx.create()
    sbx("write", free, "src/new/file")
    assert sbx("read", free, "key.pem").out == "secret"


@pytest.mark.once
def test_a_write_in_flight_goes_on_across_an_apply(sbx: Sbx, project: Path):
    first = bytes(17 << 20)  # more than `write` takes in before it opens the file
    box = sbx.create()
    writer = sbx.start("write", box, "big", stdin=subprocess.PIPE)
    assert writer.stdin
    writer.stdin.write(first)
    writer.stdin.flush()

    sbx("apply", box)
    writer.communicate(b"end")
    assert writer.returncode == 0
    assert box.changes() == ["M big"]
    sbx("apply", box)
    assert (project / "big").read_bytes() == first + b"end"
