"""The table of ROCm's libraries, and the library that a name, a file or a CMake package stands for.

`Release.packages_of` says what installs one, and `missing.remedy` what to tell a user who lacks it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from rocmports import yamlfile
from rocmports.errors import unknown


@dataclass(frozen=True, kw_only=True)
class Library:
    """A row of libraries.yaml, which describes the fields."""

    title: str
    """Its name as AMD writes it, such as rocFFT."""
    cmake: tuple[str, ...] = ()
    sonames: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    packages: Mapping[str, tuple[str, ...]] = field(compare=False)
    """By the keys of `Release.choose`. An empty entry says that such a release has none."""

    @property
    def name(self) -> str:
        """Its name as a port's `packages` have it, such as rocfft."""
        return self.title.lower()


@cache
def _file() -> Any:
    return yamlfile.load(Path(__file__).with_name("libraries.yaml"))


def _row(title: str, row: Mapping[str, Any]) -> Library:
    def names(listed: Any) -> tuple[str, ...]:
        return () if listed == "none" else tuple(map(str, listed))

    packages = {str(key): names(listed) for key, listed in row["packages"].items()}
    files = {key: names(listed) for key, listed in row.items() if key != "packages"}
    return Library(title=str(title), packages=packages, **files)


@cache
def table() -> tuple[Library, ...]:
    """Return all of ROCm's libraries."""
    return tuple(_row(title, row) for title, row in _file()["libraries"].items())


def in_every_image() -> Mapping[str, Sequence[str]]:
    """Return what a release's own image holds, as a table for `Release.collect`."""
    return dict(_file()["in_every_image"])


def maths() -> Mapping[str, Sequence[str]]:
    """Return what the layer of maths libraries holds, as a table for `Release.collect`."""
    return dict(_file()["maths"])


def _first(found: Iterable[Library]) -> Library | None:
    return next(iter(found), None)


def by_name(name: str) -> Library | None:
    """Return the library of that name, in any case and with or without its - or _."""

    def plain(text: str) -> str:
        return text.lower().replace("-", "").replace("_", "")

    return _first(each for each in table() if plain(each.name) == plain(name))


def named(name: str) -> Library:
    """Return the library of that name, or raise `BadInput`."""
    if library := by_name(name):
        return library
    raise unknown("ROCm library", name.lower(), [each.name for each in table()])


def by_cmake_package(package: str) -> Library | None:
    """Return the library that `find_package` looks for under that name, in any case."""
    return _first(each for each in table() if package.lower() in map(str.lower, each.cmake))


def by_soname(soname: str) -> Library | None:
    """Return the library of a name or path such as librocfft, librocfft.so or librocfft.so.0."""
    stem = PurePosixPath(soname).name.partition(".so")[0]
    return _first(each for each in table() if stem in each.sonames)


def by_header(header: str) -> Library | None:
    """Return the library of a header as #include names it, such as thrust/sort.h."""
    folder = header.partition("/")[0] + "/" if "/" in header else ""
    return _first(each for name in (header, folder) for each in table() if name in each.headers)


def by_program(program: str) -> Library | None:
    """Return the library that brings a command, given its name or path."""
    return _first(each for each in table() if PurePosixPath(program).name in each.programs)
