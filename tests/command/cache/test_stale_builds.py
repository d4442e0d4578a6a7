"""What an earlier build left decides no verdict, and an edit rebuilds only what it touches."""

import shutil

import pytest

from rocmports.results.model import WHOLE_STEP
from tests.helpers import cmake_project
from tests.helpers.cmake_project import FEATURES, lay_out, verdict
from tests.support import write


@pytest.fixture
def small(tmp_path):
    return cmake_project.command(tmp_path)


def run(small, **features):
    """The failed tests, what the program printed, and the files that were compiled."""
    source = lay_out(small.cwd.parent / "source", **features)
    _, cells = verdict(small.start("small.test", "--source", source, "--json"))
    log = "".join(path.read_text() for path in small.record()["folder"].glob("logs/*-build.log"))
    failed = [name for name, outcome in cells["ctest"][1].items() if outcome == "failed"]
    compiled = [name for name in ("main", "number", "extra") if f"{name}.c.o" in log]
    return failed, "".join(cells["prints"][1]), compiled


def test_nothing_of_cmakes_outlives_the_line_that_made_it(small):
    assert run(small) == ([], "1 1 1 1 0 0", ["main", "number", "extra"])
    assert run(small, number="2") == ([], "2 1 1 1 0 0", ["number"])
    changes = {"number": "2", "extra": FEATURES["extra"][2], "generated": ""}
    assert run(small, **changes) == (["extra"], "2 0 1 1 0 0", ["main"])
    changes |= {"shadow": FEATURES["shadow"][1], "copy": ""}
    assert run(small, **changes) == (["extra", "copy"], "2 0 2 1 0 0", ["main"])
    assert run(small, **changes, link="two.h")[1:] == ("2 0 2 2 0 0", ["main"])
    assert "main" in run(small, option="ON")[0]
    assert run(small, tests="")[0] == [WHOLE_STEP]


def test_an_older_file_behind_a_link_that_leaves_the_source(small, tmp_path):
    first, second, third = (
        write(tmp_path / f"outside/{number}.h", f"#define LINKED {number}") for number in (3, 4, 5)
    )
    assert run(small, link=str(first))[1] == "1 1 1 3 0 0"
    assert run(small, link=str(second))[1] == "1 1 1 4 0 0"
    shutil.copy2(third, second)
    assert run(small, link=str(second))[1] == "1 1 1 5 0 0"
    assert run(small, link=str(second), number="2")[1:] == ("2 1 1 5 0 0", ["number"])


def test_a_failed_configuration_loses_no_object(small):
    run(small)
    assert run(small, tests=FEATURES["tests"][2])[1] == ""
    assert run(small) == ([], "1 1 1 1 0 0", [])


def test_the_shells_compiler_flags(small):
    run(small)
    small.env["CFLAGS"] = "-DFLAG=1"
    assert run(small)[1] == "1 1 1 1 1 0"


def test_a_run_after_qualify_builds_nothing(toy, tmp_path):
    source = write(tmp_path / "source/build.sh", 'echo case one passed >"$1"').parent
    flags = "--suite", "built", "--source", source, "--rocm", "7.2"
    baseline = toy.json("toy.test", *flags)["run_dir"]
    write(source / "edit")
    toy("qualify", "--port", "toy", "--baseline", baseline, *flags)
    assert toy.record()["cells"][0]["origin"] == f"source: {source}"
    toy("toy.test", *flags)
    steps = {step["name"].rpartition("/")[2]: step["outcome"] for step in toy.record()["steps"]}
    assert steps["build"] == "reused"


def test_a_relative_link_does_not_leave_the_private_copy(small, tmp_path):
    run(small)
    write(tmp_path / "beside.h", "#define LINKED 3")
    assert run(small, link="../beside.h")[1] == ""
    assert {cell["outcome"] for cell in small.record()["cells"]} == {"blocked"}


def test_what_a_build_wrote_into_the_source_is_gone_after_an_edit(small):
    once = "COMMAND mkdir once COMMAND sed -i s/1/1+1/ one.h WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}"
    lines = f"{FEATURES['copy'][0]}\nadd_custom_target(patch {once})\nadd_dependencies(main patch)"
    assert run(small, copy=lines)[:2] == ([], "1 1 1 2 0 0")
    assert run(small, copy=lines, number="2")[:2] == ([], "2 1 1 2 0 0")


def test_a_compilers_side_files_stay_with_its_objects(small):
    small.env["CFLAGS"] = "-ftest-coverage"
    run(small)
    assert run(small, number="2")[2] == ["number"]
    notes = (small.cwd.parent / "cache").rglob("*.c.gcno")
    assert {path.name for path in notes} == {"main.c.gcno", "number.c.gcno", "extra.c.gcno"}
