"""Runs a command on virtual or emulated GPUs, and tells our faults from the program's."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from rocmports.binary import matching
from rocmports.bundle.contents import binary, policy
from rocmports.engines.base import Executor
from rocmports.errors import Error, Failed, Infra
from rocmports.gpus.virtual import code_object, driver, trace
from rocmports.gpus.virtual.diagnosis import Ending, excerpt
from rocmports.gpus.virtual.driver import Rehearsal
from rocmports.gpus.virtual.emulator import blame
from rocmports.gpus.virtual.emulator.emulation import Emulation
from rocmports.gpus.virtual.trace import Trace
from rocmports.plan.steps import Command, Output, join
from rocmports.results.model import REHEARSAL, WHOLE_STEP, Case, Rehearsed, Verdict
from rocmports.scheduler import port_code
from rocmports.scheduler.command import TRACE, CommandRun
from rocmports.system import files
from rocmports.system.activity import Activity, TimedOut
from rocmports.text import tail

_CHECK_LIMIT = 120.0
_RUNTIME_DOES_NOT_LOAD = 2


@contextmanager
def preloadable(step: Command) -> Iterator[Command]:
    """Yield `step` with a path to its library that holds no space or colon, as the loader needs."""
    gpus = step.virtual_gpus
    if not gpus or step.image or not re.search(r"[\s:]", str(gpus.library)):
        yield step
        return
    with tempfile.TemporaryDirectory(prefix="rocmports-", dir="/tmp") as folder:
        link = Path(folder, gpus.library.name)
        link.symlink_to(gpus.library)
        yield replace(step, virtual_gpus=replace(gpus, library=link))


class VirtualRun(CommandRun):
    def _not_served(self, shortfall: str, *, optional: bool) -> Verdict:
        """The virtual GPU is at fault: that is `infra`, or `not-run` if it was optional."""
        step = self.step
        gpu = f"{'emulated' if step.emulation else 'virtual'} {step.gfx}"
        reason = f"the {gpu} does not serve this ROCm or program: {shortfall}"
        if not optional:
            raise Infra(f"{reason}. Try another release, or a real GPU.")
        return Verdict(rehearsal={"not_served": reason})

    def _excerpt(self, log: Path, start: int) -> str:
        return port_code.call(partial(excerpt, log, start), self.activity)

    def _check_runtime(self, executor: Executor, step: Command, ending: Ending) -> str:
        """Return what of ours may have made a program fail, if anything.

        Our own program is tried on the same runtime. If it passes, the requests that were refused
        to it too are harmless. So are all, if what the program could not load explains its failure.
        """
        gpus, seen = step.virtual_gpus, ending.trace
        assert gpus
        if _lacks_part_of_the_runtime(seen):
            return ""
        harmless = seen.unanswered if ending.load_failure() else []
        runtime = next((path for path in seen.files if _stem(path) == "libamdhip64"), None)
        if not runtime or not seen.opened:
            return seen.first_unanswered(harmless)  # Otherwise the virtual GPU had no part in it.
        beside = str(PurePosixPath(runtime).parent)
        search = step.env.get("LD_LIBRARY_PATH")
        check = replace(
            step,
            virtual_gpus=Rehearsal(
                targets=gpus.targets,
                library=gpus.library,
                checker=gpus.checker,
                machine=gpus.machine,
                emulators=gpus.emulators,
            ),
            argv=[gpus.checker, runtime, gpus.test_kernel],
            env={**step.env, "LD_LIBRARY_PATH": join(beside, ":", search) if search else beside},
        )
        folder = self.folder / "check"
        folder.mkdir(exist_ok=True)
        with Activity("check", folder / "output.log", self.activity.cancel) as activity:
            activity.limit(_CHECK_LIMIT)
            try:
                status = self._run(executor, check, folder, activity).status
            except TimedOut:
                return f"a test kernel of our own hung for {_CHECK_LIMIT:g} s"
        ours = trace.read(folder / TRACE)
        if status == _RUNTIME_DOES_NOT_LOAD or (code_object.KERNEL in ours.kernels and not status):
            return seen.first_unanswered([*harmless, *ours.unanswered])
        complaint = re.search(r"^checker: (.*)", tail(activity.log), re.M)
        said = complaint[1] if complaint else f"status {status}"
        return f"copies and a launch of our own fail too ({'; '.join([said, *ours.unanswered])})"


def _stem(path: str) -> str:
    return policy.stem(PurePosixPath(path).name)


def _lacks_part_of_the_runtime(seen: Trace) -> bool:
    """Tell whether HIP looked in vain for a library that it needs on any GPU."""
    return bool(policy.ESSENTIAL & {*map(_stem, seen.missed)} - {*map(_stem, seen.files)})


def _built_for_others(executor: Executor, seen: Trace, gfx: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each file that was used and has GPU code, but none for `gfx`, with its targets."""
    root = executor.root()
    for path in map(PurePosixPath, seen.files):
        with suppress(Error, OSError):
            found = binary.load(root, path)
            if not found or not found.targets or found.stem in policy.OPTIONAL_FOR:
                continue
            if not any(matching.serves(target, gfx) for target in found.targets):
                yield path.name, found.targets


