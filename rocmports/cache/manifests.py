"""The record, beside a copy of a source, of what it was copied from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rocmports.system import stored
from rocmports.system.files import State


class Original(NamedTuple):
    """A file, link or folder of the source."""

    content: str
    state: State
    change_time: int


@dataclass
class Manifest:
    originals: dict[str, Original] = field(default_factory=dict)
    placed: dict[str, State] = field(default_factory=dict)
    """All that the copy holds, once it is complete."""
    digest: str = ""
    """Stands for the contents and the patches. Every checkout of one commit has the same."""
    fingerprint: str = ""
    """Stands for all that a build can see, with the times, the modes and git's version."""
    version: str = ""
    """Stands for git's commit, branch, tags and index, if the source has any."""


def _file(copy: Path) -> Path:
    return copy.with_name(f"{copy.name}.json")


def read(copy: Path) -> Manifest:
    return stored.read_cached(_file(copy), Manifest) or Manifest()


def write(copy: Path, manifest: Manifest) -> None:
    stored.write(_file(copy), manifest)
