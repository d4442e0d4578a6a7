"""The DLLs that Windows programs load, found by name in any case, inside a root."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import PurePosixPath

from rocmports.bundle.contents import binary, policy
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.closure import Closure, Load
from rocmports.system.root import Root

Folders = Sequence[PurePosixPath]


def resolve(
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
        for name in (*user.elf.needed, *_loaded_by_name(root, user, partial(places, user))):
            if name in closure.libraries or not is_bundled(name):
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


def is_bundled(name: str) -> bool:
    return not policy.WINDOWS_SYSTEM.fullmatch(name) and not policy.REDISTRIBUTABLE.fullmatch(name)


def _loaded_by_name(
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
            if stated := named_in(text, base):
                yield stated[0]
            elif base.encode() in text:  # It puts the name together as it runs.
                yield f"{base}.dll"


def named_in(text: bytes, base: str) -> list[str]:
    """Return the whole names that `text` has for the DLL `base`, with or without a number."""
    return [name.decode() for name in re.findall(rf"{base}[_0-9]*\.dll".encode(), text)]
