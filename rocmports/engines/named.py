"""--image-tag: makes and publishes an image under the user's name. Cleaning never removes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from rocmports.engines import stores, transfer
from rocmports.engines.base import Engine
from rocmports.engines.client import KIND_LABEL, Client
from rocmports.engines.stores import Folder, Registry, Store
from rocmports.errors import BadInput
from rocmports.plan.steps import HOUR, Clone, Image, Step
from rocmports.results.model import Verdict
from rocmports.system import process
from rocmports.system.activity import Activity
from rocmports.system.git import Provenance, provenance, public_url
from rocmports.system.ownership import scratch_folder

NEEDS_A_BUILDER = (
    "--image-tag needs Docker or Podman, since Apptainer builds no images. Name the image where "
    "one of those runs, publish it with --push, and pass it here as --image."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class NameImage(Step):
    """Label `image` with its source and its ROCm, call it `tag`, and publish it if asked to."""

    image: Image
    tag: str
    port: str
    release: str
    targets: tuple[str, ...]
    rocm_check: Step
    """The step that reads ROCm's version."""
    source: Path | Clone | None
    """The folder or repository that the image is made for. None means that it has none."""
    patched: bool = False
    push: str | None = None
    """The registry or folder to publish it in, as --push has it."""
    timeout: float = 6 * HOUR

    @property
    def prerequisites(self) -> tuple[Step, ...]:
        return (self.image, self.rocm_check, *self.needs)

    def recipe(self) -> object:
        return self.tag


def name_image(
    step: NameImage,
    engine: Engine | None,
    verdict_of: Callable[[Step], Verdict],
    activity: Activity,
) -> Verdict:
    """Return a verdict whose notes hold the image's name and id, and where it was published."""
    if not isinstance(engine, Client):
        raise BadInput(NEEDS_A_BUILDER)
    source = _source(step, verdict_of)
    if step.patched:
        source = replace(source, modified=True)
    # An unknown value is set to nothing, or the image would inherit that of its base.
    about = {
        "org.opencontainers.image.source": source.url,
        "org.opencontainers.image.revision": source.commit,
        "rocm-ports.port": step.port,
        "rocm-ports.source.modified": {True: "true", False: "false", None: ""}[source.modified],
        "rocm-ports.rocm.version": verdict_of(step.rocm_check).rocm_version,
        "rocm-ports.rocm.release": step.release,
        "rocm-ports.rocm.targets": ",".join(step.targets),
    }
    image_id = _make(engine, step, about, activity)
    notes = {"image": step.tag, "image_id": image_id}
    if published := _publish(engine, step, activity):
        notes["published"] = published
    return Verdict(notes=notes, digest=image_id)


def _source(step: NameImage, verdict_of: Callable[[Step], Verdict]) -> Provenance:
    if isinstance(step.source, Path):
        return provenance(step.source)
    if isinstance(step.source, Clone):
        commit = verdict_of(step.source).digest
        return Provenance(public_url(step.source.url), commit, modified=False)
    return Provenance()


def _make(engine: Client, step: NameImage, about: Mapping[str, str], activity: Activity) -> str:
    """Give the step's image its name and the labels in `about`, and return the new id."""
    argv = engine.build_command(step.tag, {**about, KIND_LABEL: "named"})
    subject = engine.name, step.tag
    with scratch_folder(engine.settings.cache, "name", subject, activity.check) as folder:
        (folder / "Dockerfile").write_text(f"FROM {step.image.tag}\n")
        problem = f"{engine.name} could not name the image {step.tag}; see the log."
        process.check([*argv, "."], activity, problem, cwd=folder)
    return engine.image_id(step.tag)


def store_for(name: str, push: str | None) -> Store | None:
    """Return the store that --push names. It may be the image's own name, with its tag."""
    host = stores.host_of(name)
    return Registry(host) if host and push == name else stores.parse(push)


def _publish(engine: Client, step: NameImage, activity: Activity) -> str:
    """Send the image to the step's store, if it has one. Return its reference or its file there."""
    store = store_for(step.tag, step.push)
    if isinstance(store, Folder):
        transfer.save(engine, step.tag, store.named(step.tag), activity)
    elif isinstance(store, Registry):
        transfer.push(engine, step.tag, store, store.named(step.tag), activity)
    return str(store.named(step.tag)) if store else ""
