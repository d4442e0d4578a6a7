"""Finds or builds an image with Docker or Podman."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from rocmports.config.settings import REFRESH
from rocmports.engines import base_images, build_cache, build_failures, host_files, labels
from rocmports.errors import Infra
from rocmports.fetch.network import Network, is_loopback
from rocmports.plan.channels import debian
from rocmports.plan.steps import Download, Image, Layer, Step, product_of
from rocmports.system import process
from rocmports.system.activity import PROXY_VARIABLES, Activity
from rocmports.system.scratch import scratch_folder

if TYPE_CHECKING:
    from rocmports.engines.oci import Oci


def provide(engine: "Oci", image: Image, key: str, activity: Activity) -> tuple[str, bool]:
    """Return the image's id, and whether it was there. A layer must have been built under `key`."""

    def present() -> str:
        found = engine.inspect(image.tag) or {}
        current = not isinstance(image, Layer) or labels.of(found).get(labels.KEY) == key
        return str(found.get("Id", "")).removeprefix("sha256:") if current else ""

    def waiting() -> None:
        activity.waiting("another run is making this image")

    refresh = engine.refreshes(image)
    if not refresh and (found := present()):
        return found, True
    subject = engine.name, image.tag
    with scratch_folder(engine.settings.cache, "image", subject, waiting) as folder:
        if not refresh and (found := present()):  # Another run made it while this one waited.
            return found, True
        Network(engine.settings).need(f"the image {image.tag}")
        if isinstance(image, Layer):
            outdated = (engine.inspect(image.tag) or {}).get("Id")
            _build(engine, image, key, folder, activity)
            # The engine keeps an image that anything still uses, but not one that has a name.
            if outdated and not (engine.inspect(outdated) or {}).get("RepoTags"):
                build_cache.remove_image(engine, outdated)
        else:
            base_images.obtain(engine, image.tag, folder, activity)
    return present(), False


def _build(engine: "Oci", layer: Layer, key: str, folder: Path, activity: Activity) -> None:
    network = Network(engine.settings).following_host_apt(debian.suites_of(layer))
    for url in layer.urls:
        host_files.without_credentials(network.mirrored(url))
    for name, item in layer.context.items():
        if isinstance(item, Download):
            (folder / name).hardlink_to(item.path)
        elif (path := product_of(item) if isinstance(item, Step) else item).is_dir():
            shutil.copytree(path, folder / name, symlinks=isinstance(item, Step))
        else:
            shutil.copy(path, folder / name)
    host_files.write(folder / "host", network)
    shutil.copy(layer.dockerfile, folder / "Dockerfile")
    args = {"BASE": layer.parent.tag, **layer.args} if layer.parent else layer.args
    argv = [engine.name, "build", "--force-rm", f"--tag={layer.tag}"]
    on_loopback = any(is_loopback(mirror) for _, mirror in network.mirrors)
    argv += ["--network=host"] if on_loopback else engine.network
    if engine.podman:
        argv.append("--layers=false")
    if engine.settings[REFRESH]:
        argv.append("--no-cache")
    argv += [f"--label={labels.KIND}=image", f"--label={labels.KEY}={key}"]
    argv += [f"--build-arg={name}={value}" for name, value in args.items()]
    # Both engines keep these particular arguments out of an image's history.
    argv += [f"--build-arg={name}" for name in PROXY_VARIABLES if name in os.environ]
    try:
        process.check([*argv, "."], activity, "", cwd=folder)
    except Infra:
        raise Infra(build_failures.explain(layer.tag, activity)) from None
