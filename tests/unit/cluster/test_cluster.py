"""Plan files, their division into jobs, and what is read from schedulers."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocmports.cache import stamps
from rocmports.cluster import flags, handover, slurm
from rocmports.config.settings import Settings
from rocmports.engines import stores
from rocmports.errors import BadInput
from rocmports.gpus import detection
from tests.support import stand_in_gpus, write


def test_the_gres_of_real_sites():
    nodes = ["gpu:mi300x:8(S:0-1)", "(null)", "gpu:4", "gpu:a:1(S:0,2),gpu:b:2,tmp:100G"]
    found = slurm.resources(nodes)
    assert found == {"gpu": 8, "gpu:a": 1, "gpu:b": 2, "gpu:mi300x": 8}
    site = slurm.Site(8, found, {"gfx942": "mi300x", "gfx90a": "gpu"})
    assert [site.gres(gfx) for gfx in ("gfx942", "gfx90a")] == ["gpu:mi300x", "gpu"]
    assert not site.lack("gfx942", 8) and "more than 8" in site.lack("gfx942", 9)


@given(st.text("gpu:,()S018-a", max_size=30))
def test_any_gres_text_is_read(text):
    assert all(count >= 0 for count in slurm.resources([text]).values())


@pytest.mark.parametrize(
    ("env", "present", "indexes"),
    [
        ({"SLURM_JOB_GPUS": "2", "ROCR_VISIBLE_DEVICES": "2"}, 4, [2]),
        ({"SLURM_JOB_GPUS": "1,3"}, 4, [1, 3]),  # The site sets no mask for ROCm.
        ({"SLURM_JOB_GPUS": "3"}, 1, [0]),  # A cgroup hides the others.
        ({}, 4, []),
    ],
)
def test_a_job_has_only_the_gpus_that_it_was_granted(tmp_path, monkeypatch, env, present, indexes):
    for name, value in (stand_in_gpus(tmp_path, *["gfx942"] * present) | env).items():
        monkeypatch.setenv(name, str(value))
    assert [gpu.index for gpu in slurm.granted(detection.visible(Settings()))] == indexes


def test_a_job_keeps_to_its_cores_and_memory(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "512")
    settings = Settings(slurm.allocation())
    assert (settings.cores, settings.memory) == (4, 2 << 30)


@pytest.mark.parametrize(
    ("typed", "passed"), [("90", "90"), ("2h", "120"), ("61s", "2"), ("1-04:00:00", "1-04:00:00")]
)
def test_time_limits(typed, passed):
    assert flags.TIME.parse([typed]) == passed


@pytest.mark.parametrize("text", ["ghcr.io/team/x", "localhost:5000", "10.0.0.1:5000/a", "hub:443"])
def test_a_store_that_starts_with_a_host_is_a_registry(text):
    assert stores.parse(f"{text}/") == stores.Registry(text)


@pytest.mark.parametrize("text", ["images", "/shared/a.b", "./ghcr.io", "../up", "~/images"])
def test_any_other_store_is_a_folder(text):
    assert stores.parse(text) == stores.Folder(Path(text).expanduser().resolve())


@pytest.mark.parametrize("text", ["https://ghcr.io/team", "ghcr.io/Team", "ghcr.io/team:1"])
def test_a_store_that_is_neither_is_refused(text):
    with pytest.raises(BadInput):
        stores.parse(text)


def test_a_builds_archive_leaves_out_the_stamps(tmp_path):
    stamp = stamps.stamp_file(tmp_path / "cache", write(tmp_path / "cache/builds/a/made"))
    write(stamp, "a verdict with a secret")
    handover.create_tarball(
        tmp_path / "a.tar", {"cache": tmp_path / "cache"}, ["cache/builds/a"], 1
    )
    (there := tmp_path / "there").mkdir()
    handover.extract_tarball(tmp_path / "a.tar", there)
    assert [path.name for path in there.rglob("*") if path.is_file()] == ["made"]
