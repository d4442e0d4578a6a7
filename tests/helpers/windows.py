"""A Windows machine under Wine, with the stand-ins of tests/workspaces/windows-tools.

Python, CMake, Ninja, clang, lld and ccache are real builds for Windows. ci/install-windows-tools.sh
installs them.
"""

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from tests.support import REPOSITORY, WORKSPACES, Cli, write

INSTALLED = Path("/opt/rocm-ports-windows")
PACKAGES = INSTALLED / "Lib/site-packages"
PYTHON, ZIG = INSTALLED / "python.exe", INSTALLED / "zig/zig.exe"
CCACHE = INSTALLED / "ccache/bin"
SOURCES = WORKSPACES / "windows-tools"
TARBALL = "therock-dist-windows-gfx110X-all-10.0.0.tar.gz"
IMPORTS = {
    "msvcrt": "__getmainargs exit printf sprintf fprintf fopen fclose getenv strcmp memset memcpy "
    "puts fwrite",
    "kernel32": "GetModuleFileNameW GetCommandLineW lstrcatW CreateFileW ReadFile CreateProcessW "
    "GetStartupInfoW WaitForSingleObject GetExitCodeProcess",
}
LINKED_UNUSED = "user32 gdi32 winspool shell32 ole32 oleaut32 uuid comdlg32 advapi32 oldnames"
HIP_INFO = "".join(
    f"{'-' * 80}\r\ndevice#{number:28}\r\nName:{'AMD Radeon':>39}\r\n"
    f"isIntegrated:{integrated:22}\r\ngcnArchName:{gfx:>29}\r\n"
    for number, (gfx, integrated) in enumerate([("gfx1151", 1), ("gfx1100", 0)])
)
WINE = ("setarch", "--addr-no-randomize", "wine")
"""Debian's Wine has no preloader, so a randomly placed heap may take an address that it needs."""


def on_z(path):
    """Return the name that Windows programs have for a path."""
    return "Z:" + str(path).replace("/", "\\")


