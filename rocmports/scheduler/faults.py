"""Finds out whether a command failed through a fault of the machine.

Each fault is measured. What a program prints is never taken for one, since a test may print
anything.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rocmports.errors import Failed, Infra
from rocmports.plan.steps import Command
from rocmports.results import outcomes
from rocmports.results.model import WHOLE_STEP, Case, Verdict
from rocmports.system import disk, files
from rocmports.system.activity import Activity, TimedOut
from rocmports.text import MIB, size

_FREE_SPACE = "Free some space, as with `rocm-ports runner.clean`, or move --cache-dir or --out."
_ALWAYS_KEPT = 64 * MIB
"""So many bytes of raw output are written between two looks at the disk."""


@dataclass
class Faults:
    """What went wrong around one step."""

    step: Command
    disks: disk.Watch
    found: str = ""
    """A fault of its container or tools, with the remedy."""
    _lost_output: str = ""

    @contextmanager
    def recording(self, raw: Path, activity: Activity) -> Iterator[Callable[[bytes], None]]:
        """Yield what writes a program's output to `raw` and to the log.

        If either has no room, the program goes on, so that its result files can still be read.
        """
        folder, looked_at = raw.resolve().parent, 0

        def write(data: bytes) -> None:
            nonlocal looked_at
            with self._noting_a_full_disk(activity.log.parent):
                activity.write(data)
            if self._lost_output:
                return
            with self._noting_a_full_disk(folder):
                files.write_all(file, data)
            if (kept := file.tell()) > looked_at + _ALWAYS_KEPT:
                looked_at = kept
                if kept > files.free_space(folder):  # An endless output must not fill the disk.
                    self._lost_output = f"the cache has no room for over {size(kept)} of output"

        with raw.open("ab", buffering=0) as file:
            yield write

    @contextmanager
    def _noting_a_full_disk(self, folder: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in disk.OUT_OF_ROOM:
                raise
            self._lost_output = f"the disk of {folder} was full ({error.strerror})"

    def judge(self, perform: Callable[[], Verdict]) -> Verdict:
        """Return the verdict of `perform`. After a fault, its failures are `infra`."""
        try:
            verdict = perform()
        except (Failed, Infra, TimedOut) as error:
            has_ended = not isinstance(error, TimedOut)  # Or endless output is its own fault.
            if cause := self._cause() or (has_ended and self._loss()):
                raise Infra(cause) from None
            raise
        # The runtime's log, which is the evidence, lies on a disk too.
        is_unproven = self.step.computes_on_gpus and not verdict.gpu_evidence
        has_failed = any(case.outcome == "failed" for case in verdict.cases)
        went_wrong = self.found or has_failed or is_unproven or "not_served" in verdict.rehearsal
        if not (cause := (went_wrong and self._cause()) or self._loss()):
            return verdict
        if self.step.outputs or self.step.rehearsal or not verdict.cases:
            raise Infra(cause)
        if is_unproven:
            outcomes.withdraw_passes(verdict.cases)
        failures = [case for case in verdict.cases if case.outcome == "failed"]
        for case in failures:
            case.outcome, case.message = "infra", f"{cause}\n{case.message}".rstrip()
        if not failures:
            verdict.cases.append(Case(WHOLE_STEP, "infra", message=cause))
        return verdict

    def _cause(self) -> str:
        shortage = self.disks.shortage()
        return f"{shortage}. {_FREE_SPACE}" if shortage else self.found

    def _loss(self) -> str:
        return self._lost_output and f"{self._lost_output}. {_FREE_SPACE}"
