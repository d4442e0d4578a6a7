"""File locks, which the system releases when their process dies."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from rocmports.system.operating import native

try_lock = native.try_lock


@contextmanager
def locked(
    path: Path,
    *,
    shared: bool = False,
    waiting: Callable[[], None] | None = None,
    delete: bool = False,
) -> Iterator[None]:
    """Lock a file, and with `delete` remove it afterwards. `waiting` is polled while it waits."""
    while True:
        with closing(Lock(path)) as lock:
            lock.take(shared=shared, waiting=waiting)
            if not lock.is_in_place():  # The holder before this one deleted it.
                continue
            try:
                yield
            finally:
                if delete and native.DELETES_OPEN_FILES:
                    path.unlink(missing_ok=True)
                elif delete:
                    lock.close()
                    with suppress(OSError):  # Whoever has opened it meanwhile will delete it.
                        path.unlink()
            return


class Lock:
    """A lock that is held across blocks and threads.

    While it changes between shared and exclusive, another process may get in between.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None
        self._guard = threading.Lock()

    def try_take(self, *, shared: bool = False) -> bool:
        """Take the lock without blocking. On failure, a shared lock that was held is lost."""
        with self._guard:
            if self._descriptor is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._descriptor = native.open_lock(self.path)
            return try_lock(self._descriptor, shared=shared)

    def take(self, *, shared: bool = False, waiting: Callable[[], None] | None = None) -> None:
        while not self.try_take(shared=shared):
            if waiting:
                waiting()
            time.sleep(0.05)

    def share(self) -> None:
        """Downgrade the lock to a shared one, if it is held."""
        with self._guard:
            if self._descriptor is not None:
                try_lock(self._descriptor, shared=True)

    def is_in_place(self) -> bool:
        """Tell whether its file is still the one that was locked."""
        with self._guard, suppress(OSError):
            held = self._descriptor
            return held is None or os.path.samestat(os.fstat(held), self.path.stat())
        return False

    def close(self) -> None:
        with self._guard:
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor = None
