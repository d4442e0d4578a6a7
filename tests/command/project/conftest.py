import pytest
import yaml

from tests.support import stand_in_rocm, write

START = "cmake_minimum_required(VERSION 3.21)\nset(CMAKE_C_COMPILER_FORCED ON)\n"


@pytest.fixture
def project_of(cli, tmp_path):
    """Writes a project's files, for an init that configures on the host."""
    cli.env["ROCMPORTS_ROCM_PATH"] = stand_in_rocm(tmp_path / "rocm")

    def make(files):
        for name, text in files.items():
            starts = name == "CMakeLists.txt" or "project(" in text
            write(cli.cwd / name, START + text if starts else text)

    return make


@pytest.fixture
def port_for(cli, project_of):
    """Runs init on some files, and returns the port. What it printed is in `cli.said`."""

    def run(files, *arguments):
        project_of(files)
        before = {*cli.cwd.rglob("*")}
        cli.said = cli("init", *arguments).text
        assert {*cli.cwd.rglob("*")} - before == {cli.cwd / "rocm-ports.yaml"}
        port = yaml.safe_load((cli.cwd / "rocm-ports.yaml").read_text())["ports"][0]
        cli(f"{port['id']}.build", "--dry-run")
        for suite in port.get("suites", {}).values():  # Nothing may excuse a test that fails.
            assert "on-wrong-results" not in suite
        return port

    return run
