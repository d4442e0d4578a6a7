"""A test keeps its name from run to run, though its runner put an address into it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.results import expected, names, record, sides
from rocmports.results.model import Case, CellResult, Record
from tests.support import write

DUMP = "S.T/8-byte object <10-32 54-76 98-55 00-00>"


@pytest.mark.parametrize(
    ("name", "masked"),
    [
        ("S.T/device  # GetParam() = 0x55f0d743d288", "S.T/device  # GetParam() = 0x..."),
        ('S.T/(0x4052a0 pointing to "a", 3)', 'S.T/(0x... pointing to "a", 3)'),
        ("S.T/00007FF6A1B2C3D0", "S.T/0x..."),
        *((f"S.T/{heap}", "S.T/0x...") for heap in ("0x4052a0", "0x1c3e2a0", "0x3f81a6b0")),
        *((name, name) for name in ("S.T/0x3f800000", "S.T/0xfffffff0", "S.T/0x123457")),
        (DUMP, "S.T/8-byte object <...>"),
        ("S.T/200-byte object <01-00 ... FF-7F>", "S.T/200-byte object <...>"),
        ("t[<function f at 0x000001F3A2B4C5D0>]", "t[<function f at 0x...>]"),
        *((name, name) for name in ("t[0x7f800000]", "t[0x7ff0000000000000]")),
        *((name, name) for name in ("t/'a' (97, 0x61)", "t[0000011011000101]")),
    ],
)
def test_addresses_are_masked_and_constants_are_not(name, masked):
    assert names.masked(name) == masked


@given(st.text(), st.text(), st.lists(st.integers(0x55 << 40, (0x80 << 40) - 1), unique=True))
def test_masked_names_differ_stay_as_they_are_and_select_their_tests(before, after, addresses):
    raw = [f"{before} {address:#x} {after}." for address in addresses]
    cases = [Case(name, "passed") for name in raw]
    names.mask_all(cases)
    assert len({case.name for case in cases}) == len(raw) and not names.mask_all(cases)
    for case, name in zip(cases, raw, strict=True):
        (pattern,) = names.patterns([case.name])
        assert re.match(pattern, name)


def junit_file(path, start, failing=None):
    tests = (
        f'<testcase name="S.T/{start + n:#x}">{"<failure/>" * (n == failing)}</testcase>'
        for n in range(3)
    )
    return write(path, f"<testsuite>{''.join(tests)}</testsuite>")


def stored_run(path, start, failing=None):
    cases = [Case(f"S.T/{start + n:#x}", "failed" if n == failing else "passed") for n in range(3)]
    cell = CellResult(id="a/7.2/gfx942/b", outcome="passed", cases=cases)
    record.save(path, Record(cells=[cell]))
    return path


@pytest.mark.parametrize("make", [junit_file, stored_run])
def test_a_comparison_pairs_them(tmp_path, make):
    def changes(new):
        _, found = sides.compare(make(tmp_path / "old", 0x55F0D743D288), new)
        return [
            (kind, change.test) for kind, changes in found.changes.items() for change in changes
        ]

    assert changes(make(tmp_path / "same", 0x5612AB00C288)) == []
    assert changes(make(tmp_path / "bad", 0x5633CD11E288, 1)) == [("regressed", "S.T/0x... (2)")]


def test_an_expected_failure_may_have_the_runners_name(tmp_path):
    path = write(tmp_path / "known.yaml", f"- {{test: '{DUMP}', reason: known}}")
    (entry,) = (known := expected.load(path)).entries
    assert entry.covers(DUMP) and entry.covers("S.T/8-byte object <...>")
    other = "S.T/8-byte object <...> (2)"
    assert not entry.covers(other)
    cell = CellResult(id="a/7.2/gfx942/b", outcome="passed", cases=[Case(other, "passed")])
    assert not known.unmatched([cell])
