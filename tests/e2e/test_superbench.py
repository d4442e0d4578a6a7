"""SuperBench's port with Debian's ROCm, on look-alikes of upstream's sources."""

import subprocess
import uuid

import pytest

from tests.helpers.superbench_upstream import publish
from tests.support import Cli, git, outcomes, write

DEBIAN = "--rocm", "7.2-debian", "--gpu-policy", "off"


@pytest.mark.extended
def test_debians_own_benchmarks_need_no_source(cli, tmp_path):
    cells = cli.cells("superbench.test", *DEBIAN)
    ran = {suite: outcome for suite, outcome in outcomes(cells).items() if outcome != "unsupported"}
    assert ran == {"audit": "passed", **dict.fromkeys(("gemm", "hipblaslt", "stream"), "not-run")}
    [program] = tmp_path.glob("cache/builds/superbench-*/stream")
    assert cli.json("bundle.audit", program)["files"][0]["targets"] == ["gfx1100"]

    # Each program starts as planned, and gets as far as looking for a GPU.
    steps = cli.json("superbench.test", "--rocm", "7.2-debian", "--dry-run")["steps"]
    argv = {step["name"].rpartition("/")[2]: step.get("argv") for step in steps}
    for name, said in {
        "gemm f32": "Invalid Device ID",
        "hipblaslt f16": "no ROCm-capable device",
        "stream": "stream: hipGetDeviceProperties",
    }.items():
        done = cli("superbench.exec", *DEBIAN, "--", *argv[name], status=None)
        assert done.returncode and said in done.text


def test_an_emulated_gpu_runs_what_checks_its_results_and_gives_no_figures(warm_cli):
    flags = "--rocm=6.4-debian", "--gpu-policy=emulated", "--suite=gemm,stream"
    cells = warm_cli.cells("superbench.test", *flags)
    assert outcomes(cells) == {"gemm": "emulated", "stream": "emulated"}
    assert [case["name"] for case in cells["gemm"]["cases"]] == ["verify"]
    assert not any(cell["metrics"] for cell in cells.values())


def test_a_virtual_gpu_rehearses_a_stream_that_checks_its_results(warm_cli):
    flags = "--rocm=6.4-debian", "--gpu-policy=virtual", "--suite=stream"
    assert outcomes(warm_cli.cells("superbench.test", *flags)) == {"stream": "rehearsed"}


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    """The command, with one cache for the module, its flags for the look-alike, and that tree."""
    folder = tmp_path_factory.mktemp("superbench")
    mirror, tree = publish(folder / "github")
    cli = Cli(folder / "work", ROCMPORTS_CACHE_DIR=folder / "cache", GIT_ALLOW_PROTOCOL="file")
    return cli, (*DEBIAN, *mirror, "--source", tree), tree


@pytest.mark.extended
def test_a_checkout_is_built_audited_and_tested(upstream):
    cli, flags, tree = upstream
    cells = cli.cells("superbench.test", *flags)
    on_gpus = "kernel-launch gpu-copy stream hipblaslt gemm rccl"
    assert outcomes(cells) == {
        **dict.fromkeys(("audit", "unit"), "passed"),
        **dict.fromkeys(on_gpus.split(), "not-run"),
        "config": "unsupported",
    }
    audited = (cli.record()["folder"] / cells["audit"]["log"]).read_text()
    for program in ("kernel_launch_overhead", "gpu_copy", "stream", "all_reduce_perf"):
        assert f"/{program}: gfx1100" in audited
    assert [case["outcome"] for case in cells["unit"]["cases"]] == ["passed"] * 6
    assert git(tree, "status", "--porcelain", "--ignored") == ""


def rehearsed(upstream, *more, status=0):
    cli, flags, _ = upstream
    virtual = ["virtual" if flag == "off" else flag for flag in flags]
    return cli.cells("superbench.test", *virtual, *more, status=status)


@pytest.mark.extended
def test_a_rehearsal_makes_few_launches_and_has_numa(upstream):
    cells = rehearsed(upstream, "--suite=kernel-launch,gpu-copy")
    assert outcomes(cells) == {"kernel-launch": "rehearsed", "gpu-copy": "rehearsed"}
    launches = {suite: cell["rehearsal"]["launches"] for suite, cell in cells.items()}
    assert launches == {"kernel-launch": 2, "gpu-copy": 3}


