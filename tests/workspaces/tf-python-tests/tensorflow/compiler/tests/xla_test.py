"""The base of XLA's tests, which no wheel has. Their rule's macro gives them these flags."""

from tensorflow.python.eager import context
from tensorflow.python.framework import dtypes
from tensorflow.python.platform import flags, test

flags.DEFINE_string("test_device", None, "Where the operations run.")
flags.DEFINE_list("types", None, "The types to try.")
TYPES = {"DT_FLOAT": dtypes.float32, "DT_INT32": dtypes.int32}


class XLATestCase(test.TestCase):
    def __init__(self, name):
        super().__init__(name)
        context.context().enable_xla_devices()
        self.device, self.types = flags.FLAGS.test_device, [TYPES[t] for t in flags.FLAGS.types]
