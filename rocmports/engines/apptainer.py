"""Apptainer, for clusters. It needs no privileges, and runs images that were built elsewhere.

Images are kept as sandbox folders: those need no FUSE, and the audit can read their files.
"""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rocmports.config.settings import REFRESH, Settings
from rocmports.engines import stores
from rocmports.engines.base import Access, Launch, Mount
from rocmports.engines.images import CA_BUNDLE, base_of, is_users
from rocmports.engines.oci import bind
from rocmports.engines.stores import Folder, Registry
from rocmports.errors import BadInput, Infra
from rocmports.fetch.network import Network
from rocmports.gpus.kinds import Grant
from rocmports.plan.steps import Image, Layer
from rocmports.system import files, ownership, process, stored
from rocmports.system.activity import Activity
from rocmports.system.ownership import scratch_folder
from rocmports.system.root import Root
from rocmports.system.secrets import PROXY_VARIABLES

_PASSED = "APPTAINERENV_"


@dataclass
class Apptainer:
    settings: Settings
    name: str = "apptainer"
    store: Path | None = None
    _unpacked: set[str] = field(default_factory=set)

    def has(self, image: Image) -> bool:
        return True  # It builds nothing, so it needs none of the servers that a build reads.

    def provide(self, image: Image, key: str, activity: Activity) -> tuple[str, bool]:
        if not isinstance(image, Layer):
            return files.digest(image.tag), True  # Mostly a base, in which nothing will run.
        if found := self._pulled(image, activity):
            return found
        base = base_of(image)
        if not is_users(base, self.settings):
            where = (
                f"{self.settings.pull} lacks" if self.settings.pull else "Apptainer cannot build"
            )
            raise Infra(
                f"{where} {image.tag}. Where there is Docker, run `rocm-ports fetch --push DIR` "
                "with the same flags, then pass --pull DIR here. Or name your own image with "
                "--image."
            )
        packages = image.args.get("PACKAGES")
        activity.say(f"Apptainer adds no layers: {base.tag} is used as it is.")
        activity.say(f"It must hold: {packages}" if packages else "It must hold the build tools.")
        return self._named(base, activity)

    def _folder(self, image: Image) -> Path:
        return self.settings.cache / "images" / stores.file_name(image)

    def _refreshes(self, image: Image) -> bool:
        """Tell whether --refresh asks for this image to be unpacked once more."""
        return self.settings[REFRESH] and image.tag not in self._unpacked

    def _held(self, image: Image) -> str:
        """Return what the cached sandbox was made from, or nothing if there is none."""
        note = stored.read_cached(self._folder(image) / "note.json", dict[str, object])
        return str(note.get("identity", "")) if note else ""

    def _pulled(self, image: Image, activity: Activity) -> tuple[str, bool] | None:
        store = stores.parse(self.settings.pull)
        if isinstance(store, Folder) and (archive := store.find(image)):
            return self._convert(image, archive.path, archive.identity, activity, "docker-archive:")
        if (held := self._held(image)) and not self._refreshes(image):
            return held, True
        if isinstance(store, Registry) and not self.settings.offline:
            try:
                return self._download(image, f"docker://{store.reference(image)}", activity)
            except Infra:
                store.check_absent(image, activity)
        return None

    def _named(self, image: Image, activity: Activity) -> tuple[str, bool]:
        """Provide the sandbox, SIF file, archive or reference that the user named."""
        if (path := Path(image.tag).absolute()).exists():
            made_of = files.digest(path, path.stat().st_size, path.stat().st_mtime_ns)
            if path.is_dir():
                return made_of, True
            kind = "docker-archive:" if path.suffix == ".tar" else ""
            return self._convert(image, path, made_of, activity, kind)
        if image.tag.startswith(("/", ".")) or image.tag.endswith((".sif", ".tar")):
            raise BadInput(f"the image {image.tag} does not exist. Check the path.")
        if found := self._pulled(image, activity):
            return found
        Network(self.settings).need(f"the image {image.tag}")
        name = Network(self.settings).mirrored(image.tag)
        return self._download(image, name if "://" in name else f"docker://{name}", activity)

    def _download(self, image: Image, source: str, activity: Activity) -> tuple[str, bool]:
        """Unpack an image from a registry. Each download is new, since its tag may have moved."""
        flags = ["--no-https"] if Registry(source.removeprefix("docker://")).loopback else []
        return self._convert(image, source, None, activity, flags=flags)

    def _convert(
        self,
        image: Image,
        source: str | Path,
        made_of: str | None,
        activity: Activity,
        kind: str = "",
        flags: Sequence[str] = (),
    ) -> tuple[str, bool]:
        """Unpack `source` into the cache, unless it is there. Return as `provide` does."""
        folder = self._folder(image)
        waiting = partial(activity.waiting, "another job is unpacking it")
        with scratch_folder(self.settings.cache, "sandbox", folder.name, waiting) as scratch:
            held = self._held(image)
            if held and made_of in (held, None) and not self._refreshes(image):
                return held, True
            made_of = made_of or files.digest(source, uuid.uuid4())
            for name in ("image", "tmp"):
                (scratch / name).mkdir()
            location = str(source)
            if isinstance(source, Path):  # Apptainer splits an archive's path at colons.
                (scratch / "source").symlink_to(source)
                location = f"{kind}source"
            argv = [self.name, "build", "--disable-cache", "--fix-perms", "--sandbox", *flags]
            process.check(
                [*argv, "image/root", location],
                activity,
                f"Apptainer could not unpack {source}. Check the name and the free space.",
                env={**os.environ, "APPTAINER_TMPDIR": str(scratch / "tmp")},
                cwd=scratch,
            )
            files.write_json(scratch / "image/note.json", {"identity": made_of})
            ownership.mark(folder)
            with files.replacing(folder) as new:
                shutil.move(scratch / "image", new)
            self._unpacked.add(image.tag)
        return made_of, False

    def _sandbox(self, image: Image, activity: Activity) -> Path:
        if not isinstance(image, Layer) or not self._held(image):
            image = base_of(image)
            self._named(image, activity)
            if Path(image.tag).is_dir():
                return Path(image.tag).absolute()
        os.utime(self._folder(image))  # Its last use, for runner.clean.
        return self._folder(image) / "root"

    def start(self, image: Image, access: Access, activity: Activity) -> "Sandbox":
        path, home = self._sandbox(image, activity), self.settings.cache / "home"
        home.mkdir(exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix="rocmports-"))
        flags = [*self._flags(path, access.mounts, access.grant), f"--workdir={scratch}"]
        if self.settings.offline or not access.network:
            flags += ["--net", "--network=none"]
        sandbox = Sandbox(path, flags, access, scratch)
        try:
            launch = sandbox.launch(["true"], {}, "/")
            if process.run(launch.argv, activity, env=launch.env):
                raise Infra(
                    "Apptainer could not start a container. It needs user namespaces, or its "
                    "setuid starter; see the log, and ask the site's administrators."
                )
        except BaseException:
            sandbox.close()
            raise
        return sandbox

    def _flags(self, path: Path, mounts: Sequence[Mount], grant: Grant) -> Iterator[str]:
        # With its own /dev, the container holds no GPU but those that are bound here.
        yield from ("--containall", "--cleanenv", "--no-eval", "--no-mount=home,cwd")
        if os.getuid() == 0:  # Or it asks for capabilities that root in a container may lack.
            yield "--userns"
        yield from map(bind, mounts)
        bundle = Network(self.settings).ca_bundle
        if Root(path).open(CA_BUNDLE).exists():
            yield bind(Mount(bundle.resolve(), CA_BUNDLE))
        yield from (bind(Mount(path, inside)) for path, inside in grant.mounts.items())
        for device in grant.devices:
            yield bind(Mount(device, str(device), writable=True))  # It cannot rename a device.
        yield from self.settings.engine_arg


@dataclass
class Sandbox:
    """Each command is a container of its own, which ends with it. They share a /tmp."""

    path: Path
    flags: Sequence[str]
    access: Access
    scratch: Path

    def launch(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, *, interactive: bool = False
    ) -> Launch:
        inside = {name: os.environ[name] for name in PROXY_VARIABLES if name in os.environ}
        inside |= self.access.grant.applied_to(env)
        # Apptainer refuses to pass HOME on.
        command = ["env", f"HOME={inside.pop('HOME', '/cache/home')}", *argv]
        theirs = (_PASSED, "SINGULARITYENV_")
        outside = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
        return Launch(
            [
                "apptainer",
                "--silent",
                "exec",
                *self.flags,
                f"--pwd={cwd}",
                str(self.path),
                *command,
            ],
            outside | {_PASSED + name: value for name, value in inside.items()},
        )

    def root(self) -> Root:
        return Root(self.path, {mount.inside: mount.host for mount in self.access.mounts})

    def trouble(self) -> str:
        if self.path.is_dir():
            return ""
        return f"the image {self.path} was removed while it ran. Run it again."

    def close(self) -> None:
        files.remove(self.scratch)
