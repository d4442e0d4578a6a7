"""Finds the programs that make has built, and tries what could be the port's first suite."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rocmports.binary import blob, elf
from rocmports.binary.elf import Elf
from rocmports.project.init import sources
from rocmports.project.init.draft import NO_BUNDLE, literal, scalar, suites, words
from rocmports.project.init.make.dry_run import DryRun
from rocmports.project.init.make.trying import PATIENCE, Call, Ending, Trials
from rocmports.project.init.workloads import Workload
from rocmports.recipes.builds import made_in

_MOST_TRIED = 3
_KEYS: dict[Ending, list[str]] = {
    "no kernel": [],
    "slow": ["gpu: true", "emulate: false"],
    "not emulated": ["gpu: true"],
}
_EMULATED = ["gpu: true", "emulate: true"]
_NOTES: dict[Ending, str] = {
    "no kernel": "`{}` launches no kernel, so it is no GPU suite.",
    "slow": f"`{{}}` did not end in {PATIENCE} s on an emulated GPU, so its suite waits for a real "
    "one. Give it a small problem, and write `emulate: true`.",
    "not emulated": "`{}` could not be emulated here, so its suite waits for a real GPU.",
    "failed": "`{}` failed on an emulated GPU.",
    "failed early": "`{}` failed before it launched a kernel.",
}


def test_rule(run: DryRun) -> str:
    """Return the goal that runs the project's tests, if there is one."""
    return next((goal for goal in ("check", "test", "tests") if goal in run.rules), "")


@dataclass(frozen=True)
class _Tried:
    title: str
    command: list[str]
    ending: Ending
    keys: list[str]

    @property
    def definition(self) -> str:
        keys = [f"run: {words(self.command)}", *self.keys, *_KEYS.get(self.ending, _EMULATED)]
        return f"{{{', '.join(keys)}}}"

    @property
    def notes(self) -> list[str]:
        return [_NOTES[self.ending].format(self.title)] if self.ending in _NOTES else []


@dataclass(frozen=True)
class Products:
    trials: Trials
    call: Call
    run: DryRun
    folder: Path
    """The build folder."""

    @cached_property
    def _binaries(self) -> dict[Path, Elf]:
        """The programs and libraries that the build wrote, by their paths from its folder."""
        found = {}
        for path in made_in(self.folder):
            name = path.relative_to(self.folder)
            if path.is_file() and not path.is_symlink() and not self._is_a_source(name):
                with blob.opened(path, name) as file:
                    if facts := elf.read(file):
                        found[name] = facts
        return found

    def _is_a_source(self, name: Path) -> bool:
        outputs = {Path(each.output).name for each in self.run.compilations}
        return (self.trials.place.top / name).exists() and name.name not in outputs

    @cached_property
    def programs(self) -> list[Path]:
        """Those that use the GPU, by themselves or through a library of the project's."""
        users = {path for path, facts in self._binaries.items() if _uses_the_gpu(facts)}
        libraries = {self._binaries[path].soname or path.name for path in users}
        return [
            path
            for path, facts in self._binaries.items()
            if facts.is_program and (path in users or libraries.intersection(facts.needed))
        ]

    @property
    def has_gpu_code(self) -> bool:
        return any(map(_uses_the_gpu, self._binaries.values()))

    def describe(self) -> tuple[list[str], list[str]]:
        """Return the lines of the suites and of a bundle, and notes."""
        lines, notes = [], []
        if rule := test_rule(self.run):  # A failure of the project's own tests is to be seen.
            tests = self._rule(rule)
            lines.append(f"  {rule}: {tests.definition}")
            notes += tests.notes
        if not rule or tests.ending == "no kernel":
            failed = []
            for tried in self._examples():
                if tried.ending not in ("failed early", "no kernel"):
                    lines.append(f"  program: {tried.definition}")
                    notes += tried.notes
                    break
                failed += tried.notes
            else:
                notes += [*failed, "Add a suite that runs a GPU program with the input it needs."]
        names = words(literal(path.as_posix()) for path in self.programs)
        bundle = NO_BUNDLE.replace("[PROGRAM]", names) if self.programs else NO_BUNDLE
        return [*suites(lines), bundle], notes

    @cached_property
    def _workload(self) -> Workload:
        """All of the Makefile's sources, since it does not tell which are a program's."""
        return Workload(self.trials.place.name, list(sources.below(self.trials.place.folder)))

    def _rule(self, goal: str) -> _Tried:
        command = replace(self.call, goals=(goal,)).words(self.trials.place)
        ending = self.trials.emulate(self.call, command)
        return _Tried(f"make {goal}", command, ending, self._workload.checks)

    def _examples(self) -> Iterator[_Tried]:
        """Try the Makefile's own way to run its program, and then the programs alone."""
        place = self.trials.place
        if "run" in self.run.rules:
            yield self._rule("run")
        cwd = "" if place.folder == place.top else literal(place.subfolder)
        for path in self.programs[:_MOST_TRIED]:
            workload = replace(self._workload, name=path.name)
            arguments = workload.arguments if len(self.programs) == 1 else []
            command = [f"{{build}}/{literal(path.as_posix())}", *arguments]
            ending = self.trials.emulate(self.call, command, cwd)
            keys = [*([f"cwd: {scalar(cwd)}"] if cwd else []), *workload.checks]
            yield _Tried(" ".join([path.name, *arguments]), command, ending, keys)


def _uses_the_gpu(facts: Elf) -> bool:
    """Tell whether a file has kernels, or links the runtime to launch those of a library."""
    has_runtime = any(name.startswith("libamdhip64") for name in facts.needed)
    return has_runtime or any(
        name.startswith((".hip_fatbin", "__CLANG_OFFLOAD")) for name in facts.sections
    )
