"""Exported matrices, replayed job by job. Each job has its own checkout and cache, and gets
nothing but the artifacts that its pipeline names."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.cluster_support import by_id, checkout, expected, upstream
from tests.e2e.small_image import SmallImage
from tests.support import REPOSITORY, Cli, commit, stand_in_gpus, stand_in_rocm, write

pytestmark = pytest.mark.extended

PLAN = Path("runs/matrix")


def hand(source, target):
    """Copy as an artifact does: without modes, times and hidden files."""
    for path in [source] if source.is_file() else filter(Path.is_file, source.rglob("[!.]*")):
        assert ":" not in str(path.relative_to(source))
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


class Farm:
    def __init__(self, folder, settings):
        self.folder, self.settings = folder, settings
        self.tally, self.upstream = write(folder / "tally"), upstream(folder / "upstream")

    def machine(self, name, *targets, devices=False):
        home = self.folder / name
        return Cli(
            checkout(home / "checkout", self.settings),
            ROCMPORTS_CACHE_DIR=home / "cache",
            ROCMPORTS_JOBS=1 if targets else 2,
            ROCMPORTS_ENV=f"TALLY={self.tally}",
            UPSTREAM=self.upstream,
            **stand_in_gpus(home, *targets, devices=devices),
        )


def comparable(document):
    keys = ("id", "outcome", "status", "needs_gpu", "rocm_version", "gpu_evidence")
    return [
        {key: cell[key] for key in keys}
        | {"cases": [(case["name"], case["outcome"]) for case in cell["cases"]]}
        | {"reason": cell["reason"] if cell["outcome"] != "not-run" else ""}
        | {"targets": cell["notes"].get("built-for"), "archives": len(cell["archives"])}
        for cell in document["cells"]
    ]


def workflow_step(cli, job, name, **env):
    """Run one of the example workflow's own scripts."""
    jobs = yaml.safe_load((REPOSITORY / "examples/workflows/matrix.yml").read_text())["jobs"]
    (step,) = [step for step in jobs[job]["steps"] if step.get("name") == name]
    subprocess.check_call(["bash", "-ec", step["run"]], cwd=cli.cwd, env=os.environ | env)


def replay_on_github(farm, *flags, devices=False, between=lambda: None):
    """What examples/workflows/matrix.yml does. Returns the machine that merges."""
    planner, artifacts = farm.machine("plan"), farm.folder / "artifacts"
    planner.env["GITHUB_OUTPUT"] = output = farm.folder / "output"
    planner("matrix.export", *flags, "--github-output")
    jobs = {k: json.loads(v) for k, v in (line.split("=", 1) for line in output.open())}
    last = farm.machine("merge")
    hand(planner.cwd / PLAN / "plan.json", last.cwd / PLAN / "plan.json")
    for job in (*jobs["builds"], *jobs["suites"]):
        targets = [label for label in job["runner"] if label.startswith("gfx")]
        cli = farm.machine(job["name"], *targets, devices=devices)
        hand(planner.cwd / PLAN / "plan.json", cli.cwd / PLAN / "plan.json")
        if job in jobs["suites"]:
            hand(artifacts / job["builds"], cli.cwd / PLAN / "builds")
        assert cli("matrix.run", PLAN, "--part", job["parts"], status=None).returncode in (0, 1)
        hand(cli.cwd / PLAN / "builds", artifacts / job["name"])
        write(cli.cwd / PLAN / "parts" / job["parts"] / "gemm:fp16.log")
        kind = "suite" if job in jobs["suites"] else "build"
        workflow_step(cli, kind, "Pack the results", NAME=job["name"])
        (packed,) = cli.cwd.glob("runs/results-*.tar.gz")
        hand(packed, last.cwd / "runs/results" / packed.name)
        shutil.rmtree(cli.cwd.parent)
        between()
    workflow_step(last, "merge", "Unpack the results")
    return last


