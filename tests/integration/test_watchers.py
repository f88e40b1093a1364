"""Watchers inside hear of changes that no command made, as they would on a plain disk."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest
from harness import SOURCE, Sandbox, Sbx, eventually, on_host, write_files

# Prints each inotify event on the paths in argv as "WATCHED EVENT NAME", until one names "end".
WATCHER = """
import ctypes, os, struct, sys
EVENTS = {2: "modify", 4: "attrib", 8: "close", 0x40: "from", 0x80: "to", 0x100: "create",
          0x200: "delete", 0x400: "gone", 0x800: "moved"}
libc = ctypes.CDLL(None)
fd = libc.inotify_init()
watched = {libc.inotify_add_watch(fd, path.encode(), sum(EVENTS)): path for path in sys.argv[1:]}
assert -1 not in watched
print("ready", flush=True)
while data := os.read(fd, 65536):
    while data:
        watch, mask, _, size = struct.unpack_from("iIII", data)
        name, data = data[16 : 16 + size].rstrip(b"\\0").decode(), data[16 + size :]
        if name == "end":
            sys.exit()
        if event := EVENTS.get(mask & 0xFFF):
            print(watched[watch], event, name + "/" * bool(mask & 1 << 30), flush=True)
"""
PIPES: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
FILES = {"d/f": "old\n", "d/sub/g": "old\n", "e/h": "old\n"}
HOST_EDITS = {
    "append": "echo more >> d/f",
    "create": "echo new > d/new",
    "delete": "rm d/f",
    "chmod": "chmod 600 d/f",
    "rename": "mv d/f d/renamed",
    "rename across": "mv d/f e/f",
    "atomic save": "mv e/h d/f",
    "checkout": "rm d/f; echo new > d/f",
    "new directory": "mkdir d/new",
    "rename directory": "mv d/sub e/sub",
    "remove directory": "rm -r d/sub",
    "symlink": "ln -s f d/link",
}


def ready(process: subprocess.Popen[str]) -> subprocess.Popen[str]:
    assert process.stdout and process.stdout.readline() == "ready\n"
    return process


def watch(box: Sandbox, *paths: str) -> subprocess.Popen[str]:
    return ready(box.sbx.start("exec", box, "--", "python3", "-c", WATCHER, *paths, **PIPES))


def heard(watcher: subprocess.Popen[str]) -> set[str]:
    out, _ = watcher.communicate(timeout=60)
    assert watcher.returncode == 0
    return {line.strip() for line in out.splitlines()}


@pytest.mark.parametrize("edit", HOST_EDITS.values(), ids=list(HOST_EDITS))
def test_a_host_edit_raises_the_events_of_a_plain_disk(sbx: Sbx, edit: str) -> None:
    write_files(Path(), FILES)
    box = sbx.create()
    box.sh("cat d/f; test ! -e d/new")
    inside = watch(box, "d", "e")
    plain = ready(sbx.start_program("python3", "-c", WATCHER, "d", "e", **PIPES))
    on_host(f"{edit}; mkdir e/end")
    assert heard(inside) == heard(plain) != set()
    listing = "find d e -printf '%p %y %m\\n' -type f -exec cat {} + | sort"
    assert box.sh(listing).out == on_host(listing).out
    assert box.changes() == []


@pytest.mark.parametrize("edit", ["echo new > t; mv t d/f", "rm d/f; echo new > d/f"])
def test_a_watch_on_a_file_hears_that_it_was_replaced(sbx: Sbx, edit: str) -> None:
    write_files(Path(), FILES)
    watcher = watch(sbx.create(), "d/f", "e")
    on_host(f"{edit}; mkdir e/end")
    assert heard(watcher) >= {"d/f attrib", "d/f gone"}


def test_what_does_not_show_raises_no_event(sbx: Sbx) -> None:
    write_files(Path(), {**FILES, "d/old.key": "", "d/removed": ""})
    box = sbx.create("--hide", "*.key")
    box.sh("echo mine > d/f; rm d/removed")
    watcher = watch(box, "d")
    on_host("cd d; echo x | tee new.key old.key f removed; mv old.key moved.key; rm new.key f removed")
    on_host("mkdir d/shown d/end")
    assert heard(watcher) == {"d create shown/"}
    assert box.sh("cat d/f").out == "mine"


def test_a_rename_across_the_hidden_names_only_its_visible_half(sbx: Sbx) -> None:
    write_files(Path(), {**FILES, "d/a.key": ""})
    watcher = watch(sbx.create("--hide", "*.key"), "d")
    on_host("cd d; mv f f.key; mv a.key a; mkdir end")
    assert heard(watcher) == {"d delete f", "d create a", "d modify a", "d close a"}


def test_write_is_heard(sbx: Sbx) -> None:
    write_files(Path(), FILES)
    box = sbx.create()
    watcher = watch(box, "d")
    for path in ["d/f", "d/new", "d/end"]:
        sbx("write", box, path, input="new\n")
    assert heard(watcher) >= {"d modify f", "d close f", "d close new"}


def test_commands_work_on_through_a_flood_of_host_edits(sbx: Sbx) -> None:
    write_files(Path(), FILES)
    box = sbx.create()
    watcher = watch(box, "e")
    box.sh("ls d")
    lister = sbx.start("exec", box, "--", "sh", "-ec", "until [ -e e/end ]; do ls d; done >/dev/null")
    on_host("cd d; seq 500 | xargs touch; seq 250 | xargs rm; mkdir ../e/last ../e/end")
    assert heard(watcher) == {"e create last/"} and lister.wait(60) == 0
    assert box.sh("ls d").out == on_host("ls d").out
    assert box.changes() == []


def test_a_file_in_use_is_heard_of_behind_a_flood(sbx: Sbx) -> None:
    write_files(Path(), {**FILES, "e/end": ""})
    box = sbx.create()
    box.sh("cat d/f e/end")
    watcher = watch(box, "d", "e")
    on_host("cd d; seq 1500 | xargs touch; echo more >> f; echo x > ../e/end")
    events = heard(watcher)
    assert "d modify f" in events
    assert "d attrib /" in events or {f"d create {n}" for n in range(1, 1501)} <= events


def test_node_watch_runs_a_host_edit(sbx: Sbx, package_managers: Path, tmp_path: Path) -> None:
    write_files(Path(), {"main.js": "console.log(require('./word.js'))", "word.js": "exports.a = 0"})
    box = sbx.create("--read", package_managers.parent)
    log = tmp_path / "log"
    with log.open("w") as out:
        sbx.start("exec", box, "--", package_managers / "node", "--watch", "main.js", stdout=out)
    edits = ["echo 'exports.a = 1' > word.js", "echo 'exports.a = 2' > t; mv t word.js"]
    for runs, edit in enumerate(edits, 1):
        eventually(lambda: log.read_text().count("Completed") >= runs)  # noqa: B023
        on_host(edit)
        eventually(lambda: f"a: {runs}" in log.read_text())  # noqa: B023


# Serves the project, and prints main.js as it is served: at first, and after each reload.
VITE = """
import { createServer } from "vite";
const server = await createServer({ logLevel: "silent", server: { host: "127.0.0.1" } });
await server.listen();
const url = server.resolvedUrls.local[0];
const show = async () => console.log((await (await fetch(url + "main.js")).text()).split("\\n")[0]);
const socket = new WebSocket(url.replace("http", "ws"), "vite-hmr");
socket.onmessage = async ({ data }) => {
  while (!server.watcher.getWatched()[process.cwd()]?.includes("main.js"))
    await new Promise((done) => setTimeout(done, 20));
  if (["connected", "full-reload"].includes(JSON.parse(data).type)) await show();
};
"""


def test_vite_reloads_a_host_edit(sbx: Sbx, package_managers: Path, tmp_path: Path) -> None:
    shutil.copytree(SOURCE / "tests/vite/node_modules", "node_modules", symlinks=True)
    write_files(Path(), {"serve.mjs": VITE, "main.js": "alert('first')\n"})
    box = sbx.create("--read", package_managers.parent)
    log = tmp_path / "log"
    with log.open("w") as out:
        sbx.start("exec", box, "--", package_managers / "node", "serve.mjs", stdout=out)
    eventually(lambda: "first" in log.read_text())
    on_host("echo \"alert('second')\" > main.js")
    eventually(lambda: "second" in log.read_text())

    # vite passes over a change that follows another at once, so save until it is heard.
    def saved_and_served() -> bool:
        on_host("echo \"alert('third')\" > t; mv t main.js; sleep .2")
        return "third" in log.read_text()

    eventually(saved_and_served)
