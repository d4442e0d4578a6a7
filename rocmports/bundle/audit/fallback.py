"""The audit of what a bundle carries for machines with an older C library or C++ runtime."""

import stat
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from rocmports.bundle.audit.findings import GLIBC, Finding, some
from rocmports.bundle.contents import fallback, serving
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.fallback import Fallback
from rocmports.bundle.contents.manifest import Manifest
from rocmports.system.operating import native
from rocmports.system.root import Root

Loaded = Mapping[PurePosixPath, Binary | None]


def set_apart(
    root: Root, home: PurePosixPath, described: Manifest | None, loaded: Loaded
) -> tuple[Loaded, list[Finding]]:
    """Return the bundle's other files, and what is wrong with those that it carries.

    If nothing is, the others ask only for the symbol versions that the machine must have.
    """
    if not described or not described.carried:
        return loaded, []
    folder = home / fallback.FOLDER
    others = {path: item for path, item in loaded.items() if not path.is_relative_to(folder)}
    carried = fallback.in_bundle(root, home, loaded)
    placed = _by_place(home, others)
    served = {place: item for place, item in placed.items() if serving.is_served(place, item)}
    unmet = carried.unmet_needs(served.values())
    faults = [
        *_unusable(root, home, described, carried, loaded),
        *(f"it lacks {name}, which {user} needs" for name, user in unmet.items()),
        *(_without_copy(root, home, served) if carried.glibc else ()),
    ]
    if faults:
        message = f"{root.show(folder)}/ cannot serve older machines: {some(faults)}"
        return others, [Finding(GLIBC, f"{message}. Make or fetch the bundle again.")]
    seen = serving.as_the_machine_sees(placed, carried, {*described.programs, *described.plugins})
    return others | {home / place: item for place, item in seen.items()}, []


def to_link(home: PurePosixPath, described: Manifest | None, loaded: Loaded) -> list[Binary]:
    """Return the libraries that a bundle offers to users' programs, which nothing serves."""
    return serving.in_lib(_by_place(home, loaded)) if described and described.to_link else []


def _by_place(home: PurePosixPath, loaded: Loaded) -> serving.Placed:
    return {path.relative_to(home): item for path, item in loaded.items() if item}


def _without_copy(root: Root, home: PurePosixPath, served: serving.Placed) -> Iterator[str]:
    for place, item in served.items():
        copy = root.real(home / fallback.FOLDER / place.name)
        has_copy = copy != item.path and root.host(copy).is_file()
        if item.elf.is_program and item.elf.versions and not has_copy:
            yield f"it has no copy of {place}"


def _unusable(
    root: Root, home: PurePosixPath, described: Manifest, carried: Fallback, loaded: Loaded
) -> Iterator[str]:
    libraries = [place for each in described.carried.values() for place in each.files]
    programs = [f"{fallback.FOLDER}/{name}" for name in described.programs if carried.glibc]
    plugins = [f"{fallback.FOLDER}/{name}" for name in described.plugins if carried.glibc]
    for place in (*libraries, *programs, *plugins):
        is_run = place in programs or place.endswith(fallback.LOADER.name)
        if not loaded.get(path := root.real(home / place)):
            yield f"{place} is missing"
        elif (
            is_run
            and native.NAME != "windows"
            and not root.host(path).stat().st_mode & stat.S_IXUSR
        ):
            yield f"{place} is not executable"
