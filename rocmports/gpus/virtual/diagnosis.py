"""Tells from a rehearsal's trace and output whether the program failed, and why."""

import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from rocmports.gpus.virtual.driver import OnWrongResults
from rocmports.gpus.virtual.trace import Trace
from rocmports.system import streams
from rocmports.system.process import NOT_STARTED
from rocmports.text import MIB

_INSTALL = "Add it to the installation or the bundle."
_KEPT_USED = "If --keep-used dropped it, name this command with --keep-for."
_MISSING = "the library {0} is missing. " + _INSTALL
_COULD_NOT_LOAD = {
    r"(?:Cannot read|Could not load) \"?(\S{0,500}Tensile[^\s:\"]{0,500})": (
        "a library could not read its kernel data for {gfx}: {0}. "
        "Use a ROCm that has this target, or add the file to the bundle."
    ),
    r"error while loading shared libraries: ([^\s:]+)": _MISSING,
    r"^\w+Error: ([^\s:]+): cannot open shared object file": _MISSING,
    r"(?:symbol lookup error|^\w+Error): "
    r"(?:\S{0,500}/)?([^\s/]{1,255}): undefined symbol: ([^\s,]{1,200})": (
        "{0} needs the symbol {1}, which no library has. Use the libraries that it was built with."
    ),
    r"errors? generated when compiling for gfx": (
        "a kernel could not be compiled for {gfx} while it ran{compiler_said}. "
        "Check that this ROCm's compiler and headers are installed, and work."
    ),
    r"version `(GLIBC[^']{0,40})' not found": (
        "it needs {0}, which this system lacks. Pass --rocm with the release that built it."
    ),
    r"Cannot find Symbol with name: (\S{1,200})": (
        "it needs the kernel {0}, which the code for {gfx} lacks. " + _KEPT_USED
    ),
    r"^checker: (/.*)": "a file of the bundle does not load: {0}. Make the bundle again.",
}
"""What the loader and ROCm's libraries print when something is missing, and what it means."""
_EXPLANATIONS = (
    r"Ignoring visible gpu device.*",
    r"Cannot dlopen some GPU libraries",
    r"(?i)Could not load dynamic library.*",
    r"^.*no covered GPU.*",
    r"(?i)^.*\b(?:\w*error|fatal|failed|cannot|could not|no such file|not found)\b.*",
)
"""Lines that may say why a program stopped or left the GPU alone, the most telling first."""
_HARMLESS = re.compile(r"amdgpu\.ids|NUMA node")
"""libdrm and TensorFlow complain if they lack a card's name or NUMA node, and carry on."""
_COMPILER_ERROR = re.compile(r":\d+:\d+: ((?:fatal )?error: .{1,200})")
_MATHS_LIBRARY = re.compile(
    r"lib(?:(?:hip|roc)(?:blas|fft|rand|solver|sparse)(?:lt)?|MIOpen)(?=\.so)"
)
"""Programs look for many libraries that they can do without, but for these only to use them."""
_SYSTEM = re.compile(r"(?:ld-linux|lib(?:c|dl|gcc_s|pthread|stdc\+\+)\.)")
_TWO_LLVMS = (
    "This ROCm's LLVM is a shared library, and binds to any LLVM that the program exports. "
    "Load it first with --env LD_PRELOAD={0}, or use AMD's build of ROCm."
)
_END = 4 * MIB
_GPU_FILE = re.compile(r"(.+?)(?:[-_]xnack[+-]?)?\.(?:(co|hsaco|kpack)|dat|yaml)(?:\.zlib)?")


def excerpt(log: Path, start: int = 0) -> str:
    """Return what `Ending` needs of a huge output: the first of each complaint, and the end."""
    end = max(start, log.stat().st_size - _END)
    complaints = [*_COULD_NOT_LOAD, _COMPILER_ERROR.pattern] if end > start else []
    searches = (
        streams.matches(re.compile(p, re.M), streams.pieces(log, start)) for p in complaints
    )
    first = [found[0] for search in searches for found in islice(search, 1)]
    return "\n".join([*first, "".join(streams.pieces(log, end))])