def test_a_github_matrix_merges_to_the_outcomes_of_a_local_run(tmp_path):
    farm = Farm(tmp_path, f"rocm: 7.2\nrocm-path: {stand_in_rocm(tmp_path / 'rocm')}\n")
    flags = "--port=demo,bad", "--gfx=gfx942,gfx1100"
    last = replay_on_github(farm, *flags, "--runner=gfx942=self-hosted,gfx942")
    merged = last.json("matrix.merge", PLAN, status=1)
    ran = farm.tally.read_text().splitlines()
    assert [ran.count(f"{name} demo/7.2 ") for name in ("compile", "link", "broken")] == [1, 1, 1]

    local = farm.machine("local", "gfx942").json("run", *flags, status=1)
    assert comparable(merged) == comparable(local)
    cells = by_id(merged)
    absent = {f"demo/7.2/gfx1100/{suite}": "not-run" for suite in ("gpu", "slow")}
    assert {id: c["outcome"] for id, c in cells.items()} == {i: expected(i) for i in cells} | absent
    assert cells["demo/7.2/gfx942/gpu"]["notes"]["built-for"] == "gfx1100 gfx942"
    assert all((last.cwd / PLAN / cell["log"]).exists() for cell in cells.values())
    (archive,) = merged["archives"]
    assert archive["destination"] == "dist/demo-7.2.txt" and "demo/7.2/" in archive["withheld"]
    assert Path(archive["path"]).is_relative_to(last.cwd) and not (last.cwd / "dist").exists()
    assert cells["demo/7.2/gfx942/gpu"]["notes"]["build"] in Path(archive["path"]).read_text()
    assert "expected a semicolon" in (last.cwd / PLAN / "report.html").read_text()

    workflow_step(last, "merge", "Pack the logs")
    kept = subprocess.check_output(["tar", "-tf", last.cwd / PLAN / "parts.tar.gz"], text=True)
    assert "parts/demo-7.2-gfx942-gpu/gemm:fp16.log" in kept and "/demo-7.2.txt" not in kept

    shutil.rmtree(last.cwd / PLAN / "parts/demo-7.2-gfx942-gpu")
    missing = by_id(last.json("matrix.merge", PLAN, status=1))["demo/7.2/gfx942/gpu"]
    assert missing["outcome"] == "infra" and "left no result" in missing["reason"]


def test_containers_find_a_build_where_it_was_made(tmp_path):
    image = SmallImage(tmp_path / "image")
    farm = Farm(tmp_path, image.settings + f"push: {tmp_path}/store\npull: {tmp_path}/store\n")
    try:
        image.load(farm.machine("first"))
        flags = "--port=demo", "--suite=build,gpu", "--gfx=gfx942", "--runner=gfx942=gfx942"
        last = replay_on_github(farm, *flags, devices=True, between=image.remove)
    finally:
        image.remove()
    merged = last.json("matrix.merge", PLAN)
    notes = merged["cells"][1]["notes"]
    assert notes["run-as"] == notes["built-as"] and notes["devices"] == "renderD128,."
    steps = json.loads((last.cwd / PLAN / "run.json").read_text())["steps"]
    made = [step["log"].split("/")[1] for step in steps if "compile" in step["name"]]
    assert made == [f"build-demo-{image.release}"] * 2  # The program, and the test kernel.


def test_a_gitlab_pipeline_runs_one_commit_though_its_branch_moves(tmp_path):
    farm = Farm(tmp_path, f"rocm: 7.2\nrocm-path: {stand_in_rocm(tmp_path / 'rocm')}\n")
    planner = farm.machine("plan")
    flags = "--port=demo", "--suite=cpu,gpu,extra", "--gfx=gfx942", "--runner=gfx942=gfx942"
    planner("matrix.export", "--ci=gitlab", *flags)
    pipeline = yaml.safe_load((planner.cwd / PLAN / "gitlab-ci.yml").read_text())
    kept = {"$PLAN_JOB": (planner.cwd, [PLAN])}
    for stage in pipeline["stages"]:
        for name, job in pipeline.items():
            if name not in ("stages", "variables") and job["stage"] == stage:
                cli = farm.machine(name, *job.get("tags", ()))
                for need in job.get("needs", list(kept)[1:]):
                    folder, paths = kept[need if isinstance(need, str) else need["job"]]
                    for path in paths:
                        hand(folder / path, cli.cwd / path)
                done = cli(*shlex.split(job["script"][0])[1:], status=None)
                kept[name] = cli.cwd, job["artifacts"]["paths"]
        commit(write(tmp_path / "upstream/script.sh", f"exit 1 # {stage}").parent)
    assert done.returncode == 1
    cells = json.loads((cli.cwd / PLAN / "run.json").read_text())["cells"]
    assert [cell["outcome"] for cell in cells] == ["passed", "passed", "blocked"]
    assert (cli.cwd / job["artifacts"]["reports"]["junit"]).exists()


