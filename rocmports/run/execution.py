"""Executes a run: plans, checks the machine, runs the steps and records the cells.

A local run and a cluster's job both go through `execute`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from rocmports import __version__
from rocmports.cache import entries
from rocmports.engines.base import Layout
from rocmports.engines.executors import Executors, choose
from rocmports.errors import BadInput
from rocmports.gpus import detection, kinds
from rocmports.plan import planner
from rocmports.plan.planner import Cell, Plan, Request
from rocmports.plan.steps import Clone, Copy, Image
from rocmports.results import expected, outcomes, report
from rocmports.results import record as records
from rocmports.results.model import STAND_INS_WARNING, Record, StepRecord
from rocmports.run import (
    baseline,
    command_lines,
    publication,
    resume_state,
    run_folder,
)
from rocmports.run.advice import Advice
from rocmports.run.publication import Shelf
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler import cell_result, disk_needs, preflight
from rocmports.scheduler.runner import Observer, Runner, StepResult


class Share:
    """The part of a plan that this process runs. A local run has all of it.

    A cluster's jobs override these hooks, which `execute` calls in this order.
    """

    is_whole_run = True
    shelf: Shelf | None = None
    """What holds the products until they are published. A run with none never publishes."""

    @property
    def runs_gpu_steps(self) -> bool:
        return True

    def plan(self, request: Request) -> Plan:
        return planner.plan(request)

    def own(self, plan: Plan) -> Plan:
        """Return the cells that this process runs, for the checks of the machine."""
        return plan

    def repeated(self, stored: dict[str, list[str]]) -> dict[str, list[str]]:
        """Return the settings for the commands that repeat a cell, given this process's own."""
        return stored

    def before_cloning(self, run: Run, runner: Runner, plan: Plan) -> None:
        """Prepare the runner, which has not run anything yet."""

    def cells_to_record(self, run: Run, runner: Runner, plan: Plan) -> Sequence[Cell]:
        return plan.cells

    def after_recording(self, run: Run, runner: Runner, plan: Plan) -> None:
        """Use what the steps made, while it is still locked against `clean`."""
        if self.shelf:
            self.shelf.hold(run.record)
        if runner.settings.shard:
            made = publication.unpublished(run.record.cells)
            publication.keep(made, run.folder / publication.KEPT)


@contextmanager
def open_runner(
    request: Request, plan: Plan, folder: Callable[[], Path], observer: Observer
) -> Iterator[Runner]:
    """Check the machine, and yield a runner. `folder` is called only once the checks pass."""
    settings = request.settings
    contained = any(isinstance(step, Image) for step in plan.steps)
    engine = choose(settings) if contained else None
    preflight.disk(settings, engine)
    preflight.channels(plan, settings, engine)
    with ExitStack() as stack:
        stack.enter_context(entries.using(settings.cache, plan.steps))
        executors = Executors(engine, Layout(settings.cache, folder()))
        yield stack.enter_context(closing(Runner(settings, request.machine, executors, observer)))


def plan_after_cloning(runner: Runner, request: Request, plan: Plan, share: Share) -> Plan:
    """Fetch the checkouts, and plan again from what they really hold."""
    if not (clones := [step for step in plan.steps if isinstance(step, Clone)]):
        return plan
    runner.run(clones)
    keys = frozenset(step.key for step in clones if runner.results[step.key].ok)
    return share.plan(replace(request, cloned=keys))


def _with_gpus_that_rocm_lists(runner: Runner, request: Request, plan: Plan) -> Request:
    """Fetch ROCm, and have its own tool list the GPUs. They decide the default target."""
    runner.run([need for cell in plan.cells if cell.job for need in cell.job.rocm.check.needs])
    runner.machine = kinds.machine(request.settings)
    return replace(request, machine=runner.machine)


