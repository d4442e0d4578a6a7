"""The made-up machine of the virtual GPU."""

import os
import re

import pytest

from rocmports.errors import BadInput
from rocmports.gpus.virtual import driver, topology
from rocmports.rocm.targets import TARGETS


def properties(machine, node):
    path = machine / f"sys/class/kfd/kfd/topology/nodes/{node}/properties"
    return {name: int(value) for name, value in map(str.split, path.read_text().splitlines())}


def test_every_target_has_a_node_that_names_it(tmp_path):
    assert list(topology.CARDS) == list(TARGETS)
    topology.write(tmp_path, list(TARGETS))
    for node, target in enumerate(TARGETS, 1):
        gpu = properties(tmp_path, node)
        version = gpu["gfx_target_version"]
        assert f"gfx{version // 10000}{version // 100 % 100}{version % 100:x}" == target
        assert gpu["cu_per_simd_array"] > 0
        assert (tmp_path / f"dev/dri/renderD{gpu['drm_render_minor']}").is_file()


def test_gfx1250_is_not_of_the_revision_that_counts_as_gfx1250_strict(tmp_path):
    topology.write(tmp_path, ["gfx1250"])
    assert properties(tmp_path, 1)["capability"] & 0x03C00000


def test_gpus_of_one_target_are_told_apart(tmp_path):
    topology.write(tmp_path, ["gfx942", "gfx942"])
    first, second = properties(tmp_path, 1), properties(tmp_path, 2)
    for name in ("unique_id", "location_id", "drm_render_minor"):
        assert first[name] != second[name]
    assert properties(tmp_path, 0)["io_links_count"] == 2


def test_anyone_can_read_the_machine_wherever_it_is_moved(tmp_path):
    before = os.umask(0o077)
    try:
        topology.write(tmp_path / "made", ["gfx1100"])
    finally:
        os.umask(before)
    moved = (tmp_path / "made").rename(tmp_path / "moved")
    for path in (moved, *moved.rglob("*")):
        assert path.resolve(strict=True).is_relative_to(moved)
        assert path.stat().st_mode & 0o777 == (0o755 if path.is_dir() else 0o644)


def test_an_unknown_target_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(BadInput, match="gfx110X"):
        topology.write(tmp_path, ["gfx1100", "gfx110X"])
    assert not list(tmp_path.iterdir())


def test_no_more_gpus_are_made_than_the_library_holds(tmp_path):
    header = (driver.SOURCES / "virtual_gpu.h").read_text()
    limit = int(re.search(r"MAX_GPUS = (\d+)", header)[1])
    with pytest.raises(BadInput, match=f"at most {limit} GPUs"):
        topology.write(tmp_path, ["gfx1100"] * (limit + 1))
