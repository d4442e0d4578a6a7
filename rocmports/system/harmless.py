"""Sorts variables into harmless ones, secrets, and the rest, of which nothing is known."""

import os
import re
from collections.abc import Collection, Iterator
from fnmatch import translate
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from rocmports.text import SECRET_NAME, USER_IN_URL, hide_credentials

NUMBER = re.compile(r"[-+]?[\d.]+(?:e[-+]?\d+)?", re.I)
TRIVIAL = re.compile(r"-?\d{0,3}|true|false|yes|no|on|off|none|null", re.I)
"""A switch, or a number of up to three digits."""
KEY_LENGTH = 12
_TARGETS = re.compile(r"(?:gfx[0-9a-f]{3,4}[,;]?)*")
_SETTING = re.compile(
    r"""(?<![\w-])
    (?: ([\w-]+) (?::[A-Z]+)? \\?["']? \ ?=  # name=, or CMake's name:TYPE=
      | (?<![./*:]) ([\w-]+) \\?["']? :      # name:, but not in a list of paths or tests
      | (-[\w-]+ | Bearer) (?=\ )            # --name value
    ) (?= (?:\ +(?!-))? \\?
      (?: "(?:Bearer\ )?(.+?)\\?" | '(.+?)' | (?:Bearer\ |Basic\ )? ([^\s&;,"'}]+) )
    )""",
    re.X,
)
_PATH_OR_GPU = re.compile(r"(?<![\w/+])(?:-\w+)?/(?!/)\S*|\\\S*|GPU-\w+")
"""Digests in paths, and the ids of GPUs, only look like keys."""


def is_harmless(name: str, value: str, declared: Collection[str] = ()) -> bool:
    """Tell whether a value may be stored.

    `declared` are the user's own names and patterns. Only its whole name clears a secret.
    """
    if name in declared or _TARGETS.fullmatch(value):
        return hide_credentials(value) == value
    is_known = TRIVIAL.fullmatch(value) or _harmless_names(tuple(declared)).match(name)
    return bool(is_known) and not is_secret(name, value)


@cache
def _harmless_names(declared: tuple[str, ...]) -> re.Pattern[str]:
    listed = re.sub("#.*", "", Path(__file__).with_suffix(".txt").read_text()).split()
    return re.compile("|".join(map(translate, [*listed, *declared])), re.I)


def is_secret(name: str, value: str) -> bool:
    """Tell whether a variable is a secret or holds one."""
    return bool(secrets_in(name, value)) or hide_credentials(value) != value


def secrets_in(name: str, value: str) -> list[str]:
    """Return the secrets in a variable's value, or with no name in any text."""
    return [*named_secrets(name, value), *keys_in(value)]


def named_secrets(name: str, value: str) -> Iterator[str]:
    """Yield what a name calls a secret, the variable's or one in its value, and URLs' passwords."""
    if _says_secret(name, value):
        yield from filter(None, map(str.strip, value.splitlines()))
    for found in _SETTING.finditer(value):
        inner, text = filter(None, found.groups())
        if _says_secret(inner, text) and not TRIVIAL.fullmatch(text):
            yield text
    for user in USER_IN_URL.findall(value):
        password = user.partition(":")[2]
        if password or len(user) >= KEY_LENGTH:  # A token may stand in the user's place.
            yield from filter(None, (user, password, unquote(password)))


def _says_secret(name: str, value: str) -> bool:
    if NUMBER.fullmatch(value) or TRIVIAL.fullmatch(value):  # Such as KEY_COUNT or EOS_TOKEN_ID.
        name = re.sub(r"(?i)(?:key|token)[_-]", "", name)
    return SECRET_NAME.search(name) is not None and not is_existing_path(value)


def is_existing_path(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)  # noqa: PTH110, PTH117


def keys_in(value: str) -> Iterator[str]:
    """Yield each part that looks like a key, and that part with its prefix, such as `hf_`."""
    for word in re.findall(r"[\w+-]+", _PATH_OR_GPU.sub(" ", value), re.A):
        for run in filter(_looks_like_a_key, re.findall(rf"[^\W_]{{{KEY_LENGTH},}}", word)):
            yield from (word, run)


def _looks_like_a_key(run: str) -> bool:
    """The name of a model or a shape has few numbers, or long ones: efficientnetb0, m512n512k64."""
    numbers = re.findall(r"\d+", run)
    if re.fullmatch(r"[\da-fA-F]{16,}", run):
        return bool(numbers) and not run.isdigit()
    scattered = numbers if len(run) >= 20 else [digits for digits in numbers if len(digits) == 1]
    return len(scattered) >= 3 or re.fullmatch(r"(?:\D{3,}\d){2}", run) is not None
