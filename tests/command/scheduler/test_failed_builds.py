"""A failed build shows its first error, and a failure names the files of the user's checkout."""

import re
from pathlib import Path

import pytest

from tests.helpers.yaml_project import Project
from tests.support import commit, write

BROKEN = "int main(void) {\n  return undeclared;\n}\n"


@pytest.fixture
def app(tmp_path):
    return Project(tmp_path / "a place")


def failed_build(app, *flags):
    return app.cli.cells("app.build", "--suite=build", *flags, status=1)["build"]


def place_in(cell):
    return Path(re.search(r"(/[^:]*):\d+", cell["reason"])[1])


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_the_first_error_is_in_the_table_the_excerpt_and_every_report(app, generator):
    app.put("status.h", "int f(int);\n" + "".join(f"int v{n} = wrong{n};\n" for n in range(40)))
    app.cmake("add_compile_options(-fdiagnostics-color=always)", CMAKE_GENERATOR=generator)
    printed = app.cli("app.test", status=1).stdout
    error = f"{app.source}/status.h:2:10: error: "
    table, excerpt = printed.split("\n\n")[:2]
    assert "status.h:2:10:" in table and "exited" not in table
    assert f"  | In file included from {app.source}/main.c:1:\n  | {error}" in excerpt
    assert "int v0 = wrong0;" in excerpt and "wrong1" not in excerpt
    assert printed.count("repeat:") == 1 and "it also stops: app/" in printed
    for name in ("junit.xml", "report.html", "summary.md"):
        report = (app.cli.record()["folder"] / name).read_text()
        assert error in report and "int v0 = wrong0;" in report


def test_a_probe_that_the_build_tolerates_is_not_the_reason(app):
    app.put("probe.c", "#include <rocfft/absent.h>")
    app.put("m.c", BROKEN)
    app.put("Makefile", "HAVE := $(shell cc -E probe.c >/dev/null && echo 1)\nall:\n\tcc m.c")
    app.port({"run": [["make"]]}, unit="true")
    cell = failed_build(app)
    assert place_in(cell).name == "m.c" and "packages" not in cell["reason"]
    assert re.search(r"return undeclared;.*also printed:\n[^\n]*probe.c:1", cell["excerpt"], re.S)


def test_cmakes_own_error_in_a_subfolder(app):
    app.put("CMakeLists.txt", "# Another project.")
    app.put("hip/CMakeLists.txt", "project(app NONE)\nfind_package(Absent REQUIRED CONFIG)")
    app.port({"cmake": {}, "folder": "hip"})
    cell = failed_build(app)
    assert cell["reason"].startswith(f"CMake Error at {app.source}/hip/CMakeLists.txt:2 (find_")
    assert "AbsentConfig.cmake" in cell["excerpt"] and "installed.\n" in cell["excerpt"]


@pytest.mark.parametrize(
    "recipe", ["$(MAKE) -C 'b c'", "$(MAKE) -s -C 'b c'", "cd 'b c' && cc m.c"]
)
def test_a_relative_path_among_namesakes(app, recipe):
    for folder in (".", "a"):
        app.put(f"{folder}/m.c", "int main(void) {\n  return 0;\n}\n")
    app.put("b c/m.c", BROKEN)
    app.put("b c/Makefile", "m: m.c")
    app.put("Makefile", f"all:\n\t{recipe}")
    app.port({"run": [["make"]]}, unit="true")
    assert place_in(failed_build(app)) == app.source / "b c/m.c"


def test_a_source_in_a_subfolder_of_its_repository(app):
    app.put("main.c", BROKEN)
    app.port({"run": [["cc", "{source}/main.c"]]}, unit="true")
    write(app.top / ".gitignore", "/cache\n/work\n")
    commit(app.top)
    assert place_in(failed_build(app)) == app.source / "main.c"


@pytest.mark.parametrize("name", ["generated.c", "main.c"])
def test_a_file_that_the_build_wrote_keeps_its_own_path(app, name):
    app.put("template", BROKEN)
    app.port({"run": [["cp", "template", name], ["cc", name]]}, unit="true")
    path = place_in(failed_build(app))
    assert path.is_relative_to(app.top / "cache") and path.read_text() == BROKEN


