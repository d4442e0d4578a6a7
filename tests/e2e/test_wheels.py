"""pip builds on the host: what their tests can import, and how their requirements are fetched."""

import os
import sysconfig
from pathlib import Path

import pytest

from tests.helpers.wheels import offer
from tests.support import BIN, outcomes, write

BACKEND = """
    import zipfile
    from pathlib import Path

    def get_requires_for_build_wheel(config_settings=None):
        return Path("asked.txt").read_text().split()

    def build_wheel(folder, config_settings=None, metadata_directory=None):
        for name in get_requires_for_build_wheel():
            __import__(name)
        with zipfile.ZipFile(f"{folder}/app-1-py3-none-any.whl", "w") as wheel:
            for path in Path("shipped.txt").read_text().split():
                wheel.write(path, path.removeprefix("src/"))
            for name, text in {
                "METADATA": "Metadata-Version: 2.1\\nName: app\\nVersion: 1\\n",
                "WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
                "entry_points.txt": "[console_scripts]\\napp-tool = flat:main\\n",
                "RECORD": "",
            }.items():
                wheel.writestr(f"app-1.dist-info/{name}", text)
        return "app-1-py3-none-any.whl"
"""
PYPROJECT = """
    [build-system]
    requires = %s
    build-backend = "backend"
    backend-path = ["."]
    [tool.pytest.ini_options]
    pythonpath = ["src", "."]
    python_files = ["test_*.py", "check_*.py"]
"""
ONLY_THE_WHEEL = """
import os, sys
import flat, nested, src.nested, used_by_flat
for module in (flat, nested, src.nested):
    assert module.__file__.startswith(sys.prefix), module
assert os.environ["VIRTUAL_ENV"] == sys.prefix
for code in (
    *("import flat.forgotten", "import nested.forgotten", "import forgotten_in_src"),
    *("flat.needs_a_module()", "flat.needs_its_tests()", "flat.needs_by_name()"),
):
    try:
        exec(code)
    except ImportError:
        continue
    raise AssertionError(code)
"""
SOURCE = {
    "flat/__init__.py": """
        import importlib
        def main(): pass
        def needs_a_module(): import used_by_flat
        def needs_its_tests(): from .tests import near
        def needs_by_name(): importlib.import_module("flat.tests.unused")
    """,
    "flat/doctested.py": '"""\n>>> import sys; __file__.startswith(sys.prefix)\nTrue\n"""',
    "flat/old.py": "import warnings; warnings.warn('old', stacklevel=2)",
    "flat/forgotten/__init__.py": "X = 1",
    "flat/conftest.py": "import pytest\n@pytest.fixture\ndef two(): return 2",
    "flat/golden/a.txt": "",
    "flat/test_shipped.py": """
        import pathlib, pytest
        HERE = pathlib.Path(__file__).parent
        @pytest.mark.parametrize("name", [file.name for file in HERE.glob("golden/*")])
        def test_it(two, name): assert two == 2
    """,
    "flat/checks/__init__.py": "",
    "flat/checks/check_it.py": "class TestIt:\n    def test_it(self): pass",
    "flat/tests/__init__.py": "",
    "flat/tests/near.py": "def three(): return 3",
    "flat/tests/unused.py": "",
    "flat/tests/test_inside.py": """
        import multiprocessing, pathlib, sys, pytest
        from .. import doctested, needs_its_tests
        from . import near
        def test_it(two):
            assert (pathlib.Path(__file__).parents[2] / "shipped.txt").exists()
            assert doctested.__file__.startswith(sys.prefix)
            assert not pathlib.Path(doctested.__file__).with_name("tests").exists()
            pytest.raises(ImportError, needs_its_tests)
            with pytest.raises(ImportError, match="flat.forgotten is in the source, but not in"):
                from .. import forgotten
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.apply_async(near.three).get(60) == 3
    """,
    "used_by_flat.py": "",
    "src/nested/__init__.py": "",
    "src/nested/forgotten.py": "",
    "src/nested/tests/__init__.py": "",
    "src/nested/tests/test_unit.py": """
        import sys, unittest, nested
        class Inner(unittest.TestCase):
            def test_it(self): assert nested.__file__.startswith(sys.prefix)
    """,
    "src/forgotten_in_src.py": "",
    "top_helper.py": "",
    "check.py": ONLY_THE_WHEEL,
    "tests/__init__.py": "",
    "tests/helper.py": "",
    "tests/test_outside.py": """
        import subprocess, sys, unittest
        import top_helper
        from . import helper
        class Children(unittest.TestCase):
            def test_python(self): subprocess.check_call([sys.executable, "-c", "import check"])
            def test_script(self): subprocess.check_call(["app-tool"])
    """,
    "tests/warns.py": "def test_it(): import flat.old",
    "tests/by_path.py": """
        import importlib.util, os, sys
        def test_it():
            spec = importlib.util.spec_from_file_location("flat.doctested", os.environ["FILE"])
            assert importlib.util.module_from_spec(spec).__file__.startswith(sys.prefix)
    """,
    "conftest.py": "collect_ignore = ['flat/forgotten', 'flat/old.py']",
    "shipped.txt": """
        flat/__init__.py flat/doctested.py flat/old.py flat/test_shipped.py src/nested/__init__.py
    """,
}
SUITES = """
    ports:
      - id: app
        source: .
        build: {pip: ["{source}"], requires: [pytest-xdist]}
        suites:
          workers: {pytest: [-n1, --doctest-modules, tests/test_outside.py, flat, src/nested/tests]}
          importlib: {pytest: [--import-mode=importlib, --doctest-modules, flat]}
          pyargs: {pytest: [--pyargs, nested]}
          by-hand: {run: [pytest, --doctest-modules, flat/doctested.py], cwd: "{source}"}
          unittest: {run: [python, -m, unittest, tests.test_outside], cwd: "{source}"}
          discover: {run: [python, -m, unittest, discover, -s, src], cwd: "{source}", expect: Ran 1}
          script: {run: [python, "{source}/check.py"]}
          in-the-build: {run: [python, -c, "import flat.forgotten"], cwd: "{build}"}
          warns: {pytest: [tests/warns.py], env: {PYTHONWARNINGS: "error:old::tests.warns"}}
          by-path: {pytest: [tests/by_path.py], env: {FILE: "{build}/flat/doctested.py"}}
"""