def test_a_suite_refuses_a_build_that_is_cut_short_or_replaced(tmp_path):
    farm = Farm(tmp_path, f"rocm: 7.2\nrocm-path: {stand_in_rocm(tmp_path / 'rocm')}\n")
    cli, suite = farm.machine("only"), ("matrix.run", PLAN, "--part=demo-7.2-cpu")
    cli.env["ROCMPORTS_SOURCE"] = "source"
    cli("matrix.export", "--port=demo", "--suite=cpu")
    assert "Run that job first" in cli(*suite, status=3).text
    assert "build-demo-7.2 left no result" in cli("matrix.merge", PLAN, status=3).text
    cli("matrix.run", PLAN, "--part=build-demo-7.2")

    write(cli.cwd / "source/script.sh", 'mkdir -p "${3%/*}"; touch "$3"; echo case failed edited')
    cli("demo.test", "--suite=cpu", status=1)
    archive = cli.cwd / PLAN / "builds/build-demo-7.2/files.tar.zst"
    whole = archive.read_bytes()
    archive.write_bytes(whole[: len(whole) // 2])
    assert "could not unpack" in cli(*suite, status=3).text
    archive.unlink()
    assert "another run replaced it" in cli(*suite, status=3).text
    archive.write_bytes(whole)
    cli(*suite)
    cli("matrix.merge", PLAN)
    cli("demo.test", "--suite=cpu", status=1)  # Nor does the build spoil a later local run.


WORKFLOWS = [
    *REPOSITORY.glob(".github/workflows/*.yml"),
    *(p for p in REPOSITORY.glob("examples/workflows/*.yml") if not p.name.startswith("gitlab")),
]


def test_actionlint_accepts_the_workflows(tmp_path):
    (tmp_path / ".git").mkdir()
    write(tmp_path / "rocm-ports.yaml", "rocm: 7.2-debian")
    Cli(tmp_path)("init", "--ci=github")
    for path in WORKFLOWS:
        write(tmp_path / ".github/workflows" / path.name, path.read_text())
    assert len(WORKFLOWS) == 6 and shutil.which("shellcheck")
    write(
        tmp_path / ".github/actionlint.yaml", "self-hosted-runner: {labels: [mi300x, strix-halo]}"
    )
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("name", ["pull-request.yml", "release.yml"])
def test_the_examples_select_real_cells(cli, name):
    jobs = yaml.safe_load((REPOSITORY / "examples/workflows" / name).read_text())["jobs"]
    inputs = {"stage": "test"} | next(iter(jobs.values()))["with"]
    write(cli.cwd / "rocm-ports.yaml", "runner: [gfx942=mi300x, gfx1151=strix-halo, cpu=builder]")
    flags = [f"--{key}={value}" for key, value in inputs.items()]
    exported = cli.json("matrix.export", *flags, "--gpu-policy=required")["jobs"]
    assert [job["runner"] for job in exported["builds"]] == [["builder"]]
    assert {"mi300x", "strix-halo"} <= {job["runner"][0] for job in exported["suites"]}


def test_the_release_example_sends_its_zip_to_a_windows_runner(cli):
    jobs = yaml.safe_load((REPOSITORY / "examples/workflows/release.yml").read_text())["jobs"]
    write(cli.cwd / "rocm-ports.yaml", "runner: [gfx1151=linux, windows-gfx1151=strix-halo]")
    flags = [f"--{key}={value}" for key, value in jobs["windows"]["with"].items()]
    exported = cli.json("matrix.export", *flags, "--gpu-policy=required")["jobs"]
    assert [job["runner"] for job in exported["builds"]] == [["strix-halo"]]
    assert not exported["suites"]
