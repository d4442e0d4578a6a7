"""Runs one command on emulated GPUs. It is judged as on a card, and then by what they report."""

from dataclasses import replace

from rocmports.engines.base import Executor
from rocmports.errors import Failed
from rocmports.gpus.emulator import incidents
from rocmports.gpus.virtual import kind, trace
from rocmports.gpus.virtual.diagnosis import Ending
from rocmports.gpus.virtual.trace import Trace
from rocmports.plan.steps import Command, Output
from rocmports.results.model import WHOLE_STEP, Case, Verdict
from rocmports.scheduler import blame
from rocmports.scheduler.command import TRACE
from rocmports.scheduler.virtual_gpus import VirtualRun, built_for_others, preloadable
from rocmports.system.activity import TimedOut
from rocmports.text import read_log


class EmulationRun(VirtualRun):
    def perform(self) -> Verdict:
        assert self.step.emulation
        emulation, gpus = self.step.emulation, kind.gpus_of(self.step.emulation.targets)
        with preloadable(self.step) as step, self._executor(gpus) as executor:
            output, verdict = self._emulate(executor, step)
            seen = trace.read(self.folder / TRACE)
            has_failed = any(case.outcome == "failed" for case in verdict.cases)
            shortfall = next(iter(seen.shortfalls), "")
            if not shortfall and not seen.incidents and (has_failed or not seen.launches):
                shortfall = self._check_runtime(executor, step, seen)
                if output and not shortfall:
                    self._explain(executor, output, seen, verdict)
        if shortfall:
            is_served = bool(seen.launches and seen.shortfalls)  # It only lacks something.
            return self._not_served(shortfall, optional=emulation.optional and not is_served)
        if seen.incidents:
            outputs = step.test_outputs(output) if output else ()
            names = (case.name for case in verdict.cases)
            blame.apply(incidents.place(seen.incidents, outputs, names), verdict.cases)
        if fault := next((each for each in seen.incidents if each.kind == "fault"), None):
            verdict.notes["gpu_fault"] = fault.message  # A test may expect it, or hide it.
        proof = self._evidence(self.folder, self.activity.log)
        verdict.gpu_evidence = proof or verdict.gpu_evidence
        return verdict

    def _emulate(self, executor: Executor, step: Command) -> tuple[Output | None, Verdict]:
        """Run and read the command. A failure becomes a case, since it may turn out to be ours."""
        output = None
        try:
            self.activity.limit(step.timeout)
            output = self._run_to_the_end(executor, step)
            return output, self._read(output)
        except (Failed, TimedOut) as error:
            return output, Verdict(cases=[Case(WHOLE_STEP, "failed", message=str(error))])
        finally:
            self.activity.limit(float("inf"))

    def _explain(self, executor: Executor, output: Output, seen: Trace, verdict: Verdict) -> None:
        """Add what the virtual GPU saw go wrong, such as that there is no code for the target."""
        gfx = self.step.gfx
        ending = Ending(
            gfx=gfx,
            trace=seen,
            status=output.status,
            printed=read_log(output.log),
            other_targets=dict(built_for_others(executor, seen, gfx)),
        )
        failures = [case for case in verdict.cases if case.outcome == "failed"]
        if not failures:  # It launched nothing, and took no notice.
            if not verdict.gpu_evidence and (cause := ending.load_failure()):
                verdict.cases.append(Case(WHOLE_STEP, "failed", message=cause))
        elif len(verdict.cases) == 1 or not seen.launches:  # Else it may be another test's cause.
            # On GPUs that compute, an abort needs no explaining: it is how many tests fail.
            cause = ending.load_failure() or replace(ending, on_wrong_results="aborts").crash()
            for case in failures if cause else ():
                case.message = f"{cause}\n{case.message}".rstrip()
