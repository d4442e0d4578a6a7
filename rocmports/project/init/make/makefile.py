"""Finds in a Makefile's text the variables that it offers, and their values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rocmports.project.init.sources import text_of

NAMES_HIP = re.compile(r"(?i)hip|hipcc|rocm|amd|amdgpu")
NAMES_TARGETS = re.compile(
    r"(?i)(?!.*(?:CUDA|NV|CPU|HOST|SUPPORTED|FLAG))"
    r"(?:(?:\w+_)?(?:GPU|HIP|ROCM|AMD)?(?:ARCH(?:S|ITECTURES?)?|GFX\w*)|\w*(?:GPU|HIP)_TARGETS?)"
)
_SWITCH = re.compile(r"(?i)(?:(?:USE|WITH|ENABLE|HAVE|BUILD)_)?(?:HIP|ROCM)(?:_ENABLED?)?")
_NOT_THE_USERS = re.compile(r"MAKE\w*|OS|UNAME\w*|SHELL")
_OFF = ("0", "no", "off", "false", "n")
_REFERENCE = r"\$[({](\w+)[)}]"
_INCLUDE = re.compile(rf"(?m)^\s*-?include\s+(?!/)(?=\S*[./])([\w./-]*){_REFERENCE}([\w.-]*)\s*$")


@dataclass(frozen=True)
class Makefile:
    folder: Path
    names: list[str]
    """Its own, and those of the files that it includes."""

    @cached_property
    def _text(self) -> str:
        text = "\n".join(text_of(self.folder / name) for name in self.names)
        return re.sub(r"(?m)#.*", "", text)

    @cached_property
    def consulted(self) -> list[str]:
        """The variables that it reads."""
        found = re.findall(rf"{_REFERENCE}|\bifn?def\s+(\w+)", self._text)
        names = dict.fromkeys(used or tested for used, tested in found)
        return [name for name in names if not _NOT_THE_USERS.fullmatch(name)]

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """The values that it tells apart for each variable, with those that name HIP first."""
        found: dict[str, dict[str, None]] = {}
        for name, value in (*self._compared(), *self._included()):
            if name in self.consulted:
                found.setdefault(name, {})[value] = None
        return {
            name: sorted(values, key=lambda value: not NAMES_HIP.fullmatch(value))
            for name, values in found.items()
        }

    @property
    def in_included_names(self) -> list[str]:
        """The variables that are part of the name of a file that it includes."""
        return [name for _, name, _ in _INCLUDE.findall(self._text)]

    def hip_switches(self) -> Iterator[tuple[str, str]]:
        """Yield each variable and value whose words say that it turns HIP on."""
        for name in filter(_SWITCH.fullmatch, self.consulted):
            on = (value for value in self.choices.get(name, []) if value.lower() not in _OFF)
            yield name, next(on, "1")
        for name, values in self.choices.items():
            yield from ((name, value) for value in values if NAMES_HIP.fullmatch(value))

    def _compared(self) -> Iterator[tuple[str, str]]:
        for condition in re.findall(r"\bifn?eq\b(.*)", self._text):
            if len(names := re.findall(_REFERENCE, condition)) == 1 and "/" not in condition:
                rest = re.sub(rf"{_REFERENCE}|\$\([\w-]+", " ", condition)
                if not re.search(r"\$\((?:shell|wildcard|origin)", condition):
                    yield from ((names[0], value) for value in re.findall(r"\w[\w.+-]*", rest))

    def _included(self) -> Iterator[tuple[str, str]]:
        for before, name, after in _INCLUDE.findall(self._text):
            for path in sorted(self.folder.glob(f"{before}*{after}")):
                value = path.name.removeprefix(before.rpartition("/")[2]).removesuffix(after)
                yield name, value
