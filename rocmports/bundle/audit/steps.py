"""Audits as steps of a port, with one test for each check."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath

from rocmports.bundle.audit import builds, checks, gpu_code, machines, paths, release
from rocmports.bundle.audit import kernels as kernel_checks
from rocmports.bundle.audit.builds import CheckedIn
from rocmports.bundle.audit.findings import (
    CODE,
    DATA,
    EVERY,
    FILES,
    LIBRARIES,
    ONE_ROCM,
    PROCESSOR,
    STACK,
    Finding,
)
from rocmports.bundle.audit.report import Demands
from rocmports.bundle.contents import binary, requirements
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.gather import Contents, Inputs
from rocmports.errors import BadInput, Failed
from rocmports.plan import modes
from rocmports.plan.job import Job
from rocmports.plan.steps import Command, Copy, Runtime, Step, own_folder, walk
from rocmports.results.model import Case, Verdict
from rocmports.system.root import Root

_OF_LONE_FILES = (CODE, ONE_ROCM, STACK, PROCESSOR)
"""The checks that need none of the libraries that the files load."""


@dataclass(frozen=True)
class _Cell:
    """What an audit knows of its cell, and of the builds that made its files."""

    gpus: tuple[str, ...]
    """The cell's target, in each mode that was asked for."""
    kernels: tuple[str, ...]
    check: Step
    """The step that reads ROCm's version."""
    copies: tuple[tuple[Path, Path], ...]
    checkouts: tuple[tuple[Path, Path], ...]
    folders: tuple[Path, ...]
    flags: tuple[str, ...]
    """The flags for the builder's own processor in the builds' commands and variables."""

    @staticmethod
    def of(job: Job, needs: Sequence[Step], kernels: tuple[str, ...]) -> "_Cell":
        steps = [step for step in walk(needs, stop=own_folder) if isinstance(step, Command)]
        sources = [step for step in walk(needs) if isinstance(step, Copy)]
        folders = [step.build for step in steps if step.build]
        words = (w for s in steps if s.build for w in chain(*s.commands, s.env.values()))
        return _Cell(
            gpus=modes.as_asked(job.rocm, job.gfx),
            kernels=kernels,
            check=job.check,
            copies=tuple(pair for folder in folders for pair in folder.copies.items()),
            checkouts=tuple((s.path / s.subfolder, s.tree) for s in sources),
            folders=tuple(folder.path / "build" for folder in folders),
            flags=tuple(flag for word in words for flag in builds.NATIVE_FLAG.findall(str(word))),
        )

    def checked_in(self) -> CheckedIn:
        return CheckedIn(self.copies, self.checkouts)

    def of_the_build(self, binaries: Sequence[Binary], runtime: Runtime) -> Iterator[Finding]:
        yield from release.runtime(binaries, runtime.verdict(self.check).rocm_version)
        yield from builds.native_flags(self.folders, self.flags)


def audit(
    job: Job,
    contents: Contents,
    *,
    needs: Iterable[Step] = (),
    kernels: tuple[str, ...] = (),
    closure: bool = True,
) -> Step:
    """Check that `contents` have code for this job's GPU.

    With `closure`, the libraries that they load are checked too. Each of `kernels` is a regular
    expression that the name of one of its kernels must match.
    """
    cell = _Cell.of(job, needs := tuple(needs), kernels)
    function = partial(_audit, Inputs.of(job, contents), cell, closure)
    return job.call(f"{job.gfx}/audit", function, needs=needs)


def audit_archive(
    job: Job, path: Path, *, needs: Iterable[Step] = (), kernels: tuple[str, ...] = ()
) -> Step:
    """Audit a wheel, tarball or zip, or each wheel in a folder, for this job's GPU.

    It makes the checks of the task `bundle.audit`, with one test for each check of each file.
    """
    cell = _Cell.of(job, needs := tuple(needs), kernels)
    function = partial(_audit_archives, path, cell)
    return job.call(f"{job.gfx}/audit {path.name}", function, needs=needs)


def audit_build(
    job: Job, folder: Path, *, needs: Iterable[Step] = (), kernels: tuple[str, ...] = ()
) -> Step:
    """Check that whatever has GPU code in a build folder has some for this job's GPU."""
    cell = _Cell.of(job, needs := tuple(needs), kernels)
    return job.call(f"{job.gfx}/audit", partial(_audit_build, folder, cell), needs=needs)


def audit_libraries(
    tree: Path, targets: tuple[str, ...], kernels: tuple[str, ...], runtime: Runtime
) -> Verdict:
    """Check that the libraries in `tree`/lib have code, and `kernels`, for one of `targets`."""
    root = Root(tree, relative=True)
    real = dict.fromkeys(root.real(f"/lib/{name}") for name in root.names(PurePosixPath("/lib")))
    found = [item for path in real if (item := binary.load(root, path))]
    each = (
        [*gpu_code.coverage(found, [gfx]), *_kernels(root, found, [gfx], kernels, runtime)]
        for gfx in targets
    )
    findings = min(each, key=lambda findings: any(finding.fails for finding in findings))
    findings += (*gpu_code.any_code(found), *machines.check(found))
    return _verdict((CODE, STACK, PROCESSOR), kernels, findings, found, runtime)


