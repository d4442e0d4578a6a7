"""A project with a port in YAML, on the host. Its settings lie outside its source."""

import json

from tests.support import Cli, stand_in_rocm, write

CMAKE = """
    cmake_minimum_required(VERSION 3.21)
    set(CMAKE_C_COMPILER_FORCED ON) # It saves time.
    project(app C)
    enable_testing()
    add_executable(main main.c)
    add_test(NAME main COMMAND main)
"""


class Project:
    def __init__(self, top):
        self.top, self.source = top, top / "source"
        rocm = stand_in_rocm(top / "rocm")
        self.cli = Cli(top / "work", ROCMPORTS_CACHE_DIR=top / "cache", ROCMPORTS_ROCM_PATH=rocm)
        self.put("main.c", '#include "status.h"\nint main(void) { return STATUS; }')

    def put(self, name, text=""):
        return write(self.source / name, text)

    def port(self, build=None, **more):
        """Each keyword is a suite, or a shell script for one. With none, there is one for CTest."""
        suites = {
            name: {"run": ["sh", "-ec", suite]} if isinstance(suite, str) else suite
            for name, suite in (more or {"unit": {"ctest": {}}}).items()
        }
        port = {"id": "app", "source": str(self.source), "suites": suites}
        self.suites = ",".join(suites)
        settings = {"ports": [port | ({"build": build} if build else {})]}
        write(self.cli.cwd / "rocm-ports.yaml", json.dumps(settings))

    def cmake(self, lines="", **options):
        self.put("CMakeLists.txt", CMAKE + lines)
        self.port({"cmake": options})

    def outcomes(self, *flags):
        cells = self.cli.cells("app.test", "--suite", self.suites, *flags, status=None)
        return " ".join(cell["outcome"] for cell in cells.values())

    def log(self, step):
        logs = self.cli.record()["folder"].glob(f"logs/*-{step}.log")
        return "".join(path.read_text() for path in logs)

    @property
    def was_reused(self):
        return "Cached: " in self.log("build")
