"""YAML in which every scalar stays the text that was typed, so that 7.10 is not 7.1."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from rocmports.errors import BadInput, unknown
from rocmports.text import MIB, read_text

MAX_BYTES = 1 * MIB
MAX_DEPTH = 32


class Scalar(str):
    """A scalar that knows its `file:line`."""

    where = ""


class _Loader(yaml.BaseLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent):
            raise self._error(event, "aliases are not allowed; quote a value that starts with *")
        if self.depth >= MAX_DEPTH:
            raise self._error(event, f"nested more than {MAX_DEPTH} levels deep; flatten it")
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text")
            if key.value in seen:
                raise self._error(key, f"the key {key.value!r} appears twice; keep one")
            seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: Any) -> Scalar:
        scalar = Scalar(node.value)
        scalar.where = f"{self.name}:{node.start_mark.line + 1}"
        return scalar

    def _error(self, at: Any, problem: str) -> BadInput:
        return BadInput(f"{self.name}:{at.start_mark.line + 1}: {problem}.")


def load(path: Path) -> Any:
    """The file as dicts, lists and `Scalar`s. An empty file is an empty dict."""
    text = "\n".join(line.rstrip() for line in read_text(path, MAX_BYTES, strict=True).split("\n"))
    try:
        loader = _Loader(text)
        loader.name = str(path)
        return loader.get_single_data() or {}
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise BadInput(f"{path}:{line}: a control character is not allowed; remove it.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(
            f"{path}:{line}: {error.problem}. "
            "Indent with spaces, and quote values that start with *, @ or > or hold ': '."
        ) from None


def located(at: object, problem: object) -> BadInput:
    """The error for `problem`, prefixed with the file and line of `at` if it came from YAML."""
    return BadInput(f"{at.where}: {problem}" if isinstance(at, Scalar) else str(problem))


def mapping(value: Any, keys: Collection[str], at: object) -> dict[str, Any]:
    """`value`, checked to be a mapping with no key outside `keys`. `at` is its key or file."""
    if not isinstance(value, dict):
        raise located(at, f"{at} must hold 'key: value' lines.")
    for key in value:
        if key not in keys:
            raise located(key, unknown("key", key, keys))
    return value


def check_version(data: dict[str, Any], newest: int) -> None:
    """Refuse a file whose `version` key is of a later format. A file without one is version 1."""
    version = data.get("version", "1")
    if version not in map(str, range(1, newest + 1)):
        raise located(version, f"format version {version} is not known; upgrade rocm-ports.")
