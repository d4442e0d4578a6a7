"""The libraries and DLLs that programs load, found inside a root as their system's loader does."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import PurePosixPath

from rocmports.binary import elf
from rocmports.bundle.contents import binary, policy
from rocmports.bundle.contents.binary import Binary
from rocmports.system.root import Root

DEFAULT_FOLDERS = (
    *("/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu"),
    *("/lib64", "/usr/lib64", "/lib", "/usr/lib"),
)
Load = Callable[[PurePosixPath], Binary | None]
Folders = Sequence[PurePosixPath]


@dataclass
class Closure:
    libraries: dict[str, Binary] = field(default_factory=dict)
    """By the name under which each is asked for."""
    missing: dict[str, list[Binary]] = field(default_factory=dict)
    """Who needs each library that was not found."""


@dataclass(frozen=True)
class Search:
    """The folders that are searched beside a file's own RPATH and RUNPATH."""

    first: Sequence[str] = ()
    """As LD_LIBRARY_PATH."""
    last: Sequence[str] = ()


def system_folders(root: Root) -> list[str]:
    """Return the folders of ld.so.conf, then the loader's own."""
    return [*_configured(root, PurePosixPath("/etc/ld.so.conf"), set()), *DEFAULT_FOLDERS]


def resolve(
    root: Root, starts: Iterable[Binary], search: Search, load: Load | None = None
) -> Closure:
    """Return all that `starts` load, breadth first. As in a process, a name is sought once.

    `load` reads a file, for a caller that has read them all already.
    """
    load = load or (lambda path: binary.load(root, binary.main_name(root, path)))
    closure, starts = Closure(), list(starts)
    given = {start.elf.soname or start.path.name: start for start in starts}
    seen = {start.path: start for start in starts}
    todo: deque[tuple[Binary, PurePosixPath, list[str]]]
    todo = deque((start, start.path.parent, []) for start in starts)
    while todo:
        user, origin, inherited = todo.popleft()
        runpath = expanded(user.elf.folders("RUNPATH"), origin)
        if not runpath:
            inherited = [*expanded(user.elf.folders("RPATH"), origin), *inherited]
        folders = [*([] if runpath else inherited), *search.first, *runpath, *search.last]
        wanted = [(name, folders, True) for name in user.elf.needed]
        for name, essential in loaded_by_name(root, user):
            wanted.append((name, [str(user.path.parent), *folders], essential))
        for name, places, essential in wanted:
            if name in closure.libraries or policy.stem(name) in policy.SYSTEM:
                continue
            if name in given:
                closure.libraries[name] = given[name]
            elif found := _find(load, name, places):
                library, folder = found
                if library.path not in seen:
                    todo.append((library, folder, inherited))
                closure.libraries[name] = seen.setdefault(library.path, library)
            elif essential:
                closure.missing.setdefault(name, []).append(user)
    for name in closure.libraries:
        closure.missing.pop(name, None)
    return closure


def missing_for(
    starts: Iterable[Binary], closure_of: Callable[[Binary], Closure]
) -> dict[str, list[Binary]]:
    """Return who needs each missing library. Starts that an earlier one loads are skipped."""
    missing: dict[str, dict[Binary, None]] = {}
    reached: set[Binary] = set()
    for item in starts:
        if item not in reached:
            found = closure_of(item)
            reached.update(found.libraries.values())
            for name, users in found.missing.items():
                missing.setdefault(name, {}).update(dict.fromkeys(users))
    return {name: list(users) for name, users in missing.items()}


def expanded(folders: Iterable[str], origin: PurePosixPath) -> list[str]:
    """Return the folders of a search path, but for those that depend on the current folder."""
    places = (folder.replace("$ORIGIN", str(origin)) for folder in folders)
    return [
        re.sub(r"\$LIB\b|\$\{LIB\}", lib, place)
        for place in places
        if place.startswith("/")
        for lib in (("lib/x86_64-linux-gnu", "lib64") if "LIB" in place else ("",))
    ]


