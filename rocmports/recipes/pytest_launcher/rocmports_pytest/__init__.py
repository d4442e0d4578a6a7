"""Our pytest plugins, one in each module. `run_pytest` loads them with `-p`.

They run in the project's Python, which may be as old as 3.6, and import only pytest and the
standard library. With xdist, each is loaded in the controller and in every worker.
"""

import json
import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

NOTHING_COLLECTED = 5
"""pytest's exit status for that."""
real = SimpleNamespace(
    open=open, listdir=os.listdir, stat=os.stat, remove=os.remove, to_json=json.JSONEncoder().encode
)
"""Once tests run, hooks use only these, with paths as strings. A test's mocks are in force in its
hooks too, and pyfakefs even replaces the names that a module has imported."""


def folder(config: Any) -> Path:
    """Return the step's own folder, in which the plugins and the recipe leave each other files."""
    return Path(config.getoption("rocmports_folder"))


def is_worker(config: Any) -> bool:
    return hasattr(config, "workerinput")


def junit_name(config: Any, nodeid: str) -> str:
    """Return the name that `tests/test_a.py::Group::test_b[1]` has in our reports."""
    address, bracket, parameters = nodeid.partition("[")
    file, *inner = (part for part in address.split("::") if part != "()")
    module = file[: -len(".py")] if file.endswith(".py") else file
    parts = [config.getoption("junitprefix", None), module.replace("/", ".")]
    *groups, name = [*filter(None, parts), *inner] or [""]
    group, name = ".".join(groups), (name + bracket + parameters).strip()
    return name if group in ("", name) else f"{group}.{name}"
