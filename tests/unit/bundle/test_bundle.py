"""bundle.make, bundle.audit and bundle.smoke, on programs that gcc builds and glibc loads."""

import json
import shutil
import zipfile
from pathlib import PurePosixPath

import pytest

from rocmports.archive.extract import extract
from rocmports.bundle.contents.gather import Contents, gather
from rocmports.bundle.contents.manifest import Label
from rocmports.bundle.pack.writing import pack
from rocmports.errors import Failed
from rocmports.system.root import Root
from tests.helpers import bundle_samples as samples
from tests.helpers.bundle_samples import build, fat
from tests.helpers.bundle_tasks import messages


def test_audit_partial_coverage_warns_and_none_fails(tmp_path):
    units = (
        samples.plain(["gfx942", "gfx90a:xnack+", "gfx11-generic"]),
        samples.plain(["gfx90a:xnack+"]),
    )
    path = build(tmp_path / "liba.so", sections={".hip_fatbin": samples.section(*units)})
    assert messages(path, "gfx942") == (
        "",
        f"{path} has code for gfx942 in only 1 of its 2 translation units.",
    )
    assert "no code for gfx90a with xnack off" in messages(path, "gfx90a")[0]
    assert not messages(path, "gfx1151")[0]
    assert "no code for gfx1201; it has gfx90a:xnack+, gfx942" in messages(path, "gfx1201")[0]
    assert "no kernel for gfx942 matches 'conv'" in messages(path, "gfx942", kernels=("conv",))[0]
    assert "no GPU code at all" in messages(build(tmp_path / "libcpu.so"), "gfx942")[0]


def test_audit_of_someone_elses_wheel(top, tmp_path):
    with zipfile.ZipFile(wheel := tmp_path / "a.whl", "w") as out:
        out.write(top / "build/libs/libanswer.so.1", "pkg/libanswer.so.1")
    problems, warnings = messages(wheel, "gfx1100")
    assert not problems and "from outside: libMIOpen.so.1, librocblas.so.4" in warnings
    assert (
        f"absolute RUNPATH {top}/rocm/lib and 1 more lead outside, in pkg/libanswer.so.1"
        in warnings
    )
    problems, _ = messages(wheel, "gfx1100", self_contained=True)
    assert "librocblas.so.4 is missing; it is needed by pkg/libanswer.so.1" in problems


def packed(root, contents, out, gfx="gfx942"):
    label = Label(name="b", source="", release="7.2", family=gfx, targets=(gfx,))
    pack(gather(Root(root), contents), label, out / "b.tar.gz", 2)
    extract(out / "b.tar.gz", out)
    carried = "fallback/", "share/licenses/libc6/", "share/licenses/common-licenses/"
    names = {name for name in map(str, Root(out).walk("/b")) if not name.startswith(carried)}
    return names - {"manifest.json", "sbom.cdx.json"}


def test_libraries_are_found_in_the_loaders_order_and_inside_the_root(tmp_path):
    one = build(tmp_path / "conf/libone.so")
    for copy in ("rpath/libone.so", "first/libone.so", "runpath/libone.so", "store/real"):
        (tmp_path / copy).parent.mkdir()
        shutil.copy(one, tmp_path / copy)
    (tmp_path / "etc/ld.so.conf.d").mkdir(parents=True)
    (tmp_path / "etc/ld.so.conf").write_text("include /etc/ld.so.conf.d/*.conf\n")
    (tmp_path / "etc/ld.so.conf.d/a.conf").write_text("# A comment\n/conf\n")
    middle = build(tmp_path / "conf/libmiddle.so", needs=[one])

    def found(flag, needs=one, first=()):
        build(tmp_path / "app/libapp.so", needs=[needs], flags=[f"-Wl,{flag}"])
        closure = gather(
            Root(tmp_path), Contents(libraries=("/app/libapp.so",)), "/", first
        ).closure
        return str(closure.libraries["libone.so"].path)

    rpath, runpath = "--disable-new-dtags,-rpath,/rpath", "-rpath,${ORIGIN}/../runpath"
    assert found(rpath, first=["/first"]) == found(rpath, middle) == "/rpath/libone.so"
    assert found(runpath, first=["/first"]) == "/first/libone.so"
    assert found(runpath) == "/runpath/libone.so"
    assert found(runpath, middle) == "/conf/libone.so"
    (tmp_path / "runpath/libone.so").unlink()
    (tmp_path / "runpath/libone.so").symlink_to("/../../store/real")
    assert found(runpath) == "/store/real"
    one.unlink()
    with pytest.raises(Failed, match=r"libone.so is missing; it is needed by /conf/libmiddle.so"):
        packed(tmp_path, Contents(libraries=("/conf/libmiddle.so",)), tmp_path)


