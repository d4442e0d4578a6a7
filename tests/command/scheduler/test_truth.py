"""The rules of truth, outcomes and exit statuses, through the command."""

import json
import shlex

import pytest

from tests.support import outcomes, stand_in_gpus, write

PROVEN = "echo case one passed; echo evidence"


@pytest.fixture
def with_gpus(toy, tmp_path):
    toy.env |= stand_in_gpus(tmp_path, "gfx942", "gfx942")
    return toy


def test_without_a_gpu_its_suites_are_not_run_and_the_last_line_says_so(toy):
    done = toy("toy.test", "--script", PROVEN)
    assert done.stdout.splitlines()[-1] == "1 passed, 1 not-run; 1 GPU suite did not run."
    record = toy.record()
    assert [(cell["id"], cell["outcome"]) for cell in record["cells"]] == [
        ("toy/7.2.4/gfx942/cpu", "passed"),
        ("toy/7.2.4/gfx942/gpu", "not-run"),
    ]
    assert record["version"] == 1 and record["cells"][0]["rocm_version"] == "7.2.4"
    assert (record["folder"] / "junit.xml").exists()


def test_a_run_in_which_no_suite_ran_fails(toy):
    assert "no suite ran" in toy("toy.test", "--suite", "gpu", status=1).stdout


def test_a_required_gpu_is_an_error_before_anything_runs(toy):
    assert "no AMD GPU" in toy("toy.test", "--gpu-policy", "required", status=3).stderr
    assert not (toy.cwd / "runs").exists()


@pytest.mark.parametrize(
    ("script", "outcome", "status", "reason"),
    [
        ("true", "failed", 1, "no test ran"),
        ("echo case a skipped", "failed", 1, "every test was skipped"),
        ("echo case a passed; exit 7", "failed", 1, "status 7"),
        ("echo case a passed; kill -9 $$", "failed", 1, "status 137"),
        ("echo case a passed; echo case b failed", "failed", 1, "b: failed"),
        ("echo case a error", "failed", 1, "unknown outcome"),
        ("echo case a passed; echo case b flaky", "flaky", 0, ""),
        ("echo case a passed; echo case b skipped", "passed", 0, ""),
        ("echo No space left on device; exit 1", "failed", 1, "status 1"),
    ],
)
def test_outcomes(toy, script, outcome, status, reason):
    cell = toy.cells("toy.test", "--suite", "cpu", "--script", script, status=status)["cpu"]
    assert cell["outcome"] == outcome and reason in cell["reason"]


def test_naming_one_test_hides_no_crash(toy):
    script = "echo case a passed; echo case b failed; kill -SEGV $$"
    cell = toy.cells("toy.test", "--test=a", "--script", script, status=1)["cpu"]
    assert "status 139" in cell["cases"][-1]["message"]


def test_secret_variables_reach_the_step_and_nothing_else(toy):
    flags = "--env=HF_TOKEN=opensesame", "--script", "echo $HF_TOKEN; echo case ${#HF_TOKEN} failed"
    said = toy("toy.test", *flags, status=1).text + toy("toy.test", *flags, "--dry-run").text
    said += "".join(path.read_text() for path in toy.cwd.glob("runs/**/*.*"))
    assert "10: failed" in said and "opensesame" not in said
    repeat = toy.record()["cells"][0]["repeat"][1:]
    assert "Export HF_TOKEN" in toy(*repeat, status=2).stderr
    toy.env["HF_TOKEN"] = "another"
    assert "7: failed" in toy(*repeat, status=1).stdout


def test_a_gpu_suite_passes_only_with_evidence(with_gpus):
    cells = with_gpus.cells("toy.test", status=1)
    assert outcomes(cells) == {"cpu": "passed", "gpu": "failed"}
    assert [case["outcome"] for case in cells["gpu"]["cases"]] == ["failed"]
    suites = "--suite", "gpu,gpu-in-name-only"
    cells = with_gpus.cells("toy.test", *suites, "--script", PROVEN, status=1)
    assert outcomes(cells) == {"gpu": "passed", "gpu-in-name-only": "failed"}
    assert with_gpus.record()["warnings"] == ["The GPUs of this run are stand-ins."]


def test_policy_off_and_other_targets_leave_gpus_alone(with_gpus):
    script = 'echo "case mask$ROCR_VISIBLE_DEVICES passed"'
    for flags in (["--gpu-policy", "off"], ["--gfx", "gfx90a"]):
        cells = with_gpus.cells("toy.test", "--script", script, *flags)
        assert outcomes(cells) == {"cpu": "passed", "gpu": "not-run"}
        assert cells["cpu"]["cases"][0]["name"] == "mask-1"


