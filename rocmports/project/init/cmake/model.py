"""The targets and tests of a configured project, from CMake's File API and from CTest."""

import json
import posixpath
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rocmports.project.init import sources
from rocmports.project.init.draft import Place, literal
from rocmports.text import read_text

Json = dict[str, Any]
"""An object as CMake's File API or CTest documents it."""
NOTES = "rocm-ports-init"
"""Where configure.cmake leaves its files, in the build folder."""
_COMPILES_HIP = re.compile(r"-x ?hip\b|--offload-arch|--amdgpu-target|--hip-link")
_BY_FIND_HIP = re.compile(r".*\.dir/(.*/|)[^/]*?_generated_([^/]+)\.o(?:bj)?")
"""FindHIP's object file, which stands in a target for the source that it names."""
_NOT_BY_ITSELF = re.compile("WILL_FAIL|FIXTURES_REQUIRED|DEPENDS|ENVIRONMENT.*|.*_EXPRESSION")
"""With these properties, a test's command alone need not succeed."""
_EXCUSES_ABSENT_FILES = {"WILL_FAIL", "FIXTURES_REQUIRED", "DEPENDS", "SKIP_RETURN_CODE"}
_NOT_YET_LISTED = re.compile(r"(.+)_NOT_BUILT(?:-\w+)?")
"""Until a program is built, this stands for the tests that GoogleTest or Catch2 will find in it."""


@dataclass(frozen=True)
class Folders:
    """The copy of the source and the build folder, by the names that CMake saw."""

    place: Place
    source: str
    build: str

    def absolute(self, path: str) -> str:
        """Return a path that starts from the project's folder, as the File API's do."""
        return posixpath.normpath(posixpath.join(self.source, self.place.subfolder, path))

    def own(self, path: str) -> Path | None:
        """Return the user's original of a file or folder, if it lies in the copy of the source."""
        path = f"{path if re.match('[A-Za-z]:/', path) else self.absolute(path)}/"
        inside = path.startswith(f"{self.source}/")
        return self.place.top / path.removeprefix(f"{self.source}/") if inside else None

    def word(self, text: str) -> str:
        """Return a word of a command as a port writes it."""
        return literal(text).replace(self.source, "{source}").replace(self.build, "{build}")


@dataclass(frozen=True, eq=False)
class Target:
    path: str
    """Its file's, without `.exe`, as a port writes it: `{build}/bin/app`."""
    folder: str
    """Where it is defined, from the project's folder."""
    is_program: bool
    installed: bool
    sources: tuple[Path, ...]
    """The user's files. For one that CMake generated, the headers that it includes."""
    include_folders: tuple[Path, ...]
    languages: frozenset[str]
    flags: str
    """Those of the compilers and the linker, with the definitions and libraries."""
    dependencies: tuple[str, ...]
    """Their keys in `Model.targets`."""

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def has_hip_flags(self) -> bool:
        return bool(_COMPILES_HIP.search(self.flags))


@dataclass(frozen=True)
class Test:
    name: str
    command: tuple[str, ...]
    """As a port writes it. Empty if only a build can tell."""
    stands_alone: bool
    """Whether the command should succeed with nothing but its arguments."""
    cwd: str = "{build}"
    needs_its_inputs: bool = True
    """False if another test may make them, or it may be meant to fail or skip."""

    @property
    def program(self) -> str:
        return self.command[0].removesuffix(".exe") if self.command else ""


@dataclass(frozen=True)
class Model:
    targets: dict[str, Target]
    """The programs and libraries that a plain build makes."""
    tests: list[Test]
    unbuilt_tests: list[str]
    """The names of further tests, whose programs a plain build does not make."""
    lacked_inputs: dict[str, str] = field(default_factory=dict)
    """The names of further tests, each with a file that it reads and that the source lacks."""

    @property
    def programs(self) -> list[Target]:
        """The project's own."""
        every = (target for target in self.targets.values() if target.is_program)
        return [target for target in every if not sources.VENDORED.search(f"{target.folder}/")]

    @property
    def compiles_hip(self) -> bool:
        return any("HIP" in t.languages or t.has_hip_flags for t in self.targets.values())

    def with_libraries(self, target: Target) -> list[Target]:
        found = [target]
        for each in found:
            needed = (self.targets.get(key) for key in each.dependencies)
            found += [other for other in needed if other and other not in found]
        return found

    def builds_the_same_as(self, other: "Model") -> bool:
        def outline(model: Model) -> set[object]:
            return {(t.path, t.sources, t.languages, t.flags) for t in model.targets.values()}

        return outline(self) == outline(other)


