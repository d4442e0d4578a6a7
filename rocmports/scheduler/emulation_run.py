"""Runs a command on emulated GPUs."""

from dataclasses import replace
from functools import partial

from rocmports.engines.base import Executor
from rocmports.errors import Failed
from rocmports.gpus.evidence import Launches
from rocmports.gpus.virtual import driver, each_test, loading, trace
from rocmports.gpus.virtual.diagnosis import Ending
from rocmports.gpus.virtual.emulator import blame
from rocmports.gpus.virtual.trace import Trace
from rocmports.plan.steps import Command, Output
from rocmports.results.model import WHOLE_STEP, Case, Verdict
from rocmports.scheduler import port_code
from rocmports.scheduler.command import TRACE
from rocmports.scheduler.virtual_runs import VirtualRun, preloadable, summary
from rocmports.system.activity import TimedOut


class EmulationRun(VirtualRun):
    """An emulated command is judged as on a card, and then by what the emulator reports."""

    def perform(self) -> Verdict:
        emulation = self.step.emulation
        assert emulation
        gpus = driver.gpus_of(emulation.targets)
        with preloadable(self.step) as step, self._executor(gpus) as executor:
            with self._watching() as launches:
                output, verdict = self._emulate(executor, step)
            seen = trace.read(self.folder / TRACE)
            if foreign := loading.foreign_code(seen):
                raise Failed(foreign)
            has_failed = any(case.outcome == "failed" for case in verdict.cases)
            shortfall = next(iter(seen.shortfalls), "")
            if not shortfall and not seen.incidents and (has_failed or not seen.launches):
                ending = self._ending(executor, output, seen, launches)
                shortfall = self._check_runtime(executor, step, ending)
                if output and not shortfall and (lack := ending.loading.lack_of_release()):
                    verdict.cases = each_test.beside_a_lack(lack, verdict.cases)
                elif output and not shortfall:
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
            verdict.rehearsal = summary(seen, "")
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

    def _ending(
        self, executor: Executor, output: Output | None, seen: Trace, launches: Launches
    ) -> Ending:
        raw, start = (output.log, output.start) if output else (None, 0)
        said = self._loading(seen, launches, raw, start)
        ending = Ending(loading=said, status=output.status if output else None)
        return self._with_files(executor, ending)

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
