"""Gets the images that layers start from, by mmdebstrap or from a registry."""

import os
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from rocmports.config.settings import Settings
from rocmports.engines import build_failures, host_files, labels
from rocmports.errors import Infra
from rocmports.fetch.network import Network
from rocmports.plan import channels
from rocmports.plan.steps import Image, Layer
from rocmports.rocm import releases
from rocmports.rocm.locations import DEBIAN
from rocmports.system import process
from rocmports.system.activity import Activity

if TYPE_CHECKING:
    from rocmports.engines.oci import Oci


def base_of(image: Image) -> Image:
    """Return the image at the bottom of a stack of layers."""
    return base_of(image.parent) if isinstance(image, Layer) and image.parent else image


def is_users(image: Image, settings: Settings) -> bool:
    """Tell whether the user named this image, with --image or in a row of the channel `image`."""
    rows = releases.table(settings.sections).values()
    bases = (row.base for row in rows if channels.of(row).base_holds_rocm)
    return image.tag in {settings.image, *bases}


def obtain(engine: "Oci", tag: str, folder: Path, activity: Activity) -> None:
    if tag.startswith("debian:") and shutil.which("mmdebstrap"):
        _bootstrap(engine, tag, folder, activity)
    else:
        _pull(engine, tag, activity)


def _bootstrap(engine: "Oci", tag: str, folder: Path, activity: Activity) -> None:
    suite, tarball = tag.removeprefix("debian:"), folder / "root.tar"
    network = Network(engine.settings).following_host_apt([suite])
    mirror = host_files.without_credentials(network.mirrored(DEBIAN))
    argv = [
        "mmdebstrap",
        "--variant=apt",
        *(f"--aptopt={line}" for line in host_files.apt_settings()),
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
        label = f"--change=LABEL {labels.KIND}=image"
        process.check(
            [engine.name, "import", label, tarball, tag],
            activity,
            build_failures.explain(tag, activity),
        )


def _pull(engine: "Oci", tag: str, activity: Activity) -> None:
    source = Network(engine.settings).mirrored(tag)
    registry = source.split("/")[0]
    if engine.podman and not ("/" in source and re.search(r"[.:]|^localhost$", registry)):
        source = f"docker.io/{source}"
    problem = (
        f"could not pull {source}. Check the name and your login, or pass --mirror {tag}=IMAGE."
    )
    process.check([engine.name, "pull", "--", source], activity, problem)
    process.check([engine.name, "tag", source, tag], activity, problem)
