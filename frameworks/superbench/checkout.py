"""What a SuperBench checkout can do and what it needs, from data.yaml and from its own files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rocmports.api import BadInput, Job, read_log

DATA = msgspec.yaml.decode(Path(__file__).with_name("data.yaml").read_bytes())
MICRO = "superbench/benchmarks/micro_benchmarks"
_GIT_REQUIREMENT = re.compile(r"""['"]([\w.-]+) *@ *git\+([^'"\s;#]+?)(?:@([\w./-]+))?['"\s;#]""")


@dataclass(frozen=True, kw_only=True)
class Checkout:
    version: str
    programs: tuple[str, ...]
    """The benchmarks whose programs it can build for ROCm."""
    reads_hipblaslt: bool
    """Whether it reads more than the 23 columns that hipblaslt-bench had before ROCm 6.4."""
    git_requirements: Mapping[str, Mapping[str, str]]
    """The `url` and `ref` of each package that its setup.py takes from a git repository."""


DEFAULT = Checkout(
    version=DATA["version"],
    programs=tuple(name for name in DATA["programs"] if name != "gpu-stream"),
    reads_hipblaslt=False,
    git_requirements=DATA["git_requirements"],
)


def inspect(job: Job) -> Checkout:
    """Return the facts of the job's checkout, or those of the default ref if there is none."""
    if job.origin == "prebuilt" or not (tree := job.tree):
        return DEFAULT
    if not (tree / MICRO).is_dir():
        raise BadInput(
            f"{tree} has no {MICRO}. Name the top folder of a SuperBench checkout, or select the "
            "port that this source belongs to."
        )
    version = re.search(
        r"""__version__ *= *['"](.+?)['"]""", _code(tree / "superbench/__init__.py")
    )
    parser = _code(tree / MICRO / "hipblaslt_function.py")
    return Checkout(
        version=version[1] if version else DEFAULT.version,
        programs=tuple(name for name in DATA["programs"] if _builds_for_rocm(tree, name)),
        reads_hipblaslt=bool(parser) and not re.search(r"len\(fields\) *!= *23", parser),
        git_requirements={
            name: {"url": url, "ref": ref or "HEAD"}
            for name, url, ref in _GIT_REQUIREMENT.findall(_code(tree / "setup.py"))
        },
    )


def _builds_for_rocm(tree: Path, benchmark: str) -> bool:
    if benchmark == "gpu-stream":  # Its CMake file may have a branch for ROCm that cannot build.
        return "Platform.ROCM" in _code(tree / MICRO / "gpu_stream.py")
    return Path(tree, MICRO, DATA["programs"][benchmark][0], "CMakeLists.txt").exists()


def _code(path: Path) -> str:
    """Return a Python file without its comment lines, or nothing if there is no such file."""
    return re.sub(r"(?m)^[ \t]*#.*", "", read_log(path))
