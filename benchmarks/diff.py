"""Compares two runs of 200,000 tests, against the time that parsing their files takes."""

import json
import random
import time
import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measuring import Row
from rocmports.results import record, report, sides
from rocmports.results.model import Case, CellResult, Record

TESTS = 200_000
LIMIT = 2.0
ROUNDS = 3


def sample(release: str, tests: int = TESTS) -> Record:
    """Return a run of 20 suites, in which about one test in 200 fails and one in 500 is missing."""
    chance, cells = random.Random(release), []
    for suite in range(20):
        cases = []
        for index in range(tests // 20):
            case = Case(
                f"kernels.Suite{suite}Test.Case{index}", "passed", round(chance.random(), 3)
            )
            if (draw := chance.random()) < 0.005:
                case.outcome, case.message = "failed", f"kernel.cc:{index}: expected 1, got {draw}"
            if draw < 0.998:
                cases.append(case)
        name = f"tf/{release}/gfx942/suite{suite}"
        repeat = ["rocm-ports", "run", "--select", name]
        cells.append(CellResult(id=name, outcome="failed", status=1, cases=cases, repeat=repeat))
    return Record(cells=cells)


def write_as_pytest(path: Path, run: Record) -> None:
    suite = ET.Element("testsuite", name="pytest")
    for case in (case for cell in run.cells for case in cell.cases):
        group, _, name = case.name.rpartition(".")
        test = ET.SubElement(suite, "testcase", classname=group, name=name, time=str(case.seconds))
        if case.message:
            ET.SubElement(test, "failure", message=case.message)
    ET.ElementTree(suite).write(path)


def ratio(paths: list[Path], parse: Callable[[Path], object]) -> tuple[float, float]:
    """Return the least processor time to parse both files, and to read and compare them."""
    actions: tuple[Callable[[], object], ...] = (
        lambda: [parse(path) for path in paths],
        lambda: sides.compare(paths[0], paths[1]),
    )
    best = [float("inf")] * 2
    for _ in range(ROUNDS):
        for index, action in enumerate(actions):
            start = time.process_time()
            kept = action()
            best[index] = min(best[index], time.process_time() - start)
            del kept
    return best[0], best[1]


def compare(scratch: Path) -> Iterator[Row]:
    folders = [scratch / release for release in ("7.0", "7.2")]
    for folder in folders:
        run = sample(folder.name)
        record.save(folder, run)
        report.write(folder, run)
        write_as_pytest(folder / "pytest.xml", run)
    del run
    parsers: dict[str, Callable[[Path], object]] = {
        record.NAME: lambda path: json.loads(path.read_bytes()),
        report.JUNIT: ET.parse,
        "pytest.xml": ET.parse,
    }
    for name, parse in parsers.items():
        parsed, compared = ratio([folder / name for folder in folders], parse)
        yield Row(f"comparing {name}, against parsing it", compared, parsed, LIMIT)
    print(f"report.html: {(folders[1] / report.PAGE).stat().st_size / 2**20:.1f} MiB")


MEASURES = (compare,)
