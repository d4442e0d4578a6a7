"""What a run found: tests and metrics, in cells, in a record."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from rocmports.errors import worst
from rocmports.text import counted

CaseOutcome = Literal[
    "passed", "failed", "flaky", "skipped", "expected-failure", "unexpected-pass", "infra"
]
Outcome = Literal[
    "passed",
    "failed",
    "flaky",
    "expected-failure",
    "unexpected-pass",
    "emulated",
    "rehearsed",
    "not-run",
    "unsupported",
    "blocked",
    "infra",
]
GpuUse = Literal["yes", "no", "program", "fixture", "unknown"]
RAN = frozenset({"passed", "emulated", "failed", "flaky", "expected-failure", "unexpected-pass"})
WHOLE_STEP = "exit status"
"""The name of the case that stands for a failure which no test accounts for."""
REHEARSAL = "rehearsal"
"""The name of the case that stands for a failure on a virtual GPU that is no one test's."""
REHEARSED = "rehearsed"
"""Starts the message of a test that ran on a virtual GPU and did not fail. It is `skipped`."""
NEEDS_GPU = "it looks for a GPU, and this suite has none"
"""The message of a test that is skipped for that. A suite that has only such tests is not run."""
IN_FIRST_SHARD = "it cannot be divided, and runs in the first shard"
NONE_IN_SHARD = "this shard has none of its tests to run"
NO_GPU_IN_SHARD = "no test of this shard used the GPU, so only matrix.merge can pass them"
LEFT_TO_MERGE = IN_FIRST_SHARD, NONE_IN_SHARD, NO_GPU_IN_SHARD
"""The reasons of a shard's cells that have not failed, and of which only the merge can say more."""
STAND_IN = {"gpu_described_by": "a stand-in"}
"""The note of a cell whose GPUs were described by something other than the kernel."""
SANITIZED = {"sanitizer": "on"}
"""The note of a cell whose emulated GPUs had --sanitize."""
STAND_INS_WARNING = "The GPUs of this run are stand-ins."
_MOST_REPEATED = 10


def split_id(cell_id: str) -> tuple[str, str, str, str]:
    """Return a cell's port, release, target and suite."""
    port, release, gfx, suite = [*cell_id.split("/", 3), "", "", ""][:4]
    return port, release, gfx, suite


@dataclass(slots=True)
class Case:
    """One test. Its name is unique in its matrix entry, and the same on every release."""

    name: str
    outcome: CaseOutcome
    seconds: float = 0.0
    message: str = ""
    used_gpu: GpuUse = "unknown"
    """Whether it launched a kernel. `program`: it or another test of its program did.
    `fixture`: only a fixture that it shares with other tests did."""
    selectable: bool = field(default=True, compare=False)
    """False for a failure that is no test, such as a file that cannot be imported.

    Its name goes away with the fix, so repeat commands do not pass it to `--test`.
    """


@dataclass(slots=True)
class Metric:
    """One measurement, with a value per repeat."""

    name: str
    values: list[float]
    unit: str
    higher_is_better: bool


class Rehearsed(TypedDict, total=False):
    """What a virtual GPU saw of a command, or of all the commands of a cell."""

    kernels: list[str]
    launches: int
    code_objects: list[str]
    files: list[str]
    ending: str
    """How the program stopped, if it did not exit with status 0."""
    read: list[str]
    """The files that it read, if a trial of a bundle asked for that."""
    absent: list[str]
    """The files that it looked for in vain, likewise."""
    absent_at_the_end: list[str]
    """Those of them that it looked for after its last launch."""
    not_served: str
    """Why the virtual GPU could not run it, where that is no error."""


class SourceFacts(TypedDict):
    """What a bundle says of its program's source. None of it is a local path or a credential."""

    about: str
    commit: str
    modified: bool | None
    licences: dict[str, str]
    """The text of each licence at the top of the source, by its file's name."""


@dataclass(kw_only=True)
class Division:
    """What one command of a shard found to run, and what it took of that.

    Each name is that of a test, or of a program or file whose tests are NAME/TEST or NAME::TEST.
    """

    listed: list[str]
    """The names of all shards, in the order of a whole run."""
    own: list[str]
    """Those that this shard runs. Each must have a result in it, and in no other."""
    exempt: list[str] = field(default_factory=list)
    """Those that may have a result in several shards, as a fixture's setup has, or in none."""
    lacks_evidence: bool = False
    """Whether the command had a GPU, and none of its tests used it. The core sets this."""

    @property
    def is_partial(self) -> bool:
        return len(self.own) < len(self.listed)


