"""The private copy of a source that builds use, so that a user's checkout is never changed.

A manifest beside the copy has `files`, with the content and state of each original, and `placed`,
with the state of each file in the copy. `built` names what build steps have added or changed there,
and anything else was left by a test. `transient` names the built files that the next change takes
back, and `writers` the steps that wrote them. Its `generation` is new after each change.
"""

import hashlib
import json
import os
import re
import shutil
import stat
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rocmports.errors import BadInput, Infra
from rocmports.fetch.clone import GIT
from rocmports.system import files, process, resources
from rocmports.system.activity import Activity

FORMAT = 2
# Inside some other repository, git would take a patch's paths as that one's, and skip them.
_APPLY = ("git", f"--git-dir={os.devnull}", "apply")
_ENTRIES: dict[str, type] = {
    **dict.fromkeys(("files", "placed"), dict),
    **dict.fromkeys(("patched", "built", "transient"), list[str]),
    **dict.fromkeys(("patches", "generation"), str),
}
_CMAKE_FILES = ("CMakeLists.txt", ".cmake")
UNFINISHED = "a step that did not end well"
"""A writer that no run plans, so that its files are always taken back."""
_TOOLS_OWN = re.compile(r"__pycache__|^bazel-[^/]*$")
"""Python's cache and Bazel's links, which builds and tests share. They stay until an edit."""


