"""E2B's API, through the stock client."""


import pytest
from harness import eventually, fingerprint, write_files
from harness.e2b import Inside, envelope
from harness.processes import processes_of

pytestmark = pytest.mark.once


def test_a_harness_works_on_the_project_and_the_owner_gets_the_diff(sbx, e2b, project):
    before = fingerprint(project)
    made = e2b("--node", "node-0").js("""
        const box = await Sandbox.create({ envs: { WHO: "sandbox" } });
        assert.equal(await sh(box, "cat README; echo $WHO $HOW", { envs: { HOW: "so" } }),
                     "hello\\nsandbox so\\n");
        await box.files.write("src/new.txt", "new\\n");
        await sh(box, "rm README");
        return { id: box.sandboxId, root: await sh(box, "pwd") };
    """)
    assert made["id"].endswith("-node-0") and made["root"] == f"{project}\n"
    assert sbx("status", made["id"]).out.split() == ["D", "README", "A", "src/new.txt"]
    assert fingerprint(project) == before


def test_sandboxes_are_listed_found_again_and_killed(sbx, e2b):
    killed, kept = e2b().js("""
        const odd = { "a b&c": "100% =é+" };
        const first = await Sandbox.create({ metadata: { ...odd, n: "1" }, timeoutMs: 600_000 });
        const second = await Sandbox.create({ metadata: { ...odd, n: "2" } });
        const third = await Sandbox.create();
        const list = async (options) => {
          const ids = [], pages = Sandbox.list(options);
          while (pages.hasNext) ids.push((await pages.nextItems()).map((s) => s.sandboxId));
          return ids;
        };
        const [a, b, c] = [first, second, third].map((box) => box.sandboxId);
        assert.deepEqual(await list({ limit: 2 }), [[c, b], [a]]);
        assert.deepEqual(await list({ query: { metadata: odd }, order: "asc" }), [[a, b]]);
        assert.deepEqual(await list({ query: { metadata: { ...odd, n: "1" } } }), [[a]]);
        assert.deepEqual(await list({ query: { state: ["paused"] } }), [[]]);
        const startedAfter = (await second.getInfo()).startedAt;
        assert.deepEqual(await list({ query: { startedAfter } }), [[c, b]]);

        const info = await first.getInfo();
        assert.equal(info.endAt - info.startedAt, 600_000);
        assert.deepEqual([info.state, info.templateId, info.metadata.n], ["running", "base", "1"]);
        const again = await Sandbox.connect(a, { timeoutMs: 60_000 });
        assert.deepEqual((await again.getInfo()).endAt, info.endAt);

        const command = await again.commands.run("sleep 600", { background: true });
        assert.deepEqual([await first.kill(), await first.kill()], [true, false]);
        await assert.rejects(command.wait(), e2b.TimeoutError);
        assert.deepEqual([await first.isRunning(), await second.isRunning()], [false, true]);
        await assert.rejects(Sandbox.connect(a), e2b.SandboxNotFoundError);
        return [a, b];
    """)
    assert kept in sbx.ids() and killed not in sbx.ids()


def test_at_its_timeout_work_goes_to_the_trash_and_can_come_back(sbx, e2b):
    api = e2b()
    box = api.js("""
        const box = await Sandbox.create();
        const pausing = await Sandbox.create({ lifecycle: { onTimeout: "pause", autoResume: true } });
        for (const each of [box, pausing]) {
          await each.files.write("work", "kept");
          await each.setTimeout(1000);
        }
        await until(async () => !(await box.isRunning()));
        await until(async () => (await pausing.getInfo()).state == "paused");
        assert.equal(await pausing.files.read("work"), "kept");
        return box.sandboxId;
    """)
    eventually(lambda: [entry["id"] for entry in sbx.json("list", "--trash")] == [box])
    sbx("recover", box)
    script = "return (await Sandbox.connect(given.box)).files.read('work')"
    assert api.js(script, box=box) == "kept"


