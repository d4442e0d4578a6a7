import numpy as np
import scipy
from absl.testing import parameterized
from tensorflow.python.framework import test_util
from tensorflow.python.kernel_tests.math_ops import matmul_base
from tensorflow.python.ops import math_ops
from tensorflow.python.platform import test


class MatMulTest(test.TestCase, parameterized.TestCase):
    @parameterized.parameters("float32", "float64")
    def testProduct(self, dtype):
        wanted = np.loadtxt(
            test.test_src_dir_path("python/kernel_tests/math_ops/testdata/product.txt")
        )
        with test_util.force_gpu():
            found = math_ops.matmul(
                np.array(matmul_base.LEFT, dtype), np.array(matmul_base.RIGHT, dtype)
            )
        self.assertAllEqual(found, wanted.reshape(2, 2))

    def testSurroundings(self):
        self.assertFalse(test_util.is_xla_enabled())
        self.assertEqual(scipy.__version__, "1.11.3")


if __name__ == "__main__":
    test.main()
