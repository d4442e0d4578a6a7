"""Stores --env without the values that may be secret, and finds those values again.

Such a variable is stored as `NAME=***`. Then comes `file` if the settings file gave the value,
and then a ticket if this machine's cache remembers it. Secrets are never remembered.
"""

import hashlib
import hmac
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache as only_once
from pathlib import Path

from rocmports.config import file, written
from rocmports.errors import BadInput
from rocmports.system import files, ownership
from rocmports.system.harmless import is_harmless, is_secret, secrets_in
from rocmports.text import hide_credentials

_HIDDEN = re.compile(r"\*\*\*(?P<file>file)?(?::(?P<ticket>[0-9a-f]{20}))?")
_PASSED_ON = re.compile(r"(?:^-e ?|env[= ]|^--export=(?:\w+,)*|^(?=[A-Z]))(\w+)=(.+)", re.S)
"""A variable in another tool's argument: `--env=A=b`, `-e A=b`, `--test_env=A=b`, or `A=b`."""


class Memory:
    """Values in a private folder of the cache, each encrypted with its ticket.

    A ticket is a keyed digest, so a run's folder gives no way to test a guess. The cache does not
    hold the tickets, so a container or a CI's copy of the cache shows no value.
    """

    def __init__(self, cache: Path) -> None:
        user = 0 if sys.platform == "win32" else os.getuid()
        self._folder = cache / "variables" / files.digest(user)

    def ticket(self, name: str, value: str) -> str:
        if not (key := self._folder / "key").exists():
            ownership.mark(self._folder)
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with files.replacing(key) as scratch:  # Another run may have been quicker.
                scratch.write_bytes(key.read_bytes() if key.exists() else os.urandom(32))
        return hmac.new(key.read_bytes(), os.fsencode(f"{name}={value}"), "sha256").hexdigest()[:20]

    def remember(self, name: str, value: str) -> str:
        """Keep a value, and return its ticket."""
        ticket = self.ticket(name, value)
        with files.replacing(self._folder / files.digest(ticket)) as scratch:
            scratch.write_bytes(_crypted(os.fsencode(value), ticket))
        return ticket

    def recall(self, name: str, ticket: str) -> str | None:
        if not (path := self._folder / files.digest(ticket)).exists():
            return None
        value = os.fsdecode(_crypted(path.read_bytes(), ticket))
        return value if self.ticket(name, value) == ticket else None


def _crypted(data: bytes, ticket: str) -> bytes:
    """Encrypt or decrypt."""
    pad = hashlib.shake_256(ticket.encode()).digest(len(data))
    return bytes(a ^ b for a, b in zip(data, pad, strict=True))


def stored(
    env: Sequence[tuple[str, str]], declared: Collection[str], cache: Path | None
) -> Iterator[str]:
    """Yield each variable as a record keeps it. Without a `cache`, nothing is written."""
    of_file = in_file() if env else {}
    for name, value in env:
        if is_harmless(name, value, declared):
            yield f"{name}={value}"
        else:
            ticket = cache and not is_secret(name, value) and Memory(cache).remember(name, value)
            origin = "file" if of_file.get(name) == value else ""
            yield f"{name}=***{origin}" + (f":{ticket}" if ticket else "")


def is_hidden(text: str) -> bool:
    """Tell whether a stored value has to be found again. Earlier versions hid only credentials."""
    return bool(_HIDDEN.fullmatch(text) or re.search(r"\*\*\*@|=\*\*\*", text))


def known(name: str, text: str, cache: Path) -> str | None:
    """Return the value that a stored one stands for, if that is certain."""
    if not is_hidden(text):
        return text
    return Memory(cache).recall(name, text.partition(":")[2]) if has_ticket(text) else None


def has_ticket(text: str) -> bool:
    """Tell whether a cache remembers the value that a stored one stands for."""
    return bool((hidden := _HIDDEN.fullmatch(text)) and hidden["ticket"])


def needs_a_variable(text: str) -> bool:
    """Tell whether another machine has to be given the value, as it is not in the settings file."""
    return is_hidden(text) and not text.startswith("***file")


def restored(name: str, text: str, cache: Path) -> str:
    """Return the value that a stored one stands for, or refuse."""
    if (value := known(name, text, cache)) is not None:
        return value
    own = dict(os.environ)
    places = [own, by_name(written.in_variable("env"))]
    if not needs_a_variable(text):
        places.insert(0, in_file())
    for place, value in ((place, place[name]) for place in places if name in place):
        if not is_hidden(value) and (_HIDDEN.fullmatch(text) or text == hide_credentials(value)):
            if place is own:
                _tell_of_own(name)
            return value
    raise BadInput(
        f"the value of {name} was not stored. Export {name}, or give it again. "
        f"If it is no secret, --harmless-env {name} stores it from now on."
    )


@only_once
def _tell_of_own(name: str) -> None:
    print(f"The value of {name} was not stored, so your variable {name} is used.", file=sys.stderr)


def in_file() -> dict[str, str]:
    """Return the variables that the settings file gives."""
    return by_name(written.in_file("env", file.read()))


def by_name(texts: Sequence[str]) -> dict[str, str]:
    """Return the values of texts such as `NAME=VALUE`."""
    return {name: value for name, _, value in (text.partition("=") for text in texts)}


def tool_arguments(texts: Mapping[str, Sequence[str]]) -> list[str]:
    """Return what options such as --engine-arg pass to other tools."""
    return [text for option in texts if option.endswith("-arg") for text in texts[option]]


def passed_on(arguments: Sequence[str]) -> list[tuple[str, str]]:
    """Return the variables that another tool's arguments set."""
    return [(found[1], found[2]) for found in map(_PASSED_ON.search, arguments) if found]


def stored_arguments(arguments: Sequence[str], declared: Collection[str]) -> Iterator[str]:
    """Yield another tool's arguments. One with a value that is not harmless ends in `=***`."""
    secrets = secrets_in("", " ".join(arguments))
    for text in arguments:
        if found := _PASSED_ON.search(text):
            starts = [] if is_harmless(found[1], found[2], declared) else [found.start(2)]
        else:
            starts = [text.index(secret) for secret in secrets if secret in text]
        yield f"{text[: min(starts)].rpartition('=')[0]}=***" if starts else text