def test_a_restart_keeps_work_tokens_metadata_and_timeouts(sbx, e2b, nap):
    old = e2b()
    box, brief = old.create(metadata={"k": "v"}, envVars={"V": "1"}), old.create()
    old.js(
        """
        const box = await Sandbox.connect(given.box);
        await sh(box, `echo kept >work; ${given.nap} >/dev/null &`);
        await box.commands.run(given.nap, { background: true });
        """,
        box=box.id,
        nap=nap,
    )
    eventually(lambda: len(nap.pids()) == 2)
    info = old.rest("GET", f"/sandboxes/{box.id}").json()
    assert old.rest("POST", f"/sandboxes/{brief.id}/timeout", {"timeout": 2}).status == 204
    old.server.stop()
    assert nap.gone()

    new = e2b()
    assert new.rest("GET", f"/sandboxes/{box.id}").json() == info
    assert Inside(new, box.id, box.token).http("GET", "/files?path=work").body == b"kept\n"
    eventually(lambda: brief.id not in sbx.ids())


def test_a_pause_keeps_files_and_refuses_to_lose_a_process(e2b):
    e2b().js("""
        const box = await Sandbox.create();
        await box.files.write("/tmp/file", "kept");
        const command = await box.commands.run("sleep 600", { background: true });
        await assert.rejects(box.pause(), /cannot pause a process/);
        assert.ok(await command.kill());

        const left = await sh(box, "sleep 600 >/dev/null 2>&1 & echo $!");
        await assert.rejects(box.pause(), /cannot pause a process/);
        await sh(box, `kill -0 ${left}`);
        assert.ok(await box.pause({ keepMemory: false }));
        assert.deepEqual([await box.pause(), await box.isRunning()], [false, false]);
        await assert.rejects(box.files.read("/tmp/file"), /is paused/);

        await box.connect();
        assert.equal(await box.files.read("/tmp/file"), "kept");
        await assert.rejects(sh(box, "pgrep -x sleep"), e2b.CommandExitError);
        assert.ok(await box.pause());
    """)


def test_forks_snapshots_and_templates(sbx, e2b):
    sbx.config({"profiles": {"one": {"env": {"T": "1"}}, "two": {"env": {"T": "2"}}}})
    e2b("--template", "one", "--template", "two").js("""
        assert.equal(await sh(await Sandbox.create("one"), "echo $T"), "1\\n");
        await assert.rejects(Sandbox.create("node"), /no template or snapshot 'node'/);

        const box = await Sandbox.create("two");
        await sh(box, "echo before | tee file ~/file");
        const forks = await box.fork({ count: 2 });
        const snapshot = await box.createSnapshot({ name: "ready" });
        await sh(box, "echo after >file");
        await box.kill();

        const made = [await Sandbox.create(snapshot.snapshotId), await Sandbox.create("ready")];
        for (const each of [...forks, ...made])
          assert.equal(await sh(each, "cat file ~/file; echo $T; rm file"), "before\\nbefore\\n2\\n");
        assert.deepEqual(await box.listSnapshots().nextItems(), [snapshot]);
        assert.equal((await Sandbox.list().nextItems()).length, 5);

        assert.equal(await Sandbox.deleteSnapshot(made[0].sandboxId), false);
        assert.equal(await Sandbox.deleteSnapshot(snapshot.snapshotId), true);
        await assert.rejects(Sandbox.create("ready"), /no template or snapshot/);
        assert.equal(await sh(made[0], "cat ~/file"), "before\\n");

        for (const name of ["twice", "twice", "once"]) await made[0].createSnapshot({ name });
        assert.equal(await Sandbox.deleteSnapshot("twice"), true);
        assert.deepEqual((await Sandbox.listSnapshots().nextItems()).map((s) => s.names), [["once"]]);
    """)


