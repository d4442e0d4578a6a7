"""Real Bazel and hipcc on the workspaces of tests/workspaces/tf*. The GPUs are emulated."""

import hashlib
import json
import re
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest

from frameworks.tensorflow import events
from rocmports.system import files
from tests.support import (
    REPOSITORY,
    WORKSPACES,
    Cli,
    Server,
    commit,
    git,
    outcomes,
    write,
)

CALM = "--target=-//tensorflow/troubled/..."
EXCLUDED = "//tensorflow/python/integration_testing/..."
GOOD = {
    "//tensorflow/core:good::Toy.A": "passed",
    "//tensorflow/core:good::Toy.B": "skipped",
    **{f"//tensorflow/core:sharded::Toy.{name}": "passed" for name in "ABC"},
}


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tf")
    yield folder
    files.remove(folder)


def inside(top, era):
    """The command, run in a committed checkout of that era."""
    for name in ("tf", f"tf-{era}"):
        shutil.copytree(WORKSPACES / name, top / era, dirs_exist_ok=True)
    settings = {"CACHE_DIR": top / "cache", "ROCM": "6.4-debian", "SOURCE": top / era}
    env = {f"ROCMPORTS_{name}": value for name, value in settings.items()}
    return Cli(commit(top / era), ROCMPORTS_SYSFS=top / "no GPUs", **env)


@pytest.fixture(scope="module")
def classic(top):
    return inside(top, "classic")


@pytest.fixture(scope="module")
def clang(top):
    return inside(top, "clang")


@pytest.fixture(scope="module")
def pywrap(top):
    return inside(top, "pywrap")


@pytest.fixture(scope="module")
def newest(top):
    return inside(top, "newest")


def emulated(cli):
    return Cli(cli.cwd, **cli.env, ROCMPORTS_GPU_POLICY="emulated")


def cases(cell):
    return {case["name"]: case["outcome"] for case in cell["cases"]}


def passing(package, *names):
    return {f"{package}:{name}::Toy.Case": "passed" for name in names}


def sums(target):
    return {f"{target}::Toy.Right": "passed", f"{target}::Toy.Wrong": "failed"}


def links(cli, archive):
    """Whether a C program links the tarball's library, and runs."""
    folder = cli.cwd.with_name(f"unpacked-{cli.cwd.name}")
    main = '#include <stdio.h>\n#include "tensorflow/c/c_api.h"\n'
    main += "int main() { puts(TF_Version()); return !TF_Message(); }"
    write(folder / "main.c", main)
    subprocess.run(["tar", "-xf", archive], cwd=folder, check=True)
    script = "cc main.c -Iinclude -Llib -ltensorflow && LD_LIBRARY_PATH=lib ./a.out"
    argv = "tf.exec", f"--mount={folder}:/try", "--workdir=/try", "--", "sh", "-c", script
    return cli(*argv).stdout == "toy\n"


