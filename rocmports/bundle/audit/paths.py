"""The audit of anyone's file, folder, tarball, zip or wheel, with no GPU and no engine."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from rocmports.archive.extract import extract, is_archive, names_in_zip
from rocmports.binary import elf, matching, pe
from rocmports.bundle.audit import builds, checks, fallback, files, release, windows
from rocmports.bundle.audit.findings import CODE, FILES, LIBRARIES, LINKS, NO_CODE, Finding, some
from rocmports.bundle.audit.report import Demands, Report
from rocmports.bundle.contents import binary, closure, manifest, requirements
from rocmports.bundle.contents.binary import Binary
from rocmports.errors import BadInput, Failed
from rocmports.system.operating import native
from rocmports.system.root import Root, rooted

_TOP = PurePosixPath("/")


@dataclass(frozen=True)
class _Tree:
    """All files of the folder or archive, each read once."""

    root: Root
    loaded: Mapping[PurePosixPath, Binary | None]
    damaged: Mapping[PurePosixPath, Finding]
    from_zip: bool


def audit_each(paths: Sequence[Path], demands: Demands) -> dict[Path, Report]:
    """Of several files, one that cannot be read fails, and the others still get their verdicts."""
    reports = {}
    for path in paths:
        try:
            reports[path] = audit(path, demands)
        except BadInput as error:
            if len(paths) == 1:
                raise
            reports[path] = Report(demands.gpus, [], [Finding(FILES, str(error))])
    return reports


def audit(path: Path, demands: Demands) -> Report:
    """Files are named from the top of the folder or archive, and a lone file by its path."""
    if path.is_dir():
        return _audit_folder(path, demands)
    try:
        item = binary.load(Root(), PurePosixPath(rooted(path.resolve())))
    except Failed as error:
        return Report(demands.gpus, [], [Finding(CODE, str(error))])
    return _audit_binary(Root(), item, demands) if item else _audit_archive(path, demands)


def _audit_binary(root: Root, item: Binary, demands: Demands) -> Report:
    report = Report(demands.gpus or demands.default, [item])
    report.check(root, demands, closed=demands.self_contained, alone=True)
    report.look_at_kernels(root, demands)
    report.findings += builds.native_flags(builds.cmake_folders(root, [item]))
    if demands.self_contained and item.is_for_windows:
        lacked = closure.resolve_dlls(root, [item], [item.path.parent]).missing
        report.findings += checks.missing(lacked, "Put it in the same folder.")
    elif demands.self_contained:
        report.findings += checks.missing(closure.resolve(root, [item], closure.Search()).missing)
    return report


def _audit_archive(path: Path, demands: Demands) -> Report:
    if not path.is_file() or not is_archive(path):
        raise BadInput(
            f"{path} is not a 64-bit ELF file, PE file, tarball, zip or wheel. Check the path."
        )
    with tempfile.TemporaryDirectory(prefix="rocm-ports-audit-") as scratch:
        extract(path, Path(scratch), outward_links=True)
        report = _audit_folder(Path(scratch), demands, from_zip=bool(names_in_zip(path)))
    report.packed = path.stat().st_size
    if tags := requirements.wheel_tags(path.name):
        oldest = min(tags, key=tags.__getitem__)
        report.findings += checks.glibc(report.binaries, tags[oldest], oldest)
    return report


def _audit_folder(folder: Path, demands: Demands, *, from_zip: bool = False) -> Report:
    """Hold each bundle in the folder to its own manifest, and then look at the other files."""
    root = Root(folder, relative=True)
    paths = [_TOP / name for name in root.walk(_TOP)]
    manifests = (path for path in paths if path.name == manifest.MANIFEST)
    bundles = {
        each.parent: manifest.read(root.open(each.parent), root.show(each)) for each in manifests
    }
    homes = sorted((home for home in bundles if bundles[home]), reverse=True)  # Innermost first.
    parts: dict[PurePosixPath | None, list[PurePosixPath]] = {home: [] for home in (*homes, None)}
    for path in paths:
        parts[next((home for home in homes if path.is_relative_to(home)), None)].append(path)
    regular = [path for path in paths if not root.host(path).is_symlink()]
    tree = _Tree(root, *_load(root, regular), from_zip)

    *reports, rest = (
        _audit_part(tree, own, home or _TOP, bundles[home] if home else None, demands)
        for home, own in parts.items()
    )
    if reports:
        rest.findings = [finding for finding in rest.findings if finding != NO_CODE]
        rest.gpus = rest.gpus if rest.with_gpu_code else ()
    report = Report.joined([*reports, rest])
    report.look_at_kernels(root, demands)
    report.findings += builds.native_flags(builds.cmake_folders(root, report.binaries))
    tops = root.names(_TOP)
    top = _TOP / tops[0] if len(tops) == 1 and root.open(tops[0]).is_dir() else _TOP
    report.largest = requirements.size_breakdown(
        {path.relative_to(top): _on_disk(root.host(path), not from_zip) for path in regular},
        {path.relative_to(top) for path in _data(tree.loaded) if path.is_relative_to(top)},
    )
    return report


def _load(
    root: Root, paths: Sequence[PurePosixPath]
) -> tuple[dict[PurePosixPath, Binary | None], dict[PurePosixPath, Finding]]:
    """Return what each file is, and the damaged ones. Kernel data is checked with its library."""
    loaded, damaged = {}, {}
    for path in paths:
        try:
            loaded[path] = binary.load(root, path)
        except Failed as error:
            damaged[path] = Finding(CODE, str(error))
    data = _data(loaded)
    return (
        {path: item for path, item in loaded.items() if data.isdisjoint(path.parents)},
        {path: found for path, found in damaged.items() if data.isdisjoint(path.parents)},
    )


def _data(loaded: Mapping[PurePosixPath, Binary | None]) -> set[PurePosixPath]:
    return {item.data.path for item in loaded.values() if item and item.data}


def _audit_part(
    tree: _Tree,
    paths: Sequence[PurePosixPath],
    home: PurePosixPath,
    described: manifest.Manifest | None,
    demands: Demands,
) -> Report:
    """Audit the bundle in `home`, or if there is no manifest, the files outside any bundle."""
    root = tree.root
    report = Report(demands.gpus or (described.targets if described else demands.default))
    if described and files.turn_xnack_on(root, home, described):
        report.gpus = [*map(matching.with_xnack, report.gpus)]
    report.kept_used = described.keep_used if described else None
    closed = demands.self_contained or bool(described and described.self_contained)
    held = {path: tree.loaded[path] for path in paths if path in tree.loaded}
    loaded, faults = fallback.set_apart(root, home, described, held)
    report.findings += faults
    report.to_link = fallback.to_link(home, described, held)
    report.findings += (tree.damaged[path] for path in paths if path in tree.damaged)
    report.binaries = [item for item in loaded.values() if item]
    report.findings += files.impostors(root, loaded)
    report.findings += files.misnamed(root, paths, loaded)
    report.check(root, demands, closed=closed)
    if described:
        report.findings += release.runtime(report.binaries, described.rocm_version)
    if report.kept_used:
        report.findings.append(Finding(CODE, report.kept_used.warning, fails=False))
    if described and not described.gpu_code:  # It compiles its kernels as it runs, or has none.
        report.findings = [finding for finding in report.findings if finding != NO_CODE]

    for link in (path for path in paths if root.host(path).is_symlink()):
        if not _leads_inside(root.host(link), root.open(home)):
            message = f"the link {root.show(link)} leads to {root.host(link).readlink()}"
            place = "in the bundle" if described else "there"
            report.findings.append(Finding(LINKS, f"{message}, which is not {place}."))
    if described and described.system == "windows":
        report.findings += windows.programs(described, home / "bin", report.binaries)
    elif described:
        report.findings += files.programs(root, home, described, loaded)
    if not described or described.system == "windows":
        report.findings += windows.libraries(root, report.binaries, closed)
    machines = {item.elf.machine for item in report.binaries}
    if tree.from_zip and pe.X86_64 in machines and elf.X86_64 not in machines:
        report.findings += windows.zip_members(root, paths)
    search = closure.Search([str(home / "lib")] if described else [])
    within_reach = loaded if described else tree.loaded  # Other files may use a bundle's libraries.
    report.findings += _libraries(root, report.binaries, within_reach, paths, search, closed)
    return report


def _libraries(
    root: Root,
    binaries: Sequence[Binary],
    within_reach: Mapping[PurePosixPath, Binary | None],
    paths: Sequence[PurePosixPath],
    search: closure.Search,
    closed: bool,
) -> Iterator[Finding]:
    """Yield what the loader would not find: what is absent, and what no search path leads to."""
    by_path = {x.path: x for x in within_reach.values() if x and x.elf.machine == elf.X86_64}
    own = [item for item in binaries if item.path in by_path]
    load = cache(lambda path: by_path.get(root.real(path)))
    needed = {name for item in own for name in item.elf.needed}
    # A library may rely on what its user has loaded, so those that nothing needs come first.
    starts = sorted(own, key=lambda item: item.elf.soname in needed)
    missing = closure.missing_for(starts, lambda item: closure.resolve(root, [item], search, load))
    named = {path: load(path) for path in paths if path.name in missing}
    present = {path.name for path, item in named.items() if item and item.elf.is_library}
    hidden = [] if search.first else sorted(present)
    absent = {name: users for name, users in missing.items() if name not in hidden}
    yield from checks.missing(absent) if closed else checks.from_outside(absent)
    if hidden:
        remedy = ", so it does not load. Link with -rpath '$ORIGIN/FOLDER'"
        message = f"no RUNPATH leads to {some(hidden)}"
        message += f"{remedy if closed else '; LD_LIBRARY_PATH must'}."
        yield Finding(LIBRARIES, message, closed)


def _leads_inside(link: Path, folder: Path) -> bool:
    end = Path(os.path.realpath(link))
    return end.is_relative_to(folder.resolve()) and end.exists()


def _on_disk(path: Path, has_holes: bool) -> int:
    """Return a file's size without its holes. A zip's files have none once a user unpacks them."""
    status = path.stat()
    return min(status.st_size, native.disk_used(status)) if has_holes else status.st_size