def execute(
    selection: Selection, request: Request, observer: Observer, share: Share, earlier: Run | None
) -> Run:
    """Run a share of the request in a new folder, or in that of an `earlier` run."""
    settings, plan = request.settings, share.plan(request)
    selection.check_files(request)
    preflight.system(share.own(plan), settings)
    if share.runs_gpu_steps and not request.machine.is_provisional:
        preflight.gpus(share.own(plan), settings, request.machine)
    preflight.processor(share.own(plan))
    stored = selection.stored(settings)
    record = earlier.record if earlier else Record(started=run_folder.now(), settings=stored)
    record.started_in = command_lines.folder()
    record.planned = record.planned or [cell.id for cell in plan.cells]
    record.tool_version, record.finished = __version__, ""
    record.publishes &= share.shelf is not None
    record.warnings = list(plan.warnings)
    if share.is_whole_run:
        record.warnings += preflight.sanitizer(plan, settings)
    if detection.stand_ins():
        record.warnings.append(STAND_INS_WARNING)

    def folder() -> Path:
        return earlier.folder if earlier else run_folder.new_folder(settings)

    advice = Advice(selection, share.repeated(stored))
    expectations = expected.load(settings.expected_failures)
    with (
        open_runner(request, share.own(plan), folder, observer) as runner,
        run_folder.sole_use(runner.folder),
        report.noting_errors(runner.folder, runner.redactor.text),
    ):
        run, runner.commits = Run(runner.folder, record), selection.commits
        runner.snapshots = selection.snapshots
        if earlier:  # Its reports still tell how the earlier command ended.
            report.write(run.folder, record)
        else:
            resume_state.save(run.folder, replace(selection, settings=settings), record.planned)
        records.save(run.folder, record)
        try:
            share.before_cloning(run, runner, plan)
            if request.machine.is_provisional:
                request = _with_gpus_that_rocm_lists(runner, request, plan)
                plan = share.plan(request)
                if share.is_whole_run and not record.cells:
                    record.planned = [cell.id for cell in plan.cells]
                preflight.gpus(share.own(plan), settings, request.machine)
            plan = plan_after_cloning(runner, request, plan, share)
            with entries.using(settings.cache, plan.steps):
                if statement := disk_needs.statement(share.own(plan).steps, settings):
                    observer.note(statement)
                cells = share.cells_to_record(run, runner, plan)
                Recorder(run, runner, Plan(cells), advice, expectations).run()
                share.after_recording(run, runner, plan)
            if share.is_whole_run:
                outcomes.require_named_tests(record)
            if share.is_whole_run and not (settings.test or settings.shard):
                record.warnings += expectations.unmatched(record.cells)
        except KeyboardInterrupt:
            is_recheck = selection.qualifies and share.shelf is None
            can_resume = share.is_whole_run and not (selection.repeat or is_recheck)
            _note_interrupt(run, observer, can_resume=can_resume)
            raise
        finally:
            record.warnings = list(map(runner.redactor.text, record.warnings))
            run_folder.finish(run)
    return run


def _note_interrupt(run: Run, observer: Observer, *, can_resume: bool) -> None:
    if any(publication.unpublished(run.record.cells)):
        observer.note("Nothing was published, since the run did not finish.")
    if can_resume:
        observer.note(f"To carry on: {command_lines.for_shell()} run --resume {run.folder}")


def run_cells(
    selection: Selection, observer: Observer, earlier: Run | None = None, shelf: Shelf | None = None
) -> Run:
    """Run the selected cells in a new folder, or finish an `earlier` run in its own.

    With no `shelf`, their products are never published.
    """
    share = Share()
    share.shelf = shelf
    run = execute(selection, selection.request(), observer, share, earlier)
    return run if shelf else publication.publish(run, selection.settings.output)


def run_selection(selection: Selection, observer: Observer, earlier: Run | None = None) -> Run:
    """Run the selected cells, compare them with any baseline, and publish their products."""
    settings = selection.settings
    with Shelf(settings.cache) as shelf:
        run = run_cells(selection, observer, earlier, shelf)
        run = baseline.compared(run, settings, qualifies=selection.qualifies)
        return publication.publish(run, settings.output, shelf.folders)


class Recorder:
    """Judges each cell when its last step ends, and saves it at once in case the run is killed."""

    def __init__(
        self,
        run: Run,
        runner: Runner,
        plan: Plan,
        advice: Advice,
        expectations: expected.Expected,
    ) -> None:
        self.folder, self.record, self.runner = run.folder, run.record, runner
        self.plan, self.advice, self.expectations = plan, advice, expectations
        self.waiting: dict[str, list[Cell]] = {}
        self.saver = records.Saver(run.folder, run.record)
        self.users_images = {c.release.base for c in plan.cells if c.release.channel == "image"}

    def run(self) -> None:
        for result in self.runner.results.values():
            self._note(result)
        for cell in self.plan.cells:
            self._judge(cell)
        self.saver.save_new_cells()
        self.runner.run((step for cell in self.plan.cells for step in cell.steps), self._finished)

    def _finished(self, result: StepResult) -> None:
        self._note(result)
        for cell in self.waiting.pop(result.step.key, ()):
            self._judge(cell)
        self.saver.save_new_cells()

    def _note(self, result: StepResult) -> None:
        step, log = result.step, result.log and result.log.relative_to(self.folder).as_posix()
        if isinstance(step, Copy | Clone) and result.ok:
            digest = result.product.verdict.digest
            if self.record.sources.setdefault(step.name, digest) != digest:
                raise BadInput("the source has changed since this run began. Start a new run.")
        if isinstance(step, Image) and step.tag in self.users_images and result.ok:
            self._note_image(step.tag, result.product.fingerprint)
        warning = self.runner.redactor.text(result.product.verdict.warning)
        if warning and warning not in self.record.warnings:
            self.record.warnings.append(warning)
        noted = StepRecord(
            name=step.name,
            outcome=result.outcome,
            seconds=round(result.seconds, 3),
            log=log or "",
            reason=result.reason,
        )
        self.record.steps.append(self.runner.redactor.step(noted))

    def _note_image(self, name: str, identity: str) -> None:
        if name not in self.record.images:
            self.record.images[name] = identity
            self.saver.save_all()
        elif self.record.images[name] != identity:
            raise BadInput(f"the image {name} has changed since this run began. Start a new run.")

    def _judge(self, cell: Cell) -> None:
        results = self.runner.results
        if pending := next((step for step in cell.steps if step.key not in results), None):
            self.waiting.setdefault(pending.key, []).append(cell)
            return
        found = cell_result.judge(cell, results, self.folder, self.expectations.apply)
        self.advice.add(found, cell, results)
        self.record.cells.append(self.runner.redactor.cell(found))
