"""Records in the manifest beside an archive what its trials have shown, and no more."""

import json
from pathlib import Path

from rocmports.bundle.contents import manifest
from rocmports.bundle.contents.manifest import EmulationNote, RehearsalNote
from rocmports.plan.steps import Runtime
from rocmports.results.model import Rehearsed, Verdict
from rocmports.system import files

_REHEARSED = (
    "on a virtual GPU, which computes nothing, and with no ROCm installed, it launched what the "
    "unbundled program launches, and all of its GPU code loaded"
)
_EMULATED = (
    "on an emulated GPU, which computes on the CPU, and with no ROCm installed, it gave the right "
    "result in these tests"
)


def _rehearsals(archive: Path, gfx: str, runtime: Runtime) -> Path:
    """Return the folder with a file for each rehearsal of this run, empty until it passes."""
    return runtime.folder.with_name(f"rehearsals-{files.digest(archive, gfx)}")


def begin_rehearsal(archive: Path, gfx: str, name: str, runtime: Runtime) -> None:
    """Withdraw what the manifest says, since a rehearsal that fails records nothing."""
    with manifest.amending(archive) as described:
        described.rehearsed.pop(gfx, None)
        folder = _rehearsals(archive, gfx, runtime)
        folder.mkdir(exist_ok=True)
        (folder / name).touch()


def pass_rehearsal(
    archive: Path, sha256: str, gfx: str, name: str, seen: Rehearsed, runtime: Runtime
) -> None:
    """Say that the archive was rehearsed, once each of its rehearsals in this run has passed."""
    with manifest.amending(archive) as described:
        folder = _rehearsals(archive, gfx, runtime)
        files.write_json(folder / name, {"kernels": seen["kernels"], "launches": seen["launches"]})
        written = [path.read_bytes() for path in folder.iterdir()]
        if all(written):
            every = [json.loads(each) for each in written]
            described.rehearsed[gfx] = RehearsalNote(
                archive_sha256=sha256,
                kernels=len({kernel for each in every for kernel in each["kernels"]}),
                launches=sum(each["launches"] for each in every),
                shows=_REHEARSED,
            )


def note_emulation(archive: Path, gfx: str, name: str, verdict: Verdict) -> None:
    """List the tests of the trial `name` in the manifest if they passed, or else remove them."""
    ran = [case for case in verdict.cases if case.outcome != "skipped"]
    with manifest.amending(archive) as described:
        earlier = described.emulated.pop(gfx, None)
        trials = earlier.tests if earlier else {}
        trials.pop(name, None)
        if ran and verdict.gpu_evidence and all(case.outcome == "passed" for case in ran):
            trials[name] = [case.name for case in ran]
        if trials:
            described.emulated[gfx] = EmulationNote(
                archive_sha256=files.sha256(archive), tests=trials, shows=_EMULATED
            )
