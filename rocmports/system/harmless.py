"""Sorts variables into harmless ones, secrets, and the rest, of which nothing is known."""

import re
from collections.abc import Collection
from fnmatch import translate
from functools import cache
from pathlib import Path

from rocmports.text import hide_credentials

_SECRET_NAME = re.compile(
    r"password|passwd|passphrase|secret|credential"
    r"|(?:token|apikey|(?:^|_)(?:key|signature|jwt))(?:$|_)|_(?:pat|pass|pwd|pin|auth)$|^pin$",
    re.I,
)
_ASSIGNMENT = re.compile(r"(?<!\w)(\w+)=([^\s&;,\"']+)")
_TARGETS = re.compile(r"(?:gfx[0-9a-f]{3,4}[,;]?)*")


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def secrets_within(value: str) -> list[str]:
    """Return what a value such as `host=db password=sesame` assigns to a secret's name."""
    return [text for name, text in _ASSIGNMENT.findall(value) if is_secret_name(name)]


def is_secret(name: str, value: str) -> bool:
    """Tell whether a variable has a secret's name, or credentials in its value."""
    return is_secret_name(name) or hide_credentials(value) != value or bool(secrets_within(value))


def is_harmless(name: str, value: str, declared: Collection[str] = ()) -> bool:
    """Tell whether a value may be stored, less the credentials of its addresses.

    `declared` are the user's own names and patterns. Only its whole name clears a secret.
    """
    if name in declared or _TARGETS.fullmatch(value):
        return True
    if is_secret_name(name) or set(secrets_within(hide_credentials(value))) - {"***"}:
        return False
    return _harmless_names(tuple(declared)).match(name) is not None


@cache
def _harmless_names(declared: tuple[str, ...]) -> re.Pattern[str]:
    listed = re.sub("#.*", "", Path(__file__).with_suffix(".txt").read_text()).split()
    return re.compile("|".join(map(translate, [*listed, *declared])), re.I)
