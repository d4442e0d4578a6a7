"""What a port's audit and its packing know beside the files: the source, flags and release."""

import json
import shutil
from pathlib import Path
from textwrap import dedent

import pytest

from rocmports.archive.extract import extract
from tests.helpers import bundle_samples as samples
from tests.helpers.bundle_samples import build, fat
from tests.helpers.yaml_ports import cases, with_port
from tests.support import commit, outcomes, write

GFX = "--gfx=gfx90a"
MAIN = "int main(void) {}"
COMPILE = "[cc, -shared, k.c, -o, libk.so]"


def with_kernel(cli, port, *targets):
    """Give the port a k.c, which cc compiles to an object with GPU code."""
    code = ",".join(map(str, samples.plain(targets or ["gfx90a"], align=8, size=8)))
    source = f'asm(".section .hip_fatbin,\\"a\\"; .byte {code}; .text");'
    return with_port(cli, port, **{"k.c": source, "main.c": MAIN})


def audited(cli, *flags, status=0):
    return cli.cells("mine.test", "--suite=audit", *(flags or [GFX]), status=status)["audit"]


@pytest.mark.parametrize(
    "port",
    [
        "build: {run: [['true']]}",
        "build: {run: [[cc, main.c, -o, app]]}",
        "build: {run: [[cp, old/libk.so, libnew.so]]}",
        "build: {run: [[cp, '{source}/old/libk.so', libnew.so]]}\naudit: {files: [libnew.so]}",
    ],
)
def test_a_binary_that_was_checked_in_is_no_evidence(cli, port):
    build(with_kernel(cli, port).cwd / "old/libk.so", sections=fat("gfx90a"))
    commit(cli.cwd)
    assert "the build made no GPU code" in audited(cli, status=1)["reason"]


def test_a_checked_in_binary_neither_fails_a_build_nor_gives_it_kernels(cli):
    with_kernel(cli, f"build: {{run: [{COMPILE}]}}\naudit: {{kernels: [matmul, old]}}")
    for name, gfx in (("libold.so", "gfx90a"), ("libolder.so", "gfx906")):
        build(cli.cwd / name, sections={".hip_fatbin": samples.plain([gfx], kernel="old")})
    found = cases(audited(cli, status=1))
    assert [name for name, outcome in found.items() if outcome == "failed"] == ["kernel old"]


def test_a_binary_that_the_build_makes_again_counts(cli):
    with_kernel(cli, f"build: {{run: [{COMPILE}]}}")
    cli("-shared", "k.c", "-o", "libk.so", program=["cc"])
    commit(cli.cwd)
    assert audited(cli)["outcome"] == "passed"


def test_a_build_with_nothing_to_do_is_judged_by_its_files_for_each_target(cli):
    commit(with_port(cli, "build: {run: [['true']]}").cwd)
    for gfx in ("gfx1100", "gfx90a"):
        build(cli.cwd / f"libk-{gfx}.so", sections=fat(gfx))
    cells = cli.json("mine.test", "--gfx=gfx1100,gfx90a")["cells"]
    assert [cell["outcome"] for cell in cells] == ["passed", "passed"]
    assert "the audit checks these existing files" in cells[0]["cases"][0]["message"]


def test_a_port_is_audited_in_the_mode_that_was_asked_for(cli):
    with_kernel(cli, f"build: {{run: [{COMPILE}]}}", "gfx90a:xnack+")
    assert "gfx90a with xnack off" in audited(cli, status=1)["reason"]
    assert audited(cli, "--gfx=gfx90a:xnack+")["outcome"] == "passed"
    assert audited(cli, GFX, "--env=HSA_XNACK=1")["outcome"] == "passed"
    for mode, switch in (("+", 0), ("-", 1)):
        flags = f"--gfx=gfx90a:xnack{mode}", f"--env=HSA_XNACK={switch}"
        assert f"contradicts HSA_XNACK={switch}" in cli("mine.test", *flags, status=2).text


def test_a_build_for_this_processor_is_a_warning_of_the_run(cli):
    with_kernel(cli, "build: {run: [[cc, -march=native, -shared, k.c, -o, libk.so]]}")
    assert "the build compiles with -march=native" in cli("mine.test", GFX).text


def test_what_only_the_release_lacks_is_unsupported(cli, top, tmp_path):
    def run(program, status):
        port = f"bundle: {{programs: ['{program}']}}"
        words = "mine.test", "--suite=audit,bundle", "--gfx=gfx942", "--rocm-path", top / "rocm"
        return with_port(cli, port).cells(*words, status=status)

    cells = run(top / "build/app", 1)  # No suite ran.
    assert outcomes(cells) == {"audit": "unsupported", "bundle": "unsupported"}
    for cell in cells.values():
        assert "librocblas.so.4.4.60404 has no code for gfx942; it has gfx90a" in cell["reason"]
        assert "Build it" not in cell["reason"]

    blas = top / "rocm/lib/librocblas.so.4"
    lacking = build(tmp_path / "app", MAIN, needs=[blas], sections=fat("gfx90a"))
    assert outcomes(run(lacking, 1)) == {"audit": "failed", "bundle": "failed"}


def test_a_lack_in_the_programs_own_rocblas_is_its_failure(cli, top, tmp_path):
    blas = build(tmp_path / "own/librocblas.so.4", sections=fat("gfx90a"))
    samples.tensile(tmp_path / "own/rocblas/library", "gfx90a")
    rpath = ["-Wl,--disable-new-dtags,-rpath,$ORIGIN"]
    app = build(tmp_path / "own/app", MAIN, needs=[blas], flags=rpath)
    words = "bundle.make", app, "--gfx=gfx942", "--rocm-path", top / "rocm"
    assert outcomes(cli.cells(*words, status=1)) == {"bundle": "failed"}


def test_a_hip_runtime_of_another_major_version_fails(cli, top, tmp_path):
    said = "is the HIP runtime of another ROCm than 7.2.4"
    rocm = shutil.copytree(top / "rocm", tmp_path / "six", symlinks=True)
    app = build(tmp_path / "app", MAIN, needs=[rocm / "lib/libamdhip64.so.6"])
    make = "bundle.make", app, GFX, "--rocm-path", rocm
    extract(Path(cli.json(*make)["archives"][0]["path"]), tmp_path / "unpacked")
    (manifest,) = tmp_path.glob("unpacked/*/manifest.json")
    cli("bundle.audit", manifest.parent)
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"rocm_version": "7.2.4"}))
    assert said in cli("bundle.audit", manifest.parent, status=1).stdout

    write(rocm / ".info/version", "7.2.4")
    assert said in cli.cells(*make, status=1)["bundle"]["reason"]

    link = f"[cc, -shared, k.c, '-Wl,--no-as-needed', {rocm}/lib/libamdhip64.so.6, -o, libk.so]"
    assert said in audited(with_kernel(cli, f"build: {{run: [{link}]}}"), status=1)["reason"]


def test_a_missing_library_of_rocms_is_named_by_the_audit_and_the_bundle(cli):
    port = """
        build:
          run:
            - [cc, -shared, main.c, "-Wl,-soname,librocfft.so.0", -o, fft.so]
            - [cc, k.c, main.c, "-Wl,--no-as-needed", ./fft.so, -o, app]
        audit: {files: [app]}
        bundle: {programs: [app]}
    """
    remedy = f"Install rocFFT in {with_kernel(cli, dedent(port)).env['ROCMPORTS_ROCM_PATH']}."
    assert remedy in str(audited(cli, status=1)["cases"])
    assert remedy in cli.cells("mine.bundle", GFX, status=1)["bundle"]["reason"]
