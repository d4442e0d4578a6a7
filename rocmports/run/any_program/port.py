"""The port that runs the subject, in an image that has the libraries of ROCm's that it needs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from rocmports.bundle.make import TIME_LIMIT, UNVERSIONED
from rocmports.cache import entries
from rocmports.config.settings import Settings
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.plan.environment import Rocm
from rocmports.plan.job import Job
from rocmports.plan.origins import Offer
from rocmports.plan.planner import Cell, Plan, Request
from rocmports.plan.port import Port, Suite
from rocmports.plan.steps import OUT, Arg, Call, Command, Image, Runtime, Step
from rocmports.plan.virtual_gpus import on_emulated_gpus, on_virtual_gpus, with_compiler
from rocmports.recipes import program
from rocmports.recipes.pip import Installed
from rocmports.results.model import Verdict
from rocmports.run import execution
from rocmports.run.any_program import stand_ins, survey
from rocmports.run.any_program.flags import PACKAGES
from rocmports.run.any_program.lacks import Lacks
from rocmports.run.any_program.needs import Needs
from rocmports.run.any_program.python import Python
from rocmports.run.any_program.subjects import Program, task_of
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer, Runner

_Run = Callable[[Command], Verdict]
_Conduct = Callable[[Runtime, Command, _Run], Verdict]


@dataclass(frozen=True)
class Trial:
    """One subject on virtual or emulated GPUs. The settings' GPU policy says which."""

    subject: Program | Python
    settings: Settings
    on_wrong_results: OnWrongResults
    own: Needs
    """What the user's own files need."""
    absent: Mapping[str, Needs] = field(default_factory=dict)
    """By release, what a survey did not find. A run plans again once it has these."""

    @staticmethod
    def of(subject: Program | Python, settings: Settings, reaction: OnWrongResults) -> "Trial":
        own = Needs()
        own.add(subject.sources() if isinstance(subject, Python) else subject.files)
        return Trial(subject, settings, reaction, own)

    @property
    def port(self) -> Port:
        offer = Offer(prebuilt=self.subject.name)
        suites = {"program": Suite(self._steps, gpu=True)}
        id = task_of(self.settings)
        return Port(id=id, suites=suites, image=self._image, offer=lambda _: offer)

    def run(self, selection: Selection, observer: Observer) -> Run:
        request = selection.request()
        with ExitStack() as claims:
            share = _Surveying(self, request, claims)
            return execution.execute(selection, request, observer, share, None)

    def _image(self, job: Job, *, complete: bool = True) -> Image | None:
        absent = self.absent.get(job.release.name, Needs()) if complete else Needs()
        tools = self.subject.packages if isinstance(self.subject, Python) else []
        wanted = survey.to_install(absent, job.release)
        shared = replace(job, port=Port(id="program", suites={}))  # Both tasks have one image.
        return shared.layer([*tools, *self.settings[PACKAGES], *wanted])

    def _installed(self, job: Job) -> Installed | None:
        """The environment is made before any library is added, which thus leaves it as it is."""
        if isinstance(self.subject, Python):
            return self.subject.environment(job, self._image(job, complete=False))
        return None

    def surveyor(self, job: Job) -> Step | None:
        """Return the survey of the job's image, unless the subject can need nothing more."""
        job, folders = _without_absent_rocm(job), list[tuple[Step, Path]]()
        if installed := self._installed(job):
            folders = [(installed.step, installed.python.parents[1])]
        elif isinstance(self.subject, Program) and (unpacked := self.subject.unpacked):
            is_alone = self.subject.holds_rocm or job.rocm.on_host
            folders = [] if is_alone else [(unpacked, unpacked.outputs[0])]
        return survey.survey(job, self.own, folders) if folders or self.own else None

    def _steps(self, job: Job) -> list[Step]:
        if isinstance(self.subject, Python):
            job = _without_absent_rocm(job)
            installed = self._installed(job)
            command = self.subject.command(job, installed, self.on_wrong_results)
        else:
            command = self._command(job, self.subject)
            if self.subject.holds_rocm or job.rocm.on_host:
                return [command]
        surveyor, absent = self.surveyor(job), self.absent.get(job.release.name, Needs())
        replaced = [
            name
            for name in absent.linked
            if stand_ins.is_a_profiler(name)
            and (job.rocm.on_host or not survey.to_install(Needs(named={name}), job.release))
        ]
        if replaced:
            command = stand_ins.given_to(command, job, replaced, absent.symbols)
        added = [*survey.to_install(absent, job.release), *map(str.lower, self.settings[PACKAGES])]
        lacks = Lacks(job.release, job.rocm.on_host, surveyor, added, replaced)
        conduct = partial(_within, lacks, command.conduct) if command.conduct else lacks
        return [
            replace(command, needs=(*command.needs, *filter(None, [surveyor])), conduct=conduct)
        ]

    def _command(self, job: Job, subject: Program) -> Command:
        rocm, settings = job.rocm, job.settings
        image, compiler = job.image, rocm.image
        if subject.holds_rocm and rocm.bare:
            image, compiler = rocm.bare, with_compiler(rocm.bare)
        uses_release = not subject.holds_rocm and job.release.name != UNVERSIONED
        command = Command(
            name=f"{job.label}/{job.gfx}/{job.port.id}",
            argv=subject.argv,
            image=image,
            env={**(rocm.env if uses_release else {}), **dict(settings.env)},
            cwd=OUT if image else str(Path.cwd()),
            needs=(*filter(None, [subject.unpacked]), *([rocm.check] if uses_release else [])),
            timeout=settings.timeout or TIME_LIMIT,
        )
        if job.emulated:
            read = partial(program.read, job.suite, "", ())
            command = replace(command, read=read, failure_statuses=range(1, 256))
            return on_emulated_gpus(command, rocm, [job.gfx], compiler=compiler)
        return on_virtual_gpus(
            command, rocm, [job.gfx], compiler=compiler, on_wrong_results=self.on_wrong_results
        )


class _NoRocm(Rocm):
    """That of a host which has none. Wheels may bring their own, as PyTorch's do."""

    @cached_property
    def env(self) -> Mapping[str, Arg]:
        return {}

    @cached_property
    def check(self) -> Step:
        return Call(name="rocm/host/none is installed", function=lambda _: None, pure=True)


def _without_absent_rocm(job: Job) -> Job:
    if job.release.name != UNVERSIONED:
        return job
    return replace(job, rocm=_NoRocm(job.release, job.targets, job.settings))


def _within(
    outer: _Conduct, inner: _Conduct, runtime: Runtime, command: Command, run: _Run
) -> Verdict:
    return outer(runtime, command, lambda ready: inner(runtime, ready, run))


@dataclass
class _Surveying(execution.Share):
    """Installs the requirements, and plans again with the libraries that they turn out to need."""

    trial: Trial
    request: Request
    claims: ExitStack

    def cells_to_record(self, run: Run, runner: Runner, plan: Plan) -> Sequence[Cell]:
        jobs = (cell.job for cell in plan.cells if cell.job)
        surveys = {job.release.name: step for job in jobs if (step := self.trial.surveyor(job))}
        if not surveys:
            return plan.cells
        runner.run(surveys.values())
        results = {name: runner.results[step.key] for name, step in surveys.items()}
        absent = {name: survey.absent_in(r.product.verdict) for name, r in results.items() if r.ok}
        plan = self.plan(replace(self.request, ports=[replace(self.trial, absent=absent).port]))
        self.claims.enter_context(entries.using(runner.settings.cache, plan.steps))
        return plan.cells
