"""--keep-used under Debian's real ROCm runtime. No kernel computes anything here."""

import json
import shutil
from pathlib import Path

import pytest

from rocmports.archive import writer
from rocmports.archive.extract import extract
from tests.helpers.rehearsal import with_trial_port
from tests.support import WORKSPACES, Cli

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
    assert described["rehearsed"]["gfx1100"]["archive_sha256"] == archive["sha256"]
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
