"""Which of a bundle's files its carried libraries serve, and so what the machine must have.

Files are given by their places in the bundle, so packing and the audit come to the same answer.
"""

from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.fallback import Fallback

Placed = Mapping[PurePosixPath, Binary]
LIB, LIBEXEC = PurePosixPath("lib"), PurePosixPath("libexec")


def is_served(place: PurePosixPath, item: Binary) -> bool:
    """Tell whether a launcher brings in the carried libraries for a file."""
    return place.parent == LIBEXEC or (place.parent == LIB and not item.elf.is_program)


def is_helper(place: PurePosixPath, item: Binary, named: Collection[str]) -> bool:
    """Tell whether a file in libexec/ is a program with no launcher.

    Only its copy beside the programs' is served, and nothing shows by which path it is started.
    """
    return place.parent == LIBEXEC and item.elf.is_program and place.name not in named


def in_lib(placed: Placed) -> list[Binary]:
    """Return what a user's own program may load. It has no launcher, so nothing serves it."""
    return [item for place, item in placed.items() if place.parent == LIB]


def as_the_machine_sees(
    placed: Placed, carried: Fallback, named: Collection[str]
) -> dict[PurePosixPath, Binary]:
    """Return the files, each asking only for the symbol versions that the machine must have.

    `named` are the names of the bundle's programs and plugins.
    """
    libraries = in_lib(placed)
    names = {item.elf.soname or item.path.name for item in libraries}
    seen = {}
    for place, item in placed.items():
        if is_served(place, item) and not is_helper(place, item, named):
            seen[place] = carried.without_carried_versions(item)
            continue
        # It runs on the machine's glibc, and so does what it loads from the bundle.
        loads = [item] if names.isdisjoint(item.elf.needed) else [item, *libraries]
        # From a folder at the top, a launcher's search path leads to the carried C++ runtime.
        if len(place.parts) == 2 and not carried.cxx.keys().isdisjoint(item.elf.needed):
            loads += carried.cxx.values()
        seen[place] = item.asking_for({name for each in loads for name in each.elf.versions})
    return seen
