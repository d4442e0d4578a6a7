"""Edits that keep a bundled file from looking where it was installed. None moves a byte."""

import os
import re
from collections.abc import Iterator

from rocmports.binary.blob import Blob, Edit
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.gather import Gathered

_NO_PLUGINS_HERE = b"/proc/self/task"
"""A folder that always exists, and never holds a library."""
_SHORTEST_PIECE = 8


def edits(found: Gathered, item: Binary, file: Blob, *, in_lib: bool) -> Iterator[Edit]:
    for path in item.elf.search:
        if not {"$ORIGIN", "$ORIGIN/../lib"}.issuperset(path.folders):
            yield path.replaced("$ORIGIN" if in_lib else "$ORIGIN/../lib")
    if item.stem == "libggml" and found.programs:
        # It would prefer this folder's backends to those beside the program, or complain.
        backends = (plugin for plugin in found.plugins.values() if "libggml-" in plugin.stem)
        folders = {os.fsencode(backend.path.parent) for backend in backends}
        for folder in sorted(folders, key=lambda folder: (-len(folder), folder)):
            nowhere = _NO_PLUGINS_HERE.ljust(len(folder), b"/")
            if len(nowhere) > len(folder):
                continue
            # The last piece may be counted with the zero that ends a C string.
            tries = (_reworded(item, file, folder + end, nowhere + end) for end in (b"", b"\0"))
            if made := next(filter(None, tries), None):
                yield from made
                break
    if item.stem == "libdrm_amdgpu" and (constants := item.elf.section(file, ".rodata")):
        # This is its complaint that it has no table of card names. The launcher names the
        # bundle's, but an old libdrm does not listen, and a bundle of libraries has no launcher.
        for match in re.finditer(rb"(?<![ -~])%s: %s\n\0", b"".join(constants.chunks())):
            yield Edit(constants.start + match.start(), 1)


def _reworded(item: Binary, file: Blob, old: bytes, new: bytes) -> list[Edit]:
    """Return the edits that turn a text constant into another of its length, or none.

    A compiler may have cut it into overlapping pieces, some of them inside instructions. Unless
    pieces are found for all of it, nothing is changed.
    """
    sections = filter(None, (item.elf.section(file, name) for name in (".rodata", ".text")))
    contents = {section.start: b"".join(section.chunks()) for section in sections}
    changed, done = dict[int, bytes](), 0
    while done < len(old):
        pieces = (
            (first, end)
            for first in range(done, max(done - _SHORTEST_PIECE, -1), -1)
            for end in range(len(old), first + _SHORTEST_PIECE - 1, -1)
            if any(old[first:end] in data for data in contents.values())
        )
        first, done = next(pieces, (0, 0))
        if not done:
            return []
        for start, data in contents.items():
            for match in re.finditer(re.escape(old[first:done]), data):
                origin, begin = match.start() - first, first
                while begin and origin + begin and data[origin + begin - 1] == old[begin - 1]:
                    begin -= 1
                changed |= {start + origin + at: new[at : at + 1] for at in range(begin, done)}
    return [Edit(offset, 1, byte) for offset, byte in changed.items()]
