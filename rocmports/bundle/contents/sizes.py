"""Where the size of a bundle or a folder goes."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath
from typing import TypedDict

from rocmports import text

_SHOWN = 5


class Part(TypedDict):
    name: str
    bytes: int


def breakdown(files: Mapping[PurePosixPath, int], folders: Collection[PurePosixPath]) -> list[Part]:
    """Return the largest of `files`, and then all others together. Each of `folders` is one."""
    totals: Counter[str] = Counter()
    for path, size in files.items():
        folder = next((parent for parent in path.parents if parent in folders), None)
        totals[f"{folder}/" if folder else str(path)] += size
    ranked = [part for part in totals.most_common(_SHOWN) if part[1] >= totals.total() / 100]
    if rest := totals.total() - sum(size for _, size in ranked):
        ranked.append(("the rest", rest))
    return [{"name": name, "bytes": size} for name, size in ranked]


def lines(parts: list[Part], packed: int = 0) -> Iterator[str]:
    total = sum(part["bytes"] for part in parts)
    if total:
        archive = f"It is {text.size(packed)}. " if packed else ""
        yield f"{archive}Unpacked, it takes {text.size(total)}:"
        for part in parts:
            yield f"{text.size(part['bytes']):>10} {part['bytes'] / total:4.0%}  {part['name']}"
