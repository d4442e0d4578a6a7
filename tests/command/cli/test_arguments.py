"""Positional arguments may stand anywhere among the flags, for `rocm-ports` and for `invoke`."""

import shutil

import pytest

from tests.support import BIN, REPOSITORY


@pytest.fixture(params=["rocm-ports", "invoke"])
def entry(request, cli):
    if request.param == "invoke":
        cli.program = [BIN / "invoke", "--search-root", REPOSITORY]
    shutil.copy(shutil.which("true"), cli.cwd / "program")
    return cli


def test_a_program_may_follow_the_release(entry):
    plan = entry.json("rehearse", "--rocm", "6.4-debian", "./program", "--dry-run")
    assert {cell["id"].split("/")[1] for cell in plan["cells"]} == {"6.4-debian"}
    assert plan["steps"][-1]["argv"][-1].endswith("program")


def test_an_optional_argument_may_follow_flags(entry):
    plan = entry.json("qualify", "--dry-run", "--rocm", "7.0,7.2", "whisper")
    assert {cell["id"].split("/")[0] for cell in plan["cells"]} == {"whisper"}


def test_an_argument_may_repeat_and_have_a_tasks_name(entry):
    shutil.copy(entry.cwd / "program", entry.cwd / "doctor")
    said = entry("bundle.audit", "program", "--gfx", "gfx942", "doctor", status=1).stdout
    assert "program" in said and "doctor" in said
