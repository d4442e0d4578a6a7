"""Tells whether a cell fails as the bad end of a bisection does, or in another way.

What a test prints may differ at every commit, so it is never compared. Two failures are the same
if they are of the same test, and our readers say that it ended in the same way.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from rocmports.plan.steps import Command, Step, parts
from rocmports.results import junit, outcomes
from rocmports.results.model import WHOLE_STEP, Case, CellResult, split_id
from rocmports.results.names import as_stored

Failures = Mapping[str, str]
"""How each failed test ended, by its name."""
_DID_NOT_START = (*junit.CTEST_COULD_NOT_START, "failed on setup", "failed to build")
"""How CTest, pytest and the reader of Bazel's events begin the message of such a test."""
_FIRST_SIGNAL = 129


def of(cell: CellResult, test: str) -> Failures:
    """Return the failure of `test` in a cell, or with no test all of the cell's failures."""
    cases = outcomes.by_name(cell.cases)
    if not test or cell.is_rehearsal:
        failed = [case for case in cases.values() if case.outcome == "failed"]
    else:  # If the test has not failed itself, it may have taken its program down.
        found = filter(None, map(cases.get, (as_stored(test, cases), WHOLE_STEP)))
        failed = [case for case in found if case.outcome in ("failed", "expected-failure")][:1]
    return {case.name: _ending(case, _is_a_program(case.name, cell)) for case in failed}


def _is_a_program(name: str, cell: CellResult) -> bool:
    """Tell whether a test stands for a whole command, and not for one of a test runner's."""
    return name in (WHOLE_STEP, split_id(cell.id)[3])


def _ending(case: Case, is_a_program: bool) -> str:
    message = case.message
    if case.outcome == "expected-failure":  # Its first line is the reason for expecting that.
        message = message.partition("\n")[2]
    if message == outcomes.NO_EVIDENCE:
        return "did not use the GPU"
    if not is_a_program:
        return "could not start" if message.startswith(_DID_NOT_START) else "failed"
    if found := re.search(r"exited with status (0x[0-9A-F]+|[0-9]+)", message):
        # One fault of memory may show as any signal.
        return "crashed" if int(found[1], 0) >= _FIRST_SIGNAL else found[0]
    return "timed out" if "timed out" in message else "failed"


def other_way(found: Failures, own: Failures) -> str:
    """Return how `found` differs from the bad end's `own` failures, unless it has one of them."""
    if found == own or found.items() & own.items():
        return ""
    return f"{_described(found)}, where at the bad end {_described(own)}"


def _described(failures: Failures) -> str:
    name, ending = next(iter(failures.items()), ("no test", "ran"))
    return f"{'its command' if name == WHOLE_STEP else name} {ending}"


def missing_program(cell: CellResult, steps: Iterable[Step], lacking: Iterable[str]) -> str:
    """Return the file among those that a commit is `lacking` which a failed command names.

    An interpreter's exit status need not tell a missing script from a failed one. The file's
    folder and suffix are not compared, since the command may name a module or a built program.
    """
    if not all(_is_a_program(name, cell) for name in of(cell, "")):
        return ""
    commands = (step for step in steps if isinstance(step, Command))
    pieces = (piece for command in commands for word in command.argv for piece in parts(word))
    text = " ".join(piece.name if isinstance(piece, Path) else piece for piece in pieces)
    for name in lacking:
        if re.search(rf"(?<![\w-]){re.escape(PurePosixPath(name).stem)}(?![\w-])", text):
            return name
    return ""
