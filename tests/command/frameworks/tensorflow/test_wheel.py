"""libtensorflow from a small wheel, served in the layouts of AMD's indexes. No engine is needed."""

import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support import REPOSITORY, commit, git, stand_in_gpus, write

NAME = "libtensorflow-rocm-linux-x86_64.tar.gz"
HEADERS = {
    "tensorflow/c/c_api.h": '#include "xla/tsl/c/tsl_status.h"\nconst char *TF_Version(void);',
    "tensorflow/c/eager/c_api.h": '#include "tensorflow/c/c_api.h"',
    "external/local_xla/xla/tsl/c/tsl_status.h": "",
    "tensorflow/c/kernels.h": '#include "left/out.h"',
    "tensorflow/core/unrelated.h": "",
}


def fat_binary(gfx):
    target = f"hipv4-amdgcn-amd-amdhsa--{gfx}".encode()
    numbers = b"".join(n.to_bytes(8, "little") for n in (1, 56 + len(target), 4, len(target)))
    return b"__CLANG_OFFLOAD_BUNDLE__" + numbers + target + b"code"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Makes the bytes of a wheel whose library has code for gfx942."""
    folder = tmp_path_factory.mktemp("wheel")
    code = ",".join(map(str, fat_binary("gfx942")))
    sources = {
        "libtensorflow_framework.so.2": 'const char *version = "small";'
        "int TF_NewStatus() { return 1; }",
        "libtensorflow_cc.so.2": "extern char *version; char *TF_Version() { return version; }"
        f'__attribute__((section(".hip_fatbin"))) const char code[] = {{{code}}};',
    }
    for name, source in sources.items():
        argv = [
            "cc",
            "-shared",
            "-fPIC",
            f"-Wl,-soname,{name},-rpath,$ORIGIN",
            "-xc",
            "-",
            "-xnone",
        ]
        subprocess.run([*argv, *folder.iterdir(), "-o", folder / name], input=source, text=True)

    def make(version="2.19.1", without=None, project="tensorflow_rocm", machine=62, cards=""):
        members = {f"tensorflow/{name}": (folder / name).read_bytes() for name in sources}
        members = {name: elf[:18] + bytes([machine]) + elf[19:] for name, elf in members.items()}
        members |= {f"tensorflow/include/{name}": text for name, text in HEADERS.items()}
        header = "tensorflow/include/xla/stream_executor/device_description.h"
        members[header] = cards and f"kSupportedGfxVersions[]{{{cards}}};"
        members["tensorflow/include/LICENSE"] = "A licence."
        members[f"{project}-{version}.dist-info/METADATA"] = ""
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            for name in members.keys() - {without}:
                archive.writestr(name, members[name])
        return data.getvalue()

    return make


def serve(server, folder, wheels):
    links = (f'<a href="{quote(name)}">{name}</a>' for name in wheels)
    server.files[folder] = "\n".join(['<a href="../">../</a>', *links]).encode()
    server.files |= {folder + name: data for name, data in wheels.items()}


def test_bare_rocm_finds_the_newest_wheel_in_amds_index(cli, server, wheel, tmp_path):
    end = "manylinux_2_28_x86_64.whl"
    serve(
        server,
        "/rocm/manylinux/rocm-rel-7.2.4/",
        {
            f"tensorflow_rocm-2.19.1-cp312-cp312-{end}": b"older",
            f"tensorflow_rocm-2.20.0.dev0+selfbuilt-cp310-cp310-{end}": b"another Python",
            f"tensorflow_rocm-2.20.0.dev0+selfbuilt-cp312-cp312-{end}": wheel("2.20.0.dev0"),
            f"tf_nightly_rocm-2.21.0-cp312-cp312-{end}": b"a nightly",
        },
    )
    write(cli.cwd / ".gitignore", "rocm-ports.lock\n")
    commit(cli.cwd)
    argv = "tf.libtensorflow", "--rocm", "--mirror", f"https://repo.radeon.com={server.url}"
    invoke = [cli.program[0], "-m", "invoke", "--search-root", REPOSITORY]
    (made,) = cli.json(*argv, "--gfx", "gfx942", program=invoke)["archives"]
    path = cli.cwd / "lib_package" / NAME
    assert (made["path"], made["sha256"]) == (
        str(path),
        hashlib.sha256(path.read_bytes()).hexdigest(),
    )
    subprocess.run(["sha256sum", "--check", f"{NAME}.sha256"], cwd=path.parent, check=True)
    assert git(cli.cwd, "status", "--porcelain") == ""
    assert "2.20.0.dev0" in json.dumps(json.loads((cli.cwd / "rocm-ports.lock").read_text()))

    with tarfile.open(path) as tar:
        assert {m.name: m.linkname for m in tar if not m.isdir()} == {
            "LICENSE": "",
            "include/tensorflow/c/c_api.h": "",
            "include/tensorflow/c/eager/c_api.h": "",
            "include/xla/tsl/c/tsl_status.h": "",
            "lib/cmake/tensorflow/tensorflow-config.cmake": "",
            "lib/cmake/tensorflow/tensorflow-config-version.cmake": "",
            "lib/pkgconfig/tensorflow.pc": "",
            "lib/libtensorflow.so": "",
            "lib/libtensorflow.so.2": "libtensorflow.so.2.20.0",
            "lib/libtensorflow_cc.so.2": "libtensorflow.so.2.20.0",
            "lib/libtensorflow.so.2.20.0": "",
            "lib/libtensorflow_framework.so": "libtensorflow_framework.so.2",
            "lib/libtensorflow_framework.so.2": "libtensorflow_framework.so.2.20.0",
            "lib/libtensorflow_framework.so.2.20.0": "",
        }
    main = "int TF_NewStatus(); int main() { return *TF_Version() + TF_NewStatus(); }"
    write(tmp_path / "main.c", f'#include "tensorflow/c/c_api.h"\n{main}')
    subprocess.run(["tar", "-xf", path], cwd=tmp_path, check=True)
    argv = ["cc", "main.c", "-Iinclude", "-Llib", "-ltensorflow", "-Wl,-rpath,lib"]
    subprocess.run([*argv, "-Wl,--fatal-warnings"], cwd=tmp_path, check=True)
    assert subprocess.call(["./a.out"], cwd=tmp_path) == ord("s") + 1


def test_the_cpus_library_from_a_wheel_needs_no_engine_and_no_rocm(cli, wheel):
    (cli.cwd / "cpu.whl").write_bytes(wheel(project="tensorflow_cpu"))
    (cli.cwd / "rocm.whl").write_bytes(wheel())
    cli.env["PATH"] = cli.cwd
    (made,) = cli.json("tf.libtensorflow", "--cpu", "--wheel", "cpu.whl")["archives"]
    assert made["path"] == str(cli.cwd / "lib_package/libtensorflow-cpu-linux-x86_64.tar.gz")
    assert "built for ROCm" in cli("tf.libtensorflow", "--cpu", "--wheel=rocm.whl", status=2).text
    assert "not for the CPU" in cli("tf.libtensorflow", "--cpu", "--prebuilt", status=2).text


def test_a_wheel_that_was_replaced_is_read_again(cli, wheel):
    (cli.cwd / "dist").mkdir()
    checksums = set()
    for version in ("2.19.1", "2.19.2"):
        (cli.cwd / "dist/cpu.whl").write_bytes(wheel(version, project="tensorflow_cpu"))
        (made,) = cli.json("tf.libtensorflow", "--cpu", "--wheel", "dist/cpu.whl")["archives"]
        checksums.add(made["sha256"])
    assert len(checksums) == 2


def test_a_wheel_for_arm_gives_no_tarball_for_x86(cli, wheel):
    (cli.cwd / "arm.whl").write_bytes(wheel(project="tensorflow", machine=183))
    assert "not for x86-64" in cli("tf.libtensorflow", "--cpu", "--wheel=arm.whl", status=2).text
    assert not (cli.cwd / "lib_package").exists()


def test_each_release_gets_its_own_wheel_and_folder(cli, server, wheel):
    tags = "cp312-cp312-linux_x86_64.whl"
    serve(
        server, "/rocm/manylinux/rocm-rel-7.1/", {f"tensorflow_rocm-2.18.1-{tags}": wheel("2.18.1")}
    )
    versions = "2.21.0+rocm7.14.1", "2.21.0+rocm10.0.0", "2.22.0+rocm7.14.10"
    wheels = {f"tensorflow_rocm-{version}-{tags}": wheel(version) for version in versions}
    serve(server, "/whl-multi-arch/tensorflow-rocm/", wheels)
    mirrors = (f"--mirror={h}={server.url}" for h in ("repo.radeon.com", "rocm.frameworks.amd.com"))
    found = cli.json("tf.libtensorflow", "--rocm", "7.1.0,7.14,10.0", "--gfx", "gfx942", *mirrors)
    taken = [cell["notes"]["wheel"].split("-")[1] for cell in found["cells"]]
    assert taken == ["2.18.1", *versions[:2]]
    assert [Path(made["path"]).parent.name for made in found["archives"]] == [
        "7.1.0",
        "7.14",
        "10.0",
    ]


def test_an_index_without_the_wheel_is_the_servers_fault(cli, server):
    serve(server, "/rocm/manylinux/rocm-rel-7.2.4/", {})
    done = cli("tf.libtensorflow", "--rocm", f"--mirror=repo.radeon.com={server.url}", status=3)
    assert "lists no file" in done.text


def test_only_a_target_that_the_wheel_lacks_fails(cli, wheel):
    (cli.cwd / "a.whl").write_bytes(wheel())
    argv = "tf.libtensorflow", "--rocm", "--wheel", "a.whl", "--gfx"
    assert "it has gfx942" in cli(*argv, "gfx1100", status=1).text
    assert not (cli.cwd / "lib_package" / NAME).exists()
    cells = cli.json(*argv, "gfx1100,gfx942", status=1)["cells"]
    assert [cell["outcome"] for cell in cells] == ["failed", "passed"]


@pytest.mark.parametrize(
    ("without", "status", "said"),
    [
        ("tensorflow/libtensorflow_cc.so.2", 1, "has no tensorflow/libtensorflow_cc.so.2"),
        ("tensorflow/include/external/local_xla/xla/tsl/c/tsl_status.h", 1, "lacks the header"),
        (None, 2, "is not a whole wheel"),
    ],
)
def test_a_wheel_that_cannot_serve(cli, wheel, without, status, said):
    (cli.cwd / "a.whl").write_bytes(wheel(without=without) if without else wheel()[:2000])
    (cell,) = cli.json("tf.libtensorflow", "--rocm", "--wheel", "a.whl", status=status)["cells"]
    assert said in cell["reason"]


def test_a_card_that_the_wheel_has_code_for_and_ignores_gets_no_tarball(cli, wheel):
    (cli.cwd / "a.whl").write_bytes(wheel(cards='"gfx90a", "gfx950"'))
    argv = "tf.libtensorflow", "--rocm=7.2", "--wheel=a.whl"
    cell = cli.cells(*argv, "--gfx=gfx942", status=1)["libtensorflow"]
    assert cell["outcome"] == "unsupported"
    assert "ignores gfx942; it accepts gfx90a, gfx950" in cell["reason"]
    assert not (cli.cwd / "lib_package" / NAME).exists()
    assert cli.cells(*argv, "--gfx=gfx950", status=1)["libtensorflow"]["outcome"] == "failed"
    assert cli.cells(*argv, "--gfx=gfx942", "--insist")["libtensorflow"]["outcome"] == "passed"
    cli.env |= stand_in_gpus(cli.cwd.parent, "gfx942")
    assert (
        cli.cells(*argv, "--gpu-policy=required", status=3)["libtensorflow"]["outcome"] == "infra"
    )
