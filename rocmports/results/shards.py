"""Joins the shards of a cell into the result of a whole run, and checks that each test ran once."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest

from rocmports.errors import Infra, worst
from rocmports.results import outcomes
from rocmports.results.division import Listed
from rocmports.results.model import IN_FIRST_SHARD, LEFT_TO_MERGE, WHOLE_STEP, Case, CellResult
from rocmports.results.redaction import MARK
from rocmports.text import abridged

Shards = Mapping[str, CellResult]
"""One cell's results in order, by K/N."""


def joined(every: Shards) -> CellResult:
    """Return the cell's result. Give it an `infra` result for each shard that left none."""
    shards = {key: cell for key, cell in every.items() if cell.reason != IN_FIRST_SHARD}
    stopped = {key: cell for key, cell in shards.items() if not _has_run(cell)}
    first, *others = shards.values()
    gravest = min(shards.values(), key=lambda cell: (not cell.status, cell.status))
    if len(stopped) == len(shards) or not (others or first.divisions):
        return replace(gravest, divisions=[])
    listed = Listed([division for cell in shards.values() for division in cell.divisions])
    whole = replace(
        gravest,
        cases=_cases(shards, listed),
        metrics=[metric for cell in shards.values() for metric in cell.metrics],
        notes={key: note for cell in shards.values() for key, note in cell.notes.items()},
        gpu_evidence=next(filter(None, (cell.gpu_evidence for cell in shards.values())), ""),
        seconds=sum(cell.seconds for cell in shards.values()),
        archives=first.archives,
        divisions=[],
    )
    if reason := _why_incomplete(shards, stopped):
        if whole.status == 1:
            whole.reason += f"; {reason}"
        else:
            whole.outcome, whole.status, whole.reason = "infra", Infra.status, reason
        return whole
    _require_evidence(whole, shards, listed)
    if problems := list(_miscounts(shards, listed)):
        # A crash or a failure may be their cause, and so is told first.
        causes = [case.message for case in whole.cases if case.name == WHOLE_STEP]
        whole.cases = [case for case in whole.cases if case.name != WHOLE_STEP]
        miscount = Case(WHOLE_STEP, "failed", message="; ".join(causes + problems))
        whole.cases.insert(0 if causes else len(whole.cases), miscount)
    outcomes.decide(whole)
    if whole.outcome == "failed" == gravest.outcome:  # Bad input is status 2.
        whole.status = worst(cell.status for cell in shards.values())
    return whole


def _has_run(cell: CellResult) -> bool:
    return cell.has_verdicts or cell.reason in LEFT_TO_MERGE


def _why_incomplete(shards: Shards, stopped: Shards) -> str:
    if stopped:
        reason = next(iter(stopped.values())).reason
        return f"there is no result of shard {', '.join(stopped)}: {reason}"
    kinds = {(c.rocm_version, c.gpu_kind): key for key, c in shards.items()}
    places = (f"{key} on ROCm {rocm} with {gpu or 'no'} GPUs" for (rocm, gpu), key in kinds.items())
    return f"its shards ran unlike: {', '.join(places)}" if len(kinds) > 1 else ""


def _cases(shards: Shards, listed: Listed) -> list[Case]:
    """Return the tests in the order of a whole run. Of one in several shards, the worst counts."""
    by_name: dict[str, list[list[Case]]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for cell in shards.values():
        namesakes = defaultdict(list)  # Two commands of a suite may give the same names.
        for case in cell.cases:
            name = case.name
            if MARK in name:  # Tests that differ only in a secret are numbered, as in a whole run.
                seen[name := re.sub(r" \([0-9]+\)$", "", name)] += 1
                name += f" ({seen[name]})" if seen[name] > 1 else ""
            namesakes[name].append(replace(case, name=name))
        for name, found in namesakes.items():
            by_name[name].append(found)
    cases = [
        outcomes.by_name(filter(None, alike))[name]
        for name, found in by_name.items()
        for alike in zip_longest(*found)
    ]
    last = len(listed.places)
    return sorted(cases, key=lambda case: listed.places.get(listed.name_for(case.name), last))


def _require_evidence(whole: CellResult, shards: Shards, listed: Listed) -> None:
    """Each GPU command must give its own evidence, in any one of its shards."""
    for divisions in zip(*(cell.divisions for cell in shards.values()), strict=False):
        if all(division.lacks_evidence for division in divisions):
            names = {"", *divisions[0].listed}
            outcomes.withdraw_passes(c for c in whole.cases if listed.name_for(c.name) in names)


def _miscounts(shards: Shards, listed: Listed) -> Iterator[str]:
    """Yield what shows that the shards together were not one whole run."""
    ran_in: dict[str, list[str]] = defaultdict(list)
    exempt = {"", *(name for division in listed.divisions for name in division.exempt)}
    covered = set(exempt)
    for key, cell in shards.items():
        for name in dict.fromkeys(case.name for case in cell.cases if case.outcome != "skipped"):
            ran_in[name].append(key)
        its = Listed(cell.divisions)
        covered |= its.own.intersection(its.name_for(case.name) for case in cell.cases)
        unlisted = listed.places.keys() - its.places.keys()
        if unlisted and (cell.divisions or not cell.status):  # Or else it failed to list any.
            yield f"shard {key} did not list {abridged(sorted(unlisted))}, which others did"
    if missing := [name for name in listed.places if name not in covered]:
        yield f"no shard has a result for {abridged(missing)}"
    repeated = (name for name, keys in ran_in.items() if len(keys) > 1 and MARK not in name)
    if twice := [name for name in repeated if listed.name_for(name) not in exempt]:
        yield "several shards ran " + abridged([f"{n} ({', '.join(ran_in[n])})" for n in twice])
