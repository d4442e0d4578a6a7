"""The ways in which SuperBench's layer builds AMD's benchmarks, on stand-ins for their sources."""

import subprocess
import tarfile
import zipfile

import pytest

from tests.helpers.superbench_upstream import small_lock
from tests.support import WORKSPACES, commit, git, write

pytestmark = pytest.mark.extended

MAIN = '#include <cstdio>\nint main() { std::puts("%s"); }\n'
CLIENT = """
    argument_model cblas_interface efficiency_monitor hipblaslt_arguments singletons
    hipblaslt_init_device hipblaslt_parse_data hipblaslt_random utility
"""
SOURCES = {
    "rocBLAS": {
        "install.sh": """
            #!/bin/sh
            printf '#!/bin/sh\\necho rocblas %s\\n' "$*" >rocblas-bench
            # The image has neither library, and the stand-in calls nothing in them.
            for name in hipblaslt openblas; do echo 'INPUT(-lm)' >/usr/lib/lib$name.so; done
        """
    },
    "HIP": {"samples/1_Utils/hipBusBandwidth/hipBusBandwidth.cpp": MAIN % "bandwidth"},
    "hipBLASLt": {
        "install.sh": """
            #!/bin/sh
            printf '#!/bin/sh\\necho library %s\\n' "$(cat tensilelite/*/*/*.py)" >hipblaslt-bench
        """,
        "tensilelite/T/BuildCommands/SharedCommands.py": "x-unknown-linux,generator_unordered",
        "deps/CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.0)
            project(deps NONE)
            cmake_policy( SET CMP0037 OLD )
            add_custom_target( install )
            add_custom_target(googletest)
            add_custom_target(lapack)
            file(WRITE ${CMAKE_BINARY_DIR}/gtest/src/googletest-build/cmake_install.cmake "")
            file(WRITE ${CMAKE_BINARY_DIR}/lapack/src/lapack-build/cmake_install.cmake "")
        """,
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.21)
            project(hipblaslt CXX)
            if(Tensile_SKIP_BUILD AND BUILD_CLIENTS_BENCHMARKS)
              add_subdirectory(clients)
            endif()
        """,
        "clients/CMakeLists.txt": """
            find_package(mxDataGenerator REQUIRED)
            add_executable(hipblaslt-bench old.cpp)
        """,
        "clients/old.cpp": MAIN % "client",
        "clients/bench/src/client.cpp": MAIN % "standalone",
        **{f"clients/common/src/{name}.cpp": "" for name in CLIENT.split()},
    },
}


def publish(server, folder):
    """Serve the stand-in repositories, which have no tag for 7.2, a wheel and Intel's archive."""
    for name, files in SOURCES.items():
        for path, text in files.items():
            write(folder / name / path, text, executable=path.endswith(".sh"))
        commit(folder / name)
        for version in ("5.5.0", "6.4.4", "7.0.2"):
            git(folder / name, "tag", f"rocm-{version}")
        git(folder / name, "branch", "release/rocm-rel-7.2")
        git(folder / name, "update-server-info")
        store, url = folder / name / ".git", f"/ROCm/{name}.git"
        server.files |= {f"{url}/{path.relative_to(store)}": path for path in store.rglob("*")}
        server.files[f"{url}/info/refs?service=git-upload-pack"] = store / "info/refs"
    with zipfile.ZipFile(folder / "wheel", "w") as wheel:
        about = "torch-2.9.1+rocm7.dist-info"
        wheel.writestr("torch.py", "print('wheel')")
        wheel.writestr(f"{about}/METADATA", "Name: torch\nVersion: 2.9.1+rocm7\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\n")
        wheel.writestr(f"{about}/RECORD", "")
    with tarfile.open(folder / "mlc", "w:gz") as archive:
        archive.add(write(folder / "program", "#!/bin/sh\necho mlc", executable=True), "Linux/mlc")
    server.files |= {"/torch.whl": folder / "wheel", "/866182/mlc_v3.12.tgz": folder / "mlc"}


@pytest.fixture
def no_images_left():
    """The server's port is part of these images' names, so no later run could reuse them."""

    def tags():
        argv = ["docker", "images", "--format={{.Repository}}:{{.Tag}}", "rocmports/recipes-*"]
        return set(subprocess.check_output(argv, text=True).split())

    before = tags()
    yield
    for tag in tags() - before:
        subprocess.run(["docker", "rmi", tag], check=True, capture_output=True)


def test_the_image_gets_hipblaslt_bench_in_each_way(cli, server, tmp_path, no_images_left):
    publish(server, tmp_path / "upstream")
    write(cli.cwd / "rocm-ports.yaml", f"ports: [{WORKSPACES / 'superbench-ports/port.py'}]")
    flags = "recipes.exec", "--rocm", "7.2-debian", "--gpu-policy", "off", "--sb-extra", "mlc"
    flags += "--source", WORKSPACES / "superbench-checkout"
    flags += "--sb-lock", small_lock(tmp_path / "lock.txt")
    for host in ("github.com", "downloadmirror.intel.com"):
        flags += "--mirror", f"https://{host}/={server.url}/"
    script = "hipblaslt-bench; rocblas-bench; hipBusBandwidth; mlc; python3 -m torch"
    ways = {"6.4.4": "library x-unknown-linux-gnu,generator", "7.0.2": "client"}
    for version, way in (ways | {"7.2.4": "standalone"}).items():
        cli.env |= {"RECIPE": version, "WHEEL": f"{server.url}/torch.whl"}
        assert cli(*flags, "--", "sh", "-ec", script).stdout.splitlines() == [
            way,
            "rocblas --dependencies --clients-only --architecture gfx1100",
            *("bandwidth", "mlc", "wheel"),
        ]
