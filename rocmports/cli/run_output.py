"""Prints what a run found, and what changed against another."""

import shlex
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.table import Table
from rich.text import Text

from rocmports import text
from rocmports.cli.task import Invocation, print_json
from rocmports.cli.terminal import Terminal, styled_outcome
from rocmports.results import breaks, report
from rocmports.results import record as records
from rocmports.results.diff import Comparison, was_sanitized
from rocmports.results.model import NEEDS_GPU, CellResult, Record, split_id
from rocmports.results.page.sections import WRONG_RESULTS, function_names
from rocmports.results.report import shell
from rocmports.run import command_lines
from rocmports.run.run_folder import Run

MAX_DETAILED = 20
_SHOWN = 20
_KERNELS_SHOWN = 3
_OUTPUT_LINES = 25
_COLOURS = {"regressed": "red", "fixed": "green", "faster": "green", "added": "blue"}


def _detail(cell: CellResult) -> str:
    gpu = f"on an emulated GPU{' with the sanitizer' if was_sanitized(cell) else ''}"
    if cell.reason:
        is_untold = cell.gpu_kind == "emulated" and cell.outcome != "infra"
        return f"{gpu}: {cell.reason}" if is_untold else cell.reason
    count = sum(case.outcome != "skipped" for case in cell.cases)
    parts = [(count > 1 and cell.gpu_summary) or text.counted(count, "test")]
    parts += [gpu] if cell.gpu_kind == "emulated" else []
    parts += [f"{m.name} {m.values[-1]:.4g} {m.unit}".strip() for m in cell.metrics[:2] if m.values]
    return ", ".join(parts)


def _rows(record: Record) -> Iterator[tuple[str, CellResult]]:
    """Return the cells in order. Those that are unsupported for one reason share a row."""
    place = {id: index for index, id in enumerate(record.planned)}
    groups: dict[object, list[CellResult]] = {}
    for cell in sorted(record.cells, key=lambda cell: place.get(cell.id, 0)):
        alike = cell.id.rpartition("/")[0], cell.reason
        groups.setdefault(alike if cell.outcome == "unsupported" else cell.id, []).append(cell)
    for first, *others in groups.values():
        yield f"{first.id} +{len(others)}" if others else first.id, first


def _time(cell: CellResult) -> str:
    """Return the suite's time. One that never started has none, whatever was built for it."""
    started = cell.outcome not in ("not-run", "unsupported", "blocked")
    return f"{cell.seconds:.1f} s" if started and cell.seconds >= 0.05 else ""


def _own_output(cell: CellResult) -> list[str] | None:
    """Return what the test in the cell's reason printed, or None if the log says more."""
    failed = (case for case in cell.cases if case.outcome == "failed")
    if not (test := next((c for c in failed if cell.reason.startswith(f"{c.name}: ")), None)):
        return None
    lines = test.message.strip().splitlines()[1:]  # The first is in the reason.
    # Tests that were skipped for want of a GPU fill the log with failures that do not count.
    if lines or any(case.message == NEEDS_GPU for case in cell.cases):
        return [line[:500] for line in lines[-_OUTPUT_LINES:]]
    return None


def _some_ended_badly(record: Record) -> bool:
    """Tell whether a program was rehearsed, and then exited with an error, aborted or waited."""
    return any(c.outcome == "rehearsed" and c.rehearsal.get("ending") for c in record.cells)


def show_run(terminal: Terminal, folder: Path, record: Record) -> None:
    """Print the table of cells, then what went wrong, and last the summary."""
    say = terminal.say
    terminal.console.print()
    terminal.say_table(_table_of_cells(record))
    if _some_ended_badly(record):
        say(f"\n{WRONG_RESULTS}", "dim")
    _show_failures(terminal, folder, record)
    say("")
    _show_products(terminal, record)
    for warning in record.warnings:
        terminal.warn(warning)
    say(f"Report: {folder / 'report.html'}")
    if record.status:
        say(record.summary, "bold red")
    else:  # Green is for passes, and neither a rehearsal nor an emulation is one.
        passed = any(cell.ran and cell.gpu_kind != "emulated" for cell in record.cells)
        say(record.summary, "bold green" if passed else "bold")


