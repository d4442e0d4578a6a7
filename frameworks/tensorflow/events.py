"""Verdicts from Bazel's build events and each test's XML."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct, ValidationError, convert

from rocmports.api import (
    WHOLE_STEP,
    BadInput,
    Case,
    Failed,
    Infra,
    Output,
    Verdict,
    hide_credentials,
    read_junit,
    replacing,
    slug,
    tail,
    write_text,
)

from .exclusions import Exclusions

FILE = "events.json"
SEPARATOR = "::"
"""A test is named LABEL::CASE, or LABEL where no single case is meant."""
NO_TESTS = "no test matches; check --tags, --target and --filter"
_NOTHING_TO_TEST = 4
_INFRA_STATUSES = {
    8: "was interrupted",
    9: "could not lock its output base",
    32: "failed because of a problem with this machine",
    33: "ran out of memory; raise --memory, or lower --jobs",
    34: "could not use the remote cache; check --remote-cache",
    36: "failed because of a problem with this machine",
    37: "crashed",
    38: "could not upload its build events",
    39: "lost files from the remote cache; run it again",
    45: "could not upload its build events",
}
_DOWNLOAD = re.compile(
    r"(?m)^(?:ERROR: |Error in download|[\d/]+ [\d:]+ |(?=could not))"
    r".*(?:Error downloading|could not download Bazel).*"
)
"""An error of Bazel's own, or of Bazelisk's, which starts with the time."""
_CASE_MARK = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]+)")
_GTEST_START = re.compile(r"\[=+\] Running \d+ tests? from ")
_GTEST_END = re.compile(r"\[=+\] \d+ tests? from \d+ test \w+ ran")
_SEVERITY = ("skipped", "passed", "flaky", "failed")
_STATUSES = {"TIMEOUT": "timed out", "FAILED": "failed", "FAILED_TO_BUILD": "failed to build"}


# The parts of Bazel's Build Event Protocol that are read here.


class _File(Struct):
    name: str = ""
    uri: str = ""


class _Id(Struct):
    label: str = ""
    aspect: str = ""
    run: int = 1
    shard: int = 1
    attempt: int = 1


class _TestResult(Struct, rename="camel"):
    status: str = "NO_STATUS"
    test_attempt_duration_millis: int = 0
    test_action_output: tuple[_File, ...] = ()


class _Completed(Struct, rename="camel"):
    success: bool = False
    failure_detail: Mapping[str, object] = {}


class _Event(Struct, rename="camel"):
    id: Mapping[str, _Id]
    """Its one key is the kind of the event."""
    last_message: bool = False
    started: Mapping[str, object] = {}
    named_set_of_files: Mapping[str, Sequence[_File]] = {}
    test_result: _TestResult | None = None
    completed: _Completed | None = None
    aborted: Mapping[str, str] | None = None


@dataclass(frozen=True, order=True)
class Attempt:
    run: int
    shard: int
    number: int
    status: str
    seconds: float
    xml: str
    log: str


@dataclass
class Events:
    attempts: dict[str, list[Attempt]] = field(default_factory=lambda: defaultdict(list))
    configured: dict[str, str] = field(default_factory=dict)
    """Bazel's own label for each target that it has analysed, and that suits the platform."""
    built: set[str] = field(default_factory=set)
    unbuilt: dict[str, str] = field(default_factory=dict)
    """Why each target failed to build."""
    outputs: list[str] = field(default_factory=list)
    version: str = ""
    whole: bool = False
    """Whether Bazel wrote its last event."""


def parse(text: str) -> Events:
    """Return the events up to the first that is cut off or malformed."""
    events = Events()
    try:
        for line in text.splitlines():
            _note(events, convert(json.loads(line), _Event, strict=False))
    except (ValueError, ValidationError, RecursionError):
        events.whole = False
    return events


