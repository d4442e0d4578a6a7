"""Keeps a subject from being blamed for a library of ROCm's that is not there."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from rocmports.errors import Infra, Unsupported
from rocmports.gpus.virtual import printed, trace
from rocmports.gpus.virtual.emulator.blame import junit_name
from rocmports.gpus.virtual.trace import Trace
from rocmports.plan.steps import Command, Output, Runtime, Step
from rocmports.results.model import REHEARSAL, WHOLE_STEP, Case, Verdict
from rocmports.rocm import libraries
from rocmports.rocm.releases import Release
from rocmports.run.any_program import ending, survey
from rocmports.run.any_program.needs import Needs
from rocmports.scheduler.command import TRACE

_NO_LIBRARY = re.compile(r"(lib[\w+.-]{1,100}): cannot open shared object file")
_NO_HEADER = re.compile(r"fatal error: '([\w./-]{1,100})' file not found")
_WHOLES = WHOLE_STEP, REHEARSAL


@dataclass(frozen=True)
class Lacks:
    """Conducts a command. Only a failure that a missing library itself explains is excused."""

    release: Release
    on_host: bool
    surveyed: Step | None
    """The survey of the place where the command runs."""
    added: Collection[str]
    """The libraries that were installed there."""
    stood_in_for: Collection[str]

    def __call__(
        self, runtime: Runtime, command: Command, run: Callable[[Command], Verdict]
    ) -> Verdict:
        absent = survey.absent_in(runtime.verdict(self.surveyed)) if self.surveyed else Needs()
        said: list[str] = []
        verdict = run(_overheard(command, said))
        failures = [case for case in verdict.cases if case.outcome == "failed"]
        seen = trace.read(runtime.folder / TRACE)
        is_runner = command.read_finished is not None
        culprits = culprits_of(failures, "".join(said), seen, absent, is_runner=is_runner)
        if not (met := sorted({*culprits.values(), *seen.stand_in_calls.values()})):
            warning = self._warning(absent, has_failed=bool(failures))
            verdict.warning = f"{warning} {verdict.warning}".strip()
            return verdict
        if unforeseen := self._installable(met):
            raise Infra(f"it also opens {', '.join(met)}. Pass --packages {','.join(unforeseen)}.")
        remedy = "Install what is missing, or pass" if self.on_host else "Pass"
        lack = (
            f"{self._lacking({**dict.fromkeys(met, ''), **absent.linked})}. "
            f"{remedy} --rocm with the release that it was built for."
        )
        warning = f"{lack} {verdict.warning}".strip()
        if len(culprits) == len({case.name for case in failures}):
            raise Unsupported(warning)
        for case in failures:
            if case.name in culprits:
                case.outcome, case.message = "skipped", lack
        verdict.warning = warning
        return verdict

    def _installable(self, sonames: Sequence[str]) -> list[str]:
        names = [] if self.on_host else survey.to_install(Needs(named={*sonames}), self.release)
        return [name for name in names if name not in self.added]

    def _lacking(self, users: Mapping[str, str]) -> str:
        place = "this machine" if self.on_host else f"ROCm {self.release.name}"
        named = ", ".join(sorted(set(filter(None, users.values()))))
        return f"{place} has no {' and no '.join(sorted(users))}" + (named and f" (for {named})")

    def _warning(self, absent: Needs, *, has_failed: bool) -> str:
        """A library that was never loaded matters only if it may be behind a failure."""
        replaced = sorted(self.stood_in_for)
        users = {n: user for n, user in absent.linked.items() if has_failed or n in replaced}
        if not users:
            return ""
        stood_in = (
            f" An empty stand-in for {', '.join(replaced)} let it load, and was never called. "
            "Outside rocm-ports, it needs the real library."
        )
        return f"{self._lacking(users)}.{stood_in if replaced else ''}"


def _overheard(command: Command, said: list[str]) -> Command:
    """Return `command` with a reader that adds the cause of its end to `said`."""

    def read(output: Output) -> Verdict:
        said.append(ending.cause(output, is_pytest=command.read_finished is not None))
        return command.read(output) if command.read else Verdict()

    gpus = command.rehearsal and replace(command.rehearsal, needs_right_output=True)
    return replace(command, read=read, virtual_gpus=gpus or command.virtual_gpus)


def culprits_of(
    failures: Sequence[Case], ended_by: str, seen: Trace, absent: Needs, *, is_runner: bool
) -> dict[str, str]:
    """Return the missing library or header of each failure that has such a cause, by its name."""

    def named_in(cause: str) -> str:
        sonames = filter(libraries.by_soname, _NO_LIBRARY.findall(cause))
        headers = (name for name in _NO_HEADER.findall(cause) if name in absent.headers)
        return [*sonames, *headers, ""][0]

    if seen.incidents or seen.refused:  # A kernel of its own went wrong too.
        return {}
    calls = {junit_name(test): soname for test, soname in seen.stand_in_calls.items()}
    tests = [case for case in failures if is_runner and case.name not in _WHOLES]
    found = {
        case.name: calls.get(case.name) or named_in(printed.raised_in_pytest(case.message))
        for case in tests
    }
    whole = next(iter(calls.values()), "")
    if not whole and not (tests and seen.launches):
        whole = next(filter(None, found.values()), "") if tests else named_in(ended_by)
    found |= {case.name: whole for case in failures if case.name not in found}
    return {name: culprit for name, culprit in found.items() if culprit}
