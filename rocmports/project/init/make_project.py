"""Drafts the port of a project that make builds."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.errors import Error
from rocmports.project.init import packages, sources
from rocmports.project.init.draft import (
    HIPCC,
    NO_BUNDLE,
    Answers,
    Draft,
    Place,
    Question,
    release_of,
    suites,
    words,
)
from rocmports.project.init.make import products
from rocmports.project.init.make.mending import Mender
from rocmports.project.init.make.trying import BuildFailed, Call, Trials
from rocmports.scheduler.runner import Observer
from rocmports.text import printable

_NO_HIP = (
    "make builds no GPU code. If a variable turns HIP on, pass it to init as --set NAME=VALUE."
)
_LACKED = re.compile(
    r"fatal error: '?([\w+./-]+)(?:' file not found|: No such file)"
    r"|(?:cannot find|unable to find library) -l([\w+.-]+)"
)


def makefile_in(folder: Path) -> Path | None:
    paths = (folder / name for name in ("GNUmakefile", "makefile", "Makefile"))
    return next(filter(os.path.isfile, paths), None)


def draft(place: Place, answers: Answers, settings: Settings, observer: Observer) -> Draft:
    learner = _Learner(Trials(place, settings, observer), Call(answers))
    try:
        lines, notes, problem = *learner.learn(), ""
    except Question:
        raise
    except Error as error:
        lines, notes, problem = [*suites([]), NO_BUNDLE], [], printable(str(error))
    call = learner.call
    build = f"build: {{run: [{words(call.words(place))}]}}  # hipcc builds for --gfx by default."
    notes = [*call.notes, *notes]
    return Draft("make", place.name, [build, *lines], problem, call.packages, notes)


class _Learner:
    def __init__(self, trials: Trials, start: Call) -> None:
        self._trials, self._start = trials, start
        self.call = start
        """The best so far, which is also what a template holds."""

    def learn(self) -> tuple[list[str], list[str]]:
        """Return the lines that follow the build, and notes."""
        if not any(sources.below(self._trials.place.top)):
            raise Error("it has no C, C++ or HIP sources.")
        mender = self._mended(self._start)
        try:
            folder = self._built()
        except BuildFailed as failure:
            if "mpi.h" not in _lacked_files(failure.output):
                raise
            # It cannot do without MPI, so Open MPI's wrapper calls hipcc.
            variables = {"OMPI_CXX": HIPCC, **self._start.variables}
            mender = self._mended(Call(variables, packages=("libopenmpi-dev",)))
            folder = self._built()
        found = products.Products(self._trials, self.call, mender.run, folder)
        if not found.has_gpu_code:
            raise Error(_NO_HIP)
        lines, notes = found.describe()
        if others := mender.other_targets:
            notes.append(f"No variable replaces its targets: {', '.join(others)}. Pass --gfx.")
        return lines, notes

    def _mended(self, start: Call) -> Mender:
        mender = Mender(self._trials, start)
        mender.mend()
        self.call = mender.call
        if mender.faults.stops or mender.faults.asks_for_targets:
            raise Error(mender.run.error)
        if not mender.run.compilations:
            raise Error("make has nothing to compile. If it was built here, run `make clean`.")
        if mender.faults.lacks_hip:
            raise Error(_NO_HIP)
        if more := [*_test_programs(mender)]:
            goals = self.call.goals or (mender.run.default_goal,)
            self.call = replace(self.call, goals=(*goals, *more))
        return mender

    def _built(self) -> Path:
        """Build, and add the packages that the build misses."""
        release = release_of(self._trials.settings)
        while True:
            try:
                return self._trials.build(self.call)
            except BuildFailed as failure:
                needed = packages.for_files(_lacked_files(failure.output), release)
                if lacked := packages.lacked_by(release, needed):
                    raise Error(f"{release.lack_of(lacked)}.") from None
                if not (more := [name for name in needed if name not in self.call.packages]):
                    raise
                self.call = replace(self.call, packages=(*self.call.packages, *more))


def _lacked_files(output: str) -> list[str]:
    return [header or library for header, library in _LACKED.findall(output)]


def _test_programs(mender: Mender) -> Iterator[str]:
    """Yield what only the rule for tests compiles. The build must, or the audit would miss it."""
    if rule := products.test_rule(mender.run):
        built = {each.output for each in mender.run.compilations}
        outputs = {each.output for each in mender.dry_run_of(rule).compilations} - built
        yield from (goal for goal in mender.run.rules[rule] if goal in outputs)