def _note(events: Events, event: _Event) -> None:
    ((kind, id),) = event.id.items()
    events.whole |= event.last_message
    if kind == "started":
        events.version = str(event.started.get("buildToolVersion", ""))
    elif kind == "namedSet":
        events.outputs += map(_path, event.named_set_of_files.get("files", ()))
    elif kind == "testResult" and (result := event.test_result):
        paths = {file.name: _path(file) for file in result.test_action_output}
        seconds = result.test_attempt_duration_millis / 1000
        xml, log = paths.get("test.xml", ""), paths.get("test.log", "")
        attempt = Attempt(id.run, id.shard, id.attempt, result.status, seconds, xml, log)
        events.attempts[_label(id)].append(attempt)
    elif kind in ("targetCompleted", "targetConfigured") and not id.aspect:
        completed, aborted = event.completed, event.aborted
        if kind == "targetConfigured" and aborted is None:
            events.configured[_label(id)] = id.label
        elif completed and completed.success:
            events.built.add(_label(id))
        elif completed:
            events.unbuilt[_label(id)] = str(completed.failure_detail.get("message", ""))
        elif aborted is not None and aborted.get("reason") != "SKIPPED":
            events.unbuilt[_label(id)] = aborted.get("description") or aborted.get("reason", "")
        else:
            events.configured.pop(_label(id), None)


def _path(file: _File) -> str:
    return unquote(file.uri.removeprefix("file://")) if file.uri.startswith("file://") else ""


def _label(id: _Id) -> str:
    """Return a label as it is in every tree: XLA's repository has had several names."""
    return re.sub(r"^@+(?:local_)?xla[~+]?//", "@xla//", re.sub(r"^@+//", "//", id.label))


def written(output: Output) -> Events:
    """Return the events that Bazel got as far as writing."""
    path = output.folder / FILE
    text = path.read_text(errors="replace") if path.exists() else ""
    if (hidden := hide_credentials(text)) != text:  # They repeat the command line and variables.
        write_text(path, hidden)
    return parse(text)


def _read(output: Output) -> Events:
    """Return the events of a Bazel that ran to its end."""
    events = written(output)
    if problem := _INFRA_STATUSES.get(output.status):
        raise Infra(f"Bazel {problem} (status {output.status}).")
    # Bazel's events have no code for a failed download. It prints only the output of failed tests,
    # so where there is none, the words are its own.
    tried = (attempt.status for attempts in events.attempts.values() for attempt in attempts)
    has_own_trouble = output.status not in (0, 3) and all(status == "PASSED" for status in tried)
    if has_own_trouble and (download := next(output.matches(_DOWNLOAD), None)):
        raise Infra(f"{download[0].strip()[:300]} Check the network and the proxy.")
    if not events.whole or output.status == 2:
        raise Failed(_first_error(output))
    return events


def _first_error(output: Output) -> str:
    error = next(output.matches(r"(?m)^(?:ERROR|FATAL): (.*)"), None)
    return error[1][:500] if error else f"Bazel stopped early, with status {output.status}"


def _unbuilt(events: Events, output: Output) -> list[Case]:
    # With one bad pattern or package, Bazel goes on with the rest and names no target.
    if output.status == 1 and not events.unbuilt:
        return [Case("build", "failed", message=_first_error(output), selectable=False)]
    return [
        Case(label, "failed", message=f"failed to build: {why}".strip(": "))
        for label, why in sorted(events.unbuilt.items())
    ]


def collect(folder: Path, output: Output) -> Verdict:
    """Link what a build made into `folder`, where the next build leaves it alone."""
    events = _read(output)
    if output.status:
        raise Failed(_first_error(output))
    with replacing(folder) as scratch:
        scratch.mkdir()
        made = (output.to_host(name) for name in events.outputs if name)
        for path in filter(Path.is_file, (p for top in made for p in (top, *top.glob("*")))):
            (scratch / path.name).unlink(missing_ok=True)
            (scratch / path.name).hardlink_to(path.resolve())
    return Verdict()


def analysed(output: Output) -> Verdict:
    """Read a build with --nobuild. Its events call every sound target aborted, and are not used."""
    _read(output)
    if output.status:
        remedy = "Fix the error. To leave a test out of its suite, pass --target=-LABEL."
        raise Failed(f"{_first_error(output)}\nNothing was built. {remedy}")
    return Verdict()


