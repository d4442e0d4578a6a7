"""Runs one shard's tests, and writes their names and those of all shards to `division.json`."""

import hashlib
import json
import re
from typing import Any, Iterator

import pytest

from . import NOTHING_COLLECTED, folder, junit_name

_ADDRESS = re.compile("0x[0-9A-Fa-f]+|[0-9A-F]{16}|object <[^>]*>")
"""What may differ between the names that two processes give one test."""


def pytest_addoption(parser: Any) -> None:
    parser.getgroup("rocm-ports").addoption("--rocmports-shard", help="K/N")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(config: Any, items: "list[Any]") -> Iterator[None]:
    yield  # Other plugins may rename and deselect tests.
    number, count = map(int, config.getoption("rocmports_shard").split("/"))
    names = [junit_name(config, item.nodeid) for item in items]
    own = {name for name in names if _digest(name) % count == number - 1}
    config.hook.pytest_deselected(items=[i for i, name in zip(items, names) if name not in own])
    items[:] = [item for item, name in zip(items, names) if name in own]
    if getattr(config, "workerinput", {}).get("workerid", "gw0") == "gw0":  # Each collects all.
        document = json.dumps({"listed": names, "own": sorted(own)})
        (folder(config) / "division.json").write_text(document, encoding="ascii")


def _digest(name: str) -> int:
    return int(hashlib.sha256(ascii(_ADDRESS.sub("", name)).encode()).hexdigest(), 16)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish(session: Any) -> None:
    if session.exitstatus == NOTHING_COLLECTED:
        session.exitstatus = 0
