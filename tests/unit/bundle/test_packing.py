"""What packing drops, shares between families, and changes inside a library."""

import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from rocmports.archive.compress import Spool
from rocmports.archive.extract import extract
from rocmports.binary import fatbin, matching
from rocmports.binary.blob import opened
from rocmports.bundle import keep_used, unpacking
from rocmports.bundle.audit.kernels import kernel_names
from rocmports.bundle.contents import binary, tensile
from rocmports.bundle.contents.gather import Contents, gather
from rocmports.bundle.contents.manifest import Label
from rocmports.bundle.pack.thinning import Turn
from rocmports.bundle.pack.unused import Usage
from rocmports.bundle.pack.writing import pack
from rocmports.gpus.virtual.code_object import KERNEL
from rocmports.plan.steps import Command
from rocmports.system.root import Root
from tests.helpers import bundle_samples as samples
from tests.helpers.bundle_samples import build, compressed, fat, plain, tensile_part
from tests.helpers.bundle_tasks import messages

GFX, EVERY = "gfx90a", ["gfx90a:xnack+", "gfx90a:xnack-", "gfx1100", "gfx1101"]
UNITS = {"used": 30_000, "unused": 31_000, "packed_used": 70_000, "packed_unused": 71_000}
PARTS = [tensile_part("SS"), tensile_part("SS", "Alik_Bljk"), tensile_part("DD")]
APP = Contents(libraries=("/app/libapp.so",))


def packed(root, contents, out, gfx=GFX, **more):
    label = Label(name="b", source="", release="7.2", family=gfx, targets=(gfx,))
    out.mkdir(exist_ok=True)
    return pack(gather(Root(root), contents), label, out / "b.tar.gz", 2, **more)


def unpacked(made):
    extract(archive := Path(made["path"]), archive.parent)
    return archive.parent / "b"


def kernels(folder, name):
    """Return the kernels for GFX in every mode, in the order stored."""
    item = binary.load(Root(folder), Root(folder).real(name))
    with opened(item.file, name) as file:
        units = fatbin.bundles(item.elf.section(file, binary.FATBIN))
        code = [each for unit in units for _, each in unit.code(lambda t: matching.serves(t, GFX))]
    return [kernel for each in code for kernel in kernel_names(each)]


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    root = tmp_path_factory.mktemp("system")
    raw = {name: plain(EVERY, kernel=name, size=size) for name, size in UNITS.items()}
    units = (compressed(unit) if "packed" in name else unit for name, unit in raw.items())
    sections = {".hip_fatbin": samples.section(*units)}
    blas = build(root / "opt/rocm/lib/librocblas.so.5", sections=sections)
    for gfx in ("gfx90a", "gfx1100", "gfx1101"):
        samples.tensile(blas.parent / "rocblas/library", gfx, PARTS)
    build(root / "app/libapp.so", needs=[blas], sections=sections)
    return root


@pytest.fixture(scope="module")
def trimmed(system, tmp_path_factory):
    size = {name: len(samples.code(EVERY[1], name, size)) for name, size in UNITS.items()}
    seen = {
        "code_objects": [
            f"/opt/rocm/lib/librocblas.so.5#offset=8192&size={size['used']}",
            f"memory#digest=00&size={size['packed_used']}",
        ],
        "files": [f"/opt/rocm/lib/rocblas/library/{PARTS[0]}_{GFX}.co"],
    }
    usage = Usage.of(["app --quick"], [seen])
    return unpacked(packed(system, APP, tmp_path_factory.mktemp("trimmed"), usage=usage))


def test_rocms_unused_code_gives_way_to_a_stand_in_and_the_programs_own_stays(trimmed):
    kept = ["used", "used", KERNEL, "packed_used", "packed_used", KERNEL]  # In both xnack modes.
    assert kernels(trimmed, "/lib/librocblas.so.5") == kept
    assert kernels(trimmed, "/lib/libapp.so") == [name for name in UNITS for _ in range(2)]


