"""Real engines with a very small image, run by this user or by an ordinary one."""

import grp
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests import buildkit
from tests.support import BUILD_TOOLS, REPOSITORY, WORKSPACES, Cli, eventually, stand_in_rocm, write

IMAGE = "localhost/rocmports-test-rocm:3"
USER = "rocmports-test"
PROGRAMS = "sh bash cat chmod cp env head id ls sleep stat tail touch tr true whoami".split()  # noqa: SIM905
# crun refuses hybrid cgroups, and Podman's default limits can exceed the machine's.
CONTAINERS_CONF = """
    [containers]
    default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
    [engine]
    runtime = "runc"
    cgroup_manager = "cgroupfs"
    events_logger = "file"
"""
# Each Podman command mounts the store's folder on itself, unless it is told not to. With several
# commands at once, Podman 4.3 can so cover a container's mount, and every later command then fails.
# The folders give root a store of its own; an ordinary user's is in that user's home.
STORAGE_CONF = """
    [storage]
    driver = "overlay"
    graphroot = "{folder}/store"
    runroot = "{folder}/run"
    [storage.options.overlay]
    skip_mount_home = "true"
"""


def small_root(folder):
    """A tar of a few of this machine's programs, and a stand-in for ROCm."""
    programs = {name: shutil.which(name) for name in PROGRAMS}
    libraries = re.findall(
        r"(/\S+) \(0x", subprocess.getoutput(f"ldd {' '.join(programs.values())}")
    )
    with tarfile.open(folder / "root.tar", "w", dereference=True) as tar:
        for name, path in programs.items():
            tar.add(path, f"bin/{name}")
        for tool in BUILD_TOOLS:  # So that none is installed.
            tar.add(programs["true"], f"bin/{tool}")
        for path in set(libraries):
            tar.add(path)
        tar.add(write(folder / "nsswitch.conf", "passwd: files\n"), "etc/nsswitch.conf")
        tar.add(write(folder / "passwd", "root:x:0:0::/:/bin/sh\n"), "etc/passwd")
        tar.add(write(folder / "group", "root:x:0:\n"), "etc/group")
        tar.add(stand_in_rocm(folder / "rocm"), "opt/rocm")
    return folder / "root.tar"


class Site:
    """An engine and its user. `kind` is one of the values of --engines."""

    def __init__(self, kind, folder, **env):
        self.engine = "podman" if kind.startswith("podman") else "docker"
        self.folder, self.prefix, self.uid = folder, [], os.getuid()
        self.buildkit = kind.startswith("buildkit")
        self.rootless = kind == "podman-user"
        storage = STORAGE_CONF.format(folder=folder)
        self.env = {
            "CONTAINERS_CONF": write(folder / "containers.conf", CONTAINERS_CONF),
            "CONTAINERS_STORAGE_CONF": write(folder / "storage.conf", storage),
            **env,
        }
        if kind.endswith("-user"):
            self._become_ordinary()
        if subprocess.call(self.command("image", "inspect", IMAGE), stdout=-3, stderr=-3):
            self("import", "--change=ENV PATH=/usr/local/bin:/bin", small_root(folder), IMAGE)

    def _become_ordinary(self):
        if subprocess.call(["id", USER], stdout=-3, stderr=-3):
            subprocess.check_call(["useradd", "--no-create-home", USER])
        self.uid = int(subprocess.check_output(["id", "-u", USER]))
        groups = [f"--groups={grp.getgrnam('docker').gr_gid}"]
        # Python may be in root's home. This lets the user read it, and write nothing more.
        reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        self.prefix = ["setpriv", f"--reuid={USER}", f"--regid={USER}", *groups, *reading]
        home = self.folder / "home"
        for name in ("rocmports", "frameworks", "docker"):
            shutil.copytree(REPOSITORY / name, home / "code" / name)
        self.env |= {"HOME": home, "XDG_RUNTIME_DIR": home, "USER": USER, "LOGNAME": USER}
        self.env["PYTHONPATH"] = home / "code"
        self.give(self.folder)

    def give(self, folder):
        if self.prefix:
            subprocess.check_call(["chown", "-hR", f"{USER}:", folder])

    def command(self, *argv):
        variables = (f"{name}={value}" for name, value in self.env.items())
        return [*self.prefix, "env", *variables, self.engine, *argv]

    def __call__(self, *argv):
        return subprocess.check_output(self.command(*argv), text=True, cwd="/")

    def cli(self):
        """The command with the port `toy`, in a folder with an awkward name."""
        folder = Path(tempfile.mkdtemp(prefix="a b,c:é", dir=self.folder))
        cli = Cli(folder / "work", **self.env, ROCMPORTS_CACHE_DIR=folder / "cache")
        cli.program = [*self.prefix, sys.executable, "-m", "rocmports"]
        shutil.copy(WORKSPACES / "toy.py", cli.cwd)
        cli.label = f"test={folder.name[-8:]}"
        settings = f"engine: {self.engine}\nimage: {IMAGE}\nengine-arg: --label={cli.label}"
        write(cli.cwd / "rocm-ports.yaml", f"ports: [toy.py]\n{settings}")
        self.give(folder)
        return cli

    def containers(self, cli):
        return self("ps", "--all", "--quiet", f"--filter=label={cli.label}").split()


@contextmanager
def site(kind, **env):
    folder = Path(tempfile.mkdtemp(prefix="site-"))
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        if kind.startswith("buildkit"):
            daemon = buildkit.daemon(containerd_store=kind == "buildkit-containerd")
            env |= stack.enter_context(daemon)
        made = Site(kind, folder, **env)
        if made.rootless:
            # It fails while the clean-up of the last container still writes its events.
            reset = made.command("system", "reset", "--force")
            stack.callback(eventually, lambda: subprocess.call(reset, cwd="/") == 0)
        yield made
