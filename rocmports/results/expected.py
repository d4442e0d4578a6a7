"""Expected failures: tests that are known to fail on some releases and targets, and why."""

import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import translate
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from rocmports import yamlfile
from rocmports.config import file
from rocmports.errors import BadInput, unknown
from rocmports.results.model import REHEARSAL, WHOLE_STEP, Case, CellResult, split_id
from rocmports.results.names import ADDRESS, as_stored, masked, unnumbered
from rocmports.rocm import targets, versions
from rocmports.text import words

T = TypeVar("T")
FILE = "rocm-ports-expected.yaml"
FORMAT = 1
_KEYS = ("test", "rocm", "gfx", "port", "suite", "reason")
_SIGNS = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}


@dataclass(frozen=True)
class Range:
    """Releases: any of `names`, or those within all of `bounds`. With neither, every release."""

    names: tuple[str, ...] = ()
    bounds: tuple[tuple[str, str], ...] = ()

    def holds(self, release: str, version: str) -> bool:
        if release in self.names or not (self.names or self.bounds):
            return True
        if not versions.is_version(version):
            return False
        if any(
            _meets(operator.eq, name, release, version) for name in self.names if "-" not in name
        ):
            return True
        return bool(self.bounds) and all(
            _meets(_SIGNS[sign], bound, release, version) for sign, bound in self.bounds
        )


def _meets(compare: Callable[[Any, Any], bool], bound: str, release: str, version: str) -> bool:
    """Compare as many digits as `bound` has, so that <=7.2 takes in 7.2.4."""
    wanted = versions.order(bound)
    if wanted.is_prerelease:  # An installed nightly may report no date, but its name has one.
        name = release.removesuffix("-pip")
        return compare(versions.order(name if versions.is_version(name) else version), wanted)
    return compare((*versions.order(version).release, 0)[: len(wanted.release)], wanted.release)


def parse_range(text: str) -> Range:
    """Return a range from `7.2`, `6.4-debian`, `7.0, 7.2`, `>=7.0, <7.2` or `7.0..7.2`."""
    text = re.sub(r"(?<=[<>=])\s+", "", text)
    text = re.sub(r"(?<=\d)\s*(?:\.\.|-|\u2013| to )\s*(?=(?:rocm-)?v?\d)", "..", text)
    names, bounds = [], []
    for word in words(text):
        name = word.lstrip("<>=!")
        sign = word.removesuffix(name)
        if sign not in (*_SIGNS, "", "=", "==") or (sign and ".." in name):
            raise BadInput(f"{word!r} is not a range such as '>=7.0, <7.2' or 7.0..7.2.")
        ends = [_release(end) for end in name.split("..", 1)]
        if len(ends) == 2:
            bounds += [(">=", ends[0]), ("<=", ends[1])]
        elif sign in _SIGNS:
            bounds.append((sign, ends[0]))
        else:
            names.append(ends[0])
    floors = [versions.order(bound).release[:2] for sign, bound in bounds if sign[0] == ">"]
    ceilings = [versions.order(bound).release[:2] for sign, bound in bounds if sign[0] == "<"]
    if any(floor[: len(ceiling)] > ceiling for floor in floors for ceiling in ceilings):
        raise BadInput(f"no release is within all of {text!r}. Write an entry for each range.")
    return Range(tuple(names), tuple(bounds))


def _release(word: str) -> str:
    name = versions.release_name(re.sub(r"\.[x*]$", "", word))
    versions.order(name)
    return name


@dataclass(frozen=True, kw_only=True)
class Entry:
    where: str
    test: str
    pattern: re.Pattern[str]
    reason: str
    releases: Range
    targets: frozenset[str]
    ports: frozenset[str]
    suites: frozenset[str]

    @property
    def glob(self) -> str:
        """A pattern for fnmatch, for what the test's runner calls it."""
        return _glob(unnumbered(self.test)).replace(ADDRESS, "*")

    @cached_property
    def masked(self) -> str:
        """What the reports call the test, if the entry has its name with an address in it."""
        return masked(self.test)

    def covers(self, test: str) -> bool:
        """Tell whether the entry names a test. Wildcards match no crash and no rehearsal."""
        if test in (WHOLE_STEP, REHEARSAL):
            return self.test == test
        return self.pattern.match(test) is not None or test == self.masked

    def applies(self, cell_id: str, rocm_version: str) -> bool:
        port, release, gfx, suite = split_id(cell_id)
        wanted = (port, self.ports), (gfx, self.targets), (suite, self.suites)
        return all(name in names or not names for name, names in wanted) and self.releases.holds(
            release, rocm_version or release.partition("-")[0]
        )


