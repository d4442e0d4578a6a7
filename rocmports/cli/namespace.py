"""Assembles the invoke namespace: a collection for each port, and the tasks that serve them all."""

import sys
from importlib import util
from pathlib import Path

from invoke import Collection

from rocmports.cli.commands import any_program, compare, machine, matrix, port, project, run
from rocmports.cli.task import Catalog, Task
from rocmports.project import loading

_FRAMEWORKS = "rocmports._frameworks"
"""The name under which `frameworks` is loaded, since a user's project may have a `frameworks`."""


def shipped() -> Collection:
    """Return a new namespace with the collection of each shipped port."""
    if _FRAMEWORKS not in sys.modules:
        package = Path(__file__).parents[1]
        in_a_wheel, in_a_clone = package / "_frameworks", package.with_name("frameworks")
        folder = in_a_wheel if in_a_wheel.is_dir() else in_a_clone
        spec = util.spec_from_file_location(_FRAMEWORKS, folder / "__init__.py")
        assert spec and spec.loader
        sys.modules[_FRAMEWORKS] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_FRAMEWORKS])
    return Collection(*sys.modules[_FRAMEWORKS].COLLECTIONS)


def complete(ns: Collection) -> Catalog:
    """Add the user's ports and the common tasks to a namespace that holds the shipped ports."""
    of_shipped: list[Task] = [ns[name] for name in ns.task_names]
    ports = loading.beside(
        list({task.port.id: task.port for task in of_shipped if task.port}.values())
    )
    of_user = [task for entry in ports if entry.from_user for task in port.every_task(entry)]
    common = [
        *project.TASKS,
        *run.tasks(ports),
        *compare.tasks(ports),
        *matrix.tasks(ports),
        *any_program.TASKS,
        *machine.TASKS,
    ]
    # A settings file stays valid when we add a task that has the name of one of its ports.
    common = [task for task in common if all(task.name != entry.id for entry in ports)]
    for task in (*of_user, *common):
        _add(ns, task)
    return Catalog(ports, [*of_shipped, *of_user, *common])


def _add(ns: Collection, task: Task) -> None:
    group, _, name = task.name.rpartition(".")
    if group and group not in ns.collections:
        ns.add_collection(Collection(group))
    (ns.collections[group] if group else ns).add_task(task, name)
