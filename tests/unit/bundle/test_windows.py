"""Packing and auditing Windows programs. ROCm and the programs are stand-ins."""

import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pefile
import pytest

from rocmports.archive.extract import extract
from rocmports.bundle.audit.paths import audit
from rocmports.bundle.audit.report import Demands
from rocmports.bundle.contents import policy
from rocmports.bundle.contents.gather import Contents, gather
from rocmports.bundle.contents.manifest import Label
from rocmports.bundle.pack.writing import pack
from rocmports.errors import Failed
from rocmports.system.operating import native
from rocmports.system.root import Root, rooted
from tests.helpers import bundle_samples, pe_samples
from tests.helpers.bundle_tasks import messages

LABEL = Label(name="b", source="app", release="7.10", family="gfx1151", targets=("gfx1151",))
PROGRAM = Contents(programs=("/build/app.exe",))


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    top = tmp_path_factory.mktemp("windows")
    pe_samples.rocm(top / "rocm")
    pe_samples.program(top / "build")
    return top


@pytest.fixture
def top(sources, tmp_path):
    return shutil.copytree(sources, tmp_path / "top")


def packed(top, contents=PROGRAM, label=LABEL, path=()):
    found = gather(Root(top), contents, "/rocm", path, system="windows")
    pack(found, label, top / "b.zip", 2)
    extract(top / "b.zip", top / "out")
    return top / "out/b"


def test_the_zip_holds_the_closure_and_one_target_s_code(top):
    bundle = packed(top)
    assert {path.name for path in (bundle / "bin").iterdir()} == {
        *("app.exe", "Gpu-Hip.dll", "amdhip64_7.dll", "amd_comgr0710.dll", "libhipblas.dll"),
        *("rocblas.dll", "rocsolver.dll", "rocblas"),
    }
    names = zipfile.ZipFile(top / "b.zip").namelist()
    assert {"b/.kpack/blas_gfx1151.kpack", "b/share/licenses/hip/LICENSE"} <= set(names)
    assert "b/bin/rocblas/library/TensileLibrary_lazy_gfx1151.dat" in names
    assert not [name for name in names if "gfx1100" in name]
    report = audit(top / "b.zip", Demands(kernels=("matmul", "packed")))
    assert report.ok and not report.findings
    assert [item.targets for item in report.with_gpu_code] == [["gfx1151"]] * 3
    assert "Visual C++ redistributable (msvcp140.dll, vcruntime140.dll)" in report.as_text()
    assert "Gpu-Hip.dll has no code for gfx1100" in messages(bundle, "gfx1100")[0]


def test_only_a_thinned_file_loses_its_signature_and_its_checksum_is_corrected(top):
    bundle = packed(top)
    described = json.loads((bundle / "manifest.json").read_text())
    assert described["signatures_removed"] == ["rocblas.dll"] and described["system"] == "windows"
    assert "voids the signature of rocblas.dll" in described["warnings"][0]
    assert pe_samples.SIGNATURE not in (bundle / "bin/rocblas.dll").read_bytes()
    assert pefile.PE(bundle / "bin/rocblas.dll", fast_load=True).verify_checksum()
    for name, label in (("libhipblas.dll", LABEL), ("rocblas.dll", replace(LABEL, thinned=False))):
        original = (top / "rocm/bin" / name).read_bytes()
        assert (packed(top, label=label) / "bin" / name).read_bytes() == original


def test_the_bytes_do_not_depend_on_the_files_modes(top):
    packed(top)
    before = (top / "b.zip").read_bytes()
    for path in ("build/app.exe", "rocm/share/doc/hip/LICENSE"):
        (top / path).chmod(0o755)
    packed(top)
    assert (top / "b.zip").read_bytes() == before


def test_rocm_s_dlls_come_from_rocm_and_never_from_system32(top):
    pe_samples.write(top / "build/rocblas.dll", sections=pe_samples.fat("gfx900"))
    pe_samples.write(top / "build/backend.dll", ["extra.dll"])
    pe_samples.write(top / "elsewhere/Extra.dll")
    bundle = packed(top, replace(PROGRAM, plugins=("/build", "rocfft.dll")), path=["/elsewhere"])
    assert {"backend.dll", "Extra.dll", "rocfft.dll"} < {p.name for p in bundle.glob("bin/*")}
    (top / "System32").mkdir()
    (top / "rocm/bin/amdhip64_7.dll").rename(top / "System32/amdhip64_7.dll")
    with pytest.raises(Failed, match=r"amdhip64_7\.dll is missing; .* --env PATH=FOLDER"):
        packed(top, path=["/System32"])


@pytest.mark.parametrize(
    ("place", "message"), [("bin/APP.exe", "one name on Windows"), ("aux.txt", "cannot hold")]
)
def test_data_needs_a_place_that_windows_can_hold(top, place, message):
    with pytest.raises(Failed, match=message):
        packed(top, replace(PROGRAM, data=(("/rocm/.info/version", place),)))


