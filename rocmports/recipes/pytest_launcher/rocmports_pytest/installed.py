"""Finds installed modules that the tests imported from somewhere else, such as the source.

It adds a line for each to `shadowed.txt` in the step's folder.
"""

import filecmp
import site
import sys
from pathlib import Path
from typing import Any

from . import folder


def pytest_sessionfinish(session: Any) -> None:
    places = [Path(place) for place in site.getsitepackages()]
    for name, module in list(sys.modules.items()):
        if not any(part.startswith(("test", "conftest")) for part in name.split(".")):
            _check(name, module, places, folder(session.config) / "shadowed.txt")


def _check(name: str, module: object, places: "list[Path]", report: Path) -> None:
    try:
        file = Path(object.__getattribute__(module, "__file__"))  # This loads no lazy module.
    except (AttributeError, TypeError):
        return
    parents = name.split(".") if file.stem == "__init__" else name.split(".")[:-1]
    installed = [place.joinpath(*parents, file.name) for place in places]
    installed = [path for path in installed if path.is_file() and file.is_file()]
    if not installed or any(map(file.samefile, installed)) or not file.stat().st_size:
        return
    is_pythons_own = any(Path(top) in file.parents for top in (sys.prefix, sys.base_prefix))
    if not is_pythons_own and filecmp.cmp(file, installed[0], shallow=False):
        with report.open("a", encoding="utf-8", errors="replace") as lines:
            lines.write(f"{name} came from {file}\n")
