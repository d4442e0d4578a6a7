"""What a project declared and looked for, from CMake's trace and cache. A failure has these too."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from rocmports.project.init.cmake.model import NOTES, Folders
from rocmports.text import read_text

_ENTRY = re.compile(r"(?m)^([\w.+-]+):([A-Z]+)=(.*)$")
_DOWNLOADS = re.compile(
    "fetchcontent_(makeavailable|populate)|externalproject_add|download_project"
)
_LOOKS_FOR_FILES = ("find_library", "find_path", "find_file")


@dataclass(frozen=True)
class Entry:
    """A variable of the cache."""

    type: str
    value: str

    @property
    def is_on(self) -> bool:
        return self.value.upper() in ("ON", "TRUE", "YES", "Y", "1")

    @property
    def is_missing(self) -> bool:
        return self.value.endswith("NOTFOUND")


@dataclass
class Search:
    """A call of find_package."""

    package: str
    arguments: list[str]
    in_one_loop: list[str]
    """The packages that a loop looks for in the same way."""
    then_downloads: bool = False
    """Whether the project began a download before it looked for another package."""


@dataclass
class Trace:
    cache: dict[str, Entry]
    files: dict[Path, None] = field(default_factory=dict)
    """The project's CMake files that were read, in order."""
    projects: list[str] = field(default_factory=list)
    """Their names, the top one first."""
    languages: set[str] = field(default_factory=set)
    declared: dict[str, str] = field(default_factory=dict)
    """The file that declares each option, from the top of the source."""
    values: dict[str, list[str]] = field(default_factory=dict)
    """The items of each variable that the project set or appended to."""
    tested: dict[str, None] = field(default_factory=dict)
    """The words of its conditions."""
    last_condition: list[str] = field(default_factory=list)
    """The words of the one before its first error."""
    searches: list[Search] = field(default_factory=list)
    wanted_files: dict[str, list[str]] = field(default_factory=dict)
    """The arguments of each find_library, find_path or find_file, by its variable."""
    last_loop: list[str] = field(default_factory=list)
    downloads: bool = False
    has_failed: bool = False

    @cached_property
    def text(self) -> str:
        """The text of `files` without comments. It also has the branches that were not taken."""
        whole = "\n".join(read_text(path) for path in self.files if path.is_file())
        return re.sub(r"(?m)^\s*#.*$", "", whole)

    def has_found(self, package: str) -> bool:
        folder = self.cache.get(f"{package}_DIR")
        by_module = f"FIND_PACKAGE_MESSAGE_DETAILS_{package}" in self.cache
        return by_module or bool(folder and folder.value and not folder.is_missing)

    def add_unreached_options(self) -> None:
        """After a failure, take in the options that the files declare plainly further on."""
        switches = re.findall(r'(?i)\boption\s*\(\s*(\w+)\s+"[^"]*"\s*(ON|OFF|)\s*\)', self.text)
        texts = re.findall(r'(?i)\bset\s*\(\s*(\w+)\s+"?(\w*)"?\s+CACHE\s+STRING', self.text)
        for kind, found in (("BOOL", switches), ("STRING", texts)):
            for name, value in found:
                self.cache.setdefault(name, Entry(kind, value))
                self.declared.setdefault(name, "")
        for name, values in re.findall(r"CACHE\s+(\w+)\s+PROPERTY\s+STRINGS([^)$]*)\)", self.text):
            listed = ";".join(re.findall(r"[\w.+-]+", values))
            self.cache.setdefault(f"{name}-STRINGS", Entry("INTERNAL", listed))

    def note(self, command: str, words: list[str], file: str) -> None:
        """Take in a command of one of the project's own files."""
        name, *rest = words
        if "option" in command or (command == "set" and "CACHE" in rest):
            self.declared.setdefault(name, file)
        elif command == "set":
            self.values[name] = rest
        elif command == "list" and name == "APPEND" and rest:
            self.values.setdefault(rest[0], []).extend(rest[1:])
        elif command in ("if", "elseif"):
            self.tested.update(dict.fromkeys(words))
            self.last_condition = self.last_condition if self.has_failed else words
        elif command == "foreach":
            self.last_loop = rest
        elif command == "message":
            self.has_failed |= name in ("FATAL_ERROR", "SEND_ERROR")
        elif command in ("project", "enable_language"):
            self.projects += [name] if command == "project" else []
            self.languages.update(rest if command == "project" else words)
        elif command in _LOOKS_FOR_FILES:
            self.wanted_files[name] = rest
        elif _DOWNLOADS.fullmatch(command) or (command, name) == ("file", "DOWNLOAD"):
            self.downloads = True
            for search in self.searches[-1:]:
                search.then_downloads = True


def read(build: Path, folders: Folders, *, is_whole: bool) -> Trace:
    cache = build / "CMakeCache.txt"
    entries = _ENTRY.findall(read_text(cache) if cache.exists() else "")
    trace = Trace({name: Entry(kind, value) for name, kind, value in entries})
    originals: dict[str, Path | None] = {}
    for file, command, words in _commands(build / NOTES / "trace.json"):
        if file not in originals:
            originals[file] = folders.own(file)
        if original := originals[file]:
            trace.files[original] = None
            trace.note(command, words, file.removeprefix(folders.source))
        # A package's own files look for those that it depends on.
        before_a_download = file.endswith("/FetchContent.cmake")
        if command == "find_package" and (original or before_a_download or "REQUIRED" in words):
            loop = trace.last_loop if words[0] in trace.last_loop and "REQUIRED" in words else []
            trace.searches.append(Search(words[0], words[1:], loop, before_a_download))
    if not is_whole:
        trace.add_unreached_options()
    return trace


def _commands(path: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the file, the name and the words of each command that has any."""
    if not path.exists():
        return
    with path.open(encoding="utf-8", errors="replace") as lines:
        for call in (json.loads(line) for line in lines if line.endswith("}\n")):
            if words := [word for each in call.get("args", []) for word in each.split(";") if word]:
                yield call["file"], call["cmd"].lower(), words