@dataclass(kw_only=True)
class Verdict:
    """What a port read from a step's output. The core applies the rules of truth to it."""

    cases: list[Case] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    gpu_evidence: str = ""
    """What shows that a GPU did the work. A GPU suite fails without it."""
    archives: list[dict[str, Any]] = field(default_factory=list)
    """Files made for the user, each with at least `path` and `sha256`. `publish` and `bundle.pack`
    list theirs. One that is not published also has its `destination`, and `withheld` says why."""
    notes: dict[str, str] = field(default_factory=dict)
    """Facts for people to read in the report."""
    rehearsal: Rehearsed = field(default_factory=Rehearsed)
    """What a virtual GPU saw: `kernels`, `launches`, `code_objects` and `files`."""
    rocm_version: str = ""
    """As read from the environment that ran."""
    digest: str = ""
    """Identifies what a step found, such as a clone's commit.

    A `Call` that needs the step runs again when this changes.
    """
    warning: str = ""
    """A sentence for the run's list of warnings."""
    source: SourceFacts | None = None
    division: Division | None = None
    """What `Command.divide` returned. The core sets it, and a `review` may add to its `exempt`."""


@dataclass(kw_only=True)
class CellResult(Verdict):
    """The result of one matrix entry."""

    id: str
    """`port/release/gfx/suite`."""
    outcome: Outcome
    reason: str = ""
    status: int = 0
    """What this entry adds to the exit status. A blocked entry takes the status of its cause."""
    needs_gpu: bool = False
    gpu_kind: str = ""
    """`hardware`, `emulated` or `virtual` if the entry had such a GPU, or else empty."""
    kernels: int = 0
    """How many distinct kernels of the program's own a rehearsal launched."""
    origin: str = ""
    incremental: bool = False
    """Whether --incremental kept its build folder, which may then hold stale files."""
    seconds: float = 0.0
    log: str = ""
    """The log that explains the outcome, relative to the run folder."""
    excerpt: str = ""
    """The lines of that log which show why it failed, with the paths of the user's checkout."""
    failed_build: str = ""
    """The name of the build, or of another step that is no test, whose failure stopped it."""
    shell: list[str] = field(default_factory=list)
    """The command that opens a shell where it failed."""
    repeat: list[str] = field(default_factory=list)
    """The command that runs this entry again. `--test NAME` after it narrows it to one test."""
    divisions: list[Division] = field(default_factory=list)
    """In a shard's run, how each of the entry's commands divided its tests."""

    @property
    def ran(self) -> bool:
        """Whether its suite ran and passed or failed. A successful rehearsal does neither."""
        return self.outcome in RAN

    @property
    def is_rehearsal(self) -> bool:
        """Whether it ran on a virtual GPU."""
        return self.outcome == "rehearsed" or self.gpu_kind == "virtual"

    @property
    def has_verdicts(self) -> bool:
        """Whether its tests' outcomes are valid: it ran, or only some of its tests are `infra`."""
        return self.ran or any(case.outcome == "infra" for case in self.cases)

    @property
    def gpu_use(self) -> dict[GpuUse, int]:
        """How many of the tests that ran have each `used_gpu`. It is empty if all are unknown."""
        ran = (c for c in self.cases if c.outcome != "skipped" and c.name != WHOLE_STEP)
        counts = Counter(case.used_gpu for case in ran)
        return dict(counts) if counts.keys() - {"unknown"} else {}

    @property
    def gpu_summary(self) -> str:
        """`gpu_use` in words, such as "12 of 40 tests used the GPU", or nothing."""
        counts = Counter(self.gpu_use)
        tests = counted(counts.total(), "test")
        shared = counts["program"] + counts["fixture"]
        sharing = "shared a program or fixture that"
        if shared and not counts["yes"]:
            clauses = [f"{shared:,} of {tests} {sharing} used the GPU"]
        else:
            clauses = [f"{counts['yes']:,} of {tests} used the GPU"]
            clauses += [f"{shared:,} {sharing} did"] if shared else []
        clauses += [f"for {counts['unknown']:,} it is unknown"] if counts["unknown"] else []
        return ", ".join(clauses) if counts else ""

    @property
    def crashed(self) -> bool:
        return any(case.outcome == "failed" and case.name == WHOLE_STEP for case in self.cases)

    @property
    def broken(self) -> bool:
        """The code is at fault though no test says so: it did not build, or crashed."""
        if self.outcome == "failed":
            return self.crashed or not any(case.outcome == "failed" for case in self.cases)
        return self.outcome == "blocked" and self.status == 1

    def command(self, test: str = "") -> list[str]:
        """Return the command that runs this entry again, or one test of it."""
        return [*self.repeat, *_naming(test)] if test and self.repeat else self.repeat

    @property
    def repeat_failed(self) -> list[str]:
        """The command that runs just the tests that failed, if they can run alone, or `repeat`."""
        failed = [case for case in self.cases if case.outcome in ("failed", "unexpected-pass")]
        names = list(dict.fromkeys(case.name for case in failed))
        are_tests = {WHOLE_STEP, REHEARSAL, split_id(self.id)[3]}.isdisjoint(names)
        are_tests = are_tests and all(case.selectable for case in failed)
        # Even once they are mended, they would fail for want of evidence.
        lack_gpu = self.needs_gpu and all(case.used_gpu == "no" for case in failed)
        takes_names = self.repeat[1:2] == ["run"] and not any("***" in name for name in names)
        if not (are_tests and takes_names) or lack_gpu or len(names) > _MOST_REPEATED:
            return self.repeat
        return [*self.repeat, *(word for name in names for word in _naming(name))]


