"""Writes a run as one JUnit file, for CI systems."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rocmports.results.junit import CELL, EXACT_NAME, USED_GPU
from rocmports.results.model import Case, CaseOutcome, CellResult, Record
from rocmports.results.record import FORMAT, plain
from rocmports.results.xml_repair import spelled_out
from rocmports.system import files
from rocmports.text import hide_credentials, printable

PLACEHOLDER = "(suite)"
_ELEMENTS = {
    "failed": "failure",
    "unexpected-pass": "failure",
    "flaky": "flakyFailure",
    "infra": "error",
}
_EMULATED = "<system-out>This ran on an emulated GPU, and not on a real one.</system-out>"


def write(path: Path, record: Record) -> None:
    """Write the whole run as one file, with a suite for each cell."""
    cells = [(cell, _cases(cell)) for cell in record.every_cell]
    with files.replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        totals = _counts([case for _, cases in cells for case in cases])
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write(f'<testsuites name="rocm-ports" {totals}>\n')
        for cell, cases in cells:
            file.writelines(_suite(cell, cases))
        file.write("</testsuites>\n")


def _cases(cell: CellResult) -> list[Case]:
    """Return a cell's tests, and one for the cell itself if they do not show its outcome."""
    outcome: CaseOutcome = "failed" if cell.status else "passed" if cell.ran else "skipped"
    told = any(case.outcome in ("failed", "unexpected-pass", "infra") for case in cell.cases)
    if cell.cases and cell.has_verdicts and (told or not cell.status):
        return cell.cases
    message = f"{cell.outcome}: {cell.reason}" if cell.reason else ""
    message = f"{message}\n{cell.excerpt}".strip()
    return [*cell.cases, Case(PLACEHOLDER, outcome, cell.seconds, message)]


def _counts(cases: Sequence[Case]) -> str:
    counts = Counter(case.outcome for case in cases)
    return (
        f'tests="{len(cases)}" failures="{counts["failed"] + counts["unexpected-pass"]}" '
        f'errors="{counts["infra"]}" skipped="{counts["skipped"] + counts["expected-failure"]}"'
    )


def _suite(cell: CellResult, cases: Sequence[Case]) -> Iterator[str]:
    rest = {"version": FORMAT, "count": len(cell.cases), **plain(replace(cell, cases=[]))}
    group = _escaped(cell.id)
    yield f'<testsuite name="{group}" {_counts(cases)} time="{cell.seconds:.3f}">\n'
    properties = _property(CELL, json.dumps(rest))
    if cell.gpu_kind:
        properties += _property("gpu_kind", cell.gpu_kind)
    if summary := cell.gpu_summary:
        properties += _property("gpu_use", summary)
    yield f"  <properties>{properties}</properties>\n"
    remark = _EMULATED if cell.gpu_kind == "emulated" else ""
    for case in cases:
        tag = f'  <testcase classname="{group}" name="{_escaped(case.name)}" time="{case.seconds}"'
        inside = ""
        if not case.name.isprintable() or case.name != case.name.strip():
            inside = _property(EXACT_NAME, json.dumps(case.name))
        if case.used_gpu != "unknown":
            inside += _property(USED_GPU, case.used_gpu)
        inside = inside and f"<properties>{inside}</properties>"
        if case.outcome in ("flaky", "expected-failure", "unexpected-pass", "infra"):
            tag += f' status="{case.outcome}"'
        if case.outcome != "passed":
            element = _ELEMENTS.get(case.outcome, "skipped")
            message = hide_credentials(case.message)
            headline = _escaped(message.partition("\n")[0][:200])
            inside += f'<{element} message="{headline}">{_escaped(message)}</{element}>'
        else:
            inside += remark
        yield f"{tag}>{inside}</testcase>\n" if inside else f"{tag}/>\n"
    yield f"{remark}</testsuite>\n"


def _property(name: str, value: str) -> str:
    return f'<property name="{name}" value="{_escaped(value)}"/>'


def _escaped(text: str) -> str:
    if not text.isprintable():
        text = spelled_out(printable(text))
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace('"', "&quot;")
