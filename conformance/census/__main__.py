"""Usage: python3 -m conformance.census SHAPES LIBRARY GFX RESULTS

SHAPES is the program built from shapes.c. RESULTS gets a result for each mnemonic, and beside it
instructions.txt gets an example of each shape.
"""

import struct
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from conformance import results
from conformance.census.functions import functions
from conformance.results import Result

FOLDER = Path("/usr/lib/x86_64-linux-gnu")
FILES = {
    "rocblas": ["librocblas.so.*.*", "rocblas/**/*{gfx}*.co", "rocblas/**/*{gfx}*.hsaco"],
    "rocsolver": ["librocsolver.so.*.*"],
    "ggml": ["ggml/*/libggml-hip.so"],
}


class Shape(NamedTuple):
    """A line that shapes.c prints."""

    occurrences: str
    lanes: str
    example: str
    refusal: str


def files(library: str, gfx: str) -> Iterator[Path]:
    for pattern in FILES[library]:
        found = sorted(FOLDER.glob(pattern.format(gfx=gfx)))
        yield from (path for path in found if "xnack+" not in path.name)


def shapes_in(library: str, gfx: str, program: str) -> list[Shape]:
    with subprocess.Popen([program, gfx], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        for path in files(library, gfx):
            for function in functions(path, gfx):
                process.stdin.write(struct.pack("<II", function.lanes, len(function.code)))
                process.stdin.write(function.code)
        printed, _ = process.communicate()
    if process.returncode:
        sys.exit(f"{program} ended with status {process.returncode}")
    return [Shape(*line.split("\t", 3)) for line in printed.decode().splitlines()]


def by_mnemonic(shapes: list[Shape]) -> Iterator[Result]:
    refusals: dict[str, list[str]] = defaultdict(list)
    for shape in shapes:
        of_mnemonic = refusals[shape.example.split()[0]]
        if shape.refusal:
            of_mnemonic.append(f"{shape.example} (wave{shape.lanes}): {shape.refusal}")
    for mnemonic, reasons in sorted(refusals.items()):
        yield Result(mnemonic, "unsupported" if reasons else "passed", words="\n".join(reasons))


def main(program: str, library: str, gfx: str, output: str) -> None:
    shapes = shapes_in(library, gfx, program)
    examples = sorted({f"{shape.example}\n" for shape in shapes})
    Path(output).with_name("instructions.txt").write_text("".join(examples))
    results.write(Path(output), list(by_mnemonic(shapes)))
    print(f"{sum(int(shape.occurrences) for shape in shapes)} instructions, {len(shapes)} shapes")


if __name__ == "__main__":
    main(*sys.argv[1:])
