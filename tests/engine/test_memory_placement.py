"""Programs call libnuma beside a virtual GPU too, and an engine's seccomp profile may refuse it."""

import subprocess
import tempfile
from pathlib import Path

from tests.support import write

PLACES_MEMORY = r"""
    #include <errno.h>
    #include <stdio.h>
    #include <sys/syscall.h>
    #include <unistd.h>

    static const char *told(long failed) {
        return failed && errno == EPERM ? "refused" : "allowed";
    }

    int main(void) {
        puts(told(syscall(SYS_get_mempolicy, 0, 0, 0, 0, 0)));
        puts(told(syscall(SYS_set_mempolicy, 0, 0, 0)));
        puts(told(syscall(SYS_mbind, 0, 0, 0, 0, 0, 0)));
        puts(nice(-1) == -1 && errno == EPERM ? "ordinary" : "privileged");
    }
"""
# The small image has no compiler for the virtual GPU's library, which this program does not use.
MAKES_AN_EMPTY_FILE = """
    #!/bin/sh
    for word; do [ "$previous" != -o ] || : >"$word"; previous=$word; done
"""


def test_memory_can_be_placed_beside_a_virtual_gpu_with_no_more_privilege(toy, site):
    folder = Path(tempfile.mkdtemp(dir=site.folder))
    write(folder / "cc", MAKES_AN_EMPTY_FILE, executable=True)
    source = write(folder / "place.c", PLACES_MEMORY)
    subprocess.check_call(["cc", "-static", source, "-o", folder / "place"])
    site.give(folder)
    flags = "--gpu-policy=virtual", f"--engine-arg=--volume={folder}:/usr/local/bin"
    *calls, rank = toy("toy.exec", *flags, "--", "place").stdout.split()
    assert calls == ["allowed"] * 3
    assert (rank == "privileged") == (site.engine == "docker" and site.uid == 0)
