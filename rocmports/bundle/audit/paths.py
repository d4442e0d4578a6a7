"""The audit of anyone's file, folder, tarball, zip or wheel, with no GPU and no engine."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from rocmports.bundle.audit import checks
from rocmports.bundle.audit.checks import Finding
from rocmports.bundle.audit.report import Demands, Report
from rocmports.bundle.contents import binary
from rocmports.errors import BadInput, Failed
from rocmports.system.root import Root, rooted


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
        from rocmports.bundle.audit import tree

        return tree.audit(path, demands)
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
