"""Folders and wheels that look whole, and would not load."""

import os
import shutil
import zipfile

import msgpack
import pytest

from rocmports.bundle.audit.paths import audit
from rocmports.bundle.audit.report import Demands
from rocmports.bundle.contents.policy import is_rocm_library
from tests.helpers import bundle_samples as samples
from tests.helpers.bundle_samples import build, fat
from tests.helpers.bundle_tasks import messages

GFX = "gfx1100"
PART = samples.tensile_part("SS")
ORIGIN = ["-Wl,-rpath,$ORIGIN"]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    blas = build(folder / "librocblas.so.4.4", sections=fat(GFX), soname="librocblas.so.4")
    (folder / "librocblas.so.4").symlink_to(blas.name)
    build(folder / "libapp.so", needs=[blas], flags=ORIGIN)
    samples.tensile(folder / "rocblas/library", GFX, [PART])
    assert messages(folder, GFX, self_contained=True) == ("", "")
    return folder


@pytest.fixture
def copy(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "copy", symlinks=True)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"librocblas.so.4.4", "these links have become text files"),
        (b"", "named like libraries or GPU code, but are not"),
        (b"version https://git-lfs\noid sha256:0\n", "named like libraries or GPU code"),
    ],
)
def test_a_library_that_is_none_fails(copy, content, said):
    (copy / "librocblas.so.4").unlink()
    (copy / "librocblas.so.4").write_bytes(content)
    assert said in messages(copy, GFX)[0]
    assert "librocblas.so.4 is missing" in messages(copy, GFX, self_contained=True)[0]


@pytest.mark.parametrize("put", [shutil.copy, os.symlink])
def test_another_library_under_the_name_of_one_of_rocms_fails(copy, put, monkeypatch):
    other = build(copy / "libother.so.1", sections=fat(GFX))
    (copy / "librocblas.so.4").unlink()
    monkeypatch.chdir(copy)
    put(other.name, "librocblas.so.4")
    assert "librocblas.so.4 is really libother.so.1" in messages(copy, GFX)[0]


def test_a_library_that_auditwheel_renamed_is_still_rocms(copy):
    for path in copy.glob("librocblas.so*"):
        path.unlink()
    grafted = build(copy / "librocblas-1a2b3c4d.so.4", sections=fat(GFX))
    (copy / "librocblas.so.4").symlink_to(grafted.name)
    assert messages(copy, GFX, self_contained=True) == ("", "")
    shutil.rmtree(copy / "rocblas")
    assert "kernel files" in messages(copy, GFX, self_contained=True)[0]


def test_another_library_under_a_name_from_auditwheel_fails(copy):
    build(copy / "librocfft-1a2b3c4d.so.0", sections=fat(GFX), soname="libother.so.1")
    assert "librocfft-1a2b3c4d.so.0 is really libother.so.1" in messages(copy, GFX)[0]


@pytest.mark.parametrize(
    ("name", "is_rocms"),
    [
        ("libhsa-runtime64.so.1", True),
        ("libhsa-runtime64-1a2b3c4d.so.1.15.0", True),
        ("libhiprtc-builtins-1a2b3c4d-00ff00ff.so.6", True),
        ("librocblas-helper.so", False),
        ("libgomp-1a2b3c4d.so.1", False),
    ],
)
def test_rocms_libraries_are_known_with_and_without_a_hash(name, is_rocms):
    assert is_rocm_library(name) == is_rocms


def test_a_linker_script_may_have_a_librarys_name(copy):
    (copy / "librocblas.so").write_text("INPUT(librocblas.so.4)\n")
    assert messages(copy, GFX, self_contained=True) == ("", "")


@pytest.mark.parametrize(
    "name", [f"{PART}_{GFX}.co", f"{PART}_{GFX}.dat", f"{PART}_fallback_{GFX}.hsaco"]
)
def test_a_file_that_an_index_names_must_be_there_and_whole(copy, name):
    path = copy / "rocblas/library" / name
    path.write_bytes(path.read_bytes()[:20])
    assert f"is damaged: {name}" in messages(copy, GFX)[0]
    path.unlink()
    assert f"lacks {name}" in messages(copy, GFX)[0]


@pytest.mark.parametrize("name", [f"TensileLibrary_lazy_{GFX}.dat", f"{PART}_{GFX}.dat"])
@pytest.mark.parametrize(
    ("content", "said"),
    [
        (msgpack.packb({}), "holds no solution"),
        (msgpack.packb({"other": 1}), "holds no solution"),
        (msgpack.packb({"solutions": [], "library": {}}), "holds no solution"),
        (b"\x80" + msgpack.packb({"solutions": [1]})[1:], "holds no solution"),
        (msgpack.packb({"solutions": [1, 2]})[:-1], "cannot be read"),
        (msgpack.packb({"solutions": None}), "cannot be read"),
        (msgpack.packb([]), "cannot be read"),
    ],
)
def test_a_table_must_hold_solutions(copy, name, content, said):
    (copy / "rocblas/library" / name).write_bytes(content)
    assert f"{name} {said}" in messages(copy, GFX)[0]


