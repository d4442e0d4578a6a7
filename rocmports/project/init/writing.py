"""Writes the settings file and the workflow, and never over a file that is there."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from rocmports.config import file
from rocmports.errors import BadInput
from rocmports.project.init import drafts
from rocmports.project.loading import RESERVED
from rocmports.rocm import releases

RELEASE = "7.2-debian"
"""The newest release that needs no server but Debian's."""
WORKFLOW = Path(".github/workflows/rocm.yml")


@dataclass(frozen=True)
class Written:
    files: list[Path]
    kind: str = ""
    """The kind of project, if a port was written."""
    port: str = ""


def init(release: str, ci: str, taken: Collection[str]) -> Written:
    """Write a port for the project in the current folder. `taken` are the names of tasks."""
    settings = file.find()
    texts = {WORKFLOW: Path(__file__).with_name("github.yml").read_text()} if ci else {}
    if settings and not texts:
        raise BadInput(f"{settings} exists, and is left as it is. Add a port to it by hand.")
    for path in texts:
        if path.is_symlink() or path.exists():
            raise BadInput(f"{path} exists, and is left as it is. Move it, or leave out --ci.")
    kind = port = ""
    if not settings:
        releases.lookup(release, releases.table({}))
        draft = drafts.of(Path.cwd())
        kind, port = draft.kind, _id(draft.name, {*taken, *RESERVED})
        texts = {Path(file.NAME): _settings(port, release, draft), **texts}
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as opened:
            opened.write(text)
    return Written(list(texts), kind, port)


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
