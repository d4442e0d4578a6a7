"""Where a bundle's own program came from, in terms that are safe to publish, and its licence."""

from functools import partial
from pathlib import Path

from rocmports.bundle.contents.licences import is_licence
from rocmports.plan.job import Job
from rocmports.plan.steps import Call, Clone, Runtime
from rocmports.results.model import SourceFacts, Verdict
from rocmports.system import files, provenance
from rocmports.text import MIB


def inspection(job: Job) -> Call | None:
    """Return the step that looks at the job's source, if it has one.

    It runs each time, since a commit changes no file. What it finds is part of the archive's key.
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
    small = (p for p in sorted(Path(tree).iterdir()) if p.is_file() and p.stat().st_size < MIB)
    texts = {p.name: p.read_text("utf-8", "replace") for p in small if is_licence(p.name)}
    facts = SourceFacts(
        about=about, commit=found.commit, modified=patched or found.modified, licences=texts
    )
    return Verdict(source=facts, digest=files.digest(facts))
