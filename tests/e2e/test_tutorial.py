"""The tutorial's commands are typed in order, and must print what it shows."""

from tests.helpers import console
from tests.support import REPOSITORY


def test_the_tutorial(tmp_path):
    shell = console.follow((REPOSITORY / "docs/tutorial.md").read_text(), tmp_path)
    assert "warpSize / 2" in (shell.cwd / "sum.hip").read_text()
