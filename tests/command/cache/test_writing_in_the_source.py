"""What CMake and its builds write into the source's copy serves only the build that wrote it."""

import json
import signal

import pytest

from frameworks.caffe2.build import HIPIFY
from tests.support import Cli, commit, eventually, git, stand_in_gpus, stand_in_rocm, write

START = """
    cmake_minimum_required(VERSION 3.21)
    project(small C)
    enable_testing()
    add_executable(main main.c number.c)
    add_test(NAME main COMMAND main)
    include(more.cmake)
"""


class Project:
    """A project whose settings lie outside its source, so that a new option edits no file of it."""

    def __init__(self, top):
        self.top, self.source = top, top / "source"
        rocm = stand_in_rocm(top / "rocm")
        self.cli = Cli(top, ROCMPORTS_CACHE_DIR=top / "cache", ROCMPORTS_ROCM_PATH=rocm)
        self.put("CMakeLists.txt", START)
        self.put("main.c", '#include "status.h"\nint main(void) { return STATUS; }')
        self.put("number.c", "int number;")

    def put(self, name, text):
        return write(self.source / name, text)

    def outcome(self, **options):
        port = {"id": "small", "source": "source", "build": {"cmake": options}}
        port["suites"] = {"unit": {"ctest": {}}}
        write(self.top / "rocm-ports.yaml", json.dumps({"ports": [port]}))
        out, err = self.cli.start("small.test", "--suite=unit", "--json").communicate()
        assert out, err
        return json.loads(out)["cells"][0]["outcome"]

    def log(self, step):
        logs = self.cli.record()["folder"].glob(f"logs/*-{step}.log")
        return "".join(path.read_text() for path in logs)

    def compiled(self):
        return [name for name in ("main", "number") if f"{name}.c.o" in self.log("build")]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_program_in_the_source_is_that_of_the_options_asked_for(project):
    project.put("status.h", "")
    project.put(
        "more.cmake",
        "set_target_properties(main PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/bin)\n"
        "target_compile_definitions(main PRIVATE STATUS=${STATUS})",
    )
    assert [project.outcome(STATUS=status) for status in "101"] == ["failed", "passed", "failed"]
    assert project.compiled() == []
    assert project.outcome(STATUS="1") == "failed" and "Reused" in project.log("build")


def test_a_header_goes_with_the_option_that_wrote_it(project):
    project.put("status.in", "#define STATUS 0")
    lines = "if(WRITE)\nconfigure_file(status.in ${CMAKE_SOURCE_DIR}/status.h)\nendif()"
    project.put("more.cmake", lines)
    outcomes = [project.outcome(WRITE=switch) for switch in ("ON", "OFF", "ON")]
    assert outcomes == ["passed", "blocked", "passed"]


def test_a_converted_file_goes_with_its_original_and_an_equal_one_is_not_compiled(project):
    original = project.put("cuda/status.h", "#define STATUS 0")
    project.put(
        "more.cmake",
        "if(EXISTS ${CMAKE_SOURCE_DIR}/cuda/status.h)\n"
        "configure_file(cuda/status.h ${CMAKE_SOURCE_DIR}/status.h)\nendif()",
    )
    assert project.outcome() == "passed"
    project.put("number.c", "int other;")
    assert (project.outcome(), project.compiled()) == ("passed", ["number"])
    original.unlink()
    assert project.outcome() == "blocked"


@pytest.mark.parametrize("place", ["source", "beside"])
def test_a_configuration_edits_a_file_once_however_often_it_runs(project, place):
    project.put("status.h", "#define STATUS 7")
    script = project.top / place / "edit.sed"
    project.put(
        "more.cmake",
        "execute_process(COMMAND sed -i -f ${SCRIPT} ${CMAKE_SOURCE_DIR}/status.h)",
    )
    write(project.top / "small.py", GIVEN_A_SCRIPT.format(script=script))
    write(project.top / "rocm-ports.yaml", "ports: [small.py]")
    for status in (0, 1, 0):
        write(script, f"s/7/{status}/")
        project.cli("small.test", "--source", project.source, "--suite=unit", status=status)


GIVEN_A_SCRIPT = """
    from pathlib import Path
    from rocmports.api import Port, Suite, cmake_build, run_ctest

    def unit(job):
        yield run_ctest(job, cmake_build(job, options={{"SCRIPT": Path("{script}")}}))

    PORT = Port(id="small", suites={{"unit": Suite(unit, origins=("source",))}})
"""


