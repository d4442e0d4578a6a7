"""What an audit is asked for, and what it found, as JSON and as text."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rocmports.binary import matching
from rocmports.bundle.audit import checks, gpu_code, kernels, machines
from rocmports.bundle.audit.builds import CheckedIn
from rocmports.bundle.audit.findings import Finding
from rocmports.bundle.contents import requirements
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.manifest import KeptUsed
from rocmports.system.root import Root


@dataclass(frozen=True, kw_only=True)
class Demands:
    gpus: tuple[str, ...] = ()
    """The targets to check, each perhaps with its modes. If empty, those of the manifest are
    checked, or else `default`."""
    default: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    self_contained: bool = False
    glibc: tuple[int, ...] = ()
    checked_in: CheckedIn = field(default_factory=CheckedIn)
    """For a build's product, the files that came with its source."""


@dataclass
class Report:
    gpus: Sequence[str] = ()
    binaries: list[Binary] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    largest: list[requirements.Part] = field(default_factory=list)
    packed: int = 0
    """The size of the archive, if it is one."""
    kept_used: KeptUsed | None = None
    """What the manifest says of --keep-used."""
    traps: kernels.Traps = field(default_factory=dict)
    to_link: list[Binary] = field(default_factory=list)
    """The libraries of a bundle of programs, as users' own programs get them."""

    @staticmethod
    def joined(parts: Sequence["Report"]) -> "Report":
        """Return one report for the parts of a folder."""
        return Report(
            list(dict.fromkeys(gfx for part in parts for gfx in part.gpus)),
            [item for part in parts for item in part.binaries],
            [finding for part in parts for finding in part.findings],
            kept_used=next((part.kept_used for part in parts if part.kept_used), None),
            to_link=[item for part in parts for item in part.to_link],
        )

    @property
    def ok(self) -> bool:
        return not any(finding.fails for finding in self.findings)

    @property
    def processors(self) -> list[str]:
        """The targets that were checked, without their modes."""
        return list(dict.fromkeys(map(matching.processor, self.gpus)))

    @property
    def failed_gpus(self) -> list[str]:
        failed = {finding.gfx for finding in self.findings if finding.fails}
        return [gfx for gfx in self.processors if gfx in failed or "" in failed]

    @property
    def with_gpu_code(self) -> list[Binary]:
        return [item for item in self.binaries if item.has_code or item.data]

    def check(self, root: Root, demands: Demands, *, closed: bool, alone: bool = False) -> None:
        """Check the binaries. If `closed`, they must load nothing from outside."""
        binaries, gpus = self.binaries, self.processors
        dropped = self.kept_used.kernel_files if self.kept_used else []
        # Kernel data is GPU code too, and a damaged file may have some.
        has_data = any(item.data and item.data.targets for item in binaries)
        copies = demands.checked_in.among(binaries)
        self.findings += [
            *(() if self.findings or has_data else gpu_code.any_code(binaries, copies)),
            *gpu_code.coverage(binaries, self.gpus),
            *(() if self.kept_used else gpu_code.stand_ins(binaries)),
            *checks.kernel_data(binaries, gpus, alone=alone),
            *checks.kernel_files(root, binaries, gpus, dropped),
            *checks.one_rocm(binaries),
            *checks.search_paths(binaries, closed),
            *checks.glibc({x.path: x for x in (*binaries, *self.to_link)}.values(), demands.glibc),
            *machines.check(binaries),
        ]

    def look_at_kernels(self, root: Root, demands: Demands) -> None:
        """Check the kernels of the wanted targets. With none, patterns are for all targets."""
        gpus = self.gpus
        if demands.kernels and not gpus:
            gpus = matching.ordered(name for item in self.binaries for name in item.targets)
        copies = demands.checked_in.among(self.binaries)
        made = [item for item in self.binaries if item not in copies]
        findings, self.traps = kernels.check(root, made, gpus, demands.kernels)
        self.findings += findings

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "gfx": self.processors,
            "failed_gfx": self.failed_gpus,
            **requirements.symbol_versions(self.binaries),
            "to_link": requirements.symbol_versions(self.to_link) if self.to_link else None,
            "processor": requirements.processor(self.binaries),
            "rocm_major": requirements.rocm_major(self.binaries),
            "vc_redistributable": requirements.redistributable(self.binaries),
            "files": [
                {
                    "path": str(item),
                    "targets": item.targets,
                    "compressed": item.compressed,
                    "kernel_data": item.data and list(item.data.targets),
                    "trapping_kernels": self.traps.get(item, {}),
                }
                for item in self.with_gpu_code
            ],
            "sizes": self.largest,
            "keep_used": self.kept_used and asdict(self.kept_used),
            "problems": [finding.message for finding in self.findings if finding.fails],
            "warnings": [finding.message for finding in self.findings if not finding.fails],
        }

    def as_text(self) -> str:
        lines = []
        for item in self.with_gpu_code:
            lines += [str(item), f"  code: {' '.join(item.targets) or 'none'}"]
            if item.data:
                lines.append(f"  kernel files: {' '.join(item.data.targets) or 'none'}")
        lines += requirements.size_lines(self.largest, self.packed)
        lines += filter(
            None, [requirements.sentence(self.binaries), requirements.to_link(self.to_link)]
        )
        lines += map(str, sorted(self.findings, key=lambda finding: finding.fails))
        gpus = ", ".join(self.failed_gpus or self.processors)
        scope = f" for {gpus}." if gpus else ". Name a GPU with --gfx to check it."
        return "\n".join([*lines, f"The audit {'passed' if self.ok else 'failed'}{scope}"])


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
