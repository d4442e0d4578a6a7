"""The audit's checks of what would stop files on another machine: its loader or its processor."""

from collections.abc import Iterator, Sequence

from rocmports.binary.x86 import Level
from rocmports.bundle.audit.findings import PROCESSOR, STACK, Finding, some
from rocmports.bundle.contents import policy, requirements
from rocmports.bundle.contents.binary import Binary

NATIVE = "so it may run only on CPUs like the build machine's. Use -march=x86-64-v3, or no -march."


def check(binaries: Sequence[Binary]) -> Iterator[Finding]:
    yield from _executable_stacks(binaries)
    levels = requirements.levels(binaries)
    if rare := [item for item, level in levels.items() if level == Level.AVX512]:
        message = (
            f"{some(rare)} needs {requirements.described(Level.AVX512)}, and crashes on other "
            "CPUs. To run on them, build without -march=native or -mavx512f."
        )
        yield Finding(PROCESSOR, message, fails=False)
    if native := [item for item in binaries if item.processor.is_native]:
        yield Finding(PROCESSOR, f"{some(native)} was built with -march=native, {NATIVE}", False)


def _executable_stacks(binaries: Sequence[Binary]) -> Iterator[Finding]:
    """Nobody can link ROCm's own libraries again, and a program that links one still starts."""
    for item in binaries:
        if item.elf.has_executable_stack and item.elf.is_library and not item.elf.is_program:
            message = f"{item} asks for an executable stack, so glibc 2.41 and later do not open it"
            if item.stem not in policy.ROCM:
                yield Finding(STACK, f"{message}. Link it with -z noexecstack.")
            else:
                fails = not _is_loaded_at_the_start(item, binaries)
                message += " once a program has started. Use a later ROCm."
                yield Finding(STACK, message, fails, lacking=item)


def _is_loaded_at_the_start(item: Binary, binaries: Sequence[Binary]) -> bool:
    loaded = [program for program in binaries if program.elf.is_program]
    for user in loaded:
        loaded += [x for x in binaries if x.elf.soname in user.elf.needed and x not in loaded]
    return item in loaded
