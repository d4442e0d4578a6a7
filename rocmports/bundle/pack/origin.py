"""Where a bundle's own program came from, in terms that are safe to publish, and its licence."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from rocmports.bundle.contents import licences
from rocmports.bundle.contents.manifest import Label
from rocmports.plan.job import Job
from rocmports.plan.steps import Call, Clone, Runtime
from rocmports.results.model import Verdict
from rocmports.system import provenance
from rocmports.text import MIB

_LICENCE = "licence "


def inspection(job: Job) -> Call | None:
    """Return the step that looks at the job's source, if it has one.

    It runs each time, since a commit changes no file. Its notes are part of the archive's key.
    """
    if job.origin != "source":
        return None
    tree = job.clone.path if job.clone else job.tree or Path(job.location)
    # With a ref and no clone, a bisection has checked the commit out in `tree`.
    source = job.clone or (tree if job.ref else Path(job.location))
    return Call(
        name=f"{job.label}/describe the source",
        function=partial(_inspect, source, str(tree), bool(job.settings.patch)),
        needs=(job.clone,) if job.clone else (),
    )


def _inspect(source: Clone | Path, tree: str, patched: bool, runtime: Runtime) -> Verdict:
    if isinstance(source, Clone):
        url, commit = provenance.public_url(source.url), runtime.verdict(source).digest
        found = provenance.Provenance(url, commit, modified=False)
        about = f"{url or 'a local repository'} at {source.ref}"
    else:
        found = provenance.of_folder(source)
        about = found.url or "a local folder"
    modified = {True: "true", False: "false", None: ""}[patched or found.modified]
    notes = {"about": about, "commit": found.commit, "modified": modified}
    for path in sorted(Path(tree).iterdir()):
        if licences.is_licence(path.name) and path.is_file() and path.stat().st_size < MIB:
            notes[_LICENCE + path.name] = path.read_text("utf-8", "replace")
    return Verdict(notes=notes)


def labelled(label: Label, inspected: Verdict) -> Label:
    notes = inspected.notes
    modified = {"true": True, "false": False}.get(notes["modified"])
    source = f"source: {notes['about']}"
    return replace(label, source=source, commit=notes["commit"], modified=modified)


def licence_texts(inspected: Verdict) -> dict[str, str]:
    """Return the licences at the top of the source, by their files' names."""
    notes = inspected.notes.items()
    return {name.removeprefix(_LICENCE): text for name, text in notes if name.startswith(_LICENCE)}
