"""Docker and Podman as an `Engine`: how they start a container, and commands in it."""

import csv
import getpass
import io
import os
import re
import select
import subprocess
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rocmports.engines import images
from rocmports.engines.base import Access, Launch, Mount
from rocmports.engines.client import KIND_LABEL, Client
from rocmports.errors import Infra
from rocmports.fetch.network import Network
from rocmports.gpus.kinds import Grant
from rocmports.plan.steps import Image
from rocmports.system import files, ownership
from rocmports.system.activity import Activity
from rocmports.system.harmless import is_harmless
from rocmports.system.root import Root
from rocmports.system.secrets import PROXY_VARIABLES

_OOM_FILES = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")
_ALIAS = "_ROCMPORTS_PASSED_"
_KEPT_BY_SHELLS = ("BASHOPTS", "BASH_VERSINFO", "EUID", "OPTIND", "PPID", "SHELLOPTS", "UID")
"""A shell may refuse to set these."""
# Process 1 ends when the runner's end of its input closes, as it does even on SIGKILL, and takes
# the container with it. While it waits for cat, it reaps orphans.
_KEEPER = ("/bin/sh", "-c", "echo ready; cat >/dev/null; :")
# To a rootless engine, root is the calling user. Podman's keep-id would copy each image first.
# Without capabilities, root heeds files' modes and makes none that the caller cannot remove.
_AS_ROOTLESS = ("--user=0:0", "--cap-drop=all", "--env=TAR_OPTIONS=--no-same-owner")


@dataclass
class Container:
    engine: Client
    name: str
    image: Image
    access: Access
    keeper: subprocess.Popen[bytes]

    def launch(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, *, interactive: bool = False
    ) -> Launch:
        """Return the `exec` command, with no secret on its command line, which anyone can read.

        The client can pass on a variable of its own environment instead, but there the user's PATH
        or DOCKER_HOST would alter the client. So a secret travels under an alias, and a shell in
        the container renames it. The shell's script holds only names.
        """
        env = self.access.grant.applied_to(env)
        private = [name for name, text in env.items() if self._may_be_secret(name, text)]
        hidden = list(filter(_can_be_exported, private))
        direct = {name: env[name] for name in private if name not in hidden}
        flags = [f"--workdir={cwd}"]
        flags += [f"--env={name}={text}" for name, text in env.items() if name not in private]
        passed = direct | {_ALIAS + name: env[name] for name in hidden}
        flags += [f"--env={name}" for name in passed]
        if hidden:
            script = (f'export {name}="${_ALIAS}{name}"; unset {_ALIAS}{name}; ' for name in hidden)
            argv = ["/bin/sh", "-c", "".join(script) + 'exec "$@"', "sh", *argv]
        if interactive:
            flags.append("--interactive")
            if sys.stdin.isatty() and sys.stdout.isatty():
                flags.append("--tty")
        return Launch([self.engine.name, "exec", *flags, self.name, *argv], os.environ | passed)

    def _may_be_secret(self, name: str, text: str) -> bool:
        is_users = name in dict(self.engine.settings.env)
        return is_users or not is_harmless(name, text)

    def root(self) -> Root:
        """Return the container's files, through /proc, or as a copy where that is closed to us."""
        mounts = {mount.inside: mount.host for mount in self.access.mounts}
        pid = self.engine.ask("inspect", "--format={{.State.Pid}}", self.name)
        seen = Path(f"/proc/{pid}/root")
        with suppress(OSError):
            if (seen / "cache").samefile(mounts["/cache"]):
                return Root(seen, mounts)
        return Root(self._exported(), mounts)

    def trouble(self) -> str:
        engine, script = self.engine.name, 'cat "$@" 2>/dev/null; :'
        counters = self.engine.ask("exec", self.name, "sh", "-c", script, "sh", *_OOM_FILES)
        if counters is None:
            return f"the container or {engine} itself died. Check it with `rocm-ports doctor`."
        if re.search(r"^oom_kill [1-9]", counters, re.M):
            return "the container ran out of memory. Raise --memory, or lower --jobs."
        for path, inside in self.access.grant.devices.items() if self.engine.lost_groups else ():
            if self.engine.ask("exec", self.name, "sh", "-c", '[ -w "$0" ]', inside) is None:
                return f"the container may not open {path}, as {self.engine.lost_groups}"
        return ""

    def close(self) -> None:
        try:
            self.keeper.communicate(timeout=15)
        except subprocess.TimeoutExpired:
            self.engine.ask("kill", self.name, timeout=15)
            self.engine.ask("rm", "--force", self.name, timeout=15)
            self.keeper.kill()
            self.keeper.wait()

    def _exported(self) -> Path:
        """Return a copy of the container's files in the cache, which is made once per image."""
        engine, tag = self.engine, self.image.tag
        folder = engine.settings.cache / "roots" / files.digest(engine.image_id(tag))
        ownership.mark(folder)
        if folder.exists():
            return folder
        with files.replacing(folder) as partial:
            partial.mkdir()
            export = [engine.name, "export", self.name]
            with subprocess.Popen(export, stdout=subprocess.PIPE) as tar:
                argv = ["tar", "--extract", "--no-same-owner", "--anchored", "--exclude=dev/*"]
                status = subprocess.call(argv, stdin=tar.stdout, cwd=partial)
            if status or tar.returncode:
                raise Infra(f"could not copy {tag} to {folder}. Check the free space.")
        return folder


def _can_be_exported(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name, re.A)) and name not in _KEPT_BY_SHELLS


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

    def run_arguments(self, access: Access) -> Iterator[str]:
        settings, grant = self.settings, access.grant
        yield from ["--network=none"] if settings.offline or not access.network else self.network
        yield from (f"--label={KIND_LABEL}=container", "--shm-size=8g")
        if self.podman:
            yield "--security-opt=label=disable"
        yield from _AS_ROOTLESS if self.rootless else [f"--user={os.getuid()}:{os.getgid()}"]
        if settings.memory:
            yield from (f"--memory={settings.memory}", f"--memory-swap={settings.memory}")
        if access.debug:
            yield from ("--cap-add=SYS_PTRACE", "--security-opt=seccomp=unconfined")
        # Without it, Docker's seccomp profile refuses the calls that place memory. Podman's allows
        # them, and there even an ordinary user's processes would hold the capability.
        if grant.devices or (grant.places_memory and not self.podman):
            yield "--cap-add=SYS_NICE"
        yield from map(bind, (*access.mounts, *self._host_files(grant)))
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
        if os.getuid():
            passwd = self.settings.cache / "home" / f".passwd-{os.getuid()}"
            if not passwd.exists():
                users = (("root", 0, 0), (_user(), os.getuid(), os.getgid()))
                lines = (f"{name}:x:{uid}:{gid}::/cache/home:/bin/sh\n" for name, uid, gid in users)
                files.write_text(passwd, "".join(lines))
            yield Mount(passwd, "/etc/passwd")

    def start(self, image: Image, access: Access, activity: Activity) -> Container:
        name = f"rocmports-{uuid.uuid4().hex[:12]}"
        arguments = self.run_arguments(access)
        argv = [self.name, "run", "--rm", "--interactive", f"--name={name}", *arguments]
        keeper = subprocess.Popen(
            [*argv, image.tag, *_KEEPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        container, said = Container(self, name, image, access, keeper), b""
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
