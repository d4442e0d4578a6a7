"""What `init` makes of a project. It configures on the host, where C files stand for HIP."""

import resource

import pytest

from tests.support import write

KERNEL = "/* __global__ void k() {} */"
EMULATED = {"gpu": True, "emulate": True}


def test_a_cmake_project_with_folders_options_and_a_library(port_for):
    top = """
        project(My_App C)
        file(WRITE ${CMAKE_SOURCE_DIR}/generated.h "")
        foreach(name BUILD_TEST A_DOCS A_DISABLE_TESTS NO_HIP A_CUDA_TESTS)
          option(${name} "" OFF)
        endforeach()
        add_library(kernels SHARED kernels.c)
        add_executable(helper main.c)
        add_executable(optional EXCLUDE_FROM_ALL kernels.c)
        add_executable(${PROJECT_NAME} main.c)
        target_link_libraries(My_App PRIVATE kernels)
        set_target_properties(My_App PROPERTIES OUTPUT_NAME app RUNTIME_OUTPUT_DIRECTORY bin)
        add_subdirectory(third_party/fmt)
        if(BUILD_TEST)
          option(A_WITH_HIP "" OFF)
          enable_testing()
          add_subdirectory(tests)
        endif()
    """
    tests = """
        add_executable(unit ../kernels.c)
        add_test(NAME gpu COMMAND My_App ${CMAKE_CURRENT_SOURCE_DIR}/input)
        add_test(NAME usage COMMAND My_App --help)
        add_test(NAME device COMMAND $<TARGET_FILE:My_App> --size "4 {n}" WORKING_DIRECTORY /)
    """
    vendored = 'option(FMT_TEST "" OFF)\nadd_executable(tool ../../main.c)'
    port = port_for(
        {
            "CMakeLists.txt": top,
            "tests/CMakeLists.txt": tests,
            "third_party/fmt/CMakeLists.txt": vendored,
            "kernels.c": KERNEL,
            "main.c": "assert(1);",
        }
    )
    assert (port["id"], list(port["suites"])) == ("my-app", ["cpu", "gpu"])
    assert port["build"] == {"cmake": {"BUILD_TEST": True, "A_WITH_HIP": True}}
    assert port["bundle"] == {
        "programs": ["app", "helper"],
        "commands": [["app", "--size", "4 {{n}}"]],
        "on-wrong-results": "aborts",
    }


def test_a_librarys_bundle_holds_a_test_that_launches_a_kernel(port_for):
    top = """
        project(tf C)
        add_library(mine k.c)
        foreach(name cpu fill)
          add_executable(test_${name} ${name}.c)
          target_link_libraries(test_${name} mine)
        endforeach()
    """
    library = "int cpu() { return 0; }\nint fill(int n) { if (n) { k<<<1, 1>>>(); } }"
    mains = {f"{name}.c": f"int main() {{ return {name}(); }}" for name in ("cpu", "fill")}
    port = port_for({"CMakeLists.txt": top, "k.c": f"{KERNEL}\n{library}", **mains})
    assert (port["id"], port["bundle"]["programs"]) == ("my-tf", ["test_fill"])
    assert port["suites"] == {"program": {"run": ["./test_fill"], **EMULATED}}
    assert port["bundle"]["on-wrong-results"] == "exits"


def test_tests_with_no_sign_of_hip_make_no_gpu_suite(port_for):
    top = """
        project(app C)
        add_executable(app app.c)
        set_target_properties(app PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
        add_executable(parser parser.c)
        enable_testing()
        add_test(NAME parser COMMAND parser)
    """
    port = port_for({"CMakeLists.txt": top, "app.c": KERNEL, "parser.c": "int main() {}"})
    assert port["suites"] == {"cpu": {"ctest": {}}, "program": {"run": ["./bin/app"], **EMULATED}}


