"""Tells what code, data or library could not be loaded on a virtual GPU, and whose lack that is."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from rocmports.binary import matching
from rocmports.gpus.virtual import code_object
from rocmports.gpus.virtual.printed import NVIDIAS
from rocmports.gpus.virtual.trace import Trace
from rocmports.rocm import libraries, missing

_INSTALL = "Add it to the installation or the bundle."
_WITH_NO_PORT = "With no port, use --packages, install it, or add it to the bundle."
_KEPT_USED = "If --keep-used dropped it, name this command with --keep-for."
_OTHER_RELEASE = "Use another release; `rocm-ports rocm.list` shows the targets that are known."
_MISSING = "the library {0} is missing. {remedy}"
_NO_SYMBOL = (
    "{0} needs the symbol {1}, which no library has. Use the libraries that it was built with."
)
_UNDEFINED = r"(?:\S{0,500}/)?([^\s/]{1,255}): undefined symbol: ([^\s,]{1,200})"
_NO_KERNEL_DATA = r"(?:Cannot read|Could not load) \"?(\S{0,500}Tensile[^\s:\"]{0,500})"
_COMPILER_ERROR = re.compile(r":\d+:\d+: ((?:fatal )?error: .{1,200})")
_FATAL = {
    _NO_KERNEL_DATA: (
        "a library could not read its kernel files for {gfx}: {0}. "
        "Use a ROCm that has this target, or add the file to the bundle."
    ),
    rf"error while loading shared libraries: (?!{NVIDIAS})([^\s:]+)": _MISSING,
    f"symbol lookup error: {_UNDEFINED}": _NO_SYMBOL,
    r"errors? generated when compiling for gfx": (
        "a kernel could not be compiled for {gfx} while it ran{compiler_said}. "
        "Check that this ROCm's compiler and headers are installed, and work."
    ),
    r"Cannot find Symbol with name: (\S{1,200})": (
        "it needs the kernel {0}, which the code for {gfx} lacks. " + _KEPT_USED
    ),
    r"^checker: (/.*)": "a file of the bundle does not load: {0}. Make the bundle again.",
}
"""What the loader and ROCm's libraries print when something is missing, and what it means."""
COMPLAINTS = (*_FATAL, _COMPILER_ERROR.pattern)
_OF_OPTIONAL_LIBRARIES = {
    r"^\w+Error: ([^\s:]+): cannot open shared object file": _MISSING,
    rf"^\w+Error: {_UNDEFINED}": _NO_SYMBOL,
    r"version `(GLIBC[^']{0,40})' not found": (
        "it needs {0}, which this system lacks. Pass --rocm with the release that built it."
    ),
}
"""The same, for what a program may also print as a notice, and then do without."""
_MATHS_LIBRARY = re.compile(
    r"lib(?:(?:hip|roc)(?:blas|fft|rand|solver|sparse)(?:lt)?|MIOpen)(?=\.so)"
)
"""Programs look for many libraries that they can do without, but for these only to use them."""
_GPU_FILE = re.compile(r"(.+?)(?:[-_]xnack[+-]?)?\.(?:(co|hsaco|kpack)|dat|yaml)(?:\.zlib)?")
_INDEX = re.compile(r"TensileLibrary(_lazy|\.|_gfx)")


def meaning_of(last_words: str) -> str:
    """Return the cause and the remedy, if a program stopped with a complaint of the loader's."""
    for pattern, meaning in _OF_OPTIONAL_LIBRARIES.items():
        if found := re.search(pattern, last_words):
            return meaning.format(*found.groups(), remedy=_remedy([found[1]]))
    return ""


def _remedy(sonames: Sequence[str]) -> str:
    """Return what brings these libraries, and which releases have none."""
    if not (known := list(dict.fromkeys(filter(None, map(libraries.by_soname, sonames))))):
        return _INSTALL
    names = ", ".join(f"`{library.name}`" for library in known)
    sentences = [missing.IN_A_PORT.format(names), _WITH_NO_PORT]
    for library in known:
        if keys := [key for key, packages in library.packages.items() if not packages]:
            releases = ", ".join("Debian's releases" if key == "debian" else key for key in keys)
            sentences.append(f"There is no {library.title} in {releases}.")
    return " ".join(sentences)


def foreign_code(trace: Trace) -> str:
    """Return what is wrong, if a GPU was given kernels in another family's instructions."""
    for gfx, machine in trace.machines:
        target = code_object.TARGET_OF_MACHINE.get(machine, gfx)
        families = ((name, *members) for name, members in matching.GENERIC.items())
        if target != gfx and not any({target, gfx} <= {*family} for family in families):
            return (
                f"{gfx} was given code for {target}, whose instructions it cannot run. "
                f"Leave out HSA_OVERRIDE_GFX_VERSION, and build for {gfx}."
            )
    return ""


