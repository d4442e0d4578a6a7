# The packages of ROCm's maths and communication libraries, with their headers, by the keys of
# Release.collect. Tarballs, wheels and a user's image bring their own.
5.7-debian: [librccl1]
7.2-debian:
  [libhipblaslt-dev, libhipcub-dev, libhipfft-dev, libhiprand-dev, libhipsolver-dev,
   libhipsparse-dev, libmiopen-dev, librccl-dev, librocm-core-dev, librocprim-dev,
   librocrand-dev, librocsolver-dev, librocthrust-dev, libroctx-dev,
   # hipSOLVER's CMake package names this library, but Debian's package does not depend on it.
   libhipsolver-fortran1]
amd-apt:
  [rocm-libs, hipblaslt-dev, hipcub-dev, hipfft-dev, hiprand-dev, hipsolver-dev, hipsparse-dev,
   hipsparselt-dev, miopen-hip-dev, rccl-dev, rocfft-dev, rocprim-dev, rocrand-dev,
   rocsolver-dev, rocsparse-dev, rocthrust-dev]
