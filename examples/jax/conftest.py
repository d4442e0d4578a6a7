"""Lets AMD's wheels of JAX run on Debian's ROCm. On AMD's own ROCm, delete this file."""

import ctypes
import os
import subprocess
import tempfile
from pathlib import Path


def provide(soname, *inputs):
    """Link a library, and load it, so that JAX finds it by this name."""
    with tempfile.NamedTemporaryFile() as library:
        flags = "-shared", "-fPIC", f"-Wl,-soname,{soname},--no-as-needed"
        subprocess.run(["cc", *flags, *inputs, "-o", library.name], check=True)
        ctypes.CDLL(library.name)


provide("librocprofiler-sdk.so.1", Path(__file__).with_name("rocprofiler_stand_in.c"))
provide("librocm_smi64.so.1", "-l:librocm_smi64.so.7")  # The real one, by AMD's name for it.

# MIOpen compiles kernels as it runs. Debian lacks the source of those in assembly.
os.environ["HIP_PATH"] = "/usr"
os.environ["HIP_DEVICE_LIB_PATH"] = "/usr/lib/llvm-22/lib/clang/22/amdgcn/bitcode"
os.environ["MIOPEN_DEBUG_GCN_ASM_KERNELS"] = "0"
