"""--tests-from: a second checkout, whose tests run against something that is prebuilt."""

import shutil
from pathlib import Path

import pytest

from tests.support import commit, git, stand_in_rocm, write

PORT = """
    import os
    from pathlib import Path

    from rocmports.api import Call, Case, Offer, Port, Suite, Verdict

    def ref_of_wheel(runtime):
        return Verdict(digest=Path(os.environ["WHEEL"]).read_text())

    def read(output):
        return Verdict(cases=[Case(name, "passed") for name in output.printed.split()])

    def steps(job):
        tests = job.tests_source(Call(name="read the wheel", function=ref_of_wheel, resolves=True))
        argv = "sh", "-c", "cat names; echo spoilt >names"
        yield job.command("tests", *argv, cwd=tests.path, needs=[tests.step], read=read)

    def other(job):
        yield job.command("other", "echo", "other", read=read)

    PORT = Port(
        id="demo",
        offer=lambda release: Offer(prebuilt="a wheel", url=os.environ["UPSTREAM"]),
        suites={"py": Suite(steps), "other": Suite(other, stages=())},
    )
"""
PLAN = Path("runs/matrix")
PARTS = "--part=build-demo-7.2,demo-7.2-cpu"


@pytest.fixture
def demo(cli, tmp_path):
    write(cli.cwd / "demo_port.py", PORT)
    rocm = stand_in_rocm(tmp_path / "rocm")
    write(cli.cwd / "rocm-ports.yaml", f"ports: [demo_port.py]\nrocm: 7.2\nrocm-path: {rocm}\n")
    for name in ("old", "new"):
        commit(write(tmp_path / "upstream/names", name).parent)
        git(tmp_path / "upstream", "branch", f"r-{name}")
    cli.env |= {"UPSTREAM": tmp_path / "upstream", "WHEEL": write(tmp_path / "wheel", "r-old")}
    return cli


def names(cell):
    return [case["name"] for case in cell["cases"]]


def test_the_default_ref_follows_the_wheel_and_the_record_has_its_commit(demo, tmp_path):
    for name in ("old", "new"):
        write(tmp_path / "wheel", f"r-{name}")
        assert names(demo.cells("demo.test")["py"]) == [name]
        head = git(tmp_path / "upstream", "rev-parse", f"r-{name}").strip()
        assert demo.record()["sources"]["demo/7.2/clone tests"] == head
    write(tmp_path / "wheel", "r-none")
    assert "commit r-none. Check --tests-from." in demo("demo.test", status=2).text


def test_a_folder_or_a_ref_is_repeated_and_never_changed(demo):
    write(demo.cwd / "mine/names", "edited")
    for given, found, repeated in (("mine", "edited", "./mine"), ("r-new", "new", "r-new")):
        cell = demo.cells("demo.test", "--tests-from", given)["py"]
        assert names(cell) == [found]
        assert f"--tests-from={repeated}" in cell["repeat"]
    assert (demo.cwd / "mine/names").read_text() == "edited"


def test_a_source_origin_brings_its_own_tests(demo, tmp_path):
    source = "demo.test", "--source", tmp_path / "upstream"
    assert names(demo.cells(*source)["py"]) == ["new"]
    assert names(demo.cells(*source, "--tests-from=r-old")["py"]) == ["old"]
    assert (
        "built at --ref" in demo(*source, "--ref=r-old", "--tests-from", source[2], status=2).text
    )


def test_mistakes(demo):
    assert "../lost does not exist" in demo("demo.test", "--tests-from=../lost", status=2).text
    assert "no URL" in demo("demo.test", "--tests-from=https://example.org/a.git", status=2).text
    unused = demo("demo.test", "--suite=other", "--tests-from=r-new", "--dry-run")
    assert "--tests-from applies to no chosen suite" in unused.text


def test_a_job_on_another_machine_gets_the_tests_of_the_planned_commit(demo, tmp_path):
    demo("matrix.export", "--port=demo", "--tests-from=main")
    commit(write(tmp_path / "upstream/names", "pushed").parent)
    demo("matrix.run", PLAN, "--part=build-demo-7.2")
    shutil.rmtree(tmp_path / "upstream")
    demo("matrix.run", PLAN, "--part=demo-7.2-cpu", "--cache-dir", tmp_path / "another")
    assert names(demo.cells("matrix.merge", PLAN)["py"]) == ["new"]


def test_a_job_on_another_machine_gets_the_tests_that_match_the_wheel(demo, tmp_path):
    demo("matrix.export", "--port=demo")
    demo("matrix.run", PLAN, "--part=build-demo-7.2")
    shutil.rmtree(tmp_path / "upstream")
    demo("matrix.run", PLAN, "--part=demo-7.2-cpu", "--cache-dir", tmp_path / "another")
    assert names(demo.cells("matrix.merge", PLAN)["py"]) == ["old"]


def test_a_build_refuses_a_folder_that_has_changed_since_the_plan(demo):
    write(demo.cwd / "mine/names", "planned")
    demo("matrix.export", "--port=demo", "--tests-from=mine")
    write(demo.cwd / "mine/names", "edited")
    assert "not the one that was planned" in demo("matrix.run", PLAN, PARTS, status=2).text
