"""Carries out one step of any kind."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from rocmports.cache import inputs
from rocmports.cache.claims import Claims
from rocmports.cache.edits import Edits
from rocmports.cache.stamps import Stamps
from rocmports.config.settings import Settings
from rocmports.engines.named import NameImage, name_image
from rocmports.engines.pool import ContainerPool
from rocmports.errors import Failed
from rocmports.fetch import clone, download, private_copy
from rocmports.fetch.network import Network
from rocmports.gpus.detection import Machine
from rocmports.gpus.grant import Grant
from rocmports.gpus.leases import Leases
from rocmports.plan.steps import (
    Arg,
    Call,
    Clone,
    Command,
    Copy,
    Download,
    Image,
    Output,
    Step,
    parts,
    products_of,
    walk,
)
from rocmports.results.model import Verdict
from rocmports.scheduler import port_code
from rocmports.scheduler.command import CommandRun
from rocmports.scheduler.virtual_runs import EmulationRun, RehearsalRun
from rocmports.system import files, locks
from rocmports.system.activity import Activity
from rocmports.system.root import Root


@dataclass
class Product:
    """A step that was carried out or reused. Its verdict may still hold failed cases."""

    fingerprint: str
    """Stands for what it made, in the keys of the steps that need it."""
    reused: bool = False
    verdict: Verdict = field(default_factory=Verdict)

    @property
    def failed(self) -> bool:
        return any(case.outcome in ("failed", "infra") for case in self.verdict.cases)


@dataclass
class Worker:
    """One step's turn. It is also the `Runtime` that a Call is handed."""

    step: Step
    needs: Mapping[str, Product]
    """The product of each step that has ended, by its key."""
    planned: Collection[Step]
    """All steps that the run is to carry out next."""
    is_remembered: bool
    """Whether the step, or one that needs it, may be reused by a later run."""
    activity: Activity
    folder: Path
    settings: Settings
    machine: Machine
    pool: ContainerPool
    leases: Leases
    claims: Claims
    _stack: ExitStack = field(default_factory=ExitStack)
    _is_locked: bool = False
    _root: Root | None = None
    _mounts: dict[str, Path] = field(default_factory=dict)

    def perform(self) -> Product:
        step, settings, activity = self.step, self.settings, self.activity
        with self._stack:
            activity.limit(step.timeout)
            if isinstance(step, Download):
                lock = download.LockFile(settings.lock)
                return Product(*download.fetch(step, Network(settings), lock, activity))
            if isinstance(step, Clone):
                commit, reused = clone.clone(step, Network(settings), activity, self._lock)
                return Product(commit, reused, Verdict(digest=commit))
            if isinstance(step, Copy):
                copy = private_copy.sync(
                    *(step.tree, step.path, step.patches, activity, settings.written),
                    before_writing=self._lock,
                    planned_writers=self._planned_writers,
                )
                verdict = Verdict(digest=copy.digest)
                return Product(copy.fingerprint, copy.unchanged, verdict)
            if isinstance(step, Image):
                assert self.pool.engine
                made_from = [self._content(need) for need in step.prerequisites]
                return Product(*self.pool.engine.provide(step, files.digest(made_from), activity))
            if isinstance(step, NameImage):
                named = name_image(step, self.pool.engine, self.verdict, activity)
                return Product(named.digest, verdict=named)
            assert isinstance(step, Command | Call)
            return self._make(step)

    def _lock(self) -> None:
        """Wait until no other run or step is in the way of this one."""
        step, activity = self.step, self.activity
        if self._is_locked:
            return
        self._is_locked = True
        self.claims.before_writing(
            step,
            lambda entry: activity.waiting(f"waiting for another run to finish with {entry.name}"),
        )
        if folder := step.workspace:
            waiting = partial(
                activity.waiting, f"waiting for another step to finish with {folder.name}"
            )
            shared = not products_of(step)
            self._stack.enter_context(
                locks.locked(folder / ".lock", shared=shared, waiting=waiting)
            )

    def _make(self, step: Command | Call) -> Product:
        if not self.is_remembered:
            self._lock()
            return Product(step.key, False, self._run(step))
        needs = {need.key: self._fingerprint(need) for need in step.prerequisites}
        given, stamps = inputs.of(step, needs, self.settings), Stamps(self.settings.cache, step)
        if not (made := stamps.recall(given.key)):
            self._lock()
            made = stamps.recall(given.key)  # Another step may have been at work in its folder.
        if made and (writers := stamps.writers()) and not writers <= self._planned_writers():
            self._lock()
            made = None  # Its tool is to clear away what another build has written there.
        if made:
            if stamps.strays():
                self._lock()
                for path in stamps.strays():
                    files.remove(path)
            return Product(made[0], True, made[1])
        if not step.outputs:
            done = Product(given.key, False, self._run(step))
            if not done.failed:
                stamps.end(given.key, done.verdict, fingerprint=given.key)
            return done
        return self._remake(step, given, stamps)

    def _content(self, need: Step) -> str:
        """Return what stands for a need in an image's key, which other machines must match."""
        product = self.needs[need.key]
        return product.verdict.digest if isinstance(need, Copy) else product.fingerprint

    def _fingerprint(self, need: Step) -> str:
        """Return what stands for a need in this step's key. A function can read its verdict."""
        product = self.needs[need.key]
        if not isinstance(self.step, Call) or products_of(need):
            return product.fingerprint
        cases = [(case.name, case.outcome) for case in product.verdict.cases]
        found = product.verdict.digest, product.verdict.rocm_version, product.verdict.notes
        return files.digest(product.fingerprint, found, cases)

    def _remake(self, step: Command | Call, given: inputs.Inputs, stamps: Stamps) -> Product:
        earlier = (need for need in walk(step.prerequisites) if need.key in self.needs)
        upstream = {need: self.needs[need.key].fingerprint for need in earlier}
        stamps.begin(given.surroundings, upstream, self.say)
        done, key = Product(""), ""
        try:
            with self._edits().accepting(step, upstream):
                done.verdict = self._run(step)
            if not done.failed:
                if missing := [path for path in step.outputs if not path.exists()]:
                    raise Failed(f"the step ended well, but did not make {missing[0]}.")
                key = given.key
        finally:
            done.fingerprint = stamps.end(key, done.verdict)
        return done

    def _planned_writers(self) -> set[str]:
        return self._edits().planned_writers(self.planned)

    def _edits(self) -> Edits:
        """A run makes its clones before all else, so their commits are known."""
        return Edits(self.settings, lambda step: self.needs.get(step.key, Product("")).fingerprint)

    def _run(self, step: Command | Call) -> Verdict:
        self.folder.mkdir(parents=True, exist_ok=True)
        if isinstance(step, Call):
            self.activity.limit(step.timeout)
            call = partial(step.function, self)
            return port_code.call(lambda: port_code.checked(call() or Verdict()), self.activity)
        image = self.needs[step.image.key].fingerprint if step.image else ""
        step = inputs.with_own_compiler_cache(step, image, self.settings)
        if step.read:
            step = replace(step, read=partial(self._read, step.read))
        with step.around() if step.around else ExitStack():
            kind = (
                RehearsalRun if step.rehearsal else EmulationRun if step.emulation else CommandRun
            )
            run = kind(step, self.folder, self.activity, self.pool, self.machine, self.leases)
            return run.perform()

    def _read(self, reader: Callable[[Output], Verdict], output: Output) -> Verdict:
        self.activity.limit(self.step.timeout)
        return port_code.call(lambda: port_code.checked(reader(output)), self.activity)

    # The Runtime of a Call.

    @property
    def cores(self) -> int:
        return self.settings.cores

    def say(self, line: str) -> None:
        self.activity.say(line)

    def root(self) -> Root:
        if self._root is None:
            image = getattr(self.step, "image", None)
            borrowed = self.pool.borrow(image, set(), Grant(), self.activity)
            seen = self._stack.enter_context(borrowed).root()
            self._mounts |= seen.mounts
            self._root = Root(seen.path, self._mounts)
        return self._root

    def inside(self, arg: Arg) -> str:
        contained = getattr(self.step, "image", None) is not None
        layout = self.pool.layout
        paths = [part for part in parts(arg) if contained and isinstance(part, Path)]
        self._mounts |= {mount.inside: mount.host for mount in layout.inputs(paths)}
        return layout.resolve(arg, self.folder, contained=contained)

    def verdict(self, step: Step) -> Verdict:
        return self.needs[step.key].verdict