def test_commands(e2b, package_managers):
    node = e2b().js("""
        const box = await Sandbox.create();
        await assert.rejects(sh(box, "echo out; echo err >&2; exit 3"),
                             { exitCode: 3, stdout: "out\\n", stderr: "err\\n" });
        assert.equal((await sh(box, "head -c 9000000 /dev/zero")).length, 9000000);
        assert.equal(await sh(box, "cat"), "");
        assert.equal(await sh(box, "pwd", { cwd: "/tmp" }), "/tmp\\n");
        assert.equal(await sh(box, "ls", { cwd: "src" }), "numbers.txt\\n");
        await sh(box, "test $PWD = $HOME", { cwd: "~" });
        await assert.rejects(sh(box, "true", { cwd: "missing" }), e2b.InvalidArgumentError);
        await assert.rejects(sh(box, "true", { user: "daemon" }), /cannot act as 'daemon'/);
        await assert.rejects(sh(box, "sleep 600", { timeoutMs: 300 }), e2b.TimeoutError);
        await until(async () => (await box.commands.list()).length == 0);

        const cat = await box.commands.run("exec cat", { background: true, stdin: true });
        assert.deepEqual((await box.commands.list()).map((c) => [c.pid, c.args.at(-1)]),
                         [[cat.pid, "exec cat"]]);
        await cat.sendStdin("one ");
        await until(() => cat.stdout == "one ");
        assert.equal(await sh(box, `cat /proc/${cat.pid}/comm`), "cat\\n");
        await cat.disconnect();
        const both = [await box.commands.connect(cat.pid), await box.commands.connect(cat.pid)];
        await both[0].sendStdin("é".repeat(500_000));
        await both[0].closeStdin();
        for (const each of both) assert.equal((await each.wait()).stdout, "é".repeat(500_000));
        assert.equal(await box.commands.kill(cat.pid), false);

        const sleep = await box.commands.run("sleep 600", { background: true });
        await assert.rejects(sleep.sendStdin("x"), /stdin is closed/);
        assert.equal(await sleep.kill(), true);
        await assert.rejects(sleep.wait(), { exitCode: -1 });
        return sh(box, "command -v node");
    """)
    assert node == f"{package_managers}/node\n", "a login shell keeps the server's PATH"


def test_a_terminal_is_resized_interrupted_and_joined_again(e2b):
    e2b().js("""
        const box = await Sandbox.create();
        let screen = "";
        const onData = (data) => (screen += Buffer.from(data));
        const first = await box.pty.create({ cols: 81, rows: 23, onData });
        const type = async (keys, seen) => {
          await box.pty.sendInput(first.pid, Buffer.from(keys));
          await until(() => screen.includes(seen));
        };
        await type("stty size\\n", "23 81\\r\\n");
        await box.pty.resize(first.pid, { cols: 120, rows: 40 });
        await type("until stty size | grep '0 12'; do :; done\\n", "40 120\\r\\n");
        await type("sh -c 'echo $((6*7))s; exec sleep 600'\\n", "42s");
        await type("\\x03", "^C");

        await first.disconnect();
        const second = await box.pty.connect(first.pid, { onData });
        await type("echo $((7*8))s; exit 5\\n", "56s");
        await assert.rejects(second.wait(), { exitCode: 5 });
    """)


