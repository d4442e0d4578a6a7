"""An archive as it is planned: all that a step needs in order to gather its files and write it."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rocmports.bundle import flags
from rocmports.bundle.contents import manifest
from rocmports.bundle.contents.gather import Inputs
from rocmports.bundle.contents.licences import is_licence
from rocmports.bundle.pack.thinning import Siblings
from rocmports.bundle.pack.unused import Usage
from rocmports.bundle.pack.writing import pack
from rocmports.config.settings import ONE_ARCHIVE
from rocmports.errors import BadInput, Unsupported
from rocmports.plan import products
from rocmports.plan.job import Job
from rocmports.plan.steps import Call, Clone, Runtime, Step
from rocmports.results.model import Case, SourceFacts, Verdict
from rocmports.rocm import targets
from rocmports.system import files, git
from rocmports.text import MIB, slug

_MOST_FAMILIES_IN_A_NAME = 4
_NO_LICENCE = "the source of {} has no LICENSE, so its bundle has none."


@dataclass(frozen=True, kw_only=True)
class PlannedArchive:
    inputs: Inputs
    label: manifest.Label
    path: Path
    """Where it is made, in the cache."""
    destination: str
    limit: int | None
    siblings: Siblings
    project: str
    """The folder in share/licenses for the source's own licences."""
    check: Step | None
    """The step that reads ROCm's version."""
    inspection: Step | None
    """The step that reads the source's commit and licences."""

    @staticmethod
    def of(job: Job, inputs: Inputs, stem: str, folder: Path) -> "PlannedArchive":
        """Return the archive of this job's family, which is to be published in `folder`."""
        _refuse_families_of_other_builds(job)
        name, extension = _name(job, stem)
        path = folder / f"{name}.{extension}"
        label = manifest.Label(
            name=name,
            source=job.described_origin if job.origin == "prebuilt" else job.origin,
            release=job.release.name,
            family=job.family,
            targets=job.family_targets,
            thinned=not job.settings[flags.NO_THIN],
        )
        return PlannedArchive(
            inputs=inputs,
            label=label,
            path=products.folder_for(job, path) / path.name,
            destination=products.destination_of(job, path),
            limit=job.settings[flags.MAX_SIZE],
            siblings=Siblings.joined_by(job),
            project=slug(job.port.id),
            check=job.check,
            inspection=_inspection(job),
        )

    @property
    def needs(self) -> tuple[Step, ...]:
        return tuple(filter(None, (self.check, self.inspection)))

    @property
    def outputs(self) -> tuple[Path, ...]:
        ends = ("sha256", manifest.MANIFEST, manifest.SBOM)
        return self.path, *(Path(f"{self.path}.{end}") for end in ends)

    def write(self, runtime: Runtime, usage: Usage | None = None) -> Verdict:
        label, licences = self.label, {}
        verdict = Verdict(cases=[Case("pack", "passed")])
        if self.check:
            label = replace(label, rocm_version=runtime.verdict(self.check).rocm_version)
        if self.inspection and (source := runtime.verdict(self.inspection).source):
            label = replace(label, commit=source["commit"], modified=source["modified"])
            label = replace(label, source=f"source: {source['about']}")
            places = (place for _, place in self.inputs.contents.data)
            if not any(place.startswith("share/licenses") for place in places):
                licences = {f"{self.project}/{n}": text for n, text in source["licences"].items()}
                verdict.warning = "" if licences else _NO_LICENCE.format(self.project)
        found = self.inputs.gather(runtime)
        with self.siblings.turn(label.targets) as turn:
            made = pack(
                *(found, label, self.path, runtime.cores, self.limit, runtime.say),
                own_licences=licences,
                usage=usage,
                turn=turn,
            )
        verdict.archives.append(products.to_publish(made, self.destination))
        return verdict


def _refuse_families_of_other_builds(job: Job) -> None:
    if any({*targets.members(name)}.isdisjoint(job.targets) for name in job.family.split("+")):
        raise Unsupported(
            f"ROCm {job.release.name} has separate libraries for each of these families, so one "
            "archive cannot serve them all; leave out --one-archive, or use a later release"
        )


def _name(job: Job, stem: str) -> tuple[str, str]:
    """Return the archive's name and extension. Archives of one run never share a name."""
    system = job.settings.system
    name = job.settings[flags.NAME] or f"{slug(stem)}-rocm-{{release}}-{{family}}-{system}-x86_64"
    chosen = job.settings[flags.FORMAT]
    for extension in flags.FORMATS:
        if name.endswith(f".{extension}"):
            if chosen not in (None, extension):
                raise BadInput(f"--name {name} contradicts --format {chosen}. Leave one out.")
            name, chosen = name.removesuffix(f".{extension}"), extension
    family = job.family if job.family.count("+") < _MOST_FAMILIES_IN_A_NAME else "multiarch"
    for field, value, choices in (
        ("{release}", job.release.name, job.settings.rocm),
        ("{family}", family, () if job.settings[ONE_ARCHIVE] else job.settings.gfx),
    ):
        name += f"-{field}" if len(choices) > 1 and field not in name else ""
        name = name.replace(field, slug(value))
    return name, chosen or ("zip" if system == "windows" else "tar.gz")


def _inspection(job: Job) -> Call | None:
    """Return the step that reads the commit and the licences of the job's source, if it has one.

    It runs each time, since a commit changes no file. What it finds is part of the archive's key.
    """
    if job.origin != "source":
        return None
    tree = job.clone.path if job.clone else job.unpatched_tree or Path(job.location)
    # With a ref and no clone, a bisection has checked the commit out in `tree`.
    source = job.clone or (tree if job.ref else Path(job.location))
    return Call(
        name=f"{job.label}/describe the source",
        function=partial(_inspect, source, str(tree), bool(job.settings.patch)),
        needs=(job.clone,) if job.clone else (),
    )


def _inspect(source: Clone | Path, tree: str, patched: bool, runtime: Runtime) -> Verdict:
    if isinstance(source, Clone):
        url, commit = git.public_url(source.url), runtime.verdict(source).digest
        found = git.Provenance(url, commit, modified=False)
        about = f"{url or 'a local repository'} at {source.ref}"
    else:
        found = git.provenance(source)
        about = found.url or "a local folder"
    small = (p for p in sorted(Path(tree).iterdir()) if p.is_file() and p.stat().st_size < MIB)
    texts = {p.name: p.read_text("utf-8", "replace") for p in small if is_licence(p.name)}
    facts = SourceFacts(
        about=about, commit=found.commit, modified=patched or found.modified, licences=texts
    )
    return Verdict(source=facts, digest=files.digest(facts))
