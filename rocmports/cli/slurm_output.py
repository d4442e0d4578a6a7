"""Shows Slurm's jobs until they have ended."""

from collections.abc import Sequence

from rich.live import Live
from rich.table import Table
from rich.text import Text

from rocmports import text
from rocmports.cli.terminal import Terminal
from rocmports.cluster.slurm import SlurmJobs
from rocmports.cluster.submit import Submission


def follow(terminal: Terminal, submission: Submission) -> None:
    jobs = submission.jobs
    with Live(console=terminal.console, transient=True, redirect_stdout=False) as live:

        def changed(names: Sequence[str]) -> None:
            for name in names:
                job = jobs.by_part[name]
                if job.state != "COMPLETING":
                    terminal.say(f"{job.state.lower():9} {job.id:>8}  {name}  {job.where}".rstrip())
            live.update(_table(jobs, terminal.console.height))

        submission.wait(changed)


def _table(jobs: SlurmJobs, height: int) -> Table:
    table = Table.grid(padding=(0, 2), expand=True)
    for ratio in (None, None, None, 1):
        table.add_column(no_wrap=True, ratio=ratio)
    active = sorted(jobs.active.items(), key=lambda item: item[1].state == "PENDING")
    for name, job in active[: max(1, height - 3)]:
        said = Text(text.tail(jobs.log(name), 1), "dim")
        table.add_row(job.state.lower(), Text(name), Text(job.where), said)
    table.add_row("", f"{len(jobs.by_part) - len(active)} of {len(jobs.by_part)} jobs have ended")
    return table
