"""Docker and Podman, driven through their command lines."""

import csv
import getpass
import io
import json
import os
import re
import select
import subprocess
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rocmports.config.settings import REFRESH, Settings
from rocmports.engines import host_files, images, labels
from rocmports.engines.base import Mount
from rocmports.engines.container import Container
from rocmports.errors import Infra
from rocmports.fetch.network import Network
from rocmports.gpus.grant import Grant
from rocmports.plan.steps import Image, Layer
from rocmports.system import files, process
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


@dataclass
class Oci:
    name: str
    settings: Settings
    info: dict[str, Any] = field(repr=False)

    @classmethod
    def connect(cls, name: str, settings: Settings) -> "Oci":
        """Return the engine, or raise `process.NoAnswer` with the reason."""
        printed = process.answer(name, "info", "--format", "{{json .}}", timeout=30)
        with suppress(ValueError, AttributeError):
            info = json.loads(printed)
            if info.get("ServerVersion") or "host" in info:
                return cls(name, settings, info)
            if errors := info.get("ServerErrors"):  # Docker 20.10 exits with 0 all the same.
                raise process.NoAnswer(errors[0])
        raise process.NoAnswer(f"`{name} info` does not describe an engine")

    @property
    def podman(self) -> bool:
        """Whether this is Podman, which may also answer to the name `docker`."""
        return "host" in self.info

    @property
    def rootless(self) -> bool:
        if self.podman:
            return bool(self.info["host"]["security"]["rootless"])
        return "name=rootless" in (self.info.get("SecurityOptions") or ())

    @property
    def store(self) -> Path | None:
        path = self.info["store"]["graphRoot"] if self.podman else self.info["DockerRootDir"]
        return Path(path) if os.access(path, os.F_OK) else None

    @property
    def network(self) -> list[str]:
        """The flag for the host's network, if there is no bridge or a server is on loopback."""
        if "bridged" not in self.info:
            used = [os.environ.get(name, "") for name in PROXY_VARIABLES if name[0] not in "nN"]
            used += [mirror for _, mirror in self.settings.mirror]
            self.info["bridged"] = not (
                self.podman
                or re.search(r"localhost|127\.\d|\[::1\]", " ".join(used))
                or process.ask(self.name, "network", "inspect", "bridge") is None
            )
        return [] if self.info["bridged"] else ["--network=host"]

    def inspect(self, tag: str) -> dict[str, Any] | None:
        found = process.ask(self.name, "image", "inspect", "--", tag)
        return json.loads(found)[0] if found else None

    def has(self, image: Image) -> bool:
        return not self.refreshes(image) and self.inspect(image.tag) is not None

    def refreshes(self, image: Image) -> bool:
        """Tell whether --refresh asks for this image to be built again."""
        return self.settings[REFRESH] and isinstance(image, Layer)

    def provide(self, image: Image, key: str, activity: Activity) -> tuple[str, bool]:
        return images.provide(self, image, key, activity)

    def run_arguments(
        self, mounts: Sequence[Mount], grant: Grant, *, debug: bool = False, network: bool = True
    ) -> Iterator[str]:
        settings = self.settings
        yield from ["--network=none"] if settings.offline or not network else self.network
        yield from (f"--label={labels.KIND}=container", "--shm-size=8g")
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
        yield Mount(Network(self.settings).ca_bundle.resolve(), host_files.CA_BUNDLE)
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
