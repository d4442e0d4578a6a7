"""Runs a graph of steps, each as soon as its needs and the machine allow."""

import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

from rocmports.cache.claims import Claims
from rocmports.config.settings import Settings
from rocmports.engines.base import Mount
from rocmports.engines.executors import Executors
from rocmports.errors import Error, Unsupported
from rocmports.gpus.detection import Machine
from rocmports.gpus.leases import Leases
from rocmports.plan.planner import explained
from rocmports.plan.step_secrets import secrets_of
from rocmports.plan.steps import Call, Clone, Command, Download, Image, Step, walk
from rocmports.results.redaction import Redactor
from rocmports.scheduler import disk_needs
from rocmports.scheduler.graph import Graph
from rocmports.scheduler.visit import Visit
from rocmports.scheduler.worker import SCRATCH, Product, Worker
from rocmports.system import ownership
from rocmports.system.activity import Activity, Cancelled, TimedOut
from rocmports.system.operating import native
from rocmports.text import slug

W = TypeVar("W", bound=Worker)


@dataclass(kw_only=True)
class StepResult:
    step: Step
    outcome: Literal["passed", "reused", "failed", "infra", "not-run", "blocked"]
    product: Product = field(default_factory=lambda: Product(""))
    reason: str = ""
    excerpt: str = ""
    """The lines of a failed command's output that show why."""
    status: int = 0
    seconds: float = 0.0
    log: Path | None = None
    cause: "StepResult | None" = None
    """For a blocked step, the one that went wrong."""
    unsupported: bool = False
    """Whether it is `not-run` because it raised `Unsupported`."""

    @property
    def ok(self) -> bool:
        return self.outcome in ("passed", "reused")


class Observer:
    """Is told how a workflow is getting on. This one ignores it all; the terminal's shows it."""

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surround the time in which steps run."""
        yield

    def started(self, activity: Activity) -> None:
        """A step has begun. This is called in the step's own thread."""

    def finished(self, result: StepResult) -> None:
        """A step has ended, or will not run."""

    def note(self, line: str) -> None:
        """The workflow has something to tell while it is under way."""

    def warn(self, line: str) -> None:
        """Something is amiss, but the workflow goes on."""


