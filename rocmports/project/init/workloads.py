"""Guesses from a GPU program's sources how to run it as a first suite, and how to bundle it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path

from rocmports.project.init import sources
from rocmports.project.init.draft import gpu_suite, words

_ABORTS = re.compile(r"(?<!static_)\bassert\s*\(|\babort\s*\(|\bthrow\b")
_DEMANDS_ARGUMENTS = re.compile(
    r"(?is)if\s*\(\s*argc\s*(?:(?:<|!=)\s*[2-9]|(?:<=|==)\s*1)\s*\)[^}]{0,300}usage"
)
_MEASURES = re.compile(r"(?i)benchmark|bandwidth|[GT]FLOP|[MG]i?B(?:ytes)?/s|--array.?size")
_PRODUCT = re.compile(r"(?<![\w.])\d+[uUlL]*(?:\s*(?:\*|<<)\s*\d+[uUlL]*)*(?![\w.])")
_LARGE = range(2**22, 2**36)
"""Counts of elements that take an emulated GPU minutes, when a benchmark repeats its work."""
_SMALL = {
    re.compile(r'"(--(?:(?:array|vector)[-_]?(?:size|length)|(?:num[-_]?)?elements))"'): "4096",
    re.compile(r'"(--(?:num[-_]?|n)?(?:times|iterations|iters|reps|repeats?|trials))"'): "2",
}
"""Flags that make a benchmark's work small: first its size, and then its repeats."""
_COMPLAINT = re.compile(r'(?i)"(?:\\n)*((?:validation|verification|test|check) failed|mismatch)')
_QUOTES_FAIL = re.compile(r'"[^"\n]*(?:\b|\\n)FAIL(?:ED)?\b')
_FAIL = r"(?<!\b0 )\bFAIL(ED)?\b(?!:? +0\b)"
"""The word, unless it is counted as 0."""


@dataclass(frozen=True)
class Workload:
    name: str
    files: Sequence[Path]
    """The program's sources and headers."""

    @cached_property
    def _text(self) -> str:
        return "\n".join(map(sources.text_of, self.files))

    @property
    def demands_arguments(self) -> bool:
        return bool(_DEMANDS_ARGUMENTS.search(self._text))

    @property
    def may_abort(self) -> bool:
        return bool(_ABORTS.search(self._text))

    @property
    def _is_benchmark(self) -> bool:
        return "bench" in self.name.lower() or bool(_MEASURES.search(self._text))

    @cached_property
    def _is_large(self) -> bool:
        values = map(_value, _PRODUCT.findall(self._text))
        return self._is_benchmark and any(value in _LARGE for value in values)

    @cached_property
    def arguments(self) -> list[str]:
        """Those that make a large benchmark small, if it has a flag for its size."""
        flags = {value: pattern.search(self._text) for pattern, value in _SMALL.items()}
        if not (self._is_large and next(iter(flags.values()))):
            return []
        return [word for value, flag in flags.items() if flag for word in (flag[1], value)]

    @property
    def is_too_large_to_emulate(self) -> bool:
        return self._is_large and not self.arguments

    @property
    def checks(self) -> list[str]:
        """A suite's keys for a program that prints that it is wrong, and may exit with status 0."""
        said = [f"^{each}" for each in sorted({*_COMPLAINT.findall(self._text)})]
        said += [_FAIL] if _QUOTES_FAIL.search(self._text) else []
        return [f"reject: '{'|'.join(said)}'"] if said else []

    def suite(self, name: str, path: str) -> str:
        """Return the line of a suite that runs the program at `path`, a word of a port."""
        command = words([path, *self.arguments])
        keys = self.checks
        if self.is_too_large_to_emulate:
            listed = ", ".join([f"run: {command}", *keys, "gpu: true", "emulate: false"])
            return f"  {name}: {{{listed}}}  # With a small size, it can be emulated."
        if self._is_benchmark:
            keys.append("timeout: 3m")
        return gpu_suite(name, "run", command, ", ".join(keys))

    def notes(self) -> Iterator[str]:
        if self.demands_arguments:
            yield f"{self.name} needs arguments. Add a suite that runs it with some."
        elif self.is_too_large_to_emulate:
            yield (
                f"{self.name} seems to be a benchmark that is too large to emulate. "
                "With no GPU here, it is only rehearsed."
            )
        elif self.arguments:
            yield f"{self.name} runs with {' '.join(self.arguments)}, so that it can be emulated."


def _value(product: str) -> int:
    """Return the value of whole numbers that are joined by * and <<."""
    first, *shifts = (prod(int(n[:20]) for n in re.findall(r"\d+", p)) for p in product.split("<<"))
    return first << min(sum(shifts), 64)
