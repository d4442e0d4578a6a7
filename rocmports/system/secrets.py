"""Decides where a variable's value is hidden in what programs print and write.

Hiding every `1` or `fast` would ruin a log, and would give the value away. So the likelier a
value is to be a secret, and the less likely to turn up by chance, the more places it is hidden in:

- Any value that is not harmless is hidden after its variable's name, as `env` prints it.
- It is also hidden as a word of its own, unless it is commonplace: see `_is_commonplace`.
- A secret, known by its variable's name or by looking like a key, is hidden wherever it stands,
  even in the names of tests. A short one is hidden only as a word of its own, and not in names.
"""

import json
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from rocmports.system import masking
from rocmports.system.harmless import is_harmless, is_secret_name, secrets_within
from rocmports.system.masking import Stream
from rocmports.system.search import Pattern, Search

PROXY_VARIABLES = tuple(
    spelling
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
    for spelling in (name, name.upper())
)
_SHORT = 6
"""A secret of fewer characters may be part of a word by chance."""
_KEY_LENGTH = 12
"""So many letters and digits in a row, with some of each, look like a key."""
_PIECE_LENGTH = 16
_NUMBER = re.compile(r"[-+]?[\d.]+(?:e[-+]?\d+)?", re.I)
_SWITCH = re.compile(r".{0,2}|true|false|yes|off|none|null", re.I)
_QUOTE = rb"""(?:\\?["']|&quot;|&apos;)?"""
_ASSIGNS = _QUOTE + rb"(?: ?[=:] ?| value=|, |>)" + _QUOTE
"""What stands between a name and its value in shells, JSON, YAML, Python and XML."""
_ENDS_NO_WORD = (rb"\\[nrt]", rb"%[0-9A-F][0-9A-F]", rb"[\[\d]m", rb"-D")
"""A word may start after these: an escape of JSON or a URL, a colour code, a compiler's flag."""


class Secrets:
    """What to hide of the variables in `env`, the addresses in `urls`, and this process's own.

    `declared` are the names and patterns that the user has declared harmless.
    """

    def __init__(
        self,
        urls: Iterable[str] = (),
        env: Iterable[tuple[str, str]] = (),
        declared: Collection[str] = (),
    ) -> None:
        self._in_text, self._in_names = set[Pattern](), set[Pattern]()
        for url in (*(os.environ.get(name, "") for name in PROXY_VARIABLES), *urls):
            self._add_credentials(url)
        for name, value in env:
            for url in (word for word in value.split() if "://" in word):
                self._add_credentials(url)
            if not is_harmless(name, value, declared):
                self._add_variable(name, value, is_secret_name(name))
        for name, value in os.environ.items():  # A port's Python code can print these.
            if is_secret_name(name) and name not in declared:
                self._add_variable(name, value, is_secret=False)

    def _add_credentials(self, url: str) -> None:
        user = url.split("://")[-1].partition("/")[0].rpartition("@")[0]
        if user and user != "git":
            self._in_names |= {_pattern(text, after=b"(?=@)") for text in _spellings(user)}
        password = user.partition(":")[2]
        for text in (password, unquote(password), *_keys_in(user), *secrets_within(url)):
            self._add_secret(text)

    def _add_variable(self, name: str, value: str, is_secret: bool) -> None:
        lines = [line.strip() for line in value.splitlines() if line.strip()]
        if lines:
            self._in_text |= {_after_name(name, text) for text in _spellings(lines[0])}
        if os.path.isabs(value) and os.path.exists(value):  # noqa: PTH110, PTH117
            return
        for text in (*secrets_within(value), *_keys_in(value), *(lines if is_secret else ())):
            self._add_secret(text)
        for line in (line for line in lines if not _is_commonplace(line)):
            self._in_text |= set(map(_word, _spellings(line)))

    def _add_secret(self, secret: str) -> None:
        for text in () if _SWITCH.fullmatch(secret) else _spellings(secret):
            if len(secret) < _SHORT:
                self._in_text.add(_word(text))
            elif _NUMBER.fullmatch(secret):
                self._in_names.add(_word(text))
            else:
                self._in_text.add(_pattern(text))
                self._in_names.add(_word(text) if secret.isalpha() else _pattern(text))

    @cached_property
    def _text_search(self) -> Search:
        return Search(self._in_text | self._in_names)

    @cached_property
    def _name_search(self) -> Search:
        return Search(self._in_names)

    def text(self, text: str) -> str:
        """Return a message as it may be stored."""
        return _masked(text, self._text_search)

    def name(self, name: str) -> str:
        """Return the name of a test, a metric or a step as it may be stored."""
        return _masked(name, self._name_search)

    def stream(self) -> Stream:
        """Return what hides the secrets in one program's output."""
        return Stream(self._text_search)

    def hide_in(self, folder: Path) -> None:
        """Hide the secrets in all the files that a step wrote, since users share a run's folder."""
        if self._text_search.longest:
            masking.mask_tree(folder, self._text_search, self._name_search)


