"""Starts pytest as `python -m pytest` does, in an activated environment, with our plugins at hand.

Python puts this folder on `sys.path`, where xdist's workers inherit it and other child processes
do not. It must hold nothing but `rocmports_pytest`, since the tests could import it.
"""

import os
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    if sys.prefix != sys.base_prefix:
        os.environ["VIRTUAL_ENV"] = sys.prefix
        scripts = str(Path(sys.executable).parent)
        os.environ["PATH"] = scripts + os.pathsep + os.environ.get("PATH", os.defpath)
    sys.path.append(sys.path.pop(0))
    if "--rocmports-installed" not in sys.argv and not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, str(Path.cwd()))
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)
