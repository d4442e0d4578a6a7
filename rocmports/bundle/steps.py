"""The steps with which a port audits what it built, packs it, and unpacks the archive again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from rocmports.bundle import flags, keep_used
from rocmports.bundle.audit.steps import audit, audit_archive, audit_build
from rocmports.bundle.contents import manifest
from rocmports.bundle.contents.gather import Contents, Inputs
from rocmports.bundle.pack.archive import PlannedArchive
from rocmports.bundle.trials import rehearse, trial
from rocmports.bundle.unpacking import as_built, unpack
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.job import Job
from rocmports.plan.steps import Call, Command, Step

__all__ = [
    "Contents",
    "audit",
    "audit_archive",
    "audit_build",
    "pack",
    "rehearse",
    "trial",
    "unpack",
]


def pack(
    job: Job,
    contents: Contents,
    *,
    stem: str = "",
    folder: Path | None = None,
    needs: Iterable[Step] = (),
    tested: tuple[str, ...] = (),
    commands: Sequence[Command | tuple[Command, OnWrongResults]] = (),
    always_finish: bool = False,
    left_out: Sequence[str] = (),
) -> Call:
    """Write the self-contained archive for this job's family. It is the step's first output.

    The archive is made in the cache, and published in `folder` (default: dist/) at the end of the
    run, unless a suite has failed for its targets. Its name starts with `stem` (default: the port's
    id). `tested` tells the manifest what `needs` have checked.

    The other arguments are for --keep-used, which runs `commands` to learn what code to keep. Make
    them with no GPU, from the unbundled programs. They are emulated, except those that
    `job.rehearse` made. Pair a command with its reaction to wrong results, if it has one:
    `(command, "aborts")`. If a command can only be rehearsed, its reader must still accept the
    output. `always_finish` drops that check, for programs that do all of their work even when
    results are wrong. `left_out` names the GPU suites that no command covers, for a warning.
    """
    folder = folder or job.settings.output / "dist"
    archive = PlannedArchive.of(job, Inputs.of(job, contents), stem or job.port.id, folder)
    archive = replace(archive, label=replace(archive.label, tested=tuple(tested)))
    if keep_used.is_asked_for(job.settings):
        given = (as_built(words, contents) for words in job.settings[flags.KEEP_FOR])
        every = [*commands, *(job.command("run", *argv) for argv in given)]
        trials: list[keep_used.Trial] = [
            each if isinstance(each, tuple) else (each, "ignores") for each in every
        ]
        _, step = keep_used.steps(
            job, archive, trials, needs=tuple(needs), always_finish=always_finish, left_out=left_out
        )
    else:
        step = job.call(
            f"{job.family}/pack",
            archive.write,
            needs=(*needs, *archive.needs),
            outputs=archive.outputs,
            heavy=True,
        )
    # A rehearsal or a trial later adds its result to the manifest.
    return replace(step, amended=(Path(f"{archive.path}.{manifest.MANIFEST}"),))
