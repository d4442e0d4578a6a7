"""Forked commands share one seed for `hash`, so only this test would see a plan that follows it."""

from tests.support import Cli


def test_the_plan_of_every_port_is_the_same_with_another_seed(cli):
    plans = [
        Cli(cli.cwd, **cli.env, PYTHONHASHSEED=seed).json(
            "run", "--gfx=gfx942,gfx1100", "--dry-run"
        )
        for seed in (1, 2)
    ]
    assert plans[0]["steps"] and plans[0] == plans[1]
