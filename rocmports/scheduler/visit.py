"""Opens the place of a step for the user's own command, on copies that go afterwards."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rocmports.engines.base import Mount
from rocmports.plan.steps import Command
from rocmports.scheduler import working_folder
from rocmports.scheduler.worker import Worker


class Visit(Worker):
    """Its step is a test, so it gets copies of the builds that it needs, and holds their locks."""

    @contextmanager
    def opened(self) -> Iterator[tuple[Command, Sequence[Mount]]]:
        """Yield the step as it would run, and what its container may write to in the cache."""
        step, layout = self.step, self.executors.layout
        assert isinstance(step, Command)
        with self._stack:
            self._lock()
            self._give_files(step)
            scratch = self._stack.enter_context(self._scratch())
            with self._isolation.prepared(scratch, self._earlier_copies(step)) as (ready, copies):
                mounts = list(self._isolation.mounts(copies, layout)) if step.image else []
                working_folder.make(ready, layout, mounts)
                yield ready, mounts