class Windows:
    """One Wine prefix in `top`. `close` ends all that runs in it."""

    def __init__(self, top):
        assert PYTHON.exists(), "run ci/install-windows-tools.sh"
        self.top, self.drive = top, top / "prefix/drive_c"
        self.env = {
            "WINEPREFIX": str(top / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
            "LC_ALL": "C.UTF-8",
            "XDG_CACHE_HOME": "",  # So that the cache is where Windows has it.
        }
        (top / "prefix").mkdir()
        self._on_linux("wineserver", "--persistent")
        self._on_linux(*WINE, "winecfg", "-v", "win10")
        self.libraries, self.forward = top / "sdk", top / "forward.exe"
        self._make_sdk()

    def close(self):
        self._on_linux("wineserver", "--kill")

    def _on_linux(self, *argv):
        """Wine's services outlive the program, and would hold a pipe open."""
        log = self.top / "wine.log"
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            done = subprocess.run(argv, env=os.environ | self.env, cwd=self.top, **streams)
        assert done.returncode == 0, log.read_text(errors="replace")

    def zig(self, *argv):
        words = (on_z(word) if isinstance(word, Path) else word for word in argv)
        self._on_linux(*WINE, ZIG, *words)

    def cli(self, folder, **env):
        """Return the command, as Windows' Python runs it in `folder`."""
        cli = Cli(folder, **self.env, PYTHONPATH=on_z(REPOSITORY), **env)
        cli.program = [*WINE, PYTHON, "-m", "rocmports"]
        return cli

    def _compile(self, name, *flags):
        made = self.top / f"{name}.obj"
        flags += "--target=x86_64-pc-windows-msvc", "-O1", "-nostdinc", "-I", SOURCES / "include"
        self.zig("clang", *flags, "-c", SOURCES / name, "-o", made)
        return made

    def _link(self, made, *inputs):
        libraries = (self.libraries / f"{name}.lib" for name in IMPORTS)
        self.zig("lld-link", "/nodefaultlib", f"/out:{on_z(made)}", *inputs, *libraries)

    def _make_sdk(self):
        self.libraries.mkdir()
        for name, functions in IMPORTS.items():
            text = "\n".join([f"LIBRARY {name}.dll", "EXPORTS", *functions.split()])
            listed, made = write(self.top / f"{name}.def", text), self.libraries / f"{name}.lib"
            self.zig("dlltool", "-m", "i386:x86-64", "-d", listed, "-l", made)
        self.zig("ar", "q", self.libraries / "msvcrt.lib", self._compile("startup.c"))
        for name in ("msvcrtd", "libcmt"):
            shutil.copy(self.libraries / "msvcrt.lib", self.libraries / f"{name}.lib")
        for name in LINKED_UNUSED.split():
            write(self.libraries / f"{name}.lib", "!<arch>\n")
        self._link(self.forward, self._compile("forward.c"))

    def program(self, path, *argv):
        """Make a program that starts `argv`, with its own arguments after those."""
        words = (on_z(word) if isinstance(word, Path) else word for word in argv)
        path.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{path}.txt").write_text(subprocess.list2cmdline(words), "utf-16-le")
        shutil.copy(self.forward, path)

    def printing(self, path, text):
        """Make a program that prints `text`, whatever its arguments."""
        self.program(path, PYTHON, "-IS", "-c", f"import os; os.write(1, {text.encode()})")

    def runtime(self, path, owner):
        """Make a HIP runtime that says whose it is. Its import library lies beside it."""
        path.parent.mkdir(parents=True, exist_ok=True)
        self._link(path, "/dll", self._compile("runtime.cpp", f'-DOWNER="{owner}"'))

    def visual_studio(self, programs):
        """Install a stand-in in `programs`, with the real CMake and Ninja on its PATH."""
        home = programs / "Microsoft Visual Studio"
        self.printing(
            home / "Installer/vswhere.exe", f"{on_z(home / '18')}\r\n{on_z(home / '2022')}\r\n"
        )
        for toolset in ("18/VC/Tools/MSVC/14.51.36231", "2022/VC/Tools/MSVC/14.44.35207"):
            write(home / toolset / "lib/x64/msvcrt.lib")
        self.program(self.libraries / "rc.exe", ZIG, "rc")
        folders = PACKAGES / "cmake/data/bin", PACKAGES / "bin", self.libraries
        self.tools = ";".join(map(on_z, folders))
        script = f"""
            @if not "%1 %2"=="-vcvars_ver 14.44.35207" exit /b 1
            @echo ** Visual Studio 2022 Developer Command Prompt
            @set "PATH={self.tools};%PATH%"
            @set "LIB={on_z(self.libraries)}"
            @set "VSCMD_ARG_TGT_ARCH=x64"
        """
        write(home / "2022/VC/Auxiliary/Build/vcvars64.bat", script)

    def rocm(self, folder):
        """Lay out a ROCm as TheRock's tarballs for Windows are, and return its archive."""
        write(folder / ".info/version", "10.0.0\n")
        self.runtime(folder / "bin/amdhip64_7.dll", "ROCm")
        shutil.copy(folder / "bin/amdhip64_7.dll", folder / "bin/amd_comgr.dll")
        self.printing(folder / "bin/hipInfo.exe", HIP_INFO)
        write(folder / "lib/cmake/hip/hip-config.cmake", (SOURCES / "hip-config.cmake").read_text())
        (folder / "bin/amdhip64_7.lib").rename(folder / "lib/amdhip64.lib")
        llvm = folder / "lib/llvm/bin"
        clang = ZIG, "clang", "--target=x86_64-pc-windows-msvc", "-Qunused-arguments"
        clang += "-nogpuinc", "-nogpulib", "-fuse-ld=lld", "-isystem", SOURCES / "include"
        self.program(llvm / "clang.exe", *clang)
        self.program(llvm / "clang++.exe", *clang, "--driver-mode=g++")
        self.program(llvm / "clang-offload-bundler.exe", PYTHON, "-IS", SOURCES / "bundler.py")
        self.program(llvm / "lld-link.exe", ZIG, "lld-link")
        self.program(llvm / "llvm-ar.exe", ZIG, "ar")
        # clang starts it with `-flavor gnu`, which Zig's does not take.
        drop = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:3] + sys.argv[5:]))"
        for name in ("lld.exe", "ld.lld.exe"):
            self.program(llvm / name, PYTHON, "-IS", "-c", drop, ZIG, "ld.lld")
        with tarfile.open(folder.with_name(TARBALL), "w:gz") as archive:
            archive.add(folder, ".")
        return folder.with_name(TARBALL)
