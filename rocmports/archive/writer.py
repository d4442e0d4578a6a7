"""Writes reproducible tarballs and zip files. Tarballs keep runs of zeros as sparse holes."""

import hashlib
import io
import re
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from rocmports import text
from rocmports.archive import compress
from rocmports.archive.compress import Compressed, Piece, Spool
from rocmports.binary.blob import Blob, Edit, edited, opened
from rocmports.errors import BadInput, Failed
from rocmports.system import files

_DEVICE = r"(?i:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[1-9¹²³]) *(?:\..*)?"
_UNFIT = re.compile(rf'(?s).*[<>:"|?*\\\0-\x1f].*|.*[. ]|{_DEVICE}')
CODECS = {".tar.gz": compress.gzip, ".tgz": compress.gzip, ".tar.zst": compress.zstd}
MTIME = 315_532_800
"""Every member's date: 1980, since tar warns about 1970."""
_BLOCK, _PAGE = 512, 4096
_MADE_ON_UNIX = 3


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


def write(
    path: Path,
    members: Mapping[str, Member],
    cores: int,
    *,
    limit: int | None = None,
    say: Callable[[str], None] = lambda line: None,
    spool: Spool | None = None,
) -> str:
    """Write a tar.gz, tar.zst or zip and `PATH.sha256`, and return the SHA-256.

    A `Path` that is a link is stored as one, and a folder with all that it holds. An archive
    that outgrows `limit` is not written. `say` gets progress, and may raise to stop the work.
    Archives that are given one `spool` compress the files that they share once.
    """
    codec = next((codec for end, codec in CODECS.items() if path.name.endswith(end)), None)
    if not codec and path.suffix != ".zip":
        raise BadInput(f"{path.name} must end in .tar.gz, .tar.zst or .zip.")
    checksum = path.with_name(f"{path.name}.sha256")
    with files.replacing(path) as scratch:
        with scratch.open("wb") as file:
            out = _Output(file, path.name, limit, say)
            if codec:
                # A thread of its own hashes and writes, while this one reads on.
                for _ in compress.in_order(out.write, codec(_tar(members), cores, spool), 1):
                    pass
            else:
                _write_zip(out, members)
        checksum.unlink(missing_ok=True)
    files.write_text(checksum, f"{out.sha256.hexdigest()}  {path.name}\n")
    return out.sha256.hexdigest()


class _Output(io.RawIOBase):
    """The archive's file. It hashes what is written, keeps to the limit, and reports progress."""

    def __init__(
        self, file: IO[bytes], name: str, limit: int | None, say: Callable[[str], None]
    ) -> None:
        self.file, self.name, self.limit, self.say = file, name, limit, say
        self.sha256, self.size = hashlib.sha256(), 0

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.size += len(data)
        if self.limit is not None and self.size > self.limit:
            smaller = "use --format tar.zst, " if self.name.endswith("gz") else ""
            raise Failed(
                f"{self.name} would be over the limit of {text.size(self.limit)}. Name fewer "
                f"targets with --gfx, {smaller}or raise --max-size."
            )
        if self.size % (16 * text.MIB) < len(data):
            self.say(f"{text.size(self.size)} written")
        self.sha256.update(data)
        return self.file.write(data)


def _tar(members: Mapping[str, Member]) -> Iterator[Piece]:
    for name, member in listing(members).items():
        info = tarfile.TarInfo(str(name))
        info.mtime, info.mode = MTIME, 0o755
        if isinstance(member, File):
            info.mode = member.mode
            with opened(member.path, member.path) as file:
                yield from _file(info, file, sorted(member.edits(file)))
        elif isinstance(member, Text):
            info.size, info.mode = len(member.data), member.mode
            yield _header(info) + _padded(member.data)
        else:
            info.type = tarfile.SYMTYPE if member else tarfile.DIRTYPE
            info.linkname = member.target if member else ""
            yield _header(info)
    yield bytes(2 * _BLOCK)


def _file(info: tarfile.TarInfo, file: Blob, edits: Sequence[Edit]) -> Iterator[Piece]:
    """Write an edited file. Whole pages of zeros become holes, in GNU's format 1.0."""
    pieces: list[Piece] = []
    regions, start, position = [], 0, 0
    for edit in edits:
        zeros, end = edit.offset + len(edit.data), edit.offset + edit.size
        data = Compressed(edit.data) if edit.is_compressed else edit.data
        hole = range(zeros + -zeros % _PAGE, end - end % _PAGE)
        pieces += file.part(position, edit.offset - position, "the GPU code"), data
        if hole:
            regions.append((start, hole.start - start))
            start = hole.stop
        pieces.append(bytes(end - zeros - len(hole)))
        position = end
    pieces.append(file.part(position, file.size - position, "the GPU code"))
    regions.append((start, file.size - start))
    info.size = sum(size for _, size in regions)
    layout = b""
    if len(regions) > 1:
        rows = "".join(f"{offset}\n{size}\n" for offset, size in regions)
        layout = _padded(f"{len(regions)}\n{rows}".encode())
        fields = {"major": "1", "minor": "0", "name": info.name, "realsize": str(file.size)}
        info.pax_headers = {f"GNU.sparse.{key}": value for key, value in fields.items()}
        info.name = "GNUSparseFile.0/" + text.slug(PurePosixPath(info.name).name)[:80]
        info.size += len(layout)
    yield _header(info) + layout
    yield from pieces
    yield bytes(-info.size % _BLOCK)


def _header(info: tarfile.TarInfo) -> bytes:
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8")


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % _BLOCK)


def _write_zip(output: _Output, members: Mapping[str, Member]) -> None:
    """Links and modes are stored as Info-ZIP stores them."""
    with zipfile.ZipFile(output, "w") as archive:
        for name, member in listing(members).items():
            if isinstance(member, File):
                info = _zip_info(str(name), stat.S_IFREG | member.mode)
                info.file_size = member.path.stat().st_size  # It decides whether Zip64 is used.
                with archive.open(info, "w") as out:
                    out.writelines(_content(member))
            elif isinstance(member, Text):
                archive.writestr(_zip_info(str(name), stat.S_IFREG | member.mode), member.data)
            elif isinstance(member, Link):
                archive.writestr(_zip_info(str(name), stat.S_IFLNK | 0o777), _plain(member.target))
            else:
                archive.writestr(_zip_info(f"{name}/", stat.S_IFDIR | 0o755), b"")


def _zip_info(name: str, mode: int) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(_plain(name))  # Its date is the first day of 1980.
    info.create_system, info.external_attr = _MADE_ON_UNIX, mode << 16
    info.compress_type = zipfile.ZIP_DEFLATED
    return info


def _plain(name: str) -> str:
    if "\\" in name or not name.isprintable():
        raise Failed(
            f"a zip cannot hold the name {name!r}, which has a backslash or is not plain UTF-8. "
            "Rename the file, or use --format tar.gz."
        )
    return name


def _content(member: File) -> Iterator[bytes]:
    """Yield an edited file's bytes, with its holes as zeros."""
    position = 0
    with opened(member.path, member.path) as file:
        for offset, data in edited(file, member.edits(file)):
            for start in range(position, offset, text.MIB):
                yield bytes(min(text.MIB, offset - start))
            yield data
            position = offset + len(data)
