"""The proof that a GPU did the work: which tests launched a kernel of the program's own.

Many programs fall back to the CPU, or return early where they find no GPU, and still exit 0.

A command's processes write the HIP runtime's logs into one folder. To tell its tests apart, a test
runner leads AMD_LOG_LEVEL_FILE into a folder within that one, and writes one of two files there:

- `program` holds the name of the one program whose logs these are. Its tests are named NAME,
  NAME/TEST or NAME::TEST.
- `marks`, for a process that runs many tests, gets a line of JSON, a `Mark`, each time that a
  test or a shared fixture starts or ends.

Beside `program`, a gtest program has `ordered_PID`: its own process's log, mixed with its output.
"""

import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from rocmports.errors import Infra
from rocmports.gpus import hip_log
from rocmports.gpus.marks import GtestMarks, JsonMarks, Mark
from rocmports.results.model import WHOLE_STEP, Case, GpuUse, Verdict
from rocmports.system import files

FOLDER = "hip-logs"
"""By this name, the test runners' scripts tell our log from one of the user's."""
LOG = Path(FOLDER, "hip")
"""The value of AMD_LOG_LEVEL_FILE, from the step's folder."""
_PROGRAM, _MARKS, _ORDERED = "program", "marks", "ordered"
_SECONDS_BETWEEN_READS = 1.0

Kernels = dict[str, str | None]
"""By name, the first kernel that each launched: "" if none, or None if its log has a gap."""


def _note(kernels: Kernels, name: str, kernel: str | None) -> None:
    earlier = kernels.get(name, "")
    kernels[name] = earlier or kernel or (None if None in (earlier, kernel) else "")


@dataclass
class Launches:
    """Who launched kernels in one command."""

    programs: Kernels = field(default_factory=dict)
    """The empty name stands for the processes that the test runner gave no folder."""
    tests: Kernels = field(default_factory=dict)
    fixtures: Kernels = field(default_factory=dict)
    """The empty name stands for what happened outside all tests, such as imports."""
    uses: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    drivers_runtime: str = ""
    refused: dict[str, str] = field(default_factory=dict)
    """The first launch that the runtime refused to each test, fixture or program, if the log
    has its calls."""
    program_in: dict[str, str] = field(default_factory=dict)
    """By the name of a folder of logs, the program that it was made for."""
    fatal_lines: list[str] = field(default_factory=list)

    @property
    def any_kernel(self) -> str:
        every = (*self.programs.values(), *self.tests.values(), *self.fixtures.values())
        return next(filter(None, every), "")

    def record_in(self, verdict: Verdict) -> None:
        """Set each test's `used_gpu`, and the evidence: a launch by one that was not skipped."""
        if self.drivers_runtime:
            raise Infra(
                f"it ran on the driver's HIP runtime, {self.drivers_runtime}, and not on the "
                "release's. Copy amdhip64*.dll and amd_comgr*.dll from ROCm's bin to the "
                "program's folder, or in Python call os.add_dll_directory with that bin."
            )
        any_kernel = self.any_kernel
        if verdict.gpu_evidence and not any_kernel:
            return  # The reader knows of work that the HIP runtime did not see.
        tests = [case for case in verdict.cases if case.name != WHOLE_STEP]
        proofs = [] if tests else [any_kernel]
        for case, use, kernel in self._uses(tests, any_kernel):
            if case.used_gpu == "unknown":
                case.used_gpu = use
            if kernel and case.outcome != "skipped":
                proofs.append(kernel)
        if proofs and proofs[0]:
            verdict.gpu_evidence = f"the HIP runtime launched {proofs[0]}"

    def _uses(self, tests: Sequence[Case], any_kernel: str) -> Iterator[tuple[Case, GpuUse, str]]:
        """Yield each test with its use of the GPU, and a kernel that may be its own."""
        by_program = defaultdict(list)
        stray = self.programs.get("", "")
        for case in tests:
            if case.name in self.tests:
                shared = [self.fixtures.get(name, "") for name in sorted(self.uses[case.name])]
                unplaced = self.programs.get(self._program_of(case.name), "")
                if kernel := self.tests[case.name]:
                    yield case, "yes", kernel
                elif kernel is None or unplaced is None or stray != "":
                    yield case, "unknown", any_kernel
                elif unplaced:  # A child process of a gtest program launched it.
                    yield case, "program", unplaced
                elif kernel := next(filter(None, shared), ""):
                    yield case, "fixture", kernel
                else:
                    yield case, "unknown" if None in shared else "no", ""
            else:
                by_program[self._program_of(case.name)].append(case)
        is_one_program = not self.tests and not self.fixtures and self.programs.keys() <= {""}
        for program, cases in by_program.items():
            use: GpuUse = "unknown"
            if (kernel := self.programs.get(program, "")) and (program or is_one_program):
                use = "yes" if len(cases) == 1 else "program"
            elif program and program in self.fixtures:
                use = "unknown"  # Its other tests have marks.
            elif kernel == stray == "" and (program or not any_kernel):
                use = "no"
            for case in cases:
                yield case, use, kernel or (any_kernel if use == "unknown" else "")

    def _program_of(self, test: str) -> str:
        starts = [test[: found.start()] for found in re.finditer("/|::", test)]
        return next((name for name in (test, *reversed(starts)) if name in self.programs), "")


