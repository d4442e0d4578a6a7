"""The audit of anyone's file, folder, tarball, zip or wheel, with no GPU and no engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from rocmports.binary import matching
from rocmports.bundle.audit import checks
from rocmports.bundle.audit.checks import Finding
from rocmports.bundle.contents import binary, requirements, sizes
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.requirements import dotted, floor
from rocmports.errors import BadInput, Failed
from rocmports.system.root import Root, rooted


@dataclass(frozen=True, kw_only=True)
class Demands:
    gpus: tuple[str, ...] = ()
    """With none, those of the manifest, or else `default`."""
    default: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    self_contained: bool = False
    glibc: tuple[int, ...] = ()


@dataclass
class Report:
    gpus: Sequence[str] = ()
    binaries: list[Binary] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    sizes: list[Any] = field(default_factory=list)
    packed: int = 0
    """The size of the archive, if it is one."""
    kept_used: dict[str, Any] | None = None
    """What the manifest says of --keep-used."""

    @staticmethod
    def joined(parts: Sequence["Report"]) -> "Report":
        """Return one report for the parts of a folder."""
        return Report(
            list(dict.fromkeys(gfx for part in parts for gfx in part.gpus)),
            [item for part in parts for item in part.binaries],
            [finding for part in parts for finding in part.findings],
            kept_used=next((part.kept_used for part in parts if part.kept_used), None),
        )

    @property
    def ok(self) -> bool:
        return not any(finding.fails for finding in self.findings)

    @property
    def failed_gpus(self) -> list[str]:
        failed = {finding.gfx for finding in self.findings if finding.fails}
        return [gfx for gfx in self.gpus if gfx in failed or "" in failed]

    @property
    def holders(self) -> list[Binary]:
        return [item for item in self.binaries if item.has_code or item.data]

    def check(self, root: Root, demands: Demands, *, closed: bool, alone: bool = False) -> None:
        """Add what the binaries themselves show. `closed`: nothing may come from outside."""
        binaries, gpus = self.binaries, self.gpus
        kept = self.kept_used or {"dropped": []}
        dropped = [name for library in kept["dropped"] for name in library["kernel_files"]]
        # Kernel data is GPU code too, and a damaged file may have some.
        has_data = any(item.data and item.data.targets for item in binaries)
        self.findings += [
            *(() if self.findings or has_data else checks.any_code(binaries)),
            *checks.code(binaries, gpus),
            *(() if self.kept_used else checks.stand_ins(binaries)),
            *checks.kernel_data(binaries, gpus, alone=alone),
            *checks.kernel_files(root, binaries, gpus, dropped),
            *checks.one_rocm(binaries),
            *checks.search_paths(binaries, closed),
            *checks.glibc(binaries, demands.glibc),
        ]

    def look_for_kernels(self, root: Root, patterns: Sequence[str]) -> None:
        """With no GPU to check, each one that has code must have them."""
        names = (name.partition(":")[0] for item in self.binaries for name in item.targets)
        gpus = self.gpus or matching.ordered(names)
        self.findings += checks.kernels(root, self.binaries, gpus, patterns)

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "gfx": list(self.gpus),
            "failed_gfx": self.failed_gpus,
            "glibc": dotted(floor(self.binaries)),
            "libstdc++": dotted(floor(self.binaries, "GLIBCXX")),
            "rocm_major": requirements.rocm_major(self.binaries),
            "vc_redistributable": requirements.redistributable(self.binaries),
            "files": [
                {
                    "path": str(item),
                    "targets": item.targets,
                    "compressed": item.compressed,
                    "kernel_data": item.data and list(item.data.targets),
                }
                for item in self.holders
            ],
            "sizes": self.sizes,
            "keep_used": self.kept_used,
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
        lines += sizes.lines(self.sizes, self.packed)
        lines += filter(None, [requirements.sentence(self.binaries)])
        lines += map(str, sorted(self.findings, key=lambda finding: finding.fails))
        gpus = ", ".join(self.failed_gpus or self.gpus)
        scope = f" for {gpus}." if gpus else ". Name a GPU with --gfx to check it."
        return "\n".join([*lines, f"The audit {'passed' if self.ok else 'failed'}{scope}"])


def audit(path: Path, demands: Demands) -> Report:
    """Files are named from the top of the folder or archive, and a lone file by its path.

    Start-up is most of the time that a lone file takes, so the rest is imported when needed.
    """
    root = Root()
    try:
        item = binary.load(root, PurePosixPath(rooted(path.resolve())))
    except Failed as error:
        return Report(demands.gpus, [], [Finding(checks.CODE, str(error))])
    if not item:
        from rocmports.bundle.audit import tree as audit_tree

        return audit_tree.audit(path, demands)
    report = Report(demands.gpus or demands.default, [item])
    report.check(root, demands, closed=demands.self_contained, alone=True)
    report.look_for_kernels(root, demands.kernels)
    if demands.self_contained and item.is_for_windows:
        from rocmports.bundle.contents import dlls

        lacked = dlls.resolve(root, [item], [item.path.parent]).missing
        report.findings += checks.missing(lacked, "Put it in the same folder.")
    elif demands.self_contained:
        from rocmports.bundle.contents.closure import Search, resolve

        report.findings += checks.missing(resolve(root, [item], Search()).missing, "")
    return report


def audit_each(paths: Sequence[Path], demands: Demands) -> dict[Path, Report]:
    """Of several files, one that cannot be read fails, and the others still get their verdicts."""
    reports = {}
    for path in paths:
        try:
            reports[path] = audit(path, demands)
        except BadInput as error:
            if len(paths) == 1:
                raise
            reports[path] = Report(demands.gpus, [], [Finding(checks.FILES, str(error))])
    return reports


def as_json(reports: Mapping[Path, Report]) -> dict[str, Any]:
    """Return the one report, or else each under `audits`, beside what they add up to."""
    each = [{"path": str(path), **report.as_json()} for path, report in reports.items()]
    if len(each) == 1:
        return each[0]
    messages = {
        key: [f"{Path(one['path']).name}: {message}" for one in each for message in one[key]]
        for key in ("problems", "warnings")
    }
    files = [item for one in each for item in one["files"]]
    return {"ok": all(one["ok"] for one in each), "files": files, **messages, "audits": each}


def as_text(reports: Mapping[Path, Report]) -> str:
    if len(reports) == 1:
        return next(iter(reports.values())).as_text()
    parts = [f"== {path}\n{report.as_text()}" for path, report in reports.items()]
    failed = [path.name for path, report in reports.items() if not report.ok]
    summary = f"{len(failed)} of {len(reports)} failed: {', '.join(failed)}."
    return "\n\n".join([*parts, summary if failed else f"All {len(reports)} passed."])
