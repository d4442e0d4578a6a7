"""dist/ gets only what has passed its checks, and the user's own files stay as they are."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from rocmports.system import files
from tests.helpers.verdicts import verdict
from tests.support import Cli, commit, eventually, git, stand_in_rocm, write

PORT = """
    from rocmports.api import Port, Suite, command_build, publish, run_program

    def build(job):
        return command_build(job, [["cp", "text", "made"]])

    def ship(job):
        made = build(job)
        pattern = (made.folder / "made").relative_to(made.step.outputs[0].parent)
        yield publish(job, made.step, str(pattern), job.settings.output / "dist/app.txt")

    def unit(job):
        made = build(job)
        yield run_program(job, "sh", made.folder / "test.sh", needs=[*ship(job)])

    def careless(job):
        path = job.settings.output / "dist/app.txt"
        yield job.command("write", "touch", path, outputs=[path])

    PORT = Port(
        id="app",
        suites={"ship": Suite(ship), "unit": Suite(unit), "careless": Suite(careless, stages=())},
    )
"""


@pytest.fixture
def app(tmp_path):
    rocm = stand_in_rocm(tmp_path / "rocm")
    cli = Cli(tmp_path / "app", ROCMPORTS_CACHE_DIR=tmp_path / "cache", ROCMPORTS_ROCM_PATH=rocm)
    write(cli.cwd / "app.py", PORT)
    write(cli.cwd / "rocm-ports.yaml", "source: .\nports: [app.py]")
    write(cli.cwd / ".gitignore", "__pycache__\n")
    edit(cli, "good")
    return cli


def edit(app, text, test="true"):
    write(app.cwd / "text", text)
    write(app.cwd / "test.sh", test)


def published(app):
    return (app.cwd / "dist/app.txt").read_text()


def withheld(app, *words, status):
    """Why the run's one product was not published. Its recorded path must hold it all the same."""
    done = app(*words, "--json", status=status)
    (made,) = json.loads(done.stdout)["archives"]
    assert files.sha256(Path(made["path"])) == made["sha256"]
    assert "Not published: dist/app.txt" in done.text and made["withheld"] in done.text
    return made["withheld"]


def test_only_a_whole_and_green_run_replaces_a_product(app, tmp_path):
    (made,) = app.json("app.test")["archives"]
    assert made["path"] == str(app.cwd / "dist/app.txt") and "withheld" not in made
    assert (app.cwd / "dist/app.txt.sha256").read_text() == f"{made['sha256']}  app.txt\n"
    edit(app, "new", f"test -e {tmp_path}/mended")
    assert withheld(app, "app.test", status=1).endswith("/unit is failed")
    assert "not published" in (app.record()["folder"] / "summary.md").read_text()
    write(tmp_path / "mended")
    assert "--rerun" in withheld(app, "run", "--rerun=failed", status=0)
    assert "--test" in withheld(app, "app.test", "--test=unit", "--test=write made", status=0)
    assert published(app) == "good"
    app("app.test")
    assert published(app) == "new"


def test_a_failure_to_publish_is_the_verdict_of_the_report(app):
    (app.cwd / "dist/app.txt").mkdir(parents=True)
    assert verdict(app.json("app.test", status=3)["run_dir"]) == ("incomplete", 3)


def test_a_bisection_publishes_nothing(app):
    commit(app.cwd)
    edit(app, "bad", "false")
    commit(app.cwd)
    app("bisect", "app", "--good-ref=HEAD~", "--bad-ref=HEAD", "--suite=ship,unit")
    assert not (app.cwd / "dist").exists()
    assert git(app.cwd, "status", "--porcelain") == ""


def test_an_interrupted_run_publishes_once_it_is_resumed(app, tmp_path):
    edit(app, "late", f"test -e {tmp_path}/go || sleep 120")
    with app.start("app.test") as child:
        eventually(
            lambda: any("withheld" in p.read_text() for p in app.cwd.glob("runs/*/run.json"))
        )
        child.send_signal(signal.SIGINT)
        assert "Nothing was published" in "".join(child.communicate())
    assert not (app.cwd / "dist").exists()
    write(tmp_path / "go")
    app("run", "--resume", app.record()["folder"])
    assert published(app) == "late"


def test_the_users_folders_stay_in_git_and_in_the_source(app):
    write(app.cwd / "runs/tracked")
    edit(app, "good", 'cd $(dirname $0); test "$(echo runs/* dist/*)" = "$(cat expected)"')
    write(app.cwd / "expected", "runs/new runs/tracked dist/new")
    commit(app.cwd)
    for name in "runs/new", "dist/new":
        write(app.cwd / name)
    app("app.test")
    write(app.cwd / "dist/app.txt", "damaged")
    app("app.test")
    assert published(app) == "good"
    steps = app.record()["steps"]
    assert {step["outcome"] for step in steps if step["name"].endswith("/build")} == {"reused"}
    seen = git(app.cwd, "status", "--porcelain", "-uall").split()
    assert [name for name in seen if "new" in name or "runs" in name] == ["dist/new", "runs/new"]


def test_a_step_may_not_write_to_dist_by_itself(app):
    assert "pass that step to `publish`" in app("app.test", "--suite=careless", status=2).text


def test_a_matrix_publishes_at_its_merge_and_only_if_no_part_is_lost(app, tmp_path):
    plan = app.json("matrix.export", "--port=app")
    carried = Path(plan["plan"]).read_text()  # CI passes on that file alone.
    shutil.rmtree(app.cwd / "runs")
    write(Path(plan["plan"]), carried)
    for part in plan["parts"]:
        app("matrix.run", plan["plan"], "--part", part["name"])
    assert not list(tmp_path.glob("cache/builds/**/plan.json"))
    assert not (app.cwd / "dist").exists()
    shutil.rmtree(tmp_path / "cache")
    (path,) = app.cwd.glob("runs/matrix/parts/*-cpu/run.json")
    whole = json.loads(path.read_text())
    write(path, json.dumps(whole | {"cells": [c for c in whole["cells"] if "ship" in c["id"]]}))
    assert "unit is infra" in withheld(app, "matrix.merge", plan["plan"], status=3)
    write(path, json.dumps(whole))
    app("matrix.merge", plan["plan"])
    assert published(app) == "good"


def test_plans_and_reports_overwrite_no_file_of_the_users(app):
    results = '<testsuite name="s"><testcase name="t"/></testsuite>'
    for name in "old.xml", "new.xml", "mine/junit.xml":
        write(app.cwd / name, results)
    assert "overwrite" in app("matrix.export", "--port=app", "--folder=mine", status=2).text
    assert "overwrite" in app("report.diff", "old.xml", "new.xml", "--report=mine", status=2).text
    assert [path.read_text() for path in (app.cwd / "mine").iterdir()] == [results]
