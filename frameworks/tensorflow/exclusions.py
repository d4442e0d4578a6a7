"""The tests that AMD's own CI leaves out, as the checkout's scripts and rc file list them."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from rocmports.api import Case

from . import scripts
from .checkout import Checkout
from .filters import Upstream

_LABEL = re.compile(r"(?:@\w+)?//[\w/.+-]+:[\w.+-]+")
_NEGATIVE = re.compile(r"-(@\w+)?//[\w/.:+-]+")


@dataclass(frozen=True)
class Exclusions:
    """Each pattern leads to the file that lists it."""

    cases: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """Patterns of gtest cases, each after the target that a comment names for it, if one does."""
    targets: Mapping[str, str] = field(default_factory=dict)
    """Patterns of Bazel targets, without their minus sign."""
    unreported: tuple[str, ...] = ()

    def gtest_filter(self, given: str) -> str:
        """Return the user's filter, which may be empty, with the excluded cases taken out."""
        patterns = ":".join(dict.fromkeys(pattern for _, pattern in self.cases))
        return f"{given}:{patterns}" if "-" in given else f"{given}-{patterns}"

    def skipped(self, ran: Collection[str], *, whole_suite: bool) -> Iterator[Case]:
        """Yield what was left out: everything, or only the cases of the targets that `ran`."""
        for (label, pattern), source in self.cases.items():
            # A comment may leave out the ending that a macro adds, such as _gpu.
            if whole_suite or (label and any(name.startswith(label) for name in ran)):
                yield _skipped(f"{label}::{pattern}" if label else pattern, source)
        for target, source in self.targets.items():
            if whole_suite and target not in self.unreported:
                yield _skipped(target, source)


def _skipped(name: str, source: str) -> Case:
    reason = f"upstream excludes it, in {source}; --no-upstream-exclusions runs it"
    return Case(name, "skipped", message=reason)


def read(checkout: Checkout, where: Upstream, ours: Collection[str] = ()) -> Exclusions:
    """Read the cases that the scripts list, and the negative patterns of the config and scripts.

    Patterns in `ours` are no part of the suite in any case, and are not reported.
    """
    cases: dict[tuple[str, str], str] = {}
    patterns = dict.fromkeys(where.words(checkout), where.rc)
    for name in where.scripts:
        text = checkout.text(name)
        cases |= dict.fromkeys(listed_cases(text), name)
        # A second command is the script's way without the rc file.
        command = next(iter(scripts.bazel_tests(text)), [])
        for word in (*command, *(item for _, item in scripts.array(text, "TEST_TARGETS_SGPU"))):
            patterns.setdefault(word, name)
    targets = {_reported(w[1:]): name for w, name in patterns.items() if _NEGATIVE.fullmatch(w)}
    return Exclusions(
        cases=cases,
        targets={t: name for t, name in targets.items() if checkout.has_folder_of(t)},
        unreported=tuple(ours),
    )


def listed_cases(script: str) -> Iterator[tuple[str, str]]:
    """Yield each item of a script's EXCLUDED_TESTS, after the last label in a comment above it."""
    for comment, item in scripts.array(script, "EXCLUDED_TESTS"):
        label = _LABEL.search(comment)
        yield _reported(label[0]) if label else "", item


def _reported(label: str) -> str:
    return label.replace("@local_xla//", "@xla//")
