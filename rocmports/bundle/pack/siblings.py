"""Lets the archives that one build gives for several families share their work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from weakref import WeakValueDictionary, finalize

from rocmports.archive.compress import Spool
from rocmports.plan.describe import Keyed
from rocmports.plan.environment import Rocm
from rocmports.plan.job import Job

Targets = tuple[str, ...]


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
