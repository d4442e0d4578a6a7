"""Finds the test programs that CMake links from no source, before the long build begins.

On Linux, PyTorch passes its .hip tests to add_executable without enabling CMake's HIP language.
CMake ignores such a file. What is left is gtest's main function, which runs nothing and exits 0.
"""

import re
from functools import partial
from pathlib import Path

from rocmports.api import Build, Failed, GtestPrograms, Job, Runtime, Step, Verdict

REASON = "the program holds no test: CMake ignores .hip sources unless the tree enables HIP"
# Ninja lists a program's objects after the rule's name, and its libraries after a bar.
_LINK = re.compile(r"^build bin/([^\s:/]+)[^:\n]*: \w+_EXECUTABLE_LINKER\S*([^|\n]*)", re.M)


def linked_programs(ninja: str) -> dict[str, bool]:
    """Return whether each program of a build.ninja has an object file."""
    return {name: bool(objects.strip()) for name, objects in _LINK.findall(ninja)}


def find(job: Job, configured: Build, programs: GtestPrograms) -> Step:
    """Return the step that names a suite's empty programs, and fails if it has no others."""
    function = partial(_find, configured.folder / "build.ninja", programs)
    return job.call(f"find empty programs of {job.suite}", function, needs=[configured.step])


def _find(ninja: Path, programs: GtestPrograms, runtime: Runtime) -> Verdict:
    linked = linked_programs(ninja.read_text(errors="replace") if ninja.exists() else "")
    chosen = sorted(filter(programs.covers, linked))
    if not (empty := [name for name in chosen if not linked[name]]):
        return Verdict()
    summary = f"{len(empty)} of {len(chosen)}, whose sources CMake ignores: {', '.join(empty)}"
    if empty == chosen:
        raise Failed(
            f"every program is empty ({summary}). Use a ref that enables CMake's HIP language."
        )
    runtime.say(f"empty programs: {summary}")
    return Verdict(notes={"empty programs": summary})
