"""Finds the version, channel and address that a release's name stands for."""

from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.fetch import release_index
from rocmports.fetch.network import Network
from rocmports.gpus import kinds
from rocmports.plan import channels
from rocmports.rocm import releases
from rocmports.text import hide_credentials


def resolve(settings: Settings) -> dict[str, str]:
    if len(settings.rocm) > 1:
        raise BadInput("rocm.resolve takes one release. Run it once for each.")
    system, name = settings.system, next(iter(settings.rocm), releases.DEFAULT)
    named = settings.gfx or tuple(filter(None, [kinds.machine(settings).default_gfx]))
    name = release_index.newest(settings, name, next(iter(named), releases.Release.gfx), system)
    release = releases.lookup(name, releases.table(settings.sections))
    gfx = [
        target
        for word in named or [release.gfx]
        for target in channels.served(release, word, system)
    ]
    return {
        "version": release.version,
        "channel": release.channel,
        "url": hide_credentials(Network(settings).mirrored(channels.address(release, gfx, system))),
        "gfx": ",".join(gfx),
        "os": system,
    }
