"""Drops other GPUs' code from a file's offload bundles, on several cores."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from rocmports.archive.compress import in_order
from rocmports.binary import fatbin, matching
from rocmports.binary.blob import Edit
from rocmports.binary.fatbin import Bundle
from rocmports.bundle.pack.siblings import Targets, Turn
from rocmports.text import MIB

Task = Callable[[], list[Edit]]
_THREADS = 4
_LARGE = 32 * MIB
"""Expanding takes as much memory as a bundle holds, up to 128 MiB. One thread does the large."""
_HELPERS = 2
"""So many threads compress what it keeps. More would only wait, and hold more code in memory."""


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
