"""E2B's API, through its own client: a sandbox's whole life, and a thousand at once."""

import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from integration.harness import SOURCE
from integration.harness.e2b import KEY
from integration.harness.server import start_server

from ..rig import PATIENCE, Rig, interleave
from ..rows import SBX, Row, Target, benchmark

# Does the step that each line of its input names, and prints the seconds that it took.
CLIENT = """
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Sandbox } from "e2b";

const boxes = [];
const steps = {
  async life() {
    const box = await Sandbox.create();
    await box.commands.run("true");
    assert(await box.kill());
  },
  async add() {
    const box = await Sandbox.create({ timeoutMs: 3600_000 });
    const how = { background: true, timeoutMs: 0 };
    await (await box.commands.run("echo $SBX_ID >id; exec sleep 3600", how)).disconnect();
    boxes.push(box);
  },
  command: () => boxes[0].commands.run("true"),
  async check() {
    for (const box of boxes) {
      assert.equal((await box.commands.list()).length, 1);
      assert.equal(await box.files.read("id"), `${box.sandboxId}\\n`);
    }
  },
  async clear() {
    for (const box of boxes) assert(await box.kill());
  },
};
for await (const name of createInterface({ input: process.stdin })) {
  const start = performance.now();
  await steps[name]();
  console.log((performance.now() - start) / 1000);
}
"""


@contextmanager
def client(rig: Rig) -> Iterator[Callable[[str], float]]:
    (rig.root / "e2b-key").write_text(KEY)
    options = ["--base", rig.tree, "--token-file", rig.root / "e2b-key"]
    server = start_server(rig.sbx, *options, listen="127.0.0.1:0")
    url = f"http://{server.address}"
    process = rig.sbx.start_program(
        *[shutil.which("node", path=rig.peer_path), "--input-type=module", "--eval", CLIENT],
        env={"E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_API_KEY": KEY},
        cwd=SOURCE / "tests/e2b-client",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )

    def step(name: str) -> float:
        print(name, file=process.stdin, flush=True)
        seconds = process.stdout.readline()
        assert seconds, f"the step '{name}' failed; the server said:\n{server.log.read_text()}"
        return float(seconds)

    yield step
    process.communicate(timeout=PATIENCE)
    server.stop()


def available_memory() -> int:
    """The machine's, so that what the kernel spends on namespaces and mounts counts too."""
    return 1024 * int(re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[0])


@benchmark("e2b.life")
def whole_life(rig: Rig) -> Iterator[Row]:
    with client(rig) as step:
        step("life")
        contenders = {SBX: partial(step, "life"), "bwrap": rig.time_bwrap}
        figures = interleave(rig.pick(101, 5), contenders)
    yield Row("create, `true` and kill by E2B's client", figures, Target(5, "bwrap"))


@benchmark("e2b.sandboxes")
def many_sandboxes(rig: Rig) -> Iterator[Row]:
    """Each has a change, and a process that runs. Both times are scaled by bwrap's."""
    count = rig.pick(1000, 10)
    with client(rig) as step:
        contenders = {SBX: partial(step, "command"), "bwrap": rig.time_bwrap}
        step("add")
        alone, before = interleave(rig.pick(51, 5), contenders), available_memory()
        for _ in range(count - 1):
            step("add")
        crowded, after = interleave(rig.pick(51, 5), contenders), available_memory()
        step("check")
        step("clear")

    crowd = f"{count:,} live sandboxes of E2B's client"
    yield Row(f"{crowd}: memory each", {SBX: (before - after) / (count - 1)}, Target(8 << 20), "B")
    figures = {SBX: crowded[SBX], "one alone": alone[SBX] * crowded["bwrap"] / alone["bwrap"]}
    yield Row(f"{crowd}: a command", figures, Target(2, "one alone"))
