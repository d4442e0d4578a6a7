"""Gives each step a container of its own, or else the host."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass

from rocmports.engines.base import Engine, Executor, Layout, Mount
from rocmports.engines.host import HostExecutor
from rocmports.gpus.kinds import Grant
from rocmports.plan.steps import Image
from rocmports.system.activity import Activity


@dataclass(frozen=True)
class Executors:
    engine: Engine | None
    layout: Layout

    def open(
        self,
        image: Image | None,
        mounts: Iterable[Mount],
        grant: Grant,
        activity: Activity,
        *,
        network: bool = True,
    ) -> AbstractContextManager[Executor]:
        """Start a container that has the cache and the run folder read-only, below `mounts`."""
        if image is None:
            return closing(HostExecutor(grant))
        assert self.engine
        by_place = {mount.inside: mount for mount in (*self.layout.fixed, *mounts)}
        every = [by_place[place] for place in sorted(by_place)]
        return closing(self.engine.start(image, every, grant, activity, network=network))
