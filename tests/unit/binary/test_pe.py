"""The reader of PE files, and the edits that follow thinning."""

import random
import tracemalloc
from pathlib import PurePosixPath

import pefile
import pytest

from rocmports.binary import pe
from rocmports.binary.blob import Edit, edited, opened
from rocmports.bundle.contents import binary
from rocmports.errors import Failed
from rocmports.system.root import Root
from tests.helpers import bundle_samples, pe_samples

WHOLE = pe_samples.image(["A.dll"], ["b.dll"], pe_samples.fat("gfx1100"), signed=True)


def load(path, data=None):
    if data is not None:
        path.write_bytes(data)
    return binary.load(Root(), PurePosixPath(path))


@pytest.mark.parametrize("section", [".hip_fat", ".hip_fatbin"])
def test_it_reads_gpu_code_and_both_kinds_of_import(tmp_path, section):
    code = {section: bundle_samples.compressed(bundle_samples.plain(pe_samples.TARGETS))}
    data = pe_samples.image(["KERNEL32.dll", "Bare"], ["Late.DLL", "kernel32.dll"], code)
    item = load(tmp_path / "Gpu.dll", data)
    assert item.targets == ["gfx1100", "gfx1151"] and item.compressed and item.is_for_windows
    assert item.elf.needed == ["kernel32.dll", "bare.dll", "late.dll"]


def test_other_files_are_not_taken_for_64_bit_windows(tmp_path):
    assert load(tmp_path / "notes", b"MZ is how this text starts. " * 9) is None
    assert not load(tmp_path / "old.dll", pe_samples.image(machine=0x14C)).is_for_windows


def test_a_large_dll_is_not_read_into_memory(tmp_path):
    data = bytearray(pe_samples.image(["a.dll"], sections=pe_samples.fat("gfx1100")))
    headers = pefile.PE(data=data, fast_load=True)
    headers.sections[1].Misc_VirtualSize = headers.sections[1].SizeOfRawData = 1 << 27
    with (tmp_path / "large.dll").open("wb") as file:
        file.write(headers.write())
        file.truncate(headers.sections[1].PointerToRawData + (1 << 27))
    tracemalloc.start()
    item = load(tmp_path / "large.dll")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert item.targets == ["gfx1100"] and peak < 8 << 20


@pytest.mark.parametrize("seed", range(6))
def test_an_edited_file_has_the_checksum_that_pefile_computes_and_no_signature(tmp_path, seed):
    chance = random.Random(seed)
    item = load(tmp_path / "a.dll", WHOLE + b"x" * seed)
    edits = [Edit(at + chance.randrange(9), 99, chance.randbytes(seed)) for at in (2000, 4000)]
    result = bytearray(len(WHOLE) + seed)
    with opened(tmp_path / "a.dll", "a.dll") as file:
        for offset, data in edited(file, pe.mended(item.elf, file, edits)):
            result[offset : offset + len(data)] = data
    assert pefile.PE(data=result, fast_load=True).verify_checksum()
    assert item.is_signed and not load(tmp_path / "b.dll", result).is_signed
    assert pe_samples.SIGNATURE not in result


def test_a_file_that_is_cut_anywhere_after_its_magic_is_damaged(tmp_path):
    for size in (68, 80, 100, 200, 330, 400, 1030, 2000, len(WHOLE) - 70, len(WHOLE) - 1):
        with pytest.raises(Failed, match=r"a\.dll is damaged: .*\. Fetch or build it again"):
            load(tmp_path / "a.dll", WHOLE[:size])


def test_random_damage_gives_a_binary_or_one_message(tmp_path):
    chance, refused = random.Random(1), 0
    for _ in range(300):
        data = bytearray(WHOLE)
        for _ in range(chance.randint(1, 4)):
            at = chance.choice([chance.randrange(60, 410), chance.randrange(1024, 1140)])
            data[at : at + 4] = chance.choice([bytes(4), b"\xff" * 4, chance.randbytes(4)])
        try:
            load(tmp_path / "a.dll", data)
        except Failed as error:
            assert "a.dll is damaged" in str(error) and "\n" not in str(error)
            refused += 1
    assert 30 < refused < 270
