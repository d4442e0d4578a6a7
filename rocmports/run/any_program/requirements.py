"""Reads what --with names: wheels, requirements, and files of requirements."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from rocmports.archive.extract import names_in_zip
from rocmports.errors import BadInput

_WHEEL = re.compile(r"(?P<path>.+\.whl)(?P<extras>\[.*\])?")
_MODULE = re.compile(r"(\w+)(?:\.py|.*\.so)?")
_URL = re.compile(r"[a-z][a-z0-9+]*://\S+")


@dataclass
class Requirements:
    wheels: list[Path] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    """Files of requirements, which pip reads."""
    words: list[str] = field(default_factory=list)
    """pip's arguments for all the rest."""

    def __bool__(self) -> bool:
        return bool(self.wheels or self.files or self.words)

    @property
    def modules(self) -> list[str]:
        """The names that `wheels` offer for import. Tests are in some of them by mistake."""
        tops = (name.partition("/")[0] for wheel in self.wheels for name in names_in_zip(wheel))
        found = (_MODULE.fullmatch(top) for top in set(tops))
        return sorted({top[1] for top in found if top} - {"test", "tests", "conftest"})


def typed_path(text: str) -> Path:
    """As in a shell, the ~ of an unknown user stays as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def read(texts: Iterable[str]) -> Requirements:
    found = Requirements()
    for text in texts:
        _add(found, text)
    return found


def _existing(text: str) -> Path:
    path = typed_path(text)
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a very long word.
        raise BadInput(f"--with: {path} does not exist. Check the path.")
    return Path(os.path.abspath(path))  # noqa: PTH100 - A link keeps its name.


def _add(found: Requirements, text: str) -> None:
    if _URL.fullmatch(text):
        found.words.append(text)
    elif text.endswith((".txt", ".in")):
        found.files.append(_existing(text).resolve())
    elif (wheel := _WHEEL.fullmatch(text)) and not _URL.search(text):
        path = _existing(wheel["path"])
        try:
            name, *_ = parse_wheel_filename(path.name)
        except InvalidWheelFilename:
            raise BadInput(
                f"--with: pip cannot read the name {path.name}. Restore the name that it was "
                "built with, such as app-1.0-py3-none-any.whl."
            ) from None
        found.wheels.append(path)
        found.words += [name + wheel["extras"]] if wheel["extras"] else []
    else:
        try:
            Requirement(text)
        except InvalidRequirement:
            remedy = "Write a requirement such as 'numpy>=2', or name a .whl or .txt file."
            if os.path.exists(text):  # noqa: PTH110 - Path.exists raises for a very long word.
                remedy = f"Build it with `pip wheel --no-deps {text}`, and name that wheel."
            raise BadInput(f"--with: {text!r} is no wheel or requirement. {remedy}") from None
        found.words.append(text)