def read(build: Path, folders: Folders) -> Model:
    replies = build / ".cmake/api/v1/reply"
    index = _json(max(replies.glob("index-*.json")))["reply"]
    entries = _json(replies / index["codemodel-v2"]["jsonFile"])["configurations"][0]["targets"]
    graph = read_text(build / NOTES / "all.dot")
    targets, unbuilt, paths = {}, set(), {}
    for entry in entries:
        if "artifacts" in (described := _json(replies / entry["jsonFile"])):
            target = _target(described, build, folders)
            paths[entry["name"]] = target.path
            if f'{described["artifacts"][0]["path"]}"' in graph:
                targets[entry["id"]] = target
            else:
                unbuilt.add(target.path)
    tests = _tests(read_text(build / NOTES / "tests.json"), folders)
    tests = [_with_its_program(test, paths) for test in tests]
    return Model(
        targets=targets,
        tests=[test for test in tests if test.program not in unbuilt],
        unbuilt_tests=[test.name for test in tests if test.program in unbuilt],
    )


def _with_its_program(test: Test, paths: dict[str, str]) -> Test:
    named = _NOT_YET_LISTED.fullmatch(test.name)
    if named and named[1] in paths and not test.command:
        return replace(test, command=(paths[named[1]],), stands_alone=False, needs_its_inputs=False)
    return test


def _target(target: Json, build: Path, folders: Folders) -> Target:
    groups = target.get("compileGroups", [])
    pieces = [
        *(each["fragment"] for g in groups for each in g.get("compileCommandFragments", [])),
        *(f"-D{each['define']}" for g in groups for each in g.get("defines", [])),
        *(each["fragment"] for each in target.get("link", {}).get("commandFragments", [])),
    ]
    includes = (each["path"] for group in groups for each in group.get("includes", []))
    include_folders = tuple(dict.fromkeys(filter(None, map(folders.own, includes))))
    files: list[Path] = []
    for each in target["sources"]:
        name = each["path"]
        if made := _BY_FIND_HIP.fullmatch(name):
            name = posixpath.join(target["paths"]["source"], made[1], made[2])
        if name.startswith(f"{folders.build}/"):  # It goes with the build folder.
            generated = build / name.removeprefix(f"{folders.build}/")
            files += sources.included_from(generated, include_folders)
        elif original := folders.own(name):
            files.append(original)
    path = posixpath.join(folders.build, target["artifacts"][0]["path"])
    return Target(
        path=folders.word(path).removesuffix(".exe"),
        folder=target["paths"]["source"],
        is_program=target["type"] == "EXECUTABLE",
        installed="install" in target,
        sources=tuple(files),
        include_folders=include_folders,
        languages=frozenset(group["language"] for group in groups),
        flags=folders.word(" ".join(pieces)),
        dependencies=tuple(other["id"] for other in target.get("dependencies", [])),
    )


def _tests(listed: str, folders: Folders) -> list[Test]:
    if not listed.startswith("{"):  # CTest would have to run a program to find the tests.
        return [Test("", (), stands_alone=False)]
    tests = []
    for test in json.loads(listed)["tests"]:
        properties = {each["name"]: each["value"] for each in test.get("properties", [])}
        cwd = properties.get("WORKING_DIRECTORY", folders.build)
        command = tuple(_from_anywhere(word, cwd, folders) for word in test.get("command", []))
        if not properties.get("DISABLED"):
            stands_alone = not any(map(_NOT_BY_ITSELF.fullmatch, properties))
            needs_inputs = _EXCUSES_ABSENT_FILES.isdisjoint(properties)
            tests.append(Test(test["name"], command, stands_alone, folders.word(cwd), needs_inputs))
    return tests


def _from_anywhere(word: str, cwd: str, folders: Folders) -> str:
    """Return a test's word, with the whole path if it names a file of the source."""
    path = posixpath.join(cwd, word)
    original = folders.own(path)
    return folders.word(path if original and posixpath.isfile(original) else word)


def _json(path: Path) -> Any:
    return json.loads(read_text(path))