@pytest.mark.parametrize(
    ("gone", "message"),
    [
        ("bin/amdhip64_7.dll", "would silently load the driver's copy"),
        ("bin/amd_comgr0710.dll", "amd_comgr.dll is needed by b/bin/amdhip64_7.dll"),
        ("bin/rocsolver.dll", "rocsolver.dll is missing; it is needed by b/bin/libhipblas.dll"),
        ("bin/app.exe", "the manifest names the program app.exe"),
        ("bin/rocblas/library/TensileLibrary_lazy_gfx1151.dat", "no kernel files for gfx1151"),
        (".kpack/blas_gfx1151.kpack", "rocsolver.dll has no kpack archive for gfx1151"),
    ],
)
def test_the_audit_misses_each_file(top, gone, message):
    (packed(top) / gone).unlink()
    assert message in messages(top / "out")[0]


def test_the_audit_finds_a_dll_in_the_wrong_folder_a_false_one_and_two_runtimes(top):
    bundle = packed(top)
    (bundle / "bin/libhipblas.dll").rename(bundle / "libhipblas.dll")
    bundle_samples.touch(bundle, "bin/pointer.dll")
    pe_samples.write(bundle / "bin/old.dll", ["amdhip64_6.dll", "vcruntime140d.dll"])
    problems = messages(bundle)[0]
    assert "libhipblas.dll is not beside the program" in problems
    assert "but are not: bin/pointer.dll" in problems and "versions are mixed" in problems
    assert "vcruntime140d.dll is missing" in problems


def test_with_no_manifest_a_program_must_have_its_runtime_and_a_wheel_need_not(top):
    problems, warnings = messages(top / "build", "gfx1100")
    assert "driver's copy" in problems and "from outside: libhipblas.dll." in warnings
    (top / "build/app.exe").unlink()
    (top / "build/Gpu-Hip.dll").rename(module := top / "build/gpu.pyd")
    problems, warnings = messages(top / "build", "gfx1100")
    assert not problems and "from outside: amdhip64_7.dll, libhipblas.dll." in warnings
    assert audit(module, Demands()).as_json()["rocm_major"] == 7
    assert "amdhip64_7.dll is missing" in messages(module, self_contained=True)[0]


def test_a_zip_must_unpack_on_windows_as_it_does_here(top):
    packed(top)
    link = zipfile.ZipInfo("b/bin/alias.dll")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(top / "b.zip", "a") as archive:
        archive.writestr(link, "rocblas.dll")
        archive.write(top / "rocm/bin/rocfft.dll", "b/bin/ROCBLAS.dll")
    problems = messages(top / "b.zip")[0]
    assert "alias.dll is a link" in problems and "are one name on Windows" in problems


def test_a_plugin_is_not_served_by_another_program_s_runtime(top):
    bundle = packed(top)
    pe_samples.write(bundle / "tools/tool.exe")
    pe_samples.write(bundle / "tools/backend.dll", ["amdhip64_7.dll"])
    assert "needed by tools/backend.dll, and is not beside the program" in messages(bundle)[0]


def test_a_runtime_that_may_give_way_to_the_driver_s_files_is_a_warning(top):
    pe_samples.write(top / "zip/app.exe")
    pe_samples.write(
        top / "zip/hip/gpu.dll", ["amdhip64_6.dll"], sections=pe_samples.fat("gfx1100")
    )
    pe_samples.write(top / "zip/hip/amdhip64_6.dll", sections={".rdata": b"amd_comgr_2.dll\0"})
    pe_samples.write(top / "zip/hip/amd_comgr0602.dll")
    problems, warnings = messages(top / "zip", "gfx1100")
    assert not problems and "hip/amdhip64_6.dll is beside no program" in warnings
    assert "names amd_comgr_2.dll, and has only amd_comgr0602.dll" in warnings


def test_rocm_s_dlls_have_the_keys_of_its_libraries():
    names = "AMDHIP64.dll amdhip64_7.dll hiprtc0714.dll hiprtc-builtins0714.dll MIOpen.dll m.dll"
    assert [policy.stem(name) for name in names.split()] == [
        *("libamdhip64", "libamdhip64", "libhiprtc", "libhiprtc-builtins", "libMIOpen", "m.dll")
    ]


@pytest.mark.parametrize(
    ("path", "inside", "back"),
    [
        ("C:\\build\\a.dll", "/C:/build/a.dll", "C:/build/a.dll"),
        ("\\\\?\\d:\\", "/d:", "d:/"),
        ("\\\\server\\share\\a", "/UNC:/server/share/a", "//server/share/a"),
    ],
)
def test_on_windows_a_drive_is_a_folder_of_the_root(monkeypatch, path, inside, back):
    monkeypatch.setattr(native, "NAME", "windows")
    assert PurePosixPath(rooted(path)) == Root().real(path) == PurePosixPath(inside)
    assert Root().open(path) == Root().host(inside) == Path(back)
