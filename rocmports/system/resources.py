"""How many cores, and how much memory and disk, this machine has."""

import gc
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rocmports.system.operating import native

cores = native.cores
total_memory = native.total_memory
available_memory = native.available_memory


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