def _table_of_cells(record: Record) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in ("entry", "outcome", "ROCm", "time"):
        table.add_column(heading, no_wrap=True, justify="right" if heading == "time" else "left")
    table.add_column("", overflow="fold")
    for name, cell in _rows(record):
        said = _detail(cell)  # A remedy comes last.
        detail = Text(
            text.printable(said if len(said) <= 400 else f"{said[:280]} ... {said[-115:]}")
        )
        outcome = styled_outcome(cell.outcome)
        table.add_row(Text(name), outcome, cell.rocm_version, _time(cell), detail)
    return table


def _show_failures(terminal: Terminal, folder: Path, record: Record) -> None:
    say = terminal.say
    shown: set[str] = set()
    for cell, *others in breaks.grouped(cell for cell in record.cells if cell.status)[
        :MAX_DETAILED
    ]:
        say(f"\n{cell.id} {cell.outcome}: {cell.reason}", "bold red")
        lines = _own_output(cell)
        if lines is None and cell.log and cell.log not in shown:
            lines = (cell.excerpt or text.tail(folder / cell.log, _OUTPUT_LINES)).splitlines()
            shown.add(cell.log)
        for line in lines or ():
            say(f"  | {line}", "dim")
        if others:
            say(f"  it also stops: {text.abridged([other.id for other in others])}")
        for case in [case for case in cell.cases if case.outcome == "failed"][1:10]:
            say(f"  also failed: {case.name}")
        for case in [case for case in cell.cases if case.outcome == "infra"][:10]:
            say(f"  cannot be emulated: {case.name}")
        if cell.gpu_summary:
            say(f"  {cell.gpu_summary}")
        if cell.log:
            say(f"  log:    {folder / cell.log}")
        if cell.repeat:
            say(f"  repeat: {shell(cell.repeat_failed)}")
        if cell.shell:
            say(f"  shell:  {shell(cell.shell)}")
    if any(cell.status and cell.repeat for cell in record.cells):
        say(f"\n{_where_to_repeat(record)}", "dim")


def _show_products(terminal: Terminal, record: Record) -> None:
    for path, archive in {str(a["path"]): a for c in record.cells for a in c.archives}.items():
        if "withheld" in archive:
            terminal.say(f"Not published: {archive.get('destination')}", "yellow")
            terminal.say(f"  Reason: {archive['withheld']}.\n  It is at {path}")
            if glibc := archive.get("glibc"):
                terminal.say(f"  Needs glibc {glibc} or later.")
            if glibc := archive.get("glibc_to_link"):
                terminal.say(f"  A program that links its libraries needs glibc {glibc} or later.")
            continue
        terminal.say(f"Archive: {path}")
        for line in archive.get("summary", ()):
            terminal.say(f"  {line}")
    for image in _named_images(record):
        terminal.say(f"Image: {image['name']}")
        if image["published"]:
            terminal.say(f"Published: {image['published']}")


def _where_to_repeat(record: Record) -> str:
    """Return what a repeat command leaves unsaid, so that it suits any checkout and machine."""
    sentence = record.where_to_repeat
    if any(cell.repeat_failed != cell.repeat for cell in record.cells):
        sentence += " Without --test, it runs the whole suite."
    if (program := command_lines.for_shell()) != command_lines.PROGRAM:
        sentence += f" Here, {command_lines.PROGRAM} is {program}."
    has_it = any(word.startswith("--cache-dir") for cell in record.cells for word in cell.repeat)
    if (cache := record.settings.get("cache-dir")) and not has_it:
        sentence += (
            f" To use this run's cached builds, add {shlex.quote(f'--cache-dir={cache[0]}')}."
        )
    return sentence


