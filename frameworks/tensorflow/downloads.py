"""Makes Bazel's own downloads follow --mirror and --ca-bundle."""

import base64
import hashlib
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rocmports.api import (
    Arg,
    BadInput,
    Call,
    Job,
    Runtime,
    Step,
    digest,
    hide_credentials,
    join,
    read_text,
    replacing,
    write_text,
)

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.S)
_BAZELISK = {
    "BAZELISK_FORMAT_URL": "releases.bazel.build/%v/release/bazel-%v-%o-%m%e",
    "BAZELISK_BASE_URL": "github.com/bazelbuild/bazel/releases/download",
}
"""The two places that bazelisk can take Bazel from, each with the variable that moves it."""


@dataclass(frozen=True)
class Downloads:
    """The files, flags and variables that carry the user's settings. The files go in `folder`."""

    job: Job
    folder: Path

    @property
    def _mirrors(self) -> list[tuple[str, str]]:
        """The longest origin comes first. A mirror's credentials must not be written to a file."""
        usable = (
            (origin.rpartition("://")[2].rstrip("/"), mirror.rstrip("/"))
            for origin, mirror in self.job.settings.mirror
            if mirror.startswith(("http://", "https://")) and hide_credentials(mirror) == mirror
        )
        return sorted(usable, key=lambda pair: -len(pair[0]))

    @property
    def _rules_file(self) -> Path:
        return self.folder / f"mirrors-{digest(self._mirrors)}.cfg"

    @property
    def _store_file(self) -> Path:
        return self.folder / f"authorities-{digest(self.job.settings.ca_bundle)}.jks"

    @property
    def startup_flags(self) -> list[Arg]:
        if not self.job.settings.ca_bundle:
            return []
        return [join("--host_jvm_args=-Djavax.net.ssl.trustStore=", self._store_file)]

    @property
    def flags(self) -> list[Arg]:
        return (
            [join("--experimental_downloader_config=", self._rules_file)] if self._mirrors else []
        )

    @property
    def env(self) -> dict[str, str]:
        for variable, url in _BAZELISK.items():
            for origin, mirror in self._mirrors:
                if url.startswith(origin):
                    return {variable: mirror + url.removeprefix(origin)}
        return {}

    def steps(self) -> Iterator[Step]:
        """Yield the steps that write the files which the flags name."""
        if self._mirrors:
            rules = "".join(
                f"rewrite {re.escape(origin)}(.*) {_literal(mirror)}$1\n"
                for origin, mirror in self._mirrors
            )
            path = self._rules_file
            yield self._writing("the mirrors", lambda runtime: write_text(path, rules), path)
        if bundle := self.job.settings.ca_bundle:
            function = partial(_write_store, bundle, self._store_file)
            yield self._writing("the CA bundle", function, self._store_file)

    def _writing(self, what: str, function: Callable[[Runtime], None], path: Path) -> Step:
        name = f"{self.job.label}/give Bazel {what}"
        return Call(name=name, function=function, outputs=(path,), workspace=self.folder)


def _literal(replacement: str) -> str:
    """Escape what Java's regular expressions would read as a group."""
    return re.sub(r"[\\$]", r"\\\g<0>", replacement)


def _write_store(bundle: Path, path: Path, runtime: Runtime) -> None:
    try:
        certificates = [base64.b64decode(text) for text in _CERTIFICATE.findall(read_text(bundle))]
    except ValueError:
        certificates = []
    if not certificates:
        raise BadInput(f"{bundle} is not a file of PEM certificates. Check --ca-bundle.")
    with replacing(path) as scratch:
        scratch.write_bytes(_key_store(certificates))


def _key_store(certificates: list[bytes]) -> bytes:
    """Return a JKS file that trusts these certificates. Java reads no PEM bundle."""
    data = struct.pack(">III", 0xFEEDFEED, 2, len(certificates))
    for number, certificate in enumerate(certificates):
        # The entry's kind, its name, its date, and the certificate's kind and length.
        fields = 2, 8, b"%08d" % number, 0, 5, b"X.509", len(certificate)
        data += struct.pack(">IH8sQH5sI", *fields) + certificate
    # The format ends with a checksum over the password, which is empty, this phrase and the data.
    return data + hashlib.sha1(b"Mighty Aphrodite" + data, usedforsecurity=False).digest()
