"""Tells our files from the user's in the folders that both write to, such as runs/ and dist/.

Such a folder has a list of the names that are ours. In a folder that we made, the list is its
.gitignore. In one of the user's it has another name, so that git shows all that it showed before.
"""

import re
from contextlib import suppress
from pathlib import Path

from rocmports.system import files

_IN_OURS, _IN_THEIRS = ".gitignore", ".made-by-rocm-ports"
_HEADING = "# The files that rocm-ports has made in this folder.\n"
_EVERYTHING = "*\n"
_UNFINISHED = re.compile(r"\.(.+)\.(?:partial|lock)")
"""What `files.replacing` has beside a file while it writes that."""


def make_folder(folder: Path) -> None:
    """Make a folder that the user may add files to, unless it exists."""
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        _extend(folder / _IN_OURS, _IN_OURS)


def declare(path: Path) -> None:
    """Record that a file is ours, and make its folder. Call it before writing the file."""
    folder = path.parent
    if not folder.parent.exists():
        make_folder(folder.parent)
    make_folder(folder)
    listing = folder / (_IN_OURS if _listed(folder / _IN_OURS) else _IN_THEIRS)
    if not is_wholly_ignored(folder) and path.name not in _listed(listing):
        _extend(listing, listing.name, path.name)


def is_ours(top: Path, name: str) -> bool:
    """Tell whether the path `name` below `top` is ours, or lies in a folder that is."""
    paths = (top / each for each in (Path(name), *Path(name).parents) if each.name)
    return any(_is_among(path.name, _names_in(path.parent)) for path in paths)


def made_in(folder: Path) -> list[Path]:
    """Return what is ours in a folder, or the folder itself if we made it and all that it holds."""
    if is_wholly_ignored(folder):
        return [folder]
    try:
        present = list(folder.iterdir())
    except OSError:
        return []
    names, found = _names_in(folder), []
    for path in present:
        if _is_among(path.name, names):
            found.append(path)
        elif any(_text(path / listing) for listing in (_IN_OURS, _IN_THEIRS)):
            found += made_in(path)
    return [folder] if _IN_OURS in names and found == present else found


def is_wholly_ignored(folder: Path) -> bool:
    return _text(folder / _IN_OURS) == _EVERYTHING


def _is_among(name: str, names: set[str]) -> bool:
    unfinished = _UNFINISHED.fullmatch(name)
    return (unfinished[1] if unfinished else name) in names


def _names_in(folder: Path) -> set[str]:
    return _listed(folder / _IN_OURS) | _listed(folder / _IN_THEIRS)


def _listed(listing: Path) -> set[str]:
    if not (text := _text(listing)).startswith(_HEADING):
        return set()
    lines = (line[1:] for line in text.split("\n") if line.startswith("/"))
    return {re.sub(r"\\(.)", r"\1", line) for line in lines}


def _extend(listing: Path, *names: str) -> None:
    with files.replacing(listing) as scratch:
        new = sorted(set(names) - _listed(listing))
        lines = ("/" + re.sub(r"([][*?\\ ])", r"\\\1", name) + "\n" for name in new)
        text = (_text(listing) or _HEADING) + "".join(lines)
        scratch.write_text(text, "utf-8", "surrogateescape", newline="\n")


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8", "surrogateescape")
    except OSError:
        return ""
