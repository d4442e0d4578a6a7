"""The steps of --keep-used.

The commands are rehearsed as built, on each target. A draft of the archive is written without the
GPU code that they never loaded. It is published only if they launch the same kernels from it.
"""

import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.bundle import flags
from rocmports.bundle.contents import manifest, policy, tensile
from rocmports.bundle.pack.archive import PlannedArchive
from rocmports.bundle.pack.unused import Usage
from rocmports.bundle.trials import difference
from rocmports.bundle.unpacking import from_archive, published, unpack_step
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Failed, Unsupported
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan import products
from rocmports.plan.environment import NO_REHEARSALS
from rocmports.plan.job import Job
from rocmports.plan.steps import Call, Command, Runtime, Step, join
from rocmports.plan.virtual_gpus import on_virtual_gpus
from rocmports.results.model import Case, Verdict
from rocmports.system import files

Trial = tuple[Command, OnWrongResults]
"""A command, and what it does on wrong results."""
_SUMMARY = "archive.json"
"""The draft's path, checksum and sizes."""
_SYSTEM_FOLDER = re.compile(r"/(?:usr|opt|lib|lib64)/")
_SHOWS = (
    "on a virtual GPU, which computes nothing, each command under keep_used launched from this "
    "archive what it launches unbundled"
)


def is_asked_for(settings: Settings) -> bool:
    asked = settings[flags.KEEP_USED]
    if asked and settings.system == "windows":
        raise Unsupported(f"--keep-used needs a rehearsal, but {NO_REHEARSALS}. Leave it out.")
    if asked and settings[flags.NO_THIN]:
        raise BadInput("--keep-used drops GPU code, and --no-thin keeps it. Leave one out.")
    if settings[flags.KEEP_FOR] and not asked:
        raise BadInput("--keep-for names a command for --keep-used. Add that, or leave it out.")
    return asked


def steps(
    job: Job,
    archive: PlannedArchive,
    trials: Sequence[Trial],
    *,
    needs: Sequence[Step] = (),
    reusable: bool = True,
) -> tuple[list[Step], Call]:
    """Return the steps that lead up to the archive, and the one that makes it of the draft.

    With `reusable` False, it is packed in every run: the cache cannot watch a user's own files.
    """
    if not trials:
        raise Unsupported("this port names no command for --keep-used; give one with --keep-for")
    start, home = f"{job.label}/{job.family}", job.workspace / "keep-used" / archive.path.name

    def rehearsals(each: Sequence[Command], name: str, *, first: bool) -> list[Command]:
        return [
            on_virtual_gpus(
                replace(command, name=f"{job.label}/{gfx}/{name} ({number})", heavy=False),
                job.rocm,
                [gfx],
                compiler=job.rocm.image,
                on_wrong_results=reaction,
                checks_runtime=first,
                reported=False,
            )
            for gfx in archive.label.targets
            for number, (command, (_, reaction)) in enumerate(zip(each, trials, strict=True), 1)
        ]

    built = [replace(command, needs=(*command.needs, *needs)) for command, _ in trials]
    before = rehearsals(built, "see what is used", first=True)
    usage = Call(
        name=f"{start}/sum up what is used",
        function=partial(_sum_up, before, reusable),
        needs=tuple(before),
    )
    draft = replace(archive, path=home / archive.path.name)
    written = Call(
        name=f"{start}/pack what is used",
        function=partial(_write_draft, draft, before),
        image=job.image,
        needs=(*needs, *draft.needs, usage),
        outputs=(*draft.outputs, home / _SUMMARY),
        workspace=job.workspace,
        heavy=True,
    )
    folder = home / "unpacked"
    unpacked = unpack_step(job, "unpack what is used", written, folder)
    moved = [from_archive(each, archive.inputs.contents, folder) for each in built]
    moved = [replace(each, needs=(*each.needs, unpacked)) for each in moved]
    after = rehearsals(moved, "rehearse what is left", first=False)
    programs = [PurePosixPath(str(join(path))).name for path in archive.inputs.contents.programs]
    compared = Call(
        name=f"{start}/compare the launches",
        function=partial(_compare, before, after, f"/{home.name}/{folder.name}/", programs),
        needs=(*before, *after),
    )
    last = Call(
        name=f"{start}/pack",
        function=partial(_finish, draft.outputs, archive.outputs, after),
        needs=(written, compared),
        outputs=archive.outputs,
        heavy=True,
    )
    return [*before, written, *after, compared], last


