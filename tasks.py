"""The invoke namespace. `rocm-ports` runs the same tasks from any folder."""

import sys

# invoke has turned the bytecode cache off, so each start would compile all that is imported.
sys.dont_write_bytecode = bool(sys.flags.dont_write_bytecode)

from invoke import Collection

from frameworks.caffe2 import tasks as caffe2
from frameworks.superbench import tasks as superbench
from frameworks.tensorflow import tasks as tensorflow
from frameworks.whisper import tasks as whisper
from rocmports.cli import invoke_adapter

ns = Collection(whisper.ns, tensorflow.ns, caffe2.ns, superbench.ns)

# Add a collection for each port in rocm-ports.yaml, and the tasks that serve all ports: run,
# qualify, bisect, emulate, doctor, matrix.*, bundle.*, report.* and so on.
invoke_adapter.complete(ns)
