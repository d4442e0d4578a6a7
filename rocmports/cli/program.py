"""The task namespace, and the `rocm-ports` command that runs it from any folder."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import invoke

from rocmports import __version__
from rocmports.cli import (
    bundle_tasks,
    machine_tasks,
    matrix_tasks,
    qualify_tasks,
    report_tasks,
    rocm_tasks,
    run_tasks,
)
from rocmports.cli.flags import KNOWN_PORTS
from rocmports.cli.task import KEYS, Task, guarded
from rocmports.errors import BadInput, unknown
from rocmports.plan import user_ports
from rocmports.plan.port import Entry


def tasks(shipped: Sequence[Entry]) -> Iterator[Task]:
    entries = KNOWN_PORTS[:] = user_ports.beside(shipped)
    yield from run_tasks.matrix_tasks(entries)
    for entry in entries:
        yield from run_tasks.port_tasks(entry)
    yield from matrix_tasks.tasks(entries)
    yield from qualify_tasks.tasks(entries)
    yield from (*rocm_tasks.TASKS, *bundle_tasks.TASKS, *report_tasks.TASKS, *machine_tasks.TASKS)


def namespace(shipped: Sequence[Entry]) -> invoke.Collection:
    """Every task, for the shipped ports and those of the user's settings file."""
    root = invoke.Collection()

    def fill() -> int:
        for task in tasks(shipped):
            group, _, name = task.name.rpartition(".")
            if group and group not in root.collections:
                root.add_collection(invoke.Collection(group))
            (root.collections[group] if group else root).add_task(task, name)
        return 0

    if status := guarded(fill):
        sys.exit(status)
    return root


class Program(invoke.Program):
    """invoke's, except that a wrong command line is bad input, with the nearest right word."""

    @contextmanager
    def _usage_errors(self) -> Iterator[None]:
        try:
            yield
        except invoke.ParseError as error:
            problem = BadInput(f"{error}. See `rocm-ports --help TASK`.")
            if match := re.fullmatch(r"No idea what '(.*)' is!", str(error), re.S):
                assert self.namespace
                if match[1].startswith("-"):
                    flags = getattr(error.context, "flags", None) or [f"--{key}" for key in KEYS]
                    problem = unknown("flag", match[1], flags)
                elif error.context and error.context.name:
                    problem = BadInput(
                        f"{match[1]!r} is not expected here. Write lists with commas, and "
                        f"give other flags once."
                    )
                else:
                    problem = unknown("task", match[1], self.namespace.task_names)
            raise invoke.Exit(f"error: {problem}", problem.status) from None

    def parse_core(self, argv: list[str] | None) -> None:
        with self._usage_errors():
            super().parse_core(argv)

    def parse_tasks(self) -> None:
        with self._usage_errors():
            super().parse_tasks()

    def parse_cleanup(self) -> None:
        with self._usage_errors():
            super().parse_cleanup()


def main(shipped: Sequence[Entry], argv: Sequence[str] | None = None) -> int:
    program = Program(
        namespace=namespace(shipped),
        name="rocm-ports",
        binary="rocm-ports",
        binary_names=["rocm-ports"],
        version=__version__,
    )
    before = sys.argv
    sys.argv = before if argv is None else ["rocm-ports", *argv]  # Tasks read it too.
    try:
        program.run()
    except SystemExit as exit:
        return int(exit.code or 0)
    finally:
        sys.argv = before
    return 0
