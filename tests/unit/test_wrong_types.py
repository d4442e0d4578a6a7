"""Every stored format, given a wrong type anywhere, is either used or refused with a message."""

import json
import shutil
from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rocmports.bundle.audit.paths import audit
from rocmports.bundle.audit.report import Demands
from rocmports.bundle.contents import manifest
from rocmports.cli import run_output
from rocmports.cli.terminal import Terminal
from rocmports.cluster import handover, merge, planfile, slurm
from rocmports.compare import bisect
from rocmports.config import precedence
from rocmports.config.settings import SHARED, Settings
from rocmports.errors import BadInput
from rocmports.fetch.download import LockFile
from rocmports.project import loading
from rocmports.results import diff, expected, junit, record, report, sides
from rocmports.results.model import Case
from rocmports.rocm import releases
from rocmports.run import resume_state, run_folder
from tests.helpers.formats import FIRST

BUILD = "build-toy-7.2.4"
WRONG = [None, True, -1, 1.5, float("nan"), "", "x", "\0\ud800", [], [None], {}, {"x": []}]
ABSENT = object()


def use_run(folder):
    run = record.load(folder / "run")
    run_output.show_run(Terminal(json=False), folder, run)
    assert diff.compare(record.load(FIRST / "run"), run).summary
    return run


def use_comparison(folder):
    run_output.show_comparison(Terminal(json=False), diff.load(folder / "compared"))


def use_bisection(folder):
    for trial in bisect.load_trials(folder / "bisect-0123456789abcdef.json").values():
        assert report.shell([trial.cells[0], *trial.command])


def use_matrix(folder):
    matrix = planfile.load(folder / "matrix")
    assert matrix.settings_for(Settings()).names == set()
    jobs = slurm.SlurmJobs.load(folder / "matrix")
    assert merge.merged(folder / "matrix", matrix, jobs.endings(), folder / "out").summary


def use_handover(folder):
    built = handover.load(folder / "matrix", BUILD, planfile.load(FIRST / "matrix").id)
    built.in_place(Settings({"cache-dir": [str(folder / "cache")]}))


def use_manifest(folder):
    bundle = folder / "bundle"
    (bundle / "bin").mkdir(parents=True, exist_ok=True)
    shutil.copy(folder / manifest.MANIFEST, bundle)
    assert audit(bundle, Demands()).as_text()


def use_settings(folder):
    loading.beside([])
    loaded = precedence.load({}, SHARED, [option.name for option in SHARED])
    assert releases.table(loaded.sections) and loaded.stored(SHARED) is not None


def use_expected(folder):
    expected.load(None).apply("tf/7.1/gfx942/cc", "7.1.1", [Case("conv2d", "failed")])


def use_junit_cell(folder):
    cell = quoteattr((folder / "cell.json").read_text())
    xml = f'<testsuite name="a"><property name="{junit.CELL}" value={cell}/></testsuite>'
    (folder / "junit.xml").write_text(xml)
    sides.compare(FIRST / "run", folder / "junit.xml")


USES = {
    "run/run.json": use_run,
    f"run/{record.JOURNAL}": use_run,
    resume_state.NAME: resume_state.load,
    "cell.json": use_junit_cell,
    "compared/comparison.json": use_comparison,
    "bisect-0123456789abcdef.json": use_bisection,
    "rocm-ports.lock": lambda folder: LockFile(folder / "rocm-ports.lock").read(),
    "manifest.json": use_manifest,
    "matrix/plan.json": use_matrix,
    "matrix/jobs.json": use_matrix,
    f"matrix/parts/{BUILD}/part.json": use_matrix,
    f"matrix/builds/{BUILD}/build.json": use_handover,
    "rocm-ports.yaml": use_settings,
    "rocm-ports-expected.yaml": use_expected,
}


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """The frozen samples, with what they lack: an archive, a a merged file's cell."""
    folder = shutil.copytree(FIRST, tmp_path / "samples")
    run = json.loads((folder / "run/run.json").read_text())
    run["cells"][0]["archives"] = [{"path": "/dist/a.tar.gz", "sha256": "0" * 64}]
    (folder / "run/run.json").write_text(json.dumps(run))
    cell = run["cells"][1] | {"id": "toy/7.2.4/gfx942/third"}
    (folder / "cell.json").write_text(json.dumps({"version": 1, "count": 0, **cell}))
    line = {
        "version": 1,
        "after": [2, 4],
        "cells": [cell],
        "steps": run["steps"][:1],
        "sources": {},
    }
    (folder / "run" / record.JOURNAL).write_text(json.dumps(line) + "\n")
    began = {"version": 1, "unflagged": ["gfx"], "tests": {"a": ["b"]}, "inputs": {"c": "d"}}
    (folder / resume_state.NAME).write_text(json.dumps(began))
    with (folder / "rocm-ports.yaml").open("a") as file:
        file.write("ports: []\nsource: .\nmirror: [a=b]\npush: images\n")
    monkeypatch.chdir(folder)
    return folder


def places(value, place=()):
    """Yield the keys that lead to each part of a document. Two items stand for a longer list."""
    yield place
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:2]:
            yield from places(value[key], (*place, key))


def read(path):
    text = path.read_text()
    return yaml.load(text, yaml.BaseLoader) if path.suffix == ".yaml" else json.loads(text)


def outcome(path, document, place, value, use):
    """Store the document with `value` at `place`, use it, and return any refusal's message."""
    holder = {"all": deepcopy(document)}
    *parents, last = "all", *place
    if value is ABSENT:
        del reduce(getitem, parents, holder)[last]
    else:
        reduce(getitem, parents, holder)[last] = value
    path.write_text(json.dumps(holder["all"]) + "\n" if holder else "")  # JSON is YAML too.
    try:
        use(Path.cwd())
    except BadInput as error:
        assert str(error).endswith((".", "?")), (place, value)
        return str(error)
    except Exception as error:
        raise AssertionError(f"{value!r} at {place}") from error
    return ""


@pytest.mark.parametrize("name", USES)
def test_each_wrong_type_in_each_place(samples, name):
    path, use = samples / name, USES[name]
    use(samples)
    document = read(path)
    messages = [
        outcome(path, document, place, value, use)
        for place in places(document)
        for value in (*WRONG, ABSENT)
    ]
    assert any(messages)


def write_reports(folder):
    run = use_run(folder)
    report.write(folder / "reports", run, diff.load(folder / "compared"))
    run_folder.finish(run_folder.Run(folder / "reports", run))


anything = st.recursive(
    st.sampled_from(WRONG) | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


@pytest.mark.parametrize("name", ["run/run.json", "compared/comparison.json"])
def test_reports_are_written_from_whatever_is_not_refused(samples, name):
    document, messages = read(samples / name), set()

    @settings(max_examples=80)
    @given(st.sampled_from([*places(document)]), anything)
    def check(place, value):
        messages.add(outcome(samples / name, document, place, value, write_reports))

    check()
    assert "" in messages and len(messages) > 1
