"""Tells from a rehearsal's trace and output whether the command failed, and why."""

import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from rocmports.binary.symbols import function_name
from rocmports.gpus.virtual import loading, printed
from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.gpus.virtual.loading import Loading
from rocmports.gpus.virtual.trace import Process, Trace
from rocmports.system.process import NOT_STARTED

EMULATE = (
    "If it checks its results, which a virtual GPU does not compute, emulate it instead "
    "(`rocm-ports emulate`, or --gpu-policy emulated), or declare on-wrong-results: {}."
)
_WHY_NO_GPU = (
    r"Ignoring visible gpu device.*",
    r"Cannot dlopen some GPU libraries",
    r"(?i)Could not load dynamic library.*",
    r"(?m)^.*no covered GPU.*",
)
"""What TensorFlow and a bundle's launcher say, long before they end, of leaving the GPU alone."""
_SYSTEM = re.compile(r"(?:ld-linux|lib(?:c|dl|gcc_s|pthread|stdc\+\+)\.)")
_TWO_LLVMS = (
    "This ROCm's LLVM is a shared library, and binds to any LLVM or libstdc++ that the program "
    "exports. Load it first with --env LD_PRELOAD={0}, or use AMD's build of ROCm."
)
_SIGNALLED, _LAST_SIGNAL, _SIGPIPE = 128, 31, 13
_FRAMES_SHOWN = 16


def refusal(call: str, kernel: str = "") -> str:
    """Return the failure for a `call` that the runtime refused, as its log has it."""
    launch = f"the launch of {function_name(kernel)}" if kernel else "a launch"
    return (
        f"the runtime refused {launch} ({call}). Check its grid, block, shared memory and stream "
        "against this GPU's limits; --env AMD_LOG_LEVEL=3 shows them."
    )


