"""What the audit's checks yield, and the names of those checks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rocmports.binary import matching
from rocmports.bundle.contents.binary import Binary

CODE, DATA, LIBRARIES, ONE_ROCM = "gpu-code", "kernel-data", "libraries", "one-rocm"
SEARCH_PATHS, LINKS, FILES, GLIBC = "search-paths", "links", "files", "glibc"
STACK, PROCESSOR = "stack", "processor"
EVERY = (CODE, DATA, LIBRARIES, ONE_ROCM, SEARCH_PATHS, LINKS, FILES, GLIBC, STACK, PROCESSOR)


@dataclass(frozen=True)
class Finding:
    check: str
    message: str
    fails: bool = True
    gfx: str = ""
    """The one target that it concerns, if it does not concern all."""
    lacking: Binary | None = None
    """The file that is sound, and was built without what is needed here."""

    def __str__(self) -> str:
        return f"{'error' if self.fails else 'warning'}: {self.message}"


NO_CODE = Finding(CODE, "there is no GPU code at all. Was it built with ROCm enabled?")


def some(items: Sequence[object]) -> str:
    first = ", ".join(map(str, items[:3]))
    return f"{first} and {len(items) - 3} more" if len(items) > 3 else first


def has(targets: Iterable[str]) -> str:
    return "it has " + (", ".join(matching.ordered(targets)) or "none")
