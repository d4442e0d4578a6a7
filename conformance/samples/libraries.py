"""Where Debian keeps each library's tests, and which of them a sample is drawn from."""

import mmap
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from conformance.samples.choosing import Sample
from conformance.samples.programs import BackendOps, Gtest, Program

LIBEXEC = Path("/usr/libexec")


class Library(NamedTuple):
    programs: Callable[[Sample, Path], list[Program]]
    """Returns its test programs, given a folder for their files."""
    group: Callable[[str], str]
    """Returns what a test is about. A sample is spread evenly over these."""


def _rocblas(sample: Sample, scratch: Path) -> list[Program]:
    (program,) = LIBEXEC.glob("rocm/librocblas*-tests/rocblas-test")
    (data,) = Path("/usr/share").glob("librocblas*-tests/data/rocblas_gtest.data")
    _thin_rocblas_data(data, scratch / data.name, sample)
    os.environ["GTEST_LISTENER"] = "PASS_LINE_IN_LOG"  # It would print only its failures.
    return [Gtest(program, ("--data", str(scratch / data.name)), "*quick*")]


def _thin_rocblas_data(whole: Path, thinned: Path, sample: Sample) -> None:
    """Keep a few quick cases of each function. rocblas-test would read 900 MB for each suite.

    The file is a header and then the cases. The header is one case between two words of 8 bytes.
    A case starts with three texts of 64 bytes: its function, its name and its category.
    """
    with whole.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        size = data.find(b"ROCblas\0") - 8
        header = data[: size + 16]
        cases = defaultdict(list)
        for start in range(len(header), len(data), size):
            function = data[start : start + 64].rstrip(b"\0")
            if data[start + 128 : start + 134] == b"quick\0" and b"bad_arg" not in function:
                cases[function].append(data[start : start + size])
    each = sample.size // len(cases) + 2
    kept = [case for group in cases.values() for case in sorted(group, key=sample.rank)[:each]]
    thinned.write_bytes(header + b"".join(kept))


def _rocprim(sample: Sample, scratch: Path) -> list[Program]:
    folder = LIBEXEC / "rocm/librocprim-tests"
    paths = {path.name: path for path in folder.glob("test_*")}
    os.environ["LD_LIBRARY_PATH"] = str(folder)  # test_linking has libraries there, and no RPATH.
    # A small sample does not get round to every program, and so need not list them all.
    return [Gtest(paths[name]) for name in sorted(paths, key=sample.rank)[: sample.size]]


def _rocsolver(sample: Sample, scratch: Path) -> list[Program]:
    (program,) = LIBEXEC.glob("rocm/librocsolver*-tests/rocsolver-test")
    return [Gtest(program, filter="checkin*")]  # The others are its daily tests, on large matrices.


def _ggml(sample: Sample, scratch: Path) -> list[Program]:
    (program,) = LIBEXEC.glob("*/llama.cpp-tests/test-backend-ops")
    return [BackendOps(program)]


def _up_to(marks: str) -> Callable[[str], str]:
    return lambda name: re.split(marks, name)[0]


LIBRARIES: Mapping[str, Library] = {
    "rocblas": Library(_rocblas, group=_up_to(r"\.")),
    "rocprim": Library(_rocprim, group=_up_to("/")),
    "rocsolver": Library(_rocsolver, group=_up_to(r"\.")),
    "ggml": Library(_ggml, group=_up_to(r"\(")),
}
