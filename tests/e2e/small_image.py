"""An image of a few megabytes with a stand-in ROCm, and a registry on loopback."""

import re
import shutil
import socket
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.e2e.slurm_cluster import free_port
from tests.support import BUILD_TOOLS, eventually, stand_in_rocm, write

PROGRAMS = ("cat", "chmod", "env", "id", "ls", "mkdir", "sed", "sh", "sleep", "tr", "true")


def docker(*argv, **more):
    return subprocess.check_output(["docker", *map(str, argv)], text=True, **more).strip()


def root_folder(root):
    for name in PROGRAMS:
        linked = subprocess.check_output(["ldd", f"/bin/{name}"], text=True)
        for path in (f"/bin/{name}", *re.findall(r"/\S+", linked)):
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path[1:])
    for tool in BUILD_TOOLS:  # Or the first layer installs them.
        (root / "bin" / tool).symlink_to("true")
    for name in ("dev", "proc", "sys", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True)
    write(root / "etc/passwd", "root:x:0:0::/:/bin/sh\n")
    write(root / "etc/group", "root:x:0:\n")
    stand_in_rocm(root / "opt/rocm")
    return root


class SmallImage:
    """A release of its own, so that its layers are no other test's."""

    def __init__(self, folder):
        self.release = f"7.2-t{uuid.uuid4().hex[:8]}"
        self.tag = f"rocmports-test/small:{self.release}"
        self.root = root_folder(folder / "root")
        self.tarball = shutil.make_archive(folder / "root", "tar", self.root)
        self.tags = {self.tag}

    @property
    def settings(self):
        row = f"{{channel: image, version: '7.2', base: '{self.tag}'}}"
        return f"source: source\nrocm: {self.release}\nreleases:\n  {self.release}: {row}\n"

    def load(self, cli):
        docker("import", self.tarball, self.tag)
        steps = cli.json("run", "--port=demo", "--dry-run")["steps"]
        self.tags |= {step["tag"] for step in steps if "tag" in step}

    def remove(self):
        subprocess.run(["docker", "rmi", "--force", *self.tags], capture_output=True)


@contextmanager
def registry(folder: Path):
    """Debian's docker-registry. Yields its address."""
    address = f"127.0.0.1:{(port := free_port())}"
    storage = f"storage: {{filesystem: {{rootdirectory: '{folder}'}}}}"
    config = write(folder / "config.yml", f"version: 0.1\n{storage}\nhttp: {{addr: '{address}'}}\n")

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["docker-registry", "serve", config], **quiet) as server:
        try:
            eventually(listening)
            yield address
        finally:
            server.kill()
