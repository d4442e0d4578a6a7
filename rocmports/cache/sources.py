"""The private copy of a source, from which builds and tests take theirs.

It has the contents, times, modes, links and empty folders of the original, less what git ignores.
A manifest beside it spares the next run from reading and copying files that have not changed.
"""

import hashlib
import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rocmports.cache import git_version, manifests, stamps
from rocmports.cache.manifests import Manifest, Original
from rocmports.errors import BadInput, Infra
from rocmports.plan.steps import Copy
from rocmports.system import files, own_files, process
from rocmports.system.activity import Activity
from rocmports.system.files import State
from rocmports.system.git import APPLY, ask_git
from rocmports.system.operating import native

_DEEPEST = 400
"""Python's library removes folders by recursion, and so do many build tools."""
_NO_CONTENT = ""
_UNINITIALISED_SUBMODULE = "folder"


@dataclass
class Listing:
    """What belongs to a source. Paths in `avoid` are ours, and count only where git tracks them."""

    top: Path
    """The folder that names start from."""
    avoid: Sequence[Path]
    follows_links: bool
    """Whether a relative link that leaves the source is replaced by what it leads to."""
    found: dict[str, os.stat_result] = field(default_factory=dict)
    submodules: set[str] = field(default_factory=set)
    followed: list[str] = field(default_factory=list)

    def add(self, folder: Path, prefix: str = "", tops: Sequence[Path] = ()) -> None:
        """List `folder` under `prefix`. `tops` are the source, and each folder behind a link."""
        tops = tops or [folder.resolve()]
        for name in _names(folder, self.avoid):
            if name.count("/") > _DEEPEST:
                raise BadInput(
                    f"{folder / name.partition('/')[0]} has folders more than {_DEEPEST} deep. "
                    "Remove it, or have git ignore it."
                )
            with suppress(FileNotFoundError, NotADirectoryError):
                self._add(folder, name, prefix, tops)

    def _add(self, folder: Path, name: str, prefix: str, tops: Sequence[Path]) -> None:
        key = prefix + name.rstrip("/")
        status = os.lstat(f"{folder}/{name}")
        if stat.S_ISLNK(status.st_mode) and (target := self._outside(folder / name, tops)):
            status = target.stat()
            self.followed.append(key)
            if target.is_dir():
                self.add(target, f"{key}/", [*tops, target])
        elif stat.S_ISDIR(status.st_mode) and _is_submodule(folder, name):
            self.submodules.add(key)
            self.add(folder / name, f"{key}/", tops)
        if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR):
            self.found[key] = status

    def _outside(self, link: Path, tops: Sequence[Path]) -> Path | None:
        """Return what a link leads to, if it would no longer find that from a copy."""
        if not self.follows_links or link.readlink().is_absolute() or not link.exists():
            return None
        way = os.path.relpath(link.parent.resolve(), tops[-1]) / link.readlink()
        leaves = os.path.normpath(way).split(os.sep)[0] == os.pardir  # noqa: PTH206
        target = link.resolve()
        return target if leaves and not any(top.is_relative_to(target) for top in tops) else None


def _names(folder: Path, avoid: Sequence[Path]) -> list[str]:
    """Return the tracked and untracked files, or all files of a folder that is not git's.

    A submodule is listed as a file is. Other folders end in a slash, and need not all be listed.
    """
    avoided = {path.relative_to(folder).as_posix() for path in avoid if folder in path.parents}
    # Our folders ignore themselves. A pattern for each run would outgrow a command line.
    seen = (name for name in avoided if not own_files.is_wholly_ignored(folder / name))
    patterns = ["--exclude=/" + re.sub(r"([][*?\\ ])", r"\\\1", name) for name in seen]

    def listed(*flags: str) -> list[str]:
        printed = ask_git(folder, "ls-files", "-z", "--exclude-standard", *flags, *patterns)
        # In a submodule that is not initialised, git answers for the repository above, with "./".
        return [name for name in (printed or "").split("\0")[:-1] if name != "./"]

    if not (names := listed("--cached", "--others")):
        return list(_walk(folder, [""], avoided))
    folders = (name for name in listed("--others", "--directory") if name.endswith("/"))
    untracked = [name for name in folders if name[:-1] not in avoided]
    empty = (name for name in _walk(folder, untracked, avoided) if _is_empty(folder, name))
    return list(dict.fromkeys([*names, *untracked, *empty]))


def _walk(top: Path, folders: Iterable[str], avoided: set[str]) -> Iterator[str]:
    """Yield all that lies in `folders`, short of other repositories. Folders end in a slash."""
    todo = list(folders)
    while todo:
        folder = todo.pop()
        if folder and os.path.lexists(f"{top}/{folder}.git"):
            continue
        with suppress(PermissionError, FileNotFoundError), os.scandir(f"{top}/{folder}") as items:
            for item in items:
                if item.name == ".git" or (name := folder + item.name) in avoided:
                    continue
                if item.is_dir(follow_symlinks=False):
                    todo.append(name := f"{name}/")
                yield name


def _is_submodule(top: Path, name: str) -> bool:
    return not name.endswith("/") or os.path.lexists(f"{top}/{name}.git")


def _is_empty(top: Path, name: str) -> bool:
    return name.endswith("/") and os.access(top / name, os.R_OK) and not any((top / name).iterdir())


