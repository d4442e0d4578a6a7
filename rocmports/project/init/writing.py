"""Writes a first port and its workflow, never over a file that is there."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from rocmports.config import file
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.project import shapes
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
    release: str
    """That of an explicit --rocm, or empty."""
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


def init(request: Request, settings: Settings, observer: Observer) -> Written:
    """Write the settings file in the current folder, unless there is one, and any workflow."""
    _check(request.answers)
    existing = file.find()
    if existing and not request.ci:
        raise BadInput(f"{existing} exists, and is left as it is. Add a port to it by hand.")
    path = existing or Path(file.NAME)
    release = request.release if existing else next(iter(settings.rocm), RELEASE)
    if not existing:
        releases.lookup(release, releases.table({}))
    texts = workflow.texts(path, release, settings) if request.ci else {}
    _refuse_existing(texts, "Move it, or leave out --ci.")
    port, draft = "", None
    if not existing:
        on_host = settings.engine == "host" or settings.rocm_path or settings.system == "windows"
        # Unless a release is named, the host configures with the ROCm that it has.
        place, draft = _draft(
            request, settings if on_host else settings.but(rocm=release), observer
        )
        port = _id(draft.name, {*request.taken, *RESERVED})
        texts = {path: _settings(port, release, place, draft), **texts}
    with ExitStack() as stack:  # No file appears until all are written.
        for path, text in texts.items():
            scratch = stack.enter_context(files.replacing(path))
            _refuse_existing([path], "Move it, and run init again.")
            scratch.write_text(text, encoding="utf-8")
    return Written(list(texts), port, draft)


def _check(answers: Answers) -> None:
    for name, value in answers.items():
        if not re.fullmatch(r"(?:\w|\{gfx\}|\{GFX\})(?:[\w.+-]|\{gfx\}|\{GFX\})*(:[A-Z]+)?", name):
            raise BadInput(f"--set: {name!r} is not an option's name. Write one such as MODEL=hip.")
        shapes.with_known_placeholders(value, shapes.BEFORE_THE_BUILD)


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


def _settings(port: str, release: str, place: Place, draft: Draft) -> str:
    source = Path(os.path.relpath(place.top, file.here())).as_posix()
    return (
        "# Settings for rocm-ports. `rocm-ports schema` describes every key.\n"
        f'rocm: "{release}"  # `rocm-ports rocm.list` shows the other releases.\n'
        + (f"gfx: {draft.gfx}\n" if draft.gfx else "")
        + "ports:\n"
        f"  - id: {port}\n"
        f"    source: {source if re.fullmatch('[./]+', source) else scalar(source)}\n"
        f"    packages: {listed(draft.packages)}"
        "  # What the build needs, such as rocfft or libnuma-dev.\n"
    ) + "".join(f"    {line}\n" for line in draft.lines)
