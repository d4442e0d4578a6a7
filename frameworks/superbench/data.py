"""The port's data: what differs between releases of ROCm and refs of SuperBench."""

from pathlib import Path
from typing import Literal, TypedDict

import msgspec


class ImageRow(TypedDict):
    torch: dict[str, str]
    blas_ref: str
    hipblaslt: str
    edits: dict[str, list[str]]
    transformer_engine: dict[Literal["ref", "env"], str]


class TestsTarball(TypedDict):
    since: str
    members: list[str]
    libraries: list[str]
    sha256: dict[str, str]


class Data(TypedDict):
    """data.yaml, whose comments explain each key."""

    url: str
    ref: str
    version: str
    git_requirements: dict[str, dict[str, str]]
    prebuilt: dict[str, dict[str, str]]
    packages: dict[str, list[str]]
    online_tests: list[str]
    clones: dict[str, dict[Literal["url", "ref"], str]]
    transformer_engine: dict[str, str]
    mlc: str
    wheels: dict[str, str]
    images: dict[str, ImageRow]
    tests_tarball: dict[str, TestsTarball]
    rccl_tests: dict[str, dict[Literal["url", "ref", "folder"], str]]
    collectives: list[str]
    mpi_home: str
    programs: dict[str, list[str]]
    direct: dict[str, dict[str, str]]
    evidence_runs: dict[str, str]


DATA = msgspec.yaml.decode(Path(__file__).with_name("data.yaml").read_bytes(), type=Data)
