"""Joins code objects as `clang-offload-bundler -bundle-align=4096` does, or preprocessed texts."""

import struct
import sys
from pathlib import Path

ALIGNMENT = 4096


def given(flag):
    return [word.partition("=")[2] for word in sys.argv if word.startswith(f"-{flag}=")]


def of_objects(parts):
    header, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(parts)), b""
    for name, path in parts:
        code = b"" if name.startswith("host") else Path(path).read_bytes()
        body += bytes(-len(body) % ALIGNMENT)
        header += struct.pack("<3Q", ALIGNMENT + len(body), len(code), len(name)) + name.encode()
        body += code
    return header.ljust(ALIGNMENT, b"\0") + body


def of_texts(parts):
    return b"".join(f"\n// {name}\n".encode() + Path(path).read_bytes() for name, path in parts)


parts = list(zip(given("targets")[0].split(","), given("input"), strict=True))
bundle = of_objects(parts) if given("type") == ["o"] else of_texts(parts)
(output,) = given("output")
write = sys.stdout.buffer.write if output == "-" else Path(output).write_bytes
write(bundle)