def _audit(inputs: Inputs, cell: _Cell, closure: bool, runtime: Runtime) -> Verdict:
    found = inputs.gather(runtime, closure)
    for item in found.binaries:
        if item.has_code:
            runtime.say(f"{item}: {' '.join(item.targets)}")
    made, findings = cell.checked_in().evidence(found.own, found.binaries)
    alone = chain(gpu_code.coverage(found.own, cell.gpus), machines.check(found.own))
    findings += [
        *(checks.of_gathered(found, cell.gpus) if closure else alone),
        *_kernels(found.root, made, cell.gpus, cell.kernels, runtime),
        *cell.of_the_build(found.binaries, runtime),
    ]
    release.excuse(found, findings)
    names = [*_OF_LONE_FILES, *([DATA, LIBRARIES] if closure else [])]
    return _verdict(names, cell.kernels, findings, found.binaries, runtime)


def _audit_archives(path: Path, cell: _Cell, runtime: Runtime) -> Verdict:
    archives = sorted(path.glob("*.whl")) if path.is_dir() else [path]
    if not archives:
        raise Failed(f"{path} holds no wheel. Check what the build writes there.")
    demands = Demands(gpus=cell.gpus, kernels=cell.kernels, checked_in=cell.checked_in())
    verdict = Verdict()
    for archive in archives:
        runtime.say(archive.name)
        try:
            report = paths.audit(archive, demands)
        except BadInput as error:  # The build made it, so it is no mistake of the user's.
            verdict.cases.append(Case(f"{archive.name}: {FILES}", "failed", 0, str(error)))
            continue
        # One that brings its own runtime does not use the cell's.
        users = report.binaries if requirements.rocm_major(report.binaries) else []
        report.findings += cell.of_the_build(users, runtime)
        runtime.say(report.as_text())
        verdict.cases += _cases(EVERY, cell.kernels, report.findings, f"{archive.name}: ")
        verdict.warning = verdict.warning or _warning(report.findings)
    return verdict


def _audit_build(folder: Path, cell: _Cell, runtime: Runtime) -> Verdict:
    root = Root(folder, relative=True)
    names = (name for name in root.walk("/") if "CMakeFiles" not in name.parts)
    linked = (name for name in names if name.suffix != ".o" and not (folder / name).is_symlink())
    found = [item for name in linked if (item := binary.load(root, "/" / name))]
    for item in found:
        runtime.say(f"{item}: {' '.join(item.targets) or 'no GPU code'}")
    made, findings = cell.checked_in().evidence(found)
    needed = {name for item in made for name in item.elf.needed}
    used = [x for x in found if x in made or (x.elf.soname or x.path.name) in needed]
    findings += [
        *gpu_code.coverage(used, cell.gpus),
        *_kernels(root, made, cell.gpus, cell.kernels, runtime),
        *machines.check(used),
        *cell.of_the_build(used, runtime),
    ]
    return _verdict(_OF_LONE_FILES, cell.kernels, findings, used, runtime)


def _kernels(
    root: Root,
    binaries: Sequence[Binary],
    gpus: Sequence[str],
    patterns: Sequence[str],
    runtime: Runtime,
) -> list[Finding]:
    """Check the kernels, and log each one that only traps."""
    findings, traps = kernel_checks.check(root, binaries, gpus, patterns)
    for item, by_gpu in traps.items():
        for gpu, names in by_gpu.items():
            runtime.say("\n  ".join([f"In {item}, these only trap on {gpu}:", *names]))
    return findings


def _verdict(
    names: Iterable[str],
    kernels: Iterable[str],
    findings: Sequence[Finding],
    binaries: Sequence[Binary],
    runtime: Runtime,
) -> Verdict:
    findings = [*dict.fromkeys(findings)]
    for line in filter(None, [requirements.sentence(binaries), *map(str, findings)]):
        runtime.say(line)
    return Verdict(cases=_cases(names, kernels, findings), warning=_warning(findings))


def _warning(findings: Iterable[Finding]) -> str:
    """No test on this machine shows that files need its processor, so the run itself says it."""
    return next((finding.message for finding in findings if finding.check == PROCESSOR), "")


def _cases(
    names: Iterable[str], kernels: Iterable[str], findings: Sequence[Finding], prefix: str = ""
) -> list[Case]:
    """Return a test for each check and each kernel. One that passes carries its warnings."""
    cases = []
    for name in (*names, *(f"kernel {pattern}" for pattern in kernels)):
        own = [finding for finding in findings if finding.check == name]
        failures = [finding for finding in own if finding.fails]
        message = "\n".join(finding.message for finding in failures or own)
        cases.append(Case(prefix + name, "failed" if failures else "passed", message=message))
    return cases
