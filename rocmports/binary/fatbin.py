"""Clang's offload bundles, plain and compressed: listing, reading and thinning them.

A `.hip_fatbin` section holds one bundle per translation unit, with zeros between them. The
program points at each bundle's first byte, so thinning moves no bundle and no file changes size.
"""

import hashlib
import re
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import zstandard

from rocmports.binary.blob import Blob, ChunkReader, Damaged, Edit, inflated
from rocmports.system.operating import native
from rocmports.text import MIB

PLAIN, COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
MAX_ENTRIES = 1024
MAX_ID = 1024
MAX_RAW = 8 << 30
"""The most that one compressed bundle may expand to."""
PAGE = 4096
_ZLIB, _ZSTD = 0, 1
# After the magic, version and method: the total size (from version 2), the raw size, a hash.
_FIELDS = {1: "<I8s", 2: "<II8s", 3: "<QQ8s"}
_ID = re.compile(r"[!-~]+")
_NOT_ZERO = re.compile(rb"[^\0]")
Keep = Callable[[str], bool]
"""Tells whether the code for a target stays."""
Decoder = zstandard.ZstdDecompressor


@dataclass(frozen=True)
class Entry:
    id: str
    offset: int
    size: int

    @property
    def target(self) -> str:
        """Such as gfx90a:xnack-, gfx11-generic or amdgcnspirv; empty for the host's entry."""
        match = re.search(r"-(gfx[0-9].*|amdgcnspirv)$", self.id)
        return match[1] if match else ""


@dataclass(frozen=True)
class Packing:
    version: int
    method: int
    raw_size: int
    payload: Blob


@dataclass(frozen=True)
class Bundle:
    extent: Blob
    entries: tuple[Entry, ...]
    packing: Packing | None = None

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(entry.target for entry in self.entries if entry.size and entry.target)

    def code(self, wanted: Keep, decoder: Decoder | None = None) -> Iterator[tuple[Entry, bytes]]:
        """Yield the entries whose target is `wanted`, each with its bytes, in the order stored."""
        entries = sorted((e for e in self.entries if wanted(e.target)), key=lambda e: e.offset)
        stream = self.packing and _Stream(_expand(self.packing, decoder))
        for entry in entries:
            if self.packing and stream and entry.size:
                if entry.offset < stream.position:
                    stream = _Stream(_expand(self.packing, decoder))
                stream.skip(entry.offset - stream.position)
                yield entry, stream.read(entry.size)
            else:
                part = self.extent.part(entry.offset if entry.size else 0, entry.size, "code")
                yield entry, b"".join(part.chunks(64 * MIB))


def new_decoder() -> Decoder:
    """Return a decoder for one bundle after another. Fresh memory for each doubles the time."""
    return Decoder(max_window_size=1 << 31)


def bundles(section: Blob) -> Iterator[Bundle]:
    """Yield the bundles of a section or a file. Only their tables are read."""
    position = 0
    while (position := _skip_zeros(section, position)) < section.size:
        rest = section.part(position, section.size - position, "a bundle")
        try:
            bundle = _compressed(rest) if rest.peek(0, 4) == COMPRESSED else _plain(rest)
        except Damaged as error:
            raise Damaged(f"in the offload bundle at byte {rest.start}, {error}") from None
        yield bundle
        position += bundle.extent.size


def thin(bundle: Bundle, keep: Keep) -> list[Edit]:
    """Return edits that drop the GPU code which `keep` refuses. Plain code objects stay."""
    if bundle.packing:
        _, repack = next(repackers(bundle, [keep]))
        return overwritten(bundle, repack())
    kept = _kept(bundle, keep)
    if len(kept) == len(bundle.entries):
        return []
    edits, position, data = [], 0, _table(kept)
    spans = sorted((entry.offset, entry.size) for entry in kept if entry.size)
    for offset, size in (*spans, (bundle.extent.size, 0)):
        if offset > position:
            edits.append(Edit(bundle.extent.start + position, offset - position, data))
        position, data = max(position, offset + size), b""
    return edits


