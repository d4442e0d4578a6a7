"""Checkouts are copied and never changed, and builds are reused only while they are current."""

import os

import pytest

from rocmports.system import ownership
from tests.support import commit, git, write


def run(toy, source, *flags):
    """The names of the tests that were built, and whether the build was reused."""
    cell = toy.cells("toy.test", "--suite", "built", "--source", source, *flags)["built"]
    steps = {step["name"].rpartition("/")[2]: step["outcome"] for step in toy.record()["steps"]}
    assert steps["built"] == "passed"  # A verdict is never reused.
    return [case["name"] for case in cell["cases"]], steps["build"] == "reused"


@pytest.mark.parametrize("kind", ["repository", "plain", "link", "worktree"])
def test_edits_are_built_and_the_checkout_is_left_alone(toy, source, tmp_path, kind):
    if kind != "plain":
        commit(source)
    if kind == "link":
        (source := tmp_path / "link").symlink_to("my source, é: 1")
    if kind == "worktree":
        git(source, "worktree", "add", "--quiet", source := tmp_path / "worktree")
    assert run(toy, source) == (["one"], False)
    assert run(toy, source) == (["one"], True)
    os.utime(source / "tests")  # make may decide by that.
    assert run(toy, source) == (["one"], False)
    write(source / "extra", "case untracked passed\n")
    assert run(toy, source) == (["one", "untracked"], False)
    (source / "extra").unlink()
    assert run(toy, source) == (["one"], False)
    assert not (source / "generated").exists()


def test_an_upgraded_rocm_and_other_compiler_flags_get_new_build_folders(toy, source, tmp_path):
    assert run(toy, source, "--rocm=7.2")[1] is False
    write(tmp_path / "rocm/.info/version", "7.2.5")
    assert run(toy, source, "--rocm=7.2")[1] is False
    assert run(toy, source, "--rocm=7.2", "--env=CFLAGS=-O0")[1] is False
    assert len(list(tmp_path.glob("cache/builds/*"))) == 3


def test_a_run_from_inside_the_checkout_changes_no_status(toy):
    write(toy.cwd / "build.sh", 'cp dist/tracked "$1"')
    write(toy.cwd / "dist/tracked", "case one passed\n")
    write(toy.cwd / ".gitignore", "__pycache__\n")
    commit(toy.cwd)
    assert [run(toy, ".")[1] for _ in range(2)] == [False, True]
    assert git(toy.cwd, "status", "--porcelain") == ""


def test_refs_of_a_url(toy, source):
    url = commit(source).as_uri()
    git(source, "tag", "v1")
    first = git(source, "rev-parse", "--short", "HEAD").strip()
    assert run(toy, url, "--ref", "main") == (["one"], False)
    write(source / "tests", "case two passed\n")
    commit(source)
    assert run(toy, url, "--ref", "main", "--offline") == (["two"], False)
    assert git(source, "rev-parse", "HEAD").strip() in toy.record()["sources"].values()
    assert run(toy, source, "--ref", first)[0] == run(toy, url, "--ref", "v1")[0] == ["one"]
    assert run(toy, url, "--ref", "v1", "--offline") == (["one"], True)
    flags = "--suite", "built", "--source", url, "--ref", "absent"
    assert "Check --ref" in toy.cells("toy.test", *flags, status=2)["built"]["reason"]


def test_patches_go_to_the_copy(toy, source, tmp_path):
    commit(source)
    write(source / "tests", "case patched passed\n")
    patch = write(tmp_path / "a.patch", git(source, "diff"))
    git(source, "checkout", "--quiet", ".")
    assert run(toy, source, "--patch", patch) == (["patched"], False)
    assert run(toy, source, "--patch", patch) == (["patched"], True)
    patch.write_text(patch.read_text().replace("patched", "again"))
    assert run(toy, source, "--patch", patch) == (["again"], False)
    write(source / "tests", "case moved passed\n")
    flags = "--suite", "built", "--source", source, "--patch", patch
    assert "does not apply" in toy("toy.test", *flags, status=2).stdout


def test_two_runs_share_one_cache(toy, source, tmp_path):
    write(source / "build.sh", f'echo >>{tmp_path}/builds; sleep 1; cat tests >"$1"')
    runs = [toy.start("toy.test", "--suite", "built", "--source", source) for _ in range(2)]
    assert [(child.communicate(), child.returncode)[1] for child in runs] == [0, 0]
    assert (tmp_path / "builds").read_text() == "\n"
    assert len(list(toy.cwd.glob("runs/*/run.json"))) == 2


def test_cleaning_spares_what_is_in_use_or_recent(toy, source, tmp_path):
    def cleaned(*flags):
        return [
            item["name"][:3] for item in toy.json("runner.clean", "--engine=host", *flags)["items"]
        ]

    write(source / "build.sh", f'touch {tmp_path}/began; read _ <{tmp_path}/gate; cat tests >"$1"')
    os.mkfifo(tmp_path / "gate")
    ownership.mark(write(tmp_path / "cache/downloads/old/file", "x" * 10000).parent)
    os.utime(tmp_path / "cache/downloads/old", (0, 0))
    with toy.start("toy.test", "--suite", "built", "--source", source) as child:
        with (tmp_path / "gate").open("w"):
            assert cleaned("--dry-run") == cleaned("--max-size", "0") == ["old"]
        child.communicate()
    assert child.returncode == 0 and cleaned() == []
    write(toy.cwd / "rocm-ports.yaml", "max-size: 1")
    assert cleaned() == [] and toy.json("runner.du", "--engine=host")["bytes"] > 0
    assert cleaned("--older-than", "0") == ["toy"]
    assert not list(tmp_path.glob("cache/builds/*"))
