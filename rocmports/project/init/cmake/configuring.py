"""Configures a CMake project once, as its port would, and gathers what that shows."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.errors import Unsupported
from rocmports.plan import planner
from rocmports.plan.job import Job
from rocmports.plan.port import Suite
from rocmports.plan.steps import Command, join
from rocmports.project import assembly
from rocmports.project.building import Project
from rocmports.project.definition import BuildDefinition, PortDefinition
from rocmports.project.init.cmake import inputs, model, trace
from rocmports.project.init.cmake.model import NOTES, Folders, Model
from rocmports.project.init.cmake.trace import Trace
from rocmports.project.init.draft import Place
from rocmports.rocm.releases import Release
from rocmports.run import unrecorded
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system import files
from rocmports.text import read_text

_SCRIPT = Path(__file__).with_name("configure.cmake")
_ERROR = re.compile(r"(?m)^CMake Error.*(?:\n+ .*)*")


@dataclass(frozen=True)
class Choices:
    """What a port says about its build."""

    options: Mapping[str, str] = field(default_factory=dict)
    """With their placeholders."""
    env: Mapping[str, str] = field(default_factory=dict)
    packages: tuple[str, ...] = ()
    gfx: str = ""
    """The target, if the project cannot be built for the usual one."""
    network: bool = False
    """Without one, a project fails at once where it would download what a package can give."""

    def with_options(self, options: Mapping[str, str]) -> "Choices":
        return replace(self, options={**self.options, **options})

    def beyond(self, other: "Choices") -> list[str]:
        """Describe what it has and the other lacks."""
        values = (*self.options.items(), *self.env.items())
        options = (f"{n}={text}" for n, text in values if n not in {*other.options, *other.env})
        packages = (name for name in self.packages if name not in other.packages)
        network = ["the network"] if self.network and not other.network else []
        return [*options, *packages, *network]

    def with_packages(self, *packages: str) -> "Choices":
        return replace(self, packages=tuple(dict.fromkeys([*self.packages, *packages])))


@dataclass(frozen=True)
class Attempt:
    choices: Choices
    release: Release
    gfx: str
    output: str
    trace: Trace
    model: Model | None
    """None if the configure failed."""

    @property
    def error(self) -> str:
        """CMake's first error. Later ones mostly follow from it."""
        return "" if self.model else next(iter(self.errors), self.output[-2000:].strip())

    @property
    def errors(self) -> list[str]:
        return _ERROR.findall(self.output)


def configure(
    place: Place, choices: Choices, name: str, settings: Settings, observer: Observer
) -> Attempt:
    """Configure a copy of the project. Only a fault of the machine or its packages is raised."""
    options = {**choices.options, "CMAKE_GENERATOR": "Ninja"}
    defined = PortDefinition(
        id="init",
        source=place.top,
        packages={"all": choices.packages},
        env=choices.env,
        build=BuildDefinition(cmake=options, folder=place.subfolder),
    )
    suite = Suite(lambda job: [_step(defined, job, name, choices)], origins=("source",))
    port = replace(assembly.port_of(defined), suites={"configure": suite})
    settings = settings.but(gpu_policy="off", **({"gfx": choices.gfx} if choices.gfx else {}))
    request = Selection(ports=[port], settings=settings).request()
    plan = planner.plan(request)
    if not (job := plan.cells[0].job):
        raise Unsupported(plan.cells[0].unsupported)
    step = _step(defined, job, name, choices)
    assert step.build
    with unrecorded.scratch_runner(request, plan, observer) as runner:
        unrecorded.complete(runner, plan.cells[0].steps)
        try:
            return _read(Path(step.cwd), place, choices, job)
        finally:
            files.remove(step.build.path)  # It holds a copy of the source, and a long trace.


def _step(defined: PortDefinition, job: Job, name: str, choices: Choices) -> Command:
    """Return the port's own build step, cut down to its configure."""
    build = Project(defined, job).build
    assert build and build.step.build
    folders = join("-DSOURCE=", build.source), join("-DFOLDER=", build.folder)
    return replace(
        build.step,
        name=f"{job.label}/{name}",
        argv=["cmake", *folders, "-P", _SCRIPT, "--", *build.step.build.commands[0]],
        build=replace(build.step.build, commands=()),
        network=choices.network,
        tool_checks=[("cmake", "--version"), ("ninja", "--version")],
    )


def _read(build: Path, place: Place, choices: Choices, job: Job) -> Attempt:
    source, folder = read_text(build / NOTES / "folders.txt").splitlines()
    folders = Folders(place, source, folder)
    is_whole = (build / NOTES / "tests.json").exists()
    found = None
    if is_whole:
        copy = build / posixpath.relpath(source, folder)
        found = inputs.without_tests_that_lack_one(model.read(build, folders), copy, build)
    return Attempt(
        choices=choices,
        release=job.release,
        gfx=job.gfx,
        output=read_text(build / NOTES / "output.txt").replace(source, str(place.top)),
        trace=trace.read(build, folders, is_whole=is_whole),
        model=found,
    )
