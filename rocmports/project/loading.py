"""Loads the items of `ports`: a Python file or a module that defines PORT, or a mapping."""

import re
import sys
from collections.abc import Sequence
from importlib import util

from rocmports.config import file, options
from rocmports.errors import BadInput
from rocmports.plan.port import Entry, Port
from rocmports.yamlfile import located

ID = r"[a-z][a-z0-9-]*"
RESERVED = (
    "bisect",
    "bundle",
    "doctor",
    "fetch",
    "matrix",
    "qualify",
    "report",
    "rocm",
    "run",
    "runner",
)


def beside(shipped: Sequence[Entry]) -> list[Entry]:
    """Return the shipped ports, and then the user's."""
    entries, data = list(shipped), file.read()
    named = data.get("ports") or []
    key = next((key for key in data if key == "ports"), "")
    for item in named if isinstance(named, list) else [named]:
        if item == "":
            raise located(item, "an item of ports is empty. Remove it.")
        if isinstance(item, str):
            entry, written = _from_python(item), item
        else:
            entry = _from_mapping(item, key)
            written = item["id"]
        if entry.id in (*RESERVED, *(other.id for other in entries)):
            raise located(written, f"the id {entry.id!r} is taken. Choose another.")
        if not re.fullmatch(ID, entry.id):
            raise located(
                written, f"the id {entry.id!r} is not in lower case. Write it as my-port."
            )
        entries.append(entry)
    return entries


def _from_mapping(mapping: object, key: str) -> Entry:
    from rocmports.project import definition

    port = definition.read(mapping, key)

    def make() -> Port:
        from rocmports.project.assembly import port_of  # Listing tasks does without the recipes.

        return port_of(port)

    return Entry(port.id, "", bundles=port.bundles, from_user=True, make=make)


def _from_python(name: str) -> Entry:
    try:
        return _entry(name)
    except BadInput as error:
        raise located(name, error) from None
    except (Exception, SystemExit) as error:
        raise located(name, f"the port {name} does not load: {error!r}. Correct it.") from None


def _entry(name: str) -> Entry:
    module = str(name)
    if name.endswith(".py"):
        path = options.path(name)
        if not path.is_file():
            raise BadInput(f"the port {name} does not exist. Check the path.")
        module = f"rocmports_user_{path.stem}"
        while getattr(sys.modules.get(module), "__file__", str(path)) != str(path):
            module += "_"  # Another folder has a port with this file name.
        spec = util.spec_from_file_location(module, path)
        assert spec and spec.loader
        sys.modules[module] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[module])
    port = Entry("", module).load()
    bundles = any("bundle" in suite.stages for suite in port.suites.values())
    return Entry(port.id, module, port.options, port.tasks, bundles=bundles, from_user=True)
