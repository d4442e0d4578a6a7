"""What TensorFlow's port plans, for each era of checkout and each flag."""

import json
import re
import shutil
import sys

import pytest

from frameworks.tensorflow.checkout import USER_TOOLS
from rocmports.cli import invoke_adapter
from tests.support import REPOSITORY, WORKSPACES, commit, git, stand_in_gpus, stand_in_rocm, write

TENSORRT = "compiler/tf2tensorrt"


def checkout(folder, era):
    for name in ("tf", f"tf-{era}"):
        shutil.copytree(WORKSPACES / name, folder / era, dirs_exist_ok=True)
    return folder / era


@pytest.fixture
def dry(tmp_path, monkeypatch, capsys):
    """A task's plan, or with `status` its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROCMPORTS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("ROCMPORTS_SYSFS", str(tmp_path / "sys"))

    def plan(*argv, status=0):
        found = invoke_adapter.main([*map(str, argv), "--dry-run", "--json"])
        out, err = capsys.readouterr()
        assert found == status, err
        return err if status else json.loads(out)

    return plan


def step(plan, end):
    (found,) = (item for item in plan["steps"] if item["name"].endswith(end))
    return found


def flag(argv, name):
    (value,) = (word.partition("=")[2] for word in argv if word.startswith(f"{name}="))
    return value


def patterns(argv):
    return argv[argv.index("--") + 1 :]


def test_amds_rows_test_the_ref_and_take_the_library_from_the_wheel(dry):
    plan = dry("tf.test", "--rocm", "7.2")
    origins = {cell["id"].rpartition("/")[2]: cell["origin"] for cell in plan["cells"]}
    assert all("r2.20-rocm-enhanced" in origins[name] for name in ("cc", "py", "xla", "conv"))
    assert all(origins[name].startswith("prebuilt") for name in ("capi", "capi-gpu", "smoke"))
    argv = step(plan, "gfx942/cc")["argv"]
    assert {"--nocache_test_results", "--repo_env=TF_ROCM_AMDGPU_TARGETS=gfx942"} <= set(argv)
    assert (
        len(
            {
                flag(s["argv"], "--output_base")
                for s in plan["steps"]
                if "--batch" in s.get("argv", ())
            }
        )
        == 1
    )
    assert "@local_xla//xla/..." in step(plan, "gfx942/xla")["argv"]


@pytest.mark.parametrize("argv", [("run",), ("tf.test", "--gfx=gfx1100")])
def test_a_card_that_the_wheel_for_debian_ignores_costs_nothing(dry, argv):
    plan = dry(*argv, "--rocm", "6.4-debian")
    reasons = {cell["id"]: cell["reason"] for cell in plan["cells"] if cell["id"].startswith("tf/")}
    assert "cannot use gfx1100; pass --gfx gfx90a" in reasons["tf/6.4-debian/gfx1100/capi"]
    assert all(re.search("--source|--gfx gfx90a", reason) for reason in reasons.values())
    assert not [item for item in plan["steps"] if item["name"].startswith("tf/")]


def test_the_tarball_for_debian_is_tried_on_a_card_that_it_accepts(dry):
    plan = dry("tf.libtensorflow", "--rocm", "6.4-debian")
    suites = "libtensorflow", "capi", "capi-gpu"
    assert [cell["id"] for cell in plan["cells"]] == [f"tf/6.4-debian/gfx90a/{s}" for s in suites]
    assert all("a stand-in for RCCL" in cell["origin"] for cell in plan["cells"])
    assert step(plan, "emulator for wave64")
    plan = dry("tf.libtensorflow", "--rocm", "6.4-debian", "--self-contained")
    assert all("the system's clang" in cell["reason"] for cell in plan["cells"])


@pytest.mark.parametrize("flags", [("--rocm=6.4",), ("--rocm=6.4-debian", "--image=mine")])
def test_only_debians_own_image_gets_the_wheel_with_the_stand_in(dry, flags):
    plan = dry("tf.test", "--suite=capi-gpu", "--gfx=gfx90a", *flags)
    assert "2.14" not in str(plan) and "emulator" not in str(plan["steps"])


def test_a_wheel_never_gives_the_source_suites(dry):
    plan = dry("tf.test", "--prebuilt", "--suite", "cc,py,xla")
    assert [cell["outcome"] for cell in plan["cells"]] == ["unsupported"] * 3


@pytest.mark.parametrize(
    ("era", "configs", "xla", "excluded"),
    [
        ("classic", ["opt", "rocm"], [], ["compiler", "contrib", "lite"]),
        (
            "clang",
            ["rocm"],
            ["@local_xla//xla/..."],
            [TENSORRT, "lite", "python/integration_testing"],
        ),
        ("pywrap", ["rocm_clang_official"], ["@local_xla//xla/..."], [TENSORRT, "lite"]),
        ("newest", ["rocm_clang_hermetic"], ["@xla//xla/..."], ["lite"]),
    ],
)
def test_the_checkout_decides(dry, tmp_path, era, configs, xla, excluded):
    plan = dry("tf.test", "--rocm", "6.4-debian", "--source", checkout(tmp_path, era))
    argv = step(plan, "gfx1100/cc")["argv"]
    assert [w[9:] for w in argv if w.startswith("--config=")] == [*configs, "rocm_ports"]
    assert patterns(argv) == ["//tensorflow/...", *(f"-//tensorflow/{n}/..." for n in excluded)]
    assert [p for p in patterns(step(plan, "gfx1100/xla")["argv"]) if p[0] == "@"] == xla
    assert any(s["name"].endswith("configure") for s in plan["steps"]) == (era == "classic")


def test_a_config_outside_the_bazelrc_is_found_and_none_is_refused(dry, tmp_path):
    tree = checkout(tmp_path, "newest")
    (tree / "tensorflow.bazelrc").unlink()
    argv = "tf.test", "--source", tree, "--suite", "multi-gpu"
    assert "TF_NEED_ROCM=1" in dry(*argv)["cells"][0]["reason"]
    write(
        tree / USER_TOOLS,
        "build:rocm_x --repo_env=TF_NEED_ROCM=1\ntest:nonpip_multi_gpu -- \\\n//a:b",
    )
    found = step(dry(*argv), "gfx942/multi-gpu")
    assert {f"--bazelrc={USER_TOOLS}", "--config=rocm_x", "--local_test_jobs=1"} <= {*found["argv"]}
    assert (patterns(found["argv"]), found["gpus"]) == (["//a:b"], 2)


def test_flags_reach_bazel(dry, tmp_path):
    plan = dry(
        *("tf.test", "--source", checkout(tmp_path, "clang"), "--suite", "cc", "--jobs", "1"),
        *("--tags", "no_oss,-slow", "--target", "-//tensorflow/core/...", "--filter", "A.*"),
        *("--repeat", "3", "--retries", "2", "--bazel-arg=--copt=-O1", "--env", "A=b c"),
        *("--remote-cache", "grpc://me:sesame@cache.invalid"),
    )
    found = step(plan, "gfx942/cc")
    argv, tags = found["argv"], flag(found["argv"], "--test_tag_filters").split(",")
    assert {"gpu", "no_oss", "-slow", "-no_gpu"} <= set(tags) and "-no_oss" not in tags
    assert (patterns(argv)[0], argv[-1]) == ("//tensorflow/...", "-//tensorflow/core/...")
    assert {"--test_filter=A.*", "--runs_per_test=3", "--flaky_test_attempts=3"} <= set(argv)
    assert {"--copt=-O1", "--test_env=A", "--jobs=1"} <= set(argv) and found["env"]["A"] == "***"
    assert "sesame" not in json.dumps(plan)


def test_test_jobs_are_gpus_times_slots(dry, tmp_path, monkeypatch):
    for name, value in stand_in_gpus(tmp_path, "gfx942", "gfx942", "gfx942").items():
        monkeypatch.setenv(name, str(value))
    tree = checkout(tmp_path, "clang")
    argv = "tf.test", "--source", tree, "--suite", "cc", "--tests-per-gpu", "2", "--jobs", "64"
    found = step(dry(*argv), "gfx942/cc")
    assert (found["gpus"], flag(found["argv"], "--local_test_jobs")) == (3, "6")
    shutil.rmtree(tree / "tensorflow/tools/ci_build")  # Then nothing spreads them.
    found = step(dry(*argv), "gfx942/cc")
    assert (found["gpus"], flag(found["argv"], "--local_test_jobs")) == (1, "2")


def test_on_the_host_suites_take_turns_at_the_slots_of_the_spreader(dry, tmp_path):
    argv = "tf.test", "--source", checkout(tmp_path, "clang"), "--suite", "cc"
    on_host = dry(*argv, "--rocm-path", stand_in_rocm(tmp_path / "rocm"))
    assert step(on_host, "gfx942/cc")["argv"][:3] == ["flock", "--close", "/var/lock"]
    assert "flock" not in step(dry(*argv), "gfx942/cc")["argv"]


def test_the_plan_is_that_of_the_patched_checkout(dry, tmp_path):
    before, after = checkout(tmp_path / "old", "classic"), checkout(tmp_path / "new", "clang")
    git(commit(before), "--work-tree", after, "add", "--all")
    patch = write(tmp_path / "upgrade.patch")
    git(before, "diff", "--cached", "--find-renames", f"--output={patch}")
    git(before, "reset", "--quiet")

    def flags(*source):
        argv = step(dry("tf.test", "--suite=cc", "--rocm=6.4-debian", *source), "/cc")["argv"]
        return [word for word in argv if "/cache/" not in word]

    assert flags("--source", before, "--patch", patch) == flags("--source", after)
    assert flags("--source", before) != flags("--source", after)
    assert not git(before, "status", "--porcelain")


@pytest.mark.parametrize(
    ("era", "rule"),
    [("classic", ":libtensorflow"), ("clang", ":clib"), ("pywrap", "pip_package:wheel")],
)
def test_the_librarys_route_follows_the_checkout(dry, tmp_path, era, rule):
    flags = "--rocm", "6.4-debian", "--source", checkout(tmp_path, era)
    plan = dry("tf.libtensorflow", *flags)
    wanted = [
        p for s in plan["steps"] if "--nobuild" in s.get("argv", ()) for p in patterns(s["argv"])
    ]
    assert any(label.endswith(rule) for label in wanted)
    assert any(label.endswith("_jni") for label in wanted) == (era == "classic")


def test_amds_settings_change_how_tests_run_and_not_what_is_built(dry):
    plan = dry("tf.test", "--suite", "cc")
    build, test = (set(step(plan, end)["argv"]) for end in ("build cc", "gfx942/cc"))
    assert "--dynamic_mode=off" in build & test
    assert {"--test_sharding_strategy=disabled", "--test_env=TF_ENABLE_ONEDNN_OPTS=0"} < test
    assert "--test_env=HSA_TOOLS_LIB=libroctracer64.so" in test
    assert "--test_env=OPENBLAS_CORETYPE=Haswell" in test
    assert {"--test_env=AMD_LOG_LEVEL", "--test_env=AMD_LOG_LEVEL_FILE"} < test
    assert not [word for word in test if word.startswith(("--flaky", "--action_env"))]


@pytest.mark.parametrize(
    ("release", "compiler"), [("6.4", "/usr/lib/llvm-18/bin/clang"), ("6.4-debian", None)]
)
def test_the_cpus_build_gets_clangs_flags_only_with_clang(dry, tmp_path, release, compiler):
    plan = dry(
        "tf.test", "--suite=cc-cpu", "--rocm", release, "--source", checkout(tmp_path, "clang")
    )
    found = step(plan, f"{release}/cc-cpu")
    assert found["env"].get("CC") == compiler
    assert ("--copt=-Wno-gnu-offsetof-extensions" in found["argv"]) == bool(compiler)


def test_upstreams_exclusions_reach_gtest_alone_and_can_be_turned_off(dry, tmp_path):
    def filters(suite, *flags):
        plan = dry("tf.test", "--source", checkout(tmp_path, "pywrap"), "--suite", suite, *flags)
        argv = step(plan, f"gfx942/{suite}")["argv"]
        return [word for word in argv if "GTEST_FILTER" in word or word.startswith("-@")]

    listed = "Toy.Unsound:Toy.Unsteady*"
    assert filters("cc") == [f"--test_env=GTEST_FILTER=-{listed}"]
    assert filters("cc", "--filter=A.*-A.B") == [f"--test_env=GTEST_FILTER=A.*-A.B:{listed}"]
    assert filters("xla")[1:] == ["-@local_xla//xla:requires-gpu-amd"]
    assert filters("py") == filters("xla", "--no-upstream-exclusions") == []
    assert filters("cc", "--test", "//tensorflow/core/util:autotune_test_gpu::Toy.Unsound") == []


def test_a_suite_of_rules_loads_nothing_that_amds_script_excludes(dry, tmp_path):
    tree = checkout(tmp_path, "clang")
    script = "bazel test -- //tensorflow/... -//tensorflow/lite/... -//tensorflow/core:removed"
    write(tree / "tensorflow/tools/ci_build/linux/rocm/run_gpu_single.sh", script)
    assert patterns(
        step(dry("tf.test", "--source", tree, "--suite=conv"), "analyse conv")["argv"]
    ) == [
        "//tensorflow/core/kernels:conv_ops_test_gpu",
        "//tensorflow/python/kernel_tests/nn_ops:conv_ops_test_gpu",
    ]


def test_bazelisk_follows_the_mirror_and_no_credentials_are_written(dry):
    mirror = "--mirror=https://releases.bazel.build=http://127.0.0.1:1/bazel/"
    env = step(dry("tf.test", "--suite=cc", mirror), "analyse cc")["env"]
    assert env["BAZELISK_FORMAT_URL"] == "http://127.0.0.1:1/bazel/%v/release/bazel-%v-%o-%m%e"
    plan = dry("tf.test", "--suite=cc", mirror.replace("//127", "//me:secret@127"))
    assert not [word for word in step(plan, "analyse cc")["argv"] if "downloader" in word]


def test_debians_rows_have_the_libraries_or_say_so(dry, tmp_path):
    flags = "tf.test", "--wheel", write(tmp_path / "a.whl"), "--suite", "capi-gpu,smoke-gpu"
    assert all("no MIOpen" in cell["reason"] for cell in dry(*flags, "--rocm=5.7-debian")["cells"])
    assert "no MIOpen" in dry(*flags, "--rocm=5.7-debian", "--gpu-policy=required", status=3)
    layer = step(dry(*flags, "--rocm=7.2-debian"), "rocm/7.2-debian/maths image")
    assert {"libmiopen-dev", "librccl-dev"} < {*layer["build_args"]["PACKAGES"].split()}


@pytest.mark.parametrize("release", ["7.2", "7.2-debian"])
def test_the_ports_share_one_layer_of_maths_libraries(dry, release):
    plans = [dry(f"{port}.image", "--rocm", release, "--ref=main") for port in ("tf", "caffe2")]
    layers = [
        [item for item in plan["steps"] if "miopen" in str(item.get("build_args"))]
        for plan in plans
    ]
    assert layers[0] == layers[1] and len(layers[0]) == 1
    assert dry("tf.test", "--rocm=7.2-debian")["steps"] == []


def test_one_named_test_is_all_that_runs(dry, tmp_path):
    tree = checkout(tmp_path, "clang")
    plan = dry("tf.test", "--source", tree, "--suite", "xla", "--test", "@xla//xla:gpu::Toy.Case")
    argv = step(plan, "gfx942/xla")["argv"]
    assert (patterns(argv), flag(argv, "--test_filter")) == (["@local_xla//xla:gpu"], "Toy.Case")


def test_a_known_bad_pair_needs_insisting(dry, tmp_path):
    argv = "tf.test", "--source", checkout(tmp_path, "classic"), "--suite", "cc"
    assert "2.4 is too old for ROCm 7.2" in dry(*argv)["cells"][0]["reason"]
    assert dry(*argv, "--insist")["steps"]
    argv = "tf.test", "--rocm", "7.0", "--ref", "r2.17-rocm-enhanced", "--suite", "cc"
    cells = dry(*argv, "--gfx", "gfx942,gfx950")["cells"]
    assert [cell.get("outcome") for cell in cells] == [None, "unsupported"]


def test_xlas_own_tree_plans_one_suite_as_its_scripts_run_it(dry):
    plan = dry("tf.test", "--source", WORKSPACES / "xla")
    reasons = {cell["id"].rpartition("/")[2]: cell.get("reason") for cell in plan["cells"]}
    assert [name for name, reason in reasons.items() if not reason] == ["xla"]
    assert "can run only the suite xla" in reasons["cc"]
    argv = step(plan, "gfx942/xla")["argv"]
    tags = "-requires-gpu-intel,-requires-gpu-nvidia,gpu,-multi_gpu,requires-gpu-amd,-no_oss"
    assert flag(argv, "--test_tag_filters") == tags
    assert flag(argv, "--run_under") == "//build_tools/ci:parallel_gpu_execute"
    assert patterns(argv) == ["//xla/...", "-//xla:iota_test_amdgpu_any"]
    assert "--test_env=GTEST_FILTER=-Toy.Numa" in argv and "--dynamic_mode=off" not in argv


def test_a_card_that_the_checkout_ignores_needs_insisting(dry):
    argv = "tf.test", "--source", WORKSPACES / "xla", "--suite=xla", "--gfx=gfx908"
    plan = dry(*argv)
    assert "ignores gfx908; it accepts gfx90a," in plan["cells"][0]["reason"]
    assert plan["steps"] == [] and dry(*argv, "--insist")["steps"]
    assert "ignores gfx908" in dry(*argv, "--gpu-policy=required", status=3)


def test_xlas_own_spreader_for_rocm_comes_first(dry, tmp_path):
    tree = shutil.copytree(WORKSPACES / "xla", tmp_path / "xla")
    write(tree / "build_tools/rocm/BUILD", 'sh_binary(\n    name = "parallel_gpu_execute",\n)')
    argv = step(dry("tf.test", "--source", tree, "--suite=xla"), "gfx942/xla")["argv"]
    assert flag(argv, "--run_under") == "//build_tools/rocm:parallel_gpu_execute"


def test_a_folder_that_the_checkout_no_longer_excludes_is_tested(dry, tmp_path):
    tree = checkout(tmp_path, "clang")
    write(tree / USER_TOOLS, "test:pycpp -- //tensorflow/... -//tensorflow/core/...")
    argv = step(dry("tf.test", "--source", tree, "--suite=cc"), "gfx942/cc")["argv"]
    assert patterns(argv) == ["//tensorflow/...", "-//tensorflow/core/..."]


def test_therocks_libraries_are_on_bazels_path_and_no_test_is_intels(dry):
    found = step(dry("tf.test", "--rocm=7.14", "--suite=xla"), "gfx942/xla")
    assert {"/opt/rocm/lib", "/opt/rocm/lib/llvm/lib"} < {
        *found["env"]["LD_LIBRARY_PATH"].split(":")
    }
    assert "-requires-gpu-intel" in flag(found["argv"], "--test_tag_filters").split(",")


def test_only_a_whole_suite_has_a_need_of_disk(dry):
    def needs(*flags):
        steps = dry("tf.test", "--suite=xla,cc-cpu", *flags)["steps"]
        return [item["name"] for item in steps if "disk_gib" in item]

    assert needs() == ["tf/7.2/build xla", "tf/7.2/cc-cpu"]
    assert needs("--target=-//a:b") == needs("--tags=-slow") == needs()
    assert needs("--target=//a:b") == needs("--test=//a:b") == []


def test_the_cpus_library_needs_no_rocm(dry, tmp_path):
    plan = dry("tf.libtensorflow", "--source", checkout(tmp_path, "clang"))
    assert not [item for item in plan["steps"] if item["name"].startswith("rocm/")]
    assert step(plan, "write lib_package/libtensorflow-cpu-linux-x86_64.tar.gz")
    assert step(plan, "build libtensorflow for the CPU")["env"]["TF_NEED_ROCM"] == "0"


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["tf.test", "--source", "."], "not a checkout of TensorFlow"),
        (["tf.test", "--target", "core"], "not a Bazel pattern"),
        (["tf.test", "--bazel-arg=--test_tag_filters=a"], "Use --tags"),
        (["tf.test", "--wheel", ".", "--ref", "main"], "--wheel builds nothing"),
        (["tf.libtensorflow", "--self-contained"], "Pass --rocm"),
    ],
)
def test_bad_input(dry, argv, said):
    assert said in dry(*argv, status=2)


def test_macos_is_refused(dry, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "macOS" in dry("tf.libtensorflow", "--rocm", status=2)
    assert "macOS" in dry("tf.wheel", status=2)


def test_bare_rocm_takes_help(cli):
    assert "--self-contained" in cli("tf.libtensorflow", "--rocm", "--help").stdout


@pytest.mark.parametrize("script", ["run_cc_core", "run_py3_core", "run_xla"])
def test_a_suites_script_with_no_gpu_stops_before_building(cli, tmp_path, script):
    cli.cwd, cli.env["ROCMPORTS_SYSFS"] = checkout(tmp_path, "clang") / "tensorflow/core", tmp_path
    done = cli(program=[REPOSITORY / f"ci/{script}.sh"], status=3)
    assert "GPU" in done.stderr
    assert not (tmp_path / "cache/builds").exists() and not (cli.cwd / "runs").exists()


def test_scripts_find_the_checkout_from_within(cli, tmp_path):
    tree = checkout(tmp_path, "clang")
    cli.cwd = tree / "tensorflow/core"
    for kind, suite in (("rocm", "libtensorflow"), ("cpu", "libtensorflow-cpu")):
        script = [REPOSITORY / f"ci/libtensorflow_{kind}.sh"]
        (cell,) = cli.json("--dry-run", program=script)["cells"]
        assert (cell["id"], cell["origin"]) == (f"tf/7.2/gfx942/{suite}", f"source: {tree}")


def test_scripts_find_xlas_own_tree_too(cli, tmp_path):
    tree = shutil.copytree(WORKSPACES / "xla", tmp_path / "own")
    cli.cwd = tree / "xla"
    (cell,) = cli.json("--dry-run", program=[REPOSITORY / "ci/run_xla.sh"])["cells"]
    assert cell["origin"] == f"source: {tree}"


def test_a_workspace_that_is_no_checkout_is_never_swapped_for_amds_source(cli, tmp_path):
    cli.env["WORKSPACE"], cli.program = tmp_path, [REPOSITORY / "ci/libtensorflow_rocm.sh"]
    assert "is not a checkout" in cli("--dry-run", status=2).stderr
    assert cli.json("--dry-run", "--prebuilt")["cells"][0]["origin"].startswith("prebuilt")
    cli.cwd = checkout(tmp_path, "clang")
    assert cli.json("--dry-run")["cells"][0]["origin"] == f"source: {cli.cwd}"