def listing(tree: Path, avoid: Sequence[Path] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the tracked and untracked files, or all files of a folder that is not git's.

    Submodules are listed too, and an empty one as a folder. Of `avoid`, only tracked files are.
    """
    avoided = {path.relative_to(tree).as_posix() for path in avoid if tree in path.parents}
    patterns = ("--exclude=/" + re.sub(r"([][*?\\ ])", r"\\\1", name) for name in avoided)
    listed = process.ask(
        *GIT, "-C", tree, "ls-files", "-zco", "--exclude-standard", *patterns, timeout=600
    )
    # In a submodule that is not initialised, git answers for the repository above it, with "./".
    names = [name for name in (listed or "").split("\0")[:-1] if name != "./"]
    for name in dict.fromkeys(names or _walk(tree, avoided)):
        with suppress(FileNotFoundError, NotADirectoryError):
            status = os.lstat(f"{tree}/{name}")
            if stat.S_ISDIR(status.st_mode):
                folder = name.rstrip("/")
                inner = [(f"{folder}/{path}", s) for path, s in listing(tree / name, avoid)]
                yield from inner or [(folder, status)]
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                yield name, status


def _walk(tree: Path, avoided: set[str]) -> Iterator[str]:
    for parent, folders, names in os.walk(tree):
        prefix = "" if parent == str(tree) else f"{Path(parent).relative_to(tree).as_posix()}/"
        for found in (folders, names):
            found[:] = [name for name in found if name != ".git" and prefix + name not in avoided]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        yield from (prefix + name for name in names + links)


@dataclass(frozen=True)
class Synced:
    digest: str
    unchanged: bool
    generation: str
    """Differs after each change. An edit that was undone may have been built, so it counts too."""

    @property
    def fingerprint(self) -> str:
        return files.digest(self.digest, self.generation)


@resources.uncollected()
def sync(
    tree: Path,
    path: Path,
    patches: Sequence[Path] = (),
    activity: Activity | None = None,
    avoid: Sequence[Path] = (),
    before_writing: Callable[[], None] = lambda: None,
    planned_writers: Callable[[], Collection[str]] = frozenset,
) -> Synced:
    """Make `path` a patched copy of `tree`.

    Only files that changed, or that are damaged in the copy, are written, so builds stay
    incremental. What a build made of the others stays: see `accepting_changes`. Transient files
    stay only if all who wrote them are among the `planned_writers`.
    """
    check = activity.check if activity else lambda: None
    is_private = any(map(path.is_relative_to, avoid))
    if not (before := _read(path)) or not path.is_dir():
        before_writing()
        if _manifest(path).exists() or is_private:  # It is surely ours.
            files.remove(path)
        path.mkdir(parents=True, exist_ok=True)
        before = {name: kind() for name, kind in _ENTRIES.items()} | {"writers": []}
    now = {}
    for name, status in listing(tree, [path, *avoid]):
        seen = files.signs_of_change(f"{tree}/{name}", status)
        old = before["files"].get(name)
        known = old and old[1:] == seen and stat.S_ISREG(status.st_mode)
        now[name] = old if known else [_content(tree, name, status, avoid), *seen]
        check()
    present = files.states(path)
    changed = set(files.no_longer_as(before["placed"], present)) | {
        name
        for name in now.keys() | before["files"].keys()
        if now.get(name, [None])[0] != before["files"].get(name, [None])[0]
    }
    patch_digest = files.digest([files.sha256(patch) for patch in patches])
    patched, built = before["patched"], set(before["built"])
    if repatch := patch_digest != before["patches"]:
        patched = [name for patch in patches for name in _touched(patch)]
        changed.update(before["patched"], patched)
    transient, writers = set(before["transient"]), before["writers"]
    if outdated := bool(changed or (writers and set(writers).difference(planned_writers()))):
        # CMake never takes back what it wrote here, even when the line that wrote it has gone.
        taken_back = built if any(name.endswith(_CMAKE_FILES) for name in changed) else transient
        changed |= taken_back & before["placed"].keys()
        built, transient, writers = built - taken_back, set(), []
    if changed.intersection(patched):
        repatch = True
        changed.update(patched)
    after: dict[str, Any] = before | {"version": FORMAT, "patched": patched}
    if outdated or not before["generation"]:
        before_writing()
        after["generation"] = uuid.uuid4().hex
        # Should this be cut short, the next time redoes exactly these files.
        unsure = before["files"] | dict.fromkeys(changed, ("unknown",))
        files.write_json(_manifest(path), after | {"files": unsure, "patches": ""})
    strays = _strays(present, {*before["placed"], *built}) if is_private else []
    if strays := [name for name in strays if outdated or not _TOOLS_OWN.search(name)]:
        before_writing()
        for name in strays:
            files.remove(path / name)
    for name in sorted(changed, key=lambda name: name in now):
        _place(tree / name if name in now else None, path, name)
        check()
    for patch in patches if repatch else ():
        assert activity
        activity.say(f"applying {patch}")
        if process.run([*_APPLY, "--verbose", patch], activity, cwd=path):
            raise BadInput(f"{patch} does not apply to {tree}. Rebase it, or leave it out.")
    # A build tool sees the time of what a link leads to, and would miss that the link has moved.
    for name in (behind := now.keys() & _behind_links(path, changed)):
        os.utime(path / name, follow_symlinks=os.utime not in os.supports_follow_symlinks)
    placed = {name: before["placed"].get(name) for name in (*now, *patched)}
    placed |= {name: files.state(path / name) for name in (changed | behind) & placed.keys()}
    built = (built & present.keys()) - changed
    after |= {"files": now, "placed": placed, "patches": patch_digest}
    after |= {"built": sorted(built), "transient": sorted(transient), "writers": writers}
    if after != before:
        files.write_json(_manifest(path), after)
    return Synced(_digest(after), not outdated, after["generation"])


@contextmanager
def accepting_changes(copy: Path, *, writer: str = "") -> Iterator[None]:
    """Surround a build step, so that what it does to the copy's files is no damage.

    With `writer`, which stands for the step and all that it is given, its changes are transient.
    """
    before, signed_by = files.states(copy), UNFINISHED
    try:
        yield
        signed_by = writer
    finally:
        after = files.states(copy)
        changed = {name for name in before | after if before.get(name) != after.get(name)}
        if changed and _read(copy):
            with files.replacing(_manifest(copy)) as scratch:  # Steps may end at the same time.
                manifest = _read(copy)
                placed = manifest["placed"]
                for name in changed & placed.keys() - files.no_longer_as(placed, before):
                    placed[name] = after.get(name)
                added = {"transient": changed, "writers": {signed_by}} if writer else {}
                for entry, names in {"built": changed, **added}.items():
                    manifest[entry] = sorted({*manifest[entry], *names})
                scratch.write_text(json.dumps(manifest))


def holds(copy: Path, fingerprint: str) -> bool:
    """Tell whether no `sync` has changed a copy since the one that gave it this fingerprint."""
    if not (found := _read(copy)):
        return False
    return Synced(_digest(found), True, found["generation"]).fingerprint == fingerprint


def _manifest(copy: Path) -> Path:
    return copy.with_name(f"{copy.name}.json")


def _read(copy: Path) -> dict[str, Any]:
    manifest = files.read_cached(_manifest(copy), FORMAT, **_ENTRIES)
    sound = all(isinstance(entry, list) and entry for entry in manifest.get("files", {}).values())
    if manifest and not isinstance(manifest.get("writers"), list):  # An earlier version wrote it.
        manifest |= {"transient": manifest["built"], "writers": [UNFINISHED]}
    return manifest if sound else {}


def _strays(present: Iterable[str], known: set[str]) -> list[str]:
    """Return what is neither known nor a folder that holds something known, innermost first."""
    strays = set(present) - known - {""}
    while known := {name.rpartition("/")[0] for name in known if "/" in name}:
        strays -= known
    return sorted(strays, reverse=True)


def _digest(manifest: dict[str, Any]) -> str:
    contents = sorted((name, entry[0]) for name, entry in manifest["files"].items())
    return files.digest(contents, manifest["patches"])


def _content(tree: Path, name: str, status: os.stat_result, avoid: Sequence[Path]) -> str:
    path = tree / name
    if stat.S_ISDIR(status.st_mode):
        return "folder"
    if stat.S_ISREG(status.st_mode):
        return ("program " if status.st_mode & stat.S_IXUSR else "") + files.sha256(path)[:20]
    target = path.readlink()
    content = "link " + hashlib.sha256(os.fsencode(target)).hexdigest()[:20]
    if target.is_absolute():  # From the copy too, it leads to the original.
        content += files.fingerprint(target, avoid)
    return content


def _place(original: Path | None, copy: Path, name: str) -> None:
    target, parents = copy / name, [copy / parent for parent in Path(name).parents[:-1]]
    for parent in reversed(parents):
        if parent.is_symlink() or parent.is_file():  # It was no folder before.
            parent.unlink()
    files.remove(target)
    if original is None:
        with suppress(OSError):  # A new copy would not have the folders that are now empty.
            for parent in parents:
                parent.rmdir()
    elif original.is_dir() and not original.is_symlink():
        target.mkdir(parents=True)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, target, follow_symlinks=False)  # Its new time triggers rebuilds.
        if not target.is_symlink():
            target.chmod(target.stat().st_mode | stat.S_IWUSR)


def _behind_links(copy: Path, changed: Iterable[str]) -> Iterator[str]:
    """Yield the files of the copy to which the links among `changed` lead."""
    top = os.path.realpath(copy)
    for link in (copy / name for name in changed if (copy / name).is_symlink()):
        if (target := Path(os.path.realpath(link))).is_relative_to(top):
            yield from (
                (target / name).relative_to(top).as_posix() for name in files.states(target)
            )


def _touched(patch: Path) -> list[str]:
    if not shutil.which("git"):
        raise Infra("patches need git. Install it.")
    names = []
    for direction in ([], ["--reverse"]):  # Both names of a renamed file.
        if not (listed := process.ask(*_APPLY, "--numstat", "-z", *direction, patch)):
            raise BadInput(f"{patch} is not a patch. Make one with `git diff`.")
        names += [entry.split("\t", 2)[-1] for entry in listed.split("\0") if entry]
    if any(name.startswith("/") or ".." in Path(name).parts for name in names):
        raise BadInput(f"{patch} changes files outside the source. Remove those parts.")
    return names