def test_an_object_does_not_outlive_a_commands_edit_of_a_configured_file(project):
    project.put("status.in", "#define STATUS 1")
    configured = "configure_file(status.in ${CMAKE_SOURCE_DIR}/status.h)\n"
    edited = "add_custom_target(edit COMMAND sed -i s/1/0/ ${CMAKE_SOURCE_DIR}/status.h)\n"
    project.put("more.cmake", f"{configured}{edited}add_dependencies(main edit)")
    assert project.outcome() == "passed"
    project.put("more.cmake", configured)
    assert project.outcome() == "failed"


def test_git_in_the_copy_finds_no_repository_around_the_cache(project):
    project.put("status.h", "#define STATUS 0")
    project.put(
        "more.cmake",
        "execute_process(COMMAND git describe --tags WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})",
    )
    git(commit(project.top), "tag", "the-users-tag")
    assert project.outcome() == "passed"
    assert "not a git repository" in project.log("configure")
    assert "the-users-tag" not in project.log("configure")


def test_the_log_names_the_file_by_which_a_test_spoilt_the_build_folder(project):
    project.put("status.h", "#define STATUS 0")
    project.put(
        "more.cmake",
        'configure_file(number.c data.txt)\nadd_test(NAME adds COMMAND sh -c "echo >>data.txt")',
    )
    assert project.outcome() == "passed" and "empty folder" not in project.log("configure")
    assert project.outcome() == "passed"
    assert "starting from an empty folder, after a change to data.txt" in project.log("configure")


def test_cmakes_own_logs_are_no_header_that_a_macro_may_name(project):
    project.put("more.cmake", "")
    project.put("status.h", "#define HEADER <stdio.h>\n#include HEADER\n#define STATUS 0")
    project.outcome()
    project.put("number.c", "int other;")
    assert (project.outcome(), project.compiled()) == ("passed", ["number"])


TWO_BUILDS = """
    from dataclasses import replace
    from pathlib import Path
    from rocmports.api import Port, Suite, cmake_build, run_ctest

    HIPIFY, GPUS = {hipify!r}, {gpus}

    def built(job, status, needs=()):
        source, needs = job.source().path, [job.source().step, *needs]
        if HIPIFY:
            tree = job.workspace / "hipified"
            argv = "python3", Path(HIPIFY), source, tree, "convert.py"
            made = job.command("hipify", *argv, needs=needs[:1], outputs=[tree], incremental=True)
            source, needs = tree, [made, *needs]
        return cmake_build(job, source=source, needs=needs, options={{"STATUS": status}})

    def suite(status):
        steps = lambda job: [run_ctest(job, built(job, status), gpus=GPUS)]
        return Suite(steps, origins=("source",))

    def mixed(job):
        bad = built(job, "1")
        good = built(job, "0", bad.step.needs[-1:])
        late = replace(bad.step, needs=(*bad.step.needs, good.step))
        yield run_ctest(job, replace(bad, step=late))

    suites = {{"good": suite("0"), "bad": suite("1"), "mixed": Suite(mixed, origins=("source",))}}
    PORT = Port(id="small", suites=suites)
"""
CONFIGURED = "configure_file(status.in ${CMAKE_SOURCE_DIR}/status.h)"


def with_two_builds(project, lines, hipify="", gpus=0):
    """Give the project a port, and return a function that runs one suite and checks the status."""
    project.put("convert.py", "")
    project.put("status.in", "#define STATUS @STATUS@")
    project.put("more.cmake", lines)
    write(project.top / "small.py", TWO_BUILDS.format(hipify=hipify, gpus=gpus))
    write(project.top / "rocm-ports.yaml", "ports: [small.py]\nsource: source")
    return lambda suite, status: project.cli("small.test", f"--suite={suite}", status=status)


@pytest.fixture(params=["", str(HIPIFY)], ids=["the copy", "a converted tree"])
def two_builds(request, project):
    return lambda lines: with_two_builds(project, lines, hipify=request.param)


def test_an_object_that_was_made_from_another_builds_header_is_not_kept(two_builds):
    run = two_builds(CONFIGURED)
    run("mixed", 0)  # Both configure before "bad" is built, which the manual names as a limit.
    run("bad", 1)


