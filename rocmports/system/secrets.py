"""Decides where a variable's value is hidden in what programs print and write.

- Logs and messages hide every value that is not harmless: after its variable's name, and as a word
  of its own unless it is commonplace.
- A program's files are results. They hide such a value only as `env` prints it, or if it is long.
- Logs also hide the credentials and tokens of any URL.
- A secret is hidden in both, and also in binary files and in the names of tests and files.
"""

import json
import os
import re
import shlex
from collections.abc import Collection, Iterable
from pathlib import Path
from urllib.parse import quote, quote_plus

from rocmports.system import masking
from rocmports.system.harmless import (
    NUMBER,
    TRIVIAL,
    is_existing_path,
    is_harmless,
    is_secret,
    keys_in,
    secrets_in,
)
from rocmports.system.masking import Pattern, Stream
from rocmports.text import SECRET_NAME

PROXY_VARIABLES = tuple(
    spelling
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
    for spelling in (name, name.upper())
)
_SHORT = 6
"""A secret of fewer characters may be part of a word by chance."""
_LONG = 16
"""A text of so many characters turns up nowhere by chance."""
_DATA = re.compile(r"[-+.,\d\seE]+|[\[{].*")
"""Numbers, lists and objects, which JSON holds without quotes."""
_QUOTE = rb"""(?:\\?["']|&quot;|&apos;)?"""
_ASSIGNS = _QUOTE + rb"(?: ?[=:] ?| value=|, |>)" + _QUOTE
"""What stands between a name and its value in shells, JSON, YAML, Python and XML."""
_ENDS_NO_WORD = (rb"\\[nrt]", rb"%[0-9A-F][0-9A-F]", rb"[\[\d]m", rb"-D")
"""A word may start after these: an escape of JSON or a URL, a colour code, a compiler's flag."""
_SECRET_PARAMETER = (
    rb"(?=[\w-]{0,60}?(?i:%s))" % SECRET_NAME.pattern.replace("$", "=").encode()
    + rb"""[\w-]{1,60}=([^\s&?"'\\]{1,4000})"""
)
_IN_ANY_URL = (
    Pattern(b"?", rb"\?" + _SECRET_PARAMETER, 4100),
    Pattern(b"&", b"&" + _SECRET_PARAMETER, 4100),
    Pattern(b"://", rb"://(?!git@)([^/\s]{1,4000})@", 4100),
)
"""A tool may print a URL that only it has read, as pip does from a file of requirements."""


class Secrets:
    """What to hide of the variables in `env`, and the secrets in `texts` and in this process's own.

    `declared` are the names and patterns that the user has declared harmless.
    """

    def __init__(
        self,
        texts: Iterable[str] = (),
        env: Iterable[tuple[str, str]] = (),
        declared: Collection[str] = (),
    ) -> None:
        self._in_logs, self._in_files, self._everywhere = (set[Pattern]() for _ in range(3))
        proxies = (f"://{os.environ.get(name, '').split('://')[-1]}" for name in PROXY_VARIABLES)
        for text in (*proxies, *texts):
            self._add_secrets("", text)
        for name, value in env:
            if not is_harmless(name, value, declared):
                self._add_value(name, value)
                self._add_secrets(name, value)
        for name, value in os.environ.items():  # A port's Python code can print these.
            if SECRET_NAME.search(name) and name not in declared and is_secret(name, value):
                self._add_value(name, value)
                self._add_secrets("", value)
        self._in_files |= self._everywhere
        self._in_logs |= self._in_files

    def _add_value(self, name: str, value: str) -> None:
        lines = [line.strip() for line in value.splitlines() if line.strip()]
        as_env_prints = self._everywhere if is_secret(name, value) else self._in_files
        for text in _spellings(lines[0]) if lines else ():
            self._in_logs.add(_after_name(name, _ASSIGNS, text))
            as_env_prints.add(_after_name(name, b"=", text))
        if not is_existing_path(value):
            for line in (line for line in lines if not _is_commonplace(line)):
                is_long = len(line) >= _LONG and not _DATA.fullmatch(line)
                (self._in_files if is_long else self._in_logs).update(map(_word, _spellings(line)))

    def _add_secrets(self, name: str, value: str) -> None:
        # Messages get cut short, so the two ends of a key count too.
        ends = (end for key in keys_in(value) for end in (key[:_LONG], key[-_LONG:]))
        for secret in {*secrets_in(name, value), *ends}:
            for text in _spellings(secret) if secret[2:] and not TRIVIAL.fullmatch(secret) else ():
                if len(secret) < _SHORT:
                    self._in_files.add(_word(text))
                elif NUMBER.fullmatch(secret):
                    self._everywhere.add(_word(text))
                else:  # CACHE_KEY=default must not rename test_default.
                    self._everywhere.add(_word(text) if secret.isalpha() else _pattern(text))
                    self._in_files.add(_pattern(text))

    def text(self, text: str) -> str:
        """Return a message as it may be stored."""
        return _masked(text, self._in_logs)

    def name(self, name: str) -> str:
        """Return the name of a test, a metric or a step as it may be stored."""
        return _masked(name, self._everywhere)

    def stream(self) -> Stream:
        """Return what hides the values in one program's output."""
        return Stream({*self._in_logs, *_IN_ANY_URL})

    def hide_in(self, folder: Path) -> None:
        """Hide the secrets in the files that a step wrote, since users share a run's folder."""
        if self._in_files:
            masking.mask_tree(folder, self._in_files, self._everywhere)


def _masked(text: str, patterns: Collection[Pattern]) -> str:
    stream = Stream(patterns)
    data = stream.feed(text.encode(errors="surrogatepass")) + stream.flush()
    return data.decode(errors="replace") if stream.has_masked else text


def _is_commonplace(value: str) -> bool:
    """Tell whether a value is under four characters, or a word or a number of under eight."""
    is_plain = value.isalpha() or NUMBER.fullmatch(value)
    return len(value) < (8 if is_plain else 4)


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


def _after_name(name: str, between: bytes, value: bytes) -> Pattern:
    start = os.fsencode(name)
    before = re.escape(start) + _starts_a_word(start) + between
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
