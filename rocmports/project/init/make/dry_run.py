"""Reads what dry_run.sh keeps: the commands that make would run, and its variables and rules."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rocmports.text import read_text

SCRIPT = Path(__file__).with_suffix(".sh")
TARGET_FLAG = re.compile(r"--(?:offload-arch|amdgpu-target|cuda-gpu-arch)=(\S*)")
COMPILER = re.compile(r"(?:\w+-)*(?:\w*(?:cc|CC|cxx|\+\+|clang)|icp?[cx]|icpc|xlC)(?:[-_][\w.]+)?")
_FOR_HIP = re.compile(rf"(?<!\S)(?:-x ?hip|--hip-link|\S+\.hip|{TARGET_FLAG.pattern})(?!\S)")
_PROGRAM = re.compile(r"[\s(]*(?:(?:\w+=\S*|s?ccache|time|env|then|do)\s+)*(\S+)")
_VARIABLE = re.compile(
    r"(?m)^# (?:makefile \(from '.*', line (\d+)\)|default)\n([A-Za-z_]\w*) :?= ?(.*)$"
)
_RULE = re.compile(r"(?m)^(?<!# Not a target:\n)([^\s#:=%][^\s:=%]*)::?((?: [^\n=]*)?)$")


@dataclass(frozen=True)
class Compilation:
    """A command that compiles or links."""

    program: str
    text: str
    is_found: bool
    """Whether the program exists where the project is built."""

    @property
    def name(self) -> str:
        return PurePosixPath(self.program).name

    @property
    def is_hip(self) -> bool:
        return self.name == "hipcc" or bool(_FOR_HIP.search(self.text))

    @property
    def is_mpi(self) -> bool:
        """Whether the program is a wrapper that adds MPI, as Cray's CC does too."""
        return self.name.startswith("mpi") or self.name == "CC"

    @property
    def can_run(self) -> bool:
        knows_hip = self.is_mpi or "hipcc" in self.name or "clang" in self.name
        return self.is_found and (knows_hip or not self.is_hip)

    @property
    def targets(self) -> set[str]:
        return {name for flag in TARGET_FLAG.findall(self.text) for name in flag.split(",")}

    @property
    def output(self) -> str:
        return next(iter(re.findall(r"\s-o\s*(\S+)", self.text)), "")


@dataclass(frozen=True)
class DryRun:
    error: str
    """Why make stopped, if it did."""
    compilations: list[Compilation]
    variables: Mapping[str, str]
    """Those that a command line can replace, unexpanded and in the Makefile's order."""
    rules: Mapping[str, list[str]]
    """The prerequisites of each goal."""
    default_goal: str
    makefiles: list[str]
    folder: str
    """Where make ran."""


def read(prefix: Path) -> DryRun:
    def text(suffix: str) -> str:
        return read_text(prefix.with_suffix(suffix))

    # A make that another has called prints its database before its caller does.
    databases = text(".database")
    top = databases.rpartition("# Make data base")[2]

    def special(name: str) -> str:
        return next(iter(re.findall(rf"(?m)^{re.escape(name)} :?= *(.*)$", top)), "")

    found = sorted(_VARIABLE.findall(databases), key=lambda each: int(each[0] or 0))
    variables = {name: value.strip() for _, name, value in (*found, *_VARIABLE.findall(top))}
    rules = _RULE.findall(top.partition("\n# Files\n")[2])
    return DryRun(
        error=text(".errors").strip(),
        compilations=list(_compilations(text(".commands"), set(text(".unknown").split()))),
        variables={name: value for name, value in variables.items() if name != "MAKEFILE_LIST"},
        rules={goal: needs.split() for goal, needs in rules},
        default_goal=special(".DEFAULT_GOAL"),
        makefiles=special("MAKEFILE_LIST").split(),
        folder=special("CURDIR"),
    )


def _compilations(commands: str, unknown: set[str]) -> Iterator[Compilation]:
    for text in re.split(r"\n|&&|\|\||;", commands.replace("\\\n", " ")):
        if (start := _PROGRAM.match(text)) and COMPILER.fullmatch(PurePosixPath(start[1]).name):
            yield Compilation(start[1], text, is_found=start[1] not in unknown)
