"""Applies users' regular expressions to a program's output.

Any of them may take years on some text, and `re` can be stopped only in the main thread. So they
are applied in a process of their own, which runs `search`.
"""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rocmports.errors import Infra
from rocmports.system import process
from rocmports.system.operating import native

_HOLDS_OUR_PACKAGE = Path(__file__).parents[3]


def apply(
    expect: str, metrics: Sequence[str], log: Path, start: int
) -> tuple[bool, list[list[float]]]:
    """Return what `search.search` does. An exception in this thread ends the search."""
    if not expect and not metrics:
        return True, []
    for pattern in (expect, *metrics):
        re.compile(pattern)  # A mistake in one is the port's.
    request = json.dumps([expect, metrics, str(log), start])
    argv = [sys.executable, "-W", "ignore", "-m", f"{__name__}.search", request]
    with native.tethered(argv, None, _HOLDS_OUR_PACKAGE) as child:
        while True:
            with suppress(subprocess.TimeoutExpired):
                said = child.communicate(timeout=0.1)[0].decode(errors="replace")
                break
    last_line = said.strip().rpartition("\n")[2]
    if child.returncode:
        cause = last_line or f"the search ended with status {process.describe(child.returncode)}"
        raise Infra(f"its output could not be searched: {cause}. Check the free space and memory.")
    found, values = json.loads(last_line)
    return found, values