def test_kernel_data_stays_or_goes_by_whole_type_and_operation(trimmed):
    names = {path.name for path in trimmed.glob("lib/rocblas/library/*")}
    ends = f"{GFX}.dat", f"{GFX}.co", "fallback.dat", f"fallback_{GFX}.hsaco"
    shared = f"TensileLibrary_lazy_{GFX}.dat", f"Kernels.so-000-{GFX}-xnack+.hsaco"
    assert names == {*shared, *(f"{PARTS[0]}_{end}" for end in ends)}


def test_files_for_other_sizes_or_counts_of_compute_units_serve_the_same_work():
    operation = "Contraction_l_Ailk_Bljk_Cijk_Dijk"
    same = (
        f"TensileLibrary_Type_HH_HPA_{operation}_gfx90a.co",
        f"TensileLibrary_Type_HH_HPA_{operation}_CU104_gfx90a.dat",
        f"TensileLibrary_Type_HH_HPA_ExperimentalGrid_{operation}_fallback.dat",
        f"TensileLibrary_HH_HH_HA_Bias_Type_HH_HPA_{operation}_gfx90a.dat.zlib",
    )
    assert set(map(tensile.work_of, same)) == {f"HH_HPA {operation}"}
    assert tensile.work_of(f"TensileLibrary_Type_HH_{operation}_gfx90a.co") == f"HH {operation}"
    conjugated = "Contraction_l_AlikC_BjlkC_Cijk_Dijk"
    assert tensile.work_of(f"TensileLibrary_Type_ZZ_{conjugated}_gfx90a.co") == f"ZZ {conjugated}"
    assert tensile.work_of("Kernels.so-000-gfx90a.hsaco") == ""


def test_the_manifest_and_the_audit_say_what_was_dropped(trimmed):
    account = json.loads((trimmed / "manifest.json").read_text())["keep_used"]
    (library,) = account["dropped"]
    assert account["commands"] == ["app --quick"] and library["library"] == "librocblas.so.5"
    assert (library["code_objects"], library["of_code_objects"]) == (2, 4)
    assert f"{PARTS[2]}_{GFX}.co" in library["kernel_files"]
    problems, warnings = messages(trimmed)
    assert not problems and "dropped 2 code objects and 8 files" in warnings
    assert "`app --quick`" in warnings

    problems, warnings = messages(trimmed / "lib", GFX)  # Without its manifest.
    assert "dropped 2 of the 4 code objects of librocblas.so.5" in warnings and problems


@pytest.mark.parametrize(
    ("used", "strays"),
    [
        (["/b/libexec/app", "/b/lib/libwork.so", "/usr/lib/libnss_files.so.2", "/x/k.co"], []),
        (["/b/libexec/app", "/x/libstdc++.so.6", "/x/libwork.so"], ["/x/libwork.so"]),
        (["/b/libexec/app", "/usr/lib/librocblas.so.5"], ["/usr/lib/librocblas.so.5"]),
        (["/x/app", "/b/lib/librocblas.so.5"], ["/x/app"]),
        (["/x/other", "/x/libother.so", "/b/lib/libapp.so"], []),
    ],
)
def test_a_rehearsal_counts_only_if_it_ran_from_the_bundle(used, strays):
    assert keep_used.strays(used, "/b/", ["app"]) == strays


def test_the_audit_finds_a_lost_plugin_and_a_program_that_would_not_start(tmp_path):
    build(tmp_path / "app/app", "int main(void) {}", sections=fat(GFX))
    build(tmp_path / "app/libwork.so", sections=fat(GFX))
    contents = Contents(programs=("/app/app",), plugins=("/app/libwork.so",))
    folder = unpacked(packed(tmp_path, contents, tmp_path / "out"))
    described = folder / "manifest.json"
    described.write_text(json.dumps(json.loads(described.read_text()), indent=8, sort_keys=True))
    assert messages(folder) == ("", "")
    for place in ("bin/app", "libexec/app"):
        (folder / place).chmod(0o644)
        assert "app is not executable" in messages(folder)[0]
        (folder / place).chmod(0o755)
    for place in ("lib/libwork.so", "libexec/libwork.so"):
        (folder / place).unlink()
    assert "the plugin libwork.so, which libexec/ lacks" in messages(folder)[0]
    (folder / "bin/app").write_text("")
    assert "the program app, which bin/ or libexec/ lacks" in messages(folder)[0]


