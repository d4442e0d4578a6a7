"""Mirrors: those of `--mirror`, and those that this machine's apt and pip are set to use."""

import configparser
import os
import re
import string
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from rocmports.system import process
from rocmports.text import hide_credentials

_NAME_CHARACTERS = string.ascii_letters + string.digits + "-_."


def _ends_a_name(origin: str) -> bool:
    """Return whether FROM ends where a name does. One that ends in `-` or `:` is a plain prefix."""
    return origin[-1:].isalnum() or origin.endswith("/")


class Mirrors:
    """Applies `--mirror FROM=TO` to our own requests, to git, and to sed in an image.

    FROM may leave out its scheme. It matches whole names: github.com/ROCm, with or without a slash
    after it, matches github.com/ROCm/hip and never github.com/ROCmSoftwarePlatform.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._pairs = sorted(pairs, key=lambda pair: -len(pair[0].rstrip("/")))

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Yield each FROM with its TO, the longest FROM first."""
        return iter(self._pairs)

    def apply(self, url: str) -> str:
        """Return where `url`, or an image's name, is really fetched from."""
        for origin, mirror in self._pairs:
            start = origin.rstrip("/")
            for spelling in (url, url.partition("://")[2]):
                if spelling.startswith(start) and _may_follow(origin, spelling[len(start) :]):
                    return mirror.rstrip("/") + spelling[len(start) :]
        return url

    def for_git(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables to add to `env`, so that git applies the mirrors to submodules.

        git takes the longest prefix, whether or not a name ends there. So each way in which a
        name could go on gets a longer rule, which leads where that address belongs.
        """
        prefixes: list[str] = []
        for origin, _ in self._pairs:
            start = origin.rstrip("/")
            for scheme in [""] if "://" in origin else ["", "http://", "https://"]:
                prefixes += [scheme + start + more for more in ("", ".git", *_NAME_CHARACTERS)]
        own = env.get("GIT_CONFIG_COUNT", "")
        first = int(own) if own.isdecimal() else 0
        variables = {"GIT_CONFIG_COUNT": str(first + len(prefixes))}
        for number, prefix in enumerate(prefixes, first):
            variables[f"GIT_CONFIG_KEY_{number}"] = f"url.{self.apply(prefix)}.insteadOf"
            variables[f"GIT_CONFIG_VALUE_{number}"] = prefix
        return variables

    def for_sed(self) -> str:
        """Return a sed script that rewrites addresses. Mirrors with credentials are left out."""
        return "".join(f"{rule};t\n" for rule in self._sed_rules())

    def _sed_rules(self) -> Iterator[str]:
        for origin, mirror in self._pairs:
            if "://" not in mirror or hide_credentials(mirror) != mirror:
                continue
            pattern = re.sub(r"[\\#.*[^$]", r"\\\g<0>", origin.rstrip("/"))
            if "://" not in origin:
                pattern = f"[a-z]*://{pattern}"
            end = r"\(\(\.git\)\?\([/?[:space:]]\|$\)\)" if _ends_a_name(origin) else r"\(\)"
            replacement = re.sub(r"[\\#&]", r"\\\g<0>", mirror.rstrip("/"))
            yield rf"s#{pattern}{end}#{replacement}\1#g"


def _may_follow(origin: str, rest: str) -> bool:
    """Return whether FROM matches an address in which `rest` comes after it."""
    if not _ends_a_name(origin):
        return True
    rest = rest.removeprefix(".git")
    return not rest or rest[0] not in _NAME_CHARACTERS


def debian_archives() -> list[str]:
    """Return the addresses from which the host's apt has read Debian's main archive."""
    filters = "Origin: Debian", "Label: Debian"
    listed = process.ask("apt-get", "indextargets", "--format", "$(REPO_URI)", *filters) or ""
    found = (line.rstrip("/") for line in listed.splitlines())
    return [url for url in dict.fromkeys(found) if url.startswith(("http://", "https://"))]


def _pip_files() -> list[Path]:
    """Return pip's configuration files, each of which overrides those before it."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    own = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    folders = [*(Path(folder, "pip") for folder in shared), Path("/etc")]
    folders += [Path.home() / ".pip", own / "pip", Path(sys.prefix)]
    return [*(folder / "pip.conf" for folder in folders), *([Path(named)] if named else [])]


def pip_setting(name: str) -> str:
    """Return what `pip install` would take for a setting such as index-url, or an empty string."""
    if value := os.environ.get(f"PIP_{name.upper().replace('-', '_')}"):
        return value
    parser = configparser.RawConfigParser()
    for path in _pip_files():
        with suppress(configparser.Error, UnicodeError):  # pip itself reports a broken file.
            parser.read(path)
    spellings = name, name.replace("-", "_")
    places = ((section, key) for section in ("install", "global") for key in spellings)
    return next((parser.get(*place) for place in places if parser.has_option(*place)), "")
