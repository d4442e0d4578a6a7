"""What tests share: the command, a loopback server, and stand-ins for GPUs."""

import json
import os
import re
import stat
import subprocess
import sys
import textwrap
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

BUILD_TOOLS = ("g++", "make", "cmake", "ninja", "ccache", "git", "python3")
REPOSITORY = Path(__file__).parents[1]
WORKSPACES = REPOSITORY / "tests" / "workspaces"
BIN = Path(sys.executable).parent
COMMAND = [sys.executable, "-m", "rocmports"]


def extended(*values):
    """Values of a test's parameter that only `.ci/run --all` tries."""
    return [pytest.param(value, marks=pytest.mark.extended) for value in values]


def write(path, text="", *, executable=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    if executable:
        path.chmod(0o755)
    return path


def git(folder, *argv):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *identity, "-C", folder, *argv], text=True)


def commit(folder):
    """Make `folder` a repository, if it is none, and commit all of it."""
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=Change")
    return folder


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return value


class Cli:
    """Runs rocm-ports as a user does. `env` holds the variables that it adds."""

    fork = None
    """Starts the command faster, in the tests for which conftest.py sets it."""

    def __init__(self, cwd, **env):
        self.cwd, self.env = cwd, env
        self.program = COMMAND
        cwd.mkdir(parents=True, exist_ok=True)

    def variables(self):
        env = {**os.environ, "PYTHONPATH": REPOSITORY, **self.env}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        return {name: str(value) for name, value in env.items()}

    def start(self, *argv, program=None, **more):
        program, argv = program or self.program, list(map(str, argv))
        configures_python = any(name.startswith(("PYTHON", "LC_", "LANG")) for name in self.env)
        if Cli.fork and program == COMMAND and not (more or configures_python):
            return Cli.fork(argv, self.cwd, self.variables())
        return subprocess.Popen(
            [*map(str, program), *argv],
            cwd=self.cwd,
            env=self.variables(),
            text=True,
            errors="replace",
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            | more,
        )

    def __call__(self, *argv, status=0, **more):
        """The finished process, with `.text` for both streams, after checking its status."""
        with self.start(*argv, **more) as child:
            out, err = child.communicate()
        done = subprocess.CompletedProcess(argv, child.returncode, out, err)
        done.text = err + out
        shown = (err if "--json" in argv and err else done.text)[-6000:]
        assert status in (None, done.returncode), f"status {done.returncode}\n{shown}"
        assert not err.startswith("Traceback") and "\nTraceback" not in err, err[-8000:]
        return done

    def json(self, *argv, **more):
        return json.loads(self(*argv, "--json", **more).stdout)

    def cells(self, *argv, **more):
        """A run's cells by suite, which must tell them apart."""
        cells = self.json(*argv, **more)["cells"]
        by_suite = {cell["id"].rpartition("/")[2]: cell for cell in cells}
        assert len(by_suite) == len(cells)
        return by_suite

    def record(self):
        """The latest run's record."""
        latest = max(self.cwd.glob("runs/*/run.json"), key=lambda path: path.stat().st_mtime_ns)
        return json.loads(latest.read_text()) | {"folder": latest.parent}


def outcomes(cells):
    return {suite: cell["outcome"] for suite, cell in cells.items()}


class Server(ThreadingHTTPServer):
    """Serves `files` (bytes or paths, by URL path) on loopback, with ranges.

    Each of `faults[path]` spoils one request: a status, "cut" or "stall".
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.requests = {}, {}, []
        self.over = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.over.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(self.path)
        self.server.requests.append((path, self.headers.get("Range")))
        probing = self.headers.get("Range") == "bytes=0-0"
        faults = self.server.faults.get(path)
        fault = faults.pop(0) if faults and not probing else None
        if isinstance(fault, int) or path not in self.server.files:
            self.send_error(fault or 404)
            return
        data = self.server.files[path]
        data = data.read_bytes() if isinstance(data, Path) else data
        tag, start = f'"{hash(data)}"', 0
        if self.headers.get("If-Range", tag) == tag:
            start = int(re.match(r"bytes=(\d+)", self.headers.get("Range", "bytes=0"))[1])
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(data) - start))
        self.send_header("ETag", tag)
        if path.endswith("/"):
            self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(data[start : len(data) // 2] if fault else data[start:])
        if fault == "stall":
            self.server.over.wait()

    def log_message(self, *_):
        pass


def stand_in_gpus(folder, *targets, devices=False):
    """A KFD topology with a CPU and these GPUs, and the variables that point to it.

    With `devices`, which takes root, the nodes are copies of /dev/null that a container can get.
    """
    nodes, dev = folder / "sys/class/kfd/kfd/topology/nodes", folder / "dev"
    write(nodes / "0/properties", "cpu_cores_count 16\nsimd_count 0\ngfx_target_version 0\n")
    for number, gfx in enumerate(targets):
        version = int(gfx[3:-2]) * 10000 + int(gfx[-2], 16) * 100 + int(gfx[-1], 16)
        write(
            nodes / f"{number + 1}/properties",
            f"cpu_cores_count 0\nsimd_count 192\ngfx_target_version {version}\nvendor_id 4098\n"
            f"drm_render_minor {128 + number}\nunique_id {0xA0 + number}\n",
        )
    (dev / "dri").mkdir(parents=True)
    for path in (dev / "kfd", *(dev / f"dri/renderD{128 + n}" for n in range(len(targets)))):
        if devices:
            os.mknod(path, stat.S_IFCHR | 0o660, Path(os.devnull).stat().st_rdev)
        else:
            path.touch()
    return {"ROCMPORTS_SYSFS": folder / "sys", "ROCMPORTS_DEV": dev}


def stand_in_rocm(folder, version="7.2.4"):
    """A prefix for --rocm-path whose hipcc makes a test kernel that needs no GPU.

    The kernel fails on the GPU whose number is in $BROKEN_GPU.
    """
    write(folder / ".info/version", f"{version}-42\n")
    script = r"""
        #!/bin/sh
        for output; do :; done
        cat >"$output" <<END
        #!/bin/sh
        for gpu in \$(echo "\$ROCR_VISIBLE_DEVICES" | tr , ' '); do
          if [ "\$gpu" = "\${BROKEN_GPU:-}" ]; then
            echo "probe: computed 0, not 1"
            echo "Warning: Resource leak detected by SharedSignalPool, 1 Signals leaked." >&2
            exit 1
          fi
          echo "probe: ok ${1#--offload-arch=}"
        done
        END
        chmod +x "$output"
    """
    write(folder / "bin/hipcc", script, executable=True)
    return folder
