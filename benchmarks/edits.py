"""What an edit of one file costs, in a CMake project of 200 files, 40 of them HIP.

And what an edit of a test costs in the example of a Python package.
"""

import itertools
import json
import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import BIN, DEBIAN, REPOSITORY, Row, best, run, seconds

KERNELS, HOST_FILES = 40, 159
KERNEL = """#include <hip/hip_runtime.h>
template <int N> __global__ void kernel{n}(float* v) {{
#pragma unroll
  for (int i = 0; i < N; ++i) v[threadIdx.x + i] = sinf(v[i]) * {n} + expf(v[i + N]);
}}
template __global__ void kernel{n}<16>(float*);
"""
HOST_FILE = """#include <cstring>
int count{n}(const char* text) {{ return std::strlen(text) + {offset}; }}
"""
PROJECT = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.21)
project(edits CXX HIP)
file(GLOB sources *.cpp *.hip)
add_executable(main ${sources})
enable_testing()
add_test(NAME counts COMMAND main)
""",
    "main.cpp": 'int count0(const char*);\nint main() { return count0("ab") < 2; }\n',
    **{f"kernel{n}.hip": KERNEL.format(n=n) for n in range(KERNELS)},
    **{f"host{n}.cpp": HOST_FILE.format(n=n, offset=0) for n in range(HOST_FILES)},
}
SETTINGS = """rocm: 6.4-debian
cache-dir: cache
ports:
  - {id: edits, source: source, build: {cmake: {}}, suites: {unit: {ctest: {}}}}
"""
WHEEL_SETTINGS = """cache-dir: cache
ports:
  - id: doubler
    source: source
    build: {pip: ["{source}"]}
    suites: {unit: {pytest: [tests/test_import.py]}}
"""


def edits(scratch: Path) -> Iterator[Row]:
    source, offsets = scratch / "source", itertools.count(1)
    source.mkdir()
    for name, text in PROJECT.items():
        (source / name).write_text(text)
    (scratch / "rocm-ports.yaml").write_text(SETTINGS)

    def after_an_edit(*argv: object) -> None:
        (source / "host0.cpp").write_text(HOST_FILE.format(n=0, offset=next(offsets)))
        run(scratch, *argv)

    run(scratch, BIN / "rocm-ports", "edits.image")
    build = partial(after_an_edit, BIN / "rocm-ports", "edits.build", "--suite=build")
    cold = seconds(build)
    fresh = min(seconds(build) for _ in range(3))
    yield Row("a fresh build after an edit, against a cold one", fresh, cold, 0.15)

    task = BIN / "rocm-ports", "edits.test", "--suite=unit", "--incremental"
    plan = json.loads(run(scratch, *task, "--dry-run", "--json"))
    step = next(step for step in plan["steps"] if "before" in step)
    # The plain tools work in a container that is running already, on the user's own folder.
    options = [word for word in step["before"][0] if word.startswith("-D") and "LAUNCH" not in word]
    options += (f"-DCMAKE_{language}_FLAGS=-O3" for language in ("C", "CXX", "HIP"))  # As we do.
    container = run(
        *(scratch, "docker", "run", "--detach", "--rm", "--network=none", "--workdir=/tmp"),
        *(f"--env={name}={text}" for name, text in step["env"].items() if "LAUNCH" not in name),
        *(f"--volume={source}:/source:ro", step["image"], "sleep", "infinity"),
    ).strip()
    try:
        run(scratch, "docker", "exec", container, "cmake", "/source", *options)
        script = f"cmake --build . --parallel {os.cpu_count()} && ctest"
        plain = partial(after_an_edit, "docker", "exec", container, "sh", "-c", script)
        ours, theirs = best(partial(after_an_edit, *task), plain, 6)
    finally:
        run(scratch, "docker", "kill", container)
    yield Row("--incremental with one test, against cmake and ctest", ours, theirs, 1, 1.5)


def edits_of_a_package(scratch: Path) -> Iterator[Row]:
    source = shutil.copytree(REPOSITORY / "examples/hip-extension", scratch / "source")
    (scratch / "rocm-ports.yaml").write_text(WHEEL_SETTINGS)

    def after_an_edit_of(name: str) -> None:
        with (source / name).open("a") as file:
            file.write("# An edit.\n")
        run(scratch, BIN / "rocm-ports", "doubler.test", "--suite=unit", *DEBIAN)

    test = partial(after_an_edit_of, "tests/test_import.py")
    test()
    ours, theirs = best(test, partial(after_an_edit_of, "doubler/__init__.py"), 3)
    yield Row("a wheel's test after its edit, against one of the code", ours, theirs, 0.6)


MEASURES = (edits, edits_of_a_package)
