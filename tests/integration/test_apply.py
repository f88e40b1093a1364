"""apply and undo."""

import os
import stat
import threading
import time
from pathlib import Path

import pytest
from harness import Nap, Sbx, commit, eventually, fingerprint, git, on_host, run, write_files

BASES = pytest.mark.parametrize("base", [[], ["--rev", "HEAD"]], ids=["directory", "revision"])


def permissions(path: Path) -> int:
    return stat.S_IMODE(path.lstat().st_mode)


def edit_line(path: Path, number: int, text: str) -> None:
    lines = path.read_text().splitlines()
    lines[number - 1] = text
    path.write_text("\n".join(lines) + "\n")


@BASES
@pytest.mark.parametrize(
    "edit",
    ["echo 21 >> $f", "sed -i '$a21' $f", "cp $f /tmp/f; rm $f; (cat /tmp/f; echo 21) > $f"],
    ids=["in place", "by rename", "anew"],
)
def test_host_edits_are_merged(sbx: Sbx, project: Path, base: list[str], edit: str) -> None:
    numbers = project / "src/numbers.txt"
    box = sbx.create(*base)
    box.sh(f"f=src/numbers.txt; {edit}")
    edit_line(numbers, 1, "one")
    sbx("apply", box)
    assert numbers.read_text().split()[::20] == ["one", "21"]
    assert box.changes() == []

    box.sh("echo 22 >> src/numbers.txt")
    sbx("apply", box)
    assert numbers.read_text().split() == ["one", *map(str, range(2, 23))]


@pytest.mark.parametrize(
    ("inside", "on_host"),
    [
        ("echo theirs > README", b"mine\n"),
        ("rm README", b"mine\n"),
        ("echo more >> README", None),
        ("ln -sf src README", b"mine\n"),
        (r"printf '\0a' >> README", b"\0hello\n"),
        ("mv README moved", b"mine\n"),
    ],
)
def test_a_conflict_writes_nothing(
    sbx: Sbx, project: Path, inside: str, on_host: bytes | None
) -> None:
    box = sbx.create()
    box.sh(f"{inside}; touch new")
    (project / "README").unlink()
    if on_host:
        (project / "README").write_bytes(on_host)
    before = fingerprint(project, directories=True)

    refusal = sbx("apply", "-q", box, status=1).err
    assert "README" in refusal
    assert ("--markers" in refusal) == ("theirs" in inside)
    assert "README" in sbx("apply", box, "--dry-run", status=1).err
    assert fingerprint(project, directories=True) == before
    sbx("apply", box, "new")
    assert (project / "new").exists()


