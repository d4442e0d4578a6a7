"""A Debian row whose archive has moved on, with real apt and Docker."""

import textwrap

import pytest

from tests.helpers.apt_archive import apt_that_reads, package, publish
from tests.helpers.debian_archive import LIVE, MOMENT, PORT, SNAPSHOT, debian, gpg, rocm
from tests.support import write

__all__ = ["debian", "gpg"]
pytestmark = pytest.mark.extended

OTHER_SUITES = """
    ARG BASE
    FROM $BASE
    COPY host/ /
    COPY files/install-from-other-suites.sh /
    ENV ARCHIVE=http://deb.debian.org/debian OTHER_SUITES=sid
    RUN sh /install-from-other-suites.sh libmiopen-dev
"""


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
