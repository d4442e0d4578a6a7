"""Has CMake configure in an empty folder each time, and still keeps what was compiled before.

CMake never forgets: an option's old default, a test, a generated header and a program all outlive
the lines that made them. So the old folder is put aside while CMake runs, and only what a compiler
or the linker would make the same way is moved back. Nothing says what a custom command reads and
writes, so each one runs again, as in an empty folder, and what it wrote is looked at afterwards.
"""

import filecmp
import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rocmports.plan.steps import Output
from rocmports.recipes import cmake_note, find_hip, missed_changes, ninja_files
from rocmports.recipes.cmake_note import FILE_LIST, NOTE, Note
from rocmports.system import files
from rocmports.system.operating import native
from rocmports.text import abridged

_SIDE_FILES = (".dwo", ".gcno", ".pdb", ".su")


@contextmanager
def afresh(
    folder: Path,
    inputs: Sequence[Path],
    target: str,
    cache: Path,
    *,
    uses_ccache: bool,
    in_image: bool,
) -> Iterator[None]:
    """Surround the command that configures `folder`. If it fails, the old folder comes back.

    `inputs` are the source, and the other files and folders that the command is given.
    """
    old = folder.with_name(f"{folder.name}.old")
    files.remove(old)
    if folder.exists():
        native.replace(folder, old)
    started = time.time_ns()
    try:
        yield
    except BaseException:
        if old.exists():
            files.remove(folder)
            native.replace(old, folder)
        raise
    if uses_ccache:
        find_hip.use_ccache(folder)
    before, graph = cmake_note.read(old), ninja_files.read_graph(folder)
    edges = ninja_files.edges(graph, target)
    if before:
        for name in _files(folder).keys() & before.configured.keys():
            _keep_time(old / name, folder / name)
        _keep_times_in_the_source(before, folder.parent, started)
    note = Note(
        target=target,
        watched=[*map(str, inputs)],
        avoided=[str(cache), str(folder.parent)],
        in_image=in_image,
        began=time.time_ns(),
        configured=_files(folder),
        declared=sorted(name for edge in edges if edge.is_custom for name in edge.outputs),
        undeclared=before.undeclared if before else [],
    )
    note.take_stock(folder, before)
    if before:
        _take_over(old, folder, before, note, graph)
    note.write(folder)
    if not note.declared:
        _list_files(folder, note, edges)
    files.remove(old)


def _take_over(old: Path, folder: Path, before: Note, note: Note, graph: ninja_files.Graph) -> None:
    """Move back the outputs that can be trusted, with what Ninja knows of them."""
    configured = before.configured | note.configured
    built = {name: state for name, state in _files(old).items() if name not in configured}
    kept = missed_changes.trusted(old, folder, built, before, note, graph)
    records = {name for name in ninja_files.RECORDS if (old / name).is_file()}
    for name in records | _with_side_files(kept, built):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        native.replace(old / name, folder / name)
    ninja_files.forget(folder, lambda name: name not in kept)
    note.kept = {name: built[name] for name in kept & built.keys()}


def _list_files(folder: Path, note: Note, edges: Sequence[ninja_files.Edge]) -> None:
    """List all that a compiler may find. Only with no custom command is that known beforehand."""
    names = {*note.inputs, *note.configured, *(name for edge in edges for name in edge.outputs)}
    entries = [*([name] for name in names), *note.links.items()]
    # These leave out where the build lies, so that the list is the same in another build folder.
    portable = ([path.rpartition(folder.parent.name)[2] for path in entry] for entry in entries)
    files.write_json(folder / FILE_LIST, {"version": cmake_note.FORMAT, "files": sorted(portable)})


def second_look(folder: Path, output: Output) -> str:
    """Drop the kept objects that this build's custom commands outdated, and say why if there are.

    Ninja has judged them before any command ran.
    """
    if not (note := cmake_note.read(folder)):
        return ""
    given = note.survey()
    touched = {path for path, was in note.inputs.items() if given.get(path) != was.signs}
    note.touched = sorted(touched.union(note.touched or ()))
    if not note.declared:
        note.write(folder)
        return ""
    graph, present = ninja_files.read_graph(folder), _files(folder)
    edges = ninja_files.edges(graph, note.target)
    outputs = {name for edge in edges for name in edge.outputs}
    found = {name for name in (*present, *given) if "/.git/" not in name}
    undeclared = found - {*note.configured, *note.inputs, *outputs}
    absent = set(note.undeclared) - found
    if output.status:  # Their commands may not have run yet.
        undeclared, absent = undeclared | absent, set()
    objects = {name for name, state in note.kept.items() if present.get(name) == state}
    outdated = missed_changes.outdated(
        folder,
        note,
        [edge for edge in edges if not objects.isdisjoint(edge.outputs)],
        given,
        come_or_go=undeclared.difference(note.undeclared) | absent,
        to_host=output.to_host,
    )
    dropped = ninja_files.with_followers(graph, note.target, outdated) if outdated else set()
    ninja_files.forget(folder, dropped.__contains__)
    note.kept = {name: note.kept[name] for name in objects - dropped}
    note.undeclared = sorted(undeclared)
    note.write(folder)
    if not outdated:
        return ""
    return f"a custom command wrote a file that {abridged(sorted(outdated))} may need"


def _files(folder: Path) -> dict[str, files.State]:
    """Return the files of a build folder, less Ninja's records and ours."""
    own = {*ninja_files.RECORDS, NOTE, FILE_LIST}
    return {
        name: found for name, found in files.states(folder).items() if found and name not in own
    }


def _keep_time(old: Path, new: Path) -> None:
    """Give a file that came out the same its old time, and never give that to one that did not."""
    if not old.is_file() or new.is_symlink():
        return
    status = old.stat()
    if filecmp.cmp(old, new, shallow=False):
        os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))
    elif new.stat().st_mtime_ns == status.st_mtime_ns:
        os.utime(new)


def _keep_times_in_the_source(before: Note, workspace: Path, since: int) -> None:
    """Give their old times to files of the source's copy that CMake has just written the same."""
    if before.touched is None:
        return
    touched = set(before.touched)  # The objects may be made from other contents of these.
    for path, was in before.inputs.items():
        if path.startswith(f"{workspace}{os.sep}") and path not in touched:
            with suppress(OSError):
                status = os.lstat(path)
                signs = files.signs_of_change(path, status)
                is_new = stat.S_ISREG(status.st_mode) and status.st_mtime_ns >= since
                if is_new and cmake_note.content_mark(path, signs) == was.content:
                    os.utime(path, ns=(status.st_atime_ns, was.time))


def _with_side_files(outputs: set[str], built: Iterable[str]) -> set[str]:
    """Return the outputs among `built`, and the likes of main.c.gcno beside main.c.o."""
    stems = {name.removesuffix(Path(name).suffix) for name in outputs}
    return {
        name
        for name in built
        if name in outputs or (name.endswith(_SIDE_FILES) and name.rpartition(".")[0] in stems)
    }
