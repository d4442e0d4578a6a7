"""Docker or Podman with --pull and --push, so that one machine builds an image for the others."""

from pathlib import Path

from rocmports.engines import images, stores
from rocmports.engines.client import Client
from rocmports.engines.oci import Oci
from rocmports.engines.stores import Folder, Registry, Store
from rocmports.errors import Infra
from rocmports.plan.steps import Image, Layer
from rocmports.system import files, process
from rocmports.system.activity import Activity


class OciWithImageStore(Oci):
    """The store's layer wins over a local one, so that every machine runs the same files."""

    def has(self, image: Image) -> bool:
        store = self._source(image)
        if isinstance(store, Registry):
            return True  # Only a pull can tell.
        return bool(store and store.file(image).exists()) or super().has(image)

    def provide(self, image: Image, key: str, activity: Activity) -> tuple[str, bool]:
        source, before = self._source(image), self._identity(image)
        target = stores.parse(self.settings.push) if _movable(image) else None
        # An image that is not ours, and is here, stays as it is.
        wanted = isinstance(image, Layer) or not before
        pulled = source and wanted and self._pull(source, image, before, activity)
        if pulled and self._has_current_base(image):
            found = self.image_id(image.tag).removeprefix("sha256:")
            reused = self._identity(image) == before
            target = None if target == source else target
        else:
            found, reused = super().provide(image, key, activity)
        if target:
            self._push(target, image, activity)
        return found, reused

    def _source(self, image: Image) -> Store | None:
        store = stores.parse(self.settings.pull)
        unreachable = self.settings.offline and isinstance(store, Registry)
        return store if _movable(image) and not unreachable and not self.refreshes(image) else None

    def _has_current_base(self, image: Image) -> bool:
        """Tell whether a pulled image was built on the present version of the user's base."""
        base = images.base_of(image)
        if not images.is_users(base, self.settings):
            return True
        below = self._layers(base)
        return self._layers(image)[: len(below)] == below

    def _layers(self, image: Image) -> list[str]:
        found = self.inspect(image.tag)
        return found.layers if found else []

    def _identity(self, image: Image) -> str:
        found = self.inspect(image.tag)
        return stores.identity(found.layers, found.labels) if found else ""

    def _pull(self, store: Store, image: Image, local: str, activity: Activity) -> bool:
        """Bring the image here under its own tag, and return whether the store has it."""
        problem = f"could not take {image.tag} from {store}. Check the free space."
        if isinstance(store, Registry):
            name = store.reference(image)
            argv = [self.name, "pull", *_plain_http(self, store), "--", name]
            if not process.run(argv, activity):
                process.check([self.name, "tag", name, image.tag], activity, problem)
                self.ask("rmi", name)
                return True
            store.check_absent(image, activity)
        elif archive := store.find(image):
            if archive.identity != local:
                argv = [self.name, "load", f"--input={archive.path.name}"]
                process.check(argv, activity, problem, cwd=archive.path.parent)
                process.check([self.name, "tag", archive.name, image.tag], activity, problem)
                if not self.podman and archive.name == f"localhost/{image.tag}":  # Podman's name
                    self.ask("rmi", archive.name)
            return True
        activity.say(f"{store} does not have {image.tag}.")
        return False

    def _push(self, store: Store, image: Image, activity: Activity) -> None:
        if isinstance(store, Folder):
            archive = store.find(image)
            if not archive or archive.identity != self._identity(image):
                save(self, image.tag, store.file(image), activity)
        elif self.settings.offline:
            raise Infra(f"cannot push to {store} with --offline. Leave one out.")
        else:
            push(self, image.tag, store, store.reference(image), activity)


def save(engine: Client, tag: str, path: Path, activity: Activity) -> None:
    """Write an image to an archive that `docker load` reads."""
    with files.replacing(path) as partial:
        problem = f"could not save {tag} in {path.parent}. Check the free space."
        # Podman splits an archive's path at colons, so it gets only the file's name.
        argv = [engine.name, "save", f"--output={partial.name}", "--", tag]
        process.check(argv, activity, problem, cwd=partial.parent)
        partial.chmod(0o644)  # Docker leaves it to its owner alone.


def push(engine: Client, tag: str, registry: Registry, reference: str, activity: Activity) -> None:
    """Send an image to a registry as `reference`. No new name for it is left on this machine."""
    problem = f"could not push {reference}. Check --push, and run `{engine.name} login`."
    was_here = engine.inspect(reference) is not None
    process.check([engine.name, "tag", tag, reference], activity, problem)
    try:
        argv = [engine.name, "push", *_plain_http(engine, registry), reference]
        process.check(argv, activity, problem)
    finally:
        if not was_here:
            engine.ask("rmi", reference)


def _plain_http(engine: Client, registry: Registry) -> list[str]:
    return ["--tls-verify=false"] if engine.podman and registry.loopback else []


def _movable(image: Image) -> bool:
    """Tell whether a copy of the image can have its name. A reference by digest cannot."""
    return "@" not in image.tag
