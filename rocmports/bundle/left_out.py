"""Explains a trial that failed for one of ROCm's libraries which the bundle does not carry."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rocmports.plan.steps import Command, Output
from rocmports.results.model import Verdict
from rocmports.rocm import libraries, missing


def explained(command: Command) -> Command:
    """Return a trial whose first failure names such libraries. Packing finds only linked ones."""
    return replace(command, review=partial(_review, command.review))


def _review(
    earlier: Callable[[Output, Verdict], Verdict] | None, output: Output, verdict: Verdict
) -> Verdict:
    verdict = earlier(output, verdict) if earlier else verdict
    if not (failed := next((case for case in verdict.cases if case.outcome == "failed"), None)):
        return verdict
    sought = dict.fromkeys(match[1] for match in output.matches(missing.NOT_LOADED))
    if names := ", ".join(filter(libraries.by_soname, sought)):
        first, newline, rest = failed.message.partition("\n")
        remedy = f"It opens {names} by name; add that to the bundle's `plugins`."
        failed.message = f"{first.rstrip('.')}. {remedy}{newline}{rest}"
    return verdict
