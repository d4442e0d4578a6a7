"""--incremental keeps the build folder, says so, and is never taken for a verdict to rely on."""

import json
import os

import pytest

from tests.support import write


def test_the_projects_tool_rebuilds_what_an_edit_touches(project):
    project.put("status.h", "#define STATUS 0")
    project.put("other.c", "int other;")
    project.cmake("target_sources(main PRIVATE other.c)")
    assert project.outcomes("--incremental") == "passed" and "other.c.o" in project.log("build")
    os.utime(project.put("status.h", "#define STATUS 1"), (1, 1))
    assert project.outcomes("--incremental") == "failed"
    assert "main.c.o" in project.log("build") and "other.c.o" not in project.log("build")
    (project.source / "status.h").unlink()
    assert project.outcomes("--incremental") == "blocked"


def test_a_fresh_build_and_a_kept_one_leave_each_other_alone(project):
    project.port({"run": [["sh", "-c", "echo built >>log"]]}, unit="wc -l <log")
    counts = []
    for flags in ["--incremental"], ["--incremental"], [], ["--incremental"], []:
        project.outcomes(*flags)
        counts.append(project.log("unit").split()[-1])
    assert counts == ["1", "2", "1", "3", "1"]


def test_it_says_so_and_is_no_baseline(project):
    project.port({"run": [["true"]]}, unit="true")
    assert "--incremental" in project.cli("app.test", "--suite=unit", "--incremental").text
    record = project.cli.record()
    folder, (cell,) = record["folder"], record["cells"]
    assert cell["incremental"] and "--incremental" in cell["repeat"]
    assert "This run is --incremental" in (folder / "summary.md").read_text()
    for baseline in folder, folder / "junit.xml":
        assert "is no baseline" in project.cli("app.test", "--baseline", baseline, status=2).text
        assert "is no baseline" in project.cli("report.diff", baseline, folder, status=2).text


def test_nothing_of_it_is_published(project):
    project.port({"run": [["cp", "/bin/true", "app"]]}, unit="./app")
    settings = json.loads((path := project.cli.cwd / "rocm-ports.yaml").read_text())
    settings["ports"][0]["bundle"] = {"programs": ["app"]}
    write(path, json.dumps(settings))
    cells = project.cli.cells("app.test", "--suite=unit,bundle", "--incremental")
    assert cells["bundle"]["outcome"] == "unsupported" and "never" in cells["bundle"]["reason"]
    assert not (project.cli.cwd / "dist").exists()


@pytest.mark.parametrize("task", ["bisect", "qualify", "whisper.bundle", "matrix.export"])
def test_other_tasks_refuse_it(cli, task):
    assert "--incremental" in cli(task, "--incremental", status=2).text
