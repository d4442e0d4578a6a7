"""A large run's record is whole at every moment, and is not written again for each cell."""

import pytest

from rocmports.results import record
from rocmports.results.model import Case, CellResult, Record, StepRecord
from rocmports.results.redaction import Redactor


def grow(saver, count):
    for _ in range(count):
        number = len(saver.record.cells)
        cases = [Case(f"test{n}", "passed") for n in range(2000)]
        saver.record.cells.append(CellResult(id=f"p/7/g/{number}", outcome="passed", cases=cases))
        saver.record.steps.append(StepRecord(name=f"step{number}", outcome="passed"))
        saver.record.sources[f"copy{number}"] = "digest"
        saver.save_new_cells()


@pytest.fixture
def saver(tmp_path):
    saver = record.Saver(tmp_path, Record())
    grow(saver, 3)
    return saver


def test_later_cells_leave_run_json_alone_and_are_seen(saver, tmp_path):
    before = (tmp_path / record.NAME).stat()
    grow(saver, 3)
    after = (tmp_path / record.NAME).stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert record.load(tmp_path) == record.load(tmp_path / record.NAME) == saver.record


def test_a_line_that_a_kill_cut_short_is_left_out(saver, tmp_path):
    grow(saver, 1)
    path = tmp_path / record.JOURNAL
    path.write_bytes(path.read_bytes()[:-100])
    assert record.load(tmp_path).cells == saver.record.cells[:-1]


def test_a_journal_that_outlived_the_whole_record_adds_nothing(saver, tmp_path):
    lines = (tmp_path / record.JOURNAL).read_bytes()
    record.save(tmp_path, saver.record)
    (tmp_path / record.JOURNAL).write_bytes(lines)
    assert record.load(tmp_path) == saver.record


def test_names_that_differ_only_in_credentials_stay_apart():
    cases = [Case(f"get[http://me:{password}@host]", "passed") for password in ("a", "b")]
    Redactor().cell(CellResult(id="", outcome="passed", cases=cases))
    assert [case.name for case in cases] == ["get[http://***@host]", "get[http://***@host] (2)"]