def test_markers_show_both_sides_and_can_be_undone(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh("echo theirs | tee README both")
    write_files(project, {"README": "mine\n", "both": "mine\n"})
    patch = sbx("diff", box).out

    assert sbx("apply", box, "--markers", status=1).out == "U\tREADME\nU\tboth"
    assert (project / "README").read_text().splitlines()[1::2] == ["mine", "theirs"]
    sbx("undo", box)
    assert (project / "README").read_text() == "mine\n"
    assert sbx("diff", box).out == patch


@pytest.mark.parametrize("lines", [1, 200_000], ids=["copied", "borrowed"])
def test_a_backup_is_no_reading_of_a_host_edit(sbx: Sbx, project: Path, lines: int) -> None:
    box = sbx.create()
    write_files(project, dict.fromkeys(["README", "read", "moved"], "host\n" * lines))
    box.sh("mkdir build; mv README read build; echo x > README; sort -u build/read > read")
    box.sh("mv moved elsewhere")
    assert "host edit" in sbx("apply", box, "README", status=1).err
    sbx("apply", box, ":!README")


def test_the_same_change_on_both_sides_is_no_conflict(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh("echo same | tee README new; rm -r src")
    fork = box.fork()
    sbx("apply", box)
    applied = fingerprint(project)
    sbx("apply", fork)
    assert fork.changes() == []
    sbx("undo", fork)
    assert fingerprint(project) == applied


def test_only_the_executable_bit_of_a_mode_is_carried(sbx: Sbx, project: Path) -> None:
    modes = {"private": 0o600, "shared": 0o664, "tool": 0o750, "setuid": 0o4755}
    for name, mode in modes.items():
        write_files(project, {name: "x\n"})
        (project / name).chmod(mode)
    box = sbx.create()
    box.sh(
        """echo y | tee private setuid new; chmod 777 private; chmod 6777 shared new
        chmod 644 tool; mkdir -m 2777 dir; touch dir/f; chmod 400 dir/f"""
    )
    sbx("apply", box)
    after = {"private": 0o700, "shared": 0o775, "tool": 0o640, "setuid": 0o755}
    after |= {"new": 0o755, "dir": 0o755, "dir/f": 0o600}
    assert {name: permissions(project / name) for name in after} == after
    sbx("undo", box)
    assert {name: permissions(project / name) for name in modes} == modes


def test_what_was_private_stays_private_when_it_is_moved(sbx: Sbx, project: Path) -> None:
    write_files(project, {"key": "secret\n", "vault/open": ""})
    (project / "key").chmod(0o600)
    (project / "vault").chmod(0o750)
    sbx.run("mv key key.old; mv vault moved", "--apply")
    after = {"key.old": 0o600, "moved": 0o750, "moved/open": 0o644}
    assert {name: permissions(project / name) for name in after} == after


@pytest.mark.root
def test_a_file_keeps_its_owner(sbx: Sbx, project: Path) -> None:
    os.chown(project / "README", 1234, 5678)
    sbx.run("sed -i s/h/j/ README", "--apply")
    status = (project / "README").stat()
    assert (project / "README").read_text() == "jello\n"
    assert (status.st_uid, status.st_gid) == (1234, 5678)


def test_a_removed_directory_keeps_what_the_sandbox_did_not_remove(sbx: Sbx, project: Path) -> None:
    write_files(project, {"a/key": "", "a/f": "", "b/f": "", "c/d/f": ""})
    (project / "c/empty").mkdir()
    box = sbx.create("--hide", "key")
    box.sh("rm a/f; rmdir a || true; rm -r b c")
    write_files(project, {"b/later": ""})
    sbx("apply", box)
    left = fingerprint(project, with_git=False, directories=True)
    assert [path for path in sorted(left) if path[0] in "abc"] == ["a", "a/key", "b", "b/later"]


def test_a_file_cannot_replace_a_directory_with_host_files(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh("rm -r src; touch src")
    write_files(project, {"src/later": ""})
    assert "src" in sbx("apply", box, status=1).err
    (project / "src/later").unlink()
    sbx("apply", box)
    assert (project / "src").is_file()


def test_a_file_cannot_replace_a_fifo(sbx: Sbx, project: Path) -> None:
    os.mkfifo(project / "pipe")
    box = sbx.create()
    box.sh("rm pipe; touch pipe")
    assert "FIFO" in sbx("apply", box, status=1).err
    (project / "pipe").unlink()
    sbx("apply", box)
    assert (project / "pipe").is_file()


def test_a_symlink_in_the_way_is_never_followed(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    box = sbx.create()
    box.sh(f"ln -s {tmp_path} link; echo x > src/new")
    assert "outside" in sbx("apply", box, "link").err
    box.sh("rm link; mkdir link; echo x > link/f")
    assert "has a symlink there" in sbx("apply", box, "link/f", status=1).err
    sbx("apply", box, "link")

    (project / "src").rename(project / "aside")
    (project / "src").symlink_to(tmp_path)
    assert "symlink" in sbx("apply", box, status=1).err
    assert not any(tmp_path.iterdir())


def test_a_symlink_swapped_in_meanwhile_is_never_followed(
    sbx: Sbx, project: Path, tmp_path: Path
) -> None:
    names = [str(number) for number in range(20)]
    for root in [project / "dir", tmp_path]:
        write_files(root, dict.fromkeys(names, "old\n"))
    untouched = fingerprint(tmp_path, directories=True)
    origin = sbx.create()
    origin.sh("cd dir; rm 1?; for f in *; do echo new > $f; done; mkdir sub; touch sub/f")
    done = threading.Event()

    def swap() -> None:
        while not done.wait(0.003):
            os.rename("dir", "aside")
            os.symlink(tmp_path, "dir")
            time.sleep(0.001)
            os.unlink("dir")
            os.rename("aside", "dir")

    thread = threading.Thread(target=swap)
    thread.start()
    try:
        for _ in range(15):
            sbx("apply", origin, "dir/?", "dir/??", status=None)
            sbx("undo", origin, status=None)
    finally:
        done.set()
        thread.join()
    assert fingerprint(tmp_path, directories=True) == untouched


@pytest.mark.parametrize(
    "script",
    [
        "mkdir objects refs; touch objects/x refs/x; echo 'ref: refs/heads/m' > HEAD",
        "echo .. > commondir; printf %040d 1 > HEAD",
        "ln -s . objects; ln -s . refs; ln -s refs/heads/m HEAD",
    ],
)
def test_no_repository_is_made_even_in_steps(sbx: Sbx, project: Path, script: str) -> None:
    box = sbx.create()
    box.sh(f"cd src; {script}")
    assert "'src' for a repository" in sbx("apply", box, status=1).err
    sbx("apply", box, "src/HEAD")
    assert "'src' for a repository" in sbx("apply", box, status=1).err
    assert sorted(os.listdir(project / "src")) == ["HEAD", "numbers.txt"]


def test_what_a_host_tool_may_run_is_warned_of(sbx: Sbx, project: Path) -> None:
    git("config", "core.hooksPath", "tools/hooks")
    risky = [".envrc", ".vscode/tasks.json", ".claude/settings.json", ".github/workflows/ci.yml"]
    risky += ["tools/hooks/pre-commit", ".config/sbx/config.json"]
    box = sbx.create()
    box.sh(f"for f in {' '.join(risky)} tools/plain; do mkdir -p $(dirname $f); touch $f; done")
    box.sh("ln -s . here; ln -s here/.. sly; ln -s .git/hooks hooks; ln -s ../README src/inside")
    box.sh("ln -s tools .cargo; touch .github/CODEOWNERS")

    warnings = sbx("apply", box, "--dry-run").err.splitlines()
    named = [line.split("'")[1] for line in warnings if "warning" in line]
    assert sorted(named) == sorted([*risky, "sly", "hooks", ".cargo"])
    assert not (project / "tools").exists()


def test_what_steers_a_bare_repository_in_the_base_is_warned_of(sbx: Sbx) -> None:
    git("init", "--quiet", "--bare", "--template=", "bare")
    box = sbx.create()
    box.sh("cd bare; echo .. | tee -a config config.worktree commondir notes; ln -s ../src hooks")
    warnings = sbx("apply", box, "--dry-run").err.splitlines()
    named = [line.split("'")[1] for line in warnings if "warning" in line]
    assert named == ["bare/commondir", "bare/config", "bare/config.worktree", "bare/hooks"]


def test_a_base_without_a_work_tree_refuses(sbx: Sbx, tmp_path: Path) -> None:
    git("clone", "--quiet", "--bare", ".", tmp_path / "bare")
    bases = {"empty": ["--empty"], "bare": ["--base", tmp_path / "bare", "--rev", "HEAD"]}
    for word, base in bases.items():
        box = sbx.create(*base)
        box.sh("touch new")
        assert word in sbx("apply", box, status=1).err
        refused = sbx.run("echo ran", "--apply", *base, status=125)
        assert word in refused.err and refused.out == ""


@pytest.mark.once
def test_undo_keeps_what_the_sandbox_put_in_a_directory_it_had_removed(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh("rm -r src")
    sbx("apply", box)
    box.sh("mkdir src; echo new > src/new")
    sbx("undo", box)
    assert box.changes() == ["A src/new", "D src/numbers.txt"]


@pytest.mark.once
def test_a_mode_on_one_side_merges_with_content_on_the_other(sbx: Sbx, project: Path) -> None:
    write_files(project, {"one": b"\0old", "two": b"\0old"})
    box = sbx.create()
    box.sh("chmod +x one; printf sandbox >> two")
    write_files(project, {"one": b"\0host"})
    (project / "two").chmod(0o755)
    sbx("apply", box)
    for name, content in {"one": b"\0host", "two": b"\0oldsandbox"}.items():
        assert ((project / name).read_bytes(), permissions(project / name)) == (content, 0o755)


@pytest.mark.once
def test_undo_refuses_a_damaged_record_and_an_unclear_id(sbx: Sbx, project: Path) -> None:
    box, other = sbx.create(), sbx.create()
    for applied in [box, other]:
        applied.sh(f"echo new > {applied}")
        sbx("apply", applied)
    sbx("destroy", box, other)
    assert "fits several" in sbx("undo", "default_", status=1).err

    entries = sbx.state / "undo" / box.id / "entries.json"
    whole = entries.read_bytes()
    entries.write_bytes(whole[:-9])
    assert "damaged" in sbx("undo", box, status=1).err
    assert (project / box.id).exists()
    entries.write_bytes(whole)
    sbx("undo", box)
    assert not (project / box.id).exists()


def test_run_names_the_ignored_output_that_it_did_not_apply(sbx: Sbx, project: Path) -> None:
    script = "mkdir build; touch new build/a build/b"
    assert "build/" in sbx.run(script, "--apply", "--no-ignored").err
    assert (project / "new").exists() and not (project / "build").exists()


@BASES
def test_undo_gives_the_changes_back_with_later_work(sbx: Sbx, base: list[str]) -> None:
    box = sbx.create(*base)
    box.sh("echo one >> README; rm -r src; mkdir d; touch d/new")
    sbx("apply", box)
    box.sh("echo two >> README; touch d/later")
    sbx("undo", box)
    assert git("status", "--porcelain") == ""
    assert box.changes() == ["M README", "A d/later", "A d/new", "D src/numbers.txt"]
    assert sbx("diff", box, "README").out.splitlines()[-3:] == [" hello", "+one", "+two"]
    assert "no apply" in sbx("undo", box, status=1).err


def test_undo_brings_back_a_directory_whose_successor_was_touched(sbx: Sbx, project: Path) -> None:
    write_files(project, {"src/deep/file": ""})
    box = sbx.create()
    box.sh("rm -r src; echo file > src")
    listed = box.changes()
    sbx("apply", box)
    box.sh("touch src")
    sbx("undo", box)
    assert (box.changes(), box.sh("cat src").out) == (listed, "file")


def test_undo_refuses_to_overwrite_a_later_edit(sbx: Sbx, project: Path) -> None:
    sbx.run("echo applied | tee README new", "--apply", "--name", "gone")
    write_files(project, {"README": "later\n"})
    assert "README" in sbx("undo", "gone", status=1).err
    assert (project / "new").exists()
    write_files(project, {"README": "applied\n"})
    sbx("undo", "gone")
    assert git("status", "--porcelain") == ""


def test_undo_ends_after_a_day(sbx: Sbx, project: Path) -> None:
    for name in ["old", "fresh"]:
        sbx.run(f"echo $SBX_ID > {name}", "--apply", "--name", name)
    record = sbx.state / "undo" / (project / "old").read_text().strip()
    os.utime(record, (0, time.time() - 25 * 3600))
    assert "for a day" in sbx("undo", "old", status=1).err
    sbx("sweep")
    eventually(lambda: not record.exists())
    sbx("undo", "fresh")


def test_a_record_from_a_newer_version_is_refused(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh("touch new")
    sbx("apply", box)
    header = sbx.state / "undo" / box.id / "apply.json"
    header.write_text(header.read_text().replace('"version":2', '"version":3'))
    assert "newer" in sbx("undo", box, status=1).err
    assert (project / "new").exists()


def test_a_full_disk_leaves_the_base_as_it_was(sbx: Sbx, project: Path) -> None:
    (project / "small").mkdir()
    before = fingerprint(project)
    box = sbx.create()
    box.sh("echo x > README; head -c 200000 /dev/urandom > small/big")
    full = sbx("apply", box, status=1, mounts="mount -t tmpfs -o size=64k tmpfs small")
    assert "nothing was applied" in full.err
    assert fingerprint(project) == before
    sbx("apply", box)


@BASES
def test_a_large_apply_does_not_flush_file_by_file(
    sbx: Sbx, project: Path, tmp_path: Path, base: list[str]
) -> None:
    write_files(project, {f"old/{number}": "x" for number in range(100)})
    commit()
    box = sbx.create(*base)
    box.sh("mv old new")
    trace = ["strace", "-o", tmp_path / "trace", "-e", "trace=fsync,fdatasync,syncfs"]
    options = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    run(*trace, sbx.program, "apply", box, env={"ASAN_OPTIONS": options})
    assert 0 < (tmp_path / "trace").read_text().count("sync") < 30
    assert len(os.listdir(project / "new")) == 100


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("echo 1 > src/both", "sed -i s/1/2/ src/both"),
        ("mv large src/both", "echo 2 >> src/both"),
        ("rm -r src", "mkdir other; echo 2 > other/both; mv other src"),
    ],
    ids=["saved by rename", "copied late", "carried in"],
)
def test_a_host_file_that_the_sandbox_could_not_see_is_not_replaced(
    sbx: Sbx, project: Path, first: str, then: str
) -> None:
    write_files(project, {"large": "1\n" * 200_000})
    box = sbx.create()
    box.sh(first)
    write_files(project, {"src/both": "the host's work\n"})
    box.sh(then)
    assert "A src/both" in box.changes()
    assert "src/both" in sbx("apply", box, status=1).err
    assert (project / "src/both").read_text() == "the host's work\n"


def test_a_new_tree_follows_the_host_after_its_apply(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh("mkdir -p new/a/b; echo one | tee new/a/b/applied new/a/b/kept; ls new/a/b/later || :")
    sbx("apply", box, ":!new/a/b/kept")
    assert box.sh("cat new/a/b/applied").out == "one"
    write_files(project, {"new/a/b/applied": "two\n", "new/a/b/later": "three\n"})
    assert box.sh("cat new/a/b/*").out.split() == ["two", "one", "three"]
