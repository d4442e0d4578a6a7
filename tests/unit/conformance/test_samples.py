"""Samples are repeatable and spread out, and no test is lost to another's crash or slowness."""

import sys

import pytest

from conformance.samples import watching
from conformance.samples.choosing import Sample
from conformance.samples.programs import Gtest
from tests.support import write

GTEST = r"""
    import os, sys
    chosen = sys.argv[-1].partition("=")[2].split(":")
    if "Suite.Unstartable" in chosen:
        sys.exit("no device")
    for test in chosen:
        print(f"[ RUN      ] {test}", flush=True)
        with open(os.environ["VGPU_LOG"], "a") as log:
            log.write("launch\tgfx1100\tkernel\t1,1,1\n" * (test != "Suite.Idle"))
        print(f"the words of {test}", flush=True)
        while test == "Suite.Spins":
            pass
        if test == "Suite.Lacks":
            print("emulated GPU: unsupported: s_ttracedata", flush=True)
        if test in ("Suite.Crashes", "Suite.Lacks"):
            os._exit(86)
        print(f"[ {'FAILED' if test == 'Suite.Fails' else 'OK'} ] {test} (1 ms)", flush=True)
    sys.exit(3 if "Suite.SpoilsTheExit" in chosen else 0)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("VGPU_LOG", str(tmp_path / "log"))
    write(tmp_path / "imitation.py", GTEST)
    script = f'#!/bin/sh\nexec "{sys.executable}" "{tmp_path}/imitation.py" "$@"\n'
    program = Gtest(write(tmp_path / "program", script, executable=True))

    def run(*tests):
        names = [f"program/Suite.{test}" for test in tests]
        return list(watching.run(program, names, limit=1))

    return run


def test_each_test_gets_its_own_outcome_and_launches(run, tmp_path):
    found = run("First", "Crashes", "Idle", "Spins", "Fails", "Lacks", "Last")
    assert [
        (result.name.partition(".")[2], result.outcome, result.launches) for result in found
    ] == [
        ("First", "passed", 1),
        ("Crashes", "failed", 1),
        ("Idle", "passed", 0),
        ("Spins", "too slow", 1),
        ("Fails", "failed", 1),
        ("Lacks", "unsupported", 1),
        ("Last", "passed", 1),
    ]
    assert found[1].words == "the words of Suite.Crashes\nThe program ended with 86."
    assert (tmp_path / "log").read_text().count("launch\t") == 6


def test_a_program_that_does_not_start_fails_all_its_tests(run):
    found = run("First", "Unstartable")
    assert [(result.outcome, "no device" in result.words) for result in found] == [
        ("failed", True)
    ] * 2


def test_a_bad_exit_after_the_last_test_is_a_failure_of_its_own(run):
    assert [result.outcome for result in run("SpoilsTheExit")] == ["passed", "failed"]


def test_a_sample_takes_from_every_group_and_barely_changes_with_the_list():
    names = [f"large.{number}" for number in range(1000)] + ["small.1", "tiny.1"]

    def choose(seed, names):
        return Sample(seed, size=10).of(names, group=lambda name: name.partition(".")[0])

    chosen = choose(1, names)
    assert len(chosen) == 10 and {"small.1", "tiny.1"} < chosen
    assert len(chosen - choose(1, ["large.new", *reversed(names)])) <= 1
    assert chosen != choose(2, names)
