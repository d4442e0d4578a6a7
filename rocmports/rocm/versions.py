"""ROCm version numbers, and release names as people type them."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeVar

from rocmports.errors import BadInput

if TYPE_CHECKING:
    from packaging.version import Version

__all__ = ["at_least", "order", "row_for", "series", "trimmed"]

T = TypeVar("T")
_N = "[0-9]{1,9}"
_VERSION = (
    rf"{_N}\.{_N}(?:\.{_N})?(?:(?:a|rc|\.dev){_N})?(?:\+[0-9a-z]{{1,64}}(?:\.[0-9a-z]{{1,64}})*)?"
)


def is_version(text: str) -> bool:
    return re.fullmatch(_VERSION, text) is not None


def release_name(word: str) -> str:
    """Return a release's plain name: 7.2 for v7.2 and for ROCm-7.2."""
    name = re.sub(r"^(?:rocm[-_]?)?v?(?=[0-9])", "", word.lower())
    if not re.fullmatch(r"[0-9a-z][0-9a-z.+_-]*", name):
        raise BadInput(f"{word!r} is not a ROCm release such as 7.2 or 6.4-debian.")
    return name


def order(text: str) -> "Version":
    """Return a key that sorts dev, alpha, rc, then final. A suffix such as -debian is ignored."""
    from packaging.version import Version

    number = text.partition("-")[0]
    if not is_version(number) and not re.fullmatch(_N, number):
        raise BadInput(f"{text!r} is not a ROCm version such as 7.2, 7.2.1 or 7.14.0a20260301.")
    return Version(number)


def series(text: str) -> str:
    """Return the major and minor numbers: 7.2 for 7.2.4."""
    return "{0.major}.{0.minor}".format(order(text))


def at_least(text: str, floor: str) -> bool:
    """Return whether `text` is `floor` or later. A prerelease counts as its version."""
    return order(order(text).base_version) >= order(floor)


def trimmed(text: str) -> str:
    """Drop a patch number of 0, as AMD does in the names of its folders."""
    return re.sub(r"^(\d+\.\d+)\.0$", r"\1", text)


def with_patch(text: str) -> str:
    """Return 7.2.0 for 7.2, and any longer version as it is."""
    return f"{text}.0" if text == series(text) else text


def row_for(text: str, rows: Mapping[str, T]) -> T | None:
    """Return the value for the version `text`.

    Each key is the first version it covers, in order.
    """
    return next((row for first, row in reversed([*rows.items()]) if at_least(text, first)), None)


def agrees(wanted: str, found: str) -> bool:
    """Return whether `found` has every number that `wanted` states."""
    numbers = order(wanted).release
    return (*order(found).release, 0, 0)[: len(numbers)] == numbers
