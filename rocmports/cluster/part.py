"""Runs one part of a plan, which is what each job of a matrix does."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rocmports import __version__
from rocmports.cluster import handover, merge, planfile, slurm, sources, split
from rocmports.cluster.handover import Handover
from rocmports.cluster.planfile import Matrix, Part
from rocmports.cluster.shares import BuildShare, SuitesShare
from rocmports.config import precedence
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Error, Infra, worst
from rocmports.gpus.detection import Machine
from rocmports.plan.planner import Plan, Request
from rocmports.plan.port import Entry
from rocmports.plan.step_secrets import secrets_of
from rocmports.results import conclusion, report
from rocmports.results import record as records
from rocmports.results.model import Record
from rocmports.results.redaction import Redactor
from rocmports.run import execution, run_folder
from rocmports.run.run_folder import Run, folder_of
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer
from rocmports.system import files


@dataclass(frozen=True)
class PartResult:
    run: Run | None
    """None if the build has already decided all of the part's cells, as when it failed."""
    status: int


def joint_status(results: Sequence[PartResult]) -> int:
    """Return the exit status of all these parts, and give each report its own part's verdict."""
    status = worst(result.status for result in results)
    for result in results:
        run, is_final = result.run, result.status == status
        if run and not (run.record.cells and run.status == result.status and is_final):
            own = result.status
            verdict = conclusion.verdict_of(own) if own else conclusion.JOB_FINISHED
            ended = conclusion.Conclusion(own, verdict, conclusion.ONE_JOB, is_final)
            report.conclude(run.folder, ended)
    return status


def parts_named(
    path: Path, names: Sequence[str], ports: Sequence[Entry], own: Settings
) -> list["PartRun"]:
    """Read the plan at `path`, and return the named parts. `own` are this job's settings."""
    folder = folder_of(path)
    matrix = planfile.load(folder)
    if matrix.tool_version != __version__:
        raise BadInput(f"the plan is from rocm-ports {matrix.tool_version}. Install that version.")
    if not names:
        known = ", ".join(part.name for part in matrix.parts[:20])
        raise BadInput(f"no job was named. Pass --part with one of {known}.")
    planfile.declare(folder)
    return [PartRun(ports, own, folder, matrix, matrix.part(name)) for name in names]


@dataclass
class PartRun:
    ports: Sequence[Entry]
    own: Settings
    folder: Path
    matrix: Matrix
    part: Part

    @cached_property
    def on_slurm(self) -> bool:
        return self.matrix.shared and slurm.inside_job()

    @cached_property
    def settings(self) -> Settings:
        settings = self.matrix.settings_for(self.own).but(shard=self.part.shard or None)
        return precedence.with_fallbacks(settings, slurm.allocation() if self.on_slurm else {})

    def run(self, observer: Observer) -> PartResult:
        """Run the part. An error that stops it is recorded as the outcome of its cells."""
        matrix, part = self.matrix, self.part
        built = handover.load(self.folder, part.build, matrix.id) if part.build else None
        if part.build and not built:
            raise Infra(f"{part.build} has left no result in {self.folder}. Run that job first.")
        ended = set(built.ended if built else ())
        if not (ids := [id for id in part.cells if id not in ended]):
            observer.note(f"{part.name} has nothing to run: see {part.build}.")
            return PartResult(None, 0)
        run = self._begin(ids)
        place = self.folder, matrix, part, self.on_slurm
        share = SuitesShare(*place, built=built) if built else BuildShare(*place)
        try:
            with sources.snapshots(matrix, self.settings) as snapshots:
                selection = replace(self._selection(), snapshots=snapshots, commits=matrix.commits)
                execution.execute(selection, self._request(selection), observer, share, run)
        except Error as error:
            self._record_error(run, ids, error)
        status = worst(cell.status for cell in run.record.cells)
        if self.on_slurm and not built and self._cancel_idle_suites(run):
            status = 0  # Slurm starts the remaining suites only if this job succeeds.
        return PartResult(run, status)

    def _begin(self, ids: list[str]) -> Run:
        results, settings = planfile.results(self.folder, self.part.name), self.settings
        record = Record(started=run_folder.now(), tool_version=__version__, planned=ids)
        record.settings = self.matrix.stored
        with suppress(BadInput):  # Suites that have run must not be mixed with an edited source.
            if earlier := merge.read_part(self.folder, self.matrix, self.part):
                record.sources = earlier[0].sources
        files.remove(planfile.builds(self.folder, self.part.name))
        files.remove(results)
        merge.mark(results, self.matrix, settings.output)
        records.save(results, record)
        return Run(results, record)

    def _selection(self) -> Selection:
        known = {entry.id: entry for entry in self.ports}
        if lost := [id for id in self.matrix.ports if id not in known]:
            raise BadInput(f"the port {lost[0]} is unknown here. Run this in the plan's checkout.")
        return Selection(
            ports=[known[id] for id in self.matrix.ports],
            settings=self.settings.but(baseline=None),  # Only the merged run is compared.
            stage=self.matrix.stage,
            known=self.ports,
        )

    def _request(self, selection: Selection) -> Request:
        request = selection.request()
        machine = request.machine
        if not self.part.gpus:
            machine = Machine(obstacle="this job has no GPU")
        elif self.on_slurm and machine.gpus:
            granted = slurm.granted(machine.gpus)
            machine = replace(machine, gpus=granted, obstacle="Slurm granted it no GPU")
        return replace(
            request,
            ports=[split.pinned(port, self.matrix.workspaces) for port in request.ports],
            machine=replace(machine, default_gfx=self.matrix.default_gfx),
        )

    def _record_error(self, run: Run, ids: list[str], error: Error) -> None:
        done = {cell.id for cell in run.record.cells}
        run.record.planned = ids
        ending = slurm.Ending(f"{self.part.name}: {secrets_of(self.settings).text(str(error))}")
        run.record.cells += [
            merge.lost_cell(self.matrix, id, ending, error.status) for id in ids if id not in done
        ]
        if not self.part.build:
            nothing = Handover.of(self.matrix.id, self.part.name, Plan([]), {}, ids, self.settings)
            nothing.save(self.folder, Redactor())
        run_folder.finish(run)

    def _cancel_idle_suites(self, run: Run) -> bool:
        """Cancel the jobs whose cells this build has decided, so that they do not queue for GPUs.

        Return whether any others remain.
        """
        ended = {cell.id for cell in run.record.cells}
        suites = [part for part in self.matrix.parts if part.build == self.part.name]
        idle = {part.name for part in suites if ended.issuperset(part.cells)}
        with suppress(Error):  # They would start, and find nothing to do.
            jobs = slurm.SlurmJobs.load(self.folder)
            jobs.cancel(idle.intersection(jobs.active))
        return len(idle) < len(suites)
