"""Starts the Python of an environment, activated, and over the packages of this Python.

    start_python.py NAME,NAME ENVIRONMENT/bin/python COMMAND...

Each NAME is imported from the environment, though the user's folder may hold its source. This runs
in the user's own Python, and the environment is this command's own copy.
"""

import os
import site
import sys
from pathlib import Path

HOOK = """
import site
import sys
from importlib.machinery import PathFinder

class WheelsFirst:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [{packages!a}]) if name in {names!a} else None

sys.meta_path.insert(0, WheelsFirst)
for folder in {below!a}:
    site.addsitedir(folder)
"""


def main(names: str, python: str, *command: str) -> None:
    programs = Path(python).parent
    for packages in programs.parent.glob("lib/python*/site-packages"):
        text = HOOK.format(
            packages=str(packages), names=names.split(","), below=site.getsitepackages()
        )
        (packages / "_rocmports_start.py").write_text(text)
        (packages / "~rocmports.pth").write_text("import _rocmports_start\n")  # It is read last.
    os.environ["VIRTUAL_ENV"] = str(programs.parent)
    os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
