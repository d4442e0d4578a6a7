"""Joins the results of a plan's parts into one run."""

from contextlib import suppress
from pathlib import Path

from rocmports.cluster import planfile, slurm
from rocmports.cluster.merge import merged
from rocmports.config import precedence
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Error
from rocmports.results import expected, outcomes
from rocmports.run import baseline, own_command, run_folder
from rocmports.run.run_folder import Run
from rocmports.scheduler.runner import Observer

_COMPARING = ("baseline", "threshold", "fail-on")


def merge(folder: Path, settings: Settings, observer: Observer) -> Run:
    matrix, jobs = planfile.load(folder), slurm.SlurmJobs.load(folder)
    with suppress(Error):  # The results may have been copied away from the cluster.
        jobs.refresh()
    record = merged(folder, matrix, jobs.endings(), settings.output)
    planned = Settings(matrix.stored)
    if "test" not in matrix.settings:
        with suppress(BadInput):  # A job that only merges need not have the checkout.
            record.warnings += expected.load(planned.expected_failures).unmatched(record.cells)
    outcomes.require_tests_of_run(record)
    run = Run(folder, record)
    run_folder.finish(run)
    if matrix.shared and any(cell.outcome == "infra" for cell in record.cells) and not jobs.active:
        program = own_command.for_shell()
        observer.note(f"To submit what was lost: {program} matrix.submit --resume {folder}")
    comparing = {name: texts for name, texts in planned.texts.items() if name in _COMPARING}
    return baseline.compared(run, precedence.with_fallbacks(settings, comparing))
