"""Drafts the port of a CMake project."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.project.init.cmake import programs
from rocmports.project.init.cmake.configuring import Choices
from rocmports.project.init.cmake.learning import Learner
from rocmports.project.init.cmake.model import Model, Target
from rocmports.project.init.draft import (
    NO_BUNDLE,
    Answers,
    Draft,
    Place,
    bundle,
    gpu_suite,
    is_telling,
    listed,
    scalar,
    suites,
    table,
)
from rocmports.scheduler.runner import Observer
from rocmports.text import abridged

_MANY_TESTS = 20


@dataclass
class _Parts:
    suites: list[str] = field(default_factory=list)
    bundle: list[str] = field(default_factory=lambda: [NO_BUNDLE])
    notes: list[str] = field(default_factory=list)


def draft(
    place: Place,
    answers: Answers,
    settings: Settings,
    observer: Observer,
    *,
    part: Path | None = None,
    has_package: bool = False,
) -> Draft:
    """`part` is the subfolder that the user chose. `has_package` is for a Python one beside it."""
    learned = Learner(place, answers, settings, observer).learn(Choices(), with_tests=True)
    choices, parts = learned.choices, _Parts(notes=learned.notes)
    if part:
        parts.notes.append(
            f"{part.name} is a subproject, so the port builds the whole project in {place.folder}."
        )
    if has_package:
        parts.notes.append(
            "Its Python package compiles nothing itself, so the port builds the CMake project. "
            "It makes no wheel and runs no pytest."
        )
    if learned.model:
        _add_tests(learned.model, parts)
        run = _add_programs(learned.model, part, parts)
        if idle := [each.name for each in programs.untested(learned.model) if each is not run]:
            parts.notes.append(f"No suite runs these GPU programs: {abridged(idle)}")
        if not parts.suites:
            parts.notes.append("No suite was written, so the port only builds and audits.")
        lines = [*suites(parts.suites), *parts.bundle]
    else:
        lines = ["# suites: {gpu: {ctest: {}, gpu: true, emulate: true}}", NO_BUNDLE]
    return Draft(
        kind="CMake",
        name=learned.name if learned.name and is_telling(learned.name) else place.name,
        lines=[*_build(place, choices), *lines],
        problem=learned.problem,
        packages=choices.packages,
        notes=parts.notes,
        gfx=choices.gfx,
    )


def _build(place: Place, choices: Choices) -> Iterator[str]:
    if choices.env:
        yield f"env: {table(choices.env)}"
    folder = f", folder: {scalar(place.subfolder)}" if place.folder != place.top else ""
    yield f"build: {{cmake: {table(choices.options)}{folder}}}  # Options. ROCm's are set for you."


def _add_tests(model: Model, parts: _Parts) -> None:
    if model.lacked_inputs:
        names = ", ".join(f"{name} ({path})" for name, path in model.lacked_inputs.items())
        parts.notes.append(
            f"These tests are left out, as the source lacks a file that they read: {names}. "
            "Once it is there, take them out of the suites' -E."
        )
    if model.unbuilt_tests:
        names = abridged(model.unbuilt_tests)
        parts.notes.append(
            f"These tests are left out, as a plain build lacks their programs: {names}"
        )
    elif not (model.tests or model.lacked_inputs):
        parts.notes.append("CTest finds no tests in it.")
    elif len(model.tests) > _MANY_TESTS:
        parts.notes.append(
            f"It has {len(model.tests)} tests, which may take hours on an emulated GPU. "
            "Add --test NAME to run one, or --gpu-policy off to only build them."
        )
    parts.suites += _ctest_suites(model)
    if not programs.uses_hip(model):
        parts.notes.append(
            "It seems to build no HIP code, which the audit will report. If an option turns that "
            "on, add it to the port, or pass it to init as --set NAME=VALUE."
        )


def _ctest_suites(model: Model) -> Iterator[str]:
    names = [*model.unbuilt_tests, *model.lacked_inputs]
    left_out = "|".join(re.sub(r"([][.*+?^$()|\\])", r"\\\1", name) for name in names)
    keys = [f"arguments: {listed(['-E', f'^({left_out})$'])}"] if left_out else []
    every, without_gpu = ", ".join(keys), ", ".join([*keys, "skip-gpu-tests: true"])
    if any(programs.may_use_the_gpu(model, test) for test in model.tests):
        if any(programs.may_need_no_gpu(model, test) for test in model.tests):
            yield f"  cpu: {{ctest: {{{without_gpu}}}}}  # The tests that need no GPU."
        yield gpu_suite("gpu", "ctest", f"{{{every}}}") + "  # All tests."
    elif model.tests:
        yield f"  cpu: {{ctest: {{{every}}}}}  # No test seems to need a GPU."


def _add_programs(model: Model, part: Path | None, parts: _Parts) -> Target | None:
    """Add the bundle, if some command is known that a suite runs with real results.

    Return the program that got a suite of its own for that, if one did.
    """
    chosen = programs.to_bundle(model, part) or programs.to_bundle(model)
    shipped = list({p.name: p for p in reversed(chosen)}.values())[::-1]
    on_gpu = [program for program in programs.on_gpu(model) if program in shipped]
    for program in on_gpu:
        if test := programs.gpu_test(model, program):
            parts.bundle = _bundle(model, shipped, program, list(test.command[1:]))
            return None
    if any(programs.may_use_the_gpu(model, test) for test in model.tests):
        # The tests show the GPU's work. A program that only a library leads there may need input.
        on_gpu = [program for program in on_gpu if programs.launches_a_kernel(model, program)]
    on_gpu.sort(key=lambda program: programs.workload_of(program).demands_arguments)
    for program in on_gpu[:1]:
        workload = programs.workload_of(program)
        parts.notes += workload.notes()
        if not workload.demands_arguments:
            parts.suites.append(workload.suite("program", program.path.replace("{build}", ".")))
            parts.bundle = _bundle(model, shipped, program, workload.arguments)
            return program
    return None


def _bundle(model: Model, shipped: list[Target], tried: Target, arguments: list[str]) -> list[str]:
    def word(program: Target) -> str:
        """A bare name must be the only one of its kind in the build folder."""
        is_alone = sum(other.name == program.name for other in model.targets.values()) == 1
        return program.name if is_alone and program.path.startswith("{build}") else program.path

    names = [word(program) for program in sorted(shipped, key=lambda program: program != tried)]
    may_abort = any(programs.workload_of(each).may_abort for each in model.with_libraries(tried))
    return list(bundle(names, arguments, may_abort))