def _usage(rehearsals: Sequence[Command], runtime: Runtime) -> Usage:
    seen = [runtime.verdict(step).rehearsal for step in rehearsals]
    usage = Usage.of(dict.fromkeys(map(published, rehearsals)), seen)
    stopped = (step for step, each in zip(rehearsals, seen, strict=True) if each["ending"])
    return replace(usage, stopped=sorted(set(map(published, stopped))))


def _sum_up(rehearsals: Sequence[Command], reusable: bool, runtime: Runtime) -> Verdict:
    """The digest changes with what the commands load, and the draft is then written again."""
    usage = asdict(_usage(rehearsals, runtime))
    verdict = Verdict(digest=files.digest(usage) if reusable else uuid.uuid4().hex)
    for step in rehearsals:
        if ending := runtime.verdict(step).rehearsal["ending"]:
            verdict.warning = (
                f"--keep-used knows only what `{published(step)}` loaded before it "
                f"stopped ({ending}). What it would load later is dropped."
            )
    return verdict


def _write_draft(draft: PlannedArchive, rehearsals: Sequence[Command], runtime: Runtime) -> Verdict:
    """Write the archive, but keep it out of the verdict, which the user sees."""
    verdict = draft.write(runtime, _usage(rehearsals, runtime))
    files.write_json(draft.path.with_name(_SUMMARY), verdict.archives[0])
    return Verdict(warning=verdict.warning)


def _compare(
    before: Sequence[Command],
    after: Sequence[Command],
    folder: str,
    programs: Sequence[str],
    runtime: Runtime,
) -> None:
    for original, bundled in zip(before, after, strict=True):
        old, new = (runtime.verdict(step).rehearsal for step in (original, bundled))
        subject = f"with `{published(original)}` on {original.gfx}"
        assert bundled.rehearsal
        used = [path for path in new["files"] if not path.endswith(bundled.rehearsal.library.name)]
        if outside := strays(used, folder, programs):
            raise Failed(
                f"{subject}, {outside[0]} was used, which is outside the bundle. Add it as a "
                "plugin, or start a program of the bundle."
            )
        if found := difference(old, new):
            raise Failed(f"{subject}, {found}")


def strays(used: Sequence[str], folder: str, programs: Sequence[str]) -> list[str]:
    """Return the files among `used` that should have come from the bundle in `folder`.

    These are ROCm's files and the bundle's own programs. Once such a program runs, they are also
    the libraries that it finds in the user's folders, which no other machine has.
    """
    started = any(f"{folder}libexec/{name}" in path for path in used for name in programs)

    def is_stray(path: str) -> bool:
        name = PurePosixPath(path).name
        if policy.stem(name) in policy.ROCM or tensile.work_of(name) or name in programs:
            return True
        is_users = not _SYSTEM_FOLDER.match(path) and policy.stem(name) not in policy.SYSTEM
        return started and is_users and bool(policy.LIBRARY.fullmatch(name))

    return [path for path in used if folder not in path and is_stray(path)]


def _finish(
    drafts: Sequence[Path], outputs: Sequence[Path], rehearsals: Sequence[Command], runtime: Runtime
) -> Verdict:
    draft = json.loads(drafts[0].with_name(_SUMMARY).read_bytes())
    path = outputs[0]
    for source, target in zip(drafts, outputs, strict=True):
        files.link_or_copy(source, target)
    with manifest.amending(path) as described:
        for gfx in described.targets:
            seen = [runtime.verdict(step).rehearsal for step in rehearsals if step.gfx == gfx]
            described.rehearsed[gfx] = manifest.RehearsalNote(
                archive_sha256=draft["sha256"],
                kernels=len({name for each in seen for name in each["kernels"]}),
                launches=sum(each["launches"] for each in seen),
                shows=_SHOWS,
            )
    return Verdict(cases=[Case("pack", "passed")], archives=[products.lying_at(draft, path)])
