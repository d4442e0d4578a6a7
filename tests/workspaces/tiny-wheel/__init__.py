"""A package that, as CuPy does, compiles its kernel as it runs and links more than it uses."""

from ctypes import CDLL, byref, c_char_p, c_int, c_size_t, c_void_p, create_string_buffer, pointer
from pathlib import Path

KERNEL = b'extern "C" __global__ void twice(int* x) { x[threadIdx.x] *= 2; }'
hip, rtc = CDLL("libamdhip64.so"), CDLL("libhiprtc.so")


def extension(name):
    return CDLL(str(Path(__file__).with_name(f"{name}.so")))


profiling = extension("profiling")
core = CDLL("librocm-core.so.1")


def twice(numbers):
    program, size, module, kernel, memory = c_void_p(), c_size_t(), *(c_void_p() for _ in "123")
    assert not hip.hipInit(0)
    assert not rtc.hiprtcCreateProgram(byref(program), c_char_p(KERNEL), b"twice", 0, None, None)
    assert not rtc.hiprtcCompileProgram(program, 0, None)
    rtc.hiprtcGetCodeSize(program, byref(size))
    rtc.hiprtcGetCode(program, code := create_string_buffer(size.value))
    assert not hip.hipModuleLoadData(byref(module), code)
    assert not hip.hipModuleGetFunction(byref(kernel), module, b"twice")
    values, length = (c_int * len(numbers))(*numbers), c_size_t(4 * len(numbers))
    hip.hipMalloc(byref(memory), length)
    hip.hipMemcpyHtoD(memory, values, length)
    arguments = pointer(pointer(memory))
    assert not hip.hipModuleLaunchKernel(
        kernel, 1, 1, 1, len(numbers), 1, 1, 0, None, arguments, None
    )
    hip.hipMemcpyDtoH(values, memory, length)
    profiling.mark()
    return list(values)
