"""The audit of anyone's file, folder, tarball or wheel, with no GPU and no engine."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from rocmports.bundle import binary, checks, closure, elf, manifest, matching, policy
from rocmports.bundle.binary import Binary
from rocmports.bundle.checks import Finding
from rocmports.bundle.extract import extract, is_archive
from rocmports.bundle.root import Root
from rocmports.errors import BadInput, Failed


@dataclass(frozen=True, kw_only=True)
class Demands:
    gpus: tuple[str, ...] = ()
    """With none, those of the manifest."""
    kernels: tuple[str, ...] = ()
    self_contained: bool = False
    glibc: tuple[int, ...] = ()


@dataclass
class Report:
    gpus: Sequence[str] = ()
    binaries: list[Binary] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not any(finding.fails for finding in self.findings)

    @property
    def holders(self) -> list[Binary]:
        return [item for item in self.binaries if item.has_code or item.data]

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "gfx": list(self.gpus),
            "glibc": checks.dotted(checks.floor(self.binaries)),
            "files": [
                {
                    "path": str(item),
                    "targets": item.targets,
                    "compressed": item.compressed,
                    "kernel_data": item.data and list(item.data.targets),
                }
                for item in self.holders
            ],
            "problems": [finding.message for finding in self.findings if finding.fails],
            "warnings": [finding.message for finding in self.findings if not finding.fails],
        }

    def as_text(self) -> str:
        lines = []
        for item in self.holders:
            lines += [str(item), f"  code: {' '.join(item.targets) or 'none'}"]
            lines += (
                [f"  kernel data: {' '.join(item.data.targets) or 'none'}"] if item.data else []
            )
        if floor := checks.floor(self.binaries):
            lines.append(f"Needs glibc {checks.dotted(floor)} or later.")
        for finding in sorted(self.findings, key=lambda finding: finding.fails):
            lines.append(f"{'error' if finding.fails else 'warning'}: {finding.message}")
        scope = (
            f" for {', '.join(self.gpus)}." if self.gpus else ". Name a GPU with --gfx to check it."
        )
        return "\n".join([*lines, f"The audit {'passed' if self.ok else 'failed'}{scope}"])


def audit(path: Path, demands: Demands) -> Report:
    """Files are named from the top of the folder or archive, and a lone file by its path."""
    if not path.is_dir() and not path.is_file():
        raise BadInput(f"{path} is not a file or a folder. Check the path.")
    if path.is_file() and not is_archive(path):
        return _audit_file(path, demands)
    with _unpacked(path) as folder:
        return _audit_folder(folder, demands)


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="rocm-ports-audit-") as scratch:
        extract(path, Path(scratch), outward_links=True)
        yield Path(scratch)


def _audit_file(path: Path, demands: Demands) -> Report:
    root = Root()
    try:
        item = binary.load(root, PurePosixPath(path.resolve()))
    except Failed as error:
        return Report(demands.gpus, [], [Finding(checks.CODE, str(error))])
    if not item:
        raise BadInput(f"{path} is not a 64-bit ELF file, tarball or wheel. Check the path.")
    report = Report(demands.gpus, [item])
    report.findings += _common(root, report, demands, demands.self_contained, alone=True)
    if demands.self_contained:
        lacking = closure.resolve(root, [item], closure.Search()).missing
        report.findings += checks.missing(lacking, "")
    return report


def _audit_folder(folder: Path, demands: Demands) -> Report:
    root, top = Root(folder, relative=True), PurePosixPath("/")
    tops = root.names(top)
    home = top / tops[0] if len(tops) == 1 else top
    described = manifest.read(root.open(home))
    report = Report(demands.gpus or described.get("targets", ()))
    closed = demands.self_contained or bool(described.get("self_contained"))
    paths = [top / name for name in root.walk(top)]
    links = [path for path in paths if root.host(path).is_symlink()]
    for path in sorted(set(paths) - set(links)):
        try:
            report.binaries += filter(None, [binary.load(root, path)])
        except Failed as error:
            report.findings.append(Finding(checks.CODE, str(error)))
    # A library's kernel files are checked as its data, and not one by one.
    data = {item.data.path for item in report.binaries if item.data}
    report.binaries = [item for item in report.binaries if data.isdisjoint(item.path.parents)]
    report.findings += _common(root, report, demands, closed)
    if described.get("gpu_code") is False:  # It compiles its kernels as it runs, or has none.
        report.findings = [finding for finding in report.findings if finding != checks.NO_CODE]

    dangling = [link for link in links if not _leads_inside(root.host(link), folder)]
    for link in dangling:
        message = f"the link {root.show(link)} leads to {root.host(link).readlink()}"
        report.findings.append(Finding("links", f"{message}, which is not there."))
    present = sorted(set(paths) - set(dangling))
    report.findings += _libraries(
        root, report.binaries, present, home if described else None, closed
    )
    return report


def _common(
    root: Root, report: Report, demands: Demands, closed: bool, *, alone: bool = False
) -> Iterator[Finding]:
    binaries, gpus = report.binaries, report.gpus
    if not report.findings:  # A damaged file may hold some.
        yield from checks.any_code(binaries)
    yield from checks.code(binaries, gpus)
    yield from checks.kernel_data(binaries, gpus, alone=alone)
    held = {target.partition(":")[0] for item in binaries for target in item.targets}
    yield from checks.kernels(root, binaries, gpus or matching.ordered(held), demands.kernels)
    yield from checks.one_rocm(binaries)
    yield from checks.search_paths(binaries, closed)
    yield from checks.glibc(binaries, demands.glibc)


def _libraries(
    root: Root,
    binaries: Sequence[Binary],
    paths: Sequence[PurePosixPath],
    home: PurePosixPath | None,
    closed: bool,
) -> Iterator[Finding]:
    """What is needed and absent, and what is present where no search path leads."""
    present, reachable = {path.name for path in paths}, set(paths)
    absent: dict[str, list[Binary]] = {}
    hidden: dict[str, list[Binary]] = {}
    for item in (item for item in binaries if item.elf.machine == elf.X86_64):
        own = [folder for search in item.elf.search for folder in search.folders]
        folders = [root.real(place) for place in closure.expanded(own, item.path.parent)]
        folders += [home / "lib"] if home else []
        opens = [name for name, essential in closure.loaded_by_name(root, item) if essential]
        for name in (*item.elf.needed, *opens):
            found = any(folder / name in reachable for folder in folders)
            if not found and policy.stem(name) not in policy.SYSTEM:
                (hidden if name in present and not home else absent).setdefault(name, []).append(
                    item
                )
    if closed:
        yield from checks.missing(absent, "")
    elif absent:
        message = f"these must come from outside: {', '.join(sorted(absent))}."
        yield Finding(checks.LIBRARIES, message, fails=False)
    if hidden:
        message = f"no RUNPATH leads to {checks.some(sorted(hidden))}; LD_LIBRARY_PATH must."
        yield Finding(checks.LIBRARIES, message, fails=False)


def _leads_inside(link: Path, folder: Path) -> bool:
    end = Path(os.path.realpath(link))
    return end.is_relative_to(folder.resolve()) and end.exists()
