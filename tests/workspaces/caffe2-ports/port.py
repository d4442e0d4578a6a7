"""Caffe2's GPU suites where there is no GPU, and its runner on Debian's CPU build of PyTorch."""

from dataclasses import replace
from functools import partial

from frameworks.caffe2 import flags, port, wheel
from rocmports.api import GtestPrograms, Suite, run_gtest

LIBTORCH = GtestPrograms(
    folder="/usr/lib/libtorch-test",
    include=["c10_*", "half_test", "scalar_test", "basic", "*_benchmark"],
    skip={"basic": "listed", "scalar_test/TestScalar.TestConj": "listed"},
)


PACKAGES = {"libtorch": ["libtorch-test"], "torch-py": ["python3-torch", "python3-venv"]}

# Debian's rows are taken for releases of TheRock's, so that their wheel comes from an index.
wheel.series_for = lambda release: "2.14"
wheel.DATA["wheel"]["first_from_therock"] = "6.4"


def image(job):
    return job.layer(PACKAGES[job.suite]) if job.suite in PACKAGES else port.image(job)


PORT = replace(
    port.PORT,
    id="trial",
    image=image,
    options=[flags.PYTHON, flags.WHEEL],
    suites={
        "libtorch": Suite(lambda job: [run_gtest(job, LIBTORCH)]),
        "torch-hip": Suite(port.programs, gpu=True),
        "torch-py": port.PORT.suites["torch-py"],
        "legacy-cc": Suite(port.programs, gpu=True),
        "legacy-py": Suite(partial(port.legacy_py, gpus=0)),
    },
)
