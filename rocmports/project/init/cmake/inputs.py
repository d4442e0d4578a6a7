"""Finds the tests that read a file which the source lacks, such as a model to download.

A test that is wrongly left out could hide a failure, so in doubt a test stays.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from rocmports.project.init import sources
from rocmports.project.init.cmake import programs
from rocmports.project.init.cmake.model import Model, Test
from rocmports.text import read_text

_FILE_IN_SOURCE = re.compile(r"\{source\}/([^*?%;:,{}]+\.[A-Za-z]\w*)")
_DEFINITION = re.compile(r'-D(\w+)="(\{source\}/[^"]+)"')
_READ = re.compile(r"(?i)model|weight|input|data|sample|expected|golden|^-[imf] ")
_NOT_READ = re.compile(
    r"(?i)(?<![a-z])(?:out|log(?![a-z])|te?mp(?![a-z])|write|save|dump|dest|result|report|cache"
    r"|export|missing|absent|invalid|no.?such)|exist|^-o "
)
"""Signs of a file that a test writes, or wants to be absent."""
_BUILD_STEP = re.compile(r"(?m)^(?:build | +(?:COMMAND|PRE_LINK|POST_BUILD) =).*")


def without_tests_that_lack_one(model: Model, source: Path, build: Path) -> Model:
    """`source` is the copy that was configured in `build`, with what CMake wrote there."""
    named = [(test, *each) for test in model.tests for each in _files(model, test)]
    absent = [(test, path, role) for test, path, role in named if not (source / path).exists()]
    if not absent:
        return model
    steps = "\n".join(_BUILD_STEP.findall(read_text(build / "build.ninja")))
    written = {path for _, path, role in absent if _NOT_READ.search(f"{role} {path}")}
    lacked = {
        test.name: path
        for test, path, role in absent
        if test.needs_its_inputs and _READ.search(f"{role} {path}")
        if path not in written and posixpath.basename(path) not in steps
    }
    tests = [test for test in model.tests if test.name not in lacked]
    return replace(model, tests=tests, lacked_inputs=lacked)


def _files(model: Model, test: Test) -> list[tuple[str, str]]:
    """Return the files of the source that a test names, each with the flag or macro that does.

    A program's definitions may be defaults, which arguments replace.
    """
    for words in (_arguments(test), _definitions(model, test)):
        matches = ((_FILE_IN_SOURCE.fullmatch(posixpath.normpath(w)), role) for w, role in words)
        if found := [(match[1], role) for match, role in matches if match]:
            return found
    return []


def _arguments(test: Test) -> Iterator[tuple[str, str]]:
    for before, word in pairwise(test.command):
        flag, _, value = word.rpartition("=")
        if "/" in value and "filter" not in flag:
            path = value if value.startswith("{") else posixpath.join(test.cwd, value)
            yield path, flag or (before if before.startswith("-") else "")


def _definitions(model: Model, test: Test) -> Iterator[tuple[str, str]]:
    if program := programs.program_of(model, test):
        for name, path in _DEFINITION.findall(program.flags):
            files = programs.files_of(program)
            writes = re.compile(rf'ofstream[^;]*\b{name}\b|\b{name}\s*,\s*"[wa]')
            if sources.mention(re.compile(rf"\b{name}\b"), files):
                yield path, "output" if sources.mention(writes, files) else name