@dataclass(frozen=True, kw_only=True)
class Ending:
    """How a command on virtual GPUs ended."""

    loading: Loading
    status: int | None
    """Its exit status, or None if it ran out of time."""
    on_wrong_results: OnWrongResults = "ignores"
    refused: str = ""
    """A launch that the runtime refused, and that no test accounts for."""
    advice: str = EMULATE

    @property
    def trace(self) -> Trace:
        return self.loading.trace

    def failure(self) -> str:
        """Return what went wrong and the remedy, or nothing if the command was rehearsed."""
        return (
            self.load_failure()
            or self._refusal()
            or self.crash()
            or self._time_out()
            or self._no_kernel()
            or self.bad_status()
        )

    def early_end(self) -> str:
        """Return how a command ended that did not fail, if it did not simply exit with 0."""
        if self.status is None:
            return "rehearsed as far as it got: it waits for results, which never come"
        if any(self._crashed()):
            return "rehearsed as far as it got: it aborts on wrong results"
        if self.status:
            return f"it then exited with status {self.status}"
        statuses = (process.status for process in self._exited_badly())
        return next((f"a process of it then exited with status {each}" for each in statuses), "")

    def load_failure(self) -> str:
        """Return what code, data or library could not be loaded, if any, and the remedy."""
        has_stopped = any(self._crashed()) or not self.trace.launches
        last_words = printed.last_words(self.loading.printed) if self.status and has_stopped else ""
        return (
            loading.foreign_code(self.trace)
            or self.loading.failure()
            or loading.meaning_of(last_words)
        )

    def _refusal(self) -> str:
        if not self.refused:
            return ""
        kernels = (kernel for kernel, error in self.trace.refused if error in self.refused)
        return refusal(self.refused, next(kernels, ""))

    def _crashed(self) -> Iterator[Process]:
        """Yield the processes that used the GPU and died of a signal, and the command's own.

        Any other process is its parent's business, as in a death test.
        """
        processes = self.trace.processes.values()
        dead = [process for process in processes if process.signal]
        for process in dead:
            is_stopped = process.stopped_by or self.status is None or process.signal == _SIGPIPE
            if process.used_gpu and (process.has_crashed or not is_stopped):
                yield process
        # A shell's status for a signal is also one that a program may choose, as a count of errors.
        number = (self.status or 0) - _SIGNALLED
        if 0 < number <= _LAST_SIGNAL and all(each.status != self.status for each in processes):
            same = (process for process in reversed(dead) if process.signal == number)
            yield next(same, Process(signal=number, has_launched=bool(self.trace.launches)))
        elif self.status and not self.trace.launches:
            yield from (process for process in dead if process.has_crashed)

    def crash(self) -> str:
        """Return where a process crashed, if one did, with its backtrace and its last lines."""
        absent = self.loading.absent_libraries()
        may_abort = self.on_wrong_results == "aborts" and not absent
        for process in self._crashed():
            has_given_up = process.has_launched and process.signal == signal.SIGABRT
            if not (has_given_up and may_abort):
                remedy = absent or (self.advice.format("aborts") if has_given_up else "")
                return self._describe_crash(process, remedy)
        return ""

    def _describe_crash(self, process: Process, remedy: str) -> str:
        frames = [(PurePosixPath(file).name, place) for file, place in process.frames]
        names = dict.fromkeys(name for name, _ in frames)
        libraries = [name for name in names if ".so" in name and not _SYSTEM.match(name)]
        where = f" in {', called from '.join(libraries[:3])}" if libraries else ""
        if llvm := next((name for name in libraries if name.startswith("libLLVM")), ""):
            remedy = _TWO_LLVMS.format(llvm)
        # Only a program that aborts has had the time to say why.
        said = self._said() if process.signal == signal.SIGABRT else ""
        how = "crashed" if process.has_crashed else "was ended by a signal"
        lines = [
            f"{process.name or 'it'} {how} ({_signal_name(process.signal)}{where}){said}. {remedy}"
        ]
        if frames:
            lines.append("Backtrace:")
            lines += (f"  {name} {function_name(at)}" for name, at in frames[:_FRAMES_SHOWN])
        return self._with_last_lines("\n".join(line.rstrip() for line in lines))

    def _time_out(self) -> str:
        if self.status is not None or (self.on_wrong_results == "waits" and self.trace.launches):
            return ""
        return self._with_last_lines(
            f"it ran out of time after {len(self.trace.launches)} launches. Raise --timeout. "
            + self.advice.format("waits")
        )

    def _no_kernel(self) -> str:
        if self.trace.launches:
            return ""
        if self.status in NOT_STARTED and not self.trace.opened:
            return f"it could not be started{self._said()}. Check the program's name."
        what = "launched no kernel of its own" if self.trace.opened else "never opened the GPU"
        status = f", and exited with status {self.status}" if self.status else ""
        remedy = self.loading.absent_libraries() or (
            f"Check that it is built for ROCm, accepts {self.loading.gfx}, and is given GPU work."
        )
        reasons = (re.search(pattern, self.loading.printed) for pattern in _WHY_NO_GPU)
        said = self._said(next((found[0] for found in reasons if found), ""))
        return self._with_last_lines(f"it {what}{status}{said}. {remedy}")

    def _exited_badly(self) -> list[Process]:
        used = (process for process in self.trace.processes.values() if process.used_gpu)
        return [process for process in used if process.status and not process.stopped_by]

    def bad_status(self) -> str:
        """Wrong results explain only the status of a process that has launched a kernel."""
        exited = self._exited_badly()
        if self.status == 0 and not exited and not any(self._crashed()):
            return ""
        idle = [process for process in exited if not process.has_launched]
        exception, absent = printed.exception(self.loading.printed), self.loading.absent_libraries()
        if exception:
            cause = loading.meaning_of(exception) or f'it raised "{exception[:400]}". {absent}'
            return self._with_last_lines(cause.rstrip())
        if self.status in NOT_STARTED and all(each.status != self.status for each in exited):
            return f"a program of it could not be started{self._said()}. Check its name."
        if self.on_wrong_results != "ignores" and not idle and not (absent and self.status):
            return ""
        subject, status = "it", self.status
        if not status or (idle and len(self.trace.processes) > 1):
            process = (idle or exited)[0]
            subject, status = process.name, process.status
        remedy = "It had launched no kernel." if idle else absent or self.advice.format("exits")
        cause = loading.meaning_of(printed.last_words(self.loading.printed))
        return self._with_last_lines(
            cause or f"{subject} exited with status {status}{self._said()}. {remedy}"
        )

    def _said(self, words: str = "") -> str:
        words = words or printed.last_words(self.loading.printed)
        return f'; it said "{words.strip()[:400]}"' if words else ""

    def _with_last_lines(self, message: str) -> str:
        lines = printed.last_lines(self.loading.printed)
        if all(line.strip()[:400] in message for line in lines):
            return message
        return "\n".join([message, "Its last lines:", *(f"  {line[:400]}" for line in lines)])


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if 0 < number <= _LAST_SIGNAL else f"signal {number}"
