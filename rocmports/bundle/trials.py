"""Tries a finished archive where there is no ROCm, and records that in its manifest."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.binary import matching
from rocmports.bundle import beside_rocm, flags, left_out, trial_notes
from rocmports.bundle.as_a_user import as_a_user, without_rocm
from rocmports.bundle.beside_rocm import Installation
from rocmports.bundle.comparison import difference
from rocmports.bundle.contents import binary
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan import modes, select
from rocmports.plan.job import Job
from rocmports.plan.steps import TEST_FAILURE, Call, Command, Runtime, Step
from rocmports.plan.virtual_gpus import on_virtual_gpus
from rocmports.results.model import REHEARSAL, Case, Verdict
from rocmports.system import files
from rocmports.system.root import Root

_LIST = "list"
_ONLY_BUNDLED = (
    "the program works unbundled, but not with only the archive and the files that its command "
    "names"
)
_DECLARE = (
    "If it checks its results, which a virtual GPU does not compute, declare on-wrong-results: {}."
)
_ADD = "Add the missing files to the bundle, or name them in the command."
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
    name: str = "",
    wrapped: bool = False,
) -> list[Step]:
    """Return the steps that rehearse an archive on a virtual GPU of this job's target.

    `packed` makes the archive, and `unpacked` unpacks it. `original` runs the unbundled program,
    and `bundled` runs it from the unpacked folder, as `trial` describes. Make both commands with no
    GPU. They must end in the same way and launch the same kernels. Then the archive's other GPU
    code must load. Set `by_default` if the port's task chose this suite, and the user did not.
    `name` tells several rehearsals of one archive apart. For `wrapped`, see `trial`.
    """
    folder, trimmed = unpacked.outputs[0], job.settings[flags.KEEP_USED]
    optional = job.settings.gpu_policy != "virtual" and (by_default or not _is_named(job))
    subject = f"{name}: " if name else ""

    def titled(action: str) -> str:
        return f"{job.gfx}/{action} ({name})" if name else f"{job.gfx}/{action}"

    def rehearsed(command: Command, action: str, *, reported: bool = False) -> Command:
        is_bundled = command.alone is not None
        start = f"{subject}{_ONLY_BUNDLED}: " if reported else subject
        unread = replace(  # Nothing is computed, so nothing is read.
            command,
            name=f"{job.label}/{titled(action)}",
            heavy=False,
            read=None,
            failure_statuses=TEST_FAILURE,
            conduct=partial(_with_failures_starting, start),
        )
        step = on_virtual_gpus(
            unread,
            job.rocm,
            [job.gfx],
            compiler=job.rocm.image,
            on_wrong_results=on_wrong_results,
            optional=optional,
            checks_runtime=not is_bundled,
            reported=reported,
        )
        assert step.rehearsal
        # Only a program that may stop on wrong results can hide another reason for stopping.
        may_stop, advice = on_wrong_results != "ignores", _ADD if is_bundled else _DECLARE
        gpus = replace(step.rehearsal, advice=advice, logs_inputs=may_stop)
        return replace(step, virtual_gpus=gpus)

    as_built = rehearsed(original, "rehearse as built")
    key = files.digest(as_built.key, bundled.argv, bundled.env)
    begun = Call(
        name=f"{job.label}/{titled('begin the rehearsal')}",
        function=partial(trial_notes.begin_rehearsal, packed.outputs[0], job.gfx, key),
        needs=(packed,),
    )
    prepared = replace(
        bundled,
        needs=(*bundled.needs, unpacked, begun, as_built),
        # After --keep-used, loading everything would hit dropped code, and abort the program.
        env={**bundled.env, **({} if trimmed else _LOAD_EVERYTHING)},
    )
    tried = rehearsed(_alone(job, packed, prepared, wrapped), "rehearse the bundle", reported=True)
    assert tried.rehearsal

    listing = job.workspace / f"other-code-{files.digest(tried.key)}"
    gpu = modes.of_virtual_gpu(job.rocm, job.gfx)
    listed = job.call(
        titled("list the bundle's other code"),
        partial(_list_unused_code, folder, gpu, tried, listing, trimmed),
        needs=[tried],
        workspace=job.workspace,
    )
    runtime = folder / "lib/libamdhip64.so"
    load = job.command(
        "load",
        *(tried.rehearsal.checker, runtime, tried.rehearsal.test_kernel, listing / _LIST),
        env={**_LOAD_EVERYTHING, "LD_LIBRARY_PATH": folder / "lib"},
        needs=[listed],
    )
    loader = rehearsed(
        as_a_user(job, packed, job.without_rocm(load), listing), "load the bundle's other code"
    )
    installed = Installation.of(job, in_its_image=wrapped)
    compared = job.call(
        titled("record the rehearsal"),
        partial(_compare_and_record, packed, key, subject, as_built, tried, loader, installed),
        needs=[packed, as_built, tried, loader],
    )
    return [packed, begun, as_built, tried, loader, compared]


def _alone(job: Job, packed: Step, command: Command, wrapped: bool) -> Command:
    return left_out.explained(as_a_user(job, packed, without_rocm(job, command, wrapped=wrapped)))


def _with_failures_starting(
    start: str, runtime: Runtime, command: Command, run: Callable[[Command], Verdict]
) -> Verdict:
    verdict = run(command)
    for case in verdict.cases:
        if case.outcome == "failed":
            case.message = start + case.message
    return verdict


def _is_named(job: Job) -> bool:
    settings = job.settings
    return job.suite in (*settings.suite, *select.Patterns(settings.select).named(select.SUITE))


def _list_unused_code(
    folder: Path, gpu: str, bundled: Step, listing: Path, one_by_one: bool, runtime: Runtime
) -> None:
    """Write the checker's list of the libraries and code objects that the program never loaded.

    A program cannot be opened as a library is, so its code objects are copied out and listed.
    With `one_by_one`, so are those of each library.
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
            if not any(matching.runs(target, gpu) for target in found.targets):
                continue
            if not found.is_code_object and (one_by_one or ".so" not in relative.name):
                for code in binary.code_objects(root, found, gpu, but={matching.SPIRV}):
                    name = f"{relative.name}-{len(entries)}.co"
                    (scratch / name).write_bytes(code)
                    entries.append(f"C{runtime.inside(listing / name)}\0")
            elif relative.name not in used:
                kind = "C" if found.is_code_object else "L"
                entries.append(f"{kind}{runtime.inside(folder / relative)}\0")
        (scratch / _LIST).write_bytes(os.fsencode("".join(entries)))
    runtime.say(f"{len(entries)} files of GPU code are left to load")


def _compare_and_record(
    packed: Step,
    key: str,
    subject: str,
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
        return Verdict(cases=[Case(REHEARSAL, "failed", message=subject + message)])
    (archive,) = runtime.verdict(packed).archives
    trial_notes.pass_rehearsal(
        packed.outputs[0], archive["sha256"], bundled.gfx, key, after, runtime
    )
    return Verdict()


def trial(
    job: Job,
    packed: Step,
    command: Command,
    original: Command | None = None,
    *,
    wrapped: bool = False,
) -> Command:
    """Return `command` as a smoke test of the archive `packed`, run as a user would run it.

    The command starts in an empty folder with no ROCm. Of the build, it sees only the files that
    its arguments and variables name. On the host or in a user's image, it fails if it loads a
    library of the installed ROCm.

    `original` is the same test of the unbundled program. On an emulated GPU, both must launch the
    same kernels, and the manifest beside the archive records a pass under `emulated`.

    Set `wrapped` if a tool of the port's image, such as mpirun, starts the program. The command
    then stays in that image, and fails if it loads a library of that image's ROCm.
    """
    command = beside_rocm.watched(job, _alone(job, packed, command, wrapped), in_its_image=wrapped)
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
