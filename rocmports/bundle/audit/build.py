"""The audit of a build folder, whose programs and libraries are not known by name."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from rocmports.bundle.audit import checks
from rocmports.bundle.contents import binary
from rocmports.plan.job import Job
from rocmports.plan.steps import Runtime, Step
from rocmports.results.model import Case, Verdict
from rocmports.system.root import Root


def audit_build(
    job: Job, folder: Path, *, needs: Iterable[Step] = (), kernels: tuple[str, ...] = ()
) -> Step:
    """Check that whatever has GPU code in a build folder has some for this cell's GPU."""
    function = partial(_audit, folder, job.gfx, kernels)
    return job.call(f"{job.gfx}/audit", function, needs=needs, workspace=job.workspace)


def _audit(folder: Path, gfx: str, kernels: tuple[str, ...], runtime: Runtime) -> Verdict:
    root = Root(folder, relative=True)
    names = (name for name in root.walk("/") if "CMakeFiles" not in name.parts)
    linked = (name for name in names if name.suffix != ".o" and not (folder / name).is_symlink())
    found = [item for name in linked if (item := binary.load(root, "/" / name))]
    for item in found:
        runtime.say(f"{item}: {' '.join(item.targets) or 'no GPU code'}")
    findings = [
        *checks.any_code(found),
        *checks.code(found, [gfx]),
        *checks.kernels(root, found, [gfx], kernels),
    ]
    cases = []
    for check in (checks.CODE, *(f"kernel {pattern}" for pattern in kernels)):
        own = [finding for finding in findings if finding.check == check]
        message = "\n".join(finding.message for finding in own)
        cases.append(Case(check, "failed" if any(f.fails for f in own) else "passed", 0, message))
    return Verdict(cases=cases)
