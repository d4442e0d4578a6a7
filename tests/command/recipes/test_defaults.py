"""Our defaults leave a suite's variables and working folder as its port has them."""

from tests.helpers.yaml_ports import with_port
from tests.support import outcomes, write


def test_the_narrower_variable_wins_and_a_repeat_gives_the_same_values(cli):
    port = """
        env: {A: port, B: port}
        build: {run: [[sh, -c, "echo $A $C $MAX_JOBS > built"]]}
        suites:
          own: {run: [sh, -c, "echo $A $B $C $(cat built) > {out}/seen; false"], env: {A: suite}}
    """
    with_port(cli, port)
    settings = cli.cwd / "rocm-ports.yaml"
    write(settings, f"env: {{A: run, B: run, C: run, MAX_JOBS: 77}}\n{settings.read_text()}")

    def seen():
        (path,) = cli.record()["folder"].glob("steps/*/seen")
        return path.read_text().split()

    repeat = cli.cells("mine.test", "--suite=own", status=1)["own"]["repeat"]
    assert seen() == ["suite", "port", "run", "port", "run", "77"]
    assert not cli.record()["warnings"]
    for argv in (["run", "--rerun=failed"], repeat[1:]):
        cli(*argv, status=1)
        assert seen() == ["suite", "port", "run", "port", "run", "77"]
    done = cli("mine.test", "--suite=own", "--env=A=flag", "--env=C=flag", "--dry-run")
    assert "--env A does not apply to mine/" in done.text and "--env C" not in done.text


def test_a_mistyped_folder_gives_no_silent_pass(cli):
    port = """
        build: {cmake: {}}
        suites:
          there: {run: ["true"], cwd: CMakeFiles}
          in-build: {run: ["true"], cwd: tets}
          in-source: {run: ["true"], cwd: "{source}/tets"}
    """
    with_port(
        cli, port, **{"CMakeLists.txt": "cmake_minimum_required(VERSION 3.21)\nproject(a NONE)"}
    )
    cells = cli.cells("mine.test", "--suite=there,in-build,in-source", status=1)
    assert outcomes(cells) == {"there": "passed", "in-build": "passed", "in-source": "failed"}
    assert "the source has no folder tets" in cells["in-source"]["reason"]
    (warning,) = cli.record()["warnings"]
    assert "in-build ran in a new, empty folder, since the build has no tets" in warning
