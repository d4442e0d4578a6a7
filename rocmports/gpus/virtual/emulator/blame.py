"""Changes tests' outcomes by what the emulator reported in them."""

from collections.abc import Collection, Sequence

from rocmports.gpus.virtual.emulator.incidents import Place, Placed
from rocmports.results.model import WHOLE_STEP, Case

LACKS = "the emulator cannot run this, so there is no result"
_SEPARATORS = ("/", "::")
"""What stands between a program's name and that of a test in it."""


def apply(incidents: Sequence[Placed], cases: list[Case]) -> None:
    """Change `cases`. What the emulator lacks comes last, since it voids all else in its test."""
    by_name = {case.name: case for case in cases}
    faults, findings, lacks = (_first(incidents, k) for k in ("fault", "finding", "unsupported"))
    for place, message in faults.items():
        _fault(message, _at(place, by_name), cases)
    for place, message in findings.items():
        _finding(message, _at(place, by_name), cases)
    # A program whose output shows its own mistake would have shown a lack too.
    guilty = {place.program for place in (*faults, *findings)} - {each.program for each in lacks}
    spared = {case.name for program in guilty - {""} for case in _within(program, cases)}
    for place, message in lacks.items():
        _unsupported(message, place, _at(place, by_name), cases, spared)


def _first(incidents: Sequence[Placed], kind: str) -> dict[Place, str]:
    """Return the first message of that kind in each place."""
    first: dict[Place, str] = {}
    for incident in incidents:
        if incident.kind == kind:
            first.setdefault(incident.place, incident.message)
    return first


def _at(place: Place, cases: dict[str, Case]) -> list[Case]:
    """Return the case of the test, and the one that stands for its program, where they exist."""
    program, test = place
    names = [f"{program}{between}{test}" for between in _SEPARATORS] if program else [test]
    return [cases[name] for name in (*names, program) if name in cases]


def _within(program: str, cases: Sequence[Case]) -> list[Case]:
    starts = tuple(program + between for between in _SEPARATORS) if program else ""
    return [case for case in cases if case.name == program or case.name.startswith(starts)]


def _lead_with(message: str, case: Case) -> None:
    case.message = f"{message}\n{case.message}".rstrip()


def _fault(message: str, found: list[Case], cases: list[Case]) -> None:
    """The process was ended, as on a card. That is no failure in a test that expects it."""
    if not found:
        found = cases if len(cases) == 1 else [case for case in cases if case.name == WHOLE_STEP]
    for case in found:
        if case.outcome == "failed":
            _lead_with(message, case)


def _finding(message: str, found: list[Case], cases: list[Case]) -> None:
    message = f"the sanitizer found {message}"
    if not (found := found or (cases if len(cases) == 1 else [])):
        cases.append(Case(WHOLE_STEP, "failed", message=message))
    for case in found:
        case.outcome = "failed"
        _lead_with(message, case)


def _unsupported(
    message: str, place: Place, found: list[Case], cases: list[Case], spared: Collection[str]
) -> None:
    """Outside any test, it may have spoiled every test of its program."""
    if not found or not place.test:
        found = [*found, *(c for c in _within(place.program, cases) if c.outcome != "skipped")]
    if not found:
        cases.append(Case(WHOLE_STEP, "failed"))
    # A crash or an early end of the command may follow from the wrong results too.
    for case in (*found, *(case for case in cases if case.name == WHOLE_STEP)):
        if case.outcome != "infra" and case.name not in spared:
            case.outcome, case.message = "infra", f"{LACKS}: {message}"
