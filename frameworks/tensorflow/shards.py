"""Has Bazel build and run only the test targets of one shard."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rocmports.api import (
    OUT,
    WHOLE_STEP,
    Arg,
    Command,
    Division,
    Output,
    Shard,
    Verdict,
    join,
    write_text,
)

from . import events
from .bazel import Bazel

_PATTERNS = "targets.txt"


def divided(
    bazel: Bazel, command: Command, selection: Sequence[Arg], patterns: Sequence[str]
) -> Command:
    """Return a command that ends in `patterns`, without the targets of other shards."""
    if not (shard := bazel.job.shard):
        return command
    before_patterns = command.argv[: -len(patterns) - 1]
    return replace(
        command,
        list_tests=bazel.argv("build", [*selection, "--nobuild"], patterns),
        divide=partial(_divide, shard, tuple(patterns)),
        argv=[*before_patterns, join("--target_pattern_file=", OUT / _PATTERNS)],
        review=_allow_empty_targets,
    )


def _divide(shard: Shard, patterns: Sequence[str], output: Output) -> Division:
    """Subtract the other shards' targets, since Bazel treats a target that is named differently."""
    events.analysed(output)
    targets = events.written(output).configured
    (output.folder / events.FILE).unlink()
    division = shard.divide(sorted(targets))
    others = (f"-{targets[name]}" for name in sorted(targets.keys() - set(division.own)))
    write_text(output.folder / _PATTERNS, "".join(f"{line}\n" for line in (*patterns, *others)))
    return division


def _allow_empty_targets(output: Output, verdict: Verdict) -> Verdict:
    """A filter may leave a target with no case, and even a whole shard."""
    if division := verdict.division:
        reported = {case.name.partition(events.SEPARATOR)[0] for case in verdict.cases}
        division.exempt = sorted(events.written(output).attempts.keys() - reported)
        if division.is_partial and not output.status:
            verdict.cases = [case for case in verdict.cases if case.name != WHOLE_STEP]
    return verdict
