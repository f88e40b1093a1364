"""Naming a sandbox, telling several apart, and removing them all."""

import pytest
from harness import on_host


def test_at_sign_is_the_newest_sandbox_of_this_project(sbx, project, tmp_path):
    assert "this project has no sandbox" in sbx("status", status=1).err
    sbx.run("echo x >older")
    sbx.run("echo x >newer; echo x >second")
    sbx.run("echo x >elsewhere", cwd=tmp_path)
    sbx.create("--empty")

    assert sbx("status").out == "A\tnewer\nA\tsecond"
    assert sbx("status", "@", "newer").out == "A\tnewer"
    assert sbx("status", cwd=tmp_path).out == "A\telsewhere"
    (project / "below").mkdir()
    assert "newer" in sbx("diff", cwd=project / "below").out

    on_host("git init -q below")
    assert "this project has no sandbox" in sbx("status", cwd=project / "below", status=1).err


def test_destroy_needs_to_be_told_which(sbx):
    older, _ = sbx.create(), sbx.create()
    sbx("destroy", status=2)
    sbx("destroy", "--here", status=2)
    sbx("destroy", "--force", older.id, status=2)
    sbx("destroy", "--all", older.id, status=2)
    sbx("destroy", "@")
    assert sbx.ids() == [older.id]


def test_bare_undo_takes_back_the_newest_sandboxs_apply(sbx, project):
    sbx.create()
    sbx.run("echo x >made", "--apply")
    assert sbx("undo").out.endswith("made")
    assert not (project / "made").exists()

    sbx.run("echo x >again", "--apply")
    sbx.create("--name", "later")
    assert "'later' has no apply to undo" in sbx("undo", status=1).err
    assert (project / "again").exists()


def test_at_sign_recovers_from_the_trash_but_never_empties_it(sbx, project):
    (project / ".gitignore").write_text("out\n")
    sbx.run("echo x >out")
    [trashed] = sbx.json("list", "--trash", "--here")
    sbx("destroy", "@")
    assert sbx("recover").out == trashed["id"]


def test_short_id_has_at_least_four_characters(sbx):
    box = sbx.create()
    token = box.id.split("_")[1]
    assert sbx.json("inspect", token[:4])["id"] == box.id
    sbx("inspect", token[:3] + "!", status=1)
    if not box.id.startswith(token[:3]):
        sbx("destroy", token[:3])
    assert sbx.ids() == [box.id]

    box.sh("echo x >made")
    sbx("apply", token[:5])
    sbx("destroy", token)
    assert sbx("undo", token[:5]).out.endswith("made")


def test_messages_use_the_name(sbx):
    result = sbx.run("echo x >made", "--name", "try")
    assert "sbxctl diff try" in result.err
    assert sbx.ids()[0] not in result.err + sbx("fetch", "try", status=1).err


def test_list_tells_sandboxes_apart(sbx, tmp_path):
    fresh = sbx.create()
    sbx.run("echo x >a; echo x >b; exit 3", "--name", "failed", status=3)
    sbx.run("echo x >c", cwd=tmp_path)

    assert len(sbx.json("list")) == 3
    first, second = sbx.json("list", "--here")
    assert (first["id"], first["command"], first["changes"]) == (fresh.id, None, 0)
    assert second["command"] == ["sh", "-ec", "echo x >a; echo x >b; exit 3"]
    assert (second["exit_code"], second["changes"]) == (3, 2)
    assert "exit 3" in sbx("list").out


def test_list_shows_the_running_command_before_the_last(sbx):
    box = sbx.create()
    box.sh(": \033[2J " + "long " * 1000)
    assert "\033" not in sbx("list").out
    assert sum(map(len, sbx.json("list")[0]["command"])) <= 1024

    job = sbx("exec", box.id, "--detach", "--", "sleep", "600").out
    box.sh("true")
    [listed] = sbx.json("list")
    assert (listed["command"], listed["exit_code"]) == (["sleep", "600"], None)
    sbx("kill", job)
    assert sbx.json("list")[0]["signal"] == 9


