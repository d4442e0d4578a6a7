"""pytest runs as a project would run it, and all that decides its status is accounted for."""

import json

import pytest

from tests.support import BIN, write

PORT = """
    import sys
    from rocmports.api import Offer, Port, Suite, run_pytest

    def suite(folder, *arguments):
        def steps(job):
            source = job.source()
            cwd, needs = source.path / folder, [source.step]
            yield run_pytest(job, *arguments, cwd=cwd, needs=needs, python=sys.executable)
        return Suite(steps)

    PORT = Port(id="own", suites={name: suite(*words) for name, words in %s.items()})
"""
KNOWN = "def test_good(): pass\ndef test_known(): assert False"


@pytest.fixture
def project(toy):
    def make(suites, files):
        write(toy.cwd / "own.py", PORT % json.dumps(suites))
        write(toy.cwd / "rocm-ports.yaml", "ports: [own.py]\nsource: source")
        for name, text in files.items():
            write(toy.cwd / "source" / name, text)
        return toy

    return make


def cases(cell):
    return {case["name"]: case["outcome"] for case in cell["cases"]}


def test_tests_get_the_cache_the_working_folder_and_an_activated_environment(project):
    tests = f"""
        import os, shutil, subprocess, sys
        def test_cache(cache): cache.set("a/b", 1)
        def test_folder(): import at_the_top
        def test_activated():
            assert os.environ["VIRTUAL_ENV"] == sys.prefix
            assert shutil.which("pytest") == "{BIN}/pytest"
        def test_children_see_nothing_of_ours():
            assert subprocess.call([sys.executable, "-c", "import rocmports_pytest"])
    """
    files = {"tests/test_a.py": tests, "at_the_top.py": ""}
    own = project({"unit": [".", "--junitxml=its-own.xml"]}, files)
    assert [*cases(own.cells("own.test")["unit"]).values()] == ["passed"] * 4


def test_an_expected_failure_excuses_no_other_cause_of_the_status(project):
    hook = "def pytest_sessionfinish(session, exitstatus):\n    session.exitstatus = "
    coverage = """
        import pytest
        @pytest.hookimpl(wrapper=True)
        def pytest_runtestloop(session):  # As pytest-cov's --cov-fail-under does.
            result = yield
            session.testsfailed += 1
            return result
    """
    conftests = {"hook": hook + "1", "coverage": coverage, "echo": hook + "exitstatus"}
    files = {f"{name}/conftest.py": text for name, text in conftests.items()}
    files |= {f"{name}/test_a.py": KNOWN for name in conftests}
    suites = {"hook": ["hook"], "coverage": ["coverage"], "echo": ["echo", "-x"]}
    own = project(suites, files)
    write(own.cwd / "rocm-ports-expected.yaml", "expected: [{test: '*_known', reason: known}]")
    cells = own.cells("own.test", status=1)
    assert cells.pop("echo")["outcome"] == "expected-failure"
    for cell in cells.values():
        assert cases(cell)["test_a.test_known"] == "expected-failure"
        assert "a cause other than the expected failures" in cell["reason"]


def test_an_expected_failure_excuses_its_own_fixture_and_no_shared_one(project):
    tests = """
        import pytest
        @pytest.fixture(scope="%s")
        def memory():
            yield
            raise OSError("leaked")
        def test_known(memory): assert False
    """
    files = {f"{scope}/test_a.py": tests % scope for scope in ("function", "session")}
    own = project({"own": ["function"], "shared": ["session", "-n1"]}, files)
    write(own.cwd / "rocm-ports-expected.yaml", "expected: [{test: '*_known', reason: known}]")
    cells = own.cells("own.test", status=1)
    assert cells["own"]["outcome"] == "expected-failure"
    assert "leaked" in cells["own"]["cases"][0]["message"]
    assert "session fixture memory failed on teardown: OSError: leaked" in cells["shared"]["reason"]


def test_named_tests_are_selected_exactly_however_many_and_with_xdist(project):
    tests = """
        import pytest
        class TestGroup:
            @pytest.mark.parametrize("word", [*range(1200), "a or (b", "x::y/z.py"])
            def test_one(self, word): pass
        def test_one(): assert False
        def test_a(): pass
        def test_a_too(): assert False
    """
    own = project({"unit": [".", "-n1"]}, {"test_a.py": tests})
    words = [*range(1100), "a or (b", "x::y/z.py"]
    names = ["test_a", *(f"test_a.TestGroup.test_one[{word}]" for word in words)]
    cell = own.cells("own.test", *(f"--test={name}" for name in names))["unit"]
    assert cases(cell) == dict.fromkeys(names, "passed")


def test_a_crashed_worker_that_ends_the_run_is_an_early_stop(project):
    tests = "import os\ndef test_known(): os._exit(1)\ndef test_never(): assert False"
    own = project({"unit": [".", "-n1", "--max-worker-restart=0"]}, {"test_a.py": tests})
    write(own.cwd / "rocm-ports-expected.yaml", "expected: [{test: '*_known', reason: known}]")
    assert "stopped early (a worker crashed)" in own.cells("own.test", status=1)["unit"]["reason"]