@pytest.mark.extended
def test_a_benchmark_that_fails_under_sb_is_not_rehearsed(upstream, tmp_path):
    benchmarks = '{kernel-launch: {}, "kernel-launch:typo": {parameters: {launches: 1}}}'
    config = (
        f'superbench: {{enable: [kernel-launch, "kernel-launch:typo"], benchmarks: {benchmarks}}}'
    )
    suite = "--suite=config", "--sb-config", write(tmp_path / "c", config)
    cell = rehearsed(upstream, *suite, status=1)["config"]
    assert cell["outcome"] == "failed" and "its return code is 1" in str(cell["cases"])


@pytest.fixture(scope="module")
def in_image(upstream):
    """A function that runs a command in the stand-alone image, with no mount and no network."""
    cli, flags, _ = upstream
    name = f"superbench-test:{uuid.uuid4().hex}"

    def images():
        argv = ["docker", "images", "--format={{.Repository}}:{{.Tag}}", "rocmports/*-standalone"]
        return set(subprocess.check_output(argv, text=True).split())

    def run(*argv):
        docker = ["docker", "run", "--rm", "--network=none", name]
        return subprocess.check_output([*docker, *argv], text=True)

    before = images()
    cli("superbench.image", *flags, "--image-tag", name)
    yield run
    subprocess.run(["docker", "rmi", name, *(images() - before)], check=True, capture_output=True)


@pytest.mark.extended
def test_the_named_image_stands_alone(in_image):
    assert in_image("sb", "version") == "0.12.0\n"
    programs = "kernel_launch_overhead gpu_copy dist_inference all_reduce_perf reduce_scatter_perf"
    programs += " rocblas-bench hipblaslt-bench pssh mpirun"
    # `sb run` uses login shells, which reset PATH.
    script = 'for name; do path=$(command -v "$name"); ldd "$path" 2>&1 || true; done'
    assert "not found" not in in_image("bash", "-lec", script, "bash", *programs.split())


@pytest.mark.extended
def test_the_named_image_has_the_module_that_the_monitor_imports(in_image):
    code = "import amdsmi; print(amdsmi.amdsmi_get_processor_handles.__name__)"
    assert in_image("python3", "-c", code) == "amdsmi_get_processor_handles\n"


@pytest.mark.extended
def test_sb_finds_the_built_benchmarks_in_the_named_image(in_image):
    config = "superbench: {enable: kernel-launch, monitor: {enable: no}, "
    config += "benchmarks: {kernel-launch: {enable: yes}}}"
    script = 'echo "$1" >c.yaml; sb exec -c c.yaml --output-dir o; cat o/benchmarks/*/*/*.json'
    assert '"return_code": 0' in in_image("sh", "-ec", script, "sh", config)


@pytest.mark.extended
def test_the_named_image_has_an_ssh_server_and_no_secret(in_image):
    secrets = "find /etc/ssh /root -name 'ssh_host_*' -o -name 'id_*' -o -name authorized_keys"
    assert in_image("sh", "-c", secrets) == ""
    passwords = in_image("sh", "-c", "grep -hs ^root: /etc/passwd /etc/shadow | cut -d: -f2")
    assert set(passwords.split()) in ({"*"}, {"x", "*"})
    # This is what `sb deploy` does in its container, and then what mpirun does.
    script = """
        ssh-keygen -q -t ed25519 -N '' -f /tmp/key
        install -D -m 600 /tmp/key.pub /root/.ssh/authorized_keys
        sed -i 's/[# ]*Port.*/Port 22066/g' /etc/ssh/sshd_config
        service ssh restart >&2
        ssh -i /tmp/key -p 22066 -o StrictHostKeyChecking=no -o ConnectionAttempts=20 127.0.0.1 \
            'sb version; echo $SB_MICRO_PATH'
    """
    assert in_image("bash", "-ec", script).split() == ["0.12.0", "/opt/superbench"]
