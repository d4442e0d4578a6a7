"""The commands that run a benchmark on GPUs, through `sb exec` or directly."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import yaml

from rocmports.api import (
    HOUR,
    MIB,
    OUT,
    Arg,
    BadInput,
    Job,
    Output,
    Step,
    Unsupported,
    Verdict,
    join,
    read_text,
)

from . import programs, readers, rehearsal
from .checkout import DATA
from .readers.model import Problem, about

BENCHMARKS = Path(__file__).with_name("benchmarks.yaml")
_EACH_BENCHMARK = Path(__file__).with_name("each_benchmark.sh")


def read_program(name: str, gfx: str, program: str, output: Output) -> Verdict:
    """Read what a program printed, as the one test `name` if that is given."""
    reading = readers.read_lines(output.lines(), [gfx])
    if not (reading.rows or reading.problems or output.status):
        reading.problems.append(Problem(0, program, "it printed no metrics"))
    if name == "verify" and reading.rows and not any(output.matches("norm_error")):
        reading.problems.append(
            Problem(0, program, "it printed no norm error, so its result was not verified")
        )
    verdict = reading.verdict(name)
    if name:
        for metric in verdict.metrics:
            metric.name = f"{name}/{metric.name}"
    verdict.notes["program"] = program
    return verdict


def read_results(benchmark: str, gfx: str, output: Output, *, rehearsed: bool = False) -> Verdict:
    """Read the result files of `sb exec`, which exits 0 whatever they hold.

    A rehearsal's figures mean nothing, so there only a benchmark that did not finish fails.
    """
    reading = readers.read_path(output.folder, [gfx])
    if benchmark and not (reading.rows or reading.problems):
        cause = "SuperBench wrote no result for it"
        reading.problems.append(Problem(0, benchmark, cause, unfinished=True))
    verdict = reading.endings() if rehearsed else reading.verdict()
    verdict.notes["program"] = f"SuperBench's {benchmark}" if benchmark else "SuperBench"
    return verdict


def _search_path(folders: Sequence[Arg]) -> Arg:
    return join(folders[0], *(join(":", folder) for folder in folders[1:]))


def _on_path(job: Job, *argv: Arg) -> list[Arg]:
    """Return `argv` with the benchmark programs on PATH, which is known only where it runs."""
    folders: list[Arg] = [job.workspace / "bin", job.workspace / "python/bin"]
    folders += programs.debian_folders(job).values()
    return ["sh", "-c", 'PATH="$1:$PATH"; shift; exec "$@"', "sh", _search_path(folders), *argv]


def _environment(job: Job) -> dict[str, Arg]:
    env = programs.environment(job)
    if folders := programs.library_folders(job):
        env["LD_LIBRARY_PATH"] = _search_path(folders)
    return job.defaults(env)


def _sb_exec(
    job: Job,
    benchmarks: Sequence[str],
    arguments: Sequence[Arg],
    *,
    needs: Iterable[Step],
    gpus: int,
    timeout: float,
    expected: str,
    launcher: Sequence[Arg] = (),
) -> Step:
    """Run `sb exec`, which must leave a result for `expected` if that is given.

    `arguments` must end with overrides, to which a rehearsal adds its own.
    """
    if job.emulated:
        raise Unsupported(
            "this benchmark is sized for a real GPU, and an emulated GPU gives no timings; "
            "rehearse it with --gpu-policy virtual"
        )
    installed = programs.package(job)
    sb = installed.outputs[0] / "bin/sb"
    argv: list[Arg] = [programs.python(job), sb, "exec", "--output-dir", OUT, *arguments]
    if rehearsed := rehearsal.applies(job):
        argv += rehearsal.overrides(benchmarks)
    env = {**_environment(job), "PYTHONPATH": installed.outputs[0]}
    if {"rccl-bw", "dist-inference"} & {name.partition(":")[0] for name in benchmarks}:
        # For RCCL on older firmware of gfx942 and gfx950.
        env |= job.defaults({"HSA_NO_SCRATCH_RECLAIM": "1"})
    read = partial(read_results, expected, job.gfx, rehearsed=rehearsed)
    command = job.command(
        job.suite,
        *_on_path(job, *launcher, *argv),
        evidence_run=True,
        needs=[installed, *needs],
        env=env,
        gpus=gpus,
        timeout=timeout,
        read=read,
    )
    # As a test runner's, its benchmarks are judged one by one in a rehearsal and after a time-out.
    return replace(command, read_finished=lambda output: read(output).cases)


def through_sb(
    job: Job, benchmark: str, needs: Iterable[Step], *overrides: str, gpus: int = 1
) -> Step:
    """Run one benchmark of the port's own config."""
    arguments: list[Arg] = ["-c", BENCHMARKS, "-C", f"superbench.enable={benchmark}", *overrides]
    return _sb_exec(
        job, [benchmark], arguments, needs=needs, gpus=gpus, timeout=HOUR, expected=benchmark
    )


