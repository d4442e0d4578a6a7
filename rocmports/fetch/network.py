"""Requests through the user's mirrors, proxy and CA bundle."""

import copy
import os
import re
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from rocmports.config.settings import Settings
from rocmports.errors import Infra
from rocmports.rocm import releases
from rocmports.rocm.locations import DEBIAN
from rocmports.system.mirrors import Mirrors, debian_archives, pip_setting
from rocmports.text import MIB, hide_credentials

if TYPE_CHECKING:
    import requests

ANSWER_WITHIN = 10.0
PYPI = "https://pypi.org/simple"
MAX_PAGE = 64 * MIB
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


class NotFound(Infra):
    """The server answered that it has no such file."""


class Unanswered(Infra):
    """The server is unreachable, busy or broken, so a later attempt may succeed."""

    busy = False
    retry_after = 0.0


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def is_loopback(url: str) -> bool:
    return re.match(r"\w+://(?:[^/]*@)?(?:localhost|127\.[\d.]+|\[::1])(?:[:/]|$)", url) is not None


def _is_amds(address: str) -> bool:
    host = address.rpartition("://")[2].partition("/")[0]
    return host.endswith((".radeon.com", ".amd.com"))


class Network:
    def __init__(self, settings: Settings, wanted: Sequence[releases.Release] = ()) -> None:
        """`wanted` holds the releases that are being fetched, for advice if AMD does not answer."""
        self.offline = settings.offline
        self.mirrors = Mirrors(settings.mirror)
        self._sections, self._wanted = settings.sections, wanted
        named = (os.environ.get(name) for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"))
        bundles = (settings.ca_bundle, *named, *_SYSTEM_BUNDLES)
        found = (Path(bundle) for bundle in bundles if bundle and Path(bundle).is_file())
        self.ca_bundle = next(found, None) or Path(import_module("certifi").where())

    def mirrored(self, url: str) -> str:
        """Return where `url` is really fetched from."""
        return self.mirrors.apply(url)

    def following_host_apt(self, suites: Sequence[str]) -> "Network":
        """Return a network that reads Debian from the host's own mirror, if that has `suites`.

        --mirror comes first. A mirror with credentials is not used, since an image would keep them.
        """
        if not suites or self.mirrored(DEBIAN) != DEBIAN:
            return self
        for archive in debian_archives():
            if archive == DEBIAN:
                break
            indexes = (f"{archive}/dists/{suite}/InRelease" for suite in suites)
            if hide_credentials(archive) == archive and all(map(self._has, indexes)):
                following = copy.copy(self)
                following.mirrors = Mirrors([*self.mirrors, (DEBIAN, archive)])
                return following
        return self

    def following_host_pip(self, url: str) -> str:
        """Return a page of PyPI's as the host's own index has it, and any other `url` as it is."""
        if not url.startswith(f"{PYPI}/") or self.mirrored(url) != url:
            return url
        index = pip_setting("index-url").rstrip("/")
        own = index + url.removeprefix(PYPI)
        return own if index not in ("", PYPI) and self._has(own) else url

    def pip_configuration(self) -> str:
        """Return a pip.conf that gives an image the index of --mirror, or else the host's own.

        It is empty for an index with credentials or on loopback, as the image may go elsewhere.
        """
        index = self.mirrored(PYPI)
        if index == PYPI:
            index = pip_setting("index-url").rstrip("/")
        usable = index.startswith(("http://", "https://")) and not is_loopback(index)
        if index == PYPI or not usable or hide_credentials(index) != index:
            return ""
        lines = ["[global]", f"index-url = {index}"]
        if trusted := pip_setting("trusted-host").split():
            lines.append(f"trusted-host = {' '.join(trusted)}")
        return "\n".join(lines) + "\n"

    def _has(self, url: str) -> bool:
        try:
            self.get(url, {"Range": "bytes=0-0"}).close()
        except Infra:
            return False
        return True

    def need(self, what: str) -> None:
        """Refuse to fetch `what` if the run is --offline."""
        if self.offline:
            raise Infra(f"{what} is not cached. Run `rocm-ports fetch` first, without --offline.")

    def get(
        self, url: str, headers: Mapping[str, str] | None = None, timeout: float = ANSWER_WITHIN
    ) -> "requests.Response":
        """Return a streaming response whose status is below 400, or is 416."""
        import requests

        self.need(url)
        url = self.mirrored(url)
        try:
            response = requests.get(
                url, headers=headers, stream=True, timeout=timeout, verify=str(self.ca_bundle)
            )
        except requests.exceptions.SSLError:
            raise Infra(
                f"the certificate of {host_of(url)} is not trusted. "
                "Name its authority with --ca-bundle."
            ) from None
        except requests.RequestException:
            raise self.unanswered(url, "does not answer") from None
        status = response.status_code
        if status < 400 or status == 416:
            return response
        response.close()
        if status in (408, 429) or status >= 500:
            error = self.unanswered(url, f"answers {status}")
            error.busy = status in (429, 503)
            wait = response.headers.get("Retry-After", "")
            error.retry_after = float(wait) if wait.isdecimal() else 0.0
            raise error
        raise NotFound(f"{url} answers {status}. Check the version and target, or use --mirror.")

    def unanswered(self, url: str, problem: str) -> Unanswered:
        host = host_of(url)
        origins = [origin for origin, to in self.mirrors if url.startswith(to.rstrip("/"))]
        advice = "your --mirror" if origins else f"pass --mirror {host}=URL"
        message = f"{host} {problem}. Check the network and proxy, or {advice}."
        if any(map(_is_amds, [url, *origins])):
            message += f" {self._without_amd()}"
        return Unanswered(message)

    def _without_amd(self) -> str:
        """Name the Debian rows of the wanted versions, or else all of them. None is ever chosen."""
        rows = [row for row in releases.table(self._sections).values() if row.channel == "debian"]
        series = [release.series for release in self._wanted if not release.distribution]
        if same := ",".join(row.name for row in rows if row.series in series):
            return f"Debian packages this version too: --rocm {same} needs none of AMD's servers."
        return f"These releases need none of AMD's servers: {', '.join(row.name for row in rows)}."

    def page(self, url: str) -> str:
        import requests

        data = bytearray()
        with self.get(url) as response:
            try:
                for chunk in response.iter_content(MIB):
                    data += chunk
                    if len(data) > MAX_PAGE:
                        raise Infra(f"{url} is too long for an index page. Check --mirror.")
            except requests.RequestException:
                raise self.unanswered(self.mirrored(url), "cut off its answer") from None
        return data.decode(errors="replace")

    def silent(self, urls: Iterable[str]) -> dict[str, Infra]:
        """Ask all hosts at once, and return the problem with each that does not answer in time."""
        firsts = {host_of(self.mirrored(url)): url for url in urls}
        asked = [url for url in firsts.values() if self.mirrored(url).startswith("http")]
        problems: dict[str, Infra] = {
            url: self.unanswered(self.mirrored(url), "does not answer") for url in asked
        }

        def try_one(url: str) -> None:
            try:
                self.get(url, {"Range": "bytes=0-0"}).close()
            except NotFound:
                pass
            except Infra as error:
                if not (isinstance(error, Unanswered) and error.busy):  # A download waits for it.
                    problems[url] = error
                    return
            del problems[url]

        # Daemon threads, because a name lookup can hang past any socket timeout.
        threads = [threading.Thread(target=try_one, args=[url], daemon=True) for url in asked]
        deadline = time.monotonic() + ANSWER_WITHIN
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        return dict(problems)
