"""Drafts the port of a Python package, with the options of any CMake project inside it."""

import glob
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.project.init import packages, sources
from rocmports.project.init.cmake.configuring import Choices
from rocmports.project.init.cmake.learning import Learned, Learner
from rocmports.project.init.cmake.remedies import COMPILER
from rocmports.project.init.draft import (
    Answers,
    Draft,
    Place,
    gpu_suite,
    listed,
    literal,
    release_of,
    scalar,
    suites,
    table,
)
from rocmports.scheduler.runner import Observer

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_RUNS_CMAKE = re.compile(r"(?i)cmake|scikit.build|skbuild")
_HAS_EXTENSIONS = re.compile(r"(?i)Extension\b|\bext.modules|mesonpy")
_CLAIMS_EXTENSIONS = re.compile("has_ext_modules")
_EMPTY_EXTENSION = re.compile(r"Extension\([^(),]*,\s*(?:sources\s*=\s*)?\[\s*\]")
"""These two get a platform's tag for a wheel whose libraries something else has built."""
_FROM_PIP = ("python3-dev", "pybind11-dev", "nanobind-dev")
"""They stand in for what pip gives a build."""
_NO_SUITES = "# suites: {gpu: {pytest: [tests], gpu: true, emulate: true}}"


def is_package(folder: Path) -> bool:
    """A pyproject.toml may only hold the settings of a linter."""
    text = sources.text_of(folder / "pyproject.toml")
    return "[build-system]" in text or (folder / "setup.py").is_file()


def builds_its_code(folder: Path) -> bool:
    """Tell whether pip compiles something, and does not just pack what is there."""
    return _says(_RUNS_CMAKE, folder) or (
        _says(_HAS_EXTENSIONS, folder) and not _says(_EMPTY_EXTENSION, folder)
    )


def _says(pattern: re.Pattern[str], folder: Path) -> bool:
    """Tell whether a build file has a pattern outside its lines of comment."""
    texts = (re.sub(r"(?m)^\s*#.*", "", sources.text_of(path)) for path in _build_files(folder))
    return any(map(pattern.search, texts))


def _build_files(folder: Path) -> list[Path]:
    return [folder / "pyproject.toml", folder / "setup.py"]


