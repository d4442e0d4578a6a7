"""A pytest plugin that tells our import hook which files are collected as tests.

It is installed beside the hook, so that it also serves a pytest that a script starts.
"""

import os
from importlib import import_module
from pathlib import Path
from typing import Any, Iterator

import pytest

_hook: Any = import_module("_rocmports_importlib_bootstrap")
_NO_CHECK = "PY_IGNORE_IMPORTMISMATCH"


def _is_named_as_test(config: Any, file: Path) -> bool:
    """A pattern such as *.py takes in the library too, and so says nothing."""
    patterns = config.getini("python_files")
    return any(file.match(each) and not Path("__init__.py").match(each) for each in patterns)


def _in_source(config: Any, argument: str) -> "list[str]":
    """Return the paths for an argument of --pyargs, so that tests which are not shipped run too."""
    name, colons, rest = argument.partition("::")
    installed, original = _hook.both_places(f"{_hook.SITE}/{name.replace('.', '/')}")
    found = [path for path in (original, f"{original}.py") if original and Path(path).exists()]
    if not found:
        return [argument]
    tests = (file for file in Path(installed).rglob("*.py") if _is_named_as_test(config, file))
    only_shipped = [str(f) for f in tests if not Path(_hook.both_places(str(f))[1]).exists()]
    return [found[0] + colons + rest, *sorted(only_shipped)]


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: Any) -> None:
    config = session.config
    if config.getoption("pyargs"):
        config.args = [path for argument in config.args for path in _in_source(config, argument)]


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: Any) -> Iterator[None]:
    config, is_library = collector.config, False
    if isinstance(collector, pytest.Module):
        path = getattr(collector, "path", None) or collector.fspath  # Before pytest 7.
        file = Path(str(path)).resolve()
        is_asked_for = collector.session.isinitpath(path) and file.name != "__init__.py"
        has_doctests = config.getoption("doctestmodules", False)
        if _is_named_as_test(config, file) or (is_asked_for and not has_doctests):
            _hook.collected.add(str(file))
        else:
            is_library = _hook.both_places(str(file))[0] and _NO_CHECK not in os.environ
    if is_library:  # Its doctests are those of the installed module, which lies elsewhere.
        os.environ[_NO_CHECK] = "1"
    yield
    if is_library:
        os.environ.pop(_NO_CHECK, None)
