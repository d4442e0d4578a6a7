"""Guesses a CMake project's name, programs and tests from its files, without running CMake."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_TOKEN = re.compile(r'#\[\[.*?\]\]|#[^\n]*|"((?:[^"\\]|\\.)*)"|([()]|[^\s()"#]+)', re.S)
_USES_HIP = re.compile(r"hip/hip_runtime|__global__|hipblas|rocblas")
_LAUNCH = re.compile(r"<<<|hipLaunch\w*Kernel")
_FUNCTION = re.compile(
    r"\b(?!(?:if|for|while|switch|catch)\b)(\w+)\s*\([^;{}]{0,500}\)[\s\w]{0,40}\{"
)
_TURNS_ON = re.compile(r"(?:^|_)(?:HIP|ROCM|TESTS?|TESTING)$")
_TURNS_OFF = re.compile(r"(?:^|_)(?:NO|DISABLE|SKIP|WITHOUT|CUDA|NVIDIA)_")
_OTHERS_CODE = re.compile(r"(?i)(?:third|3rd)[-_]?party|extern(?:als?)?|vendor|deps")
_MOST_FILES = 500
_MOST_COMMANDS = 100_000
_DEEPEST = 40
Command = tuple[str, list[str]]


def commands(text: str) -> Iterator[Command]:
    """Yield each command's name, in lower case, with its arguments."""
    name, words, depth = "", list[str](), 0
    for token in _TOKEN.finditer(text):
        if token[2] == "(":
            depth += 1
        elif token[2] == ")" and depth:
            if not (depth := depth - 1):
                yield name, words
                words = []
        elif (word := token[1] if token[2] is None else token[2]) is not None:
            if depth:
                words.append(word)
            else:
                name = word.lower()


def _body(block: str, rest: Iterator[Command]) -> list[Command]:
    """Take the commands up to the end of a block that has just begun."""
    body, depth = [], 1
    for command in rest:
        if command[0] == block:
            depth += 1
        elif command[0] == f"end{block}":
            depth -= 1
        if not depth:
            break
        body.append(command)
    return body


def _texts(paths: Iterable[Path]) -> Iterator[str]:
    for path in paths:
        with suppress(OSError, ValueError):
            yield path.read_text("utf-8", errors="replace")


def _launchers(text: str) -> Iterator[str]:
    """Yield the names of the functions that launch a kernel in a source file."""
    for launch in _LAUNCH.finditer(text):
        yield from _FUNCTION.findall(text, max(0, launch.start() - 5000), launch.start())[-1:]


@dataclass
class Target:
    name: str
    """The name of its file."""
    is_program: bool
    sources: list[Path]
    in_test_folder: bool
    libraries: list[str] = field(default_factory=list)
    installed: bool = False

    @property
    def is_test(self) -> bool:
        return self.in_test_folder or re.search(r"test|check", self.name, re.I) is not None


