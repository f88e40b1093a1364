"""What counts as a change, and how status and diff show it."""

import os
import shutil
from pathlib import Path

import pytest
from harness import Sbx, commit, fingerprint, git, run, write_files


def test_only_content_type_and_the_executable_bit_count(sbx: Sbx, project: Path) -> None:
    write_files(project, dict.fromkeys(["same", "perms", "tool", "typed", "piped", "back"], "x\n"))
    box = sbx.create()
    box.sh(
        """echo x > same; chmod 600 perms; chmod +x tool; ln -sf README typed; mkdir empty
        rm piped; mkfifo piped fifo; mv back away; mv away back; touch gone; rm gone; touch B a"""
    )
    assert box.changes() == ["A B", "A a", "D piped", "M tool", "T typed"]


def test_host_edits_are_never_changes(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh("echo 21 >> src/numbers.txt")
    write_files(project, {"README": "host\n", "new": "", "src/numbers.txt": "host\n"})
    assert box.changes() == ["M src/numbers.txt"]
    assert sbx("diff", box).out.splitlines()[-2:] == [" 20", "+21"]


def test_ignored_files_are_counted_and_can_be_taken_in(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh("mkdir build __pycache__ .pytest_cache")
    box.sh("touch build/o __pycache__/m x.pyc .pytest_cache/v")
    for verb in ["status", "diff"]:
        result = sbx(verb, box)
        assert result.out == ""
        assert "4 ignored" in result.err
    assert len(box.changes("--ignored")) == 4


def test_every_source_of_ignore_rules_counts(sbx: Sbx, project: Path, home: Path) -> None:
    write_files(home, {".config/git/ignore": "*.user\n*.both\n"})
    write_files(project, {".git/info/exclude": "*.info\n!*.both\n"})
    write_files(project, {"src/.gitignore": "!kept.user\n"})
    box = sbx.create()
    box.sh("touch a.user a.info a.both src/kept.user a.own; echo '*.own' >> .gitignore")
    assert box.changes() == ["M .gitignore", "A a.both", "A src/kept.user"]


@pytest.mark.parametrize("base", [[], ["--rev", "HEAD"]], ids=["directory", "revision"])
def test_tracked_files_are_never_ignored(sbx: Sbx, project: Path, base: list[str]) -> None:
    write_files(project, {"build/tracked": "", "build/loose": "", "old.pyc": ""})
    git("add", "--force", "build/tracked")
    commit()
    box = sbx.create(*base)
    box.sh("for f in build/tracked build/loose old.pyc; do echo x > $f; done")
    assert box.changes() == ["M build/tracked", "M old.pyc"]


def test_a_gitignore_cannot_hide_itself(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh("mkdir build; for d in src build; do echo '*' > $d/.gitignore; touch $d/x; done")
    assert box.changes() == ["A src/.gitignore"]


@pytest.mark.parametrize("base", [[], ["--rev", "HEAD"]], ids=["directory", "revision"])
def test_rules_above_the_base_count(sbx: Sbx, project: Path, base: list[str]) -> None:
    write_files(project, {".gitignore": "/src/*.log\n/top\n"})
    commit()
    box = sbx.create("--base", "src", *base)
    box.sh("touch a.log top")
    assert box.changes() == ["A top"]


def test_a_base_that_is_itself_ignored_still_shows_its_work(sbx: Sbx, project: Path) -> None:
    (project / "build").mkdir()
    box = sbx.create("--base", "build")
    box.sh("touch work")
    assert box.changes() == ["A work"]


def test_a_nested_repository_has_rules_and_an_index_of_its_own(sbx: Sbx, project: Path) -> None:
    write_files(project, {".gitignore": "*.lock\n", "sub/a.gen": ""})
    git("init", "--quiet", "sub")
    commit(cwd=project / "sub")
    write_files(project, {"sub/.gitignore": "*.gen\n"})
    box = sbx.create()
    box.sh("echo x | tee a.lock sub/a.lock sub/a.gen sub/b.gen")
    assert box.changes() == ["M sub/a.gen", "A sub/a.lock"]


def test_an_ignored_file_in_the_way_of_a_new_one_is_listed(sbx: Sbx, project: Path) -> None:
    write_files(project, {"src/m.pyc": ""})
    box = sbx.create()
    box.sh("rm -r src; touch src")
    assert box.changes() == ["A src", "D src/m.pyc", "D src/numbers.txt"]


def test_a_bad_pathspec_is_refused(sbx: Sbx) -> None:
    box = sbx.create()
    assert "magic" in sbx("status", box, ":(attr:x)a", status=1).err
    assert "outside" in sbx("diff", box, "../x", status=1).err


def test_diff_carries_any_name_and_any_bytes(sbx: Sbx, project: Path, tmp_path: Path) -> None:
    script = r"""for n in 'a b' 'é' 'q"\' "$(printf 't\tn\n\033\377')"; do echo x > "$n"; done
        printf '\0\1' >> README; printf 'a\r\nb' > src/numbers.txt; : > empty"""
    for copy in ["plain", "patched"]:
        shutil.copytree(project, tmp_path / copy)
    run("sh", "-ec", script, cwd=tmp_path / "plain")
    box = sbx.create()
    box.sh(script)

    patch = sbx("diff", box).stdout
    assert b"\033" not in patch + sbx("diff", box, "--stat").stdout
    run("git", "apply", "--whitespace=nowarn", input=patch, cwd=tmp_path / "patched")
    assert fingerprint(tmp_path / "patched") == fingerprint(tmp_path / "plain")


@pytest.mark.once
def test_a_long_stat_bar_is_scaled_and_a_short_one_still_shows(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh("seq 5000 > long; echo 1 > short")
    long, short = sbx("diff", box, "--stat").out.splitlines()[:2]
    assert "5000 +++" in long and len(long) <= 80 and short.endswith(" 1 +")


def test_stat_counts_lines(sbx: Sbx) -> None:
    box = sbx.create()
    box.sh(r"echo more >> README; sed -i 1,2d src/numbers.txt; printf '\0' > bin")
    assert sbx("diff", box, "--stat").out.splitlines() == [
        " README          | 1 +",
        " bin             | Bin 0 -> 1 bytes",
        " src/numbers.txt | 2 --",
        " 3 files changed, 1 insertion(+), 2 deletions(-)",
    ]


def test_diff_leaves_out_a_removed_file_that_the_host_changed(sbx: Sbx, project: Path) -> None:
    os.truncate(project / "README", 300 << 20)  # too large for its bytes to be kept
    box = sbx.create()
    box.sh("rm README src/numbers.txt")
    write_files(project, {"README": "the host's secret\n"})
    result = sbx("diff", box, status=1)
    assert "README" in result.err
    assert "secret" not in result.out
    assert "src/numbers.txt" in result.out


def test_status_looks_at_nothing_that_was_not_touched(
    sbx: Sbx, project: Path, tmp_path: Path
) -> None:
    write_files(project, {f"untouched/{number}": "" for number in range(20)})
    box = sbx.create()
    box.sh("ls -lR > /dev/null; echo x >> README")
    trace = tmp_path / "trace"
    options = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    run("strace", "-fo", trace, sbx.program, "diff", box, env={"ASAN_OPTIONS": options})
    assert "README" in trace.read_text()
    assert "untouched" not in trace.read_text()
    assert ".git/index" not in trace.read_text()


def test_host_edits_under_a_directorys_old_name_stay_out(sbx: Sbx, project: Path) -> None:
    write_files(project, {"src/deep/gone": "work\n"})
    box = sbx.create()
    box.sh("mv src lib; find lib")
    patch = sbx("diff", box).out
    write_files(project, {"src/new": "host\n", "src/deep/new": "host\n", "src/numbers.txt": ""})
    (project / "src/deep/gone").unlink()

    assert sbx("diff", box).out == patch
    assert box.sh("cat lib/deep/*; ls lib").out.split() == ["work", "deep", "numbers.txt"]
    assert "src/numbers.txt" in sbx("apply", box, status=1).err
    sbx("apply", box, ":!src/numbers.txt")
    assert sorted(fingerprint(project / "src")) == ["deep/new", "new", "numbers.txt"]
    assert sorted(fingerprint(project / "lib")) == ["deep/gone", "numbers.txt"]


def test_a_directory_that_was_moved_back_follows_the_host(sbx: Sbx, project: Path) -> None:
    box = sbx.create()
    box.sh("mv src lib; cat lib/*; mv lib src; cat src/*")
    write_files(project, {"src/new": "new\n", "src/numbers.txt": "edited\n"})
    assert box.sh("cat src/*").out.split() == ["new", "edited"]
    assert box.changes() == []


@pytest.mark.parametrize("how", ["mv", "ln"])
def test_a_large_file_that_was_moved_back_follows_the_host(
    sbx: Sbx, project: Path, how: str
) -> None:
    write_files(project, {"large": "1\n" * 200_000})
    box = sbx.create()
    box.sh(f"mv large away; {how} away large; rm -f away")
    write_files(project, {"large": "host\n"})
    assert box.changes() == []
    box.sh("echo more >> large")
    assert sbx("diff", box).out.splitlines()[-2:] == [" host", "+more"]


@pytest.mark.parametrize("base", [["--disk", "1G"], ["--rev", "HEAD"]], ids=["disk", "revision"])
def test_a_round_trip_inside_a_moved_directory_loses_no_removal(
    sbx: Sbx, project: Path, base: list[str]
) -> None:
    write_files(project, {"src/deep/file": "x\n"})
    commit()
    box = sbx.create(*base)
    box.sh("mv src lib; mv lib/deep away; mv away lib/deep")
    assert box.changes("*/file") == ["A lib/deep/file", "D src/deep/file"]


@pytest.mark.parametrize("script", ["chmod 600 README", "chown $(id -u) README"])
def test_the_hosts_executable_bit_is_never_a_change(sbx: Sbx, project: Path, script: str) -> None:
    box = sbx.create()
    box.sh(script)
    (project / "README").chmod(0o755)
    assert box.changes() == []
    box.sh("test -x README; chmod -x README")
    assert box.changes() == ["M README"]
    box.sh("chmod +x README")
    (project / "README").unlink()
    assert box.changes() == []
