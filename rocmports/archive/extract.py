"""Unpacks an untrusted tarball, zip file or wheel, within limits, and only inside one folder.

Debian 12's Python lacks tarfile's extraction filters, and `zipfile` drops links and modes. So the
two libraries only read the members, and `_Folder` checks and writes them.
"""

import bz2
import gzip
import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import IO, Any

import zstandard

from rocmports import text
from rocmports.archive.members import fits_windows
from rocmports.errors import BadInput
from rocmports.system.operating import native
from rocmports.system.root import MAX_LINKS
from rocmports.text import MIB

MAX_MEMBERS = 500_000
MAX_DEPTH = 64
MAX_SIZE = 256 << 30
"""The most that all members may add up to, holes included."""
MAX_RATIO = 200
"""Past the first GiB, the most bytes that one byte of the archive may write to disk."""
MAX_HEADER = MAX_PEEK = 16 * MIB
_ZEROS = bytes(MIB)
_DECODERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True
    ),
    b"\xfd7zXZ\0": lzma.LZMAFile,
    b"BZh": bz2.BZ2File,
}
_UNREADABLE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, zstandard.ZstdError, lzma.LZMAError),
    *(EOFError, ValueError, IndexError, OverflowError, RuntimeError),
)


class _Refused(Exception):
    pass


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(512)
    return head.startswith((*_DECODERS, b"PK")) or head[257:262] == b"ustar"


def names_in_zip(path: Path) -> list[str]:
    """Return the members of a zip file, and none for any other file."""
    with _explained(path), path.open("rb") as file:
        return zipfile.ZipFile(file).namelist() if file.peek(2).startswith(b"PK") else []


