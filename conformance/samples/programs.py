"""How to list and run the tests of gtest's programs and of ggml's, and to read what they print."""

import csv
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from conformance.results import Outcome


class Program(Protocol):
    def tests(self) -> list[str]:
        """Return its tests, in the order in which it runs them."""

    def command(self, tests: Sequence[str]) -> list[str]:
        """Return the command that runs just these."""

    def starts_a_test(self, line: str) -> bool:
        """Tell whether the next test starts after this line."""

    def verdict(self, line: str) -> tuple[str, Outcome] | None:
        """Return the test that this line ends, with its outcome."""


@dataclass(frozen=True)
class Gtest:
    """Its tests are named PROGRAM/Suite.Test."""

    path: Path
    arguments: tuple[str, ...] = ()
    filter: str = "*"

    def tests(self) -> list[str]:
        flags = "--gtest_list_tests", f"--gtest_filter={self.filter}"
        listing = [str(self.path), *self.arguments, *flags]
        names, suite = [], ""
        for line in subprocess.check_output(listing, text=True, errors="replace").splitlines():
            word = line.partition("#")[0].strip()
            if not line.startswith("  "):
                suite = word
            elif re.fullmatch(r"\S+\.", suite) and "DISABLED_" not in suite + word:
                names.append(f"{self.path.name}/{suite}{word}")
        return names

    def command(self, tests: Sequence[str]) -> list[str]:
        names = ":".join(name.partition("/")[2] for name in tests)
        return [str(self.path), *self.arguments, f"--gtest_filter={names}"]

    def starts_a_test(self, line: str) -> bool:
        return "[ RUN      ]" in line

    def verdict(self, line: str) -> tuple[str, Outcome] | None:
        outcomes: dict[str, Outcome] = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
        found = re.search(r"\[ +(OK|FAILED|SKIPPED) +\] ([^\s,]+)", line)
        return (f"{self.path.name}/{found[2]}", outcomes[found[1]]) if found else None


@dataclass(frozen=True)
class BackendOps:
    """ggml's comparison of its HIP and CPU backends. Its tests are named OPERATION(PARAMETERS)."""

    path: Path

    def tests(self) -> list[str]:
        listing = [str(self.path), "support", "-b", "ROCm0", "--output", "csv"]
        rows = csv.DictReader(subprocess.check_output(listing, text=True).splitlines())
        names = (f"{row['op_name']}({row['op_params']})" for row in rows if row["supported"] == "1")
        return list(dict.fromkeys(names))

    def command(self, tests: Sequence[str]) -> list[str]:
        return ["stdbuf", "-oL", str(self.path), "test", "-b", "ROCm0", "-o", ",".join(tests)]

    def starts_a_test(self, line: str) -> bool:
        return "Device memory:" in line or self.verdict(line) is not None

    def verdict(self, line: str) -> tuple[str, Outcome] | None:
        outcomes: dict[str, Outcome] = {
            "OK": "passed",
            "FAIL": "failed",
            "not supported": "skipped",
        }
        found = re.search(r"  (\w+\(.*\)): .*?(OK|FAIL|not supported)", line)
        return (found[1], outcomes[found[2]]) if found else None
