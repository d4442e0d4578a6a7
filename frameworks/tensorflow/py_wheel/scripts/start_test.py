"""Runs a checkout's test file on the installed wheel: start_test.py TREE MAIN SWITCHES ARGUMENT...

The files of the folders of tests come from the checkout, although a wheel has copies of some. Any
other module does only if the wheel lacks it, and it is meant for tests. The rest would hide a gap
in the wheel, or turn on a mode such as that of `is_xla_test_true`. Those of that kind that the
test's rule asks for are in SWITCHES, with commas between them.
"""

import importlib
import re
import runpy
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

TREE, MAIN, SWITCHES, *ARGUMENTS = sys.argv[1:]
AMONG_TESTS = re.compile(r"\.(kernel_tests|compiler\.tests)\.")
FOR_TESTS = re.compile(r"\.(kernel_)?tests(\.|$)|[._]test(_base|_utils?|_?lib)?$")
IN_THE_WHEEL = {
    "local_xla": "tensorflow.compiler",
    "xla": "tensorflow.compiler.xla",
    "tsl": "tensorflow.tsl",
}
"""Packages that are other repositories to Bazel. A wheel's build rewrites their imports."""


def in_checkout(name: str) -> "ModuleSpec | None":
    package = name.split(".")[:-1]
    is_tensorflows = package[:1] == ["tensorflow"]
    return PathFinder.find_spec(name, [str(Path(TREE, *package))]) if is_tensorflows else None


class Renamed(Loader):
    def exec_module(self, module: ModuleType) -> None:
        top, dot, rest = module.__name__.partition(".")
        sys.modules[module.__name__] = importlib.import_module(IN_THE_WHEEL[top] + dot + rest)


class BeforeTheWheel:
    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if name.partition(".")[0] in IN_THE_WHEEL:
            return ModuleSpec(name, Renamed())
        found = in_checkout(name) if AMONG_TESTS.search(name) else None
        return found if found and found.submodule_search_locations is None else None


class AfterTheWheel:
    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        is_wanted = FOR_TESTS.search(name) or name.rpartition(".")[2] in SWITCHES.split(",")
        return in_checkout(name) if is_wanted else None


if __name__ == "__main__":
    sys.meta_path[:] = [BeforeTheWheel(), *sys.meta_path, AfterTheWheel()]
    sys.argv[1:] = ARGUMENTS
    runpy.run_path(f"{TREE}/{MAIN}", run_name="__main__")
