"""Bundles two programs, against copying what ldd prints and `tar czf`.

They are Debian's whisper.cpp on ROCm 6.4, and one hipBLAS matrix product on ROCm 7.2.
It needs Docker, GNU tar and 20 GB of disk.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import Row

RELEASE, GFX = "6.4-debian", "gfx1100"
LIB = "/usr/lib/x86_64-linux-gnu"
PROGRAM, PLUGINS = "/usr/bin/whisper-cli", f"{LIB}/ggml/backends0"
NEW_RELEASE, NEW_GFX, FAMILIES = "7.2-debian", "gfx1151", "gfx1100,gfx1151,gfx1201"
OURS = (sys.executable, "-m", "rocmports")
MIB = 2**20

# The same files as ours, so that both bundles run: comgr is added, since ldd does not show it.
# The C library and the C++ runtime are among them, since ours carries those for older machines.
COPY_AND_TAR = f"""
mkdir -p /tmp/bundle/bin /tmp/bundle/lib
set -- "$@" {LIB}/libamd_comgr.so.?
cp "$@" /tmp/bundle/bin
ldd "$@" | awk '$3 ~ /^\\// {{print $3}}' | sort -u | xargs cp -Lt /tmp/bundle/lib
cp -L /lib64/ld-linux-x86-64.so.2 /tmp/bundle/lib
cp -r {LIB}/rocblas /tmp/bundle/lib
tar czf /tmp/bundle.tar.gz -C /tmp bundle
times
du -sB1 /tmp/bundle
wc -c </tmp/bundle.tar.gz
rm -r /tmp/bundle /tmp/bundle.tar.gz
"""
OBJDUMP = """
cd "$(mktemp -d)"
ln -s {library} library
start=$(date +%s%N)
"$(ls /usr/bin/llvm-objdump* | head -1)" --offloading library >/dev/null
end=$(date +%s%N)
rm library*
echo $((end - start))
"""


@dataclass(frozen=True)
class Measured:
    output: str
    wall: float
    cpu: float
    peak: int


def run(*argv: object) -> Measured:
    os.sync()  # Or the gigabytes that the last command wrote would go to disk on this one's time.
    start = time.monotonic()
    with subprocess.Popen([*map(str, argv)], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, argv))} failed:\n{output}")
    cpu = usage.ru_utime + usage.ru_stime
    return Measured(output, time.monotonic() - start, cpu, usage.ru_maxrss * 1024)


@dataclass(frozen=True)
class Baseline:
    wall: float
    cpu: float
    disk: float
    size: float
    """Like `disk`, in MiB."""


def copy_and_tar(container: str, files: str) -> Baseline:
    old = run("docker", "exec", container, "sh", "-ec", f"set -- {files}{COPY_AND_TAR}")
    _, children, disk, size = old.output.splitlines()
    cpu = sum(60 * int(m) + float(s) for m, s in (t[:-1].split("m") for t in children.split()))
    return Baseline(old.wall, cpu, int(disk.split()[0]) / MIB, int(size) / MIB)


@contextmanager
def started(image: str) -> Iterator[str]:
    start = ("docker", "run", "--rm", "--detach", "--network=none", image, "sleep", "3600")
    container = run(*start).output.strip()
    try:
        yield container
    finally:
        run("docker", "kill", container)


def image_of(step: str, *task: object) -> str:
    """Run a task, and return the image that one of its steps makes."""
    run(*OURS, *task, "--json")
    steps = json.loads(run(*OURS, *task, "--json", "--dry-run").output)["steps"]
    return str(next(each["tag"] for each in steps if each["name"] == step))


def make(*words: object) -> tuple[Measured, Path]:
    """Time the whole command, with its start-up, its container and its audit."""
    made = run(*OURS, *words, "--json")
    return made, Path(json.loads(made.output)["archives"][0]["path"])


def mib(archive: Path) -> float:
    return archive.stat().st_size / MIB


def audit(container: str) -> tuple[float, float]:
    """Time listing rocBLAS's targets with our command and with llvm-objdump, best of seven."""
    library = run("docker", "exec", container, "realpath", f"{LIB}/librocblas.so").output.strip()
    with tempfile.TemporaryDirectory() as scratch:
        run("docker", "cp", f"{container}:{library}", scratch)
        copy, script = Path(scratch, Path(library).name), OBJDUMP.format(library=library)
        ours, theirs = [], []
        for _ in range(7):
            ours.append(run(*OURS, "bundle.audit", copy, "--gfx", GFX, "--json").wall)
            theirs.append(int(run("docker", "exec", container, "sh", "-ec", script).output) / 1e9)
    return min(ours), min(theirs)


