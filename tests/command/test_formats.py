"""What was stored in each format version still opens whole. Never edit tests/workspaces/stored."""

import json

from tests.helpers.formats import FIRST, SECOND
from tests.support import Cli, write


def test_settings():
    cells = Cli(FIRST).json("whisper.image", "--dry-run")["cells"]
    assert [(cell["id"], cell["channel"], cell["version"]) for cell in cells] == [
        ("whisper/7.10/gfx942/image", "therock", "7.10.0"),
        ("whisper/7.0-site/gfx942/image", "image", "7.0.2"),
    ]


def test_a_run(cli):
    stored = json.loads((FIRST / "run/run.json").read_text())
    assert "1 failed, 1 not-run" in cli("report.show", FIRST / "run").stdout
    write(cli.cwd / "later/run.json", json.dumps(stored | {"version": 99}))
    assert "upgrade rocm-ports" in cli("report.show", "later", status=2).stderr


def test_settings_with_a_port_of_a37dc49():
    cells = Cli(SECOND).json("mine.test", "--dry-run", "--rocm=7.2")["cells"]
    suites = "speed", "known", "waits"
    assert [cell["id"] for cell in cells] == [f"mine/7.2/gfx942/{suite}" for suite in suites]