def extract(
    archive: Path,
    folder: Path,
    *,
    outward_links: bool = False,
    say: Callable[[str], None] = lambda line: None,
) -> None:
    """Unpack `archive` into `folder`, keeping holes. After an error, the folder is incomplete.

    Nothing is ever written through a link. Links that lead out of the folder are refused, unless
    the caller will not follow them and passes `outward_links`. `say` gets progress.

    On Windows, where few users may make links, a link becomes a copy of what it leads to. One
    that leads to nothing becomes a text file with its target, as git leaves it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    kind = _WindowsFolder if native.NAME == "windows" else _Folder
    out = kind(folder.resolve(), _room(archive), say)
    with _explained(archive), archive.open("rb") as file:
        (_unzip if file.peek(2).startswith(b"PK") else _untar)(file, out)
        out.finish(outward_links)


def peek(archive: Path, name: str) -> Iterator[bytes]:
    """Yield each small file called `name` that lies at the top of an archive or one folder down.

    Nothing is unpacked, and a tarball is read no further than the caller goes.
    """

    def is_wanted(member: str) -> bool:
        parts = PurePosixPath(member).parts
        return len(parts) <= 2 and parts[-1:] == (name,)

    with _explained(archive), archive.open("rb") as file:
        if file.peek(2).startswith(b"PK"):
            with zipfile.ZipFile(file) as zipped:
                for found in filter(is_wanted, zipped.namelist()):
                    with zipped.open(found) as source:
                        yield source.read(MAX_PEEK)
            return
        stream, room = _decoded(file), _room(archive)
        headers: Any = _Guarded(stream)
        with tarfile.TarFile(fileobj=headers, encoding="utf-8") as tar:
            for number, member in enumerate(tar):
                if number > MAX_MEMBERS or tar.offset > room:
                    return  # Unpacking refuses it, and says why.
                if member.isreg() and is_wanted(member.name):
                    yield bytes(stream.read(min(member.size, MAX_PEEK)))
                headers.allowance = MAX_HEADER


def _room(archive: Path) -> int:
    return (1 << 30) + MAX_RATIO * archive.stat().st_size


@contextmanager
def _explained(archive: Path) -> Iterator[None]:
    try:
        yield
    except _Refused as error:
        raise BadInput(f"{archive} is refused: {error}. Is it the right file?") from None
    except (*_UNREADABLE, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        problem = f"{archive} is damaged, or is not a tar or zip archive ({error})"
        raise BadInput(f"{problem}. Fetch it again.") from None


@dataclass
class _Folder:
    path: Path
    room: int
    say: Callable[[str], None]
    members: int = 0
    size: int = 0
    written: int = 0
    links: list[Path] = field(default_factory=list)
    folders: set[Path] = field(default_factory=set)

    def place(self, name: str) -> Path:
        """Return where a member goes. Its parents are real folders."""
        inside = PurePosixPath(name)
        if inside.is_absolute() or ".." in inside.parts:
            raise _Refused(f"its member {name!r} would land outside the folder")
        if len(inside.parts) > MAX_DEPTH or any(len(os.fsencode(p)) > 255 for p in inside.parts):
            raise _Refused(f"a name is too long, or nested deeper than the limit of {MAX_DEPTH}")
        self.members += 1
        if self.members > MAX_MEMBERS:
            raise _Refused(f"it has more members than the limit of {MAX_MEMBERS}")
        if inside.parts:
            self.folder(self.path / inside.parent)
        return self.path / inside

    def folder(self, path: Path) -> None:
        if path == self.path or path in self.folders:
            return
        self.folder(path.parent)
        if path.is_symlink() or path.is_file():
            raise _Refused(f"it writes through {self.name(path)}, which is not a folder")
        path.mkdir(exist_ok=True)
        self.folders.add(path)

    def vacant(self, name: str) -> Path:
        path = self.place(name)
        if path.is_dir() and not path.is_symlink():
            raise _Refused(f"{name!r} is both a folder and a file")
        path.unlink(missing_ok=True)
        return path

    def file(
        self, name: str, mode: int, size: int, source: Any, regions: Iterable[tuple[int, int]]
    ) -> None:
        self.size += size
        if size < 0 or self.size > MAX_SIZE:
            raise _Refused(f"it expands past the limit of {text.size(MAX_SIZE)}")
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | native.BINARY
        with os.fdopen(os.open(self.vacant(name), flags, mode & 0o755 | 0o644), "wb") as out:
            for offset, length in regions:
                if min(offset, length) < 0 or offset + length > size:
                    raise ValueError(f"the holes of {name!r} do not fit it")
                self.copy(source, out, offset, offset + length)
            out.truncate(size)

    def copy(self, source: Any, out: IO[bytes], position: int, end: int) -> None:
        while position < end:
            if not (chunk := source.read(min(MIB, end - position))):
                raise EOFError("it is cut short")
            self.count(len(chunk))
            if not _ZEROS.startswith(chunk):
                out.seek(position)
                out.write(chunk)
            position += len(chunk)

    def count(self, size: int) -> None:
        self.written += size
        if self.written > self.room:
            raise _Refused(f"it expands past the limit of {MAX_RATIO} times its size")
        if self.written % (128 * MIB) < size:
            self.say(f"{text.size(self.written)} unpacked")

    def link(self, name: str, target: str) -> None:
        if not 0 < len(os.fsencode(target)) < 4096:
            raise ValueError(f"the link {name!r} has no usable target")
        self.make_link(self.vacant(name), target)

    def make_link(self, path: Path, target: str) -> None:
        self.links.append(path)
        path.symlink_to(target)

    def target_of(self, path: Path) -> str:
        """Return where a link leads, and nothing for what is no link."""
        return str(path.readlink()) if path.is_symlink() else ""

    def hard_link(self, name: str, target: str) -> None:
        path, source = self.vacant(name), self.place(target)
        if leads_to := self.target_of(source):
            self.link(name, leads_to)
        elif source.is_file():
            self.duplicate(source, path)
        else:
            raise _Refused(f"{name!r} is a hard link to {target!r}, which it does not hold")

    def duplicate(self, source: Path, path: Path) -> None:
        try:
            os.link(source, path)
        except OSError:  # The file system has no hard links, or no more for this file.
            self.count(source.stat().st_size)
            shutil.copy(source, path)

    def finish(self, outward_links: bool) -> None:
        ends = {link: Path(os.path.realpath(link)) for link in self.links if not outward_links}
        outward = [link for link, end in ends.items() if not end.is_relative_to(self.path)]
        for link in outward:
            link.unlink()
        if outward:
            raise _Refused(f"its link {self.name(outward[0])} leads outside the folder")

    def name(self, path: Path) -> str:
        return repr(path.relative_to(self.path).as_posix())


@dataclass
class _WindowsFolder(_Folder):
    targets: dict[Path, str] = field(default_factory=dict)
    """The links, each of which is a text file until the end."""

    def place(self, name: str) -> Path:
        if not fits_windows(name) and ".." not in name.split("/"):
            raise _Refused(f"Windows cannot hold its member {name!r} inside the folder")
        return super().place(name)

    def vacant(self, name: str) -> Path:
        self.targets.pop(path := super().vacant(name), None)
        return path

    def make_link(self, path: Path, target: str) -> None:
        self.targets[path] = target
        path.write_bytes(target.encode(errors="replace"))

    def target_of(self, path: Path) -> str:
        return self.targets.get(path, "")

    def finish(self, outward_links: bool) -> None:
        ends = {link: self.end_of(link) for link in self.targets}
        if not outward_links and (outward := [link for link, end in ends.items() if not end]):
            raise _Refused(f"its link {self.name(outward[0])} leads outside the folder")
        for link, end in ends.items():
            self.replace(link, end, ends, ())

    def end_of(self, link: Path) -> Path | None:
        """Return what a link leads to, or None if that is outside. A loop leads to the link."""
        place, todo, followed = link.parent, [link.name], 0
        while todo:
            if (part := todo.pop()) == ".." and place != self.path:
                place = place.parent
            elif not fits_windows(part):
                return None
            elif not (target := self.target_of(place / part)):
                place /= part
            elif target.startswith("/"):
                return None
            elif (followed := followed + 1) > MAX_LINKS:
                return link
            else:
                todo += target.split("/")[::-1]
        return place

    def replace(
        self,
        path: Path,
        source: Path | None,
        ends: dict[Path, Path | None],
        above: tuple[Path, ...],
    ) -> None:
        """Make `path` a copy of `source`, unless that is absent or would have to hold itself."""
        name = path.relative_to(self.path).as_posix()
        if not source or source in above or path.is_relative_to(source) or not source.exists():
            return
        self.vacant(name)
        if source.is_file():
            self.duplicate(source, path)
            return
        self.folder(path)
        for item in sorted(source.iterdir()):
            self.replace(path / item.name, ends.get(item, item), ends, (*above, source))


class _Guarded:
    """The stream that tarfile reads headers from: it bounds them, and keeps the last one."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.seek, self.tell = stream, stream.seek, stream.tell
        self.last, self.allowance = b"", MAX_HEADER

    def read(self, size: int) -> bytes:
        self.allowance -= size
        if size < 0 or self.allowance < 0:
            raise _Refused(f"a header is over the limit of {text.size(MAX_HEADER)}")
        self.last = bytes(self.stream.read(size))
        return self.last


