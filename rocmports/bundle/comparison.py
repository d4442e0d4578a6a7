"""Compares the run of a program from its archive with the run as it was built."""

import re
from pathlib import PurePosixPath

from rocmports.results.model import Rehearsed
from rocmports.text import counted

_OF_THE_KERNEL = re.compile(r"/(?:dev|proc|sys)/")
_OF_THE_SYSTEM = re.compile(r"/(?:etc|lib|lib64|opt|usr)/")


def difference(before: Rehearsed, after: Rehearsed) -> str:
    """Return how a bundle's run differs from the one as built, if it does.

    How often a kernel is launched is not compared, since a program may run for a fixed time.
    """
    lost = [name for name in before["kernels"] if name not in after["kernels"]]
    new = [name for name in after["kernels"] if name not in before["kernels"]]
    if before["ending"] != after["ending"]:
        ends = (each["ending"] or "it exited with status 0" for each in (after, before))
        problem = "the bundle ends differently ({}) from the unbundled program ({})".format(*ends)
    elif after["ending"] and (name := _lacking_file(before, after)):
        problem = f"the bundle cannot find {name}, which the unbundled program reads"
    elif lost:
        problem = f"the bundle does not launch {_some(lost)}, though the unbundled program does"
    elif new:
        problem = f"the bundle launches {_some(new)}, though the unbundled program does not"
    else:
        return ""
    return f"{problem}. Check that it holds every plugin and file that the program opens by name."


def _lacking_file(before: Rehearsed, after: Rehearsed) -> str:
    """Return a file whose absence, and not a wrong result, may have ended the bundle's run.

    Files go by their last name, since they lie elsewhere in an archive. Libraries try many files
    of the system and do without them, so one of those counts only if no launch followed.
    """
    found = _names([*after.get("read", []), *after["files"]])
    absent, at_the_end = _names(after.get("absent", [])), _names(after.get("absent_at_the_end", []))
    for path in (*before.get("read", []), *before["files"]):
        name, sought = (
            PurePosixPath(path).name,
            at_the_end if _OF_THE_SYSTEM.match(path) else absent,
        )
        if name in sought and name not in found and not _OF_THE_KERNEL.match(path):
            return name
    return ""


def _names(paths: list[str]) -> set[str]:
    return {PurePosixPath(path).name for path in paths}


def _some(kernels: list[str]) -> str:
    others = f" and {counted(len(kernels) - 1, 'other kernel')}" if kernels[1:] else ""
    return kernels[0][:200] + others
