"""Finds or builds an image with Docker or Podman.

A layer is built from its Dockerfile. A base is made by mmdebstrap, or pulled from a registry.
"""

import os
import re
import shutil
from functools import partial
from pathlib import Path

from rocmports.config.settings import REFRESH, Settings
from rocmports.engines import build_failures, head_start
from rocmports.engines.client import KEY_LABEL, KIND_LABEL, Client
from rocmports.errors import BadInput, Error, Infra
from rocmports.fetch.network import Network, is_loopback
from rocmports.plan import channels
from rocmports.plan.steps import DOCKER, Copy, Download, Image, Layer, Step, product_of
from rocmports.rocm import releases
from rocmports.rocm.locations import DEBIAN
from rocmports.system import process
from rocmports.system.activity import Activity
from rocmports.system.ownership import scratch_folder
from rocmports.system.secrets import PROXY_VARIABLES
from rocmports.text import hide_credentials, read_log

CA_BUNDLE = "/etc/rocmports/ca.pem"
_APT_SETTINGS = ("Acquire::Check-Valid-Until", "Acquire::Check-Date")


def base_of(image: Image) -> Image:
    """Return the image at the bottom of a stack of layers."""
    return base_of(image.parent) if isinstance(image, Layer) and image.parent else image


def is_users(image: Image, settings: Settings) -> bool:
    """Tell whether the user named this image, with --image or in a row of the channel `image`."""
    rows = releases.table(settings.sections).values()
    bases = (row.base for row in rows if channels.of(row).base_holds_rocm)
    return image.tag in {settings.image, *bases}


def provide(engine: Client, image: Image, key: str, activity: Activity) -> tuple[str, bool]:
    """Return the image's id, and whether it was there. A layer must have been built under `key`."""

    def present() -> str:
        found = engine.inspect(image.tag)
        if not found or (isinstance(image, Layer) and found.labels.get(KEY_LABEL) != key):
            return ""
        return found.id.removeprefix("sha256:")

    refresh = engine.refreshes(image)
    if not refresh and (found := present()):
        return found, True
    subject = engine.name, image.tag
    waiting = partial(activity.waiting, "another run is making this image")
    with scratch_folder(engine.settings.cache, "image", subject, waiting) as folder:
        if not refresh and (found := present()):  # Another run made it while this one waited.
            return found, True
        Network(engine.settings).need(f"the image {image.tag}")
        if isinstance(image, Layer):
            previous = engine.image_id(image.tag)
            _make(engine, image, key, folder, activity)
            # The engine refuses to remove an image that is in use, but not one that has a name.
            if previous and (outdated := engine.inspect(previous)) and not outdated.tags:
                engine.remove_image(previous)
        elif image.tag.startswith("debian:") and shutil.which("mmdebstrap"):
            _bootstrap(engine, image.tag, folder, activity)
        else:
            _pull(engine, image.tag, activity)
    return present(), False


def _make(engine: Client, layer: Layer, key: str, folder: Path, activity: Activity) -> None:
    """Build a layer, from an image that has some of its packages if there is one."""
    packages = head_start.packages_of(layer)
    labels = {KIND_LABEL: "image", KEY_LABEL: key, head_start.PACKAGES_LABEL: " ".join(packages)}
    if start := head_start.find(engine, layer, key):
        has = head_start.asked_of(start)
        activity.say(f"Starting from {start.tags[0]}, which has {', '.join(has)}.")
        if set(has) == set(packages) and engine.ask("tag", start.id, layer.tag) is not None:
            return
        if _build(engine, head_start.over(start, layer), layer.tag, labels, folder, activity):
            return
        if error := _known_cause(layer, activity):
            raise error
        activity.say("That did not give the same image, so all packages are installed afresh.")
    if not _build(engine, layer, layer.tag, labels, folder, activity):
        raise _failure(layer, activity)


