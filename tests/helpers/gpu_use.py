"""Reads one of the HIP runtime's logs, and stands in for a program that writes one."""

from rocmports.gpus import hip_log

KERNEL = """
    #!/bin/sh
    # It logs an error, and a launch unless the test is named in $ON_CPU.
    { [ "${AMD_LOG_LEVEL:-0}" -lt 1 ] || echo ":1:hip_error.cpp :10: 5 us: a complaint"
      [ "${AMD_LOG_LEVEL:-0}" -lt 3 ] || [ "${1:-any}" = "${ON_CPU:-}" ] ||
        echo ":3:rocvirtual.cpp :3000: 6 us: ShaderName : mine"
    } >>"${AMD_LOG_LEVEL_FILE:-/dev/stderr}${AMD_LOG_LEVEL_FILE:+_$$}"
"""


def first_kernel(path):
    log = hip_log.Log(path)
    log.read_to(path.stat().st_size)
    return log.end_stretch()
