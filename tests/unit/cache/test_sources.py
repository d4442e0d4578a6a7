"""A source's copy is what the original is, whatever the copy held before."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rocmports.cache import sources
from rocmports.errors import BadInput
from rocmports.plan.steps import Copy
from rocmports.system import files
from rocmports.system.git import subfolder_of
from tests.support import commit, git, write


@pytest.fixture
def tree(tmp_path):
    return write(tmp_path / "my checkout/tree/file", "text").parent


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "cache/builds/one/source-1/source"


def sync(tree, copy):
    step = Copy(name="copy", tree=tree, path=copy, subfolder=subfolder_of(tree))
    return sources.sync(step, avoid=[copy.parents[3]])


def without_git(folder):
    return {name: state for name, state in files.states(folder).items() if ".git" not in name}


@pytest.mark.parametrize("is_git", [True, False])
def test_times_modes_links_and_empty_folders_are_kept(tree, copy, is_git):
    write(tree / "read-only").chmod(0o440)
    write(tree / os.fsdecode(b"deep/er/\xff\n.c"), executable=True)
    (tree / "link").symlink_to("deep")
    if is_git:
        commit(tree)
    for name in ("obj", "deep/empty", "new/in/empty"):
        (tree / name).mkdir(parents=True)
    os.utime(tree / "file", ns=(1, 123_456_789))
    assert not sync(tree, copy)[1] and without_git(copy) == without_git(tree)
    assert sync(tree, copy)[1]


CHANGES = {
    "file": lambda path: path.write_text(path.name),
    "folder": lambda path: path.mkdir(),
    "link": lambda path: path.symlink_to("a"),
    "nothing": lambda path: None,
}
EDITS = st.lists(st.tuples(st.sampled_from(["a", "b", "a/a", "b/c"]), st.sampled_from([*CHANGES])))


def edit(top, edits):
    for name, kind in edits:
        if (parent := (top / name).parent).is_dir() and not parent.is_symlink():
            files.remove(top / name)
            CHANGES[kind](top / name)


@settings(max_examples=40)
@given(rounds=st.lists(st.tuples(EDITS, EDITS), max_size=3))
def test_any_edit_of_either_side_leaves_an_exact_copy(tree, copy, rounds):
    for of_the_tree, of_the_copy in rounds:
        edit(tree, of_the_tree)
        edit(copy, of_the_copy)
        sync(tree, copy)
        assert files.states(copy) == files.states(tree)


def test_what_git_ignores_is_left_out_and_other_repositories_are_not(tree, copy):
    write(tree / ".gitignore", "*.o\n")
    commit(tree)
    write(tree / "obj/a.o")
    git(commit(write(tree / "module/inner").parent), "tag", "v2")
    sync(tree, copy)
    assert not any((copy / "obj").iterdir()) and (copy / "module/inner").exists()
    assert git(copy / "module", "describe", "--tags", "--dirty") == "v2\n"


def test_a_relative_link_that_leaves_the_source_finds_its_file(tree, copy):
    write(tree.parent / "shared/lib.h", "one")
    for name, target in {"lib.h": "../shared/lib.h", "all": "../shared", "up": ".."}.items():
        (tree / name).symlink_to(target)
    git(commit(tree), "tag", "v1")
    for text in ("one", "three"):
        write(tree.parent / "shared/lib.h", text)
        assert not sync(tree, copy)[1]
        assert (copy / "lib.h").read_text() == (copy / "all/lib.h").read_text() == text
    assert (copy / "up").is_symlink() and git(copy, "describe", "--tags", "--dirty") == "v1\n"


def test_the_links_of_a_clone_bring_in_no_file_of_the_machine(tmp_path, copy):
    write(tmp_path / "secret")
    clone = write(tmp_path / "cache/sources/clone/file").parent
    (clone / "link").symlink_to("../../../secret")
    sync(clone, copy)
    assert (copy / "link").is_symlink() and not (copy / "link").exists()


def in_a_worktree(top):
    git(top, "worktree", "add", "--quiet", top.with_name("other"))
    return top.with_name("other")


def in_a_borrowing_clone(top):
    git(top, "clone", "--quiet", "--shared", ".", top.with_name("other"))
    return top.with_name("other")


@pytest.mark.parametrize(
    "place", [lambda top: top, lambda top: top / "part", in_a_worktree, in_a_borrowing_clone]
)
def test_git_says_the_same_of_the_copy_and_of_a_builds_copy_of_that(tree, copy, place):
    write(tree / "part/file")
    git(commit(tree), "tag", "--message=One", "v1")
    write(tree / "later")
    git(commit(tree), "remote", "add", "mine", "https://me:opensesame@example.org/app")
    source, built = place(tree), copy.parents[1] / "build-1/source"
    built.parent.mkdir(parents=True)
    questions = (
        "describe --dirty",
        "rev-parse --abbrev-ref HEAD",
        "log --format=%H -- .",
        "ls-files",
    )
    for _ in ("clean", "dirty"):
        assert not sync(source, copy)[1]
        files.remove(built)
        shutil.copytree(copy, built)
        for question in map(str.split, questions):
            assert git(built / subfolder_of(source), *question) == git(source, *question)
        write(source / "file", "edited")
    assert subprocess.call(["grep", "-rq", "opensesame", copy.parent]) == 1


def test_a_new_tag_or_time_is_a_change_but_no_other_content(tree, copy):
    seen = [sync(commit(tree), copy)[0]]
    git(tree, "tag", "v1")
    seen.append(sync(tree, copy)[0])
    os.utime(tree / "file", (1, 1))
    seen.append(sync(tree, copy)[0])
    assert len({each.fingerprint for each in seen}) == 3 and len({s.digest for s in seen}) == 1


def test_the_digest_is_the_one_that_stored_runs_have(tree, copy):
    (tree / "empty").mkdir()
    assert sync(tree, copy)[0].digest == "cfa816234d00d2e2"


def test_in_one_of_gits_hooks_the_users_index_is_left_alone(tree, copy, monkeypatch):
    write(tree / "part/file")
    before = (commit(tree) / ".git/index").read_bytes()
    monkeypatch.setenv("GIT_INDEX_FILE", str(tree / ".git/index"))
    sync(tree / "part", copy)
    assert (tree / ".git/index").read_bytes() == before


def test_a_pipe_is_left_out_and_endless_folders_are_refused(tree, copy):
    os.mkfifo(tree / "pipe")
    sync(tree, copy)
    assert [path.name for path in copy.iterdir()] == ["file"]
    subprocess.run(["mkdir", "-p", "d/" * 450], cwd=tree, check=True)
    with pytest.raises(BadInput, match="more than 400 deep"):
        sync(tree, copy)


def test_a_folder_of_the_users_is_never_made_a_copy(tree, tmp_path):
    mine = write(tmp_path / "mine/notes")
    with pytest.raises(BadInput, match="is in the way"):
        sources.sync(Copy(name="copy", tree=tree, path=mine.parent))
    assert mine.exists()


@settings(max_examples=40)
@given(rounds=st.lists(EDITS, max_size=4))
def test_an_update_follows_any_edit_and_writes_through_no_link(tree, copy, tmp_path, rounds):
    outside = write(tmp_path / "outside/a", "mine")
    copy.parent.mkdir(parents=True, exist_ok=True)
    files.remove(tree / "a")
    (tree / "a").symlink_to(outside.parent)
    for edits in [[], [("a", "folder"), ("a/a", "file")], *rounds]:
        edit(tree, edits)
        sources.update(tree, copy)
        assert subprocess.call(["diff", "-r", "--no-dereference", tree, copy]) == 0
    assert outside.read_text() == "mine"