@dataclass
class CMakeProject:
    top: Path
    name: str = ""
    targets: dict[str, Target] = field(default_factory=dict)
    tests: list[list[str]] = field(default_factory=list)
    """Each test's name, and then its command."""
    has_tests: bool = False
    switches: dict[str, str] = field(default_factory=dict)
    """Options that are off by default, and that turn on HIP or the tests."""
    _variables: dict[str, list[str]] = field(default_factory=dict)
    _read: set[Path] = field(default_factory=set)
    _functions: dict[str, tuple[list[str], list[Command]]] = field(default_factory=dict)
    """The parameters and the body of each function and macro."""
    _followed: int = 0

    def read(self, path: Path, folder: Path, depth: int = 0) -> None:
        """Follow a file whose relative paths start from `folder`."""
        with suppress(OSError, ValueError):  # Its name may be too long, or no name at all.
            path = path.resolve()
            if path not in self._read and len(self._read) < _MOST_FILES and path.is_file():
                self._read.add(path)
                self._follow(
                    list(commands(path.read_text("utf-8", errors="replace"))), folder, depth
                )

    def _follow(self, body: Sequence[Command], folder: Path, depth: int) -> None:
        """Follow loops, calls and other files. Every branch of an `if` is taken."""
        rest = iter(body)
        for command, written in rest:
            self._followed += 1
            if self._followed > _MOST_COMMANDS or depth > _DEEPEST:
                return
            self._variables |= {
                "CMAKE_CURRENT_SOURCE_DIR": [str(folder)],
                **{name: [str(self.top)] for name in ("PROJECT_SOURCE_DIR", "CMAKE_SOURCE_DIR")},
            }
            words = [part for word in written for part in self._expanded(word)][:1000]
            if command in self._functions:
                parameters, called = self._functions[command]
                self._variables |= {n: [w] for n, w in zip(parameters, words, strict=False)}
                self._variables |= {"ARGN": words[len(parameters) :], "ARGV": words}
                self._follow(called, folder, depth + 1)
            elif not words:
                continue
            elif command == "foreach":
                looped = _body(command, rest)
                for item in self._items(words[1:]):
                    self._variables[words[0]] = [item]
                    self._follow(looped, folder, depth + 1)
            elif command in ("function", "macro"):
                self._define(words[0].lower(), words[1:], _body(command, rest))
            elif command == "include":
                for path in (folder / words[0], self.top / "cmake" / f"{words[0]}.cmake"):
                    self.read(path, folder, depth + 1)
            elif command == "add_subdirectory":
                below = folder / words[0]
                names = Path(str(below).removeprefix(str(self.top))).parts
                if not any(map(_OTHERS_CODE.fullmatch, names)):
                    self.read(below / "CMakeLists.txt", below, depth + 1)
            else:
                self._note(command, words, folder)

    def _define(self, name: str, parameters: list[str], body: list[Command]) -> None:
        if name not in ("add_executable", "add_library", "add_test"):  # Wrappers keep the meaning.
            self._functions[name] = parameters, body

    def _items(self, words: Sequence[str]) -> list[str]:
        """Return what a foreach goes through. What cannot be known has a `$` in it."""
        if words[:1] == ["RANGE"]:
            return ["$"]
        items, are_lists = [], False
        for word in words:
            if word in ("IN", "ITEMS", "LISTS"):
                are_lists = word == "LISTS"
            else:
                items += self._variables.get(word, ["$"]) if are_lists else [word]
        return items or ["$"]

    def _expanded(self, word: str) -> list[str]:
        if whole := re.fullmatch(r"\$\{(\w+)\}", word):
            return self._variables.get(whole[1], [word])

        def value(found: re.Match[str]) -> str:
            return ";".join(self._variables.get(found[1], [found[0]]))

        return [re.sub(r"\$\{(\w+)\}", value, word)[:1000]]

    def _note(self, command: str, words: list[str], folder: Path) -> None:
        first, rest = words[0], words[1:]
        if command == "project":
            self.name = self.name or first
            self._variables |= {"PROJECT_NAME": [first], "CMAKE_PROJECT_NAME": [self.name]}
        elif command == "set":
            self._variables[first] = rest
        elif command in ("option", "cmake_dependent_option"):
            wanted = _TURNS_ON.search(first) and not _TURNS_OFF.search(first)
            is_on = {"ON", "TRUE"} & {word.upper() for word in rest[1:2]}
            if wanted and not is_on and re.fullmatch(r"\w+", first, re.A):
                self.switches[first] = "ON"
        elif command.removeprefix("hip_") in ("add_executable", "add_library"):
            self._add_target(first, command.endswith("executable"), rest, folder)
        elif command in (
            "add_test",
            "gtest_discover_tests",
            "gtest_add_tests",
            "catch_discover_tests",
        ):
            self.has_tests = True
            self.tests.append([word for word in words if word not in ("NAME", "COMMAND")])
        elif command == "install" and first == "TARGETS":
            for name in self.targets.keys() & rest:
                self.targets[name].installed = True
        elif target := self.targets.get(first):
            if command == "target_link_libraries":
                target.libraries += rest
            elif command == "target_sources":
                target.sources += [folder / word for word in rest]
            elif command == "set_target_properties" and "OUTPUT_NAME" in rest[:-1]:
                target.name = rest[rest.index("OUTPUT_NAME") + 1]

    def _add_target(self, name: str, is_program: bool, words: list[str], folder: Path) -> None:
        if "$" in name or {"IMPORTED", "ALIAS", "EXCLUDE_FROM_ALL"} & {*words}:
            return
        sources = [folder / word for word in words if "$" not in word]
        if len(sources) < len(words):  # A variable holds them, and they probably lie here.
            sources += sorted([*folder.glob("*.*"), *folder.glob("src/*.*")])
        in_test_folder = "test" in str(folder).removeprefix(str(self.top)).lower()
        self.targets[name] = Target(name, is_program, sources, in_test_folder)

    def _with_libraries(self, target: Target) -> list[Target]:
        found = [target]
        for each in found:
            linked = (self.targets.get(name.rpartition("::")[2]) for name in each.libraries)
            found += [other for other in linked if other and other not in found]
        return found

    def mentions(self, target: Target, pattern: re.Pattern[str]) -> bool:
        """Tell whether a source file of a target, or of one of its libraries, matches."""
        paths = (path for each in self._with_libraries(target) for path in each.sources)
        return any(map(pattern.search, _texts(paths)))

    def _seems_to_launch(self, program: Target) -> bool:
        """Tell whether a program launches a kernel, or calls a library's function that does."""
        paths = (path for each in self._with_libraries(program)[1:] for path in each.sources)
        launchers = {name for text in _texts(paths) for name in _launchers(text)}
        return any(
            _LAUNCH.search(text) or launchers.intersection(re.findall(r"\w+", text))
            for text in _texts(program.sources)
        )

    def programs(self) -> list[Target]:
        """Return the programs to ship, with one that uses the GPU first, or none if none does."""
        every = [target for target in self.targets.values() if target.is_program]
        on_gpu = [target for target in every if self.mentions(target, _USES_HIP)]
        on_gpu.sort(key=lambda target: not self._seems_to_launch(target))
        installed = [target for target in every if target.installed]
        for group in (installed, [target for target in every if not target.is_test], on_gpu[:1]):
            if any(target in on_gpu for target in group):
                return sorted(group, key=[*on_gpu, *every].index)
        return []

    def arguments_for(self, program: Target) -> list[str]:
        """Return the arguments of the test that seems likeliest to give a program GPU work."""
        names = [name for name, target in self.targets.items() if target is program]
        names += [f"$<TARGET_FILE:{names[0]}>", program.name]
        tests = [
            (test[0], [*_before_keywords(test[2:])])
            for test in self.tests
            if test[1:2] and test[1] in names
        ]

        def likelihood(test: tuple[str, list[str]]) -> tuple[bool, bool]:
            text = " ".join([test[0], *test[1]]).lower()
            return (
                not re.search(r"cpu|host|help|version|usage", text),
                bool(re.search(r"gpu|hip|device|rocm|kernel", text)),
            )

        unknown = re.compile(rf"\$|{re.escape(str(self.top))}")  # Builds run in another folder.
        usable = [test for test in tests if not any(map(unknown.search, test[1]))]
        best = max(usable, key=likelihood, default=None)
        return best[1] if best and likelihood(best)[0] else []


def _before_keywords(words: list[str]) -> Iterator[str]:
    for word in words:
        if word in ("WORKING_DIRECTORY", "CONFIGURATIONS", "COMMAND_EXPAND_LISTS"):
            return
        yield word


def read(top: Path) -> CMakeProject:
    project = CMakeProject(top)
    project.read(top / "CMakeLists.txt", top)
    return project
