"""qualify and bisect over many releases, each a stand-in prefix on the host."""

import pytest

from rocmports.compare import bisect_releases
from rocmports.config.settings import Settings
from rocmports.errors import BadInput
from rocmports.rocm import locations
from rocmports.scheduler.runner import Observer
from tests.support import eventually, stand_in_rocm, write

PORT = """
    from rocmports.plan.port import Port, Suite
    from rocmports.plan.steps import OUT
    from rocmports.results import junit
    from rocmports.results.model import Verdict

    def read(output):
        path = output.folder / "j.xml"
        return Verdict(cases=junit.read(path) if path.exists() else [])

    def steps(job):
        source = job.source()
        script = "sh", source.path / "run.sh", job.release.name
        build = job.command("build", *script, "build", needs=[source.step])
        yield job.command("checks", *script, "test", needs=[build], read=read)

    PORT = Port(id="toy", suites={"checks": Suite(steps, origins=("source",))})
"""
RELEASES = [f"5.{minor}" for minor in range(1, 8)]
BISECT = "bisect", "toy", "--good", "5.1", "--bad", "5.7", "--test", "t"


@pytest.fixture
def project(cli, tmp_path):
    """Makes a project whose test `t` fails from 5.5 on, after `first` has run in each step."""

    def make(first=""):
        prefixes = {name: stand_in_rocm(tmp_path / name, f"{name}.0") for name in RELEASES}
        rows = "".join(f"  {n}: {{channel: installed, prefix: {p}}}\n" for n, p in prefixes.items())
        write(cli.cwd / "rocm-ports.yaml", f"ports: [toy.py]\nsource: src\nreleases:\n{rows}")
        write(cli.cwd / "toy.py", PORT)
        script = f"""
            {first}
            [ $2 = build ] && exit
            echo $1 >>{tmp_path}/asked
            case $1 in 5.[567]) result='<failure/>' ;; esac
            echo "<testsuite><testcase name='t'>$result</testcase></testsuite>" >j.xml
        """
        write(cli.cwd / "src/run.sh", script)
        return cli

    return make


def test_bisect_steps_round_a_broken_build_and_resumes_after_a_kill(project, tmp_path):
    cli = project(
        f"[ $1 = 5.3 ] && exit 1; [ $1 = 5.5 ] && mkdir {tmp_path}/held && "
        f"while [ ! -e {tmp_path}/killed ]; do sleep 0.1; done"
    )
    with cli.start(*BISECT) as child:
        try:
            eventually((tmp_path / "held").exists, 60)
        finally:
            child.kill()
            (tmp_path / "killed").touch()
    assert cli.json(*BISECT)["first_bad"] == "5.5"
    assert (tmp_path / "asked").read_text().split() == ["5.1", "5.7", "5.4", "5.6", "5.5"]
    assert not list(cli.cwd.glob("runs/bisect-*"))


def test_bisect_does_not_guess_past_a_release_that_it_could_not_test(project):
    found = project("[ $1 = 5.4 ] && exit 1").json(*BISECT, status=1)
    assert (found["last_good"], found["first_bad"], found["suspects"]) == (
        "5.3",
        None,
        ["5.4", "5.5"],
    )


def test_qualify_runs_one_snapshot_and_calls_a_crash_a_regression(project, cli):
    project(f"echo 'exit 9' >{cli.cwd}/src/run.sh; [ $1$2 = 5.3test ] && exit 139")
    found = cli.json("qualify", "toy", "--rocm", "5.1,5.2,5.3", "--rechecks", "1", status=1)
    assert [cell["outcome"] for cell in found["cells"]] == ["passed", "passed", "failed"]
    (change,) = found["regressed"]
    assert (change["cell"], change["test"]) == ("toy/5.3/gfx942/checks", "")
    assert "--source=./src" in change["command"]


def test_qualify_passes_when_a_crash_does_not_come_again(project, tmp_path):
    cli = project(f"[ $1$2 = 5.2test ] && mkdir {tmp_path}/once && exit 139")
    found = cli.json("qualify", "toy", "--rocm", "5.1,5.2")
    assert [cell["outcome"] for cell in found["cells"]] == ["passed", "flaky"]
    assert cli.json("report.show")["run_dir"] == found["run_dir"]


def candidates(good, bad, among=(), **texts):
    return bisect_releases.candidates(
        Settings({"rocm": [good, bad], "gfx": ["gfx942"], **texts}), among, False, Observer()
    )


def test_candidates_are_each_version_once():
    assert candidates("6.4", "7.1.0") == ["6.4", "7.0.0", "7.0.1", "7.0", "7.0.3", "7.1.0"]
    assert candidates("5.7-debian", "7.2-debian") == ["5.7-debian", "6.4-debian", "7.2-debian"]
    assert candidates("7.1", "7.2.1") == ["7.1", "7.2.0", "7.2.1"]
    assert candidates("6.4-debian", "7.2.1")[-2:] == ["7.2.0", "7.2.1"]
    assert candidates("6.4", "7.2", ["7.1", "7.0.1"]) == ["6.4", "7.0.1", "7.1", "7.2"]
    with pytest.raises(BadInput, match="Swap them"):
        candidates("7.2", "6.4")


def test_candidates_between_nightlies_come_from_the_index(server, tmp_path):
    nightlies = [f"7.11.0a202601{day:02}" for day in range(1, 7)]
    folder = locations.tarball_folder("nightly", nightlies[0])
    page = " ".join(f'"therock-dist-linux-gfx94X-dcgpu-{name}.tar.gz"' for name in nightlies[::-1])
    server.files["/" + folder.removeprefix("https://")] = page.encode()
    texts = {"mirror": [f"https://={server.url}/"], "cache-dir": [str(tmp_path)]}
    assert candidates(nightlies[1], nightlies[4], **texts) == nightlies[1:5]
