"""The release table, and the release that a name or version stands for."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from rocmports import yamlfile
from rocmports.errors import BadInput, Unsupported, unknown
from rocmports.rocm import installed, libraries, targets, versions
from rocmports.rocm.libraries import Library
from rocmports.text import words

T = TypeVar("T")
DEFAULT = "7.2"
DEFAULT_ON_WINDOWS = "10.0"
GFX_ON_WINDOWS = "gfx1100"
"""The target on a machine with no GPU, where a release's own has no ROCm for Windows."""
CHANNEL_NAMES = ("amd-apt", "therock", "pip", "debian", "image", "installed")
FIRST_THEROCK = "7.9"
_HIP_NUMBERED_APART = "7.15"
APT_VERSIONS = (
    *("6.4.0", "6.4.1", "6.4.2", "6.4.3", "6.4.4", "7.0.0", "7.0.1", "7.0.2", "7.0.3"),
    *("7.1.0", "7.1.1", "7.2.0", "7.2.1", "7.2.2", "7.2.3", "7.2.4"),
)
"""What AMD's apt repository is known to hold."""


@dataclass(frozen=True, kw_only=True)
class Release:
    """A version of ROCm from one channel. Prefer `provides` to testing `channel`."""

    name: str
    channel: str
    version: str
    gfx: str = "gfx942"
    """The target on a machine with no GPU."""
    base: str = "ubuntu:24.04"
    """The image to start from; on the `image` channel, the one that holds ROCm."""
    packages: tuple[str, ...] = ()
    prefix: str = "/opt/rocm"
    url: str = ""
    """The apt repository, the tarballs' folder or the package index, if it is not AMD's."""
    key: str = ""
    """The address of the apt repository's key, if it is not AMD's."""
    suite: str = ""
    """The Debian suite that ROCm's packages come from, if it is not the base image's."""
    snapshot: str = ""
    """A moment at which Debian's archive held this version, such as 20261030T120000Z."""
    lacks: tuple[str, ...] = ()
    """ROCm libraries that the release lacks, beyond those that `provides` already knows of."""
    clang: str = ""
    """The compiler for CMake's HIP language, if `hipconfig` does not lead CMake to it."""
    targets: tuple[str, ...] = field(default=(), repr=False)
    """The targets for which its rocBLAS has kernels, if known. For information only."""

    @property
    def series(self) -> str:
        return versions.series(self.version)

    @property
    def distribution(self) -> bool:
        """Whether ROCm is a distribution's, under /usr, and not AMD's."""
        return installed.is_distribution(self.prefix)

    @property
    def row(self) -> str:
        """The key for this release in a port's data: 7.2 for 7.2.1, or 6.4-debian."""
        return f"{self.series}-debian" if self.distribution else self.series

    @property
    def supplied_by_user(self) -> bool:
        """Whether ROCm is in the user's own image or on the host, so that its system is unknown."""
        return self.channel in ("image", "installed")

    @property
    def has_source_tags(self) -> bool:
        """Whether the repositories of AMD's libraries have a tag rocm-X.Y.Z that matches it."""
        return not self.distribution and not versions.at_least(self.version, FIRST_THEROCK)

    def provides(self, library: str) -> bool:
        """Return whether one of ROCm's libraries, such as miopen, is available for this release."""
        row = libraries.named(library)
        return row.name not in self.lacks and self.choose(row.packages) != ()

    def packages_of(self, library: Library) -> tuple[str, ...] | None:
        # None if the release has no such library. Tarballs, wheels and the host bring their own,
        # and need no package. So does a user's image, unless its distribution has one.
        if library.name in self.lacks:
            return None
        if not self.provides(library.name) and not self.supplied_by_user:
            return None
        return () if self.channel == "installed" else self.choose(library.packages) or ()

    def holds(self, library: Library) -> bool:
        # Whether the release's image is known to have it without being asked.
        if self.supplied_by_user:
            return False
        packages = self.packages_of(library)
        is_in_row = bool(packages) and set(packages or ()) <= set(self.packages)
        return is_in_row or library.title in self.collect(libraries.in_every_image())

    def lack_of(self, absent: Sequence[Library]) -> str:
        # A sentence with no full stop, which names releases that have these.
        others = [
            row.name
            for row in _shipped().values()
            if row.name != self.name and all(row.provides(each.name) for each in absent)
        ]
        debians = [name for name in others if name.endswith("-debian")]
        instead = " or ".join([*debians[-1:], *([DEFAULT] if DEFAULT in others else [])])
        titles = " and no ".join(each.title for each in absent)
        return f"ROCm {self.name} has no {titles}; use {instead or 'another release'}"

    def apt_packages(self, names: Iterable[str]) -> list[str]:
        """Return `names` with each of ROCm's libraries replaced by its packages, without repeats.

        Raise `Unsupported` if the release has no such library.
        """
        packages: list[str] = []
        absent: list[Library] = []
        for name in names:
            if not (library := libraries.by_name(name)):
                packages.append(name)
            elif (found := self.packages_of(library)) is not None:
                packages += found
            elif library not in absent:
                absent.append(library)
        if absent:
            raise Unsupported(self.lack_of(absent))
        return list(dict.fromkeys(packages))

    def _data_keys(self) -> tuple[str, ...]:
        """Return the keys of a port's data that apply, from the most general to the most exact."""
        if self.distribution:
            return "all", "debian", self.row
        built_alike = ("therock",) if self.channel == "pip" else ()
        return "all", "amd", *built_alike, self.channel, self.row

    def choose(self, table: Mapping[str, T]) -> T | None:
        """Return the value in `table` whose key matches this release most exactly, or None.

        A key is `all`, a vendor (`amd` or `debian`), a channel of AMD's builds (`amd-apt`,
        `therock`, `pip`, `image` or `installed`), or a release such as 7.2 or 6.4-debian. `therock`
        applies to `pip` too, whose wheels hold the same build.
        """
        return next((table[key] for key in reversed(self._data_keys()) if key in table), None)

    def collect(self, table: Mapping[str, Sequence[T]]) -> list[T]:
        """Return the items of all lists that apply, such as packages. Keys are as in `choose`."""
        return [item for key in self._data_keys() for item in table.get(key, ())]


