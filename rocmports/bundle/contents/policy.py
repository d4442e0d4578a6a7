"""What is known about particular libraries, as data.

Keys are names without `.so` and version. ROCm's DLLs have the keys of their Linux counterparts.
"""

import re
from dataclasses import dataclass

LIBRARY = re.compile(r".+\.so(?:\.[0-9]+)*")
"""The name of a shared library's file."""

GLIBC = frozenset(
    {
        *("ld-linux-x86-64", "libc", "libm", "libmvec", "libdl", "libpthread", "librt"),
        *("libanl", "libBrokenLocale", "libresolv", "libthread_db", "libutil"),
    }
)
SYSTEM = GLIBC | {"libstdc++", "libgcc_s", "libdxcore"}
"""Never among a bundle's libraries: the machine's own come first. See fallback.py."""

RUNTIMES = frozenset({"libamdhip64", "libhsa-runtime64"})
ROCM = RUNTIMES | {
    *("libamd_comgr", "libhiprtc", "libhiprtc-builtins", "librccl", "libMIOpen"),
    *("librocblas", "libhipblas", "libhipblaslt", "librocsolver", "libhipsolver"),
    *("librocsparse", "libhipsparse", "librocfft", "libhipfft", "librocrand", "libhiprand"),
    "libhipsparselt",
}
"""Libraries that must all come from one ROCm."""

LOADED_BY_NAME = {
    "libamdhip64": ("libamd_comgr",),
    "libhiprtc": ("libamd_comgr", "libhiprtc-builtins"),
    "libamd_comgr_loader": ("libamd_comgr",),
    "libhsa-runtime64": ("libhsa-amd-aqlprofile64", "librocdxg"),
}
"""What each library opens while it runs, and no DT_NEEDED shows."""
ESSENTIAL = frozenset({"libamd_comgr"})
"""Of those, the ones without which a program silently falls back to the CPU."""

OPTIONAL_FOR = {"libhipblaslt": "librocblas"}
"""Libraries that may lack a target when only this one needs them, since it has its own kernels."""

CARD_NAMES = (
    *("../share/libdrm/amdgpu.ids", "../../share/libdrm/amdgpu.ids"),
    *("/opt/amdgpu/share/libdrm/amdgpu.ids", "/usr/share/libdrm/amdgpu.ids"),
)
"""Where the table of libdrm_amdgpu lies, from that library's folder."""


@dataclass(frozen=True)
class KernelData:
    """Files that a library reads per GPU."""

    folders: tuple[str, ...]
    """Where it looks, from its own folder. A bundle uses the first for any that lie higher up."""
    index: str = ""
    """A pattern for the file that each GPU must have; empty if it can do without."""
    variable: str = ""
    """The variable by which the launcher names the folder."""


TENSILE_INDEX = r"TensileLibrary(?:_lazy)?(?:_gfx[0-9a-f]+)?\.(?:dat|yaml)(?:\.zlib)?"
KERNEL_DATA = {
    "librocblas": KernelData(
        (
            *("rocblas/library", "rocblas/*/library", "../rocblas/library"),
            *("library", "../Tensile/library", "../../Tensile/library"),
        ),
        TENSILE_INDEX,
    ),
    "libhipblaslt": KernelData(
        ("hipblaslt/library", "hipblaslt/*/library", "../hipblaslt/library"), TENSILE_INDEX
    ),
    "libhipsparselt": KernelData(
        ("hipsparselt/library", "hipsparselt/*/library", "../hipsparselt/library"), TENSILE_INDEX
    ),
    "libMIOpen": KernelData(
        ("../share/miopen/db", "../../share/miopen/db"), variable="MIOPEN_SYSTEM_DB_PATH"
    ),
}

PE_ENDINGS = (".exe", ".dll", ".pyd")
OF_THE_DRIVER = frozenset({"libamdhip64", "libamd_comgr"})
"""AMD's Windows driver has its own copies in System32, which the loader takes for missing ones."""
_WINDOWS_DLLS = """
    advapi32 authz avicap32 avrt bcrypt bcryptprimitives bluetoothapis cabinet cfgmgr32 combase
    comctl32 comdlg32 credui crypt32 cryptbase cryptui d2d1 d3d9 d3d10 d3d10_1 d3d11 d3d12
    d3dcompiler_47 dbgcore dbgeng dbghelp dcomp ddraw dhcpcsvc dinput8 dnsapi dsound dwmapi dwrite
    dxcore dxgi dxva2 gdi32 gdiplus glu32 hid imagehlp imm32 iphlpapi kernel32 kernelbase ksuser
    ktmw32 mf mfplat mfreadwrite mmdevapi mpr msacm32 mscoree msi msimg32 msvcrt msvfw32 mswsock
    ncrypt netapi32 normaliz ntdll odbc32 ole32 oleacc oleaut32 opengl32 pdh powrprof propsys psapi
    rpcrt4 rstrtmgr sechost secur32 setupapi shcore shell32 shlwapi sspicli tdh ucrtbase
    uiautomationcore urlmon user32 userenv usp10 uxtheme version wer wevtapi windowscodecs winhttp
    wininet winmm winscard winspool wintrust winusb wlanapi wldap32 ws2_32 wsock32 wtsapi32
    xinput1_4 xinput9_1_0
"""
_DRIVER_DLLS = "amd_ags_x64 amdocl64 atiadlxx opencl vulkan-1"
WINDOWS_SYSTEM = re.compile(
    rf"(?:(?:api|ext)-ms-.*|{'|'.join((_WINDOWS_DLLS + _DRIVER_DLLS).split())})\.(?:dll|drv)"
)
"""Never bundled: these are Windows' own, or the display driver's."""
REDISTRIBUTABLE = re.compile(
    r"(?:msvcp|vcruntime|concrt|vcomp|vccorlib)140(?:_[0-9]|_atomic_wait|_codecvt_ids|_threads)?\.dll"
)
"""The Visual C++ redistributable, which is a stated need. It does not hold the debug builds."""

_ROCM_DLL = re.compile(r"(?:lib)?(.+?)(?:_[0-9]{1,2}|[0-9]{4})?\.dll")
_BY_DLL = {key.removeprefix("lib").lower(): key for key in ROCM}


def without_hash(name: str) -> str:
    """Return a library's name as it was before auditwheel grafted it into a wheel."""
    return re.sub(r"(?:-[0-9a-f]{8})+(?=\.so)", "", name)


def stem(name: str) -> str:
    """Return a library's key in these tables: librocblas for librocblas.so.4.4 and rocblas.dll."""
    if not (lower := name.lower()).endswith(PE_ENDINGS):
        original = without_hash(name).partition(".so")[0]
        # A renamed copy of a system library is not the machine's own, so it keeps its hash.
        return original if original in ROCM else name.partition(".so")[0]
    numbered = _ROCM_DLL.fullmatch(lower)
    return _BY_DLL.get(numbered[1] if numbered else "", lower)


def is_rocm_library(name: str) -> bool:
    """Tell whether a file name is a ROCm library's, even if a wheel has renamed it."""
    return stem(name) in ROCM
