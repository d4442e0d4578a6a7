"""Usage: watched_pip.py OUT RULES ARGUMENTS. Runs pip, and notes whether a server let it down.

pip says the same of an index that is down as of a package that does not exist. So this watches its
requests. If pip fails and one of them went wrong, OUT/unreachable.txt says which.

pip sees only the PyTorch that the file RULES allows. If it fails for want of one, OUT/lack.txt
names the requirement, and on a second line any package that could take its place.
"""

import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

_NO_SUCH_PACKAGE = (403, 404, 410)  # An index on S3 answers 403 for a name that it lacks.


def _watch_children(out: Path, rules: Path) -> None:
    """pip starts another pip for the requirements of each build. Have it start this script."""
    start: Any = subprocess.Popen.__init__

    def started(process: Any, args: Any, *more: Any, **options: Any) -> None:
        if isinstance(args, list) and args[2:3] == ["install"] and "pip" in Path(args[1]).name:
            args = [sys.executable, "-B", __file__, str(out), str(rules), *args[2:]]
        start(process, args, *more, **options)

    subprocess.Popen.__init__ = started  # type: ignore[method-assign, assignment]


def main(out: Path, rules: Path) -> None:
    builds = import_module("rocm_builds").RocmBuilds(rules)
    builds.install()
    import_module("the_project").replace_in_files()
    _watch_children(out, rules)
    requests = import_module("pip._vendor.requests")
    send, problems, responses = requests.Session.send, [], []

    def watched(session: Any, request: Any, **options: Any) -> Any:
        try:
            response = send(session, request, **options)
        except Exception as error:
            problems.append((request.url, f"gives no usable answer ({type(error).__name__})"))
            raise
        if response.status_code < 400:  # pip does not read the body of a refusal.
            responses.append((request.url, response.raw))
        elif response.status_code not in _NO_SUCH_PACKAGE:
            problems.append((request.url, f"answers {response.status_code}"))
        return response

    requests.Session.send = watched
    try:
        runpy.run_module("pip", run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        unfinished = (url for url, body in responses if getattr(body, "length_remaining", 0))
        problems += [(url, "cut off its answer") for url in unfinished]
        if ending.code and problems:
            url, problem = problems[0]
            host = urlsplit(url).netloc.rpartition("@")[2]
            advice = "Check the network, the proxy, --mirror and pip's index-url."
            (out / "unreachable.txt").write_text(f"{host} {problem}. {advice}", encoding="utf-8")
        if ending.code and builds.lack:
            python = ".".join(map(str, sys.version_info[:2]))
            lack = f"{builds.lack} for Python {python}\n{builds.other_name}"
            (out / "lack.txt").write_text(lack, encoding="utf-8")
        raise


if __name__ == "__main__":
    paths = map(Path, sys.argv[1:3])
    sys.argv[1:3] = ["--no-input", "--disable-pip-version-check"]
    main(*paths)
