"""Usage: ask_backend.py FOLDER QUESTION. Asks a build backend what more it needs to build a wheel.

It runs in the project, with `python -S`, and sees only the packages in FOLDER. QUESTION is a JSON
file, which it replaces with the answer.
"""

import json
import site
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

if __name__ == "__main__":
    file = Path(sys.argv[2])
    question = json.loads(file.read_text(encoding="utf-8"))
    sys.path[:1] = [str(Path(folder).resolve()) for folder in question["path"]]
    site.addsitedir(sys.argv[1])
    module, _, inner = question["backend"].partition(":")
    backend = reduce(getattr, filter(None, inner.split(".")), import_module(module))
    hook: Any = getattr(backend, "get_requires_for_build_wheel", lambda settings: [])
    file.write_text(json.dumps(list(hook(question["settings"] or None))), encoding="utf-8")
