"""Calls a port's function in a way that can neither hang the run nor spoil its record."""

import faulthandler
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from numbers import Real
from typing import Any, TypeVar

from rocmports.errors import Failed
from rocmports.results.model import Case, Metric, Verdict
from rocmports.system.activity import Activity, Cancelled, TimedOut

T = TypeVar("T")
GRACE = 1.0
LAST_GRACE = 30.0
_STDERR = 2
_deadlines: list[float] = []
_changing_deadlines = threading.Lock()


def call(function: Callable[[], T], activity: Activity) -> T:
    """Return what `function` does, unless the step's time runs out or the run is interrupted."""
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        while not wait([result], timeout=0.1).done:
            activity.check()
    except (Cancelled, TimedOut):
        _stop(thread)
        raise
    return result.result()


def _stop(thread: threading.Thread) -> None:
    """Let the thread notice and tidy up, and then raise `Cancelled` in it.

    A thread that is blocked in the system stays there, and gets the exception when it returns.
    """
    import ctypes

    thread.join(GRACE)
    if thread.is_alive() and thread.ident:
        raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
        raise_in(ctypes.c_ulong(thread.ident), ctypes.py_object(Cancelled))
        thread.join(GRACE)


@contextmanager
def exiting_after(seconds: float) -> Iterator[None]:
    """End this process with a stack trace if the block outlasts its limit by far.

    While a reader's own call of `re` searches, no other thread can run, and so `call` cannot stop
    it. Only this timer needs no thread of Python's.
    """
    deadline = time.monotonic() + seconds + LAST_GRACE
    _change_deadlines(_deadlines.append, deadline)
    try:
        yield
    finally:
        _change_deadlines(_deadlines.remove, deadline)


def _change_deadlines(change: Callable[[float], None], deadline: float) -> None:
    """A process has one such timer, which is set for the earliest."""
    with _changing_deadlines:
        change(deadline)
        faulthandler.cancel_dump_traceback_later()
        if _deadlines:
            left = min(max(min(_deadlines) - time.monotonic(), GRACE), threading.TIMEOUT_MAX / 2)
            faulthandler.dump_traceback_later(left, exit=True, file=_STDERR)


def checked(verdict: Any) -> Verdict:
    """Return what a port's function gave as its verdict, if reports can be written from it."""
    _require("verdict", verdict, Verdict)
    for name, kind in (("cases", Case), ("metrics", Metric), ("archives", dict)):
        setattr(verdict, name, _listed(name, getattr(verdict, name), kind))
    _require("notes", verdict.notes, dict)
    for case in verdict.cases:
        _require("test's name", case.name, str)
        _require("test's outcome", case.outcome, str)
        _require("test's seconds", case.seconds, Real)
        _require("test's message", case.message, str)
    for metric in verdict.metrics:
        _require("metric's name", metric.name, str)
        _require("metric's unit", metric.unit, str)
        metric.values = _listed("metric's values", metric.values, Real)
    sound: Verdict = verdict
    return sound


def _listed(what: str, values: Any, kind: type) -> list[Any]:
    _require(what, values, Iterable)
    items = list(values)
    for item in items:
        _require(what, item, kind)
    return items


def _require(what: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        wanted = {"Real": "number", "Iterable": "list"}.get(kind.__name__, kind.__name__)
        raise Failed(
            f"the port gave {type(value).__name__} for the {what}, where a {wanted} belongs. "
            "Correct the function that returns the verdict."
        )
