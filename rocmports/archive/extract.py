"""Unpacks an untrusted tarball, zip file or wheel, within limits, and only inside one folder.

`tarfile` and `zipfile` only read the members. Links are made last, so that nothing can be written
through one.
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
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path, PurePosixPath
from tarfile import TarInfo
from typing import IO, Any

import zstandard

from rocmports import text
from rocmports.archive.writer import fits_windows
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
    """Unpack `archive` into a new `folder`, keeping holes. After an error, that is incomplete.

    Links that lead out of the folder are refused, unless the caller will not follow them and
    passes `outward_links`. `say` gets progress.

    On Windows, where few users may make links, a link becomes a copy of what it leads to. One
    that leads to nothing becomes a text file with its target, as git leaves it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    out = _Folder(folder, _room(archive), say)
    with _explained(archive):
        for member, content in _members(archive):
            out.add(member, content)
        out.make_links(outward_links)


def peek(archive: Path, name: str) -> Iterator[bytes]:
    """Yield each small file called `name` that lies at the top of an archive or one folder down.

    Nothing is unpacked, and a tarball is read no further than the caller goes.
    """
    with _explained(archive):
        for member, content in _members(archive):
            parts = PurePosixPath(member.name).parts
            if member.isreg() and len(parts) <= 2 and parts[-1:] == (name,):
                yield content.read(min(member.size, MAX_PEEK))


def _room(archive: Path) -> int:
    return (1 << 30) + MAX_RATIO * archive.stat().st_size


