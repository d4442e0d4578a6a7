"""States what long builds need of the disk, and refuses one that clearly does not fit.

The needs are estimates for a whole checkout and an empty cache. So a build is refused only with
less than half of its need free, and never for a small checkout or where it has been let in before.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from rocmports.cache.stamps import stamp_file
from rocmports.config.settings import Settings
from rocmports.plan.steps import Copy, Step, walk
from rocmports.system import files, stored
from rocmports.text import MIB, size

SMALL_BELOW = 2000
"""A checkout with fewer files is not what the estimates are for. XLA's has several thousand."""
_GIB = 1024 * MIB


def statement(steps: Iterable[Step], settings: Settings) -> str:
    """Return a line with the need of each build that has one, or nothing."""
    needs = dict.fromkeys(f"{step.name} {step.disk_gib} GiB" for step in steps if step.disk_gib)
    if not needs:
        return ""
    free = size(files.free_space(settings.cache))
    return f"Estimated disk for a whole checkout: {', '.join(needs)}. The cache has {free} free."


def shortage(step: Step, settings: Settings) -> str:
    """Return why a step must not start, or nothing. A --min-free replaces the estimates."""
    if not step.disk_gib or Settings.min_free in settings:
        return ""
    need, free = (step.disk_gib - _granted(step, settings)) * _GIB, files.free_space(settings.cache)
    trees = (each.tree for each in walk([step]) if isinstance(each, Copy))
    if free >= need / 2 or all(map(_is_small, trees)):
        return ""
    return (
        f"it needs about {size(need)} of disk, and {settings.cache} has {size(free)} free. Run "
        "`rocm-ports runner.clean`, move --cache-dir, or set the limit yourself with --min-free."
    )


def grant(step: Step, settings: Settings) -> None:
    """Note that a build begins. What it leaves in its workspace serves the next one there."""
    if step.disk_gib and step.disk_gib > _granted(step, settings):
        stored.write(_note(step, settings), step.disk_gib)


def _granted(step: Step, settings: Settings) -> int:
    return stored.read_cached(_note(step, settings), int) or 0


def _note(step: Step, settings: Settings) -> Path:
    return stamp_file(settings.cache, (step.workspace or settings.cache / step.key) / "disk")


def _is_small(tree: Path) -> bool:
    count = 0
    for _, folders, names in os.walk(tree):
        folders[:] = (name for name in folders if not name.startswith("."))  # Such as .git.
        if (count := count + len(names)) >= SMALL_BELOW:
            return False
    return True
