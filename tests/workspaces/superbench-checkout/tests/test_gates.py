import os

from superbench import cli


def test_only_rocm_is_tested():
    assert (os.environ["SB_TEST_CUDA"], os.environ["SB_TEST_ROCM"]) == ("0", "1")


def test_an_unknown_benchmark_has_no_result():
    assert cli.result("unknown") is None
