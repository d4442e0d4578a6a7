"""Reads what Ninja keeps in a build folder: its graph, its log, and the headers of each object."""

import os
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rocmports.recipes.source_text import reached

RECORDS = (".ninja_log", ".ninja_deps")
_DEPS_HEADING = 16
_WORD = re.compile(r"(?:[^ $:]|\$.)+|:")
_COMMAND = re.compile(r"  (?:COMMAND|PRE_LINK|POST_BUILD|CODE_CHECK) = (?!:$|cd \.$)")
_RULE = re.compile(r"^rule (\S+)\n(?:  .*\n)*?  command = ([^$\n]*)", re.MULTILINE)
_FLAGS = ("  FLAGS =", "  LINK_FLAGS =", "  LINK_LIBRARIES =", "  LAUNCHER =")


@dataclass
class Edge:
    rule: str
    inputs: list[str]
    outputs: list[str]
    waits_for: list[str]
    """What must be made first. A change in one of these does not make the outputs again."""
    is_custom: bool = False
    """It runs a command that the project added, which may read and write any file."""
    flags: str = ""
    """The flags of its compiler or linker, and the words of its custom command."""

    @property
    def is_link(self) -> bool:
        return "_LINKER_" in self.rule or "_SYMLINK_" in self.rule


Graph = dict[str, Edge]
"""The edge that makes each output."""


def _text(path: Path) -> str:
    """Return a file with the line ends and the slashes of Linux."""
    text = os.fsdecode(path.read_bytes()) if path.is_file() else ""
    return text.replace(os.linesep, "\n").replace(os.sep, "/")


def edges(graph: Graph, target: str) -> list[Edge]:
    """Return the edges whose commands building `target` runs."""
    return [edge for edge in _needed(graph, target) if edge.rule != "phony"]


def with_followers(graph: Graph, target: str, outputs: Iterable[str]) -> set[str]:
    """Return `outputs`, and all that is linked from them or that a custom command makes later."""
    followers = defaultdict[str, set[str]](set)
    for edge in _needed(graph, target):
        may_read_more = edge.is_custom or edge.rule == "phony"
        for name in (*edge.inputs, *(edge.waits_for if may_read_more else ())):
            followers[name].update(edge.outputs)
    return reached(outputs, followers)


def _needed(graph: Graph, target: str) -> list[Edge]:
    found, todo = dict[int, Edge](), [target]
    while todo:
        if (maker := graph.get(todo.pop())) and id(maker) not in found:
            found[id(maker)] = maker
            todo += maker.inputs + maker.waits_for
    return list(found.values())


def read_graph(folder: Path) -> Graph:
    makers: dict[str, Edge] = {}
    edge = Edge("", [], [], [])
    # An older CMake has launchers and checkers at the start of a rule, and not in its variables.
    starts = dict(_RULE.findall(_text(folder / "CMakeFiles/rules.ninja")))
    for line in _text(folder / "build.ninja").replace("$\n", "").split("\n"):
        if line.startswith("build "):
            words = _WORD.findall(line.replace("${cmake_ninja_workdir}", ""))
            names, colon = [re.sub(r"\$(.)", r"\1", word) for word in words], words.index(":")
            bars = names.index("||") if "||" in names else len(names)
            outputs = [name for name in names[1:colon] if name != "|"]
            edge = Edge(names[colon + 1], names[colon + 2 : bars], outputs, names[bars + 1 :])
            edge.flags = starts.get(edge.rule, "")
            edge.is_custom = "__run_co_compile" in edge.flags
            makers |= dict.fromkeys(edge.outputs, edge)
        elif _COMMAND.match(line):
            edge.is_custom = True
            edge.flags += line.partition("=")[2]
        elif line.startswith(_FLAGS):
            edge.flags += line.partition("=")[2]
    return makers


def forget(folder: Path, is_unsound: Callable[[str], bool]) -> None:
    """Have Ninja make outputs again wherever they lie, and forget which headers they read.

    It would otherwise still make such a header first, though the project no longer says so.
    """
    if (path := folder / ".ninja_deps").is_file():
        data = path.read_bytes()
        sound = (record for record, made, _ in _records(data) if not (made and is_unsound(made)))
        path.write_bytes(b"".join([data[:_DEPS_HEADING], *sound]))
    log = folder / ".ninja_log"
    if log.is_file():
        rows = log.read_bytes().splitlines(keepends=True)
        named = ((row, name) for row in rows[1:] for name in row.split(b"\t")[3:4])
        kept = (row for row, name in named if not is_unsound(os.fsdecode(name)))
        log.write_bytes(b"".join([*rows[:1], *kept]))


def headers(folder: Path) -> dict[str, list[str]]:
    """Return each object with the files that its compiler read."""
    path = folder / ".ninja_deps"
    records = _records(path.read_bytes() if path.is_file() else b"")
    return {made: read for _, made, read in records if made}


def _records(data: bytes) -> Iterator[tuple[bytes, str, list[str]]]:
    """Yield the records of version 4 of .ninja_deps, with the object and files that each lists.

    A record that only gives the next number to a file's name has no object.
    """
    names, end = list[str](), _DEPS_HEADING
    while (start := end) + 4 <= len(data):
        (size,) = struct.unpack_from("I", data, start)
        lists_files, size = divmod(size, 1 << 31)
        if (end := start + 4 + size) > len(data):
            return
        if lists_files:
            made, _, _, *read = struct.unpack_from(f"{size // 4}I", data, start + 4)
            yield data[start:end], names[made], [names[number] for number in read]
        else:
            names.append(os.fsdecode(data[start + 4 : end - 4].rstrip(b"\0")))
            yield data[start:end], "", []
