"""Takes secrets out of results as they enter a record, so that no report can show them."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from rocmports.results.model import Case, CellResult, StepRecord, Verdict
from rocmports.system.secrets import Secrets
from rocmports.text import hide_credentials

V = TypeVar("V", bound=Verdict)
MARK = "***"
_NAMING_NOTES = ("image", "image_id", "published")
"""The notes that `--json` prints as facts, and so are names and not messages."""


class Redactor:
    """Hides the passwords and tokens of any URL, and the given secrets.

    Names are what runs are compared and tests are selected by, so less is hidden in them than in
    messages. Numbers, digests and the paths of archives are never changed.
    """

    def __init__(self, secrets: Secrets | None = None) -> None:
        self._secrets = secrets

    def text(self, text: str) -> str:
        return _without_credentials(self._secrets.text(text) if self._secrets else text)

    def name(self, name: str) -> str:
        return _without_credentials(self._secrets.name(name) if self._secrets else name)

    def step(self, step: StepRecord) -> StepRecord:
        step.name, step.reason = self.name(step.name), self.text(step.reason)
        return step

    def cell(self, cell: CellResult) -> CellResult:
        """Change, in place, every text of the cell that a test or a port's reader wrote."""
        cell.reason, cell.origin = self.text(cell.reason), self.name(cell.origin)
        cell.excerpt, cell.failed_build = self.text(cell.excerpt), self.name(cell.failed_build)
        for division in cell.divisions:
            for names in (division.listed, division.own, division.exempt):
                names[:] = map(self.name, names)
        return self.verdict(cell)

    def verdict(self, verdict: V) -> V:
        """Change, in place, every text of a step's verdict."""
        verdict.gpu_evidence = _each_text(verdict.gpu_evidence, self.text)
        verdict.warning = self.text(verdict.warning)
        verdict.rehearsal = _each_text(verdict.rehearsal, self.name)
        verdict.notes = {
            _each_text(key, self.name): _each_text(
                note, self.name if key in _NAMING_NOTES else self.text
            )
            for key, note in verdict.notes.items()
        }
        for metric in verdict.metrics:
            metric.name, metric.unit = self.name(metric.name), self.name(metric.unit)
        self._cases(verdict.cases)
        return verdict

    def _cases(self, cases: list[Case]) -> None:
        # Hardly any cell holds a secret, and one search is far quicker than one for each test.
        messages = "\n".join([case.message for case in cases])
        for case in cases if self.text(messages) != messages else ():
            case.message = case.message and self.text(case.message)
        names = "\n".join([case.name for case in cases])
        seen: Counter[str] = Counter()
        for case in cases if self.name(names) != names else ():
            name = self.name(case.name)
            seen[name] += 1
            # Two names may have differed only in their secrets.
            case.name = name if seen[name] == 1 or MARK not in name else f"{name} ({seen[name]})"


def _without_credentials(text: str) -> str:
    may_hold_some = "://" in text or ("=" in text and re.search("[?&]", text))
    return hide_credentials(text) if may_hold_some else text


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of JSON data with every text among its values changed."""
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
