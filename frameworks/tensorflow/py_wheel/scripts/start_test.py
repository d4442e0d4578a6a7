"""Runs a checkout's test file on the installed wheel: start_test.py TREE MAIN SWITCHES ARGUMENT...

A module comes from the checkout only if the wheel lacks it, and it is meant for tests. Any other
would hide a gap in the wheel, or turn on a mode such as that of `is_xla_test_true`. Those of that
kind that the test's rule asks for are in SWITCHES, with commas between them.
"""

import re
import runpy
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

TREE, MAIN, SWITCHES, *ARGUMENTS = sys.argv[1:]
FOR_TESTS = re.compile(r"\.(kernel_)?tests(\.|$)|[._]test(_base|_utils?|_?lib)?$")


class FromCheckout:
    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        *package, last = name.split(".")
        if package[:1] == ["tensorflow"] and (
            FOR_TESTS.search(name) or last in SWITCHES.split(",")
        ):
            return PathFinder.find_spec(name, [str(Path(TREE, *package))])
        return None


if __name__ == "__main__":
    sys.meta_path.append(FromCheckout())
    sys.argv[1:] = ARGUMENTS
    runpy.run_path(f"{TREE}/{MAIN}", run_name="__main__")
