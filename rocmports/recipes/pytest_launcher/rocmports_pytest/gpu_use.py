"""Marks which stretches of the HIP runtime's logs belong to which test, or to which shared fixture.

Each pytest process leads its own log, and those of its children, into a folder of its own.
`rocmports.gpus.evidence` reads the logs and the file `marks` there.
"""

import os
import tempfile
from pathlib import Path
from typing import Any, Iterator

import pytest

from . import junit_name, real

_VARIABLE = "AMD_LOG_LEVEL_FILE"


class Marks:
    def __init__(self, log: Path) -> None:
        own = Path(tempfile.mkdtemp(dir=str(log.parent))).absolute()
        self.folder, self.name, self.log = str(own), own.name, str(own / log.name)
        self.sizes: dict[str, int] = {}
        self.owners: list[dict[str, str]] = [{}]
        """The last is the test or fixture that is running."""
        self.shared: dict[Any, str] = {}
        """A name for each fixture of a wider scope than a function's, while it is set up."""
        self.count = 0

    def mark(self, **more: object) -> None:
        """Give all that was logged since the last mark to the test or fixture that is running."""
        logs = (name for name in real.listdir(self.folder) if name.startswith("hip"))
        sizes = {name: real.stat(f"{self.folder}/{name}").st_size for name in logs}
        grown = {name: size for name, size in sizes.items() if size != self.sizes.get(name)}
        self.sizes = sizes
        with real.open(f"{self.folder}/marks", "a", encoding="ascii") as marks:
            marks.write(real.to_json({"sizes": grown, **self.owners[-1], **more}) + "\n")

    def enter(self, **owner: str) -> None:
        self.mark()
        self.owners.append(owner)

    def leave(self) -> None:
        self.mark()
        self.owners.pop()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        self.enter(test=junit_name(item.config, item.nodeid))
        yield
        self.leave()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: Any) -> None:
        # Only the request knows of the fixtures that the test asked for as it ran.
        names = getattr(getattr(item, "_request", None) or item, "fixturenames", ())
        self.mark(uses=[name for each, name in self.shared.items() if each.argname in names])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        if fixturedef.scope == "function":
            yield
            return
        self.count += 1
        name = self.shared[fixturedef] = f"{self.name}/{self.count}"
        self.enter(fixture=name)
        yield
        self.leave()
        fixturedef.addfinalizer(lambda: self.enter(fixture=name))  # The last one runs first.

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if self.owners[-1] == {"fixture": self.shared.pop(fixturedef, None)}:
            self.leave()


# This is done at once, since the first conftest.py may start the runtime.
_log = Path(os.environ.get(_VARIABLE, ""))
_marks = Marks(_log) if "hip-logs" in _log.parts else None
if _marks:
    os.environ[_VARIABLE] = _marks.log


def pytest_configure(config: Any) -> None:
    if _marks:
        config.pluginmanager.register(_marks)
