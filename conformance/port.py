"""The port `libraries`: a sample of each library's own tests, and a census of its instructions."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from conformance import results
from conformance.results import Result
from rocmports.api import (
    OUT,
    Case,
    Failed,
    Image,
    Job,
    Offer,
    Output,
    Port,
    Step,
    Suite,
    Unsupported,
    Verdict,
    options,
)

HERE = Path(__file__).parent
RESULTS = "results.json"
CENSUS = "-census"
LAUNCHED = "launched kernels"


@dataclass(frozen=True)
class Library:
    packages: Mapping[str, list[str]]
    """Debian's packages of its tests, by release."""
    sample_size: int
    has_census: bool = True


LIBRARIES = {
    "rocblas": Library(
        {"6.4-debian": ["librocblas4-tests"], "7.2-debian": ["librocblas5-tests"]}, sample_size=800
    ),
    # It is all headers, so its only code is that of its tests.
    "rocprim": Library({"debian": ["librocprim-tests"]}, sample_size=50, has_census=False),
    "rocsolver": Library({"debian": ["librocsolver0-tests"]}, sample_size=500),
    "ggml": Library({"6.4-debian": ["llama.cpp-tests", "libggml0-backend-hip"]}, sample_size=500),
}

SEED = options.value("seed", "Chooses the sample.", options.count, 1)
PERCENT = options.value("percent", "A sample's size, of the usual size.", options.count, 100)
TEST_LIMIT = options.value(
    "test-limit", "The processor time after which a test is too slow.", options.duration, 5.0
)
LEAVE_OUT = options.value("leave-out", "A regular expression for tests not to sample.", str, "")


def library_of(job: Job) -> str:
    return job.suite.removesuffix(CENSUS)


def image(job: Job) -> Image | None:
    """Each library has an image of its own, since its tests take gigabytes."""
    if library_of(job) not in LIBRARIES:
        return job.layer()
    packages = job.release.choose(LIBRARIES[library_of(job)].packages)
    if not packages:
        raise Unsupported(f"Debian has no {library_of(job)} for {job.release.name}; use 6.4-debian")
    return job.layer([*packages, "python3-zstandard"])


def sample(job: Job) -> Iterator[Step]:
    size = max(1, LIBRARIES[job.suite].sample_size * job.settings[PERCENT] // 100)
    yield job.command(
        job.suite,
        *("python3", "-B", "-m", "conformance.samples", job.suite, OUT / RESULTS),
        *(f"--seed={job.settings[SEED]}", f"--size={size}", f"--limit={job.settings[TEST_LIMIT]}"),
        f"--leave-out={job.settings[LEAVE_OUT]}",
        *(f"--test={name}" for name in job.tests),
        env={"PYTHONPATH": HERE.parent},
        gpus=1,
        read=read,
    )


def census(job: Job) -> Iterator[Step]:
    """It asks for a GPU only to be told where the emulator is."""
    program = job.workspace / f"shapes-{library_of(job)}"
    built = job.command(
        f"build the {job.suite}",
        *("cc", "-O2", "-D_GNU_SOURCE", "-Wall", "-Werror", HERE / "census/shapes.c"),
        *("-o", program, "-lamd_comgr"),
        outputs=[program],
        workspace=job.workspace,
    )
    yield job.command(
        job.suite,
        *("python3", "-B", "-m", "conformance.census", program, library_of(job), job.gfx),
        OUT / RESULTS,
        needs=[built],
        env={"PYTHONPATH": HERE.parent},
        gpus=1,
        read=read,
    )


def read(output: Output) -> Verdict:
    """Return the tests, with the count of each outcome as a note."""
    if not (output.folder / RESULTS).exists():
        raise Failed(f"it ended with status {output.status}, and left no results")
    found = results.read(output.folder / RESULTS)
    counts = Counter[str](result.outcome for result in found)
    counts[LAUNCHED] = sum(result.outcome == "passed" and result.launches > 0 for result in found)
    notes = {outcome: str(count) for outcome, count in counts.items()}
    return Verdict(cases=[case_of(result) for result in found], notes=notes)


def case_of(result: Result) -> Case:
    match result.outcome:
        case "too slow":
            return Case(result.name, "skipped", result.seconds, "too slow")
        case "unsupported":
            return Case(result.name, "infra", result.seconds, result.words)
        case outcome:
            return Case(result.name, outcome, result.seconds, result.words)


PORT = Port(
    id="libraries",
    offer=lambda release: Offer(prebuilt="Debian's packages"),
    image=image,
    options=[SEED, PERCENT, TEST_LIMIT, LEAVE_OUT],
    suites={
        **{name: Suite(sample, gpu=True) for name in LIBRARIES},
        **{name + CENSUS: Suite(census) for name in LIBRARIES if LIBRARIES[name].has_census},
    },
)
