"""The audit, the bundle, its trials and the wheels of a port that is written in YAML."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rocmports.bundle import steps as bundle
from rocmports.errors import Unsupported
from rocmports.plan.steps import Arg, Command, Step
from rocmports.project import testing
from rocmports.project.building import Project
from rocmports.project.definition import (
    AuditDefinition,
    BundleDefinition,
    PortDefinition,
    SuiteDefinition,
)
from rocmports.recipes.builds import publish
from rocmports.text import slug


def _defined(project: Project) -> BundleDefinition:
    assert project.port.bundle
    return project.port.bundle


def _contents(project: Project) -> tuple[bundle.Contents, list[Step]]:
    defined = _defined(project)
    places, needs = project.files([*defined.programs, *defined.libraries], defined.plugins)
    data = []
    for place, text in defined.data.items():
        start = "" if text.startswith("{") or Path(text).root else "{source}/"
        data.append((project.word(start + text), place))
    contents = bundle.Contents(
        programs=tuple(places[text] for text in defined.programs),
        libraries=tuple(places[text] for text in defined.libraries),
        plugins=tuple(places[text] for text in defined.plugins),
        data=tuple(data),
    )
    return contents, needs


def audit(project: Project) -> Iterator[Step]:
    job, defined = project.job, project.port.audit or AuditDefinition()
    if wheels := project.wheels:
        yield bundle.audit_archive(job, wheels.wheels, needs=[wheels.made], kernels=defined.kernels)
    elif defined.files:
        places, needs = project.files(defined.files)
        contents = bundle.Contents(programs=tuple(places.values()))
        yield bundle.audit(job, contents, needs=needs, kernels=defined.kernels)
    elif project.port.bundle:
        contents, needs = _contents(project)
        yield bundle.audit(job, contents, needs=needs, kernels=defined.kernels)
    else:
        assert project.build
        folder = project.build.folder
        yield bundle.audit_build(job, folder, needs=project.steps, kernels=defined.kernels)


def keep_wheels(project: Project) -> Iterator[Step]:
    """Put the wheels in dist/, once they have passed the audit and have been installed."""
    job, wheels = project.job, project.wheels
    assert wheels
    folder = job.settings.output / "dist"
    if job.one_of_several_releases:  # A wheel's name says nothing of ROCm or the GPU.
        folder /= slug(job.release.name)
    if project.is_built_for_each_target and len(job.targets) > 1:
        folder /= job.gfx
    pattern = f"{wheels.wheels.relative_to(wheels.made.outputs[0].parent)}/*.whl"
    checks = (*(audit(project) if project.port.is_audited else ()), wheels.installed)
    yield publish(job, wheels.made, pattern, folder / "*.whl", needs=checks)


def _gpu_suites(project: Project) -> dict[str, SuiteDefinition]:
    """Return the default GPU suites, each in its shortest form."""
    return {
        name: replace(suite, run=suite.evidence_run, expect="", reject="")
        if suite.evidence_run
        else suite
        for name, suite in project.port.suites.items()
        if suite.gpu and suite.default
    }


def _trials(project: Project) -> dict[str, SuiteDefinition]:
    """Return the suites to rehearse the bundle with, and to keep its code for."""
    defined = _defined(project)
    suites = {n: s for n, s in _gpu_suites(project).items() if defined.place_in(s.run) is not None}
    if defined.commands or not suites:
        commands = defined.commands or [(program,) for program in defined.programs[:1]]
        suites = {
            f"command {n}": SuiteDefinition(run=command, on_wrong_results=defined.on_wrong_results)
            for n, command in enumerate(commands, 1)
        }
    distinct: dict[str, SuiteDefinition] = {}
    for name, suite in suites.items():
        plain = replace(suite, gpu=False, emulate=None, metrics={}, evidence_run=())
        if plain not in distinct.values():
            distinct[name] = plain
    return distinct


def _left_out(project: Project) -> list[str]:
    """Return the default GPU suites whose command is that of no trial."""
    tried = [suite.run for suite in _trials(project).values()]
    return [name for name, suite in _gpu_suites(project).items() if suite.run not in tried]


def _split(project: Project, suite: SuiteDefinition) -> tuple[Sequence[str], str, Sequence[str]]:
    """Return a suite's wrapper, the name of the bundle's program, and its arguments."""
    place = _defined(project).place_in(suite.run)
    assert suite.run and place is not None
    return suite.run[:place], Path(suite.run[place]).name, suite.run[place + 1 :]


def _is_wrapped(project: Project, suite: SuiteDefinition) -> bool:
    return bool(_defined(project).place_in(suite.run))


def _command(project: Project, suite: SuiteDefinition, program: Arg, needs: list[Step]) -> Command:
    """Return the whole command of a suite, with `program` in the place of the bundle's."""
    wrapper, _, arguments = _split(project, suite)
    own = testing.program(suite, project)
    return project.job.command(
        project.job.suite,
        *(*project.words(wrapper), program, *project.words(arguments)),
        needs=needs,
        env=own.env,
        cwd=own.cwd,
        gpus=int(suite.gpu),
        read=own.read,
        failure_statuses=own.failure_statuses,
        on_wrong_results=suite.on_wrong_results,
        timeout=suite.timeout,
    )


