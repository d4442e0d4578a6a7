"""Our invoke task: what it is given when it starts, and how errors become its exit status."""

import inspect
import io
import json
import os
import re
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import invoke

from rocmports.cli.arguments import Argument
from rocmports.config.options import Option
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Error, Unsupported
from rocmports.plan.port import Entry, Port, Stage
from rocmports.rocm.targets import NATIVE
from rocmports.system.activity import Terminated, exit_status
from rocmports.system.operating import native
from rocmports.text import SECRET_NAME, hide_credentials, shown

if TYPE_CHECKING:
    from rocmports.cli.terminal import Progress, Terminal
    from rocmports.run.selection import Selection

COMMAND_LINE: ContextVar[Sequence[str]] = ContextVar("words", default=tuple(sys.argv[1:]))
"""The words that invoke is parsing, without the program's name. It does not tell them to a task."""


@dataclass(frozen=True)
class Catalog:
    """Every port and task. A running task finds it in invoke's configuration."""

    ports: Sequence[Entry]
    """The shipped ports, and then the user's."""
    tasks: Sequence["Task"]

    @property
    def settings_keys(self) -> set[str]:
        """The options that a settings file or a variable may give."""
        return {option.name for task in self.tasks for option in task.options if option.settable}


@dataclass(frozen=True)
class Invocation:
    """What a task is given when it starts."""

    settings: Settings
    catalog: Catalog
    words: Sequence[str]
    """The command line, without the program's name."""

    @property
    def ports(self) -> Sequence[Entry]:
        return self.catalog.ports

    @property
    def remainder(self) -> Sequence[str]:
        """The words after `--`, with the quoting that invoke's own remainder loses."""
        return self.words[self.words.index("--") + 1 :] if "--" in self.words else []

    @cached_property
    def terminal(self) -> "Terminal":
        from rocmports.cli.terminal import Terminal

        # A user's port may have its own --verbose, whose value need not be true or false.
        said = self.settings.texts.get("verbose", ["no"])[0].lower()
        return Terminal(json=self.settings.json, verbose=said in ("true", "yes", "on", "1"))

    @cached_property
    def progress(self) -> "Progress":
        from rocmports.cli.terminal import Progress

        return Progress(self.terminal)

    def select(self, ports: Sequence[Entry | Port], stage: Stage = "test") -> "Selection":
        from rocmports.run.selection import Selection

        return Selection(ports=ports, settings=self.settings, stage=stage, known=self.ports)

    def select_named(self, names: Sequence[str], stage: Stage = "test") -> "Selection":
        """Select the ports with these ids, or the default ports if none is named."""
        from rocmports.run.selection import default_ports, ports_named

        if names:
            return self.select(ports_named(names, self.ports), stage)
        return self.select(default_ports(self.ports, self.settings), stage)

    def select_own(self, port: Port, settings: Settings, stage: Stage = "test") -> "Selection":
        """Select a port that this task has just made. Its repeat command is this command line."""
        from rocmports.run import command_lines

        hiding, texts = (Settings.env, Settings.engine_arg), self.settings.texts
        stored = {
            given: text
            for name, kept in self.settings.stored(hiding).items()
            for given, text in zip(texts[name], kept, strict=True)
        }
        repeat = [command_lines.PROGRAM, *(_storable(word, stored) for word in self.words)]
        return replace(self.select([port], stage), settings=settings, repeat=repeat)


def _storable(word: str, stored: Mapping[str, str]) -> str:
    """Return a word of the command line, given the stored form of each --env and --engine-arg."""
    if (text := re.sub("^--(env|engine-arg)=", "", word)) in stored:
        return word.removesuffix(text) + stored[text]
    named = re.match(r"([\w-]+)=", word)
    return f"{named[0]}***" if named and SECRET_NAME.search(named[1]) else hide_credentials(word)


Action = Callable[[Invocation], int]
"""Carries a task out, and returns the exit status."""