def _words(name: str, key: str, value: Any) -> tuple[str, ...]:
    items = words(value) if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise BadInput(f"'{key}' of release {name} must be a list of names.")
    return tuple(map(str, items))


def _targets(name: str, value: Any) -> tuple[str, ...]:
    """Return the targets that a row names, with each family's members in its place."""
    named = map(targets.parse, _words(name, "targets", value))
    return tuple(dict.fromkeys(gfx for each in named for gfx in targets.members(each)))


def _check_debian_keys(release: Release) -> None:
    from datetime import datetime

    name, suite, snapshot = release.name, release.suite, release.snapshot
    if (suite or snapshot) and release.channel != "debian":
        raise BadInput(f"release {name}: 'suite' and 'snapshot' need 'channel: debian'.")
    if suite and not re.fullmatch(r"[a-z][a-z0-9-]*", suite):
        raise BadInput(f"release {name}: {suite!r} is not a Debian suite such as experimental.")
    try:
        moment = "%Y%m%dT%H%M%SZ"
        if snapshot and datetime.strptime(snapshot, moment).strftime(moment) != snapshot:
            raise ValueError(snapshot)
    except ValueError:
        raise BadInput(
            f"release {name}: the snapshot {snapshot!r} is not a moment such as 20261030T120000Z."
        ) from None


def _row(name: str, row: Any) -> Release:
    row = dict(yamlfile.mapping(row, [each.name for each in fields(Release)[1:]], name))
    try:
        packages, lacks = (_words(name, key, row.pop(key, [])) for key in ("packages", "lacks"))
        served = _targets(name, row.pop("targets", []))
        if not all(isinstance(value, str) for value in row.values()):
            raise BadInput(f"release {name} holds a list or mapping where a value belongs.")
        if row.get("channel") not in CHANNEL_NAMES:
            raise unknown("channel", row.get("channel", ""), CHANNEL_NAMES)
        if row["channel"] in ("debian", "image") and "base" not in row:
            raise BadInput(f"release {name} needs 'base', the image to start from.")
        lacks = tuple(libraries.named(library).name for library in lacks)
        row = {"version": name.partition("-")[0], "gfx": Release.gfx} | row
        if row["channel"] == "debian":
            row.setdefault("prefix", installed.DISTRIBUTION_PREFIX)
        row = {key: str(value) for key, value in row.items()} | {"gfx": targets.parse(row["gfx"])}
        versions.order(row["version"])
        release = Release(
            name=versions.release_name(name), packages=packages, lacks=lacks, targets=served, **row
        )
        _check_debian_keys(release)
        return release
    except BadInput as error:
        raise yamlfile.located(name, error) from None


def _rows(data: Any) -> dict[str, Release]:
    if not isinstance(data, dict):
        raise yamlfile.located(
            data, "releases must be a mapping, such as '7.2.1: {channel: amd-apt}'."
        )
    rows = (_row(name, row) for name, row in data.items())
    return {row.name: row for row in rows}


@cache
def _shipped() -> dict[str, Release]:
    return _rows(yamlfile.load(Path(__file__).with_name("releases.yaml")))


def maths_packages(release: Release) -> list[str]:
    """Return the packages of the maths libraries that the release's own image leaves out."""
    names = release.collect(libraries.maths())
    return sorted(release.apt_packages(n for n in names if n.lower() not in release.lacks))


def table(sections: Mapping[str, Any]) -> dict[str, Release]:
    """Return the shipped rows, and then those of the user's settings file."""
    return _shipped() | _rows(sections.get("releases") or {})


def _refuse_other_numbering(name: str) -> None:
    """Refuse the numbers that AMD's tools print, and that are easily taken for ROCm's."""
    if hip := re.fullmatch(r"([0-9]+\.[0-9]+)\.[0-9]{4,}(?:-[0-9a-z]+)?", name):
        if not versions.at_least(hip[1], _HIP_NUMBERED_APART):
            raise BadInput(f"{name} is HIP's version of ROCm {hip[1]}. Pass --rocm {hip[1]}.")
        raise BadInput(f"{name} is HIP's version. ROCm's is in .info/version in its folder.")
    if re.fullmatch(r"(?:[23][0-9]\.[0-9]+|6\.1[0-9])(?:\.[0-9]+)*", name):
        raise BadInput(
            f"{name} is a version of the amdgpu driver. ROCm's is in .info/version in its folder."
        )


def lookup(name: str, rows: Mapping[str, Release]) -> Release:
    """Return a row, or any other version from the channel in which AMD publishes it.

    VERSION-pip is that version's wheels.
    """
    if name in rows:
        return rows[name]
    if name in ("latest", "nightly"):
        raise BadInput(f"{name} can only be given with --rocm.")
    number = name.removesuffix("-pip")
    _refuse_other_numbering(number)
    if not versions.is_version(number):
        raise unknown("ROCm release", name, [*rows, "latest", "nightly"])
    if number != name:  # 7.14-pip is the version that the row 7.14 stands for.
        return Release(name=name, channel="pip", version=lookup(number, rows).version)
    version = versions.with_patch(name)
    newer = versions.at_least(name, FIRST_THEROCK) or versions.order(name).is_prerelease
    return Release(name=name, channel="therock" if newer else "amd-apt", version=version)
