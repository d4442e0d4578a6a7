"""Our options as invoke's arguments, and one extension of the parser that reads them.

invoke's own positional arguments cannot be optional, repeat, or follow `--rocm X`. Plain `invoke`
has no hook for another parser, so `extend_parser` wraps the method that takes each word.
`pyproject.toml` bounds invoke's version.
"""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

import invoke
from invoke.parser import ParseMachine

from rocmports.config.options import Option
from rocmports.errors import unknown

_HELP = ("-h", "--help", "--help-all")
_invokes_handle = ParseMachine.handle


class Argument(invoke.Argument):
    """One option. invoke sees only a flag, and `_handle` fills in the positional ones."""

    def __init__(self, option: Option[Any]) -> None:
        single = bool if option.shape == "switch" else str
        kind = list if option.repeats else single
        optional = option.shape == "optional"
        names = [option.name, *option.python_flag]
        super().__init__(names=names, kind=kind, help=option.help, optional=optional)
        self.option = option
        self.raw_value = None  # Otherwise invoke would accept a repeated flag with no value.

    def __repr__(self) -> str:
        return f"--{self.name}"  # invoke's error messages show this.

    @property
    def takes_a_bare_word(self) -> bool:
        return self.option.shape == "positional" and (self.kind is list or self.value is None)


def extend_parser() -> None:
    ParseMachine.handle = _handle  # type: ignore[method-assign, assignment]


def _handle(machine: ParseMachine, word: str) -> None:
    """Give a word to a positional argument, refuse it with a suggestion, or leave it to invoke."""
    context, core = machine.context, machine.initial
    if machine.ignore_unknown or not (context and core):  # invoke is reading its core flags.
        _invokes_handle(machine, word)
        return
    if word in _HELP:
        machine.complete_flag()  # Or it would become the value of the flag before it.
    ours = [argument for argument in context.args.values() if isinstance(argument, Argument)]
    is_passing_on = any(argument.option.python_flag and argument.value for argument in ours)
    is_ours = word.startswith("--") and (word in context.flags or word in _HELP)
    if is_passing_on and not (is_ours or machine.waiting_for_flag_value):
        return  # `passed_on` finds it, as it was before invoke split it.
    positional = next((argument for argument in ours if argument.takes_a_bare_word), None)
    if word in context.flags or word in core.flags or machine.waiting_for_flag_value:
        _invokes_handle(machine, word)
    elif word.startswith("-"):
        machine.error(str(unknown("flag", word, context.flag_names())))
    elif positional:
        positional.value = word
    elif word in machine.contexts:  # The name of a task.
        _invokes_handle(machine, word)
    elif any(argument.option.python_flag for argument in ours):
        machine.error(f"{word!r} is not expected here. The program's own arguments follow --.")
    elif context.name:
        machine.error(
            f"{word!r} is not expected here. Write lists with commas, and give other flags once."
        )
    else:
        machine.error(unknown_task(word, list(machine.contexts)))


def passed_on(words: Sequence[str], flag: Option[Any], options: Iterable[Option[Any]]) -> list[str]:
    """Return the words after `flag` and its value, less the task's own `options` with theirs."""
    shapes = {f"--{option.name}": option.shape for option in options}
    found: list[str] = []
    has_begun, rest = False, iter(takewhile(lambda word: word != "--", words))
    for word in rest:
        name, equals, _ = word.partition("=")
        if not has_begun and word.startswith(f"-{flag.python_flag}"):
            has_begun = bool(word[2:] or next(rest, ""))
        elif name in shapes:
            has_begun |= name == f"--{flag.name}"
            if shapes[name] != "switch" and not equals:
                next(rest, "")
        elif has_begun:
            found.append(word)
    return found


def unknown_task(word: str, names: list[str]) -> str:
    if members := [name for name in names if name.startswith(f"{word}.")]:
        return f"{word} is a group of tasks. Choose one of {', '.join(members)}."
    return str(unknown("task", word, names))
