"""What qualify and bisect make of their tries, and what they hold still between them."""

import signal
from pathlib import Path

import pytest

from tests.helpers.verdicts import verdict
from tests.support import commit, eventually, git, stand_in_rocm, write

PORT = """
    import re
    from rocmports.api import Case, Port, Suite, Verdict

    def read(output):
        return Verdict(cases=[Case(*it) for it in re.findall(r"(?m)^case (.+) (.+)", output.text)])

    def unit(job):
        source = job.source()
        argv = "sh", source.path / "run.sh", job.release.name, *job.tests
        yield job.command("unit", *argv, needs=[source.step], read=read)

    PORT = Port(id="toy", suites={"unit": Suite(unit)})
"""
QUALIFY = "qualify", "toy", "--rocm=5.1,5.2"
BISECT = "bisect", "toy", "--good=5.1", "--bad=5.3"


@pytest.fixture
def project(cli, tmp_path):
    """Makes a project of three releases, whose script gets the release and the named tests."""

    def make(script):
        prefixes = {f"5.{n}": stand_in_rocm(tmp_path / f"5.{n}", f"5.{n}.0") for n in (1, 2, 3)}
        rows = "".join(f"  {n}: {{channel: installed, prefix: {p}}}\n" for n, p in prefixes.items())
        write(cli.cwd / "rocm-ports.yaml", f"ports: [toy.py]\nsource: src\nreleases:\n{rows}")
        write(cli.cwd / "toy.py", PORT)
        write(cli.cwd / "src/run.sh", script)
        return cli

    return make


def test_a_test_that_fails_only_after_another_has_regressed(project):
    cli = project("echo case a passed; [ $* = 5.2 ] && echo case b failed || echo case b passed")
    found = cli.json(*QUALIFY, "--rechecks=1", status=1)
    (change,) = found["regressed"]
    assert change["test"] == "b" and "--test" not in change["command"]
    cli("run", "--rerun=failed", "--resume", found["run_dir"], status=1)
    cli(*change["command"][1:], status=1)


def test_a_resumed_qualify_still_fails_on_a_vanished_test(project, tmp_path):
    hold = f"mkdir {tmp_path}/held && sleep 60"
    cli = project(
        f"echo case a passed; if [ $1 = 5.1 ]; then echo case b passed; else {hold}; fi; :"
    )
    with cli.start(*QUALIFY) as child:
        eventually((tmp_path / "held").exists)
        child.send_signal(signal.SIGINT)
    folder = cli.record()["folder"]
    for _ in ("unfinished", "finished"):
        (change,) = cli.json("run", "--resume", folder, status=1)["vanished"]
        assert change["test"] == "b" and verdict(folder) == ("failed", 1)


def test_each_job_of_one_command_has_its_own_verdict(project):
    cli = project("[ $1 = 5.1 ] && echo case a passed || echo case a failed")
    plan = cli.json("matrix.export", "--rocm=5.1,5.2")
    folder, names = Path(plan["plan"]).parent, [part["name"] for part in plan["parts"]]
    cli("matrix.run", folder, "--part", ",".join(names), status=1)
    assert {name: verdict(folder / "parts" / name) for name in names} == {
        **dict.fromkeys(("build-toy-5.1", "build-toy-5.2", "toy-5.1-cpu"), ("job finished", None)),
        "toy-5.2-cpu": ("failed", 1),
    }


def test_a_branch_stays_at_its_first_commit(project, cli):
    push = f"cd {cli.cwd}/src; git reset --quiet --hard mended"
    project("echo case a passed")
    git(commit(cli.cwd / "src"), "tag", "mended")
    project(f"[ $1 = 5.1 ] && echo case a passed || echo case a failed; {push}")
    broken = git(commit(cli.cwd / "src"), "rev-parse", "HEAD").strip()
    assert cli.json(*QUALIFY, "--ref=main", "--rechecks=1", status=1)["regressed"]
    git(cli.cwd / "src", "reset", "--quiet", "--hard", broken)
    assert cli.json(*BISECT, "--ref=main")["first_bad"] == "5.2"


def test_a_patch_that_changes_between_tries_is_refused(project, tmp_path):
    patch = write(tmp_path / "a.patch", "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+text\n")
    cli = project(f"echo case a passed; echo >>{patch}")
    assert "--patch has changed" in cli(*BISECT, "--patch", patch, status=2).stderr


def test_an_edit_of_the_port_forgets_the_answers(project, tmp_path):
    cli = project(f"[ $1 = 5.2 ] && mkdir {tmp_path}/held && sleep 60; echo case a $(. $0.$1)")
    for release, outcome in {"5.1": "passed", "5.2": "passed", "5.3": "failed"}.items():
        write(cli.cwd / f"src/run.sh.{release}", f"echo {outcome}")
    with cli.start(*BISECT) as child:
        eventually((tmp_path / "held").exists)
        child.send_signal(signal.SIGINT)
    assert len([*cli.cwd.glob("runs/bisect-*.json")]) == 1
    write(cli.cwd / "toy.py", PORT.replace("Case(*it)", "Case(it[0], 'passed')"))
    assert "--bad 5.3 is not bad" in cli(*BISECT, status=2).stderr


@pytest.mark.parametrize(
    ("between", "suspects"),
    [
        ({"check.sh": None}, [1, 2]),
        ({"check.sh": "exit 2"}, [1, 2]),
        ({"check.sh": "echo other words; exit 1", "notes": None}, [1]),
    ],
)
def test_only_the_bad_ends_own_failure_is_bad(toy, between, suspects):
    suite = "{unit: {run: [sh, -c, 'test -e check.sh && sh check.sh']}}"
    write(toy.cwd / "rocm-ports.yaml", f"ports: [{{id: a, source: src, suites: {suite}}}]")
    source, commits = toy.cwd / "src", []
    for files in ({"check.sh": "true"}, between, {"check.sh": "echo wrong; exit 1"}):
        for name, text in ({"notes": "text"} | files).items():
            write(source / name, text) if text else (source / name).unlink()
        commits.append(git(commit(source), "rev-parse", "HEAD").strip())
    ends = "--good-ref=main~2", "--bad-ref=main"
    found = toy.json("bisect", "a", *ends, status=len(suspects) - 1)
    assert found["suspects"] == [commits[number] for number in suspects]
