"""The printed command runs the tests that failed, whatever their names hold."""

import json
import re
import shlex

import pytest

from tests.helpers.yaml_project import Project
from tests.support import COMMAND

NAMES = ['it\'s "so"', "a.*(b)|[c]+", "--help", "$HOME `x` !y", "a,b=c", "größe", "app.test", "a;b"]


@pytest.fixture
def app(tmp_path):
    return Project(tmp_path)


def repeated(app):
    """Paste the printed command into bash, and return the tests of both runs."""
    line = re.search(r"repeat: rocm-ports (.*)", app.cli("app.test", "--suite=s", status=1).stdout)
    (first,) = app.cli.record()["cells"]
    pasted = f"{shlex.join(COMMAND)} {line[1]} --json"
    (second,) = json.loads(app.cli("-c", pasted, program=["bash"], status=1).stdout)["cells"]
    failed = [case["name"] for case in first["cases"] if case["outcome"] == "failed"]
    assert {case["name"]: case["outcome"] for case in second["cases"]} == dict.fromkeys(
        failed, "failed"
    )
    assert not any("not found" in case["message"] for case in second["cases"])
    return failed


def test_ctest(app):
    tests = "".join(f"add_test(NAME [=[{name}]=] COMMAND false)\n" for name in NAMES)
    ran = app.top / "ran"
    start = "cmake_minimum_required(VERSION 3.21)\nproject(a NONE)\nenable_testing()\n"
    app.put("CMakeLists.txt", f'{start}{tests}add_test(ab sh -c "echo x >>{ran}")')
    app.port({"cmake": {}}, s={"ctest": {}})
    assert repeated(app) == NAMES and ran.read_text() == "x\n"


def test_pytest(app):
    ran, names = app.top / "ran", [*NAMES, "a::b/c.py", "two\nlines"]
    tests = f"""
        import pytest

        @pytest.mark.parametrize("name", {names!a})
        def test_a(name):
            assert False

        def test_a_too():
            open({str(ran)!r}, "a").write("x")
    """
    app.put("my tests/test_a.py", tests)
    app.port(s={"pytest": []})
    assert len(repeated(app)) == len(NAMES) + 2 and ran.read_text() == "x"


def passes_once_mended(app, fault):
    """Fail while the file `fault` exists, remove it, and paste the printed command."""
    fault.touch()
    line = re.search(r"repeat: rocm-ports (.*)", app.cli("app.test", "--suite=s", status=1).stdout)
    fault.unlink()
    return app.cli.cells(*shlex.split(line[1]))["s"]["outcome"] == "passed"


def test_a_file_that_pytest_cannot_import(app):
    fault = app.top / "fault"
    app.put("test_it.py", f"import os\nassert not os.path.exists({str(fault)!r})\ndef test(): pass")
    app.port(s={"pytest": []})
    assert passes_once_mended(app, fault)


def test_what_gtest_runs_around_its_tests(app):
    tests = f"""
        #include <gtest/gtest.h>
        #define CHECK(name) EXPECT_NE(0, access("{app.top}/" name, F_OK))
        struct S : testing::Test {{ static void TearDownTestSuite() {{ CHECK("suite"); }} }};
        struct E : testing::Environment {{ void SetUp() override {{ CHECK("program"); }} }};
        auto* e = testing::AddGlobalTestEnvironment(new E);
        TEST_F(S, a) {{}}
    """
    app.put("t.cpp", tests)
    app.port({"run": [["g++", "t.cpp", "-o", "t", "-lgtest_main", "-lgtest"]]}, s={"gtest": ["t"]})
    assert passes_once_mended(app, app.top / "suite")
    assert passes_once_mended(app, app.top / "program")


def test_gtest(app):
    ran = app.top / "ran"
    tests = f"""
        #include <gtest/gtest.h>
        struct A : testing::Test {{ void TestBody() override {{ FAIL(); }} }};
        TEST(S, a) {{ system("echo x >>{ran}"); }}
        int main(int count, char** words) {{
          testing::InitGoogleTest(&count, words);
          for (auto name : {{"a/0", "a-b:c", "it's $x", "a<int, 2>"}})
            testing::RegisterTest("In/P", name, nullptr, nullptr, "", 1, [] {{ return new A; }});
          return RUN_ALL_TESTS();
        }}
    """
    app.put("t.cpp", tests)
    app.port({"run": [["g++", "t.cpp", "-o", "my t", "-lgtest"]]}, s={"gtest": ["my t"]})
    assert len(repeated(app)) == 4 and ran.read_text() == "x\n"
