"""What a PyTorch checkout holds: Caffe2, its successors, or both."""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rocmports.api import BadInput, read_log, versions

DATA = msgspec.yaml.decode(Path(__file__).with_name("data.yaml").read_bytes())
# Lines that are indented further depend on the version of ROCm; CMake itself checks those.
_REQUIRED = re.compile(r"^ {0,2}find_package\w*\( *([\w-]+) [^)\n]*REQUIRED", re.M | re.I)
_IMPORTS_TORCH = re.compile(r"^(?:from|import) torch\b", re.M)


@dataclass(frozen=True, kw_only=True)
class Layout:
    caffe2: bool
    """It has Caffe2's operators."""
    successor: bool = True
    """It has c10, which the trees of 2018 lack."""
    version: str = ""
    """Its major and minor numbers, if they are known."""
    library: str = "torch_hip"
    """The library with the GPU code."""
    hipify: str = DATA["hipify"][0]
    packages: tuple[str, ...] = ()
    """The CMake packages of ROCm that it requires."""
    python: tuple[str, ...] = tuple(DATA["pytest"]["folders"])
    """The folders with Caffe2's Python tests."""
    imports_torch: bool = False
    """Caffe2's Python package cannot be imported without PyTorch's."""


def assumed(ref: str) -> Layout:
    """Return what a ref that is not cloned yet is taken to hold."""
    if not (version := re.search(r"(?:^v|/)([0-9]{1,3}\.[0-9]{1,3})", ref)):
        return Layout(caffe2=False)
    return Layout(
        caffe2=versions.at_least(DATA["last_with_caffe2"], version[1]),
        version=version[1],
        imports_torch=versions.at_least(version[1], DATA["first_caffe2_that_imports_torch"]),
    )


def inspect(tree: Path) -> Layout:
    if not (tree / "caffe2/CMakeLists.txt").is_file():
        raise BadInput(
            f"{tree} has no caffe2/CMakeLists.txt. Name the top folder of a PyTorch checkout, or "
            "select the port that this source belongs to."
        )
    successor = (tree / "c10/cuda").is_dir() or (tree / "c10/hip").is_dir()
    merged = "torch_hip" in read_log(tree / "caffe2/CMakeLists.txt")
    return Layout(
        caffe2=(tree / "caffe2/operators").is_dir() or not (successor or merged),
        successor=successor,
        version="".join(re.findall(r"^\d{1,3}\.\d{1,3}", read_log(tree / "version.txt"))),
        library="torch_hip" if merged else "caffe2_hip",
        hipify=next((name for name in DATA["hipify"] if (tree / name).is_file()), ""),
        packages=tuple(_REQUIRED.findall(read_log(tree / "cmake/public/LoadHIP.cmake"))),
        python=tuple(name for name in Layout.python if (tree / name).is_dir()),
        imports_torch=bool(_IMPORTS_TORCH.search(read_log(tree / "caffe2/__init__.py"))),
    )
