"""Runs a planned step of a bundle on Debian 12, whose glibc is older than that of every row."""

import subprocess
import uuid
from contextlib import contextmanager

from rocmports.config.settings import Settings
from rocmports.engines import images
from rocmports.fetch.network import Network
from rocmports.gpus.virtual import trace
from tests.e2e.small_image import docker


@contextmanager
def image(folder):
    """Yield an image with a shell and coreutils, and no C++ runtime. It takes seconds to make."""
    mirror = Network(Settings()).following_host_apt(["bookworm"]).mirrored(images.DEBIAN)
    options = [f"--aptopt={line}" for line in images._apt_settings()]
    variant = "--variant=extract", "--include=dash,coreutils"
    tarball, tag = folder / "root.tar", f"rocmports-test/debian-12:{uuid.uuid4().hex}"
    subprocess.run(["mmdebstrap", *variant, *options, "bookworm", tarball, mirror], check=True)
    docker("import", tarball, tag)
    try:
        yield tag
    finally:
        docker("rmi", tag)


def emulate(step, folder):
    """Return what a step prints there, and what its GPU did. The cache has all that it needs."""
    env = {name: text for name, text in step["env"].items() if not name.startswith("AMD_LOG")}
    variables = [f"--env={name}={text}" for name, text in (env | {"VGPU_LOG": "/out/log"}).items()]
    volumes = f"--volume={Settings().cache}:/cache:ro", f"--volume={folder}:/out"
    with image(folder) as tag:
        place = "--rm", "--network=none", f"--tmpfs={step['cwd']}", *volumes, *variables, tag
        printed = docker("run", *place, *step["argv"], stderr=subprocess.STDOUT, timeout=1800)
    return printed, trace.read(folder / "log")
