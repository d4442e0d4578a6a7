url: https://github.com/ROCm/tensorflow-upstream.git

# Each row holds from its ROCm on. `oldest` is the first TensorFlow that AMD supports there;
# `xla` and `config` stand for the ref's own facts until it is cloned.
releases:
  "6.4": {ref: r2.18-rocm-enhanced, oldest: "2.16", xla: "@local_xla", config: rocm}
  "7.0":
    {ref: r2.19-rocm-enhanced, oldest: "2.17", gfx950: "2.18", xla: "@local_xla", config: rocm}
  "7.1": {ref: r2.20-rocm-enhanced, oldest: "2.18", xla: "@local_xla", config: rocm}
  "7.14": {ref: r2.21-rocm-enhanced, oldest: "2.19", xla: "@xla", config: rocm}

# The Python that Bazel builds for, which is that of AMD's images.
python: "3.12"

# Where AMD's wheels are, from ROCm `first` up to but not including `before`. Of the files on the
# index page that match, the newest is taken. `python` is the version that a wheel needs, if the
# image has another, and `requires` is what it needs and fails to say.
wheels:
  - first: "5.7"
    before: "5.8"
    about: tensorflow-rocm 2.13.0.570
    index: https://pypi.org/simple/tensorflow-rocm/
    file: 'tensorflow_rocm-2\.13\.0\.570-cp311-cp311-manylinux2014_x86_64\.whl'
    sha256: 1a839c95ca946ade16862e453b803cacd8336086e418c849347626be9e98065c
    python: "3.11"
    requires: [numpy<2]
  # AMD built this one for 6.0. It serves only Debian's release on that `base`, in a `layer` of
  # docker/, with `gfx` where the user names no target.
  - first: "6.4"
    before: "6.5"
    about: tensorflow-rocm 2.14.0.600 with a stand-in for RCCL
    index: https://pypi.org/simple/tensorflow-rocm/
    file: 'tensorflow_rocm-2\.14\.0\.600-cp311-cp311-manylinux2014_x86_64\.whl'
    sha256: c9f3e6f81ea916d8a7481a3d59240867b36ead2ff5474e5ba233b2b598baf7fe
    python: "3.11"
    requires: [numpy<2]
    base: debian:forky
    layer: tensorflow-2.14
    gfx: gfx90a
    # Those that it accepts and has code for, to spare the others its download. A comma is missing
    # in its own list, so it ignores gfx1030 and gfx1100.
    targets: [gfx900, gfx906, gfx908, gfx90a]
  - first: "6.1"
    before: "7.9"
    about: newest tensorflow-rocm for ROCm VERSION
    index: https://repo.radeon.com/rocm/manylinux/rocm-rel-VERSION/
    file: 'tensorflow_rocm-[^-]+-cp3(1[0-2])-cp3\1-[\w.]+_x86_64\.whl'
  - first: "7.14"
    before: "999"
    about: newest tensorflow-rocm for ROCm VERSION
    index: https://rocm.frameworks.amd.com/whl-multi-arch/tensorflow-rocm/
    file: 'tensorflow_rocm-[^-]+[+.]rocmVERSION(\.0)?-cp312-cp312-[\w.]+_x86_64\.whl'

# Packages beside ROCm's maths libraries, by the keys of Release.collect.
pip_packages: [python3-venv]
build_tools:
  all: [patchelf, python3-dev, python3-numpy, python3-venv, unzip, zip]
  debian: [bazel-bootstrap, bazel-rules-pkg, bazel-rules-python]
  amd: [default-jdk-headless, python-is-python3, python3-setuptools, python3-wheel, rsync, xxd]
rocm_build_packages:
  7.2-debian: [libdrm-dev, libnuma-dev]
  amd-apt: [clang-18, lld-18, libdrm-dev, libnuma-dev, rocm-ml-sdk]
  therock: [clang-18, lld-18, libdrm-dev, libnuma-dev]
cpu_build_packages:
  all: [g++]
  amd: [clang-18, lld-18]
bazelisk:
  url: https://github.com/bazelbuild/bazelisk/releases/download/v1.25.0/bazelisk-linux-amd64
  sha256: fd8fdff418a1758887520fa42da7e6ae39aefc788cf5e7f7bb8db6934d279fc4
# The host compiler, where the packages above bring one.
clang: {amd-apt: /usr/lib/llvm-18/bin/clang, therock: /usr/lib/llvm-18/bin/clang}

# The C library. From this version on, the source builds it only as a part of the wheel.
first_with_pywrap: "2.20"
headers:
  required: [tensorflow/c/c_api.h, tensorflow/c/eager/c_api.h]
  optional:
    - tensorflow/c/c_api_experimental.h
    - tensorflow/c/eager/c_api_experimental.h
    - tensorflow/c/eager/dlpack.h
    - tensorflow/c/env.h
    - tensorflow/c/kernels.h
    - tensorflow/c/kernels_experimental.h
    - tensorflow/c/logging.h
    - tensorflow/c/ops.h
