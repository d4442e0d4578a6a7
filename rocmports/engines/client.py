"""The `docker` or `podman` command, and what it says about its engine and images."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from rocmports.config.settings import REFRESH, Settings
from rocmports.plan.steps import Image, Layer
from rocmports.system import process
from rocmports.system.secrets import PROXY_VARIABLES

KIND_LABEL = "rocm-ports"
"""It is `image` or `container` on what cleaning may remove, and `named` on the user's images."""
KEY_LABEL = "rocm-ports.key"
"""A digest of what a layer was built from."""
_SLOW_SECONDS = 600
C = TypeVar("C", bound="Client")


@dataclass(frozen=True)
class ImageInfo:
    id: str
    tags: list[str]
    labels: dict[str, str]
    layers: list[str]
    size: int

    @classmethod
    def parse(cls, printed: str) -> "list[ImageInfo]":
        """Read the output of `image inspect`."""
        return [
            cls(
                id=image["Id"],
                tags=image.get("RepoTags") or [],
                labels=(image.get("Config") or {}).get("Labels") or {},
                layers=image.get("RootFS", {}).get("Layers", []),
                size=image.get("Size", 0),
            )
            for image in json.loads(printed)
        ]


@dataclass
class Client:
    name: str
    settings: Settings
    info: dict[str, Any] = field(repr=False)
    """The output of `info`, which differs between Docker and Podman."""

    @classmethod
    def connect(cls: type[C], name: str, settings: Settings) -> C:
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
    def lost_groups(self) -> str:
        """Why containers lack the user's groups, with the remedy, or nothing if they have them."""
        if not self.rootless:
            return ""
        name = f"Podman with {self.info['host']['ociRuntime']['name']}" if self.podman else "Docker"
        if name.endswith("crun"):
            return ""
        return (
            f"rootless {name} cannot give containers your groups. Use Podman with the runtime "
            "crun, or run `sudo setfacl -m u:$USER:rw /dev/kfd /dev/dri/renderD*`."
        )

    @property
    def store(self) -> Path | None:
        path = self.info["store"]["graphRoot"] if self.podman else self.info["DockerRootDir"]
        return Path(path) if os.access(path, os.F_OK) else None

    @cached_property
    def network(self) -> list[str]:
        """The flag for the host's network, if there is no bridge or a server is on loopback."""
        servers = [os.environ.get(name, "") for name in PROXY_VARIABLES if name[0] not in "nN"]
        servers += [mirror for _, mirror in self.settings.mirror]
        on_loopback = re.search(r"localhost|127\.\d|\[::1\]", " ".join(servers))
        if self.podman or on_loopback or self.ask("network", "inspect", "bridge") is None:
            return ["--network=host"]
        return []

    def ask(self, *arguments: str, timeout: float = 60) -> str | None:
        """Return what a subcommand prints, or None if it fails."""
        return process.ask(self.name, *arguments, timeout=timeout)

    def build_command(self, tag: str, labels: dict[str, str]) -> list[str]:
        """Return the start of a `build` that leaves no container or unnamed image behind."""
        argv = [self.name, "build", "--force-rm", f"--tag={tag}"]
        argv += [f"--label={name}={value}" for name, value in labels.items()]
        return [*argv, "--layers=false"] if self.podman else argv

    def inspect(self, tag: str) -> ImageInfo | None:
        printed = self.ask("image", "inspect", "--", tag)
        return ImageInfo.parse(printed)[0] if printed else None

    def image_id(self, tag: str) -> str:
        """Return the image's id, or an empty string if there is no such image."""
        found = self.inspect(tag)
        return found.id if found else ""

    def refreshes(self, image: Image) -> bool:
        """Tell whether --refresh asks for this image to be built again."""
        return self.settings[REFRESH] and isinstance(image, Layer)

    def remove_image(self, name: str) -> bool:
        """Remove an image and its part of BuildKit's cache. Return whether the engine agreed.

        BuildKit keeps an image's layers after the image has gone, in records without labels. A
        record is "shared" while an image uses it, so those that stop being shared are this one's.
        """
        shared = {r["ID"] for r in self._build_cache() if r.get("Shared") == "true"}
        if self.ask("image", "rm", name, timeout=_SLOW_SECONDS) is None:
            return False
        if not shared:
            return True
        freed = [r for r in self._build_cache() if r["ID"] in shared and r.get("Shared") == "false"]
        # A record cannot go before those that were made on top of it.
        for record in sorted(freed, key=lambda record: record.get("Created at", ""), reverse=True):
            only = f"--filter=id={record['ID']}"
            self.ask("builder", "prune", "--force", only, timeout=_SLOW_SECONDS)
        return True

    def _build_cache(self) -> list[dict[str, str]]:
        """Return BuildKit's records. Podman, and Docker without buildx, have none."""
        if self.podman:
            return []
        listed = self.ask("builder", "du", "--verbose", timeout=_SLOW_SECONDS) or ""
        blocks = [block for block in listed.split("\n\n") if block.startswith("ID:")]
        return [dict(re.findall(r"^(\w[\w ]*):[ \t]+(.*)$", block, re.M)) for block in blocks]
