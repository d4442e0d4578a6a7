"""What differs on a virtual GPU: a benchmark makes few launches, and only its ending is judged."""

import re
from collections.abc import Iterable

from rocmports.api import Job

from .checkout import DATA


def applies(job: Job) -> bool:
    return job.settings.gpu_policy == "virtual"


def overrides(benchmarks: Iterable[str]) -> list[str]:
    """Return the overrides for `sb exec`. A name may have a tag, as in `gpu-copy-bw:perf`."""
    return [
        f"superbench.benchmarks.{name}.parameters.{parameter}"
        for name in benchmarks
        for parameter in DATA["rehearsed"].get(name.partition(":")[0], ())
    ]


def one_round(flags: str) -> str:
    """Return a BLAS benchmark's flags with one timed round and one warm-up."""
    return re.sub(r"(-[ij]) \d+", r"\1 1", flags)
