"""Lists what this tool keeps on disk, and removes what is no longer used."""

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rocmports.cache import entries
from rocmports.config.options import duration
from rocmports.config.settings import Settings
from rocmports.engines.client import KEY_LABEL, KIND_LABEL, ImageInfo
from rocmports.engines.executors import AUTOMATIC
from rocmports.engines.oci import Oci
from rocmports.system import files, locks, ownership, process
from rocmports.system.operating import native

DEFAULT_AGE = duration("30d")


@dataclass(frozen=True, kw_only=True)
class Item:
    kind: str
    name: str
    size: int
    used: float
    busy: bool
    path: Path | None = None
    depth: int = 0
    """The number of an image's layers. The deepest images must go first."""


def _size(path: Path) -> int:
    below = (Path(top, name) for top, folders, names in os.walk(path) for name in folders + names)
    sizes = {}
    for item in (path, *below):
        with suppress(OSError):
            status = item.lstat()
            sizes[status.st_ino] = native.disk_used(status)
    return sum(sizes.values())


def _is_ours(tag: str, found: dict[str, str]) -> bool:
    """Tell from its labels whether we made an image. A user's image may inherit them."""
    if found.get(KIND_LABEL) != "image":
        return False
    if tag.startswith("debian:"):
        return KEY_LABEL not in found
    return re.fullmatch(r"rocmports/[^/]+:[0-9a-f]{16}", tag) is not None


def _images(engine: Oci, cache: Path, claimed: set[Path]) -> Iterator[Item]:
    """Yield the images that this tool made and this cache has used, as yet with no size."""
    for tag, marker in entries.markers(cache).items():
        if (about := engine.inspect(tag)) and _is_ours(tag, about.labels):
            running = engine.ask("ps", "--quiet", f"--filter=ancestor={tag}")
            yield Item(
                kind="image",
                name=tag,
                size=0,
                used=marker.stat().st_mtime,
                busy=marker in claimed or bool(running),
                path=marker,
                depth=len(about.layers),
            )


def _containers(engine: Oci) -> Iterator[Item]:
    """Yield those that an engine's crash left behind. A running one always has a live runner."""
    filters = f"--filter=label={KIND_LABEL}=container", "--filter=status=exited"
    listed = engine.ask("ps", "--all", "--format={{.Names}}", *filters)
    for name in (listed or "").split():
        if name.startswith("rocmports-"):
            yield Item(kind="container", name=name, size=0, used=0.0, busy=False)


def _inventory(cache: Path, engine: Oci | None) -> list[Item]:
    """Return all that is ours, with the longest unused first."""
    claimed = entries.claimed(cache)
    items = [*_containers(engine), *_images(engine, cache, claimed)] if engine else []
    for path in entries.ours(cache):
        with suppress(FileNotFoundError):
            kind, used = path.parent.name, path.lstat().st_mtime
            busy = not claimed.isdisjoint([path, entries.whole(path)])
            items.append(
                Item(kind=kind, name=path.name, size=_size(path), used=used, busy=busy, path=path)
            )
    items.sort(key=lambda item: (item.used // 60, -item.depth, item.used))
    return _with_image_sizes(items, engine)


def _with_image_sizes(items: Sequence[Item], engine: Oci | None) -> list[Item]:
    """Give each image the size that it frees when exactly these go, in this order."""
    tags = [item.name for item in items if item.kind == "image"]
    sizes = _freed_by(engine, tags) if engine else {}
    return [
        replace(item, size=sizes[item.name]) if item.kind == "image" else item for item in items
    ]


def _removable(items: Sequence[Item], age: float | None, limit: int | None) -> Iterator[Item]:
    """Yield the idle items that were unused for `age`, and the oldest until `limit` is met."""
    total = sum(item.size for item in items)
    for item in items:
        old = item.kind == "container" or (age is not None and time.time() - item.used >= age)
        if not item.busy and (old or (limit is not None and total > limit)):
            total -= item.size
            yield item


def _remove(item: Item, engine: Oci | None) -> bool:
    """Remove an item, and return whether it has gone. An engine may refuse."""
    if item.kind == "container":
        assert engine
        return engine.ask("container", "rm", item.name, timeout=600) is not None
    assert item.path
    if item.kind == "image":
        assert engine
        if not engine.remove_image(item.name):
            return False
        item.path.unlink(missing_ok=True)
        return True
    # It is moved aside first, so that a kill leaves no half of an entry that looks whole.
    aside = item.path.with_name(f"{entries.REMOVED}{time.time_ns()}")
    native.replace(item.path, aside)
    files.remove(aside)
    ownership.unmark(item.path)
    return True


def _engine(settings: Settings) -> Oci | None:
    for name in AUTOMATIC:
        if settings.engine in ("auto", name):
            with suppress(process.NoAnswer):
                return Oci.connect(name, settings)
    return None


def disk_usage(settings: Settings) -> list[Item]:
    return _inventory(settings.cache, _engine(settings))


def clean(settings: Settings, age: float | None, limit: int | None) -> list[Item]:
    """Remove what was unused for `age`, then the oldest until `limit` is met. Return those."""
    if not (settings.cache / "clean.lock").exists():  # Any other folder is not a cache of ours.
        return []
    if age is None and limit is None:
        age = DEFAULT_AGE
    engine = _engine(settings)
    with locks.locked(settings.cache / "clean.lock"):
        items = list(_removable(_inventory(settings.cache, engine), age, limit))
        items.sort(key=lambda item: (item.kind != "container", -item.depth))
        items = _with_image_sizes(items, engine)
        if settings.dry_run:
            return items
        return [item for item in items if _remove(item, engine)]


def _freed_by(engine: Oci, tags: Sequence[str]) -> dict[str, int]:
    """Return the bytes that each image frees if they go in this order, and all others stay.

    Images share layers, so their sizes do not add up.
    """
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