def loaded_by_name(root: Root, user: Binary) -> Iterator[tuple[str, bool]]:
    """Yield each library that `user` opens while it runs, and whether it is essential."""
    if user.stem not in policy.LOADED_BY_NAME:
        return
    constants = binary.constants(root, user)
    beside = "\n".join(root.names(user.path.parent))
    for stem in policy.LOADED_BY_NAME[user.stem]:
        versioned = rf"{re.escape(stem)}\.so\.[0-9]+"
        if stated := re.search(versioned.encode(), constants):
            yield stated[0].decode(), stem in policy.ESSENTIAL
        else:
            for name in re.findall(rf"(?m)^{re.escape(stem)}\.so(?:\.[0-9]+)?$", beside):
                yield name, False


def _find(load: Load, name: str, folders: Iterable[str]) -> tuple[Binary, PurePosixPath] | None:
    for folder in [""] if "/" in name else dict.fromkeys(folders):
        path = PurePosixPath("/", folder, name)
        if (found := load(path)) and found.elf.machine == elf.X86_64 and found.elf.is_library:
            return found, path.parent
    return None


def _configured(root: Root, path: PurePosixPath, seen: set[PurePosixPath]) -> Iterator[str]:
    if (path := root.real(path)) in seen or not root.host(path).is_file():
        return
    seen.add(path)
    for line in root.host(path).read_text(errors="replace").splitlines():
        line = line.partition("#")[0].strip()
        if line.startswith("/"):
            yield line
        elif line.startswith("include"):
            for pattern in line.split()[1:]:
                for found in root.glob(path.parent, pattern):
                    yield from _configured(root, path.parent / found, seen)


def resolve_dlls(
    root: Root,
    starts: Iterable[Binary],
    folders: Folders,
    load: Load | None = None,
    rocm: Folders = (),
) -> Closure:
    """Return all that `starts` import from `folders`, and from the folders `rocm` after those.

    ROCm's own DLLs, and what they load, come from `rocm` first. A copy in a build folder may be
    stale, and has no kernel data beside it.
    """
    load = load or partial(binary.load, root)
    closure, todo = Closure(), deque(starts)
    given = {start.elf.soname: start for start in todo}

    @cache
    def listed(folder: PurePosixPath) -> dict[str, PurePosixPath]:
        return {name.lower(): folder / name for name in root.names(folder)}

    def places(user: Binary, name: str) -> Iterator[dict[str, PurePosixPath]]:
        is_rocms = policy.stem(name) in policy.ROCM or user.path.parent in rocm
        return map(listed, (*rocm, *folders) if is_rocms else (*folders, *rocm))

    while todo:
        user = todo.popleft()
        for name in (*user.elf.needed, *_dlls_loaded_by_name(root, user, partial(places, user))):
            if name in closure.libraries or not is_bundled_dll(name):
                continue
            files = (load(place[name]) for place in places(user, name) if name in place)
            if name in given:
                closure.libraries[name] = given[name]
            elif found := next((item for item in files if item and item.is_for_windows), None):
                closure.libraries[name] = found
                todo.append(found)
            elif user not in closure.missing.setdefault(name, []):
                closure.missing[name].append(user)
    return closure


def is_bundled_dll(name: str) -> bool:
    return not policy.WINDOWS_SYSTEM.fullmatch(name) and not policy.REDISTRIBUTABLE.fullmatch(name)


def _dlls_loaded_by_name(
    root: Root, user: Binary, places: Callable[[str], Iterable[Iterable[str]]]
) -> Iterator[str]:
    """Yield the DLLs that `user` opens while it runs, under whatever number they have."""
    for key in policy.LOADED_BY_NAME.get(user.stem, ()):
        base = key.removeprefix("lib")
        each = (
            [name for name in place if policy.stem(name) == key] for place in places(f"{base}.dll")
        )
        if names := next(filter(None, each), None):
            yield from names
        elif key in policy.ESSENTIAL and key not in map(policy.stem, user.elf.needed):
            text = binary.constants(root, user)
            if stated := dlls_named_in(text, base):
                yield stated[0]
            elif base.encode() in text:  # It puts the name together as it runs.
                yield f"{base}.dll"


def dlls_named_in(text: bytes, base: str) -> list[str]:
    """Return the whole names that `text` has for the DLL `base`, with or without a number."""
    return [name.decode() for name in re.findall(rf"{base}[_0-9]*\.dll".encode(), text)]
