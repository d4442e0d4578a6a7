"""Notes each result as it comes, since pytest writes no XML if a test takes its process down.

Each line of `journal.jsonl`, in the step's folder, is a test's name, outcome, seconds and message.
A later line for a test replaces the earlier one. The file is removed once the XML is written.
"""

from typing import Any

import pytest

from . import folder, is_worker, junit_name, real

_LONGEST_MESSAGE = 4000


def pytest_sessionstart(session: Any) -> None:
    if not is_worker(session.config):
        session.config.pluginmanager.register(Journal(session.config))


class Journal:
    def __init__(self, config: Any) -> None:
        self.config, self.path = config, str(folder(config) / "journal.jsonl")
        self.file = real.open(self.path, "w", buffering=1, encoding="ascii")
        self.deciding: dict[str, Any] = {}
        """For each running test, the report of the phase that decides its outcome so far."""

    def _write(self, nodeid: str, outcome: str, seconds: float, message: str) -> None:
        line = junit_name(self.config, nodeid), outcome, seconds, message[-_LONGEST_MESSAGE:]
        self.file.write(real.to_json(line) + "\n")

    def _write_report(self, report: Any) -> None:
        outcome = "passed" if report.passed else "skipped" if report.skipped else "failed"
        self._write(report.nodeid, outcome, getattr(report, "duration", 0), report.longreprtext)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._write_report(report)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.deciding.pop(nodeid, None)
        self._write(nodeid, "failed", 0, "pytest's process ended in this test")

    def pytest_runtest_logreport(self, report: Any) -> None:
        earlier = self.deciding.setdefault(report.nodeid, report)
        if not earlier.failed and (report.failed or report.when == "call"):
            self.deciding[report.nodeid] = report
        if report.when == "teardown":
            self._write_report(self.deciding.pop(report.nodeid))

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        self.file.close()
        real.remove(self.path)
