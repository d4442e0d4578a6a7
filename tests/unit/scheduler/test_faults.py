"""A full disk is measured, also if it has room again, and it keeps the results that there are."""

import errno
import threading
from pathlib import Path

import pytest

from rocmports.errors import Failed, Infra
from rocmports.plan.steps import Command
from rocmports.results.model import WHOLE_STEP, Case, Verdict
from rocmports.scheduler import faults
from rocmports.system import disk
from rocmports.system.activity import Activity, TimedOut

ROOMY, FULL, NO_INODES = (1 << 25, 1000), (0, 1000), (1 << 25, 0)


@pytest.fixture
def judge(tmp_path, monkeypatch):
    """Judges a step during which the disk is in some state for a moment."""

    def judged(state, perform, **fields):
        now, looked = [ROOMY], threading.Semaphore(0)

        def room(folder):
            if (seen := now[0]) is state:
                looked.release()
            return seen

        monkeypatch.setattr(disk.native, "room", room)
        step = Command(name="a", argv=["a"], image=None, read=print, **fields)
        with disk.Watch([tmp_path / "not made yet"]) as disks:
            now[0] = state
            assert looked.acquire(timeout=60) and (state is not ROOMY or looked.acquire(timeout=60))
            while state is not ROOMY and not disks._seen:
                pass
            now[0] = ROOMY
            found = faults.Faults(step, disks)
            verdict = found.judge(lambda: perform(found))
        return {case.name: case.outcome for case in verdict.cases}, verdict

    return judged


def mixed(_):
    return Verdict(cases=[Case("a", "passed"), Case("b", "failed", message="No space left")])


def passing(_):
    return Verdict(cases=[Case("a", "passed")])


def failing(_):
    raise Failed("status 2")


@pytest.mark.parametrize("state", [FULL, NO_INODES])
def test_on_a_full_disk_a_failure_is_infra_and_all_results_stay(judge, state):
    outcomes, verdict = judge(state, mixed)
    assert outcomes == {"a": "passed", "b": "infra"}
    assert "was full" in verdict.cases[1].message and "No space left" in verdict.cases[1].message
    with pytest.raises(Infra, match="was full"):
        judge(state, failing)


def test_on_a_disk_with_room_a_failure_is_one(judge):
    assert judge(ROOMY, mixed)[0] == {"a": "passed", "b": "failed"}
    with pytest.raises(Failed):
        judge(ROOMY, failing)


def test_a_pass_stays_one_unless_its_gpu_evidence_may_have_been_lost(judge):
    assert judge(FULL, passing)[0] == {"a": "passed"}
    assert judge(FULL, passing, gpus=1)[0] == {"a": "infra"}


def test_a_quota_is_found_by_writing(judge, monkeypatch):
    def refuse(**_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(disk.tempfile, "TemporaryFile", refuse)
    assert "quota" in judge(ROOMY, mixed)[1].cases[1].message


def printing(raw, log, then):
    def perform(found):
        with Activity("a", log) as activity, found.recording(raw, activity) as write:
            write(b"12345")
            write(b"678")
        return then(found)

    return perform


def test_output_that_could_not_be_kept_proves_no_pass(judge, tmp_path):
    perform = printing(Path("/dev/full"), tmp_path / "log", passing)
    assert judge(ROOMY, perform)[0] == {"a": "passed", WHOLE_STEP: "infra"}
    assert (tmp_path / "log").read_text() == "12345678"


def test_endless_output_does_not_fill_the_disk_and_is_the_programs_fault(
    judge, tmp_path, monkeypatch
):
    def out_of_time(_):
        raise TimedOut

    monkeypatch.setattr(faults, "_ALWAYS_KEPT", 2)
    monkeypatch.setattr(faults.files, "free_space", lambda _: 4)
    with pytest.raises(TimedOut):
        judge(ROOMY, printing(tmp_path / "raw", tmp_path / "log", out_of_time))
    assert (tmp_path / "raw").read_text() == "12345"
