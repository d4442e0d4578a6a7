"""Drops other GPUs' code from a file's offload bundles, once for all archives of a build."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary, finalize

from rocmports.archive.compress import Spool, in_order
from rocmports.binary import fatbin, matching
from rocmports.binary.blob import Edit
from rocmports.binary.fatbin import Bundle
from rocmports.plan.describe import Keyed
from rocmports.plan.environment import Rocm
from rocmports.plan.job import Job
from rocmports.text import MIB

Targets = tuple[str, ...]
Task = Callable[[], list[Edit]]
_THREADS = 4
_LARGE = 32 * MIB
"""Expanding takes as much memory as a bundle holds, up to 128 MiB. One thread does the large."""
_HELPERS = 2
"""So many threads compress what it keeps. More would only wait, and hold more code in memory."""


@dataclass(frozen=True)
class Turn:
    """What the archive that is being written shares with the others."""

    spool: Spool | None = None
    """Thinned code that is kept on disk for later archives."""
    waiting: tuple[Targets, ...] = ()
    """The targets of each archive that is still to come."""


class Siblings(Keyed):
    """The archives of one build. The first to be written thins each library for all of them.

    Each still has its own step, so that it can fail, be reused or be selected alone. The steps
    are heavy, and so run one at a time.
    """

    def __init__(self, rocm: Rocm) -> None:
        self._rocm = rocm
        self._waiting: dict[Targets, None] = {}
        self._spool: Spool | None = None

    @staticmethod
    def joined_by(job: Job) -> "Siblings":
        # The cells of one build, in one plan, hold the very same Rocm.
        siblings = _BY_BUILD.setdefault((id(job.rocm), job.port.id), Siblings(job.rocm))
        siblings._waiting[job.family_targets] = None
        return siblings

    def identity(self, *, captured: bool) -> object:
        return "siblings"

    @contextmanager
    def turn(self, targets: Targets) -> Iterator[Turn]:
        self._waiting.pop(targets, None)
        if self._waiting and not self._spool:
            self._spool = Spool(self._rocm.settings.cache)
            finalize(self, self._spool.close)  # The others may be reused, and never come.
        try:
            yield Turn(self._spool, tuple(self._waiting))
        finally:
            if self._spool and not self._waiting:
                self._spool.close()
                self._spool = None


_BY_BUILD: WeakValueDictionary[tuple[int, str], Siblings] = WeakValueDictionary()


def edits(bundles: Iterable[Bundle], targets: Targets, cores: int, turn: Turn) -> list[Edit]:
    """Return the edits in no particular order."""
    large, small = list[Bundle](), list[Bundle]()
    for bundle in bundles:
        (large if bundle.packing and bundle.packing.raw_size > _LARGE else small).append(bundle)
    return [*_of_large(large, targets, cores, turn), *_of_small(small, targets, cores, turn)]


def _of_large(bundles: list[Bundle], targets: Targets, cores: int, turn: Turn) -> Iterator[Edit]:
    decoder = fatbin.new_decoder()
    tasks = (task for bundle in bundles for task in _expanded(bundle, targets, turn, decoder))
    for found in in_order(lambda task: task(), tasks, min(cores, _HELPERS), spare=0):
        yield from found


def _of_small(bundles: list[Bundle], targets: Targets, cores: int, turn: Turn) -> Iterator[Edit]:
    own = threading.local()

    def thin(bundle: Bundle) -> list[Edit]:
        if not hasattr(own, "decoder"):
            own.decoder = fatbin.new_decoder()
        return [edit for task in _expanded(bundle, targets, turn, own.decoder) for edit in task()]

    with ThreadPoolExecutor(min(cores, _THREADS)) as pool:
        for found in pool.map(thin, bundles):
            yield from found


def _expanded(
    bundle: Bundle, targets: Targets, turn: Turn, decoder: fatbin.Decoder
) -> Iterator[Task]:
    """Expand a bundle once for all the families of a run, and yield what is left to do for each.

    The task for `targets` returns its edits. Those for the families that still wait return none,
    and leave their bundles in the spool, where each finds its own when its turn comes.
    """
    if not bundle.packing:
        yield partial(fatbin.thin, bundle, partial(matching.kept, gpus=targets))
        return
    spool, place = turn.spool, bundle.extent.identity()

    def finish(family: Targets, repack: Callable[[], bytes]) -> list[Edit]:
        if family == targets:
            return fatbin.overwritten(bundle, repack())
        assert spool
        spool[place, family] = repack()
        return []

    wanted = [each for each in (targets, *turn.waiting) if not (spool and (place, each) in spool)]
    if spool and targets not in wanted:
        yield partial(finish, targets, lambda: spool[place, targets])
    keeps = [partial(matching.kept, gpus=family) for family in wanted]
    for number, repack in fatbin.repackers(bundle, keeps, decoder):
        yield partial(finish, wanted[number], repack)
