"""The name that a port's `packages` has for something that a project looks for."""

from collections.abc import Iterable

from rocmports.rocm import libraries
from rocmports.rocm.libraries import Library
from rocmports.rocm.releases import Release

FOR_TESTS = {
    "gtest": "libgtest-dev",
    "googletest": "libgtest-dev",
    "gmock": "libgmock-dev",
    "catch2": "catch2",
    "doctest": "doctest-dev",
}
_OTHERS = {
    **FOR_TESTS,
    "benchmark": "libbenchmark-dev",
    "blas": "libopenblas-dev",
    "boost": "libboost-dev",
    "curl": "libcurl4-openssl-dev",
    "eigen3": "libeigen3-dev",
    "fmt": "libfmt-dev",
    "gflags": "libgflags-dev",
    "hdf5": "libhdf5-dev",
    "hwloc": "libhwloc-dev",
    "lapack": "libopenblas-dev",
    "mpi": "libopenmpi-dev",
    "nanobind": "nanobind-dev",
    "nlohmann_json": "nlohmann-json3-dev",
    "numa": "libnuma-dev",
    "openssl": "libssl-dev",
    "pkgconfig": "pkg-config",
    "pybind11": "pybind11-dev",
    "python": "python3-dev",
    "python3": "python3-dev",
    "spdlog": "libspdlog-dev",
    "sqlite3": "libsqlite3-dev",
    "tbb": "libtbb-dev",
    "yaml-cpp": "libyaml-cpp-dev",
    "zlib": "zlib1g-dev",
}
"""Debian's and Ubuntu's package, by the name that find_package has for it, in lower case."""
_BY_HEADER = {"gmock/gmock.h": "libgmock-dev", "numa.h": "libnuma-dev"}
"""Headers that projects use without looking for their package."""


def _to_add(library: Library | None, release: Release) -> str:
    if not library or library.title in libraries.in_every_image()["all"] or release.holds(library):
        return ""
    return library.name


def for_cmake_package(name: str, release: Release) -> str:
    """Return nothing if the name is not known, or if the release's image has it anyway."""
    return _to_add(libraries.by_cmake_package(name), release) or _OTHERS.get(name.lower(), "")


def for_file(name: str, release: Release) -> str:
    """`name` is a header as #include has it, or a library with or without `lib` and `.so`."""
    found = libraries.by_header(name) or libraries.by_soname(f"lib{name.removeprefix('lib')}")
    return _to_add(found, release) or _BY_HEADER.get(name, "")


def for_files(names: Iterable[str], release: Release) -> list[str]:
    return list(dict.fromkeys(filter(None, (for_file(name, release) for name in names))))


def lacked_by(release: Release, packages: Iterable[str]) -> list[Library]:
    every = filter(None, map(libraries.by_name, packages))
    return [library for library in every if release.packages_of(library) is None]
