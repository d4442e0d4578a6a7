"""What the doctor makes of Docker's description of itself, and of closed devices."""

import grp
import os
import struct
from pathlib import Path
from types import SimpleNamespace

import pytest

from rocmports.config.settings import Settings
from rocmports.machine.diagnosis import closed_device, docker_setup, is_only_for_a_group

PLAIN = {"SecurityOptions": ["name=seccomp,profile=builtin"], "DockerRootDir": "/var/lib/docker"}


def named(info, **settings):
    texts = {name.replace("_", "-"): [str(value)] for name, value in settings.items()}
    return {check.name: check for check in docker_setup(PLAIN | info, Settings(texts))}


@pytest.mark.parametrize(("option", "name"), [("selinux", "selinux"), ("userns", "userns-remap")])
def test_a_security_option_is_named_until_its_remedy_is_followed(option, name):
    info = {"SecurityOptions": [f"name={option}"]}
    argument = named(info)[name].remedy.removeprefix("Pass --engine-arg=").rstrip(".")
    assert named(info, engine_arg=argument) == named({}) == {}


def test_rootless_docker_and_containerds_store_are_named():
    store = [["driver-type", "io.containerd.snapshotter.v1"]]
    found = named({"SecurityOptions": ["name=rootless"], "DriverStatus": store}, min_free=0)
    assert {name: check.status for name, check in found.items()} == {
        "rootless": "warning",
        "image store": "ok",
    }


@pytest.mark.parametrize(
    ("cache", "status"),
    [("~/.cache/ports", "warning"), ("/srv/ports", "warning"), ("~/ports", "ok")],
)
def test_the_snap_reads_only_plain_folders_at_home(cache, status):
    info = {"DockerRootDir": "/var/snap/docker/common/var-lib-docker"}
    found = named(info, cache_dir=Path(cache).expanduser(), out=Path.home() / "project")
    assert found["snap"].status == status


VIDEO = grp.getgrnam("video").gr_gid


@pytest.mark.parametrize(
    ("name", "mode", "group", "status", "remedy"),
    [
        ("kfd", 0o660, VIDEO, "warning", "usermod -aG video "),
        ("kfd", 0o600, 0, "failed", 'KERNEL=="kfd", GROUP="render"'),
        ("kfd", 0o600, VIDEO, "failed", "udev rule"),
        ("kfd", 0o660, 54321, "warning", "udev rule"),
        ("renderD128", 0o660, 0, "warning", 'SUBSYSTEM=="drm"'),
    ],
)
def test_a_closed_device(name, mode, group, status, remedy):
    found = os.stat_result((mode, 0, 0, 1, 0, group, 0, 0, 0, 0))
    check = closed_device(SimpleNamespace(name=name, stat=lambda: found), engine_adds_groups=True)
    assert check.status == status and remedy in check.remedy


def test_a_device_that_names_the_user_needs_no_group(tmp_path):
    (device := tmp_path / "kfd").touch(0o660)
    assert is_only_for_a_group(device)
    entries = (1, 6, -1), (2, 6, 1000), (4, 6, -1), (16, 6, -1), (32, 0, -1)  # setfacl -m u:1000:rw
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(device, "system.posix_acl_access", acl)
    assert not is_only_for_a_group(device)
