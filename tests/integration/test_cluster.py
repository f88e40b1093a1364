"""Two servers behind the shipped nginx, each in a network of its own."""

from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from harness.cluster import Node, run_front, stateful_set
from harness.e2b import KEY, E2b

pytestmark = [pytest.mark.once, pytest.mark.root]

BEARER = {"Authorization": f"Bearer {KEY}"}
LIST_ALL = """
const listAll = async (pages) => {
  const items = [];
  while (pages.hasNext) items.push(...(await pages.nextItems()));
  return items;
};
"""


@dataclass(frozen=True)
class Cluster:
    front: E2b
    nodes: list[Node]

    def one_on_each(self) -> list[str]:
        """Each has its id in the file `work`."""
        ids = self.front.js("""
            const boxes = [await Sandbox.create(), await Sandbox.create()];
            for (const box of boxes) await sh(box, "echo $SBX_ID >work");
            return boxes.map((box) => box.sandboxId);
        """)
        ids.sort(key=node_of)
        assert list(map(node_of, ids)) == ["sbx-0", "sbx-1"]
        return ids

    def read_work(self, id):
        script = "return await sh(await Sandbox.connect(given.id), 'cat work')"
        return self.front.js(script, id=id).strip()


def node_of(id):
    return id.partition("-")[2]


@pytest.fixture
def cluster(sbx, scratch, package_managers):
    with ExitStack() as stack:
        nodes = [Node(sbx, index) for index in range(stateful_set()["spec"]["replicas"])]
        for node in nodes:
            stack.callback(node.close)
            node.start()
        front = stack.enter_context(run_front(scratch / "front", nodes))
        yield Cluster(E2b(front, package_managers / "node"), nodes)


def test_one_client_works_on_both_nodes(cluster):
    ids = cluster.one_on_each()
    cluster.front.js(
        """
        for (const id of given.ids) {
          const box = await Sandbox.connect(id);
          assert.equal(await box.files.read("work"), `${id}\\n`);

          // The command ends only once its first output has got through.
          let seen = "";
          const how = { background: true, stdin: true, onStdout: (text) => (seen += text) };
          const command = await box.commands.run("echo ready; head -n 1", how);
          await until(() => seen == "ready\\n");
          await box.commands.sendStdin(command.pid, "go\\n");
          assert.equal((await command.wait()).stdout, "ready\\ngo\\n");

          await box.files.write("/tmp/large", new ArrayBuffer(20 << 20));
          assert.equal(await sh(box, "wc -c </tmp/large"), `${20 << 20}\\n`);

          // These carry no id, and twice is enough to meet the wrong node first.
          const { snapshotId } = await box.createSnapshot({ name: `of-${id.slice(-1)}` });
          for (const template of [snapshotId, snapshotId, `of-${id.slice(-1)}`]) {
            const copy = await Sandbox.create(template);
            assert.equal(await copy.files.read("work"), `${id}\\n`);
            assert(await copy.kill());
          }
          for (const text of ["one", "two"]) {
            const body = new FormData();
            body.append("file", new Blob([text.repeat(1e5)]), "signed");
            assert((await fetch(await box.uploadUrl("signed"), { method: "POST", body })).ok);
            const reply = await fetch(await box.downloadUrl("signed"));
            assert.equal(await reply.text(), text.repeat(1e5));
          }
          assert(await Sandbox.deleteSnapshot(id.endsWith("0") ? snapshotId : "of-1"));
          await assert.rejects(Sandbox.create(snapshotId), /no template or snapshot/);
        }
        """,
        ids=ids,
    )
    for id, node in zip(ids, cluster.nodes):
        patch = cluster.front.server("GET", f"sandboxes/{id}/diff", headers=BEARER).body.decode()
        assert f"+{id}\n" in patch and patch == node.sbx("diff", id).stdout.decode()


def test_a_list_goes_through_every_node(cluster):
    ids = [cluster.front.create(metadata={"keep": str(n < 6)}).id for n in range(8)]
    script = """
        const how = { limit: 2, query: { metadata: { keep: "True" } } };
        for (const id of given.ids.slice(0, 2)) await Sandbox.createSnapshot(id);
        assert.equal((await listAll(Sandbox.listSnapshots())).length, 2);
        return (await listAll(Sandbox.list(how))).map((box) => box.sandboxId);
    """
    listed = cluster.front.js(LIST_ALL + script, ids=ids)
    assert listed == sorted(reversed(ids[:6]), key=node_of)

    for name in ["sbx-0", "sbx-1"]:
        one = cluster.front.http("GET", "/v2/sandboxes", None, {"X-API-Key": KEY, "Sbx-Node": name})
        assert [node_of(box["sandboxID"]) for box in one.json()] == [name] * 4
        assert "X-Next-Token" not in one.headers


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_one_node_goes_on_without_the_other_which_returns_with_its_work(cluster, end):
    lost, kept = cluster.one_on_each()
    node = cluster.nodes[0]
    if end == "stop":
        node.server.stop()
    else:
        node.server.process.kill()
        node.server.process.wait()

    assert {node_of(cluster.front.create().id) for _ in range(4)} == {"sbx-1"}
    assert cluster.read_work(kept) == kept
    script = """
        await assert.rejects(Sandbox.connect(given.lost), /does not answer/);
        await assert.rejects(Sandbox.kill(given.lost), /does not answer/);
        await assert.rejects(listAll(Sandbox.list()), /does not answer/);
    """
    cluster.front.js(LIST_ALL + script, lost=lost)

    node.start()
    assert cluster.read_work(lost) == lost
    assert {node_of(cluster.front.create().id) for _ in range(2)} == {"sbx-0", "sbx-1"}


def test_new_sandboxes_pass_over_a_node_that_is_cut_off(cluster):
    cluster.nodes[0].set_link("down")
    assert node_of(cluster.front.create().id) == "sbx-1"
    assert "while connecting to upstream" in cluster.front.server.log.read_text()


def test_a_request_that_names_none_of_the_nodes_goes_nowhere(cluster):
    front, box = cluster.front, cluster.front.create()

    def replies(node):
        id = box.id.replace(node_of(box.id), node)
        yield front.rest("GET", f"/sandboxes/{id}")
        yield front.rest("GET", f"/v2/sandboxes?nextToken={node}.")
        yield front.http("GET", "/health", None, box.headers | {"E2b-Sandbox-Id": id})
        yield front.http("GET", "/api", None, BEARER | {"Sbx-Node": node})

    assert [reply.status for reply in replies(node_of(box.id))] == [200, 200, 204, 200]
    # The last two would reach our own node, if a name were taken for an address.
    for node in ["", "any", "none", "sbx-2", "sbx-00", "sbx-0:8080", "198.51.100.2:8080"]:
        for reply in replies(node):
            assert (reply.status, b"names no node" in reply.body) == (404, True), node
    assert front.http("GET", f"/sandboxes/{box.id}", None, {}).status == 401


def test_the_front_holds_no_large_body_for_a_retry(cluster):
    for path, limit in [("/sandboxes", 10**6), ("/files?path=a&signature=v1_x", 10**8)]:
        assert cluster.front.http("POST", path, b" " * 999_999, {}).status in [401, 403]
        assert cluster.front.http("POST", path, None, {"Content-Length": limit}).status == 413
        chunked = {"Transfer-Encoding": "chunked"}
        assert cluster.front.http("POST", path, b"%x\r\n " % limit, chunked).status == 413