def test_other_options_do_not_find_the_files_of_the_last(project, two_builds):
    run = two_builds(f"if(NOT EXISTS ${{CMAKE_SOURCE_DIR}}/status.h)\n{CONFIGURED}\nendif()")
    for suite, status in ("good", 0), ("bad", 1), ("good", 0), ("good", 0):
        run(suite, status)
    assert "Reused" in project.log("configure")


def test_a_damaged_build_is_not_configured_over_its_own_edits(project, two_builds):
    once = "execute_process(COMMAND mkdir ${CMAKE_SOURCE_DIR}/once COMMAND_ERROR_IS_FATAL ANY)"
    run = two_builds(f"{CONFIGURED}\n{once}")
    run("good", 0)
    next(project.top.glob("cache/builds/*/build-*/main")).unlink()
    run("good", 0)


def test_a_file_that_a_failed_configuration_left_is_gone(project, two_builds):
    spoilt = "file(TOUCH ${CMAKE_SOURCE_DIR}/status.h)\nmessage(FATAL_ERROR cut)"
    lines = f"if(EXISTS {project.top}/cut)\n{spoilt}\nendif()\n"
    run = two_builds(f"{lines}if(NOT EXISTS ${{CMAKE_SOURCE_DIR}}/status.h)\n{CONFIGURED}\nendif()")
    cut = write(project.top / "cut")
    run("good", 1)
    cut.unlink()
    run("good", 0)


def test_resuming_keeps_a_build_that_wrote_in_the_source(project):
    waits = f'add_test(NAME waits COMMAND sh -c "! mkdir {project.top}/begun || sleep 600")'
    with_two_builds(project, f"{CONFIGURED}\n{waits}")
    with project.cli.start("small.test", "--suite=good") as child:
        eventually((project.top / "begun").exists)
        child.send_signal(signal.SIGINT)
        child.communicate()
    said = project.cli("run", "--resume", project.cli.record()["folder"]).text
    assert "1 passed" in said and "configure" not in said


def test_a_part_does_not_test_a_program_that_another_run_put_in_the_source(project):
    project.put("status.h", "")
    lines = (
        "set_target_properties(main PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/bin)\n"
        "target_compile_definitions(main PRIVATE STATUS=${STATUS})"
    )
    run = with_two_builds(project, lines, gpus=1)
    project.cli.env |= stand_in_gpus(project.top / "gpu", "gfx942")
    flags = "--port=small", "--suite=bad", "--gfx=gfx942", "--runner=gfx942=any"
    plan = project.cli.json("matrix.export", *flags)
    build, suite = (part["name"] for part in plan["parts"])
    project.cli("matrix.run", plan["plan"], "--part", build)
    run("good", None)
    said = project.cli("matrix.run", plan["plan"], "--part", suite, status=1).text
    assert "1 failed" in said and "main:" in said


WITH_A_NEED = """
    from pathlib import Path
    from rocmports.api import Port, Suite, cmake_build, run_ctest

    def unit(job):
        source, made = job.source().step, job.workspace / "made.h"
        argv = "cp", Path(__file__).with_name("given.h"), made
        need = job.command("prepare", *argv, needs=[source] * {waits}, outputs=[made])
        yield run_ctest(job, cmake_build(job, needs=[source, need], options={{"MADE": made}}))

    PORT = Port(id="small", suites={{"unit": Suite(unit, origins=("source",))}})
"""


@pytest.mark.parametrize("waits", [True, False], ids=["after the copy", "beside the copy"])
def test_a_build_whose_need_runs_again_does_not_find_its_own_edits(project, waits):
    header = "${CMAKE_SOURCE_DIR}/status.h"
    once = f"if(NOT EXISTS {header})\nconfigure_file(${{MADE}} {header})\nendif()"
    project.put("more.cmake", once)
    write(project.top / "small.py", WITH_A_NEED.format(waits=waits))
    write(project.top / "rocm-ports.yaml", "ports: [small.py]\nsource: source")
    for status in (0, 1, 0):
        write(project.top / "given.h", f"#define STATUS {status}")
        project.cli("small.test", "--suite=unit", status=status)
    project.cli("small.test", "--suite=unit")
    assert "Reused" in project.log("configure")
