"""What a released manual showed is still there, or CHANGELOG.md says how to do without it."""

import dataclasses
import json
import re
from functools import reduce

import pytest

from rocmports import api
from rocmports.cli import help
from tests.helpers.docs import CATALOG
from tests.support import REPOSITORY, WORKSPACES

RELEASED = json.loads((WORKSPACES / "released/a37dc49/interface.json").read_text())
UPGRADING = (REPOSITORY / "CHANGELOG.md").read_text().partition("### Upgrading")[2]
EXPLAINED = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", UPGRADING))))


@pytest.mark.parametrize("name", RELEASED["api"])
def test_a_name_of_the_api_and_its_members(name):
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), api)
    if found is None:
        assert name.rpartition(".")[2] in EXPLAINED
        return
    fields = dataclasses.fields(found) if dataclasses.is_dataclass(found) else ()
    members = {*dir(found), *getattr(found, "__annotations__", ()), *(f.name for f in fields)}
    assert set(RELEASED["api"][name].split()) - members <= EXPLAINED


@pytest.mark.parametrize("name", RELEASED["tasks"])
def test_a_task_and_its_flags(name):
    (task,) = (task for task in CATALOG.tasks if task.name == name)
    flags = {help.spelled(option).split()[0] for option in task.options}
    assert set(RELEASED["tasks"][name].split()) <= flags
