"""Plan files, their division into jobs, and what is read from schedulers."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.cluster import export, handover, merge, planfile, slurm, submit
from rocmports.cluster.planfile import Part
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.results import record as records
from rocmports.results.model import CellResult, Record, Verdict
from rocmports.results.redaction import Redactor
from tests.cluster_support import checkout
from tests.support import Cli

MIRROR = "--mirror=https://repo.radeon.com=https://me:secret-word@mirror.example"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    home = tmp_path_factory.mktemp("planner")
    cli = Cli(checkout(home / "work"), ROCMPORTS_CACHE_DIR=home / "cache")
    flags = "--port=demo", "--source=source", "--rocm=7.1,7.2", "--gfx=gfx942,gfx1100", MIRROR
    return Path(cli.json("matrix.export", *flags, "--runner=gfx942=mi300x")["plan"]).parent


@pytest.fixture
def folder(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "matrix")


@pytest.fixture(scope="module")
def matrix(exported):
    return planfile.load(exported)


def test_each_release_is_built_once_and_each_gpu_suite_is_a_job(matrix):
    parts = [(part.name, part.build, part.gpus) for part in matrix.parts if "7.2" in part.name]
    build = "build-demo-7.2"
    assert parts == [
        (build, "", 0),
        *((f"demo-7.2-gfx942-{suite}", build, 1) for suite in ("gpu", "slow", "extra")),
        ("demo-7.2-cpu", build, 0),
    ]
    assert "demo/7.2/gfx942/build" not in matrix.part("demo-7.2-cpu").cells
    assert "--runner gfx1100=LABEL" in matrix.unplaced["demo/7.2/gfx1100/gpu"]


def test_a_plan_moves_with_its_checkout_and_holds_no_credentials(
    exported, matrix, tmp_path, monkeypatch
):
    assert "secret-word" not in "".join(path.read_text() for path in exported.iterdir())
    monkeypatch.chdir(checkout(tmp_path))
    with pytest.raises(BadInput, match="--mirror held credentials"):
        matrix.settings_for(Settings())
    settings = matrix.settings_for(Settings({"mirror": ["a=b"], "cache-dir": ["here"]}))
    assert (settings.source, settings.cache) == (tmp_path / "source", tmp_path / "here")
    assert (settings.mirror, settings.rocm) == ((("a", "b"),), ("7.1", "7.2"))


def test_a_secret_variable_reaches_the_steps_but_not_the_plan(toy):
    script = "[ $HF_TOKEN$PLAIN = sesame7 ] && echo case token passed"
    flags = "--port=toy", "--suite=cpu", "--env=HF_TOKEN=sesame", "--env=PLAIN=7"
    plan = toy.json("matrix.export", *flags, "--script", script.replace("sesame", 'ses""ame'))
    part = "matrix.run", plan["plan"], "--part", ",".join(part["name"] for part in plan["parts"])
    assert "Export HF_TOKEN" in toy(*part, status=2).text
    toy.env["HF_TOKEN"] = "sesame"
    toy(*part)
    toy("matrix.merge", plan["plan"])
    assert not any(b"sesame" in p.read_bytes() for p in toy.cwd.rglob("runs/**/*") if p.is_file())


def test_slurm_jobs_get_secrets_as_variables(matrix, tmp_path):
    texts = {"env": ["HF_TOKEN=sesame", "A=b"], "source": ["https://git.example/a?token=sesame"]}
    settings = Settings({**texts, "cache-dir": [str(tmp_path)]})
    matrix = replace(matrix, settings=settings.stored([Settings.env, Settings.source]))
    env = submit._environment(matrix, settings)
    assert (env["HF_TOKEN"], [env["ROCMPORTS_SOURCE"]]) == ("sesame", texts["source"])
    assert "A" not in env


def test_credentials_that_no_job_could_be_given_are_refused(toy):
    flags = "--port=toy", "--url=https://files.example/a?token=sesame"
    assert "--url holds credentials" in toy("matrix.export", *flags, status=2).text


def test_an_export_names_an_idle_pattern_and_refuses_a_file_as_its_folder(toy):
    said = toy("matrix.export", "--select=toy/*/*/cpu,toy/*/*/x*", "--folder=toy.py", status=2).text
    assert "x* matches no matrix entry" in said and "toy.py is not a folder" in said


def test_a_release_with_credentials_is_read_from_the_settings_file(cli):
    row = {"channel": "amd-apt", "version": "7.2", "url": "https://apt.example/a?token=sesame"}
    checkout(cli.cwd, f"releases: {json.dumps({'site': row})}")
    path = Path(cli.json("matrix.export", "--port=bad", "--rocm=7.1")["plan"])
    assert "sesame" not in path.read_text()
    matrix, sections = planfile.load(path.parent), {"releases": {"site": row}}
    assert matrix.settings_for(Settings({}, sections)).sections == sections
    with pytest.raises(BadInput, match="release site held credentials"):
        matrix.settings_for(Settings())


@given(builds=st.integers(1, 200), each=st.integers(0, 12), kinds=st.integers(1, 5))
def test_github_never_gets_more_than_256_jobs(matrix, builds, each, kinds):
    parts = [Part(name=f"b{n}", cells=[]) for n in range(builds)]
    parts += [
        Part(name=f"s{n}", cells=[], build=f"b{n // each}", gfx=f"g{n % kinds}", gpus=1)
        for n in range(builds * each)
    ]
    runners = {f"g{n}": [f"label{n}"] for n in range(kinds)}
    jobs = export.github(replace(matrix, parts=parts), runners, {part.name: 60 for part in parts})
    every = [*jobs["builds"], *jobs["suites"]]
    assert len(every) + 2 <= 256 and (len(parts) > 254 or len(every) == len(parts))
    by_name = {part.name: part for part in parts}
    assert sorted(name for job in every for name in job["parts"].split(",")) == sorted(by_name)
    for job in jobs["suites"]:
        for part in map(by_name.get, job["parts"].split(",")):
            assert job["runner"] == runners[part.gfx]
            assert part.build in job["builds"].strip("{}").split(",")


def test_too_many_builds_are_refused(matrix):
    with pytest.raises(BadInput, match="256 jobs"):
        export.github(
            replace(matrix, parts=[Part(name=f"b{n}", cells=[]) for n in range(255)]), {}, {}
        )


def leave(folder, matrix, name, outcome, status):
    part, results = matrix.part(name), planfile.results(folder, name)
    cells = [CellResult(id=id, outcome=outcome, status=status, log="logs/a") for id in part.cells]
    merge.mark(results, matrix, folder)
    records.save(results, Record(cells=cells))


def test_one_missing_cell_fails_the_merge(folder, matrix):
    *others, last = (part.name for part in matrix.parts if part.build)
    for name in others:
        leave(folder, matrix, name, "passed", 0)
    only = replace(matrix, cells=[id for p in matrix.parts if p.build for id in p.cells])
    assert merge.merged(folder, only, {}).status == 3
    leave(folder, matrix, last, "passed", 0)
    whole = merge.merged(folder, only, {})
    assert whole.status == 0 and whole.cells[-1].log == f"parts/{last}/logs/a"


def test_another_plans_results_are_refused(folder, matrix):
    leave(folder, replace(matrix, id="earlier"), "demo-7.2-cpu", "passed", 0)
    with pytest.raises(BadInput, match="another plan"):
        merge.merged(folder, matrix, {})


def test_failures_in_a_job_that_ran_out_of_memory_are_infra(folder, matrix):
    leave(folder, matrix, name := "demo-7.2-gfx942-gpu", "failed", 1)
    for state, outcome in (("FAILED", "failed"), ("OUT_OF_MEMORY", "infra")):
        endings = slurm.SlurmJobs(folder, {name: slurm.Job("7", state)}).endings()
        cells = {cell.id: cell for cell in merge.merged(folder, matrix, endings).cells}
        assert cells["demo/7.2/gfx942/gpu"].outcome == outcome


@pytest.mark.parametrize(("state", "outcome"), [("TIMEOUT", "failed"), ("OUT_OF_MEMORY", "passed")])
def test_a_job_that_is_submitted_again_keeps_its_failures(folder, matrix, state, outcome):
    leave(folder, matrix, name := "demo-7.2-cpu", "failed", 1)
    endings = slurm.SlurmJobs(folder, {name: slurm.Job("7", state)}).endings()
    merge.make_way(folder, matrix, matrix.part(name), endings[name])
    leave(folder, matrix, name, "passed", 0)
    cells = {cell.id: cell for cell in merge.merged(folder, matrix, {}).cells}
    assert cells["demo/7.2/gfx942/cpu"].outcome == outcome


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


@given(data=st.data(), value=JSON)
def test_a_damaged_plan_is_bad_input(exported, folder, data, value):
    document = json.loads((exported / "plan.json").read_text())
    document[data.draw(st.sampled_from(sorted(document)))] = value
    (folder / "plan.json").write_text(json.dumps(document))
    try:
        merge.merged(folder, planfile.load(folder), {})
    except BadInput as error:
        assert "plan.json" in str(error)


def test_names_in_a_plan_or_a_handover_stay_in_their_folders(folder, matrix):
    planfile.save(folder, replace(matrix, parts=[Part(name="../up", cells=[])]))
    with pytest.raises(BadInput, match="is not a name"):
        planfile.load(folder)
    texts = dict.fromkeys(("reason", "log", "fingerprint", "fetched", "content"), "")
    made = handover.Made(
        outcome="passed", status=0, seconds=0.0, verdict=Verdict(), outputs=["out/../up"], **texts
    )
    built = handover.Handover(plan="p", build="b", out="", ended=[], steps={"a": made})
    built.save(folder, Redactor())
    with pytest.raises(BadInput, match="is not in the cache"):
        handover.load(folder, "b", "p")


def test_a_dry_run_shows_the_jobs_and_needs_no_slurm(cli):
    cli.env["PATH"] = ""
    flags = "--select=whisper/7.2/gfx942/bench", "--gres=gfx942=mi300x", "--memory=2G"
    shown = cli("matrix.submit", *flags, "--dry-run").stdout
    assert "--mem=2048M --gres=gpu:mi300x:1 --dependency=afterok:build-whisper-7.2" in shown
    assert "login node" in cli("matrix.submit", *flags, status=3).text
    assert not any(cli.cwd.iterdir())
