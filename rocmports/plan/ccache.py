"""Finds the host's ccache, and the guard that it runs before the preprocessor."""

import re
import sys
from pathlib import Path

from rocmports.plan import variables
from rocmports.plan.steps import Arg, join
from rocmports.system.operating import native

GUARD = Path(__file__).with_name("ccache_guard.py")


def ccache_on_host() -> str | None:
    return native.find_program("ccache", variables.declared().get("PATH"))


def guard_on_host() -> Arg:
    """Return the guard's command, or nothing if ccache would split a path or expand `$` in it."""
    python, guard = map(native.short_name, (Path(sys.executable), GUARD))
    return "" if re.search(r"[\s$]", f"{python}{guard}") else join(str(python), " -IS ", guard)
