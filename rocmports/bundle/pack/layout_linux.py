"""Where each file goes in a bundle for Linux.

bin/NAME        a launcher for each program
libexec/        the programs, and their plugins, which they look for beside themselves
lib/            the libraries, and their kernel data where each library looks for it
fallback/       for older machines: a C library, a C++ runtime, and libexec/ again to use them
"""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.archive.writer import File, Link, Member, Text
from rocmports.binary import elf
from rocmports.binary.blob import Blob, Edit
from rocmports.bundle.contents import binary, fallback, policy, serving
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.gather import Gathered
from rocmports.bundle.pack.layout import Layout
from rocmports.errors import Failed

_NO_PLUGINS_HERE = b"/proc/self/task"
"""A folder that always exists, and never holds a library."""
_SHORTEST_PIECE = 8
_CARRIED_LOADER = b"/proc/self/fd/8"
"""Where fallback.sh opens it. The kernel takes no path that starts from the program's folder."""


def launcher(
    program: str, targets: tuple[str, ...], env: Mapping[str, str], witnesses: Sequence[str] = ()
) -> str:
    """`witnesses` are the places of the files that must load, or else the fallback is used."""
    lines = []
    for name, value in env.items():
        word = '"$rocmports_bundle"'.join(
            part and shlex.quote(part) for part in value.split("$BUNDLE")
        )
        lines.append(f'[ -n "${{{name}+1}}" ] || export {name}={word}\n')
    fields = {
        "@TARGETS@": " ".join(targets),
        "@VARIABLES@\n": "".join(lines),
        "@PROGRAM@": shlex.quote(program),
        "@WITNESSES@": shlex.join(witnesses),
    }
    choice = Path(__file__).with_name("fallback.sh").read_text() if witnesses else ""
    template = Path(__file__).with_name("launcher.sh").read_text().replace("@FALLBACK@\n", choice)
    return re.sub("|".join(fields), lambda match: fields[match[0]], template)


class LinuxLayout(Layout):
    def members(self) -> dict[str, Member]:
        found = self.found
        for name, item in found.programs.items():
            self.binary(item, f"libexec/{name}", f"libexec/{name}")
        for name, item in (*found.libraries.items(), *found.closure.libraries.items()):
            if "/" in name:
                raise Failed(f"{name} is linked by its path, so it cannot move. Give it a soname.")
            # Programs also open ROCm by its unversioned names, and must not get the machine's.
            bare = f"{item.stem}.so" if item.stem in policy.ROCM else ""
            for alias in filter(None, (name, item.elf.soname, bare)):
                self.binary(item, f"lib/{item.path.name}", f"lib/{alias}")
        for name, item in found.plugins.items():
            folder = "libexec" if found.programs else "lib"
            self.binary(item, f"{folder}/{name}", f"{folder}/{name}")
            self.binary(item, f"{folder}/{name}", f"lib/{name}")
        for source, place in found.contents.data:
            self.data(PurePosixPath(str(source)), place)
        self.data_binaries = dict(self.linked_data())
        env = {**self.env, **dict(found.contents.env)}
        witnesses = self.carry()
        for name in found.programs:
            script = launcher(name, self.label.targets, env, witnesses)
            self.add(f"bin/{name}", Text(script, executable=True))
        return self.placed

    def linked_data(self) -> Iterator[tuple[PurePosixPath, Binary]]:
        """Yield the data that needs libraries. Any other, a damaged ELF file too, is mere data."""
        for place, source in self.data_files.items():
            with suppress(Failed):
                item = binary.load(self.root, source)
                if item and item.elf.machine == elf.X86_64 and item.elf.needed:
                    yield place, item

    def carry(self) -> list[str]:
        """Store the fallback, and return the places of the files that tell whether it is needed."""
        served = {x: place for place, x in self.binaries.items() if serving.is_served(place, x)}
        self.fallback = fallback.find(self.found, list(served))
        glibc, cxx = self.fallback.glibc, self.fallback.cxx
        for folder, libraries in ((fallback.GLIBC_FOLDER, glibc), (fallback.CXX_FOLDER, cxx)):
            for name, item in libraries.items():
                path, is_run = self.fallback.root.host(item.path), name == fallback.LOADER.name
                self.add(f"{folder}/{name}", File(path, executable=is_run))
        if glibc:
            beside = (place.split("/")[1] for place in self.placed if place.startswith("libexec/"))
            for name in dict.fromkeys(beside):
                self.add(f"{fallback.FOLDER}/{name}", self.counterpart(name))
        chosen = fallback.witnesses(list(served)) if glibc or cxx else ()
        return [str(served[item]) for item in chosen]

    def counterpart(self, name: str) -> Member:
        """Return what stands for libexec/NAME where the programs use the carried glibc."""
        helper = self.data_binaries.get(serving.LIBEXEC / name)
        if helper and helper.elf.is_program:
            return File(self.root.host(helper.path), partial(_with_loader, _CARRIED_LOADER))
        if not (item := self.found.programs.get(name)):
            return Link(f"../libexec/{name}")
        if self.homes[item] != f"libexec/{name}":
            return Link(posixpath.basename(self.homes[item]))
        place = f"{fallback.FOLDER}/{name}"
        return File(self.root.host(item.path), partial(self.edits, item, place, _CARRIED_LOADER))

    def binary(self, item: Binary, home: str, name: str) -> None:
        """Store a binary at `home`, unless it has one, and make `name` lead to it."""
        if item not in self.homes:
            self.homes[item], loader = home, os.fsencode(fallback.LOADER)
            self.add(home, File(self.root.host(item.path), partial(self.edits, item, home, loader)))
            self.kernel_files(item, posixpath.dirname(home))
            if item.stem == "libdrm_amdgpu":
                self.card_names(item)
        if name != self.homes[item]:
            self.add(name, Link(posixpath.relpath(self.homes[item], posixpath.dirname(name))))

    def card_names(self, libdrm: Binary) -> None:
        """Add libdrm's table of card names. The variable for it differs between versions."""
        tables = (self.root.open(libdrm.path.parent / place) for place in policy.CARD_NAMES)
        if table := next(filter(Path.is_file, tables), None):
            self.placed.setdefault("share/libdrm/amdgpu.ids", File(table))
            self.env["AMDGPU_ASIC_ID_TABLE_PATH"] = "$BUNDLE/share/libdrm/amdgpu.ids"
            self.env["AMDGPU_ASIC_ID_TABLE_PATHS"] = "$BUNDLE/share/libdrm"

    def edits(self, item: Binary, place: str, loader: bytes, file: Blob) -> list[Edit]:
        """Point a binary into the bundle and to `loader`, and thin it."""
        edits = list(relocations(self.found, item, file, in_lib=place.startswith("lib/")))
        edits += self.thinned(item, file)
        self.holes[place] = sum(edit.size - len(edit.data) for edit in edits)
        return [*edits, *_with_loader(loader, file)]


def _with_loader(loader: bytes, file: Blob) -> Iterator[Edit]:
    if (named := fallback.loader_named_in(file)) and len(loader) < named[0].size:
        yield Edit(named[0].start, named[0].size, loader)


def relocations(found: Gathered, item: Binary, file: Blob, *, in_lib: bool) -> Iterator[Edit]:
    """Yield edits that keep a file from looking where it was installed. None moves a byte."""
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
