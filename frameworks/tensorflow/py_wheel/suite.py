"""The steps of `py-wheel`, and its verdict."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.api import (
    HOUR,
    OUT,
    Call,
    Case,
    Division,
    Failed,
    Job,
    Output,
    Runtime,
    Step,
    Verdict,
    read_text,
    slug,
    words,
)

from .. import events, filters, images, package, wheels
from ..checkout import Checkout
from ..data import DATA
from ..events import SEPARATOR, Attempt
from ..flags import FILTER, RETRIES, RUNS, SLOTS, WHEEL
from . import selection
from .targets import UNREADABLE, Target

_SCRIPTS = Path(__file__).with_name("scripts")
_ATTEMPTS_IF_FLAKY = 3


def steps(job: Job) -> Iterator[Step]:
    wheels.need_miopen(job)
    tests = job.tests_source(_ref_of_wheel(job) if job.origin == "prebuilt" else job.ref)
    suite = filters.spec("py", Checkout(tests.tree))
    chosen, others = selection.choose(job, tests.tree, suite) if tests.tree else ([], [])
    division = job.shard and job.shard.divide(target.label for target in chosen)
    own = [target for target in chosen if not division or target.label in division.own]
    others = others if own or not chosen else []  # A shard with no target reports nothing.
    limits = [int(seconds) * job.slowdown for seconds in words(suite.timeouts)]
    gpus, runs = max(1, job.gpus), job.settings[RUNS] or 1
    request = {
        "targets": [_described(job, target, limits[target.timeout]) for target in own],
        "runs": runs,
        "gpus": gpus,
        "tests_per_gpu": job.settings[SLOTS],
    }
    flags = (flag.split("=", 2) for flag in suite.flags if flag.startswith("--test_env="))
    env = {name: text for _, name, text in flags} | suite.env | DATA["py_wheel"]["env"]
    installed = package.install(job, list(_requirements(tests.tree)))
    command = job.command(
        job.suite,
        *(installed.python, (_SCRIPTS, "/run_targets.py"), tests.path, OUT),
        needs=[installed.step, tests.step, *wheels.card_check(job)],
        env=job.defaults(env),
        gpus=gpus,
        on_wrong_results="exits",
        read=partial(_verdict, job.tests, [t.label for t in own], others, bool(chosen)),
        # Each attempt has a limit of its own.
        timeout=HOUR + sum(limits[t.timeout] * runs * _attempts(job, t) for t in own),
    )
    yield replace(
        command,
        image=images.clean(job),
        given_files={"request.json": json.dumps(request)},
        read_finished=_finished,
        test_outputs=_logs,
        divide=partial(_divided, division) if division else None,
    )


def _ref_of_wheel(job: Job) -> Step:
    wheel, needs = wheels.find(job)
    about = wheel.name if job.settings[WHEEL] else "AMD's wheel"
    return Call(
        name=f"{job.label}/find the branch of {about}",
        function=partial(_read_ref, wheel),
        needs=tuple(needs),
        resolves=True,
    )


def _read_ref(source: Path, runtime: Runtime) -> Verdict:
    path = wheels.locate(source)
    with wheels.reading(path) as wheel:
        major, minor, _ = wheels.version_of(path, wheel.namelist()).split(".")
    refs = DATA["py_wheel"]["refs"]
    ref = refs["nightly"] if "nightly" in path.name else refs["release"].format(major, minor)
    runtime.say(f"The tests of {path.name} are those of {ref}.")
    return Verdict(digest=ref)


def _requirements(tree: Path | None) -> Iterator[str]:
    """Yield what tests import beside the wheel, in the versions that the checkout locks."""
    for name in DATA["py_wheel"]["requires"]:
        yield name
        for lock in sorted(tree.glob("requirements_lock_3_[0-9][0-9].txt")) if tree else ():
            if pin := re.search(rf"(?m)^{name}==[\w.]+", read_text(lock)):
                yield f"{pin[0]}; python_version == '3.{lock.stem[-2:]}'"


def _attempts(job: Job, target: Target) -> int:
    retries = job.settings[RETRIES]
    return (_ATTEMPTS_IF_FLAKY if target.flaky else 1) if retries is None else retries + 1


def _described(job: Job, target: Target, seconds: int) -> dict[str, object]:
    """Return a target as `scripts/run_targets.py` takes it."""
    named = [name.partition(SEPARATOR) for name in job.tests]
    cases = [case for label, _, case in named if label == target.label]
    # A report's name may end in a case's parameters, which unittest's patterns do not see.
    patterns = ["*" + re.split(r"[ (]", case)[0] for case in cases]
    only = shlex.join(patterns) if cases and all(cases) else job.settings[FILTER]
    return {
        "label": target.label,
        "argv": [target.main, ",".join(target.switches), *target.args],
        "env": target.env | ({"TESTBRIDGE_TEST_ONLY": only} if only else {}),
        "seconds": seconds,
        "attempts": _attempts(job, target),
        "logs": "/".join(["testlogs", *map(slug, re.split("[/:]+", target.label.lstrip("/")))]),
    }


def _journal(output: Output) -> dict[str, list[Attempt]]:
    found, path = defaultdict(list), output.folder / "journal.jsonl"
    for line in read_text(path).split("\n")[:-1] if path.exists() else ():
        label, *fields = json.loads(line)
        found[label].append(Attempt(*fields))
    return dict(sorted(found.items()))


def _finished(output: Output) -> list[Case]:
    attempts = _journal(output).items()
    return [c for label, its in attempts for c in events.target(label, sorted(its), output.folder)]


def _divided(division: Division, output: Output) -> Division:
    """A target that ran has no result if --filter matches none of its cases."""
    reported = {case.name.partition(SEPARATOR)[0] for case in _finished(output)}
    return replace(division, exempt=[label for label in _journal(output) if label not in reported])


def _logs(output: Output) -> Iterator[tuple[str, str]]:
    for label, attempts in _journal(output).items():
        for log in (output.folder / attempt.log for attempt in attempts):
            yield from ((label, line) for line in Output(0, log, log.parent).lines())


def _verdict(
    named: Sequence[str], labels: Sequence[str], others: list[Case], any_match: bool, output: Output
) -> Verdict:
    if not (any_match or others or named):
        raise Failed(events.NO_TESTS)
    journal = _journal(output)
    lost = [
        Case(label, "failed", message="it never ran") for label in labels if label not in journal
    ]
    cases = events.plus_named(named, [*_finished(output), *lost, *others])
    unread = [case.name for case in others if case.message.startswith(UNREADABLE)]
    warning = f"py-wheel skips rules that only Bazel can read: {', '.join(unread)}."
    return Verdict(cases=cases, warning=warning if unread else "")
