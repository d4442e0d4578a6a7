"""The tasks that work on any part of the matrix: run and fetch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rocmports.bundle.flags import OPTIONS as BUNDLE
from rocmports.cli.task import Invocation, Task, print_json, task, without
from rocmports.config import options as o
from rocmports.config.settings import Settings
from rocmports.plan.port import Entry
from rocmports.run.flags import COMPARISON, PORT, STAGE, run_options

if TYPE_CHECKING:
    from rocmports.run.selection import Selection

RESUME = o.value(
    "resume",
    "Finish the interrupted run in this folder, keeping its results so far.",
    o.existing,
    None,
)
RERUN = o.listed(
    "rerun",
    "Rerun the matrix entries that had these outcomes, such as failed,infra. "
    "They come from the latest run, or from the one that --resume names.",
    o.choice("failed", "infra", "blocked", "flaky", "not-run", "unexpected-pass"),
)
OF_RESULTS = (Settings.test, Settings.shard, Settings.baseline, *COMPARISON)
"""The options that narrow tests or compare their results."""
OF_TESTS = (*OF_RESULTS, Settings.sanitize, Settings.gpu_wait, *BUNDLE)
"""The options that do nothing for a task that runs no test and packs no bundle."""


def selected(invocation: Invocation) -> "Selection":
    """Return what --port and --stage select."""
    settings = invocation.settings
    return invocation.select_named(settings[PORT], settings[STAGE])


def print_plan(invocation: Invocation, selection: "Selection") -> int:
    from rocmports.cli.plan_output import show_plan
    from rocmports.run import preview

    show_plan(invocation, preview.of_selection(selection))
    return 0


def run_and_print(invocation: Invocation, selection: "Selection") -> int:
    """Run the cells, or in a dry run only print their plan. Return the exit status."""
    if invocation.settings.dry_run:
        return print_plan(invocation, selection)
    from rocmports.cli.run_output import conclude
    from rocmports.run.execution import run_selection

    return conclude(invocation, run_selection(selection, invocation.progress))


def _resume(invocation: Invocation) -> int:
    from rocmports.cli.run_output import conclude
    from rocmports.run import resume

    settings = invocation.settings
    left = resume.remainder(invocation.select(invocation.ports), settings[RESUME], settings[RERUN])
    if settings.dry_run and not left.is_empty:
        return print_plan(invocation, left.selection)
    return conclude(invocation, left.run(invocation.progress))


def tasks(ports: Sequence[Entry]) -> list[Task]:
    @task("run", PORT, STAGE, RESUME, RERUN, *run_options(ports))
    def run(invocation: Invocation) -> int:
        """Run any selection of ports, ROCm releases, GPU targets and suites."""
        if invocation.settings[RESUME] or invocation.settings[RERUN]:
            return _resume(invocation)
        return run_and_print(invocation, selected(invocation))

    unused = *OF_TESTS, Settings.gpu_policy, Settings.expected_failures

    @task("fetch", PORT, STAGE, *without(run_options(ports), *unused, Settings.incremental))
    def fetch(invocation: Invocation) -> int:
        """Fill the cache with a run's downloads, checkouts and images, for --offline."""
        from rocmports.run.unrecorded import fetch

        if invocation.settings.dry_run:
            return print_plan(invocation, selected(invocation))
        steps = fetch(selected(invocation), invocation.progress)
        invocation.terminal.say(
            f"{len(steps)} downloads, checkouts and images are ready for --offline."
        )
        if invocation.settings.json:
            print_json({"fetched": [step.name for step in steps]})
        return 0

    return [run, fetch]
