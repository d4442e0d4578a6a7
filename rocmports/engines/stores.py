"""Where --push and --pull keep images: a registry, or a folder of Docker archives."""

import json
import re
import tarfile
from dataclasses import dataclass
from pathlib import Path

from rocmports.config import options
from rocmports.errors import BadInput, Infra
from rocmports.plan.steps import Image, Layer
from rocmports.system import files
from rocmports.system.activity import Activity
from rocmports.text import read_log, slug

_HOST = r"(localhost|[\w-]+(\.[\w-]+)+|\[[0-9a-f:]+\])(:\d+)?|[\w-]+:\d+"
# Some registries deny that a repository may be read until it exists.
_ABSENT = r"manifest unknown|name unknown|manifest for \S+ not found|: not found|denied"


@dataclass(frozen=True)
class Archive:
    path: Path
    name: str
    """The tag that loading it gives."""
    identity: str


@dataclass(frozen=True)
class Folder:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def file(self, image: Image) -> Path:
        return self.path / f"{file_name(image)}.tar"

    def named(self, name: str) -> Path:
        """Return the file in which an image with the user's own name is published."""
        return self.path / f"{slug(name)}.tar"

    def find(self, image: Image) -> Archive | None:
        if not (path := self.file(image)).exists():
            return None
        try:
            with tarfile.open(path, "r:") as tar:
                manifest = json.loads(_member(tar, "manifest.json"))[0]
                config = json.loads(_member(tar, manifest["Config"]))
            made_of = identity(config["rootfs"]["diff_ids"], config["config"].get("Labels"))
            return Archive(path, manifest["RepoTags"][0], made_of)
        except (tarfile.TarError, ValueError, LookupError, TypeError):
            raise Infra(f"{path} is not a whole image. Remove it, and push it again.") from None


@dataclass(frozen=True)
class Registry:
    prefix: str

    def __str__(self) -> str:
        return self.prefix

    @property
    def loopback(self) -> bool:
        """Such a registry may speak plain HTTP, as Docker assumes and the others must be told."""
        return bool(re.match(r"(localhost|127(\.\d+){3}|\[::1\])(:|/|$)", self.prefix))

    def reference(self, image: Image) -> str:
        if isinstance(image, Layer):
            return f"{self.prefix}/{image.tag.partition('/')[2]}"
        return f"{self.prefix}/upstream:{file_name(image).replace('+', '-')}"

    def named(self, name: str) -> str:
        """Return the reference under which an image with the user's own name is published.

        It always lies under the prefix: `ghcr.io/me/sb:1`, `me/sb:1` and `sb:1` all go to
        `ghcr.io/me/sb:1` if the prefix is `ghcr.io/me`.
        """
        path = name.removeprefix(f"{host_of(name)}/")
        here = f"{self.prefix.partition('/')[0]}/{path}"
        repository = re.sub(r":[^/]*$", "", here)
        return here if f"{repository}/".startswith(f"{self.prefix}/") else f"{self.prefix}/{path}"

    def check_absent(self, image: Image, activity: Activity) -> None:
        """After a failed pull: raise, unless the registry answered that it has no such image."""
        if not re.search(_ABSENT, read_log(activity.log, 1 << 16)):
            raise Infra(f"could not pull {self.reference(image)}. Check --pull, and your login.")


Store = Folder | Registry


def parse(text: str | None) -> Store | None:
    """Return a registry if the text starts with a host, as in ghcr.io/team, or else a folder."""
    if not text:
        return None
    if "://" in text:
        raise BadInput(f"{text} is a URL. Name a registry as in ghcr.io/team, or a folder.")
    host, _, rest = text.rstrip("/").partition("/")
    if not re.fullmatch(_HOST, host) or Path(text).is_dir():
        return Folder(options.path(text))
    if not re.fullmatch(r"[a-z0-9._/-]*", rest):
        raise BadInput(
            f"{text} is not a registry's folder: after the host come only small letters, digits "
            f"and ._-/. For a folder on disk, write ./{text}."
        )
    return Registry(text.rstrip("/"))


def host_of(reference: str) -> str:
    """Return the registry that an image's name starts with, or nothing if it names none."""
    host, slash, _ = reference.partition("/")
    return host if slash and re.fullmatch(_HOST, host) else ""


def file_name(image: Image) -> str:
    """Return a name that no other image has."""
    if isinstance(image, Layer):
        return slug(image.tag)
    return f"{slug(image.tag[-80:])}-{files.digest(image.tag)}"


def identity(layers: list[str], labels: dict[str, str] | None) -> str:
    """Return a digest that is the same for an image in every engine, unlike its id."""
    return files.digest(layers, sorted((labels or {}).items()))


def _member(tar: tarfile.TarFile, name: str) -> bytes:
    file = tar.extractfile(name)
    return file.read() if file else b""
