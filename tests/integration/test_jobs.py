"""Commands that outlast their caller."""

import os
import re
import signal
from typing import Any

from harness import Nap, Sandbox, Sbx, eventually
from harness.processes import processes_of


def detach(box: Sandbox, script: str, *options: str) -> str:
    return box.sh(script, "--detach", *options).out


def listed(sbx: Sbx, job: str) -> Any:
    return next((entry for entry in sbx.json("jobs") if entry["id"] == job), None)


def test_a_job_keeps_its_status_and_both_streams(sbx: Sbx):
    box, other = sbx.create(), sbx.create()
    script = "while [ ! -e go ]; do sleep .02; done; echo out; echo err >&2; exit 3"
    job = detach(box, script)
    assert re.fullmatch(r"job-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", job)
    entry = listed(sbx, job)
    assert (entry["status"], entry["exit_code"], entry["finished_at_ms"]) == ("running", None, None)
    assert (entry["sandbox"], entry["argv"]) == (box.id, ["sh", "-ec", script])
    assert (len(sbx.json("jobs", box)), sbx.json("jobs", other)) == (1, [])

    sbx("write", box, "go")
    sbx("wait", job[:12], status=3)
    output = sbx("output", job)
    assert (output.out, output.err) == ("out", "err")
    entry = listed(sbx, job)
    assert (entry["status"], entry["exit_code"]) == ("finished", 3)
    assert entry["finished_at_ms"] >= entry["started_at_ms"]


def test_a_job_id_must_fit_exactly_one_job(sbx: Sbx):
    box = sbx.create()
    detach(box, "true")
    sbx("wait", "job-")
    detach(box, "true")
    assert "ambiguous" in sbx("wait", "job-", status=125).err
    assert "no job" in sbx("output", "job-%", status=1).err


def test_output_past_the_cap_is_dropped_and_the_job_goes_on(sbx: Sbx):
    job = detach(sbx.create(), "seq 200000 >&2; seq 200000", "--max-output", "1K")
    result = sbx.json("wait", job)
    assert result["stdout_truncated"] and result["stderr_truncated"]
    assert result["stdout"].startswith("1\n") and result["stdout"].endswith("200000\n")


def test_a_job_times_out(sbx: Sbx, nap: Nap):
    job = detach(sbx.create(), str(nap), "--timeout", "100ms")
    sbx("wait", job, status=124)
    assert nap.gone()
    assert (listed(sbx, job)["timed_out"], listed(sbx, job)["exit_code"]) == (True, None)


def test_kill_ends_the_tree_and_says_what_happened(sbx: Sbx, nap: Nap):
    job = detach(sbx.create(), f"trap '' TERM; setsid {nap} & wait")
    eventually(nap.running)
    assert sbx.json("kill", job) == {"job_id": job, "killed": True, "status": "killed"}
    assert nap.gone()
    again = sbx.json("kill", job, status=0)
    assert (again["killed"], again["status"], bool(again["reason"])) == (False, "killed", True)


def test_stop_kills_jobs_and_destroy_removes_them(sbx: Sbx, nap: Nap):
    box = sbx.create()
    job = detach(box, str(nap))
    sbx("stop", box)
    assert listed(sbx, job)["status"] == "killed"

    detach(box, str(nap))
    eventually(nap.running)
    sbx("destroy", box)
    assert nap.gone() and sbx.json("jobs") == []


def test_a_job_of_a_newer_sbx_is_refused_and_left_alone(sbx: Sbx):
    job = detach(sbx.create(), "echo out")
    sbx("wait", job)
    description = next(sbx.state.glob(f"sandboxes/*/jobs/{job}/job.json"))
    ours = description.read_text()
    description.write_text('{"version": 1000}')
    assert "newer sbx" in sbx("output", job, status=1).err
    sbx("sweep")
    description.write_text(ours)
    assert sbx("output", job).out == "out"


def test_a_job_whose_supervisor_died_has_failed(sbx: Sbx, nap: Nap):
    job = detach(sbx.create(), f"echo so far; {nap}")
    eventually(lambda: sbx("output", job).out == "so far")
    for pid in processes_of(sbx.state, "sbx-supervisor"):
        os.kill(pid, signal.SIGKILL)
    assert "supervisor" in sbx("wait", job, status=125).err
    assert listed(sbx, job)["status"] == "failed"
    assert sbx("output", job, "--follow").out == "so far"
    assert sbx.json("output", job, "--follow")["stdout"] == "so far\n"
    eventually(nap.gone)


def test_a_job_that_cannot_start_leaves_nothing(sbx: Sbx):
    box = sbx.create()
    assert "NOT_SET" in box.sh("true", "--detach", "--pass-env", "NOT_SET", status=125).err
    assert ".." in box.sh("true", "--detach", "--cwd", "..", status=125).err
    assert sbx.json("jobs") == [] and not any(sbx.state.glob("sandboxes/*/jobs/*"))


def test_a_finished_job_goes_after_its_retention(sbx: Sbx, nap: Nap):
    box = sbx.create()
    lasting = detach(box, "true")
    sbx.config({"shell": {"job_retention_secs": 1}})
    running, brief = detach(box, str(nap)), detach(box, "true")
    eventually(lambda: sbx.json("sweep")["jobs"] == 1)
    assert [entry["id"] for entry in sbx.json("jobs")] == [lasting, running]
    assert not any(sbx.state.glob(f"sandboxes/*/jobs/{brief}"))
