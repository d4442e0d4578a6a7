"""Carries out one step of any kind, unless what it made last time can be reused."""

import tempfile
import uuid
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from rocmports.cache import entries, inputs, leftovers, reads, sources
from rocmports.cache.claims import Claims, step_lock
from rocmports.cache.stamps import Stamp, Stamps
from rocmports.config.settings import Settings
from rocmports.engines.base import Access
from rocmports.engines.executors import Executors
from rocmports.engines.named import NameImage, name_image
from rocmports.errors import Failed
from rocmports.fetch import clone, download
from rocmports.fetch.network import Network
from rocmports.gpus.detection import Machine
from rocmports.gpus.leases import Leases
from rocmports.plan.steps import (
    Arg,
    BuildFolder,
    Call,
    Clone,
    Command,
    Copy,
    Download,
    Image,
    Output,
    Step,
    paths_in,
    products_of,
    walk,
)
from rocmports.results.model import Verdict
from rocmports.scheduler import port_code, working_folder
from rocmports.scheduler.alone import AloneIsolation
from rocmports.scheduler.checkout_paths import CheckoutPaths
from rocmports.scheduler.command import CommandRun
from rocmports.scheduler.emulation_run import EmulationRun
from rocmports.scheduler.explanation import Explanation
from rocmports.scheduler.faults import Faults
from rocmports.scheduler.isolation import HOME, Isolation, is_test, put_back
from rocmports.scheduler.rehearsal_run import RehearsalRun
from rocmports.system import disk, files, locks, ownership
from rocmports.system.activity import Activity, TimedOut
from rocmports.system.operating import native
from rocmports.system.root import Root

SCRATCH = "step"
"""The kind of the scratch folders in which commands have their copies."""


@dataclass
class Product:
    """A step that was carried out or reused. Its verdict may still hold failed cases."""

    fingerprint: str
    """Stands for what it made, in the keys of the steps that need it."""
    reused: bool = False
    verdict: Verdict = field(default_factory=Verdict)
    copies: Mapping[Path, Path] = field(default_factory=dict)
    """The folders in which a test has worked, for the next command of its suite."""

    @property
    def failed(self) -> bool:
        return any(case.outcome in ("failed", "infra") for case in self.verdict.cases)


