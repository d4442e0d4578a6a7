"""--keep-used under Debian's real ROCm runtime. Its GPUs are emulated or virtual."""

import json
import shutil
import wave
from pathlib import Path

import pytest

from frameworks.whisper.readers import word_error_rate
from rocmports.archive import writer
from rocmports.archive.extract import extract
from tests.helpers.rehearsal import with_trial_port
from tests.support import WORKSPACES, Cli, write

pytestmark = pytest.mark.extended

ROCM = "--rocm=7.2-debian"
END = "reached the end"


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    """The command, beside a program that ignores every error of rocBLAS and of the runtime."""
    cli = with_trial_port(Cli(tmp_path_factory.mktemp("keep-used")))
    shutil.copy(WORKSPACES / "rehearsal/sgemm.cpp", cli.cwd)
    compile = "c++", "-D__HIP_PLATFORM_AMD__", "sgemm.cpp", "-lrocblas", "-lamdhip64", "-o", "sgemm"
    cli("trial.exec", ROCM, f"--mount={cli.cwd}:/work", "--workdir=/work", "--", *compile)
    return cli


@pytest.fixture(scope="module")
def archive(cli):
    flags = "--keep-used", "--keep-for=sgemm 256 transposed"
    (made,) = cli.json("bundle.make", "./sgemm", ROCM, "--format=tar.zst", *flags)["archives"]
    return made


def rehearsed(cli, *words, status=0):
    """Return the cell of a rehearsal, and what the program printed."""
    run = json.loads(
        cli("rehearse", words[0], ROCM, "--json", "--", *words[1:], status=status).stdout
    )
    (cell,) = run["cells"]
    return cell, (cli.cwd / run["run_dir"] / cell["log"]).read_text()


def test_it_launches_the_same_kernels_at_a_size_that_it_was_not_made_for(cli, archive):
    before, _ = rehearsed(cli, "./sgemm", "1000", "transposed")
    after, log = rehearsed(cli, archive["path"], "1000", "transposed")
    assert before["rehearsal"]["kernels"] == after["rehearsal"]["kernels"]
    assert after["kernels"] == 2 and END in log and "amdgpu.ids" not in log
    described = json.loads(Path(archive["manifest"]).read_text())
    assert "rehearsed" not in described and "ran on an emulated" in described["tested"][-1]
    assert described["keep_used"]["commands"] == ["sgemm 256 transposed"]


@pytest.mark.parametrize(("work", "reason"), [("axpy", "rocblas_"), ("double", "Type_DD")])
def test_a_program_that_reaches_what_was_dropped_is_stopped(cli, archive, work, reason):
    cell, log = rehearsed(cli, archive["path"], "256", work, status=1)
    assert cell["outcome"] == "failed" and reason in cell["reason"]
    assert END not in log


def test_a_bundle_less_one_tensile_file_fails_and_names_it(cli, archive, tmp_path):
    extract(Path(archive["path"]), tmp_path)
    (top,) = tmp_path.iterdir()
    assert {path.name.split("_")[2] for path in top.rglob("TensileLibrary_Type_*")} == {"SS"}
    (used,) = top.rglob("*Type_SS_Contraction_l_Ailk_Bljk*.co")
    used.unlink()
    assert used.name in cli.json("bundle.audit", top, status=1)["problems"][0]
    writer.write(damaged := cli.cwd / "damaged.tar.zst", {top.name: top}, 2)
    cell, _ = rehearsed(cli, damaged, status=1)
    assert cell["outcome"] == "failed" and used.name in cell["reason"]


CHECKING = """
    #include <hip/hip_runtime.h>
    #include <rocblas/rocblas.h>
    #include <cstdlib>

    __global__ void not_emulated() { asm volatile("s_ttracedata"); }

    int main() {
        rocblas_handle handle;
        float *x, two = 2, y = 1;
        if (!getenv("FULL") || rocblas_create_handle(&handle) || hipMalloc(&x, 64)) return 2;
        (void)hipMemcpy(x, &y, 4, hipMemcpyHostToDevice);
        rocblas_sscal(handle, 1, &two, x, 1);
        (void)hipMemcpy(&y, x, 4, hipMemcpyDeviceToHost);
        if (y == 2) rocblas_scopy(handle, 1, x, 1, x + 1, 1);
        else rocblas_sswap(handle, 1, x, 1, x + 1, 1);
        if (getenv("TRACE")) not_emulated<<<1, 1>>>();
        (void)hipDeviceSynchronize();
        return y != atoi(getenv("FULL"));
    }
"""
CHECKING_PORT = """
    ports:
      - id: app
        source: source
        build: {run: [[hipcc, app.hip, -o, app, -lrocblas]]}
        suites:
          gpu: {run: [./app], gpu: true, env: {FULL: 'WANTED'}, on-wrong-results: exits}
        bundle: {programs: [app]}
"""


