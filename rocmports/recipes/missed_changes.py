"""Finds the outputs for which Ninja can be trusted to see every change.

Ninja only looks for a newer time on the inputs that it was told of. It misses a file that gives way
to an older one, a link that moves, a new header, and a file that a flag such as `-lm` stands for.

A container knows files by other paths, so they are matched by name or by the end of their path. A
wrong match only makes an output again.
"""

import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rocmports.recipes import ninja_files, source_text
from rocmports.recipes.cmake_note import Note, content_mark
from rocmports.recipes.ninja_files import Edge
from rocmports.system import files

_NEVER_KEPT = re.compile(r" @|-save-temps|-ftime-trace|-fsave-optimization-record|-fdump-|-Map\b")
"""Flags that name a file of more flags, or that write files of which Ninja does not know."""
_WORD = re.compile(r"""[^\s=,:;"'@<>]+""")
_HEADER_ENDINGS = ("", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".def")
_CMAKES_LOG = re.compile(r"(?:^|/)CMakeFiles/CMake(?:ConfigureLog\.yaml|Output\.log|Error\.log)$")


class _Version(NamedTuple):
    """What tells one version of a file from another."""

    size: int
    time: int
    more: object
    """A mark of its content, or the mode of a file that CMake wrote."""


@dataclass(frozen=True)
class _Changes:
    """How a project's files differ from those that its objects were compiled from."""

    project: set[str]
    """All of its files, then and now."""
    changed: set[str]
    """Those whose content may differ."""
    come_or_go: set[str]
    generated: set[str]
    """Those that a custom command is yet to write, or not."""
    missed: set[str]
    """The names of those whose change Ninja does not see, even where it was told of them."""
    aliases: Sequence[tuple[str, str]]
    """Each link, with the file that it leads to."""


def trusted(
    old: Path,
    folder: Path,
    built: Mapping[str, files.State],
    before: Note,
    now: Note,
    graph: ninja_files.Graph,
) -> set[str]:
    """Return the outputs that may move from the files `built` in `old` to the new `folder`."""
    if any(link.endswith("/") for link in _differing(before.links, now.links)):
        return set()
    edges = ninja_files.edges(graph, now.target)
    objects = [edge for edge in edges if not (edge.is_custom or edge.is_link)]
    # A custom command may write what the linker reads, or alter what it has made.
    links = [] if before.declared or now.declared else [edge for edge in edges if edge.is_link]
    outputs = _outputs([*objects, *links])
    remade = {*built, *before.undeclared, *_outputs(edges)} - outputs
    remade = {name for name in remade if Path(name).parent.name != "CMakeFiles"}  # Mere targets.
    changes = _since_the_last_build(old, built, remade, before, now)
    changes.missed.update(_named_by_commands(edges, now))
    # An object that had read one of these would have Ninja run a command of some other target.
    generated = (name for name, edge in graph.items() if edge.is_custom)
    changes.missed.update(_names(generated) & _names(now.inputs))

    known = _names([*changes.project, *built])
    sound_links = [
        edge
        for edge in links
        if not _NEVER_KEPT.search(edge.flags)
        and changes.missed.isdisjoint(_names(edge.inputs))
        # A script or a library that the build did not make may name other files.
        and _mentioned(edge.flags) & known <= _names(outputs & {*edge.inputs})
    ]
    read = _files_read(old, objects)
    return _outputs(sound_links) | _untouched(folder, now, objects, read, changes)


def _since_the_last_build(
    old: Path, built: Mapping[str, files.State], remade: set[str], before: Note, now: Note
) -> _Changes:
    """Compare two configurations. `remade` are the files that the new build does not keep."""
    was, found = _watched(before), _watched(now)
    moved = _differing(before.links, now.links)
    changed = _differing(was, found) | moved
    last_built = max((state[1] for state in built.values() if state), default=0)
    older = {path for path in changed & found.keys() if found[path].time <= last_built}
    # A new header may hide one of the same name, further down the search path.
    appeared = (found.keys() - was.keys()) | (remade - {*built, *before.undeclared})
    built_links = {str(old / name) for name in remade if _is_link(built.get(name))}
    aliases = [*before.links.items(), *now.links.items()]
    aliases += [(link, os.path.realpath(link)) for link in built_links]
    return _Changes(
        project={*was, *found, *remade},
        changed=changed | remade,
        come_or_go={*was, *before.declared} ^ {*found, *now.declared},
        generated=remade,
        missed=_with_aliases(older | moved | appeared | built_links, aliases),
        aliases=aliases,
    )


def _named_by_commands(edges: Iterable[Edge], note: Note) -> set[str]:
    """Return the names of checked-in files that a generator may rewrite once Ninja has looked."""
    commands = " ".join(edge.flags for edge in edges if edge.is_custom)
    return _mentioned(commands) & _names(_watched(note))


