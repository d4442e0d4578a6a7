"""Drafts the port of .hip files that have no build file."""

import re
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.project.init import packages, sources
from rocmports.project.init.draft import (
    NO_BUNDLE,
    Answers,
    Draft,
    Place,
    bundle,
    listed,
    literal,
    release_of,
    suites,
)
from rocmports.project.init.workloads import Workload
from rocmports.scheduler.runner import Observer

_MAIN = re.compile(r"\bmain\s*\(")


def draft(place: Place, answers: Answers, settings: Settings, observer: Observer) -> Draft:
    if answers:
        raise BadInput("--set is for a project with CMake or make, and this has neither.")
    every = sorted(place.folder.glob("*.hip"))
    main = next((path for path in every if sources.mention(_MAIN, [path])), every[0])
    parts: list[Path] = [main, *(p for p in every if p != main and not sources.mention(_MAIN, [p]))]
    paths = [f"./{path.relative_to(place.top).as_posix()}" for path in parts]
    lines = [f"build: {{run: [{listed(['hipcc', *paths, '-o', main.stem])}]}}"]
    workload, name = Workload(main.stem, sources.with_headers(parts)), literal(main.stem)
    if workload.demands_arguments:
        lines += [*suites([]), NO_BUNDLE]
    else:
        lines += suites([workload.suite("gpu", f"./{name}")])
        lines += bundle([name], workload.arguments, workload.may_abort)
    needed = packages.for_files(sources.outside_headers(parts), release_of(settings))
    return Draft("HIP", place.name, lines, packages=needed, notes=list(workload.notes()))
