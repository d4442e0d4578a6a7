"""Drafts the port of a Python package."""

from collections.abc import Iterator
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.project.init.draft import Answers, Draft, Place, gpu_suite, listed, suites
from rocmports.scheduler.runner import Observer


def is_package(folder: Path) -> bool:
    """A pyproject.toml may only hold the settings of a linter."""
    described = folder / "pyproject.toml"
    text = described.read_text("utf-8", errors="replace") if described.is_file() else ""
    return "[build-system]" in text or (folder / "setup.py").is_file()


def draft(place: Place, answers: Answers, settings: Settings, observer: Observer) -> Draft:
    return Draft("Python", place.name, list(_python(place.folder)))


def _python(folder: Path) -> Iterator[str]:
    yield 'build: {pip: ["{source}"], keep-wheels: true}  # The wheels go to dist/.'
    if tests := next((name for name in ("tests", "test") if (folder / name).is_dir()), None):
        suite = gpu_suite("gpu", "pytest", listed([tests]))
        yield from suites([f"{suite}  # After a clean install of the wheels."])
    else:
        yield "# suites: {gpu: {pytest: [tests], gpu: true, emulate: true}}"
