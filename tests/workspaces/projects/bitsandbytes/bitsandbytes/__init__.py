import ctypes
from pathlib import Path

_folder = Path(__file__).parent
_library = next(_folder.glob("libbitsandbytes_rocm*.so"), _folder / "libbitsandbytes_cpu.so")


def quantize(value):
    return ctypes.CDLL(str(_library)).cquantize(ctypes.c_float(value))
