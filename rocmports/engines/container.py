"""A running container of Docker's or Podman's, in which commands are started one by one."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rocmports.engines.base import Launch, Mount
from rocmports.engines.client import Client
from rocmports.errors import Infra
from rocmports.gpus.kinds import Grant
from rocmports.plan.steps import Image
from rocmports.system import files, ownership
from rocmports.system.root import Root
from rocmports.text import hide_credentials, is_secret

_OOM_FILES = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")
_ALIAS = "_ROCMPORTS_PASSED_"
_KEPT_BY_SHELLS = ("BASHOPTS", "BASH_VERSINFO", "EUID", "OPTIND", "PPID", "SHELLOPTS", "UID")
"""A shell may refuse to set these."""


@dataclass
class Container:
    engine: Client
    name: str
    image: Image
    mounts: Sequence[Mount]
    grant: Grant
    keeper: subprocess.Popen[bytes]

    def launch(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, *, interactive: bool = False
    ) -> Launch:
        """Return the `exec` command, with no secret on its command line, which anyone can read.

        The client can pass on a variable of its own environment instead, but there the user's PATH
        or DOCKER_HOST would alter the client. So a secret travels under an alias, and a shell in
        the container renames it. The shell's script holds only names.
        """
        env = self.grant.applied_to(env)
        hidden = [name for name, text in env.items() if self._may_be_secret(name, text)]
        flags = [f"--workdir={cwd}"]
        flags += [f"--env={name}={text}" for name, text in env.items() if name not in hidden]
        flags += [f"--env={_ALIAS}{name}" for name in hidden]
        if hidden:
            script = (f'export {name}="${_ALIAS}{name}"; unset {_ALIAS}{name}; ' for name in hidden)
            argv = ["/bin/sh", "-c", "".join(script) + 'exec "$@"', "sh", *argv]
        if interactive:
            flags.append("--interactive")
            if sys.stdin.isatty() and sys.stdout.isatty():
                flags.append("--tty")
        aliases = {_ALIAS + name: env[name] for name in hidden}
        return Launch([self.engine.name, "exec", *flags, self.name, *argv], os.environ | aliases)

    def _may_be_secret(self, name: str, text: str) -> bool:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.A) or name in _KEPT_BY_SHELLS:
            return False
        is_users = name in dict(self.engine.settings.env)
        return is_users or is_secret(name) or hide_credentials(text) != text

    def root(self) -> Root:
        """Return the container's files, through /proc, or as a copy where that is closed to us."""
        mounts = {mount.inside: mount.host for mount in self.mounts}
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
