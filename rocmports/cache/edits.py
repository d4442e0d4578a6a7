"""Lets a build step change what earlier steps made, and tells whose transient edits may stay.

A transient edit is signed by its writer. It stays only while that very step is planned and need not
run again, so no build finds what another configuration wrote, or what it wrote itself last time.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import cache

from rocmports.cache import inputs
from rocmports.cache.claims import entry_of
from rocmports.cache.stamps import Stamps
from rocmports.config.settings import Settings
from rocmports.fetch import private_copy
from rocmports.plan.steps import Call, Clone, Command, Copy, Step, products_of, walk
from rocmports.system import files


class Edits:
    """It remembers what it has looked at, so make one for each question."""

    def __init__(self, settings: Settings, commit_of: Callable[[Clone], str]) -> None:
        self._settings, self._commit_of = settings, commit_of
        self._given = cache(self._look_at_inputs)

    def accepting(self, step: Command | Call, upstream: Mapping[Step, str]) -> ExitStack:
        """Surround a step. `upstream` has the fingerprint of each step that comes before it."""
        top, stack, writer = self._settings.cache, ExitStack(), self._signature(step)
        is_alone = isinstance(step, Command) or bool(step.workspace)  # Or tests may be writing too.
        entries = {entry_of(top, path) for path in step.outputs} if is_alone else set()
        for need, fingerprint in upstream.items():
            may_change = not entries.isdisjoint(entry_of(top, path) for path in products_of(need))
            if isinstance(need, Copy):
                if may_change or any(path.is_relative_to(need.path) for path in step.outputs):
                    stack.enter_context(private_copy.accepting_changes(need.path, writer=writer))
            elif may_change:
                is_a_source = need.incremental and not need.transient_edits  # A converted tree is.
                signed = writer if is_a_source else ""
                stack.enter_context(Stamps(top, need).accepting_changes(fingerprint, writer=signed))
        return stack

    def planned_writers(self, steps: Iterable[Step]) -> set[str]:
        """Return the signatures of those among `steps` whose transient edits may stay."""
        is_sound = cache(lambda step: Stamps(self._settings.cache, step).is_sound())
        return {
            self._signature(step)
            for step in steps
            if step.transient_edits and all(is_sound(each) for each in walk([step]) if each.outputs)
        }

    def _signature(self, step: Step) -> str:
        """Return what changes when a step with transient edits must run again.

        It is asked for while its needs may be yet to run, or have just run, so it covers both what
        they are given and what they have made.
        """
        if not step.transient_edits:
            return ""
        earlier = (need for need in walk(step.prerequisites) if need.outputs)
        made = [Stamps(self._settings.cache, need).fingerprints() for need in earlier]
        return files.digest(made, [*map(self._given, walk([step]))])

    def _look_at_inputs(self, step: Step) -> str:
        if isinstance(step, Command | Call):
            needs = {need.key: need.key for need in step.prerequisites}
            return inputs.of(step, needs, self._settings).key
        return self._commit_of(step) if isinstance(step, Clone) else step.key