@process.uncollected()
def sync(
    step: Copy,
    activity: Activity | None = None,
    avoid: Sequence[Path] = (),
    before_writing: Callable[[], None] = lambda: None,
) -> tuple[Manifest, bool]:
    """Bring a copy up to date. Also return whether it was so already."""
    tree, path, subfolder = step.tree, step.path, step.subfolder
    top = tree.resolve().parents[subfolder.count("/") - 1] if subfolder else tree
    check = activity.check if activity else lambda: None
    # A clone's links were written by strangers, and must not bring in this machine's files.
    is_ours = any(map(tree.is_relative_to, avoid))
    listing = Listing(top, [path, *avoid], follows_links=not is_ours)
    listing.add(tree, subfolder)
    before = manifests.read(path)
    now = Manifest(_originals(listing, before.originals, check))
    versions = git_version.of_all(top, sorted(listing.submodules), subfolder)
    originals = now.originals.items()
    contents = [(name.removeprefix(subfolder), it.content) for name, it in originals if it.content]
    now.digest = files.digest(sorted(contents), files.digest([*map(files.sha256, step.patches)]))
    states = sorted((name, it.state) for name, it in originals)
    now.fingerprint = files.digest(now.digest, states, [each.identity for each in versions])
    now.version = files.digest([each.identity for each in versions]) if versions else ""
    is_same = (now.fingerprint, now.version) == (before.fingerprint, before.version)
    if is_same and files.states(path) == before.placed:
        return before, True
    before_writing()
    before = manifests.read(path)
    if not (before.fingerprint or any(map(path.is_relative_to, avoid))) and any(path.glob("*")):
        raise BadInput(f"{path} is in the way of a copy of {tree}. Remove it, or copy elsewhere.")
    manifests.write(path, Manifest(fingerprint="unfinished"))
    _mirror(listing, now, path, before, check)
    for patch in step.patches:
        assert activity
        _apply(patch, tree, path / subfolder, activity)
    git_version.reproduce(versions, path, subfolder, listing.followed)
    now.placed = files.states(path)
    manifests.write(path, now)
    return now, False


def _originals(
    listing: Listing, known: Mapping[str, Original], check: Callable[[], None]
) -> dict[str, Original]:
    """Describe what was listed. Only files that have changed since they were `known` are read."""
    found = {}
    for name, status in listing.found.items():
        path = f"{listing.top}/{name}"
        if stat.S_ISDIR(status.st_mode):
            is_bare = name in listing.submodules and not any(Path(path).iterdir())
            found[name] = Original(
                _UNINITIALISED_SUBMODULE if is_bare else _NO_CONTENT, State.of(status), 0
            )
            continue
        signs, old = (State.of(status), native.change_time(path, status)), known.get(name)
        if old and old[1:] == signs and stat.S_ISREG(status.st_mode):
            found[name] = old
        else:
            found[name] = Original(_content(Path(path), status, listing.avoid), *signs)
            check()
    return found


def _content(path: Path, status: os.stat_result, avoid: Sequence[Path]) -> str:
    if stat.S_ISREG(status.st_mode):
        return ("program " if status.st_mode & stat.S_IXUSR else "") + files.sha256(path)[:20]
    target = path.readlink()
    content = "link " + hashlib.sha256(os.fsencode(target)).hexdigest()[:20]
    if target.is_absolute():  # From the copy too, it leads to the original.
        content += files.fingerprint(target, avoid)
    return content


def _mirror(
    listing: Listing, now: Manifest, path: Path, before: Manifest, check: Callable[[], None]
) -> None:
    """Leave in `path` exactly what the listing has."""
    present = files.states(path)
    sound = {
        name
        for name, original in now.originals.items()
        if before.originals.get(name) == original and present.get(name) == original.state
    }
    folders = {"", *(name for name, each in now.originals.items() if each.state.is_folder)}
    parents = set(now.originals)
    while parents := {name.rpartition("/")[0] for name in parents if name} - folders:
        folders |= parents
    for name in sorted(present.keys() - sound):
        if not (name in folders and present[name].is_folder) and os.path.lexists(path / name):
            files.remove(path / name)
    for name in sorted(folders):
        (path / name).mkdir(parents=True, exist_ok=True)
        (path / name).chmod((listing.top / name).stat().st_mode | stat.S_IRWXU)
    for name in now.originals.keys() - sound - folders:
        is_link = stat.S_ISLNK(now.originals[name].state.mode)
        shutil.copy2(listing.top / name, path / name, follow_symlinks=not is_link)
        check()


def _apply(patch: Path, tree: Path, copy: Path, activity: Activity) -> None:
    if not shutil.which("git"):
        raise Infra("patches need git. Install it.")
    activity.say(f"applying {patch}")
    if process.run(["git", *APPLY, "--verbose", patch], activity, cwd=copy):
        raise BadInput(
            f"{patch} does not apply to {tree}; the log says why. Make it again with `git diff`, "
            "or leave it out."
        )


def holds(copy: Path, fingerprint: str) -> bool:
    """Tell whether a copy is still the one that `sync` gave this fingerprint."""
    return manifests.read(copy).fingerprint == fingerprint


def update(original: Path, copy: Path) -> None:
    """Repeat in `copy` what has changed in `original`, and leave what a build has added there.

    Changed files are dated now, in the order of their own times. One that was saved while the
    last build ran would otherwise be older than the object that was made without it.
    """
    before, now, present = manifests.read(copy).placed, files.states(original), files.states(copy)
    stamps.remove_names(copy, (before.keys() - now.keys()) & present.keys())
    for name in sorted(now, key=lambda name: (not now[name].is_folder, now[name].time, name)):
        path, is_folder = copy / name, now[name].is_folder
        if is_folder and not (name in present and present[name].is_folder):
            files.remove(path)  # It may be a link, through which nothing must be written.
            path.mkdir()
        elif not is_folder and (before.get(name) != now[name] or name not in present):
            files.remove(path)
            shutil.copy2(original / name, path, follow_symlinks=False)
            if before and not path.is_symlink():
                os.utime(path, ns=(time.time_ns(),) * 2)
    manifests.write(copy, Manifest(placed=now))
