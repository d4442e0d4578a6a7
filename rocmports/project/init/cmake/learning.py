"""Configures a project again and again, until it builds for HIP and has its tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from rocmports.config.settings import Settings
from rocmports.errors import Error
from rocmports.project.init import packages
from rocmports.project.init.cmake import configuring, programs, questions, remedies, switches
from rocmports.project.init.cmake.configuring import Attempt, Choices
from rocmports.project.init.cmake.model import Model
from rocmports.project.init.cmake.switches import Switch
from rocmports.project.init.draft import Answers, Place, Question
from rocmports.rocm import libraries
from rocmports.scheduler.runner import Observer
from rocmports.text import printable

_MOST_TRIED = 3
"""Of the switches that may have one purpose."""


@dataclass(frozen=True)
class Learned:
    choices: Choices
    name: str = ""
    """The project's, if CMake got that far."""
    model: Model | None = None
    problem: str = ""
    """Why there is no model, if there is none."""
    notes: list[str] = field(default_factory=list)
    could_run: bool = True
    """Whether CMake could be run at all."""


class Learner:
    def __init__(
        self, place: Place, answers: Answers, settings: Settings, observer: Observer
    ) -> None:
        self._place, self._answers = place, answers
        self._settings, self._observer = settings, observer
        self._latest = Choices()
        self._refused: set[str] = set(answers)
        """The switches that are not to be tried, or not again."""
        self._notes: list[str] = []

    def learn(self, start: Choices, *, with_tests: bool) -> Learned:
        """Raise `Question` if the project wants a value that only the user can choose."""
        self._latest = start
        try:
            attempt = self._with_hip(self._configure(start.with_options(self._answers)))
            if attempt.model and with_tests:
                tested = self._with_tests(attempt)
                attempt = attempt if tested is attempt else self._with_hip(tested)
        except Error as error:
            return Learned(self._latest, problem=printable(str(error)), could_run=False)
        if question := self._question(attempt):
            raise question
        return Learned(
            choices=attempt.choices,
            name=next(iter(attempt.trace.projects), ""),
            model=attempt.model,
            problem="" if attempt.model else _problem(attempt),
            notes=[*self._notes, *(_remarks(attempt, self._answers) if attempt.model else ())],
        )

    def _question(self, attempt: Attempt) -> Question | None:
        return None if attempt.model else questions.question_of(attempt, self._answers)

    def _configure(self, choices: Choices) -> Attempt:
        news, self._latest = ", ".join(choices.beyond(self._latest)), choices
        name = f"configure with {news}" if news else "configure"
        return configuring.configure(self._place, choices, name, self._settings, self._observer)

    def _next(self, attempt: Attempt) -> Attempt | None:
        """Configure with what an attempt showed, or return None if it showed nothing new."""
        choices = remedies.improved(attempt)
        lacked = {each.name for each in packages.lacked_by(attempt.release, choices.packages)}
        choices = replace(choices, packages=tuple(p for p in choices.packages if p not in lacked))
        return None if choices == attempt.choices else self._configure(choices)

    def _settled(self, attempt: Attempt) -> Attempt:
        while better := self._next(attempt):
            attempt = better
        return attempt

    def _untried(self, found: list[Switch]) -> list[Switch]:
        return [switch for switch in found if switch.name not in self._refused][:_MOST_TRIED]

    def _tried(self, attempt: Attempt, switch: Switch) -> Attempt:
        self._refused.add(switch.name)
        choices = attempt.choices.with_options({switch.name: switch.value})
        return self._settled(self._configure(choices))

    def _with_hip(self, start: Attempt) -> Attempt:
        """Return the attempt with the project's HIP switch on, if it has one.

        If that fails, so does the result: a port that builds for the CPU would mislead.
        """
        while True:
            has_hip = bool(start.model and start.model.compiles_hip)
            for switch in (found := self._untried(switches.for_hip(start.trace))):
                attempt = self._tried(start, switch)
                if (switch.is_sure and not has_hip) or _brings_hip(start.model, attempt.model):
                    self._refused.update(each.name for each in found)
                    return attempt
            if not (better := self._next(start)):
                return start
            start = better

    def _with_tests(self, start: Attempt) -> Attempt:
        """Return the attempt with the switch that brings more tests, if one does."""
        assert start.model
        found = switches.for_tests(start.trace)[:_MOST_TRIED]
        for switch in (switch for switch in found if switch.name not in self._refused):
            try:
                attempt = self._tried(start, switch)
            except Error as error:
                self._notes.append(f"{switch.name} stays off: {printable(str(error))}")
                continue
            if not attempt.model:
                self._notes.append(f"{switch.name} stays off, as it fails: {_problem(attempt)}")
            elif len(attempt.model.tests) > len(start.model.tests):
                return attempt
            elif not start.model.tests and (inner := self._with_tests(attempt)) is not attempt:
                # One switch may reveal or need another. Most need none.
                alone = {n: v for n, v in inner.choices.options.items() if n != switch.name}
                without = self._configure(replace(inner.choices, options=alone))
                return without if without.model and without.model.tests else inner
        return start


def _brings_hip(before: Model | None, after: Model | None) -> bool:
    if not (after and programs.uses_hip(after)):
        return False
    return not (before and before.builds_the_same_as(after))


def _lack(attempt: Attempt) -> str:
    lacked = packages.lacked_by(attempt.release, remedies.improved(attempt).packages)
    return f"{attempt.release.lack_of(lacked)}." if lacked else ""


def _problem(attempt: Attempt) -> str:
    return printable("\n".join(filter(None, [_lack(attempt), attempt.error])))


def _remarks(attempt: Attempt, answers: Answers) -> Iterator[str]:
    if lack := _lack(attempt):
        yield f"The build will probably fail: {lack}"
    if attempt.choices.gfx:
        yield (
            "The project has no option for the default GPU target, so the settings name "
            f"{attempt.choices.gfx}."
        )
    sought = (libraries.by_cmake_package(each.package) for each in remedies.missing(attempt))
    spare = {each.name: None for each in sought if each and not attempt.release.holds(each)}
    if names := [name for name in spare if name not in (*attempt.choices.packages, "hip")]:
        yield (f"It can do without {', '.join(names)}. To build with them, add them to packages.")
    unused = attempt.output.partition("variables were not used by the project")[2]
    for name in answers.keys() & {*re.findall(r"(?m)^ +(\S+)$", unused)}:
        yield f"The project does not use {name}. Check its spelling."
