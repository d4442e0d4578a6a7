/* A virtual AMD GPU. It is preloaded under the real ROCm runtime, and answers in the kernel
   driver's place. This file is the whole library, as one unit to compile.

   VGPU_ROOT          the made-up machine that topology.py wrote
   VGPU_LOG           the file that every process appends to; trace.py reads it
   VGPU_DEBUG         if set, each ioctl is logged too
   VGPU_INPUTS        if not empty, so is each file that is read, or looked for in vain
   VGPU_EMULATOR_32   the emulator for waves of 32 lanes, and
   VGPU_EMULATOR_64   that for 64; with neither, kernels compute nothing
   VGPU_REHEARSAL     if not empty, the emulator runs only the runtime's own copies and fills
   VGPU_SANITIZE      if not empty, the emulator looks for mistakes that a card forgives
   VGPU_THREADS       how many threads the emulator uses

   The library is linked against nothing, so it names no version of glibc, and one build loads in
   older and newer systems. It may therefore call only what libc.so.6 has held since 2.17, and not
   what headers rename (strtol and scanf); anything else is reached by NEXT or by a system call. */
#include "virtual_gpu.h"

/* Standing between a program and libc. */
#include "symbols.c"
#include "log.c"
#include "machine.c"
#include "paths.c"
#include "files.c"
#include "process.c"
#include "crashes.c"
#include "children.c"

/* The kernel driver. */
#include "devices.c"
#include "kfd.c"
#include "drm.c"
#include "memory.c"
#include "padding.c"
#include "buffers.c"
#include "events.c"

/* The GPU. */
#include "queues.c"
#include "code_object.c"
#include "blits.c"
#include "emulation.c"

/* Watching the runtime load code. */
#include "loads.c"
#include "debug_code.c"
#include "load_errors.c"
