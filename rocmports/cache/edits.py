"""Lets a build step change what earlier steps made, and tells whose transient edits may stay.

A transient edit is signed by its writer. It stays only while that very step is planned and need not
run again, so no build finds what another configuration wrote, or what it wrote itself last time.
"""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import cache

from rocmports.cache import inputs
from rocmports.cache.claims import entry_of
from rocmports.cache.stamps import Stamps
from rocmports.config.settings import Settings
from rocmports.fetch import private_copy
from rocmports.plan.steps import Call, Command, Copy, Step, products_of, walk


def accepting(step: Command | Call, upstream: Mapping[Step, str], settings: Settings) -> ExitStack:
    """Surround a step. `upstream` has the fingerprint of each step that comes before it."""
    top, stack, writer = settings.cache, ExitStack(), _signature(step, settings)
    is_alone = isinstance(step, Command) or bool(step.workspace)  # Or tests may be writing too.
    entries = {entry_of(top, path) for path in step.outputs} if is_alone else set()
    for need, fingerprint in upstream.items():
        may_change = not entries.isdisjoint(entry_of(top, path) for path in products_of(need))
        if isinstance(need, Copy):
            if may_change or any(path.is_relative_to(need.path) for path in step.outputs):
                stack.enter_context(private_copy.accepting_changes(need.path, writer=writer))
        elif may_change:
            is_a_source = need.incremental and not need.transient_edits  # As a converted tree is.
            signed = writer if is_a_source else ""
            stack.enter_context(Stamps(top, need).accepting_changes(fingerprint, writer=signed))
    return stack


def planned_writers(steps: Iterable[Step], settings: Settings) -> set[str]:
    """Return the signatures of those among `steps` whose transient edits may stay."""
    is_sound = cache(lambda step: Stamps(settings.cache, step).is_sound())
    return {
        _signature(step, settings)
        for step in steps
        if step.transient_edits and all(is_sound(each) for each in walk([step]) if each.outputs)
    }


def _signature(step: Step, settings: Settings) -> str:
    """Return what stands for a step with transient edits. It is known before its needs have run."""
    if not (step.transient_edits and isinstance(step, Command | Call)):
        return ""
    return inputs.of(step, {need.key: need.key for need in step.prerequisites}, settings).key
