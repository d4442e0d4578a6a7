"""Runs a command on virtual GPUs, and judges it by what it loads and launches, and how it ends."""

from contextlib import suppress
from dataclasses import replace

from rocmports.engines.base import Executor
from rocmports.errors import Failed
from rocmports.gpus import evidence, hip_log
from rocmports.gpus.evidence import Launches
from rocmports.gpus.virtual import driver, each_test, trace
from rocmports.gpus.virtual.diagnosis import EMULATE, Ending
from rocmports.plan.steps import OUT, Command, Output
from rocmports.results.model import REHEARSAL, Case, Verdict
from rocmports.scheduler.command import TRACE, resolved
from rocmports.scheduler.virtual_runs import VirtualRun, preloadable, summary
from rocmports.system.activity import TimedOut


class RehearsalRun(VirtualRun):
    def perform(self) -> Verdict:
        assert self.step.rehearsal
        rehearsal, gpus = self.step.rehearsal, driver.gpus_of(self.step.rehearsal.targets)
        with preloadable(self.step) as step, self._executor(gpus) as executor:
            ending, tests, rejection = self._rehearse(executor, step)
            if has_failed := bool(ending.failure() or _failed(tests)):
                ending = self._with_files(executor, ending)
            did, lack = ending.trace, ending.loading.lack_of_release()
            shortfall = next(iter([*did.shortfalls, *(each.message for each in did.incidents)]), "")
            is_suspect = did.unanswered and (has_failed or _early_end(ending, tests))
            if not shortfall and (is_suspect or (has_failed and rehearsal.checks_runtime)):
                shortfall = self._check_runtime(executor, step, ending)
        if shortfall:
            return self._not_served(shortfall, optional=rehearsal.optional)
        cases = each_test.beside_a_lack(lack, tests) if lack else _cases(ending, tests)
        seen = summary(did, "" if has_failed else _early_end(ending, tests) or rejection)
        if rehearsal.logs_inputs:
            seen["read"], seen["absent"] = did.read, list(did.absent)
            seen["absent_at_the_end"] = [p for p, n in did.absent.items() if n == seen["launches"]]
        return Verdict(cases=cases, rehearsal=seen)

    def _rehearse(self, executor: Executor, step: Command) -> tuple[Ending, list[Case], str]:
        """Return how the command ended, its judged tests if it is a test runner, and why its
        reader rejects its output, if that matters.
        """
        assert step.rehearsal
        reaction, raw, output = step.rehearsal.on_wrong_results, self.private_file(), None
        self.activity.limit(step.timeout)
        with self._watching() as launches, suppress(TimedOut):
            output = self._run_all(executor, self._with_calls_logged(step), raw)
        # Only a test runner has both readers. Any other reader checks results, and there are none.
        is_runner = step.read and step.read_finished
        tests = self._tests(output, launches) if output and is_runner else []
        is_read = step.rehearsal.needs_right_output and not is_runner
        rejection = self._rejection(output) if output and is_read else ""
        self.activity.limit(float("inf"))
        seen = trace.read(self.folder / TRACE)
        # A process that has turned the runtime's log off is still seen by the virtual GPU.
        refusals = (*launches.refused.values(), *(error for _, error in seen.refused))
        ending = Ending(
            loading=self._loading(seen, launches, raw, output.start if output else 0),
            status=output.status if output and not output.timed_out else None,
            on_wrong_results=reaction,
            refused=next(iter(refusals), ""),
            advice=step.rehearsal.advice or EMULATE,
        )
        if tests:
            tests, ending = each_test.judged(tests, launches, ending)
        return ending, tests, rejection

    def _rejection(self, output: Output) -> str:
        try:
            failed = (case for case in self._read(output).cases if case.outcome == "failed")
        except Failed as error:
            return str(error)
        return next((case.message or f"{case.name} failed" for case in failed), "")

    def _with_calls_logged(self, step: Command) -> Command:
        """The runtime's log shows what it refuses, however a program has found its functions."""
        _, users, _ = resolved(step, self.executors.layout, self.folder)
        logging = hip_log.variables(users, hip_log.CALLS)
        return replace(step, env={**step.env, **logging, hip_log.FILE: OUT / evidence.LOG})

    def _tests(self, output: Output, launches: Launches) -> list[Case]:
        try:
            verdict = self._read(output)
        except Failed:  # It ran no test, and so is judged as one program is.
            return []
        launches.record_in(verdict)
        return verdict.cases


def _failed(cases: list[Case]) -> bool:
    return any(case.outcome == "failed" for case in cases)


def _cases(ending: Ending, tests: list[Case]) -> list[Case]:
    """Where code could not be loaded, the tests say nothing more."""
    whole = [Case(REHEARSAL, "failed", message=failure)] if (failure := ending.failure()) else []
    return whole if ending.load_failure() else [*tests, *whole]


def _early_end(ending: Ending, tests: list[Case]) -> str:
    return "some tests then failed" if any(map(each_test.is_excused, tests)) else ending.early_end()