def whole_config(job: Job, path: Path, needs: Iterable[Step]) -> Step:
    """Run the user's config on all GPUs. `sb exec` crashes unless there is a monitor section."""
    arguments: list[Arg] = ["-c", path, "-C", "superbench.monitor.enable=false"]
    gpus, benchmarks = max(1, job.gpus), list(dict.fromkeys(enabled_in(path)))
    return _sb_exec(
        job,
        benchmarks,
        arguments,
        needs=needs,
        gpus=gpus,
        timeout=12 * HOUR,
        expected="",
        launcher=["sh", _EACH_BENCHMARK, "\n".join(benchmarks)],
    )


def directly(job: Job, name: str) -> Iterator[Step]:
    """Run the BLAS benchmark program `name` without SuperBench, once for each of its tests.

    An emulated GPU gives no figures, so there only the test that checks the results runs.
    Both programs exit with 0 on wrong results, so a rehearsal has nothing to allow for.
    """
    program, rehearsed = name, rehearsal.applies(job)
    if folders := programs.debian_folders(job):
        if name not in folders:
            raise Unsupported(f"Debian has no {name} for this release; use 7.2-debian")
        program = f"{folders[name]}/{name}"
    for test, flags in DATA["direct"][name].items():
        if test in job.tests if job.tests else test == "verify" or not job.emulated:
            yield job.command(
                f"{job.suite} {test}",
                *_on_path(
                    job, program, *(rehearsal.one_round(flags) if rehearsed else flags).split()
                ),
                evidence_run=True,
                needs=programs.blas(job),
                env=_environment(job),
                gpus=1,
                read=partial(read_program, str(test), job.gfx, name),
            )


def own_stream(job: Job) -> Step:
    """Run this port's own STREAM. It checks its results, for which a small size is enough."""
    built, arguments = programs.stream(job), [about(job.gfx)["transfers"]]
    if job.emulated:
        arguments = ["0", str(MIB)]
    elif rehearsal.applies(job):
        arguments = ["0", str(MIB), "unchecked"]
    return job.command(
        "stream",
        built.outputs[0],
        *arguments,
        evidence_run=True,
        needs=[built],
        gpus=1,
        read=partial(read_program, "", job.gfx, "rocm-ports' STREAM"),
    )


def enabled_in(path: Path) -> list[str]:
    """Return the benchmarks that a config runs. SuperBench ignores an undefined one in silence."""
    try:
        section = yaml.safe_load(read_text(path, MIB))["superbench"]
        defined = {name: dict(entry or {}) for name, entry in section["benchmarks"].items()}
        chosen = section.get("enable") or [name for name in defined if defined[name].get("enable")]
        names = [chosen] if isinstance(chosen, str) else [*map(str, chosen)]
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput(
            f"{path} is not YAML with a section superbench.benchmarks. Check --sb-config."
        ) from None
    if not names:
        raise BadInput(f"{path} enables no benchmark. Name some in superbench.enable.")
    for name in names:
        if name not in defined:
            raise BadInput(f"{path} enables {name!r}. Define it under superbench.benchmarks.")
        if defined[name].get("frameworks", []) is None:
            raise BadInput(
                f"{path} gives {name!r} the key frameworks with no value, on which `sb exec` "
                "crashes. Remove the key."
            )
    return [str(name) for name in names]
