"""A step is reused only while all that it can read, and all that it made, is unchanged."""

import json
import shutil
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from rocmports.plan.steps import Call, Copy, Image
from tests.helpers.steps import outcome, run, shell
from tests.support import write


@pytest.fixture
def space(tmp_path):
    return tmp_path / "cache/builds/one"


def making(space, script, *paths, output="made", name="build", **more):
    made = space / output
    return shell(name, script, made, *paths, outputs=(made,), workspace=space, **more)


def copying(tree, space):
    return Copy(name="copy", tree=tree, path=space / "source", workspace=space)


def test_a_host_step_gets_only_declared_variables_and_they_are_in_its_key(
    tmp_path, space, monkeypatch
):
    step = making(space, 'echo "$CFLAGS,${STRAY:-}" >"$1"')
    monkeypatch.setenv("CFLAGS", "-O1")
    assert outcome(tmp_path, step) == "passed"
    monkeypatch.setenv("STRAY", "1")
    assert outcome(tmp_path, step) == "reused"
    monkeypatch.setenv("CFLAGS", "-O2")
    assert outcome(tmp_path, step) == "passed"
    assert (space / "made").read_text() == "-O2,\n"


def test_a_replaced_compiler_of_the_host(tmp_path, space, monkeypatch):
    monkeypatch.setenv("CC", str(write(tmp_path / "cc", "#!/bin/sh\ntrue", executable=True)))
    step = making(space, '$CC >"$1"')
    assert [outcome(tmp_path, step) for _ in range(2)] == ["passed", "reused"]
    write(tmp_path / "cc", "#!/bin/sh\nfalse")
    assert outcome(tmp_path, step) == "failed"


@pytest.mark.parametrize("script", ['touch "$1"', 'mkdir -p "$1/in"; touch "$1/in/program"'])
def test_a_build_that_stops_writing_its_output_fails(tmp_path, space, script):
    assert outcome(tmp_path, making(space, script)) == "passed"
    assert "did not make" in run(tmp_path, making(space, "true"))["build"].reason


def test_what_a_need_made_inside_an_output_stays(tmp_path, space):
    first = making(space, 'mkdir -p "$2"; touch "$1" "$2/pip"', space / "lib", name="first")
    for name in ("old", "new"):
        step = making(space, f'touch "$1/{name}"', output="lib", needs=(first,))
        assert outcome(tmp_path, step) == "passed"
    assert sorted(path.name for path in (space / "lib").iterdir()) == ["new", "pip"]


def test_a_step_may_change_the_output_of_its_need(tmp_path, space):
    first = making(space, 'echo built >>"$1"', name="first")
    for word in ("stripped", "signed"):
        run(tmp_path, making(space, f'echo {word} >>"$1"', needs=(first,)))
        assert (space / "made").read_text() == f"built\n{word}\n"


def test_the_users_files_in_an_output_are_never_removed(tmp_path):
    folder = write(tmp_path / "dist/before").parent
    run(tmp_path, shell("pack", 'touch "$1/old" "$1/edited"', folder, outputs=(folder,)))
    write(folder / "after")
    write(folder / "edited", "by the user")
    run(tmp_path, shell("pack", 'touch "$1/new"', folder, outputs=(folder,)))
    assert sorted(path.name for path in folder.iterdir()) == ["after", "before", "edited", "new"]


def test_a_removed_workspace_takes_its_stamps_along(tmp_path, space):
    step = making(space, 'mkdir -p "$1"')
    run(tmp_path, step)
    shutil.rmtree(space)
    (space / "made").mkdir(parents=True)
    assert outcome(tmp_path, step) == "passed"


def _concatenate(folder, path, runtime):
    write(path, (folder / "deep/file").read_text())


@pytest.mark.parametrize("kind", ["command", "call", "link", "need"])
def test_an_edit_in_a_folder_that_a_step_is_given(tmp_path, space, kind):
    folder, script = tmp_path / "data", 'cat "$2/deep/file" >"$1"'
    step = making(space, script, folder)
    if kind == "call":
        function = partial(_concatenate, folder, space / "made")
        step = Call(name="build", function=function, outputs=step.outputs)
    if kind == "link":
        (write(tmp_path / "tree/file").parent / "link").symlink_to(folder)
        step = making(
            space, script, space / "source/link", needs=(copying(tmp_path / "tree", space),)
        )
    if kind == "need":
        aside = shell("aside", 'cp -r "$1" "$2"', folder, space, workspace=space)
        step = making(space, script, space / "data", needs=(aside,))
    for text in ("one", "three"):
        write(folder / "deep/file", text)
        assert [outcome(tmp_path, step) for _ in range(2)] == ["passed", "reused"]
        assert (space / "made").read_text() == text


