"""Usage: hide_source.py WHEELS SOURCE. Leaves tests no way to the source of installed wheels.

It runs in the environment that has the wheels, which the JSON file WHEELS lists. From then on their
modules are imported only from there. Tools also reach modules by their paths, so in SOURCE, a copy,
each package becomes a link to the installed one, which gains the tests that the package held.
"""

import ast
import filecmp
import json
import os
import re
import runpy
import shutil
import sys
import sysconfig
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Iterator

HOOK = Path(__file__).with_name("_rocmports_wheels.py")
IS_FOR_TESTS = runpy.run_path(str(HOOK))["IS_FOR_TESTS"]
INSTALLED = Path(sysconfig.get_path("platlib"))
_MODULE = re.compile(r"\w+\.so|.*\.(py|abi3\.so|cpython-[^/]*\.so)")


def modules_of(wheel: Path) -> "list[Path]":
    """Return the files of a wheel's modules, from the top of site-packages, less its tests."""
    with zipfile.ZipFile(wheel) as archive:
        names = [re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", name) for name in archive.namelist()]
    paths = [Path(name) for name in names if _MODULE.fullmatch(name)]
    return [path for path in paths if (INSTALLED / path).exists() and not _is_for_tests(path)]


def _is_for_tests(path: Path) -> bool:
    return any(IS_FOR_TESTS(part.partition(".")[0]) for part in path.parts)


def _walk(top: Path) -> Iterator[Path]:
    """Yield what lies below a folder, with neither links nor what is hidden or compiled."""
    for parent, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__pycache__")
        yield from (Path(parent, name) for name in (*folders, *sorted(files)))


def originals(source: Path, modules: "list[Path]") -> Iterator[Path]:
    """Yield each package and lone module of the source that was copied into the wheels."""
    tops = {module.parts[0] for module in modules}
    named = [path for path in _walk(source) if path.name in tops and not path.is_symlink()]
    for top in sorted(tops):
        own = [module for module in modules if module.parts[0] == top]
        alike = {
            path: sum(_are_equal(path.parent / module, INSTALLED / module) for module in own)
            for path in named
            if path.name == top and not _is_for_tests(path.relative_to(source))
        }
        if any(alike.values()):
            yield max(alike, key=alike.__getitem__)


def _are_equal(one: Path, other: Path) -> bool:
    return one.is_file() and filecmp.cmp(one, other, shallow=False)


def _holds_tests(file: Path) -> bool:
    """pytest can be told to look for tests in files of any name."""
    return file.suffix == ".py" and bool(re.search(rb"(?ms)^def test_.*assert", file.read_bytes()))


def link(original: Path) -> None:
    for path in _walk(original):
        name = path.relative_to(original.parent)
        is_missing = path.is_file() and not (INSTALLED / name).exists()
        if is_missing and (_is_for_tests(name) or _holds_tests(path)):
            (INSTALLED / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, INSTALLED / name)
    if original.is_dir():
        shutil.rmtree(original)
    else:
        original.unlink()
    original.symlink_to(os.path.relpath(INSTALLED / original.name, original.parent))


def imported_by(modules: "list[Path]") -> Iterator[str]:
    for module in (module for module in modules if module.suffix == ".py"):
        with suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse((INSTALLED / module).read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    yield node.module.partition(".")[0]


def importable_in(folder: Path) -> "set[str]":
    return {
        path.stem for path in folder.glob("*") if path.suffix == ".py" or any(path.glob("*.py"))
    }


def main(listing: Path, source: Path) -> None:
    wheels = [Path(path) for path in json.loads(listing.read_text())]
    modules = [module for wheel in wheels for module in modules_of(wheel)]
    found = list(originals(source, modules))
    names = {module.parts[0].partition(".")[0] for module in modules}
    # What the wheels have left out by mistake must not come from the source either.
    names = names or {wheel.name.partition("-")[0] for wheel in wheels}
    names |= importable_in(source / "src")
    imported = set(imported_by(modules))
    for folder in {source, *(path.parent for path in found)}:
        names |= imported & importable_in(folder)
    for original in found:
        if original.exists() and INSTALLED.resolve() not in original.resolve().parents:
            link(original)
    hidden = sorted(name for name in names if not IS_FOR_TESTS(name))
    shutil.copyfile(HOOK, INSTALLED / HOOK.name)
    line = f"import {HOOK.stem}; {HOOK.stem}.hide({hidden!a})\n"
    (INSTALLED / f"{HOOK.stem}.pth").write_text(line)
    print(f"Imported only from the installed wheels: {', '.join(hidden)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
