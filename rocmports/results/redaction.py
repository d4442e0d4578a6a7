"""Takes credentials out of results as they enter a record, so that no report can show them."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from rocmports.config.settings import Settings
from rocmports.results.model import Case, CellResult, StepRecord
from rocmports.system.secrets import Secrets
from rocmports.text import hide_credentials

MARK = "***"


def secrets_in(settings: Settings) -> Secrets:
    addresses = [*(to for _, to in settings.mirror), str(settings.source or "")]
    return Secrets(addresses, settings.env)


class Redactor:
    """Hides the passwords and tokens of any URL, and the given secrets wherever they stand."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = sorted(secrets, key=len, reverse=True)

    @staticmethod
    def of(settings: Settings) -> "Redactor":
        """Return one that hides the same secrets as the logs of a run with these settings."""
        return Redactor(map(os.fsdecode, secrets_in(settings).texts))

    def text(self, text: str) -> str:
        if "://" in text or ("=" in text and re.search("[?&]", text)):
            text = hide_credentials(text)
        for secret in self._secrets:
            text = text.replace(secret, f"{MARK}@" if secret.endswith("@") else MARK)
        return text

    def step(self, step: StepRecord) -> StepRecord:
        step.name, step.reason = self.text(step.name), self.text(step.reason)
        return step

    def cell(self, cell: CellResult) -> CellResult:
        """Change, in place, every text of the cell that a test or a port's reader wrote."""
        cell.reason, cell.origin = self.text(cell.reason), self.text(cell.origin)
        cell.gpu_evidence = self.data(cell.gpu_evidence)
        cell.notes, cell.rehearsal = self.data(cell.notes), self.data(cell.rehearsal)
        for metric in cell.metrics:
            metric.name, metric.unit = self.text(metric.name), self.text(metric.unit)
        self._cases(cell.cases)
        return cell

    def _cases(self, cases: list[Case]) -> None:
        # Hardly any cell holds a credential, and one search is far quicker than one for each test.
        together = "\n".join([case.name for case in cases] + [case.message for case in cases])
        if self.text(together) == together:
            return
        seen: Counter[str] = Counter()
        for case in cases:
            name, case.message = self.text(case.name), self.text(case.message)
            seen[name] += 1
            # Two names may have differed only in their credentials.
            case.name = name if seen[name] == 1 or MARK not in name else f"{name} ({seen[name]})"

    def data(self, value: Any) -> Any:
        """Return a copy of JSON data with every text in it redacted."""
        if isinstance(value, dict):
            return {self.data(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        return self.text(value) if isinstance(value, str) else value
