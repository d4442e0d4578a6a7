"""What SuperBench's port plans for each release and checkout."""

import re
from pathlib import Path

import pytest

from tests.helpers.superbench_upstream import MICRO, copy_checkout
from tests.support import WORKSPACES, stand_in_rocm, write

CHECKOUT = WORKSPACES / "superbench-checkout"
SUITES = "audit gemm gpu-copy hipblaslt kernel-launch rccl stream unit"


def planned(cli, *flags):
    plan = cli.json("superbench.test", *flags, "--dry-run")
    suites = {cell["id"].split("/")[3] for cell in plan["cells"] if "steps" in cell}
    return suites, {step["name"].rpartition("/")[2]: step for step in plan["steps"]}


@pytest.mark.parametrize(
    ("release", "tag", "way", "engine"),
    [
        ("6.4", "rocm-6.4.4", "library", "386bd316"),
        ("7.0", "rocm-7.0.2", "client", "v2.10_rocm"),
        ("7.2", "release/rocm-rel-7.2", "standalone", "v2.10_rocm"),
    ],
)
def test_one_dockerfile_serves_each_release(cli, release, tag, way, engine):
    flags = "--rocm", release, "--gfx", "gfx90a,gfx942", "--sb-extra", "mlc,transformer-engine"
    suites, steps = planned(cli, *flags)
    assert suites == set(SUITES.split())
    dockerfile, args = Path(steps["image"]["dockerfile"]), steps["image"]["build_args"]
    assert dockerfile.name == "superbench.Dockerfile"
    assert {"BASE", *args} == set(re.findall(r"^ARG (\w+)", dockerfile.read_text(), re.M))
    refs = {name: value for name, value in args.items() if name.endswith("_REF")}
    assert list(refs.values()) == [tag, tag, "rocm-5.5.0", engine]
    assert (args["HIPBLASLT_WAY"], args["TARGETS"]) == (way, "gfx90a gfx942")
    assert ("<cassert>" in args["BANDWIDTH_EDITS"]) == (release != "6.4")
    assert "openmpi-bin" in args["PACKAGES"].split()
    assert "download-mlc_v3.12.tgz" in steps["image"]["needs"]
    assert "GPU_TARGETS=gfx90a gfx942" in steps["build rccl-tests"]["argv"]
    assert "-DAMDGPU_TARGETS=gfx90a;gfx942" in steps["build gpu_copy"]["before"][0]
    assert (steps["rccl"]["gpus"], steps["rccl"]["env"]["HSA_NO_SCRATCH_RECLAIM"]) == (2, "1")


def test_extras_are_left_out_unless_asked_for(cli):
    _, steps = planned(cli)
    assert "ENGINE_URL" not in steps["image"]["build_args"]
    assert not any("mlc" in name for name in steps)


def test_therock_brings_its_own_blas_benchmarks(cli):
    _, steps = planned(cli, "--rocm", "10.0")
    assert "HIPBLASLT_URL" not in steps["image"]["build_args"]
    assert "download therock-dist-linux-gfx94X-dcgpu-tests-10.0.0.tar.gz" in steps
    assert "projects/rccl-tests/src" in " ".join(steps["build rccl-tests"]["argv"])
    assert steps["gemm"]["env"]["LD_LIBRARY_PATH"].startswith("/opt/rocm/lib:/opt/rocm/lib/llvm/")
    assert any("unpack" in need for need in steps["gemm"]["needs"])
    _, steps = planned(cli, "--rocm", "10.0", "--gfx", "gfx942,gfx1100")
    assert "download therock-dist-linux-multiarch-tests-10.0.0.tar.gz" in steps


def test_debian_has_stream_and_rocblas_bench(cli):
    suites, steps = planned(cli, "--rocm", "6.4-debian")
    assert suites == {"audit", "gemm", "stream"}
    assert "--offload-arch=gfx1100" in steps["build stream"]["argv"]
    assert steps["image"]["build_args"]["PACKAGES"] == "librocblas4-bench"


def test_debians_newest_row_has_both_blas_benchmarks_in_one_layer(cli):
    plan = cli.json("superbench.test", "--rocm", "7.2-debian", "--dry-run")
    [layer] = [step for step in plan["steps"] if step["name"] == "superbench/7.2-debian/image"]
    assert layer["build_args"]["PACKAGES"] == "libhipblaslt1-bench librocblas5-bench"
    assert "github" not in str(plan["steps"])
    suites, steps = planned(cli, "--rocm", "7.2-debian")
    assert suites == {"audit", "gemm", "hipblaslt", "stream"}
    assert "/usr/libexec/rocm/libhipblaslt1-bench/hipblaslt-bench" in steps["hipblaslt f16"]["argv"]


@pytest.mark.parametrize("release", ["7.2", "7.2-debian"])
def test_no_timed_run_is_logged(cli, release):
    timed = [step for step in planned(cli, "--rocm", release)[1].values() if step.get("gpus")]
    assert timed
    assert not any("AMD_LOG_LEVEL" in step["env"] for step in timed)


