"""The members of an archive: their kinds, their order, and the names that Windows allows."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rocmports.binary.blob import Blob, Edit
from rocmports.errors import BadInput, Failed

_DEVICE = r"(?i:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[1-9¹²³]) *(?:\..*)?"
_UNFIT = re.compile(rf'(?s).*[<>:"|?*\\\0-\x1f].*|.*[. ]|{_DEVICE}')


@dataclass(frozen=True)
class File:
    """A file that is changed on its way into the archive. `edits` must not overlap."""

    path: Path
    edits: Callable[[Blob], Iterable[Edit]] = lambda file: ()
    executable: bool | None = None
    """By default, it is if the file is."""

    @property
    def mode(self) -> int:
        own = self.path.stat().st_mode & 0o100
        return 0o755 if (own if self.executable is None else self.executable) else 0o644


@dataclass(frozen=True)
class Text:
    content: str
    executable: bool = False

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644

    @property
    def data(self) -> bytes:
        return self.content.encode(errors="surrogateescape")


@dataclass(frozen=True)
class Link:
    target: str


Member = Path | File | Text | Link


def listing(members: Mapping[str, Member]) -> dict[PurePosixPath, File | Text | Link | None]:
    """List each member, with None for folders. Texts lead, so that they are quick to read."""
    listed: dict[PurePosixPath, File | Text | Link | None] = {}
    todo = [(PurePosixPath(name), member) for name, member in members.items()]
    while todo:
        name, member = todo.pop()
        if name.is_absolute() or ".." in name.parts:
            raise BadInput(f"{name} is not a place inside an archive.")
        listed.update(dict.fromkeys(name.parents))
        if not isinstance(member, Path):
            listed[name] = member
        elif member.is_symlink():
            listed[name] = Link(member.readlink().as_posix())
        elif member.is_dir():
            listed[name] = None
            todo += ((name / item.name, item) for item in member.iterdir())
        elif member.is_file():
            listed[name] = File(member)
        else:
            raise Failed(f"{member} is not a file, folder or link, so it cannot be packed.")
    order = sorted(listed, key=lambda name: (isinstance(listed[name], File | Link), name))
    return {name: listed[name] for name in order if name.parts}


def fits_windows(path: str) -> bool:
    """Tell whether each part of a path is a plain name on Windows: no drive, stream or device."""
    return not any(_UNFIT.fullmatch(part) for part in path.split("/") if part != ".")
