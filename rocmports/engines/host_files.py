"""What images take from the machine that builds them: authorities, mirrors and settings."""

import shutil
from pathlib import Path

from rocmports.errors import BadInput
from rocmports.fetch.network import Network
from rocmports.plan.steps import DOCKER
from rocmports.system import process
from rocmports.text import hide_credentials

CA_BUNDLE = "/etc/rocmports/ca.pem"
_APT_SETTINGS = ("Acquire::Check-Valid-Until", "Acquire::Check-Date")


def apt_settings() -> list[str]:
    """Return the checks that the host's apt has turned off for a snapshot mirror, if any."""
    lines = (process.ask("apt-config", "dump", *_APT_SETTINGS) or "").splitlines()
    return [line for line in lines if line.split(" ")[0] in _APT_SETTINGS]


def without_credentials(url: str) -> str:
    """Return an address that an image may keep, or refuse it."""
    if hide_credentials(url) != url:
        raise BadInput(
            f"the mirror {url} has credentials, which an image would keep. "
            "Reach it through https_proxy, or by an address that needs none."
        )
    return url


def write(folder: Path, network: Network) -> None:
    """Write the folder that every layer copies to its root, as docker/base.Dockerfile does."""
    shutil.copytree(DOCKER / "host", folder, dirs_exist_ok=True)
    apt = [*apt_settings(), f'Acquire::https::CaInfo "{CA_BUNDLE}";']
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