def test_only_a_rehearsal_has_few_rounds_and_no_checks(cli, tmp_path):
    text = 'superbench: {enable: "gpu-copy-bw:mine", benchmarks: {"gpu-copy-bw:mine": }}'
    flags = "--rocm=7.2-debian", "--source", CHECKOUT, "--sb-config", write(tmp_path / "c", text)
    shortened = {
        "kernel-launch": "benchmarks.kernel-launch.parameters.num_steps=2",
        "gpu-copy": "benchmarks.gpu-copy-bw.parameters.check_data=null",
        "rccl": "benchmarks.rccl-bw.parameters.check=0",
        "config": "benchmarks.gpu-copy-bw:mine.parameters.num_loops=2",
        "hipblaslt f16": "-k 4096 -i 1 -j 1",
        "stream": "stream 0 1048576 unchecked",
    }
    for policy in ("virtual", "auto"):
        steps = planned(cli, *flags, "--gpu-policy", policy)[1]
        found = {
            name for name, words in shortened.items() if words in " ".join(steps[name]["argv"])
        }
        assert found == (shortened.keys() if policy == "virtual" else set())


@pytest.mark.parametrize("main", [False, True])
def test_a_gpu_stream_for_cuda_is_not_built(cli, tmp_path, main):
    tree = copy_checkout(tmp_path / "checkout", main=main)
    _, steps = planned(cli, "--source", tree, "--suite", "stream,hipblaslt")
    assert "build stream" in steps and "build gpu_stream" not in steps
    assert ("hipblaslt verify" in steps) != main  # Only v0.12.0 cannot read its output.


def test_a_gpu_stream_that_names_rocm_is_run(cli, tmp_path):
    tree = copy_checkout(tmp_path / "checkout")
    write(tree / MICRO / "gpu_stream.py", "register('gpu-stream', platform=Platform.ROCM)")
    _, steps = planned(cli, "--source", tree, "--suite", "stream")
    assert "build stream" not in steps
    assert "superbench.enable=gpu-stream" in steps["stream"]["argv"]


def test_git_requirements_are_cloned_as_steps(cli, tmp_path):
    tree = copy_checkout(tmp_path / "checkout")
    assert "clone v2.3.4 of pssh.git" in planned(cli, "--suite", "unit")[1]
    assert "clone v2.3.4 of pssh.git" in planned(cli, "--source", tree, "--suite", "unit")[1]
    text = """
        # 'old @ git+https://example.org/old.git@v1'
        install_requires = ['a @ git+https://example.org/a.git@v3 ; os_name=="posix"',
                            "b@git+https://example.org/b.git"]
    """
    write(tree / "setup.py", text)
    _, steps = planned(cli, "--source", tree, "--suite", "unit")
    clones = {name: step["url"] for name, step in steps.items() if name.startswith("clone")}
    assert clones == {
        "clone v3 of a.git": "https://example.org/a.git",
        "clone HEAD of b.git": "https://example.org/b.git",
    }


@pytest.mark.parametrize(
    ("release", "lacking"),
    [
        ("7.2-debian", set()),
        ("6.4-debian", {"hipblaslt", "rccl"}),
        ("5.7-debian", {"hipblaslt", "rccl"}),
    ],
)
def test_a_source_build_has_the_suites_that_debians_libraries_allow(cli, release, lacking):
    suites, steps = planned(cli, "--rocm", release, "--source", CHECKOUT)
    assert suites == set(SUITES.split()) - lacking
    packages = steps["source image"]["build_args"]["PACKAGES"].split()
    assert ("librccl-dev" in packages) == (not lacking)
    assert "amd-smi" in packages


def test_a_config_builds_what_it_enables_and_rocm_can_run(cli, tmp_path):
    text = """
        superbench:
          var: {mode: &on {enable: true}}
          benchmarks: {gpu-stream: *on, "gpu-copy-bw:perf": {<<: *on}, rccl-bw: {enable: false}}
    """
    config = write(tmp_path / "mine.yaml", text)
    _, steps = planned(cli, "--source", CHECKOUT, "--suite", "config", "--sb-config", config)
    assert [name for name in steps if name.startswith("build")] == [
        "build wheels",
        "build gpu_copy",
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: [", "is not YAML with"),
        ("superbench: {enable: [a, typo], benchmarks: {a: , b: }}", "enables 'typo'"),
        ("superbench: {enable: a, benchmarks: {a: {frameworks: null}}}", "Remove the key"),
        ("superbench: {benchmarks: {a: }}", "enables no benchmark"),
    ],
)
def test_a_bad_config_is_refused_before_any_build(cli, tmp_path, text, said):
    flags = "--suite", "config", "--sb-config", write(tmp_path / "mine.yaml", text), "--dry-run"
    assert said in cli("superbench.test", *flags, status=2).text


def test_extras_are_not_dropped_from_debians_image_in_silence(cli):
    plan = cli.json("superbench.image", "--rocm", "6.4-debian", "--sb-extra", "mlc", "--dry-run")
    assert "pass --ref" in plan["cells"][0]["reason"]


def test_another_projects_checkout_is_refused(cli):
    said = cli("superbench.test", "--source", WORKSPACES / "caffe2-today", "--dry-run", status=2)
    assert "top folder of a SuperBench checkout" in said.text


def test_offline_no_python_package_is_downloaded(cli, tmp_path):
    tree = copy_checkout(tmp_path / "checkout")
    write(tree / "setup.py", "# It takes nothing from git.")
    flags = "--rocm-path", stand_in_rocm(tmp_path / "rocm"), "--source", tree, "--suite", "unit"
    assert "once without --offline" in cli("superbench.test", *flags, "--offline", status=3).text
