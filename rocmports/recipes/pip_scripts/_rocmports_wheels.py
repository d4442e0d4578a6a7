"""Lets the modules of the wheels under test be imported only from where they are installed.

A .pth file calls `hide`, so it holds in every process of the environment, whatever is on sys.path.
"""

import os
import re
import site
import sys
from importlib import machinery
from typing import Any

IS_FOR_TESTS = re.compile(r"conftest|(unit)?tests?|test_.*|.*_tests?|testdata").fullmatch
"""Tells whether a folder or a module is named as tests and their helpers are."""


def hide(names: "list[str]") -> None:
    standard_library = os.path.dirname(os.__file__)  # noqa: PTH120, as pathlib would slow start-up.
    installed = tuple(f"{top}/" for top in (sys.prefix, standard_library, *site.getsitepackages()))

    class Finder(machinery.FileFinder):
        def find_spec(self, fullname: str, target: Any = None) -> Any:
            if fullname in names and not f"{self.path}/".startswith(installed):
                is_a_helper = IS_FOR_TESTS(self.path.rstrip("/").rpartition("/")[2])
                if not is_a_helper:
                    return None
            return super().find_spec(fullname, target)

    hook = Finder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path_hooks.insert(0, hook)
    sys.path_importer_cache.clear()
