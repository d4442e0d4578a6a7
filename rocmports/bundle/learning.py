"""Runs a command for --keep-used to its end, and tells what it loaded and launched.

It is emulated, since real data takes other paths than a rehearsal's. It is rehearsed as well:
that stands in where the emulator cannot serve, and otherwise keeps the archive fit for rehearsals.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from rocmports.bundle.unpacking import published
from rocmports.errors import Failed, Infra
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.gpus.virtual.emulator import emulation
from rocmports.plan.job import Job
from rocmports.plan.steps import Command, Output, Runtime
from rocmports.plan.virtual_gpus import WAITING_LIMIT, on_emulated_gpus, on_virtual_gpus
from rocmports.results.model import Rehearsed, Verdict

ASKED = "its port asks for that"
_Run = Callable[[Command], Verdict]
_OF_THE_ARCHIVE = "Add the missing files to the bundle, or name them in the command."
_STOPPED = (
    "Emulate it if the target allows, or leave --keep-used out. If the program does all of its "
    "work even when results are wrong, list it under the bundle's `commands`, whose output is "
    "not checked."
)


@dataclass(frozen=True, kw_only=True)
class Runs:
    """The runs of one command on one target."""

    shown: str
    gfx: str
    emulated: Command | None
    rehearsed: Command
    obstacle: str
    """Why it has no emulated run, if that is known beforehand."""

    @property
    def steps(self) -> list[Command]:
        return [*filter(None, [self.emulated]), self.rehearsed]

    def not_emulated(self, runtime: Runtime) -> str:
        """Return why the command was only rehearsed, if it was."""
        if self.emulated and not _seen(self.emulated, runtime):
            return "the emulator could not run it"
        return self.obstacle

    def whole(self, runtime: Runtime) -> Rehearsed:
        """Return what was seen of the run that went to its end."""
        return _seen(self.emulated, runtime) or _seen(self.rehearsed, runtime)

    def every(self, runtime: Runtime) -> list[Rehearsed]:
        return [seen for step in self.steps if (seen := _seen(step, runtime))]


def _seen(step: Command | None, runtime: Runtime) -> Rehearsed:
    return runtime.verdict(step).rehearsal if step else Rehearsed()


def as_built(
    job: Job,
    command: Command,
    gfx: str,
    number: int,
    on_wrong_results: OnWrongResults,
    *,
    always_finishes: bool,
) -> Runs:
    """With `always_finishes`, a rehearsal is whole even if the command's reader rejects it."""
    names = f"see what is used ({number})", f"rehearse the command ({number})"
    return _runs(job, command, gfx, names, on_wrong_results, not always_finishes, None)


def from_archive(job: Job, command: Command, number: int, original: Runs) -> Runs:
    """Return the same runs as `original`, for its `command` from the archive."""
    names = f"try what is left ({number})", f"rehearse the draft ({number})"
    gpus = original.rehearsed.rehearsal
    assert gpus
    return _runs(
        job, command, original.gfx, names, gpus.on_wrong_results, gpus.needs_right_output, original
    )


