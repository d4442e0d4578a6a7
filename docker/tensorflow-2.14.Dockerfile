# What AMD's TensorFlow 2.14, which was built for AMD's ROCm 6.0, needs beside Debian's ROCm 6.4.
ARG BASE
FROM $BASE
COPY host/ /
COPY files/install-from-other-suites.sh /tmp/
ARG ARCHIVE=http://deb.debian.org/debian
ARG OTHER_SUITES
RUN sh /tmp/install-from-other-suites.sh libhipblaslt-dev libhipfft-dev libhipsolver-dev \
      libhipsparse-dev libmiopen-dev librocrand-dev librocsolver-dev rocm-device-libs-17

COPY files/*.c /tmp/
RUN cc -shared -fPIC -Wall -Wextra -Werror /tmp/*.c -Wl,-soname,librccl.so.1 \
      -o /usr/lib/x86_64-linux-gnu/librccl.so.1 \
 && ldconfig && rm /tmp/*.c /tmp/*.sh

# XLA looks under ROCM_PATH for a linker, and for device libraries that its own LLVM can read.
RUN mkdir -p /opt/xla/llvm/bin \
 && ln -s /usr/lib/llvm-21/bin/ld.lld /opt/xla/llvm/bin/ \
 && ln -s /usr/lib/llvm-17/lib/clang/17/amdgcn /opt/xla/
ENV ROCM_PATH=/opt/xla

# MIOpen compiles its kernels as it runs. Debian's build calls a clang in the folder where it was
# built, with an -isystem that lacks its value. That clang must not be misled by ROCM_PATH.
RUN clang=$(grep -aom1 '/build/[[:graph:]]*/clang-21' /usr/lib/x86_64-linux-gnu/libMIOpen.so.1) \
 && mkdir -p "${clang%/*}" && ln -s /usr/bin/clang-21 "$clang"
ENV CCC_OVERRIDE_OPTIONS=#X-isystem HIP_PATH=/usr \
    HIP_DEVICE_LIB_PATH=/usr/lib/llvm-21/lib/clang/21/amdgcn/bitcode