@dataclass(frozen=True, kw_only=True)
class Loading:
    """What a command's processes tried to load."""

    gfx: str
    trace: Trace
    printed: str
    targets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By path, the targets of each file that it used and that has GPU code."""
    is_the_releases: Callable[[str], bool] = lambda path: False
    """Tells whether a file belongs to the installed ROCm, and not to the program or its bundle."""

    def failure(self) -> str:
        """Return what could not be loaded, if anything, and the remedy."""
        own = [path for path in self.targets if not self.is_the_releases(path)]
        suspects = [path for path in own if path in self._failed_files()]
        if self.trace.opened and not self.trace.launches:  # It may have died while it loaded.
            suspects += [] if self.lack_of_release() else own
        if lack := next(self._lacking_code(suspects), ""):
            return f"{lack} Build it for {self.gfx} too."
        return (
            next(self._code_in_vain(), "")
            or self.lack_of_release()
            or self._complaint()
            or self._absent_file()
            or self._load_error()
        )

    def lack_of_release(self) -> str:
        """Return what ROCm itself was seen to lack for this GPU, unless the program does too."""
        failed = self._failed_files()
        if any(self._lacking_code([path for path in failed if not self.is_the_releases(path)])):
            return ""
        if lack := next(self._lacking_code([p for p in failed if self.is_the_releases(p)]), ""):
            return f"this ROCm's {lack} {_OTHER_RELEASE}"
        data = re.search(_NO_KERNEL_DATA, self.printed)
        if data and self.is_the_releases(data[1]):
            folder = PurePosixPath(data[1]).parent
            return f"this ROCm has no kernel files for {self.gfx} in {folder}. {_OTHER_RELEASE}"
        runtimes = filter(self.is_the_releases, self.trace.files)
        return next(self._generic_code(list(runtimes)), "")

    def absent_libraries(self) -> str:
        """Name the maths libraries that were opened by name and never found, with the remedy."""

        def by_stem(paths: Sequence[str]) -> dict[str, str]:
            names = (PurePosixPath(path).name for path in paths)
            return {found[0]: name for name in names if (found := _MATHS_LIBRARY.match(name))}

        loaded = by_stem(self.trace.files)
        absent = [name for stem, name in by_stem(self.trace.missed).items() if stem not in loaded]
        if not absent:
            return ""
        return f"It could not find {', '.join(absent)}. {_remedy(absent)}"

    def _failed_files(self) -> list[str]:
        failed = {error.rpartition(" (")[0] for error in self.trace.load_errors}
        return [path for path in self.targets if path in failed]

    def _serving(self, path: str) -> list[str]:
        return [target for target in self.targets[path] if matching.serves(target, self.gfx)]

    def _lacking_code(self, paths: Sequence[str]) -> Iterator[str]:
        for path in paths:
            if not self._serving(path):
                name, targets = PurePosixPath(path).name, ", ".join(self.targets[path])
                yield f"{name} has code for {targets}, and none for {self.gfx}."

    def _code_in_vain(self) -> Iterator[str]:
        """Explain each file that has code for this processor, which the runtime would not take."""
        for path in self._failed_files():
            serving = self._serving(path)
            if serving and not matching.every_mode(serving):
                is_on = any("xnack+" in target for target in serving)
                is_off = any("xnack-" in target for target in serving)
                switch = f"Pass --env HSA_XNACK={is_on:d}, or b" if is_on != is_off else "B"
                yield (
                    f"{PurePosixPath(path).name} has code for {', '.join(serving)} only, and the "
                    f"GPU runs in another mode. {switch}uild it for {self.gfx} with no mode."
                )
        yield from self._generic_code(self.trace.files)

    def _generic_code(self, libraries: Sequence[str]) -> Iterator[str]:
        for library in map(PurePosixPath, libraries):
            runtime = ".".join(library.name.split(".")[:3])
            if self.gfx in matching.NOT_GENERIC_IN.get(runtime, ()):
                for serving in map(self._serving, self._failed_files()):
                    if serving and all("-generic" in target for target in serving):
                        yield (
                            f"this ROCm's runtime does not run {serving[0]} code on {self.gfx}. "
                            f"Use ROCm 7.2 or later, or build for {self.gfx} itself."
                        )

    def _complaint(self) -> str:
        for pattern, meaning in _FATAL.items():
            if found := re.search(pattern, self.printed, re.M):
                error = _COMPILER_ERROR.search(self.printed)
                said = f" ({error[1]})" if error else ""
                parts = found.groups()
                return meaning.format(
                    *parts, gfx=self.gfx, compiler_said=said, remedy=_remedy(parts)
                )
        return ""

    def _absent_file(self) -> str:
        """Name a kernel file that was looked for, and neither found nor made under any name."""

        def stem(path: str) -> str:
            """Tensile's code and its description share a name, and neither replaces the other."""
            found = _GPU_FILE.fullmatch(PurePosixPath(path).name)
            return f"{found[1]} {'code' if found[2] else 'data'}" if found else ""

        present = {"", *map(stem, [*self.trace.files, *self.trace.made])}
        # An index has several names, and its library speaks up if it finds none of them.
        wanted = (path for path in self.trace.missed if not _INDEX.match(PurePosixPath(path).name))
        if not (absent := [path for path in wanted if stem(path) not in present]):
            return ""
        path = min(absent, key=len)
        return f"a library looked for {path}, which is not there. {_INSTALL} {_KEPT_USED}"

    def _load_error(self) -> str:
        if not self.trace.load_errors:
            return ""
        return (
            f"the runtime could not load code for {self.gfx}: {self.trace.load_errors[0]}. "
            "Check the file with `rocm-ports bundle.audit`."
        )
