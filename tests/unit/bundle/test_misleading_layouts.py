"""Machines with two ROCms, and bundles that have been moved, repaired or stripped."""

import json
import shutil
import struct

import msgpack
import pytest

from rocmports.archive.extract import extract
from rocmports.bundle.audit.paths import audit
from rocmports.bundle.audit.report import Demands
from rocmports.bundle.contents.gather import Contents, gather
from rocmports.bundle.contents.manifest import Label
from rocmports.bundle.pack.unused import Usage
from rocmports.bundle.pack.writing import pack
from rocmports.errors import BadInput, Failed
from rocmports.system.root import Root
from tests.helpers import bundle_samples as samples
from tests.helpers.bundle_samples import build, fat
from tests.helpers.bundle_tasks import messages
from tests.support import write

GFX = "gfx1100"
PART = samples.tensile_part("SS")


def unpacked(contents, folder, *, prefix="/nowhere", version="", **more):
    """Pack a bundle, unpack it in `folder`, and return its own folder and the summary."""
    label = Label(
        name="b", source="", release="any", rocm_version=version, family=GFX, targets=(GFX,)
    )
    archive = folder.with_suffix(".tar.gz")
    made = pack(gather(Root(), contents, str(prefix)), label, archive, 2, **more)
    folder.mkdir(parents=True)
    extract(archive, folder)
    return folder / "b", "\n".join(made["summary"])


@pytest.fixture
def app(top, tmp_path):
    """A function that unpacks a bundle of the sample program."""
    contents = Contents(programs=(str(top / "build/app"),))
    return lambda name, **more: unpacked(contents, tmp_path / name, prefix=top / "rocm", **more)


def warnings_in(bundle):
    return "\n".join(json.loads((bundle / "manifest.json").read_text())["warnings"])


def test_a_library_of_debians_gets_the_kernel_data_of_its_own_version(tmp_path):
    source = 'const char *folder = "/rocblas/5/library";'
    library = build(tmp_path / "lib/librocblas.so.5", source, sections=fat(GFX))
    for place in ("4.4.1/library", "5/library", "library"):
        samples.tensile(tmp_path / "lib/rocblas" / place, GFX, [PART])
    bundle, _ = unpacked(Contents(libraries=(str(library),)), tmp_path / "out")
    assert [path.name for path in bundle.glob("lib/rocblas/*")] == ["5"]
    assert not messages(bundle)[0]
    (bundle / "lib/rocblas/5").rename(bundle / "lib/rocblas/5.2")
    assert "rocblas/5/library is not beside it" in messages(bundle)[0]


@pytest.mark.parametrize(("folder", "is_read"), [("old", False), (GFX, True)])
def test_an_index_counts_only_where_the_library_looks(tmp_path, folder, is_read):
    build(tmp_path / "librocblas.so.5", sections=fat(GFX))
    samples.tensile(tmp_path / "rocblas/library" / folder, GFX, [PART])
    assert bool(messages(tmp_path, GFX)[0]) != is_read


def test_an_index_that_is_not_lazy_needs_the_code_of_its_solutions(tmp_path):
    """As on ROCm 5.7, one index serves all GPUs, and gfx1010 has no solution in assembly."""
    build(tmp_path / "librocblas.so.0", sections=fat(GFX, "gfx1010"))
    (data := tmp_path / "rocblas/library").mkdir(parents=True)
    solutions = [{"name": f"Cijk_Ailk_Bljk_SB_ISA{number}_IU1"} for number in ("000", "1100")]
    (data / "TensileLibrary.dat").write_bytes(msgpack.packb({"solutions": solutions}))
    needed = (f"TensileLibrary_{GFX}.co", f"Kernels.so-000-{GFX}.hsaco")
    for name in needed:
        (data / name).write_bytes(samples.code_object(GFX))
    (data / "Kernels.so-000-gfx1010.hsaco").write_bytes(samples.code_object("gfx1010"))
    assert messages(tmp_path, GFX, "gfx1010") == ("", "")
    for name in needed:
        aside = (data / name).rename(tmp_path / "aside")
        assert f"lacks {name}." in messages(tmp_path, GFX)[0]
        aside.rename(data / name)


@pytest.mark.parametrize(
    ("second", "is_mixed"),
    [
        ("libamdhip64-2641cd68.so.7.2.53211", True),
        ("libamdhip64-2641cd68.so.6.2.41134", True),
        ("libamdhip64.so.7", True),
        ("libamdhip64.so.6", False),
    ],
)
def test_rocms_that_auditwheel_renamed_must_agree(tmp_path, second, is_mixed):
    build(tmp_path / "libown.so", sections=fat(GFX))
    for name in ("libamdhip64-f0604e52.so.6.4.43484", second):
        build(tmp_path / name)
    assert messages(tmp_path, GFX)[0].count("ROCm versions are mixed") == is_mixed


