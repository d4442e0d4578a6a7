"""Tries a finished archive where there is no ROCm, and records that in its manifest."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.binary import matching
from rocmports.bundle import beside_rocm, flags, trial_notes
from rocmports.bundle.as_a_user import as_a_user
from rocmports.bundle.beside_rocm import Installation
from rocmports.bundle.contents import binary
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan import select
from rocmports.plan.job import Job
from rocmports.plan.steps import TEST_FAILURE, Call, Command, Runtime, Step
from rocmports.plan.virtual_gpus import on_virtual_gpus
from rocmports.results.model import REHEARSAL, Case, Rehearsed, Verdict
from rocmports.system import files
from rocmports.system.root import Root
from rocmports.text import counted

_LIST = "list"
_ONLY_BUNDLED = "it works as built, but not with only the archive and the files that it is given"
_LOAD_EVERYTHING = {"HIP_ENABLE_DEFERRED_LOADING": "0"}
"""With this, the runtime loads all of a library's GPU code at once, and not as it is launched."""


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
    `unpacked` makes of `packed`. Make both with no GPU. The second runs as `trial` describes, and
    must end as the first does, with the same kernels. Then the archive's other GPU code must load.
    `by_default` says that the port's own task, and not the user, has named this suite.
    """
    folder = unpacked.outputs[0]
    optional = job.settings.gpu_policy != "virtual" and (by_default or not _is_named(job))

    original, bundled = (  # Nothing is computed, so nothing is read.
        replace(each, read=None, failure_statuses=TEST_FAILURE) for each in (original, bundled)
    )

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
    name = files.digest(original.key, bundled.key)
    begun = Call(
        name=f"{job.label}/{job.gfx}/begin the rehearsal",
        function=partial(trial_notes.begin_rehearsal, packed.outputs[0], job.gfx, name),
        needs=(packed,),
    )
    bundled = replace(
        bundled, needs=(*bundled.needs, unpacked, begun, original), conduct=_with_a_hint
    )
    bundled = as_a_user(job, packed, job.without_rocm(bundled))
    bundled = rehearsed(bundled, "rehearse the bundle", checks_runtime=False)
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
    loader = as_a_user(job, packed, job.without_rocm(loader), listing)
    loader = rehearsed(loader, "load the bundle's other code", checks_runtime=False, reported=False)
    installed = Installation.of(job)
    compared = job.call(
        f"{job.gfx}/record the rehearsal",
        partial(_compare_and_record, packed, name, original, bundled, loader, installed),
        needs=[packed, original, bundled, loader],
    )
    return [packed, begun, original, bundled, loader, compared]


def _with_a_hint(runtime: Runtime, command: Command, run: Callable[[Command], Verdict]) -> Verdict:
    verdict = run(command)
    for case in verdict.cases:
        if case.outcome == "failed":
            case.message = f"{_ONLY_BUNDLED}: {case.message}"
    return verdict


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


def difference(before: Rehearsed, after: Rehearsed) -> str:
    """Return how a bundle's run differs from the one as built, if it does.

    How often a kernel is launched is not compared, since a program may run for a fixed time.
    """
    lost = [name for name in before["kernels"] if name not in after["kernels"]]
    new = [name for name in after["kernels"] if name not in before["kernels"]]
    if before["ending"] != after["ending"]:
        ends = (each["ending"] or "it exited with status 0" for each in (after, before))
        problem = "the bundle ends otherwise ({}) than the program as built ({})".format(*ends)
    elif lost:
        problem = f"the bundle does not launch {_some(lost)}, which the program does as built"
    elif new:
        problem = f"the bundle launches {_some(new)}, which the program does not as built"
    else:
        return ""
    return f"{problem}. Check that it holds every plugin and file that the program opens by name."


def _some(kernels: list[str]) -> str:
    others = f" and {counted(len(kernels) - 1, 'other kernel')}" if kernels[1:] else ""
    return kernels[0][:200] + others


def _compare_and_record(
    packed: Step,
    name: str,
    original: Step,
    bundled: Command,
    loader: Step,
    installed: Installation | None,
    runtime: Runtime,
) -> Verdict:
    before, after, loaded = (runtime.verdict(s).rehearsal for s in (original, bundled, loader))
    if not all("kernels" in seen for seen in (before, after, loaded)):
        return Verdict()  # The virtual GPU fell short, and the cell says so.
    borrowed = installed.complaint([*after["files"], *loaded["files"]]) if installed else ""
    if message := borrowed or difference(before, after):
        return Verdict(cases=[Case(REHEARSAL, "failed", message=message)])
    (archive,) = runtime.verdict(packed).archives
    trial_notes.pass_rehearsal(
        packed.outputs[0], archive["sha256"], bundled.gfx, name, after, runtime
    )
    return Verdict()


def trial(job: Job, packed: Step, command: Command, original: Command | None = None) -> Command:
    """Return `command`, which runs a program of the archive `packed`, as a user would run it.

    It has no ROCm, an empty folder, and of the build only the files that its words and variables
    name. On the host or in a user's image, it fails if it loads a library of the installed ROCm.
    On an emulated GPU it must launch the kernels of `original`, the same test of the program as
    built. If it passes there, the manifest beside the archive says so under `emulated`.
    """
    command = beside_rocm.watched(job, as_a_user(job, packed, job.without_rocm(command)))
    if not command.emulation:
        return command
    if original and original.emulation:
        original = replace(
            original,
            name=f"{original.name} as built",
            virtual_gpus=replace(original.emulation, summarised=True),
            conduct=_only_what_it_launches,
        )
        command = replace(command, needs=(*command.needs, original))
    else:
        original = None
    assert command.emulation
    return replace(
        command,
        virtual_gpus=replace(command.emulation, summarised=original is not None),
        conduct=partial(_emulate_and_record, packed.outputs[0], original),
    )


def _only_what_it_launches(
    runtime: Runtime, command: Command, run: Callable[[Command], Verdict]
) -> Verdict:
    """If the program fails as built, its own suite says so, and there is nothing to compare."""
    verdict = run(command)
    has_passed = all(case.outcome in ("passed", "skipped") for case in verdict.cases)
    return Verdict(rehearsal=verdict.rehearsal) if has_passed else Verdict()


def _emulate_and_record(
    archive: Path,
    original: Command | None,
    runtime: Runtime,
    command: Command,
    run: Callable[[Command], Verdict],
) -> Verdict:
    name = command.name.rpartition("/")[2]
    trial_notes.note_emulation(archive, command.gfx, name, Verdict())
    verdict = run(command)
    before = runtime.verdict(original).rehearsal if original else {}
    if "kernels" in before and "kernels" in verdict.rehearsal:
        message = difference(before, verdict.rehearsal)
        for case in verdict.cases:
            if message and case.outcome == "passed":
                case.outcome, case.message = "failed", message
    trial_notes.note_emulation(archive, command.gfx, name, verdict)
    return verdict
