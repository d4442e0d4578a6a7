"""matrix.submit on real Slurm. The GPUs and ROCm are stand-ins."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from tests.cluster_support import by_id, checkout, expected, upstream
from tests.e2e import sharded_project
from tests.e2e.sharded_project import OUTCOMES, verdicts
from tests.e2e.slurm_cluster import Cluster
from tests.support import Cli, eventually, stand_in_gpus, stand_in_rocm, write

pytestmark = pytest.mark.extended

SITE = "gres: [gfx942=mi300x]\npartition: gpus\ncpu-partition: cpus\n"


@pytest.fixture(scope="module")
def cluster():
    # A short path, for the sockets in it.
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder, Cluster(Path(folder)) as running:
        yield running


@pytest.fixture
def login(cluster, tmp_path):
    """The command on the login node, which has no GPU."""
    settings = f"{SITE}rocm: 7.2\nrocm-path: {stand_in_rocm(tmp_path / 'rocm')}\n"
    settings += f"env:\n  - TALLY={tmp_path}/tally\n  - HOLD={tmp_path}/hold\n"
    cli = Cli(
        checkout(tmp_path / "my 100%j work", settings),
        ROCMPORTS_CACHE_DIR=tmp_path / "cache",
        UPSTREAM=upstream(tmp_path / "upstream"),
        TALLY=write(tmp_path / "tally"),
        HOLD=write(tmp_path / "hold"),
        **cluster.env,
    )
    yield cli
    cli.env["HOLD"].unlink(missing_ok=True)
    cluster.ask("scancel", "--me")


def tally(cli):
    return Counter(cli.env["TALLY"].read_text().splitlines())


def test_a_matrix_with_a_failing_build_and_a_lost_node(cluster, login):
    flags = "--port=demo,bad", "--gfx=gfx942,gfx1100,gfx90a", "--skip=*/*/gfx942/slow", "--time=1h"
    with login.start("matrix.submit", *flags, "--account=ml", "--wait", "--json") as child:
        try:
            eventually(lambda: tally(login)["slow demo/7.2 radeon"] or child.poll())
            assert child.poll() is None, child.stderr.read()
            cluster.kill("radeon")
            eventually(lambda: cluster.states()["demo-7.2-gfx1100-slow"] == "NODE_FAIL")
            cluster.boot("radeon")
            out, progress = child.communicate(timeout=120)
        finally:
            child.kill()
    assert child.returncode == 1, progress
    document, lost = json.loads(out), "demo/7.2/gfx1100/slow"
    cells, folder = by_id(document), Path(document["run_dir"])
    absent = {f"demo/7.2/gfx90a/{suite}": "not-run" for suite in ("gpu", "slow")}
    wanted = {id: expected(id) for id in cells} | absent
    assert {id: cell["outcome"] for id, cell in cells.items()} == wanted | {lost: "infra"}
    assert len(cells) == 29
    assert "lost its node" in cells[lost]["reason"] and "node_fail" in progress
    assert "--gres gfx90a=TYPE" in cells["demo/7.2/gfx90a/gpu"]["reason"]
    assert "expected a semicolon" in (folder / cells["bad/7.2/gfx942/gpu"]["log"]).read_text()
    assert "expected a semicolon" in (folder / "report.html").read_text()
    states = cluster.states()
    assert states["bad-7.2-gfx942-gpu"] == states["demo-7.2-gfx942-extra"] == "CANCELLED"
    assert states["build-bad-7.2"] == "FAILED"
    asked = cluster.ask("squeue", "-h", "--states=all", "-n", "build-demo-7.2", "-o", "%a %l")
    assert asked == "ml 1:00:00"

    login.env["HOLD"].unlink()
    again = by_id(login.json("matrix.submit", "--resume", folder, "--wait", status=1))
    assert {id: cell["outcome"] for id, cell in again.items()} == wanted
    ran = tally(login)
    assert ran["compile demo/7.2 plain"] == ran["cpu demo/7.2 plain"] == 1
    assert ran["gpu demo/7.2 instinct"] == ran["gpu demo/7.2 radeon"] == 1
    assert sum(count for line, count in ran.items() if line.startswith("compile")) == 1
    assert {line for line in ran if line.startswith("link")} == {"link demo/7.2 plain"}
    assert ran["slow demo/7.2 radeon"] == 2
    assert "has lost nothing" in login("matrix.submit", "--resume", folder, status=2).text


def test_a_job_uses_only_its_own_gpu_and_a_time_limit_is_infra(cluster, login):
    login.env["ROCR_VISIBLE_DEVICES"] = "0"  # The login node's mask means nothing on a node.
    slow = login.json("matrix.submit", "--select=demo/7.2/gfx942/slow", "--source=source")
    eventually(lambda: tally(login)["slow demo/7.2 instinct"])
    assert "is running" in login("matrix.merge", slow["run_dir"], status=3).text
    (beside,) = login.json("matrix.submit", "--select=demo/7.2/gfx942/gpu", "--wait")["cells"]
    assert beside["notes"]["mask"] == "1"

    # Sooner than a minute, which is the shortest limit.
    job = slow["jobs"][-1]["id"]
    cluster.ask("scontrol", "update", f"JobId={job}", "TimeLimit=1")
    update = ["scontrol", "update", f"JobId={job}", "EndTime=now+2"]
    eventually(lambda: not subprocess.call(update, env=os.environ | cluster.env))
    eventually(lambda: cluster.states()["demo-7.2-gfx942-slow"] == "TIMEOUT")
    (cell,) = login.json("matrix.merge", slow["run_dir"], status=3)["cells"]
    assert cell["outcome"] == "infra" and "time limit" in cell["reason"]

    write(login.cwd / "source/edit.txt")
    edited = login("matrix.submit", "--resume", slow["run_dir"], "--wait", status=2)
    assert "has changed since this run began" in edited.text


def test_ctrl_c_cancels_its_own_jobs(cluster, login):
    cluster.ask("sbatch", "--job-name=other", "--hold", "--output=/dev/null", "--wrap=true")
    with login.start("matrix.submit", "--select=demo/7.2/gfx1100/slow", "--wait") as child:
        eventually(lambda: tally(login)["slow demo/7.2 radeon"] or child.poll())
        child.send_signal(signal.SIGINT)
        out, _ = child.communicate()
    assert child.returncode == 130 and "--resume" in out
    eventually(lambda: cluster.states()["demo-7.2-gfx1100-slow"] == "CANCELLED")
    assert cluster.states()["other"] == "PENDING"
    (folder,) = login.cwd.glob("runs/2*")
    (cell,) = login.json("matrix.merge", folder, status=3)["cells"]
    assert cell["outcome"] == "infra" and "was cancelled" in cell["reason"]
    # The results outlive the cluster.
    copy = shutil.copytree(folder, login.cwd / "copy")
    login.env["PATH"] = ""
    assert by_id(login.json("matrix.merge", copy, status=3)) == {cell["id"]: cell}


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        (["--partition=gpu"], 2, "Did you mean 'gpus'?"),
        (["--gres=gfx942=mi300"], 2, "Did you mean 'gpu:mi300x'?"),
        (["--gpus-per-job=3", "--gpu-policy=required"], 3, "no node has more than 2"),
        (["--sbatch-arg=--nodelist=plain"], 2, "sbatch refused"),  # The build is in by then.
    ],
)
def test_a_refused_matrix_leaves_no_job(cluster, login, flags, status, said):
    done = login("matrix.submit", "--select=demo/7.2/gfx942/gpu", *flags, status=status)
    assert said in done.text
    eventually(lambda: not cluster.ask("squeue", "-h"))
    assert "gpu demo/7.2 instinct" not in tally(login)


def test_four_shards_give_the_record_of_one_whole_run(cluster, cli, tmp_path):
    sharded_project.make(cli)
    flags = sharded_project.SUITES, "--gfx=gfx942"
    cli.env |= (gpus := stand_in_gpus(tmp_path / "own", "gfx942"))
    whole = cli.json("mine.test", *flags, status=1)
    once = sharded_project.taken_tally(cli)
    assert {c["id"].rpartition("/")[2]: c["outcome"] for c in whole["cells"]} == OUTCOMES

    cli.env = {name: text for name, text in cli.env.items() if name not in gpus} | cluster.env
    site = "--gres=gfx942=mi300x", "--partition=gpus", "--cpu-partition=cpus"
    merged = cli.json("matrix.submit", *flags, *site, "--shards=4", "--wait", status=1)
    assert verdicts(merged) == verdicts(whole)
    ran = Counter(sharded_project.taken_tally(cli))
    assert ran.keys() == set(once) and {name for name in ran if ran[name] > 1} == {"open", "close"}
    folder = Path(merged["run_dir"])
    assert len(list(folder.glob("parts/*-[1-4]of4"))) == 3 * 4

    (lost,) = folder.glob("parts/*-gtest-3of4")
    shutil.rmtree(lost)
    cell = cli.cells("matrix.merge", folder, status=1)["gtest"]
    assert cell["outcome"] == "infra" and "no result of shard 3/4" in cell["reason"]
    again = cli("matrix.submit", "--resume", folder, "--wait", "--json", status=1)
    assert again.stderr.count("submitted") == 2  # The build, and that shard.
    assert verdicts(json.loads(again.stdout)) == verdicts(whole)
