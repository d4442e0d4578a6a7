"""On the host, no build, suite or run sees what another has written."""

import signal

import pytest

from tests.support import eventually, outcomes, write

TWO_BUILDS = """
    from rocmports.api import Port, Suite, cmake_build, run_program

    def suite(*results):
        def steps(job):
            builds = [cmake_build(job, options={"RESULT": each}, name=each) for each in results]
            result = job.source().path / "result"
            yield run_program(job, "grep", "good", result, needs=[b.step for b in builds])
        return Suite(steps)

    suites = {"bad": suite("bad"), "good": suite("good"), "both": suite("bad", "good")}
    PORT = Port(id="app", suites=suites)
"""
TWO_COMMANDS = """
    from rocmports.api import Port, Suite, command_build, run_program

    def steps(job):
        built = command_build(job, [["true"]])
        script = "mkdir once ~/once"
        first = job.command(f"prepare {job.suite}", "sh", "-ec", script, job.suite,
                            cwd=built.folder, needs=[built.step])
        yield run_program(job, "sh", "-ec", "rmdir once ~/once", cwd=built.folder, needs=[first])

    PORT = Port(id="app", suites={"one": Suite(steps), "two": Suite(steps)})
"""


def python_port(project, text):
    write(project.cli.cwd / "app.py", text)
    write(project.cli.cwd / "rocm-ports.yaml", f"ports: [app.py]\nsource: {project.source}")


def test_two_builds_that_write_the_same_file_in_the_source(project):
    lines = "cmake_minimum_required(VERSION 3.21)\nproject(app NONE)\n"
    project.put("CMakeLists.txt", lines + "file(WRITE ${CMAKE_SOURCE_DIR}/result ${RESULT})")
    python_port(project, TWO_BUILDS)
    found = outcomes(project.cli.cells("app.test", status=1))
    assert found == {"bad": "failed", "good": "passed", "both": "failed"}


@pytest.mark.parametrize("build", [{"run": [["true"]]}, None], ids=["a build", "the source"])
def test_each_suite_starts_from_the_same_files_and_an_empty_home(project, build):
    project.put("data", "as built")
    script = "grep -x 'as built' data; echo changed >data; mkdir new ~/new"
    project.port(build, one=script, two=script, three=script)
    assert project.outcomes() == project.outcomes() == "passed passed passed"
    assert project.was_reused == bool(build)
    assert not list(project.top.glob("cache/scratch/*"))


def test_the_commands_of_one_suite_share_their_folder_and_home(project):
    python_port(project, TWO_COMMANDS)
    assert outcomes(project.cli.cells("app.test")) == {"one": "passed", "two": "passed"}
    assert not list(project.top.glob("cache/scratch/*"))


def test_what_a_killed_suite_wrote_is_gone_and_the_build_is_kept(project):
    began = project.top / "began"
    project.port({"run": [["true"]]}, unit=f"mkdir once; ! mkdir {began} || sleep 600")
    with project.cli.start("app.test", "--suite=unit") as child:
        eventually(began.exists)
        child.send_signal(signal.SIGKILL)
        child.communicate()
    assert (project.outcomes(), project.was_reused) == ("passed", True)
    assert not list(project.top.glob("cache/scratch/*"))