@dataclass(eq=False, repr=False)
class Task(invoke.Task[Any]):
    """An invoke task whose flags are our options, so variables and the settings file set them."""

    full_name: str
    """Its name on the command line, such as `bundle.audit`."""
    summary: str
    options: Sequence[Option[Any]]
    action: Action
    port: Entry | None = None
    """The port whose cells it runs, if it belongs to one."""
    stage: Stage | None = None
    """The stage of that port that it runs, if it runs one."""
    examples: Sequence[str] = ()
    """Arguments to show in its help, for a task that help.yaml does not know."""

    def __post_init__(self) -> None:
        super().__init__(self._call, name=self.full_name, positional=[])
        self.__doc__ = self.summary
        # Options that share a name are one flag. Each of them parses its text for itself.
        by_name: dict[str, Option[Any]] = {}
        for option in self.options:
            by_name.setdefault(option.name, option)
        self.options = list(by_name.values())

    def __deepcopy__(self, memo: object) -> "Task":
        return self  # It never changes, and invoke copies the namespace of tasks.py.

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[invoke.Argument]:
        # invoke deep-copies every task's flags before it parses, which would double the start-up.
        if not any(self.name in word for word in COMMAND_LINE.get()):
            return []
        return [Argument(option) for option in self.options]

    def _call(self, context: invoke.Context, /, **values: str | bool | list[str] | None) -> None:
        def start() -> int:
            flags, catalog = self._flags(values, context.config.run.dry), context.config.catalog
            settings = self._settings(flags, catalog.settings_keys)
            try:
                return self.action(Invocation(settings, catalog, COMMAND_LINE.get()))
            except Error as error:  # A port's own message may quote a variable.
                from rocmports.plan.step_secrets import secrets_of

                error.args = (secrets_of(settings).text(str(error)),)
                raise

        if status := guarded(start):
            raise invoke.Exit(code=status)

    def _flags(
        self, values: Mapping[str, str | bool | list[str] | None], dry: bool
    ) -> dict[str, list[str]]:
        """Return the texts of the flags that were given, from the values that invoke parsed."""
        flags: dict[str, list[str]] = {}
        for option in self.options:
            value = values.get(option.name)
            if value is True:
                flags[option.name] = ["true"] if option.shape == "switch" else []
            elif isinstance(value, str) or value:
                flags[option.name] = [value] if isinstance(value, str) else value
            elif option.required:
                raise BadInput(f"{self.name} needs {option.name.upper()}: {option.help}")
            if "" in flags.get(option.name, ()):
                raise BadInput(f"--{option.name} needs a value.")
        if dry:  # invoke's own --dry.
            if Settings.dry_run not in self.options:
                raise BadInput(f"{self.name} has no dry run. Leave out --dry.")
            flags["dry-run"] = ["true"]
        return flags

    def _settings(self, flags: Mapping[str, Sequence[str]], keys: set[str]) -> Settings:
        """Join the flags with variables and the settings file, and print any warnings."""
        from rocmports.config import precedence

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
        return settings


def task(name: str, *options: Option[Any]) -> Callable[[Action], Task]:
    """Decorate the action of the task `name`, such as `bundle.audit`. Its docstring is the help."""
    return lambda action: Task(name, inspect.getdoc(action) or "", options, action)


def without(options: Iterable[Option[Any]], *unused: Option[Any]) -> list[Option[Any]]:
    return [option for option in options if option not in unused]


def print_json(document: object) -> None:
    print(hide_credentials(json.dumps(document, indent=2, default=str)))


def github_output_file() -> Path:
    if not (path := os.environ.get("GITHUB_OUTPUT")):
        raise BadInput("GITHUB_OUTPUT is not set. Outside GitHub Actions, leave the flag out.")
    return Path(path)


def append_outputs(path: Path, values: Mapping[str, str]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"{name}={value}\n" for name, value in values.items())


def guarded(action: Callable[[], int]) -> int:
    """Return the exit status of `action`, with any expected error printed as one message."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Test names may not fit the terminal's encoding.
            stream.reconfigure(encoding=native.OUTPUT_ENCODING, errors="backslashreplace")
    try:
        with _raising_on_signals():
            status = action()
            sys.stdout.flush()  # A closed pipe is found here, and not as Python exits.
            return status
    except Error as error:
        message, status = str(error), exit_status(error)
    except KeyboardInterrupt as interrupt:
        message, status = "interrupted.", exit_status(interrupt)
    except BrokenPipeError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Drop what is unwritten.
        return exit_status(error)
    except OSError as error:
        message = f"{error}. Check the free space and your permissions there."
        status = exit_status(error)
    print("error:", shown(message), file=sys.stderr)
    return status


@contextmanager
def _raising_on_signals() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM and SIGHUP, unless the caller has them ignored."""

    def handler(number: int, frame: object) -> None:
        raise Terminated(number)

    wanted = (number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP"))
    numbers = [number for number in wanted if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