def _build(
    engine: Client, layer: Layer, tag: str, labels: dict[str, str], folder: Path, activity: Activity
) -> bool:
    network = Network(engine.settings).following_host_apt(channels.debian_suites_of(layer))
    for url in layer.urls:
        _without_credentials(network.mirrored(url))
    for name, item in layer.context.items():
        if isinstance(item, Download):
            (folder / name).hardlink_to(item.path)
        elif (path := product_of(item) if isinstance(item, Step) else item).is_dir():
            ignored = shutil.ignore_patterns(".git") if isinstance(item, Copy) else None
            shutil.copytree(path, folder / name, symlinks=isinstance(item, Step), ignore=ignored)
        else:
            shutil.copy(path, folder / name)
    _write_host_files(folder / "host", network)
    shutil.copy(layer.dockerfile, folder / "Dockerfile")
    args = {"BASE": layer.parent.tag, **layer.args} if layer.parent else layer.args
    argv = engine.build_command(tag, labels)
    on_loopback = any(is_loopback(mirror) for _, mirror in network.mirrors)
    argv += ["--network=host"] if on_loopback else engine.network
    if engine.settings[REFRESH]:
        argv.append("--no-cache")
    argv += [f"--build-arg={name}={value}" for name, value in args.items()]
    # Both engines keep these particular arguments out of an image's history.
    argv += [f"--build-arg={name}" for name in PROXY_VARIABLES if name in os.environ]
    try:
        process.check([*argv, "."], activity, "", cwd=folder)
    except Infra:
        return False
    return True


def _bootstrap(engine: Client, tag: str, folder: Path, activity: Activity) -> None:
    suite, tarball = tag.removeprefix("debian:"), folder / "root.tar"
    network = Network(engine.settings).following_host_apt([suite])
    mirror = _without_credentials(network.mirrored(DEBIAN))
    argv = [
        "mmdebstrap",
        "--variant=apt",
        *(f"--aptopt={line}" for line in _apt_settings()),
    ]
    # The image names Debian's own archive, whichever mirror it was made from.
    argv += [f'--customize-hook=echo "deb {DEBIAN} $SUITE main" >"$1/etc/apt/sources.list"']
    try:
        process.check(
            [*argv, "--", suite, tarball, mirror], activity, "", env={**os.environ, "SUITE": suite}
        )
    except Infra:
        activity.say("mmdebstrap failed, so the image is pulled.")
        _pull(engine, tag, activity)
    else:
        label = f"--change=LABEL {KIND_LABEL}=image"
        argv = [engine.name, "import", label, str(tarball), tag]
        process.check(argv, activity, f"could not import {tag}. Check the free space.")


def _pull(engine: Client, tag: str, activity: Activity) -> None:
    source = Network(engine.settings).mirrored(tag)
    registry = source.split("/")[0]
    if engine.podman and not ("/" in source and re.search(r"[.:]|^localhost$", registry)):
        source = f"docker.io/{source}"
    problem = (
        f"could not pull {source}. Check the name and your login, or pass --mirror {tag}=IMAGE."
    )
    process.check([engine.name, "pull", "--", source], activity, problem)
    process.check([engine.name, "tag", source, tag], activity, problem)


def _known_cause(image: Image, activity: Activity) -> Error | None:
    log, is_ports = read_log(activity.log, 1 << 16), not image.name.startswith(("rocm/", "base/"))
    return build_failures.known_cause(image.tag, log, is_ports=is_ports)


def _failure(image: Image, activity: Activity) -> Error:
    return _known_cause(image, activity) or Infra(f"could not build {image.tag}: see the log.")


def _apt_settings() -> list[str]:
    """Return the checks that the host's apt has turned off for a snapshot mirror, if any."""
    lines = (process.ask("apt-config", "dump", *_APT_SETTINGS) or "").splitlines()
    return [line for line in lines if line.split(" ")[0] in _APT_SETTINGS]


def _without_credentials(url: str) -> str:
    """Return an address that an image may keep, or refuse it."""
    if hide_credentials(url) != url:
        raise BadInput(
            f"the mirror {url} has credentials, which an image would keep. "
            "Reach it through https_proxy, or by an address that needs none."
        )
    return url


def _write_host_files(folder: Path, network: Network) -> None:
    """Write the folder that every layer copies to its root, as docker/base.Dockerfile does."""
    shutil.copytree(DOCKER / "host", folder, dirs_exist_ok=True)
    apt = [*_apt_settings(), f'Acquire::https::CaInfo "{CA_BUNDLE}";']
    contents = {
        CA_BUNDLE: network.ca_bundle.read_bytes(),
        "/etc/rocmports/mirrors.sed": network.mirrors.for_sed().encode(),
        "/etc/apt/apt.conf.d/50rocmports": "".join(f"{line}\n" for line in apt).encode(),
    }
    if pip := network.pip_configuration():  # An /etc/pip.conf of the image's own overrides it.
        contents["/etc/xdg/pip/pip.conf"] = pip.encode()
    for name, data in contents.items():
        (folder / name[1:]).parent.mkdir(parents=True, exist_ok=True)
        (folder / name[1:]).write_bytes(data)
    for path in (folder, *folder.rglob("*")):  # Whatever the user's umask.
        path.chmod(0o755 if path.is_dir() or path.parent.name == "bin" else 0o644)