@pytest.mark.parametrize(
    ("text", "is_empty"),
    [
        ("other: 1\n", True),
        ("library: {}\nsolutions: []\n", True),
        ("library: {}\nsolutions:\n- {index: 0}\n", False),
        (f"library: {{type: Placeholder, value: {PART}_{GFX}}}\nsolutions: []\n", False),
    ],
)
def test_an_index_in_yaml_must_lead_to_solutions(copy, text, is_empty):
    index = copy / f"rocblas/library/TensileLibrary_lazy_{GFX}.dat"
    index.rename(index.with_suffix(".yaml")).write_text(text)
    problems = messages(copy, GFX)[0]
    assert "holds no solution" in problems if is_empty else problems == ""


def test_a_table_that_maps_numbers_to_names_needs_no_solutions(copy):
    mapping = copy / f"rocblas/library/TensileLibrary_lazy_{GFX}_Mapping.dat"
    mapping.write_bytes(msgpack.packb({0: PART}))
    assert messages(copy, GFX) == ("", "")


@pytest.mark.parametrize("content", [b"text", msgpack.packb(None), msgpack.packb("text")])
def test_a_table_that_maps_numbers_to_names_is_a_map_or_a_list(copy, content):
    name = f"TensileLibrary_lazy_{GFX}_Mapping.dat"
    (copy / "rocblas/library" / name).write_bytes(content)
    assert f"{name} cannot be read" in messages(copy, GFX)[0]


def test_the_kernels_that_no_index_names_must_be_there(copy):
    (helpers,) = copy.glob("rocblas/library/Kernels*")
    helpers.unlink()
    assert f"lacks Kernels.so-000-{GFX}.hsaco" in messages(copy, GFX)[0]


def test_an_index_must_be_readable_and_code_must_be_for_its_target(copy):
    (copy / f"rocblas/library/{PART}_{GFX}.co").write_bytes(samples.code_object("gfx90a"))
    (copy / f"rocblas/library/TensileLibrary_lazy_{GFX}.dat").write_text("../elsewhere.dat")
    problems, _ = messages(copy, GFX)
    assert f"{PART}_{GFX}.co is not GPU code for it" in problems
    assert f"TensileLibrary_lazy_{GFX}.dat cannot be read" in problems


def test_hipsparselt_needs_its_kernel_data(tmp_path):
    build(tmp_path / "libhipsparselt.so.0", sections=fat(GFX))
    assert "libhipsparselt.so.0 has no kernel files" in messages(tmp_path, GFX)[0]
    samples.tensile(tmp_path / "hipsparselt/library", GFX)
    assert messages(tmp_path, GFX) == ("", "")


def test_a_library_that_no_runpath_leads_to_fails_where_nothing_may_come_from_outside(copy):
    build(copy / "libapp.so", needs=[copy / "librocblas.so.4"])
    assert "no RUNPATH leads to librocblas.so.4" in messages(copy, GFX, self_contained=True)[0]
    problems, warnings = messages(copy, GFX)
    assert not problems and "LD_LIBRARY_PATH must" in warnings


def test_a_wheel_is_held_to_its_tag_and_says_what_it_needs(tmp_path):
    hip = build(tmp_path / "libamdhip64.so.7")
    source = "#include <pthread.h>\nint f(pthread_t t) { return pthread_join(t, 0); }"  # 2.34
    library = build(tmp_path / "liba.so", source, needs=[hip], sections=fat(GFX))
    for tag, fails in (("manylinux_2_28", True), ("manylinux_2_34", False)):
        with zipfile.ZipFile(wheel := tmp_path / f"a-1-py3-none-{tag}_x86_64.whl", "w") as out:
            out.write(library, "a/liba.so")
        report = audit(wheel, Demands(gpus=(GFX,)))
        assert (f"but the wheel is tagged {tag}" in report.as_text()) == fails != report.ok
        assert "Needs glibc 2.34 or later and ROCm 7." in report.as_text()


def test_the_newest_libstdcxx_that_a_file_asks_for_is_shown(tmp_path):
    source = "void _ZSt28__throw_bad_array_new_lengthv(void), _ZSt17__throw_bad_allocv(void);"
    source += "void f(void) { _ZSt28__throw_bad_array_new_lengthv(); _ZSt17__throw_bad_allocv(); }"
    library = build(tmp_path / "liba.so", source, needs=["-lstdc++"], sections=fat(GFX))
    assert "a libstdc++ with GLIBCXX_3.4.29" in audit(library, Demands(gpus=(GFX,))).as_text()


def test_only_the_targets_that_failed_are_named(sound):
    report = audit(sound, Demands(gpus=(GFX, "gfx1101", "gfx1102")))
    assert report.as_text().endswith("The audit failed for gfx1101, gfx1102.")
    assert report.as_json()["failed_gfx"] == ["gfx1101", "gfx1102"]


def test_many_search_paths_that_lead_outside_give_one_warning(tmp_path):
    folders = ":".join(f"/build/out{number}" for number in range(15))
    build(tmp_path / "liba.so", sections=fat(GFX), flags=[f"-Wl,-rpath,{folders}"])
    _, warnings = messages(tmp_path, GFX)
    assert warnings == "the absolute RUNPATH /build/out0 and 14 more lead outside, in liba.so."


def test_the_sizes_are_ranked_and_kernel_data_counts_as_one(sound):
    sizes = {part["name"]: part["bytes"] for part in audit(sound, Demands()).largest}
    assert list(sizes) == ["librocblas.so.4.4", "rocblas/library/", "libapp.so"]
    files = (path for path in sound.rglob("*") if path.is_file() and not path.is_symlink())
    assert sum(sizes.values()) == sum(path.stat().st_size for path in files)