def test_the_program_comes_from_the_part_that_the_user_names(cli, port_for):
    files = {"CMakeLists.txt": "project(many C)\nadd_subdirectory(one)\nadd_subdirectory(two)"}
    for name in ("one", "two"):
        files |= {f"{name}/CMakeLists.txt": f"add_executable({name} k.c)", f"{name}/k.c": KERNEL}
    port = port_for(files, "two")
    assert port["suites"] == {"program": {"run": ["./two/two"], **EMULATED}}
    assert port["bundle"]["programs"] == ["two"]
    assert "two is a subproject" in cli.said and "these GPU programs: one\n" in cli.said


def test_tests_that_only_their_program_can_list(port_for):
    top = """
        project(found C)
        enable_testing()
        include(GoogleTest)
        add_executable(unit unit.c)
        gtest_discover_tests(unit DISCOVERY_MODE PRE_TEST)
    """
    assert {"cpu", "gpu"} <= port_for({"CMakeLists.txt": top, "unit.c": KERNEL})["suites"].keys()


def test_tests_that_the_build_will_list_are_judged_by_their_program(cli, port_for):
    top = """
        project(found C)
        enable_testing()
        include(GoogleTest)
        add_executable(unit_test unit.c)
        gtest_discover_tests(unit_test)
    """
    assert list(port_for({"CMakeLists.txt": top, "unit.c": KERNEL})["suites"]) == ["gpu"]
    assert "No suite runs" not in cli.said


def test_a_configure_that_fails_leaves_a_template(cli, port_for):
    port = port_for({"CMakeLists.txt": 'project(a NONE)\nmessage(FATAL_ERROR "Choose a MODEL")'})
    assert port["build"] == {"cmake": {}} and not {"suites", "bundle"} & port.keys()
    assert "plain template" in cli.said and "Choose a MODEL" in cli.said


def test_with_no_engine_it_writes_a_template(cli, tmp_path):
    write(cli.cwd / "CMakeLists.txt", "project(a NONE)")
    cli.env["PATH"] = tmp_path / "nothing"
    assert "no container engine answers" in cli("init").text
    assert "build: {cmake: {}}" in (cli.cwd / "rocm-ports.yaml").read_text()


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ({"CMakeLists.txt": "project(a NONE)", "pyproject.toml": "[tool.ruff]"}, "cmake"),
        ({"CMakeLists.txt": "", "pyproject.toml": "[build-system]", "tests/test_a.py": ""}, "pip"),
        ({"Makefile": "check: all"}, "run"),
        ({"-a b.hip": KERNEL}, "run"),
    ],
)
def test_each_kind_of_project(port_for, files, kind):
    assert kind in port_for(files)["build"]


def test_nothing_is_overwritten(cli):
    assert "has no CMakeLists.txt" in cli("init", "--ci", "github", status=2).text
    assert not list(cli.cwd.iterdir())
    mine = write(cli.cwd / "rocm-ports.yml", "gfx: gfx942")
    assert "is left as it is" in cli("init", status=2).text
    cli("init", "--ci", "github")
    [workflow] = cli.cwd.glob(".github/workflows/*")
    write(workflow, "mine")
    assert "is left as it is" in cli("init", "--ci", "github", status=2).text
    assert (mine.read_text(), workflow.read_text()) == ("gfx: gfx942", "mine")


def test_a_write_that_fails_leaves_no_file_in_the_way(cli):
    def allow_no_bytes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    makefile = write(cli.cwd / "Makefile")
    cli("init", "--ci=github", status=3, preexec_fn=allow_no_bytes)
    assert [path for path in cli.cwd.rglob("*") if path.is_file()] == [makefile]
    cli("init", "--ci=github")


@pytest.mark.parametrize(("more", "audit"), [({}, False), ({"a/b.hip": KERNEL}, None)])
def test_a_package_is_audited_unless_it_has_no_code_for_a_gpu(port_for, more, audit):
    assert port_for({"pyproject.toml": "[build-system]", **more}).get("audit") is audit
