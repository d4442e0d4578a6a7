"""pip builds on the host: what their tests can import, and how their requirements are fetched."""

import io
import os
import sysconfig
import zipfile
from pathlib import Path

import pytest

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
"""
ONLY_THE_WHEEL = """
import importlib.util, os, sys
import flat, nested
assert flat.__file__.startswith(sys.prefix) and nested.__file__.startswith(sys.prefix)
assert os.environ["VIRTUAL_ENV"] == sys.prefix
for name in ("flat.forgotten", "nested.forgotten", "used_by_flat", "forgotten_in_src"):
    assert not importlib.util.find_spec(name), name
"""
SOURCE = {
    "flat/__init__.py": "def main(): pass\ndef lazy(): import used_by_flat",
    "flat/doctested.py": '"""\n>>> 1 + 1\n2\n"""',
    "flat/forgotten/__init__.py": "",
    "flat/forgotten.txt": "",
    "flat/conftest.py": "import pytest\n@pytest.fixture\ndef two(): return 2",
    "flat/test_shipped.py": "def test_it(two): assert two == 2",
    "flat/tests/__init__.py": "",
    "flat/tests/near.py": "",
    "flat/tests/test_inside.py": """
        import importlib.util, pathlib
        import flat
        from . import near
        def test_it(two):
            assert not importlib.util.find_spec("flat.forgotten")
            assert not pathlib.Path(flat.__file__).with_name("forgotten.txt").exists()
    """,
    "used_by_flat.py": "",
    "src/nested/__init__.py": "",
    "src/nested/forgotten.py": "",
    "src/forgotten_in_src.py": "",
    "conftest.py": "import flat",
    "top_helper.py": "",
    "check.py": ONLY_THE_WHEEL,
    "tests/__init__.py": "",
    "tests/helper.py": "",
    "tests/test_outside.py": """
        import subprocess, sys, unittest
        import check, top_helper
        from . import helper
        class Children(unittest.TestCase):
            def test_python(self): subprocess.check_call([sys.executable, "-c", "import check"])
            def test_script(self): subprocess.check_call(["app-tool"])
    """,
    "tests/warns.py": "import warnings\ndef test_it(): warnings.warn('old')",
    "tests/by_path.py": """
        import importlib.util, os, sys
        def test_it():
            spec = importlib.util.spec_from_file_location("flat.doctested", os.environ["FILE"])
            sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    """,
    "shipped.txt": "flat/__init__.py flat/doctested.py flat/test_shipped.py src/nested/__init__.py",
}
SUITES = """
    ports:
      - id: app
        source: .
        build: {pip: ["{source}"], requires: [pytest-xdist]}
        suites:
          workers: {pytest: [-n1, --doctest-modules, tests/test_outside.py, flat]}
          importlib: {pytest: [--import-mode=importlib, tests, flat]}
          unittest: {run: [python, -m, unittest, tests.test_outside], cwd: "{source}"}
          script: {run: [python, "{source}/check.py"]}
          in-the-build: {run: [python, check.py], cwd: "{build}"}
          warns: {pytest: [tests/warns.py], env: {PYTHONWARNINGS: "error:old"}}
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
    passing = ["workers", "importlib", "unittest", "script", "in-the-build"]
    suites = ",".join([*passing, "warns", "by-path"])
    cells = app(SUITES, SOURCE).cells("app.test", "--suite", suites, status=1)
    failing = dict.fromkeys(["warns", "by-path"], "failed")
    assert outcomes(cells) == dict.fromkeys(passing, "passed") | failing, cells
    assert {case["name"] for case in cells["workers"]["cases"]} == {
        "tests.test_outside.Children.test_python",
        "tests.test_outside.Children.test_script",
        "flat.doctested",
        "flat.test_shipped.test_it",
        "flat.tests.test_inside.test_it",
    }
    assert "UserWarning: old" in cells["warns"]["cases"][0]["message"]
    assert "flat.doctested came from" in cells["by-path"]["reason"]


def offer(server, name, version, code=""):
    """Make this the one version of a package on the server's index."""
    file, data = f"{name}-{version}-py3-none-any.whl", io.BytesIO()
    with zipfile.ZipFile(data, "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{name}.py", code)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{info}/METADATA", metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    server.files[f"/{file}"] = data.getvalue()
    server.files[f"/simple/{name}/"] = f'<!DOCTYPE html><a href="/{file}">{file}</a>'.encode()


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

    assert "Reused" not in build()
    server.requests.clear()
    assert "Reused" in build("--offline") and not server.requests
    offer(server, "asked", 2, "raise ImportError('the new version is broken')")
    assert "exited with status 1" in build(status=1)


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
