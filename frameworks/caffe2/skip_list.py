"""Usage: skip_list.py FOLDER GFX VERSION FILE. Writes pytest's -k for the skip lists in FOLDER.

TheRock's own module reads them, since their keys change from release to release.
"""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    folder, gfx, version, file = sys.argv[1:]
    sys.path.insert(0, folder)
    lists = import_module("create_skip_tests")
    expression = lists.get_tests(amdgpu_family=[gfx], pytorch_version=version, platform="Linux")
    Path(file).write_text(f"-k={expression}\n")
