"""Writes gathered files as a self-contained bundle, with its licences, manifest and SBOM."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from rocmports import text
from rocmports.archive import writer
from rocmports.archive.writer import File, Member, Text
from rocmports.bundle.audit import checks, release
from rocmports.bundle.contents import fallback, licences, manifest, policy, requirements, serving
from rocmports.bundle.contents.binary import Binary
from rocmports.bundle.contents.gather import Gathered
from rocmports.bundle.contents.licences import Package
from rocmports.bundle.contents.manifest import Carried, KeptUsed, Label, Manifest
from rocmports.bundle.contents.requirements import dotted, floor
from rocmports.bundle.pack import unused
from rocmports.bundle.pack.layout import Layout
from rocmports.bundle.pack.layout_linux import LinuxLayout
from rocmports.bundle.pack.layout_windows import WindowsLayout
from rocmports.bundle.pack.thinning import Turn
from rocmports.errors import Failed
from rocmports.system import files

_NEEDS_UNZIP = (
    "Unpack it with unzip or bsdtar. Python's zipfile and many desktop tools lose its links and "
    "modes, and it does not run without them."
)


def pack(
    found: Gathered,
    label: Label,
    path: Path,
    cores: int,
    limit: int | None = None,
    say: Callable[[str], None] = lambda line: None,
    *,
    own_licences: Mapping[str, str] | None = None,
    usage: unused.Usage | None = None,
    turn: Turn | None = None,
) -> dict[str, Any]:
    """Write the archive, with its checksum, manifest and SBOM beside it, and describe it.

    `own_licences` has the texts of the source's licences, by their place. With `usage`, ROCm's
    libraries keep only the GPU code that it lists.
    """
    warnings = _check(found, label)
    turn = turn or Turn()
    dropped = unused.choose(found, usage, label.targets) if usage else {}
    kind = WindowsLayout if found.system == "windows" else LinuxLayout
    layout = kind(found, label, cores, dropped, turn)
    members = layout.members()
    warnings += layout.warnings
    for warning in warnings:
        say(f"warning: {warning}")

    packages = _add_licences(members, layout, own_licences or {})
    kept_used = unused.describe(usage, dropped) if usage else None
    named = {*found.programs, *found.plugins}
    asking = list(serving.as_the_machine_sees(layout.binaries, layout.fallback, named).values())
    described = _manifest(layout, asking, packages, warnings, kept_used)
    materials = manifest.bill_of_materials(label, packages)
    documents = {
        manifest.MANIFEST: described.as_text(),
        manifest.SBOM: json.dumps(materials, indent=2) + "\n",
    }
    _add_documents(members, documents)

    say(f"packing {len(members)} files for {', '.join(label.targets)}")
    inside = {f"{label.name}/{name}": member for name, member in layout.finished(members).items()}
    sha256 = writer.write(path, inside, cores, limit=limit, say=say, spool=turn.spool)
    for name, content in documents.items():
        files.write_text(Path(f"{path}.{name}"), content)
    size = path.stat().st_size
    say(f"{path}: {text.size(size)}")

    parts = layout.breakdown(has_holes=path.suffix != ".zip")
    summary = [
        *requirements.size_lines(parts, size),
        requirements.sentence(asking),
        _carries(described.carried),
        requirements.to_link(_to_link(layout)),
        *layout.warnings,
        _NEEDS_UNZIP if path.suffix == ".zip" and found.system != "windows" else "",
        kept_used.warning if kept_used else "",
    ]
    return {
        "path": str(path),
        "sha256": sha256,
        "size": size,
        "targets": list(label.targets),
        "glibc": described.glibc,
        **({"glibc_to_link": described.to_link["glibc"]} if described.to_link else {}),
        "sizes": parts,
        "summary": list(filter(None, summary)),
        "manifest": f"{path}.{manifest.MANIFEST}",
        "sbom": f"{path}.{manifest.SBOM}",
    }


def _check(found: Gathered, label: Label) -> list[str]:
    """Raise `Failed` if the bundle would not run. Otherwise return the audit's warnings."""
    findings = checks.before_packing(found, label.targets)
    if not any(finding.fails for finding in findings):
        findings += release.runtime(found.binaries, label.rocm_version)
    if problems := dict.fromkeys(finding.message for finding in findings if finding.fails):
        raise Failed("\n".join([*problems, f"So no bundle for {label.family} was made."]))
    if not any(item.has_code or item.stem in policy.RUNTIMES for item in found.binaries):
        raise Failed(
            "there is no GPU code, and nothing loads ROCm. Was it built with ROCm enabled?"
        )
    return [_without_folders(finding.message, found) for finding in findings]


