"""The steps of --keep-used.

The commands run as built, on each target. A draft of the archive is written without the GPU code
that they never loaded. It is published only if they run to their end from it too, as a user would
run them, and launch the same kernels.
"""

import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.bundle import flags, learning
from rocmports.bundle.as_a_user import as_a_user, without_rocm
from rocmports.bundle.comparison import difference
from rocmports.bundle.contents import manifest, policy, tensile
from rocmports.bundle.learning import Runs
from rocmports.bundle.pack.archive import PlannedArchive
from rocmports.bundle.pack.unused import Usage
from rocmports.bundle.unpacking import from_archive, starts_a_program_of, unpack_step
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Failed, Unsupported
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan import products
from rocmports.plan.alone import names_in
from rocmports.plan.environment import NO_REHEARSALS
from rocmports.plan.job import Job
from rocmports.plan.steps import Call, Command, Runtime, Step, join
from rocmports.results.model import Case, Verdict
from rocmports.system import files

Trial = tuple[Command, OnWrongResults]
"""A command, and what it does on wrong results."""
_SUMMARY = "archive.json"
"""The draft's path, checksum and sizes."""
_SYSTEM_FOLDER = re.compile(r"/(?:usr|opt|lib|lib64)/")
_SHOWS = "each command under keep_used launched from this archive what it launches unbundled"


def is_asked_for(settings: Settings) -> bool:
    asked = settings[flags.KEEP_USED]
    if asked and settings.system == "windows":
        raise Unsupported(f"--keep-used needs a rehearsal, but {NO_REHEARSALS}. Leave it out.")
    if asked and settings[flags.NO_THIN]:
        raise BadInput("--keep-used drops GPU code, and --no-thin keeps it. Leave one out.")
    if settings[flags.KEEP_FOR] and not asked:
        raise BadInput(
            "--keep-for names a command for --keep-used. Add --keep-used, or leave out --keep-for."
        )
    return asked


