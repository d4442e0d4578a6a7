"""Drafts the port of a CMake project."""

from collections.abc import Iterable, Iterator

from rocmports.config.settings import Settings
from rocmports.errors import Error
from rocmports.project.init import cmake_project, programs
from rocmports.project.init.cmake_project import CMakeProject
from rocmports.project.init.draft import (
    NO_BUNDLE,
    Answers,
    Draft,
    Place,
    bundle,
    gpu_suite,
    listed,
    suites,
)
from rocmports.scheduler.runner import Observer


def draft(place: Place, answers: Answers, settings: Settings, observer: Observer) -> Draft:
    """Configure until no switch is left to turn on, since one may bring further ones with it."""
    folder = place.folder
    switches: list[str] = []
    try:
        project = cmake_project.configure(folder, switches, settings, observer)
        while more := [name for name in project.switches if name not in switches]:
            switches += more
            project = cmake_project.configure(folder, switches, settings, observer)
    except Error as error:
        hint = "# suites: {gpu: {ctest: {}, gpu: true, emulate: true}}"
        template = [_cmake_build(switches), hint, NO_BUNDLE]
        return Draft("CMake", folder.name, template, str(error))
    lines = [_cmake_build(switches), *_cmake_suites_and_bundle(project)]
    return Draft("CMake", project.name, lines)


def _cmake_build(switches: Iterable[str]) -> str:
    options = ", ".join(f"{name}: ON" for name in switches)
    return f"build: {{cmake: {{{options}}}}}  # Options. ROCm's are set for you."


def _ctest_suites(project: CMakeProject) -> Iterator[str]:
    if programs.tests_may_use_the_gpu(project):
        yield "  cpu: {ctest: {skip-gpu-tests: true}}  # The tests that need no GPU."
        yield gpu_suite("gpu", "ctest", "{}") + "  # All tests."
    elif project.tested:
        yield "  cpu: {ctest: {}}  # No test seems to need a GPU."


def _cmake_suites_and_bundle(project: CMakeProject) -> list[str]:
    lines = list(_ctest_suites(project))
    if not (bundled := programs.to_bundle(project)):
        return [*suites(lines), NO_BUNDLE]
    first, names = bundled[0], [program.name for program in bundled]
    if (arguments := programs.gpu_arguments(first)) is None:
        lines.append(gpu_suite("program", "run", listed([f"./{first.path}"])))
    return [*suites(lines), *bundle(names, arguments or [], programs.may_abort(project, first))]
