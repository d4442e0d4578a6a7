"""A Debian row whose archive and snapshot are on loopback, with made-up packages of ROCm."""

import subprocess
import textwrap
import uuid

import pytest

from tests.helpers.apt_archive import package, publish, signer
from tests.support import Cli, write

LIVE = "/live/debian"
MOMENT = "20261030T120000Z"
SNAPSHOT = f"/past/archive/debian/{MOMENT}"
PORT = """
    from rocmports.api import Offer, Port, Suite, run_program

    PORT = Port(
        id="fft",
        offer=lambda release: Offer(prebuilt="Debian's packages"),
        image=lambda job: job.layer(["librocfft-dev"]),
        suites={"cpu": Suite(lambda job: [run_program(job, "true")])},
    )
    PLAIN = Port(id="plain", offer=PORT.offer, suites=PORT.suites)
"""
BASE = """
    FROM debian:forky
    COPY . /tmp/
    RUN mv /tmp/key.asc /etc/apt/trusted.gpg.d && dpkg --install /tmp/libbase.deb \\
     && echo 'deb http://deb.debian.org/debian forky main' >/etc/apt/sources.list \\
     && rm -f /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/99mmdebstrap
"""


def rocm(version, base):
    """Like Debian's, these name the runtime by its major version, and want one exact `libbase`."""
    runtime = f"libamdhip64-{version[0]}"
    hip = {"Source": "rocm-hipamd"}
    return [
        package(runtime, f"{version}-1", **hip),
        package("libamdhip64-dev", f"{version}-1", Depends=f"{runtime}, libbase-dev", **hip),
        package("librocfft-dev", f"{version}-1", Source="rocfft", Depends=runtime),
        package("libbase-dev", base, Depends=f"libbase (= {base})"),
    ]


class Debian:
    """The archive, its snapshot, and a workspace whose row 7.2-mine is built from them."""

    def __init__(self, cli, server, gpg):
        self.cli, self.server, self.gpg = cli, server, gpg
        self.base = f"rocmports-test-{uuid.uuid4().hex[:12]}/debian:forky"
        self.tags = [self.base]

    def serve(self, path, *, forky, experimental, base, more=()):
        header = "Origin: Debian\nLabel: Debian\n"
        if path == SNAPSHOT:
            header += "Valid-Until: Thu, 08 Jan 2026 00:00:00 UTC\n"
        tools = [
            package(name, "1")
            for name in ("g++", "make", "cmake", "ninja-build", "ccache", "git", "python3")
        ]
        tools += [package("rocm-cmake", "1"), package("hip-utils", "1")]
        packages = [*tools, package("libbase", base), *rocm(forky, base), *more]
        testing = f"{header}Suite: testing\nCodename: forky\n"
        publish(self.server, self.gpg, path, "forky", packages, testing)
        # Nothing but ROCm may be taken from this suite.
        packages = [package("libbase", "9"), *(rocm(experimental, base) if experimental else [])]
        header += "Suite: experimental\nCodename: rc-buggy\nNotAutomatic: yes\n"
        publish(self.server, self.gpg, path, "experimental", packages, header)

    def prepare(self, folder):
        write(folder / "Dockerfile", BASE + f"    LABEL test={self.base}\n")
        (folder / "key.asc").write_bytes(self.gpg("--armor", "--export", "right@example.org"))
        (folder / "libbase.deb").write_bytes(package("libbase", "2")[1])
        subprocess.check_call(["docker", "build", "-q", "--network=none", "-t", self.base, folder])
        write(self.cli.cwd / "fft.py", PORT)
        write(self.cli.cwd / "plain.py", PORT + "    PORT = PLAIN\n")
        settings = f"""
            ports: [fft.py, plain.py]
            rocm: 7.2-mine
            releases:
              7.2-mine:
                channel: debian
                base: "{self.base}"
                suite: experimental
                snapshot: {MOMENT}
                packages: [libamdhip64-dev]
        """
        self.settings = settings
        self.use_mirrors(f"deb.debian.org={self.server.url}/live")
        steps = self.cli.json("fft.image", "--dry-run")["steps"]
        self.tags += [step["tag"] for step in steps if "tag" in step]

    def use_mirrors(self, *others):
        mirrors = [f"snapshot.debian.org={self.server.url}/past", *others]
        text = textwrap.dedent(self.settings) + f"mirror: {mirrors}\n"
        write(self.cli.cwd / "rocm-ports.yaml", text)

    def run(self, port, status=0):
        """Return the port's one cell, and the run's warnings, which the terminal must show too."""
        shown = " ".join(self.cli(f"{port}.test", status=status).text.split())
        record = self.cli.record()
        assert all(warning in shown for warning in record["warnings"])
        return record["cells"][0], record["warnings"]

    def installed(self, port):
        query = "dpkg-query", "--show", "libbase", "libamdhip64-*", "librocfft-*"
        lines = self.cli(f"{port}.exec", "--", *query).stdout.splitlines()
        return dict(words for words in map(str.split, lines) if len(words) == 2)


@pytest.fixture(scope="module")
def gpg(tmp_path_factory):
    if subprocess.run(["docker", "inspect", "debian:forky"], capture_output=True).returncode:
        Cli(tmp_path_factory.mktemp("work"))("whisper.image", "--rocm=6.4-debian")
    with signer(tmp_path_factory.mktemp("g")) as gpg:
        yield gpg


@pytest.fixture
def debian(cli, server, gpg, tmp_path):
    made = Debian(cli, server, gpg)
    made.prepare(tmp_path / "base")
    made.serve(SNAPSHOT, forky="6.4.3", experimental="7.2.3", base="1")
    yield made
    subprocess.run(["docker", "image", "rm", *made.tags[::-1]], capture_output=True)
