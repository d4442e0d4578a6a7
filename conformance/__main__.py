"""Runs the port `libraries` on an emulated GPU of each family, and prints a table of counts.

Other flags go to `rocm-ports libraries.test`, such as --percent 400 for samples of four times the
size, --seed N, --test-limit SECONDS and --test NAME.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from conformance import table
from conformance.port import HERE, LIBRARIES, PORT
from rocmports.api import CellResult, words
from rocmports.results import record

BAD_INPUT = 2
RELEASES = {
    "gfx1030": "6.4-debian",
    "gfx1100": "6.4-debian",
    "gfx90a": "6.4-debian",
    "gfx1151": "7.2-debian",
    "gfx1201": "7.2-debian",
    "gfx942": "7.2-debian",
}
"""One target of each family, with 6.4 where its libraries serve it, since only it has ggml."""


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser("conformance", description=__doc__, allow_abbrev=False)
    parser.add_argument("--gfx", type=words, default=list(RELEASES), help="default: each family")
    parser.add_argument("--suite", type=words, help=f"any of {', '.join(PORT.suites)}")
    parser.add_argument("--rocm", help="default: the release that serves each target")
    parser.add_argument("--out", type=Path, help="default: runs/conformance-TIME")
    return parser.parse_known_args()


def suites_of(release: str) -> list[str]:
    """Return the suites of the libraries that Debian has for a release."""
    served = [name for name, each in LIBRARIES.items() if {release, "debian"} & {*each.packages}]
    return [suite for suite in PORT.suites if suite.startswith(tuple(served))]


def run(flags: list[str], out: Path) -> tuple[int, list[CellResult]]:
    command = [sys.executable, "-m", "rocmports", "libraries.test", "--gpu-policy=emulated"]
    env = {**os.environ, "PYTHONPATH": str(HERE.parent)}
    status = subprocess.call([*command, f"--out={out}", *flags], cwd=HERE, env=env)
    if status == BAD_INPUT or not out.exists():
        sys.exit(status)
    return status, record.load(record.latest(out)).every_cell


def main() -> int:
    arguments, others = parse()
    out = (arguments.out or Path("runs", time.strftime("conformance-%Y%m%d-%H%M%S"))).absolute()
    worst, cells = 0, []
    for gfx in arguments.gfx:
        release = arguments.rocm or RELEASES.get(gfx, "7.2-debian")
        suites = ",".join(arguments.suite or suites_of(release))
        flags = [f"--gfx={gfx}", f"--rocm={release}", f"--suite={suites}", *others]
        status, more = run(flags, out / gfx)
        worst = max(worst, status)
        cells += more
        (out / "table.txt").write_text(table.render(cells))
    print(f"\n{table.render(cells)}\nThis table is in {out / 'table.txt'}.")
    return worst


if __name__ == "__main__":
    sys.exit(main())
