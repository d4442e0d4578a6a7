"""This machine's cores and free disk space, and a way to pause the garbage collector."""

import gc
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def cores() -> int:
    """Return the cores that this process may use."""
    import psutil  # Listing tasks should not wait for it.

    return len(psutil.Process().cpu_affinity())


def free_space(path: Path) -> int:
    return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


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
