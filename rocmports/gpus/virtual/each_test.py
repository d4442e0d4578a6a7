"""Judges the tests of a rehearsed test runner, one by one."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rocmports.errors import Unsupported
from rocmports.gpus.evidence import Launches
from rocmports.gpus.virtual import diagnosis, printed
from rocmports.gpus.virtual.diagnosis import Ending
from rocmports.gpus.virtual.emulator.blame import junit_name
from rocmports.gpus.virtual.trace import Process
from rocmports.results.model import REHEARSED, WHOLE_STEP, Case, CaseOutcome

_LAUNCHED = f"{REHEARSED}: it has no result, since a virtual GPU computes nothing"
_EXCUSED = f"{REHEARSED}: it failed on wrong results, as its suite declares"
_IDLE = f"{REHEARSED}: it launched no kernel"
_SIGKILL = 9
_NOT_FOUND = re.compile(r"(?m)^\S*sh: .{1,300}: (?:command )?not found$")
_SIGNS_OF_A_LACK = re.compile(
    r"(?i)Tensile|invalid.?(?:device.?function|kernel.?file|image)|no.?binary.?for.?gpu"
    r"|no kernel image|(?:roc|hip)\w+_status_\w+"
)
"""What a test says when one of ROCm's libraries has found no code for the GPU."""


def judged(cases: Sequence[Case], launches: Launches, ending: Ending) -> tuple[list[Case], Ending]:
    """Return each test as failed, or else as skipped, since none can pass.

    Also return the command's ending, without what those tests account for.
    """
    tests = {case.name: case for case in cases if case.name != WHOLE_STEP}
    has_failed = any(case.outcome == "failed" for case in tests.values())
    owned, others = defaultdict[str, list[Process]](list), []
    for process in ending.trace.processes.values():
        if name := _owner(process, launches, tests):
            owned[name].append(process)
        else:  # Such as pytest itself, whose status says that a test has failed.
            others.append(replace(process, status=0) if has_failed else process)
    found = [
        _judged(case, launches.refused.get(name, ""), _part(ending, owned[name], case.message))
        for name, case in tests.items()
    ]
    if ending.status is not None and not any(map(is_excused, found)):  # Or it stopped at that test.
        found += (case for case in cases if case.name == WHOLE_STEP)
    rest = _part(ending, others, ending.loading.printed)
    unplaced = (call for name, call in launches.refused.items() if name not in tests)
    refused = next(unplaced, "") if launches.refused else ending.refused
    return found, replace(rest, status=None if ending.status is None else 0, refused=refused)


def is_excused(case: Case) -> bool:
    return case.message.startswith(_EXCUSED)


def _owner(process: Process, launches: Launches, tests: Mapping[str, Case]) -> str:
    """Return the test in which a process ended. A gtest program ends in its last failed one."""
    if (name := junit_name(process.pytest_test)) in tests:
        return name
    program = launches.program_in.get(process.log_folder)
    if not program or not (process.status or process.signal or process.stopped_by):
        return ""
    inside = [name for name in tests if name.startswith((f"{program}/", f"{program}::"))]
    failed = [name for name in inside if tests[name].outcome == "failed"]
    return failed[-1] if failed else program if program in tests else ""


def _part(ending: Ending, processes: Sequence[Process], said: str) -> Ending:
    """Return the ending of a command that had only these processes, and exited with 0."""
    trace = replace(ending.trace, processes={str(n): each for n, each in enumerate(processes)})
    return replace(ending, loading=replace(ending.loading, trace=trace, printed=said), status=0)


def _judged(case: Case, refused: str, own: Ending) -> Case:
    """`own` is how the test's own processes ended."""

    def becomes(outcome: CaseOutcome, cause: str) -> Case:
        return replace(case, outcome=outcome, message=f"{cause}\n{case.message}".strip())

    if refused:
        return becomes("failed", diagnosis.refusal(refused))
    if crash := own.crash():
        return replace(case, outcome="failed", message=crash)
    if case.outcome == "skipped":
        return case
    if case.outcome == "failed":
        cause = _inexcusable(case, own)
        return becomes("failed", cause) if cause else becomes("skipped", _EXCUSED)
    # A test may expect a program to refuse its arguments, but a script may also hide a status.
    launchers = [process for process in own.trace.processes.values() if process.has_launched]
    if cause := (own := _part(own, launchers, "")).bad_status():
        return becomes("failed", cause)
    if own.early_end():
        return becomes("skipped", _EXCUSED)
    return replace(case, outcome="skipped", message=_IDLE if case.used_gpu == "no" else _LAUNCHED)


def _inexcusable(failure: Case, own: Ending) -> str:
    """Return why wrong results do not excuse a test's failure, or nothing if they do."""
    was_killed = any(each.stopped_by == _SIGKILL for each in own.trace.processes.values())
    if exception := printed.exception(failure.message):
        return exception
    if not_found := _NOT_FOUND.search(failure.message):
        return not_found[0]
    if failure.used_gpu == "no":
        return "it failed, and had launched no kernel"
    if was_killed and own.on_wrong_results != "waits":
        return f"it ran out of time. {diagnosis.EMULATE.format('waits')}"
    if own.on_wrong_results == "ignores":
        return f"it failed. {diagnosis.EMULATE.format('exits')}"
    return ""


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