def _without_output(pass_on: Callable[[Path, bytes], None], path: Path, lines: bytes) -> None:
    log = path.with_name(path.name.replace(_ORDERED, LOG.name))
    pass_on(log, b"".join(re.findall(rb"(?m)^: ?[0-9]:.*\n", lines)))


class _Folder:
    """Reads the logs of one folder, each time from where it left off."""

    def __init__(
        self, path: Path, launches: Launches, pass_on: Callable[[Path, bytes], None] | None
    ) -> None:
        self._path, self._launches, self._pass_on = path, launches, pass_on
        self.logs: dict[str, hip_log.Log] = {}
        self._marks = JsonMarks(path / _MARKS)
        self._gtests: dict[str, GtestMarks] = {}

    def read(self, names: Sequence[str]) -> None:
        paths = (self._path / name for name in names if name.startswith((LOG.name, _ORDERED)))
        # The sizes are taken first, so that no mark within them can be missed.
        sizes = {path.name: path.stat().st_size for path in paths if path.is_file()}
        for mark in self._marks.new():
            self._claim(mark)
        for name, size in sizes.items():
            if size != (log := self._log(name)).position:
                for mark in self._gtest(name).new(size) if name.startswith(_ORDERED) else ():
                    self._claim(mark)
                log.read_to(size)
            log.free_disk()

    def finish(self) -> None:
        """Account for what no mark has claimed."""
        fixtures, programs = self._launches.fixtures, self._launches.programs
        kernels, name = (fixtures, "") if self._marks.position else (programs, self._program())
        for log_name, gtest in self._gtests.items():
            if gtest.has_ended_a_test:
                self._claim(gtest.up_to(self.logs[log_name].position))
            else:  # It prints no line for a test, so its tests may have launched any of these.
                for fixture in [each for each in fixtures if each.partition("/")[0] == name]:
                    _note(programs, name, fixtures.pop(fixture))
        _note(kernels, name, "")
        self._launches.program_in[self._path.name] = self._program()
        for log in self.logs.values():
            _note(kernels, name, log.end_stretch())
            self._note_refusal(name, log)
            self._launches.fatal_lines += log.fatal_lines()
            self._launches.drivers_runtime = self._launches.drivers_runtime or log.drivers_runtime
        for pipe in filter(Path.is_fifo, self._path.glob("*")):  # Its program was killed.
            pipe.unlink(missing_ok=True)

    def _claim(self, mark: Mark) -> None:
        kernels = self._launches.tests if mark.test else self._launches.fixtures
        _note(kernels, mark.test or mark.fixture, "")
        self._launches.uses[mark.test].update(mark.uses)
        for name, size in mark.sizes.items():
            if size != (log := self._log(name)).position:
                log.read_to(size)
            _note(kernels, mark.test or mark.fixture, log.end_stretch())
            self._note_refusal(mark.test or mark.fixture, log)

    def _note_refusal(self, name: str, log: hip_log.Log) -> None:
        if refused := log.take_refusal():
            self._launches.refused.setdefault(name, refused)

    def _program(self) -> str:
        path = self._path / _PROGRAM
        return path.read_text("utf-8", "replace").strip() if path.exists() else ""

    def _gtest(self, name: str) -> GtestMarks:
        if name not in self._gtests:
            self._gtests[name] = GtestMarks(self._path / name, self._program())
        return self._gtests[name]

    def _log(self, name: str) -> hip_log.Log:
        if name not in self.logs:
            pass_on = self._pass_on
            if pass_on and name.startswith(_ORDERED):
                pass_on = partial(_without_output, pass_on)
            self.logs[name] = hip_log.Log(self._path / name, pass_on)
        return self.logs[name]


@contextmanager
def watching(
    step_folder: Path, pass_on: Callable[[Path, bytes], None] | None = None
) -> Iterator[Launches]:
    """Read the logs while a command writes them, so that they take little room on the disk.

    What it yields is filled in when the block ends. `pass_on` gets each log's lines. If no log
    shows a kernel, the start of each is kept, to tell why.
    """
    root, launches, done = step_folder / FOLDER, Launches(), threading.Event()
    folders: dict[str, _Folder] = {}

    def read() -> None:
        for path, _, names in os.walk(root):
            if path not in folders:
                folders[path] = _Folder(Path(path), launches, pass_on)
            try:
                folders[path].read(names)
            except (OSError, msgspec.DecodeError):  # A test removed a log, or the disk is full.
                _note(launches.programs, "", None)

    def keep_reading() -> None:
        while not done.wait(_SECONDS_BETWEEN_READS):
            read()

    root.mkdir(parents=True, exist_ok=True)
    reader = threading.Thread(target=keep_reading, name="HIP logs")
    reader.start()
    try:
        yield launches
    finally:
        done.set()
        reader.join()
        read()
        for _, folder in sorted(folders.items()):
            folder.finish()
        logs = [log for folder in folders.values() for log in folder.logs.values()]
        if launches.any_kernel or not logs:
            files.remove(root)
        for log in (log for log in logs if log.position > hip_log.KEPT):
            with suppress(FileNotFoundError):
                os.truncate(log.path, hip_log.KEPT)
