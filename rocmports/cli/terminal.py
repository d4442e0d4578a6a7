"""The terminal: styled lines and tables with credentials hidden, and the progress of a run."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rocmports import text
from rocmports.scheduler.runner import Observer, StepResult
from rocmports.system.activity import Activity

if TYPE_CHECKING:
    from rocmports.cluster.slurm import SlurmJobs
    from rocmports.cluster.submit import Submission
import os

from rich.console import Console

STYLES = {
    "passed": "green",
    "done": "",
    "cached": "dim",
    "flaky": "yellow",
    "expected-failure": "yellow",
    "emulated": "blue",
    "rehearsed": "magenta",
    "not-run": "cyan",
    "unsupported": "dim",
}


def styled_outcome(name: str) -> Text:
    return Text(name, STYLES.get(name, "bold red"))


class Terminal:
    """Prints to standard output or, where that is kept for JSON, to standard error."""

    def __init__(self, *, json: bool = False, verbose: bool = False) -> None:
        self.verbose = verbose
        self.console = Console(markup=False, highlight=False, emoji=False, stderr=json)
        if not self.console.is_terminal and "COLUMNS" not in os.environ:
            self.console.width = 160

    def say(self, line: str, style: str = "") -> None:
        """Print one line. It is never folded, so that paths and commands can be copied."""
        self.say_pieces((line, style))

    def say_pieces(self, *pieces: tuple[str, str]) -> None:
        """Print one line whose pieces each have a style."""
        line = Text.assemble(*((text.shown(words), style) for words, style in pieces))
        self.console.print(line, soft_wrap=True)

    def say_table(self, table: RenderableType) -> None:
        """Print a table, without the spaces that would pad its lines."""
        for segments in self.console.render_lines(table, pad=False):
            line = Text.assemble(*((piece.text, piece.style or "") for piece in segments))
            line.rstrip()
            self.console.print(line, soft_wrap=True)

    def warn(self, line: str) -> None:
        self.say(f"Warning: {line}", "yellow")


class Progress(Observer):
    """Prints a line for each step that did something. A terminal also shows the running ones."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal, self._errors = terminal, Terminal(json=True)
        self._running: dict[Path, tuple[Activity, float]] = {}
        self._reused = 0

    def note(self, line: str) -> None:
        self._terminal.say(line)

    def warn(self, line: str) -> None:
        self._errors.warn(line)

    def started(self, activity: Activity) -> None:
        self._running[activity.log] = activity, time.monotonic()

    def finished(self, result: StepResult) -> None:
        if result.log:
            self._running.pop(result.log, None)
        if result.outcome == "reused" and not self._terminal.verbose:
            self._reused += 1
        elif result.log:
            # Only a cell can pass. A step that ended well may have been a rehearsal.
            outcome = {"passed": "done", "reused": "cached"}.get(result.outcome, result.outcome)
            name = text.printable(result.step.name)
            line = Text.assemble(styled_outcome(outcome), " " * (8 - len(outcome)))
            self._errors.console.print(line + f"{result.seconds:6.1f} s  {name}", soft_wrap=True)
        if result.status and not result.cause:  # The summary may be hours away.
            reason = text.printable(result.reason.partition("\n")[0][:500])
            self._errors.console.print(Text(f"{'':18}{reason}", "dim"), soft_wrap=True)

    def _lines(self) -> Iterator[tuple[str, Activity, str]]:
        for activity, began in list(self._running.values()):
            status = text.printable(text.clean(activity.status)).replace("\n", " ")
            if activity.total:
                status = f"{text.size(activity.done)} of {text.size(activity.total)}"
            yield f"{time.monotonic() - began:6.0f} s", activity, status

    def __rich__(self) -> RenderableType:
        table = Table.grid(padding=(0, 2), expand=True)
        for ratio in (None, None, None, 1):
            table.add_column(no_wrap=True, ratio=ratio)
        for seconds, activity, status in self._lines():
            bar = ProgressBar(activity.total or None, activity.done, width=12)
            table.add_row(seconds, Text(activity.name), bar, Text(status, "dim"))
        return table

    @contextmanager
    def running(self) -> Iterator[None]:
        self._reused = 0
        with self._showing_running_steps():
            yield
        if self._reused:
            self._errors.say(f"{'cached':18}{text.counted(self._reused, 'step')}", "dim")

    @contextmanager
    def _showing_running_steps(self) -> Iterator[None]:
        if sys.stderr.isatty():
            with Live(self, console=self._errors.console, transient=True, redirect_stdout=False):
                yield
            return
        over = threading.Event()

        def heartbeat() -> None:  # CI systems end jobs that stay silent.
            while not over.wait(30):
                for seconds, activity, status in self._lines():
                    self._errors.say(f"running {seconds}  {activity.name}: {status[:100]}")

        threading.Thread(target=heartbeat, daemon=True).start()
        try:
            yield
        finally:
            over.set()


def follow_slurm(terminal: Terminal, submission: "Submission") -> None:
    """Show Slurm's jobs until they have ended."""
    jobs = submission.jobs
    with Live(console=terminal.console, transient=True, redirect_stdout=False) as live:

        def changed(names: Sequence[str]) -> None:
            for name in names:
                job = jobs.by_part[name]
                if job.state != "COMPLETING":
                    terminal.say(f"{job.state.lower():9} {job.id:>8}  {name}  {job.where}".rstrip())
            live.update(_table_of_jobs(jobs, terminal.console.height))

        submission.wait(changed)


def _table_of_jobs(jobs: "SlurmJobs", height: int) -> Table:
    table = Table.grid(padding=(0, 2), expand=True)
    for ratio in (None, None, None, 1):
        table.add_column(no_wrap=True, ratio=ratio)
    active = sorted(jobs.active.items(), key=lambda item: item[1].state == "PENDING")
    for name, job in active[: max(1, height - 3)]:
        said = Text(text.tail(jobs.log(name), 1), "dim")
        table.add_row(job.state.lower(), Text(name), Text(job.where), said)
    table.add_row("", f"{len(jobs.by_part) - len(active)} of {len(jobs.by_part)} jobs have ended")
    return table