def _table(folder: Path, *keys: str) -> dict[str, Any]:
    """Return a table of pyproject.toml, or an empty one."""
    path = folder / "pyproject.toml"
    try:
        table: Any = tomllib.loads(sources.text_of(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from None
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def draft(place: Place, answers: Answers, settings: Settings, observer: Observer) -> Draft:
    folder, notes = place.folder, []
    learned = _cmake_part(place, answers, settings, observer)
    needed = [name for name in learned.choices.packages if name not in _FROM_PIP]
    if not learned.model:
        needed += _included(folder, settings)
    if learned.problem and learned.could_run:
        notes.append(
            "Its CMake part could not be configured apart from pip, so options and packages may be "
            f"missing: {learned.problem}"
        )
    if (folder / "CMakeLists.txt").exists() and not _says(_RUNS_CMAKE, folder):
        notes.append(
            "Its build does not seem to run CMake, so the port ignores CMakeLists.txt. If the HIP "
            "code is built only there, replace the port's build with {cmake: {OPTION: VALUE}}."
        )
    source = "{source}" + (f"/{literal(place.subfolder)}" if folder != place.top else "")
    tests = _tests(folder)
    requires = f", requires: {listed(wanted)}" if (wanted := tests and _for_tests(folder)) else ""
    lines = [
        f"build: {{pip: [{scalar(source)}]{requires}, keep-wheels: true}}  # Wheels go to dist/."
    ]
    arguments = " ".join(_argument(name, value) for name, value in learned.choices.options.items())
    if env := {**learned.choices.env, **({"CMAKE_ARGS": arguments} if arguments else {})}:
        lines.insert(0, f"env: {table(env)}  # ROCm's own are set for you.")
    signs = (_RUNS_CMAKE, _HAS_EXTENSIONS, _CLAIMS_EXTENSIONS)
    has_binaries = any(_says(sign, folder) for sign in signs)
    if not (has_binaries or sources.mention(sources.USES_HIP, sources.below(folder))):
        lines.append("audit: false  # It compiles nothing, so its wheel has no GPU code to check.")
    if tests:
        cwd = f"cwd: {scalar(source)}" if folder != place.top else ""
        suite = gpu_suite("gpu", "pytest", listed(tests), cwd)
        lines += suites([f"{suite}  # After a clean install of the wheels."])
    else:
        lines.append(_NO_SUITES)
        notes.append("It has no tests for pytest.")
    return Draft(
        kind="Python",
        name=str(_table(folder, "project").get("name", place.name)),
        lines=lines,
        packages=list(dict.fromkeys(needed)),
        notes=[*learned.notes, *notes],
        problem="" if learned.could_run else learned.problem,
        gfx=learned.choices.gfx,
    )


def _argument(name: str, value: str) -> str:
    """Build backends split CMAKE_ARGS as a shell would."""
    return shlex.quote(word) if re.search(r"[\s'\"\\]", word := f"-D{name}={value}") else word


def _cmake_part(place: Place, answers: Answers, settings: Settings, observer: Observer) -> Learned:
    own = _table(place.folder, "tool", "scikit-build", "cmake")
    folder = (place.folder / str(own.get("source-dir", "."))).resolve()
    runs_cmake = _says(_RUNS_CMAKE, place.folder)
    if not (
        runs_cmake and folder.is_relative_to(place.top) and (folder / "CMakeLists.txt").exists()
    ):
        return Learned(Choices(options=answers))
    defined = _table(place.folder, "tool", "scikit-build", "cmake", "define").items()
    by_pip = {
        "SKBUILD": "2",
        "SKBUILD_PROJECT_NAME": "package",
        "SKBUILD_PROJECT_VERSION": "1.0",
        **({} if settings.system == "windows" else {COMPILER: "c++"}),
        **dict(re.findall(r"-D(\w+)=([^\s{}]+)", " ".join(map(str, own.get("args", []))))),
        **{name: literal(str(value)) for name, value in defined if not isinstance(value, dict)},
    }
    learner = Learner(replace(place, folder=folder), answers, settings, observer)
    learned = learner.learn(Choices(options=by_pip), with_tests=False)
    ours = {
        name: text for name, text in learned.choices.options.items() if by_pip.get(name) != text
    }
    return replace(learned, choices=replace(learned.choices, options=ours))


def _included(folder: Path, settings: Settings) -> list[str]:
    """Return the packages whose headers the sources for HIP include."""
    using = [path for path in sources.below(folder) if sources.mention(sources.USES_HIP, [path])]
    release = release_of(settings)
    headers = (name for name in sources.outside_headers(using) if packages.for_file(name, release))
    # Its include folders are not known, so it may hold a header anywhere.
    absent = (name for name in headers if not any(folder.rglob(glob.escape(name))))
    found = packages.for_files(absent, release)
    lacked = {library.name for library in packages.lacked_by(release, found)}
    return [name for name in found if name not in lacked]


def _tests(folder: Path) -> list[str]:
    """Return pytest's arguments, or none if there is no test."""
    named = _table(folder, "tool", "pytest", "ini_options").get("testpaths", [])
    own = sorted(child for child in folder.iterdir() if not sources.is_passed_over(child))
    groups = (
        [folder / name for name in (named.split() if isinstance(named, str) else named)],
        [folder / "tests", folder / "test"],
        [child for child in own if child.name not in ("build", "dist")],
    )
    for group in groups:
        if found := [path.relative_to(folder).as_posix() for path in group if _has_tests(path)]:
            return found
    return []


def _has_tests(path: Path) -> bool:
    patterns = ("test_*.py", "*_test.py")
    if path.is_file():
        return any(map(path.match, patterns))
    return any(any(path.rglob(pattern)) for pattern in patterns)


def _for_tests(folder: Path) -> list[str]:
    """Return what the tests require beside pytest, from their extra or dependency group."""
    groups = _table(folder, "dependency-groups") | _table(
        folder, "project", "optional-dependencies"
    )
    wanted: list[object] = next(
        (groups[name] for name in ("test", "tests", "testing") if name in groups), []
    )
    left_out = ("", "pytest", _table(folder, "project").get("name"))
    return [text for text in wanted if isinstance(text, str) and _name_in(text) not in left_out]


def _name_in(requirement: str) -> str:
    try:
        return Requirement(requirement).name
    except InvalidRequirement:
        return ""
