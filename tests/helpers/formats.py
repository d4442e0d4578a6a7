"""What the tests in tests/*/test_formats.py share."""

from tests.support import WORKSPACES

FIRST = WORKSPACES / "stored/1"
"""As f1979c1 wrote them."""
SECOND = WORKSPACES / "stored/a37dc49"
"""The same version of each format, with the keys and files that a37dc49 added."""
