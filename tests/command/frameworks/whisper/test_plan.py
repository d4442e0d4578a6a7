"""What whisper.cpp's port plans, with no engine."""

import pytest

from tests.support import write


def plan(cli, *flags):
    return cli.json("whisper.test", "--dry-run", *flags)


def reasons(found):
    return {cell.get("reason", "") for cell in found["cells"]}


@pytest.mark.parametrize("release", ["6.4-debian", "7.2-debian"])
def test_debians_rows_clone_nothing_unless_asked(cli, release):
    assert "clone" not in {step["kind"] for step in plan(cli, "--rocm", release)["steps"]}
    assert "clone" in {
        step["kind"] for step in plan(cli, "--rocm", release, "--ref=v1.9.3")["steps"]
    }


def test_a_version_without_whisper_cli_is_unsupported_before_anything_is_built(cli):
    write(cli.cwd / "old/examples/main/main.cpp")
    for flag in ("--ref=v1.7.3", "--source=old"):
        found = plan(cli, flag)
        (reason,) = reasons(found)
        assert "v1.7.4" in reason and not found["steps"]
    assert reasons(plan(cli, "--ref=v1.7.4")) == {""}


def test_cmake_options_override_the_ports_own(cli):
    steps = plan(cli, "--cmake-option=GGML_AVX2=OFF", "--suite=build")["steps"]
    (words,) = (step["before"][0] for step in steps if "before" in step)
    assert "-DGGML_AVX2=OFF" in words and "-DGGML_AVX2=ON" not in words