@pytest.mark.extended
def test_each_suite_runs_exactly_its_tests_and_tells_every_verdict(clang):
    found = emulated(clang).json(
        *("tf.test", "--suite", "cc,py,xla,conv,multi-gpu", "--retries", "1"),
        "--bazel-arg=--test_timeout=300,300,300,2",
        status=1,
    )
    cells = {cell["id"].rpartition("/")[2]: cell for cell in found["cells"]}
    computing = "cc", "py", "xla"
    assert outcomes(cells) == dict.fromkeys(cells, "emulated") | dict.fromkeys(computing, "failed")
    for cell in map(cells.get, computing):
        (wrong,) = (case for case in cell["cases"] if case["name"].endswith("Toy.Wrong"))
        assert wrong["message"].startswith("4950 is not 5050")
        assert cell["gpu_kind"] == "emulated" and "runtime launched" in cell["gpu_evidence"]
    assert cases(cells["cc"]) == {
        **GOOD,
        **passing("//tensorflow/core", "tagged_rocm-only", "tagged_rocm_multi_gpu"),
        **passing("//tensorflow/core/kernels", "conv_ops_test_gpu"),
        **passing("//tensorflow/compiler/jit", "jit"),  # It has NVIDIA's tag, and is not in xla.
        EXCLUDED: "skipped",
        **sums("//tensorflow/troubled:sums"),
        "//tensorflow/troubled:fails::Toy.A": "passed",
        "//tensorflow/troubled:fails::Toy.B": "failed",
        "//tensorflow/troubled:flakes::Toy.A": "passed",
        "//tensorflow/troubled:flakes::Toy.B": "flaky",
        "//tensorflow/troubled:traces::Toy.A": "infra",
        "//tensorflow/troubled:traces::Toy.B": "passed",
        **{f"//tensorflow/troubled:{name}": "failed" for name in ("hangs", "crashes", "broken")},
    }
    said = {case["name"].rpartition(":")[2]: case["message"] for case in cells["cc"]["cases"]}
    assert said["hangs"].startswith("timed out") and said["broken"].startswith("failed to build")
    (log,) = Path(found["run_dir"]).glob("steps/*/" + said["crashes"].rpartition("Log: ")[2])
    assert "The toy crashed." in log.read_text()
    python, conv = (
        "//tensorflow/python",
        "//tensorflow/python/kernel_tests/nn_ops:conv_ops_test_gpu",
    )
    mirrored = f"{python}/distribute:mirrored_strategy_test"
    assert cases(cells["py"]) == {
        **dict.fromkeys((f"{python}:good", conv, f"{mirrored}_gpu"), "passed"),
        **sums("//tensorflow/troubled:py_sums"),
        EXCLUDED: "skipped",
    }
    assert set(cases(cells["multi-gpu"])) == {f"{mirrored}_2gpu"}
    assert cases(cells["xla"]) == passing("@xla//xla", "gpu", "requires-gpu-amd") | sums(
        "@xla//xla:sums"
    )
    assert {conv, "kernel PadInputCustomKernelNHWC"} <= set(cases(cells["conv"]))
    assert git(clang.cwd, "status", "--porcelain") == ""


@pytest.mark.extended
def test_an_edit_recompiles_only_its_file_and_with_no_gpu_nothing_is_run(clang):
    def compiled():
        flags = "--target=//tensorflow/core/...", "--bazel-arg=--subcommands"
        cell = clang.cells("tf.test", "--suite", "cc", *flags, status=1)["cc"]
        assert (cell["outcome"], cell["cases"]) == ("not-run", [])
        (log,) = clang.record()["folder"].glob("logs/*build-cc.log")
        return re.findall(
            r"SUBCOMMAND.*?action '(?:Compiling|Executing genrule) ([^']+)", log.read_text()
        )

    compiled()
    write(clang.cwd / "tensorflow/core/good.c", "int good = 2;")
    assert compiled() == ["tensorflow/core/good.c"]
    assert git(clang.cwd, "status", "--porcelain") == " M tensorflow/core/good.c\n"


@pytest.mark.extended
def test_results_are_never_cached_and_the_cpu_is_no_gpu(clang, top):
    argv = "tf.test", "--suite=cc", "--test", "//tensorflow/core:sharded::Toy.B", "--repeat=2"
    flags = "--env", "TOY_FALLS_BACK=1", "--disk-cache", top / "disk, cache"
    cell = emulated(clang).cells(*argv, *flags, status=1)["cc"]
    assert "nothing shows that the GPU did the work" in cell["reason"]
    (path,) = clang.record()["folder"].glob("steps/*gfx1100-cc/events.json")
    results = [
        e["testResult"] for e in map(json.loads, path.read_text().splitlines()) if "testResult" in e
    ]
    assert len(results) == 2 and not any(result.get("cachedLocally") for result in results)
    assert list((top / "disk, cache").iterdir())


