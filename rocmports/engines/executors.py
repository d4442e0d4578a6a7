"""Gives each step a container of its own, or else the host."""

import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

from rocmports.engines.base import Engine, Executor, Launch, Layout, Mount
from rocmports.gpus.kinds import Grant
from rocmports.plan import variables
from rocmports.plan.steps import Image
from rocmports.system.activity import Activity
from rocmports.system.operating import native, process_tree
from rocmports.system.root import Root


@dataclass(frozen=True)
class HostExecutor:
    grant: Grant

    def launch(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, *, interactive: bool = False
    ) -> Launch:
        if interactive:  # It is the user's own command, and nothing of it is reused.
            inherited = dict(os.environ)
        else:
            inherited = {**variables.of_the_host(), process_tree.MARK: uuid.uuid4().hex}
        given = native.variables({**inherited, **env})
        return Launch(argv, self.grant.applied_to(given), Path(cwd))

    def root(self) -> Root:
        return Root()

    def trouble(self) -> str:
        return ""

    def close(self) -> None:
        pass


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
        debug: bool = False,
        network: bool = True,
    ) -> AbstractContextManager[Executor]:
        """Start a container that has the cache and the run folder read-only, below `mounts`."""
        if image is None:
            return closing(HostExecutor(grant))
        assert self.engine
        by_place = {mount.inside: mount for mount in (*self.layout.fixed, *mounts)}
        every = [by_place[place] for place in sorted(by_place)]
        return closing(
            self.engine.start(image, every, grant, activity, debug=debug, network=network)
        )
