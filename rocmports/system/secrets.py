"""The texts that must not be stored, and how they are hidden in logs and files."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from rocmports.system import files
from rocmports.text import MIB, SECRET_WORDS

PROXY_VARIABLES = tuple(
    spelling
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
    for spelling in (name, name.upper())
)


def is_secret(variable: str) -> bool:
    return re.search(rf"(?:^|_)(?:{SECRET_WORDS})(?:$|_)", variable, re.I) is not None


class Secrets:
    """The credentials in the proxy variables, in `urls` and in `env`."""

    def __init__(self, urls: Iterable[str] = (), env: Iterable[tuple[str, str]] = ()) -> None:
        found, urls = set[str](), list(urls)
        for name, value in env:
            if is_secret(name):  # A program may print the lines of a key apart.
                found |= {
                    text for text in (value, *map(str.strip, value.splitlines())) if len(text) >= 6
                }
            urls += [word for word in value.split() if "://" in word]
        for url in (*(os.environ.get(name, "") for name in PROXY_VARIABLES), *urls):
            user = url.split("://")[-1].partition("/")[0].rpartition("@")[0]
            password = user.partition(":")[2]
            found |= {f"{user}@"} if user and user != "git" else set()
            found |= {text for text in (password, unquote(password)) if len(text) >= 6}
        found |= {escaped for text in found for escaped in _as_in_reports(text)}
        self.texts = sorted((os.fsencode(text) for text in found), key=len, reverse=True)

    def hidden(self, data: bytes) -> bytes:
        for secret in self.texts:
            data = data.replace(secret, b"***@" if secret.endswith(b"@") else b"***")
        return data

    def stream(self) -> "Stream":
        return Stream(self)

    def hide_in(self, folder: Path) -> None:
        """Mask secrets in the text files that a step wrote, since users share a run's folder."""
        for path in folder.rglob("*") if self.texts else ():
            with suppress(OSError):
                if path.is_file() and not path.is_symlink() and path.stat().st_size <= 48 * MIB:
                    data = path.read_bytes()
                    if b"\0" not in data and (hidden := self.hidden(data)) != data:
                        with files.replacing(path) as scratch:  # It may be a hard link.
                            scratch.write_bytes(hidden)


class Stream:
    """Hides secrets in output that arrives in pieces, which may end in the middle of one."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets, self._held = secrets, b""

    def feed(self, data: bytes) -> bytes:
        """Take the next piece, and return what can be stored so far."""
        data = self._secrets.hidden(self._held + data)
        unfinished = len(data) - data.rfind(b"\n") - 1
        cut = len(data) - min(unfinished, max(map(len, self._secrets.texts), default=0))
        self._held = data[cut:]
        return data[:cut]

    def flush(self) -> bytes:
        """Return what was held back, once the program has ended."""
        held, self._held = self._held, b""
        return held


def _as_in_reports(text: str) -> set[str]:
    """Return the ways in which XML and JSON write a text."""
    plain = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    quoted = plain.replace('"', "&quot;")
    return {plain, quoted, quoted.replace("'", "&apos;"), json.dumps(text)[1:-1]}