@pytest.mark.extended
def test_shards_build_their_own_targets_and_merge_into_the_whole(clang, top):
    write(
        clang.cwd / "tensorflow/odd/BUILD",
        """
        load("//tensorflow:tensorflow.bzl", "tf_cc_test")
        tf_cc_test("elsewhere", target_compatible_with = ["@platforms//:incompatible"])
        tf_cc_test("empty", cases = [])
        test_suite(name = "again", tests = ["//tensorflow/core:good", "//tensorflow/core:sharded"])
        """,
    )
    cli, targets = emulated(clang), "//tensorflow/core/...,//tensorflow/odd/...,@local_xla//xla/..."
    argv = "tf.test", "--suite=cc", f"--target={targets}"
    try:
        whole, built = cli.cells(*argv)["cc"], []
        for number in (1, 2):
            shard = cli.json(*argv, f"--shard={number}/2", f"--out={top}/shards/{number}")
            (path,) = Path(shard["run_dir"]).glob("steps/*build-cc/events.json")
            built.append(events.parse(path.read_text()).built)
            assert built[-1] == set(shard["cells"][0]["divisions"][0]["own"])
    finally:
        shutil.rmtree(clang.cwd / "tensorflow/odd")
    assert all(built) and not built[0] & built[1] and "@xla//xla:gpu" in built[0] | built[1]
    merged = cli.cells("matrix.merge", top / "shards")["cc"]
    assert (merged["outcome"], [*cases(merged).items()]) == ("emulated", [*cases(whole).items()])


@pytest.mark.extended
def test_a_filter_that_matches_nothing_fails(clang):
    cell = clang.cells("tf.test", "--suite=py", "--tags=-gpu,absent", status=1)["py"]
    assert (cell["outcome"], cell["reason"][:15]) == ("failed", "no test matches")


@pytest.mark.extended
def test_a_test_that_does_not_build_fails_even_with_no_gpu(clang):
    name = "//tensorflow/troubled:broken::Toy.Case"
    assert cases(clang.cells("tf.test", "--suite=cc", "--test", name, status=1)["cc"]) == {
        "//tensorflow/troubled:broken": "failed",
        name: "failed",
    }


@pytest.mark.extended
def test_missing_headers_stop_the_build_at_once(clang, top):
    tree = shutil.copytree(clang.cwd, top / "needy", ignore=shutil.ignore_patterns("runs"))
    write(tree / "third_party/gpus/find_rocm_config.py", "def _find_miopen_config(): ...")
    cell = clang.cells("tf.test", "--suite=cc", "--source", tree, status=3)["cc"]
    assert "miopen/miopen.h" in cell["reason"]


@pytest.mark.extended
def test_the_four_parts_and_the_new_wheel(clang):
    (made,) = clang.json(program=[REPOSITORY / "ci/libtensorflow_rocm.sh"])["archives"]
    assert made["path"] == str(clang.cwd / "lib_package/libtensorflow-rocm-linux-x86_64.tar.gz")
    assert links(clang, made["path"])
    cells = clang.cells("tf.wheel")
    assert outcomes(cells) == {"wheel": "passed", "wheel-gpu": "not-run"}
    assert {"MatMul", "Conv2D", "no ROCm inside"} <= set(cases(cells["wheel"]))
    assert "??" not in git(clang.cwd, "status", "--porcelain")

    (wheel,) = (clang.cwd / "dist").glob("*.whl")
    user = Cli(clang.cwd, **clang.env | {"ROCMPORTS_SOURCE": ""})
    script, tag = [REPOSITORY / "ci/docker_test.sh"], "rocmports-test/wheel"
    user("rocm", tag, wheel, program=script, status=3)
    assert "1 passed" in user("cpu", tag, wheel, program=script).text
    subprocess.run(["docker", "rmi", tag], check=True)


