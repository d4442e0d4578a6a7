"""Writes the settings file and the workflow, and never over a file that is there."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from rocmports.config import file
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.project.init import drafts
from rocmports.project.loading import RESERVED
from rocmports.rocm import releases
from rocmports.scheduler.runner import Observer

RELEASE = "7.2-debian"
"""The newest release that needs no server but Debian's."""
WORKFLOW = Path(".github/workflows/rocm.yml")


@dataclass(frozen=True)
class Written:
    files: list[Path]
    kind: str = ""
    """The kind of project, if a port was written."""
    port: str = ""
    problem: str = ""
    """Why the port is only a template, if it is."""


def init(settings: Settings, ci: str, taken: Collection[str], observer: Observer) -> Written:
    """Write a port for the project in the current folder. `taken` are the names of tasks."""
    existing = file.find()
    texts = {WORKFLOW: Path(__file__).with_name("github.yml").read_text()} if ci else {}
    if existing and not ci:
        raise BadInput(f"{existing} exists, and is left as it is. Add a port to it by hand.")
    if ci and (WORKFLOW.is_symlink() or WORKFLOW.exists()):
        raise BadInput(f"{WORKFLOW} exists, and is left as it is. Move it, or leave out --ci.")
    kind = port = problem = ""
    if not existing:
        release = next(iter(settings.rocm), RELEASE)
        releases.lookup(release, releases.table({}))
        on_host = settings.engine == "host" or settings.rocm_path or settings.system == "windows"
        # Unless a release is named, the host configures with the ROCm that it has.
        draft = drafts.of(Path.cwd(), settings if on_host else settings.but(rocm=release), observer)
        kind, port, problem = draft.kind, _id(draft.name, {*taken, *RESERVED}), draft.problem
        texts = {Path(file.NAME): _settings(port, release, draft), **texts}
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as opened:
            opened.write(text)
    return Written(list(texts), kind, port, problem)


def _id(name: str, taken: Collection[str]) -> str:
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower())) or "project"
    return words if words[0].isalpha() and words not in {*taken, "null"} else f"my-{words}"


def _settings(port: str, release: str, draft: drafts.Draft) -> str:
    return (
        "# Settings for rocm-ports. `rocm-ports schema` describes every key.\n"
        f'rocm: "{release}"  # `rocm-ports rocm.list` shows the other releases.\n'
        "ports:\n"
        f"  - id: {port}\n"
        "    source: .\n"
        "    packages: []  # What the build needs from apt, such as libnuma-dev.\n"
    ) + "".join(f"    {line}\n" for line in draft.lines)