@pytest.mark.parametrize("place", ["out", "out/deeper/still"])
def test_a_bundle_is_held_to_its_manifest_wherever_it_lies(app, tmp_path, place):
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    bundle, _ = app(place, usage=Usage(["app"], [], []))
    write(tmp_path / "out/README", "Read me.")
    build(tmp_path / "out/libtool.so", needs=[build(tmp_path / "libelsewhere.so")])
    problems, warnings = messages(tmp_path / "out")
    assert not problems and "from outside: libelsewhere.so" in warnings
    (bundle / "lib/libMIOpen.so.1").unlink()
    assert "libMIOpen.so.1 is missing" in messages(tmp_path / "out")[0]


def test_each_of_two_bundles_must_be_whole_and_the_files_beside_them_count(app, tmp_path):
    bundle, _ = app("out")
    other = shutil.copytree(bundle, bundle.with_name("other"), symlinks=True)
    assert audit(bundle.parent, Demands()).gpus == [GFX] and not messages(bundle.parent)[0]
    (other / "lib/libMIOpen.so.1").unlink()
    build(bundle.parent / "libown.so", sections=fat("gfx90a"))
    problems, _ = messages(bundle.parent, GFX)
    assert "it is needed by other/lib/libanswer.so.1" in problems
    assert f"libown.so has no code for {GFX}" in problems


def test_a_kernel_is_looked_for_once_in_all_that_a_folder_holds(app):
    folder = app("out")[0].parent
    assert not messages(folder, GFX, kernels=(".",))[0]
    assert messages(folder, GFX, kernels=("absent",))[0] == f"no kernel for {GFX} matches 'absent'."


def test_a_damaged_manifest_is_named_by_its_place(app):
    bundle, _ = app("out")
    write(bundle / "manifest.json", '{"kind": "rocm-ports bundle"}')
    with pytest.raises(BadInput, match=r"b/manifest\.json"):
        audit(bundle.parent, Demands())


def test_kernel_data_is_gpu_code(tmp_path):
    library = build(tmp_path / "libhipblaslt.so.1")
    samples.tensile(tmp_path / "hipblaslt/library", GFX, [PART])
    assert not messages(library, GFX)[0] and "no kernel files" in messages(library, "gfx90a")[0]


def test_a_launcher_with_windows_line_ends_fails(app):
    launcher = app("out")[0] / "bin/app"
    launcher.write_bytes(launcher.read_bytes().replace(b"\n", b"\r\n"))
    assert "has Windows' line ends" in messages(launcher.parents[1])[0]


def test_a_library_whose_section_table_is_blank_or_gone_is_not_taken_for_cpu_code(tmp_path):
    build(tmp_path / "libsound.so", sections=fat(GFX))
    source = "void __hipRegisterFatBinary(void); void f(void) { __hipRegisterFatBinary(); }"
    path = build(tmp_path / "libown.so", source, sections=fat("gfx90a"))
    data = path.read_bytes()
    (table,) = struct.unpack_from("<Q", data, 40)
    path.write_bytes(data[:table].ljust(len(data), b"\0"))
    assert "the section table is blank" in messages(tmp_path, GFX)[0]
    path.write_bytes(data[:40] + bytes(8) + data[48:60] + bytes(4) + data[64:table])
    assert "the GPU code of libown.so cannot be checked" in messages(tmp_path, GFX)[0]


def test_a_runtime_of_another_release_than_the_label_fails(app):
    app("out", version="6.4.4")
    with pytest.raises(Failed, match=r"libamdhip64.so.6.* runtime of another ROCm than 7.2.4"):
        app("other", version="7.2.4")


def test_a_librarys_hard_links_are_one_file_in_the_bundle(tmp_path):
    library = build(tmp_path / "lib/libmine.so.1", "int one;", sections=fat(GFX))
    for name in ("libmine.so", "libmine.so.1.2"):
        library.with_name(name).hardlink_to(library)
    contents = Contents(libraries=(str(library.with_name("libmine.so")),))
    bundle, _ = unpacked(contents, tmp_path / "out")
    names = list(bundle.glob("lib/libmine.so*"))
    assert (len(names), len({path.resolve() for path in names})) == (3, 1)
