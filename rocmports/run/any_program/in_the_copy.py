"""Conducts Python in its working copy, and owns up to what the copy does to it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.engines.base import Layout
from rocmports.errors import Infra
from rocmports.gpus.virtual import trace
from rocmports.plan.step_secrets import secrets_of
from rocmports.plan.steps import Command, Runtime, walk
from rocmports.results.model import Verdict
from rocmports.run.any_program import ending, working_copy
from rocmports.run.any_program.working_copy import WorkingCopy
from rocmports.scheduler.command import TRACE
from rocmports.system import files
from rocmports.text import abridged, size

WRITTEN = "written"
"""The folder, beside the command's log, that gets the files that it wrote."""
_READ_ONLY = "Read-only file system"


def conduct(
    copy: WorkingCopy,
    settings: Settings,
    runtime: Runtime,
    command: Command,
    run: Callable[[Command], Verdict],
) -> Verdict:
    room = working_copy.IN_A_CONTAINER if command.image else working_copy.ON_THE_HOST
    mounted = Layout(settings.cache, runtime.folder).inside if command.image else None
    with copy.made(room, mounted, runtime.folder / WRITTEN) as linked:
        named = {f"LINKED_FOLDER_{n}": path for n, path in enumerate(linked)}  # So it is mounted.
        verdict = run(replace(command, env={**command.env, **named}))
    warnings = [verdict.warning, _hide_values(runtime.folder / WRITTEN, settings, command)]
    failures = [case.message for case in verdict.cases if case.outcome == "failed"]
    if linked and failures:
        exception, seen = ending.exception_in(runtime.folder), trace.read(runtime.folder / TRACE)
        remedy = (
            f"Only {size(room.bytes)} or {room.entries:,} of your files are copied, and the rest "
            "is read-only. Move the old file away, or have it write under a new name."
        )
        if _READ_ONLY in exception and not (seen.incidents or seen.refused):
            said = working_copy.with_users_paths(exception.splitlines()[0], settings.cache)
            raise Infra(" ".join(filter(None, [f"it ended on {said}.", remedy, *warnings])))
        warnings += [remedy] if any(_READ_ONLY in message for message in failures) else []
    return replace(verdict, warning=" ".join(filter(None, warnings)))


def _hide_values(written: Path, settings: Settings, command: Command) -> str:
    """Do now what is done to every step's folder, and return a warning if it changes a result."""
    before = files.states(written)
    secrets_of(settings, walk([command])).hide_in(written)
    after = files.states(written)
    changed = [name for name, state in after.items() if state != before.get(name)]
    if not (names := sorted(name for name in changed if not after[name].is_folder)):
        return ""
    return (
        f"A variable's value was replaced by *** in what it wrote: {abridged(names)}. "
        "If that is no secret, pass --harmless-env with the variable's name."
    )
