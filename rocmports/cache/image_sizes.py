"""Works out how much space removing some images frees. Images share layers, so sizes do not add."""

import json
from collections.abc import Sequence

from rocmports.engines.client import ImageInfo
from rocmports.engines.oci import Oci
from rocmports.system import files


def freed_by(engine: Oci, tags: Sequence[str]) -> dict[str, int]:
    """Return the bytes that each image frees if they go in this order, and all others stay."""
    going = {tag: about for tag in tags if (about := engine.inspect(tag))}
    bottoms = {_bottom(about) for about in going.values()}
    ids = {about.id for about in going.values()}
    counted: set[str] = set()
    for about in _every_image(engine) if going else ():
        names = {name.removeprefix("localhost/") for name in about.tags}
        names = {name.removeprefix("docker.io/library/") for name in names}
        stays = about.id not in ids or bool(names - going.keys())
        if stays and _bottom(about) in bottoms:
            counted.update(_layers(engine, about.id))
    freed = dict.fromkeys(tags, 0)
    for tag in reversed(going):  # A layer goes with the last image that uses it.
        layers = _layers(engine, tag)
        freed[tag] = sum(size for layer, size in layers.items() if layer not in counted)
        counted.update(layers)
    return freed


def _bottom(about: ImageInfo) -> tuple[str, ...]:
    return tuple(about.layers[:1])


def _every_image(engine: Oci) -> list[ImageInfo]:
    ids = set((engine.ask("images", "--quiet", "--no-trunc") or "").split())
    if found := engine.ask("image", "inspect", *ids):
        return ImageInfo.parse(found)
    return list(filter(None, map(engine.inspect, ids)))  # One was removed meanwhile.


def _layers(engine: Oci, image: str) -> dict[str, int]:
    """Return the size of each layer, by a name that is the same in every image that has it."""
    argv = "history", "--no-trunc", "--human=false"
    if engine.podman:
        rows = json.loads(engine.ask(*argv, "--format=json", image) or "[]")
        history = [(row.get("created"), row.get("CreatedBy"), row.get("size", 0)) for row in rows]
    else:
        lines = (engine.ask(*argv, "--format={{json .}}", image) or "").split("\n")
        rows = [json.loads(line) for line in lines if line]
        history = [(row["CreatedAt"], row["CreatedBy"], row["Size"]) for row in rows]
    layers, name = {}, ""
    for created, command, size in reversed(history):
        if int(size):
            name = files.digest(name, created, command, size)
            layers[name] = int(size)
    return layers
