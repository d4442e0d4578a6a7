"""Finds an image from which a layer of packages can be built without installing them all again.

Such an image lies over the same parent and has some of the packages, in any order and for any port.
The layer ends with the same packages and versions either way: docker/more-packages.sh sees to that.
"""

from dataclasses import replace

from rocmports.engines.client import KEY_LABEL, Client, ImageInfo
from rocmports.plan.steps import DOCKER, Layer

PACKAGES_LABEL = "rocm-ports.packages"
"""What a layer of packages was asked for."""
MAX_LAYERS = 64
"""Engines stop at about 125, and a port may put more on top."""


def packages_of(layer: Layer) -> list[str]:
    """Return the layer's packages, if installing them is all that it does."""
    is_plain = layer.dockerfile == DOCKER / "packages.Dockerfile" and not layer.context
    return layer.args.get("PACKAGES", "").split() if is_plain else []


def find(engine: Client, layer: Layer, key: str) -> ImageInfo | None:
    """Return the largest image that `layer` can start from. `key` stands for its parent."""
    if not (wanted := set(packages_of(layer))) or engine.refreshes(layer):
        return None
    listed = engine.ask("images", "--quiet", "--no-trunc", f"--filter=label={KEY_LABEL}={key}")
    starts = [
        image
        for image in filter(None, map(engine.inspect, set((listed or "").split())))
        if set(asked_of(image)) <= wanted
        and len(image.layers) <= MAX_LAYERS
        and _is_as_labelled(image, layer)
    ]
    return max(starts, key=lambda i: (set(asked_of(i)) == wanted, i.size, i.id), default=None)


def asked_of(image: ImageInfo) -> list[str]:
    return image.labels.get(PACKAGES_LABEL, "").split()


def _is_as_labelled(image: ImageInfo, layer: Layer) -> bool:
    """Any image that is built on one of ours inherits its labels, but not its tag."""
    alike = replace(layer, args={**layer.args, "PACKAGES": " ".join(asked_of(image))})
    digest = alike.tag.rpartition(":")[2]
    return any(tag.endswith(f":{digest}") for tag in image.tags)


def over(start: ImageInfo, layer: Layer) -> Layer:
    """Return what to build in place of `layer`."""
    return replace(
        layer,
        dockerfile=DOCKER / "more-packages.Dockerfile",
        args={**layer.args, "START": start.tags[0]},
        context={"more-packages.sh": DOCKER / "more-packages.sh"},
    )