@pytest.mark.extended
def test_the_classic_tree(classic):
    suites = "--suite=cc,xla,libtensorflow,wheel"
    found = emulated(classic).json("tf.test", suites, CALM)
    cells = {cell["id"].rpartition("/")[2]: cell for cell in found["cells"]}
    assert outcomes(cells) == {
        **dict.fromkeys(("cc", "xla"), "emulated"),
        **dict.fromkeys(("libtensorflow", "wheel"), "passed"),
    }
    kept = "cuda-only", "no_cuda11", "no_gpu_presubmit", "oss_excluded", "rocm-only"
    assert cases(cells["cc"]) == {
        **GOOD,
        **passing("//tensorflow/core", "large", *(f"tagged_{tag}" for tag in kept)),
        **passing("//tensorflow/core/kernels", "conv_ops_test", "conv_ops_test_gpu"),
    }
    assert cases(cells["xla"]) == {
        **passing("//tensorflow/compiler/jit", "jit"),
        **passing("//tensorflow/compiler/xla", "service"),
    }
    made = {Path(archive["path"]).name: archive["path"] for archive in found["archives"]}
    assert set(made) == {
        "libtensorflow-rocm-linux-x86_64.tar.gz",
        "libtensorflow_jni-rocm-linux-x86_64.tar.gz",
        "libtensorflow_proto.zip",
        "tensorflow_rocm-2.0.0-py3-none-any.whl",
    }
    assert links(classic, made["libtensorflow-rocm-linux-x86_64.tar.gz"])
    assert git(classic.cwd, "status", "--porcelain", "--ignored", "--", "tensorflow", ".tf*") == ""


@pytest.mark.extended
def test_the_pywrap_tree_gives_a_library_and_leaves_out_what_upstream_does(pywrap):
    found = emulated(pywrap).json("tf.test", "--suite=conv,cc,libtensorflow", CALM)
    cells = {cell["id"].rpartition("/")[2]: cell for cell in found["cells"]}
    assert outcomes(cells) == {"conv": "emulated", "cc": "emulated", "libtensorflow": "passed"}
    assert cases(cells["conv"])["//tensorflow/core/kernels:conv_ops_test_gpu::Toy.Case"] == "passed"
    (made,) = found["archives"]
    assert links(pywrap, made["path"])

    name = "//tensorflow/core/util:autotune_test"
    assert {case: how for case, how in cases(cells["cc"]).items() if case.startswith(name)} == {
        f"{name}_gpu::Toy.Sound": "passed",
        f"{name}::Toy.Unsound": "skipped",
        f"{name}::Toy.Unsteady*": "skipped",
    }
    assert "upstream excludes it" in cells["cc"]["cases"][-1]["message"]

    logs = {log.stem: log.stat().st_mtime_ns for log in Path(found["run_dir"]).glob("logs/*.log")}
    order = [
        word
        for stem in sorted(logs, key=logs.get)
        for word in re.findall(r"-(analyse|compile-one|build)-(?!image)", stem)
    ]
    assert order == [*["analyse"] * 3, "compile-one", *["build"] * 3]


@pytest.mark.extended
def test_a_missing_target_or_a_broken_gpu_file_stops_before_the_build(pywrap):
    def attempt(*flags):
        cell = pywrap.cells("tf.test", "--suite=cc", *flags, status=1)["cc"]
        assert not list(pywrap.record()["folder"].glob("logs/*build-cc.log"))
        return cell["reason"]

    reason = attempt("--target=//tensorflow/core/...,//tensorflow/core:absent")
    assert "analyse cc" in reason and "no such target" in reason
    assert not list(pywrap.record()["folder"].glob("logs/*compile-one*"))
    write(pywrap.cwd / "tensorflow/core/kernels/fill_functor.cu.cc", "#error No GPU code.")
    reason = attempt(CALM)
    assert f"compile one GPU file: {pywrap.cwd}/" in reason and reason.endswith("No GPU code.")
    git(pywrap.cwd, "checkout", ".")