def outdated(
    folder: Path,
    note: Note,
    objects: Sequence[Edge],
    given: Mapping[str, list[int]],
    *,
    come_or_go: set[str],
    to_host: Callable[[str], Path],
) -> set[str]:
    """Return the outputs of kept `objects` that what happened during the build may bear on.

    `given` has the signs of change that the watched files have after it.
    """
    read = _files_read(folder, objects)
    rewritten = {
        path
        for path, was in note.inputs.items()
        if path not in given
        or (given[path] != was.signs and content_mark(path, given[path]) != was.content)
    }
    rewritten |= {
        name for name, state in note.configured.items() if files.state(folder / name) != state
    }
    # A compiler may also have read a file that is not watched, such as one beside the source.
    for path in set[str]().union(*read.values()):
        place = os.path.normpath(folder / to_host(path))
        state = None if place in note.inputs else files.state(place, follow=True)
        if state and state[1] > note.began:
            rewritten.add(path)
    changed, aliases = rewritten | come_or_go, [*note.links.items()]
    if not changed:
        return set()
    changes = _Changes(
        project={*note.inputs, *note.configured, *note.undeclared, *changed},
        changed=changed,
        come_or_go=come_or_go,
        generated=set(),
        missed=_with_aliases(changed, aliases),
        aliases=aliases,
    )
    return _outputs(objects) - _untouched(folder, note, objects, read, changes)


def _untouched(
    folder: Path,
    note: Note,
    objects: Sequence[Edge],
    read: Mapping[str, set[str]],
    changes: _Changes,
) -> set[str]:
    """Return the outputs of `objects` on which the changes bear only in ways that Ninja sees."""
    paths = set[str]().union(*read.values())
    stale = {path for path in paths if _name(path) in changes.missed}
    stale |= _asking_system_headers(paths, changes.come_or_go, in_image=note.in_image)
    compiled = _names(name for edge in objects for name in edge.inputs)
    stale |= _stale_sources(folder, paths, compiled, changes)
    may_differ = _with_aliases(changes.changed, changes.aliases)
    return _outputs(
        edge
        for edge in objects
        if not _NEVER_KEPT.search(edge.flags)
        and _mentioned(edge.flags).isdisjoint(may_differ)
        and all(read[name].isdisjoint(stale) for name in edge.outputs)
    )


def _asking_system_headers(read: set[str], come_or_go: set[str], *, in_image: bool) -> set[str]:
    """Return those of the paths `read` that may ask for a header that has come or gone."""
    headers = {name for name in _names(come_or_go) if Path(name).suffix in _HEADER_ENDINGS}
    if not headers:
        return set()
    if in_image:  # Its headers are out of sight here, and it has ccache to answer quickly.
        return read
    return {path for path in read if _names(source_text.asked_about(Path(path))) & {"", *headers}}


def _stale_sources(folder: Path, read: set[str], compiled: set[str], changes: _Changes) -> set[str]:
    """Return those of the paths `read` whose text leads to a file that may have changed.

    `compiled` are the names of the files that are compiled themselves.
    """

    def whole(paths: Iterable[str]) -> set[str]:
        return {os.path.normpath(folder / path) for path in paths}

    finder = source_text.Finder(whole(changes.project))
    files_of = {path: finder.like(path) for path in read}
    sources = source_text.uses(set[str]().union(*files_of.values()), finder)
    uncertain = _names(changes.come_or_go | changes.generated)
    uncertain |= {""} if changes.come_or_go else set()
    may_be_included = _names(changes.changed) - compiled
    looking_further = {
        source
        for source, used in sources.items()
        if used.assembler_reads
        or (used.includes_by_macro and may_be_included)
        or not uncertain.isdisjoint(_names(used.asked_about))
    }
    changed = changes.changed | {path for path in changes.project if _name(path) in changes.missed}
    affected = source_text.with_includers(whole(changed) | looking_further, sources)
    return {path for path, candidates in files_of.items() if not affected.isdisjoint(candidates)}


def _files_read(folder: Path, objects: Iterable[Edge]) -> dict[str, set[str]]:
    """Return each object's source, and the headers that its compiler recorded."""
    headers = ninja_files.headers(folder)
    return {
        name: {*edge.inputs, *headers.get(name, ())} for edge in objects for name in edge.outputs
    }


def _outputs(edges: Iterable[Edge]) -> set[str]:
    return {name for edge in edges for name in edge.outputs}


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> set[str]:
    return {key for key in {*first, *second} if first.get(key) != second.get(key)}


def _is_link(state: files.State) -> bool:
    return stat.S_ISLNK(state[2]) if state else False


def _watched(note: Note) -> dict[str, _Version]:
    """Return a project's files, less what CMake makes anew: links, its logs and git's files."""
    made = {
        name: _Version(*state)
        for name, state in note.configured.items()
        if not (_is_link(state) or "/.git/" in name or _CMAKES_LOG.search(name))
    }
    given = {path: _Version(was.size, was.time, was.content) for path, was in note.inputs.items()}
    return given | made


def _name(path: str) -> str:
    """Return a file's own name from its last space on, since flags are split at spaces."""
    return os.path.basename(path).rpartition(" ")[2]  # noqa: PTH119


def _names(paths: Iterable[str]) -> set[str]:
    return set(map(_name, paths))


def _with_aliases(paths: Iterable[str], aliases: Iterable[tuple[str, str]]) -> set[str]:
    """Return the names of files, and those at the other end of their links.

    A compiler may record either. For a system header, GCC takes the shorter path.
    """
    names = _names(paths)
    return names.union(*(pair for pair in map(_names, aliases) if not names.isdisjoint(pair)))


def _mentioned(flags: str) -> set[str]:
    """Return the names of all files that flags may stand for."""
    words = _names(_WORD.findall(flags))
    stems = [word[2:] for word in words if word.startswith("-l")]
    libraries = {
        name for stem in stems for name in (f"lib{stem}.a", f"lib{stem}.so", f"{stem}.lib")
    }
    return words | libraries | {word[2:] for word in words if word.startswith("-T")}