conv_kernels:
  - SwapDimension1And2InTensor3UsingTiles
  - ShuffleInTensor3Simple
  - PadInputCustomKernelNHWC
# TensorFlow opens these by name, and uses no GPU if one is missing. Debian lacks some.
loaded_by_name: [rocblas, hipblaslt, MIOpen, hipfft, rocrand, hipsparse, rocsolver, hipsolver]

# Looked for before a build, where the checkout's ROCm configuration names the library.
rocm_headers:
  hip_runtime: hip/hip_runtime.h
  hipblaslt: hipblaslt/hipblaslt.h
  hipcub: hipcub/hipcub.hpp
  hipfft: hipfft/hipfft.h
  hiprand: hiprand/hiprand.h
  hipsolver: hipsolver/hipsolver.h
  hipsparse: hipsparse/hipsparse.h
  miopen: miopen/miopen.h
  rccl: rccl/rccl.h
  rocblas: rocblas/rocblas.h
  rocprim: rocprim/rocprim.hpp
  rocsolver: rocsolver/rocsolver.h
  roctracer: roctracer/roctracer.h

# Rows whose distribution has no Bazel that can build TensorFlow, and the one that it has.
without_bazel: {5.7-debian: "4.2"}

# Answers for configure.py, which takes the default for the rest.
configure: {CC_OPT_FLAGS: -mavx, TF_ENABLE_XLA: "1", TF_NEED_CLANG: "0", TF_NEED_CUDA: "0"}

# The distribution's Bazel has these rules on disk, and would fetch them otherwise.
distribution_repositories:
  bazel_skylib: /usr/share/bazel/tools/skylib
  rules_cc: /usr/share/bazel/rules/cc
  rules_java: /usr/share/bazel/rules/java
  rules_license: /usr/share/bazel/rules/license
  rules_pkg: /usr/share/bazel/rules/pkg
  rules_proto: /usr/share/bazel/rules/proto
  rules_python: /usr/share/bazel/rules/python

# Every command for TensorFlow on ROCm gets these, as AMD's tests do, so that all share one build.
rocm_build_flags: [--dynamic_mode=off]
# The CPU's build has no config, and needs what upstream's configs for clang pass. Without the
# first, upb does not compile.
cpu_clang_flags:
  - --copt=-Wno-gnu-offsetof-extensions
  - --copt=-Wno-error=array-parameter
  - --copt=-Wno-error=unused-command-line-argument
# TheRock's libraries that Bazel's tools and tests may load. AMD's Dockerfile.theRock names the first.
library_folders: {therock: [lib, lib/rocm_sysdeps/lib, lib/llvm/lib]}
# The disk for the library or the wheel, and under `suites` for tests. All are estimates: AMD's
# scripts allow their disk cache 100 GB, and each C++ test for ROCm is linked statically.
disk_gib: &library_gib 40
# A small kernel library. Its macro compiles the file in a target whose name ends in _gpu.
first_gpu_file:
  library: //tensorflow/core/kernels:fill_functor
  file: tensorflow/core/kernels/fill_functor.cu.cc

