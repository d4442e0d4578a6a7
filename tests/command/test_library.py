"""Running cells from Python, and what a user's port can do through `rocmports.api`."""

import json
import shutil

import pytest

from rocmports import api
from tests.support import BIN, REPOSITORY, WORKSPACES, outcomes, write

RELEASED = WORKSPACES / "released/a37dc49"
TASKS = """
    from dataclasses import replace
    from rocmports.api import Answer, QueryTask, RunTask, options
    import toy

    WORD = options.positional("word", "A word.", str)

    def count(settings):
        size = len(settings[WORD])
        return Answer(lines=[f"{size} letters"], document={"letters": size})

    PORT = replace(toy.PORT, id="own", tasks=[
        QueryTask(name="count", help="Count letters.", answer=count, options=[WORD]),
        RunTask(name="second", help="Run one suite.", adjust=lambda s: s.but(suite="second")),
        RunTask(name="typo", help="Misspell a setting.", adjust=lambda s: s.but(gpu_polcy="off")),
    ])
"""


@pytest.fixture
def here(toy, monkeypatch):
    """This process, in the folder and with the variables of the command."""
    monkeypatch.chdir(toy.cwd)
    for name, value in toy.env.items():
        monkeypatch.setenv(name, str(value))


def test_one_call_runs_a_selection_and_prints_nothing(here, capfd):
    run = api.run("toy", suite=["cpu", "second"], script="echo case $0 failed", jobs=1)
    assert [(cell.outcome, cell.cases[0].name) for cell in run.record.cells] == [
        ("failed", "cpu"),
        ("failed", "second"),
    ]
    assert run.status == 1 and (run.folder / "report.html").exists()
    assert capfd.readouterr() == ("", "")


def test_a_port_can_be_given_as_an_object(here):
    suite = api.Suite(lambda job: [api.run_program(job, "echo", "hello", expect="^hello$")])
    port = api.Port(id="greet", suites={"say": suite}, offer=lambda _: api.Offer(prebuilt="echo"))
    assert [cell.outcome for cell in api.run(port).record.cells] == ["passed"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"gpu_polcy": "off"}, "gpu-policy"), ({"rocm": 7.10}, "as text"), ({"gfx": "x"}, "target")],
)
def test_bad_keywords_are_refused(here, flags, message):
    with pytest.raises(api.BadInput, match=message):
        api.run("toy", **flags)


def test_what_a_program_is_expected_to_print_is_not_found_in_its_own_command(here):
    suite = api.Suite(lambda job: [api.run_program(job, "true", "hello", expect="hello")])
    port = api.Port(id="mute", suites={"say": suite}, offer=lambda _: api.Offer(prebuilt="true"))
    assert [cell.outcome for cell in api.run(port).record.cells] == ["failed"]


def test_a_users_port_has_tasks_of_its_own(toy):
    write(toy.cwd / "own.py", TASKS)
    write(toy.cwd / "rocm-ports.yaml", "ports: [own.py]")
    assert toy("own.count", "four").stdout == "4 letters\n"
    assert toy.json("own.count", "four") == {"letters": 4}
    assert outcomes(toy.cells("own.second")) == {"second": "passed"}
    assert "Did you mean 'gpu-policy'" in toy("own.typo", status=2).stderr


def ports_of(cli, *argv):
    return {cell["id"].partition("/")[0] for cell in cli.json(*argv, "--dry-run")["cells"]}


def test_a_users_package_called_frameworks_does_no_harm(toy):
    write(toy.cwd / "frameworks/__init__.py", "MINE = True")
    write(toy.cwd / "frameworks/mine.py", "from frameworks import MINE\nfrom toy import PORT")
    write(toy.cwd / "rocm-ports.yaml", "ports: [frameworks.mine]")
    assert ports_of(toy, "run", "--port=whisper,toy") == {"whisper", "toy"}


def test_a_command_that_names_no_port_runs_only_the_users_python_port(toy):
    assert ports_of(toy, "run") == ports_of(toy, "qualify", "--rocm=7.0,7.2") == {"toy"}
    assert ports_of(toy, "run", "--select=whisper,toy") == {"whisper", "toy"}


def test_the_released_example_port_is_still_planned(cli):
    shutil.copytree(RELEASED / "saxpy", cli.cwd, dirs_exist_ok=True)
    assert {*cli.cells("saxpy.test", "--source=source", "--dry-run")} == {"cpu", "gpu"}
    assert {*cli.cells("saxpy.bundle", "--source=source", "--dry-run")} == {"bundle"}


def test_the_released_sessions_are_still_there(cli):
    released = json.loads((RELEASED / "interface.json").read_text())["sessions"].split()
    listed = cli("-f", REPOSITORY / "noxfile.py", "-l", program=[BIN / "nox"]).stdout.split()
    assert set(released) <= set(listed)
