"""A Bazel suite's row of data.yaml, with the tag filter that the checkout states for it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from rocmports.api import words

from . import scripts
from .checkout import USER_TOOLS, Checkout, expanded
from .data import DATA

_XLA_TAGS = "build_tools/rocm/rocm_tag_filters.sh"
_CALL_OF_XLA_TAGS = re.compile(r"\$\([^()]*rocm_tag_filters\.sh[^()]*\)")


@dataclass(frozen=True)
class Upstream:
    """The files of a checkout that say how AMD runs a suite."""

    rc: str = USER_TOOLS
    config: str = ""
    scripts: Sequence[str] = ()

    def words(self, checkout: Checkout) -> list[str]:
        """Return the flags and patterns of the config."""
        return list(expanded(checkout.configs(self.rc), self.config)) if self.config else []


@dataclass(frozen=True)
class Spec:
    """A suite of data.yaml, whose comments explain each key."""

    tags: str
    timeouts: str
    disk_gib: int
    languages: str = ""
    sizes: str = ""
    gpus: int = 1
    retries: int | None = None
    targets: Sequence[str] = ()
    exclude: Sequence[str] = ()
    rules: Sequence[str] = ()
    suffix: str = ""
    upstream: Upstream = Upstream()
    flags: Sequence[str] = ()
    env: dict[str, str] = field(default_factory=dict)


def spec(name: str, checkout: Checkout) -> Spec:
    """Return a suite as it is in this checkout."""
    row = DATA["suites"][name]
    row = DATA["suites"].get(row.get("like", ""), {}) | row
    kind = "xla_tree" if checkout.is_xla else "classic" if checkout.classic else ""
    suite = msgspec.convert(row | row.get(kind, {}), Spec)
    return replace(suite, tags=_tags(checkout, suite))


def merged(tags: Iterable[str], more: Iterable[str]) -> str:
    """Return one filter, since Bazel keeps only the last. The last word on each tag counts."""
    return ",".join({tag.lstrip("+-"): tag for tag in (*tags, *more)}.values())


def _tags(checkout: Checkout, suite: Spec) -> str:
    """Return the filter of the config, else that of the first script, else the suite's own."""
    shared = [tag for _, tag in scripts.array(checkout.text(_XLA_TAGS), "TAG_FILTERS")]
    script = "".join(map(checkout.text, suite.upstream.scripts[:1]))
    script = _CALL_OF_XLA_TAGS.sub(lambda _: ",".join(shared), script)
    for command in (suite.upstream.words(checkout), *scripts.bazel_tests(script)):
        stated = re.findall(r"--test_tag_filters[= ](\S*)", " ".join(command))
        if stated and "$" not in stated[-1]:
            return merged(words(stated[-1]), ())
    return merged(words(suite.tags), shared)  # Those only exclude, so alone they select too much.
