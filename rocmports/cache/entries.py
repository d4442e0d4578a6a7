"""The cache's entries: which are ours and not the user's own files, and which are in use."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rocmports.cache import entries
from rocmports.plan.steps import Image, Step, products_of
from rocmports.system import files, locks, ownership

AREAS = (
    "builds",
    "compilers",
    "downloads",
    "images",
    "models",
    "products",
    "rocm",
    "roots",
    "scratch",
    "sources",
    "variables",
)
"""The cache's folders whose entries are removed whole."""
REMOVED = ".removed-"
"""The start of the name of an entry that is being removed. The time in nanoseconds follows."""
_DIGEST_AT_END = re.compile(r"(^|-)[0-9a-f]{16}$")
_CLAIM = "rocm-ports-run-"


def holding(cache: Path, path: Path) -> Path:
    """Return the entry that is or holds `path`. A path outside the cache stands for itself."""
    return cache.joinpath(*path.relative_to(cache).parts[:2]) if cache in path.parents else path


def workspace_holding(cache: Path, path: Path) -> Path | None:
    """Return the workspace that is or holds `path`."""
    return holding(cache, path) if cache / "builds" in path.parents else None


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


def marker(cache: Path, tag: str) -> Path:
    """Return the file that holds an image's tag, and whose time is its last use."""
    return cache / "used" / files.digest(tag)


def markers(cache: Path) -> dict[str, Path]:
    """Return the marker of each image that this cache has used, by its tag."""
    found = {}
    for path in cache.glob("used/" + "[0-9a-f]" * 16):
        with suppress(OSError, ValueError):
            if (tag := path.read_text()) and marker(cache, tag) == path:
                found[tag] = path
    return found


def _entries_of(cache: Path, paths: Iterable[Path | None]) -> set[Path]:
    areas = {cache / area for area in entries.AREAS}
    held = (entries.holding(cache, path) for path in paths if path)
    return {entry for entry in held if entry.parent in areas}


@contextmanager
def using(cache: Path, steps: Sequence[Step]) -> Iterator[None]:
    """Keep what `steps` touch from being cleaned away. The claim ends with this process.

    The entries that they make are marked as ours. One that a command only names may be the
    user's own, and is marked only if it is not there yet.
    """
    made = _entries_of(
        cache, (path for step in steps for path in (*products_of(step), step.workspace))
    )
    named = _entries_of(cache, (path for step in steps for path in getattr(step, "paths", ())))
    tags = {step.tag for step in steps if isinstance(step, Image)}
    in_use = {*made, *named, *(marker(cache, tag) for tag in tags)}
    claim = cache / "claims" / f"{_CLAIM}{uuid.uuid4().hex}"
    with locks.locked(claim, delete=True):
        with locks.locked(cache / "clean.lock", shared=True):
            names = (str(entry.relative_to(cache)) for entry in in_use)
            claim.write_text("\n".join(names), encoding="utf-8")
            (cache / "used").mkdir(exist_ok=True)
            for tag in tags:
                marker(cache, tag).write_text(tag)
            for entry in filter(entries.has_our_name, made | named):
                if entry in made or not os.path.lexists(entry):
                    ownership.mark(entry)
                if entry.is_dir():  # A file's time is part of its stamp.
                    with suppress(FileNotFoundError, PermissionError):
                        os.utime(entry)
        yield


def claimed(cache: Path) -> set[Path]:
    """Return the entries and image markers of runs that are alive, and drop dead runs' claims."""
    found: set[Path] = set()
    for claim in filter(Path.is_file, cache.glob("claims/*")):
        with suppress(OSError), claim.open(encoding="utf-8", errors="replace") as file:
            if not locks.try_lock(file.fileno(), shared=True):
                found.update(cache / line for line in file.read().splitlines())
                found.update(*(cache.glob(f"{area}/*") for area in ("images", "roots", "scratch")))
            elif re.fullmatch(rf"{_CLAIM}[0-9a-f]{{32}}", claim.name) and claim.stat().st_size:
                file.close()  # Windows deletes no open file.
                claim.unlink()
    return found
