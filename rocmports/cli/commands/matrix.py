"""The tasks that spread a matrix over many machines: those of Slurm, or of a CI system."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rocmports.cli.commands.run import selected
from rocmports.cli.task import (
    Invocation,
    Task,
    append_outputs,
    github_output_file,
    print_json,
    task,
    without,
)
from rocmports.cluster import flags as m
from rocmports.config import options as o
from rocmports.config.settings import Settings
from rocmports.plan.port import Entry
from rocmports.run.flags import COMPARISON, PORT, STAGE, run_options
from rocmports.text import counted

PLAN = o.positional("plan", "The folder that holds plan.json.", o.existing)
RESULTS = o.positional(
    "plan", "The folder that holds plan.json, or one that holds the runs of all shards.", o.existing
)
PART = o.listed("part", "The jobs to run, by their names in plan.json.", str)


def tasks(ports: Sequence[Entry]) -> list[Task]:
    shared = without(run_options(ports), Settings.incremental, Settings.shard)
    planning: list[o.Option[Any]] = [m.SHARDS, PORT, STAGE, *shared]
    return [
        task("matrix.export", m.CI, m.RUNNER, m.FOLDER, m.GITHUB_OUTPUT, *planning)(_export),
        task("matrix.submit", *m.SCHEDULING, m.GPUS, m.WAIT, m.RESUME, *planning)(_submit),
        task("matrix.run", PLAN, PART, *m.MACHINE)(_run),
        task("matrix.merge", RESULTS, Settings.out, Settings.baseline, *COMPARISON, Settings.json)(
            _merge
        ),
    ]


def _export(invocation: Invocation) -> int:
    """Write a plan, with a GitHub Actions matrix or a GitLab pipeline that runs it."""
    from rocmports.cli.plan_output import show_matrix
    from rocmports.cluster import export, planfile

    settings, terminal = invocation.settings, invocation.terminal
    made = export.prepare(selected(invocation), invocation.progress)
    if settings.dry_run:
        show_matrix(invocation, made.preview)
        return 0
    outputs = github_output_file() if settings[m.GITHUB_OUTPUT] else None
    made.write()
    if outputs:
        append_outputs(outputs, {name: json.dumps(jobs) for name, jobs in made.jobs.items()})
    matrix, path = made.matrix, made.path
    entries = counted(len(matrix.cells), "matrix entry", "matrix entries")
    terminal.say(f"{entries} in {counted(len(matrix.parts), 'job')}: {path}")
    if settings.json:
        plan, parts = path.with_name(planfile.NAME), [asdict(part) for part in matrix.parts]
        print_json({"plan": plan, "file": path, "parts": parts, "jobs": made.jobs})
    return 0


def _submit(invocation: Invocation) -> int:
    """Run the matrix on Slurm: each build once, then its suites on their GPUs."""
    from rocmports.cli.plan_output import show_matrix
    from rocmports.cli.terminal import follow_slurm
    from rocmports.cluster import submit
    from rocmports.run import command_lines

    settings, terminal = invocation.settings, invocation.terminal
    if earlier := settings[m.RESUME]:
        submission = submit.prepare_again(earlier, settings, invocation.ports)
    elif settings.dry_run:
        show_matrix(invocation, submit.dry_run(selected(invocation), invocation.progress))
        return 0
    else:
        submission = submit.prepare(selected(invocation), invocation.progress)
    jobs = submission.jobs
    with submission.cancelled_on_interrupt(invocation.progress):
        submission.submit(invocation.progress)
        if settings[m.WAIT]:
            follow_slurm(terminal, submission)
    if settings[m.WAIT]:
        return _print_merged(invocation, jobs.folder, submission.settings)
    terminal.say(f"When they have ended: {command_lines.for_shell()} matrix.merge {jobs.folder}")
    if settings.json:
        listed = [{"part": p.name, "id": jobs.by_part[p.name].id} for p in submission.parts]
        print_json({"run_dir": jobs.folder, "jobs": listed})
    return 0


def _run(invocation: Invocation) -> int:
    """Run some jobs of a plan. Each CI or Slurm job calls this."""
    from rocmports.cli.run_output import show_run
    from rocmports.cluster.part import joint_status, parts_named

    settings, terminal, results = invocation.settings, invocation.terminal, []
    for part in parts_named(settings[PLAN], settings[PART], invocation.ports, settings):
        result = part.run(invocation.progress)
        if result.run and result.run.record.cells:
            show_run(terminal, result.run.folder, result.run.record)
        results.append(result)
    return joint_status(results)


def _merge(invocation: Invocation) -> int:
    """Merge the jobs' or shards' results into one report. A missing result is a failure."""
    from rocmports.run.run_folder import folder_of

    return _print_merged(invocation, folder_of(invocation.settings[RESULTS]), invocation.settings)


def _print_merged(invocation: Invocation, folder: Path, settings: Settings) -> int:
    from rocmports.cli.run_output import conclude
    from rocmports.cluster import merge, shard_runs

    if runs := shard_runs.find(folder):
        return conclude(invocation, shard_runs.merge(folder, runs, settings))
    return conclude(invocation, merge.merge(folder, settings, invocation.progress))
