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
    """Write the self-contained archive of this cell's family in the cache: the first output.

    It is published in `folder` at the end of the run, unless a suite of its targets has failed.
    Its name starts with `stem`. The defaults are dist/ and the port's id. `tested` says, for the
    manifest, what `needs` have shown. `commands` run the programs as they were built, and are made
    with no GPU. Only --keep-used runs them, to learn what the archive must keep. It emulates them,
    but for one that `job.rehearse` has made. One that exits, aborts or waits on wrong results goes
    in a pair, such as `(command, "aborts")`. Where one can only be rehearsed, its reader must
    accept its output, unless `always_finish` says that they do all of their work whatever the
    results. `left_out` names the GPU suites that no command stands for, and --keep-used warns.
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
