"""Runs a sample of a library's tests on this process's virtual GPU, and writes their results."""

import argparse
import re
import tempfile
from pathlib import Path

from conformance import results
from conformance.results import Result
from conformance.samples import watching
from conformance.samples.choosing import Sample
from conformance.samples.libraries import LIBRARIES


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--limit", type=float, required=True, help="processor seconds for a test")
    parser.add_argument("--leave-out", default="", help="a pattern of tests not to draw from")
    parser.add_argument("--test", action="append", help="run this test in place of the sample")
    return parser.parse_args()


def show(result: Result) -> None:
    """Print gtest's marks, by which rocm-ports tells in which test the emulator said something."""
    mark = {"passed": "OK", "skipped": "SKIPPED", "too slow": "SKIPPED"}.get(result.outcome)
    details = f"{result.outcome}, {result.launches} launches, {result.seconds} s"
    lines = [f"[ RUN ] {result.name}", result.words, f"[ {mark or 'FAILED'} ] {result.name}"]
    print(*filter(None, lines), sep="\n", end=f" ({details})\n", flush=True)


def main(arguments: argparse.Namespace, scratch: Path) -> None:
    library, sample = LIBRARIES[arguments.library], Sample(arguments.seed, arguments.size)
    tests = {program: program.tests() for program in library.programs(sample, scratch)}
    names = [name for of_program in tests.values() for name in of_program]
    if arguments.leave_out:
        names = [name for name in names if not re.search(arguments.leave_out, name)]
    chosen = set(arguments.test or sample.of(names, library.group))
    found = []
    for program, of_program in tests.items():
        wanted = [name for name in of_program if name in chosen]
        for result in watching.run(program, wanted, arguments.limit):
            show(result)
            found.append(result)
    results.write(arguments.output, found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(parse(), Path(folder))
