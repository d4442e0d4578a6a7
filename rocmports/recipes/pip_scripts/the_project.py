"""Has the requirement `.` stand for the wheels that were built, so that pip builds no others.

Requirements files for a project's tests often have a line such as `-e .[test]`.
"""

import os
import re
from importlib import import_module
from typing import Iterator

VARIABLE = "ROCMPORTS_WHEELS"
"""The names of those wheels' packages. Before the build there are none."""
_ITSELF = re.compile(r"""(?:(?:-e|--editable)[= ]*)?["']?(?:file:)?\./?(\[.*\])?["']?""")


def replaced(requirement: str) -> "list[str]":
    itself = _ITSELF.fullmatch(requirement)
    if not itself:
        return [requirement]
    return [name + (itself[1] or "") for name in os.environ[VARIABLE].split()]


def replace_in_files() -> None:
    """Make this process's pip do so in each requirements file that it reads."""
    files = import_module("pip._internal.req.req_file")
    lines_of = files.preprocess

    def lines(content: str) -> "Iterator[tuple[int, str]]":
        return ((number, new) for number, line in lines_of(content) for new in replaced(line))

    if VARIABLE in os.environ:
        vars(files)["preprocess"] = lines
