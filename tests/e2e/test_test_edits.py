"""What a pip port makes again after an edit. The verdict must be that of an empty cache."""

import pytest

from tests.helpers.wheels import offer, only_from, project
from tests.support import commit, git, write

PORT = """
    ports:
      - id: app
        source: .
        build: {pip: ["{source}"]}
        suites:
          unit: {run: [python, "%s/tests/test_it.py"]}
"""
BUILD = """
    import subprocess
    files["app.py"] = open("app.py").read()
    files["shipped.py"] = open("tests/test_shipped.py").read()
    subprocess.check_call(["cp", "--reflink=auto", "tests/table.py", "copied"])
    files["table.py"] = open("copied").read()
"""
ALL = {"build", "install the wheels"}


@pytest.fixture
def app(toy, server):
    offer(server, "pytest", 8)
    toy.env |= only_from(server)
    project(toy.cwd, BUILD)
    write(toy.cwd / "rocm-ports.yaml", PORT % "{source}")
    write(toy.cwd / ".gitignore", "runs")
    for name in ("app.py", "tests/test_it.py", "tests/test_shipped.py", "tests/table.py"):
        write(toy.cwd / name, "X = 1")
    return toy


def made_after(cli, edits, *flags, status=0):
    """Edit files, run the suite, and return the steps that made a build or an environment."""
    for name, text in edits.items():
        write(cli.cwd / name, text)
    cli("app.test", "--suite=unit", *flags, status=status)
    logs = cli.record()["folder"].rglob("*.log")
    texts = {path: path.read_text() for path in logs}
    kinds = {"build": " wheel --verbose", "install the wheels": "Imported only from"}
    kinds["requirements"] = "install.txt"
    return {kind for kind, sign in kinds.items() if any(sign in text for text in texts.values())}


def test_only_what_the_build_opened_makes_it_run_again(app):
    assert made_after(app, {}) == ALL | {"requirements"}
    assert made_after(app, {"tests/test_it.py": "import app; assert app.X == 2"}, status=1) == set()
    assert made_after(app, {"app.py": "X = 2"}) == ALL
    uses_both = "import shipped, table; assert (shipped.X, table.X) == (2, 3)"
    edits = {"tests/test_it.py": uses_both, "tests/test_shipped.py": "X = 2"}
    assert made_after(app, edits, status=1) == ALL
    assert made_after(app, {"tests/table.py": "X = 3"}) == ALL


def test_git_counts_only_for_a_build_that_asks_it(app):
    commit(app.cwd)
    made_after(app, {})
    write(app.cwd / "tests/test_it.py", "X = 22")
    commit(app.cwd)
    assert made_after(app, {}) == set()

    describes = "subprocess.getoutput('git describe --tags --dirty=+dirty')"
    write(app.cwd / "build.py", f"import subprocess; version = {describes}")
    check = "import importlib.metadata as m; assert m.version('app') == %r"
    write(app.cwd / "tests/test_it.py", check % "1")
    git(commit(app.cwd), "tag", "1")
    assert made_after(app, {}) == ALL
    assert made_after(app, {"tests/test_it.py": check % "1+dirty"}) == ALL
    assert made_after(app, {"tests/test_it.py": check % "2+dirty"}, status=1) == set()
    git(app.cwd, "tag", "--delete", "1")
    git(app.cwd, "tag", "2")
    assert made_after(app, {}) == ALL


@pytest.mark.extended
def test_a_suite_that_uses_the_build_folder_finds_the_edit_there(app):
    made_after(app, {"rocm-ports.yaml": PORT % "{build}"})
    assert made_after(app, {"tests/test_it.py": "assert False"}, status=1) == ALL


@pytest.mark.extended
def test_an_incremental_build_is_spared_too(app):
    made_after(app, {}, "--incremental")
    edit = {"tests/test_it.py": "import shipped; assert shipped.X == 2"}
    assert made_after(app, edit, "--incremental", status=1) == set()
    assert "build" in made_after(app, {"tests/test_shipped.py": "X = 2"}, "--incremental")