@dataclass
class Worker:
    """One step's turn. It is also the `Runtime` that a Call is handed."""

    step: Step
    needs: Mapping[str, Product]
    """The product of each step that has ended, by its key."""
    is_remembered: bool
    """Whether the step, or one that needs it, may be reused by a later run."""
    keep_until: ExitStack | None
    """If a later command goes on in this one's folders, what removes them in the end."""
    activity: Activity
    folder: Path
    settings: Settings
    machine: Machine
    executors: Executors
    leases: Leases
    claims: Claims
    commit: str
    """For a clone, the commit that it is held at, if any."""
    snapshots: Mapping[str, Path]
    excerpt: str = ""
    """Once a command has failed, the lines of its output that show why."""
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
                if step.ref_from:
                    step = replace(step, ref=self.verdict(step.ref_from).digest)
                commit, reused = clone.clone(
                    step, Network(settings), activity, self._lock, self.commit
                )
                return Product(commit, reused, Verdict(digest=commit))
            if isinstance(step, Copy):
                copy, reused = sources.sync(step, activity, settings.written, self._lock)
                return Product(copy.fingerprint, reused, Verdict(digest=copy.digest))
            engine = self.executors.engine
            if isinstance(step, Image):
                assert engine
                made_from = [self._content(need) for need in step.prerequisites]
                return Product(*engine.provide(step, files.digest(made_from), activity))
            if isinstance(step, NameImage):
                named = name_image(step, engine, self.verdict, activity)
                return Product(named.digest, verdict=named)
            assert isinstance(step, Command | Call)
            return self._make(step)

    @cached_property
    def _earlier(self) -> list[Step]:
        return list(walk(self.step.prerequisites))

    @cached_property
    def _isolation(self) -> Isolation:
        assert isinstance(self.step, Command)
        if alone := self.step.alone:
            return AloneIsolation(self.step, self.settings, alone, self.executors.layout)
        return Isolation(self.step, self.settings)

    def _lock(self) -> None:
        """Wait until no other run or step is in the way of this one."""
        step, activity, cache = self.step, self.activity, self.settings.cache
        if self._is_locked:
            return
        self._is_locked = True
        self.claims.before_writing(
            step,
            lambda entry: activity.waiting(f"waiting for another run to finish with {entry.name}"),
        )
        made = [path for each in (*self._earlier, step) for path in products_of(each)]
        used = set(filter(None, (entries.workspace_holding(cache, path) for path in made)))
        written = [*filter(None, [step.workspace])] if products_of(step) else []
        written += filter(None, [leftovers.workspace_of(cache, step)])
        written += self._isolation.changed_in_place if isinstance(step, Command) else []
        alone = {entries.holding(cache, path) for path in written}
        for entry in sorted(used | alone):
            waiting = partial(
                activity.waiting, f"waiting for another step to finish with {entry.name}"
            )
            lock = locks.locked(step_lock(cache, entry), shared=entry not in alone, waiting=waiting)
            self._stack.enter_context(lock)
        put_back(cache, [*made, *written])
        if step.workspace:
            step.workspace.mkdir(parents=True, exist_ok=True)

    def _content(self, need: Step) -> str:
        """Return what stands for a need in an image's key, which other machines must match."""
        product = self.needs[need.key]
        return product.verdict.digest if isinstance(need, Copy) else product.fingerprint

    def _fingerprint(self, need: Step) -> str:
        """Return what stands for a need in this step's key. A function can read its verdict."""
        product = self.needs[need.key]
        if need.resolves:
            return product.verdict.digest
        if not isinstance(self.step, Call) or products_of(need):
            return product.fingerprint
        cases = [(case.name, case.outcome) for case in product.verdict.cases]
        found = product.verdict.digest, product.verdict.rocm_version, product.verdict.notes
        return files.digest(product.fingerprint, found, cases)

    def _make(self, step: Command | Call) -> Product:
        if not self.is_remembered:
            self._lock()
            return self._run(step, step.key)
        needs = {need.key: self._fingerprint(need) for need in step.prerequisites}
        key, stamps = inputs.key_of(step, needs, self.settings), Stamps(self.settings.cache, step)
        if not (made := stamps.recall(key)):
            self._lock()
            made = stamps.recall(key)  # Another step may have been at work in its folder.
        if made:
            return Product(made.fingerprint, True, made.verdict)
        if step.outputs:
            return self._remake(step, key, stamps)
        done = self._run(step, key)
        if step.pure and not done.failed:
            stamps.end(Stamp(key, key, verdict=done.verdict))
        return done

    def _remake(self, step: Command | Call, key: str, stamps: Stamps) -> Product:
        is_project = isinstance(step, Command) and step.blame == "failed"
        if is_project and self.settings.incremental:  # Its own tool decides what is out of date.
            stamps.forget()
            return self._checked(self._run(step, uuid.uuid4().hex))
        if not is_project or step.image:
            return self._afresh(step, key, stamps)
        if tracer := self._tracer():
            try:
                done = self._afresh(step, key, stamps, tracer)
                if not tracer.was_in_the_way:
                    return done
            except Failed:
                if not tracer.was_in_the_way:
                    raise
            self.say("A sanitizer or debugger does not work under strace. Building again without.")
        return self._afresh(step, "", stamps)

    def _afresh(
        self, step: Command | Call, key: str, stamps: Stamps, tracer: reads.Tracer | None = None
    ) -> Product:
        """Remove what the step made last time, and run it. With no `key`, it is never reused."""
        cache, stamp = self.settings.cache, Stamp()
        stamps.begin([self.needs[n.key].fingerprint for n in self._earlier if n.key in self.needs])
        try:
            with leftovers.cleared(cache, step):
                done = self._checked(self._run(step, "", tracer))
            if not done.failed:
                ours = [cache, self.executors.layout.run, *step.outputs]
                stamp = Stamp(key, read=tracer.read(ours) if tracer else {}, verdict=done.verdict)
        finally:
            fingerprint = stamps.end(stamp)
        return replace(done, fingerprint=fingerprint)

    def _checked(self, done: Product) -> Product:
        missing = [path for path in self.step.outputs if not path.exists()]
        if missing and not done.failed:
            raise Failed(f"the step succeeded, but did not make {missing[0]}.")
        return done

    def _tracer(self) -> reads.Tracer | None:
        """Return what finds out which of the host's files a build reads, if anything can."""
        assert isinstance(self.step, Command)
        if any(self.settings.cache in path.parents for path in self.step.writable):
            return None  # A tool with a memory of its own, such as Bazel, reads only what is new.
        if not reads.can_trace():
            self.say("This build will not be cached. On the host, caching needs Linux and strace.")
            return None
        return reads.Tracer(self._stack.enter_context(self._scratch()))

    def _scratch(self) -> AbstractContextManager[Path]:
        return ownership.scratch_folder(self.settings.cache, SCRATCH, uuid.uuid4())

    def _run(
        self, step: Command | Call, fingerprint: str, tracer: reads.Tracer | None = None
    ) -> Product:
        self.folder.mkdir(parents=True, exist_ok=True)
        if isinstance(step, Call):
            self.activity.limit(step.timeout)
            call = partial(step.function, self)
            verdict = port_code.call(lambda: port_code.checked(call() or Verdict()), self.activity)
            return Product(fingerprint, False, verdict)
        self._give_files(step)
        if step.build:
            self._fill(step.build)
        scratch = (self.keep_until or self._stack).enter_context(self._scratch())
        with self._isolation.prepared(scratch, self._earlier_copies(step)) as (ready, copies):
            run = partial(self._command, scratch=scratch, copies=copies, tracer=tracer)
            verdict = step.conduct(self, ready, run) if step.conduct else run(ready)
        return Product(fingerprint, False, verdict, copies if self.keep_until else {})

    def _give_files(self, step: Command) -> None:
        for name, text in (step.given_files or {}).items():
            (self.folder / name).write_text(text, encoding="utf-8")

    def _fill(self, build: BuildFolder) -> None:
        """Give a build its copies of the source."""
        build.path.mkdir(parents=True, exist_ok=True)
        bring = sources.update if self.settings.incremental else native.copy_tree
        for copy, original in build.copies.items():
            bring(original, copy)

    def _earlier_copies(self, step: Command) -> dict[Path, Path]:
        """Return what earlier commands left in the same image, and with the same archive."""

        def place(command: Command) -> object:
            return command.image, command.alone and command.alone.archive

        tests = (n for n in self._earlier if isinstance(n, Command) and place(n) == place(step))
        left = (self.needs[test.key].copies for test in tests if test.key in self.needs)
        return {path: copy for copies in left for path, copy in copies.items()}

    def _command(
        self, step: Command, scratch: Path, copies: Mapping[Path, Path], tracer: reads.Tracer | None
    ) -> Verdict:
        image = self.needs[step.image.key].fingerprint if step.image else ""
        step = inputs.with_own_compiler_cache(step, image)
        if step.read:
            step = replace(step, read=partial(self._read, step.read))
        if step.review:
            step = replace(step, review=partial(self._read, step.review))
        if is_test(step) and not step.image:
            step = replace(step, env={**native.home_variables(copies[HOME]), **step.env})
        mounts = list(self._isolation.mounts(copies, self.executors.layout)) if step.image else []
        warning = working_folder.make(step, self.executors.layout, mounts)
        kind = RehearsalRun if step.rehearsal else EmulationRun if step.emulation else CommandRun
        with ExitStack() as raw_outputs, disk.Watch(self._written_by(step)) as disks:
            faults = Faults(step, disks)
            run = kind(
                step=step,
                folder=self.folder,
                activity=self.activity,
                executors=self.executors,
                machine=self.machine,
                leases=self.leases,
                mounts=mounts,
                private_file=lambda: raw_outputs.enter_context(native.private_file(scratch)),
                faults=faults,
                tracer=tracer,
            )
            verdict = self._explained(run)
        verdict.warning = verdict.warning or warning
        return verdict

    def _explained(self, run: CommandRun) -> Verdict:
        """Return a command's verdict, or raise its failure, in the terms of the user's checkout."""
        paths = CheckoutPaths(run.step, self.executors.layout, self.snapshots)
        explanation = Explanation(paths, self.activity.secrets)
        try:
            verdict = run.faults.judge(run.perform)
        except Failed as error:
            if not run.latest:
                raise
            reason, self.excerpt = explanation.of_error(error, run.latest)
            raise Failed(reason) from None
        self.excerpt = explanation.of_verdict(verdict, run.latest) if run.latest else ""
        return verdict

    def _written_by(self, step: Command) -> list[Path]:
        """Return a folder on each disk that a command writes to, with that of its /tmp."""
        engine = self.executors.engine if step.image else None
        temporary = (engine and engine.store) or Path(tempfile.gettempdir())
        outputs = (path.parent for path in step.outputs)
        return [self.folder, self.settings.cache, *step.writable, *outputs, temporary]

    def _read(self, reader: Callable[..., Verdict], *arguments: Output | Verdict) -> Verdict:
        self.activity.limit(self.step.timeout)
        try:
            with port_code.exiting_after(self.step.timeout):
                return port_code.call(lambda: port_code.checked(reader(*arguments)), self.activity)
        except TimedOut:
            raise TimedOut(
                f"reading its output timed out after {self.step.timeout:g} s; simplify the "
                "patterns, such as one that starts with `.*`, or raise --timeout"
            ) from None

    # The Runtime of a Call.

    @property
    def cores(self) -> int:
        return self.settings.cores

    def say(self, line: str) -> None:
        self.activity.say(line)

    def root(self) -> Root:
        if self._root is None:
            assert isinstance(self.step, Call)
            opened = self.executors.open(self.step.image, Access(), self.activity)
            seen = self._stack.enter_context(opened).root()
            self._mounts |= seen.mounts
            self._root = Root(seen.path, self._mounts)
        return self._root

    def inside(self, arg: Arg) -> str:
        assert isinstance(self.step, Call)
        layout, contained = self.executors.layout, self.step.image is not None
        paths = paths_in([arg]) if contained else []
        self._mounts |= {mount.inside: mount.host for mount in layout.inputs(paths)}
        return layout.resolve(arg, self.folder, contained=contained)

    def verdict(self, step: Step) -> Verdict:
        return self.needs[step.key].verdict
