"""Divides CTest's tests between shards, so that each runs with what it depends on."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rocmports.errors import Failed
from rocmports.plan.steps import Output
from rocmports.results.division import Shard
from rocmports.results.model import Division
from rocmports.results.names import masked

Properties = Mapping[str, Mapping[str, list[str]]]
"""Each test's properties, by its name."""


def read_tests(output: Output) -> Properties:
    """Read what `ctest --show-only=json-v1` printed. A project's scripts may print too."""
    text = output.printed.replace("\r\n", "\n")
    try:
        document, _ = json.JSONDecoder().raw_decode(text, text.index('{\n  "backtraceGraph"'))
    except ValueError:
        raise Failed(f"ctest listed no tests, and exited with status {output.status}") from None
    tests: dict[str, dict[str, Any]] = {}
    for test in document["tests"]:  # Tests of different folders may have one name.
        own = tests.setdefault(masked(test["name"]), defaultdict(list))
        found = {item["name"]: item["value"] for item in test.get("properties", ())}
        for name in ("DEPENDS", "FIXTURES_REQUIRED", "FIXTURES_SETUP", "FIXTURES_CLEANUP"):
            own[name] += () if found.get("DISABLED") else map(masked, found.get(name, ()))
    return tests


def divide(shard: Shard, tests: Properties) -> Division:
    """Keep tests together that DEPENDS joins. A fixture runs in each shard that requires it."""
    required = {fixture for test in tests.values() for fixture in test["FIXTURES_REQUIRED"]}
    serving = defaultdict(list)
    for name, test in tests.items():
        for fixture in required.intersection(test["FIXTURES_SETUP"] + test["FIXTURES_CLEANUP"]):
            serving[fixture].append(name)
    shared = {name for names in serving.values() for name in names}
    # CTest lists a setup among the DEPENDS of its tests, and those among the DEPENDS of a cleanup.
    depends = {name: [n for n in test["DEPENDS"] if n in tests] for name, test in tests.items()}
    of_shared = {name: depends[name] for name in shared}
    neighbours = defaultdict(set)
    for name in tests.keys() - shared:
        for other in set(_reached(depends[name], of_shared)) - shared:
            neighbours[name].add(other)
            neighbours[other].add(name)
    groups: dict[str, str] = {}
    for name in sorted(tests):
        if name not in groups:
            groups |= dict.fromkeys(_reached([name], neighbours), name)
    division = shard.divide(tests, groups.__getitem__)
    needs = {
        name: [
            *shared.intersection(depends[name]),
            *(other for fixture in test["FIXTURES_REQUIRED"] for other in serving[fixture]),
        ]
        for name, test in tests.items()
    }
    division.own = sorted(_reached(set(division.own) - shared, needs))
    division.exempt = sorted(shared)
    return division


def _reached(starts: Iterable[str], edges: Mapping[str, Iterable[str]]) -> Iterator[str]:
    seen, waiting = set(), list(starts)
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += edges.get(name, ())
            yield name
