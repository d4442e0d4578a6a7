"""The options of every task that plans and runs cells."""

from collections.abc import Sequence
from typing import Any

from rocmports.bundle.options import OPTIONS as BUNDLE_OPTIONS
from rocmports.cli.report_tasks import OPTIONS as COMPARISON_OPTIONS
from rocmports.plan.options import Option
from rocmports.plan.port import Entry, Port
from rocmports.plan.settings import SHARED


def run_options(entries: Sequence[Entry | Port]) -> list[Option[Any]]:
    own = (option for entry in entries for option in entry.options)
    return list(dict.fromkeys([*SHARED, *own, *BUNDLE_OPTIONS, *COMPARISON_OPTIONS]))
