import hashlib
import struct
from functools import partial
from pathlib import PurePosixPath

import pytest
import zstandard
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings
from hypothesis import strategies as st

from rocmports.binary import elf, fatbin, matching
from rocmports.binary.blob import opened
from rocmports.bundle.contents import binary
from rocmports.errors import Failed
from rocmports.system.root import Root
from tests.helpers import bundle_samples as samples

TARGETS = ["gfx90a:xnack+", "gfx90a:xnack-", "gfx942", "gfx1100", "gfx11-generic", "amdgcnspirv"]
FORMS = {"plain": lambda raw: raw} | {
    f"v{version}-{codec}": partial(samples.compressed, version=version, method=method)
    for version in (1, 2, 3)
    for method, codec in enumerate(("zlib", "zstd"))
}


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("fatbin") / "sample"


def contents(path, data):
    path.write_bytes(data)
    with opened(path, "sample") as file:
        return [
            {entry.target: code for entry, code in bundle.code(bool)}
            for bundle in fatbin.bundles(file)
        ]


def thinned(path, data, *gpus):
    path.write_bytes(data)
    result = bytearray(data)
    with opened(path, "sample") as file:
        for bundle in fatbin.bundles(file):
            for edit in fatbin.thin(bundle, partial(matching.kept, gpus=gpus)):
                result[edit.offset : edit.offset + edit.size] = edit.data.ljust(edit.size, b"\0")
    return bytes(result)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("gfx", "kept"),
    [
        ("gfx90a", ["gfx90a:xnack+", "gfx90a:xnack-", "amdgcnspirv"]),
        ("gfx1100", ["gfx1100", "gfx11-generic", "amdgcnspirv"]),
        ("gfx1151", ["gfx11-generic", "amdgcnspirv"]),
    ],
)
def test_thinning_keeps_exactly_the_code_that_the_gpu_can_run(scratch, form, gfx, kept):
    data = samples.section(*[FORMS[form](samples.plain(TARGETS))] * 2)
    thin = thinned(scratch, data, gfx)
    assert len(thin) == len(data)
    assert contents(scratch, thin) == [{target: samples.code(target) for target in kept}] * 2
    assert thin[:8] == data[:8] == thin[len(data) // 2 :][:8]
    assert samples.code("gfx942")[-64:] not in thin


def test_a_recompressed_bundle_states_exact_sizes_and_its_hash(scratch):
    thin = thinned(scratch, samples.compressed(samples.plain(TARGETS)), "gfx942")
    total, size, digest = struct.unpack_from("<II8s", thin, 8)
    raw = zstandard.decompress(thin[24:total])
    assert (size, digest) == (len(raw), hashlib.md5(raw).digest()[:8])
    assert 0 < struct.unpack_from("<Q", raw, 32)[0] < size  # The host's entry.
    assert not any(thin[total:])


def test_a_bundle_that_cannot_avoid_a_second_signature_is_left_whole(scratch):
    raw = bytearray(samples.plain(["gfx942", "gfx1100"], size=300_000))
    raw[150_000:150_004] = b"CCOB"
    data = samples.compressed(bytes(raw))
    assert thinned(scratch, data, "gfx942") == data


def test_a_bundle_may_start_straight_after_the_last(scratch):
    data = samples.plain(["gfx942"]) + samples.plain(["gfx1100"])
    assert [list(unit) for unit in contents(scratch, data)] == [["gfx942"], ["gfx1100"]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"CCOB" + struct.pack("<HHQQ8x", 3, 1, 32, 1 << 40), "over the limit of 8 GiB"),
        (b"CCOB" + struct.pack("<HH24x", 9, 1), "version 9"),
        (fatbin.PLAIN + struct.pack("<Q", 1 << 60), "over the limit of 1024"),
        (samples.compressed(samples.compressed(samples.plain(["gfx942"]))), "signature"),
    ],
    ids=["size", "version", "entries", "nesting"],
)
def test_limits(scratch, data, message):
    with pytest.raises(Failed, match=message):
        contents(scratch, data)


def small(form):
    return FORMS[form](samples.plain(TARGETS[1:4], align=8, size=40))


mutations = st.lists(
    st.tuples(st.integers(0, 1 << 20), st.binary(min_size=1, max_size=8)), max_size=4
)


