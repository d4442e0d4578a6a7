"""Small fat binaries and programs for the bundler's tests. The GPU code in them is only text."""

import hashlib
import random
import struct
import subprocess
import zlib
from pathlib import Path

import msgpack
import zstandard

from rocmports.gpus.virtual.code_object import with_empty_kernel as code_object

HOST = "host-x86_64-unknown-linux-gnu-"


def code(target, kernel="_Z6matmulPf", size=20_000):
    return f"\0{kernel}.kd\0code for {target}\0".encode() + random.Random(target).randbytes(size)


def gpu_functions(**functions):
    """A code object of these functions, each a list of 32-bit words. All count as kernels."""
    text, names, symbols = b"", b"\0", bytes(24)
    for name, words in functions.items():
        symbols += struct.pack("<IBxHQQ", len(names), 0x12, 1, len(text), 4 * len(words))
        names += f"{name}\0{name}.kd\0".encode()
        text += struct.pack(f"<{len(words)}I", *words)
    body, table = b"", bytes(64)
    for kind, data in ((1, text), (2, symbols), (3, names)):
        table += struct.pack("<4xI16xQQI20x", kind, 64 + len(body), len(data), 3)
        body += data
    header = struct.pack("<16sHH20xQ12xHH", b"\x7fELF\x02\x01", 3, 224, 64 + len(body), 4, 0)
    return header + body + table


def plain(targets, align=4096, **more):
    """A bundle for `targets`, which may map each to its code."""
    given = targets if isinstance(targets, dict) else {t: code(t, **more) for t in targets}
    entries = {HOST: b""} | {f"hipv4-amdgcn-amd-amdhsa--{t}": data for t, data in given.items()}
    body, table = bytes(32 + sum(24 + len(name) for name in entries)), b""
    for name, data in entries.items():
        body += bytes(-len(body) % align)
        table += struct.pack("<QQQ", len(body), len(data), len(name)) + name.encode()
        body += data
    table = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)) + table
    return table + body[len(table) :]


def compressed(raw, version=2, method=1):
    payload = zstandard.compress(raw) if method else zlib.compress(raw)
    sizes = {
        1: struct.pack("<I", len(raw)),
        2: struct.pack("<II", 24 + len(payload), len(raw)),
        3: struct.pack("<QQ", 32 + len(payload), len(raw)),
    }[version]
    digest = hashlib.md5(raw).digest()[:8]
    return b"CCOB" + struct.pack("<HH", version, method) + sizes + digest + payload


def section(*bundles):
    return b"".join(bundle + bytes(-len(bundle) % 4096) for bundle in bundles)


def fat(*targets):
    return {".hip_fatbin": section(plain(targets), compressed(plain(targets)))}


def build(path, source="", *, needs=(), sections=None, soname=None, flags=()):
    """Compile a program, or a library if the name has `.so`, that is linked to `needs`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for number, (name, data) in enumerate((sections or {}).items()):
        blob = path.parent / f".section{number}"
        blob.write_bytes(data)
        source += (
            f'\n__asm__(".section {name},\\"a\\"; .balign 4096; .incbin \\"{blob.name}\\"; .text");'
        )
    kind = ["-shared", f"-Wl,-soname,{soname or path.name}"] if ".so" in path.name else []
    links = ["-Wl,--no-as-needed,--allow-shlib-undefined", *needs]
    argv = ["gcc", "-fPIC", *kind, "-o", path, "-xc", "-", "-xnone", *links, *flags]
    subprocess.run(argv, input=source.encode(), cwd=path.parent, check=True, capture_output=True)
    for blob in path.parent.glob(".section*"):
        blob.unlink()
    return path


def touch(folder: Path, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def tensile_part(data_type, operation="Ailk_Bljk"):
    return f"TensileLibrary_Type_{data_type}_Contraction_l_{operation}_Cijk_Dijk"


def tensile(folder: Path, gfx, parts=(), ending=".dat"):
    """Write a lazy index for `gfx`, and for each of `parts` its tables and its code."""

    def table(name, content):
        data = msgpack.packb(content)
        (folder / f"{name}{ending}").write_bytes(zlib.compress(data) if "zlib" in ending else data)

    folder.mkdir(parents=True, exist_ok=True)
    names = [name for part in parts for name in (f"{part}_{gfx}", f"{part}_fallback")]
    rows = [{"library": {"type": "Placeholder", "value": name}} for name in names]
    own_solutions = [] if parts else [{"name": "any"}]
    table(f"TensileLibrary_lazy_{gfx}", {"library": {"rows": rows}, "solutions": own_solutions})
    (folder / f"Kernels.so-000-{gfx}-xnack+.hsaco").write_bytes(code_object(gfx))
    for name in names:
        table(name, {"solutions": [{"name": name}]})
        code_file = f"{name}_{gfx}.hsaco" if "fallback" in name else f"{name}.co"
        (folder / code_file).write_bytes(code_object(gfx))


def kpack(path, library, target):
    frame = zstandard.compress(code(target, "_Z6packedv"))
    blob = struct.pack("<II", 1, len(frame)) + frame
    index = {
        "gfx_arches": [target],
        "compression_scheme": "zstd-per-kernel",
        "zstd_offset": 64,
        "toc": {f"{library}#0": {target: {"type": "hsaco", "ordinal": 0}}},
    }
    header = struct.pack("<4sIQ", b"KPAK", 1, 64 + len(blob)).ljust(64, b"\0")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header + blob + msgpack.packb(index))


def kpack_reference(library, pattern):
    reference = {"kernel_name": library, "kpack_search_paths": [pattern]}
    return {".rocm_kpack_ref": msgpack.packb(reference), ".hip_fatbin": bytes(4096)}


MAIN = """
#include <stdio.h>
#include <stdlib.h>
int answer(void);
int main(int count, char **words) {
    const char *mask = getenv("ROCR_VISIBLE_DEVICES"), *db = getenv("MIOPEN_SYSTEM_DB_PATH");
    printf("%d|%s|%s|%s", answer(), mask ? mask : "unset", words[count - 1], db ? db : "");
}
"""


def rocm_and_program(top):
    """A ROCm with gfx90a, gfx1100 and gfx1101, and a program in a build folder that uses it."""
    lib, both = top / "rocm/lib", ("gfx90a:xnack+", "gfx90a:xnack-", "gfx1100", "gfx1101")
    build(lib / "libamd_comgr.so.3")
    hip = build(lib / "libamdhip64.so.6", 'const char *name = "libamd_comgr.so.3";')
    origin = ["-Wl,-rpath,$ORIGIN"]
    real = lib / "librocblas.so.4.4.60404"
    build(real, needs=[hip], sections=fat(*both), soname="librocblas.so.4", flags=origin)
    (lib / "librocblas.so.4").symlink_to(real.name)
    miopen = build(lib / "libMIOpen.so.1")
    touch(top / "rocm/share", "miopen/db/gfx90a68.db", "miopen/db/gfx110060.db", "doc/hip/LICENSE")
    for gfx in ("gfx90a", "gfx1100", "gfx1101"):
        tensile(lib / "rocblas/library", gfx, [tensile_part("SS")])
    own = build(
        top / "build/libs/libanswer.so.1",
        "int answer(void) { return 42; }",
        needs=[real, miopen],
        sections=fat(*both, "gfx942"),
        flags=[f"-Wl,-rpath,{lib}:"],
    )
    rpath = [f"-Wl,--disable-new-dtags,-rpath,{own.parent}"]
    return build(top / "build/app", MAIN, needs=[own], flags=rpath)
