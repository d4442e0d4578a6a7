"""The proof that a GPU did the work: which tests launched a kernel of the program's own.

Many programs fall back to the CPU, or return early where they find no GPU, and still exit 0.

A command's processes write the HIP runtime's logs into one folder. To tell its tests apart, a test
runner leads AMD_LOG_LEVEL_FILE into a folder within that one, and writes one of two files there:

- `program` holds the name of the one program whose logs these are. Its tests are named NAME,
  NAME/TEST or NAME::TEST.
- `marks`, for a process that runs many tests, gets a line of JSON, a `_Mark`, each time that a
  test or a shared fixture starts or ends.
"""

import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from rocmports.errors import Infra
from rocmports.gpus import hip_log
from rocmports.results.model import WHOLE_STEP, Case, GpuUse, Verdict
from rocmports.system import files

FOLDER = "hip-logs"
"""By this name, the test runners' scripts tell our log from one of the user's."""
LOG = Path(FOLDER, "hip")
"""The value of AMD_LOG_LEVEL_FILE, from the step's folder."""
_PROGRAM, _MARKS = "program", "marks"
_SECONDS_BETWEEN_READS = 1.0

Kernels = dict[str, str | None]
"""By name, the first kernel that each launched: "" if none, or None if its log has a gap."""


class _Mark(msgspec.Struct):
    """What was logged since the last mark is the work of `test`, of `fixture`, or of neither."""

    sizes: dict[str, int]
    """The size of each log that has grown."""
    test: str = ""
    fixture: str = ""
    uses: list[str] = []
    """The shared fixtures that `test` uses."""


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
                if kernel := self.tests[case.name]:
                    yield case, "yes", kernel
                elif kernel is None or stray != "":
                    yield case, "unknown", any_kernel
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
            elif kernel == stray == "" and (program or not any_kernel):
                use = "no"
            for case in cases:
                yield case, use, kernel or (any_kernel if use == "unknown" else "")

    def _program_of(self, test: str) -> str:
        starts = [test[: found.start()] for found in re.finditer("/|::", test)]
        return next((name for name in (test, *reversed(starts)) if name in self.programs), "")


class _Folder:
    """Reads the logs of one folder, each time from where it left off."""

    def __init__(
        self, path: Path, launches: Launches, pass_on: Callable[[Path, bytes], None] | None
    ) -> None:
        self._path, self._launches, self._pass_on = path, launches, pass_on
        self.logs: dict[str, hip_log.Log] = {}
        self._marks_read = 0

    def read(self, names: Sequence[str]) -> None:
        # The sizes are taken first, so that no mark within them can be missed.
        sizes = {n: (self._path / n).stat().st_size for n in names if n.startswith(LOG.name)}
        for mark in self._new_marks() if (self._path / _MARKS).exists() else ():
            kernels = self._launches.tests if mark.test else self._launches.fixtures
            _note(kernels, mark.test or mark.fixture, "")
            self._launches.uses[mark.test].update(mark.uses)
            for name, size in mark.sizes.items():
                self._log(name).read_to(size)
                _note(kernels, mark.test or mark.fixture, self._log(name).end_stretch())
        for name, size in sizes.items():
            if size != (log := self._log(name)).position:
                log.read_to(size)
            log.free_disk()

    def finish(self) -> None:
        """Account for what no mark has claimed."""
        kernels, name = self._launches.programs, ""
        if self._marks_read:
            kernels = self._launches.fixtures
        elif (self._path / _PROGRAM).exists():
            name = (self._path / _PROGRAM).read_text("utf-8", "replace").strip()
        _note(kernels, name, "")
        for log in self.logs.values():
            _note(kernels, name, log.end_stretch())
            self._launches.drivers_runtime = self._launches.drivers_runtime or log.drivers_runtime

    def _log(self, name: str) -> hip_log.Log:
        if name not in self.logs:
            self.logs[name] = hip_log.Log(self._path / name, self._pass_on)
        return self.logs[name]

    def _new_marks(self) -> list[_Mark]:
        with (self._path / _MARKS).open("rb") as file:
            file.seek(self._marks_read)
            lines, newline, _ = file.read().rpartition(b"\n")
        self._marks_read += len(lines + newline)
        return msgspec.json.Decoder(_Mark).decode_lines(lines)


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
