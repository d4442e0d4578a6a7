"""Chooses a checkout's targets as Bazel would for the suite `py`, from the same filters."""

from collections.abc import Sequence
from pathlib import Path

from rocmports.api import Case, Job, words

from .. import exclusions
from ..checkout import Checkout
from ..data import DATA
from ..events import SEPARATOR
from ..exclusions import Exclusions
from ..filters import Spec, merged
from ..flags import NO_EXCLUSIONS, TAGS, TARGET
from . import targets
from .targets import Target, matches

_ABSENT = "the checkout has no such Python test for a GPU; check --target"


def choose(job: Job, tree: Path, suite: Spec) -> tuple[list[Target], list[Case]]:
    """Return the targets to run, and cases for what is excluded, absent or unreadable."""
    given = job.settings[TARGET]
    named = [name.partition(SEPARATOR)[0] for name in job.tests]
    own = named or [pattern for pattern in given if not pattern.startswith("-")]
    wanted = own or DATA["py_wheel"]["targets"]
    unwanted = [pattern[1:] for pattern in given if pattern.startswith("-") and not named]
    tags = words(merged(words(suite.tags), job.settings[TAGS]))

    def covers(patterns: Sequence[str], found: Target | Case) -> bool:
        labels = [found.name, f"{found.name}_gpu"] if isinstance(found, Case) else [found.label]
        labels += [found.rule] if isinstance(found, Target) else []
        return any(matches(pattern, label) for pattern in patterns for label in labels)

    folders = {p.partition(":")[0]: p for p in wanted if p.startswith("//")}.values()
    found = [each for pattern in folders for each in targets.read(tree, pattern)]
    absent = [
        Case(pattern, "failed", message=_ABSENT, selectable=False)
        for pattern in ([] if named else own)
        if not any(covers([pattern], each) for each in found)
    ]
    found = [each for each in found if not covers(unwanted, each)]
    cases = {
        each.name: each
        for each in found
        if isinstance(each, Case) and (each.outcome == "failed" or covers(wanted, each))
    }
    chosen = {
        each.label: each
        for each in found
        if isinstance(each, Target)
        and (each.label in own if "manual" in each.tags else covers(wanted, each))
        and _passes(tags, each.tags)
        and (each.size in words(suite.sizes) or not suite.sizes)
    }
    turned_off = job.settings[NO_EXCLUSIONS]
    listed = {} if own or turned_off else _excluded_upstream(tree, suite)
    listed = {p: file for p, file in listed.items() if any(covers([p], t) for t in chosen.values())}
    skipped = Exclusions(targets=listed).skipped((), whole_suite=True)
    kept = [target for target in chosen.values() if not covers([*listed], target)]
    return kept, [*cases.values(), *absent, *skipped]


def _passes(tag_filter: Sequence[str], tags: Sequence[str]) -> bool:
    """A target needs one of the positive tags, if there are any, and none of the negative."""
    positive = {tag.lstrip("+") for tag in tag_filter if not tag.startswith("-")}
    has_negative = any(f"-{tag}" in tag_filter for tag in tags)
    return not has_negative and (not positive or not positive.isdisjoint(tags))


def _excluded_upstream(tree: Path, suite: Spec) -> dict[str, str]:
    """Older scripts leave out all of XLA's folder, but only because another script runs that."""
    listed = exclusions.read(Checkout(tree), suite.upstream).targets
    ours = [pattern.removesuffix("/...") + ":" for pattern in DATA["py_wheel"]["targets"]]
    return {p: file for p, file in listed.items() if not any(matches(p, top) for top in ours)}
