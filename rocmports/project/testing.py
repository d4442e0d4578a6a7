"""The steps of a suite that is written in YAML."""

import os
from collections.abc import Iterator
from pathlib import Path

from rocmports.errors import Unsupported
from rocmports.plan.steps import Arg, Command, Step, join, parts
from rocmports.project.building import Project
from rocmports.project.definition import SuiteDefinition
from rocmports.recipes.ctest import run_ctest
from rocmports.recipes.gtest import GtestPrograms, run_gtest
from rocmports.recipes.program import MetricPattern, run_program
from rocmports.recipes.pytest import run_pytest

_ACTIVATED = ("sh", "-c", 'export VIRTUAL_ENV="$0" PATH="$0/bin:$PATH"; exec "$@"')


def steps(suite: SuiteDefinition, project: Project) -> Iterator[Step]:
    if suite.gpu and suite.emulate is False and project.job.emulated:
        raise Unsupported("it needs a real GPU, since its port says `emulate: false`")
    if suite.ctest:
        assert project.build
        yield run_ctest(
            project.job,
            project.build,
            arguments=project.words(suite.ctest.arguments),
            skip_gpu_tests=suite.ctest.skip_gpu_tests,
            env=project.env(suite.env),
            gpus=int(suite.gpu),
            on_wrong_results=suite.on_wrong_results,
            timeout=suite.timeout,
        )
    elif suite.gtest:
        yield from _gtest(suite, project)
    elif suite.run:
        if not project.job.tests or project.job.suite in project.job.tests:
            yield program(suite, project)
    else:
        yield _pytest(suite, project)


def _gtest(suite: SuiteDefinition, project: Project) -> Iterator[Step]:
    """Yield one step for each folder that holds some of the programs."""
    places, needs = project.files(suite.gtest or ())
    by_folder: dict[Arg, list[str]] = {}
    for place in places.values():
        *start, last = parts(place)
        folder, name = os.path.split(last)
        where: Arg = (*start, type(last)(folder)) if start else type(last)(folder)
        by_folder.setdefault(where, []).append(name.removesuffix(".exe"))
    for where, names in by_folder.items():
        yield run_gtest(
            project.job,
            GtestPrograms(
                folder=where or "/usr/bin", include=names, required=True, filter=suite.filter or "*"
            ),
            needs=needs,
            env=project.env(suite.env),
            cwd=None
            if project.build and not suite.cwd
            else _folder(suite, project, _usual(project)),
            gpus=int(suite.gpu),
            on_wrong_results=suite.on_wrong_results,
            program_timeout=suite.timeout,
        )


def _usual(project: Project) -> str:
    """Return the folder in which a port's programs run."""
    if project.build:
        return "{out}" if project.wheels else "{build}"
    return "{source}" if project.job.origin == "source" else "{out}"


def _folder(suite: SuiteDefinition, project: Project, default: str) -> Path | str:
    """Return where a suite runs. A relative folder starts from the usual one."""
    placed = suite.cwd.startswith(("{source}", "{build}", "{out}", "{rocm}"))
    text = suite.cwd if placed or Path(suite.cwd).root else f"{default}/{suite.cwd}"
    word = project.word(text)
    return word if isinstance(word, str) else Path(str(join(word)))


def program(
    suite: SuiteDefinition, project: Project, bundled: tuple[Path, Step] | None = None
) -> Command:
    """Return the suite's command. `bundled` is another copy of its program, and what makes that."""
    argv = project.words(suite.run or ())
    start: list[Arg] = []
    needs, env = project.steps, project.env(suite.env)
    if wheels := project.wheels:  # Its python and its scripts are found first.
        start, needs = [*_ACTIVATED, wheels.python.parents[1]], [wheels.installed]
        # Tests are imported from the source, and only a command that names it gets its own copy.
        env["ROCMPORTS_SOURCE_FOLDER"] = wheels.build.source
    if bundled:
        argv, needs = [bundled[0], *argv[1:]], [*needs, bundled[1]]
    metrics = [
        MetricPattern(
            name=name, pattern=m.pattern, unit=m.unit, higher_is_better=m.better == "higher"
        )
        for name, m in suite.metrics.items()
    ]
    return run_program(
        project.job,
        *start,
        *argv,
        needs=needs,
        expect=suite.expect,
        reject=suite.reject,
        metrics=metrics,
        cwd=_folder(suite, project, _usual(project)),
        env=env,
        gpus=int(suite.gpu),
        on_wrong_results=suite.on_wrong_results,
        timeout=suite.timeout,
    )


def _pytest(suite: SuiteDefinition, project: Project) -> Step:
    wheels = project.wheels
    return run_pytest(
        project.job,
        *project.words(suite.pytest or ()),
        cwd=_folder(suite, project, "{source}"),
        python=wheels.python if wheels else "python" if project.job.rocm.on_windows else "python3",
        installed=wheels is not None,
        needs=[wheels.installed] if wheels else project.steps,
        env=project.env(suite.env),
        gpus=int(suite.gpu),
        on_wrong_results=suite.on_wrong_results,
        timeout=suite.timeout,
    )
