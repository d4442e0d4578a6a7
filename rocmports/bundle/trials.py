"""Tries a finished archive where there is no ROCm, and records that in its manifest."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.binary import matching
from rocmports.bundle import beside_rocm, flags
from rocmports.bundle.beside_rocm import Installation
from rocmports.bundle.contents import binary, manifest
from rocmports.bundle.contents.manifest import EmulationNote, RehearsalNote
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan import select
from rocmports.plan.job import Job
from rocmports.plan.steps import Command, Runtime, Step
from rocmports.plan.virtual_gpus import on_virtual_gpus
from rocmports.results.model import REHEARSAL, Case, Rehearsed, Verdict
from rocmports.system import files
from rocmports.system.root import Root
from rocmports.text import counted

_LIST = "list"
_LOAD_EVERYTHING = {"HIP_ENABLE_DEFERRED_LOADING": "0"}
"""With this, the runtime loads all of a library's GPU code at once, and not as it is launched."""
_SHOWS = (
    "on an emulated GPU, which computes on the CPU, and with no ROCm installed, it gave the right "
    "result in these tests"
)


def rehearse(
    job: Job,
    packed: Step,
    unpacked: Step,
    *,
    original: Command,
    bundled: Command,
    on_wrong_results: OnWrongResults = "ignores",
    by_default: bool = False,
) -> list[Step]:
    """Return the steps that try an archive on a virtual GPU of this cell's target.

    `original` runs the program as it was built, and `bundled` runs it from the folder that
    `unpacked` makes of `packed`. Make both with no GPU. The second runs where there is no ROCm,
    and must launch what the first does. Then all other GPU code of the archive must load.
    `by_default` says that the port's own task, and not the user, has named this suite.
    """
    folder = unpacked.outputs[0]
    optional = job.settings.gpu_policy != "virtual" and (by_default or not _is_named(job))

    def rehearsed(command: Command, name: str, **flags: bool) -> Command:
        return on_virtual_gpus(
            replace(command, name=f"{job.label}/{job.gfx}/{name}", heavy=False),
            job.rocm,
            [job.gfx],
            compiler=job.rocm.image,
            on_wrong_results=on_wrong_results,
            optional=optional,
            **flags,
        )

    original = rehearsed(original, "rehearse as built", reported=False)
    # After --keep-used, loading everything would hit dropped code, and abort the program.
    trimmed = job.settings[flags.KEEP_USED]
    if not trimmed:
        bundled = replace(bundled, env={**bundled.env, **_LOAD_EVERYTHING})
    bundled = rehearsed(job.without_rocm(bundled), "rehearse the bundle", checks_runtime=False)
    assert bundled.rehearsal

    listing = job.workspace / f"other-code-{files.digest(bundled.key)}"
    listed = job.call(
        f"{job.gfx}/list the bundle's other code",
        partial(_list_unused_code, folder, job.gfx, bundled, listing, trimmed),
        needs=[bundled],
        workspace=job.workspace,
    )
    runtime = folder / "lib/libamdhip64.so"
    loader = job.command(
        "load",
        *(bundled.rehearsal.checker, runtime, bundled.rehearsal.test_kernel, listing / _LIST),
        env={**_LOAD_EVERYTHING, "LD_LIBRARY_PATH": folder / "lib"},
        needs=[listed],
    )
    loader = job.without_rocm(loader)
    loader = rehearsed(loader, "load the bundle's other code", checks_runtime=False, reported=False)
    installed = Installation.of(job)
    compared = job.call(
        f"{job.gfx}/record the rehearsal",
        partial(_compare_and_record, packed, job.gfx, original, bundled, loader, installed),
        needs=[packed, original, bundled, loader],
    )
    return [packed, original, bundled, loader, compared]


def _is_named(job: Job) -> bool:
    settings = job.settings
    return job.suite in (*settings.suite, *select.Patterns(settings.select).named(select.SUITE))


