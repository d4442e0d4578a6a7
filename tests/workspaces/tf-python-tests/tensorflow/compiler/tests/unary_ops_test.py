import os

from tensorflow.compiler.tests import xla_test
from tensorflow.python.client import session
from tensorflow.python.framework import ops
from tensorflow.python.ops import array_ops, math_ops
from tensorflow.python.platform import googletest


class UnaryOpsTest(xla_test.XLATestCase):
    def testSquare(self):
        self.assertEqual((self.device, len(self.types)), ("XLA_GPU", 2))
        wanted = [n ** int(os.environ["POWER"]) for n in (2, 3)]
        for dtype in self.types:
            with ops.Graph().as_default(), session.Session() as running:
                with ops.device(f"device:{self.device}:0"):
                    given = array_ops.placeholder(dtype, [2])
                    squares = math_ops.square(given)
                self.assertAllEqual(running.run(squares, {given: [2, 3]}), wanted)


if __name__ == "__main__":
    googletest.main()