def _naming(test: str) -> list[str]:
    return [f"--test={test}"] if test.startswith("-") else ["--test", test]


@dataclass(kw_only=True)
class StepRecord:
    name: str
    outcome: str
    """passed, reused, failed, blocked, not-run or infra."""
    seconds: float = 0.0
    log: str = ""
    reason: str = ""


@dataclass(kw_only=True)
class Record:
    """One run. A matrix entry that is in `planned` but not in `cells` has not finished."""

    started: str = ""
    finished: str = ""
    tool_version: str = ""
    started_in: str = ""
    """The folder in which the entries' `repeat` commands work, from the top of the checkout."""
    settings: dict[str, list[str]] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    """Each clone's commit and each copy's digest, by the name of its step."""
    images: dict[str, str] = field(default_factory=dict)
    """The id of each of the user's own images, by its name."""
    publishes: bool = True
    """False for a bisection's run, a recheck or --rerun, whose artifacts stay in the cache."""
    planned: list[str] = field(default_factory=list)
    cells: list[CellResult] = field(default_factory=list)
    steps: list[StepRecord] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def every_cell(self) -> list[CellResult]:
        """`cells`, and then the planned ones that have not finished, as `infra`."""
        done = {cell.id for cell in self.cells}
        return self.cells + [
            CellResult(id=name, outcome="infra", reason="the run did not finish", status=3)
            for name in self.planned
            if name not in done
        ]

    @property
    def status(self) -> int:
        """The exit status. A run in which no suite ran has failed; an unfinished one is infra."""
        status = worst(cell.status for cell in self.cells)
        if not status and set(self.planned) - {cell.id for cell in self.cells}:
            return 3
        reasons = {cell.reason for cell in self.cells}
        if NO_GPU_IN_SHARD in reasons:  # There may be no merge to catch a fallback to the CPU.
            return 1
        is_a_shard = not reasons.isdisjoint(LEFT_TO_MERGE)
        return status or int(not (self._any_suite_ran or is_a_shard))

    @property
    def _any_suite_ran(self) -> bool:
        return any(cell.has_verdicts or cell.outcome == "rehearsed" for cell in self.cells)

    @property
    def where_to_repeat(self) -> str:
        """One sentence on the folder in which the entries' `repeat` commands work."""
        is_top = self.started_in in ("", ".")
        where = "top folder" if is_top else f"folder {self.started_in}"
        return f"To repeat a failure, give its command in the project's {where}."

    @property
    def summary(self) -> str:
        """One sentence: the count of each outcome, and how many GPU suites had no real GPU."""
        outcomes: list[str] = [cell.outcome for cell in self.cells]
        outcomes += ["unfinished"] * len(set(self.planned) - {cell.id for cell in self.cells})
        counts = ", ".join(f"{outcomes.count(name)} {name}" for name in dict.fromkeys(outcomes))
        gpu_suites = [c for c in self.cells if c.needs_gpu and c.outcome != "unsupported"]
        idle = sum(not cell.has_verdicts or cell.gpu_kind == "virtual" for cell in gpu_suites)
        emulated = sum(cell.has_verdicts and cell.gpu_kind == "emulated" for cell in self.cells)
        where = " on a real GPU" if any(cell.gpu_kind == "virtual" for cell in gpu_suites) else ""
        clauses = [counts or "No matrix entries"]
        if not self._any_suite_ran:
            clauses.append("no suite ran")
        if emulated:
            clauses.append(f"{counted(emulated, 'suite')} ran on an emulated GPU")
        if idle:
            clauses.append(f"{counted(idle, 'GPU suite')} did not run{where}")
        return "; ".join(clauses) + "."
