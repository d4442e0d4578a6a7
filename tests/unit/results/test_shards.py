"""The division of tests between shards, and what their merge makes of each way to go wrong."""

import random
from dataclasses import replace

import pytest

from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.recipes import ctest_shards
from rocmports.results import diff, outcomes, shards
from rocmports.results.division import Shard
from rocmports.results.model import NONE_IN_SHARD, WHOLE_STEP, Case, CellResult, Division, Record

LISTED = ["a", "b", "//c:d"]


def shard(own, *cases, listed=LISTED, exempt=(), evidence="a kernel", **more):
    found = [case if isinstance(case, Case) else Case(case, "passed") for case in cases]
    division = Division(listed=listed, own=own, exempt=[*exempt], lacks_evidence=not evidence)
    cell = CellResult(
        id="p/7.2/gfx942/s",
        outcome="passed",
        cases=found,
        needs_gpu=True,
        gpu_evidence=evidence,
        divisions=[division],
        **more,
    )
    outcomes.decide(cell)
    return cell


def joined(*cells):
    return shards.joined({f"{k}/{len(cells)}": cell for k, cell in enumerate(cells, 1)})


def first(**more):
    return shard(["b"], "b", **more)


def second(**more):
    return shard(["a", "//c:d"], "//c:d::x", "//c:d::y", "a", **more)


def test_each_name_has_one_shard_whatever_the_order_and_the_other_names():
    chance = random.Random(1)
    for count in range(1, 9):
        names = [f"t{chance.random()}" for _ in range(40)]
        every = [Shard(number, count) for number in range(1, count + 1)]
        owns = [each.divide(names).own for each in every]
        assert sorted(name for own in owns for name in own) == sorted(names)
        some = chance.sample(names, 20)
        assert [{*each.divide(some).own} for each in every] == [{*o} & {*some} for o in owns]
    assert Shard(2, 4).divide("abcdefgh").own == ["b", "f", "g"]  # As sha256sum shows.


def test_ctests_shards_have_all_that_their_tests_depend_on():
    chance = random.Random(2)
    for _ in range(30):
        tests = {}
        for number in range(20):
            fixtures = [f"f{chance.randrange(3)}"] * (chance.random() < 0.3)
            sets_up = [f"f{number}"] * (number < 3)
            required = [] if sets_up else fixtures
            earlier = chance.sample(sorted(tests), min(len(tests), chance.random() < 0.3))
            tests[f"t{number}"] = {
                "DEPENDS": [*earlier, *(f"t{fixture[1]}" for fixture in required)],
                "FIXTURES_REQUIRED": required,
                "FIXTURES_SETUP": sets_up,
                "FIXTURES_CLEANUP": [],
            }
        divisions = [ctest_shards.divide(Shard(number, 3), tests) for number in (1, 2, 3)]
        for name, test in tests.items():
            holding = [division for division in divisions if name in division.own]
            assert len(holding) == 1 or (holding and name in divisions[0].exempt)
            assert all({*test["DEPENDS"]} <= {*division.own} for division in holding)


def test_evidence_in_any_shard_is_the_suites_and_with_none_it_fails():
    whole = joined(first(evidence=""), second(), shard([], evidence=""))
    assert (whole.outcome, whole.divisions) == ("passed", [])
    assert [case.name for case in whole.cases] == ["a", "b", "//c:d::x", "//c:d::y"]
    whole = joined(first(evidence=""), second(evidence=""))
    assert (whole.status, whole.reason) == (1, outcomes.NO_EVIDENCE)


def test_a_shard_that_never_used_the_gpu_is_not_green_by_itself():
    statuses = [Record(cells=[cell]).status for cell in (first(), shard([]), first(evidence=""))]
    assert statuses == [0, 0, 1]