def test_a_published_command_names_no_folder_or_password():
    words = Path("/home/me/app"), "--model=/home/me/a.bin", "/data/b", "https://me:pw@host/c", "d/e"
    said = unpacking.published(Command(name="run", argv=words, image=None))
    assert said.startswith("app --model=a.bin b ") and said.endswith(" d/e") and "pw" not in said


@pytest.mark.parametrize("large", [0, 2**30], ids=["large bundles", "small bundles"])
def test_families_expand_each_bundle_once_and_get_the_bytes_that_they_would_alone(
    system, tmp_path, monkeypatch, large
):
    families = ["gfx90a", "gfx1100", "gfx1101"]
    alone = [packed(system, APP, tmp_path / gfx, gfx)["sha256"] for gfx in families]
    expanded, code = [], fatbin.Bundle.code

    def counted(bundle, *arguments):
        if bundle.packing:
            expanded.append(bundle.extent.identity())
        yield from code(bundle, *arguments)

    monkeypatch.setattr(fatbin.Bundle, "code", counted)
    monkeypatch.setattr("rocmports.bundle.pack.thinning._LARGE", large)
    with closing(Spool(tmp_path)) as spool:
        for number, gfx in enumerate(families):
            turn = Turn(spool, tuple((later,) for later in families[number + 1 :]))
            assert packed(system, APP, tmp_path / gfx, gfx, turn=turn)["sha256"] == alone[number]
    assert len(expanded) == len(set(expanded)) == 4


@pytest.mark.parametrize("optimised", ["-O0", "-O2"])
def test_ggml_forgets_the_folder_of_the_machines_backends(tmp_path, optimised):
    backends = "/usr/lib/x86_64-linux-gnu/ggml/backends0"
    source = f'#include <string.h>\nvoid where(char *to) {{ strcpy(to, "{backends}"); }}'
    ggml = build(tmp_path / "usr/lib/libggml.so.0", source, flags=[optimised])
    main = "void where(char *); int puts(const char *);"
    main += "int main(void) { char text[99]; where(text); puts(text); }"
    build(tmp_path / "usr/bin/app", main, needs=[ggml])
    build(tmp_path / backends[1:] / "libggml-hip.so", sections=fat(GFX))
    build(tmp_path / "usr/lib/x86_64-linux-gnu/libother.so")
    contents = Contents(programs=("app",), plugins=(backends, "libother.so"))
    bundle = unpacked(packed(tmp_path, contents, tmp_path / "out"))
    said = subprocess.run([bundle / "bin/app"], capture_output=True, text=True, check=True).stdout
    assert said.rstrip("/\n") == "/proc/self/task"


def test_libdrm_gets_its_card_names_and_does_not_complain(tmp_path):
    source = """
        #include <stdio.h>
        #include <stdlib.h>
        void start(void) {
            fprintf(stderr, "%s: %s\\n", getenv("HOME"), "amdgpu.ids is absent");
            printf("table %s", getenv("AMDGPU_ASIC_ID_TABLE_PATHS"));
        }
    """
    drm = build(tmp_path / "usr/lib/libdrm_amdgpu.so.1", source)
    main = "void start(void); int main(void) { start(); }"
    build(tmp_path / "usr/bin/app", main, needs=[drm], sections=fat(GFX))
    samples.touch(tmp_path, "usr/share/libdrm/amdgpu.ids")
    bundle = unpacked(packed(tmp_path, Contents(programs=("app",)), tmp_path / "out"))
    done = subprocess.run([bundle / "bin/app"], capture_output=True, text=True, check=True)
    assert done.stdout == f"table {bundle}/share/libdrm" and "amdgpu.ids" not in done.stderr
    assert (bundle / "share/libdrm/amdgpu.ids").is_file()