def show_comparison(terminal: Terminal, comparison: Comparison, run: Record | None = None) -> None:
    """Print the first changes of each kind, and a command for each regression."""
    terminal.say(f"\nFrom {comparison.old} to {comparison.new}", "bold")
    for kind, changes in comparison.changes.items():
        shown = _SHOWN * (10 if kind == "regressed" else 1)
        for change in changes[:shown]:
            name = change.build or " ".join(filter(None, [change.cell, change.test]))
            shift = (
                f" ({change.message})" if kind in ("slowed", "faster") and change.message else ""
            )
            terminal.say_pieces(
                (f"  {kind:10}", _COLOURS.get(kind, "yellow")),
                (name.replace("\n", "\\n"), ""),
                (f"  {change.old} -> {change.new}{shift}", "dim"),
            )
            if change.build:
                lines = [*change.message.splitlines()[:1], f"suites: {text.abridged(change.cells)}"]
                for line in lines:
                    terminal.say(f"{'':12}{line}")
            if kind in ("regressed", "off-gpu") and change.command:
                terminal.say(f"{'':12}{shell(change.command)}", "cyan")
        if len(changes) > shown:
            terminal.say(f"{'':12}and {len(changes) - shown:,} more; --json lists them all", "dim")
    for note in comparison.notes:
        terminal.say(f"  note: {note}", "dim")
    terminal.say_pieces(
        (comparison.summary, "bold"), (f" Suites: {run.summary}" if run else "", "")
    )


def show_rehearsals(terminal: Terminal, folder: Path, record: Record) -> None:
    """Print for each target the kernels that were launched, or what stopped the program."""
    _show_targets(terminal, folder, record)
    usual = "A rehearsal loads code and launches kernels, but computes nothing."
    terminal.say(f"\n{WRONG_RESULTS if _some_ended_badly(record) else usual}")


def show_emulations(terminal: Terminal, folder: Path, record: Record) -> None:
    """Print how the program ended on each target."""
    _show_targets(terminal, folder, record)
    terminal.say(f"\n{record.summary}", "bold red" if record.status else "bold")


def _show_targets(terminal: Terminal, folder: Path, record: Record) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in ("target", "ROCm", "outcome"):
        table.add_column(heading, no_wrap=True)
    table.add_column("", overflow="fold")
    for cell in record.cells:
        _, release, gfx, _ = split_id(cell.id)
        lines = [cell.reason or "it launched kernels, and exited with status 0"]
        if cell.outcome == "rehearsed":
            kernels = function_names(cell.rehearsal["kernels"])
            lines += [f"  {name[:100]}" for name in kernels[:_KERNELS_SHOWN]]
            if len(kernels) > _KERNELS_SHOWN:
                lines.append(f"  and {len(kernels) - _KERNELS_SHOWN} more; --json lists them all")
        elif cell.is_rehearsal and cell.cases:  # Its backtrace and last lines.
            lines += cell.cases[0].message.splitlines()[1:]
        detail = Text(text.printable("\n".join(lines)))
        table.add_row(gfx, cell.rocm_version or release, styled_outcome(cell.outcome), detail)
    terminal.say(f"\nReport: {folder / 'report.html'}\n")
    terminal.say_table(table)
    for cell in record.cells:  # Below the table, which would fold a long path.
        if cell.outcome != "rehearsed" and cell.log:
            terminal.say(f"log: {folder / cell.log}")


def conclude(
    invocation: Invocation, run: Run, show: Callable[[Terminal, Path, Record], None] = show_run
) -> int:
    """Print a run that has just finished, and return its exit status."""
    with report.noting_errors(run.folder, text.hide_credentials):
        print_run(invocation, run, show)
        sys.stdout.flush()
    return run.status


def print_run(
    invocation: Invocation, run: Run, show: Callable[[Terminal, Path, Record], None] = show_run
) -> None:
    """Print a run with any comparison."""
    record = run.record
    show(invocation.terminal, run.folder, record)
    if run.comparison:
        show_comparison(invocation.terminal, run.comparison, record)
    if invocation.settings.json:
        archives = {archive["path"]: archive for cell in record.cells for archive in cell.archives}
        print_json(
            {
                "run_dir": run.folder,
                "cells": [records.plain(cell) for cell in record.cells],
                "archives": [*archives.values()],
                "images": _named_images(record),
                **(run.comparison.plain() if run.comparison else {}),
            }
        )


def _named_images(record: Record) -> list[dict[str, str]]:
    """Return the images that --image-tag named. `published` is empty without --push."""
    by_id = {
        cell.notes["image_id"]: cell.notes for cell in record.cells if "image_id" in cell.notes
    }
    return [
        {"name": notes.get("image", ""), "id": id, "published": notes.get("published", "")}
        for id, notes in by_id.items()
    ]
