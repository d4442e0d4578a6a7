import ctypes
import os
import subprocess
import sys
from pathlib import Path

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


def test_crashes():
    """Its worker does, and it takes no notice."""
    code = "import test_kernels, ctypes; test_kernels.launch(1); ctypes.string_at(0)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=False)