def test_cells_run_side_by_side_each_under_one_mask(with_gpus, tmp_path):
    with_gpus.env["HIP_VISIBLE_DEVICES"] = "0,1"
    script = f"""cd {tmp_path}; touch $0; until [ -e gpu -a -e gpu-too ]; do sleep 0.05; done
        echo "case $ROCR_VISIBLE_DEVICES$HIP_VISIBLE_DEVICES passed"; echo evidence"""
    cells = with_gpus.cells(
        "toy.test", "--suite", "gpu,gpu-too", "--timeout=60", "--script", script
    )
    assert sorted(cell["cases"][0]["name"] for cell in cells.values()) == ["0", "1"]


def test_a_gpu_that_computes_wrongly_is_infra_and_is_not_used_again(with_gpus):
    flags = "--suite", "gpu,gpu-too", "--devices", "1", "--env", "BROKEN_GPU=1", "--script", PROVEN
    cells = with_gpus.cells("toy.test", *flags, status=3)
    assert set(outcomes(cells).values()) == {"infra"}
    for cell in cells.values():
        assert "GPU 1 failed a test kernel for gfx942 (probe: computed 0, not 1)" in cell["reason"]
    assert len(list(with_gpus.record()["folder"].glob("steps/*/probe.log"))) == 1


def test_a_failed_build_blocks_only_what_needs_it(toy, tmp_path):
    write(tmp_path / "source/build.sh", "echo it broke; exit 2")
    flags = "--source", tmp_path / "source", "--suite", "cpu,build,built"
    done = toy("toy.test", *flags, status=1)
    cells = {cell["id"].rpartition("/")[2]: cell for cell in toy.record()["cells"]}
    assert outcomes(cells) == {"cpu": "passed", "build": "failed", "built": "blocked"}
    assert "| it broke" in done.stdout and cells["built"]["log"] in done.stdout


def test_a_failure_outranks_infra(toy, server):
    flags = "--suite", "cpu,download", "--script", "false", "--url", f"{server.url}/absent"
    assert outcomes(toy.cells("toy.test", *flags, status=1)) == {
        "cpu": "failed",
        "download": "infra",
    }


def test_another_rocm_than_the_releases_is_an_error(toy):
    cell = toy.cells("toy.test", "--rocm", "7.0", "--suite", "cpu", status=3)["cpu"]
    assert "holds ROCm 7.2.4, not 7.0" in cell["reason"]


def test_the_printed_command_repeats_a_failure_with_text_kept_as_text(toy):
    script = 'echo "case $X failed"'
    done = toy("toy.test", "--script", script, "--env", "X=$(id);'é", status=1)
    line = next(line for line in done.stdout.splitlines() if "repeat:" in line)
    (cell,) = toy.json(*shlex.split(line)[2:], status=1)["cells"]
    assert (cell["id"], cell["cases"][0]["name"]) == ("toy/7.2.4/gfx942/cpu", "$(id);'é")


def test_a_dry_run_prints_the_commands_that_a_run_executes(toy):
    plan = toy.json("toy.test", "--suite", "cpu", "--dry-run")
    assert not (toy.cwd / "runs").exists()
    record = json.loads(toy("toy.test", "--suite", "cpu", "--json").stdout)
    (step,) = (step for step in plan["steps"] if "argv" in step)
    log = toy.record()["folder"] / record["cells"][0]["log"]
    planned = [word.replace(f"{toy.cwd}/runs/RUN", record["run_dir"]) for word in step["argv"]]
    assert shlex.split(log.read_text().splitlines()[0])[1:] == planned
    assert [s["name"] for s in toy.record()["steps"]] == [s["name"] for s in plan["steps"]]


def test_expected_failures_still_run(toy):
    write(toy.cwd / "rocm-ports-expected.yaml", "expected:\n- {test: b, reason: known}")
    run = "toy.test", "--suite", "cpu", "--script"
    assert toy.cells(*run, "echo case b failed; false")["cpu"]["outcome"] == "expected-failure"
    assert toy.cells(*run, "echo case b passed", status=1)["cpu"]["outcome"] == "unexpected-pass"


def test_the_page_never_calls_a_stand_in_a_real_gpu(with_gpus):
    with_gpus("toy.test", "--script", PROVEN)
    page = (with_gpus.record()["folder"] / "report.html").read_text()
    assert "passed without a GPU" in page and "1 GPU suite ran on a stand-in." in page
    assert ", on a real GPU" not in page


def test_nor_where_an_older_record_has_only_the_warning(with_gpus):
    with_gpus("toy.test", "--script", PROVEN)
    folder = with_gpus.record()["folder"]
    record = json.loads((folder / "run.json").read_text())
    for cell in record["cells"]:
        cell["notes"] = {}
    write(folder / "run.json", json.dumps(record))
    assert "1 GPU suite ran on a stand-in." in with_gpus("report.show", "--markdown").stdout
