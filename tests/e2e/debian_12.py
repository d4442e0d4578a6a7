"""Runs a planned step of a bundle on Debian 12, whose glibc is older than that of every row."""

import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

from rocmports.config.settings import Settings
from rocmports.engines import images
from rocmports.fetch.network import Network
from rocmports.gpus.virtual import trace
from rocmports.system.root import Root
from tests.e2e.small_image import docker


@contextmanager
def image(folder):
    """Yield an image with a shell and coreutils, and no C++ runtime. It takes seconds to make."""
    mirror = Network(Settings()).following_host_apt(["bookworm"]).mirrored(images.DEBIAN)
    options = [f"--aptopt={line}" for line in images._apt_settings()]
    variant = "--variant=extract", "--include=dash,coreutils"
    tarball, tag = folder / "root.tar", f"rocmports-test/debian-12:{uuid.uuid4().hex}"
    subprocess.run(
        ["mmdebstrap", "--quiet", *variant, *options, "bookworm", tarball, mirror], check=True
    )
    docker("import", tarball, tag)
    try:
        yield tag
    finally:
        docker("rmi", tag)


def emulate(steps, folder):
    """Return what a plan's one emulated step prints there, and what its GPU did.

    The plan must have run, so that the cache has the bundle, its inputs and the emulator.
    """
    (step,) = (each for each in steps if each.get("emulated_gpus"))
    (inputs,) = (Path(each["outputs"][0]) for each in steps if each["name"].endswith("'s inputs"))
    env = {name: text for name, text in step["env"].items() if not name.startswith("AMD_LOG")}
    variables = [f"--env={name}={text}" for name, text in (env | {"VGPU_LOG": "/out/log"}).items()]
    volumes = [f"--volume={Settings().cache}:/cache:ro", f"--volume={folder}:/out"]
    volumes += (f"--volume={inputs / name}:/{name}:ro" for name in Root(inputs).walk("/"))
    with image(folder) as tag:
        place = "--rm", "--network=none", f"--tmpfs={step['cwd']}", *volumes, *variables, tag
        printed = docker("run", *place, *step["argv"], stderr=subprocess.STDOUT, timeout=1800)
    return printed, trace.read(folder / "log")