def whisper(container: str, image: str, scratch: Path) -> Iterator[Row]:
    old = copy_and_tar(container, f"{PROGRAM} {PLUGINS}/*.so")
    where = "--rocm", RELEASE, "--gfx", GFX, "--out", scratch
    task = "bundle.make", PROGRAM, "--plugin", PLUGINS, "--image", image, *where
    zstd, small = make(*task, "--format", "tar.zst")
    gzip, archive = make(*task)
    (scratch / "unpacked").mkdir()
    run("tar", "xzf", archive, "-C", scratch / "unpacked")
    unpacked = int(run("du", "-sB1", scratch / "unpacked").output.split()[0])
    # The port brings the model, the recording and the commands that --keep-used needs.
    kept, trimmed = make("whisper.bundle", *where, "--suite", "bundle", "--keep-used")
    yield Row("6.4: tar.gz", mib(archive), old.size, 0.25, unit="MiB")
    yield Row("6.4: tar.zst", mib(small), old.size, 0.18, unit="MiB")
    yield Row("6.4: tar.gz with --keep-used", mib(trimmed), old.size, 0.2, unit="MiB")
    yield Row("6.4: disk after unpacking", unpacked / MIB, old.disk, 0.2, unit="MiB")
    yield Row("6.4: wall time to the tar.gz", gzip.wall, old.wall, 0.2)
    yield Row("6.4: CPU time to the tar.gz", gzip.cpu, old.cpu)
    yield Row(
        "6.4: peak memory", max(each.peak for each in (gzip, zstd, kept)) / 1e6, 500, 1, unit="MB"
    )
    yield Row("6.4: audit of rocBLAS", *audit(container), 0.25)


def sgemm(container: str, scratch: Path) -> Iterator[Row]:
    run("docker", "cp", Path(__file__).with_name("sgemm.cpp"), f"{container}:/tmp")
    compiler = "c++", "-D__HIP_PLATFORM_AMD__", "/tmp/sgemm.cpp", "-lhipblas", "-lamdhip64"
    run("docker", "exec", container, *compiler, "-o", "/tmp/sgemm")
    run("docker", "cp", f"{container}:/tmp/sgemm", scratch)
    old = copy_and_tar(container, "/tmp/sgemm")
    task = "bundle.make", scratch / "sgemm", "--rocm", NEW_RELEASE, "--out", scratch, "--gfx"
    turns = [make(*task, gfx) for gfx in (FAMILIES, NEW_GFX) * 3]
    three, one = (min((made for made, _ in turns[n::2]), key=lambda m: m.wall) for n in (0, 1))
    _, archive = turns[-1]
    kept, trimmed = make(*task, NEW_GFX, "--keep-used", "--name", "trimmed")
    yield Row("7.2: tar.gz", mib(archive), old.size, unit="MiB")
    yield Row("7.2: tar.gz with --keep-used", mib(trimmed), old.size, 0.1, unit="MiB")
    yield Row("7.2: wall time to the tar.gz", one.wall, old.wall, 0.1)
    yield Row("7.2: CPU time to the tar.gz", one.cpu, old.cpu)
    yield Row("7.2: wall time with --keep-used", kept.wall, old.wall)
    yield Row("7.2: three families, against one", three.wall, one.wall, 2)
    yield Row(
        "7.2: peak memory", max(each.peak for each in (one, three, kept)) / 1e6, 500, 1, unit="MB"
    )


def of_whisper(scratch: Path) -> Iterator[Row]:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    task = "whisper.image", "--rocm", RELEASE, "--out", scratch
    image = image_of(f"whisper/{RELEASE}/image", *task)
    with started(image) as container:
        yield from whisper(container, image, scratch)


def of_sgemm(scratch: Path) -> Iterator[Row]:
    smallest = "bundle.make", "libamdhip64.so", "--rocm", NEW_RELEASE, "--out", scratch
    with started(image_of(f"rocm/{NEW_RELEASE}/image", *smallest)) as container:
        yield from sgemm(container, scratch)


MEASURES = (of_whisper, of_sgemm)
