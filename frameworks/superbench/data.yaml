# [U] marks what is inferred, and not confirmed by upstream's files or by a build.
url: https://github.com/microsoft/superbenchmark.git
ref: v0.12.0
# What the default ref says of itself. A checkout's own files replace these once it is there.
version: 0.12.0
git_requirements:
  pssh: {url: "https://github.com/lilydjwg/pssh.git", ref: v2.3.4}

# Rows with a prebuilt origin, which is then their default, and Debian's package of each program.
prebuilt:
  5.7-debian: {rocblas-bench: librocblas0-bench}
  6.4-debian: {rocblas-bench: librocblas4-bench}
  7.2-debian: {rocblas-bench: librocblas5-bench, hipblaslt-bench: libhipblaslt1-bench}

# The packages of a source build's layer, beside ROCm's maths libraries, by the keys of `Release.collect`.
packages:
  # On a machine with an AMD GPU, SuperBench's monitor imports the module in amdsmi.
  all: [amdsmi, hipify, libnuma-dev, numactl, python3-dev, python3-venv, unzip]
  # Ubuntu 24.04's Open MPI is the 4.1 that upstream builds.
  amd: [libopenmpi-dev, openmpi-bin]
  amd-apt:
    [gfortran, libboost-program-options-dev, libdrm-dev, libmsgpack-dev, libopenblas-dev,
     pkg-config, python3-pip, rocm-cmake, rocm-smi]
  debian: [python3-torch, python3-torchvision]
  7.2-debian: [hipblaslt, libopenmpi-dev, openmpi-bin, rccl]

# The tests of the suite unit that need the internet.
online_tests:
  - tests/benchmarks/micro_benchmarks/test_tcp_connectivity.py
  - tests/benchmarks/model_benchmarks/test_megatron_gpt.py::MegatronGPTTest::test_megatron_gpt_dataset

# Sources that the image builds if no package has their program. Without a ref here, it is the
# `blas_ref` of the release's row below.
clones:
  HIPBLASLT: {url: "https://github.com/ROCm/hipBLASLt.git"}
  ROCBLAS: {url: "https://github.com/ROCm/rocBLAS.git"}
  # The last HIP with the sample hipBusBandwidth.
  BANDWIDTH: {url: "https://github.com/ROCm/HIP.git", ref: rocm-5.5.0}
# It needs a PyTorch for ROCm, which only these have.
transformer_engine:
  amd-apt: https://github.com/ROCm/TransformerEngine.git
  image: https://github.com/ROCm/TransformerEngine.git
# Intel publishes no checksum, so the lock file pins what first arrives.
mlc: https://downloadmirror.intel.com/866182/mlc_v3.12.tgz
# The pages that list PyTorch's wheels. TheRock's rows get those for the CPU, which `sb` needs only
# to start [U]. Debian's rows, and a user's image, bring their own PyTorch.
wheels:
  amd-apt: "https://repo.radeon.com/rocm/manylinux/rocm-rel-{version}/"
  therock: "https://download.pytorch.org/whl/cpu/{name}/"

# From each ROCm series on. `hipblaslt` is how hipblaslt-bench is built if no package has it.
# An edit is a file's pattern and a sed expression.
images:
  "6.4":
    torch: {torch: 2.8.0, torchvision: 0.23.0}
    blas_ref: "rocm-{version}"
    hipblaslt: library
    edits:
      HIPBLASLT:
        - "*/BuildCommands/SharedCommands.py s/-unknown-linux,/-unknown-linux-gnu,/"
        - "./tensilelite/*.py s/generator_unordered/generator/"
    transformer_engine: {ref: 386bd316, env: NVTE_FUSED_ATTN_CK=0}
  "7.0":
    torch: {torch: 2.9.1, torchvision: 0.24.0}
    blas_ref: "rocm-{version}"  # [U]
    hipblaslt: client
    edits:
      HIPBLASLT:
        - "./clients/CMakeLists.txt /mxdatagenerator/Id"
        - "./clients/benchmarks/CMakeLists.txt s/if(OS_RELEASE MATCHES .Ubuntu.)/if(FALSE)/"
        - "*/rocblaslt/src/CMakeLists.txt /TENSILE_LIBRARY_TARGET rocisa/d"
        - "./deps/CMakeLists.txt /CMP0037/d; s/add_custom_target( install/&_deps/"
      BANDWIDTH: ["*/hipBusBandwidth.cpp 1i #include <cassert>"]
    transformer_engine: {ref: v2.10_rocm, env: NVTE_FUSED_ATTN_CK=0 NVTE_FUSED_ATTN_AOTRITON=1}
  "7.2":
    torch: {torch: 2.9.1, torchvision: 0.24.0}
    # The libraries have moved to rocm-libraries. This is the branch that SuperBench's image uses.
    blas_ref: release/rocm-rel-7.2
    hipblaslt: standalone
    edits:
      BANDWIDTH: ["*/hipBusBandwidth.cpp 1i #include <cassert>"]
    transformer_engine: {ref: v2.10_rocm, env: NVTE_FUSED_ATTN_CK=0 NVTE_FUSED_ATTN_AOTRITON=1}

