"""Writes a first port and its workflow, never over a file that is there."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from rocmports.config import file
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.plan.placeholders import BEFORE_THE_BUILD
from rocmports.project import shapes
from rocmports.project.definition import CMAKE_OPTION
from rocmports.project.init import finding, workflow
from rocmports.project.init.draft import RELEASE, Answers, Draft, Place, Question, listed, scalar
from rocmports.project.loading import RESERVED
from rocmports.rocm import releases
from rocmports.scheduler.runner import Observer
from rocmports.system import files


@dataclass(frozen=True)
class Request:
    folder: Path | None
    """That of the project, if the user named one."""
    answers: Answers
    ci: str
    taken: Collection[str]
    """The names of tasks."""
    ask: Callable[[Question], str]
    """Returns the user's answer, or raises if nobody can give one."""


@dataclass(frozen=True)
class Written:
    files: list[Path]
    port: str = ""
    draft: Draft | None = None
    notes: Sequence[str] = ()
    """Sentences about the workflow."""


def init(request: Request, settings: Settings, observer: Observer) -> Written:
    """Write the settings file in the current folder, unless there is one, and any workflow."""
    _check(request.answers)
    existing = file.find()
    if existing and (request.folder or request.answers or not request.ci):
        raise BadInput(f"{existing} exists, and is left as it is. Add a port to it by hand.")
    path = existing or Path(file.NAME)
    if request.ci:
        _refuse_existing([workflow.path_for(path)], "Move it, or leave out --ci.")
    port, draft, texts = "", None, {}
    if not existing:
        names = settings.rocm or (RELEASE,)
        for name in names:
            releases.lookup(name, releases.table({}))
        on_host = settings.engine == "host" or settings.rocm_path or settings.system == "windows"
        # Unless a release is named, the host configures with the ROCm that it has.
        tried = settings.but(rocm=(settings.rocm if on_host else names)[:1] or None, gfx=None)
        place, draft = _draft(request, tried, observer)
        port = _id(draft.name, {*request.taken, *RESERVED})
        settings = settings.but(rocm=names, gfx=settings.texts.get("gfx") or draft.gfx or None)
        texts[path] = _settings(port, settings, place, draft)
    if request.ci:
        texts[workflow.path_for(path)] = workflow.text_for(path, settings)
    with ExitStack() as stack:  # No file appears until all are written.
        for path, text in texts.items():
            scratch = stack.enter_context(files.replacing(path))
            _refuse_existing([path], "Move it, and run init again.")
            scratch.write_text(text, encoding="utf-8")
    return Written([*texts], port, draft, [*workflow.notes(settings)] if request.ci else ())


def _check(answers: Answers) -> None:
    for name, value in answers.items():
        if not re.fullmatch(CMAKE_OPTION, name):
            raise BadInput(f"--set: {name!r} is not an option's name. Write one such as MODEL=hip.")
        shapes.with_known_placeholders(value, BEFORE_THE_BUILD)


def _refuse_existing(paths: Iterable[Path], remedy: str) -> None:
    for path in filter(os.path.lexists, paths):
        raise BadInput(f"{path} exists, and is left as it is. {remedy}")


def _draft(request: Request, settings: Settings, observer: Observer) -> tuple[Place, Draft]:
    folder, answers = request.folder, dict(request.answers)
    while True:
        try:
            place, drafter = finding.find(folder)
            return place, drafter(place, answers, settings, observer)
        except Question as question:
            if question.name:
                answers[question.name] = request.ask(question)
                _check(answers)
            else:
                folder = Path(request.ask(question)).resolve()


def _id(name: str, taken: Collection[str]) -> str:
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower())) or "project"
    return words if words[0].isalpha() and words not in {*taken, "null"} else f"my-{words}"


def _settings(port: str, settings: Settings, place: Place, draft: Draft) -> str:
    source = Path(os.path.relpath(place.top, file.here())).as_posix()
    names = json.dumps(settings.rocm[0] if len(settings.rocm) == 1 else settings.rocm)
    return (
        "# Settings for rocm-ports. `rocm-ports schema` describes every key.\n"
        f"rocm: {names}  # `rocm-ports rocm.list` shows the other releases.\n"
        + (f"gfx: {scalar(','.join(settings.texts['gfx']))}\n" if settings.gfx else "")
        + "ports:\n"
        f"  - id: {port}\n"
        f"    source: {source if re.fullmatch('[./]+', source) else scalar(source)}\n"
        f"    packages: {listed(draft.packages)}"
        "  # What the build needs, such as rocfft or libnuma-dev.\n"
    ) + "".join(f"    {line}\n" for line in draft.lines)
