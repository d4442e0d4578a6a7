"""Docker and Podman as an `Engine`: the flags with which they start a container."""

import csv
import getpass
import io
import os
import select
import subprocess
import uuid
from collections.abc import Iterator, Sequence

from rocmports.engines import images
from rocmports.engines.base import Mount
from rocmports.engines.client import KIND_LABEL, Client
from rocmports.engines.container import Container
from rocmports.errors import Infra
from rocmports.fetch.network import Network
from rocmports.gpus.kinds import Grant
from rocmports.plan.steps import Image
from rocmports.system import files
from rocmports.system.activity import PROXY_VARIABLES, Activity

# Process 1 ends when the runner's end of its input closes, as it does even on SIGKILL, and takes
# the container with it. While it waits for cat, it reaps orphans.
_KEEPER = ("/bin/sh", "-c", "echo ready; cat >/dev/null; :")


def bind(mount: Mount) -> str:
    """Return a mount's argument. It is CSV, which carries the commas and colons that -v cannot."""
    row = io.StringIO()
    fields = ["type=bind", f"source={mount.host}", f"target={mount.inside}"]
    if not mount.writable:
        fields.append("readonly")
    csv.writer(row).writerow(fields)
    return "--mount=" + row.getvalue().removesuffix("\r\n")


class Oci(Client):
    def has(self, image: Image) -> bool:
        return not self.refreshes(image) and self.inspect(image.tag) is not None

    def provide(self, image: Image, key: str, activity: Activity) -> tuple[str, bool]:
        return images.provide(self, image, key, activity)

    def run_arguments(
        self, mounts: Sequence[Mount], grant: Grant, *, debug: bool = False, network: bool = True
    ) -> Iterator[str]:
        settings = self.settings
        yield from ["--network=none"] if settings.offline or not network else self.network
        yield from (f"--label={KIND_LABEL}=container", "--shm-size=8g")
        if self.podman:
            yield "--security-opt=label=disable"
        if self.rootless and self.podman:
            yield "--userns=keep-id"
        # To rootless Docker, root is the calling user.
        yield (
            "--user=0:0"
            if self.rootless and not self.podman
            else f"--user={os.getuid()}:{os.getgid()}"
        )
        if settings.memory:
            yield from (f"--memory={settings.memory}", f"--memory-swap={settings.memory}")
        if debug:
            yield from ("--cap-add=SYS_PTRACE", "--security-opt=seccomp=unconfined")
        if grant.devices:  # Without it, seccomp refuses the calls that put memory near a GPU.
            yield "--cap-add=SYS_NICE"
        yield from map(bind, (*mounts, *self._host_files(grant)))
        yield from (f"--device={path}:{inside}" for path, inside in grant.devices.items())
        if grant.devices and self.podman and self.rootless:
            yield "--group-add=keep-groups"
        else:
            yield from (f"--group-add={group}" for group in grant.groups)
        env = {"HOME": "/cache/home", "USER": _user(), **grant.variables}
        yield from (f"--env={name}={value}" for name, value in env.items())
        # By name only, so that credentials are in no command line.
        yield from (f"--env={name}" for name in PROXY_VARIABLES if name in os.environ)
        yield from settings.engine_arg

    def _host_files(self, grant: Grant) -> Iterator[Mount]:
        yield Mount(Network(self.settings).ca_bundle.resolve(), images.CA_BUNDLE)
        yield from (Mount(path, inside) for path, inside in grant.mounts.items())
        (self.settings.cache / "home").mkdir(parents=True, exist_ok=True)
        if os.getuid() and not self.podman:  # Podman adds the user itself.
            passwd = self.settings.cache / "home" / f".passwd-{os.getuid()}"
            if not passwd.exists():
                users = (("root", 0, 0), (_user(), os.getuid(), os.getgid()))
                lines = (f"{name}:x:{uid}:{gid}::/cache/home:/bin/sh\n" for name, uid, gid in users)
                files.write_text(passwd, "".join(lines))
            yield Mount(passwd, "/etc/passwd")

    def start(
        self,
        image: Image,
        mounts: Sequence[Mount],
        grant: Grant,
        activity: Activity,
        *,
        debug: bool = False,
        network: bool = True,
    ) -> Container:
        name = f"rocmports-{uuid.uuid4().hex[:12]}"
        arguments = self.run_arguments(mounts, grant, debug=debug, network=network)
        argv = [self.name, "run", "--rm", "--interactive", f"--name={name}", *arguments]
        keeper = subprocess.Popen(
            [*argv, image.tag, *_KEEPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        container, said = Container(self, name, image, mounts, grant, keeper), b""
        assert keeper.stdout
        try:
            while b"ready" not in said.splitlines():
                activity.check()
                if select.select([keeper.stdout], [], [], 0.1)[0]:
                    if not (data := os.read(keeper.stdout.fileno(), 4096)):
                        activity.write(said)
                        raise Infra(
                            f"{self.name} could not start a container. Run `rocm-ports doctor`."
                        )
                    said += data
        except BaseException:
            container.close()
            raise
        return container


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "builder"
