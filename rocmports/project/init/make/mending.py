"""Finds the variables with which a Makefile builds for HIP, with our compiler and our targets.

Names only suggest a change. It is kept if the commands of make's dry run are better for it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from rocmports.project.init import sources
from rocmports.project.init.draft import HIPCC, Question, literal
from rocmports.project.init.make.dry_run import TARGET_FLAG, Compilation, DryRun
from rocmports.project.init.make.makefile import NAMES_HIP, NAMES_TARGETS, Makefile
from rocmports.project.init.make.trying import Call, Trials
from rocmports.text import printable

_PROBES = ("gfx1102", "gfx1101", "gfx1103")
"""Targets that Makefiles accept but seldom prefer, so a command that has one took it from us."""
_ONLY_TARGETS = re.compile(r"""(?:["',; ]*(?:gfx\d[\w:+-]*|native)(?![\w:+-]))+["']?""")
_NAMES_ROCM = re.compile(r"(?:ROCM|HIP)_?(?:PATH|ROOT|HOME|(?:INSTALL_)?DIR)")
_MPI_MACRO = re.compile(r"(?<!\S)(-D(?:\w+_)?MPI(?:_\w+)?)(=1)?(?!\S)")
_MOST_TRIED = 30
_OUR_TARGETS = "The port passes the run's targets, in place of the Makefile's own."


class Faults(NamedTuple):
    """What is wrong with a dry run, the worst first."""

    stops: bool
    lacks_hip: bool
    asks_for_targets: bool
    unusable_compilers: int
    other_targets: int


class Mender:
    def __init__(self, trials: Trials, start: Call) -> None:
        """The variables of `start` stay as they are. If it has OMPI_CXX, MPI is installed."""
        self._trials, self._fixed, self.call = trials, set(start.variables), start
        [self.run] = trials.dry_runs([start], _PROBES[0])
        own = set() if "{" in str([*start.variables.values()]) else self._targets(self.run)
        self._gfx = next((gfx for gfx in _PROBES if gfx not in own), _PROBES[0])

    @property
    def faults(self) -> Faults:
        return self._faults(self.run)

    @property
    def other_targets(self) -> list[str]:
        return sorted(self._targets(self.run) - {self._gfx})

    @property
    def _makefile(self) -> Makefile:
        return Makefile(self._trials.place.folder, self.run.makefiles)

    def mend(self) -> None:
        """Improve `call` as far as possible. Raise `Question` if only the user can go on."""
        while any(self.faults) and (better := self._better(self._suggestions()) or self._chosen()):
            self.call, self.run = better[0]
        for name in self._named_by(self.run.error):
            raise Question(
                f"make stopped, and seems to need a value for {name}:\n{printable(self.run.error)}",
                name,
                self._makefile.choices.get(name, []),
            )

    def dry_run_of(self, goal: str) -> DryRun:
        return self._trials.dry_runs([replace(self.call, goals=(goal,))], self._gfx)[0]

    def _better(self, calls: Iterator[Call]) -> list[tuple[Call, DryRun]]:
        def is_new(call: Call) -> bool:
            kept = all(call.variables[name] == self.call.variables[name] for name in self._fixed)
            return kept and call.words(place) != self.call.words(place)

        place = self._trials.place
        tried = list(islice(filter(is_new, calls), _MOST_TRIED))
        runs = self._trials.dry_runs(tried, self._gfx) if tried else []
        return [
            each for each in zip(tried, runs, strict=True) if self._faults(each[1]) < self.faults
        ]

    @staticmethod
    def _targets(run: DryRun) -> set[str]:
        return {target for each in run.compilations for target in each.targets}

    def _faults(self, run: DryRun) -> Faults:
        asks = any(map(NAMES_TARGETS.fullmatch, self._named_by(run.error)))
        wrong = [each for each in run.compilations if self._is_for_other_targets(each)]
        return Faults(
            stops=bool(run.error) and not asks,
            lacks_hip=not asks and not any(each.is_hip for each in run.compilations),
            asks_for_targets=asks,
            unusable_compilers=len({c.program for c in run.compilations if not c.can_run}),
            other_targets=sum(max(len(each.targets - {self._gfx}), 1) for each in wrong),
        )

    def _is_for_other_targets(self, compilation: Compilation) -> bool:
        if compilation.targets:
            return compilation.targets != {self._gfx}
        # Given none, hipcc takes ours from the environment, and clang takes one of its own.
        return compilation.is_hip and "clang" in compilation.name

    def _named_by(self, error: str) -> list[str]:
        """Return the variables that an error of make's seems to ask for."""
        absent = re.findall(r"(?m)^\S+:\d+: (\S+): No such file", error)
        words = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\S+:\d+: \*\*\* (.*)", error)))
        names = [word for word in words if word in self._makefile.consulted]
        names += self._makefile.in_included_names if absent else []
        return [name for name in names if name not in self._fixed]

    def _suggestions(self) -> Iterator[Call]:
        faults = self.faults
        if faults.stops or faults.lacks_hip or faults.unusable_compilers:
            yield from self._switches()
        if faults.unusable_compilers and not faults.lacks_hip:
            yield from self._compilers([c for c in self.run.compilations if not c.can_run])
        if faults.stops or faults.lacks_hip or faults.unusable_compilers:
            for name in filter(_NAMES_ROCM.fullmatch, self._makefile.consulted):
                yield self.call.setting({name: "{rocm}"}, f"{name} is set to the release's ROCm.")
        if faults.asks_for_targets or faults.other_targets:
            yield from self._with_our_targets()
            yield from self._compilers([c for c in self.run.compilations if c.is_hip])

    def _switches(self) -> Iterator[Call]:
        for name, value in self._makefile.hip_switches():
            yield self._switched(name, value)
        for goal in filter(NAMES_HIP.fullmatch, self.run.rules):
            yield replace(self.call, goals=(goal,))

    def _switched(self, name: str, value: str) -> Call:
        return self.call.setting({name: literal(value)}, f"{name}={value} makes it build for HIP.")

    def _chosen(self) -> list[tuple[Call, DryRun]]:
        """Return what brings HIP when no name suggests it: any known value, or else hipcc."""
        if not self.faults.lacks_hip:
            return []
        offered = [(n, v) for n, values in self._makefile.choices.items() for v in values]
        found = self._better(self._switched(*each) for each in offered)
        found = [each for each in found if not self._faults(each[1]).lacks_hip]
        working = [each for each in offered if self._switched(*each) in (c for c, _ in found)]
        if len(values := [value for name, value in working if name == working[0][0]]) > 1:
            name = working[0][0]
            raise Question(
                f"The Makefile builds for HIP with several values of {name}.", name, values
            )
        return found or self._better(self._with_hipcc())

    def _with_hipcc(self) -> Iterator[Call]:
        if sources.mention(sources.USES_HIP, sources.below(self._trials.place.top)):
            yield from self._compilers([c for c in self.run.compilations if not c.can_run])
            for name in ("CXX", "CC"):
                note = f"{name} is set to hipcc, since the sources use HIP."
                yield self.call.setting({name: HIPCC}, note)

    def _values(self) -> dict[str, str]:
        """Return each variable's value as a word of a port."""
        top = self.run.folder.removesuffix(f"/{self._trials.place.subfolder}")
        own = {
            name: literal(value).replace(top, "{build}") if top else literal(value)
            for name, value in self.run.variables.items()
        }
        return {**own, **self.call.variables}

    def _compilers(self, compilations: list[Compilation]) -> Iterator[Call]:
        """Yield calls in which hipcc stands for the compiler of one of these commands."""
        for old in {each.name: each for each in compilations if each.name != "nvcc"}.values():
            keeps_mpi = old.is_mpi and "OMPI_CXX" in self._fixed
            for name, value in self._values().items():
                first, _, flags = value.partition(" ")
                if PurePosixPath(first).name == old.name:
                    new = "mpicxx" if keeps_mpi else HIPCC
                    note = f"{PurePosixPath(new).name} stands for {old.program}."
                    call = self.call.setting({name: f"{new} {flags}".strip()}, note)
                    yield self._without_mpi(call) if old.is_mpi and not keeps_mpi else call

    def _without_mpi(self, call: Call) -> Call:
        for name, value in {**self._values(), **call.variables}.items():
            if name not in self._fixed and _MPI_MACRO.search(value):
                less = _MPI_MACRO.sub(lambda macro: f"{macro[1]}=0" if macro[2] else "", value)
                call = call.setting({name: less.strip()}, "It is built without MPI.")
        return call

    def _with_our_targets(self) -> Iterator[Call]:
        values = self._values()
        names = [name for name, value in values.items() if _ONLY_TARGETS.fullmatch(value)]
        names += filter(NAMES_TARGETS.fullmatch, self._makefile.consulted)
        for name in dict.fromkeys(names):
            yield self.call.setting({name: "{gfx}"}, _OUR_TARGETS)
        for name, value in values.items():
            if flag := TARGET_FLAG.search(value):
                rest = TARGET_FLAG.sub("", value[flag.end() :])
                ours = f"{value[: flag.start()]}--offload-arch={{targets}}{rest}".strip()
                yield self.call.setting({name: ours}, _OUR_TARGETS)