def test_a_moved_image_empties_an_output_that_later_steps_fill(tmp_path, space):
    image = Image(name="image", reference="mine:latest")
    base = making(space, 'mkdir "$1"', needs=(image,), amended=(space / "made",))
    fill = shell("fill", 'echo >>"$1/log"', space / "made", needs=(base,), writable=base.outputs)
    for found, lines in (("old", 1), ("old", 2), ("new", 1)):
        engine = SimpleNamespace(provide=lambda *_, found=found: (found, True))
        assert outcome(tmp_path, fill, engine=engine) == "passed"
        assert (space / "made/log").read_text() == "\n" * lines


@pytest.mark.parametrize("harm", ["empty", "remove"])
@pytest.mark.parametrize("pattern", ["source.json", "source/file", "made", ".stamps/*.json"])
def test_a_damaged_workspace_heals(tmp_path, space, pattern, harm):
    copy = copying(write(tmp_path / "tree/file", "text").parent, space)
    step = making(space, 'cat "$2" >>"$1"', copy.path / "file", needs=(copy,))
    run(tmp_path, step)
    (path,) = space.glob(pattern)
    path.write_text("") if harm == "empty" else path.unlink()
    assert [outcome(tmp_path, step) for _ in range(2)][-1] == "reused"
    assert (space / "made").read_text() == (copy.path / "file").read_text() == "text"


def test_what_a_step_does_to_the_source_is_seen_by_no_other(tmp_path, space):
    copy = copying(write(tmp_path / "tree/file", "cuda").parent, space)
    step = making(space, 'echo hip | tee "$1" >"$2"', copy.path / "file", needs=(copy,))
    assert [outcome(tmp_path, step) for _ in range(2)] == ["passed", "reused"]
    assert (copy.path / "file").read_text() == "cuda"


def test_a_step_with_an_output_in_the_source_starts_from_an_exact_copy(tmp_path, space):
    copy = copying(write(tmp_path / "tree/file").parent, space)
    made = copy.path / "app"
    build = shell("build", "mkdir obj; touch app", cwd=copy.path, needs=(copy,), outputs=(made,))
    test = shell("test", "rm -r obj app", cwd=copy.path, needs=(build,))
    assert [outcome(tmp_path, test) for _ in range(2)] == ["passed", "passed"]


@pytest.mark.parametrize("pattern", ["cache", "cache/builds/one", "run-*"])
def test_a_folder_that_vanishes_during_a_run_is_no_fault_of_the_code(tmp_path, space, pattern):
    def test(runtime):
        shutil.rmtree(next(tmp_path.glob(pattern)))

    build = making(space, 'touch "$1"')
    remove = Call(name="remove", function=test, needs=(build,))
    failing = shell("test", "exit 1", needs=(build, remove))
    if pattern == "run-*":
        failing = replace(shell("test", 'rm -r "$1"/run-*; exit 1', tmp_path), needs=(build,))
    result = run(tmp_path, failing)["test"]
    assert result.outcome == "infra" and "was removed during the run" in result.reason


def test_wrong_items_in_the_caches_lists_heal(tmp_path, space):
    copy = copying(write(tmp_path / "tree/file").parent, space)
    step = making(space, 'touch "$1"', needs=(copy,))
    for remade, pattern, damage in [
        ("copy", "source.json", {"placed": {"file": 3}}),
        ("build", ".stamps/????????????????.json", {"found": [[]], "key": ""}),
    ]:
        run(tmp_path, step)
        (path,) = space.glob(pattern)
        path.write_text(json.dumps(json.loads(path.read_text()) | damage))
        assert run(tmp_path, step)[remade].outcome == "passed"


def test_a_command_does_not_find_what_it_left_beside_its_outputs(tmp_path, space):
    first = making(
        space, 'echo rules >Makefile; touch "$1"', output="b/configured", cwd=space / "b"
    )
    for word in ("old", "new"):
        script = f'test -e Makefile; [ -e app.o ] || echo {word} >app.o; cp app.o "$1"'
        run(tmp_path, making(space, script, output="b/app", cwd=space / "b", needs=(first,)))
        assert (space / "b/app").read_text() == f"{word}\n"