@pytest.fixture(scope="module")
def checking(tmp_path_factory):
    """Runs a port whose program goes on by a result, and exits 1 unless that is `wanted`."""
    cli = Cli(tmp_path_factory.mktemp("checking"))
    write(cli.cwd / "source/app.hip", CHECKING)

    def bundle(wanted, *flags, status=0):
        write(cli.cwd / "rocm-ports.yaml", CHECKING_PORT.replace("WANTED", str(wanted)))
        words = "app.bundle", ROCM, "--keep-used", "--format=tar.zst", *flags
        return cli, cli.cells(*words, status=status)

    return bundle


def test_it_keeps_what_real_data_needs_with_the_suites_variables(checking):
    cli, cells = checking(2)
    kinds = {name: (cell["outcome"], cell.get("gpu_kind", "")) for name, cell in cells.items()}
    assert kinds == {"bundle": ("passed", ""), "rehearse": ("rehearsed", "virtual")}
    (archive,) = cells["bundle"]["archives"]
    tested = json.loads(Path(archive["manifest"]).read_text())["tested"]
    assert "`app` ran on an emulated gfx1100" in tested[-1]
    cli("emulate", archive["path"], "--env=FULL=2")


@pytest.mark.parametrize(
    ("wanted", "policy", "said"),
    [(3, "auto", "failed on an emulated gfx1100"), (2, "virtual", "stopped early on a virtual")],
)
def test_it_refuses_after_a_run_that_stopped_early(checking, wanted, policy, said):
    _, cells = checking(wanted, "--suite=bundle", f"--gpu-policy={policy}", status=1)
    assert said in cells["bundle"]["reason"] and not cells["bundle"].get("archives")


@pytest.mark.parametrize(("gfx", "trace"), [("gfx908", []), ("gfx1100", ["--env=TRACE=1"])])
def test_it_says_where_it_could_only_rehearse(checking, gfx, trace):
    cli, cells = checking(1, "--suite=bundle", f"--gfx={gfx}", *trace)
    described = json.loads(Path(cells["bundle"]["archives"][0]["manifest"]).read_text())
    said = f"only rehearsed on a virtual {gfx}"
    assert said in described["tested"][-1] and said in described["rehearsed"][gfx]["shows"]
    assert any(said in warning for warning in cli.record()["warnings"])


def test_a_library_is_kept_for_a_program_that_is_not_in_the_archive(cli):
    library = "-D__HIP_PLATFORM_AMD__", "-shared", "-fPIC", "sgemm.cpp", "-lrocblas", "-lamdhip64"
    place = ROCM, f"--mount={cli.cwd}:/work", "--workdir=/work"
    for words in ((*library, "-olibwork.so"), ("-L.", "-lwork", "-ouser")):
        cli("trial.exec", *place, "--", "c++", *words)
    flags = ROCM, "--format=tar.zst", "--keep-used", "--keep-for=./user 64"
    (made,) = cli.json("bundle.make", "./libwork.so", *flags)["archives"]
    assert json.loads(Path(made["manifest"]).read_text())["keep_used"]["commands"] == ["user 64"]


READINGS = "/usr/share/pocketsphinx/test/data/librivox"
PASSAGE = """
    and mr john dashwood had then leisure to consider how much there might be prudently in his power
    to do for them he was not an ill disposed young man unless to be rather cold hearted and rather
    selfish is to be ill disposed had he married a more a amiable woman he might have been made
    still more respectable than he was he might even have been made amiable himself
"""


def second_recording(cli):
    """Return 25 seconds of a novel, read aloud, which Debian packages for speech recognition."""
    port = "{id: speech, packages: [pocketsphinx-testdata], suites: {none: {run: [sh]}}}"
    write(cli.cwd / "rocm-ports.yaml", f"ports: [{port}]")
    mount = f"--mount={cli.cwd}:/work"
    cli("speech.exec", ROCM, mount, "--", "cp", "-r", READINGS, "/work/readings")
    (cli.cwd / "rocm-ports.yaml").unlink()
    with wave.open(str(path := cli.cwd / "second.wav"), "wb") as whole:
        whole.setparams((1, 2, 16000, 0, "NONE", ""))
        for name in sorted(cli.cwd.glob("readings/*.wav")):
            with wave.open(str(name)) as part:
                whole.writeframes(part.readframes(part.getnframes()))
    return path


def test_whispers_tarball_transcribes_a_recording_that_it_was_not_made_for(warm_cli):
    recording = second_recording(warm_cli)
    flags = "whisper.bundle", "--rocm=6.4-debian", "--suite=bundle", "--keep-used"
    (archive,) = warm_cli.json(*flags)["archives"]
    assert json.loads(Path(archive["manifest"]).read_text())["keep_used"]["dropped"]
    steps = warm_cli.json(*flags, "--dry-run")["steps"]
    (model,) = next(step["outputs"] for step in steps if step["name"] == "whisper/convert model")

    words = "whisper-cli", "--model", model, "--file", recording, "--no-timestamps"
    run = json.loads(warm_cli("emulate", archive["path"], "--json", "--", *words).stdout)
    (cell,) = run["cells"]
    assert cell["outcome"] == "emulated"
    printed = (warm_cli.cwd / run["run_dir"] / cell["log"]).read_text()
    assert "using ROCm0 backend" in printed
    assert word_error_rate(PASSAGE, printed) <= 0.2, printed[-3000:]