def test_a_clone_is_named_and_not_the_checkout_that_has_moved_on(app):
    app.put("main.c", BROKEN)
    commit(app.source)
    app.put("main.c", "")
    app.port({"run": [["cc", "main.c"]]}, unit="true")
    assert place_in(failed_build(app, "--ref=main")).read_text() == BROKEN


def test_the_linker(app):
    app.put("main.c", "int f(void); int main(void) { return f(); }")
    app.port({"run": [["cc", "main.c"]]}, unit="true")
    assert "undefined reference to `f'" in failed_build(app)["reason"]


def test_an_error_in_the_part_of_a_huge_log_that_is_cut_keeps_its_secrets(app):
    secret = "Zx9Qw8Er7Ty6Ui5Op"
    noise = f"yes {'x' * 999} | head -n"
    error = f'echo "main.c:1:1: error: {"y" * 440} $TOKEN $TOKEN $TOKEN https://me:sesame@host"'
    app.port({"run": [["sh", "-c", f"{noise} 51000; {error}; {noise} 9000; exit 1"]]}, unit="true")
    app.put("main.c")
    cell = failed_build(app, f"--env=TOKEN={secret}")
    assert cell["reason"].startswith(f"{app.source}/main.c:1:1: error: yyy")
    assert secret[:4] not in cell["reason"] + cell["excerpt"] and "sesame" not in cell["excerpt"]


def test_a_build_with_no_known_error_shows_its_end(app):
    app.port({"run": [["sh", "-c", "echo no luck; exit 4"]]}, unit="true")
    cell = failed_build(app)
    assert (cell["reason"], cell["excerpt"]) == ("sh exited with status 4", "no luck")


def test_a_missing_library_of_rocms_gets_its_remedy(app):
    loader = "echo 'app: librocfft.so.0: cannot open shared object file'; exit 127"
    app.port(own=loader)
    assert "Install rocFFT in " in app.cli.cells("app.test", status=1)["own"]["reason"]
    app.cmake("find_package(rocthrust REQUIRED)")
    assert "Install rocThrust in " in app.cli.cells("app.test", status=1)["unit"]["reason"]


def test_qualify_names_the_checkout_and_not_its_snapshot(app):
    app.put("status.h", "#define STATUS 0")
    app.cmake()
    baseline = app.cli.json("app.test", "--suite=unit")["run_dir"]
    app.put("status.h", "#define STATUS wrong")
    found = app.cli.json("qualify", "app", "--suite=unit", "--baseline", baseline, status=1)
    assert f"{app.source}/status.h:1:" in found["regressed"][0]["message"]


def test_failed_tests_name_the_checkout(app):
    app.put("main.c", "#include <assert.h>\nint main(void) { assert(0); }")
    app.put("tests/test_a.py", "def test_a():\n    assert 0\n")
    app.cmake()
    suites = {"unit": {"ctest": {}}, "py": {"pytest": []}, "own": {"run": ["./main"]}}
    app.port({"cmake": {}}, **suites)
    cells = app.cli.cells("app.test", "--suite=unit,py,own", status=1)
    assert f"{app.source}/main.c:2" in cells["unit"]["cases"][0]["message"]
    assert f"{app.source}/main.c:2" in cells["own"]["excerpt"]
    assert f"{app.source}/tests/test_a.py:2" in cells["py"]["cases"][0]["message"]


def test_a_broken_build_is_one_change_and_so_is_its_repair(app):
    app.put("status.h", "#define STATUS 0")
    app.cmake()
    app.port({"cmake": {}}, a={"ctest": {}}, b="true", gpu={"run": ["true"], "gpu": True})
    run = "app.test", "--suite=build,a,b,gpu"
    good = app.cli.json(*run)["run_dir"]
    app.put("status.h", "#define STATUS wrong")
    bad = app.cli.json(*run, status=1)["run_dir"]
    printed = app.cli("report.diff", good, bad, "--report=page", status=1).stdout
    assert "1 regressed." in printed and "status.h:1:16: error" in printed
    assert "/build, for 4 suites" in (app.cli.cwd / "page/report.html").read_text()
    (change,) = app.cli.json("report.diff", good, bad, "--fail-on=vanished", status=1)["regressed"]
    assert change["build"].endswith("/build") and len(change["cells"]) == 4
    assert "1 fixed." in app.cli("report.diff", bad, good).stdout
