"""Everything that a port, or a program that drives runs, may import. See docs/api.md.

`names.py` lists all of it. Importing that loads most of the core, so it waits until a port asks
for more than the few names that define its tasks. That keeps `invoke --list` fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rocmports.api.names import *  # noqa: F403
else:
    from rocmports.cli.commands import port as tasks
    from rocmports.config import options
    from rocmports.config.settings import Settings
    from rocmports.errors import BadInput
    from rocmports.plan.port import Answer, Entry, QueryTask, RunTask
    from rocmports.rocm.targets import members as family_members

    def __getattr__(name: str) -> object:
        names = import_module("rocmports.api.names")
        if name == "__all__":
            return [each for each in vars(names) if not each.startswith("_")]
        return getattr(names, name)