def test_files(e2b):
    e2b().js("""
        const { randomBytes } = await import("node:crypto");
        const { files } = await Sandbox.create();
        const odd = 'a dir/"quoted" é;%.txt';
        const written = await files.write([{ path: odd, data: "odd" }, { path: "empty", data: "" },
                                           { path: "/tmp/t", data: "tmp" }, { path: "~/h", data: "home" }]);
        assert.deepEqual(written.map((f) => f.name), ['"quoted" é;%.txt', "empty", "t", "h"]);
        assert.deepEqual(await Promise.all(written.map((f) => files.read(f.path))),
                         ["odd", "", "tmp", "home"]);

        const large = randomBytes(9 << 20);
        for (const [data, options] of [[new Blob([large])], [new Blob([large]).stream()],
                                       [new Blob([large]), { gzip: true }]]) {
          await files.write("large", data, options);
          assert.ok(large.equals(await files.read("large", { format: "bytes" })));
          await files.remove("large");
        }

        await files.write("README", "new", { metadata: { by: "me" } });
        const info = await files.getInfo("README");
        assert.deepEqual([info.type, info.size, info.permissions, info.metadata],
                         ["file", 3, "-rw-r--r--", { by: "me" }]);
        assert.ok(Math.abs(info.modifiedTime - Date.now()) < 3_600_000);
        assert.deepEqual([await files.makeDir("d/e"), await files.makeDir("d")], [true, false]);
        await assert.rejects(files.makeDir("README"), /not a directory/);
        assert.equal((await files.rename("README", "d/e/moved")).name, "moved");
        assert.equal((await files.rename("/tmp/t", "d/f/across")).size, 3);
        const names = async (depth) => (await files.list("d", { depth })).map((f) => f.name);
        assert.deepEqual([await names(1), await names(2)], [["e", "f"], ["e", "moved", "f", "across"]]);

        await files.remove("d");
        await assert.rejects(files.remove("."), /cannot be removed/);
        assert.deepEqual(await Promise.all(["d", "/tmp/t", "src"].map((p) => files.exists(p))),
                         [false, false, true]);
        await assert.rejects(files.read("d"), e2b.FileNotFoundError);
        await assert.rejects(files.read("src"), /is a directory/);
    """)


def test_a_watcher_hears_of_commands_requests_and_the_host(e2b, project):
    e2b().js(
        """
        const box = await Sandbox.create(), seen = new Set();
        const watcher = await box.files.watchDir("src", (e) => seen.add(`${e.type} ${e.name}`),
                                                 { recursive: true });
        await box.files.write("src/a/b/c", "deep");
        await until(() => seen.has("create a/b/c"));
        await sh(box, "mv src/a src/z");
        await until(() => seen.has("rename a") && seen.has("create z"));
        await sh(box, "rm src/z/b/c");
        await until(() => seen.has("remove z/b/c"));
        (await import("node:fs")).appendFileSync(given.numbers, "21\\n");
        await until(() => seen.has("write numbers.txt"));
        await watcher.stop();
        await assert.rejects(box.files.watchDir("missing", () => {}), e2b.FileNotFoundError);
        """,
        numbers=project / "src/numbers.txt",
    )


def test_a_path_reaches_only_what_a_command_could(e2b, project, tmp_path):
    write_files(tmp_path, {"private": "host", "shown/file": "shown"})
    write_files(project, {".env": "KEY=1", "locked": "as it was"})
    before = fingerprint(project), fingerprint(tmp_path)
    e2b("--protect", "locked", "--read", tmp_path / "shown").js(
        """
        const box = await Sandbox.create(), { files } = box;
        await sh(box, `ln -s ${given.dir} link`);
        assert.equal(await files.read("link/shown/file"), "shown");
        for (const path of [`${given.dir}/private`, "link/private", "../tmp/private", ".env"])
          await assert.rejects(files.read(path), e2b.FileNotFoundError);

        await files.write("free", "x");
        for (const path of [".git/config", ".git/hooks/pre-commit", "locked", "link/shown/file",
                            "/etc/passwd"]) {
          await assert.rejects(files.write(path, "x"), /^SandboxError: 403/);
          await assert.rejects(files.rename("free", path), e2b.SandboxError);
        }
        await assert.rejects(files.remove(".git"), /permission_denied/);
        assert.equal(await files.read("locked"), "as it was");
        """,
        dir=tmp_path,
    )
    assert (fingerprint(project), fingerprint(tmp_path)) == before


