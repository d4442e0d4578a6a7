"""Stands in for a profiler's library that a program links and a release lacks.

CuPy, for one, links roctracer only to offer its start and stop. A stand-in lets a program load,
and does no work: each of its functions ends the process. Nothing that computes has a stand-in.
"""

import re
import struct
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from rocmports.binary import elf
from rocmports.binary.blob import Blob
from rocmports.bundle.contents import policy
from rocmports.plan.job import Job
from rocmports.plan.steps import OUT, Arg, Command, content, join
from rocmports.system import files

_PREFIXES = {
    "libroctracer64": "roctracer",
    "libroctx64": "roctx",
    "librocprofiler-sdk": "rocprofiler",
}
"""How each library's functions start, and in capitals its symbol versions."""
_SYMBOL = struct.Struct("<I2xH16x")
_HEADER = Path(__file__).with_name("stand_in.h")
_SEARCH_IT_LAST = 'LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$0" exec "$@"'


def is_a_profiler(soname: str) -> bool:
    return bool(re.fullmatch(rf"(?:{'|'.join(_PREFIXES)})\.so[.0-9]*", soname))


def asked_for(file: Blob, facts: elf.Elf) -> set[str]:
    """Return the functions and symbol versions of profilers that a binary asks for."""
    tables = (facts.section(file, name) for name in (".dynsym", ".dynstr"))
    symbols, names = (b"".join(table.chunks()) if table else b"" for table in tables)
    entries = _SYMBOL.iter_unpack(symbols[: len(symbols) - len(symbols) % _SYMBOL.size])
    undefined = (names[at : names.find(b"\0", at)] for at, section in entries if not section)
    wanted = re.compile(rf"(?ai)(?:{'|'.join(_PREFIXES.values())})[\w.]*")
    every = (*(name.decode(errors="replace") for name in undefined), *facts.versions)
    return set(filter(wanted.fullmatch, every))


def given_to(
    command: Command, job: Job, sonames: Collection[str], symbols: Collection[str]
) -> Command:
    """Return `command` with a stand-in for each of `sonames`, after any path that its image has."""
    step = _compiled(job, sonames, symbols)
    argv: list[Arg] = ["sh", "-c", _SEARCH_IT_LAST, step.outputs[0].parent, *command.argv]
    return replace(command, argv=argv, needs=(*command.needs, step))


def _compiled(job: Job, sonames: Collection[str], symbols: Collection[str]) -> Command:
    name = files.digest(job.rocm.name, sorted(sonames), sorted(symbols), content(_HEADER))
    folder = job.settings.cache / "builds" / f"stand-ins-{name}"
    texts: dict[str, str] = {}
    commands: list[list[Arg]] = []
    for soname in sorted(sonames):
        texts |= _texts(soname, symbols)
        options = f"-Wl,-soname,{soname}", join("-Wl,--version-script=", OUT / f"{soname}.map")
        sources = "-include", _HEADER, OUT / f"{soname}.c"
        commands.append(["cc", "-shared", "-fPIC", *options, *sources, "-o", folder / soname])
    return Command(
        name=f"{job.label}/stand in for {', '.join(sorted(sonames))}",
        setup=commands[:-1],
        argv=commands[-1],
        image=job.rocm.image,
        given_files=texts,
        outputs=tuple(folder / soname for soname in sorted(sonames)),
        workspace=folder,
        blame="infra",
    )


def _texts(soname: str, symbols: Collection[str]) -> Mapping[str, str]:
    prefix = _PREFIXES[policy.stem(soname)]
    functions = (
        f'ABSENT("{soname}", {name})\n' for name in sorted(symbols) if name.startswith(prefix)
    )
    versions = (f"{name} {{}};\n" for name in sorted(symbols) if name.startswith(prefix.upper()))
    return {
        f"{soname}.c": "".join(functions),
        f"{soname}.map": "".join(versions) or "{ global: *; };\n",
    }
