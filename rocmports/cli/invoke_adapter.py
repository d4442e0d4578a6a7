"""Presents the tasks to invoke, and as the `rocm-ports` command that works from any folder."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

import invoke

from rocmports import __version__
from rocmports.cli import commands
from rocmports.cli.exit_status import guarded
from rocmports.cli.task import Invocation, Task
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Unsupported, unknown
from rocmports.plan.port import Entry
from rocmports.project import loading
from rocmports.rocm.targets import NATIVE

_REPEAT = "repeat"


@dataclass(frozen=True)
class Application:
    """Every port and task, and the command line that chooses among them."""

    ports: Sequence[Entry]
    tasks: Sequence[Task]
    words: Sequence[str]

    @classmethod
    def load(cls, shipped: Sequence[Entry], words: Sequence[str]) -> "Application":
        """Add the ports of the user's settings file. A wrong file ends the process."""
        ports: list[Entry] = []

        def load_ports() -> int:
            ports.extend(loading.beside(shipped))
            return 0

        if status := guarded(load_ports):
            sys.exit(status)
        return cls(ports, commands.every_task(ports), words)

    @property
    def keys(self) -> set[str]:
        return commands.settings_keys(self.tasks)

    def namespace(self) -> invoke.Collection:
        root = invoke.Collection()
        for task in self.tasks:
            group, _, name = task.name.rpartition(".")
            if group and group not in root.collections:
                root.add_collection(invoke.Collection(group))
            (root.collections[group] if group else root).add_task(InvokeTask(task, self), name)
        return root


class InvokeTask(invoke.Task[Any]):
    """One of our tasks, with its options as invoke's flags."""

    def __init__(self, task: Task, application: Application) -> None:
        self.task, self.application = task, application
        # Ports may share a flag's name: its text is kept by name, and each parses it for itself.
        self.options = list({o.name: o for o in reversed(task.options)}.values())[::-1]

        def call(context: invoke.Context, **given: Any) -> None:
            if context.config.run.dry:
                given["dry_run"] = True
            if status := guarded(lambda: self._start(given)):
                raise invoke.Exit(code=status)

        call.__doc__ = task.help
        super().__init__(call, name=task.name, positional=[], auto_shortflags=False)

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[invoke.Argument]:
        # invoke deep-copies every task's flags before it parses, which would double the start-up.
        named = any(word.endswith(self.name) for word in self.application.words)
        kinds = {"switch": bool, "repeated": list}
        arguments = [
            invoke.Argument(
                option.name,
                kind=kinds.get(option.shape, str),
                help=option.help,
                positional=option.shape == "positional",
                optional=option.shape == "optional",
                attr_name=option.name.replace("-", "_") if "-" in option.name else None,
            )
            for option in self.options
            if named or option.shape == "positional"
        ]
        if self.task.first_is_optional:  # invoke has no such argument.
            arguments[0].positional = self._is_given_a_positional()
        if self.task.first_repeats:  # Nor has it this, so each further word gets an argument.
            names = (f"{_REPEAT}{number}" for number in range(1, self._count_of_positionals()))
            arguments += (invoke.Argument(name, positional=True) for name in names)
        return arguments

    def _count_of_positionals(self) -> int:
        words = self.application.words
        ends = {"--", *(task.name for task in self.application.tasks)}
        words = words[words.index(self.name) + 1 :] if self.name in words else []
        switches = {f"--{option.name}" for option in self.options if option.shape == "switch"}
        return sum(
            not word.startswith("-") and (before[:1] != "-" or "=" in before or before in switches)
            for before, word in pairwise(["", *takewhile(lambda word: word not in ends, words)])
        )

    def _is_given_a_positional(self) -> bool:
        words = self.application.words
        words = words[words.index(self.name) :] if self.name in words else []
        valued = {f"--{option.name}" for option in self.options if option.shape != "switch"}
        return any(
            not word.startswith("-") and before not in valued for before, word in pairwise(words)
        )

    def __deepcopy__(self, memo: object) -> "InvokeTask":
        return self  # It never changes, and invoke copies the collection of tasks.py.

    def _start(self, given: Mapping[str, Any]) -> int:
        from rocmports.config import precedence

        # invoke hands a bare --rocm or a positional argument the next word, even this one.
        if any(value in ("--help", "-h") for value in given.values()):
            from rocmports.cli import help

            print(help.page(self.task, self.application.ports, whole=False))
            return 0
        flags, keys = self._flags(given), self.application.keys
        if "dry-run" in flags and Settings.dry_run not in self.options:
            raise BadInput(f"{self.name} has no dry run. Leave out --dry.")
        for complaint in precedence.stray_variables(keys):
            print("warning:", complaint, file=sys.stderr)
        settings = precedence.load(flags, self.options, keys)
        if NATIVE in settings.gfx:
            from rocmports.gpus.detection import with_native_targets

            settings = with_native_targets(settings)
        for remark in precedence.remarks(settings):
            print(remark, file=sys.stderr)
        if Settings.engine in self.options and sys.platform == "darwin":
            raise Unsupported("ROCm does not run on macOS. Use Linux or Windows.")
        return self.task.body(Invocation(settings, self.application.ports, self.application.words))

    def _flags(self, given: Mapping[str, Any]) -> dict[str, list[str]]:
        """Return the texts of the flags that were given, from the values that invoke parsed."""
        flags: dict[str, list[str]] = {}
        for key, value in given.items():
            name = key.replace("_", "-")
            if re.fullmatch(rf"{_REPEAT}[0-9]+", name):
                flags[self.options[0].name].append(value)
            elif value is True:
                flags[name] = [] if name == "rocm" else ["true"]
            elif isinstance(value, str) or value:
                flags[name] = [value] if isinstance(value, str) else value
            left_bare = value == [] and self.application.words[-1] == f"--{name}"
            if left_bare or "" in flags.get(name, ()):
                raise BadInput(f"--{name} needs a value.")
        return flags


