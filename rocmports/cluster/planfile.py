"""The plan file, and the folder around it that machines share or pass on.

plan.json       the settings, the cells, and the parts that they are divided into
builds/NAME/    what a build hands to its suites
parts/NAME/     one part's record and logs
run.json        the merged record, beside its reports
"""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rocmports.config import file, precedence
from rocmports.config.settings import HIDDEN, Settings
from rocmports.errors import BadInput, unknown
from rocmports.plan.port import Stage
from rocmports.results import record, report
from rocmports.system import files, own_files, stored

FORMAT = 1
NAME = "plan.json"
OWN_NAMES = NAME, "parts", "builds", record.NAME, *report.NAMES
"""What a plan, its jobs and its merge write in its folder."""


@dataclass(frozen=True, kw_only=True)
class Part:
    """One job's work. A build lists all cells that need it, and records those with no later job.

    On Windows each part both builds and runs its cells, and so it may have GPUs.
    """

    name: str
    cells: list[str]
    build: str = ""
    """The part that must come first; empty for a build."""
    gfx: str = ""
    gpus: int = 0
    shard: str = ""
    """K/N, if it runs only that part of its cells' tests."""


@dataclass(frozen=True, kw_only=True)
class Matrix:
    id: str
    """Marks the results, so that those of another plan are never merged in."""
    created: str
    tool_version: str
    shared: bool
    """Every job sees this folder and the cache, at the same paths."""
    root: str
    """The settings file's folder, or else the planner's. Paths below it move with the checkout."""
    ports: list[str]
    stage: Stage
    settings: dict[str, list[str]]
    releases: dict[str, object]
    default_gfx: str | None
    cells: list[str]
    workspaces: dict[str, str]
    """Each cell's build folder, so that containers see one path for it on every machine."""
    gpu_cells: list[str]
    unsupported: dict[str, str]
    unplaced: dict[str, str]
    """Cells whose GPU the scheduler lacks, with the reason. They are built, and not run."""
    parts: list[Part]
    commits: dict[str, str] = field(default_factory=dict)
    """The commit that each clone is held at, by the name of its step."""
    copies: dict[str, str] = field(default_factory=dict)
    """A digest of each source folder that was copied to the shared cache, by its path."""
    checkouts: dict[str, str] = field(default_factory=dict)
    """With no shared cache, a digest of the source folder of each `port/release`."""
    patches: str = ""
    """A digest of the files that --patch names."""

    def part(self, name: str) -> Part:
        parts = {part.name: part for part in self.parts}
        if name not in parts:
            raise unknown("job", name, parts)
        return parts[name]

    @property
    def system(self) -> str:
        """The operating system that the parts run on."""
        return self.settings.get("os", ["linux"])[-1].lower()

    @property
    def stored(self) -> dict[str, list[str]]:
        """The settings, with the paths that they have in the current folder."""

        def moved(text: str) -> str:
            below = not self.shared and Path(text).is_relative_to(self.root)
            return str(file.home() / Path(text).relative_to(self.root)) if below else text

        return {name: list(map(moved, texts)) for name, texts in self.settings.items()}

    def settings_for(self, own: Settings) -> Settings:
        """Rank a job's flags first, then the plan's settings, then its variables and file."""
        planned = {"os": ["linux"], **self.stored}
        if "source" not in {*own.flags, *precedence.without_credentials(planned)}:
            own = own.but(source=None)  # A plan that names no source is not given the job's.
        releases = self._releases(own.sections.get("releases") or {})
        own = Settings(own.texts, {**own.sections, "releases": releases}, own.names)
        settings = precedence.with_stored(own, planned, "plan")
        settings[Settings.env]  # A value that this machine lacks is refused now.
        return settings

    def _releases(self, own: Mapping[str, object]) -> dict[str, object]:
        """Return the user's release rows. One that held credentials comes from `own`."""
        secret = [name for name, row in self.releases.items() if HIDDEN.search(str(row))]
        if lost := [name for name in secret if name not in own]:
            raise BadInput(
                f"the plan's release {lost[0]} held credentials, which are not stored. "
                "Run this beside the settings file that defines it."
            )
        return self.releases | {name: own[name] for name in secret}


def results(folder: Path, name: str) -> Path:
    return folder / "parts" / name


def builds(folder: Path, name: str) -> Path:
    return folder / "builds" / name


def declare(folder: Path) -> None:
    """Keep a plan's files out of the source. CI may pass them on without their .gitignore."""
    for name in OWN_NAMES:
        own_files.declare(folder / name)


def save(folder: Path, matrix: Matrix) -> None:
    declare(folder)
    files.write_json(folder / NAME, {"version": FORMAT, **asdict(matrix)})


def load(folder: Path) -> Matrix:
    with stored.reading(folder / NAME, "plan file", FORMAT, "Make the plan again.") as document:
        matrix = stored.typed(document, Matrix)
        _check(matrix)
    return matrix


def _check(matrix: Matrix) -> None:
    names = [part.name for part in matrix.parts]
    for name in (*names, *matrix.workspaces.values()):  # They become folders, and shell words.
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._+-]*", name):
            raise ValueError(f"{name!r} is not a name")
    planned, known = set(matrix.cells), {"", *names}
    for part in matrix.parts:
        if part.build not in known or not planned.issuperset(part.cells):
            raise ValueError(f"{part.name} refers to what is not planned")
