"""Exclusive use of GPUs, across threads, processes and users. A holder's death frees them."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from rocmports.errors import Infra
from rocmports.gpus.detection import Gpu
from rocmports.system.locks import try_lock


class Leases:
    def __init__(self, wait_limit: float) -> None:
        self.wait_limit = wait_limit
        self.broken: dict[Gpu, str] = {}
        """GPUs that this run does not use again, with the reason."""
        self._held: set[Gpu] = set()

    @contextmanager
    def take(
        self, candidates: Sequence[Gpu], count: int, waiting: Callable[[], None]
    ) -> Iterator[list[Gpu]]:
        """Hold `count` of `candidates`, all or none. Waiting for this run's own steps is free."""
        deadline = time.monotonic() + self.wait_limit
        while True:
            with ExitStack() as stack:
                sound = [gpu for gpu in candidates if gpu not in self.broken]
                if len(sound) < count:
                    why = "; ".join(self.broken[gpu] for gpu in candidates if gpu in self.broken)
                    raise Infra(f"too few working GPUs are left: {why}")
                taken: list[Gpu] = []
                for gpu in sound:
                    if len(taken) == count:
                        break
                    if try_lock(stack.enter_context(gpu.identity.open("rb")).fileno()):
                        taken.append(gpu)
                if len(taken) == count and not self.broken.keys() & taken:
                    self._held.update(taken)
                    stack.callback(self._held.difference_update, taken)
                    yield taken
                    return
            if self._held.intersection(candidates):
                deadline = time.monotonic() + self.wait_limit + 1
            elif time.monotonic() > deadline:
                raise Infra(
                    f"other runs held the GPUs for more than {self.wait_limit:g} s. "
                    "Raise --gpu-wait."
                )
            waiting()
            time.sleep(0.05 + os.urandom(1)[0] / 2560)  # Unequal, so that rivals fall out of step.
