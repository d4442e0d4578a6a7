import ctypes


def test_has_hip():
    assert ctypes.CDLL("lib/libcaffe2_hip.so")._Z13HasHipRuntimev() & 1
