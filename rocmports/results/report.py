"""What a run leaves for people and CI: report.html, summary.md and junit.xml."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from rocmports.errors import Error
from rocmports.results import conclusion, diff, junit_writer, plots
from rocmports.results import record as records
from rocmports.results.conclusion import Conclusion
from rocmports.results.diff import Comparison
from rocmports.results.model import Record, split_id
from rocmports.results.page import glance, headline, rows, sections
from rocmports.results.page.rows import Messages
from rocmports.system import files
from rocmports.text import counted, shown

PAGE, SUMMARY, JUNIT = "report.html", "summary.md", "junit.xml"
NAMES = PAGE, SUMMARY, JUNIT, diff.NAME, conclusion.NAME
_TEMPLATES = Path(__file__).parent / "page"
_SUMMARY_BYTES = 1_000_000
"""GitHub drops a step summary of more than 1 MiB."""


def write(
    folder: Path, record: Record, comparison: Comparison | None = None, logs: Path | None = None
) -> None:
    """Write the reports in `folder`. With no `comparison`, the run's releases are compared."""
    comparison = comparison or diff.across(record)
    junit_writer.write(folder / JUNIT, record)
    diff.save(folder, comparison)
    conclusion.save(folder, None)
    files.write_text(folder / SUMMARY, markdown(logs or folder, record, comparison))
    files.write_text(folder / PAGE, html(logs or folder, record, comparison))


def conclude(folder: Path, ended: Conclusion) -> None:
    """Give a stored run's reports the verdict of its command, which its results do not imply."""
    record, comparison = records.load(folder), diff.load(folder)
    conclusion.save(folder, ended)
    files.write_text(folder / SUMMARY, markdown(folder, record, comparison, ended))
    files.write_text(folder / PAGE, html(folder, record, comparison, ended))


@contextmanager
def noting_errors(folder: Path, masked: Callable[[str], str]) -> Iterator[None]:
    """If an error or a signal stops the command, make that the verdict of the run in `folder`."""
    try:
        yield
    except (Error, OSError, KeyboardInterrupt) as error:
        ended = conclusion.of_error(error)
        with suppress(Error, OSError):  # A full disk must not hide the first error.
            conclude(folder, replace(ended, reason=shown(masked(ended.reason))))
        raise


def html(
    folder: Path, record: Record, comparison: Comparison | None, ended: Conclusion | None = None
) -> str:
    """Return one page that needs no other file. Its overview needs no script either."""
    parts = _parts(folder, record, comparison, ended)
    messages = Messages(_messages(record, comparison))
    results = rows.Rows(parts["cards"], comparison, messages)
    repeats = {cell: shown(shell(command)) for cell, command in results.repeats.items()}
    data = json.dumps(results.plain() | {"repeats": repeats}, separators=(",", ":"))
    return _template("report.html.j2").render(
        parts,
        messages=messages,
        plots=plots.plots(record, comparison),
        data=Markup(data.replace("<", "\\u003c")),
    )


def markdown(
    folder: Path, record: Record, comparison: Comparison | None, ended: Conclusion | None = None
) -> str:
    """Return a summary for GitHub's step summary, or a pull request."""
    template, parts = _template("summary.md.j2"), _parts(folder, record, comparison, ended)
    for limit in (50, 10, 0):
        summary = template.render(parts, limit=limit)
        if len(summary.encode()) <= _SUMMARY_BYTES:
            break
    return summary


def shell(argv: Sequence[str]) -> str:
    """Return a command to paste into bash, on one line and free of control characters."""

    def quoted(word: str) -> str:
        if word.isprintable():
            return shlex.quote(word)
        data = word.encode(
            errors="surrogateescape" if re.search("[\udc80-\udcff]", word) else "replace"
        )
        spelled = re.sub(rb"[^ -&(-\[\]-~]", lambda match: b"\\x%02x" % match[0][0], data)
        return f"$'{spelled.decode()}'"

    return " ".join(map(quoted, argv))


def _parts(
    folder: Path, record: Record, comparison: Comparison | None, ended: Conclusion | None
) -> dict[str, Any]:
    """Return the variables of the templates of both the page and the summary."""
    record = headline.with_stand_ins_noted(record)
    cells = record.every_cell
    cards, bundles = sections.cards(folder, cells), sections.bundles(cells)
    return {
        "record": record,
        "title": _title(folder, comparison),
        "comparison": comparison,
        "headline": headline.of(record, comparison, ended),
        "glance": glance.groups([*cards.values()], comparison, bundles),
        "since": comparison.failing_since() if comparison else {},
        "matrices": sections.matrices(cells),
        "bundles": bundles,
        "cards": cards,
        "problems": [card for card in cards.values() if card.troubled],
    }


def _title(folder: Path, comparison: Comparison | None) -> str:
    """Name the run, or else the two sides of report.diff, without the folders that they share."""
    if not (comparison and comparison.stands_alone):
        return f"Run {folder.name}"
    old, new = Path(comparison.old), Path(comparison.new)
    shared = next((top for top in old.parents if top in new.parents), None)
    return " → ".join(str(side.relative_to(shared) if shared else side) for side in (old, new))


def _messages(record: Record, comparison: Comparison | None) -> Iterator[str]:
    for cell in record.cells:
        yield from (case.message for case in cell.cases)
    for changes in comparison.changes.values() if comparison else ():
        yield from (change.message for change in changes)


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=name.endswith(".html.j2"),
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: shown(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"address": _address, "describe": rows.describe}
    environment.filters |= {
        "shell": shell,
        "plain": _plain,
        "fenced": _fenced,
        "abridged": _abridged,
        "tally": lambda cell: headline.tally([case.outcome for case in cell.cases], "test"),
        "counted": counted,
        "duration": _duration,
        "number": "{:,}".format,
        "suite": lambda cell: split_id(cell.id)[3] or "tests",
    }
    environment.tests["on_real_gpu"] = headline.used_real_gpu
    return environment.get_template(name)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _abridged(line: str) -> str:
    return line if len(line) <= 300 else f"{line[:300]}…"


def _address(**view: str) -> str:
    """Return the link to a view of the page, as its script reads one."""
    return f"#{urlencode(view, safe='/:', errors='replace')}"


def _plain(words: str) -> str:
    """Return one line of Markdown that is only text, with no markup, link, mention or `|`."""
    line = _abridged(" ".join(shown(words).split()))
    return re.sub(r"[\\`*_\[\]<>&|~#!$@]|:(?=\S)|(?<=www)\.", lambda mark: f"\\{mark[0]}", line)


def _fenced(words: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", words))])
    return f"{fence}text\n{words}\n{fence}"