def _runs(
    job: Job,
    command: Command,
    gfx: str,
    names: tuple[str, str],
    on_wrong_results: OnWrongResults,
    needs_right_output: bool,
    original: Runs | None,
) -> Runs:
    shown = original.shown if original else published(command)
    obstacle, emulated = _obstacle(job, command, gfx), None
    first, second = (f"{job.label}/{gfx}/{name}" for name in names)
    command = replace(command, name=first, virtual_gpus=None)
    subject = f"`{shown}` from the archive" if original else f"`{shown}`"
    if not obstacle:
        emulated = on_emulated_gpus(command, job.rocm, [gfx], compiler=job.rocm.image)
        assert emulated.emulation
        emulated = replace(
            emulated,
            virtual_gpus=replace(
                emulated.emulation, judged=False, summarised=True, sanitize=False, optional=False
            ),
            conduct=partial(_emulate, subject, original.emulated if original else None),
        )
    rehearsed = on_virtual_gpus(
        replace(
            command,
            name=second if emulated else first,
            needs=(*command.needs, *filter(None, [emulated])),
            read=None,
            heavy=False,
            conduct=partial(_rehearse, subject, emulated, command.read),
        ),
        job.rocm,
        [gfx],
        compiler=job.rocm.image,
        on_wrong_results=on_wrong_results,
        checks_runtime=not original,
        reported=False,
    )
    assert rehearsed.rehearsal
    advice = _OF_THE_ARCHIVE if original else _STOPPED
    gpus = replace(rehearsed.rehearsal, advice=advice, needs_right_output=needs_right_output)
    rehearsed = replace(rehearsed, virtual_gpus=gpus)
    return Runs(shown=shown, gfx=gfx, emulated=emulated, rehearsed=rehearsed, obstacle=obstacle)


def _obstacle(job: Job, command: Command, gfx: str) -> str:
    if command.rehearsal:
        return ASKED
    if job.settings.gpu_policy == "virtual":
        return "--gpu-policy is virtual"
    if gfx not in emulation.TARGETS:
        return "that target cannot be emulated"
    return emulation.processor_lack()


def _emulate(
    subject: str, as_built: Command | None, runtime: Runtime, command: Command, run: _Run
) -> Verdict:
    """Where the emulator cannot serve, the verdict has nothing in it, and the rehearsal counts."""
    if as_built and not _seen(as_built, runtime):
        runtime.say("The emulator could not run this command as it was built.")
        return Verdict()
    try:
        verdict = run(command)
        if lack := next((case for case in verdict.cases if case.outcome == "infra"), None):
            raise Infra(lack.message)
    except Infra as error:
        if as_built:
            raise
        return Verdict(warning=f"{subject} could not be emulated on {command.gfx}: {error}")
    problem = _problem(verdict)
    if problem and as_built:
        raise Failed(f"{subject} failed on an emulated {command.gfx}: {problem}. {_OF_THE_ARCHIVE}")
    if problem:
        raise Failed(
            f"--keep-used needs a whole run on the GPU, but {subject} failed on an emulated "
            f"{command.gfx}: {problem}. Name a short command that passes, or leave --keep-used out."
        )
    return Verdict(rehearsal=verdict.rehearsal)


def _rehearse(
    subject: str,
    emulated: Command | None,
    read: Callable[[Output], Verdict] | None,
    runtime: Runtime,
    command: Command,
    run: _Run,
) -> Verdict:
    assert command.rehearsal
    if not _seen(emulated, runtime):
        verdict = run(
            replace(command, read=read) if command.rehearsal.needs_right_output else command
        )
        if problem := _problem(verdict) or verdict.rehearsal["ending"]:
            advice = command.rehearsal.advice
            said = f"{problem}." if advice[:-1] in problem else f"{problem}. {advice}"
            if command.alone:
                raise Failed(f"{subject} failed on a virtual {command.gfx}: {said}")
            raise Failed(
                f"--keep-used needs a whole run on the GPU, but {subject} may have stopped early "
                f"on a virtual {command.gfx}, which computes nothing: {said}"
            )
        return Verdict(rehearsal=verdict.rehearsal)
    if command.alone:
        runtime.say("The emulated run has shown that the archive works.")
        return Verdict()
    runtime.say("This only adds to what the emulated run has loaded, so it may stop anywhere.")
    try:
        verdict = run(replace(command, timeout=min(command.timeout, WAITING_LIMIT)))
    except (Failed, Infra):
        return Verdict()
    return Verdict(rehearsal=verdict.rehearsal)


def _problem(verdict: Verdict) -> str:
    for case in verdict.cases:
        if case.outcome == "failed":
            return (case.message or f"{case.name} failed").strip().removesuffix(".")
    return "" if verdict.rehearsal.get("kernels") else "it launched no kernel"
