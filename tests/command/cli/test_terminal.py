"""What a person sees."""

import subprocess

import pytest

from tests.support import BIN, REPOSITORY, stand_in_gpus


def test_the_bare_command_says_what_to_try(cli):
    assert "rocm-ports init" in cli().stdout
    assert cli().stdout == cli("help").stdout == cli("--help").stdout
    assert "sudo" not in cli().stdout
    assert cli("help", "tf.test").stdout == cli("tf.test", "--gfx=gfx942", "-h").stdout
    assert "--bazel-arg" in cli("tf.test", "--help-all").stdout
    assert "Did you mean" not in cli("zzz", status=2).stderr


def test_a_dry_run_of_the_main_job_is_brief(cli):
    nox = [BIN / "nox", "--noxfile", REPOSITORY / "noxfile.py"]
    done = cli("-s", "test-rocm-7.2", "--", "--dry-run", program=nox)
    lines = done.text.splitlines()
    assert len(lines) <= 70 and max(map(len, lines)) <= 100
    assert lines[-1].startswith("Nothing ran.") and "uv binary" not in done.text
    assert "tensorflow-upstream.git" in done.stdout and "$ cmake" not in done.stdout
    assert "$ cmake" in cli("whisper.build", "--dry-run", "--verbose").stdout


def test_a_warm_run_folds_its_cached_steps(toy):
    flags = "toy.test", "--suite=built", "--source", toy.cwd / "source"
    (toy.cwd / "source").mkdir()
    (toy.cwd / "source/build.sh").write_text('echo case a passed >"$1"')
    toy(*flags)
    done = toy(*flags)
    (folded,) = (line for line in done.stderr.splitlines() if line.startswith("cached"))
    assert folded.endswith(" 2 steps") and done.stdout.splitlines()[-1] == "1 passed."
    assert done.stdout.split()[:2] == ["entry", "outcome"]
    assert toy(*flags, "--verbose").stderr.count("cached") == 2


def test_native_is_this_machines_gpus(cli, tmp_path):
    flags = "whisper.build", "--gfx=native", "--dry-run"
    assert "no AMD GPU" in cli(*flags, status=2).stderr
    cli.env |= stand_in_gpus(tmp_path, "gfx1100", "gfx90a")
    assert {cell["id"].split("/")[2] for cell in cli.json(*flags)["cells"]} == {"gfx1100", "gfx90a"}


@pytest.mark.parametrize("script", ["caffe2_build", "caffe2_test", "run_cc_core", "ci_build"])
def test_a_scripts_help_installs_nothing(tmp_path, script):
    env = {"PATH": "/usr/bin:/bin", "ROCM_PORTS_VENV": str(tmp_path / "venv")}
    printed = subprocess.check_output([REPOSITORY / f"ci/{script}.sh", "--help"], env=env)
    assert len(printed) > 40 and not (tmp_path / "venv").exists()