def test_one_commands_evidence_is_not_that_of_another():
    cells = first(), second()
    for cell, own in zip(cells, (["e"], []), strict=True):
        cell.divisions.append(Division(listed=["e"], own=own, lacks_evidence=True))
    cells[0].cases.append(Case("e", "passed"))
    assert [case.name for case in joined(*cells).cases if case.outcome == "failed"] == ["e"]


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (shard(["a", "//c:d"], "a"), "no shard has a result for //c:d"),
        (shard(["a", "//c:d"], "a", "b", "//c:d"), "several shards ran b (1/2, 2/2)"),
        (second(listed=["a", "//c:d"]), "shard 2/2 did not list b, which others did"),
    ],
)
def test_a_miscount_fails_and_is_named(other, said):
    whole = joined(first(), other)
    assert (whole.status, whole.reason, whole.cases[-1].name) == (1, said, WHOLE_STEP)


@pytest.mark.parametrize("name", ["a", WHOLE_STEP])
def test_a_failure_is_told_before_the_results_that_it_cost(name):
    whole = joined(first(), shard(["a", "//c:d"], Case(name, "failed", message="it crashed")))
    assert whole.reason.removeprefix("a: ").startswith("it crashed")
    assert any("no shard has a result" in case.message for case in whole.cases)


def test_tests_that_differ_only_in_a_secret_are_all_kept():
    listed = ["t[***]"] * 3
    one, two = shard(listed[:1], "t[***]", listed=listed), shard(listed[1:], listed=listed)
    two.cases = [Case("t[***]", "passed"), Case("t[***] (2)", "passed")]
    outcomes.decide(two)
    whole = joined(one, two)
    assert [case.name for case in whole.cases] == ["t[***]", "t[***] (2)", "t[***] (3)"]
    assert whole.outcome == "passed"


def test_a_report_need_not_keep_the_white_space_in_a_name():
    listed = ["b", "x \ty "]
    whole = joined(first(listed=listed), shard(listed[1:], "x y", listed=listed))
    assert whole.outcome == "passed"


def test_a_shard_that_ran_none_of_its_tests_fails():
    assert (shard(["b"]).status, shard(["b"], exempt=["b"]).status) == (1, 0)


def test_a_fixtures_failure_in_any_shard_is_kept():
    failed = shard(["b"], "b", Case("a", "failed", message="no server"), exempt=["a"])
    for cells in (failed, second(exempt=["a"])), (second(exempt=["a"]), failed):
        assert joined(*cells).reason == "a: no server"


def test_a_shard_may_be_empty_and_the_whole_may_not():
    skipped = shard(["b"], Case("b", "skipped"), listed=["b", "c"])
    others = shard(["c"], Case("c", "skipped"), listed=["b", "c"])
    assert (skipped.reason, Record(cells=[skipped]).status) == (NONE_IN_SHARD, 0)
    assert joined(skipped, others).reason.startswith("every test was skipped")
    empty = shard([], listed=[])
    assert empty.status == joined(empty, empty).status == 1


def test_shards_that_ran_unlike_or_not_at_all_give_no_verdict():
    idle = replace(second(), outcome="not-run", reason="no GPU", cases=[], divisions=[])
    whole = joined(first(), idle)
    assert (whole.status, whole.reason) == (3, "there is no result of shard 2/2: no GPU")
    assert joined(idle, idle).outcome == "not-run"
    assert joined(first(gpu_kind="hardware"), second(gpu_kind="emulated")).outcome == "infra"


def test_only_a_test_that_no_shard_lists_has_vanished():
    whole = joined(first(), second())
    changes = diff.compare(Record(cells=[whole]), Record(cells=[first(listed=["b", "//c:d"])]))
    assert [change.test for change in changes.changes["vanished"]] == ["a"]


@pytest.mark.parametrize("text", ["0/4", "5/4", "2", "a/b", "1/0"])
def test_a_wrong_shard_is_refused(text):
    with pytest.raises(BadInput, match="such as 2/4"):
        Settings({"shard": [text]})[Settings.shard]
