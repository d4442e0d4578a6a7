import numpy as np
from tensorflow.python.framework import test_util
from tensorflow.python.ops import nn_ops
from tensorflow.python.platform import test


class Conv2DTest(test.TestCase):
    def convolved(self):
        image = np.arange(1, 10, dtype="float32").reshape(1, 3, 3, 1)
        weights = np.arange(1, 5, dtype="float32").reshape(2, 2, 1, 1)
        with test_util.force_gpu():
            return self.evaluate(nn_ops.conv2d(image, weights, 1, "VALID")).ravel()

    def testValid(self):
        self.assertAllClose(self.convolved(), [37, 47, 67, 77])

    def testMustFail(self):
        self.assertAllClose(self.convolved(), [37, 47, 67, 78])


if __name__ == "__main__":
    test.main()
