"""What a CMake build folder remembers of its configuration, for the next one to compare with."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rocmports.recipes import source_text
from rocmports.system import files

NOTE, FILE_LIST, FORMAT = ".configured.json", ".file-list.json", 3


class Input(NamedTuple):
    """How a watched file stood when the configuration had ended."""

    size: int
    time: int
    time_of_change: int
    content: object
    """See `content_mark`."""

    @property
    def signs(self) -> list[int]:
        return [self.size, self.time, self.time_of_change]


@dataclass(kw_only=True)
class Note:
    """A file of the build folder is named from there, and any other by its whole path."""

    target: str
    watched: list[str]
    """The source, and the other files and folders that CMake was given."""
    avoided: list[str]
    in_image: bool
    began: int
    """When the configuration had ended, in nanoseconds."""
    configured: dict[str, Any]
    """The state of each file that CMake wrote."""
    declared: list[str]
    """The outputs of custom commands."""
    undeclared: list[str]
    """The other files that the last build wrote."""
    inputs: dict[str, Input] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    """Where each link leads. The name of one that leads to no file ends in a slash."""
    kept: dict[str, Any] = field(default_factory=dict)
    """The state of each output that was taken over from the last build."""
    touched: list[str] | None = None
    """The watched files that changed before the build had ended. It is None until one has."""

    def survey(self) -> dict[str, list[int]]:
        """Return the signs of change that the watched files have now."""
        avoided = [*map(Path, self.avoided)]
        surveys = (files.survey(Path(path), avoided) for path in self.watched)
        return {path: signs for survey in surveys for path, signs in survey.items()}

    def take_stock(self, folder: Path, before: "Note | None") -> None:
        """Fill in `inputs` and `links`. Files that are as they were `before` are not read."""
        given = self.survey()
        self.links = _links([*given, *(f"{folder}/{name}" for name in self.configured)])
        for path, signs in given.items():
            if before and (earlier := before.inputs.get(path)) and earlier.signs == signs:
                self.inputs[path] = earlier
            elif not path.endswith("/"):
                self.inputs[path] = Input._make([*signs, content_mark(path, signs)])

    def write(self, folder: Path) -> None:
        files.write_json(folder / NOTE, {"version": FORMAT, **vars(self)})


def read(folder: Path) -> Note | None:
    found = files.read_cached(folder / NOTE, FORMAT)
    with suppress(TypeError, AttributeError):
        note = Note(**{name: found[name] for name in found if name != "version"})
        note.inputs = {path: Input._make(values) for path, values in note.inputs.items()}
        return note
    return None


def content_mark(path: str, signs: list[int]) -> object:
    """Return what changes with a file's content.

    Only a large file is marked by its time of change, since that also moves on a mere rename, as
    by a generator that puts back the results that came out the same.
    """
    size, _, changed = signs
    with suppress(OSError):
        if size <= source_text.WORTH_READING:
            return files.sha256(Path(path))
    return changed


def _links(paths: Iterable[str]) -> dict[str, str]:
    """Return where the links among `paths`, and among their folders, lead."""
    ways = {path.removesuffix("/") for path in paths}
    for folder in map(Path, {*map(os.path.dirname, ways)}):
        ways.update(map(str, (folder, *folder.parents)))
    return {
        way if Path(way).is_file() else f"{way}/": os.path.realpath(way)
        for way in filter(os.path.islink, ways)
    }
