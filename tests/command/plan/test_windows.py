"""What Linux plans for Windows."""

import json
import os

import pytest
import yaml

from rocmports.cluster import merge, planfile
from rocmports.results import record
from rocmports.results.model import CellResult, Record
from rocmports.run import publication
from rocmports.system import files
from tests.support import write


def plan(cli, *argv):
    return cli.json(*argv, "--os=windows", "--dry-run")


def step(found, name):
    (named,) = (each for each in found["steps"] if each["name"].endswith(name))
    return named


def test_whisper_is_built_with_the_tarballs_clang_and_no_container(cli):
    cli.env["PATH"] = "/only/on/linux:/usr/bin"
    found = plan(cli, "whisper.bundle", "--gfx=gfx110X")
    assert "image" not in {each["kind"] for each in found["steps"]}
    assert step(found, ".tar.gz")["url"].endswith("therock-dist-windows-gfx110X-all-10.0.0.tar.gz")
    build = step(found, "/build")
    prefix = build["env"]["HIP_PATH"]
    assert f"-DCMAKE_CXX_COMPILER={prefix}/lib/llvm/bin/clang++.exe" in build["before"][0]
    assert "-DGGML_OPENMP=OFF" in build["before"][0]
    assert build["env"]["PATH"] == f"{prefix}/bin;{prefix}/lib/llvm/bin"
    assert step(found, "/pack")["outputs"][0].endswith("-gfx110X-windows-x86_64.zip")


def test_an_unpacked_tarball_has_its_device_libraries_named_and_a_path_adds_folders(cli):
    prefix = write(cli.cwd / "rocm/.info/version", "7.10.0").parents[1]
    for folder in ("bin", "amdgcn/bitcode"):
        (prefix / "lib/llvm" / folder).mkdir(parents=True)
    found = plan(cli, "whisper.build", "--rocm-path=rocm", "--env=Path=C:/dlls")
    env = step(found, "/build")["env"]
    assert env["HIP_DEVICE_LIB_PATH"] == f"{prefix}/lib/llvm/amdgcn/bitcode"
    assert env["PATH"] == f"{prefix}/bin;{prefix}/lib/llvm/bin;C:/dlls" and "Path" not in env


def test_a_release_from_before_the_tarballs_is_the_hip_sdk(cli):
    build = step(plan(cli, "whisper.build", "--rocm=6.4"), "/build")
    assert "-DCMAKE_C_COMPILER=C:/Program Files/AMD/ROCm/6.4/bin/clang.exe" in build["before"][0]


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("--select=tf", "TensorFlow"),
        ("--select=caffe2", "Caffe2"),
        ("--select=superbench", "SuperBench"),
        ("--select=whisper/*/*/rehearse", "Linux"),
        ("--select=whisper/7.2-debian", "for Linux only"),
        ("--select=whisper/10.0/gfx942", "no ROCm for gfx942 on Windows"),
    ],
)
def test_what_is_linuxs_alone_says_why(cli, flag, reason):
    cells = plan(cli, "run", flag)["cells"]
    assert cells and all(reason in cell["reason"] for cell in cells)


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["whisper.build", "--offline"], "Add --dry-run"),
        (["whisper.exec", "--offline"], "Add --dry-run"),
        (["whisper.build", "--dry-run", "--engine=docker"], "containers are not available"),
        (["whisper.build", "--dry-run", "--image=rocm"], "containers are not available"),
        (["matrix.submit", "--dry-run"], "Slurm runs only Linux jobs"),
        (["matrix.export", "--select=whisper", "--ci=gitlab"], "--runner windows-cpu=TAG"),
    ],
)
def test_refusals(cli, argv, said):
    more = ["--", "cmd"] if argv[0].endswith("exec") else []
    assert said in cli(*argv, "--os=windows", *more, status=2).stderr
    assert not (cli.cwd / "runs").exists()


def test_each_job_builds_for_itself_where_its_familys_gpu_is(cli):
    write(cli.cwd / "rocm-ports.yaml", "runner: [windows-gfx1101=radeon, gfx1151=linux, cpu=linux]")
    flags = "matrix.export", "--os=windows", "--select=whisper", "--gfx=gfx110X,gfx1151"
    jobs = cli.json(*flags)["jobs"]
    assert [job["runner"] for job in jobs["builds"]] == [["radeon"], ["windows-2022"]]
    assert not jobs["suites"]
    stored = json.loads((cli.cwd / "runs/matrix/plan.json").read_text())
    assert stored["settings"]["rocm"] == ["10.0"]  # Or a runner would take its own HIP SDK.
    on_gpu, on_cpu = stored["parts"]
    assert {id.split("/")[2] for id in on_gpu["cells"]} >= {"gfx1100", "gfx1101"}
    assert {id.split("/")[2] for id in on_cpu["cells"]} == {"gfx1151"}
    assert "windows-gfx1100=LABEL" in stored["unplaced"]["whisper/10.0/gfx1100/bench"]

    runners = "--runner=windows-cpu=builder", "--runner=cpu=linux"
    cli(*flags, *runners, "--ci=gitlab", "--folder=it's")
    pipeline = yaml.safe_load((cli.cwd / "it's/gitlab-ci.yml").read_text())
    (script,) = pipeline["whisper-10.0-cpu"]["script"]
    assert script == "& $ROCM_PORTS 'matrix.run' 'it''s' '--part' 'whisper-10.0-cpu'"
    assert pipeline["merge"]["tags"] == ["linux"]


def test_merging_keeps_both_zips_that_two_runners_built_differently(cli):
    runners = "--runner=windows-gfx1100=one", "--runner=windows-gfx1101=two"
    cli(
        "matrix.export",
        "--os=windows",
        "--select=whisper/*/*/bundle-gpu",
        "--gfx=gfx110X",
        *runners,
    )
    folder = cli.cwd / "runs/matrix"
    matrix = planfile.load(folder)
    for part in matrix.parts:
        results, built = planfile.results(folder, part.name), write(cli.cwd / part.name, part.gfx)
        made = {"path": str(built), "sha256": files.sha256(built), "destination": "dist/w.zip"}
        publication.keep([made], results / publication.KEPT)
        made["path"] = "C:\\cache\\products\\w.zip"
        cells = [CellResult(id=id, outcome="passed", archives=[made]) for id in part.cells]
        merge.mark(results, matrix, "C:\\work")
        record.save(results, Record(started="", cells=cells))
    archives = cli.json("matrix.merge", folder)["archives"]
    zips = {path.name: path.read_text() for path in cli.cwd.glob("dist/*.zip")}
    assert zips == {"w-gfx1100.zip": "gfx1100", "w-gfx1101.zip": "gfx1101"}
    assert [made["path"] for made in archives] == [str(cli.cwd / "dist" / n) for n in sorted(zips)]


def test_a_bundle_is_tried_without_the_rocm_that_is_on_the_path(cli):
    sdk = write(cli.cwd / "sdk/bin/hipcc.exe").parent
    cli.env["PATH"] = f"{sdk}:{os.defpath}"
    found = cli.json("whisper.test", "--os=windows", "--suite=bundle", "--dry-run")
    assert step(found, "/transcribe with the bundle")["env"]["PATH"] == os.defpath
