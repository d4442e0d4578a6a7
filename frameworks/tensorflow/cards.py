"""The cards that TensorFlow and XLA accept. They ignore any other, whatever they were built for."""

import re
from collections.abc import Iterable

from rocmports.api import Infra, Unsupported

HEADERS = ("stream_executor/rocm/rocm_compute_capability.h", "stream_executor/device_description.h")
"""How the paths of the headers with the list end, in a checkout and in a wheel."""
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_LIST = re.compile(
    r"(?:kSupportedGfxVersions\s*(?:\[\w*\])?\s*=?|supported_gfx_versions\(\)[\s\w]*\{\s*return)"
    r'\s*\{((?:"[^"]*"|[\s,])*)\}'
)


def accepted(header: str) -> list[str]:
    """Return a header's list, or nothing if it has none.

    As in C++, literals with no comma between them are one. That is why 2.14 ignores gfx1030.
    """
    found = _LIST.search(_COMMENT.sub("", header))
    items = (
        ("".join(re.findall('"([^"]*)"', item)) for item in found[1].split(",")) if found else ()
    )
    return list(filter(None, items))


def require(gfx: str, headers: Iterable[str], what: str, gpu_policy: str) -> None:
    """Refuse a target that the first list in the texts of `headers` lacks.

    A run that requires a GPU must not pass on its CPU suites alone, so for it that is `infra`.
    """
    cards = next(filter(None, map(accepted, headers)), [gfx])
    if gfx not in cards:
        raise (Infra if gpu_policy == "required" else Unsupported)(
            f"{what} ignores {gfx}; it accepts {', '.join(cards)}. "
            "Choose one with --gfx, or pass --insist"
        )
