"""What projects assume of /opt/rocm holds on Debian's releases, and in users' images."""

import shutil
import subprocess
import uuid

import pytest

from tests.support import WORKSPACES, stand_in_rocm, write

SETTINGS = """
    ports:
      - id: assume
        source: .
        packages: [rocthrust]
        suites:
          cpu: {run: [sh, "{source}/assumptions.sh"]}
"""
SLOW = [pytest.param(row, marks=pytest.mark.extended) for row in ("5.7-debian", "6.4-debian")]


@pytest.mark.parametrize("row", ["7.2-debian", *SLOW])
def test_projects_find_what_they_assume(warm_cli, row):
    shutil.copytree(WORKSPACES / "opt-rocm", warm_cli.cwd, dirs_exist_ok=True)
    write(warm_cli.cwd / "rocm-ports.yaml", SETTINGS)
    assert warm_cli.cells("assume.test", "--rocm", row)["cpu"]["outcome"] == "passed"


@pytest.mark.extended
@pytest.mark.parametrize(
    ("prefix", "version", "hipcc"),
    [("/sdk/rocm", "7.2", "/sdk/rocm/bin/hipcc"), ("/usr", "5.7", "/usr/bin/hipcc")],
)
def test_a_users_image_with_another_prefix_gets_it_too(warm_cli, prefix, version, hipcc):
    cli, mine = warm_cli, f"rocmports-test/prefix:{uuid.uuid4().hex[:8]}"
    row = f"{{channel: image, version: '{version}', base: '{mine}', prefix: {prefix}}}"
    port = "{id: plain, suites: {cpu: {run: ['true']}}}"
    write(cli.cwd / "rocm-ports.yaml", f"ports: [{port}]\nreleases: {{mine: {row}}}")

    def tags(release):
        steps = cli.json("plain.image", "--rocm", release, "--dry-run")["steps"]
        return [step["tag"] for step in steps if "tag" in step]

    cli("plain.image", "--rocm=5.7-debian")
    context = stand_in_rocm(cli.cwd / "image/rocm").parent
    lines = f"FROM {tags('5.7-debian')[-1]}\nRUN rm -r /opt/rocm\nCOPY rocm /sdk/rocm\n"
    write(context / "Dockerfile", lines)
    subprocess.run(["docker", "build", "-q", "-t", mine, context], check=True, capture_output=True)
    try:
        found = cli("plain.exec", "--rocm=mine", "--", "realpath", "/opt/rocm/bin/hipcc")
    finally:
        subprocess.run(["docker", "image", "rm", *tags("mine")[::-1]], capture_output=True)
    assert found.stdout == f"{hipcc}\n"
