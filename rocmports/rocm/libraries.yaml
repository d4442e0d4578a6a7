# ROCm's libraries and tools, by the name that AMD writes. A port may write it in any case.
#
#   cmake     The names that find_package knows it by.
#   sonames   Its shared libraries, without .so and version.
#   headers   Its headers as #include names them. One that ends in / stands for all that start so.
#   programs  Its commands.
#   packages  What installs it with its headers, by the keys of Release.choose, or `none` where a
#             release has no such library. Tarballs, wheels and users' own ROCm bring theirs.
libraries:
  HIP:
    cmake: [hip, hip-lang]
    sonames: [libamdhip64]
    packages:
      amd-apt: [hip-dev]
      debian: [libamdhip64-dev]
      # FindHIP.cmake links with a script that these keep apart.
      6.4-debian: [libamdhip64-dev, hip-utils]
      7.2-debian: [libamdhip64-dev, hip-utils]
  hipRTC:
    cmake: [hiprtc]
    sonames: [libhiprtc, libhiprtc-builtins]
    packages: {amd-apt: [hip-dev], debian: [libamdhip64-dev]}
  comgr:
    cmake: [amd_comgr]
    sonames: [libamd_comgr]
    headers: [amd_comgr/, amd_comgr.h]
    packages: {amd-apt: [comgr], debian: [libamd-comgr-dev]}
  ROCr:
    cmake: [hsa-runtime64]
    sonames: [libhsa-runtime64]
    headers: [hsa/]
    packages: {amd-apt: [hsa-rocr-dev], debian: [libhsa-runtime-dev]}
  rocm-core:
    cmake: [rocm-core]
    sonames: [librocm-core]
    headers: [rocm-core/, rocm_version.h]
    packages: {amd-apt: [rocm-core], debian: [librocm-core-dev], 5.7-debian: none, 6.4-debian: none}
  rocm-cmake:
    cmake: [ROCM, ROCmCMakeBuildTools]
    packages: {amd-apt: [rocm-cmake], debian: [rocm-cmake]}
  hipify:
    programs: [hipify-perl]
    packages: {amd-apt: [hipify-clang], debian: [hipify-perl]}
  OpenMP:
    cmake: [OpenMP]
    sonames: [libomp]
    headers: [omp.h]
    packages: # It must be that of the clang which hipcc calls.
      amd-apt: [openmp-extras-dev]
      debian: [libomp-dev]
      5.7-debian: [libomp-17-dev]
      6.4-debian: [libomp-21-dev]
      7.2-debian: [libomp-22-dev]

  rocBLAS:
    cmake: [rocblas]
    sonames: [librocblas]
    headers: [rocblas/, rocblas.h]
    packages: {amd-apt: [rocblas-dev], debian: [librocblas-dev]}
  hipBLAS:
    cmake: [hipblas, hipblas-common]
    sonames: [libhipblas]
    headers: [hipblas/, hipblas.h, hipblas-common/]
    packages: {amd-apt: [hipblas-dev], debian: [libhipblas-dev]}
  hipBLASLt:
    cmake: [hipblaslt]
    sonames: [libhipblaslt]
    headers: [hipblaslt/, hipblaslt.h]
    packages:
      {amd-apt: [hipblaslt-dev], debian: [libhipblaslt-dev], 5.7-debian: none, 6.4-debian: none}
  rocFFT:
    cmake: [rocfft]
    sonames: [librocfft]
    headers: [rocfft/, rocfft.h]
    packages: {amd-apt: [rocfft-dev], debian: [librocfft-dev]}
  hipFFT:
    cmake: [hipfft]
    sonames: [libhipfft, libhipfftw]
    headers: [hipfft/, hipfft.h]
    packages: {amd-apt: [hipfft-dev], debian: [libhipfft-dev], 6.4-debian: none}
  rocRAND:
    cmake: [rocrand]
    sonames: [librocrand]
    headers: [rocrand/, rocrand.h, rocrand_kernel.h]
    packages: {amd-apt: [rocrand-dev], debian: [librocrand-dev], 6.4-debian: none}
  hipRAND:
    cmake: [hiprand]
    sonames: [libhiprand]
    headers: [hiprand/, hiprand.h, hiprand_kernel.h]
    packages: {amd-apt: [hiprand-dev, rocrand-dev], debian: [libhiprand-dev], 6.4-debian: none}
  rocSOLVER:
    cmake: [rocsolver]
    sonames: [librocsolver]
    headers: [rocsolver/, rocsolver.h]
    packages: {amd-apt: [rocsolver-dev], debian: [librocsolver-dev]}
  hipSOLVER:
    cmake: [hipsolver]
    sonames: [libhipsolver]
    headers: [hipsolver/, hipsolver.h]
    packages:
      amd-apt: [hipsolver-dev]
      debian: [libhipsolver-dev]
      6.4-debian: none
      # Its CMake package names the second, but Debian's package does not depend on it.
      7.2-debian: [libhipsolver-dev, libhipsolver-fortran1]
  rocSPARSE:
    cmake: [rocsparse]
    sonames: [librocsparse]
    headers: [rocsparse/, rocsparse.h]
    packages: {amd-apt: [rocsparse-dev], debian: [librocsparse-dev]}
  hipSPARSE:
    cmake: [hipsparse]
    sonames: [libhipsparse]
    headers: [hipsparse/, hipsparse.h]
    packages: {amd-apt: [hipsparse-dev], debian: [libhipsparse-dev], 6.4-debian: none}
  hipSPARSELt:
    cmake: [hipsparselt]
    sonames: [libhipsparselt]
    headers: [hipsparselt/]
    packages:
      {amd-apt: [hipsparselt-dev], debian: [libhipsparselt-dev], 5.7-debian: none, 6.4-debian: none}
  rocALUTION:
    cmake: [rocalution]
    sonames: [librocalution, librocalution_hip]
    headers: [rocalution/, rocalution.hpp]
    packages: {amd-apt: [rocalution-dev], debian: [librocalution-dev]}
  rocPRIM:
    cmake: [rocprim]
    headers: [rocprim/]
    packages: {amd-apt: [rocprim-dev], debian: [librocprim-dev]}
  hipCUB:
    cmake: [hipcub]
    headers: [hipcub/]
    packages: {amd-apt: [hipcub-dev], debian: [libhipcub-dev]}
  rocThrust:
    cmake: [rocthrust]
    headers: [thrust/]
    packages: {amd-apt: [rocthrust-dev], debian: [librocthrust-dev]}
  rocWMMA:
    cmake: [rocwmma]
    headers: [rocwmma/]
    packages: {amd-apt: [rocwmma-dev], debian: [librocwmma-dev], 5.7-debian: none, 6.4-debian: none}
  hipTensor:
    cmake: [hiptensor]
    sonames: [libhiptensor]
    headers: [hiptensor/]
    packages: {amd-apt: [hiptensor-dev], debian: none}
  composable_kernel:
    cmake: [composable_kernel]
    headers: [ck/, ck_tile/]
    packages:
      amd-apt: [composablekernel-dev]
      debian: [libcomposable-kernel-dev]
      5.7-debian: none
      6.4-debian: none
  MIOpen:
    cmake: [miopen]
    sonames: [libMIOpen]
    headers: [miopen/]
    packages:
      {amd-apt: [miopen-hip-dev], debian: [libmiopen-dev], 5.7-debian: none, 6.4-debian: none}
  MIGraphX:
    cmake: [migraphx]
    sonames: [libmigraphx, libmigraphx_c]
    headers: [migraphx/]
    packages: {amd-apt: [migraphx-dev], debian: none}
  RCCL:
    cmake: [rccl]
    sonames: [librccl]
    headers: [rccl/, rccl.h]
    packages: {amd-apt: [rccl-dev], debian: [librccl-dev], 6.4-debian: none}

  ROCTx:
    sonames: [libroctx64]
    headers: [roctracer/roctx.h, roctx.h]
    packages: {amd-apt: [roctracer-dev], debian: [libroctx-dev]}
  ROCTracer:
    sonames: [libroctracer64]
    headers: [roctracer/, roctracer.h]
    packages: {amd-apt: [roctracer-dev], debian: none}
  rocprofiler-sdk:
    cmake: [rocprofiler-sdk, rocprofiler-sdk-roctx]
    sonames: [librocprofiler-sdk, librocprofiler-sdk-roctx]
    headers: [rocprofiler-sdk/, rocprofiler-sdk-roctx/]
    programs: [rocprofv3]
    packages: {amd-apt: [rocprofiler-sdk, rocprofiler-sdk-roctx], debian: none}
  rocprofiler-register:
    cmake: [rocprofiler-register]
    sonames: [librocprofiler-register]
    headers: [rocprofiler-register/]
    packages:
      amd-apt: [rocprofiler-register]
      debian: [librocprofiler-register-0-dev]
      5.7-debian: none
      6.4-debian: none
  rocm-smi:
    cmake: [rocm_smi]
    sonames: [librocm_smi64]
    headers: [rocm_smi/]
    programs: [rocm-smi]
    packages: {amd-apt: [rocm-smi-lib], debian: [librocm-smi-dev, rocm-smi]}
  amdsmi:
    cmake: [amd_smi]
    sonames: [libamd_smi]
    headers: [amd_smi/]
    programs: [amd-smi]
    packages: {amd-apt: [amd-smi-lib], debian: [libamd-smi-dev, amd-smi]}

# What a release's image holds beside its row's packages, by the keys of Release.collect.
in_every_image:
  all: [HIP, hipRTC, comgr, ROCr, rocm-cmake]
  amd: [rocBLAS, hipBLAS, rocm-core]

# What `maths` adds to a release's image, by the keys of Release.collect.
maths:
  5.7-debian: [RCCL]
  7.2-debian:
    [hipBLASLt, hipCUB, hipFFT, hipRAND, hipSOLVER, hipSPARSE, MIOpen, RCCL, rocm-core, rocFFT,
     rocPRIM, rocRAND, rocSOLVER, rocSPARSE, rocThrust, ROCTx]
  amd-apt:
    [hipBLASLt, hipCUB, hipFFT, hipRAND, hipSOLVER, hipSPARSE, hipSPARSELt, MIOpen, RCCL, rocFFT,
     rocPRIM, rocRAND, rocSOLVER, rocSPARSE, rocThrust, rocm-libs]
