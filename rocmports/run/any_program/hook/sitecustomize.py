"""Notes the exception that ends this process, with those that it names as its cause.

What a script prints does not tell that from an exception that it handled. `ending.py` puts this
first on the path of the user's own Python. It then leaves no trace for the script or its children.
"""

import atexit
import os
import sys
from contextlib import suppress
from importlib import import_module


def note(file: str, process: int) -> None:
    error, stack = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
    # Test runners and consoles set these too, for an exception that did not reach the top.
    if os.getpid() != process or not stack or stack.tb_frame.f_back:
        return
    chain: list[BaseException] = []
    while error is not None and error not in chain and not isinstance(error, AssertionError):
        chain.append(error)
        error = error.__cause__
    with open(file, "w", encoding="utf-8", errors="replace") as out:  # noqa: PTH123
        out.writelines(f"{type(each).__name__}: {each}\n" for each in chain)


def main() -> None:
    atexit.register(note, os.environ.pop("ROCMPORTS_ENDING"), os.getpid())
    ours, _, users = os.environ.pop("PYTHONPATH").partition(os.pathsep)
    if users:
        os.environ["PYTHONPATH"] = users
    sys.path.remove(ours)
    this = sys.modules.pop(__name__)
    with suppress(ImportError):
        import_module(__name__)  # The one that this has hidden.
    sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    main()
