"""The suite `torch-py`: a checkout's Python tests against an installed wheel."""

from collections.abc import Iterator
from pathlib import Path

from rocmports.api import (
    HOUR,
    Arg,
    BadInput,
    Job,
    Step,
    Unsupported,
    Verdict,
    join,
    run_pytest,
    versions,
)

from . import wheel
from .flags import LIMIT, WHEEL
from .layout import DATA

NAME = "torch-py"
_SUITE = DATA[NAME]


def _is_asked_for(job: Job) -> bool:
    """It takes hours, and tests nothing that a run of the default source has built."""
    settings = job.settings
    is_named = any(NAME in text.lower() for text in (*settings.suite, *settings.select))
    return bool(is_named or settings.prebuilt or settings[WHEEL])


def _skip_list(job: Job, series: str) -> Step | None:
    """Return the step that writes pytest's -k for AMD's skip lists, at this release's tag."""
    release = job.release
    has_tag = wheel.is_from_therock(release) and not versions.order(release.version).is_prerelease
    if job.tests or not has_tag:
        return None
    tag = f"therock-{versions.trimmed(release.version)}"
    clone = job.checkout(_SUITE["skips"]["url"], tag, submodules=False, shallow=True)
    file = job.workspace / f"skips-{series}-{job.gfx}.txt"
    return job.command(
        f"{job.gfx}/read AMD's skip lists",
        *("python3", "-B", Path(__file__).with_name("skip_list.py")),
        *(clone.path / _SUITE["skips"]["folder"], job.gfx, series, file),
        needs=[clone],
        outputs=[file],
        workspace=job.workspace,
        blame="infra",
    )


def steps(job: Job) -> Iterator[Step]:
    if not _is_asked_for(job):
        raise Unsupported("this suite tests AMD's wheel; pass --prebuilt")
    found = wheel.find(job)
    tests = job.tests_source(wheel.ref_of_tests(job, found), _SUITE["url"])
    files = [name for name in _SUITE["files"] if not tests.tree or (tests.tree / name).is_file()]
    if not files:
        raise BadInput(
            f"{tests.tree} has no {_SUITE['files'][0]}. Give --tests-from a PyTorch checkout's top."
        )
    checks, installed = wheel.install(job, found)
    if missing := ", ".join(name for name in _SUITE["files"] if name not in files):
        warning = f"{NAME} runs without {missing}, which its checkout lacks."
        checks.append(job.call("look for test files", lambda runtime: Verdict(warning=warning)))
    yield from checks
    skips = _skip_list(job, found.series)
    arguments: list[Arg] = [
        "--rootdir=..",
        "--import-mode=append",  # The checkout's torch/ can never come before the wheel's.
        # One worker at a time: after a crash or a time-out, another goes on with the next test.
        *("--numprocesses=1", "--max-worker-restart=100", "--timeout-method=thread"),
        f"--timeout={job.settings[LIMIT] * job.slowdown:g}",
        *([join("@", skips.outputs[0])] if skips else []),
        *(name.removeprefix("test/") for name in files),
    ]
    yield run_pytest(
        job,
        *arguments,
        python=installed.python,
        installed=True,
        cwd=tests.path / "test",
        needs=[*checks, installed.step, tests.step, *filter(None, [skips])],
        env={**job.defaults(_SUITE["env"]), "PYTHONPATH": tests.path / "test"},
        gpus=1,
        on_wrong_results="exits",
        timeout=12 * HOUR,
    )
