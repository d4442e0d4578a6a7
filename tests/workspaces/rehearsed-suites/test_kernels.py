import ctypes
import os

launch = ctypes.CDLL(os.environ["KERNELS"]).launch


def test_launches():
    launch(1)


def test_checks():
    assert launch(1) == 42


def test_refused():
    launch(1), launch(4096)


def test_parses():
    assert int("2") == 2


def test_badparser():
    assert int("3") == 2


def test_raises():
    assert launch(1).shape
