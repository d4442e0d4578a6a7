"""Starts the command by forking a process that has already imported it.

Imports take most of a short command, and the tests run it hundreds of times. Each is still a
process of its own, with its own folder, variables, streams, signals and exit status.
"""

import atexit
import gc
import os
import pickle
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module

LIBRARIES = "msgspec", "packaging.version", "requests", "rich.live"
"""The command imports these inside functions."""


class Forked:
    """The part of `subprocess.Popen` that tests use, with both output streams as text."""

    def __init__(self, server, argv, cwd, env):
        readers, writers = zip(os.pipe(), os.pipe(), os.pipe(), strict=True)
        socket.send_fds(server, [pickle.dumps((argv, cwd, env))], writers)
        for writer in writers:
            os.close(writer)
        self.stdout, self.stderr = (os.fdopen(fd, errors="replace") for fd in readers[:2])
        self._reports = os.fdopen(readers[2], "rb", buffering=0)
        self.args, self.pid, self.returncode = argv, int(self._reports.readline()), None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdout.close()
        self.stderr.close()
        self.wait()

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._reports], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._reports:
                self.returncode = int(self._reports.readline())
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def communicate(self):
        with self, ThreadPoolExecutor(1) as thread:
            errors = thread.submit(self.stderr.read)
            return self.stdout.read(), errors.result()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@contextmanager
def running(cwd, env):
    """Start the server, and yield the function of `argv`, `cwd` and `env` that starts a command."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    argv = [sys.executable, "-m", __name__]
    with subprocess.Popen(argv, cwd=cwd, env=env, stdin=theirs), ours:
        theirs.close()
        yield partial(Forked, ours)


def _preload():
    import rocmports
    from rocmports.results import report

    for module in pkgutil.walk_packages(rocmports.__path__, "rocmports."):
        if not module.name.endswith(("__main__", ".nox_adapter")):
            with suppress(ImportError, AssertionError):  # Some modules load only on Windows.
                import_module(module.name)
    for name in LIBRARIES:
        import_module(name)
    report._template("summary.md.j2")
    templates = report._template("report.html.j2").environment
    for name in templates.list_templates(["j2"]):
        templates.get_template(name)
    gc.freeze()


def _serve():
    """Fork for each request until the tests hang up. This returns only in a command's process."""
    requests = socket.socket(fileno=sys.stdin.fileno())
    while True:
        request, fds, *_ = socket.recv_fds(requests, 1 << 20, 3)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG if request else 0)[0]:
                pass
        if not request:
            sys.exit()
        if os.fork() == 0:
            requests.detach()
            return _fork_and_report(*fds), *pickle.loads(request)
        for fd in fds:
            os.close(fd)


def _fork_and_report(stdout, stderr, reports):
    """Fork the command, and write its process ID and then its exit status to `reports`."""
    if (pid := os.fork()) == 0:
        os.close(reports)
        return os.open(os.devnull, os.O_RDONLY), stdout, stderr
    os.close(stdout)
    os.close(stderr)
    with suppress(BrokenPipeError):
        os.write(reports, b"%d\n" % pid)
        os.write(reports, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _run_command(streams, argv, cwd, env):
    """Do what `python -m rocmports` does, and return its exit status."""
    for number, fd in enumerate(streams):
        os.dup2(fd, number)
        os.close(fd)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[0], sys.argv[1:] = str(cwd), argv
    try:
        runpy.run_module("rocmports", run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        if not isinstance(ending.code, int):
            raise
        return ending.code
    return 0


def _main():
    status = None

    @atexit.register  # As the first, it runs last.
    def exit_without_freeing_the_modules():
        if status is not None:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    _preload()
    status = _run_command(*_serve())
    sys.exit(status)


if __name__ == "__main__":
    _main()
