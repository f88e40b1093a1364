"""A keeper fetches ahead what earlier sandboxes on the project asked for, and no command can tell."""

import os
from pathlib import Path

import pytest
from harness import Sandbox, Sbx, eventually, write_files

COUNT = 200
STARTED = 15


def cat(first: int, last: int) -> str:
    """With pauses, as a real program makes. After the listing, only the reads are requests."""
    return f"ls lib >/dev/null; for n in $(seq {first} {last}); do sleep .001; cat lib/$n; done"


def reads(box: Sandbox) -> int:
    return int(box.inspect()["keeper"]["requests"].get("read", 0))


def traces(sbx: Sbx) -> list[Path]:
    return list(sbx.state.glob("traces/*"))


@pytest.fixture
def trace(sbx: Sbx, project: Path) -> Path:
    """As if a sandbox had read lib/1 to lib/COUNT in turn."""
    write_files(project, {f"lib/{number}": f"{number}\n" for number in range(1, COUNT + 1)})
    box = sbx.create()
    box.sh("true")
    sbx("destroy", box)
    (found,) = traces(sbx)
    found.write_text("".join(f"rlib/{number}\0" for number in range(1, COUNT + 1)))
    return found


def start_reading(box: Sandbox) -> None:
    """Returns once the keeper has been through the next ten files by itself."""
    assert box.sh(cat(1, STARTED)).out.split() == [str(n) for n in range(1, STARTED + 1)]
    eventually(lambda: reads(box) >= STARTED + 15)


def test_what_followed_last_time_is_fetched_but_not_all_of_it(sbx: Sbx, trace: Path):
    box = sbx.create()
    start_reading(box)
    assert reads(box) < COUNT / 2
    assert box.sh(cat(1, COUNT)).out.split() == [str(n) for n in range(1, COUNT + 1)]


def test_a_host_edit_shows_in_a_file_that_was_fetched(sbx: Sbx, trace: Path):
    box = sbx.create()
    start_reading(box)
    Path("lib/20").write_text("xx\n")
    assert box.sh("cat lib/20").out == "xx"


def test_a_fetch_does_not_count_as_reading_a_host_edit(sbx: Sbx, trace: Path):
    box = sbx.create()
    write_files(Path("lib"), {"20": "host\n", "21": "host\n"})
    start_reading(box)
    assert box.sh("cat lib/21; (echo host; echo own) | tee lib/20 lib/21 >/dev/null").out == "host"
    sbx("apply", box, "lib/21")
    assert "lib/20" in sbx("apply", box, status=1).err
    assert (Path("lib/20").read_text(), Path("lib/21").read_text()) == ("host\n", "host\nown\n")


def test_a_sandbox_with_another_policy_has_its_own_trace(sbx: Sbx, trace: Path):
    before = trace.read_bytes()
    box = sbx.create("--allow-host", "api.example.test")
    box.sh(f"{cat(1, COUNT)}; cat README")
    sbx("destroy", box)
    (other,) = set(traces(sbx)) - {trace}
    assert b"rREADME\0" in other.read_bytes() and b"rlib/199\0" in other.read_bytes()
    assert trace.read_bytes() == before


def test_what_a_sandbox_makes_is_not_traced(sbx: Sbx, trace: Path):
    box = sbx.create()
    box.sh(f"{cat(1, 20)}; mkdir new; echo > new/file; cat new/file; sleep .001; cat README")
    sbx("destroy", box)
    records = trace.read_bytes().split(b"\0")
    assert b"rREADME" in records
    assert not [record for record in records if b"new/" in record]


def test_a_trace_leads_to_nothing_outside_the_workspace(sbx: Sbx, trace: Path, project: Path):
    secret = project.parent / "secret"
    secret.write_text("hunter2")
    os.utime(secret, (0, 0))
    Path("out").symlink_to(project.parent)
    wrong = f"r{secret}\0rout/secret\0r../secret\0?\0\0d\0".encode()
    trace.write_bytes(trace.read_bytes().replace(b"rlib/16\0", b"rlib/16\0" + wrong) + b"rcut sh")
    start_reading(sbx.create())
    assert secret.stat().st_atime == 0


def test_a_sweep_keeps_the_traces_that_were_last_used(sbx: Sbx, trace: Path):
    for number in range(100):
        (trace.parent / str(number)).touch()
        os.utime(trace.parent / str(number), (number, number))
    sbx("sweep")
    assert {path.name for path in traces(sbx)} == {trace.name, *map(str, range(37, 100))}