def _decoded(file: BufferedReader) -> Any:
    decoders = (decoder for magic, decoder in _DECODERS.items() if file.peek(8).startswith(magic))
    return next(decoders, lambda file: file)(file)


def _untar(file: BufferedReader, out: _Folder) -> None:
    stream = _decoded(file)
    headers: Any = _Guarded(stream)
    with tarfile.TarFile(fileobj=headers, encoding="utf-8") as tar:
        for member in tar:
            if member.isreg():
                regions: Any = [(0, member.size)] if member.sparse is None else member.sparse
                out.file(member.name, member.mode, member.size, stream, regions)
            elif member.isdir():
                out.folder(out.place(member.name))
            elif member.issym() or member.islnk():
                (out.link if member.issym() else out.hard_link)(member.name, member.linkname)
            else:
                raise _Refused(f"its member {member.name!r} is a device or a pipe")
            headers.allowance = MAX_HEADER
    if headers.last != bytes(512):  # tarfile takes a bad or missing header for the end.
        raise EOFError("it is cut short")
    while chunk := stream.read(MIB):  # The checksum comes last.
        out.count(len(chunk))


def _unzip(file: BufferedReader, out: _Folder) -> None:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            name, mode, size = member.filename, member.external_attr >> 16, member.file_size
            if member.create_system == 0:  # Some of Windows' tools write its own separator.
                name = name.replace("\\", "/")
            if member.header_offset < 0:
                raise EOFError("its start is missing")
            if name.endswith("/"):
                out.folder(out.place(name))
                continue
            with archive.open(member) as source:
                if stat.S_ISLNK(mode):
                    out.link(name, os.fsdecode(source.read(4096)))
                else:
                    out.file(name, mode, size, source, [(0, size)])