@pytest.mark.extended
def test_bazels_downloads_follow_the_mirror_and_its_authority_and_can_be_fetched(top):
    user = inside(top / "mirrored", "clang")
    user.env["ROCMPORTS_CACHE_DIR"] = top / "cache"
    text = b"A file that Bazel downloads."
    with (user.cwd / "WORKSPACE").open("a") as workspace:
        workspace.write(
            'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_file")\n'
            'http_file(name = "far", urls = ["https://files.invalid/a/far.txt"], '
            f'sha256 = "{hashlib.sha256(text).hexdigest()}")\n'
        )
    rule = 'tf_cc_test(name = "far", data = ["@far//file"])'
    write(user.cwd / "far/BUILD", f'load("//tensorflow:tensorflow.bzl", "tf_cc_test")\n{rule}')
    key, authority = top / "key.pem", top / "authority.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", authority], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(authority, key)
    server = Server()
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.files["/mirror/far.txt"] = text
    flags = "--select=tf/6.4-debian/*/cc", "--target=//far"
    mirror = f"--mirror=https://files.invalid/a={server.url.replace('http', 'https')}/mirror"
    system = Path("/etc/ssl/certs/ca-certificates.crt").read_text()  # An image may yet be built.
    authority.write_text(authority.read_text() + system)
    with server:
        user("fetch", *flags, mirror, "--ca-bundle", authority)
    assert [path for path, _ in server.requests] == ["/mirror/far.txt"]
    cell = user.cells("run", *flags, "--offline", status=1)["cc"]
    assert (cell["outcome"], cell["notes"]["built"]) == ("not-run", "1 tests")


def test_the_newest_tree_through_its_script(newest):
    cell = newest.cells("--gpu-policy=emulated", program=[REPOSITORY / "ci/run_xla.sh"])["xla"]
    assert (
        cell["gpu_evidence"].startswith("the HIP runtime launched")
        and "Answer" in cell["gpu_evidence"]
    )
    assert cases(cell) == passing("@xla//xla", "gpu", "requires-gpu-amd")
    assert cell["gpu_use"] == {"yes": 2}


@pytest.mark.extended
def test_xlas_own_tree_gives_the_suite_xla_and_no_other(newest, top):
    tree = commit(shutil.copytree(WORKSPACES / "xla", top / "xla"))
    cells = emulated(newest).cells("tf.test", "--source", tree, status=1)
    assert cases(cells.pop("xla")) == {
        **sums("//xla:sum_test_amdgpu_any"),
        "Toy.Numa": "skipped",
        "//xla:iota_test_amdgpu_any": "skipped",
    }
    assert set(outcomes(cells).values()) == {"unsupported"}


@pytest.mark.extended
def test_the_cpus_suites_and_library(newest):
    cells = newest.cells("--suite=cc-cpu", program=[REPOSITORY / "ci/libtensorflow_cpu.sh"])
    assert cases(cells["cc-cpu"]) == passing("//tensorflow/core/kernels", "conv_ops_test")
    (made,) = cells["libtensorflow-cpu"]["archives"]
    assert made["path"].endswith("lib_package/libtensorflow-cpu-linux-x86_64.tar.gz")
    assert links(newest, made["path"])
    cell = newest.cells("tf.test", "--suite=cc-cpu", "--filter=Absent.*", status=1)["cc-cpu"]
    assert cell["reason"].startswith("no test ran")


@pytest.mark.extended
def test_a_suites_script_inside_a_container_with_no_engine(newest):
    """With no GPU in there, the policy is lowered so that the tests are built."""
    inner = "/tool/ci/run_py3_core.sh", "--gpu-policy=auto", "--gfx=gfx1100", "--json"
    extra = f"-v {REPOSITORY}:/tool:ro -e ROCM_PORTS_VENV=/tmp/venv"
    user = Cli(newest.cwd / "tensorflow/core", **newest.env, CI_DOCKER_EXTRA_PARAMS=extra)
    user.env["BUILD_TAG"] = "rocmports-test/Job=1,a"
    done = user("rocm", *inner, program=[REPOSITORY / "ci/ci_build.sh"], status=1)
    (cell,) = json.loads(done.stdout)["cells"]
    assert (cell["id"], cell["outcome"]) == ("tf/6.4-debian/gfx1100/py", "not-run")
    assert (cell["origin"], cell["notes"]["built"]) == ("source: /workspace", "3 tests")
    subprocess.run(["docker", "rmi", "rocmports-test/job_1-a.rocm"], check=True)
