"""A shell opens where a step ran, on copies. These run on the host; tests/e2e has containers."""

import pytest

from tests.helpers.yaml_project import Project
from tests.support import stand_in_gpus, write


@pytest.fixture
def app(tmp_path):
    app = Project(tmp_path)
    app.put("status.h", "#define STATUS 0")
    app.cmake()
    return app


def typed(app, argv, keys, status=0):
    with write(app.top / "keys", keys).open() as file:
        return app.cli(*argv, stdin=file, status=status)


@pytest.mark.parametrize("flags", [[], ["--incremental"]])
def test_a_failed_builds_folder_is_as_it_was_left_and_stays_so(app, flags):
    app.put("status.h", "#define STATUS wrong")
    shell = app.cli.cells("app.test", *flags, status=1)["unit"]["shell"][1:]
    app.put("status.h", "#define STATUS edited")
    keys = """
        cat $PORT_SOURCE/status.h
        echo '#define STATUS 0' >$PORT_SOURCE/status.h
        test $PWD = $PORT_BUILD && ! test -e main && cmake --build . >&2 && ctest >&2
    """
    for _ in range(2):
        done = typed(app, shell, keys)
        assert done.stdout == "#define STATUS wrong" and "its command: cmake --build" in done.stderr
    assert (app.source / "status.h").read_text() == "#define STATUS edited"
    assert "edited" in app.cli.cells("app.test", *flags, status=1)["unit"]["reason"]


def test_a_suite_has_its_folder_and_variables_and_spoils_no_build(app):
    own = {"run": ["false"], "cwd": "{out}/x", "env": {"PROGRAM": "{build}/main"}}
    app.port({"cmake": {}}, unit={"ctest": {}}, own=own)
    shell = app.cli.cells("app.test", "--suite=own", "--env=N=5", status=1)["own"]["shell"][1:]
    keys = "echo $N ${PWD#$PORT_OUT}; $PROGRAM && cp /bin/false $PROGRAM; rm $PORT_SOURCE/*; exit 6"
    assert typed(app, shell, keys, status=6).stdout == "5 /x\n"
    assert "100% tests passed" in app.cli("app.exec", "--suite=unit", "--", "ctest").stdout
    assert app.cli.cells("app.test", "--suite=unit", "--env=N=5")["unit"]["outcome"] == "passed"
    assert app.was_reused


def test_placeholders(app):
    app.cli("app.exec", "--", "{build}/main")
    words = "{gfx}", "{{build}}", "${build}", "{print}", "{{.Id}}", "{}", "{source}"
    printed = app.cli("app.exec", "--gfx=gfx90a", "--", "echo", *words).stdout
    assert printed == f"gfx90a {{build}} ${{build}} {{print}} {{{{.Id}}}} {{}} {app.source}\n"
    assert app.cli("app.exec", "--gfx=gfx90a", "--", "echo", "{GFX}").stdout == "GFX90A\n"
    assert "main.c" in app.cli("app.exec", "--suite=unit", "--workdir={source}", "--", "ls").stdout
    app.put("status.h", "#define STATUS wrong")  # A command never gets a stale build.
    assert "status.h:1:16: error" in app.cli("app.exec", "--", "{build}/main", status=1).stderr
    typed(app, ["app.shell", "--suite=build"], "test -e CMakeCache.txt")


def test_a_suite_has_gpus_only_if_it_asks_for_them(app):
    app.port(cpu="true", gpu={"run": ["true"], "gpu": True})
    argv = "--", "printenv", "ROCR_VISIBLE_DEVICES"
    assert "--gpu-policy emulated" in app.cli("app.exec", "--suite=gpu", *argv).stderr
    app.cli.env |= stand_in_gpus(app.top, "gfx90a", "gfx90a")
    assert app.cli("app.exec", "--suite=cpu", *argv).stdout == "-1\n"
    assert app.cli("app.exec", "--suite=gpu", *argv).stdout == "0\n"


def test_a_suite_that_a_variable_names_is_for_runs(app):
    app.cli.env["ROCMPORTS_SUITE"] = "unit"
    assert app.cli("app.exec", "--", "pwd").stdout == f"{app.source}\n"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--suite=unit,build"], "one suite"),
        (["--suite=uint"], "Did you mean 'unit'"),
        (["--step=biuld"], "Did you mean 'build'"),
        (["--step=nope"], "Known: build"),
        (["--workdir=/nonexistent"], "there is no folder /nonexistent"),
        (["--suite=image"], "runs no command"),
    ],
)
def test_bad_input(app, flags, said):
    assert said in app.cli("app.shell", *flags, status=2).stderr
