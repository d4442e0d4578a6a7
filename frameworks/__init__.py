"""The shipped ports. Each one's tasks.py is light, and its steps load only when a task runs."""

from .caffe2.tasks import ns as caffe2_tasks
from .superbench.tasks import ns as superbench_tasks
from .tensorflow.tasks import ns as tensorflow_tasks
from .whisper.tasks import ns as whisper_tasks

COLLECTIONS = (whisper_tasks, tensorflow_tasks, caffe2_tasks, superbench_tasks)
"""The invoke collections that the installed `rocm-ports` offers, since a wheel has no tasks.py."""
