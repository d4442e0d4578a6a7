"""Modes of a GPU, sets with one file for each, kernels that only trap, and executable stacks."""

import pytest

from rocmports.binary import matching
from rocmports.bundle.audit.paths import audit
from rocmports.bundle.audit.report import Demands
from rocmports.rocm import targets
from tests.helpers import bundle_samples as samples
from tests.helpers.bundle_samples import build, fat
from tests.helpers.bundle_tasks import messages

MAIN = "int main(void) {}"
END, TRAP = 0xBF810000, 0xBF920002


@pytest.mark.parametrize(
    ("built", "passes", "fails"),
    [
        ("gfx90a", "gfx90a gfx90a:xnack+ gfx90a:sramecc-:xnack-", ""),
        ("gfx90a:xnack+", "gfx90a:xnack+", "gfx90a gfx90a:xnack- gfx90a:sramecc+"),
        ("gfx90a:xnack-", "gfx90a gfx90a:xnack-", "gfx90a:xnack+"),
        ("gfx942:sramecc-", "gfx942:sramecc-", "gfx942 gfx942:sramecc+"),
        ("gfx906:sramecc-", "gfx906", "gfx906:sramecc+"),
        ("gfx9-4-generic:xnack+", "gfx942:xnack+", "gfx942"),
    ],
)
def test_code_must_be_for_the_mode_of_the_gpu(tmp_path, built, passes, fails):
    library = build(tmp_path / "liba.so", sections=fat(built))
    loose = tmp_path / "kernels.co"
    loose.write_bytes(samples.plain([built]))
    for path in (library, loose):
        assert [messages(path, gpu)[0] for gpu in passes.split()] == [""] * len(passes.split())
        for gpu in fails.split():
            assert f"it has {built}. Build it for plain" in messages(path, gpu)[0]
            assert audit(path, Demands(gpus=(gpu,))).failed_gpus == [gpu.partition(":")[0]]


@pytest.mark.parametrize(("major", "failing"), [(6, ["gfx1152"]), (7, [])])
def test_generic_code_needs_a_runtime_that_knows_the_gpu_for_a_member(tmp_path, major, failing):
    runtime = build(tmp_path / f"rocm/libamdhip64.so.{major}")
    library = build(tmp_path / "liba.so", needs=[runtime], sections=fat("gfx11-generic"))
    assert audit(library, Demands(gpus=("gfx1151", "gfx1152"))).failed_gpus == failing


def test_the_modes_that_were_typed_are_kept_for_each_target():
    typed = ["native,GFX90A:xnack+;MI210", "gfx9-4-generic:xnack-:sramecc+ gfx1100"]
    assert targets.with_modes("gfx90a", typed) == ("gfx90a:xnack+", "gfx90a")
    assert targets.with_modes("gfx950", typed) == ("gfx950:sramecc+:xnack-",)
    assert targets.with_modes("gfx908", typed) == ("gfx908",)
    turned_on = [*map(matching.with_xnack, ("gfx908", "gfx1100", "gfx1250"))]
    assert turned_on == ["gfx908:xnack+", "gfx1100", "gfx1250"]


@pytest.mark.parametrize(
    "names",
    [
        ("libk-gfx90a.so", "libk-gfx1100.so"),
        ("gfx90a/libk.so", "gfx110X/libk.so"),
        ("libk_cdna2.so", "libk_rdna3.so"),
        ("for-gfx90a/libk.gfx90a.so", "for-gfx90a/libk.gfx1100.so"),
    ],
)
def test_one_file_for_each_target_passes_and_excuses_no_other(tmp_path, names):
    for name, gfx in zip(names, ("gfx90a", "gfx1100"), strict=True):
        build(tmp_path / name, sections=fat(gfx))
    assert messages(tmp_path, "gfx90a", "gfx1100") == ("", "")
    assert "has no code for gfx942" in messages(tmp_path, "gfx942")[0]
    build(tmp_path / "libother-gfx90a.so", sections=fat("gfx90a"))
    problems, _ = messages(tmp_path, "gfx90a", "gfx1100")
    assert problems == "libother-gfx90a.so has no code for gfx1100; it has gfx90a."


def test_a_file_whose_name_promises_the_target_must_have_it(tmp_path):
    build(tmp_path / "libk-gfx90a.so", sections=fat("gfx1100"))
    build(tmp_path / "libk-gfx1100.so", sections=fat("gfx90a"))
    assert "libk-gfx90a.so has no code for gfx90a" in messages(tmp_path, "gfx90a")[0]


def test_a_program_for_all_targets_must_not_link_the_file_of_one(tmp_path):
    for gfx in ("gfx1100", "gfx90a"):
        library = build(tmp_path / f"libk-{gfx}.so", sections=fat(gfx))
        build(tmp_path / f"app-{gfx}", MAIN, needs=[library])
    assert not messages(tmp_path, "gfx1100")[0]
    build(tmp_path / "tool", MAIN, needs=[library])
    assert "libk-gfx90a.so has no code for gfx1100" in messages(tmp_path, "gfx1100")[0]


def test_a_kernel_that_only_traps_is_named_and_matches_no_pattern(tmp_path):
    code = {
        "gfx942": samples.gpu_functions(attention=[END], add=[END]),
        "gfx90a": samples.gpu_functions(attention=[TRAP], add=[END]),
    }
    path = build(tmp_path / "liba.so", sections={".hip_fatbin": samples.plain(code)})
    assert messages(path, "gfx942", kernels=("attention",)) == ("", "")
    named = f"{path} has 1 kernel that can only trap or do nothing on gfx90a: attention."
    assert messages(path, "gfx90a", kernels=("^a",)) == ("", named)
    assert "only traps or asserts: attention" in messages(path, "gfx90a", kernels=("att",))[0]
    (file,) = audit(path, Demands(gpus=(*code,))).as_json()["files"]
    assert file["trapping_kernels"] == {"gfx90a": ["attention"]}


def test_a_library_with_an_executable_stack_fails_and_a_program_does_not(tmp_path):
    flags = ["-Wl,-z,execstack"]
    build(tmp_path / "app", MAIN, sections=fat("gfx90a"), flags=flags)
    assert messages(tmp_path, "gfx90a") == ("", "")
    build(tmp_path / "libhelper.so", flags=flags)
    assert "libhelper.so asks for an executable stack" in messages(tmp_path, "gfx90a")[0]


def test_rocms_own_executable_stack_fails_unless_a_program_starts_with_it(tmp_path):
    hip = build(tmp_path / "libamdhip64.so.6", flags=["-Wl,-z,execstack"])
    library = build(tmp_path / "liba.so", needs=[hip], sections=fat("gfx90a"))
    assert "executable stack" in messages(tmp_path, "gfx90a")[0]
    build(tmp_path / "app", MAIN, needs=[library])
    problems, warnings = messages(tmp_path, "gfx90a")
    assert "executable stack" in warnings and not problems


def test_a_number_in_a_name_is_a_gpu_only_if_the_file_has_its_code(tmp_path):
    for number, gfx in (("1024", "gfx90a"), ("1200", "gfx1100"), ("1100", "gfx1100")):
        build(tmp_path / f"sizes/libfft_{number}.so", sections=fat(gfx))
    for number in ("90a", "1100"):
        build(tmp_path / f"targets/libk_{number}.so", sections=fat(f"gfx{number}"))
    assert "libfft_1024.so has no code for gfx1100" in messages(tmp_path / "sizes", "gfx1100")[0]
    assert messages(tmp_path / "targets", "gfx1100") == ("", "")
