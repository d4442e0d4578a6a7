"""The shapes that values of the settings file can have. Each reads YAML, and describes itself.

A dataclass whose fields come from `key` is a shape too, so that one definition serves both the
checks and the JSON schema. A value may hold placeholders, such as {build}, which stand for a
job's folders and targets.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

from rocmports.errors import BadInput, unknown
from rocmports.plan.placeholders import PLACEHOLDERS
from rocmports.yamlfile import Scalar, located

_SCALAR = {"type": ["string", "number", "boolean"]}
_PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_]+\})\}|(?<!\$)\{([A-Za-z_]+)\}")
"""Matches {{name}}, which is the text {name}, and {name} unless it is a shell's ${name}."""
Pieces = tuple[str | Path, ...]


@dataclass(frozen=True)
class Shape:
    read: Callable[[Any, str], Any]
    """Return the checked value, given what was written and the key that it stands under."""
    schema: Mapping[str, Any]


def under(key: str, name: str) -> Scalar:
    """Return the dotted path of `name` below `key`, which knows the line of `name`."""
    written = name if isinstance(name, Scalar) else key
    assert isinstance(written, Scalar)
    return written.part(f"{key}.{name}" if key else name)


def wrong(key: str, problem: object, value: object = None) -> BadInput:
    """Return the error for a value, with its file, line and key."""
    return located(value if isinstance(value, Scalar) else key, f"{key}: {problem}")


def scalar(parse: Callable[[str], Any] = str, **schema: object) -> Shape:
    """Return the shape of one value. `parse` raises `BadInput` for a wrong one."""

    def read(value: Any, key: str) -> Any:
        if not isinstance(value, str):
            # To YAML, an unquoted {build} is a mapping.
            hint = "; put quotes around a {placeholder}" if isinstance(value, dict) else ""
            raise wrong(key, f"this takes one value, and not a list or mapping{hint}.")
        try:
            return parse(value)
        except BadInput as error:
            raise wrong(key, error, value) from None

    return Shape(read, {**_SCALAR, **schema})


def list_of(item: Shape, example: str, least: int = 0) -> Shape:
    def read(value: Any, key: str) -> tuple[Any, ...]:
        items = [] if value == "" else value
        if not isinstance(items, list) or len(items) < least:
            raise wrong(key, f"this takes a list, such as {example}.")
        return tuple(item.read(each, key) for each in items)

    kinds = ["array"] if least else ["array", "null"]
    return Shape(read, {"type": kinds, "items": item.schema, "minItems": least})


def table_of(item: Shape, example: str, names: Shape | None = None) -> Shape:
    """Return the shape of a mapping whose keys the user chooses."""
    name_shape = names or scalar()

    def read(value: Any, key: str) -> dict[Any, Any]:
        if not isinstance(table := value or {}, dict):
            raise wrong(key, f"this takes a mapping, such as {example}.")
        return {
            name_shape.read(name, key): item.read(each, under(key, name))
            for name, each in table.items()
        }

    schema = {"additionalProperties": item.schema, "propertyNames": name_shape.schema}
    return Shape(read, {"type": ["object", "null"], **schema})


def key(shape: Shape, help: str, default: Any = MISSING) -> Any:
    """Return a field of a dataclass. One with no default must be given."""
    about = {"shape": shape, "help": help, "required": default is MISSING}
    if default is MISSING:
        return field(metadata=about)
    return field(default_factory=lambda: default, metadata=about)


def record(kind: type[Any]) -> Shape:
    """Return the shape of a dataclass, whose `__post_init__` may raise `BadInput`."""
    keys = {each.name.replace("_", "-"): each.metadata for each in fields(kind)}
    required = [name for name, about in keys.items() if about["required"]]

    def read(value: Any, key: str) -> Any:
        if not isinstance(given := value or {}, dict):
            raise wrong(key, f"this takes a mapping with some of the keys {', '.join(keys)}.")
        values = {}
        for name, each in given.items():
            if name not in keys:
                raise wrong(key, unknown("key", name, keys), name)
            values[name.replace("-", "_")] = keys[name]["shape"].read(each, under(key, name))
        if absent := [name for name in required if name not in given]:
            raise wrong(key, f"the key {absent[0]} is missing. {keys[absent[0]]['help']}")
        try:
            return kind(**values)
        except BadInput as error:
            raise wrong(key, error) from None

    schema = {
        "type": ["object"] if required else ["object", "null"],
        "properties": {
            name: {"description": about["help"], **about["shape"].schema}
            for name, about in keys.items()
        },
        "required": required,
        "additionalProperties": False,
    }
    return Shape(read, schema)


def placeholders_in(*texts: str) -> set[str]:
    return {found[2] for text in texts for found in _PLACEHOLDER.finditer(text) if found[2]}


def with_known_placeholders(text: str, allowed: Collection[str] = PLACEHOLDERS) -> str:
    if "\0" in text:
        raise BadInput("a command cannot hold the character \\0. Remove it.")
    for name in sorted(placeholders_in(text).difference(allowed)):
        if name in PLACEHOLDERS:
            raise BadInput(f"{{{name}}} is not known before the build. Use it in a suite.")
        raise BadInput(
            f"{unknown('placeholder', name, PLACEHOLDERS)} For the text, write {{{{{name}}}}}."
        )
    return str(text)


def expand(text: str, values: Mapping[str, str | Path | Pieces]) -> str | Path | Pieces:
    """Return `text` as one word of a command, in which folders are still paths."""
    pieces: list[str | Path] = []
    end = 0
    for found in _PLACEHOLDER.finditer(text):
        value = found[1] or values[found[2]]
        pieces += [text[end : found.start()], *(value if isinstance(value, tuple) else [value])]
        end = found.end()
    pieces = [piece for piece in (*pieces, text[end:]) if piece != ""]
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(map(str, pieces))
    return pieces[0] if len(pieces) == 1 else tuple(pieces)
