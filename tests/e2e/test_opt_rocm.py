"""What projects assume of /opt/rocm holds on Debian's releases."""

import shutil

import pytest

from tests.support import WORKSPACES, write

SETTINGS = """
    ports:
      - id: assume
        source: .
        packages: [rocthrust]
        suites:
          cpu: {run: [sh, "{source}/assumptions.sh"]}
"""
SLOW = [pytest.param(row, marks=pytest.mark.extended) for row in ("5.7-debian", "6.4-debian")]


@pytest.mark.parametrize("row", ["7.2-debian", *SLOW])
def test_projects_find_what_they_assume(warm_cli, row):
    shutil.copytree(WORKSPACES / "opt-rocm", warm_cli.cwd, dirs_exist_ok=True)
    write(warm_cli.cwd / "rocm-ports.yaml", SETTINGS)
    assert warm_cli.cells("assume.test", "--rocm", row)["cpu"]["outcome"] == "passed"
