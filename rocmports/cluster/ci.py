"""A plan's parts as the jobs of GitHub Actions or GitLab CI."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rocmports.cluster import planfile
from rocmports.cluster.planfile import Matrix, Part
from rocmports.errors import BadInput

CPU = "cpu"
GITHUB_JOBS = 256 - 2
"""GitHub's limit for one run, less the jobs that plan and merge."""
Runners = Mapping[str, Sequence[str]]
"""Labels by GPU target, and under `cpu` those for the jobs that need no GPU."""


def _batches(parts: Sequence[Part], runners: Runners, size: int) -> list[list[Part]]:
    by_runner: dict[tuple[str, ...], list[Part]] = {}
    for part in parts:
        by_runner.setdefault(tuple(runners.get(part.gfx or CPU, ())), []).append(part)
    return [same[at : at + size] for same in by_runner.values() for at in range(0, len(same), size)]


def github(matrix: Matrix, runners: Runners) -> dict[str, list[dict[str, Any]]]:
    """The `include` lists of the two matrices. Over the limit, a job takes several suites."""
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

    def job(parts: Sequence[Part]) -> dict[str, Any]:
        first, needed = parts[0], list(dict.fromkeys(part.build for part in parts))
        return {
            "name": first.name + f"+{len(parts) - 1}" * (len(parts) > 1),
            "parts": ",".join(part.name for part in parts),
            "runner": list(runners.get(first.gfx or CPU, ["ubuntu-latest"])),
            # A pattern for actions/download-artifact.
            "builds": needed[0] if len(needed) == 1 else "{" + ",".join(needed) + "}",
        }

    return {"builds": [job([part]) for part in builds], "suites": list(map(job, batches))}


def gitlab(matrix: Matrix, runners: Runners, folder: Path) -> dict[str, Any]:
    """A child pipeline. `folder` is the plan's, from the root of the checkout."""

    def job(stage: str, words: Sequence[str], gfx: str, keep: Sequence[Path]) -> dict[str, Any]:
        tags = runners.get(gfx or CPU)
        return {
            "stage": stage,
            **({"tags": list(tags)} if tags else {}),
            "when": "always",  # A build that failed in part still serves its other suites.
            "script": [f"$ROCM_PORTS {shlex.join(words)}"],
            "artifacts": {"when": "always", "paths": [str(path) for path in keep]},
        }

    pipeline: dict[str, Any] = {
        "stages": ["build", "test", "merge"],
        "variables": {"ROCM_PORTS": "rocm-ports", "PLAN_JOB": "plan"},
    }
    for part in matrix.parts:
        words = ["matrix.run", str(folder), "--part", part.name]
        keep = [planfile.results(folder, part.name)]
        if part.build:
            pipeline[part.name] = job("test", words, part.gfx, keep) | {"needs": [part.build]}
        else:
            keep += [planfile.builds(folder, part.name), folder / planfile.NAME]
            needs = [{"pipeline": "$PLAN_PIPELINE", "job": "$PLAN_JOB"}]
            pipeline[part.name] = job("build", words, "", keep) | {"needs": needs}
    # With no `needs`, of which a job may have only 50, it gets every earlier stage's artifacts.
    merge = job(
        "merge", ["matrix.merge", str(folder)], "", [folder, Path("dist"), Path("lib_package")]
    )
    merge["artifacts"]["exclude"] = [f"{folder}/builds/**/*", f"{folder}/parts/*/out/**/*"]
    merge["artifacts"]["reports"] = {"junit": str(folder / "junit.xml")}
    return pipeline | {"merge": merge}
