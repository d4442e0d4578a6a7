"""Drafts the port of a .hip file that has no build file."""

from rocmports.config.settings import Settings
from rocmports.project.init import programs
from rocmports.project.init.draft import Answers, Draft, Place, bundle, gpu_suite, listed, suites
from rocmports.scheduler.runner import Observer
from rocmports.text import read_text


def draft(place: Place, answers: Answers, settings: Settings, observer: Observer) -> Draft:
    source = min(place.folder.glob("*.hip"))
    path = source.relative_to(place.top).as_posix()
    lines = [
        f"build: {{run: [{listed(['hipcc', f'./{path}', '-o', source.stem])}]}}",
        *suites([gpu_suite("gpu", "run", listed([f"./{source.stem}"]))]),
        *bundle([source.stem], [], bool(programs.ABORTS.search(read_text(source)))),
    ]
    return Draft("HIP", place.name, lines)