@dataclass(frozen=True)
class Expected:
    entries: tuple[Entry, ...] = ()

    def check(self, suites: Mapping[str, Collection[str]]) -> None:
        """Refuse an entry that could never apply. `suites` has those of every port, by its id."""
        for entry in self.entries:
            known = {name for port in entry.ports or suites for name in suites.get(port, ())}
            for kind, names, valid in (
                ("port", entry.ports, {*suites}),
                ("suite", entry.suites, known),
            ):
                if wrong := sorted(names - valid):
                    raise BadInput(f"{entry.where}: {unknown(kind, wrong[0], valid)}")

    def apply(self, cell_id: str, rocm_version: str, cases: list[Case]) -> list[Case]:
        """Return `cases`, with those that are expected to fail marked by what they did."""
        entries = [entry for entry in self.entries if entry.applies(cell_id, rocm_version)]
        return [_marked(case, entries) for case in cases] if entries else cases

    def unmatched(self, cells: Iterable[CellResult]) -> list[str]:
        """Warn of each entry that applies to cells that ran, but to none of their tests."""
        ran = [cell for cell in cells if cell.ran and cell.cases]
        warnings = []
        for entry in self.entries:
            within = [cell for cell in ran if entry.applies(cell.id, cell.rocm_version)]
            names = {case.name for cell in within for case in cell.cases}
            if entry.masked != entry.test:  # It was matched before its test got a number.
                names = set(map(unnumbered, names))
            is_matched = any(map(entry.covers, names)) or as_stored(entry.test, names) in names
            if within and not is_matched:
                warnings.append(
                    f"{entry.where}: the expected failure {entry.test!r} matches no test. "
                    "Correct it, remove it, or limit it with port or suite."
                )
        return warnings


def _marked(case: Case, entries: Iterable[Entry]) -> Case:
    entry = next((entry for entry in entries if entry.covers(case.name)), None)
    if entry and case.outcome == "failed":
        message = f"expected: {entry.reason}\n{case.message}".rstrip()
        return replace(case, outcome="expected-failure", message=message)
    if entry and case.outcome == "passed":
        message = f"passed, but {entry.where} expects it to fail: {entry.reason}"
        return replace(case, outcome="unexpected-pass", message=message)
    return case


def load(path: Path | None) -> Expected:
    """Return the entries of `path`, or else of the nearest file of the usual name."""
    if not (path := path or file.find(FILE)):
        return Expected()
    data, at = yamlfile.load(path), _at(f"{path}:1", "the file")
    if isinstance(data, dict):
        yamlfile.check_version(data, FORMAT)
        at = next((key for key in data if key == "expected"), at)
        data = yamlfile.mapping(data, ("version", "expected"), at).get("expected") or []
    if not isinstance(data, list):
        raise yamlfile.located(at, f"{at} must hold a list of entries, each starting '- test:'.")
    return Expected(tuple(_entry(item, at) for item in data))


def _at(where: str, text: str) -> yamlfile.Scalar:
    scalar = yamlfile.Scalar(text)
    scalar.where = where
    return scalar


def _entry(item: object, parent: yamlfile.Scalar) -> Entry:
    first = next(iter(item), parent) if isinstance(item, dict) else item
    at = _at(first.where if isinstance(first, yamlfile.Scalar) else parent.where, "an entry")
    data = yamlfile.mapping(item, _KEYS, at)
    for key in ("test", "reason"):
        if not isinstance(data.get(key), str) or not data[key].strip():
            raise yamlfile.located(at, f"an entry needs one {key}. Add '{key}: \"...\"'.")

    def parsed(name: str, parse: Callable[[str], T]) -> T:
        key = next((key for key in data if key == name), at)
        value = data.get(name, [])
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) for text in texts):
            raise yamlfile.located(key, f"{name} takes a value or a list of values.")
        try:
            return parse(", ".join(text for text in texts if text not in ("*", "all")))
        except BadInput as error:
            raise yamlfile.located(key, f"{name}: {error}") from None

    test = data["test"].strip()
    return Entry(
        where=at.where,
        test=test,
        pattern=re.compile(translate(_glob(test))),
        reason=data["reason"].strip(),
        releases=parsed("rocm", parse_range),
        targets=parsed("gfx", _targets),
        ports=parsed("port", lambda text: frozenset(words(text.lower()))),
        suites=parsed("suite", lambda text: frozenset(words(text.lower()))),
    )


def _glob(test: str) -> str:
    """Return an entry's name for fnmatch. pytest's [parameters] are plain text."""
    return test.replace("[", "[[]")


def _targets(text: str) -> frozenset[str]:
    names = [targets.parse(word) for word in words(text)]
    return frozenset(gfx for name in names for gfx in (name, *targets.members(name)))
