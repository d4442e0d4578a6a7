"""Keeps a run's record up to date while its steps end."""

from collections.abc import Callable

from rocmports.errors import BadInput
from rocmports.plan.planner import Cell, Plan
from rocmports.plan.steps import Clone, Copy, Image
from rocmports.results import expected
from rocmports.results import record as records
from rocmports.results.model import StepRecord
from rocmports.results.redaction import Redactor
from rocmports.run.run_folder import Run
from rocmports.scheduler import cell_result
from rocmports.scheduler.runner import Runner, StepResult


class Recorder:
    """Judges each cell when its last step ends, and saves it at once in case the run is killed."""

    def __init__(
        self,
        run: Run,
        runner: Runner,
        plan: Plan,
        repeat: Callable[[str], list[str]],
        expectations: expected.Expected,
    ) -> None:
        self.folder, self.record, self.runner = run.folder, run.record, runner
        self.plan, self.repeat, self.expectations = plan, repeat, expectations
        self.waiting: dict[str, list[Cell]] = {}
        self.redactor = Redactor.of(runner.settings)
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
        warning = result.product.verdict.warning
        if warning and warning not in self.record.warnings:
            self.record.warnings.append(warning)
        noted = StepRecord(
            name=step.name,
            outcome=result.outcome,
            seconds=round(result.seconds, 3),
            log=log or "",
            reason=result.reason,
        )
        self.record.steps.append(self.redactor.step(noted))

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
        found.repeat = self.repeat(cell.id)
        self.record.cells.append(self.redactor.cell(found))
