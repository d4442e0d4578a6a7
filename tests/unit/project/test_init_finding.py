"""Which folder `init` takes for the project, and which for the source."""

import pytest

from rocmports.errors import BadInput
from rocmports.project.init import finding
from rocmports.project.init.draft import Question
from tests.support import commit, git, write

CMAKE = "cmake_minimum_required(VERSION 3.21)\nproject(a CXX)\n"
HIP = f"{CMAKE}enable_language(HIP)\n"
PART = {"CMakeLists.txt": HIP, "a/CMakeLists.txt": "add_benchmark(a)"}


@pytest.fixture
def found(tmp_path, monkeypatch):
    """Returns the source, the project's folder and its kind, from a folder of a new repository."""

    def find(files, start=".", *, prepare=commit):
        top = tmp_path / "repo"
        for name, text in files.items():
            write(top / name, text)
        prepare(top)
        (top / start).mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(top / start)
        place, drafter = finding.find(None)
        source = place.top.relative_to(top).as_posix()
        return source, place.subfolder, getattr(drafter, "func", drafter).__module__.split(".")[3]

    return find


@pytest.mark.parametrize(
    ("files", "start", "folder", "kind"),
    [
        ({"src/Makefile": ""}, ".", "src", "make_project"),
        ({"a-cpu/CMakeLists.txt": CMAKE, "b/CMakeLists.txt": HIP}, ".", "b", "cmake"),
        ({"CMakeLists.txt": HIP, "x/y/CMakeLists.txt": HIP}, "x/y", "x/y", "cmake"),
        ({"CMakeLists.txt": HIP, "src/CMakeLists.txt": "add_library(a)"}, "src", ".", "cmake"),
        ({"CMakeLists.txt": HIP, "src/a.hip": ""}, "src", ".", "cmake"),
        ({"Makefile": "docs:\n\tdoxygen", "lib/CMakeLists.txt": HIP}, ".", "lib", "cmake"),
        ({"third_party/x/CMakeLists.txt": HIP, "py/setup.py": ""}, ".", "py", "python_project"),
        ({"CMakeLists.txt": HIP, "pyproject.toml": "[build-system]"}, ".", ".", "cmake"),
        ({"CMakeLists.txt": HIP, "setup.py": "import skbuild"}, ".", ".", "python_project"),
        ({"CMakeLists.txt": HIP, "setup.py": "# Run cmake.\nhas_ext_modules"}, ".", ".", "cmake"),
        ({"CMakeLists.txt": HIP, "setup.py": "Extension('a', sources=[])"}, ".", ".", "cmake"),
        ({"CMakeLists.txt": HIP, "setup.py": "Extension('a', [b])"}, ".", ".", "python_project"),
        ({**PART, "a/Makefile": "CC = hipcc"}, "a", "a", "make_project"),
        ({**PART, "a/Makefile": "# CMAKE generated file\nall: ; $(MAKE)"}, "a", ".", "cmake"),
        ({"docs/a.md": "", "src/a.hip": ""}, "docs", "src", "loose_files"),
    ],
)
def test_the_whole_repository_is_the_source(found, files, start, folder, kind):
    assert found(files, start) == (".", folder, kind)


def test_several_projects_are_a_question(found):
    with pytest.raises(Question) as raised:
        found({"a/CMakeLists.txt": HIP, "b/hip/Makefile": "CXX = hipcc", "c/Makefile": ""})
    assert raised.value.choices == ["b/hip", "a"]


def test_no_project_is_bad_input(found):
    with pytest.raises(BadInput, match="name its folder"):
        found({"README.md": ""})


def test_outside_git_the_source_holds_what_the_project_names(found):
    files = {"x/y/CMakeLists.txt": f"{HIP}include(../../Common/a.cmake)", "Common/a.cmake": ""}
    assert found(files, "x/y", prepare=str) == (".", "x/y", "cmake")


def test_a_repository_with_no_commit_is_the_source(found):
    files = {"app/CMakeLists.txt": HIP}
    assert found(files, "app", prepare=lambda top: git(top, "init", "-q"))[0] == "."


def test_a_repository_that_ignores_the_project_is_not_its_source(found):
    files = {".gitignore": "/work", "Makefile": "", "work/CMakeLists.txt": HIP}
    assert found(files, "work") == ("work", ".", "cmake")
