"""Holds files to their ROCm release, and tells that release's lacks from a program's faults."""

import re
from collections.abc import Iterator, Sequence

from rocmports.bundle.audit.findings import ONE_ROCM, Finding, some
from rocmports.bundle.contents import policy, requirements
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.gather import Gathered
from rocmports.errors import Unsupported
from rocmports.rocm import installed

_HIP_OF_ROCM = {5: 5, 6: 6, 7: 7, 10: 7}
"""The major version of each ROCm's HIP runtime."""
_NAMED_AS_ROCMS = re.compile(r"(?i)(?:lib)?(?:roc|hip|migraphx|miopen)")


def runtime(binaries: Sequence[Binary], version: str) -> Iterator[Finding]:
    """The HIP runtime that they hold or need must be that of the ROCm of this version."""
    if not (stated := re.match(r"[1-9][0-9]?(?=\.|$)", version)):
        return
    wanted = _HIP_OF_ROCM.get(int(stated[0]))
    users: dict[str, list[Binary]] = {}
    for item in binaries:
        for name in (item.elf.soname, *item.elf.needed):
            major = requirements.hip_major(name)
            # A ROCm that is not in the table is newer than all that are.
            if major and (major != wanted if wanted else major < max(_HIP_OF_ROCM.values())):
                users.setdefault(name, []).extend([item] if name != item.elf.soname else [])
    for name, items in users.items():
        needed = f", which {some(items)} needs," if items else ""
        message = (
            f"{name}{needed} is the HIP runtime of another ROCm than {version}. "
            "Build against this release, or name the one that it was built with."
        )
        yield Finding(ONE_ROCM, message)


def excuse(found: Gathered, findings: Sequence[Finding]) -> None:
    """Raise `Unsupported` if all that fails is a lack in the release's own libraries."""
    lacks: dict[tuple[Binary, str], str] = {}
    for finding in (finding for finding in findings if finding.fails):
        if not (item := finding.lacking) or not _is_the_releases(found, item):
            return
        # The remedy after the first sentence is for those who build the file.
        lack = finding.message.replace(str(item), item.path.name).partition(". ")[0]
        lacks.setdefault((item, finding.gfx), lack.rstrip("."))
    if lacks:
        told = ". ".join(lacks.values())
        raise Unsupported(f"this ROCm release's {told}. Use another release or GPU.")


def _is_the_releases(found: Gathered, item: Binary) -> bool:
    """A distribution keeps ROCm among all its other libraries, so there the name must tell."""
    if not installed.is_among_libraries(found.root, found.prefix, item.path, item.elf.soname):
        return False
    if item.stem in policy.ROCM:
        return True
    is_named_so = not installed.is_distribution(found.prefix) or _NAMED_AS_ROCMS.match(item.stem)
    return item not in found.own and bool(is_named_so)
