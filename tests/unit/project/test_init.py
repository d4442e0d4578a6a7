"""What `init` makes of a project's files."""

from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rocmports.errors import BadInput
from rocmports.project import loading
from rocmports.project.init import cmake_project, writing
from tests.support import write

KERNEL = "__global__ void k() {}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def port_for(files):
    Path("rocm-ports.yaml").unlink(missing_ok=True)
    for name, text in files.items():
        write(Path(name), text)
    writing.init("7.2", "", taken=["tf"])
    assert loading.beside([])[0].load().suites
    return yaml.safe_load(Path("rocm-ports.yaml").read_text())["ports"][0]


def test_a_cmake_project_with_folders_variables_and_a_library():
    top = """
        project(My_App LANGUAGES CXX HIP) # add_executable(commented out.c)
        option(APP_BUILD_TESTS "Build (some) tests" OFF)
        option(APP_DOCS "" OFF)
        add_library(kernels SHARED kernels.hip)
        add_executable(helper helper.c)
        ADD_EXECUTABLE(${PROJECT_NAME} main.cpp)
        target_link_libraries(${PROJECT_NAME} PRIVATE kernels)
        set_target_properties(My_App PROPERTIES OUTPUT_NAME app)
        add_subdirectory(tests)
    """
    tests = """
        add_executable(unit unit.hip)
        add_test(NAME gpu COMMAND My_App ${CMAKE_CURRENT_SOURCE_DIR}/input)
        add_test(NAME usage COMMAND My_App --help)
        add_test(NAME device COMMAND $<TARGET_FILE:My_App> --size "4 {n}" WORKING_DIRECTORY /)
    """
    files = {"CMakeLists.txt": top, "tests/CMakeLists.txt": tests, "tests/unit.hip": KERNEL}
    port = port_for(files | {"kernels.hip": KERNEL, "main.cpp": "assert(1);"})
    assert (port["id"], port["build"]) == ("my-app", {"cmake": {"APP_BUILD_TESTS": True}})
    assert port["bundle"] == {
        "programs": ["app", "helper"],
        "commands": [["app", "--size", "4 {{n}}"]],
        "on-wrong-results": "aborts",
    }
    assert list(port["suites"]) == ["cpu", "gpu"]


@pytest.mark.parametrize(
    "tests",
    [
        "foreach(t cpu fill)\n check(${t})\n endforeach()",
        "set(ALL cpu fill)\n foreach(t IN LISTS ALL)\n check(${t})\n endforeach()",
    ],
)
def test_a_librarys_bundle_holds_a_test_that_launches_a_kernel(tests):
    helper = """
        function(check name)
          add_executable(test_${name} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp)
          target_link_libraries(test_${name} mine)
          add_test(NAME ${name} COMMAND test_${name})
        endfunction()
    """
    library = "int cpu() { return 0; }\nint fill(int n) { if (n) { k<<<1, 1>>>(); } }"
    files = {
        "CMakeLists.txt": "add_library(mine k.hip)\ninclude(Helper)\nadd_subdirectory(tests)",
        "cmake/Helper.cmake": helper,
        "k.hip": f"{KERNEL}\n{library}",
        "tests/CMakeLists.txt": tests,
        "tests/cpu.cpp": "int main() { return cpu(); }",
        "tests/fill.cpp": "int main() { return fill(1); }",
    }
    assert port_for(files)["bundle"]["programs"] == ["test_fill"]


def test_only_the_projects_own_options_for_hip_and_tests_are_turned_on():
    names = "BUILD_TEST", "A_WITH_HIP", "A_DISABLE_TESTS", "NO_HIP", "A_CUDA_TESTS"
    options = "".join(f'option({name} "" OFF)\n' for name in names)
    files = {
        "CMakeLists.txt": f"{options}add_subdirectory(third_party/fmt)",
        "third_party/fmt/CMakeLists.txt": 'option(FMT_TEST "" OFF)',
    }
    assert list(port_for(files)["build"]["cmake"]) == ["BUILD_TEST", "A_WITH_HIP"]


def test_a_function_that_calls_itself_is_not_followed_for_ever():
    text = "function(f)\nf()\nf()\nendfunction()\nproject(a)\nf()"
    assert port_for({"CMakeLists.txt": text})["id"] == "a"


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ({"CMakeLists.txt": "project(tf)", "pyproject.toml": "[tool.ruff]"}, "cmake"),
        ({"CMakeLists.txt": "", "pyproject.toml": "[build-system]", "tests/test_a.py": ""}, "pip"),
        ({"Makefile": "check: all"}, "run"),
        ({"-a b.hip": KERNEL}, "run"),
    ],
)
def test_each_kind_of_project(files, kind):
    assert kind in port_for(files)["build"]


def test_nothing_is_overwritten():
    with pytest.raises(BadInput, match=r"has no CMakeLists\.txt"):
        writing.init("7.2", "github", taken=[])
    assert not list(Path().iterdir())
    mine = write(Path("rocm-ports.yml"), "gfx: gfx942")
    with pytest.raises(BadInput, match="is left as it is"):
        writing.init("7.2", "", taken=[])
    assert writing.init("7.2", "github", taken=[]).files == [writing.WORKFLOW]
    write(writing.WORKFLOW, "mine")
    with pytest.raises(BadInput, match="is left as it is"):
        writing.init("7.2", "github", taken=[])
    assert (mine.read_text(), writing.WORKFLOW.read_text()) == ("gfx: gfx942", "mine")


COMMANDS = [
    "project",
    "set",
    "foreach",
    "endforeach",
    "function",
    "endfunction",
    "a",
    "include",
    "option",
    "add_subdirectory",
    "add_executable",
    "add_test",
    "install",
]
WORDS = st.sampled_from(["a", "k.hip", ".", "${a}", "NAME", "TARGETS", "a_HIP"]) | st.text(
    max_size=4
)


@given(st.lists(st.tuples(st.sampled_from(COMMANDS), st.lists(WORDS, max_size=4)), max_size=6))
def test_any_cmake_file_gives_a_port_that_loads(calls):
    text = "\n".join(f"{name}({' '.join(words)})" for name, words in calls)
    assert port_for({"CMakeLists.txt": text, "k.hip": KERNEL})["id"]


def test_quotes_comments_and_brackets():
    text = '#[[ a(b) ]]\nIF((A OR B) AND "c )") # d()\n'
    assert list(cmake_project.commands(text)) == [("if", ["A", "OR", "B", "AND", "c )"])]