class RehearsalRun(VirtualRun):
    """A rehearsal is judged by what it loads and launches."""

    def perform(self) -> Verdict:
        assert self.step.rehearsal
        rehearsal, gpus = self.step.rehearsal, driver.gpus_of(self.step.rehearsal.targets)
        with preloadable(self.step) as step, self._executor(gpus) as executor:
            ending = self._rehearse(executor, step)
            failure, did = ending.failure(), ending.trace
            shortfall = next(iter([*did.shortfalls, *(each.message for each in did.incidents)]), "")
            is_suspect = did.unanswered and (failure or ending.shortcoming())
            if not shortfall and (is_suspect or (failure and rehearsal.checks_runtime)):
                shortfall = self._check_runtime(executor, step, ending)
        if shortfall:
            return self._not_served(shortfall, optional=rehearsal.optional)
        seen = _summary(ending.trace, "" if failure else ending.shortcoming())
        cases = [Case(REHEARSAL, "failed", message=failure)] if failure else []
        return Verdict(cases=cases, rehearsal=seen)

    def _rehearse(self, executor: Executor, step: Command) -> Ending:
        assert step.rehearsal
        self.activity.limit(step.timeout)
        raw = self.private_file()
        try:
            output = self._run_all(executor, step, raw)
            status, start = output.status, output.start
        except TimedOut:
            status, start = None, 0
        self.activity.limit(float("inf"))
        seen = trace.read(self.folder / TRACE)
        ending = Ending(
            gfx=step.gfx,
            trace=seen,
            status=status,
            printed=self._excerpt(raw, start),
            other_targets={},
            on_wrong_results=step.rehearsal.on_wrong_results,
        )
        if not ending.failure():
            return ending
        return replace(ending, other_targets=dict(_built_for_others(executor, seen, step.gfx)))


def _summary(seen: Trace, ending: str) -> Rehearsed:
    return {
        "kernels": list(seen.kernels),
        "launches": len(seen.launches),
        "launch_digest": files.digest(sorted(map(tuple, seen.launches))),
        "code_objects": seen.code_objects,
        "files": seen.files,
        "ending": ending,
    }


class EmulationRun(VirtualRun):
    """An emulated command is judged as on a card, and then by what the emulator reports."""

    def perform(self) -> Verdict:
        emulation = self.step.emulation
        assert emulation
        verdict = self._judge(emulation)
        if emulation.on_verdict:
            emulation.on_verdict(verdict)
        return verdict

    def _judge(self, emulation: Emulation) -> Verdict:
        gpus = driver.gpus_of(emulation.targets)
        with preloadable(self.step) as step, self._executor(gpus) as executor:
            with self._watching() as launches:
                output, verdict = self._emulate(executor, step)
            seen = trace.read(self.folder / TRACE)
            has_failed = any(case.outcome == "failed" for case in verdict.cases)
            shortfall = next(iter(seen.shortfalls), "")
            if not shortfall and not seen.incidents and (has_failed or not seen.launches):
                ending = self._ending(executor, output, seen)
                shortfall = self._check_runtime(executor, step, ending)
                if output and not shortfall:
                    self._explain(ending, verdict)
        if shortfall:
            # It ran, but lacks a feature.
            is_served = bool(seen.launches and (seen.shortfalls or seen.unanswered))
            return self._not_served(shortfall, optional=emulation.optional and not is_served)
        if seen.incidents:
            outputs = step.test_outputs(output) if output else ()
            names = (case.name for case in verdict.cases)
            place = partial(blame.place, seen.incidents, outputs, names)
            blame.apply(port_code.call(place, self.activity), verdict.cases)
        if fault := next((each for each in seen.incidents if each.kind == "fault"), None):
            verdict.notes["gpu_fault"] = fault.message  # A test may expect it, or hide it.
        launches.record_in(verdict)
        if emulation.summarised:
            verdict.rehearsal = _summary(seen, "")
        return verdict

    def _emulate(self, executor: Executor, step: Command) -> tuple[Output | None, Verdict]:
        """Run and read the command. A failure becomes a case, since it may turn out to be ours."""
        output = None
        try:
            self.activity.limit(step.timeout)
            output = self._run_all(executor, step)
            return output, self._read(output)
        except (Failed, TimedOut) as error:
            return output, Verdict(cases=[Case(WHOLE_STEP, "failed", message=str(error))])
        finally:
            self.activity.limit(float("inf"))

    def _ending(self, executor: Executor, output: Output | None, seen: Trace) -> Ending:
        return Ending(
            gfx=self.step.gfx,
            trace=seen,
            status=output.status if output else None,
            printed=self._excerpt(output.log, output.start) if output else "",
            other_targets=dict(_built_for_others(executor, seen, self.step.gfx)),
        )

    def _explain(self, ending: Ending, verdict: Verdict) -> None:
        """Add what the virtual GPU saw go wrong, such as that there is no code for the target."""
        failures = [case for case in verdict.cases if case.outcome == "failed"]
        if not failures:  # It launched no kernel, and still passed.
            is_whole = not (self.division and self.division.is_partial)
            if is_whole and not verdict.gpu_evidence and (cause := ending.load_failure()):
                verdict.cases.append(Case(WHOLE_STEP, "failed", message=cause))
        elif len(verdict.cases) == 1 or not ending.trace.launches:  # So the cause is this test's.
            # On GPUs that compute, an abort needs no explaining: it is how many tests fail.
            cause = ending.load_failure() or replace(ending, on_wrong_results="aborts").crash()
            for case in failures if cause else ():
                case.message = f"{cause}\n{case.message}".rstrip()
