"""Kept wheels, with the real auditwheel and ROCm's compiler."""

import zipfile

from tests.helpers.wheels import project
from tests.support import outcomes, write

PORT = """
    ports:
      - id: app
        source: .
        build: {pip: ["{source}", "{source}/others/plain", "{source}/others/new"], keep-wheels: true}
        audit: false
        suites:
          unit: {run: [python, -c, "import app; app.check_repaired()"]}
          gpu: {run: [python, -c, "import app; assert app.library.answer() == 42"], gpu: true, emulate: true}
"""  # noqa: E501
KERNEL = """
    #include <hip/hip_runtime.h>
    extern "C" int half(), of_torch();
    __global__ void twice(int *number) { *number *= 2; }
    extern "C" int unused() { return of_torch(); }
    extern "C" int answer() {
      int number = half(), *on_gpu;
      if (hipMalloc(&on_gpu, 4) || hipMemcpy(on_gpu, &number, 4, hipMemcpyHostToDevice)) return 0;
      twice<<<1, 1>>>(on_gpu);
      return hipMemcpy(&number, on_gpu, 4, hipMemcpyDeviceToHost) ? 0 : number;
    }
"""
# A ctypes library in a wheel that says it is pure. It links one library that only the build has.
BUILD = """
    import os, subprocess
    def library(name, code):
        subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", name], input=code, text=True)
    library("libhalf.so", "int half(void) { return 21; }")
    library("libc10.so", "int of_torch(void) { return 0; }")
    links = "-L.", "-lhalf", "-lc10", f"-Wl,-rpath,{os.getcwd()}"
    subprocess.check_call(["hipcc", "-shared", "-fPIC", "kernel.hip", *links, "-o", "libapp.so"])
    files["app/__init__.py"] = open("app.py").read()
    alone = "--genco", "--no-gpu-bundle-output", "kernel.hip", "-o", "kernel.hsaco"
    subprocess.check_call(["hipcc", *alone])
    files["app/kernel.hsaco"] = open("kernel.hsaco", "rb").read()
    files["app/libapp.so"] = open("libapp.so", "rb").read()
"""
MODULE = """
    import ctypes, pathlib, subprocess, tempfile
    here = pathlib.Path(__file__).parent
    torch = pathlib.Path(tempfile.mkdtemp(), "libc10.so")
    subprocess.run(
        ["cc", "-shared", "-xc", "-", "-Wl,-soname,libc10.so", "-o", torch],
        input=b"int of_torch(void) { return 0; }",
    )
    ctypes.CDLL(torch)
    library = ctypes.CDLL(here / "libapp.so")
    def check_repaired():
        assert "app.libs/libhalf-" in open("/proc/self/maps").read()
"""
# glibc 2.43 has a new version of sinhf. The tag that the build claims is false.
NEWEST_GLIBC = """
    import subprocess
    code = b"float sinhf(float); float use(float x) { return sinhf(x); }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-lm", "-o", "libnew.so"], input=code)
    files["new-1.data/purelib/libnew.so"] = open("libnew.so", "rb").read()
    tag = "py3-none-manylinux_2_17_x86_64"
"""


def test_kept_wheels_have_true_tags_and_are_those_that_were_tested(warm_cli):
    top = project(warm_cli.cwd, BUILD)
    for name, text in {"rocm-ports.yaml": PORT, "kernel.hip": KERNEL, "app.py": MODULE}.items():
        write(top / name, text)
    for name, build in {"plain": "files['plain.py'] = ''", "new": NEWEST_GLIBC}.items():
        backend = project(top / "others" / name, build) / "backend.py"
        backend.write_text(backend.read_text().replace("app", name))

    cells = warm_cli.cells("app.test", "--rocm=7.2-debian", "--gfx=gfx1100")
    passed = dict.fromkeys(["unit", "wheel"], "passed")
    assert outcomes(cells) == passed | {"gpu": "emulated"}
    app, new, plain = sorted(top.glob("dist/*.whl"))
    assert plain.name == "plain-1-py3-none-any.whl"
    assert new.name == "new-1-py3-none-manylinux_2_43_x86_64.whl"
    assert app.name.startswith("app-1-py3-none-manylinux") and "-linux_" not in app.name
    with zipfile.ZipFile(app) as wheel:
        (grafted,) = (name for name in wheel.namelist() if name.startswith("app.libs/lib"))
    assert grafted.startswith("app.libs/libhalf-")
    warm_cli("bundle.audit", app, "--gfx=gfx1100")
