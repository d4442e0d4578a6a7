"""The steps with which a port audits what it built, packs it, and unpacks the archive again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.bundle import keep_used, options
from rocmports.bundle.audit import checks
from rocmports.bundle.audit import paths as auditing
from rocmports.bundle.audit.build import audit_build
from rocmports.bundle.commands import as_built
from rocmports.bundle.contents import manifest
from rocmports.bundle.pack.gather import Contents
from rocmports.bundle.pack.order import Order, Source
from rocmports.bundle.trials import rehearse, trial
from rocmports.bundle.unpacking import unpack
from rocmports.errors import BadInput, Failed
from rocmports.gpus.virtual.kind import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.steps import Call, Command, Runtime, Step
from rocmports.results.model import Case, Verdict

__all__ = [
    "Contents",
    "audit",
    "audit_archive",
    "audit_build",
    "pack",
    "rehearse",
    "trial",
    "unpack",
]


def audit(
    job: Job,
    contents: Contents,
    *,
    needs: Iterable[Step] = (),
    kernels: tuple[str, ...] = (),
    closure: bool = True,
) -> Step:
    """Check that `contents`, and with `closure` all that they load, have code for this cell's GPU.

    Each of `kernels` is a regular expression that the name of one of its kernels must match.
    """
    function = partial(_audit, Source.of(job, contents), job.gfx, kernels, closure)
    return job.call(f"{job.gfx}/audit", function, needs=needs)


def audit_archive(
    job: Job, path: Path, *, needs: Iterable[Step] = (), kernels: tuple[str, ...] = ()
) -> Step:
    """Audit a wheel, tarball or zip, or each wheel in a folder, for this cell's GPU.

    It makes the checks of the task `bundle.audit`, with one test for each check of each file.
    """
    needs = tuple(needs)
    function = partial(_audit_archives, path, auditing.Demands(gpus=(job.gfx,), kernels=kernels))
    workspace = next((step.workspace for step in needs if step.workspace), None)
    return job.call(f"{job.gfx}/audit {path.name}", function, needs=needs, workspace=workspace)


def pack(
    job: Job,
    contents: Contents,
    *,
    stem: str = "",
    folder: Path | None = None,
    needs: Iterable[Step] = (),
    tested: tuple[str, ...] = (),
    commands: Sequence[Command | tuple[Command, OnWrongResults]] = (),
) -> Call:
    """Write the self-contained archive of this cell's family in `folder`: the first output.

    Its name starts with `stem`. The defaults are the port's id and dist/. `tested` says, for the
    manifest, what `needs` have shown. `commands` run the programs as they were built, and are made
    with no GPU. Only --keep-used runs them, to learn what the archive must keep. One that
    aborts or waits on wrong results goes in a pair, such as `(command, "aborts")`.
    """
    folder = folder or job.settings.output / "dist"
    order = Order.of(job, Source.of(job, contents), stem or job.port.id, folder)
    order = replace(order, label=replace(order.label, tested=tuple(tested)))
    if keep_used.is_asked_for(job.settings):
        given = (as_built(words, contents) for words in job.settings[options.KEEP_FOR])
        every = [*commands, *(job.command("run", *argv, workspace=job.workspace) for argv in given)]
        trials: list[keep_used.Trial] = [
            each if isinstance(each, tuple) else (each, "exits") for each in every
        ]
        _, step = keep_used.steps(job, order, trials, needs=tuple(needs))
    else:
        step = job.call(
            f"{job.family}/pack",
            order.write,
            needs=(*needs, *order.needs),
            outputs=order.outputs,
            heavy=True,
        )
    return replace(step, amended=(Path(f"{order.path}.{manifest.MANIFEST}"),))  # By its trials.


def _audit(
    source: Source, gfx: str, kernels: tuple[str, ...], closure: bool, runtime: Runtime
) -> Verdict:
    found = source.gather(runtime, closure)
    for item in found.binaries:
        if item.has_code:
            runtime.say(f"{item}: {' '.join(item.targets)}")
    findings = [
        *checks.any_code(found.binaries),
        *(found.findings([gfx]) if closure else checks.code(found.own, [gfx])),
        *checks.kernels(found.root, found.binaries, [gfx], kernels),
    ]
    for finding in findings:
        runtime.say(str(finding))
    names = [checks.CODE, *([checks.DATA, checks.LIBRARIES, checks.ONE_ROCM] if closure else [])]
    names += (f"kernel {pattern}" for pattern in kernels)
    return Verdict(cases=list(checks.cases(names, findings)))


def _audit_archives(path: Path, demands: auditing.Demands, runtime: Runtime) -> Verdict:
    archives = sorted(path.glob("*.whl")) if path.is_dir() else [path]
    if not archives:
        raise Failed(f"{path} holds no wheel. Check what the build writes there.")
    names = [*checks.EVERY, *(f"kernel {pattern}" for pattern in demands.kernels)]
    verdict = Verdict()
    for archive in archives:
        runtime.say(archive.name)
        try:
            report = auditing.audit(archive, demands)
        except BadInput as error:  # The build made it, so it is no mistake of the user's.
            verdict.cases.append(Case(f"{archive.name}: {checks.FILES}", "failed", 0, str(error)))
            continue
        runtime.say(report.as_text())
        verdict.cases += checks.cases(names, report.findings, f"{archive.name}: ")
    return verdict
