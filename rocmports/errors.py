"""The errors that users see, and the exit status of each."""

from collections.abc import Iterable


class Error(Exception):
    """A problem reported as one message that names the cause and the remedy."""

    status = 1


class Failed(Error):
    """A build, test or audit failed."""


class BadInput(Error):
    """A flag, setting or file is wrong."""

    status = 2


class Unsupported(BadInput):
    """The request cannot work on this release, target or build. A suite becomes `unsupported`."""


class Infra(Error):
    """The engine, network, disk, memory or GPU is at fault, not the code under test."""

    status = 3


def unknown(kind: str, word: str, known: Iterable[str], closeness: float = 0.6) -> BadInput:
    """Return the error for a name that is not among `known`, with one of those if it is close."""
    from difflib import get_close_matches

    names = sorted(known)
    nearest = get_close_matches(word, names, n=1, cutoff=closeness)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    if names and names != nearest and len(names) <= 20:
        hint += f" Known: {', '.join(names)}."
    return BadInput(f"unknown {kind} {word!r}.{hint}")


def worst(statuses: Iterable[int]) -> int:
    """Several exit statuses as one: a failure outranks bad input and infrastructure."""
    return min((status for status in statuses if status), default=0)