def _add_licences(
    members: dict[str, Member], layout: Layout, own: Mapping[str, str]
) -> list[Package]:
    """Return the packages that the files came from, having added their licences and `own`."""
    found, carried, packages = layout.found, layout.fallback, list[Package]()
    sources = [(found.root, found.binaries), (carried.root, carried.binaries)]
    if carried.root is found.root:  # Finding the packages takes a walk through all of them.
        sources = [(found.root, [*found.binaries, *carried.binaries])]
    for root, binaries in sources:
        for package in licences.packages(root, (item.path for item in binaries), found.prefix):
            packages.append(package)
            for place, licence in package.licences.items():
                members.setdefault(f"share/licenses/{place}", File(root.host(licence)))
    if found.system == "windows":  # So that it does not matter where ROCm was unpacked.
        packages.sort(key=lambda package: package.name)
    for place, content in own.items():
        members.setdefault(f"share/licenses/{place}", Text(content))
    if own or any(place.startswith("share/licenses") for _, place in found.contents.data):
        for package in packages:
            package.is_own = not package.version and all(map(found.is_built, package.files))
    return packages


def _manifest(
    layout: Layout,
    asking: list[Binary],
    packages: list[Package],
    warnings: list[str],
    kept_used: KeptUsed | None,
) -> Manifest:
    found, label, libraries = layout.found, layout.label, _to_link(layout)
    tested = "audit: GPU code, kernel files and libraries for each target", *label.tested
    return Manifest(
        **vars(replace(label, tested=tested)),
        not_tested=("this archive had not run, on a GPU or without one, when it was written",),
        self_contained=True,
        gpu_code=any(item.has_code for item in found.binaries),
        programs=tuple(found.programs),
        plugins=tuple(found.plugins),
        glibc=dotted(floor(asking)),
        libstdcxx=dotted(floor(asking, "GLIBCXX")),
        processor=requirements.processor(asking),
        carried=dict(_carried(layout)),
        to_link=requirements.symbol_versions(libraries) if libraries else {},
        no_licence_found=tuple(sorted({item.name for item in packages if not item.is_licensed})),
        warnings=tuple(warnings),
        keep_used=kept_used,
        system=found.system,
        vc_redistributable=tuple(requirements.redistributable(found.binaries)),
        signatures_removed=tuple(layout.unsigned),
    )


def _to_link(layout: Layout) -> list[Binary]:
    """Return the libraries that it offers to users' programs, if they need more than its own."""
    offered = layout.found.contents.libraries or serving.in_lib(layout.data_binaries)
    return serving.in_lib(layout.binaries) if offered and layout.fallback.binaries else []


def _carried(layout: Layout) -> Iterator[tuple[str, Carried]]:
    for name, start, folder, libraries in (
        ("glibc", "GLIBC", fallback.GLIBC_FOLDER, layout.fallback.glibc),
        ("libstdc++", "GLIBCXX", fallback.CXX_FOLDER, layout.fallback.cxx),
    ):
        if libraries:
            needed = dotted(floor(layout.binaries.values(), start))
            yield name, Carried(needed=needed, files=[f"{folder}/{each}" for each in libraries])


def _carries(carried: Mapping[str, Carried]) -> str:
    names = " and ".join({"glibc": "a C library"}.get(name, "a C++ runtime") for name in carried)
    return names and (f"It carries {names}, for machines whose own copies are too old.")


def _add_documents(members: dict[str, Member], documents: Mapping[str, str]) -> None:
    folders = {str(folder) for place in members for folder in PurePosixPath(place).parents}
    if taken := members.keys() & {*folders, *documents}:
        raise Failed(f"the bundle already has {min(taken)}. Give the data another place.")
    members.update({name: Text(content) for name, content in documents.items()})


def _without_folders(message: str, found: Gathered) -> str:
    """Return a message that names files without the builder's folders."""
    for item in found.binaries:
        message = message.replace(str(item), item.path.name)
    return message
