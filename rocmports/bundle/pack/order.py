"""An archive as it is planned: all that a step needs in order to gather its files and write it."""

import json
import os
import re
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from rocmports.bundle import options
from rocmports.bundle.contents import manifest
from rocmports.bundle.pack import origin
from rocmports.bundle.pack.gather import Contents, Gathered, gather
from rocmports.bundle.pack.siblings import Siblings
from rocmports.bundle.pack.unused import Usage
from rocmports.bundle.pack.writing import pack
from rocmports.errors import BadInput
from rocmports.plan.job import Job
from rocmports.plan.steps import Arg, Runtime, Step
from rocmports.results.model import Case, Verdict
from rocmports.system.root import Root, rooted
from rocmports.text import slug

USAGE = "usage"
"""The note in which a step hands on a `Usage`."""


@dataclass(frozen=True)
class Source:
    """Contents, and where their libraries are found."""

    contents: Contents
    prefix: Arg
    library_path: Arg
    host_folders: tuple[Path, ...] = ()
    """Folders of the host that appear in the image, at the same place."""
    system: str = "linux"

    @staticmethod
    def of(job: Job, contents: Contents) -> "Source":
        if job.settings.system == "windows":  # The machine's own PATH decides nothing.
            path = {name.upper(): text for name, text in job.settings.env}.get("PATH", "")
            return Source(contents, job.rocm.path, path, system="windows")
        env = {**job.rocm.env, **dict(job.settings.env)}
        return Source(contents, job.rocm.path, env.get("LD_LIBRARY_PATH", ""))

    def gather(self, runtime: Runtime, follow: bool = True) -> Gathered:
        def inside(path: Arg) -> str:
            return rooted(runtime.inside(path))

        listed = runtime.inside(self.library_path)
        if self.system == "windows":
            folders = filter(None, re.split(f"[;{os.pathsep}]", listed))
            first = [rooted(Path(folder).absolute()) for folder in folders]
        else:
            first = [name for name in listed.split(":") if name]
        contents, prefix = self.contents.named(inside), inside(self.prefix)
        root = runtime.root()
        root = Root(root.path, {**root.mounts, **{str(path): path for path in self.host_folders}})
        return gather(root, contents, prefix, first, follow=follow, system=self.system)


@dataclass(frozen=True, kw_only=True)
class Order:
    source: Source
    label: manifest.Label
    path: Path
    limit: int | None
    siblings: Siblings | None = None
    project: str = ""
    """The name under which the source's own licences go."""
    check: Step | None
    """The step that reads ROCm's version."""
    inspection: Step | None = None
    """The step that looks at the source."""
    usage: Step | None = None
    """With --keep-used, the step that tells what the commands loaded."""

    @staticmethod
    def of(job: Job, source: Source, stem: str, folder: Path) -> "Order":
        """Return the order for the archive of this cell's family."""
        label, path = labelled(job, stem, folder)
        return Order(
            source=source,
            label=label,
            path=path,
            limit=job.settings[options.MAX_SIZE],
            siblings=Siblings.joined_by(job),
            project=slug(job.port.id),
            check=job.check,
            inspection=origin.inspection(job),
        )

    @property
    def needs(self) -> tuple[Step, ...]:
        return tuple(filter(None, (self.check, self.inspection, self.usage)))

    @property
    def outputs(self) -> tuple[Path, ...]:
        ends = ("sha256", manifest.MANIFEST, manifest.SBOM)
        return self.path, *(Path(f"{self.path}.{end}") for end in ends)

    def write(self, runtime: Runtime) -> Verdict:
        label, licences, warning, usage = self.label, {}, "", None
        if self.check:
            version = runtime.verdict(self.check).rocm_version
            label = replace(label, rocm_version=version)
        places = (place for _, place in self.source.contents.data)
        if self.inspection:
            label = origin.labelled(label, runtime.verdict(self.inspection))
        if self.inspection and not any(place.startswith("share/licenses") for place in places):
            texts = origin.licence_texts(runtime.verdict(self.inspection))
            licences = {f"{self.project}/{name}": text for name, text in texts.items()}
            if not licences:
                warning = f"the source of {self.project} has no LICENSE, so its bundle has none."
        if self.usage:
            usage = Usage(**json.loads(runtime.verdict(self.usage).notes[USAGE]))
        found = self.source.gather(runtime)
        with self.siblings.turn(label.targets) if self.siblings else nullcontext() as turn:
            made = pack(
                *(found, label, self.path, runtime.cores, self.limit, runtime.say),
                own_licences=licences,
                usage=usage,
                turn=turn,
            )
        return Verdict(cases=[Case("pack", "passed")], archives=[made], warning=warning)


def labelled(job: Job, stem: str, folder: Path) -> tuple[manifest.Label, Path]:
    """Return what the archive of this cell's family will say of itself, and its path."""
    name, extension = _name(job, stem)
    label = manifest.Label(
        name=name,
        source=job.described_origin if job.origin == "prebuilt" else job.origin,
        release=job.release.name,
        family=job.family,
        targets=job.family_targets,
        thinned=not job.settings[options.NO_THIN],
    )
    return label, folder / f"{name}.{extension}"


def _name(job: Job, stem: str) -> tuple[str, str]:
    """Return the archive's name and extension. Archives of one run never share a name."""
    system = job.settings.system
    name = job.settings[options.NAME] or f"{slug(stem)}-rocm-{{release}}-{{family}}-{system}-x86_64"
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
    return name, chosen or ("zip" if system == "windows" else "tar.gz")