def test_a_request_cannot_widen_the_policy_or_pass_the_shell_lists(sbx, e2b):
    sbx.config({
        "shell": {"allowlist": ["bash"], "denylist_patterns": ["forbidden", "^rm "]},
        "profiles": {"online": {"allow_host": ["a.test"]}},
    })  # fmt: skip
    api = e2b("--template", "online", "--disk", "2M")
    api.js("""
        await assert.rejects(Sandbox.create({ network: { allowOut: ["b.test"] } }), /403/);
        await assert.rejects(Sandbox.create({ envs: { LD_PRELOAD: "x" } }), /403/);
        await assert.rejects(Sandbox.create("online", { allowInternetAccess: false }), /shuts out/);
        await assert.rejects(Sandbox.create({ volumeMounts: { "/v": "v" } }), /volumeMounts/);
        assert.deepEqual(await Sandbox.list().nextItems(), []);

        const box = await Sandbox.create({ allowInternetAccess: false });
        assert.equal(await sh(box, "echo allowed"), "allowed\\n");
        await assert.rejects(sh(box, "echo forbidden"), /denylist/);
        await assert.rejects(sh(box, "rm README"), /denylist/);
        const { pid } = await box.pty.create({ cols: 80, rows: 24, onData() {} });
        const type = (keys) => box.pty.sendInput(pid, Buffer.from(keys, "latin1"));
        await assert.rejects(type("true\\rrm README\\n"), /denylist/);
        await type("touch typed # \\xff \\n");
        await until(() => box.files.exists("typed"));
        assert.ok(await box.files.exists("README"));
        await assert.rejects(sh(box, "true", { envs: { PATH: "." } }), /allowlist/);
        await assert.rejects(box.updateNetwork({ allowOut: ["b.test"] }), /sbxctl allow/);
        await box.files.write("small", "x".repeat(1 << 19));
        await box.files.write("other", "x".repeat(1 << 20));
        for (const size of [3 << 19, 3 << 20])
          await assert.rejects(box.files.write("small", "y".repeat(size)), e2b.NotEnoughSpaceError);
        assert.ok((await box.files.read("small")) == "x".repeat(1 << 19));
        await box.files.write("other", "y".repeat(1 << 20));
        await assert.rejects(box.files.write("large", "x".repeat(3 << 20)), e2b.NotEnoughSpaceError);
    """)
    (end,) = api.create().start(envelope({"process": {"cmd": "id"}}))
    assert end["error"]["code"] == "permission_denied"


def test_a_signed_url_opens_one_file_of_one_sandbox(e2b):
    e2b().js("""
        const other = await Sandbox.create(), box = await Sandbox.create();
        const body = new FormData();
        body.append("file", "signed");
        const [up, down] = [await box.uploadUrl("file"), await box.downloadUrl("file")];
        assert.equal((await fetch(up, { method: "POST", body })).status, 200);
        assert.equal(await (await fetch(down)).text(), "signed");
        assert.equal(await other.files.exists("file"), false);

        const expired = await box.downloadUrl("file", { useSignatureExpiration: -5 });
        const prolonged = expired.replace(/expiration=\\d/, "expiration=9");
        for (const url of [up, down.replace("=file", "=README"), expired, prolonged])
          assert.equal((await fetch(url)).status, 401);
    """)


def test_a_new_sandbox_does_not_get_the_projects_secrets(e2b, project):
    write_files(project, {".env": "KEY=made-up\n"})
    shown = e2b().js('return await sh(await Sandbox.create(), "cat README .env || true");')
    assert shown == "hello\n"


def test_a_sandbox_that_is_killed_before_any_command_leaves_no_keeper(sbx, e2b):
    server = e2b()
    before = set(processes_of(sbx.state, "sbx-keeper"))
    server.js("for (let round = 0; round < 5; round++) assert(await (await Sandbox.create()).kill());")
    eventually(lambda: set(processes_of(sbx.state, "sbx-keeper")) <= before, "no keeper")