def compiled(output: Output) -> Verdict:
    """Read a build that must succeed, and whose files nobody needs."""
    _read(output)
    if output.status:
        raise Failed(_first_error(output))
    return Verdict()


def checked(output: Output) -> Verdict:
    """Read a build whose errors a later step reports."""
    _read(output)
    return Verdict()


def built_tests(named: Sequence[str], output: Output) -> Verdict:
    """Read a build of tests that are not going to run."""
    events = _read(output)
    if not (named or events.built or events.unbuilt or output.status):
        raise Failed(NO_TESTS)
    return Verdict(
        cases=plus_named(named, _unbuilt(events, output)),
        notes={"built": f"{len(events.built)} tests"},
    )


def tests(
    wanted: str,
    named: Sequence[str],
    output: Output,
    excluded: Exclusions | None = None,
    whole_suite: bool = True,
) -> Verdict:
    """Read a test run. `wanted` is the checkout's version of Bazel, and `named` is from --test."""
    events = _read(output)
    if output.status == _NOTHING_TO_TEST:
        if not named:
            raise Failed(NO_TESTS)
        return Verdict(cases=[Case(WHOLE_STEP, "skipped")])  # With a case, it reaches the review.
    cases = _unbuilt(events, output)
    for label, attempts in sorted(events.attempts.items()):
        if label not in events.unbuilt:
            kept = [_keep(label, attempt, output) for attempt in sorted(attempts)]
            cases += target(label, kept, output.folder)
    if not (named or output.status or any(case.outcome != "skipped" for case in cases)):
        # Fail here, or the audit in the suite `conv` would count as its tests.
        idle = "every test was skipped" if cases else "no test ran"
        cases.append(Case(WHOLE_STEP, "failed", message=f"{idle}; check --filter and --tags"))
    if excluded:
        cases += excluded.skipped(events.attempts, whole_suite=whole_suite)
    asked = f", where the checkout names {wanted}" if wanted not in ("", events.version) else ""
    notes = {"bazel": events.version + asked}
    return Verdict(cases=plus_named(named, cases), notes=notes)


def finished(output: Output) -> list[Case]:
    """Return the cases of the tests that had ended when Bazel was stopped."""
    cases: list[Case] = []
    for label, attempts in sorted(written(output).attempts.items()):
        ended = (each for each in sorted(attempts) if each.status in ("PASSED", *_STATUSES))
        cases += target(label, [_keep(label, attempt, output) for attempt in ended], output.folder)
    return cases


def none_of_the_named(output: Output, verdict: Verdict) -> Verdict:
    """The tests that --test names may be another suite's. The run fails if they ran in none."""
    return Verdict() if output.status == _NOTHING_TO_TEST else verdict


def plus_named(named: Sequence[str], cases: list[Case]) -> list[Case]:
    """Add a case for each --test that names a whole target, or a test of a failed target."""
    by_name = {case.name: case for case in cases}
    for name in (name for name in named if name not in by_name):
        whole = by_name.get(name.partition(SEPARATOR)[0])
        if whole and whole.outcome == "failed":
            cases.append(replace(whole, name=name))
        elif inner := [c for c in cases if c.name.startswith(name + SEPARATOR)]:
            worst = max(inner, key=lambda case: _SEVERITY.index(case.outcome))
            cases.append(replace(worst, name=name))
    return cases


def test_outputs(output: Output) -> Iterator[tuple[str, str]]:
    """Yield each line of the log of each attempt at each target."""
    for label, attempts in written(output).attempts.items():
        for log in (output.to_host(attempt.log) for attempt in attempts if attempt.log):
            if log.is_file():
                yield from ((label, line) for line in _in_pieces(log).lines())


def _in_pieces(path: Path) -> Output:
    """Return what reads a file of any size."""
    return Output(0, path, path.parent)


