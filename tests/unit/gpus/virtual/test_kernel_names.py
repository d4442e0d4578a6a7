"""The library's reader of loaded code objects, under the address and undefined-code sanitizers."""

import struct
import subprocess

import msgpack
import pytest

from rocmports.gpus.virtual import driver
from tests.support import WORKSPACES

PAGE = 4096


def loaded_code_object():
    """Return two kernels as they lie in video memory, and where their descriptors are."""

    def kernel(name, *sizes):
        arguments = [{".size": size, ".value_kind": "by_value"} for size in sizes]
        hidden = {".size": 2, ".value_kind": "hidden_group_size_x"}
        return {".args": [*arguments, hidden], ".name": name, ".symbol": f"{name}.kd"}

    note = msgpack.packb({"amdhsa.kernels": [kernel("fill", 8, 4), kernel("copy", 8, 8, 32)]})
    names = b"\0fill.kd\0copy.kd\0"
    at_dynamic, at_symbols, at_names, at_note, descriptors = 176, 240, 312, 336, (768, 832)
    image = struct.pack(
        "<16sHHIQQQI6H", b"\x7fELF\2\1\1", 3, 224, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0
    )
    image += struct.pack("<II6Q", 2, 0, 0, at_dynamic, 0, 64, 0, 0)
    image += struct.pack("<II6Q", 4, 0, 0, at_note, 0, len(note), 0, 0)
    image += struct.pack("<8Q", 6, at_symbols, 5, at_names, 10, len(names), 0, 0)
    image += bytes(24)
    for name, descriptor in zip((1, 9), descriptors, strict=True):
        image += struct.pack("<IBBHQQ", name, 0x11, 0, 1, descriptor, 64)
    image = (image + names).ljust(at_note, b"\0") + note
    return image.ljust(descriptors[-1] + 64, b"\0"), descriptors


@pytest.fixture(scope="module")
def damage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage")
    sanitizers = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    source = WORKSPACES / "virtual-gpu/damage.c"
    subprocess.run(["cc", *sanitizers, f"-I{driver.SOURCES}", source], cwd=folder, check=True)

    def run(content, offset, rounds=0):
        (folder / "memory").write_bytes(content)
        argv = folder / "a.out", folder / "memory", str(offset), str(rounds)
        printed = subprocess.check_output(argv, text=True, env={"ASAN_OPTIONS": "detect_leaks=0"})
        *found, survivors = printed.splitlines()
        return found, int(survivors)

    return run


def test_a_descriptor_gives_its_kernel_and_the_sizes_of_its_arguments(damage):
    image, (fill, copy) = loaded_code_object()
    assert damage(image, fill)[0] == ["fill 8,4,"]
    assert damage(image.ljust(PAGE, b"\0") + image, PAGE + copy)[0] == ["copy 8,8,32,"]


def test_an_address_that_is_no_descriptor_has_no_name(damage):
    image, (fill, _) = loaded_code_object()
    assert damage(image, fill + 8)[0] == []
    assert damage(image, len(image) + PAGE)[0] == []


def test_damaged_code_is_never_read_out_of_bounds(damage):
    image, (_, copy) = loaded_code_object()
    rounds = 100_000
    _, survivors = damage(image, copy, rounds)
    assert 0 < survivors < rounds
