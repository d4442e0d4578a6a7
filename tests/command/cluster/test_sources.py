"""A plan's jobs build the source that was planned."""

import os
from pathlib import Path

import pytest

from tests.cluster_support import checkout, upstream
from tests.support import commit, git, stand_in_rocm, write

EDITED = 'mkdir -p "${3%/*}"; touch "$3"; echo case failed edited'
PLAN = Path("runs/matrix")
EXPORT = "matrix.export", "--port=demo", "--suite=cpu"
RUN = "matrix.run", PLAN, "--part=build-demo-7.2,demo-7.2-cpu"


@pytest.fixture
def demo(cli, tmp_path):
    checkout(cli.cwd, f"rocm: 7.2\nrocm-path: {stand_in_rocm(tmp_path / 'rocm')}\n")
    cli.env["UPSTREAM"] = upstream(tmp_path / "upstream")
    return cli


def push(folder):
    commit(write(folder / "script.sh", EDITED).parent)


def test_a_ref_stays_at_the_commit_that_was_planned(demo, tmp_path):
    git(tmp_path / "upstream", "tag", "--message=One", "v1")
    demo(*EXPORT, "--ref=v1")
    push(tmp_path / "upstream")
    git(tmp_path / "upstream", "tag", "--force", "v1")
    demo(*RUN)


def test_a_ref_that_does_not_exist_is_refused_at_once(demo):
    assert "no branch, tag or commit mian" in demo(*EXPORT, "--ref=mian", status=2).stderr


def test_builds_of_a_ref_that_could_not_be_held_must_agree(demo, tmp_path):
    away = (tmp_path / "upstream").rename(tmp_path / "away")
    assert "could not look up main" in demo(*EXPORT, "--rocm=7.2,7.2.4").text
    away.rename(tmp_path / "upstream")
    demo(*RUN)
    commit(write(tmp_path / "upstream/new").parent)
    demo(*RUN[:2], RUN[2].replace("7.2", "7.2.4"))
    cells = demo.json("matrix.merge", PLAN, status=3)["cells"]
    assert [cell["outcome"] for cell in cells] == ["passed", "infra"]


@pytest.mark.parametrize("in_git", [True, False])
def test_a_build_refuses_another_checkout(demo, in_git):
    if in_git:
        commit(demo.cwd)
    demo(*EXPORT, "--source=source")
    if in_git:
        write(demo.cwd / "source/left-by-the-job")
        demo(*RUN)
    write(demo.cwd / "source/script.sh", EDITED)
    assert "not the one that was planned" in demo(*RUN, status=2).text


def test_submitted_jobs_build_a_copy_until_the_merge(demo, tmp_path):
    """Slurm is a stand-in that accepts each job, and has forgotten it when asked."""
    for name, script in {
        "sbatch": "echo 7",
        "sinfo": "echo '4|(null)'",
        "squeue": "true",
    }.items():
        write(tmp_path / "bin" / name, f"#!/bin/sh\n{script}", executable=True)
    demo.env["PATH"] = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    folder = demo.json("matrix.submit", *EXPORT[1:], "--source=source")["run_dir"]
    write(demo.cwd / "source/script.sh", EDITED)
    demo("matrix.run", folder, RUN[2])
    demo("matrix.merge", folder)
    assert not [*tmp_path.glob("cache/sources/snapshot-*")]
    assert "changed since this run began" in demo("matrix.run", folder, RUN[2], status=2).text
