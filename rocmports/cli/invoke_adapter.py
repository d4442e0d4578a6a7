"""Hands the namespace to invoke: to plain `invoke`, and to `rocm-ports`, an invoke Program."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import invoke

from rocmports import __version__
from rocmports.cli import arguments, namespace
from rocmports.cli.task import COMMAND_LINE, guarded
from rocmports.errors import BadInput

NAME = "rocm-ports"


def complete(ns: invoke.Collection) -> None:
    """Add the user's ports and the common tasks to `ns`. A wrong settings file ends the process."""

    def add_tasks() -> int:
        ns.configure({"catalog": namespace.complete(ns)})
        return 0

    arguments.extend_parser()
    if status := guarded(add_tasks):
        sys.exit(status)


class Program(invoke.Program):
    """invoke's program, with our help pages, and exit status 2 for a wrong command line."""

    def __init__(self, ns: invoke.Collection) -> None:
        super().__init__(__version__, ns, NAME, NAME, binary_names=[NAME])

    def core_args(self) -> list[invoke.Argument]:
        help_all = invoke.Argument("help-all", kind=bool, help="Show every flag of a task.")
        return [*super().core_args(), help_all]

    def create_config(self) -> None:
        with _config_errors("~/.invoke.* or /etc/invoke.*"):
            super().create_config()

    def update_config(self, merge: bool = True) -> None:
        with _config_errors("the file that -f or INVOKE_RUNTIME_CONFIG names"):
            super().update_config(merge)

    def parse_core(self, argv: list[str] | None) -> None:
        with _usage_errors():
            super().parse_core(argv)
        # invoke has turned the bytecode cache off, so each start would compile the task's modules.
        sys.dont_write_bytecode = bool(sys.flags.dont_write_bytecode)

    def parse_tasks(self) -> None:
        with _usage_errors():
            super().parse_tasks()

    def parse_cleanup(self) -> None:
        if self.args.help.value or self.args["help-all"].value:
            self.print_help()
            raise invoke.Exit
        super().parse_cleanup()

    def print_help(self) -> None:
        """Print the page of the task that is named, or else the introduction."""
        from rocmports.cli import help

        name = self.args.help.value  # It is text in `--help TASK` and in `TASK --help`.
        if not isinstance(name, str):
            name = self.tasks[0].name if self.tasks else None
        if not name:
            print(help.INTRODUCTION)
            return
        names = list(self.collection.task_names)
        if name not in names:
            raise BadInput(f"{arguments.unknown_task(name, names)} {_where_to_look(None)}")
        ports = self.collection.configuration()["catalog"].ports
        print(help.page(self.collection[name], ports, whole=self.args["help-all"].value))


def _where_to_look(task: str | None) -> str:
    if task:
        return f"`{NAME} {task} --help-all` lists the flags that it takes."
    return f"`{NAME} --list` shows every task. A task's flags follow its name."


@contextmanager
def _usage_errors() -> Iterator[None]:
    try:
        yield
    except invoke.ParseError as error:
        task = error.context.name if error.context else None
        raise BadInput(f"{error} {_where_to_look(task)}") from None


@contextmanager
def _config_errors(where: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # invoke's settings may be YAML, JSON or any Python code.
        reason = " ".join(str(error).split())
        raise BadInput(f"invoke cannot use its own settings ({reason}). Correct {where}.") from None


def run(ns: invoke.Collection, words: Sequence[str]) -> int:
    """Carry out a command line, given without the program's name, and return its exit status."""
    if words and words[0] == "help" and "help" not in ns.collections:
        words = ["--help", *words[1:]]

    def run_program() -> int:
        try:
            Program(ns).run([NAME, *words])
        except SystemExit as exit:
            return int(exit.code or 0)
        return 0

    COMMAND_LINE.set(words)
    return guarded(run_program)


def main(words: Sequence[str]) -> int:
    """Be the `rocm-ports` command, whose namespace is built as that of tasks.py is."""
    ns = namespace.shipped()
    complete(ns)
    return run(ns, words)
