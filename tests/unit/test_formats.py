"""What was stored in each format version still opens whole. Never edit tests/workspaces/stored."""

import json
from dataclasses import asdict

import pytest

from rocmports.bundle.contents import manifest
from rocmports.cluster import handover, merge, planfile, slurm
from rocmports.compare import bisect
from rocmports.fetch.download import LockFile
from rocmports.results import diff, expected, record, sides
from rocmports.results.model import Case
from rocmports.run import resume_state
from tests.helpers.formats import FIRST, SECOND


def test_expected_failures():
    entries = expected.load(FIRST / "rocm-ports-expected.yaml")
    (case,) = entries.apply("tf/7.1/gfx1101/cc", "7.1.1", [Case("conv2d", "failed")])
    assert case.outcome == "expected-failure"


def test_a_lock_file():
    (entry,) = LockFile(FIRST / "rocm-ports.lock").read().values()
    assert entry["sha256"].startswith("e3b0c442")


def test_a_bundle_manifest():
    assert holds(json.loads(manifest.read(FIRST).as_text()), stored("manifest.json"))


def stored(name, samples=FIRST):
    document = json.loads((samples / name).read_text())
    del document["version"]
    return document


def holds(loaded, document):
    """Tell whether all that was stored is there. Later versions may have added keys."""
    if isinstance(document, dict):
        return all(holds(loaded[key], value) for key, value in document.items())
    if isinstance(document, list):
        return len(loaded) == len(document) and all(map(holds, loaded, document))
    return loaded == document


@pytest.mark.parametrize("folder", ["run", "matrix/parts/toy-7.2.4-cpu"])
def test_a_run(folder):
    assert holds(record.plain(record.load(FIRST / folder)), stored(f"{folder}/run.json"))


def test_an_older_run_gains_the_later_keys():
    document = record.plain(record.load(FIRST / "run"))
    assert (document["started_in"], document["cells"][0]["kernels"]) == ("", 0)


def test_a_run_whose_port_did_not_keep_to_the_declared_types(tmp_path):
    document = {"version": 1, **stored("run/run.json")}
    document["cells"][0] |= {"notes": {"count": 3}, "gpu_evidence": None}
    document["cells"][0]["metrics"][0]["values"] = [1, float("inf")]
    (tmp_path / "run.json").write_text(json.dumps(document))
    cell = record.load(tmp_path).cells[0]
    assert (cell.notes, cell.metrics[0].values) == ({"count": 3}, [1, float("inf")])


def test_a_comparison(tmp_path):
    diff.save(tmp_path, diff.load(FIRST / "compared"))
    assert holds(json.loads((tmp_path / diff.NAME).read_text()), stored("compared/comparison.json"))


def test_merged_junit_files():
    assert sides.read(FIRST / "compared/junit.xml").cells == record.load(FIRST / "run").cells
    assert sides.read(FIRST / "compared/of-other-junit.xml").status == 1


def test_a_bisection():
    name = "bisect-0123456789abcdef.json"
    trials = {release: asdict(trial) for release, trial in bisect.load_trials(FIRST / name).items()}
    assert holds(trials, stored(name)["trials"])


def test_a_matrix_with_its_build_and_its_jobs():
    folder, build = FIRST / "matrix", "build-toy-7.2.4"
    matrix, jobs = planfile.load(folder), slurm.SlurmJobs.load(folder)
    assert holds(asdict(matrix), stored("matrix/plan.json"))
    built = handover.load(folder, build, matrix.id)
    assert holds(asdict(built), stored(f"matrix/builds/{build}/build.json"))
    assert holds({"jobs": asdict(jobs)["by_part"], "asked": jobs.asked}, stored("matrix/jobs.json"))
    cells = merge.merged(folder, matrix, jobs.endings()).cells
    assert [cell.outcome for cell in cells] == ["not-run", "passed"]


@pytest.mark.parametrize("folder", ["run", "bundled", "rehearsed", "matrix"])
def test_a_run_of_a37dc49(folder):
    assert holds(record.plain(record.load(SECOND / folder)), stored(f"{folder}/run.json", SECOND))


def test_a_killed_run_of_a37dc49():
    lines = (SECOND / "killed" / record.JOURNAL).read_text().splitlines()
    cells = [cell for line in lines for cell in json.loads(line)["cells"]]
    assert len(cells) == 2 and holds(record.plain(record.load(SECOND / "killed"))["cells"], cells)
    state = resume_state.load(SECOND / "killed")
    assert holds(asdict(state) | {"tests": {}}, stored("killed/beginning.json", SECOND))


def test_comparisons_of_a37dc49(tmp_path):
    diff.save(tmp_path, diff.load(SECOND / "run"))
    assert stored(diff.NAME, tmp_path) == stored("run/comparison.json", SECOND)
    assert sides.read(SECOND / "run/junit.xml").cells == record.load(SECOND / "run").cells
    name = "bisect-0123456789abcdef.json"
    bisect.save_trials(tmp_path / name, bisect.load_trials(SECOND / name))
    assert stored(name, tmp_path) == stored(name, SECOND)


def test_a_manifest_of_a37dc49():
    loaded = json.loads(manifest.read(SECOND / "bundled").as_text())
    assert holds(loaded, stored("bundled/manifest.json", SECOND))


def test_a_matrix_of_a37dc49():
    folder, build = SECOND / "matrix", "build-demo-7.2.4"
    matrix = planfile.load(folder)
    assert holds(asdict(matrix), stored("plan.json", folder))
    built = handover.load(folder, build, matrix.id)
    assert holds(asdict(built), stored(f"builds/{build}/build.json", folder))
    assert merge.merged(folder, matrix, {}).cells == record.load(folder).cells


def test_expected_failures_of_a37dc49():
    entries = expected.load(SECOND / "rocm-ports-expected.yaml")
    (case,) = entries.apply("mine/7.2/gfx942/known", "7.2.4", [Case("known", "failed")])
    assert case.outcome == "expected-failure"