@dataclass(frozen=True, kw_only=True)
class Ending:
    """How a program on virtual GPUs ended."""

    gfx: str
    trace: Trace
    status: int | None
    """Its exit status, or None if it ran out of time."""
    printed: str
    """Its output, or an `excerpt` of that."""
    other_targets: Mapping[str, Sequence[str]]
    """The files that it loaded which have GPU code but none for `gfx`, with their targets."""
    on_wrong_results: OnWrongResults = "ignores"

    def failure(self) -> str:
        """Return what stopped the program and the remedy, or nothing if it was rehearsed."""
        return (
            self.load_failure()
            or self.crash()
            or self._time_out()
            or self._no_kernel()
            or self._gave_up()
        )

    def shortcoming(self) -> str:
        """Return how far a program got that did not fail, if it did not simply end well."""
        if self.status is None:
            return "rehearsed as far as it got: it waits for results, which never come"
        if self._crashes():
            return "rehearsed as far as it got: it aborts on wrong results"
        if self.status:
            return f"it then exited with status {self.status}"
        return ""

    def load_failure(self) -> str:
        """Return what code, data or library could not be loaded, if any, and the remedy."""
        went_wrong = self.trace.load_errors or self._crashes() or not self.trace.launches
        if self.other_targets and (self.trace.load_errors or (went_wrong and self.trace.opened)):
            name, targets = next(iter(self.other_targets.items()))
            return (
                f"{name} has code for {', '.join(targets)}, and none for {self.gfx}. "
                f"Build it for {self.gfx} too."
            )
        for pattern, meaning in _COULD_NOT_LOAD.items():
            if found := re.search(pattern, self.printed, re.M):
                error = _COMPILER_ERROR.search(self.printed)
                said = f" ({error[1]})" if error else ""
                return meaning.format(*found.groups(), gfx=self.gfx, compiler_said=said)
        if absent := self._absent_files():
            return f"a library looked for {absent[0]}, which is not there. {_INSTALL} {_KEPT_USED}"
        if self.trace.load_errors:
            return (
                f"the runtime could not load code for {self.gfx}: {self.trace.load_errors[0]}. "
                "Check the file with `rocm-ports bundle.audit`."
            )
        return ""

    def _absent_files(self) -> list[str]:
        """Return the kernel files that were looked for, and found under no name or folder."""

        def stem(path: str) -> str:
            """Tensile's code and its description share a name, and neither replaces the other."""
            found = _GPU_FILE.fullmatch(PurePosixPath(path).name)
            return f"{found[1]} {'code' if found[2] else 'data'}" if found else ""

        opened = set(map(stem, self.trace.files))
        # An index has several names, and its library speaks up if it finds none of them.
        wanted = (
            p
            for p in self.trace.missed
            if not re.match(r"TensileLibrary(_lazy|\.|_gfx)", PurePosixPath(p).name)
        )
        return sorted((path for path in wanted if stem(path) not in {"", *opened}), key=len)

    def _absent_libraries(self) -> str:
        """Name the maths libraries that were opened by name and never found, with the remedy."""

        def by_stem(paths: Sequence[str]) -> dict[str, str]:
            names = (PurePosixPath(path).name for path in paths)
            return {found[0]: name for name in names if (found := _MATHS_LIBRARY.match(name))}

        loaded = by_stem(self.trace.files)
        absent = [name for stem, name in by_stem(self.trace.missed).items() if stem not in loaded]
        if not absent:
            return ""
        return (
            f"It looked in vain for {', '.join(absent)}. Add what is missing to the installation "
            "or the bundle; a name that ends in .so may need the development package."
        )

    def _crashes(self) -> list[str]:
        if self.trace.crashes or not self.status or self.status - 128 not in signal.valid_signals():
            return self.trace.crashes
        return [signal.Signals(self.status - 128).name] if self.status < 128 + 32 else []

    def crash(self) -> str:
        """Return where a process crashed, if one did."""
        crashes, absent = self._crashes(), self._absent_libraries()
        if self.on_wrong_results == "aborts" and self.trace.launches and not absent:
            crashes = [crash for crash in crashes if "SIGABRT" not in crash]
        if not crashes:
            return ""
        names = (PurePosixPath(path).name for path in self.trace.crashed_in)
        libraries = [name for name in names if ".so" in name and not _SYSTEM.match(name)]
        where = f" in {', called from '.join(libraries[:3])}" if libraries else ""
        remedy = "See the log."
        if llvm := next((name for name in libraries if name.startswith("libLLVM")), ""):
            remedy = _TWO_LLVMS.format(llvm)
        elif absent:
            remedy = absent
        elif self.trace.launches and "SIGABRT" in crashes[0]:
            remedy = "If it aborts on wrong results, say so with on-wrong-results."
        return f"it crashed ({crashes[0]}{where}){self._explanation()}. {remedy}"

    def _time_out(self) -> str:
        if self.status is not None or (self.on_wrong_results == "waits" and self.trace.launches):
            return ""
        return (
            f"it ran out of time after {len(self.trace.launches)} launches. Raise --timeout or, "
            "if it waits for a kernel's results, say so with on-wrong-results."
        )

    def _no_kernel(self) -> str:
        if self.trace.launches:
            return ""
        if self.status in NOT_STARTED and not self.trace.opened:
            return f"it could not be started{self._explanation()}. Check the program's name."
        what = "launched no kernel of its own" if self.trace.opened else "never opened the GPU"
        status = f", and exited with status {self.status}" if self.status else ""
        remedy = self._absent_libraries() or (
            f"Check that it is built for ROCm, accepts {self.gfx}, and is given GPU work."
        )
        return f"it {what}{status}{self._explanation()}. {remedy}"

    def _gave_up(self) -> str:
        """Wrong results do not excuse the exit status of a program that lacked a library."""
        if not self.status or not (absent := self._absent_libraries()):
            return ""
        return f"it exited with status {self.status}{self._explanation()}. {absent}"

    def _explanation(self) -> str:
        lines = [line[:1000] for line in self.printed.splitlines()[-5000:]]
        lines = [line for line in lines if not _HARMLESS.search(line)]
        for pattern in _EXPLANATIONS:
            for line in reversed(lines):
                if found := re.search(pattern, line):
                    return f'; it said "{found[0].strip()[:400]}"'
        return ""
