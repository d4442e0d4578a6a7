"""Writes a plan together with the jobs that run it on GitHub Actions or GitLab."""

import json
import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import yaml

from rocmports.cluster import flags, planfile, planning, sources, split
from rocmports.cluster.planfile import Matrix, Part
from rocmports.config import file
from rocmports.errors import BadInput
from rocmports.plan.planner import Plan
from rocmports.plan.steps import Image, walk
from rocmports.run import preview
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system import files, own_files

CPU = "cpu"
HOSTED = {"linux": "ubuntu-latest", "windows": "windows-2022"}
"""GitHub's runners. The newest Visual Studio's headers clash with those of older ROCms."""
GITHUB_JOBS = 256 - 2
"""GitHub's limit for one run, less the jobs that plan and merge."""
LONGEST_JOB = 5 * 24 * 60
"""GitHub's limit for a job on the user's own runner, in minutes."""
MARGIN = 30
"""The minutes that a job gets for its checkout and its artifacts."""
Runners = Mapping[str, Sequence[str]]
"""Labels by GPU target, and under `cpu` those for the jobs that need no GPU."""


class GithubJob(TypedDict):
    name: str
    parts: str
    runner: list[str]
    minutes: int
    builds: str
    """A pattern for actions/download-artifact."""


def time_limits(matrix: Matrix, plan: Plan, gpu_wait: float) -> dict[str, int]:
    """Return each part's limit in minutes, which is long enough for all its steps' own limits.

    The CI systems' defaults would stop a long build, and leave no record of it.
    """
    cells, limits = {cell.id: cell for cell in plan.cells}, {}
    for part in matrix.parts:
        own = [cells[id] for id in part.cells]
        steps = list(walk(step for cell in own for step in cell.steps))
        if part.build:  # Its build has done the rest, but it may have to make the images again.
            done = {step.key for step in split.preparation(own) if not isinstance(step, Image)}
            steps = [step for step in steps if step.key not in done]
        elif not part.gpus:
            steps = [step for step in steps if not split.gpus_of(step)]
        seconds = sum(step.timeout + (gpu_wait if split.gpus_of(step) else 0) for step in steps)
        limits[part.name] = math.ceil(min(LONGEST_JOB, MARGIN + seconds / 60))
    return limits


def _batches(parts: Sequence[Part], runners: Runners, size: int) -> list[list[Part]]:
    by_runner: dict[tuple[str, ...], list[Part]] = {}
    for part in parts:
        by_runner.setdefault(tuple(runners.get(part.gfx or CPU, ())), []).append(part)
    return [same[at : at + size] for same in by_runner.values() for at in range(0, len(same), size)]


def github(
    matrix: Matrix, runners: Runners, minutes: Mapping[str, int]
) -> dict[str, list[GithubJob]]:
    """Return the two matrices' `include` lists. Over the limit, a job takes several suites."""
    builds = [part for part in matrix.parts if not part.build]
    suites = [part for part in matrix.parts if part.build]
    for size in range(1, len(suites) + 2):
        if len(builds) + len(batches := _batches(suites, runners, size)) <= GITHUB_JOBS:
            break
    else:
        raise BadInput(
            f"{len(builds)} builds and their suites do not fit GitHub's 256 jobs. "
            "Divide the matrix between workflows with --select."
        )

    def job(parts: Sequence[Part]) -> GithubJob:
        first, needed = parts[0], list(dict.fromkeys(part.build for part in parts))
        return {
            "name": f"{first.name}+{len(parts) - 1}" if len(parts) > 1 else first.name,
            "parts": ",".join(part.name for part in parts),
            "runner": list(runners.get(first.gfx or CPU, [HOSTED[matrix.system]])),
            "minutes": min(LONGEST_JOB, sum(minutes[part.name] for part in parts)),
            "builds": needed[0] if len(needed) == 1 else "{" + ",".join(needed) + "}",
        }

    return {"builds": [job([part]) for part in builds], "suites": list(map(job, batches))}