def repackers(
    bundle: Bundle, keeps: Sequence[Keep], decoder: Decoder | None = None
) -> Iterator[tuple[int, Callable[[], bytes]]]:
    """Thin a compressed bundle in several ways, expanding it once and no further than needed.

    Yield the number of each of `keeps` with a function that any thread may call. It returns the
    new bundle, which is empty if the old one stays.
    """
    assert bundle.packing
    todo = {number: _kept(bundle, keep) for number, keep in enumerate(keeps)}
    for number in [number for number, kept in todo.items() if len(kept) == len(bundle.entries)]:
        del todo[number]
        yield number, lambda: b""
    targets = {entry.target for kept in todo.values() for entry in kept}
    arriving, code = bundle.code(targets.__contains__, decoder), dict[Entry, bytes]()
    while todo:
        ready = (number for number, kept in todo.items() if all(e in code for e in kept))
        if (done := next(ready, None)) is None:
            code.update([next(arriving)])
            continue
        yield done, partial(_repack, bundle.packing, todo.pop(done), code, bundle.extent.size)
        # This must be a new dict, since another thread may still be reading the last one.
        code = {e: data for e, data in code.items() if any(e in kept for kept in todo.values())}


def replaced(bundle: Bundle, code: Mapping[str, bytes]) -> list[Edit]:
    """Return the edit that leaves a bundle only this code, by target, or none if it has no room."""
    pieces = {entry: b"" for entry in bundle.entries if not entry.target and not entry.size}
    for target, data in code.items():
        pieces[Entry(f"hipv4-amdgcn-amd-amdhsa--{target}", 0, len(data))] = data
    if bundle.packing:
        return overwritten(bundle, _repack(bundle.packing, [*pieces], pieces, bundle.extent.size))
    raw = _laid_out([*pieces], pieces)
    return overwritten(bundle, raw if len(raw) <= bundle.extent.size else b"")


def overwritten(bundle: Bundle, data: bytes) -> list[Edit]:
    """Return the edit that puts `data` in a bundle's place, or none if there is no data."""
    is_compressed = bundle.packing is not None
    return [Edit(bundle.extent.start, bundle.extent.size, data, is_compressed)] if data else []


def _kept(bundle: Bundle, keep: Keep) -> list[Entry]:
    return [entry for entry in bundle.entries if not entry.target or keep(entry.target)]


def _plain(rest: Blob) -> Bundle:
    entries, end = _entries(_Stream(rest.chunks(PAGE)), rest.size)
    return Bundle(replace(rest, size=end), entries)


def _compressed(rest: Blob) -> Bundle:
    version, method = rest.unpack("<HH", 4, "the header")
    if version not in _FIELDS or method not in (_ZLIB, _ZSTD):
        raise Damaged(f"compression version {version} with method {method} is unknown")
    *total, raw_size, _ = rest.unpack(_FIELDS[version], 8, "the header")
    if raw_size > MAX_RAW:
        raise Damaged(f"the expanded size is over the limit of {MAX_RAW >> 30} GiB")
    header = 8 + struct.calcsize(_FIELDS[version])
    payload = rest.part(header, (total[0] if total else rest.size) - header, "the compressed data")
    packing = Packing(version, method, raw_size, payload)
    if not total:
        packing = replace(packing, payload=replace(payload, size=_stream_length(packing)))
    entries, _ = _entries(_Stream(_expand(packing)), raw_size)
    return Bundle(replace(rest, size=header + packing.payload.size), entries, packing)


def _entries(stream: "_Stream", room: int) -> tuple[tuple[Entry, ...], int]:
    """Return a plain bundle's table, and where the bundle ends."""
    if stream.read(len(PLAIN)) != PLAIN:
        raise Damaged("the signature is wrong")
    (count,) = struct.unpack("<Q", stream.read(8))
    if count > MAX_ENTRIES:
        raise Damaged(f"the count of entries is over the limit of {MAX_ENTRIES}")
    entries = []
    for _ in range(count):
        offset, size, length = struct.unpack("<QQQ", stream.read(24))
        if length > MAX_ID or not _ID.fullmatch(name := stream.read(length).decode("latin-1")):
            raise Damaged("an entry's name is not text")
        entries.append(Entry(name, offset, size))
    for entry in entries:
        if entry.size and not stream.position <= entry.offset <= room - entry.size:
            raise Damaged(f"the code for {entry.id} is cut short or misplaced")
    ends = (entry.offset + entry.size for entry in entries if entry.size)
    return tuple(entries), max(ends, default=stream.position)


def _table(entries: Iterable[Entry]) -> bytes:
    rows = [struct.pack("<QQQ", e.offset, e.size, len(e.id)) + e.id.encode() for e in entries]
    return PLAIN + struct.pack("<Q", len(rows)) + b"".join(rows)


