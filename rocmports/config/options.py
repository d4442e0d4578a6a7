"""The type `Option`, which is a flag with its variable and settings key, and its parsers."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar, overload
from urllib.parse import urlsplit

from rocmports.errors import BadInput, unknown
from rocmports.text import words
from rocmports.yamlfile import Scalar

__all__ = [
    "Option",
    "assignment",
    "byte_size",
    "choice",
    "count",
    "duration",
    "existing",
    "file_or_url",
    "flag_only",
    "listed",
    "path",
    "positional",
    "repeated",
    "switch",
    "value",
]

T = TypeVar("T")
D = TypeVar("D")
Name = TypeVar("Name", bound=str)
Shape = Literal["value", "switch", "repeated", "optional", "positional"]


class _Values(Protocol):
    def __getitem__(self, option: "Option[T]") -> T: ...


class Option(Generic[T]):
    """The flag `--name`, with the variable `ROCMPORTS_NAME` and the settings key `name`."""

    def __init__(
        self, name: str, help: str, parse: Callable[[Sequence[str]], T], default: T, shape: Shape
    ) -> None:
        self.name, self.help, self.default, self.shape = name, help, default, shape
        self.parse = parse
        self.settable = True
        """Whether a variable or the settings file may give it."""
        self.repeats = shape == "repeated"
        self.required = False
        self.python_flag = ""
        """A letter, as in Python's -m: after it, words that we do not know are passed on."""

    @overload
    def __get__(self, settings: None, owner: type) -> "Option[T]": ...
    @overload
    def __get__(self, settings: _Values, owner: type) -> T: ...
    def __get__(self, settings: _Values | None, owner: type) -> "Option[T] | T":
        return self if settings is None else settings[self]


def value(name: str, help: str, parse: Callable[[str], T], default: D) -> Option[T | D]:
    """Return an option that takes one value."""

    def one(texts: Sequence[str]) -> T:
        if len(texts) != 1:
            raise BadInput("takes one value, not a list.")
        return parse(texts[0])

    return Option(name, help, one, default, "value")


def positional(name: str, help: str, parse: Callable[[str], T]) -> Option[T]:
    """Return a required argument of one task; it has no variable or settings key."""
    option: Option[Any] = value(name, help, parse, None)
    option.shape, option.required = "positional", True
    return flag_only(option)


def flag_only(option: Option[T]) -> Option[T]:
    """Return `option` without its variable and settings key."""
    option.settable = False
    return option


def switch(name: str, help: str) -> Option[bool]:
    """Return an option that is off unless given."""
    option = value(name, help, boolean, False)
    option.shape = "switch"
    return option


def repeated(name: str, help: str, parse: Callable[[str], T]) -> Option[tuple[T, ...]]:
    """Return an option that may be given several times; each value is kept whole."""
    return Option(name, help, lambda texts: tuple(map(parse, texts)), (), "repeated")


def listed(
    name: str, help: str, parse: Callable[[str], T], shape: Shape = "repeated"
) -> Option[tuple[T, ...]]:
    """Return an option that takes a list, written with commas, semicolons or spaces."""

    def items(texts: Sequence[str]) -> tuple[T, ...]:
        every = (part_of(text, word) for text in texts for word in words(text))
        return tuple(dict.fromkeys(parse(word) for word in every))

    return Option(name, help, items, (), shape)


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise BadInput(f"{text!r} is neither true nor false.")
    return text.lower() in ("true", "yes", "on", "1")


def choice(*names: Name) -> Callable[[str], Name]:
    """Return a parser that accepts only `names`, in any case."""

    def parse(text: str) -> Name:
        for name in names:
            if name == text.lower():
                return name
        raise unknown("value", text, names)

    return parse


def count(text: str, least: int = 1) -> int:
    """Parse a whole number of `least` or more."""
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) < least:
        raise BadInput(f"{text!r} is not a whole number of {least} or more.")
    return int(text)


def path(text: str) -> Path:
    """Return an absolute path. One that a YAML file gave starts from that file's folder."""
    try:
        return (folder_of(text) / Path(text).expanduser()).resolve()
    except (RuntimeError, ValueError):
        raise BadInput(f"{text!r} is not a usable path. Check its ~ and its links.") from None


def folder_of(text: str) -> Path:
    """Return the folder that a relative path starts from: its YAML file's, or the current one."""
    return text.folder if isinstance(text, Scalar) else Path()


def part_of(text: str, part: str) -> str:
    """Return `part` of `text`, such that a path in it still starts from the same folder."""
    return text.part(part) if isinstance(text, Scalar) else part


def address(text: str) -> str:
    try:
        _ = urlsplit(text).port
    except ValueError as error:
        raise BadInput(f"{text!r} is not an address: {error}.") from None
    return text


def git_ref(text: str) -> str:
    if text.startswith("-"):
        raise BadInput(f"{text!r} is not a branch, tag or commit.")
    return text


def regular_expression(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadInput(f"{text!r} is not a regular expression: {error}.") from None
    return str(text)


def existing(text: str) -> Path:
    """Parse the path of a file or folder that must exist."""
    if not os.path.exists(path(text)):  # noqa: PTH110 - Path.exists raises for too long a name
        raise BadInput(f"{text} does not exist. Check the path.")
    return path(text)


def file_or_url(text: str) -> Path | str:
    """Parse an HTTP address, or the path of a file that must exist."""
    return text if text.startswith(("http://", "https://")) else existing(text)


def assignment(text: str) -> tuple[str, str]:
    """Parse NAME=VALUE."""
    name, equals, content = text.partition("=")
    if not name or not equals:
        raise BadInput(f"{text!r} is not of the form NAME=VALUE.")
    return part_of(text, name), content


def byte_size(text: str) -> int:
    """Return bytes. K, M, G and T, alone or with iB, are powers of 1024; with B, of 1000."""
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?) ?(?:([kmgt])(ib|i|b)?|b)?", text.lower())
    if not match:
        raise BadInput(f"{text!r} is not a size such as 500M or 20G.")
    base = 1000 if match[3] == "b" else 1024
    return int(float(match[1]) * base ** " kmgt".index(match[2] or " "))


def duration(text: str) -> float:
    """Return seconds, from 90, 90s, 15m, 2h, 30d or 4w."""
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw]?)", text.lower())
    if not match:
        raise BadInput(f"{text!r} is not a duration such as 90s, 15m, 2h or 30d.")
    return float(match[1]) * {"m": 60, "h": 3600, "d": 86400, "w": 604800}.get(match[2], 1)
