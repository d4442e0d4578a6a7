"""A wheel whose extensions link libraries of ROCm's, made with no ROCm."""

import subprocess
import zipfile

from tests.support import WORKSPACES, write


def linking(path, source, libraries, *options):
    """Compile `source` against empty `libraries`: the functions of each, by soname."""
    path.parent.mkdir(parents=True, exist_ok=True)
    empty = path.parent.with_name("empty-libraries")
    for soname, functions in libraries.items():
        text = write(empty / "empty.c", "".join(f"void {name}() {{}}" for name in functions))
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{soname}"]
        if "roctracer" in soname:
            script = write(empty / "versions", "ROCTRACER_4.0 { global: *; };")
            flags.append(f"-Wl,--version-script={script}")
        subprocess.run(["cc", *flags, text, "-o", empty / soname], check=True)
    declared = "".join(f"void {name}();" for names in libraries.values() for name in names)
    text, inputs = write(empty / "user.c", declared + source), (empty / n for n in libraries)
    flags = "-fPIC", "-Wl,--no-as-needed", *options
    subprocess.run(["cc", *flags, text, *inputs, "-o", path], check=True)
    return path


def tiny_wheel(folder):
    """Debian's ROCm 7.2 has packages of ROCTx and rocm-core, and of none of the other three."""
    package = folder / "tiny"
    profilers = {"libroctx64.so.4": ["roctxMarkA"], "libroctracer64.so.4": ["roctracer_start"]}
    source = 'void mark() { roctxMarkA("done"); } void start() { roctracer_start(); }'
    linking(package / "profiling.so", source, profilers, "-shared")
    linking(package / "tensors.so", "", {"libhiptensor.so.0": []}, "-shared")
    linking(package / "graphs.so", "", {"libmigraphx.so.2": []}, "-shared")
    texts = {
        "METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(path := folder / "tiny-1.0-py3-none-linux_x86_64.whl", "w") as wheel:
        for file in (*package.iterdir(), WORKSPACES / "tiny-wheel/__init__.py"):
            wheel.write(file, f"tiny/{file.name}")
        for name, text in texts.items():
            wheel.writestr(f"tiny-1.0.dist-info/{name}", text)
    return path
