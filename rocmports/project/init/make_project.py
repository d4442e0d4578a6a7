"""Drafts the port of a project that make builds."""

import re
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.project.init.draft import NO_BUNDLE, Answers, Draft, Place, gpu_suite, listed, suites
from rocmports.scheduler.runner import Observer
from rocmports.text import read_text


def makefile_in(folder: Path) -> Path | None:
    paths = (folder / name for name in ("GNUmakefile", "makefile", "Makefile"))
    return next(filter(Path.is_file, paths), None)


def draft(place: Place, answers: Answers, settings: Settings, observer: Observer) -> Draft:
    makefile = makefile_in(place.folder)
    assert makefile
    make = ["make", *(["-C", place.subfolder] if place.folder != place.top else [])]
    make += [f"{name}={value}" for name, value in answers.items()]
    rule = re.search(r"(?m)^(test|check)\s*:", read_text(makefile))
    lines = [
        f"build: {{run: [{listed(make)}]}}  # hipcc gets the targets by itself.",
        *suites([gpu_suite("gpu", "run", listed([*make, rule[1]]))] if rule else []),
        NO_BUNDLE,
    ]
    return Draft("make", place.name, lines)
