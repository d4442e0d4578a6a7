"""Writes a plan together with the jobs that run it on GitHub Actions or GitLab."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from rocmports.cluster import ci, flags, planfile, planning
from rocmports.cluster.planfile import Matrix
from rocmports.config import file
from rocmports.errors import BadInput
from rocmports.run import preview
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system import files


@dataclass(frozen=True, kw_only=True)
class Export:
    matrix: Matrix
    jobs: Mapping[str, object]
    path: Path
    """The file for the CI system, which stands beside the plan's."""
    text: str
    preview: planning.MatrixPreview

    def write(self) -> None:
        folder = self.path.parent
        if folder.is_file():
            raise BadInput(f"{folder} is not a folder. Pass another --folder.")
        if (folder / "parts").exists():
            raise BadInput(
                f"{folder} holds an earlier plan's results. Remove it, or pass --folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            files.keep_out_of_git(folder)
        planfile.save(folder, self.matrix)
        files.write_text(self.path, self.text)


def prepare(selection: Selection, observer: Observer) -> Export:
    """Plan the jobs. Nothing is written until `Export.write` is called."""
    settings = selection.settings
    every = {
        target: [label.strip() for label in labels.split(",") if label.strip()]
        for target, labels in planning.joined(settings[flags.RUNNER]).items()
    }
    start = flags.WINDOWS if settings.system == "windows" else ""
    runners = {key[len(start) :]: labels for key, labels in every.items() if key.startswith(start)}

    def lack(gfx: str, count: int) -> str:
        remedy = f"name one with --runner {start}{gfx}=LABEL"
        return "" if gfx in runners else f"no runner has {gfx}; {remedy}"

    matrix, plan = planning.make(selection, lack, observer, shared=False)
    minutes = ci.time_limits(matrix, plan, settings.gpu_wait)
    folder = settings[flags.FOLDER] or file.here() / "runs" / "matrix"
    jobs: Mapping[str, object]
    if settings[flags.CI] == "github":
        jobs = ci.github(matrix, runners, minutes)
        path, text = folder / "github.json", json.dumps(jobs, indent=2) + "\n"
    elif file.here() not in folder.parents or settings[flags.GITHUB_OUTPUT]:
        raise BadInput("GitLab needs a --folder below the current one, and no --github-output.")
    else:
        below = folder.relative_to(file.here())
        jobs = ci.gitlab(matrix, runners, minutes, below, every.get(ci.CPU, ()))
        path, text = folder / "gitlab-ci.yml", yaml.safe_dump(jobs, sort_keys=False, width=1000)
    placement = {
        part.name: "runner: " + ",".join(runners.get(part.gfx or ci.CPU, ["any"]))
        for part in matrix.parts
    }
    shown = planning.MatrixPreview(preview.of_plan(plan, settings), matrix, placement)
    return Export(matrix=matrix, jobs=jobs, path=path, text=text, preview=shown)