@contextmanager
def _explained(archive: Path) -> Iterator[None]:
    try:
        yield
    except _Refused as error:
        raise BadInput(f"{archive} is refused: {error}. Is it the right file?") from None
    except (FileExistsError, NotADirectoryError) as error:
        problem = f"it needs a folder at {error.filename}, where it has put a file or a link"
        raise BadInput(f"{archive} is refused: {problem}. Is it the right file?") from None
    except (*_UNREADABLE, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        problem = f"{archive} is damaged, or is not a tar or zip archive ({error})"
        raise BadInput(f"{problem}. Fetch it again.") from None


@dataclass
class _Folder:
    path: Path
    room: int
    """The most bytes that may be written."""
    say: Callable[[str], None]
    members: int = 0
    written: int = 0
    links: dict[Path, str] = field(default_factory=dict)
    """The target of each link. Until `make_links`, a text file holds its place."""

    def add(self, member: TarInfo, content: IO[bytes]) -> None:
        path = self.place(member.name)
        if member.isdir():
            path.mkdir(parents=True, exist_ok=True)
            return
        self.vacate(path)
        if member.isreg():
            self.write(path, member, content)
        elif member.issym():
            self.note_link(path, member.linkname)
        elif not member.islnk():
            raise _Refused(f"its member {member.name!r} is a device or a pipe")
        elif (source := self.place(member.linkname)) in self.links:
            self.note_link(path, self.links[source])
        elif source.is_file():
            self.duplicate(source, path)
        else:
            raise _Refused(f"{member.name!r} is a hard link to a file that it does not hold")

    def place(self, name: str) -> Path:
        """Count a member, and return where it goes."""
        inside = PurePosixPath(name)
        if native.NAME == "windows" and not fits_windows(name):
            raise _Refused(f"Windows cannot hold its member {name!r} inside the folder")
        if inside.is_absolute() or ".." in inside.parts:
            raise _Refused(f"its member {name!r} would land outside the folder")
        if len(inside.parts) > MAX_DEPTH or any(len(os.fsencode(p)) > 255 for p in inside.parts):
            raise _Refused(f"a name is too long, or nested deeper than the limit of {MAX_DEPTH}")
        self.members += 1
        if self.members > MAX_MEMBERS:
            raise _Refused(f"it has more members than the limit of {MAX_MEMBERS}")
        return self.path / inside

    def vacate(self, path: Path) -> None:
        """Make the folders above a file or link, and remove any earlier member of its name."""
        if path.is_dir():
            raise _Refused(f"{self.name(path)!r} is both a folder and a file")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        self.links.pop(path, None)

    def write(self, path: Path, member: TarInfo, content: IO[bytes]) -> None:
        regions: Any = [(0, member.size)] if member.sparse is None else member.sparse
        path.touch(member.mode & 0o755 | 0o644)
        with path.open("wb") as out:
            for offset, length in regions:
                if min(offset, length) < 0 or offset + length > member.size:
                    raise ValueError(f"the holes of {member.name!r} do not fit it")
                self.copy_region(content, out, offset, offset + length)
            out.truncate(member.size)

    def copy_region(self, content: IO[bytes], out: IO[bytes], position: int, end: int) -> None:
        while position < end:
            if not (chunk := content.read(min(MIB, end - position))):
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

    def note_link(self, path: Path, target: str) -> None:
        if not 0 < len(os.fsencode(target)) < 4096:
            raise ValueError(f"the link {self.name(path)!r} has no usable target")
        self.links[path] = target
        path.write_bytes(target.encode(errors="replace"))

    def duplicate(self, source: Path, path: Path) -> None:
        try:
            os.link(source, path)
        except OSError:  # The file system has no hard links, or no more for this file.
            self.count(source.stat().st_size)
            shutil.copy(source, path)

    def make_links(self, outward_links: bool) -> None:
        ends = {link: self.end_of(link) for link in self.links}
        if not outward_links and (outward := [link for link, end in ends.items() if not end]):
            raise _Refused(f"its link {self.name(outward[0])!r} leads outside the folder")
        for link, end in ends.items():
            if native.NAME == "windows":
                self.copy_tree(end, link, ends, ())
            else:
                link.unlink()
                link.symlink_to(self.links[link])

    def end_of(self, link: Path) -> Path | None:
        """Return what a link leads to, or None if that is outside. A loop leads to the link."""
        place, todo, followed = link.parent, [link.name], 0
        while todo:
            if (part := todo.pop()) == ".." and place != self.path:
                place = place.parent
            elif part == ".." or (native.NAME == "windows" and not fits_windows(part)):
                return None
            elif not (target := self.links.get(place / part)):
                place /= part
            elif target.startswith("/"):
                return None
            elif (followed := followed + 1) > MAX_LINKS:
                return link
            else:
                todo += target.split("/")[::-1]
        return place

    def copy_tree(
        self,
        source: Path | None,
        path: Path,
        ends: dict[Path, Path | None],
        above: tuple[Path, ...],
    ) -> None:
        """Make `path` a copy of `source`, unless that is absent or would have to hold itself."""
        if not source or source in above or path.is_relative_to(source) or not source.exists():
            return
        self.vacate(self.place(self.name(path)))
        if source.is_file():
            self.duplicate(source, path)
            return
        path.mkdir()
        for item in sorted(source.iterdir()):
            self.copy_tree(ends.get(item, item), path / item.name, ends, (*above, source))

    def name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()


def _members(archive: Path) -> Iterator[tuple[TarInfo, IO[bytes]]]:
    """Yield each member, with a stream that has its content until the next is yielded."""
    with archive.open("rb") as file:
        members = _of_zip(file) if file.peek(2).startswith(b"PK") else _of_tar(file, _room(archive))
        total = 0
        for member, content in members:
            total += member.size
            if member.size < 0 or total > MAX_SIZE:
                raise _Refused(f"it expands past the limit of {text.size(MAX_SIZE)}")
            yield member, content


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


def _of_tar(file: BufferedReader, room: int) -> Iterator[tuple[TarInfo, IO[bytes]]]:
    decoders = (decoder for magic, decoder in _DECODERS.items() if file.peek(8).startswith(magic))
    stream = next(decoders, lambda file: file)(file)
    headers: Any = _Guarded(stream)
    with tarfile.TarFile(fileobj=headers, encoding="utf-8") as tar:
        for number, member in enumerate(tar, 1):
            yield member, stream
            if number > MAX_MEMBERS or tar.offset > room:
                raise _Refused("it has too many members, or expands too far")
            headers.allowance = MAX_HEADER
    if headers.last != bytes(512):  # tarfile takes a bad or missing header for the end.
        raise EOFError("it is cut short")
    while stream.read(MIB):  # The checksum comes last.
        if stream.tell() > room:
            raise _Refused(f"it expands past the limit of {MAX_RATIO} times its size")


def _of_zip(file: BufferedReader) -> Iterator[tuple[TarInfo, IO[bytes]]]:
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if entry.header_offset < 0:
                raise EOFError("its start is missing")
            member = TarInfo(entry.filename)
            member.mode, member.size = entry.external_attr >> 16, entry.file_size
            if entry.create_system == 0:  # Some of Windows' tools write its own separator.
                member.name = member.name.replace("\\", "/")
            with archive.open(entry) as content:
                if member.name.endswith("/"):
                    member.type = tarfile.DIRTYPE
                elif stat.S_ISLNK(member.mode):
                    member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(content.read(4096))
                yield member, content
