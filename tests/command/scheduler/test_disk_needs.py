"""A long build states its need of disk, and is refused only where it clearly does not fit."""

from rocmports.scheduler.disk_needs import SMALL_BELOW
from tests.support import outcomes, stand_in_rocm, write

PORT = """
    from dataclasses import replace

    from rocmports.api import Port, Suite, command_build, run_program

    def long(job):
        build = replace(command_build(job, [["true"]]).step, disk_gib=9_000_000)
        yield run_program(job, "true", needs=[build])

    suites = {"long": Suite(long), "short": Suite(lambda job: [run_program(job, "true")])}
    PORT = Port(id="huge", suites=suites)
"""


def test_only_a_first_build_of_a_large_checkout_is_refused(cli, tmp_path):
    write(cli.cwd / "huge.py", PORT)
    write(cli.cwd / "rocm-ports.yaml", "ports: [huge.py]")
    cli.env["ROCMPORTS_ROCM_PATH"] = stand_in_rocm(tmp_path / "rocm")
    small = "huge.test", "--source", write(tmp_path / "small/file").parent
    large = "huge.test", "--source", tmp_path / "large"
    for number in range(SMALL_BELOW):
        write(tmp_path / f"large/{number}")

    assert "9000000 GiB" in cli(*large, "--dry-run").stdout
    assert "9000000 GiB" in cli(*small).stdout
    cells = cli.cells(*large, status=3)
    assert outcomes(cells) == {"long": "infra", "short": "passed"}
    assert "needs about 9000000.0 GiB of disk" in cells["long"]["reason"]
    cli(*large, "--min-free=1M")
    cli(*large)  # What the first build left is there.
