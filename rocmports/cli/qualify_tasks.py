"""qualify and bisect: what a new ROCm broke, and which release broke it first."""

from collections.abc import Sequence

from rocmports.cli.task import Task
from rocmports.plan.port import Entry


def tasks(entries: Sequence[Entry]) -> list[Task]:
    return []
