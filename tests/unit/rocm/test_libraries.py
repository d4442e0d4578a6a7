"""The table of ROCm's libraries, and what is said of a missing one."""

import re
from dataclasses import replace

import pytest

from rocmports.errors import Unsupported
from rocmports.rocm import libraries, missing, releases
from tests.support import REPOSITORY

ROWS = releases.table({})
OLD, NEW = ROWS["5.7-debian"], ROWS["7.2-debian"]


@pytest.mark.parametrize(
    ("look_up", "word", "title"),
    [
        (libraries.by_name, "ROCTHRUST", "rocThrust"),
        (libraries.by_name, "composable-kernel", "composable_kernel"),
        (libraries.by_name, "librocfft-dev", None),
        (libraries.by_cmake_package, "ROCmCMakeBuildTools", "rocm-cmake"),
        (libraries.by_cmake_package, "MIOpen", "MIOpen"),
        (libraries.by_soname, "/opt/rocm/lib/libhipblaslt.so.1", "hipBLASLt"),
        (libraries.by_soname, "libhipblas.so", "hipBLAS"),
        (libraries.by_soname, "librocksdb.so.9", None),
        (libraries.by_header, "thrust/system/hip/vector.h", "rocThrust"),
        (libraries.by_header, "roctracer/roctx.h", "ROCTx"),
        (libraries.by_header, "roctracer/roctracer_hip.h", "ROCTracer"),
        (libraries.by_header, "mine/rocfft.h", None),
    ],
)
def test_a_library_is_found_by_each_of_its_names(look_up, word, title):
    assert getattr(look_up(word), "title", None) == title


def test_each_library_answers_for_each_channel_with_packages_and_no_name_is_shared():
    assert all({"amd-apt", "debian"} <= {*each.packages} for each in libraries.table())
    for field in ("cmake", "sonames", "headers", "programs"):
        names = [name.lower() for each in libraries.table() for name in getattr(each, field)]
        assert len(names) == len(set(names))


@pytest.mark.parametrize(
    ("release", "packages"),
    [
        (ROWS["7.2"], ["rocthrust-dev", "libnuma-dev"]),
        (OLD, ["librocthrust-dev", "libnuma-dev"]),
        (ROWS["10.0"], ["libnuma-dev"]),
        (ROWS["10.2-pip"], ["libnuma-dev"]),
        (replace(ROWS["7.2"], channel="image"), ["libnuma-dev"]),
    ],
)
def test_a_library_is_named_once_for_all_channels(release, packages):
    assert release.apt_packages(["rocThrust", "libnuma-dev", "rocthrust"]) == packages


def test_a_release_without_a_library_is_unsupported_unless_it_is_the_users_own():
    with pytest.raises(Unsupported, match=r"5\.7-debian has no hipBLASLt and no MIOpen; use 7\.2-"):
        OLD.apt_packages(["hipblaslt", "rocfft", "miopen"])
    assert replace(OLD, channel="image").apt_packages(["hipblaslt"]) == []


def test_a_users_row_may_lack_any_library():
    row = {"channel": "debian", "base": "b", "lacks": ["rocFFT", "miopen"]}
    mine = releases.table({"releases": {"7.2-mine": row}})["7.2-mine"]
    assert not mine.provides("rocfft")
    assert mine.provides("rccl")
    assert {"librocfft-dev", "libmiopen-dev"}.isdisjoint(releases.maths_packages(mine))


NO_PACKAGE = """CMake {} at CMakeLists.txt:3 (find_package):
  By not providing "Findrocthrust.cmake" in CMAKE_MODULE_PATH this project
  has asked CMake to find a package configuration file provided by
  "rocthrust", but CMake did not find one.

  Could not find a package configuration file provided by "rocthrust" with
  any of the following names:
"""


@pytest.mark.parametrize(
    ("output", "names"),
    [
        (NO_PACKAGE.format("Error"), ["rocthrust"]),
        (NO_PACKAGE.format("Error").replace("\n", "\r\n"), ["rocthrust"]),
        (NO_PACKAGE.format("Warning"), []),
        ("CMake Error at a.cmake:1 (message):\n  No.\n\n" + NO_PACKAGE.format("Warning"), []),
        ("CMake Error at a.cmake:2 (message):\n  Could NOT find OpenMP_CXX (missing:", ["openmp"]),
        ("-- Could NOT find OpenMP_CXX (missing: OpenMP_CXX_FLAGS)", []),
        ("a.hip:1:10: fatal error: 'hipcub/hipcub.hpp' file not found", ["hipcub"]),
        ("a.c:1:10: \x1b[01;31mfatal error: \x1b[m\x1b[Krccl/rccl.h: No such file or", ["rccl"]),
        ("/usr/bin/ld: cannot find -lrocfft: No such file or directory", ["rocfft"]),
        ("ld.lld: error: unable to find library -lMIOpen", ["miopen"]),
        ("make: *** No rule to make target '/opt/rocm/lib/librccl.so', needed by", ["rccl"]),
        ("ImportError: librocfft.so.0: cannot open shared object file: No such", ["rocfft"]),
        ("sh: 1: /opt/rocm/bin/hipify-perl: not found", ["hipify"]),
        ("a.c:1:10: fatal error: 'numa.h' file not found\nld: cannot find -lnuma", []),
    ],
)
def test_a_tools_complaint_names_the_library(output, names):
    assert [each.name for each in missing.named_in(output)] == names


@pytest.mark.parametrize(
    ("release", "sentences"),
    [
        (NEW, "Add `rocfft` to the port's `packages`. ROCm 7.2-debian has no ROCTracer; use 7.2."),
        (ROWS["7.2"], "Add `rocfft`, `roctracer` to the port's `packages`."),
        (ROWS["10.0"], "ROCm 10.0 is installed whole, so no package adds rocFFT, ROCTracer."),
        (replace(ROWS["7.2"], channel="installed"), "Install rocFFT, ROCTracer in /opt/rocm."),
    ],
)
def test_the_remedy_says_what_to_add_or_that_there_is_none(release, sentences):
    sonames = ["librocfft.so.0", "libz.so.1", "libroctracer64.so.4"]
    assert missing.for_sonames(sonames, release) == sentences


def test_nobody_is_told_to_add_what_the_port_has_added():
    said = "a.c:1:10: fatal error: 'rocfft/absent.h' file not found"
    assert "Add `rocfft`" in missing.explain(said, NEW)
    assert missing.explain(said, NEW, installed=NEW.apt_packages(["rocfft"])) == ""


def test_nobody_is_told_to_add_what_the_image_holds():
    sonames = ["libamdhip64.so.6", "librocblas.so.4"]
    assert missing.for_sonames(sonames, NEW) == missing.for_sonames(sonames, ROWS["7.2"]) == ""
    assert missing.for_sonames(sonames, OLD) == "Add `rocblas` to the port's `packages`."


def test_the_manual_says_which_releases_lack_each_library():
    text = (REPOSITORY / "docs/releases.md").read_text()
    rows = text.partition("| Names | Absent from |\n| --- | --- |\n")[2].partition("\n\n")[0]
    debians = [name for name, row in ROWS.items() if row.distribution]
    stated = {
        name: debians if "All" in absent else re.findall(r"`(.+?)`", absent)
        for _, names, absent, _ in (row.split("|") for row in rows.splitlines())
        for name in re.findall(r"`(.+?)`", names)
    }
    assert stated == {
        each.name: [name for name, row in ROWS.items() if not row.provides(each.name)]
        for each in libraries.table()
    }
