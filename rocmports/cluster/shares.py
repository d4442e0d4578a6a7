"""The two kinds of job: a build, and suites that run on the output of a build."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rocmports.cluster import handover, merge, sources, split
from rocmports.cluster.handover import Handover
from rocmports.cluster.planfile import Matrix, Part
from rocmports.errors import BadInput, Infra
from rocmports.plan import planner
from rocmports.plan.planner import Cell, Plan, Request
from rocmports.plan.steps import Clone, Step, walk
from rocmports.run import publication
from rocmports.run.execution import Share
from rocmports.run.run_folder import Run
from rocmports.scheduler.runner import Runner, StepResult
from rocmports.system import files


@dataclass
class PartShare(Share):
    folder: Path
    matrix: Matrix
    part: Part
    on_slurm: bool
    inherited: dict[str, StepResult] = field(default_factory=dict)
    """The results of steps that another job has run."""

    is_whole_run = False

    def plan(self, request: Request) -> Plan:
        """Plan the whole matrix, so that targets agree, and keep the cells of this part's build."""
        ids = self.matrix.part(self.part.build or self.part.name).cells
        others = (part for part in self.matrix.parts if part.gfx != self.part.gfx)
        found = [*request.machine.matching(self.part.gfx), *split.expected_gpus(others)]
        request = replace(request, machine=replace(request.machine, gpus=found))
        cells = {cell.id: cell for cell in planner.plan(request).cells}
        if missing := [id for id in ids if id not in cells]:
            raise BadInput(f"{missing[0]} is not selected here. Use the plan's checkout and ROCm.")
        return Plan([cells[id] for id in ids])

    def repeated(self, stored: dict[str, list[str]]) -> dict[str, list[str]]:
        return self.matrix.stored

    def before_cloning(self, run: Run, runner: Runner, plan: Plan) -> None:
        if self.on_slurm:
            # Slurm ends a job by signalling all its processes at once. A step that dies of that
            # has not failed, so the runner waits a moment for its own signal.
            runner.failure_delay = 0.5

    def after_recording(self, run: Run, runner: Runner, plan: Plan) -> None:
        for cell in run.record.cells:
            if cell.outcome == "not-run":
                cell.reason = self.matrix.unplaced.get(cell.id, cell.reason)
        self._keep_products(run, runner)
        if not self.matrix.shared:
            self._keep_other_outputs(run, runner)

    def _keep_products(self, run: Run, runner: Runner) -> None:
        """Put them among this job's results, from which the merge publishes them.

        Of those that the build made, only the side files are kept, to which a trial may have added.
        """
        for key, result in runner.results.items():
            made = publication.unpublished([result.product.verdict])
            is_inherited = key in self.inherited
            publication.keep(made, run.folder / publication.KEPT, only_side_files=is_inherited)
        for archive in publication.unpublished(run.record.cells):
            archive["withheld"] = "matrix.merge publishes it, if every job's checks have passed"

    def _keep_other_outputs(self, run: Run, runner: Runner) -> None:
        """Copy what a port's own steps wrote below --out into the results, which CI passes on."""
        settings = runner.settings
        made = (r.step for key, r in runner.results.items() if r.ok and key not in self.inherited)
        for path in (path for step in made for path in step.outputs):
            if settings.output in path.parents and settings.cache not in path.parents:
                for file in filter(Path.is_file, [path, *path.rglob("*")]):
                    copy = run.folder / merge.OUT / file.relative_to(settings.output)
                    files.link_or_copy(file, copy)


class BuildShare(PartShare):
    """Runs the build steps, which need no GPU, and records the cells that this decides."""

    @property
    def runs_gpu_steps(self) -> bool:
        """On Windows a build has GPUs, and runs its own suites."""
        return self.part.gpus > 0

    def before_cloning(self, run: Run, runner: Runner, plan: Plan) -> None:
        super().before_cloning(run, runner, plan)
        sources.check(self.matrix, plan, runner.settings)

    def cells_to_record(self, run: Run, runner: Runner, plan: Plan) -> Sequence[Cell]:
        runner.run(split.preparation(plan.cells))
        later = {id for part in self.matrix.parts if part.build for id in part.cells}
        ended = [cell for cell in plan.cells if cell.id not in later or _is_decided(cell, runner)]
        run.record.planned = [cell.id for cell in ended]
        return ended

    def after_recording(self, run: Run, runner: Runner, plan: Plan) -> None:
        super().after_recording(run, runner, plan)
        ended, settings = [cell.id for cell in run.record.cells], runner.settings
        built = Handover.of(self.matrix.id, self.part.name, plan, runner.results, ended, settings)
        if not self.matrix.shared and len(ended) < len(plan.cells):
            built.pack(self.folder, plan, settings)
        built.save(self.folder, runner.redactor)


def _is_decided(cell: Cell, runner: Runner) -> bool:
    """Tell whether each of the cell's steps has run, or is blocked by one that has."""

    def decided(step: Step) -> bool:
        found = (runner.results.get(need.key) for need in walk([step]))
        return step.key in runner.results or any(result and result.status for result in found)

    return all(map(decided, cell.steps))


@dataclass(kw_only=True)
class SuitesShare(PartShare):
    """Runs the cells that their build has left, with the build's steps taken as done."""

    built: Handover

    def own(self, plan: Plan) -> Plan:
        ids = set(self.part.cells) - set(self.built.ended)
        return Plan([cell for cell in plan.cells if cell.id in ids])

    def before_cloning(self, run: Run, runner: Runner, plan: Plan) -> None:
        super().before_cloning(run, runner, plan)
        self.built.unpack(self.folder, runner.settings)
        results = self._results_of_build(run, runner, plan)
        runner.results |= {key: r for key, r in results.items() if isinstance(r.step, Clone)}

    def cells_to_record(self, run: Run, runner: Runner, plan: Plan) -> Sequence[Cell]:
        self.inherited = self._results_of_build(run, runner, plan)
        runner.results |= self.inherited
        return self.own(plan).cells

    def after_recording(self, run: Run, runner: Runner, plan: Plan) -> None:
        super().after_recording(run, runner, plan)
        if not self.built.in_place(runner.settings):
            run.record.cells.clear()
            raise Infra(handover.replaced(self.built.build))

    def _results_of_build(self, run: Run, runner: Runner, plan: Plan) -> dict[str, StepResult]:
        # Relative to this part, so that the record finds the logs wherever the folder goes.
        logs = run.folder / ".." / self.built.build / "logs"
        return self.built.results(plan, runner.settings, logs)
