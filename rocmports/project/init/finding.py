"""Finds the project that `init` is meant for, with its kind and the source that it needs."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from rocmports.config import file
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.project.init import loose_files, make_project, python_project, sources
from rocmports.project.init.cmake import port as cmake_port
from rocmports.project.init.draft import Answers, Draft, Place, Question
from rocmports.scheduler.runner import Observer
from rocmports.system.git import ask_git

Drafter = Callable[[Place, Answers, Settings, Observer], Draft]
_DEEPEST = 4
_FOR_HIP = re.compile(r"(?i)(?<![a-z])(?:hip(?:cc)?|rocm)(?![a-z])")
_STARTS_A_PROJECT = re.compile(r"(?im)^\s*project\s*\(")
_STANDS_ALONE = re.compile(r"(?im)^\s*cmake_minimum_required\s*\(")
_WAY_UP = re.compile(r"(?<![\w.])(?:\.\./)+\w[\w.+-]*")
_BUILDS = re.compile(r"(?im)hip|rocm|\$[({](?:MAKE|CXX|CC)\b|\bmake\b|^-?include\s")
"""In a Makefile, signs that it compiles or calls another."""
_GENERATED = re.compile("CMAKE generated file")


def find(named: Path | None) -> tuple[Place, Drafter]:
    """Return the project in the folder that the user named, or else the one nearest to this."""
    start = named or file.here()
    if not start.is_dir():
        raise BadInput(f"{start} is not a folder. Name the one that holds the build file.")
    repository = _repository_of(start)
    folder = _nearest(start, repository, is_named=bool(named))
    here = file.here()
    top = repository or (here if folder.is_relative_to(here) else folder)
    drafter = _drafter(folder) or loose_files.draft
    if drafter is cmake_port.draft:
        part = start if folder in start.parents else None
        drafter = partial(
            cmake_port.draft, part=part, has_package=python_project.is_package(folder)
        )
    return Place(_with_what_it_names(top, folder), folder), drafter


def _repository_of(folder: Path) -> Path | None:
    """Return the top of the folder's repository, unless that tracks only other things."""
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    if top and top != folder and not ask_git(folder, "ls-files"):
        is_new = ask_git(top, "ls-files") == "" and ask_git(folder, "check-ignore", ".") is None
        return top if is_new else None
    return top


def _with_what_it_names(top: Path, folder: Path) -> Path:
    """Return `top`, or the folder above it that also holds what the build files name with `..`."""
    for way in _WAY_UP.findall("\n".join(map(sources.text_of, _build_files(folder)))):
        if (named := folder / way).exists():
            common = Path(os.path.commonpath([top, named.resolve()]))
            is_too_much = Path.home().is_relative_to(common) or (top / ".git").exists()
            top = top if is_too_much else common
    return top


def _build_files(folder: Path) -> list[Path]:
    names = ("CMakeLists.txt", "pyproject.toml", "setup.py")
    paths = (*(folder / name for name in names), make_project.makefile_in(folder))
    return [path for path in paths if path and path.is_file()]


def _drafter(folder: Path) -> Drafter | None:
    lists = folder / "CMakeLists.txt"
    is_cmake_project = sources.mention(_STARTS_A_PROJECT, [lists])
    # Beside a CMake project, a Python package may only hold its scripts, or pack what CMake built.
    if python_project.is_package(folder) and (
        not is_cmake_project or python_project.builds_its_code(folder)
    ):
        return python_project.draft
    makefile = make_project.makefile_in(folder)
    if lists.is_file() and not (makefile and _compiles(makefile) and _needs_its_parent(folder)):
        return cmake_port.draft
    return make_project.draft if makefile else None


def _compiles(makefile: Path) -> bool:
    return sources.mention(_BUILDS, [makefile]) and not sources.mention(_GENERATED, [makefile])


def _needs_its_parent(folder: Path) -> bool:
    """Tell whether a folder's CMakeLists.txt only works as part of the one above it."""
    lists = [folder / "CMakeLists.txt"]
    is_whole = sources.mention(_STARTS_A_PROJECT, lists) and sources.mention(_STANDS_ALONE, lists)
    has_parent = any((parent / lists[0].name).is_file() for parent in folder.parents[:_DEEPEST])
    return has_parent and not is_whole


def _is_a_part(folder: Path) -> bool:
    return _drafter(folder) is cmake_port.draft and _needs_its_parent(folder)


def _is_a_project(folder: Path) -> bool:
    return bool(_drafter(folder)) and not _is_a_part(folder)


def _names_hip(folder: Path) -> bool:
    return sources.mention(_FOR_HIP, _build_files(folder)) or any(folder.glob("*.hip"))


def _below(folder: Path, depth: int = _DEEPEST) -> Iterator[Path]:
    """Yield the outermost projects in a folder's subfolders."""
    children = sorted(folder.iterdir()) if depth and os.access(folder, os.R_OK | os.X_OK) else []
    for child in children:
        if child.is_dir() and not child.is_symlink() and not sources.is_passed_over(child):
            yield from [child] if _is_a_project(child) else _below(child, depth - 1)


def _nearest(start: Path, repository: Path | None, *, is_named: bool) -> Path:
    has_loose_files = any(start.glob("*.hip"))
    if _is_a_project(start):
        # A Makefile at the top may only make the manual, or run a linter.
        may_be_other = _drafter(start) is make_project.draft and not is_named
        if may_be_other and not sources.mention(_BUILDS, _build_files(start)):
            return _the_one([*filter(_names_hip, _below(start))] or [start])
        return start
    if _is_a_part(start) or not is_named:
        parents = start.parents[: _DEEPEST if _is_a_part(start) else 0]
        if repository:
            parents = tuple(each for each in start.parents if each.is_relative_to(repository))
        if above := next(filter(_is_a_project, parents), None):
            return above
    if has_loose_files or _drafter(start):
        return start
    found = list(_below(start))
    if not found and repository and not is_named:
        found = list(_below(repository))
    found = found or sorted(
        {p.parent for p in sources.below(repository or start) if p.suffix == ".hip"}
    )
    if not found:
        raise BadInput(
            f"{start} has no CMakeLists.txt, pyproject.toml, setup.py, Makefile or .hip file, "
            "and nor have its subfolders. Run init in your project, or name its folder."
        )
    return _the_one([*filter(_names_hip, found)] or found)


def _the_one(folders: list[Path]) -> Path:
    if len(folders) == 1:
        return folders[0]
    names = [Path(os.path.relpath(folder, file.here())).as_posix() for folder in folders]
    names.sort(key=lambda name: not _FOR_HIP.search(name))
    raise Question("Several folders hold a project, and a port builds one.", "", names)
