"""The steps with which a port audits what it built, packs it, and unpacks the archive again."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rocmports import __version__, files
from rocmports.bundle import checks, manifest, options
from rocmports.bundle import pack as packing
from rocmports.bundle.extract import extract
from rocmports.bundle.gather import Contents, Gathered, gather
from rocmports.errors import BadInput
from rocmports.plan.job import Job
from rocmports.plan.steps import Arg, Call, Runtime, Step
from rocmports.results.model import Case, Verdict
from rocmports.text import slug

__all__ = ["Contents", "audit", "pack", "unpack"]


def audit(
    job: Job,
    contents: Contents,
    *,
    needs: Iterable[Step] = (),
    kernels: tuple[str, ...] = (),
    closure: bool = True,
) -> Step:
    """Check that `contents`, and with `closure` all that they load, have code for this cell's GPU.

    Each of `kernels` is a regular expression that the name of one of its kernels must match.
    """
    function = partial(_audit, _Source.of(job, contents), job.gfx, kernels, closure)
    return job.call(f"{job.gfx}/audit", function, needs=needs)


def pack(
    job: Job,
    contents: Contents,
    *,
    stem: str,
    folder: Path,
    needs: Iterable[Step] = (),
    tested: tuple[str, ...] = (),
) -> Call:
    """Write the self-contained archive of this cell's family in `folder`: the first output.

    `tested` says, for the manifest, what `needs` have shown.
    """
    name, extension = _name(job, stem)
    label = manifest.Label(
        name=name,
        source=job.described_origin,
        release=job.release.name,
        rocm_version="",
        family=job.family,
        targets=job.family_targets,
        thinned=not job.settings[options.NO_THIN],
        tested=tested,
    )
    path, limit = folder / f"{name}.{extension}", job.settings[options.MAX_SIZE]
    beside = (Path(f"{path}.{end}") for end in ("sha256", manifest.MANIFEST, manifest.SBOM))
    function = partial(_pack, _Source.of(job, contents), job.rocm.check, label, path, limit)
    return job.call(
        f"{job.family}/pack", function, needs=needs, outputs=(path, *beside), heavy=True
    )


def unpack(job: Job, packed: Step) -> Call:
    """Unpack an archive. The first output is the folder that holds bin/ and lib/."""
    folder = job.workspace / "unpacked" / slug(packed.outputs[0].name)
    return Call(
        name=f"{job.label}/{job.family}/unpack",
        function=partial(unpack_to, packed.outputs[0], folder),
        needs=(packed,),
        outputs=(folder,),
        workspace=job.workspace,
    )


def unpack_to(archive: Path, folder: Path, runtime: Runtime) -> None:
    """Make `folder` what the archive holds, without the one folder that wraps a bundle."""
    with files.replacing(folder) as scratch:
        extract(archive, scratch, say=runtime.say)
        first, *others = [*scratch.iterdir()] or [scratch]
        if not others and first.is_dir() and manifest.read(first):
            wrapper = first.rename(scratch / ".wrapper")
            for item in list(wrapper.iterdir()):
                item.rename(scratch / item.name)
            wrapper.rmdir()


@dataclass(frozen=True)
class _Source:
    """Contents, and where their libraries are found."""

    contents: Contents
    prefix: Arg
    library_path: Arg
    bundler: str = __version__

    @staticmethod
    def of(job: Job, contents: Contents) -> "_Source":
        env = {**job.rocm.env, **dict(job.settings.env)}
        return _Source(contents, job.rocm.path, env.get("LD_LIBRARY_PATH", ""))

    def gather(self, runtime: Runtime, follow: bool = True) -> Gathered:
        first = [name for name in runtime.inside(self.library_path).split(":") if name]
        contents, prefix = self.contents.named(runtime.inside), runtime.inside(self.prefix)
        return gather(runtime.root(), contents, prefix, first, follow=follow)


def _audit(
    source: _Source, gfx: str, kernels: tuple[str, ...], closure: bool, runtime: Runtime
) -> Verdict:
    found = source.gather(runtime, closure)
    for item in found.binaries:
        if item.has_code:
            runtime.say(f"{item}: {' '.join(item.targets)}")
    findings = [
        *checks.any_code(found.binaries),
        *(found.findings([gfx]) if closure else checks.code(found.own, [gfx])),
        *checks.kernels(found.root, found.binaries, [gfx], kernels),
    ]
    for finding in findings:
        runtime.say(f"{'error' if finding.fails else 'warning'}: {finding.message}")
    names = [checks.CODE, *([checks.DATA, checks.LIBRARIES, checks.ONE_ROCM] if closure else [])]
    cases = []
    for name in (*names, *(f"kernel {pattern}" for pattern in kernels)):
        mine = [finding for finding in findings if finding.check == name]
        failures = [finding for finding in mine if finding.fails]
        message = "\n".join(finding.message for finding in failures or mine)
        cases.append(Case(name, "failed" if failures else "passed", message=message))
    return Verdict(cases=cases)


def _pack(
    source: _Source,
    check: Step,
    label: manifest.Label,
    path: Path,
    limit: int | None,
    runtime: Runtime,
) -> Verdict:
    label = replace(label, rocm_version=runtime.verdict(check).notes.get("rocm_version", ""))
    made = packing.pack(source.gather(runtime), label, path, runtime.cores, limit, runtime.say)
    return Verdict(cases=[Case("pack", "passed")], archives=[made])


def _name(job: Job, stem: str) -> tuple[str, str]:
    """The archive's name and its extension. Archives of one run never share a name."""
    name = job.settings[options.NAME] or f"{slug(stem)}-rocm-{{release}}-{{family}}-linux-x86_64"
    chosen = job.settings[options.FORMAT]
    for extension in options.FORMATS:
        if name.endswith(f".{extension}"):
            if chosen not in (None, extension):
                raise BadInput(f"--name {name} contradicts --format {chosen}. Leave one out.")
            name, chosen = name.removesuffix(f".{extension}"), extension
    for field, value, choices in (
        ("{release}", job.release.name, job.settings.rocm),
        ("{family}", job.family, job.settings.gfx),
    ):
        name += f"-{field}" if len(choices) > 1 and field not in name else ""
        name = name.replace(field, slug(value))
    return name, chosen or options.FORMATS[0]
