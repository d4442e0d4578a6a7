"""How SuperBench's port reads a program's run, and picks Python packages."""

import json
import re

import pytest
from packaging.requirements import Requirement

from frameworks.superbench.image import wheel_pattern
from frameworks.superbench.runs import read_program, read_results
from rocmports.plan.steps import Output
from tests.helpers.superbench_upstream import LOCK
from tests.support import write


@pytest.mark.parametrize(
    ("more", "outcome"), [((",norm_error", ",1e-6"), "passed"), (("", ""), "failed")]
)
def test_a_verification_needs_its_norm_error(tmp_path, more, outcome):
    log = write(
        tmp_path / "log",
        "transA,transB,M,N,K,rocblas-Gflops,us{}\nN,N,500,500,500,250,1000{}\n".format(*more),
    )
    verdict = read_program("verify", "gfx942", "rocblas-bench", Output(0, log, tmp_path))
    assert [case.outcome for case in verdict.cases] == [outcome]


def result(code, **metrics):
    return json.dumps([{"name": "kernel-launch", "return_code": code, "result": metrics}])


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"results.json": result(0, wall_time=[0])}, ""),  # On a card, that is no possible time.
        ({"results.json": result(32)}, "its return code is 32"),
        ({"results.json": "[null]"}, "it left no result"),
        ({"results.json": result(0)[:-9]}, "this is not JSON"),
        ({"monitor.jsonl": ""}, "it crashed or was stopped"),
        ({}, "wrote no result"),
    ],
)
def test_a_rehearsal_fails_only_a_benchmark_that_did_not_finish(tmp_path, files, said):
    for name, text in files.items():
        write(tmp_path / "benchmarks/kernel-launch/rank0" / name, text)
    output = Output(0, write(tmp_path / "log"), tmp_path)
    verdict = read_results("kernel-launch", "gfx942", output, rehearsed=True)
    [case] = verdict.cases
    assert case.outcome == ("failed" if said else "passed") and said in case.message


@pytest.mark.parametrize(
    ("version", "taken"),
    [
        ("2.9.1+rocm7.2.4.lw.git39497456", True),
        ("2.9.1.dev20251204+rocm7.0.2.lw.git351ff442", True),
        ("2.9.10+rocm7.0.2", False),
        ("2.9.1+cu128", False),
    ],
)
def test_a_development_version_of_pytorch_is_taken(version, taken):
    name = f"torch-{version}-cp312-cp312-linux_x86_64.whl"
    assert bool(re.fullmatch(wheel_pattern("torch", "2.9.1"), name)) == taken


@pytest.mark.parametrize(
    ("python", "name", "accepted"),
    [
        ("3.10.12", "setuptools", ">=45,<66"),  # What SuperBench's setup.py demands there.
        ("3.10.12", "wheel", "<0.46"),  # The last with a bdist_wheel of its own.
        ("3.14.0", "setuptools", ">=70.1,<81"),  # It builds wheels itself, and has pkg_resources.
    ],
)
def test_the_lock_has_tools_that_build_superbench(python, name, accepted):
    locked = map(Requirement, re.findall(rf"(?m)^({name}==.*) \\$", LOCK.read_text()))
    here = {"python_full_version": python}
    [[pin]] = (one.specifier for one in locked if not one.marker or one.marker.evaluate(here))
    assert pin.version in Requirement(name + accepted).specifier