class Names:
    """Gives each step a distinct file name."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._by_key: dict[str, str] = {}
        self._taken = set(taken)

    def __call__(self, step: Step) -> str:
        if step.key not in self._by_key:
            self._by_key[step.key] = self.unused(step.name)
        return self._by_key[step.key]

    def unused(self, text: str) -> str:
        """Return `text` as a file name, with a number after it if that name is taken."""
        name = stem = slug(text)
        number = 1
        while name in self._taken:
            name = f"{stem}-{(number := number + 1)}"
        self._taken.add(name)
        return name


class Runner:
    """Close it after use, since it keeps other runs from changing what it has cloned."""

    def __init__(
        self, settings: Settings, machine: Machine, executors: Executors, observer: Observer
    ) -> None:
        self.settings, self.machine, self.executors = settings, machine, executors
        self.observer = observer
        self.failure_delay = 0.0
        """Seconds to wait for an interrupt before a failed step is believed."""
        self.commits: Mapping[str, str] = {}
        """The commit that a clone is held at, by the name of its step."""
        self.snapshots: Mapping[str, Path] = {}
        """The folders that are read in place of sources, by each source's path or URL."""
        self.keeps_copies = False
        """Whether the folders in which tests have worked are kept, for a `visit`."""
        self.folder = executors.layout.run
        self.results: dict[str, StepResult] = {}
        self._names = Names(log.stem for log in self.folder.glob("logs/*.log"))
        self._leases = Leases(settings.gpu_wait)
        self._claims = Claims(settings.cache)
        self._graph, self._remembered = Graph([], ()), set[str]()
        self._products: dict[str, Product] = {}
        self._kept = ExitStack()
        self._told: set[Path] = set()
        self._cancel = threading.Event()
        self._heavy = threading.Semaphore(1)
        self._light = threading.Semaphore(max(2, settings.cores))
        self._early: list[Step] = []
        self._planned: dict[str, Step] = {}
        self._secrets = secrets_of(settings)
        self._masked: set[Path] = set()

    @property
    def redactor(self) -> Redactor:
        """Hides the secrets of all the steps that have been asked for so far."""
        return Redactor(self._secrets)

    def run(
        self, steps: Iterable[Step], then: Callable[[StepResult], None] = lambda _: None
    ) -> None:
        """Run `steps` and what they need, unless it has run. `then` gets each result.

        A need is dropped once all that it was for is blocked. `then` is called in this thread.
        """
        native.share_freed_memory()  # Or packing a bundle would take more with each core.
        ownership.clear_abandoned(self.settings.cache, SCRATCH)
        wanted = list(steps)
        steps = list(walk(wanted))
        self._planned |= {step.key: step for step in steps}
        self._secrets = secrets_of(self.settings, self._planned.values())
        clones = [step for step in steps if isinstance(step, Clone)]
        with self.observer.running():
            for chosen in (clones, wanted):
                if any(step.key not in self.results for step in chosen):
                    self._round(chosen, then)

    @contextmanager
    def visit(
        self, step: Command, folder: Path, activity: Activity
    ) -> Iterator[tuple[Command, Sequence[Mount]]]:
        """Prepare the place of a test whose needs have run, with `folder` as its OUT."""
        self._claims.expect(list(walk([step])), [step])
        self._claims.enter(self._waiting)
        visit = self._worker(Visit, step, activity, folder, keep_until=None)
        visit.settings = self.settings.but(incremental=None)  # Or it would get no copies.
        with visit.opened() as place:
            yield place

    def close(self) -> None:
        self._kept.close()
        self._claims.close()
        # Such as what a killed run left, before it was resumed.
        self._mask(*set(self.folder.glob("steps/*")) - self._masked)

    def _mask(self, *folders: Path) -> None:
        for folder in folders:
            self._secrets.hide_in(folder)
            self._masked.add(folder)

    def _round(self, wanted: Sequence[Step], then: Callable[[StepResult], None]) -> None:
        steps = list(walk(wanted))
        todo = [step for step in steps if step.key not in self.results]
        self._graph = graph = Graph(todo, {step.key for step in wanted})
        self._remembered = graph.feeding_outputs()
        self._products |= {key: result.product for key, result in self.results.items()}
        self._claims.expect(steps, todo)
        self._early += [step for step in todo if step.early]
        for step in todo:
            self._names(step)
        finished: queue.SimpleQueue[StepResult] = queue.SimpleQueue()
        threads, begun = [], set[str]()

        def consider(step: Step) -> None:
            if step.key in begun:
                return
            if skipped := self._skipped(step):
                begun.add(step.key)
                finished.put(skipped)
            elif graph.is_ready(step):
                begun.add(step.key)
                thread = threading.Thread(target=self._work, args=[step, finished], daemon=True)
                thread.start()
                if not isinstance(step, Download):  # It may be stalled, and has nothing to undo.
                    threads.append(thread)

        try:
            for step in todo:
                consider(step)
            for _ in todo:
                result = _next(finished)
                self._accept(result)
                then(result)
                for step in graph.finish(result.step):
                    consider(step)
        except BaseException:
            self._cancel.set()
            deadline = time.monotonic() + 30
            for thread in threads:
                thread.join(max(0.0, deadline - time.monotonic()))
            raise

    def _accept(self, result: StepResult) -> None:
        if result.outcome == "failed":
            time.sleep(self.failure_delay)
        self.results[result.step.key] = result
        self._products[result.step.key] = result.product
        self._claims.finished(result.step)
        self.observer.finished(result)

    def _skipped(self, step: Step) -> StepResult | None:
        """Return the result of a step that will not run, as soon as that is certain."""
        needs = [self.results[n.key] for n in step.prerequisites if n.key in self.results]
        causes = [need.cause or need for need in needs if need.status]
        if cause := min(causes, key=lambda result: result.status, default=None):
            reason = f"{cause.step.name}: {cause.reason}"
            return StepResult(
                step=step, outcome="blocked", reason=reason, status=cause.status, cause=cause
            )
        if not self._graph.is_wanted(step):
            return StepResult(
                step=step, outcome="not-run", reason="every step that needs it is blocked"
            )
        if shortage := disk_needs.shortage(step, self.settings):
            return StepResult(step=step, outcome="infra", reason=shortage, status=3)
        if not self._graph.is_ready(step):
            return None
        reasons = [need.reason for need in needs if not need.ok]
        if isinstance(step, Command) and step.gpus:
            reasons.append(self.machine.lack(step.gfx, step.gpus))
        reason = next(filter(None, reasons), "")
        return StepResult(step=step, outcome="not-run", reason=reason) if reason else None

    def _is_due(self, step: Step) -> bool:
        """Return whether a step has all its needs, and has not ended."""
        ready = all(need.key in self.results for need in step.prerequisites)
        return ready and step.key not in self.results

    @contextmanager
    def _slot(self, step: Step) -> Iterator[None]:
        """Steps on GPUs are limited by their leases alone."""
        if isinstance(step, Command) and step.gpus and not step.heavy:
            yield
            return
        while step.heavy and not step.early and any(map(self._is_due, self._early)):
            if self._cancel.wait(0.1):
                raise Cancelled
        slots = self._heavy if step.heavy else self._light
        while not slots.acquire(timeout=0.1):
            if self._cancel.is_set():
                raise Cancelled
        try:
            yield
        finally:
            slots.release()

    def _work(self, step: Step, finished: "queue.SimpleQueue[StepResult]") -> None:
        """Put the step's result in `finished`, whatever happens, or the run would wait for ever."""
        result = StepResult(step=step, outcome="passed")
        try:
            if not isinstance(step, Image | Download):
                self._claims.enter(self._waiting)
            with self._slot(step):
                if skipped := self._skipped(step):
                    result = skipped
                else:
                    self._attempt(result)
        except Unsupported as error:
            result.outcome, result.unsupported = "not-run", True
            result.reason = self.redactor.text(str(error))
        except BaseException as error:  # A port's bug ends its own cells, and not the run.
            if isinstance(error, Cancelled) and self._cancel.is_set():
                return
            result.status, result.reason = _blame(step, error, result.log, self.redactor)
        try:
            if result.outcome == "passed":
                self._conclude(result)
        finally:
            finished.put(result)

    def _waiting(self, entry: Path) -> None:
        if self._cancel.is_set():
            raise Cancelled
        if entry not in self._told:
            self._told.add(entry)
            self.observer.warn(f"Waiting for another run to finish with {entry.name}.")

    def _is_continued(self, step: Step) -> bool:
        """Tell whether later steps need a test, as in a suite of several commands."""
        is_test = isinstance(step, Command) and not (step.outputs or step.pure or step.resolves)
        return is_test and (self.keeps_copies or bool(self._graph.users[step.key]))

    def _worker(
        self,
        kind: type[W],
        step: Step,
        activity: Activity,
        folder: Path,
        keep_until: ExitStack | None,
    ) -> W:
        return kind(
            step=step,
            needs=self._products,
            is_remembered=step.key in self._remembered,
            keep_until=keep_until,
            activity=activity,
            folder=folder,
            settings=self.settings,
            machine=self.machine,
            executors=self.executors,
            leases=self._leases,
            claims=self._claims,
            commit=self.commits.get(step.name, ""),
            snapshots=self.snapshots,
        )

    def _attempt(self, result: StepResult) -> None:
        step, began = result.step, time.monotonic()
        result.log = self.folder / "logs" / f"{self._names(step)}.log"
        activity = Activity(step.name, result.log, self._cancel, self._secrets)
        keep_until = self._kept if self._is_continued(step) else None
        folder = self.folder / "steps" / self._names(step)
        worker = self._worker(Worker, step, activity, folder, keep_until)
        try:
            with activity:
                self.observer.started(activity)
                disk_needs.grant(step, self.settings)
                result.product = worker.perform()
                if result.product.reused:
                    activity.say("Cached: nothing that this step depends on has changed.")
        finally:
            result.seconds = time.monotonic() - began - activity.waited
            result.excerpt = worker.excerpt
            self._mask(worker.folder, Path(f"{worker.folder}.evidence"))
            with suppress(OSError):
                worker.folder.rmdir()
        for outcome, status in (("failed", 1), ("infra", 3)):
            for case in result.product.verdict.cases:
                if case.outcome == outcome and not result.status:
                    result.status, result.reason = status, f"{case.name}: {case.message or outcome}"

    def _conclude(self, result: StepResult) -> None:
        """Give the result of a step that was attempted its outcome."""
        if result.status == 1 and result.step.blame == "infra":
            result.status = 3
        if result.status and (lost := self._lost(result)):
            result.status, result.product = 3, Product("")
            result.reason = f"{lost} was removed during the run. Run it again."
        if result.status:
            result.outcome = "infra" if result.status == 3 else "failed"
        elif result.product.reused:
            result.outcome = "reused"
        result.reason = self.redactor.text(result.reason)

    def _lost(self, result: StepResult) -> str:
        if result.log and not result.log.exists():
            return f"the run folder {self.folder}"
        return f"part of {self.settings.cache}" if self._claims.vanished(result.step) else ""


def _blame(
    step: Step, error: BaseException, log: Path | None, redactor: Redactor
) -> tuple[int, str]:
    """Return the status and reason for a step that raised `error`."""
    if isinstance(error, Error):
        fetching = isinstance(error, TimedOut) and not isinstance(step, Command | Call)
        return 3 if fetching else error.status, str(error)
    if isinstance(error, OSError):
        return 3, f"{error}. Check the free space and permissions."
    if log:
        with suppress(OSError), log.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(redactor.text("".join(traceback.format_exception(error))))
    return 3, f"internal error: {explained(error)}; the log has the trace"


def _next(finished: "queue.SimpleQueue[StepResult]") -> StepResult:
    """Wait in short turns, since on Windows Ctrl-C ends no wait."""
    while True:
        with suppress(queue.Empty):
            return finished.get(timeout=0.2)
