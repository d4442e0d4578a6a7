"""Lists what this tool keeps on disk, and removes what is no longer used."""

from contextlib import suppress

from rocmports.cache import cleaning
from rocmports.cache.cleaning import Item
from rocmports.config.options import duration
from rocmports.config.settings import Settings
from rocmports.engines.choice import AUTOMATIC
from rocmports.engines.oci import Oci
from rocmports.system import locks, process

DEFAULT_AGE = duration("30d")


def _engine(settings: Settings) -> Oci | None:
    for name in AUTOMATIC:
        if settings.engine in ("auto", name):
            with suppress(process.NoAnswer):
                return Oci.connect(name, settings)
    return None


def disk_usage(settings: Settings) -> list[Item]:
    return cleaning.inventory(settings.cache, _engine(settings))


def clean(settings: Settings, age: float | None, limit: int | None) -> list[Item]:
    """Remove what was unused for `age`, then the oldest until `limit` is met. Return those."""
    if not (settings.cache / "clean.lock").exists():  # Any other folder is not a cache of ours.
        return []
    if age is None and limit is None:
        age = DEFAULT_AGE
    engine = _engine(settings)
    with locks.locked(settings.cache / "clean.lock"):
        items = list(cleaning.removable(cleaning.inventory(settings.cache, engine), age, limit))
        items.sort(key=lambda item: (item.kind != "container", -item.depth))
        items = cleaning.with_image_sizes(items, engine)
        if settings.dry_run:
            return items
        return [item for item in items if cleaning.remove(item, engine)]