def _laid_out(entries: list[Entry], code: Mapping[Entry, bytes]) -> bytes:
    """Return a plain bundle. Even the empty host entry needs an offset that is inside it."""
    position, placed, body = len(_table(entries)), [], list[bytes]()
    for entry in entries:
        gap = -position % PAGE
        placed.append(replace(entry, offset=position + gap))
        body += bytes(gap), code[entry]
        position += gap + entry.size
    return b"".join([_table(placed), *body])


def _repack(old: Packing, kept: list[Entry], code: Mapping[Entry, bytes], room: int) -> bytes:
    """Compress `kept` in the old version and codec. Return nothing if it does not fit `room`."""
    raw = _laid_out(kept, code)
    digest = hashlib.md5(raw, usedforsecurity=False).digest()[:8]
    for payload in _ever_smaller(raw, old.method):
        total = 8 + struct.calcsize(_FIELDS[old.version]) + len(payload)
        sizes = (len(raw),) if old.version == 1 else (total, len(raw))
        fields = struct.pack(_FIELDS[old.version], *sizes, digest)
        body = struct.pack("<HH", old.version, old.method) + fields + payload
        if total <= room and COMPRESSED not in body:  # Some unbundlers cut at a second signature.
            return COMPRESSED + body
    return b""


def _ever_smaller(raw: bytes, method: int) -> Iterator[bytes]:
    """Yield `raw` compressed, the quickest way first."""
    if method == _ZLIB:
        yield from (zlib.compress(raw, level) for level in (6, 7, 8, 9))
        return
    # On GPU code, this is as small as level 3, in half the time.
    quick = zstandard.ZstdCompressionParameters(
        compression_level=2, window_log=23, hash_log=16, min_match=5
    )
    yield zstandard.ZstdCompressor(compression_params=quick).compress(raw)
    yield from (zstandard.ZstdCompressor(level).compress(raw) for level in (3, 4, 5, 9, 19))


class _Stream:
    """Exact reads, forwards only, from chunks."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.position, self._chunks, self._rest = 0, chunks, memoryview(b"")

    def read(self, size: int) -> bytes:
        return b"".join(self._take(size))

    def skip(self, size: int) -> None:
        for _ in self._take(size):
            pass

    def _take(self, size: int) -> Iterator[memoryview]:
        self.position += size
        while size:
            if not self._rest:
                self._rest = memoryview(next(self._chunks, b""))
            if not self._rest:
                raise Damaged("the data is cut short")
            piece, self._rest = self._rest[:size], self._rest[size:]
            size -= len(piece)
            yield piece


def _expand(packing: Packing, decoder: Decoder | None = None) -> Iterator[bytes]:
    """Yield the plain bundle inside a compressed one, in pieces of bounded size."""
    chunks = packing.payload.chunks(1 << 17)
    try:
        if packing.method == _ZSTD:
            decoder = decoder or new_decoder()
            yield from decoder.read_to_iter(ChunkReader(chunks), write_size=1 << 17)  # type: ignore[arg-type]
        else:
            yield from inflated(chunks, 1 << 17)
    except (zstandard.ZstdError, zlib.error) as error:
        raise Damaged(f"compressed GPU code does not expand ({error})") from None


def _stream_length(packing: Packing) -> int:
    """Return the compressed size, which version 1 does not state."""
    is_zstd = packing.method == _ZSTD
    decoder = zstandard.ZstdDecompressor().decompressobj() if is_zstd else zlib.decompressobj()
    length = raw_size = 0
    with suppress(zstandard.ZstdError, zlib.error):
        for chunk in packing.payload.chunks(1024):
            length, raw_size = length + len(chunk), raw_size + len(decoder.decompress(chunk))
            if raw_size > packing.raw_size:
                break
            if decoder.eof:
                return length - len(decoder.unused_data)
    raise Damaged("the compressed data does not expand to its stated size")


def _skip_zeros(section: Blob, position: int) -> int:
    """Return where the next byte that is not zero lies, without reading a file's holes."""
    size = 2 * PAGE
    while position < section.size:
        chunk = section.peek(position, size)
        if chunk != bytes(len(chunk)) and (found := _NOT_ZERO.search(chunk)):
            return position + found.start()
        position, size = position + len(chunk), min(2 * size, 1 << 17)
        with suppress(OSError):
            position = native.next_data(section.descriptor, section.start + position)
            position -= section.start
    return position
