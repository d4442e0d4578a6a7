"""Child processes that never outlive the runner, and a pause for the runner's garbage collector."""

import errno
import gc
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rocmports.errors import Infra
from rocmports.system.activity import Activity
from rocmports.system.operating import native

_WINDOWS_FAULTS = {
    0xC0000005: "an access violation",
    0xC0000135: "a DLL that it imports was not found",
    0xC0000139: "a DLL lacks a function that it imports",
}
_NO_PROGRAM = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.ENOEXEC)
NOT_STARTED = (126, 127)
"""The statuses of a shell or an engine that cannot run a program, or cannot find it."""


class CannotStart(Infra):
    """A program, or the folder to run it in, is absent or of no use."""

    def __init__(self, program: str | Path, error: OSError) -> None:
        other = f" ({error.filename})" if error.filename not in (None, program) else ""
        self.problem = f"cannot start {program}: {error.strerror}{other}"
        self.shell_status = NOT_STARTED[error.errno == errno.ENOENT]
        super().__init__(f"{self.problem}. Install it.")


def run(
    argv: Sequence[str | Path],
    activity: Activity,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    write: Callable[[bytes], None] | None = None,
) -> int:
    """Run a program with its output in the log, and return its status as a shell would.

    With `write`, that gets the output in place of the log.
    """
    with ExitStack() as stack:
        try:
            child = stack.enter_context(native.tethered(argv, env, cwd))
        except OSError as error:
            if error.errno not in _NO_PROGRAM:
                raise
            raise CannotStart(argv[0], error) from None
        assert child.stdout
        try:
            while True:
                ended = child.poll() is not None  # A daemon that it left may hold the pipe.
                if native.is_readable(child.stdout.fileno(), 0 if ended else 0.1):
                    if data := os.read(child.stdout.fileno(), 1 << 20):
                        (write or activity.write)(data)
                    else:
                        with suppress(subprocess.TimeoutExpired):
                            child.wait(0.1)
                            break
                elif ended:
                    break
                activity.check()
        finally:
            activity.flush()
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def describe(status: int) -> str:
    """Return an exit status as people look it up. Those of Windows' own faults are large."""
    if status in NOT_STARTED:
        return f"{status} (a program or library is missing, or cannot be run)"
    cause = _WINDOWS_FAULTS.get(status)
    return f"0x{status:08X}" + (f" ({cause})" if cause else "") if status >> 16 else str(status)


def check(
    argv: Sequence[str | Path],
    activity: Activity,
    problem: str,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> None:
    """Run one of our own tools; its failure is `problem`, a fault of the infrastructure."""
    activity.say(f"$ {shlex.join(map(str, argv))}")
    if run(argv, activity, env=env, cwd=cwd):
        raise Infra(problem)


class NoAnswer(Exception):
    """A query failed. The text is the reason, in the program's own words if it gave one."""


def answer(*argv: str | Path, timeout: float = 60, env: Mapping[str, str] | None = None) -> str:
    """Return what a short query prints, or raise `NoAnswer`."""
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, env=env
        )
    except FileNotFoundError:
        raise NoAnswer("it is not installed") from None
    except OSError as error:
        raise NoAnswer(f"it cannot be started: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise NoAnswer(f"it was silent for {timeout:g} s") from None
    if done.returncode:
        last_line = _text(done.stderr).strip().rpartition("\n")[2]
        raise NoAnswer(last_line or f"it ended with status {describe(done.returncode)}")
    return _text(done.stdout).rstrip("\n")


def ask(*argv: str | Path, timeout: float = 60, env: Mapping[str, str] | None = None) -> str | None:
    """Return what a short query prints, or None if it fails, hangs or is not installed."""
    try:
        return answer(*argv, timeout=timeout, env=env)
    except NoAnswer:
        return None


def _text(data: bytes) -> str:
    return data.decode(sys.getfilesystemencoding(), "surrogateescape").replace(os.linesep, "\n")


@contextmanager
def uncollected() -> Iterator[None]:
    """Pause the garbage collector, which slows the building of large tables with no cycles."""
    if not gc.isenabled():  # Whoever paused it, perhaps in another thread, will resume it.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