def mutated(data, changes, within=None):
    data = bytearray(data)
    for place, new in changes:
        place = within[place % len(within)] if within else place % len(data)
        data[place : place + len(new)] = new
    return bytes(data)


@given(st.sampled_from(list(FORMS)), st.integers(0, 10_000))
def test_any_truncation_is_a_clear_error(scratch, form, length):
    data = small(form)
    with pytest.raises(Failed, match=r"^sample is damaged: .*again\.$"):
        contents(scratch, data[: 1 + length % (len(data) - 1)])


@settings(max_examples=300)
@given(st.sampled_from(list(FORMS)), mutations, st.booleans())
def test_a_mutated_bundle_is_a_clear_error_or_thins_without_loss(scratch, form, changes, inner):
    data = FORMS[form](mutated(small("plain"), changes)) if inner else mutated(small(form), changes)
    try:
        before, thin = contents(scratch, data), thinned(scratch, data, "gfx942")
    except Failed as error:
        assert str(error).startswith("sample is damaged: ")
        return
    after = contents(scratch, thin)
    assert [unit.get("gfx942") for unit in after] == [unit.get("gfx942") for unit in before]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("elf") / "libsample.so.1"
    source = "#include <stdio.h>\nvoid f(void) { puts(0); }"
    flags = ["-lm", "-Wl,-rpath,$ORIGIN:/opt/x"]
    return samples.build(path, source, sections={".hip_fatbin": small("plain")}, flags=flags)


def test_the_elf_reader_agrees_with_pyelftools(library):
    with opened(library, "") as file, library.open("rb") as stream:
        ours, theirs = elf.read(file), ELFFile(stream)
        dynamic, fat = map(theirs.get_section_by_name, (".dynamic", ".hip_fatbin"))
        needs = theirs.get_section_by_name(".gnu.version_r").iter_versions()
        assert ours.needed == [tag.needed for tag in dynamic.iter_tags("DT_NEEDED")] != []
        assert ours.versions == {item.name for _, items in needs for item in items} != set()
        assert ours.sections[".hip_fatbin"] == (fat["sh_offset"], fat["sh_size"])
    assert (ours.soname, ours.folders("RUNPATH")) == ("libsample.so.1", ["$ORIGIN", "/opt/x"])


@settings(max_examples=300)
@given(mutations, st.none() | st.integers(6, 15_000))
def test_a_mutated_elf_file_is_read_or_is_a_clear_error(library, scratch, changes, length):
    data = library.read_bytes()
    used = [place for place in range(0, len(data), 2) if any(data[place : place + 2])]
    scratch.write_bytes(mutated(data, changes, used)[:length])
    try:
        binary.load(Root(), PurePosixPath(scratch))
    except Failed as error:
        assert str(error).startswith(f"{scratch} is damaged: ")
    else:
        assert length is None or changes


@given(mutations)
def test_a_mutated_kpack_archive_is_read_or_is_a_clear_error(packed, changes):
    library, archive, data = packed
    archive.write_bytes(mutated(data, changes, [*range(16), *range(64, 80), *range(-160, -8)]))
    try:
        item = binary.load(Root(), PurePosixPath(library))
        found = list(binary.code_objects(Root(), item, "gfx942"))
    except Failed as error:
        assert str(error).startswith(f"{archive} is damaged: ")
    else:
        assert changes or found == [samples.code("gfx942", "_Z6packedv")]


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    top = tmp_path_factory.mktemp("kpack")
    samples.kpack(archive := top / "a_gfx942.kpack", "liba.so", "gfx942")
    sections = samples.kpack_reference("liba.so", "a_@GFXARCH@.kpack")
    return samples.build(top / "liba.so", sections=sections), archive, archive.read_bytes()


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("gfx90a68.HIP.fdb.txt", ["gfx90a"]),
        ("gfx942130.db", ["gfx942"]),
        ("gfx1030_36.db", ["gfx1030"]),
        ("gfx1100/TensileLibrary_lazy_gfx1100.dat.zlib", ["gfx1100", "gfx1100"]),
        ("Kernels.so-000-gfx9-4-generic.hsaco", ["gfx9-4-generic"]),
        ("TensileLibrary_Type_HH_fallback.dat", []),
    ],
)
def test_targets_in_the_names_of_kernel_files(name, targets):
    assert matching.in_name(name) == targets
