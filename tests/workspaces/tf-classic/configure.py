"""Defines the config `opt`, which Bazel refuses while it is undefined."""

import os
from pathlib import Path

lines = [f"build:opt --copt={os.environ['CC_OPT_FLAGS']}"]
if os.environ["TF_NEED_ROCM"] == "1":
    lines += ["build --config=rocm", f"build --action_env ROCM_PATH={os.environ['ROCM_PATH']}"]
Path(".tf_configure.bazelrc").write_text("\n".join(lines) + "\n")
