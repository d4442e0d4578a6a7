"""Audits as steps of a port, with one test for each check."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.bundle.audit import checks, paths
from rocmports.bundle.audit.checks import Finding
from rocmports.bundle.audit.report import Demands
from rocmports.bundle.contents import binary
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.gather import Contents, Inputs
from rocmports.errors import BadInput, Failed
from rocmports.plan.job import Job
from rocmports.plan.steps import Runtime, Step
from rocmports.results.model import Case, Verdict
from rocmports.system.root import Root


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
    function = partial(_audit, Inputs.of(job, contents), job.gfx, kernels, closure)
    return job.call(f"{job.gfx}/audit", function, needs=needs)


def audit_archive(
    job: Job, path: Path, *, needs: Iterable[Step] = (), kernels: tuple[str, ...] = ()
) -> Step:
    """Audit a wheel, tarball or zip, or each wheel in a folder, for this cell's GPU.

    It makes the checks of the task `bundle.audit`, with one test for each check of each file.
    """
    function = partial(_audit_archives, path, Demands(gpus=(job.gfx,), kernels=kernels))
    return job.call(f"{job.gfx}/audit {path.name}", function, needs=needs)


def audit_build(
    job: Job, folder: Path, *, needs: Iterable[Step] = (), kernels: tuple[str, ...] = ()
) -> Step:
    """Check that whatever has GPU code in a build folder has some for this cell's GPU."""
    function = partial(_audit_build, folder, job.gfx, kernels)
    return job.call(f"{job.gfx}/audit", function, needs=needs)


def audit_libraries(
    tree: Path, targets: tuple[str, ...], kernels: tuple[str, ...], runtime: Runtime
) -> Verdict:
    """Check that the libraries in `tree`/lib have code, and `kernels`, for one of `targets`."""
    root = Root(tree, relative=True)
    real = dict.fromkeys(root.real(f"/lib/{name}") for name in root.names(PurePosixPath("/lib")))
    found = [item for path in real if (item := binary.load(root, path))]
    each = ([*_gpu_code(root, found, gfx, kernels)] for gfx in targets)
    findings = min(each, key=lambda findings: any(finding.fails for finding in findings))
    cases = _cases([checks.CODE], kernels, findings)
    for case in cases:
        runtime.say(f"{case.name}: {case.message or 'present'}")
    return Verdict(cases=cases)


def _audit(
    inputs: Inputs, gfx: str, kernels: tuple[str, ...], closure: bool, runtime: Runtime
) -> Verdict:
    found = inputs.gather(runtime, closure)
    for item in found.binaries:
        if item.has_code:
            runtime.say(f"{item}: {' '.join(item.targets)}")
    findings = [
        *checks.any_code(found.binaries),
        *(checks.before_packing(found, [gfx]) if closure else checks.code(found.own, [gfx])),
        *checks.kernels(found.root, found.binaries, [gfx], kernels),
    ]
    for finding in findings:
        runtime.say(str(finding))
    names = [checks.CODE, *([checks.DATA, checks.LIBRARIES, checks.ONE_ROCM] if closure else [])]
    return Verdict(cases=_cases(names, kernels, findings))


def _audit_archives(path: Path, demands: Demands, runtime: Runtime) -> Verdict:
    archives = sorted(path.glob("*.whl")) if path.is_dir() else [path]
    if not archives:
        raise Failed(f"{path} holds no wheel. Check what the build writes there.")
    verdict = Verdict()
    for archive in archives:
        runtime.say(archive.name)
        try:
            report = paths.audit(archive, demands)
        except BadInput as error:  # The build made it, so it is no mistake of the user's.
            verdict.cases.append(Case(f"{archive.name}: {checks.FILES}", "failed", 0, str(error)))
            continue
        runtime.say(report.as_text())
        verdict.cases += _cases(checks.EVERY, demands.kernels, report.findings, f"{archive.name}: ")
    return verdict


def _audit_build(folder: Path, gfx: str, kernels: tuple[str, ...], runtime: Runtime) -> Verdict:
    root = Root(folder, relative=True)
    names = (name for name in root.walk("/") if "CMakeFiles" not in name.parts)
    linked = (name for name in names if name.suffix != ".o" and not (folder / name).is_symlink())
    found = [item for name in linked if (item := binary.load(root, "/" / name))]
    for item in found:
        runtime.say(f"{item}: {' '.join(item.targets) or 'no GPU code'}")
    return Verdict(cases=_cases([checks.CODE], kernels, [*_gpu_code(root, found, gfx, kernels)]))


def _gpu_code(
    root: Root, binaries: Sequence[Binary], gfx: str, kernels: Sequence[str]
) -> Iterator[Finding]:
    yield from checks.any_code(binaries)
    yield from checks.code(binaries, [gfx])
    yield from checks.kernels(root, binaries, [gfx], kernels)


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
