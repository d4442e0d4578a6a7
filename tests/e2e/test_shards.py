"""--shard with the real CTest, gtest and pytest, and the merge of such runs."""

import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from rocmports.results import diff
from rocmports.results import record as records
from rocmports.results.division import Shard
from rocmports.results.model import IN_FIRST_SHARD, NO_GPU_IN_SHARD, NONE_IN_SHARD
from tests.e2e import sharded_project
from tests.e2e.sharded_project import OUTCOMES, SUITES, taken_tally, verdicts
from tests.helpers.yaml_ports import cases
from tests.support import Cli, stand_in_gpus

ADDRESSES = "tests/test_words.py::test_address"
"""xdist refuses tests whose names differ between its workers."""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    top = tmp_path_factory.mktemp("shards")
    cli = Cli(top / "work", ROCMPORTS_CACHE_DIR=top / "cache", **stand_in_gpus(top, "gfx942"))
    sharded_project.make(cli)
    whole, once = cli.json("mine.test", SUITES, status=1), taken_tally(cli)
    shards = [
        cli.json("mine.test", SUITES, f"--shard={k}/3", f"--out={top}/shards/{k}", status=1)
        for k in (1, 2, 3)
    ]
    tallies = Counter(once), Counter(taken_tally(cli))
    return SimpleNamespace(cli=cli, whole=whole, shards=shards, tallies=tallies, top=top)


def by_suite(document):
    return {cell["id"].rpartition("/")[2]: cell for cell in document["cells"]}


def test_merged_shards_are_one_whole_run(ran, tmp_path):
    assert {name: cell["outcome"] for name, cell in by_suite(ran.whole).items()} == OUTCOMES
    folder = shutil.copytree(ran.top / "shards", tmp_path / "downloaded")
    merged = ran.cli.json("matrix.merge", folder, status=1)
    assert verdicts(merged) == verdicts(ran.whole)
    assert all((folder / cell["log"]).is_file() for cell in merged["cells"])
    assert [c["repeat"] for c in merged["cells"]] == [c["repeat"] for c in ran.whole["cells"]]
    once, sharded = ran.tallies
    assert set(once.values()) == {1} and once.keys() == sharded.keys()
    assert {name for name, count in sharded.items() if count > 1} == {"open", "close"}


def test_a_shard_is_judged_only_by_what_it_holds(ran):
    shards = list(map(by_suite, ran.shards))
    assert [shard["single"]["reason"] for shard in shards] == ["", IN_FIRST_SHARD, IN_FIRST_SHARD]
    assert sorted(shard["gtest"]["reason"] for shard in shards) == ["", *[NO_GPU_IN_SHARD] * 2]
    assert all(250 < len(shard["gtest"]["cases"]) < 350 for shard in shards)
    for shard in ran.shards:
        runs = [records.load(Path(side["run_dir"])) for side in (ran.whole, shard)]
        assert runs[0].warnings == runs[1].warnings
        assert not any(diff.compare(*runs, threshold=1000).changes.values())
        assert not diff.compare(*reversed(runs)).changes["added"]


def test_an_empty_shard_passes_and_a_named_test_runs_in_any(ran):
    cells = ran.cli.cells("mine.test", "--suite=ctest,idle,numbered,single", "--shard=9999/9999")
    reasons = [cells[name]["reason"] for name in ("ctest", "idle", "numbered", "single")]
    assert reasons == [NONE_IN_SHARD, NONE_IN_SHARD, IN_FIRST_SHARD, IN_FIRST_SHARD]
    (cell,) = ran.cli.json("mine.test", "--suite=ctest", "--shard=9999/9999", "--test=open")[
        "cells"
    ]
    assert [case["name"] for case in cell["cases"]] == ["open"]


@pytest.mark.extended
def test_a_shard_of_one_disabled_test_passes(ran):
    shard = next(Shard(k, 999) for k in range(1, 1000) if Shard(k, 999).divide(["off"]).own)
    cell = ran.cli.cells("mine.test", "--suite=ctest", f"--shard={shard}")["ctest"]
    assert (cell["reason"], cases(cell)) == (NONE_IN_SHARD, {"off": "skipped"})


@pytest.mark.extended
def test_xdists_workers_share_a_shard_and_a_rerun_keeps_to_it(ran, tmp_path):
    options = f"--env=PYTEST_ADDOPTS=-n2 --deselect={ADDRESSES}", "--env=PYTHONHASHSEED=1"
    argv = "mine.test", "--suite=python", *options
    flags = f"--env=TALLY={tmp_path}/tally", "--shard=2/3", f"--out={tmp_path}"
    cell, alone = (
        ran.cli.cells(*argv, *flags, status=1)["python"],
        by_suite(ran.shards[1])["python"],
    )
    assert cases(cell) == {name: it for name, it in cases(alone).items() if "address" not in name}
    assert len(cell["divisions"][0]["listed"]) == 8 and "--shard=2/3" in cell["repeat"]
    again = ran.cli.cells("run", "--rerun=failed", flags[-1], status=1)["python"]
    assert cases(again) == cases(cell)


def test_a_merge_with_a_shard_missing_or_twice_is_red(ran, tmp_path):
    folder = shutil.copytree(ran.top / "shards", tmp_path / "downloaded")
    shutil.move(folder / "2", tmp_path)
    cells = ran.cli.cells("matrix.merge", folder, status=1)
    assert cells["ctest"]["outcome"] == cells["gtest"]["outcome"] == "infra"
    assert cells["python"]["outcome"] == "failed"
    assert all("no result of shard 2/3" in cell["reason"] for cell in cells.values())
    shutil.copytree(folder / "1", folder / "2")
    assert "ran the same shard" in ran.cli("matrix.merge", folder, status=2).text