@pytest.fixture
def app(toy):
    def make(port, files, requires=(), asks=()):
        made = {"rocm-ports.yaml": port, "backend.py": BACKEND, "asked.txt": " ".join(asks)}
        for name, text in {**made, "pyproject.toml": PYPROJECT % [*requires], **files}.items():
            write(toy.cwd / name, text)
        return toy

    return make


def test_a_wheels_tests_see_only_the_installed_wheel(app):
    passing = ["workers", "importlib", "pyargs", "unittest", "discover", "script", "by-path"]
    passing += ["by-hand"]
    failing = ["warns", "in-the-build"]
    cells = app(SUITES, SOURCE).cells("app.test", "--suite", ",".join(passing + failing), status=1)
    expected = dict.fromkeys(passing, "passed") | dict.fromkeys(failing, "failed")
    assert outcomes(cells) == expected, {name: cell["reason"] for name, cell in cells.items()}
    names = {name: {case["name"] for case in cell["cases"]} for name, cell in cells.items()}
    assert names["importlib"] == {
        "flat.doctested",
        "flat.test_shipped.test_it[a.txt]",
        "flat.checks.check_it.TestIt.test_it",
        "flat.tests.test_inside.test_it",
    }
    assert names["pyargs"] == {"src.nested.tests.test_unit.Inner.test_it"}
    outside = {f"tests.test_outside.Children.test_{name}" for name in ("python", "script")}
    assert names["workers"] == names["importlib"] | names["pyargs"] | outside
    assert "UserWarning: old" in cells["warns"]["cases"][0]["message"]


def test_requirements_are_resolved_on_each_run_and_only_an_outage_is_infrastructure(app, server):
    port = 'ports: [{id: app, source: ., build: {pip: ["{source}"]}}]'
    cli = app(port, {"shipped.txt": ""}, requires=["declared"], asks=["asked"])
    cli.env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_INDEX_URL": f"{server.url}/simple"}

    def build(*flags, status=0):
        argv = "app.build", "--suite=build", "--env=PIP_RETRIES=0", *flags
        cell = cli.cells(*argv, status=status)["build"]
        return cell["reason"] if status else (cli.record()["folder"] / cell["log"]).read_text()

    assert "Run `rocm-ports fetch` first" in build("--offline", status=3)
    assert "cannot meet the requirements" in build(status=1)
    offer(server, "declared", 1)
    offer(server, "asked", 1)
    server.faults["/simple/declared/"] = [503]
    assert "Check the network" in build(status=3)
    server.faults["/declared-1-py3-none-any.whl"] = ["cut"] * 9
    assert "Check the network" in build(status=3)
    server.faults.clear()

    assert "Cached: " not in build()
    server.requests.clear()
    assert "Cached: " in build("--offline") and not server.requests
    offer(server, "asked", 2, "raise ImportError('the new version is broken')")
    assert "the new version is broken" in build(status=1)


@pytest.mark.extended
def test_what_the_system_has_is_not_downloaded(app, server, tmp_path):
    """The user's own site-packages stand for an image's, since the same switch shows both."""
    port = """
        ports:
          - id: app
            source: .
            build: {pip: ["{source}"], requires: [there, lacking], system-packages: true}
    """
    cli = app(port, {"shipped.txt": ""})
    place = sysconfig.get_path("purelib", "posix_user", {"userbase": tmp_path / "user"})
    write(Path(place, "there-1.dist-info/METADATA"), "Name: there\nVersion: 1")
    offer(server, "lacking", 1)
    cli.env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_INDEX_URL": f"{server.url}/simple"}
    cli.env["PATH"] = f"{BIN}:{os.environ['PATH']}"
    cli("app.build", "--suite=build", f"--env=PYTHONUSERBASE={tmp_path}/user")
    assert {path for path, _ in server.requests} == {
        "/simple/lacking/",
        "/lacking-1-py3-none-any.whl",
    }