def test_destroy_all_spares_work_and_what_runs(sbx, tmp_path):
    idle, worked, busy = sbx.create(), sbx.create("--name", "worked"), sbx.create()
    committed = sbx.create("--git", "private")
    other = sbx.create(cwd=tmp_path)
    worked.sh("echo x >made")
    committed.sh("git commit -q --allow-empty -m one")
    sbx("exec", busy.id, "--detach", "--", "sleep", "600")

    report = sbx.json("destroy", "--all", "--here")
    assert {entry["sandbox"]: entry["reason"] for entry in report} == {
        idle.id: None,
        worked.id: "it holds work",
        committed.id: "it holds work",
        busy.id: "it is in use",
    }
    assert "spared worked: it holds work" in sbx("destroy", "--all", "--here").out
    sbx("destroy", "--all", "--here", "--force")
    assert sbx.ids() == [other.id]
    sbx("destroy", "--all")
    assert sbx.ids() == []


def test_destroy_all_puts_ignored_output_in_the_trash(sbx, project):
    (project / ".gitignore").write_text("out\n")
    box = sbx.create()
    box.sh("echo costly >out")
    assert f"sbxctl recover {box.id}" in sbx("destroy", "--all").err
    assert sbx.ids() == []
    sbx("recover", box.id)
    assert box.sh("cat out").out == "costly"
    sbx("destroy", "--all", "--force")
    assert sbx.json("list", "--trash") == []


@pytest.mark.parametrize(("verb", "word"), [("diff", "src/"), ("rollback", "0"), ("apply", "de")])
def test_an_operand_in_place_of_the_id_is_explained(sbx, project, verb, word):
    (project / "de").mkdir()
    sbx.create()
    assert "put @ for the newest sandbox before it" in sbx(verb, word, status=1).err
    sbx(verb, "@", word)
    sbx("status", "def")


@pytest.fixture
def fix(sbx):
    box = sbx.create("--git", "private", "--name", "fix")
    box.sh("git commit -q --allow-empty -m one")
    assert sbx("fetch", "fix").out == "sbx/fix"
    return box


def subject(branch):
    return on_host(f"git log -1 --format=%s {branch}").out


def test_fetch_moves_its_branch_forward(sbx, fix):
    assert sbx.json("fetch", "fix")["branch"] == "sbx/fix"
    fix.sh("git commit -q --allow-empty -m two")
    assert sbx("fetch", "fix").out == "sbx/fix"
    assert subject("sbx/fix") == "two"
    assert sbx.json("list")[0]["command"][-1].endswith("two")

    assert sbx("fetch", "fix", "--branch", "mine").out == "mine"
    fix.sh("git commit -q --allow-empty -m three")
    sbx("fetch", "fix", "--branch", "mine")
    assert (subject("mine"), subject("sbx/fix")) == ("three", "two")


@pytest.mark.parametrize(
    "host, inside",
    [
        ("git switch -q sbx/fix", ""),
        ("git worktree add -q ../other sbx/fix", ""),
        ("git branch -f sbx/fix HEAD", ""),
        ("", "--amend"),
    ],
)
def test_fetch_leaves_a_branch_that_it_may_not_move(sbx, fix, host, inside):
    on_host(host)
    before = on_host("git rev-parse sbx/fix").out
    fix.sh(f"git commit -q --allow-empty {inside} -m two")

    sbx("fetch", "fix", "--branch", "sbx/fix", status=1)
    branch = sbx("fetch", "fix").out
    assert branch.startswith("sbx-fix-")
    assert (on_host("git rev-parse sbx/fix").out, subject(branch)) == (before, "two")

    fix.sh("git commit -q --allow-empty -m three")
    assert sbx("fetch", "fix").out == branch
    assert subject(branch) == "three"
