"""Questions about libraries on the host, for ports that lay out their own."""

from pathlib import Path, PurePosixPath

from rocmports.binary import elf
from rocmports.binary.blob import opened
from rocmports.bundle.audit import checks
from rocmports.bundle.contents import binary, policy
from rocmports.plan.steps import Runtime
from rocmports.results.model import Verdict
from rocmports.system.root import Root


def needed_libraries(path: Path) -> tuple[str, ...]:
    """Return the names of the libraries that an ELF file asks the loader for."""
    with opened(path, path.name) as blob:
        facts = elf.read(blob)
    return tuple(facts.needed) if facts else ()


def is_rocm_library(name: str) -> bool:
    """Tell whether a file's name is that of one of ROCm's libraries, as a wheel may rename it."""
    return policy.stem(name) in policy.ROCM


def audit_libraries(
    tree: Path, targets: tuple[str, ...], kernels: tuple[str, ...], runtime: Runtime
) -> Verdict:
    """Check that the libraries in `tree`/lib have code, and `kernels`, for one of `targets`."""
    root = Root(tree, relative=True)
    paths = dict.fromkeys(root.real(f"/lib/{name}") for name in root.names(PurePosixPath("/lib")))
    found = [item for path in paths if (item := binary.load(root, path))]
    each = (
        [
            *checks.any_code(found),
            *checks.code(found, [gfx]),
            *checks.kernels(root, found, [gfx], kernels),
        ]
        for gfx in targets
    )
    findings = min(each, key=lambda findings: any(finding.fails for finding in findings))
    cases = list(checks.cases([checks.CODE, *(f"kernel {text}" for text in kernels)], findings))
    for case in cases:
        runtime.say(f"{case.name}: {case.message or 'present'}")
    return Verdict(cases=cases)
