"""What the runner itself costs: start-up, a warm run, large plans and runs."""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import BIN, DEBIAN, REPOSITORY, Row, best, run
from rocmports.cache import sources
from rocmports.cli import namespace
from rocmports.config.settings import Settings
from rocmports.gpus.detection import Machine
from rocmports.plan import planner
from rocmports.plan.steps import Copy

MANY_CELLS = """from rocmports.api import Case, Offer, Port, Suite, Verdict
def read(output):
    return Verdict(cases=[Case(f"kernels.Suite.Case{n}", "passed", 0.25) for n in range(2000)])
suite = Suite(lambda job: [job.command(job.suite, "true", job.suite, read=read)])
suites = {f"suite{n}": suite for n in range(CELLS)}
PORT = Port(id="many", suites=suites, offer=lambda release: Offer(prebuilt="true"))
"""


def start_up(scratch: Path) -> Iterator[Row]:
    for tool, name in (("nox", "noxfile.py"), ("invoke", "tasks.py")):
        # With nothing at all to list, both report an error.
        decorator = "nox.session" if tool == "nox" else "invoke.task"
        (scratch / name).write_text(f"import {tool}\n@{decorator}\ndef nothing(_): ...")
        here, there = (partial(run, at, BIN / tool, "-l") for at in (REPOSITORY, scratch))
        ours, empty = best(here, there, 15)
        yield Row(f"{tool} -l, against an empty {name}", ours, empty, 1.5)
    ours, empty = best(partial(run, scratch, BIN / "rocm-ports", "-l"), there, 15)
    yield Row("rocm-ports -l, against an empty tasks.py", ours, empty, 1.5)


def warm_run(scratch: Path) -> Iterator[Row]:
    task = BIN / "rocm-ports", "whisper.test", *DEBIAN, "--suite", "transcribe-cpu"
    run(scratch, *task)
    step = json.loads(run(scratch, *task, "--dry-run", "--json"))["steps"][-1]
    by_hand = ["docker", "run", "--rm", "--network=none", f"--volume={Settings().cache}:/cache"]
    by_hand += [f"--tmpfs={step['cwd']}", step["image"], *step["argv"]]
    ours, theirs = best(partial(run, scratch, *task), partial(run, scratch, *by_hand), 5)
    yield Row("a warm run, against its step by hand", ours, theirs, 1.1, 1.0)


def scaling(scratch: Path) -> Iterator[Row]:
    ports = [entry.load() for entry in namespace.complete(namespace.shipped()).ports]

    def plan(releases: int) -> object:
        rocm = [f"7.2.{patch}" for patch in range(releases)]
        settings = Settings({"rocm": rocm, "gfx": ["gfx90a,gfx942,gfx1100"]})
        request = planner.Request(ports=ports, settings=settings, stage="test", machine=Machine())
        return planner.plan(request).steps

    # Both sides take equally long, or only the short one could fit into a machine's fast moment.
    many, ten_times_few = best(partial(plan, 50), lambda: [plan(5) for _ in range(10)], 3)
    yield Row("planning 50 releases, against 5", many, ten_times_few / 10, 12)

    def sync(count: int) -> object:
        copy = scratch / f"copy{count}/source"
        return sources.sync(Copy(name="copy", tree=scratch / f"tree{count}", path=copy))

    for count in (5_000, 50_000):
        for n in range(count):
            path = scratch / f"tree{count}" / str(n // 100) / f"{n}.cc"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"int value{n};\n" * 50)
        run(scratch / f"tree{count}", "git", "init")
        run(scratch / f"tree{count}", "git", "add", "--all")
        sync(count)
    many, few = best(partial(sync, 50_000), partial(sync, 5_000), 5)
    yield Row("keying 50,000 files, against 5,000", many, few, 12)


def many_cells(scratch: Path) -> Iterator[Row]:
    """Measure the processor time of a whole run, to which other work on the machine adds little."""
    (scratch / "rocm/.info").mkdir(parents=True)
    (scratch / "rocm/.info/version").write_text("7.2.4\n")
    (scratch / "rocm-ports.yaml").write_text("ports: [many.py]\nrocm-path: rocm\ncache-dir: cache")

    def cost(cells: int) -> float:
        (scratch / "many.py").write_text(MANY_CELLS.replace("CELLS", str(cells)))
        before = sum(os.times()[2:4])
        run(scratch, sys.executable, "-m", "rocmports", "many.test")
        return sum(os.times()[2:4]) - before

    many, few = (min(cost(cells) for _ in range(3)) for cells in (200, 20))
    yield Row("200 entries of 2,000 tests, against 20 (CPU time)", many, few, 12)


MEASURES = (start_up, warm_run, scaling, many_cells)
