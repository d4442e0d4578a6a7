"""Finds the project that `init` is meant for, and tells its kind."""

from collections.abc import Callable
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.project.init import cmake_port, loose_files, make_project, python_project
from rocmports.project.init.draft import Answers, Draft, Place
from rocmports.scheduler.runner import Observer

Drafter = Callable[[Place, Answers, Settings, Observer], Draft]


def drafter_for(folder: Path) -> Drafter | None:
    if python_project.is_package(folder):
        return python_project.draft
    if (folder / "CMakeLists.txt").is_file():
        return cmake_port.draft
    if make_project.makefile_in(folder):
        return make_project.draft
    return loose_files.draft if any(folder.glob("*.hip")) else None


def find(start: Path) -> tuple[Place, Drafter]:
    if not (drafter := drafter_for(start)):
        raise BadInput(
            f"{start} has no CMakeLists.txt, pyproject.toml, setup.py, Makefile or .hip file. "
            "Run init at the top of your project."
        )
    here = Path.cwd().resolve()
    return Place(here if start.is_relative_to(here) else start, start), drafter
