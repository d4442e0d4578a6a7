"""Benchmark output in every known layout. The inputs are made here, with made-up figures."""

from tests.helpers.superbench_readers import BANNER, table
from tests.support import write


def test_the_task(cli):
    good = write(cli.cwd / "good.log", BANNER + table())
    found = cli.json("superbench.parse", good)
    assert (found["ok"], found["rows"][0]["gflops"], found["problems"]) == (True, 100000, [])
    found = cli.json("superbench.parse", good, "--gfx", "1100", status=1)
    assert (found["ok"], found["rows"]) == (False, [])
    assert found["problems"][0].startswith(f"{good}:4: ")
    other = write(cli.cwd / "notes.txt", "nothing here")
    assert "holds no metrics" in cli("superbench.parse", other, status=2).text