# Bazel suites. A suite starts from the entry that it is `like`. A checkout that needs configure.py
# takes the keys under `classic` over the others, and XLA's own tree those under `xla_tree`. Folders
# that a checkout lacks are left out of `exclude`, and rules that it lacks out of `rules`. XLA stands
# for XLA's pattern. `flags` change how tests run, and not what is built.
#
# `upstream` names the config and the scripts in which AMD states its tag filter and the tests that it
# leaves out. `tags` and `exclude` serve only where a checkout states none, or is not cloned yet.
suites:
  gpu:
    tags: >-
      gpu,-no_oss,-oss_excluded,-oss_serial,-benchmark-test,-v1only,-no_gpu,-no_gpu_presubmit,
      -no_cuda11,-cuda-only,-no_rocm,-oneapi-only,-multi_gpu,-requires-gpu:2,-tpu
    sizes: small,medium
    timeouts: 920,2400,7200,9600
    disk_gib: *library_gib
    targets: [//tensorflow/...]
    exclude: [compiler/tf2tensorrt, contrib, core/tpu, lite, tools/toolchains]
    upstream: {config: pycpp, scripts: [tensorflow/tools/ci_build/linux/rocm/run_gpu_single.sh]}
    flags: &gpu_flags
      - --test_sharding_strategy=disabled
      - --test_env=HSA_TOOLS_LIB=libroctracer64.so
      - --test_env=OPENBLAS_CORETYPE=Haswell
      - --test_env=TF_ENABLE_ONEDNN_OPTS=0
    env: {MIOPEN_DEBUG_CONV_WINOGRAD: "0"}
    classic:
      exclude: [compiler, contrib, core/tpu, lite, tools/toolchains]
      tags: -no_oss,-oss_serial,-no_gpu,-benchmark-test,-v1only,-no_rocm,-rocm_multi_gpu
      sizes: ""
      timeouts: 300,450,1200,3600
  cc: {like: gpu, languages: cc, disk_gib: 150}
  py: {like: gpu, languages: py}
  xla:
    like: gpu
    tags: >-
      gpu,requires-gpu-amd,-requires-gpu-nvidia,-no_oss,-oss_excluded,-oss_serial,-no_gpu,
      -benchmark-test,-cuda-only,-no_rocm,-requires-gpu-intel,-oneapi-only,-multi_gpu,
      -requires-gpu-sm60,-requires-gpu-sm60-only,-requires-gpu-sm70,-requires-gpu-sm70-only,
      -requires-gpu-sm80,-requires-gpu-sm80-only,-requires-gpu-sm86,-requires-gpu-sm86-only,
      -requires-gpu-sm89,-requires-gpu-sm89-only,-requires-gpu-sm90,-requires-gpu-sm90-only
    sizes: ""
    disk_gib: 250
    targets: [XLA]
    exclude: []
    upstream: {config: xla_cpp_filters, scripts: [tensorflow/tools/ci_build/linux/rocm/run_xla.sh]}
    env:
      MIOPEN_FIND_ENFORCE: "5"
      MIOPEN_FIND_MODE: "1"
      XLA_FLAGS: --xla_gpu_force_compilation_parallelism=16
    classic:
      tags: -no_gpu,-benchmark-test,-no_oss,-no_rocm
      targets: [XLA, //tensorflow/compiler/...]
      exclude: [compiler/tf2tensorrt]
      timeouts: 300,450,1200,3600
    xla_tree:
      disk_gib: 100
      targets: [//xla/...]
      flags: [--test_sharding_strategy=disabled]
      upstream:
        rc: build_tools/rocm/rocm_xla.bazelrc
        config: xla_sgpu
        # The first is for a machine with its own GPUs, as ours is. The others are the CI's.
        scripts:
          - build_tools/rocm/run_xla.sh
          - build_tools/rocm/run_xla_ci_build.sh
          - build_tools/rocm/execute_ci_build_upstream.sh
  conv:
    like: gpu
    sizes: ""
    targets: []
    exclude: []
    rules:
      - //tensorflow/core/kernels:conv_ops_test
      - //tensorflow/python/kernel_tests:conv_ops_test
      - //tensorflow/python/kernel_tests:conv_ops_3d_test
      - //tensorflow/python/kernel_tests:conv2d_transpose_test
      - //tensorflow/python/kernel_tests/nn_ops:conv_ops_test
      - //tensorflow/python/kernel_tests/nn_ops:conv_ops_3d_test
      - //tensorflow/python/kernel_tests/nn_ops:conv2d_transpose_test
  multi-gpu:
    gpus: 2
    tags: -no_gpu,-cuda-only,-no_rocm
    languages: py
    sizes: small,medium,large
    timeouts: 920,2400,7200,9600
    retries: 1
    disk_gib: *library_gib
    flags: *gpu_flags
    env: {TF_PER_DEVICE_MEMORY_LIMIT_MB: "2048"}
    # These tests are tagged manual, so no wildcard finds them. The checkout's own list is in this
    # config; `rules` serves where there is none.
    upstream: {config: nonpip_multi_gpu}
    suffix: _2gpu
    rules:
      - //tensorflow/python/distribute:cross_device_ops_test
      - //tensorflow/python/distribute:mirrored_strategy_test
      - //tensorflow/python/distribute:strategy_common_test
      - //tensorflow/python/distribute:strategy_gather_test
      - //tensorflow/python/kernel_tests:collective_ops_test
  cpu:
    gpus: 0
    tags: >-
      -no_oss,-oss_excluded,-oss_serial,-gpu,-multi_gpu,-multi_and_single_gpu,-tpu,-cuda-only,
      -benchmark-test,-v1only
    sizes: small,medium
    timeouts: 400,600,1800,3600
    disk_gib: *library_gib
    targets: [//tensorflow/...]
    exclude: [compiler, contrib, core/tpu, lite]
    upstream:
      rc: tensorflow/tools/tf_sig_build_dockerfiles/devel.usertools/cpu.bazelrc
      config: pycpp
      scripts: [tensorflow/tools/ci_build/linux/rocm/run_cpu.sh]
    classic: {sizes: "", timeouts: "300,450,1200,3600"}
  cc-cpu: {like: cpu, languages: cc, disk_gib: 100}
  py-cpu: {like: cpu, languages: py}

# The suite py-wheel, which has the filters and variables of `py`. `refs` are AMD's branches for a
# wheel's major and minor version. Tests import `requires`, and some check less without them.
py_wheel:
  targets: [//tensorflow/python/kernel_tests/..., //tensorflow/compiler/tests/...]
  refs: {release: "r{}.{}-rocm-enhanced", nightly: develop-upstream}
  requires: [portpicker, scipy]
  env: {TF_PER_DEVICE_MEMORY_LIMIT_MB: "2048"}
