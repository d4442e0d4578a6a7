"""Reads our JSON files, and checks them against the types that their readers declare."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from rocmports.errors import BadInput
from rocmports.system import files

T = TypeVar("T")


def typed(data: object, kind: type[T]) -> T:
    """Return JSON data as a `kind`, or raise ValueError with the place that does not fit.

    The data comes from `json`, because msgspec's own parser refuses NaN and stray surrogates,
    both of which a test's results may hold.
    """
    import msgspec  # Listing tasks should not wait for it.

    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("`", "")) from None


@contextmanager
def checking(path: Path | str, remedy: str) -> Iterator[None]:
    """Turn a ValueError, from `typed` or from a reader's own checks, into one clear refusal."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is damaged ({str(error)[:200]}). {remedy}") from None


@contextmanager
def reading(path: Path, noun: str, newest: int, remedy: str) -> Iterator[dict[str, Any]]:
    """Yield a stored document whose `version` is `newest` or earlier, inside `checking`."""
    try:
        document = json.loads(path.read_bytes())
        known = 1 <= document["version"] <= newest
    except OSError as error:
        problem = f"cannot read the {noun} {path}: {error.strerror}"
        raise BadInput(f"{problem}. Check the path.") from None
    except json.JSONDecodeError as error:
        raise BadInput(
            f"{path} is not a {noun} of rocm-ports: line {error.lineno} is not JSON "
            f"({error.msg}). Check the path, or correct that line."
        ) from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise BadInput(f"{path} is not a {noun} of rocm-ports. Check the path.") from None
    if not known:
        raise BadInput(f"{path} has format version {document['version']}; upgrade rocm-ports.")
    with checking(path, remedy):
        yield document


def read_cached(path: Path, kind: type[T]) -> T | None:
    """Return a JSON file of the cache as a `kind`, or None if it is absent or does not fit."""
    with suppress(OSError, ValueError, RecursionError):
        return typed(json.loads(path.read_bytes()), kind)
    return None


def write(path: Path, note: object) -> None:
    """Write a dataclass of the cache, for `read_cached`."""
    import msgspec

    files.write_json(path, msgspec.to_builtins(note, enc_hook=str))
