"""Python scripts and tests as what `rehearse` and `emulate` run, under Debian's real ROCm."""

import os

import pytest

from rocmports.system import files
from tests.helpers.tiny_wheel import linking, tiny_wheel
from tests.helpers.wheels import offer, only_from
from tests.helpers.yaml_ports import cases
from tests.support import BIN, write

ROCM = "--rocm=7.2-debian"
LACK = "ROCm 7.2-debian has no libhiptensor.so.0 and no libmigraphx.so.2 and no libroctracer64.so.4"
SCRIPT = """
    import sys
    from pathlib import Path

    import sibling
    import tiny

    result = tiny.twice(sibling.numbers_in(sys.argv[1]))
    print("result:", result)
    Path(sys.argv[1]).write_text(str(result))
"""
TESTS = """
    import tiny

    def test_right():
        assert tiny.twice([1, 2]) == [2, 4]

    def test_wrong():
        assert tiny.twice([1, 2]) == [2, 5]

    def test_tensors():
        tiny.extension("tensors")

    def test_left_out():
        assert False
"""
CUPY = """
    import cupy as cp
    import numpy as np

    a = np.arange(12, dtype=np.float32).reshape(3, 4)
    x = cp.asarray(a)
    np.testing.assert_allclose((x @ x.T).get(), a @ a.T)
    print("sums of squares:", (x * x + 1).sum(axis=1))
"""


@pytest.fixture(scope="module")
def with_tiny(tmp_path_factory):
    """Flags under which a script and pytest share one environment."""
    wheel = tiny_wheel(tmp_path_factory.mktemp("my wheels") / "made")
    return ROCM, "--with", wheel, "--with=pytest"


def test_a_script_gets_its_folder_its_wheel_and_the_libraries_of_that(warm_cli, with_tiny):
    write(warm_cli.cwd / "my code/script.py", SCRIPT)
    sibling = "def numbers_in(name): return [*map(int, open(name).read().split())]"
    write(warm_cli.cwd / "my code/sibling.py", sibling)
    data = write(warm_cli.cwd / "data.txt", "1 20 300")
    before = files.states(warm_cli.cwd / "my code")

    flags = "my code/script.py", *with_tiny, "--gfx=gfx942,gfx1100"
    done = warm_cli("emulate", *flags, "--sanitize", "--", "data.txt")
    assert done.stdout.count("result: [2, 40, 600]") == 2
    assert "stand-in for libroctracer64.so.4" in done.text and "hiptensor" not in done.text
    record = warm_cli.record()
    assert [cell["outcome"] for cell in record["cells"]] == ["emulated"] * 2
    written = record["folder"].glob("steps/*/written/data.txt")
    assert [path.read_text() for path in written] == ["[2, 40, 600]"] * 2
    assert (data.read_text(), files.states(warm_cli.cwd / "my code")) == ("1 20 300", before)

    done = warm_cli("rehearse", *flags, "--", data)
    assert done.stdout.count("result: [1, 20, 300]") == 2
    steps = {step["name"].rpartition("/")[2]: step for step in warm_cli.record()["steps"]}
    assert steps["install the wheels"]["outcome"] == "reused"


def test_what_it_writes_anywhere_is_kept_and_our_mounts_are_not_its_fault(warm_cli):
    top = warm_cli.cwd
    here = warm_cli.cwd = top / "here"
    script = """
        import os, sys
        for name in sys.argv[1:]:
            open(name, "w").write(os.environ["MODEL"])
    """
    write(here / "script.py", script)
    old = write(top / "results/out.txt", "old")
    os.truncate(write(here / "large"), 300 << 20)
    flags = "script.py", ROCM, "--gfx=gfx942", "--env=MODEL=facebook-opt-small-model", "--"
    names = "out.txt", "../results/out.txt", "../up.txt", top / "new.txt"
    done = warm_cli("emulate", *flags, *names, status=1)  # It launches no kernel.
    assert "replaced by *** in what it wrote: here/out.txt" in done.text
    (written,) = warm_cli.record()["folder"].glob("steps/*/written")
    kept = {str(path.relative_to(written)) for path in written.rglob("*.txt")}
    assert kept == {"here/out.txt", "results/out.txt", "up.txt", "new.txt"}
    assert old.read_text() == "old"

    done = warm_cli("emulate", *flags, "large", status=3)
    assert "Move the old file away" in " ".join(done.stdout.split())
    assert f'File "{here}/script.py"' in done.stdout and "| $ " not in done.stdout


def test_pytest_gives_each_tests_result_and_a_lack_excuses_only_its_own(warm_cli, with_tiny):
    write(warm_cli.cwd / "tests/test_tiny.py", TESTS)
    write(warm_cli.cwd / "tiny/__init__.py", "raise ImportError('the source, and not the wheel')")
    words = "-m", "pytest", "tests", "-k", "not left_out", *with_tiny
    cell = warm_cli.cells("emulate", *words, status=1)["program"]
    found = {name.rpartition("_")[2]: outcome for name, outcome in cases(cell).items()}
    assert found == {"right": "passed", "wrong": "failed", "tensors": "skipped"}
    assert cell["cases"][2]["message"].startswith(LACK)
    assert {path.name for path in warm_cli.cwd.iterdir()} == {"tests", "tiny", "runs"}


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["rehearse", "test_it.py"], 'tiny.extension("graphs")'),
        pytest.param(
            ["emulate", "-m", "pytest"],
            "def test_start(): tiny.profiling.start()",
            marks=pytest.mark.extended,
        ),
    ],
)
def test_one_message_names_all_that_the_release_lacks(warm_cli, with_tiny, words, line):
    write(warm_cli.cwd / "test_it.py", f"import tiny\n{line}")
    cell = warm_cli.cells(*words, *with_tiny, status=1)["program"]
    assert cell["outcome"] == "unsupported" and cell["reason"].startswith(f"{LACK} (for tiny).")


@pytest.mark.extended
def test_a_program_gets_the_libraries_that_it_links(warm_cli):
    libraries = {"libroctx64.so.4": ["roctxMarkA"], "librocm-core.so.1": []}
    source = 'int puts(); int main() { roctxMarkA("x"); puts("it started"); }'
    program = linking(warm_cli.cwd / "bin/app", source, libraries, "-std=gnu17")
    assert "| it started" in warm_cli("emulate", program, ROCM, status=1).stdout


@pytest.mark.extended
def test_on_the_host_torch_is_the_releases_build_over_the_hosts_packages(toy, server):
    offer(server, "torch", 99)
    offer(server, "torch", "2.9.1+rocm7.2.4", page="/radeon/rocm/manylinux/rocm-rel-7.2.4/")
    toy.env |= only_from(server) | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    write(toy.cwd / "script.py", "import invoke, torch; print('torch is', torch.__version__)")
    flags = "--with=torch", f"--mirror=repo.radeon.com={server.url}/radeon"
    assert "| torch is 2.9.1+rocm7.2.4" in toy("rehearse", "script.py", *flags, status=1).stdout


@pytest.mark.extended
def test_cupy_computes_at_the_first_try(warm_cli):
    write(warm_cli.cwd / "script.py", CUPY)
    flags = "--with", "cupy-rocm-7-0", ROCM, "--gfx=gfx942", "--env=PIP_ONLY_BINARY=:all:"
    done = warm_cli("emulate", "script.py", *flags)
    assert "sums of squares: [ 18. 130. 370.]" in done.stdout
    assert warm_cli.record()["cells"][0]["outcome"] == "emulated"
