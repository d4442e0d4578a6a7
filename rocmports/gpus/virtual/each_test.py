"""Judges the tests of a rehearsed test runner, one by one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rocmports.errors import Unsupported
from rocmports.gpus.virtual import diagnosis, printed
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.results.model import REHEARSED, WHOLE_STEP, Case

_LAUNCHED = f"{REHEARSED}: it has no result, since a virtual GPU computes nothing"
_EXCUSED = f"{REHEARSED}: it failed, as its suite declares that wrong results make it"
_IDLE = f"{REHEARSED}: it launched no kernel"
_SIGNS_OF_A_LACK = re.compile(
    r"(?i)Tensile|invalid.?(?:device.?function|kernel.?file|image)|no.?binary.?for.?gpu"
    r"|no kernel image|(?:roc|hip)\w+_status_\w+"
)
"""What a test says when one of ROCm's libraries has found no code for the GPU."""


def judged(
    cases: Sequence[Case], refused: Mapping[str, str], on_wrong_results: OnWrongResults
) -> list[Case]:
    """Return each test as failed, or else as skipped: none can pass.

    `refused` has, by test, a launch that the runtime refused.
    """
    tests = [case for case in cases if case.name != WHOLE_STEP]
    found = [_judged(case, refused.get(case.name, ""), on_wrong_results) for case in tests]
    if any(map(is_excused, found)):  # The runner may have stopped at that test.
        return found
    return [*found, *(case for case in cases if case.name == WHOLE_STEP)]


def is_excused(case: Case) -> bool:
    return case.message == _EXCUSED


def _judged(case: Case, refused: str, on_wrong_results: OnWrongResults) -> Case:
    def failed(cause: str) -> Case:
        return replace(case, outcome="failed", message=f"{cause}\n{case.message}".strip())

    if refused:
        return failed(diagnosis.refusal(refused))
    if case.outcome == "skipped":
        return case
    if case.outcome != "failed":
        return replace(
            case, outcome="skipped", message=_IDLE if case.used_gpu == "no" else _LAUNCHED
        )
    if exception := printed.exception(case.message):
        return failed(exception)
    if case.used_gpu == "no":
        return failed("it failed, and had launched no kernel")
    if on_wrong_results == "ignores":
        return failed(f"it failed. {diagnosis.EMULATE.format('exits')}")
    return replace(case, outcome="skipped", message=_EXCUSED)


def beside_a_lack(lack: str, cases: Sequence[Case]) -> list[Case]:
    """Return the tests of a command that met a `lack` of the release, less its victims.

    If no failure of the program's own is left, the command is `Unsupported`.
    """
    tests = [case.name for case in cases if case.name != WHOLE_STEP]
    wholes = {WHOLE_STEP, *(name.partition("/")[0] for name in tests if "/" in name)}

    def is_its_victim(case: Case) -> bool:
        is_whole = len(tests) == 1 or case.name in wholes
        return case.outcome == "failed" and bool(is_whole or _SIGNS_OF_A_LACK.search(case.message))

    left = [replace(c, outcome="skipped", message=lack) if is_its_victim(c) else c for c in cases]
    if not any(case.outcome == "failed" for case in left):
        raise Unsupported(lack)
    return left