def _masked(text: str, search: Search) -> str:
    stream = Stream(search)
    data = stream.feed(text.encode(errors="surrogatepass")) + stream.flush()
    return data.decode(errors="replace") if stream.has_masked else text


def _is_commonplace(value: str) -> bool:
    """Tell whether a value is under four characters, or a word or a number of under eight."""
    is_plain = value.isalpha() or _NUMBER.fullmatch(value)
    return len(value) < (8 if is_plain else 4)


def _keys_in(value: str) -> Iterator[str]:
    """Yield each part that looks like a key, and its pieces, since messages get cut short."""
    for key in re.findall(rf"[\w+/-]{{{_KEY_LENGTH},}}", value, re.A):
        for run in re.findall(rf"[A-Za-z0-9]{{{_KEY_LENGTH},}}", key):
            if not run.isalpha() and not run.isdigit():
                pieces = re.findall(f".{{{_PIECE_LENGTH}}}", run)
                yield from (key, run, *pieces, run[-_PIECE_LENGTH:])


def _spellings(text: str) -> set[bytes]:
    """Return the ways in which programs, XML, JSON, URLs, Python and shells write a text."""
    xml = text.replace("&", "&amp;").replace("<", "&lt;")
    texts = {text, xml, xml.replace(">", "&gt;")}
    texts |= {each.replace('"', "&quot;") for each in texts - {text} or texts}
    texts |= {each.replace("'", to) for each in texts for to in ("&apos;", "&#39;", "&#x27;")}
    texts |= {json.dumps(text, ensure_ascii=only)[1:-1] for only in (True, False)}
    texts |= {json.dumps(text)[1:-1].replace("/", "\\/"), repr(text)[1:-1]}
    texts |= {shlex.quote(f" {text}")[2:-1], re.sub(r'(["$`\\])', r"\\\1", text)}
    texts |= {encode(os.fsencode(text), safe="") for encode in (quote, quote_plus)}
    low_bytes_of_utf16 = text.encode("utf-16-le", "surrogatepass")[::2]
    return {*map(os.fsencode, texts), low_bytes_of_utf16}


def _pattern(text: bytes, after: bytes = b"") -> Pattern:
    return Pattern(text, re.escape(text) + after, len(text))


def _word(text: bytes) -> Pattern:
    return _pattern(text, _starts_a_word(text) + _ends_a_word(text))


def _after_name(name: str, value: bytes) -> Pattern:
    start = os.fsencode(name)
    before = re.escape(start) + _starts_a_word(start) + _ASSIGNS
    expression = b"%s(%s)%s" % (before, re.escape(value), _ends_a_word(value))
    return Pattern(start, expression, len(start) + len(value) + 20)


def _starts_a_word(text: bytes) -> bytes:
    """Return a test that follows `text` in a pattern. One in front would slow the search."""
    if not re.match(rb"\w", text):
        return b""
    back = rb".{%d}" % len(text)
    decimals = rb"(?<!\d\.%s)" % back if text[:1].isdigit() else b""
    others = b"|".join(b"(?<=%s%s)" % (before, back) for before in _ENDS_NO_WORD)
    return rb"(?:(?<!\w%s)%s|%s)" % (back, decimals, others)


def _ends_a_word(text: bytes) -> bytes:
    if text[-1:].isdigit():
        return rb"(?!\w|\.\d)"
    return rb"(?!\w)" if re.search(rb"\w\Z", text) else b""
