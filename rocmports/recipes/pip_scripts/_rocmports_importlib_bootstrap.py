"""The import hook that takes a package from the installed wheel, and its tests from the source.

A .pth file calls `install`, so it holds in every process of the environment, whatever is on
sys.path. `warnings` skips the frames of a file that is named like this one, as it does importlib's.
Tests may mock os and pathlib while it runs, so it works on strings.
"""

import builtins
import os
import re
import site
import sys
from functools import lru_cache
from importlib import machinery
from typing import Any

realpath = lru_cache(maxsize=None)(os.path.realpath)
SITE = realpath(__file__).rpartition("/")[0]
TEST_FILE = r"(^|/)(conftest|tests|test_\w*|\w*_test)\.py$"
IS_FOR_TESTS = re.compile(rf"(^|/)tests?(/|$)|{TEST_FILE}").search
_IS_SHIPPED_TEST = re.compile(rf"/tests(/|$)|{TEST_FILE}").search  # Not a library like django.test.
_HAS_CODE = re.compile(rb"(?m)^\s*[^#\s]").search
_LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)
_UNITTEST, _PYTEST = "/unittest/loader.py", "/_pytest/pathlib.py"
_LIBRARIES = os.__file__.rpartition("/")[0], sys.prefix, *site.getsitepackages()
_INSTALLED = tuple(f"{realpath(folder)}/" for folder in _LIBRARIES)

source = ""
roots: "dict[str, str]" = {}
"""For each top-level name of the wheels, the folder of the source that holds it, or else ""."""
collected: "set[str]" = set()
"""The files of which pytest has said that they are tests."""
_not_in_wheels: "set[str]" = set()
"""The modules that came from the source because the wheels lack them."""


def both_places(path: str) -> "tuple[str, str]":
    """Return where a part of one of the wheels' packages is installed, and where its source is."""
    for name, root in roots.items():
        for top in filter(None, (SITE, root)):
            if f"{path}/".startswith((f"{top}/{name}/", f"{top}/{name}.")):
                return SITE + path[len(top) :], root and root + path[len(top) :]
    return "", ""


def _is_wheel_code(file: str) -> bool:
    return both_places(file)[0] == file != ""


def _file_of(variables: "dict[str, Any]") -> str:
    file = variables.get("__file__")
    return realpath(file) if isinstance(file, str) else ""


def _importer() -> str:
    """Return the nearest caller that is a test runner, or is in the wheels or the source."""
    frame: Any = sys._getframe()
    while frame:
        file = _file_of(frame.f_globals)
        if file.endswith((_UNITTEST, _PYTEST)) or file.startswith(source) or _is_wheel_code(file):
            return file
        frame = frame.f_back
    return ""


def _find(name: str, place: str) -> Any:
    return machinery.FileFinder(place.rpartition("/")[0], *_LOADERS).find_spec(name)


def _choose(name: str, installed: Any, original: Any, source_is_first: bool) -> Any:
    """Return the spec to load, for a module of one of the wheels' packages."""
    importer = _importer() if original else ""
    if not original or _is_wheel_code(importer):
        return installed
    is_package = original.submodule_search_locations is not None
    file = original.origin or original.submodule_search_locations[0]
    inner = both_places(file)[0][len(SITE) :]
    is_collected = file in collected or (importer.endswith(_UNITTEST) and not is_package)
    if installed:
        is_test = is_collected or _IS_SHIPPED_TEST(inner)
        return original if is_test and (source_is_first or file in collected) else installed
    is_outsider = importer.startswith(source) and not both_places(importer)[0]
    is_helper = IS_FOR_TESTS(inner) and (importer.endswith("/conftest.py") or not is_outsider)
    leads_to_tests = is_package and importer.endswith((_UNITTEST, _PYTEST))
    if leads_to_tests and original.origin:
        leads_to_tests = not _HAS_CODE(original.loader.get_data(file))
    if not (is_collected or is_helper or leads_to_tests):
        raise ImportError(
            f"{name} is in the source, but not in the wheel. Add it to the wheel, or, if only "
            "tests need it, move it to a folder named tests, with them.",
            name=name,
        )
    _not_in_wheels.add(name)
    return original


class _Finder(machinery.FileFinder):
    def find_spec(self, fullname: str, target: Any = None) -> Any:
        place = f"{realpath(self.path)}/{fullname.rpartition('.')[2]}"
        installed, original = both_places(place)
        if original:
            tops = (top for top in map(realpath, sys.path) if top == SITE or top in roots.values())
            is_first = place == original or next(tops, SITE) != SITE
            return _choose(
                fullname, _find(fullname, installed), _find(fullname, original), is_first
            )
        found = super().find_spec(fullname, target)
        in_source = place.startswith(source)
        inner = place[len(source) :] if in_source else self.path.rpartition("/")[2]
        if not found or place.startswith(_INSTALLED) or IS_FOR_TESTS(inner):
            return found
        if fullname in roots or (in_source and _is_wheel_code(_importer())):
            return None
        if in_source and found.origin:
            _not_in_wheels.add(fullname)
        return found


def _create_module(loader: Any, spec: Any) -> None:
    """Make the same choice for a file that is loaded by its path, as in pytest's importlib mode."""
    file = spec.origin or ""
    place = re.sub(r"(/__init__)?\.py$", "", realpath(file))
    installed, original = both_places(place)
    name, own_path = place.rpartition("/")[2], "/" + spec.name.replace(".", "/")
    is_a_copy = place.endswith(own_path) and not place.startswith((source, *_INSTALLED))
    if is_a_copy:  # Such as the one in the build's folder.
        installed, original = both_places(SITE + own_path)
    if original and (place == original or is_a_copy):
        chosen = _choose(spec.name, _find(name, installed), _find(name, original), True)
        if not chosen:
            raise ModuleNotFoundError(f"No module named {spec.name!r} in the wheel", name=spec.name)
        spec.origin = loader.path = chosen.origin
        spec.submodule_search_locations, spec.cached = chosen.submodule_search_locations, None


def install(source_folder: str, folders: "dict[str, str]") -> None:
    """The paths start from site-packages."""
    global source
    if source:  # Python may read a .pth file twice.
        return
    source = realpath(f"{SITE}/{source_folder}") + "/"
    roots.update({name: path and realpath(f"{SITE}/{path}") for name, path in folders.items()})
    plain_import = builtins.__import__

    def checked_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        """No finder is asked for a module that a test has already imported."""
        module = plain_import(name, globals, locals, fromlist, level)
        if _not_in_wheels and isinstance(globals, dict):
            base = getattr(module, "__name__", name) if level else name
            lacking = _not_in_wheels & {base, *(f"{base}.{part}" for part in fromlist or ())}
            if lacking and _is_wheel_code(_file_of(globals)):
                name = min(lacking)
                raise ModuleNotFoundError(f"No module named {name!r} in the wheel", name=name)
        return module

    builtins.__import__ = checked_import
    machinery.SourceFileLoader.create_module = _create_module  # type: ignore[method-assign, assignment]
    sys.path_hooks.insert(0, _Finder.path_hook(*_LOADERS))
    sys.path_importer_cache.clear()
