"""What an emulated GPU makes of kernels with mistakes, with and without the sanitizer."""

import re

import pytest

from tests.helpers.emulator import PROGRAMS, with_checks_port
from tests.support import Cli

FLAGS = "--rocm=7.2-debian", "--gfx=gfx1100,gfx942"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    cli = with_checks_port(Cli(tmp_path_factory.mktemp("mistakes")))
    cli("checks.build", *FLAGS)
    (built,) = cli.json("checks.build", *FLAGS, "--dry-run")["steps"][-1]["outputs"]
    return built


def emulate(cli, program, kernel, *flags, status):
    """The cells of gfx1100, whose waves have 32 lanes, and of gfx942, whose waves have 64."""
    cli("emulate", program, *FLAGS, *flags, "--", kernel, status=status)
    narrow, wide = cli.record()["cells"]
    return narrow, wide


def said(cell):
    return "\n".join([cell["reason"], *(case["message"] for case in cell["cases"])])


def names_the_marked_line(cell, kernel):
    lines = (PROGRAMS / "mistakes.hip").read_text().splitlines()
    marked = {number for number, line in enumerate(lines, 1) if line.endswith(f"// {kernel}")}
    return marked & set(map(int, re.findall(r"` \(\S*mistakes\.hip:(\d+)\)", said(cell))))


@pytest.mark.parametrize(
    ("kernel", "finding"),
    [
        ("write_past_the_end", "a write of 4 bytes at offset 252 of an allocation of 252 bytes"),
        ("read_past_the_end", "a read of 4 bytes at offset 252 of an allocation of 252 bytes"),
        ("write_past_shared", "a write past .* shared memory"),
        ("read_past_shared", "a read past .* shared memory"),
        ("unset_shared", "shared memory, which nothing wrote"),
        ("unset_shared_sum", "shared memory, which nothing wrote"),
        ("no_barrier", "a race .* shared memory"),
        ("two_writers", "a race .* shared memory"),
    ],
)
def test_the_sanitizer_finds_a_mistake_and_its_line(warm_cli, program, kernel, finding):
    for cell in emulate(warm_cli, program, kernel, "--sanitize", status=1):
        assert cell["outcome"] == "failed"
        assert re.search(finding, said(cell)) and f"kernel {kernel}, workgroup" in said(cell)
        assert names_the_marked_line(cell, kernel), said(cell)


@pytest.mark.parametrize("kernel", ["common_flag", "padded_copy"])
def test_the_sanitizer_accepts_what_is_right(warm_cli, program, kernel):
    cells = emulate(warm_cli, program, kernel, "--sanitize", status=0)
    assert [cell["outcome"] for cell in cells] == ["emulated", "emulated"]


def test_the_sanitizer_sees_the_end_of_memory_from_a_pool(warm_cli, program):
    for cell in emulate(warm_cli, program, "past_pooled_memory", "--sanitize", status=1):
        assert "offset 252 of an allocation of 252 bytes" in said(cell)


def test_unset_shared_memory_is_not_zero(warm_cli, program):
    cells = emulate(warm_cli, program, "unset_shared_sum", status=1)
    assert [cell["outcome"] for cell in cells] == ["failed", "failed"]


def test_without_the_sanitizer_a_write_just_past_the_end_is_hidden_as_on_a_card(warm_cli, program):
    cells = emulate(warm_cli, program, "write_past_the_end", status=0)
    assert [cell["outcome"] for cell in cells] == ["emulated", "emulated"]


def test_a_sum_that_assumes_64_lanes_is_right_only_with_64(warm_cli, program):
    narrow, wide = emulate(warm_cli, program, "wave_of_64", status=1)
    assert (narrow["outcome"], wide["outcome"]) == ("failed", "emulated")
    assert "wave_of_64: WRONG" in (warm_cli.record()["folder"] / narrow["log"]).read_text()


def test_a_vote_that_assumes_32_lanes_is_right_only_with_32(warm_cli, program):
    narrow, wide = emulate(warm_cli, program, "wave_of_32", "--sanitize", status=1)
    assert (narrow["outcome"], wide["outcome"]) == ("emulated", "failed")
    assert "wave_of_32: WRONG" in (warm_cli.record()["folder"] / wide["log"]).read_text()


def test_a_failed_assertion_is_the_programs_failure(warm_cli, program):
    for cell in emulate(warm_cli, program, "asserts", status=1):
        assert cell["outcome"] == "failed" and "kernel asserts, workgroup 0,0,0" in said(cell)
        assert "threadIdx.x != 7" in (warm_cli.record()["folder"] / cell["log"]).read_text()


def test_a_wild_pointer_is_the_programs_failure(warm_cli, program):
    for cell in emulate(warm_cli, program, "wild_pointer", status=1):
        assert cell["outcome"] == "failed"
        assert "kernel wild_pointer, workgroup 2,0,0" in said(cell)
        assert names_the_marked_line(cell, "wild_pointer"), said(cell)
        assert "kernel wild_pointer" in cell["notes"]["gpu_fault"]


def test_an_instruction_that_the_emulator_lacks_is_not_the_programs_failure(warm_cli, program):
    for cell in emulate(warm_cli, program, "unknown_instruction", status=3):
        assert cell["outcome"] == "infra" and "s_ttracedata" in said(cell)


def test_a_program_that_polls_for_a_launch_that_was_given_up_is_ended(warm_cli, program):
    flags = "--rocm=7.2-debian", "--gfx=gfx1100", "--timeout=300"
    warm_cli("emulate", program, *flags, "--", "poll_for_unknown_instruction", status=3)
    (cell,) = warm_cli.record()["cells"]
    assert "s_ttracedata" in said(cell)
    assert "seems to wait for a launch" in (warm_cli.record()["folder"] / cell["log"]).read_text()
