"""The tasks, by subject. Each imports its workflow only when it runs, to keep listing fast."""

from collections.abc import Iterable, Sequence

from rocmports.cli.commands import (
    any_program,
    bundle,
    compare,
    machine,
    matrix,
    port,
    project,
    report,
    rocm,
    run,
)
from rocmports.cli.task import Task
from rocmports.plan.port import Entry


def every_task(ports: Sequence[Entry]) -> list[Task]:
    """Return every task. A user's port keeps its id, even if a newer task has that name."""
    tasks = [
        *project.TASKS,
        *run.tasks(ports),
        *(task for entry in ports for task in port.tasks(entry)),
        *matrix.tasks(ports),
        *compare.tasks(ports),
        *rocm.TASKS,
        *bundle.TASKS,
        *any_program.TASKS,
        *report.TASKS,
        *machine.TASKS,
    ]
    ids = {entry.id for entry in ports}
    return [task for task in tasks if task.name not in ids]


def settings_keys(tasks: Iterable[Task]) -> set[str]:
    """Return the options that a settings file or a variable may give."""
    return {option.name for task in tasks for option in task.options if option.settable}
