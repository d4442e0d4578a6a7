"""Finds the first ROCm release on which a test fails."""

from collections.abc import Sequence

from packaging.version import Version

from rocmports.compare.bisect import Bisection, Search, halve_releases
from rocmports.compare.snapshot import on_one_target, snapshot
from rocmports.config.settings import Settings
from rocmports.errors import BadInput, Error
from rocmports.fetch import release_index
from rocmports.plan import select
from rocmports.rocm import releases, versions
from rocmports.run.run_folder import Run
from rocmports.run.selection import Selection
from rocmports.scheduler.runner import Observer


def between(selection: Selection, good: str, bad: str) -> Selection:
    """Return the selection for the two ends of a search."""
    if not good or not bad or good == bad:
        raise BadInput(
            "bisect needs two releases, as in --good 6.4 --bad 7.2, "
            "or two commits, as in --good-ref v1.0 --bad-ref main."
        )
    return on_one_target(_on_releases(selection, [good, bad]))


def _on_releases(selection: Selection, names: list[str]) -> Selection:
    """Return the same cells on other releases, whichever release their patterns name."""
    patterns = []
    for text in selection.settings.select:
        parts = enumerate(select.Pattern(text).parts)
        patterns.append("/".join("*" if place == select.RELEASE else part for place, part in parts))
    return selection.but(rocm=names, select=patterns or None)


def bisect(
    selection: Selection, names: Sequence[str], observer: Observer, metric: str = ""
) -> Bisection:
    """Search the releases `names`, whose first is good and whose last is bad."""
    with snapshot(selection) as source:

        def run_on(release: str, narrowed: Selection) -> Run:
            return source.run(_on_releases(narrowed, [release]), observer)

        selection = source.pinned(selection, observer)
        search = Search(selection, observer, run_on, source.digest, metric)
        return search.run(names[0], names[-1], lambda ask: halve_releases(names, ask))


def candidates(
    settings: Settings, among: Sequence[str], nightlies: bool, observer: Observer
) -> list[str]:
    """Return the ends of --rocm and the releases between, oldest first and each version once."""
    rows = releases.table(settings.sections)
    good, bad = (releases.lookup(name, rows) for name in (settings.rocm[0], settings.rocm[-1]))
    first, last = versions.order(good.version), versions.order(bad.version)
    if first > last:
        raise BadInput(f"--good {good.name} is later than --bad {bad.name}. Swap them.")
    names = list(among)
    nightlies = nightlies or first.is_prerelease or last.is_prerelease
    if not among and good.channel == bad.channel == "pip":
        names = [name for name, row in rows.items() if row.channel == "pip"]
        numbers = [name for name, row in rows.items() if row.channel == "therock"]
        numbers += _published(settings, bad.version, nightlies, observer)
        names += [f"{name}-pip" for name in numbers if versions.is_version(name)]
    elif not among:
        if not (good.distribution and bad.distribution):
            names = [name for name, row in rows.items() if not row.distribution]
            names += releases.APT_VERSIONS
            names += _published(settings, bad.version, nightlies, observer)
        # Debian's rows come last, so they are used only for versions that AMD has no row for.
        if good.distribution or bad.distribution:
            names += [name for name, row in rows.items() if row.distribution]
    between: dict[Version, str] = {}
    for name in names:
        if first < (version := versions.order(releases.lookup(name, rows).version)) < last:
            between.setdefault(version, name)
        elif among and name not in (good.name, bad.name):
            raise BadInput(f"--among: {name} is not between {good.name} and {bad.name}. Remove it.")
    return [good.name, *(between[version] for version in sorted(between)), bad.name]


def _published(settings: Settings, bad: str, nightlies: bool, observer: Observer) -> list[str]:
    if settings.dry_run or not (nightlies or versions.at_least(bad, releases.FIRST_THEROCK)):
        return []
    try:
        streams = ["stable", "nightly"] if nightlies else ["stable"]
        return [
            name
            for stream in streams
            for name in release_index.published(settings, stream, settings.gfx[0])
        ]
    except Error as error:
        if nightlies:
            raise
        observer.warn(f"searching only the known releases, because {error}")
        return []
