"""Tells this tool's entries in the cache from the user's own files, which may lie beside them."""

import re
from collections.abc import Iterator
from pathlib import Path

from rocmports.system import ownership

AREAS = (
    "builds",
    "compilers",
    "downloads",
    "images",
    "models",
    "rocm",
    "roots",
    "scratch",
    "sources",
)
"""The cache's folders whose entries are removed whole."""
REMOVED = ".removed-"
"""The start of the name of an entry that is being removed. The time in nanoseconds follows."""
_DIGEST_AT_END = re.compile(r"(^|-)[0-9a-f]{16}$")


def holding(cache: Path, path: Path) -> Path:
    """Return the entry that is or holds `path`. A path outside the cache stands for itself."""
    return cache.joinpath(*path.relative_to(cache).parts[:2]) if cache in path.parents else path


def has_our_name(entry: Path) -> bool:
    """Tell whether an entry ends in a digest, as ours do, or is a compiler's cache."""
    return entry.parent.name == "compilers" or bool(_DIGEST_AT_END.search(entry.name))


def whole(path: Path) -> Path:
    """Return the entry to which a writer's lock or unfinished copy belongs, or else `path`."""
    return path.with_name(re.sub(r"^\.(\w.*)\.(partial|lock)$", r"\1", path.name))


def ours(cache: Path) -> Iterator[Path]:
    """Yield the entries that are marked, or whose removal was cut short."""
    for area in AREAS:
        for entry in cache.glob(f"{area}/*"):
            half_removed = re.fullmatch(rf"{re.escape(REMOVED)}\d{{19}}", entry.name)
            if half_removed or ownership.is_marked(whole(entry)):
                yield entry
