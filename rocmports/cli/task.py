"""What a task is, whichever program parses its flags."""

import inspect
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rocmports.config.options import Option
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.plan.port import Entry, Port, Stage
from rocmports.text import hide_credentials, is_secret

if TYPE_CHECKING:
    from rocmports.cli.terminal import Terminal
    from rocmports.run.selection import Selection


@dataclass(frozen=True)
class Invocation:
    """What a task is given when it starts."""

    settings: Settings
    ports: Sequence[Entry]
    """The shipped ports, and then the user's."""
    words: Sequence[str]
    """The command line, without the program's name."""

    @property
    def remainder(self) -> Sequence[str]:
        """The words after `--`, with the quoting that invoke's own remainder loses."""
        return self.words[self.words.index("--") + 1 :] if "--" in self.words else []

    @cached_property
    def terminal(self) -> "Terminal":
        from rocmports.cli.terminal import Terminal

        # It is read as text, since a user's port may have a flag of this name.
        said = self.settings.texts.get("verbose", ["no"])[0].lower()
        return Terminal(json=self.settings.json, verbose=said in ("true", "yes", "on", "1"))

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
        """Select a port that only this task knows, so that the task is what repeats a cell."""
        from rocmports.run import command_lines

        repeat = [command_lines.PROGRAM, *map(_without_secret, self.words)]
        return replace(self.select([port], stage), settings=settings, repeat=repeat)


def _without_secret(word: str) -> str:
    variable = re.match(r"(?:--env=)?(\w+)=", word)
    return f"{variable[0]}***" if variable and is_secret(variable[1]) else hide_credentials(word)


Body = Callable[[Invocation], int]


@dataclass(frozen=True)
class Task:
    name: str
    help: str
    options: Sequence[Option[Any]]
    body: Body
    """Carries the task out, and returns the exit status."""
    first_is_optional: bool = False
    """The first option is a positional one that may be left out."""
    first_repeats: bool = False
    """The first option is a positional one that may be given several times."""
    port: Entry | None = None
    """The port that it belongs to, if any."""
    stage: Stage | None = None
    """The stage of that port that it runs, if it runs one."""
    examples: Sequence[str] = ()
    """Arguments to show in its help, for a task that help.yaml does not know."""


def task(
    name: str, *options: Option[Any], first_is_optional: bool = False, first_repeats: bool = False
) -> Callable[[Body], Task]:
    """Decorate the body of the task `name`, such as `bundle.audit`. Its docstring is the help."""
    return lambda body: Task(
        name, inspect.getdoc(body) or "", options, body, first_is_optional, first_repeats
    )


def print_json(document: object) -> None:
    print(hide_credentials(json.dumps(document, indent=2, default=str)))


def github_output_file() -> Path:
    if not (path := os.environ.get("GITHUB_OUTPUT")):
        raise BadInput("GITHUB_OUTPUT is not set. Outside GitHub Actions, leave the flag out.")
    return Path(path)


def append_outputs(path: Path, values: Mapping[str, str]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"{name}={value}\n" for name, value in values.items())
