"""What the doctor concludes of an engine's set-up, a device's mode and the host's tools."""

import os
import stat
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rocmports.cache.reads import can_trace
from rocmports.config.settings import Settings
from rocmports.plan.ccache import ccache_on_host, guard_on_host
from rocmports.system import visual_studio
from rocmports.system.files import free_space
from rocmports.system.operating import native
from rocmports.text import size

Status = Literal["ok", "warning", "failed"]
CONTAINERD_STORE = Path("/var/lib/containerd")
_UDEV_RULE = 'SUBSYSTEM=="{}", KERNEL=="{}", GROUP="render", MODE="0660"'


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str
    remedy: str = ""


def docker_setup(info: Mapping[str, Any], settings: Settings) -> Iterator[Check]:
    """Name each way of setting Docker up that changes what a run can do. `info` is its own."""
    options = {option.split(",")[0] for option in info.get("SecurityOptions") or ()}
    passed = " ".join(settings.engine_arg)
    if "name=selinux" in options and "disable" not in passed:
        yield Check(
            "selinux",
            "warning",
            "Docker confines containers with SELinux, which blocks their access to your folders "
            "and GPUs",
            "Pass --engine-arg=--security-opt=label=disable.",
        )
    if "name=rootless" in options:
        yield Check(
            "rootless",
            "warning",
            "rootless Docker cannot give containers your groups, which they need to open the GPUs",
            "Use Podman with crun, or run `sudo setfacl -m u:$USER:rw /dev/kfd /dev/dri/renderD*`.",
        )
    if "name=userns" in options and "--userns" not in passed:
        yield Check(
            "userns-remap",
            "warning",
            "Docker remaps users, so containers may neither write to the cache nor open the GPUs",
            "Pass --engine-arg=--userns=host.",
        )
    if str(info.get("DockerRootDir")).startswith("/var/snap/"):
        yield _snap(settings)
    if ["driver-type", "io.containerd.snapshotter.v1"] in (info.get("DriverStatus") or ()):
        yield _containerd_store(settings)


def windows_setup(rocm_version: str) -> Iterator[Check]:
    """Check what a build on Windows needs beside ROCm."""
    if lack := visual_studio.lacking() or visual_studio.clash_with(rocm_version):
        detail, _, remedy = lack.partition(". ")
        yield Check("tools", "failed", detail, remedy)
    else:
        yield Check("tools", "ok", "Visual Studio's C++ tools, a Windows SDK, CMake and Ninja")
    if not native.find_program("git", os.environ.get("PATH")):
        yield Check("git", "warning", "git is not on PATH", "Install it to clone and to patch.")
    if native.takes_long_paths():
        yield Check("paths", "ok", "they may be longer than 260 characters")
    else:
        remedy = "Turn on Windows' setting LongPathsEnabled, or pass a short --cache-dir."
        yield Check("paths", "warning", "they end at 260 characters, and builds come close", remedy)


def host_setup() -> Iterator[Check]:
    """Name what makes builds on the host slower than they need be."""
    cost = "so each build compiles every file"
    if not ccache_on_host():
        yield Check("ccache", "warning", f"ccache is not on PATH, {cost}", "Install it.")
    elif not guard_on_host():
        detail = f"the path of Python or of rocm-ports has a space or `$`, {cost}"
        yield Check("ccache", "warning", detail, "Install them under a path with neither.")
    if native.NAME == "linux" and not can_trace():
        detail = "strace does not run here, so every run builds again"
        yield Check("strace", "warning", detail, "Install it, and allow ptrace.")


def _snap(settings: Settings) -> Check:
    for folder in (settings.cache, settings.output):
        inside = folder.relative_to(Path.home()).parts if Path.home() in folder.parents else None
        if folder != Path.home() and (not inside or inside[0].startswith(".")):
            return Check(
                "snap",
                "warning",
                f"Docker is a snap, which cannot read {folder}",
                "Keep --cache-dir and --out below your home, in folders that are not hidden.",
            )
    return Check("snap", "ok", "Docker is a snap, and can read the cache and the output folder")


def _containerd_store(settings: Settings) -> Check:
    detail = "Docker uses containerd for its image storage"
    if not CONTAINERD_STORE.exists():
        return Check("image store", "ok", detail)
    free = free_space(CONTAINERD_STORE)
    detail += f", and {CONTAINERD_STORE} has {size(free)} free"
    if free >= settings.min_free:
        return Check("image store", "ok", detail)
    remedy = "Run `rocm-ports runner.clean`, or move `root` in /etc/containerd/config.toml."
    return Check("image store", "warning", detail, remedy)


def _group_name(status: os.stat_result) -> str:
    """Return the group that may open a device; an empty string if no user should join one."""
    import grp  # Windows has neither this module nor such devices.

    both = stat.S_IRGRP | stat.S_IWGRP
    if status.st_gid == 0 or status.st_mode & both != both:
        return ""
    try:
        return grp.getgrgid(status.st_gid).gr_name
    except KeyError:
        return ""


def closed_device(device: Path, *, engine_adds_groups: bool) -> Check:
    """Say how this user can come to open a GPU's device file."""
    status = device.stat()
    detail = f"you may not open {device}, whose mode is {stat.S_IMODE(status.st_mode):04o}"
    if group := _group_name(status):
        remedy = f"Run `sudo usermod -aG {group} $USER`, and log in again."
    else:
        rule = _UDEV_RULE.format(*(("kfd", "kfd") if device.name == "kfd" else ("drm", "renderD*")))
        remedy = (
            f"Put the udev rule `{rule}` in /etc/udev/rules.d/70-amdgpu.rules, "
            "run `sudo udevadm trigger`, and join the group render."
        )
    opens_in_containers = engine_adds_groups and status.st_mode & stat.S_IWGRP
    return Check("permissions", "warning" if opens_in_containers else "failed", detail, remedy)


def is_only_for_a_group(device: Path) -> bool:
    """Tell whether only a group may open it. An access control list may name the user."""
    has_acl = sys.platform == "linux" and "system.posix_acl_access" in os.listxattr(device)
    return not (has_acl or device.stat().st_mode & stat.S_IWOTH)
