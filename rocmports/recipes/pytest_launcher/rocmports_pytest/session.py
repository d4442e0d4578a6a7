"""Selects the named tests, and tells what pytest's XML and exit status do not.

It reads `request.json` and writes `session.json`, both in the step's folder.
"""

import json
import re
import shutil
from fnmatch import translate
from pathlib import Path
from typing import Any, Iterator

import pytest

from . import NOTHING_COLLECTED, folder, is_worker, junit_name, real


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("rocm-ports")
    group.addoption("--rocmports-folder", help="the folder of this step")
    group.addoption("--rocmports-installed", action="store_true", help="test what is installed")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_newgateway(gateway: Any) -> None:
    """Before 2.2, xdist does not hand sys.path on to its workers."""
    top = str(Path(__file__).parents[1])
    gateway.remote_exec(f"import sys; sys.path.append({top!a})").waitclose()


def pytest_unconfigure(config: Any) -> None:
    """The project's own --junitxml replaces ours, so we take a copy of its file."""
    ours, theirs = folder(config) / "pytest.xml", config.getoption("xmlpath", None)
    if theirs and Path(theirs).exists() and not (ours.exists() or is_worker(config)):
        shutil.copyfile(theirs, ours)


def pytest_sessionstart(session: Any) -> None:
    config = session.config
    request = json.loads((folder(config) / "request.json").read_text(encoding="utf-8"))
    if request["tests"]:
        config.pluginmanager.register(Selection(request["tests"], request["patterns"]))
    config.pluginmanager.register(SharedFixtures())
    if not is_worker(config):
        config.pluginmanager.register(Accounting(session, request["expected"]))


class Selection:
    """Runs exactly the named tests. That none of them is here is no error."""

    def __init__(self, names: "list[str]", patterns: "list[str]") -> None:
        """`patterns` are for the tests whose names hold an address."""
        self.names, self.patterns = set(names), [re.compile(pattern) for pattern in patterns]

    @pytest.hookimpl(trylast=True)  # Other plugins may rename tests.
    def pytest_collection_modifyitems(self, config: Any, items: "list[Any]") -> None:
        named: list[Any] = []
        others: list[Any] = []
        for item in items:
            name = junit_name(config, item.nodeid)
            is_named = name in self.names or any(pattern.match(name) for pattern in self.patterns)
            (named if is_named else others).append(item)
        config.hook.pytest_deselected(items=others)
        items[:] = named

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if session.exitstatus == NOTHING_COLLECTED:
            session.exitstatus = 0


class SharedFixtures:
    """pytest blames a shared fixture's failed teardown on whichever test is running.

    Such a report gets the attribute `shared_failure`, which xdist hands to its controller.
    """

    def __init__(self) -> None:
        self.failure = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> None:
        def watch(finalizer: Any) -> None:
            try:
                finalizer()
            except BaseException as error:
                if not isinstance(error, pytest.skip.Exception):
                    name = f"the {fixturedef.scope} fixture {fixturedef.argname}"
                    self.failure = f"{name} failed on teardown: {type(error).__name__}: {error}"
                raise

        if fixturedef.scope != "function":
            add = type(fixturedef).addfinalizer
            fixturedef.addfinalizer = lambda finalizer: add(fixturedef, lambda: watch(finalizer))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Iterator[None]:
        outcome: Any = yield
        if self.failure:
            outcome.get_result().shared_failure, self.failure = self.failure, ""


class Accounting:
    """Notes whether pytest left tests unrun, and whether any test explains a failing status.

    An expected failure is reported as a failure, but left out of the count from which pytest takes
    its status, as one marked xfail is. So a coverage gate or a hook that fails the run shows there.
    It excuses only its own test, and not a shared fixture that is torn down after it.
    """

    def __init__(self, session: Any, expected: "list[str]") -> None:
        self.session, self.config = session, session.config
        self.expected = [re.compile(translate(pattern)) for pattern in expected]
        self.collected: set[str] = set()
        self.ended: set[str] = set()
        self.unexpected_failures = 0
        self.interruption = self.shared_failure = ""
        self.record = str(folder(self.config) / "session.json")

    def pytest_collection_finish(self, session: Any) -> None:
        self.collected.update(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: "list[str]") -> None:
        self.collected.update(ids)

    def pytest_runtest_logstart(self) -> None:
        if len(self.ended) + 1 == len(self.collected):
            self.config.option.maxfail = 0  # With no test left to skip, it only sets the status.

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_logreport(self, report: Any) -> Iterator[None]:
        if report.when not in ("setup", "call"):  # A test that crashes a worker has no teardown.
            self.ended.add(report.nodeid)
        yield from self._count(report)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collectreport(self, report: Any) -> Iterator[None]:
        yield from self._count(report)

    def _count(self, report: Any) -> Iterator[None]:
        before = self.session.testsfailed
        yield
        if self.session.testsfailed > before:
            name = junit_name(self.config, report.nodeid)
            if any(pattern.match(name) for pattern in self.expected):
                self.session.testsfailed = before
                self.shared_failure = self.shared_failure or getattr(report, "shared_failure", "")
            else:
                self.unexpected_failures += 1

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        """pytest.exit() comes here too."""
        self.interruption = str(excinfo.value) or excinfo.typename

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        if error:
            self.interruption = "a worker crashed"

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        cause = session.shouldfail or session.shouldstop or self.interruption
        reached_the_end = self.collected and self.collected <= self.ended
        found = {
            "stopped": str(cause) if cause and not reached_the_end else "",
            "unexpected_failures": self.unexpected_failures,
            "shared_failure": self.shared_failure,
        }
        with real.open(self.record, "w", encoding="ascii") as record:
            record.write(real.to_json(found))
