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
from rocmports.text import read_text

_WHEEL = re.compile(r"(?P<path>.+\.whl)(?P<extras>\[.*\])?")
_MODULE = re.compile(r"(\w+)(?:\.py|.*\.so)?")
_URL = re.compile(r"[a-z][a-z0-9+]*://\S+")
_OPTION = re.compile(r"(?P<name>(?<!\S)--[a-z-]+|^-[a-z])[\s=]*(?P<value>.*)")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_FOR_PIP = (
    *("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--trusted-host"),
    *("--pre", "--prefer-binary", "--only-binary", "--no-binary"),
)


@dataclass
class Requirements:
    wheels: list[Path] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """pip's arguments for all the rest."""

    def __bool__(self) -> bool:
        return bool(self.wheels or self.words)

    @property
    def modules(self) -> list[str]:
        """The names that `wheels` offer for import. Tests are in some of them by mistake."""
        tops = (name.partition("/")[0] for wheel in self.wheels for name in names_in_zip(wheel))
        found = (_MODULE.fullmatch(top) for top in set(tops))
        return sorted({top[1] for top in found if top} - {"test", "tests", "conftest"})


def read(texts: Iterable[str]) -> Requirements:
    found = Requirements()
    for text in texts:
        if text.endswith((".txt", ".in")) and not _URL.match(text):
            _add_file(found, Path(text).expanduser(), ())
        else:
            _add(found, text, "--with")
    return found


def _add(found: Requirements, text: str, where: str) -> None:
    if _URL.fullmatch(text):
        found.words.append(text)
    elif (wheel := _WHEEL.fullmatch(text)) and not _URL.search(text):
        path = Path(wheel["path"]).expanduser()
        if not path.is_file():
            raise BadInput(f"{where}: {path} does not exist. Check the path.")
        try:
            name, *_ = parse_wheel_filename(path.name)
        except InvalidWheelFilename:
            raise BadInput(
                f"{where}: pip cannot read the name {path.name}. Restore the name that it was "
                "built with, such as app-1.0-py3-none-any.whl."
            ) from None
        found.wheels.append(Path(os.path.abspath(path)))  # noqa: PTH100 - A link keeps its name.
        found.words += [name + wheel["extras"]] if wheel["extras"] else []
    else:
        try:
            Requirement(text)
        except InvalidRequirement:
            remedy = "Write a requirement such as 'numpy>=2', or name a .whl or .txt file."
            if os.path.exists(text):  # noqa: PTH110 - Path.exists raises for a very long word.
                remedy = f"Build it with `pip wheel --no-deps {text}`, and name that wheel."
            raise BadInput(f"{where}: {text!r} is no wheel or requirement. {remedy}") from None
        found.words.append(text)


def _add_file(found: Requirements, file: Path, including: tuple[Path, ...]) -> None:
    if not file.is_file():
        raise BadInput(f"--with: {file} does not exist. Check the path.")
    if file.resolve() in including:
        raise BadInput(f"{file} includes itself. Remove that line.")
    for written in re.sub(r"\\\r?\n", "", read_text(file)).splitlines():
        line = _COMMENT.sub("", written).strip()
        if not (option := _OPTION.search(line)):
            if line:
                _add(found, line, str(file))
        elif option["name"] in ("-r", "--requirement"):
            _add_file(found, file.parent / option["value"], (*including, file.resolve()))
        elif option["name"] in _FOR_PIP:
            found.words += filter(None, option.groups())
        else:
            raise BadInput(
                f"{file}: --with cannot follow {option['name']}. Give it a file that has only "
                "requirements, wheels, indexes and -r."
            )
