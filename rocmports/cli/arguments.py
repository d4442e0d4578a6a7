"""Our options as invoke's arguments, and one extension of the parser that reads them.

invoke's own positional arguments cannot be optional, repeat, or follow `--rocm X`. Plain `invoke`
has no hook for another parser, so `extend_parser` wraps the method that takes each word.
`pyproject.toml` bounds invoke's version.
"""

from typing import Any

import invoke
from invoke.parser import ParseMachine

from rocmports.config.options import Option
from rocmports.errors import unknown

_HELP = ("-h", "--help", "--help-all")
_invokes_handle = ParseMachine.handle


class Argument(invoke.Argument):
    """One option. invoke sees only a flag, and `_handle` fills in the positional ones."""

    def __init__(self, option: Option[Any], *, repeats: bool = False) -> None:
        kinds = {"switch": bool, "repeated": list}
        kind = list if repeats else kinds.get(option.shape, str)
        optional = option.shape == "optional"
        super().__init__(option.name, kind=kind, help=option.help, optional=optional)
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
    context = machine.context
    assert context
    if word in _HELP and not machine.ignore_unknown:
        machine.complete_flag()  # Or it would become the value of the flag before it.
    free = [
        arg for arg in context.args.values() if isinstance(arg, Argument) and arg.takes_a_bare_word
    ]
    if _is_for_invoke(machine, word):
        _invokes_handle(machine, word)
    elif word.startswith("-"):
        machine.error(str(unknown("flag", word, context.flag_names())))
    elif free:
        free[0].value = word
    elif word in machine.contexts:  # The name of a task.
        _invokes_handle(machine, word)
    elif context.name:
        machine.error(
            f"{word!r} is not expected here. Write lists with commas, and give other flags once."
        )
    else:
        machine.error(unknown_task(word, list(machine.contexts)))


def _is_for_invoke(machine: ParseMachine, word: str) -> bool:
    """Tell whether a word is a flag or a flag's value, or invoke is only reading its core flags."""
    is_flag = any(
        context and word in context.flags for context in (machine.context, machine.initial)
    )
    return is_flag or bool(machine.waiting_for_flag_value) or machine.ignore_unknown


def unknown_task(word: str, names: list[str]) -> str:
    if members := [name for name in names if name.startswith(f"{word}.")]:
        return f"{word} is a group of tasks. Choose one of {', '.join(members)}."
    return str(unknown("task", word, names))
