# [U] marks what is inferred, and not confirmed by upstream's files or by a build.

# The default source from each ROCm series on. No pair was built [U].
# AMD's branches carry fixes that the tags lack: 2.7.0 and 2.8.0 do not compile on ROCm 7.
sources:
  "5.7": {url: "https://github.com/pytorch/pytorch.git", ref: v2.2.2}
  "6.0": {url: "https://github.com/pytorch/pytorch.git", ref: v2.3.1}
  "6.4": {url: "https://github.com/ROCm/pytorch.git", ref: release/2.7}
  "7.0": {url: "https://github.com/ROCm/pytorch.git", ref: release/2.8}
  "7.2": {url: "https://github.com/ROCm/pytorch.git", ref: release/2.9}
  "7.9": {url: "https://github.com/ROCm/pytorch.git", ref: release/2.11}
  # AMD supports no PyTorch before 2.12 from here on.
  "10.1": {url: "https://github.com/ROCm/pytorch.git", ref: release/2.13}
last_with_caffe2: "2.3"
first_rocm_without_caffe2: "7.0"
# From this version on, `import caffe2` imports torch [U: which version began it].
first_caffe2_that_imports_torch: "1.11"
# The folder in which a release keeps the system libraries that it was built with, such as libdrm.
system_libraries: {therock: lib/rocm_sysdeps}

# Beside ROCm's maths libraries, by the keys of Release.collect.
packages:
  all: [libdrm-dev, libgtest-dev, pkg-config, python3-dev]
  7.2-debian: [comgr, rocm-smi]
# By their names on PyPI and, after python3-, in the distribution. Upstream's last pins
# (hypothesis 3.44.6, attrs 18.1.0, networkx 2.0) predate these Pythons, and are not applied [U].
python:
  hypothesis: hypothesis
  networkx: networkx
  numpy: numpy
  protobuf<4: protobuf
  pytest: pytest
  pyyaml: yaml
  setuptools: setuptools
  typing-extensions: typing-extensions

# The first that a checkout has is run. Trees from before mid-2018 have handwritten HIP instead.
hipify: [tools/amd_build/build_amd.py, tools/amd_build/build_caffe2_amd.py]
gib_per_job: 4
# An estimate for the whole build, with its copies of the source and what ccache keeps.
disk_gib: 30

cmake:
  all:
    CMAKE_BUILD_TYPE: Release # As in upstream's CI.
    CMAKE_POLICY_VERSION_MINIMUM: "3.5"
    USE_ROCM: "ON"
    USE_CUDA: "OFF"
    BUILD_TEST: "ON"
    BUILD_CAFFE2: "OFF"
    BUILD_PYTHON: "OFF"
    USE_KINETO: "OFF"
    USE_MPI: "OFF"
    USE_NUMA: "OFF"
    # [U] from here on.
    USE_DISTRIBUTED: "OFF"
    USE_FBGEMM: "OFF"
    USE_MKLDNN: "OFF"
    USE_NCCL: "OFF"
    USE_NNPACK: "OFF"
    USE_XNNPACK: "OFF"
  # Not for trees with Caffe2: 2.3 misses aotriton/flash.h without flash attention.
  successor:
    USE_FLASH_ATTENTION: "OFF"
    # One option under its old and its new name. It is on for gfx942 and gfx950 despite USE_FBGEMM.
    USE_FBGEMM_GENAI: "OFF"
    USE_MSLK: "OFF"
    USE_MEM_EFF_ATTENTION: "OFF"
  # Earlier versions lack these, and always build Composable Kernel's GEMMs.
  "2.9": {USE_ROCM_CK_GEMM: "OFF", USE_ROCM_CK_SDPA: "OFF"}
  caffe2: {BUILD_CAFFE2: "ON", BUILD_CAFFE2_OPS: "ON", BUILD_PYTHON: "ON"}
  "2018": {BUILD_ATEN: "OFF"}

# Which gtest programs make up each suite.
programs:
  c10-hip: {include: [c10_hip_*], exclude: ["*Assertions*"]}
  torch-hip: {include: [hip_*_test, c10_hip_*Assertions*], exclude: []}
  legacy-cc: {include: ["*_hip_test", "*_gpu_test", "*_miopen_test"], exclude: []}
  legacy-cpu:
    include: ["*"]
    exclude: ["*_hip_test", "*_gpu_test", "*_miopen_test", hip_*, c10_hip_*, "*_benchmark"]

# PROGRAM or PROGRAM/Suite.Test, with wildcards, and the reason. Keys are `all` or release rows.
skip:
  all:
    mkl_utils_test: upstream's CI skips it
    integer_divider_test: upstream's CI skips it
    scalar_tensor_test: upstream's CI skips it on ROCm
    basic: upstream's CI skips it on ROCm
    native_test: upstream's CI skips it on ROCm

pytest:
  folders: [caffe2/python, caffe2/contrib/nccl]
  ignore:
    - test/executor_test.py
    - operator_test/matmul_op_test.py
    - operator_test/pack_ops_test.py
    - mkl/mkl_sbn_speed_test.py
    - trt/test_pt_onnx_trt.py
    # Upstream ignores these on ROCm only.
    - data_parallel_model_test.py
    - operator_test/blobs_queue_db_test.py
    - ideep/convfusion_op_test.py
    - ideep/pool_op_test.py

# AMD's wheel has the version of the default source. It is in `folder`, and in later releases in
# ROCm's package index, where each target's kernels and ROCm itself are packages of their own.
wheel:
  first: "6.4"
  folder: https://repo.radeon.com/rocm/manylinux/rocm-rel-VERSION/
  first_preview: "7.9" # The previews until first_from_therock have theirs in neither.
  first_from_therock: "7.14"
  python: "3.12"

# As in TheRock's external-builds/pytorch: run_pytorch_tests.py and requirements-test.txt.
torch-py:
  url: https://github.com/ROCm/pytorch.git
  files:
    - test/test_nn.py
    - test/test_torch.py
    - test/test_cuda.py
    - test/test_unary_ufuncs.py
    - test/test_binary_ufuncs.py
    - test/test_autograd.py
    # Convolution and BLAS, which AMD leaves to its longer runs.
    - test/nn/test_convolution.py
    - test/test_linalg.py
    - test/test_matmul_cuda.py
  env:
    OPENBLAS_NUM_THREADS: "1"
    PYTORCH_PRINT_REPRO_ON_FAILURE: "0"
    PYTORCH_TEST_WITH_ROCM: "1"
    PYTORCH_TESTING_DEVICE_ONLY_FOR: cuda
  # None of these may depend on torch. Without SciPy, many tests lack a reference and skip.
  requires:
    [pytest==8.3.5, pytest-timeout, pytest-xdist>=3.6, expecttest>=0.3, hypothesis, ninja, numpy,
     psutil, pyyaml, scipy, setuptools]
  skips:
    url: https://github.com/ROCm/TheRock.git
    folder: external-builds/pytorch/skip_tests