def steps(
    job: Job,
    archive: PlannedArchive,
    trials: Sequence[Trial],
    *,
    needs: Sequence[Step] = (),
    reusable: bool = True,
    always_finish: bool = False,
    left_out: Sequence[str] = (),
) -> tuple[list[Step], Call]:
    """Return the steps that lead up to the archive, and the one that makes it of the draft.

    With `reusable` False, it is packed in every run: the cache cannot watch a user's own files.
    `bundle.pack` describes `always_finish` and `left_out`.
    """
    if not trials:
        raise Unsupported("this port names no command for --keep-used; give one with --keep-for")
    start, home = f"{job.label}/{job.family}", job.workspace / "keep-used" / archive.path.name

    contents = archive.inputs.contents
    built = [replace(command, needs=(*command.needs, *needs)) for command, _ in trials]
    every = [(gfx, number) for gfx in archive.label.targets for number in range(len(trials))]
    before = [
        learning.as_built(job, built[n], gfx, n + 1, trials[n][1], always_finishes=always_finish)
        for gfx, n in every
    ]
    usage = Call(
        name=f"{start}/sum up what is used",
        function=partial(_sum_up, before, reusable, tuple(left_out)),
        needs=_steps_of(before),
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

    def bundled(command: Command) -> Command:
        if starts_a_program_of(command, contents):  # Any other may need the port's image.
            command = without_rocm(job, command)
        command = from_archive(command, contents, folder)
        return as_a_user(job, written, replace(command, needs=(*command.needs, unpacked)))

    after = [
        learning.from_archive(job, bundled(built[n]), n + 1, original)
        for (_, n), original in zip(every, before, strict=True)
    ]
    programs = [PurePosixPath(str(join(path))).name for path in contents.programs]
    compared = Call(
        name=f"{start}/compare the launches",
        function=partial(_compare, before, after, f"/{home.name}/{folder.name}/", programs),
        needs=_steps_of([*before, *after]),
    )
    last = Call(
        name=f"{start}/pack",
        function=partial(_finish, draft.outputs, archive.outputs, after),
        needs=(written, compared),
        outputs=archive.outputs,
        heavy=True,
    )
    return [*_steps_of(before), written, *_steps_of(after), compared], last


def _steps_of(runs: Sequence[Runs]) -> tuple[Command, ...]:
    return tuple(step for each in runs for step in each.steps)


def _usage(runs: Sequence[Runs], runtime: Runtime) -> Usage:
    seen = [seen for each in runs for seen in each.every(runtime)]
    return Usage.of(dict.fromkeys(each.shown for each in runs), seen)


def _how(runs: Runs, runtime: Runtime) -> str:
    if reason := runs.not_emulated(runtime):
        return (
            f"`{runs.shown}` was only rehearsed on a virtual {runs.gfx}, which computes nothing, "
            f"since {reason}"
        )
    return f"`{runs.shown}` ran on an emulated {runs.gfx}, which computes on the CPU"


def _sum_up(
    runs: Sequence[Runs], reusable: bool, left_out: Sequence[str], runtime: Runtime
) -> Verdict:
    """The digest changes with what the commands load, and the draft is then written again."""
    learnt = asdict(_usage(runs, runtime)), [_how(each, runtime) for each in runs]
    verdict = Verdict(digest=files.digest(learnt) if reusable else uuid.uuid4().hex)
    unasked = (each for each in runs if each.not_emulated(runtime) not in ("", learning.ASKED))
    doubts = [_how(each, runtime) for each in unasked]
    doubts += (f"it learnt nothing from the GPU suite {name}" for name in left_out)
    if doubts:
        verdict.warning = f"--keep-used may drop code that real work needs: {'; '.join(doubts)}."
    return verdict


def _write_draft(draft: PlannedArchive, runs: Sequence[Runs], runtime: Runtime) -> Verdict:
    """Write the archive, but keep it out of the verdict, which the user sees."""
    learnt = dict.fromkeys(f"--keep-used, as built: {_how(each, runtime)}" for each in runs)
    draft = replace(draft, label=replace(draft.label, tested=(*draft.label.tested, *learnt)))
    verdict = draft.write(runtime, _usage(runs, runtime))
    files.write_json(draft.path.with_name(_SUMMARY), verdict.archives[0])
    return Verdict(warning=verdict.warning)


def _compare(
    before: Sequence[Runs],
    after: Sequence[Runs],
    folder: str,
    programs: Sequence[str],
    runtime: Runtime,
) -> None:
    for original, bundled in zip(before, after, strict=True):
        old, new = original.whole(runtime), bundled.whole(runtime)
        subject = f"with `{original.shown}` on {original.gfx}"
        tools = (
            path for step in bundled.steps if step.virtual_gpus for path in step.virtual_gpus.tools
        )
        inputs = (name for word in bundled.rehearsed.argv[1:] for name in names_in(str(join(word))))
        given = {PurePosixPath(name).name for name in (*map(str, tools), *inputs)} - {*programs}
        used = [path for path in new["files"] if PurePosixPath(path).name not in given]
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
    drafts: Sequence[Path], outputs: Sequence[Path], runs: Sequence[Runs], runtime: Runtime
) -> Verdict:
    draft = json.loads(drafts[0].with_name(_SUMMARY).read_bytes())
    path = outputs[0]
    for source, target in zip(drafts, outputs, strict=True):
        files.link_or_copy(source, target)
    with manifest.amending(path) as described:
        for gfx in described.targets:
            own = [each for each in runs if each.gfx == gfx]
            if not all(each.not_emulated(runtime) for each in own):
                continue  # What was emulated from the archive was not rehearsed from it.
            seen = [each.whole(runtime) for each in own]
            described.rehearsed[gfx] = manifest.RehearsalNote(
                archive_sha256=draft["sha256"],
                kernels=len({name for each in seen for name in each["kernels"]}),
                launches=sum(each["launches"] for each in seen),
                shows="; ".join([_SHOWS, *(_how(each, runtime) for each in own)]),
            )
    return Verdict(cases=[Case("pack", "passed")], archives=[products.lying_at(draft, path)])