# From this version on, TheRock ships both BLAS benchmarks in a tarball of tests.
tests_tarball:
  therock:
    since: "7.14"
    members: [./bin/rocblas-bench, ./bin/hipblaslt-bench, ./.kpack/blas_test_*.kpack]
    libraries: [lib, lib/llvm/lib, lib/host-math/lib, lib/rocm_sysdeps/lib]
    # As SuperBench's own ROCm 10.0 image pins it.
    sha256:
      therock-dist-linux-multiarch-tests-10.0.0.tar.gz:
        47468ff71b8027eed4784de5052aa18684cb2ec0bfe0409ad7e62b9a6cf88f1f

# An estimate of the disk for the one long build, that of rccl-tests.
rccl_tests_gib: 2
# From each version of ROCm on, its rccl-tests. SuperBench's own submodule ignores GPU_TARGETS.
rccl_tests:
  # The last commit of the stand-alone repository. No tag for these releases is known.
  "6.0":
    url: https://github.com/ROCm/rccl-tests.git
    ref: 40b1b17901370a7880d4a56854b5361c89f8d324
    folder: src
  "7.14":
    url: https://github.com/ROCm/rocm-systems.git
    ref: therock-7.14.1
    folder: projects/rccl-tests/src
  # The commit of TheRock 10.0, as SuperBench's own image pins it.
  "10.0":
    url: https://github.com/ROCm/rocm-systems.git
    ref: 6b0e43f341195e203754e08f850e437ff2fc09f9
    folder: projects/rccl-tests/src
# The programs of rccl-tests that SuperBench drives.
collectives:
  [all_reduce_perf, all_gather_perf, alltoall_perf, broadcast_perf, reduce_perf, reduce_scatter_perf]
mpi_home: /usr/lib/x86_64-linux-gnu/openmpi

# The benchmarks whose programs a checkout builds: the folder, the program, and ROCm's libraries
# that it needs.
programs:
  kernel-launch: [kernel_launch_overhead, kernel_launch_overhead]
  gpu-copy-bw: [gpu_copy_performance, gpu_copy]
  gpu-stream: [gpu_stream, gpu_stream]
  dist-inference: [dist_inference_cpp, dist_inference, rccl, hipblaslt]
  cpu-memory-bw-latency: [cpu_copy_performance, cpu_copy]

# The parameters of a rehearsal. It makes few launches, and checks no result, since a program whose
# check fails stops there with the return code of any other failure. GEMMs keep their shapes, by
# which the libraries choose kernels, and gemm-flops has no parameter for its dozen rounds.
rehearsed:
  kernel-launch: [num_warmup=1, num_steps=2, interval=0]
  gpu-copy-bw: [num_warm_up=1, num_loops=2, size=16777216, check_data=null]
  gpu-stream: [num_warm_up=1, num_loops=2, size=16777216, check_data=null]
  hipblaslt-gemm: [num_warmup=1, num_steps=2]
  rccl-bw: [warmup_iters=1, iters=2, minbytes=1M, maxbytes=1M, check=0]
  dist-inference: [num_warmup=1, num_steps=2]

# The benchmarks' arguments where they run without SuperBench, by the name of the test.
direct:
  rocblas-bench:
    f32: -f gemm -r f32_r -m 4096 -n 4096 -k 4096 --transposeB T -i 20 -j 5
    f16: -f gemm_ex -r f16_r --compute_type f32_r -m 4096 -n 4096 -k 4096 --transposeB T -i 20 -j 5
    verify: -f gemm -r f32_r -m 512 -n 512 -k 512 -v 1
  hipblaslt-bench:
    f16: -r f16_r --compute_type f32_r -m 4096 -n 4096 -k 4096 -i 50 -j 10
    bf16: -r bf16_r --compute_type f32_r -m 4096 -n 4096 -k 4096 -i 50 -j 10
    verify: -r f16_r --compute_type f32_r -m 512 -n 512 -k 512 -v