def gitlab(
    matrix: Matrix,
    runners: Runners,
    minutes: Mapping[str, int],
    folder: Path,
    merging: Sequence[str] = (),
) -> dict[str, object]:
    """Return a child pipeline. `folder` is the plan's, from the root of the checkout.

    `merging` are the tags of the Linux runner that merges the results.
    """

    def job(stage: str, script: str, tags: Sequence[str], **artifacts: object) -> dict[str, object]:
        return {
            "stage": stage,
            **({"tags": list(tags)} if tags else {}),
            "when": "always",  # A build that failed in part still serves its other suites.
            "script": [script],
            "artifacts": {"when": "always", **artifacts},
        }

    pipeline: dict[str, object] = {
        "stages": ["build", "test", "merge"],
        "variables": {"ROCM_PORTS": "rocm-ports", "PLAN_JOB": "plan"},
    }
    for part in matrix.parts:
        tags = runners.get(part.gfx or CPU, ())
        if matrix.system == "windows" and not tags:
            raise BadInput("GitLab needs a tag for Windows. Pass --runner windows-cpu=TAG.")
        script = _script(matrix.system, "matrix.run", str(folder), "--part", part.name)
        keep = [planfile.results(folder, part.name)]
        if not part.build:
            keep += [planfile.builds(folder, part.name), folder / planfile.NAME]
        pipeline[part.name] = {
            **job("test" if part.build else "build", script, tags, paths=list(map(str, keep))),
            "needs": [part.build or {"pipeline": "$PLAN_PIPELINE", "job": "$PLAN_JOB"}],
            "timeout": f"{minutes[part.name]} minutes",
        }
    # With no `needs`, of which a job may have only 50, it gets every earlier stage's artifacts.
    pipeline["merge"] = job(
        "merge",
        _script("linux", "matrix.merge", str(folder)),
        merging,
        paths=[str(folder), "dist", "lib_package"],
        exclude=[f"{folder}/builds/**/*", f"{folder}/parts/*/out/**/*"],
        reports={"junit": str(folder / "junit.xml")},
    )
    return pipeline


def _script(system: str, *words: str) -> str:
    if system != "windows":
        return f"$ROCM_PORTS {shlex.join(words)}"
    # PowerShell also takes typographic quotes for quotes.
    escaped = (re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) for word in words)
    return "& $ROCM_PORTS " + " ".join(f"'{word}'" for word in escaped)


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
        if not folder.exists():
            own_files.make_folder(folder.parent)
            folder.mkdir()
            files.keep_out_of_git(folder)
        elif not _holds_a_plan(folder):
            names = *planfile.OWN_NAMES, self.path.name
            if taken := [folder / name for name in names if (folder / name).exists()]:
                raise BadInput(f"the plan would overwrite {taken[0]}. Pass another --folder.")
        planfile.save(folder, self.matrix)
        own_files.declare(self.path)
        files.write_text(self.path, self.text)


def _holds_a_plan(folder: Path) -> bool:
    try:
        planfile.load(folder)
    except BadInput:
        return False
    return True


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
    minutes = time_limits(matrix, plan, settings.gpu_wait)
    folder = settings[flags.FOLDER] or file.here() / "runs" / "matrix"
    jobs: Mapping[str, object]
    if settings[flags.CI] == "github":
        jobs = github(matrix, runners, minutes)
        path, text = folder / "github.json", json.dumps(jobs, indent=2) + "\n"
    elif file.here() not in folder.parents or settings[flags.GITHUB_OUTPUT]:
        raise BadInput("GitLab needs a --folder below the current one, and no --github-output.")
    else:
        below = folder.relative_to(file.here())
        jobs = gitlab(matrix, runners, minutes, below, every.get(CPU, ()))
        path, text = folder / "gitlab-ci.yml", yaml.safe_dump(jobs, sort_keys=False, width=1000)
    placement = {
        part.name: "runner: " + ",".join(runners.get(part.gfx or CPU, ["any"]))
        for part in matrix.parts
    }
    shown = planning.MatrixPreview(preview.of_plan(plan, settings), matrix, placement)
    if not settings.dry_run:
        matrix = sources.pinned(matrix, plan, selection, observer)
    return Export(matrix=matrix, jobs=jobs, path=path, text=text, preview=shown)
