"""Runs the benchmarks that are named, or all. The status is 1 if any misses its limit."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = ("overhead", "edits", "diff", "logs", "secrets", "bundle", "rehearsal", "emulation")

met = True
for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"There is no benchmark {name!r}. Choose from {', '.join(NAMES)}.")
    print(f"\n== {name}", flush=True)
    for measure in import_module(f"benchmarks.{name}").MEASURES:
        with tempfile.TemporaryDirectory() as scratch:
            for row in measure(Path(scratch)):
                print(row, flush=True)
                met &= row.met
sys.exit(not met)