def test_optional_libraries_are_taken_if_they_are_installed(tmp_path):
    build(tmp_path / "app/libapp.so", sections=fat("gfx942"))
    build(tmp_path / "opt/rocm/lib/libfft.so.1")
    (tmp_path / "opt/rocm/lib/libfft.so").symlink_to("libfft.so.1")
    contents = Contents(libraries=("/app/libapp.so",), optional=("libfft.so", "libdnn.so"))
    assert packed(tmp_path, contents, tmp_path) == {
        "lib/libapp.so",
        "lib/libfft.so",
        "lib/libfft.so.1",
    }
    assert "libdnn.so is not installed" in (tmp_path / "b/manifest.json").read_text()


def test_two_rocms_are_refused(tmp_path):
    hip = build(tmp_path / "usr/lib/libamdhip64.so.6")
    build(tmp_path / "opt/rocm-6.4.1/lib/librccl.so.1", needs=[hip], sections=fat("gfx942"))
    with pytest.raises(Failed, match=r"mixed: /opt/rocm-6.4.1 \(librccl.so.1\) and /usr"):
        packed(tmp_path, Contents(libraries=("/opt/rocm-6.4.1/lib/librccl.so.1",)), tmp_path)


def test_kpack_archives_and_hipblaslt_data_are_selected(tmp_path):
    rocm, name = tmp_path / "opt/rocm", "lib/libhipblaslt.so.1.2"
    sections = samples.kpack_reference(name, "../.kpack/blas_@GFXARCH@.kpack")
    build(rocm / name, sections=sections, soname="libhipblaslt.so.1")
    (rocm / "lib/libhipblaslt.so").symlink_to("libhipblaslt.so.1.2")
    for target in ("gfx942", "gfx942:xnack+", "gfx1100"):
        samples.kpack(rocm / f".kpack/blas_{target}.kpack", name, target)
    index = "lib/hipblaslt/library/{0}/TensileLibrary_lazy_{0}.dat.zlib"
    for gfx in ("gfx942", "gfx1100"):
        samples.tensile(rocm / f"lib/hipblaslt/library/{gfx}", gfx, ending=".dat.zlib")
    samples.touch(rocm, "include/a.h")
    contents = Contents(libraries=(f"/opt/rocm/{name}",), data=(("/opt/rocm/include", "include"),))
    assert packed(tmp_path, contents, tmp_path) == {
        *(name, "lib/libhipblaslt.so", "lib/libhipblaslt.so.1", index.format("gfx942")),
        *(".kpack/blas_gfx942.kpack", ".kpack/blas_gfx942:xnack+.kpack", "include/a.h"),
        "lib/hipblaslt/library/gfx942/Kernels.so-000-gfx942-xnack+.hsaco",
    }
    assert messages(tmp_path / "b", kernels=("packed",)) == ("", "")
    assert "no kpack archive for gfx1100" in messages(tmp_path / "b", "gfx1100")[0]


def test_hipblaslt_may_lack_a_target_only_if_rocblas_alone_needs_it(tmp_path):
    lt = build(tmp_path / "libhipblaslt.so.1", sections=fat("gfx942"))
    build(tmp_path / "librocblas.so.5", needs=[lt], sections=fat("gfx1030"))
    samples.tensile(tmp_path / "rocblas/library", "gfx1030")
    problems, warnings = messages(tmp_path, "gfx1030")
    assert not problems and "libhipblaslt.so.1 has no code for gfx1030" in warnings
    build(tmp_path / "libtorch.so", needs=[lt])
    assert "libhipblaslt.so.1 has no code for gfx1030" in messages(tmp_path, "gfx1030")[0]


def test_plugins_lie_beside_the_programs_and_packages_bring_their_licences(tmp_path):
    build(tmp_path / "usr/bin/app", "int main(void) {}")
    build(tmp_path / "usr/lib/backends/libgpu.so", sections=fat("gfx942"))
    samples.touch(tmp_path, "usr/share/doc/app/copyright", "var/lib/dpkg/info/app:amd64.list")
    (tmp_path / "var/lib/dpkg/info/app:amd64.list").write_text("/.\n/usr/bin/app\n")
    (tmp_path / "var/lib/dpkg/status").write_text("Package: app\nSize: 1\nVersion: 1:2.0\n")
    contents = Contents(programs=("app",), plugins=("/usr/lib/backends",))
    assert packed(tmp_path, contents, tmp_path) == {
        *("bin/app", "libexec/app", "libexec/libgpu.so", "lib/libgpu.so"),
        "share/licenses/app/copyright",
    }
    assert '"pkg:deb/debian/app@1%3A2.0"' in (tmp_path / "b/sbom.cdx.json").read_text()
    assert json.loads((tmp_path / "b/manifest.json").read_text())["no_licence_found"] == ["libgpu"]
    assert Root(tmp_path).real("/b/lib/libgpu.so") == PurePosixPath("/b/libexec/libgpu.so")