def _keep(label: str, attempt: Attempt, output: Output) -> Attempt:
    """Copy an attempt's files into the step's folder, and name them from there."""
    folder = Path("testlogs", *map(slug, re.split("[/:]+", label.lstrip("/"))))
    stem = f"run{attempt.run}-shard{attempt.shard}-attempt{attempt.number}"
    (output.folder / folder).mkdir(parents=True, exist_ok=True)

    def copy(name: str, suffix: str) -> str:
        if not name or not output.to_host(name).is_file():
            return ""
        shutil.copyfile(output.to_host(name), output.folder / folder / f"{stem}.{suffix}")
        return str(folder / f"{stem}.{suffix}")

    return replace(attempt, xml=copy(attempt.xml, "xml"), log=copy(attempt.log, "log"))


def target(label: str, attempts: Sequence[Attempt], folder: Path) -> Iterator[Case]:
    """Yield a target's cases over all its runs, shards and attempts."""
    shards: dict[tuple[int, int], dict[str, Case]] = defaultdict(dict)
    for attempt in attempts:
        so_far = shards[attempt.run, attempt.shard]
        now = {case.name: case for case in _attempt(label, attempt, folder)}
        for name, before in so_far.items():
            mended = now[name].outcome == "passed" if name in now else attempt.status == "PASSED"
            if before.outcome in ("failed", "flaky") and mended:
                now[name] = replace(before, outcome="flaky")
        so_far |= now
    runs = len({attempt.run for attempt in attempts})
    seen: dict[str, list[tuple[int, Case]]] = defaultdict(list)
    for (run, _), cases in shards.items():
        for case in cases.values():
            seen[case.name].append((run, case))
    for found in seen.values():
        worst = max((case for _, case in found), key=lambda case: _SEVERITY.index(case.outcome))
        if runs > 1 and worst.outcome == "failed":
            count = len({run for run, case in found if case.outcome == "failed"})
            worst = replace(worst, message=f"in {count} of {runs} runs: {worst.message}")
        yield worst


def _attempt(label: str, attempt: Attempt, folder: Path) -> list[Case]:
    """Return the cases that a test reported, and one for the target if they hide its failure."""
    cases, problem = None, _STATUSES.get(attempt.status, attempt.status.lower())
    # For a test that writes no XML, Bazel makes some up.
    if attempt.xml and not any(_in_pieces(folder / attempt.xml).matches("Generated test.log")):
        try:
            cases = read_junit(folder / attempt.xml)
        except BadInput:
            problem = "wrote malformed XML" if attempt.status == "PASSED" else problem
    if cases is None and problem == "passed" and attempt.log:
        problem = _fault_in_log(_in_pieces(folder / attempt.log)) or problem
    if cases is None and problem == "passed":
        return [Case(label, "passed", attempt.seconds)]
    cases = cases or []
    for case in cases:
        case.name = label + SEPARATOR + case.name.removeprefix("__main__.")
        case.outcome = case.outcome if case.outcome in _SEVERITY else "passed"
        if case.outcome == "failed":
            case.message = f"{case.message or 'failed'}\nLog: {attempt.log}"
    told = attempt.status == "FAILED" and any(case.outcome == "failed" for case in cases)
    if problem != "passed" and not told:
        said = tail(folder / attempt.log, 15) if attempt.log else ""
        message = f"{problem} after {attempt.seconds:.0f} s\n{said}\nLog: {attempt.log}"
        cases.append(Case(label, "failed", attempt.seconds, message))
    return cases


def _fault_in_log(log: Output) -> str:
    """Say why a log shows no pass, if so. Before version 8, Bazel lets any exit(0) pass."""
    marks = [mark.groups() for mark in log.matches(_CASE_MARK)]
    if marks and marks[-1][0] == "RUN":
        return f"exited in the middle of {marks[-1][1]}"
    if failed := [name for mark, name in marks if mark == "FAILED"]:
        return f"exited with status 0 though {failed[0]} failed"
    if sum(1 for _ in log.matches(_GTEST_START)) > sum(1 for _ in log.matches(_GTEST_END)):
        return "exited before the end of its tests"
    return ""