class Program(invoke.Program):
    """invoke's program. A wrong command line is bad input, and gets the nearest right word."""

    def __init__(self, namespace: invoke.Collection, keys: Collection[str]) -> None:
        name = "rocm-ports"
        super().__init__(__version__, namespace, name, name, binary_names=[name])
        self._keys = keys

    @contextmanager
    def _usage_errors(self) -> Iterator[None]:
        try:
            yield
        except invoke.ParseError as error:
            problem = BadInput(f"{error}. See `rocm-ports TASK --help`.")
            if match := re.fullmatch(r"No idea what '(.*)' is!", str(error), re.S):
                assert self.namespace
                if match[1].startswith("-"):
                    flags = getattr(error.context, "flags", None) or [
                        f"--{key}" for key in self._keys
                    ]
                    problem = unknown("flag", match[1], flags)
                elif error.context and error.context.name:
                    problem = BadInput(
                        f"{match[1]!r} is not expected here. Write lists with commas, and "
                        f"give other flags once."
                    )
                else:
                    problem = _unknown_task(match[1], list(self.namespace.task_names))
            raise invoke.Exit(f"error: {problem}", problem.status) from None

    def create_config(self) -> None:
        with _settings_errors("~/.invoke.* or /etc/invoke.*"):
            super().create_config()

    def update_config(self, merge: bool = True) -> None:
        with _settings_errors("the file that -f or INVOKE_RUNTIME_CONFIG names"):
            super().update_config(merge)

    def parse_core(self, argv: list[str] | None) -> None:
        with self._usage_errors():
            super().parse_core(argv)
        # invoke has turned the bytecode cache off, so each start would compile the task's modules.
        sys.dont_write_bytecode = bool(sys.flags.dont_write_bytecode)

    def parse_tasks(self) -> None:
        with self._usage_errors():
            super().parse_tasks()

    def parse_cleanup(self) -> None:
        with self._usage_errors():
            super().parse_cleanup()


@contextmanager
def _settings_errors(where: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # invoke's settings may be YAML, JSON or any Python code.
        reason = " ".join(str(error).split())
        problem = BadInput(f"invoke cannot use its own settings ({reason}). Correct {where}.")
        raise invoke.Exit(f"error: {problem}", problem.status) from None


def _help(application: Application) -> str:
    """Return the help that a command line asks for, if it does."""
    words = list(application.words)
    words = words[: words.index("--")] if "--" in words else words
    asking = {"--help", "-h", "--help-all"}.intersection(words)
    if words[:1] == ["help"] and "help" not in (task.name for task in application.tasks):
        asking.add("help")
    if words and not asking:
        return ""
    from rocmports.cli import help

    tasks = {task.name: task for task in application.tasks}
    named = [word for word in words if word not in asking and not word.startswith("-")]
    if not named:
        return help.INTRODUCTION
    if not (task := next((tasks[word] for word in named if word in tasks), None)):
        raise _unknown_task(named[0], tasks)
    return help.page(task, application.ports, whole="--help-all" in asking)


def _unknown_task(word: str, names: Collection[str]) -> BadInput:
    own = [name for name in names if name.startswith(f"{word}.")]
    if own:
        return BadInput(f"{word} is a group of tasks. Choose one of {', '.join(own)}.")
    return BadInput(f"{unknown('task', word, names)} `rocm-ports --list` shows them all.")


def main(shipped: Sequence[Entry], words: Sequence[str]) -> int:
    """Carry out a command line, given without the program's name, and return its exit status."""
    try:
        application = Application.load(shipped, words)
        if text := _help(application):
            print(text)
            return 0
        Program(application.namespace(), application.keys).run(["rocm-ports", *words])
    except SystemExit as exit:
        return int(exit.code or 0)
    return 0