def _as_built(project: Project, suite: SuiteDefinition) -> Command:
    contents, needs = _contents(project)
    _, name, _ = _split(project, suite)
    named = dict(zip(_defined(project).programs, contents.programs, strict=True))
    program = next(place for text, place in named.items() if Path(text).name == name)
    return _command(project, suite, program, needs)


def _bundled(project: Project, suite: SuiteDefinition, unpacked: Step) -> Command:
    _, name, _ = _split(project, suite)
    launcher = unpacked.outputs[0] / "bin" / str(project.word(name))
    return _command(project, suite, launcher, [unpacked])


def pack(project: Project) -> Step:
    job = project.job
    if project.is_built_for_each_target and len(job.family_targets) > 1:
        raise Unsupported(
            "a family's archive needs one build for all of its targets; use {targets}, not {gfx}"
        )
    contents, needs = _contents(project)
    # All cells of a family must describe the same step.
    shared = replace(project, job=replace(job, suite="run", gfx=job.family_targets[0]))
    commands = [
        (_as_built(shared, suite), suite.on_wrong_results) for suite in _trials(project).values()
    ]
    return bundle.pack(job, contents, needs=needs, commands=commands, left_out=_left_out(project))


def quick_suites(port: PortDefinition) -> dict[str, SuiteDefinition]:
    """Return the suites that may be emulated, and that run a program of the bundle."""
    return {
        name: suite
        for name, suite in port.suites.items()
        if suite.emulate and suite.default and suite.run
        if port.bundle and port.bundle.place_in(suite.run) is not None
    }


def try_on_gpu(project: Project) -> Iterator[Step]:
    """Run each quick suite from the archive, as a test that has the suite's name."""
    job, packed = project.job, pack(project)
    unpacked = bundle.unpack(job, packed)
    for name, suite in quick_suites(project.port).items():
        if not job.tests or name in job.tests:
            named = replace(project, job=replace(job, suite=name))
            test = replace(suite, metrics={}, evidence_run=())
            command = _bundled(named, test, unpacked)
            command = replace(command, name=f"{command.name} from the bundle")
            yield bundle.trial(
                job, packed, command, _as_built(named, test), wrapped=_is_wrapped(named, test)
            )


def rehearse(project: Project) -> Iterator[Step]:
    packed = pack(project)
    unpacked = bundle.unpack(project.job, packed)
    for name, suite in _trials(project).items():
        yield from bundle.rehearse(
            project.job,
            packed,
            unpacked,
            original=_as_built(project, suite),
            bundled=_bundled(project, suite, unpacked),
            on_wrong_results=suite.on_wrong_results,
            name=name,
            wrapped=_is_wrapped(project, suite),
        )
