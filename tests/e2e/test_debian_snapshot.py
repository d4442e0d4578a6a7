"""A Debian row whose archive has moved on, with real apt and Docker.

The archive and its snapshot are on loopback. They hold made-up packages with ROCm's names.
"""

import subprocess
import textwrap
import uuid

import pytest

from tests.helpers.apt_archive import apt_that_reads, package, publish, signer
from tests.support import Cli, write

pytestmark = pytest.mark.extended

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
OTHER_SUITES = """
    ARG BASE
    FROM $BASE
    COPY host/ /
    COPY files/install-from-other-suites.sh /
    ENV ARCHIVE=http://deb.debian.org/debian OTHER_SUITES=sid
    RUN sh /install-from-other-suites.sh libmiopen-dev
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

    def serve(self, path, *, forky, experimental, base):
        header = "Origin: Debian\nLabel: Debian\n"
        if path == SNAPSHOT:
            header += "Valid-Until: Thu, 08 Jan 2026 00:00:00 UTC\n"
        tools = [
            package(name, "1")
            for name in ("g++", "make", "cmake", "ninja-build", "ccache", "git", "python3")
        ]
        tools += [package("rocm-cmake", "1"), package("hip-utils", "1")]
        packages = [*tools, package("libbase", base), *rocm(forky, base)]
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


FROM_THE_SNAPSHOT = {
    "libbase": "1",
    "libamdhip64-7": "7.2.3-1",
    "libamdhip64-dev": "7.2.3-1",
    "librocfft-dev": "7.2.3-1",
}


def test_a_row_uses_its_snapshot_and_says_so_each_time(debian):
    debian.serve(LIVE, forky="6.4.3", experimental="7.20.0", base="2")
    path = f"{SNAPSHOT}/dists/forky/InRelease"
    debian.server.faults[path] = [503] * 100
    cell, _ = debian.run("fft", status=3)
    assert "its snapshot could not be read" in cell["reason"]
    assert "--mirror snapshot.debian.org=URL" in cell["reason"]

    del debian.server.faults[path]
    cell, (warning,) = debian.run("fft")
    assert (cell["outcome"], cell["rocm_version"]) == ("passed", "7.2.3")
    assert "no longer has ROCm 7.2" in warning and MOMENT in warning
    assert debian.installed("fft") == FROM_THE_SNAPSHOT

    debian.server.requests.clear()
    assert debian.run("fft")[1] == [warning]
    assert not debian.server.requests


@pytest.mark.parametrize("experimental", ["8.0.0", None], ids=["replaced", "dropped"])
def test_a_layer_built_after_the_archive_moved_uses_the_snapshot(debian, tmp_path, experimental):
    """The archive is reached here through the host's own apt settings, and not by --mirror."""
    debian.serve(LIVE, forky="6.4.3", experimental="7.2.4", base="2")
    debian.use_mirrors()
    debian.cli.env["APT_CONFIG"] = apt_that_reads(debian.server.url + LIVE, debian.gpg, tmp_path)
    cell, warnings = debian.run("plain")
    assert (cell["rocm_version"], warnings) == ("7.2.4", [])
    assert not [path for path, _ in debian.server.requests if path.startswith(SNAPSHOT)]

    debian.serve(LIVE, forky="6.4.3", experimental=experimental, base="2")
    cell, (warning,) = debian.run("fft")
    assert cell["rocm_version"] == "7.2.3" and MOMENT in warning
    assert debian.installed("fft") == FROM_THE_SNAPSHOT


def test_a_layer_that_swaps_rocm_is_not_run_in(debian):
    debian.serve(LIVE, forky="6.4.3", experimental="7.2.4", base="2")
    debian.run("plain")
    # With a snapshot that lacks the version too, nothing holds the layer back.
    debian.serve(LIVE, forky="6.4.3", experimental="8.0.0", base="2")
    debian.serve(SNAPSHOT, forky="6.4.3", experimental="7.1.0", base="1")
    cell, _ = debian.run("fft", status=3)
    assert "holds ROCm 7.1.0, not 7.2" in cell["reason"]
    assert (cell["outcome"], cell["rocm_version"], cell["cases"]) == ("infra", "", [])


@pytest.mark.parametrize(("sid", "installed"), [("7.2.4", "7.2.4-1"), ("8.0.0", "7.2.3-1")])
def test_a_library_from_another_suite_never_brings_another_hip(debian, sid, installed):
    debian.serve(LIVE, forky="6.4.3", experimental="7.2.4", base="2")
    for path, version in ((LIVE, sid), (SNAPSHOT, "7.2.3")):
        miopen = package("libmiopen-dev", f"{version}-1", Depends=f"libamdhip64-{version[0]}")
        header = "Origin: Debian\nLabel: Debian\nSuite: unstable\nCodename: sid\n"
        publish(debian.server, debian.gpg, path, "sid", [miopen, *rocm(version, "2")], header)
    write(debian.cli.cwd / "Dockerfile", OTHER_SUITES)
    layer = '(), Path("Dockerfile").resolve(), None, {"files": DOCKER / "tensorflow-2.14"}'
    port = textwrap.dedent(PORT).replace('["librocfft-dev"]', layer)
    imports = "from pathlib import Path\nfrom rocmports.api import DOCKER\n"
    write(debian.cli.cwd / "fft.py", imports + port)
    steps = debian.cli.json("fft.image", "--dry-run")["steps"]
    debian.tags += [step["tag"] for step in steps if step["name"] == "fft/7.2-mine/image"]
    query = "dpkg-query", "--show", "libmiopen-dev", "libamdhip64-[0-9]"
    listed = debian.cli("fft.exec", "--", *query).stdout.split()
    assert listed[-4:] == ["libamdhip64-7", "7.2.4-1", "libmiopen-dev", installed]
