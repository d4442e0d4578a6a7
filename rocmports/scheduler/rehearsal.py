"""Runs one command as a rehearsal, which is judged by what it loads and launches."""

from dataclasses import replace
from typing import Any

from rocmports.engines.base import Executor
from rocmports.gpus.virtual import kind, trace
from rocmports.gpus.virtual.diagnosis import Ending
from rocmports.gpus.virtual.trace import Trace
from rocmports.plan.steps import Command
from rocmports.results.model import REHEARSAL, Case, Verdict
from rocmports.scheduler.command import TRACE
from rocmports.scheduler.virtual_gpus import VirtualRun, built_for_others, preloadable
from rocmports.system import files
from rocmports.system.activity import TimedOut
from rocmports.text import read_log


class RehearsalRun(VirtualRun):
    def perform(self) -> Verdict:
        assert self.step.rehearsal
        rehearsal, gpus = self.step.rehearsal, kind.gpus_of(self.step.rehearsal.targets)
        with preloadable(self.step) as step, self._executor(gpus) as executor:
            ending = self._rehearse(executor, step)
            failure, shortfall = ending.failure(), next(iter(ending.trace.shortfalls), "")
            if failure and not shortfall and rehearsal.checks_runtime:
                shortfall = self._check_runtime(executor, step, ending.trace)
        if shortfall:
            return self._not_served(shortfall, optional=rehearsal.optional)
        seen = _summary(ending.trace) | {"ending": "" if failure else ending.shortcoming()}
        cases = [Case(REHEARSAL, "failed", message=failure)] if failure else []
        return Verdict(cases=cases, rehearsal=seen)

    def _rehearse(self, executor: Executor, step: Command) -> Ending:
        assert step.rehearsal
        self.activity.limit(step.timeout)
        try:
            output = self._run(executor, step, self.folder, self.activity)
            status, printed = output.status, output.printed
        except TimedOut:
            status, printed = None, read_log(self.activity.log)
        self.activity.limit(float("inf"))
        seen = trace.read(self.folder / TRACE)
        ending = Ending(
            gfx=step.gfx,
            trace=seen,
            status=status,
            printed=printed,
            other_targets={},
            on_wrong_results=step.rehearsal.on_wrong_results,
        )
        if not ending.failure():
            return ending
        return replace(ending, other_targets=dict(built_for_others(executor, seen, step.gfx)))


def _summary(seen: Trace) -> dict[str, Any]:
    return {
        "kernels": list(seen.kernels),
        "launches": len(seen.launches),
        # Threads may launch in any order, so the order does not count.
        "launch_digest": files.digest(sorted(map(tuple, seen.launches))),
        "code_objects": seen.code_objects,
        "files": seen.files,
    }
