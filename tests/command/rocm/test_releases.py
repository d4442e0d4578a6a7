"""Where each release comes from."""

import socket

import pytest

from tests.helpers.releases import page
from tests.support import REPOSITORY, write

APT = "https://repo.radeon.com/rocm/apt"
OLD, NEW = "https://repo.amd.com/rocm", "repo.amd.com/rocm/core/tarball/therock-dist"


@pytest.mark.parametrize(
    ("rocm", "gfx", "version", "url"),
    [
        ("7.2", "gfx942", "7.2.4", f"{APT}/7.2.4"),
        ("rocm-7.2.0", "gfx1151", "7.2.0", f"{APT}/7.2"),
        (
            "7.9",
            "gfx1151",
            "7.9.0",
            f"{OLD}/tarball/therock-dist-linux-gfx1151-7.9.0rc1.tar.gz",
        ),
        ("7.0.1", "gfx110X", "7.0.1", f"{APT}/7.0.1"),
        (
            "7.10",
            "gfx942",
            "7.10.0",
            f"{OLD}/tarball/therock-dist-linux-gfx94X-dcgpu-7.10.0.tar.gz",
        ),
        (
            "7.12.0",
            "gfx1103",
            "7.12.0",
            f"{OLD}/tarball/therock-dist-linux-gfx110X-all-7.12.0.tar.gz",
        ),
        (
            "7.14",
            "1151",
            "7.14.1",
            f"{OLD}/tarball-multi-arch/therock-dist-linux-gfx1151-7.14.1.tar.gz",
        ),
        ("10.0", "gfx942,gfx120X", "10.0.0", f"https://stable.{NEW}-linux-multiarch-10.0.0.tar.gz"),
        (
            "10.1.0rc2",
            "gfx950",
            "10.1.0rc2",
            f"https://rc.{NEW}-linux-gfx950-dcgpu-10.1.0rc2.tar.gz",
        ),
        (
            *("10.2.0.dev0+ab12", "gfx90a", "10.2.0.dev0+ab12"),
            f"https://dev.{NEW}-linux-gfx90a-10.2.0.dev0%2Bab12.tar.gz",
        ),
        (
            *("7.9.0rc20251008", "gfx1151", "7.9.0rc20251008"),
            "https://rocm.nightlies.amd.com/tarball/therock-dist-linux-gfx1151-7.9.0rc20251008.tar.gz",
        ),
    ],
)
def test_resolve(cli, rocm, gfx, version, url):
    answer = cli.json("rocm.resolve", "--rocm", rocm, "--gfx", gfx, "--offline")
    channel = "amd-apt" if url.startswith(APT) else "therock"
    assert (answer["version"], answer["channel"], answer["url"]) == (version, channel, url)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rocm 6.4 --gfx gfx950", "the first release that does is 7.0"),
        ("--rocm 7.2 --gfx gfx1103", "the first release that does is 7.11"),
        ("--rocm 7.12 --gfx gfx1250", "the first release that does is 7.14"),
        ("--rocm 7.12 --gfx gfx942,gfx1100", "one tarball per family"),
        ("--rocm 7.2 --os windows", "for Linux only"),
        ("--rocm 7.2.1.1", "unknown ROCm release"),
    ],
)
def test_what_a_release_cannot_serve(cli, flags, message):
    assert message in cli("rocm.resolve", *flags.split(), status=2).stderr


def test_a_target_that_is_not_served_spoils_only_its_cells(cli):
    cells = cli.json("whisper.build", "--gfx", "gfx110X", "--suite", "build", "--dry-run")["cells"]
    assert [cell.get("outcome") for cell in cells] == [None, None, None, "unsupported"]


def test_each_row_is_listed_with_its_targets_if_they_are_known(cli):
    row = "releases: {7.2-mine: {channel: amd-apt, targets: %s}}"
    write(cli.cwd / "rocm-ports.yaml", row % "[MI300X, gfx120X, gfx1201]")
    listed = {each["name"]: each["targets"] for each in cli.json("rocm.list")["releases"]}
    assert (listed["7.2-mine"], listed["7.2"]) == (["gfx942", "gfx1200", "gfx1201"], None)
    assert "gfx942" in {*listed["7.2-debian"]} - {*listed["6.4-debian"]}
    last = {line.split()[0]: line.split()[-1] for line in cli("rocm.list").stdout.splitlines()}
    assert (last["7.2-mine"], last["7.2"]) == ("gfx942,gfx1200,gfx1201", "unknown")
    for wrong, said in {"[gfx9999]": "unknown GPU target", "{a: b}": "a list of names"}.items():
        write(cli.cwd / "rocm-ports.yaml", row % wrong)
        assert said in cli("rocm.list", status=2).text


def test_the_script_writes_github_output(cli, tmp_path):
    cli.env["GITHUB_OUTPUT"] = write(tmp_path / "output", "kept=1\n")
    script = [REPOSITORY / "ci/resolve-rocm-version.sh"]
    cli("7.12", "gfx120X", "--os", "windows", "--github-output", program=script)
    lines = dict(line.split("=") for line in (tmp_path / "output").read_text().splitlines())
    assert lines["kept"] == "1" and lines["url"].endswith("-windows-gfx120X-all-7.12.0.tar.gz")


def test_latest_and_nightly_come_from_the_index(cli, server):
    server.files["/s/rocm/core/tarball/"] = page(["gfx1151-10.1.0", "gfx1151-10.0.0"]).encode()
    server.files["/old/tarball-multi-arch/"] = page(["gfx1151-7.15.0a20260601"]).encode()
    mirrors = {
        "stable.repo.amd.com": "s",
        "nightly.repo.amd.com": "n",
        "rocm.nightlies.amd.com": "old",
    }
    flags = [
        "--gfx=gfx1151",
        *(f"--mirror={host}={server.url}/{to}" for host, to in mirrors.items()),
    ]
    assert cli.json("rocm.resolve", "--rocm", "latest", *flags)["version"] == "10.1.0"
    cells = cli.json("whisper.image", "--rocm", "nightly", "--dry-run", *flags)["cells"]
    assert cells[0]["id"] == "whisper/7.15.0a20260601/gfx1151/image"


def test_a_silent_channel_stops_the_run_before_any_build(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        flags = "--rocm", "10.0", "--engine", "host", f"--mirror=stable.repo.amd.com=http://{host}"
        message = cli("whisper.image", *flags, status=3).stderr
    assert all(word in message for word in (host, "--mirror", "6.4-debian"))
    assert not (cli.cwd / "runs").exists()
