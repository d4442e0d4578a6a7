"""tasks.py and `rocm-ports` offer the same invoke tasks, and a task takes only its own flags."""

import json

import invoke
import pytest

from frameworks import COLLECTIONS
from rocmports.cli import invoke_adapter, namespace
from rocmports.config.settings import Settings
from rocmports.gpus.detection import Machine
from rocmports.plan import planner
from tasks import ns
from tests.helpers.docs import CATALOG
from tests.support import write


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command line in this process, and return its output, or with `status` its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROCMPORTS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("ROCMPORTS_SYSFS", str(tmp_path / "sys"))

    def run(line, status=0):
        found = invoke_adapter.main(line.split())
        out, err = capsys.readouterr()
        assert found == status, err
        return err if status else out

    return run


def test_tasks_py_has_the_commands_tasks_under_their_own_names():
    assert {*ns.task_names} == {task.name for task in CATALOG.tasks}
    assert all(ns[name].name == name for name in ns.task_names)


def test_builds_have_the_same_keys_under_invoke_and_the_command():
    def keys(catalog):
        ports = [entry.load() for entry in catalog.ports]
        request = planner.Request(ports=ports, settings=Settings(), stage="test", machine=Machine())
        return {step.name: step.key for step in planner.plan(request).steps}

    assert keys(namespace.complete(invoke.Collection(*COLLECTIONS))) == keys(CATALOG)


@pytest.mark.parametrize(
    "line",
    [
        "whisper.image --suite audit",
        "whisper.build --threshold 5%",
        "whisper.bundle --test one",
        "whisper.exec --format zip -- true",
        "fetch --gpu-policy required",
        "bundle.make program --sanitize",
    ],
)
def test_a_flag_that_does_nothing_for_a_task_is_refused(command, line):
    flag = next(word for word in line.split() if word.startswith("--"))
    (message,) = command(line, status=2).splitlines()
    assert f"unknown flag '{flag}'" in message and f"{line.split()[0]} --help-all" in message


def test_the_settings_file_and_variables_may_hold_keys_of_other_tasks(
    command, tmp_path, monkeypatch
):
    write(tmp_path / "rocm-ports.yaml", "suite: audit\nthreshold: 9%\nformat: zip")
    monkeypatch.setenv("ROCMPORTS_TEST", "one")
    cells = json.loads(command("whisper.image --dry-run --json"))["cells"]
    assert [cell["id"] for cell in cells] == ["whisper/7.2/gfx942/image"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rehearse --rocm 7.2", "rehearse needs PROGRAM"),
        ("report.diff .", "report.diff needs NEW"),
        ("rehearse one two", "'two' is not expected here"),
        ("--gfx gfx942 run", "A task's flags follow its name"),
        ("whisper", "whisper is a group of tasks"),
        ("help wisper.test", "Did you mean 'whisper.test'?"),
        ("run --gfx --dry-run", "--gfx needed value"),
    ],
)
def test_a_wrong_command_line(command, line, message):
    assert message in command(line, status=2)


@pytest.mark.parametrize(
    "line", ["rehearse --help", "--help rehearse", "help rehearse", "rehearse --rocm --help-all"]
)
def test_help_needs_no_positional_argument(command, line):
    assert command(line).startswith("See whether a program loads")


@pytest.mark.parametrize("line", ["", "--help", "help"])
def test_the_introduction(command, line):
    assert command(line).startswith("rocm-ports builds, tests and bundles")
