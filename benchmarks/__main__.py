"""Runs the benchmarks that are named, or all. The status is 1 if any misses its limit."""

import subprocess
import sys

NAMES = ("overhead", "edits", "diff", "bundle", "rehearsal", "emulation")

statuses = []
for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"There is no benchmark {name!r}. Choose from {', '.join(NAMES)}.")
    print(f"\n== {name}", flush=True)
    statuses.append(subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]))
sys.exit(any(statuses))
