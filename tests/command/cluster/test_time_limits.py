"""Exported jobs may run for as long as their steps may."""

import pytest

from rocmports.cluster.export import LONGEST_JOB

FLAGS = "--port=whisper", "--rocm=7.2", "--gfx=gfx942", "--runner=gfx942=mi300x", "--source=."


def minutes(cli, *flags):
    jobs = cli.json("matrix.export", *FLAGS, *flags)["jobs"]
    if "builds" in jobs:
        return {job["name"]: job["minutes"] for job in (*jobs["builds"], *jobs["suites"])}
    timed = {name: job for name, job in jobs.items() if "timeout" in job}
    return {name: int(job["timeout"].removesuffix(" minutes")) for name, job in timed.items()}


@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_limits_follow_the_steps(cli, system):
    short, long = (minutes(cli, f"--ci={system}", f"--timeout={t}") for t in ("10m", "200h"))
    assert len(short) > 1 and short.keys() == long.keys()
    assert all(10 < short[name] <= long[name] <= LONGEST_JOB for name in short)
    assert short["build-whisper-7.2"] < long["build-whisper-7.2"] == LONGEST_JOB
