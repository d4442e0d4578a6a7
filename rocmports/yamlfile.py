"""YAML in which every scalar stays the text that was typed, so that 7.10 is not 7.1."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from rocmports.errors import BadInput, unknown
from rocmports.text import MIB, read_text

MAX_BYTES = 1 * MIB
MAX_DEPTH = 32
_LEAST_BYTES = 16
"""What the shortest value counts for, when an alias copies it."""
_NULLS = ("~", "null", "Null", "NULL")
_PASTED_SPACES = re.compile(r"^[ \xa0-]*(?:[\w.-]+:\xa0+)?", re.M)
"""Matches the start of a line, where text from a web page has non-breaking spaces."""
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep; flatten it"


class Scalar(str):
    """A scalar that knows where it was written."""

    where = ""
    """Its `file:line`."""
    folder = Path()
    """The folder of its file, which a relative path starts from."""
    quoted = False

    def part(self, text: str) -> "Scalar":
        """Return `text` as if it had been written where this scalar was."""
        part = Scalar(text)
        vars(part).update(vars(self))
        return part


def load(path: Path) -> Any:
    """Return the file as dicts, lists and `Scalar`s. An empty file is an empty dict."""
    import yaml  # A command that reads no file does not wait for it.

    text = "\n".join(line.rstrip() for line in read_text(path, MAX_BYTES, strict=True).split("\n"))
    text = _PASTED_SPACES.sub(lambda match: match[0].replace("\xa0", " "), text)
    try:
        node = yaml.compose(text, yaml.BaseLoader)
    except RecursionError:
        raise BadInput(f"{path}: {_TOO_DEEP}.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise BadInput(f"{path}:{line}: a control character is not allowed; remove it.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if error.problem == "but found another document":
            raise BadInput(f"{path}:{line}: --- starts another document; remove it.") from None
        raise BadInput(
            f"{path}:{line}: {error.problem}. "
            "Indent with spaces, and quote values that start with {, *, @ or > or hold ': '."
        ) from None
    return (node and _Builder(path).build(node)) or {}


def located(at: object, problem: object) -> BadInput:
    """Return the error for `problem`, with the file and line of `at` if it came from YAML."""
    return BadInput(f"{at.where}: {problem}" if isinstance(at, Scalar) else str(problem))


def mapping(value: Any, keys: Collection[str], at: object) -> dict[str, Any]:
    """Return `value` if it is a mapping with no key outside `keys`. `at` is its key or file."""
    if not isinstance(value, dict):
        raise located(at, f"{at} must hold 'key: value' lines.")
    for key in value:
        if key not in keys:
            raise located(key, unknown("key", key, keys))
    return value


def check_version(data: dict[str, Any], newest: int) -> None:
    """Refuse a file whose `version` key is of a later format. A file without one is version 1."""
    version, key = data.get("version", "1"), next((key for key in data if key == "version"), "")
    number = re.fullmatch(r"([0-9]{1,9})(\.0+)*", version) if isinstance(version, str) else None
    if not number:
        raise located(key, f"version is that of the file's format. Write 'version: {newest}'.")
    if not 1 <= int(number[1]) <= newest:
        raise located(key, f"format version {version} is not known; upgrade rocm-ports.")


class _Builder:
    """Turns PyYAML's nodes into data. Each alias becomes a copy, up to a limit on their size."""

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.parent.absolute()
        self.seen: set[object] = set()
        self.expanded = 0

    def build(self, node: Any, depth: int = 0) -> Any:
        if depth >= MAX_DEPTH:  # An alias inside its own anchor ends here too.
            raise self._error(node, _TOO_DEEP)
        if not node.tag.startswith("tag:yaml.org"):
            raise self._error(node, f"{node.tag} is a YAML tag; quote the value")
        if node in self.seen:
            self._count_copy(node)
        self.seen.add(node)
        if node.id == "sequence":
            return [self.build(item, depth + 1) for item in node.value]
        if node.id == "scalar":
            scalar = Scalar(node.value)
            scalar.where = f"{self.path}:{node.start_mark.line + 1}"
            scalar.folder, scalar.quoted = self.folder, node.style is not None
            return scalar
        return self._mapping(node, depth)

    def _count_copy(self, node: Any) -> None:
        length = len(node.value) if node.id == "scalar" else 0
        self.expanded += max(length, _LEAST_BYTES)
        if self.expanded > MAX_BYTES:
            problem = "aliases expand to over the limit of 1 MiB or 65,536 values; use fewer"
            raise self._error(node, problem)

    def _mapping(self, node: Any, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, value = self.build(key_node, depth + 1), self.build(value_node, depth + 1)
            if not isinstance(key, Scalar):
                raise self._error(key_node, "a key must be plain text")
            if key in own:
                raise self._error(key_node, f"the key {key!r} appears twice; keep one")
            if key == "<<" and not key.quoted:
                for other in value if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise self._error(key_node, "<< takes a mapping, as in '<<: *name'")
                    merged |= {name: item for name, item in other.items() if name not in merged}
            elif isinstance(value, Scalar) and value in _NULLS and not value.quoted:
                own[key] = value.part("")
            elif depth or not key.startswith("x-"):  # Such a key only gives anchors a place.
                own[key] = value
        return {name: item for name, item in merged.items() if name not in own} | own

    def _error(self, node: Any, problem: str) -> BadInput:
        return BadInput(f"{self.path}:{node.start_mark.line + 1}: {problem}.")
