"""Shards of a port's own test runner, with a product that is published once they are merged."""

import pytest

from rocmports.results.model import IN_FIRST_SHARD
from tests.cluster_support import checkout, upstream
from tests.helpers.yaml_ports import cases
from tests.support import write

PORT = """
    from dataclasses import replace
    from functools import partial
    from rocmports.api import Case, Offer, Port, Suite, Verdict, publish, write_text

    def make(path, runtime):
        write_text(path, "made")

    def read(output):
        return Verdict(cases=[Case(f"{name}::t", "passed") for name in output.printed.split()])

    def files(job):
        names, path = list("abcdefgh"), job.workspace / "app.txt"
        made = job.call("make", partial(make, path), outputs=(path,))
        product = publish(job, made, path.name, job.settings.output / "dist" / path.name)
        if not job.shard:
            return [job.command("files", "echo", *names, needs=[product], read=read)]
        division = job.shard.divide(names)
        command = job.command("files", "echo", *division.own, needs=[product], read=read)
        return [replace(command, divide=lambda output: division)]

    def mixed(job):
        return [*files(job), job.command("other", "echo", "z", read=read)]

    suites = {"files": Suite(files), "mixed": Suite(mixed)}
    PORT = Port(id="own", suites=suites, offer=lambda release: Offer(prebuilt="nothing"))
"""


@pytest.fixture
def own(toy):
    write(toy.cwd / "own.py", PORT)
    write(toy.cwd / "rocm-ports.yaml", "ports: [own.py]")
    return toy


def is_whole(own, cells):
    found = ["".join(name[0] for name in cases(cell)) for cell in cells.values()]
    return found == ["abcdefgh", "abcdefghz"] and (own.cwd / "dist/app.txt").read_text() == "made"


def test_runs_with_no_plan_are_merged_and_only_then_published(own):
    for number in (1, 2):
        own("own.test", f"--shard={number}/2", f"--out=shards/{number}")
    assert not list(own.cwd.glob("**/dist"))
    theirs = write(own.cwd / "shards/junit.xml")
    assert "would overwrite" in own("matrix.merge", "shards", status=2).text
    theirs.unlink()
    own("runner.clean", "--max-size=1")
    assert is_whole(own, own.cells("matrix.merge", "shards"))


def test_shards_must_have_been_asked_the_same_wherever_they_ran(own):
    for number in (1, 2):
        known = write(own.cwd / f"machine{number}/known.yaml", "[]")
        here = f"--jobs={number}", f"--expected-failures={known}", f"--out=shards/{number}"
        own("own.test", f"--shard={number}/2", "--env=MODE=fast", *here)
    assert is_whole(own, own.cells("matrix.merge", "shards"))
    own("own.test", "--shard=2/2", "--env=OTHER=1", "--out=unlike/2")
    own("own.test", "--shard=1/2", "--out=unlike/1")
    assert "differ in --env." in own("matrix.merge", "unlike", status=2).text


def test_an_exported_plan_has_a_job_for_each_shard(own):
    plan = own.json("matrix.export", "--shards=2")
    build, first, second = plan["parts"]
    assert [(p["shard"], len(p["cells"])) for p in (first, second)] == [("1/2", 2), ("2/2", 1)]
    own("matrix.run", plan["plan"], f"--part={build['name']},{first['name']}")
    lost = own.cells("matrix.merge", plan["plan"], status=3)["files"]
    assert f"shard 2/2: {second['name']} left no result" in lost["reason"]
    assert not (own.cwd / "dist/app.txt").exists()
    own("matrix.run", plan["plan"], f"--part={second['name']}")
    assert is_whole(own, own.cells("matrix.merge", plan["plan"]))


def test_a_suite_that_its_clone_does_not_divide_is_left_to_the_first_shard(toy, tmp_path):
    checkout(toy.cwd)
    toy.env["UPSTREAM"] = upstream(tmp_path / "upstream")
    cell = toy.cells("demo.test", "--suite=wrong", "--shard=2/2")["wrong"]
    assert (cell["outcome"], cell["reason"]) == ("not-run", IN_FIRST_SHARD)