def _list_unused_code(
    folder: Path, gfx: str, bundled: Step, listing: Path, one_by_one: bool, runtime: Runtime
) -> None:
    """Write the checker's list of the libraries and code objects that the program never loaded.

    With `one_by_one`, each code object of each library is copied out and listed.
    """
    used = {
        PurePosixPath(name).name for name in runtime.verdict(bundled).rehearsal.get("files", ())
    }
    root, entries = Root(folder), list[str]()
    with files.replacing(listing) as scratch:
        scratch.mkdir()
        for relative in root.walk("/"):
            if (folder / relative).is_symlink() or not (found := binary.load(root, "/" / relative)):
                continue
            # The virtual GPU runs with xnack off, as real ones do by default.
            xnack = {target for target in found.targets if "xnack+" in target}
            if not any(matching.serves(target, gfx) for target in {*found.targets} - xnack):
                continue
            if one_by_one and not found.is_code_object:
                for code in binary.code_objects(root, found, gfx, but={*xnack, matching.SPIRV}):
                    name = f"{relative.name}-{len(entries)}.co"
                    (scratch / name).write_bytes(code)
                    entries.append(f"C{runtime.inside(listing / name)}\0")
            elif relative.name not in used and (found.is_code_object or ".so" in relative.name):
                kind = "C" if found.is_code_object else "L"
                entries.append(f"{kind}{runtime.inside(folder / relative)}\0")
        (scratch / _LIST).write_bytes(os.fsencode("".join(entries)))
    runtime.say(f"{len(entries)} files of GPU code are left to load")


def _launches(rehearsal: Rehearsed) -> str:
    launches = "1 launch" if rehearsal["launches"] == 1 else f"{rehearsal['launches']} launches"
    return f"{launches} of {counted(len(rehearsal['kernels']), 'kernel')}"


def difference(before: Rehearsed, after: Rehearsed) -> str:
    """Return how a bundle's launches differ from those made as built, if they do."""
    if before["launch_digest"] == after["launch_digest"]:
        return ""
    message = (
        f"the bundle makes {_launches(after)}, "
        f"which differ from the {_launches(before)} that the program makes as built"
    )
    if lost := [name for name in before["kernels"] if name not in after["kernels"]]:
        message += f"; it lacks {lost[0][:200]}"
    return (
        f"{message}. Check that it holds every library and plugin that the program opens by name."
    )


def _compare_and_record(
    packed: Step,
    gfx: str,
    original: Step,
    bundled: Step,
    loader: Step,
    installed: Installation | None,
    runtime: Runtime,
) -> Verdict:
    before, after, loaded = (runtime.verdict(s).rehearsal for s in (original, bundled, loader))
    if not all("launch_digest" in seen for seen in (before, after, loaded)):
        return Verdict()  # The virtual GPU fell short, and the cell says so.
    borrowed = installed.complaint([*after["files"], *loaded["files"]]) if installed else ""
    if message := borrowed or difference(before, after):
        return Verdict(cases=[Case(REHEARSAL, "failed", message=message)])
    (archive,) = runtime.verdict(packed).archives
    with manifest.amending(packed.outputs[0]) as described:
        described.rehearsed[gfx] = RehearsalNote(
            archive_sha256=archive["sha256"],
            kernels=len(after["kernels"]),
            launches=after["launches"],
            shows="on a virtual GPU, which computes nothing, and with no ROCm installed, it "
            "launched what the unbundled program launches, and all of its GPU code loaded",
        )
    return Verdict()


def trial(job: Job, packed: Step, command: Command) -> Command:
    """Return `command`, which runs a program of the archive `packed`, where there is no ROCm.

    On the host or in a user's image, it fails if it loads a library of the installed ROCm.
    If it passes on an emulated GPU, the manifest beside the archive says so under `emulated`.
    """
    command = beside_rocm.watched(job, job.without_rocm(command))
    if not command.emulation:
        return command
    record = partial(_record, packed.outputs[0], job.gfx, command.name.rpartition("/")[2])
    return replace(command, virtual_gpus=replace(command.emulation, on_verdict=record))


def _record(archive: Path, gfx: str, name: str, verdict: Verdict) -> None:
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
                archive_sha256=files.sha256(archive), tests=trials, shows=_SHOWS
            )
