"""Tries ways to call make on a copy of the project, where its port will be built."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from rocmports.config.settings import Settings
from rocmports.errors import Error, Unsupported
from rocmports.gpus.virtual.emulator.emulation import SLOWDOWN
from rocmports.plan import planner
from rocmports.plan.planner import Cell
from rocmports.plan.steps import HOUR
from rocmports.project.assembly import port_of
from rocmports.project.building import Project
from rocmports.project.definition import BuildDefinition, PortDefinition, SuiteDefinition
from rocmports.project.init.draft import Place, literal
from rocmports.project.init.make import dry_run
from rocmports.project.init.make.dry_run import DryRun
from rocmports.results.outcomes import NO_EVIDENCE
from rocmports.run import unrecorded
from rocmports.run.selection import Selection
from rocmports.scheduler import cell_result
from rocmports.scheduler.runner import Observer, Runner
from rocmports.text import read_log, read_text

PATIENCE = 30
"""The seconds that a command gets on the emulator."""
Ending = Literal["passed", "no kernel", "slow", "failed", "failed early", "not emulated"]
"""A command that has `failed` launched a kernel first."""
_ANSWERS = "rocm-ports-init"
_DRY_RUN_LIMIT = 300


@dataclass(frozen=True)
class Call:
    """A way to call make. Its values may have placeholders."""

    variables: Mapping[str, str] = field(default_factory=dict)
    goals: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """Why it differs from a plain `make`, for the user."""

    def setting(self, variables: Mapping[str, str], note: str) -> "Call":
        notes = tuple(dict.fromkeys([*self.notes, note]))
        return replace(self, variables={**self.variables, **variables}, notes=notes)

    def words(self, place: Place) -> list[str]:
        folder = ["-C", literal(place.subfolder)] if place.folder != place.top else []
        variables = (f"{name}={value}" for name, value in self.variables.items())
        return ["make", *folder, *variables, *map(literal, self.goals)]


class BuildFailed(Error):
    def __init__(self, reason: str, output: str) -> None:
        super().__init__(reason)
        self.output = output


@dataclass(frozen=True)
class Trials:
    place: Place
    settings: Settings
    observer: Observer

    def dry_runs(self, calls: Sequence[Call], gfx: str) -> list[DryRun]:
        """Return what each call would do for that target. They share one copy and its packages."""
        script = literal(read_text(dry_run.SCRIPT))
        commands = [
            ["sh", "-c", script, "dry-run", f"{_ANSWERS}/{number}"]
            + [w.replace("{gfx}", gfx).replace("{targets}", gfx) for w in call.words(self.place)]
            for number, call in enumerate(calls)
        ]
        folder = self._built(self._port(commands, calls[0].packages, _DRY_RUN_LIMIT)) / _ANSWERS
        return [dry_run.read(folder / str(number)) for number in range(len(calls))]

    def build(self, call: Call) -> Path:
        """Return the build folder."""
        return self._built(self._port([call.words(self.place)], call.packages))

    def emulate(self, call: Call, command: Sequence[str], cwd: str = "") -> Ending:
        """Tell how a command ends on an emulated GPU, after that build."""
        suite = SuiteDefinition(
            run=tuple(command), cwd=cwd, gpu=True, emulate=True, timeout=PATIENCE / SLOWDOWN
        )
        port = replace(self._port([call.words(self.place)], call.packages), suites={"try": suite})
        with self._running(port, "try", "emulated") as (cell, runner):
            found = cell_result.judge(cell, runner.results, runner.folder, lambda *each: each[-1])
        if found.outcome != "failed":
            return "passed" if found.outcome == "emulated" else "not emulated"
        if "timed out" in found.reason:
            return "slow"
        if found.reason == NO_EVIDENCE:
            return "no kernel"
        launched = found.gpu_evidence or any(case.used_gpu == "yes" for case in found.cases)
        return "failed" if launched else "failed early"

    def _port(
        self, commands: Sequence[Sequence[str]], packages: Sequence[str], limit: float = 6 * HOUR
    ) -> PortDefinition:
        return PortDefinition(
            id="init",
            source=self.place.top,
            packages={"all": tuple(packages)},
            build=BuildDefinition(run=tuple(map(tuple, commands)), timeout=limit),
        )

    def _built(self, port: PortDefinition) -> Path:
        with self._running(port, "build", "off") as (cell, runner):
            build = cell.job and Project(port, cell.job).build
            assert build
            result = runner.results[build.step.key]
            if result.outcome == "failed" and result.log:
                raise BuildFailed(f"{result.reason} (log: {result.log})", read_log(result.log))
            unrecorded.complete(runner, cell.steps)
            return build.folder

    @contextmanager
    def _running(
        self, port: PortDefinition, suite: str, gpu_policy: str
    ) -> Iterator[tuple[Cell, Runner]]:
        """Run one suite of a port, and yield its cell with the runner that has the results."""
        whole = port_of(port)
        only = replace(whole, suites={suite: replace(whole.suites[suite], stages=("test",))})
        request = Selection(
            ports=[only], settings=self.settings.but(gpu_policy=gpu_policy)
        ).request()
        plan = planner.plan(request)
        if not (cell := plan.cells[0]).job:
            raise Unsupported(cell.unsupported)
        with unrecorded.scratch_runner(request, plan, self.observer) as runner:
            runner.run(cell.steps)
            yield cell, runner
